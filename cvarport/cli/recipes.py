"""Reading a recipe, and letting flags override it."""

import tomllib
from pathlib import Path
from typing import Any

from cvarport.cli.commands import COMMANDS
from cvarport.errors import DataError
from cvarport.market.settings import BUILT_IN_UNIVERSES
from cvarport.settings import RECIPE_FORMAT, suggestion

MAX_RECIPE_BYTES = 10 * 2**20
# A flag also sets aside what the recipe said that only made sense with the setting that it replaces.
_REPLACES = {
    "universe": ("tickers",),
    "tickers": ("universe",),
    "prices": ("volumes", "adjusted"),
    "offline": ("refresh",),
    "refresh": ("offline",),
}


def with_recipe(command: str, recipe: str | None, flags: dict[str, Any]) -> dict[str, Any]:
    values = _read(command, Path(recipe)) if recipe else {}
    replaced = {other for name in flags for other in _REPLACES.get(name, ())}
    return {name: value for name, value in values.items() if name not in replaced} | flags


def _read(command: str, path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_RECIPE_BYTES:
            raise DataError(f"{path} is past the limit of {MAX_RECIPE_BYTES // 2**20} MB for a recipe.")
        written = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise DataError(f"The recipe {path} cannot be read: {error.strerror}.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise DataError(f"{path} is not a TOML recipe: {error}. Price files go after --prices.") from None
    values = {name.lower().replace("-", "_"): value for name, value in written.items()}
    if len(values) < len(written):
        raise DataError(f"{path} gives one setting twice, under two spellings.")
    if values.pop("format", RECIPE_FORMAT) != RECIPE_FORMAT:
        raise DataError(f"{path} was written by a newer cvarport. Upgrade to read it.")
    written_for, fields = str(values.pop("command", command)), COMMANDS[command].options.model_fields
    for name in [name for name in values if name not in fields]:
        # Another command's recipe lends the settings that the two share.
        if written_for in COMMANDS and name in COMMANDS[written_for].options.model_fields:
            del values[name]
        else:
            raise DataError(f"{path}: cvarport {command} has no setting called {name}.{suggestion(name, fields)}")
    for name, value in values.items():
        if "Path" in str(fields[name].annotation) or (name == "universe" and value not in BUILT_IN_UNIVERSES):
            values[name] = [_beside(path, item) for item in value] if isinstance(value, list) else _beside(path, value)
    return values


def _beside(recipe: Path, name: object) -> Path:
    return recipe.parent / Path(str(name)).expanduser()
