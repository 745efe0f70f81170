"""`POST /v1/recall` and `/v1/predictions`."""

import asyncio
import secrets
import time
from dataclasses import dataclass, field

from aiohttp import web
from pydantic_core import to_json

from recallstream.answering.answerer import Answerer
from recallstream.answering.pending import Pending
from recallstream.answering.pipeline import Pipeline, Policy
from recallstream.answering.service import Answering
from recallstream.errors import BadEvent
from recallstream.events.fields import now
from recallstream.events.kinds import PREDICTION_REQUEST, TRIGGER, RequestKind
from recallstream.events.requests import ReturnAddress
from recallstream.http.bodies import JSON, Refusal, parse, read_body

PATHS = {"/v1/recall": TRIGGER, "/v1/predictions": PREDICTION_REQUEST}
SERVER_SECONDS = 4
"""How long Redis or Kafka may keep a caller waiting."""
QUEUE_SECONDS = 2

_HTTP = Policy(
    in_order=False, linger=0.001, server_seconds=SERVER_SECONDS, queue_seconds=QUEUE_SECONDS
)
_FAILURES = {"invalid": 400, "error": 500}


def answerer_for(answering: Answering, kind: RequestKind) -> Answerer:
    """Raises a refusal if this worker can't answer this kind of request now."""
    if (answerer := answering.answerers.get(kind)) is None:
        raise Refusal(404, f"This worker lacks the {kind.role} role (--role). Ask one that has it.")
    if not answerer.mirror.is_loaded.is_set():
        raise Refusal(503, "This worker is still loading its models. See /readyz.")
    return answerer


@dataclass(eq=False)
class _Call(Pending):
    over: asyncio.Future[None] = field(default_factory=asyncio.Future)

    @property
    def is_wanted(self) -> bool:
        return not self.over.done()

    def fail(self, error: Exception) -> None:
        if self.is_wanted:
            self.over.set_exception(error)


async def _wake(calls: list[_Call]) -> None:
    for call in calls:
        if call.is_wanted:
            call.over.set_result(None)


class Asking:
    def __init__(self, answering: Answering, kind: RequestKind) -> None:
        self._answering, self._kind = answering, kind
        if answerer := answering.answerers.get(kind):
            self._pipeline = Pipeline(answerer, _HTTP, _wake)

    async def post(self, request: web.Request) -> web.Response:
        arrived = time.monotonic()
        answerer = answerer_for(self._answering, self._kind)
        data = _with_request_id(await read_body(request))
        try:
            call = _Call(*answerer.read(data, now()))
        except BadEvent as error:
            if (sender := ReturnAddress.of(data)) is None:
                raise Refusal(400, str(error)) from None
            call = _Call(sender, 0, refusal=str(error))
        self._pipeline.submit(call)
        await call.over
        latency = self._answering.context.metrics.latency.labels(call.answer.type, "http")
        latency.observe(time.monotonic() - arrived)
        status = _FAILURES.get(call.answer.status, 200)
        return web.Response(body=call.body, status=status, content_type=JSON)


def _with_request_id(body: bytes) -> bytes:
    """Random, because feedback names an answer by it."""
    fields = parse(body)
    if isinstance(fields, dict) and fields.get("request_id") is None:
        return to_json(fields | {"request_id": secrets.token_hex(12)})
    return body
