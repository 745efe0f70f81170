"""What every request passes first: who may ask, how many at once, and how failures look."""

import asyncio
import hashlib
import hmac
import logging
import time
import traceback
from collections.abc import Collection
from functools import lru_cache

from aiohttp import web

from recallstream.http.address import is_loopback
from recallstream.http.bodies import ARRIVING, Handler, Refusal, respond
from recallstream.runtime.addresses import split_address
from recallstream.runtime.health import PASSING, describe_fault

log = logging.getLogger("recallstream")

MAX_IN_FLIGHT = 512
"""Not counting those whose bodies have yet to arrive."""

_REFUSALS_A_SECOND = 200
_BACKOFF_SECONDS = 0.25

_ALWAYS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}
_BY_STATUS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


class Guard:
    """`public` paths hold no data, and need no token."""

    def __init__(self, token: str, public: Collection[str]) -> None:
        self._digest = _digest(token) if token else None
        self._public = public
        self._in_flight = 0
        self._refusals, self._refused_at = 0.0, 0.0

    def is_authorised(self, request: web.Request) -> bool:
        if self._digest is None:
            return True
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        # Digests are all one length, so the time taken doesn't give away the token's either.
        matches = hmac.compare_digest(_digest(given.strip()), self._digest)
        return matches and scheme.lower() == "bearer"

    @web.middleware
    async def middleware(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            self._admit(request)
            response = await self._run(request, handler)
        except Exception as error:
            response = _failure(error)
        if response.status == 503 and request.path not in self._public:
            await self._slow_down_retries()
        response.headers.update(_ALWAYS | _BY_STATUS.get(response.status, {}))
        return response

    async def _slow_down_retries(self) -> None:
        """A leaky bucket. Callers who retry at once would otherwise have all of the event loop."""
        now = time.monotonic()
        self._refusals = max(self._refusals - (now - self._refused_at) * _REFUSALS_A_SECOND, 0)
        self._refused_at = now
        if self._refusals < MAX_IN_FLIGHT:
            self._refusals += 1
        else:
            await asyncio.sleep(_BACKOFF_SECONDS)

    def _admit(self, request: web.Request) -> None:
        # A page whose own name was rebound to 127.0.0.1 is same-origin, but sends that name.
        if self._digest is None and not _is_local(request.host):
            raise Refusal(403, "Without http_token, Host must be localhost or a loopback address.")
        if request.path in self._public:
            return
        if _is_from_another_site(request):
            raise Refusal(403, "Requests from another site's page are refused.")
        if not self.is_authorised(request):
            raise Refusal(401, "Send the worker's http_token as `Authorization: Bearer TOKEN`.")

    async def _run(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        # Probes and scrapes matter most under overload.
        if request.path in self._public or request.path == "/metrics":
            return await handler(request)
        if self._in_flight - len(request.app[ARRIVING]) >= MAX_IN_FLIGHT:
            raise Refusal(503, f"This worker has {MAX_IN_FLIGHT} requests in hand. Try again.")
        self._in_flight += 1
        try:
            return await handler(request)
        finally:
            self._in_flight -= 1


@lru_cache(16)
def _is_local(host: str) -> bool:
    return is_loopback(split_address(host)[0])


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="surrogateescape")).digest()


def _is_from_another_site(request: web.Request) -> bool:
    if site := request.headers.get("Sec-Fetch-Site"):
        return site not in ("same-origin", "none")
    # Browsers leave that header out over plain HTTP to other machines.
    origin = request.headers.get("Origin")
    return origin is not None and origin.partition("://")[2] != request.host


def _failure(error: Exception) -> web.Response:
    if isinstance(error, Refusal):
        return respond(error.body, error.status)
    if isinstance(error, web.HTTPException):
        response = respond({"error": f"{error.reason}. See /openapi.json."}, error.status)
        if allowed := error.headers.get("Allow"):
            response.headers["Allow"] = allowed
        return response
    if isinstance(error, PASSING):
        return respond({"error": describe_fault(error)}, 503)
    # The error's own text is left out, since it may quote the request.
    frames = "".join(traceback.format_tb(error.__traceback__))
    log.error("An HTTP request failed with %s\n%s", type(error).__name__, frames)
    return respond({"error": "The request failed. See the worker's log."}, 500)
