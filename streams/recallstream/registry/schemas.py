"""Keep a decoder for each schema that messages name, and spare the registry the rest."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any

from pydantic_core import from_json

from recallstream.errors import BadEvent, RecallstreamError, explain
from recallstream.events.kinds import Kind
from recallstream.events.router import Router
from recallstream.events.wire import PREFIX_BYTES, as_json, is_framed
from recallstream.registry.client import NotFound, Registry, Schema
from recallstream.registry.values import Decoder
from recallstream.settings import Settings

MAX_MISSES = 20
"""How many ids that turn out unknown are asked about in `_MISS_SECONDS`."""
_MISS_SECONDS = 10
_LISTING_SECONDS = 0.2
_LARGEST_ID = 2**31 - 1


class Schemas:
    """For one task. Everything is kept by the five bytes that start a message."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._decoders: dict[bytes, Decoder] = {}
        self._unusable: dict[bytes, str] = {}
        self._missed: dict[bytes, float] = {}
        """When the registry said that it has no such schema."""
        self._wanted: Counter[tuple[str, bytes]] = Counter()
        """Outlasts a fault, so that a batch without those messages doesn't pass for a recovery."""
        self._next_listing = 0.0

    async def fetch(self, named: Iterable[tuple[str, bytes]]) -> None:
        since = time.monotonic() - _MISS_SECONDS
        # A batch that a fault is holding up keeps its older misses, so that each try gets further.
        held_up = {prefix for _, prefix in self._wanted}
        self._missed = {key: at for key, at in self._missed.items() if at > since or key in held_up}
        most_missed = MAX_MISSES + sum(at <= since for at in self._missed.values())
        self._wanted.update(
            it for it in named if it[1] not in self._decoders and self._is_new(it[1])
        )
        if not self._wanted:
            return
        async with self._registry.session():
            for (_, prefix), _ in self._wanted.most_common():
                if len(self._missed) < most_missed:
                    await self._load(prefix)
            # A flood of made-up ids must not hide a real one, which its topic's subject lists.
            left = [(subject, prefix) for subject, prefix in self._wanted if self._is_new(prefix)]
            listed = {subject: await self._listed(subject) for subject in dict(left)}
            for subject, prefix in left:
                if int.from_bytes(prefix) in listed[subject]:
                    await self._load(prefix)
        self._wanted.clear()

    def decode(self, data: bytes) -> object:
        prefix = data[:PREFIX_BYTES]
        if (decoder := self._decoders.get(prefix)) is None:
            raise self._refusal(prefix)
        try:
            return decoder(data[PREFIX_BYTES:])
        except BadEvent:
            raise
        # Each library has errors of its own, and lets Python's through.
        except Exception as error:
            reason = f"it does not fit its schema, {int.from_bytes(prefix)}: {explain(error)}"
            raise BadEvent("undecodable", reason) from None

    def _is_new(self, prefix: bytes) -> bool:
        is_settled = prefix in self._decoders or prefix in self._missed or prefix in self._unusable
        return not is_settled and int.from_bytes(prefix) <= _LARGEST_ID

    async def _listed(self, subject: str) -> set[int | None]:
        await asyncio.sleep(self._next_listing - time.monotonic())
        self._next_listing = time.monotonic() + _LISTING_SECONDS
        return await self._registry.ids_under(subject)

    async def _load(self, prefix: bytes) -> None:
        if not self._is_new(prefix):
            return
        try:
            schema = await self._registry.schema(int.from_bytes(prefix))
        except NotFound:
            self._missed[prefix] = time.monotonic()
            return
        try:
            self._decoders[prefix] = await asyncio.to_thread(_decoder_of, schema)
        except RecallstreamError, OSError:
            raise
        except Exception as error:
            self._unusable[prefix] = explain(error)

    def _refusal(self, prefix: bytes) -> BadEvent:
        number = int.from_bytes(prefix)
        if cause := self._unusable.get(prefix):
            return BadEvent("undecodable", f"its schema, {number}, can't be used: {cause}")
        if self._is_new(prefix):
            reason = (
                f"schema {number} is one of many unknown ones, and not under its topic's subject"
            )
        else:
            reason = f"the registry has no schema {number}, or lacks one that it refers to"
        return BadEvent("unknown_schema", f"{reason}. Check that the producer uses this registry")


def _decoder_of(schema: Schema) -> Decoder:
    if schema.format == "JSON":
        return from_json
    if (extra := schema.format.lower()) not in ("avro", "protobuf"):
        raise ValueError(f"the format {schema.format!r} is not supported")
    try:
        module = import_module(f"recallstream.registry.{extra}")
    except ImportError:
        raise RecallstreamError(
            f"A message is {extra.title()}, which needs the `{extra}` extra. "
            f'In a clone: `pip install ".[{extra}]"`.'
        ) from None
    decoder: Decoder = module.decoder(schema.text, schema.references)
    return decoder


def schemas_of(settings: Settings) -> Schemas | None:
    return Schemas(Registry(settings)) if settings.schema_registry else None


async def decoded(schemas: Schemas, records: Sequence[Any]) -> list[dict[str, Any]]:
    """For people: each record's `key` and `value`, where the registry can decode them."""
    framed = [
        {
            part: data
            for part in ("key", "value")
            if (data := getattr(record, part)) and is_framed(data)
        }
        for record in records
    ]
    await schemas.fetch(
        (f"{record.topic}-{part}", data[:PREFIX_BYTES])
        for record, parts in zip(records, framed, strict=True)
        for part, data in parts.items()
    )
    found: list[dict[str, Any]] = [{} for _ in records]
    for shown, parts in zip(found, framed, strict=True):
        for part, data in parts.items():
            with suppress(BadEvent):
                shown[part] = as_json(data, schemas).decode()
    return found


def decoding_router(settings: Settings, *kinds: Kind) -> Router:
    """A router for one task, which can read what the registry describes."""
    return settings.router(*kinds, schemas=schemas_of(settings))
