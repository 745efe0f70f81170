"""Read a request's body within bounds, and write JSON responses."""

import asyncio
import zlib
from collections.abc import Awaitable, Callable
from typing import Any

from aiohttp import web
from aiohttp.http import HttpProcessingError
from pydantic_core import from_json, to_json

from recallstream.events.fields import MAX_MESSAGE_BYTES

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]

JSON = "application/json"
JSON_LINES = ("application/x-ndjson", "application/jsonl")
MAX_BODY_BYTES = MAX_MESSAGE_BYTES
BODY_SECONDS = 5

_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
_TOO_LARGE = f"The body is larger than {MAX_BODY_BYTES:,} bytes. Send less at a time."


class Refusal(Exception):
    """Ends a request with this status, and `{"error": reason, **details}` as the body."""

    def __init__(self, status: int, reason: str, **details: Any) -> None:
        super().__init__(reason)
        self.status, self.body = status, {"error": reason, **details}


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
        async with asyncio.timeout(BODY_SECONDS):
            body = await request.read()
    except TimeoutError:
        raise Refusal(408, f"The body did not arrive within {BODY_SECONDS} s.") from None
    except web.HTTPRequestEntityTooLarge:
        raise Refusal(413, _TOO_LARGE) from None
    except (web.RequestPayloadError, HttpProcessingError, OSError):
        raise Refusal(400, "The body was cut short, or is badly chunked.") from None
    return (body if encoding == "identity" else _inflate(body)).removeprefix(b"\xef\xbb\xbf")


def _inflate(body: bytes) -> bytes:
    """Not left to aiohttp, which also inflates the whole body of a request that was refused."""
    inflater = zlib.decompressobj(_GZIP_OR_ZLIB)
    try:
        plain = inflater.decompress(body, MAX_BODY_BYTES + 1)
    except zlib.error:
        plain = b""
    if len(plain) > MAX_BODY_BYTES:
        raise Refusal(413, _TOO_LARGE)
    if not inflater.eof or inflater.unused_data:
        raise Refusal(400, "The body is not one whole gzip or deflate stream.")
    return plain


def parse(body: bytes) -> Any:
    try:
        return from_json(body, cache_strings="keys")
    except ValueError as error:
        raise Refusal(400, f"The body is not UTF-8 JSON: {error}") from None
