"""Read a request's body within bounds, and write JSON responses."""

import asyncio
import zlib
from collections.abc import Awaitable, Callable
from typing import Any

from aiohttp import StreamReader, web
from aiohttp.http import HttpProcessingError
from pydantic_core import from_json, to_json

from recallstream.events.fields import MAX_MESSAGE_BYTES

type Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]

JSON = "application/json"
JSON_LINES = ("application/x-ndjson", "application/jsonl")
MAX_BODY_BYTES = MAX_MESSAGE_BYTES
BODY_SECONDS = 5
MAX_ARRIVING_BYTES = 128_000_000
"""Of all the bodies that are still on their way."""

_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
_TOO_LARGE = f"The body is larger than {MAX_BODY_BYTES:,} bytes. Send less at a time."


class Refusal(Exception):
    """Ends a request with this status, and `{"error": reason, **details}` as the body."""

    def __init__(self, status: int, reason: str, **details: Any) -> None:
        super().__init__(reason)
        self.status, self.body = status, {"error": reason, **details}


class Arriving:
    """The bodies that are on their way. One that stalls costs its bytes, and holds nobody up."""

    def __init__(self) -> None:
        self._parts: dict[asyncio.Timeout, bytearray] = {}
        """Oldest first."""
        self._bytes = 0

    def __len__(self) -> int:
        return len(self._parts)

    async def read(self, content: StreamReader) -> bytes:
        """Raises `TimeoutError` after `BODY_SECONDS`, or sooner if newer bodies need its room."""
        if content.is_eof():
            return _within_limit(content.read_nowait())
        async with asyncio.timeout(BODY_SECONDS) as deadline:
            part = self._parts[deadline] = bytearray()
            try:
                while chunk := await content.readany():
                    part += chunk
                    self._bytes += len(chunk) * (deadline in self._parts)
                    _within_limit(part)
                    self._make_room()
            finally:
                self._bytes -= len(self._parts.pop(deadline, b""))
        return bytes(part)

    def _make_room(self) -> None:
        while self._bytes > MAX_ARRIVING_BYTES:
            oldest = next(iter(self._parts))
            self._bytes -= len(self._parts.pop(oldest))
            if not oldest.expired():
                oldest.reschedule(0)


ARRIVING = web.AppKey("arriving", Arriving)


def _within_limit[Body: (bytes, bytearray)](body: Body) -> Body:
    if len(body) > MAX_BODY_BYTES:
        raise Refusal(413, _TOO_LARGE)
    return body


def respond(value: Any, status: int = 200) -> web.Response:
    return web.Response(body=to_json(value, inf_nan_mode="null"), status=status, content_type=JSON)


async def read_body(request: web.Request, *other_types: str) -> bytes:
    # Another site's page can send forms and plain text unasked, but not these types.
    if request.content_type not in (types := (JSON, *other_types)):
        raise Refusal(415, f"Set Content-Type to {' or '.join(types)}.")
    encoding = request.headers.get("Content-Encoding", "identity").lower()
    if encoding not in ("identity", "gzip", "deflate"):
        raise Refusal(415, "Content-Encoding may be gzip or deflate.")
    if (request.content_length or 0) > MAX_BODY_BYTES:
        raise Refusal(413, _TOO_LARGE)
    try:
        body = await request.app[ARRIVING].read(request.content)
    except TimeoutError:
        raise Refusal(
            408, f"The body was too slow to arrive. The limit is {BODY_SECONDS} s."
        ) from None
    except web.RequestPayloadError, HttpProcessingError, OSError:
        raise Refusal(400, "The body was cut short, or is badly chunked.") from None
    return (body if encoding == "identity" else _inflate(body)).removeprefix(b"\xef\xbb\xbf")


def _inflate(body: bytes) -> bytes:
    """Not left to aiohttp, which also inflates the whole body of a request that was refused."""
    inflater = zlib.decompressobj(_GZIP_OR_ZLIB)
    try:
        plain = inflater.decompress(body, MAX_BODY_BYTES + 1)
    except zlib.error:
        plain = b""
    _within_limit(plain)
    if not inflater.eof or inflater.unused_data:
        raise Refusal(400, "The body is not one whole gzip or deflate stream.")
    return plain


def parse(body: bytes) -> Any:
    try:
        return from_json(body, cache_strings="keys")
    except ValueError as error:
        raise Refusal(400, f"The body is not UTF-8 JSON: {error}") from None
