"""The export format, and writing it. docs/backup.md describes it for users."""

from collections.abc import AsyncIterator
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, FiniteFloat, TypeAdapter

from recallstream.events import Item
from recallstream.events.positions import Positions
from recallstream.store.layout import USER_BYTES, decode_row, time_of
from recallstream.store.parts import as_event_fields, decode_part
from recallstream.store.reads import (
    read_erased_items,
    read_tombstones,
    scan_lists,
    scan_live_ratings,
)
from recallstream.store.shard import Shard
from recallstream.store.store import Store

VERSION = 2
READABLE_VERSIONS = (1, VERSION)

User = Annotated[str, Field(pattern=f"^[0-9a-f]{{{2 * USER_BYTES}}}$")]
Micros = Annotated[int, Field(ge=0, lt=2**53)]


class Header(BaseModel):
    type: Literal["recallstream-export"] = "recallstream-export"
    version: int
    scale: str
    fingerprint: str
    hash_key: str | None
    positions: Positions


class ErasedUser(BaseModel):
    type: Literal["erased_user"] = "erased_user"
    user: User
    time: Micros


class ErasedItem(BaseModel):
    type: Literal["erased_item"] = "erased_item"
    item_id: str
    time: Micros


class Content(Item):
    """Version 1 names every part that it knows in each `item` line, so it reads the same."""

    type: Literal["item", "inline_item"]  # type: ignore[assignment]
    time: Micros  # type: ignore[assignment]


class BlendWeights(BaseModel):
    type: Literal["weights"] = "weights"
    blend: Literal["recall", "prediction"]
    time: Micros
    weights: dict[str, FiniteFloat] | None


class Ratings(BaseModel):
    type: Literal["ratings"] = "ratings"
    user: User
    ratings: list[tuple[Micros, float | None, str]]


class Rows(BaseModel):
    type: Literal["history", "trials"]
    user: User
    rows: list[tuple[Micros, bool, str]]


class End(BaseModel):
    type: Literal["end"] = "end"
    lines: int


Record = ErasedUser | ErasedItem | Content | BlendWeights | Ratings | Rows | End
RECORD: TypeAdapter[Record] = TypeAdapter(Annotated[Record, Field(discriminator="type")])


async def export(store: Store) -> AsyncIterator[bytes]:
    """The whole store as JSON Lines, while workers go on writing.

    Positions are read first. Whatever the scan then misses is after them, and is read again.
    """
    store.stored_scale()
    async with store.undisturbed("the export. Run it again"):
        await store.open()
        await store.check_whole()
        header = Header(
            version=VERSION,
            scale=str(store.scale),
            fingerprint=store.hasher.fingerprint,
            hash_key=None if store.settings.hash_key else store.hasher.secret,
            positions=await store.positions(),
        )
        lines = 1
        yield header.model_dump_json().encode() + b"\n"
        async for record in _records(store):
            lines += 1
            yield record.model_dump_json(exclude_unset=type(record) is Content).encode() + b"\n"
    yield End(lines=lines).model_dump_json().encode() + b"\n"


async def _records(store: Store) -> AsyncIterator[Record]:
    items = await read_erased_items(store)
    for item_id, time in items.items():
        yield ErasedItem(item_id=item_id, time=time)
    for blend, value in (await store.redis.hgetall(store.first.keys.weights)).items():
        yield BlendWeights(blend=blend.decode(), time=time_of(value), weights=decode_part(value))
    for shard in store.shards:
        async for record in _items(shard):
            yield record
        async for of_user in _users(shard, items):
            yield of_user


async def _users(shard: Shard, items: dict[str, int]) -> AsyncIterator[Record]:
    keys = shard.keys
    users = await read_tombstones(shard, keys.erased_users)
    for user, time in users.items():
        yield ErasedUser(user=user.hex(), time=time)
    async for user, ratings in scan_live_ratings(shard, users, items):
        yield Ratings(user=user.hex(), ratings=ratings)
    for kind, start in (
        ("history", keys.takes),
        ("history", keys.untaken),
        ("trials", keys.trials),
    ):
        async for user, rows in scan_lists(shard, start):
            facts: dict[str, Any] = {
                "type": kind,
                "user": user.hex(),
                "rows": list(map(decode_row, rows)),
            }
            yield Rows.model_validate(facts)


async def _items(shard: Shard) -> AsyncIterator[Content]:
    def line(kind: str, item_id: bytes, value: bytes, fields: dict[str, Any]) -> Content:
        facts = {"type": kind, "item_id": item_id.decode(), "time": time_of(value)}
        return Content.model_validate(facts | fields)

    async for page in shard.scan(shard.keys.item):
        pipeline = shard.redis.pipeline(transaction=False)
        for key in page:
            pipeline.hgetall(key)
        for key, parts in zip(page, await pipeline.execute(), strict=True):
            for name, value in sorted(parts.items()):
                fields = as_event_fields(name.decode(), value)
                yield line("item", key.removeprefix(shard.keys.item), value, fields)
    async for contents in shard.scan_hash(shard.keys.inline):
        for item_id, value in contents.items():
            yield line("inline_item", item_id, value, decode_part(value))
