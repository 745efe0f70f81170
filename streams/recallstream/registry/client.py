"""Ask the registry for schemas. Only its own "not found" means that there is none."""

import base64
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from recallstream.errors import RecallstreamError, Unreachable, explain
from recallstream.runtime.tls import tls_context
from recallstream.settings import Settings

_TIMEOUT_SECONDS = 10
_NOT_FOUND = (40401, 40402, 40403)
"""No such subject, version or schema. A proxy's 404, or a wrong path's, has no such code."""


class NotFound(Exception):
    pass


class _Refused(Unreachable):
    """The registry is up, and can't serve this request."""


class _Reference(BaseModel):
    name: str
    subject: str
    version: int


class _Stored(BaseModel):
    text: str = Field(alias="schema")
    format: str | None = Field(None, alias="schemaType")
    references: list[_Reference] | None = None
    id: int | None = None


@dataclass(frozen=True)
class Schema:
    format: str
    text: str
    references: dict[str, str]
    """By name. Each comes after those that it uses."""


class Registry:
    """Making one checks the settings. Asking needs `async with registry.session()`."""

    def __init__(self, settings: Settings) -> None:
        assert settings.schema_registry
        try:
            url = urlsplit(settings.schema_registry.get_secret_value())
            # An unescaped / ? or # ends the host early, and part of a password would pass for it.
            is_cut = "@" in url.path or url.query or url.fragment or url.port == 0
            if url.scheme not in ("http", "https") or not url.hostname or is_cut:
                raise ValueError
        except ValueError:
            raise RecallstreamError(
                "schema_registry is not http[s]://HOST[:PORT][/PATH]. Give a login as "
                "schema_registry_username and schema_registry_password."
            ) from None
        self.address = f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path.rstrip('/')}"
        user, password = unquote(url.username or ""), unquote(url.password or "")
        if secret := settings.schema_registry_password:
            user, password = settings.schema_registry_username or user, secret.get_secret_value()
        self._headers = {"Accept": "application/vnd.schemaregistry.v1+json, application/json"}
        if token := settings.schema_registry_token:
            self._headers["Authorization"] = f"Bearer {token.get_secret_value().strip()}"
        elif user:
            login = base64.b64encode(f"{user}:{password}".encode()).decode()
            self._headers["Authorization"] = f"Basic {login}"
        files = [getattr(settings, f"schema_registry_{it}_file") for it in ("ca", "cert", "key")]
        if any(files) and url.scheme == "http":
            raise RecallstreamError("With a CA or a certificate, schema_registry must be https://")
        self._tls = tls_context("schema_registry", *files) if url.scheme == "https" else True
        self._session: Any = None
        self._versions: dict[tuple[str, int], int | None] = {}

    @asynccontextmanager
    async def session(self) -> AsyncIterator[None]:
        """Schemas are needed so seldom that no connection is kept."""
        import aiohttp  # Slow to import, and most commands don't need it.

        timeout = aiohttp.ClientTimeout(_TIMEOUT_SECONDS)
        try:
            async with aiohttp.ClientSession(headers=self._headers, timeout=timeout) as session:
                self._session = session
                yield
        except aiohttp.ClientConnectorError as error:
            raise self._fault(explain(error)) from None
        except (aiohttp.ClientError, TimeoutError) as error:
            # Not the error's text, which may quote the request's headers.
            raise self._fault(type(error).__name__) from None

    async def check(self) -> None:
        async with self.session():
            await self._get(list[str], "/schemas/types")

    async def schema(self, schema_id: int) -> Schema:
        """Raises `NotFound` if it, or one that it refers to, isn't there."""
        root = await self._stored(f"/schemas/ids/{schema_id}")
        references: dict[str, str] = {}
        seen: set[str] = set()

        async def follow(stored: _Stored) -> None:
            for reference in stored.references or ():
                if reference.name not in seen:
                    seen.add(reference.name)
                    path = f"{_versions_of(reference.subject)}/{reference.version}"
                    await follow(found := await self._stored(path, deleted="true"))
                    references[reference.name] = found.text

        # JSON can be read without its schema.
        if root.format != "JSON":
            await follow(root)
        return Schema(root.format or "AVRO", root.text, references)

    async def ids_under(self, subject: str) -> set[int | None]:
        """The schemas that are registered under a subject. Each version is asked for once."""
        path = _versions_of(subject)
        try:
            for version in await self._get(list[int], path, deleted="true"):
                if (subject, version) not in self._versions:
                    stored = await self._get(_Stored, f"{path}/{version}", deleted="true")
                    self._versions[subject, version] = stored.id
        except NotFound:
            pass
        return {found for (name, _), found in self._versions.items() if name == subject}

    async def _stored(self, path: str, **query: str) -> _Stored:
        stored: _Stored = await self._get(_Stored, path, **query)
        if stored.format == "PROTOBUF":
            # Confluent's text doesn't always compile. Other registries ignore or fail this request.
            try:
                stored = await self._get(_Stored, path, **query, format="serialized")
            except _Refused:
                return stored
        return stored

    async def _get(self, shape: Any, path: str, **query: str) -> Any:
        async with self._session.get(self.address + path, params=query, ssl=self._tls) as reply:
            body = await reply.read()
        try:
            if reply.status == 200:
                return TypeAdapter(shape).validate_json(body)
            if reply.status == 404 and json.loads(body)["error_code"] in _NOT_FOUND:
                raise NotFound
        except ValidationError, ValueError, KeyError, TypeError:
            raise self._fault(f"its HTTP {reply.status} reply is not a registry's") from None
        kind = _Refused if reply.status in (400, 422, 500, 501) else Unreachable
        raise self._fault(f"HTTP {reply.status} for {path}", kind)

    def _fault(self, cause: str, kind: type[Unreachable] = Unreachable) -> Unreachable:
        return kind(
            f"Can't use the schema registry at {self.address}: {cause}. "
            "If it is up, check the schema_registry settings."
        )


def _versions_of(subject: str) -> str:
    return f"/subjects/{quote(subject, safe='')}/versions"
