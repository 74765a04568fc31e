"""Reading a recipe, and letting flags override it."""

import logging
import re
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any

from cvarport.cli.commands import options_of
from cvarport.errors import DataError
from cvarport.market.currencies import HOME
from cvarport.market.settings import BUILT_IN_UNIVERSES
from cvarport.reports.registry import COMMANDS
from cvarport.settings import FORMAT_1_METHOD, RECIPE_FORMAT, flag, read_words, suggestion, types_in
from cvarport.studies.book_settings import names_a_file

# Guards against a file that is no recipe. Each is far above what a real one needs.
MAX_RECIPE_BYTES = 10 * 2**20
MAX_DEPTH = 50
MAX_DIGITS = 100
# The parser's memory grows with the square of the parts in a dotted key.
_DEEP_KEY = re.compile(rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{MAX_DEPTH}}}""")
# A flag also sets aside the recipe's other way of saying the same thing.
_REPLACES = {
    "universe": ("tickers",),
    "tickers": ("universe",),
    "holdings": ("folders",),
    "folders": ("holdings",),
    "offline": ("refresh",),
    "refresh": ("offline",),
}
# What describes the files that a flag replaces is set aside too, with a warning.
_GOES_WITH = {
    "prices": ("volumes", "adjusted", "adjusted_tickers", "traded_prices", "currency"),
    "holdings": ("cash", "holdings_date", "transactions"),
    "folders": ("account", "transactions"),
}
# Exchanges quote these in hundredths, and saved prices are in whole units.
_QUOTED_IN_HUNDREDTHS = ("GBP", "ILS", "ZAR")

# One hand-written recipe serves all of these.
_SHARE_A_MANDATE = ["run", "risk", "history", "backtest"]
_NAME_A_MODEL = ("headline", "trade_model")

log = logging.getLogger("cvarport")


def with_recipe(command: str, recipe: str | None, flags: dict[str, Any]) -> dict[str, Any]:
    """A command's settings: those of its recipe, if it has one, overridden by the flags."""
    values = _read(command, Path(recipe), flags) if recipe else {}
    replaced = {other for name in flags for other in _REPLACES.get(name, ())}
    for source, describing in _GOES_WITH.items():
        # A recipe with no prices of its own can only be describing those of the flag.
        if source not in flags or (source == "prices" and source not in values):
            continue
        replaced.update(describing)
        for name in describing:
            if values.get(name) and name not in flags:
                _warn_set_aside(name, source, flag(name))
    return {name: value for name, value in values.items() if name not in replaced} | flags


def _warn_set_aside(what: str, source: str, option: str) -> None:
    log.warning(
        "The recipe's %s goes with its own %s, and is set aside. If these need it, pass %s.", what, source, option
    )


def _saved_for_other_prices(values: dict[str, Any], flags: dict[str, Any]) -> dict[str, Any]:
    """A saved recipe's settings, with what its currencies say of the fund and its stocks, whatever the files.

    Its prices are not converted: ``currencies`` has each foreign stock's own, and ``currency`` is what it counted in.
    """
    values = dict(values)
    if values.get("currency") and "currency" not in flags:
        values.setdefault("base_currency", values["currency"])
        if values["currency"] == HOME:  # as is presumed of any prices
            del values["currency"]
    if isinstance(values.get("currencies"), list) and "currencies" not in flags:
        doubtful = [entry for entry in values["currencies"] if str(entry).endswith(_QUOTED_IN_HUNDREDTHS)]
        values["currencies"] = [entry for entry in values["currencies"] if entry not in doubtful]
        if doubtful:
            _warn_set_aside(", ".join(map(str, doubtful)), "prices", "--currencies")
    return values


def _parse(path: Path) -> dict[str, Any]:
    """The recipe's TOML as it is written, within the limits on size and nesting."""
    try:
        # A pipe has no size until it is read.
        with path.open("rb") as file:
            content = file.read(MAX_RECIPE_BYTES + 1)
    except OSError as error:
        raise DataError(f"The recipe {path} cannot be read: {error.strerror}.") from None
    if len(content) > MAX_RECIPE_BYTES:
        raise DataError(f"{path} is past the limit of {MAX_RECIPE_BYTES // 2**20} MB for a recipe.")
    if _DEEP_KEY.search(content.decode(errors="replace")):
        raise DataError(f"{path} is past the limit of {MAX_DEPTH} levels of nesting.")
    try:
        written = tomllib.loads(content.decode("utf-8-sig"))
    except ValueError as error:
        raise DataError(f"{path} is not a TOML recipe: {error}. Price files go after --prices.") from None
    except RecursionError:
        raise DataError(f"{path} is past the limit of {MAX_DEPTH} levels of nesting.") from None
    for name, value in written.items():
        _require_usable(value, f"{path}: {name}")
    for name in ("own_models", "own_objectives", "own_strategies"):
        if not isinstance(written.get(name, ""), str | list):
            raise DataError(f"{path}: {name} must be a list of names.")
    return written


def _require_usable(value: object, where: str, depth: int = 0) -> None:
    """Refuse the numbers, text and nesting that TOML can hold and no setting can."""
    if depth > MAX_DEPTH:
        raise DataError(f"{where} is past the limit of {MAX_DEPTH} levels of nesting.")
    if isinstance(value, list | dict):
        items = value.values() if isinstance(value, dict) else value
        for item in items:
            _require_usable(item, where, depth + 1)
    elif isinstance(value, int) and abs(value) >= 10**MAX_DIGITS:
        raise DataError(f"{where} is past the limit of {MAX_DIGITS} digits.")
    elif isinstance(value, str) and "\0" in value:
        raise DataError(f"{where} has a null character.")


def _read(command: str, path: Path, flags: dict[str, Any]) -> dict[str, Any]:
    """A recipe's settings for this command, in today's format, with its paths taken from the recipe's folder."""
    written = _parse(path)
    values = {name.lower().replace("-", "_"): value for name, value in written.items()}
    if len(values) < len(written):
        raise DataError(f"{path} gives one setting twice, under two spellings.")
    if "scheduler" in values:
        raise DataError(
            f"{path} names a scheduler, which would be sent the prices and could run code here. Remove that line; if "
            "you trust the address, pass it as --scheduler."
        )
    is_saved = "format" in values and "prices" in values
    saved_format = values.pop("format", RECIPE_FORMAT)
    if saved_format not in range(1, RECIPE_FORMAT + 1):
        raise DataError(f"{path} was written by a newer cvarport. Upgrade to read it.")
    written_for = values.pop("command", None)
    fields = options_of(command).model_fields
    values = _without_own_parts(values, fields.keys(), flags, path)
    values = _for_command(command, _migrated(values, path), written_for, path)
    # Up to format 2, run left out a holding with no price, and said so.
    if saved_format < 3 and written_for == command == "run" and "holdings" in values and "holdings" not in flags:
        values["allow_unmeasured"] = True
    if saved_format == 1:
        values = {name: value for name, value in FORMAT_1_METHOD.items() if name in fields} | values
        log.warning(
            "%s was saved by 0.1.0, and keeps that release's method, which lags in a crash and takes demergers as "
            "losses. For today's method, delete its format line.",
            path,
        )
    if is_saved and "prices" in flags:
        values = _saved_for_other_prices(values, flags)
    return _with_paths_beside(path, command, values)


def _with_paths_beside(path: Path, command: str, values: dict[str, Any]) -> dict[str, Any]:
    """The settings, with each one that names a file taken from the folder of the recipe at `path`."""
    fields = options_of(command).model_fields
    values = dict(values)
    for name, value in values.items():
        is_universe_file = name == "universe" and value not in BUILT_IN_UNIVERSES
        is_benchmark_file = name == "benchmark" and names_a_file(value)
        if is_universe_file or is_benchmark_file or Path in types_in(fields[name].annotation):
            values[name] = [_beside(path, item) for item in value] if isinstance(value, list) else _beside(path, value)
    return values


def _without_own_parts(
    values: dict[str, Any], taken: Collection[str], flags: dict[str, Any], path: Path
) -> dict[str, Any]:
    """The settings without the user's own models, objectives and strategies, which a recipe cannot load.

    What came from Python is refused if it may have made the decision, and otherwise left out with a warning.
    """
    values = dict(values)
    models = read_words(values.pop("own_models", ()))
    objectives = read_words(values.pop("own_objectives", ()))
    strategies = read_words(values.pop("own_strategies", ()))

    def refusal(what: str, remedy: str) -> DataError:
        return DataError(
            f"{path} cannot repeat its study, which used {what}. Repeat it from Python, or choose {remedy}."
        )

    if models and "models" in taken and "models" not in flags:
        raise refusal(f"your own models from Python ({', '.join(models)})", "built-in models with --models")
    if "portfolio" in taken:
        if values.get("portfolio") in objectives and "portfolio" not in flags:
            raise refusal(f"your own objective from Python ({values['portfolio']})", "a built-in one with --portfolio")
        if objectives or strategies:
            names = ", ".join([*objectives, *strategies])
            log.warning("%s cannot repeat what you gave from Python, so the results leave out %s.", path, names)
    return {name: value for name, value in values.items() if not (name in _NAME_A_MODEL and value in models)}


def _migrated(values: dict[str, Any], path: Path) -> dict[str, Any]:
    """The settings without ``extrapolation``, which existed up to format 2."""
    if str(values.get("extrapolation")).strip().lower() == "plain":
        log.warning("%s asks for plain extrapolation, which overstated losses and is gone. That line is ignored.", path)
    return {name: value for name, value in values.items() if name != "extrapolation"}


def _for_command(command: str, values: dict[str, Any], written_for: object, path: Path) -> dict[str, Any]:
    """The settings that this command takes. Another command's recipe lends the settings that mean the same in both."""
    options = options_of(command)
    lenders = _SHARE_A_MANDATE if command in _SHARE_A_MANDATE else []
    if written_for:
        lenders = [name for name in COMMANDS if name == written_for]
    kept = {}
    for name, value in values.items():
        owners = {options_of(lender).owner_of(name) for lender in lenders if name in options_of(lender).model_fields}
        if name in options.model_fields and (not owners or options.owner_of(name) in owners):
            kept[name] = value
        elif not owners:
            hint = suggestion(name, options.model_fields)
            raise DataError(f"{path}: cvarport {command} has no setting called {name}.{hint}")
    return kept


def _beside(recipe: Path, name: object) -> Path:
    try:
        return recipe.parent / Path(str(name)).expanduser()
    except RuntimeError:
        raise DataError(f"{recipe}: {name} starts with the home folder of a user who does not exist here.") from None
