"""The console's files, and what it reads beside the public API.

Ids travel in bodies, so that they stay out of any proxy's access log.
"""

import asyncio
import secrets
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from importlib.resources import files
from typing import Annotated, Any

from aiohttp import web
from pydantic import BaseModel, Field, ValidationError

from recallmodels import rating, recall
from recallmodels.experiments import arm_of
from recallmodels.recall.history import RATED, SHOWN, TAKEN
from recallstream.answering.freshness import Freshness
from recallstream.answering.mirror import Mirror
from recallstream.answering.service import Answering
from recallstream.events.fields import MAX_BASKET, MAX_ID_LENGTH, MAX_RECALLED, Id
from recallstream.events.kinds import KINDS, TRIGGER
from recallstream.events.positions import lag
from recallstream.events.reader import describe
from recallstream.http.asking import SERVER_SECONDS, answerer_for
from recallstream.http.bodies import Handler, Refusal, read_body, respond
from recallstream.http.titles import find_items, label_of
from recallstream.runtime.health import PASSING, describe_fault
from recallstream.store.experiments import sampled_results
from recallstream.store.histories import StoredHistory, read_histories
from recallstream.store.reads import read_items

type Facts = dict[str, Any]

_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_STATIC = files("recallstream.http") / "static"
FILES = {f"/static/{file.name}": file for file in _STATIC.iterdir()} | {"/": _STATIC / "index.html"}

_TOTALS = (
    "ingested_total",
    "answers_total",
    "stale_answers_total",
    "dead_letters_total",
    "ingest_lag",
    "request_lag",
)
_OF_ITEMS = ("item", "recommendation", "erasure")
_OF_USERS = (*_OF_ITEMS, "rating")
_OF_TRIALS = ("exposure", "feedback", "erasure")
_COUNTED = {"shown": SHOWN, "taken": TAKEN, "rated": RATED}
_RECENT_ITEMS = 100
_RELATIONS = 24
_PROBE_SECONDS = 1.5


class _User(BaseModel):
    user_id: Id


class _Items(BaseModel):
    item_ids: Annotated[list[Id], Field(max_length=MAX_RECALLED, fail_fast=True)]


class _Search(BaseModel):
    text: Id


class Console:
    def __init__(self, answering: Answering, url: str) -> None:
        self._answering, self._context, self.url = answering, answering.context, url
        self.opening = ""
        """What the page shows when its address selects nothing, as the address's fragment."""
        self.users: dict[str, str] = {}
        """Users for the page to offer, each with a word about them."""
        self._process = secrets.token_hex(8)
        self._counting = asyncio.Lock()

    @property
    def routes(self) -> list[web.RouteDef]:
        return [
            *(web.get(path, _file) for path in FILES),
            web.get("/console/overview", self._overview),
            web.post("/console/user", self._fresh(self._user, _OF_USERS)),
            web.post("/console/relations", self._fresh(self._relations, _OF_USERS)),
            web.post("/console/items", self._fresh(self._items, _OF_ITEMS)),
            web.post("/console/search", self._fresh(self._search, _OF_ITEMS)),
            web.get("/console/experiments", self._fresh(self._experiments, _OF_TRIALS)),
        ]

    def _fresh(
        self, read: Callable[[bytes], Awaitable[Facts]], depends_on: tuple[str, ...]
    ) -> Handler:
        """Like an answer, `read` follows the earlier writes of these types, or says `stale`."""
        context, store, mirror = self._context, self._context.store, self._answering.mirror
        topics = context.settings.topics_of(*(KINDS[name] for name in depends_on))
        freshness = Freshness(context, mirror, topics) if mirror else None

        async def handle(request: web.Request) -> web.Response:
            if not (mirror and freshness):
                raise Refusal(404, "This worker only ingests (--role). Open one that answers.")
            if not mirror.is_loaded.is_set():
                raise Refusal(503, "This worker is still loading its models. See /readyz.")
            body = await read_body(request) if request.method == "POST" else b""
            watermarks = await freshness.wait()
            try:
                async with asyncio.timeout(SERVER_SECONDS):
                    # Redis may have lost events that the models still hold, or the other way round.
                    stored = await store.positions() if await store.is_whole() else {}
                    facts = await read(body)
            except TimeoutError:
                raise Refusal(503, "Redis: no reply in time") from None
            is_stale = watermarks is None or any(
                lag(watermarks, reached) for reached in (stored, mirror.positions)
            )
            return respond(facts | {"stale": is_stale})

        return handle

    async def _overview(self, _: web.Request) -> web.Response:
        context, settings = self._context, self._context.settings
        # The worker's own checks are patient, and a person at the page is not.
        redis, kafka = await asyncio.gather(
            _fault_of("Redis", context.store.positions()),
            _fault_of("Kafka", context.publisher.watermarks(settings.write_topics)),
        )
        totals: Counter[str] = Counter()
        for metric in context.metrics.registry.collect():
            for sample in metric.samples:
                totals.update({sample.name: sample.value})
        return respond(
            {
                "process": self._process,
                "loads": totals["recallstream_reloads_total"],
                "role": settings.role,
                "problems": context.health.problems,
                "faults": [fault for fault in (redis, kafka) if fault],
                "totals": {name: totals[f"recallstream_{name}"] for name in _TOTALS},
                "scale": settings.scale,
                "choices": {
                    "among": recall.AMONG,
                    "method": list(recall.METHODS),
                    "ranker": list(rating.METHODS),
                },
                "defaults": {
                    "among": "taken" if settings.history == "taken" else "shown",
                    "method": settings.recall_method,
                    "ranker": settings.prediction_method,
                },
                "limits": {"id": MAX_ID_LENGTH, "list": MAX_BASKET},
                "opening": self.opening,
                "users": self.users,
            }
        )

    async def _history(self, body: bytes) -> tuple[Mirror, str, StoredHistory]:
        mirror = answerer_for(self._answering, TRIGGER).mirror
        user_id = _read(body, _User).user_id
        histories, _ = await read_histories(self._context.store, [user_id])
        return mirror, user_id, histories[user_id]

    async def _user(self, body: bytes) -> Facts:
        mirror, user_id, stored = await self._history(body)

        def profile() -> Facts:
            models = mirror.models
            history = models.history(stored)
            item_ids, rows = history.item_ids, history.rows(models.catalogue)
            void = models.crowd.void_rows(item_ids, rows.times)
            live = [n for n in range(len(item_ids)) if void is None or not void[n]]
            newest = sorted(live, key=lambda n: (-rows.times.item(n), item_ids[n]))
            kinds = rows.kinds[live]
            return {
                **{name: int((kinds & bit > 0).sum()) for name, bit in _COUNTED.items()},
                "recent": list(dict.fromkeys(item_ids[n] for n in newest))[:_RECENT_ITEMS],
            }

        test = self._context.settings.experiment
        arm = arm_of(test.name, user_id, test.arms) if test else None
        return await mirror.compute(profile) | {"arm": arm}

    async def _relations(self, body: bytes) -> Facts:
        mirror, _, stored = await self._history(body)

        def strongest() -> Facts:
            catalogue, history = mirror.models.catalogue, mirror.models.related(stored)
            return {"relations": recall.strongest_relations(catalogue, history, _RELATIONS)}

        return await mirror.compute(strongest)

    async def _items(self, body: bytes) -> Facts:
        return await self._labels(_read(body, _Items).item_ids)

    async def _search(self, body: bytes) -> Facts:
        mirror = answerer_for(self._answering, TRIGGER).mirror
        text = _read(body, _Search).text
        return await self._labels(
            await mirror.compute(lambda: find_items(mirror.models.catalogue, text))
        )

    async def _labels(self, item_ids: list[str]) -> Facts:
        items = await read_items(self._context.store, item_ids)
        return {"items": [label_of(each.item_id, each.content) for each in items if each.content]}

    async def _experiments(self, _: bytes) -> Facts:
        # One count at a time, however many pages are open.
        async with self._counting:
            return asdict(await sampled_results(self._context.store))


async def _file(request: web.Request) -> web.Response:
    file = FILES[request.path]
    content_type = _TYPES[file.name.rpartition(".")[2]]
    return web.Response(body=file.read_bytes(), content_type=content_type, charset="utf-8")


def _read[Model: BaseModel](body: bytes, model: type[Model]) -> Model:
    try:
        return model.model_validate_json(body)
    except ValidationError as error:
        raise Refusal(400, describe(error.errors()[0])) from None


async def _fault_of(server: str, call: Awaitable[object]) -> str | None:
    try:
        async with asyncio.timeout(_PROBE_SECONDS):
            await call
    except TimeoutError:
        return f"{server}: no reply within {_PROBE_SECONDS} s"
    except PASSING as error:
        return describe_fault(error)
    return None
