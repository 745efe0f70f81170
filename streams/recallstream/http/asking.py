"""`POST /v1/recall` and `/v1/predictions`."""

import secrets
import time

from aiohttp import web
from pydantic_core import to_json

from recallstream.answering.answerer import Answerer, Timed
from recallstream.answering.queue import BatchQueue
from recallstream.answering.service import Answering
from recallstream.errors import BadEvent
from recallstream.events import Answer
from recallstream.events.fields import now
from recallstream.events.kinds import PREDICTION_REQUEST, TRIGGER, RequestKind
from recallstream.events.requests import ReturnAddress
from recallstream.http.bodies import JSON, Refusal, parse, read_body

PATHS = {"/v1/recall": TRIGGER, "/v1/predictions": PREDICTION_REQUEST}
SERVER_SECONDS = 4
"""How long Redis or Kafka may keep a caller waiting."""
_FAILURES = {"invalid": 400, "error": 500}


def answerer_for(answering: Answering, kind: RequestKind) -> Answerer:
    """Raises a refusal if this worker can't answer this kind of request now."""
    if (answerer := answering.answerers.get(kind)) is None:
        raise Refusal(404, f"This worker lacks the {kind.role} role (--role). Ask one that has it.")
    if not answerer.mirror.is_loaded.is_set():
        raise Refusal(503, "This worker is still loading its models. See /readyz.")
    return answerer


class Asking:
    def __init__(self, answering: Answering, kind: RequestKind) -> None:
        self._answering, self._kind = answering, kind
        settings = answering.context.settings
        # The batch ahead may wait for writes, and then so may a request's own.
        self._queue: BatchQueue[Timed, Answer] = BatchQueue(
            lambda requests: answering.answerers[kind].answer(requests),
            2 * settings.max_wait + SERVER_SECONDS,
        )

    async def post(self, request: web.Request) -> web.Response:
        arrived = time.monotonic()
        answerer = answerer_for(self._answering, self._kind)
        answer = await self._answer(answerer, _with_request_id(await read_body(request)))
        latency = self._answering.context.metrics.latency.labels(answer.type, "http")
        latency.observe(time.monotonic() - arrived)
        status = _FAILURES.get(answer.status, 200)
        return web.Response(body=answer.encode(), status=status, content_type=JSON)

    async def _answer(self, answerer: Answerer, data: bytes) -> Answer:
        try:
            timed = answerer.read(data, now())
        except BadEvent as error:
            if (sender := ReturnAddress.of(data)) is None:
                raise Refusal(400, str(error)) from None
            return answerer.refuse(sender, error)
        return await self._queue.submit(timed)


def _with_request_id(body: bytes) -> bytes:
    """Random, because feedback names an answer by it."""
    fields = parse(body)
    if isinstance(fields, dict) and fields.get("request_id") is None:
        return to_json(fields | {"request_id": secrets.token_hex(12)})
    return body
