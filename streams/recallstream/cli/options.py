"""Flags made from the settings, so that each is declared once."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from pydantic import SecretStr

from recallstream.runtime.logs import configure_logging
from recallstream.settings import CONFIG_VARIABLE, CONNECTION_SETTINGS, Settings, load_settings

CONNECTIONS = (*CONNECTION_SETTINGS, "prefix", "hash_key", "log_level")
REGISTRY = tuple(name for name in Settings.model_fields if name.startswith("schema_registry"))
_TABLES = ("recall_weights", "prediction_weights", "experiment", "sources")
EVERY_FLAG = tuple(name for name in Settings.model_fields if name not in _TABLES)

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

type Command = Callable[..., Any]


def with_settings(*names: str) -> Callable[[Command], Command]:
    """Give a command `--config` and a flag for each name, and pass it `settings`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(config: tuple[Path, ...], **arguments: Any) -> Any:
            flags = {name: value for name in names if (value := arguments.pop(name)) is not None}
            settings = load_settings(*config, **flags)
            configure_logging(settings.log_level)
            return command(settings=settings, **arguments)

        for name in reversed(names):
            _flag(name)(run)
        return click.option(
            "--config",
            type=EXISTING_FILE,
            multiple=True,
            envvar=CONFIG_VARIABLE,
            help="A TOML settings file. Repeat it to merge several.",
        )(run)

    return decorate


def _flag(name: str) -> Callable[[Command], Command]:
    field = Settings.model_fields[name]
    flag, text, default = "--" + name.replace("_", "-"), field.description, field.default
    if isinstance(default, bool):
        return click.option(flag, is_flag=True, default=None, help=text)
    if isinstance(default, SecretStr):
        default = default.get_secret_value()
    if default:
        text = f"{text}  [default: {','.join(default) if isinstance(default, list) else default}]"
    return click.option(flag, default=None, help=text)
