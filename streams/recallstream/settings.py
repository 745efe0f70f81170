"""Every setting. Flags win over `RECALLSTREAM_*` variables, which win over the TOML file."""

import tomllib
from collections.abc import Collection, Iterable
from dataclasses import fields
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FilePath,
    HttpUrl,
    SecretStr,
    ValidationError,
    model_validator,
)
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode, SettingsConfigDict

from recallmodels.languages import DEFAULT_LANGUAGES, language_names
from recallmodels.scale import Scale
from recallstream.errors import RecallstreamError
from recallstream.events.kinds import KINDS, WRITES, Kind
from recallstream.events.router import Router
from recallstream.events.sources import Source
from recallstream.events.wire import Schemas

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

MAX_HISTORY_CAP = 100_000
MAX_SHARDS = 256
CONFIG_VARIABLE = "RECALLSTREAM_CONFIG"

Role = Literal["ingest", "recall", "predict"]


def _split(value: Any) -> Any:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return value


def _scale(value: Any) -> Any:
    if isinstance(value, list | tuple):
        value = ",".join(map(str, value))
    return Scale.parse(value) if isinstance(value, str) else value


def _seconds(value: Any) -> Any:
    """pydantic reads a number as seconds, but flags and variables arrive as text."""
    return float(value) if isinstance(value, str) and value.replace(".", "", 1).isdigit() else value


def _without_login(servers: str) -> str:
    """Errors and `status` show the servers, which must not be a URL with a password."""
    if "@" in servers or "=" in servers:
        raise ValueError("give HOST:PORT alone, and a login as kafka_username and kafka_password")
    return servers


def _known(languages: list[str]) -> list[str]:
    return list(language_names(languages))


CommaSeparated = BeforeValidator(_split)
Languages = Annotated[list[str], NoDecode, CommaSeparated, AfterValidator(_known)]
Finite = Annotated[float, Field(allow_inf_nan=False)]
Extension = Annotated[str, Field(pattern=r"^[A-Za-z]+=[ -~]+$")]


class Experiment(BaseModel):
    """Splits users between recall methods. `arms` gives each method's share."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str = Field(min_length=1, max_length=100)
    arms: dict[str, Annotated[Finite, Field(gt=0)]] = Field(min_length=2)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="RECALLSTREAM_",
        env_ignore_empty=True,
        use_attribute_docstrings=True,
        hide_input_in_errors=True,
        frozen=True,
    )

    kafka: Annotated[str, AfterValidator(_without_login)] = "127.0.0.1:9092"
    """Kafka's bootstrap servers, as HOST:PORT[,HOST:PORT]."""
    kafka_tls: bool = False
    """Reach Kafka over TLS, verifying its certificate and host name."""
    kafka_ca_file: FilePath | None = None
    """Trust this CA for Kafka instead of the system's. Implies TLS."""
    kafka_cert_file: FilePath | None = None
    """A client certificate for Kafka, in PEM. Implies TLS."""
    kafka_key_file: FilePath | None = None
    """Its private key, if that is not in the same file."""
    kafka_sasl: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] | None = None
    """Kafka's SASL mechanism."""
    kafka_username: str | None = None
    """The SASL user, or OAuth's client id."""
    kafka_password: SecretStr | None = None
    """The SASL password, or OAuth's client secret."""
    kafka_oauth_url: HttpUrl | None = None
    """The token endpoint that OAUTHBEARER's client credentials go to."""
    kafka_oauth_scope: str | None = None
    """The scope to ask it for."""
    kafka_oauth_extensions: Annotated[list[Extension], NoDecode, CommaSeparated] = []
    """SASL extensions to send with the token, as NAME=VALUE[,NAME=VALUE]."""
    kafka_token_function: str | None = None
    """MODULE:FUNCTION that returns OAUTHBEARER's token, instead of client credentials."""
    redis: SecretStr = SecretStr("redis://127.0.0.1:6379")
    """Redis' URL, or that of any node of a cluster: redis[s]://[USER:PASSWORD@]HOST:PORT[/DB]."""
    redis_ca_file: FilePath | None = None
    """Also trust this CA for a rediss:// URL."""
    redis_cert_file: FilePath | None = None
    """A client certificate for Redis, in PEM."""
    redis_key_file: FilePath | None = None
    """Its private key, if that is not in the same file."""
    redis_sentinels: Annotated[list[str], NoDecode, CommaSeparated] = []
    """Sentinels, as HOST:PORT[,HOST:PORT]. The Redis URL's host is then the master's name."""
    redis_sentinel_password: SecretStr | None = None
    """The Sentinels' own password, if they have one."""
    schema_registry: SecretStr | None = None
    """A Confluent-compatible registry's URL, to read Avro, Protobuf and JSON Schema."""
    schema_registry_username: str | None = None
    """The user, for basic authentication."""
    schema_registry_password: SecretStr | None = None
    """The password."""
    schema_registry_token: SecretStr | None = None
    """A bearer token, instead."""
    schema_registry_ca_file: FilePath | None = None
    """Trust this CA for the registry instead of the system's."""
    schema_registry_cert_file: FilePath | None = None
    """A client certificate for the registry, in PEM."""
    schema_registry_key_file: FilePath | None = None
    """Its private key, if that is not in the same file."""
    prefix: str = Field("recallstream.", pattern=r"^[A-Za-z0-9._-]{0,200}$")
    """Starts the name of every topic, consumer group and Redis key."""
    partitions: int = Field(6, ge=1)
    """Partitions of each topic that has to be created."""
    shards: int | None = Field(None, ge=1, le=MAX_SHARDS)
    """Shards of a store that has to be created. Default: 1, or in a cluster 2 a primary."""
    hash_key: SecretStr | None = None
    """The secret that user ids are hashed with. Default: a random one, kept in Redis."""

    scale: Annotated[Scale, NoDecode, BeforeValidator(_scale)] = Scale()
    """The rating scale, as LOW,HIGH[,STEP]."""
    recall_method: str = "blend"
    """The method for triggers that name none."""
    prediction_method: str = "blend"
    """The method for prediction requests that name none."""
    languages: Languages = list(DEFAULT_LANGUAGES)
    """The languages of items' text, by name or ISO 639-1 code. They choose stop words and stems."""
    history: Literal["all", "taken"] = "all"
    """With taken, `among` is taken by default, and only takes make the relation matrix."""
    history_cap: int = Field(10_000, ge=1, le=MAX_HISTORY_CAP)
    """Keep this many of each user's newest recommendations and, besides, as many takes."""
    crowd_size: int = Field(10_000_000, ge=1_000, le=1_000_000_000)
    """How many of the newest takes and ratings of all users a recall worker draws on."""
    retention: Annotated[timedelta, Field(gt=timedelta(0)), BeforeValidator(_seconds)] | None = None
    """Drop recommendations, ratings and feedback older than this: seconds, 90d or P90D."""

    role: Annotated[list[Role], NoDecode, CommaSeparated, Field(min_length=1)] = [
        "ingest",
        "recall",
        "predict",
    ]
    """What this worker does."""
    max_wait: float = Field(0.25, ge=0, le=60)
    """Seconds that a request waits for earlier writes before it is answered as stale."""
    reply_topics: Annotated[list[str], NoDecode, CommaSeparated] = []
    """Topics that a request may name in reply_to."""
    session_timeout: float = Field(10, ge=1, le=300)
    """Seconds of silence after which Kafka gives a worker's partitions to the others."""
    fetch_wait: float = Field(0.1, ge=0.001, le=5)
    """Seconds that Kafka may hold a fetch open when there is nothing to read."""
    feed_bytes: int = Field(32_000_000, ge=1_000)
    """Size of the feed of changes in Redis. A worker further behind reloads."""
    accept_loss: bool = False
    """At this start, give up the events that Redis lacks and Kafka no longer has."""
    http: str = "127.0.0.1:8080"
    """Where the worker serves HTTP, as HOST:PORT, or off."""
    http_token: SecretStr | None = None
    """The bearer token for HTTP. Needed on any address but loopback."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """The least severe message to log."""
    log_format: Literal["json", "text"] = "json"
    """How a worker writes its log."""

    recall_weights: dict[str, Finite] = {}
    """The recall blend's weights, as `tune recall` writes them."""
    prediction_weights: dict[str, Finite] = {}
    """The prediction blend's weights, as `tune ratings` writes them."""
    experiment: Experiment | None = None
    """A live test of recall methods."""
    sources: list[Source] = []
    """Rules that map your own topics onto events."""

    @model_validator(mode="after")
    def _logins_are_whole(self) -> Self:
        login = (self.kafka_sasl, self.kafka_username, self.kafka_password)
        credentials = (self.kafka_oauth_url, self.kafka_username, self.kafka_password)
        if self.kafka_sasl == "OAUTHBEARER":
            if any(credentials) if self.kafka_token_function else not all(credentials):
                raise ValueError(
                    "OAUTHBEARER needs either kafka_token_function, or kafka_oauth_url with "
                    "kafka_username and kafka_password"
                )
        elif self.kafka_oauth_url or self.kafka_token_function:
            raise ValueError("kafka_oauth_url and kafka_token_function need kafka_sasl OAUTHBEARER")
        elif any(login) and not all(login):
            raise ValueError("kafka_sasl, kafka_username and kafka_password go together")
        if self.kafka_oauth_url and (
            self.kafka_oauth_url.username or self.kafka_oauth_url.password
        ):
            raise ValueError("kafka_oauth_url: give the login as kafka_username and kafka_password")
        if bool(self.schema_registry_username) != bool(self.schema_registry_password):
            raise ValueError("schema_registry_username and schema_registry_password go together")
        for key in (name for name, value in self if value and name.endswith("_key_file")):
            if not getattr(self, certificate := key.replace("_key_", "_cert_")):
                raise ValueError(f"{key} needs {certificate}")
        return self

    @model_validator(mode="after")
    def _topics_are_apart(self) -> Self:
        ours = {self.topic(kind.topic) for kind in KINDS.values()}
        theirs = {source.topic for source in self.sources}
        if clash := ours & theirs:
            raise ValueError(f"source topic {min(clash)} is one of recallstream's own")
        if clash := (ours | theirs) & set(self.reply_topics):
            raise ValueError(f"reply topic {min(clash)} is also read for events")
        return self

    def topic(self, name: str) -> str:
        return self.prefix + name

    def router(self, *kinds: Kind, schemas: Schemas | None = None) -> Router:
        return Router({self.topic(kind.topic): kind for kind in kinds}, self.sources, schemas)

    def topics_of(self, *kinds: Kind) -> list[str]:
        """Our topics for these kinds of event, and the team's own that are mapped onto them."""
        return self.router(*kinds).topics

    @property
    def write_topics(self) -> list[str]:
        return self.topics_of(*WRITES)


CONNECTION_SETTINGS = tuple(
    name for name in Settings.model_fields if name.startswith(("kafka", "redis"))
)


def load_settings(*files: Path, **flags: Any) -> Settings:
    """Merge settings files (later ones win), the environment and flags."""
    merged: dict[str, Any] = {}
    for file in files:
        try:
            merged |= tomllib.loads(file.read_text("utf-8-sig"))
        except (OSError, ValueError) as error:
            raise RecallstreamError(f"Can't read the settings in {file}: {error}") from None
    try:
        return Settings(**(merged | EnvSettingsSource(Settings)() | flags))
    except ValidationError as error:
        # Values are left out: one may be a password under a misspelt name.
        problems = (
            ": ".join([*map(str, p["loc"]), p["msg"].removeprefix("Value error, ")])
            for p in error.errors()
        )
        raise RecallstreamError(f"Bad setting. {'; '.join(problems)}") from None
    except ValueError as error:
        raise RecallstreamError(f"Bad setting: {error}") from None


def check_names(setting: str, names: Iterable[str], known: Collection[str]) -> None:
    if unknown := set(names).difference(known):
        raise RecallstreamError(
            f"Bad setting. {setting}: {min(unknown)!r} is not one of {', '.join(known)}"
        )


def weights_in[Weights: DataclassInstance](
    settings: Settings, setting: str, weights: type[Weights]
) -> Weights:
    """A model's default weights, with those that a table of the settings overrides."""
    table = getattr(settings, setting)
    check_names(setting, table, [field.name for field in fields(weights)])
    try:
        return weights(**table)
    except ValueError as error:
        raise RecallstreamError(f"Bad setting. {setting}: {error}") from None
