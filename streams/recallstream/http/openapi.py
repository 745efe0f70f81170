"""The OpenAPI document, around the schemas of the models."""

from dataclasses import fields
from functools import cache
from importlib.metadata import version
from typing import Any

from recallmodels import rating, recall
from recallmodels.scale import Scale
from recallstream.events.kinds import WRITES, RequestKind
from recallstream.events.schemas import definitions
from recallstream.http.asking import PATHS
from recallstream.http.bodies import BODY_SECONDS, JSON, JSON_LINES, MAX_BODY_BYTES
from recallstream.http.publishing import MAX_EVENTS

type Json = dict[str, Any]

_REF = "#/components/schemas/{model}"
_TEXT, _COUNT, _FLAG = {"type": "string"}, {"type": "integer"}, {"type": "boolean"}
_REFUSALS = {
    "400": "The body is not valid. A readable request gets its `invalid` answer as the body.",
    "401": "The worker has a token, and this request lacks it.",
    "403": "The request came from another site's page, or names a foreign Host.",
    "408": f"The body took more than {BODY_SECONDS} s to arrive.",
    "413": f"More than {MAX_BODY_BYTES:,} bytes, or {MAX_EVENTS:,} events.",
    "415": "The content type or encoding is not supported.",
    "500": "A bug in the worker. If it was in scoring, the body is the request's `error` answer.",
    "503": "Loading, overloaded, or Redis or Kafka is failing. Retry-After says when to try again.",
}


@cache
def document(scale: Scale) -> Json:
    schemas = definitions(_REF)
    _narrow(schemas, scale)
    for kind in PATHS.values():
        schemas[kind.model.__name__]["required"].remove("request_id")
    schemas["Event"] = {
        "type": "object",
        "required": ["type"],
        "oneOf": [_ref(kind.model.__name__) for kind in WRITES],
        "discriminator": {
            "propertyName": "type",
            "mapping": {kind.type: _REF.format(model=kind.model.__name__) for kind in WRITES},
        },
    }
    problem = _object("event", "error", event=_COUNT, error=_TEXT)
    schemas["Error"] = _object("error", error=_TEXT, problems={"type": "array", "items": problem})
    return {
        "openapi": "3.1.0",
        "info": {"title": "recallstream", "version": version("recallstream")},
        # The empty choice is a worker on loopback that has no token.
        "security": [{"token": []}, {}],
        "paths": {path: {"post": _question(kind)} for path, kind in PATHS.items()}
        | {"/v1/events": {"post": _events()}}
        | {path: {"get": operation} for path, operation in _monitoring().items()},
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _narrow(schemas: Json, scale: Scale) -> None:
    """Add what a worker knows and the events alone don't: its scale, methods and weights."""
    schemas["Rating"]["properties"]["rating"] |= {"minimum": scale.low, "maximum": scale.high}
    for request, blend, models in (
        ("Trigger", "recall", recall),
        ("PredictionRequest", "prediction", rating),
    ):
        schemas[request]["properties"]["method"] = {"enum": [*models.METHODS, None]}
        names = {"enum": [field.name for field in fields(models.Weights)]}
        schemas["Weights"]["properties"][blend]["propertyNames"] = names


def _question(kind: RequestKind) -> Json:
    return {
        "operationId": kind.role,
        "summary": kind.model.__doc__,
        "description": "Without a `request_id`, the worker makes one. `reply_to` is ignored.",
        "requestBody": {"required": True, "content": {JSON: {"schema": _ref(kind.model.__name__)}}},
        "responses": {"200": _response(str(kind.answer.__doc__), _ref(kind.answer.__name__))}
        | _refusals({"404": f"The worker lacks the {kind.role} role."}),
    }


def _events() -> Json:
    many = {"type": "array", "items": _ref("Event"), "maxItems": MAX_EVENTS}
    content: Json = {JSON: {"schema": {"oneOf": [_ref("Event"), many]}}}
    content |= {
        name: {"schema": _TEXT | {"description": "One Event a line."}} for name in JSON_LINES
    }
    published = _response("Kafka has every event.", _object("published", published=_COUNT))
    bad = "Nothing was published. `problems` names each bad event by its line or place, from 1."
    return {
        "operationId": "publish",
        "summary": "Publish events to Kafka, if all of them are valid.",
        "requestBody": {"required": True, "content": content},
        "responses": {"200": published} | _refusals({"400": bad}),
    }


def _monitoring() -> Json:
    problems = {"type": "object", "additionalProperties": _TEXT}
    readiness = _object("ready", ready=_FLAG, problems=problems)
    alive = {"200": _response("The process is running.", _object("alive", alive=_FLAG))}
    ready = {"200": _response("Ready.", readiness), "503": _response("Not ready.", readiness)}
    metrics = {"description": "Prometheus' format.", "content": {"text/plain": {"schema": _TEXT}}}
    return {
        "/healthz": {"operationId": "alive", "security": [], "responses": alive},
        "/readyz": {"operationId": "ready", "security": [], "responses": ready},
        "/metrics": {"operationId": "metrics", "responses": {"200": metrics}},
    }


def _refusals(own: dict[str, str]) -> Json:
    return {
        code: _response(text, _ref("Error")) for code, text in sorted((_REFUSALS | own).items())
    }


def _response(description: str, schema: Json) -> Json:
    return {"description": description, "content": {JSON: {"schema": schema}}}


def _object(*required: str, **properties: Json) -> Json:
    return {"type": "object", "required": list(required), "properties": properties}


def _ref(name: str) -> Json:
    return {"$ref": _REF.format(model=name)}
