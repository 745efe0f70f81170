"""Replace the store with an export."""

import json
import secrets
from collections.abc import AsyncIterator, Iterator
from itertools import islice
from pathlib import Path

from pydantic import ValidationError

from recallmodels.scale import Scale
from recallstream.errors import RecallstreamError
from recallstream.events.reader import describe
from recallstream.runtime.text import decoded, json_values, unzipped
from recallstream.settings import MAX_HISTORY_CAP, Settings
from recallstream.store import export
from recallstream.store.changes import Changes, named_fields
from recallstream.store.connection import Client
from recallstream.store.layout import Keys
from recallstream.store.store import Description, Store, create_shard

_PAGE = 1_000


async def restore(redis: Client, settings: Settings, path: Path, *, replace: bool) -> int:
    """Check the whole file, then load it. Returns its number of records.

    Workers may keep running: they pause, and then read Kafka on from the export's positions.
    """
    # All that was exported comes back. Workers apply their own cap and retention afterwards.
    whole = settings.model_copy(update={"history_cap": MAX_HISTORY_CAP, "retention": None})
    store = Store(redis, whole)
    header = _read_header(path)
    store.adopt_hash_key(header.fingerprint, header.hash_key)
    scale = settings.scale if "scale" in settings.model_fields_set else Scale.parse(header.scale)
    count = sum(1 for _ in _checked_records(path, scale))
    if not replace and await _holds_data(store):
        raise RecallstreamError(
            f"Redis already holds data under the prefix {settings.prefix!r}. "
            "Pass --replace to delete it and put the export in its place."
        )

    token = secrets.token_hex(8)
    description = store.new_description(scale) | {"restoring": token}
    store.scale = scale
    store.spread_over(int(description["shards"]))
    await _stop_writes(store, description)
    async with store.undisturbed("the restore. Run `restore --replace` again"):
        kept = {store.first.keys.workers, *(shard.keys.meta for shard in store.shards)}
        async for page in _every_key(store):
            if doomed := set(page) - kept:
                await store.redis.unlink(*doomed)
        changes = store.changes()
        for record in _checked_records(path, scale):
            _add(record, changes)
            if changes.size >= store.batch_size:
                await store.write(changes, restoring=token)
                changes = store.changes()
        spans = [(name, offset, offset) for name, offset in header.positions.items()]
        await store.write(changes, spans, fenced=False, restoring=token)
    # Workers look at the first shard, so it is the last to be ready.
    for shard in reversed(store.shards):
        await store.redis.hdel(shard.keys.meta, "restoring")
    return count


async def _stop_writes(store: Store, description: Description) -> None:
    """The old store may have had its shards in other places, which must take no more either."""
    await create_shard(store.first, description, replace=True)
    await store.redis.unlink(*(shard.keys.meta for shard in store.every_place()[1:]))
    for shard in store.shards[1:]:
        await create_shard(shard, description, replace=True)


async def _every_key(store: Store) -> AsyncIterator[list[bytes]]:
    """Pages of all that is under the prefix, in any shard and on any primary."""
    page = []
    async for key in store.redis.scan_iter(Keys(store.settings.prefix).base + b"*", _PAGE):
        page.append(key)
        if len(page) == _PAGE:
            yield page
            page = []
    yield page


async def _holds_data(store: Store) -> bool:
    bookkeeping = {
        key
        for keys in (shard.keys for shard in store.every_place())
        for key in (keys.meta, keys.workers, keys.feed, keys.positions, keys.imports)
    }
    async for page in _every_key(store):
        if set(page) - bookkeeping:
            return True
    return False


def _lines(path: Path) -> Iterator[tuple[int, bytes]]:
    """An export may have been gzipped, or been through a shell or an editor that recoded it."""
    try:
        with path.open("rb") as raw, unzipped(raw) as file, decoded(file) as text:
            yield from json_values(text)
    except RecallstreamError as error:
        raise RecallstreamError(f"Can't read {path}: {error}.") from None


def _read_header(path: Path) -> export.Header:
    if not path.is_file():
        raise RecallstreamError(f"{path} is a pipe, and an export is read twice. Give its file.")
    _, line = next(_lines(path), (0, b""))
    try:
        version = json.loads(line)["version"]
        if version not in export.READABLE_VERSIONS:
            raise RecallstreamError(
                f"{path} has export version {version!r}, and this release reads up to "
                f"{export.VERSION}. Upgrade recallstream."
            )
        header = export.Header.model_validate(json.loads(line))
        Scale.parse(header.scale)
    except ValueError, TypeError, KeyError, RecursionError:
        raise RecallstreamError(f"{path} doesn't start as `recallstream export` writes.") from None
    return header


def _checked_records(path: Path, scale: Scale) -> Iterator[export.Record]:
    count, is_whole = 1, False
    for number, line in islice(_lines(path), 1, None):
        try:
            record = export.RECORD.validate_json(line)
        except ValidationError as error:
            problem = describe(error.errors()[0])
            raise RecallstreamError(f"{path}, line {number}: {problem}") from None
        is_whole = isinstance(record, export.End) and record.lines == count
        count += 1
        for _, value, _ in record.ratings if isinstance(record, export.Ratings) else ():
            if value is not None and not scale.low <= value <= scale.high:
                raise RecallstreamError(
                    f"{path}, line {number}: rating {value} is outside the scale {scale}."
                )
        if not isinstance(record, export.End):
            yield record
    if not is_whole:
        raise RecallstreamError(f"{path} is incomplete: it lacks lines that the export wrote.")


def _add(record: export.Record, changes: Changes) -> None:
    match record:
        case export.ErasedUser():
            changes.erase_user(bytes.fromhex(record.user), record.time)
        case export.ErasedItem():
            changes.erase_item(record.item_id, record.time)
        case export.Content(type="item"):
            changes.describe(record.item_id, named_fields(record), record.time)
        case export.Content():
            changes.describe_inline(record.item_id, vars(record), record.time)
        case export.BlendWeights():
            changes.weigh(record.blend, record.weights, record.time)
        case export.Ratings():
            user = bytes.fromhex(record.user)
            for time, value, item_id in record.ratings:
                changes.rate(user, item_id, value, time)
        case export.Rows():
            add = changes.recommend if record.type == "history" else changes.trial
            user = bytes.fromhex(record.user)
            for time, taken, text in record.rows:
                add(user, text, taken, time)
