"""Finds and reads the settings file, and words its faults."""

import os
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from serfboard.errors import SettingsError, unknown_name
from serfboard.settings.model import Settings, xdg_folder
from serfboard.text import decode_text


def settings_file(config: Path | None = None) -> Path:
    named = config or os.environ.get("SERFBOARD_CONFIG")
    return Path(named) if named else xdg_folder("XDG_CONFIG_HOME", ".config") / "serfboard.toml"


def load_settings(config: Path | None = None, store: Path | None = None) -> Settings:
    """The settings from `config`, else `SERFBOARD_CONFIG`, else the usual place, else the defaults."""
    path = settings_file(config)
    named = config or os.environ.get("SERFBOARD_CONFIG")
    settings = _read(path) if named or path.exists() else Settings()
    folder = store or os.environ.get("SERFBOARD_STORE")
    return settings.model_copy(update={"store": Path(folder)}) if folder else settings


def _read(path: Path) -> Settings:
    try:
        content = _parsed(path, decode_text(path.read_bytes()))
        return Settings.model_validate(content, context={"folder": path.absolute().parent})
    except OSError as error:
        raise SettingsError(f"{path}: cannot read the settings ({error.strerror}); check --config") from None
    except ValidationError as error:
        raise SettingsError("\n".join(f"{path}: {_describe(fault)}" for fault in error.errors())) from None


def _parsed(path: Path, text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise SettingsError(f"{path}: its lists or tables are nested hundreds deep; check the brackets") from None
    except tomllib.TOMLDecodeError as error:
        pasted = re.search(r"[=\[,]\s*[“”„‘’]|\xa0", text)
        cure = "write straight quotes and plain spaces" if pasted else 'write each key once, with text in "quotes"'
        raise SettingsError(f"{path}: not valid TOML: {error}; {cure}") from None


def _describe(fault: ErrorDetails) -> str:
    place = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in fault["loc"]).lstrip(".")
    if fault["type"] == "extra_forbidden":
        return f"{place}: {unknown_name('key', str(fault['loc'][-1]), _keys_at(fault['loc'][:-1]))}"
    if fault["type"] == "missing":
        return f"{place}: this key is required"
    if fault["type"] == "value_error":
        return f"{place}: {fault['msg'].removeprefix('Value error, ')}".removeprefix(": ")
    if fault["type"] == "tuple_type" and isinstance(fault["input"], dict):
        return f"{place}: write [[{place}]], in double brackets"
    return f"{place}: {fault['msg'].replace('tuple', 'list').lower()}, not {fault['input']!r}"


def _keys_at(location: tuple[int | str, ...]) -> list[str]:
    model: type[BaseModel] = Settings
    for part in location:
        if isinstance(part, str) and part in model.model_fields:
            model = next(models_in(model.model_fields[part].annotation), model)
    return [field.alias or name for name, field in model.model_fields.items()]


def models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for inner in get_args(annotation):
        yield from models_in(inner)
