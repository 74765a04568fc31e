"""The command line, built from the settings classes."""

import argparse
import datetime as dt
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn, get_origin

from pydantic.fields import FieldInfo

import cvarport
from cvarport.cli.commands import options_of
from cvarport.errors import DataError
from cvarport.reports.registry import COMMANDS
from cvarport.settings import Settings, choices_in, flag, suggestion, types_in

_PLACEHOLDERS = {dict: "NAME=VALUE", Path: "PATH", dt.date: "YYYY-MM-DD", int: "N", float: "X"}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise DataError(f"{message[0].upper()}{message[1:]}. See {self.prog} --help.")


def parse_arguments(arguments: list[str]) -> tuple[str, str | None, dict[str, Any]]:
    """The command, its recipe if one is named, and the settings given as flags."""
    parser = _Parser(
        prog="cvarport",
        description="Least-CVaR portfolios in which no stock carries too much of the risk.",
        epilog="Try: cvarport run --universe demo. Exit status: 0 done, 2 bad input, 3 limits cannot be met, "
        "4 the book breaks a limit, 1 other.",
    )
    parser.add_argument("--version", action="version", version=cvarport.__version__)
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        subparser = subparsers.add_parser(
            name,
            help=command.purpose,
            usage=f"cvarport {name} [RECIPE.toml] [options]",
            description=f"To {command.purpose}. Example: cvarport {name} {command.example}",
            allow_abbrev=False,
            argument_default=argparse.SUPPRESS,
        )
        subparser.add_argument("--version", action="version", version=cvarport.__version__)
        subparser.add_argument("recipe", nargs="?", metavar="RECIPE.toml", help="a saved study; flags override it")
        for title, names in _groups(options_of(name)):
            group = subparser.add_argument_group(title)
            for setting in names:
                group.add_argument(flag(setting), **_how_to_read(options_of(name).model_fields[setting]))
    parsed, unknown = parser.parse_known_args(arguments)
    values = vars(parsed)
    chosen = values.pop("command")
    if unknown:
        hint = suggestion(unknown[0], map(flag, options_of(chosen).model_fields))
        raise DataError(f"cvarport {chosen} does not take {unknown[0]}.{hint}")
    return chosen, values.pop("recipe", None), values


def _groups(options: type[Settings]) -> Iterator[tuple[str, list[str]]]:
    """Each settings class's own fields, under its docstring, in the order of the stages."""
    seen: set[str] = set()
    for part in reversed(options.__mro__):
        if issubclass(part, Settings) and (names := [name for name in part.model_fields if name not in seen]):
            seen.update(names)
            yield part.title(), names


def _how_to_read(field: FieldInfo) -> dict[str, Any]:
    kind, default = field.annotation, field.default
    shown = (
        " ".join(map(str, default)) if isinstance(default, tuple | dict) else "" if default is None else str(default)
    )
    text = (field.description or "").replace("%", "%%")
    if kind is bool:
        return {"action": argparse.BooleanOptionalAction, "help": text}
    choices = choices_in(kind)
    types = [get_origin(part) or part for part in types_in(kind)]
    placeholder = next((word for sign, word in _PLACEHOLDERS.items() if sign in types), "NAME")
    many = {"nargs": "+", "action": "extend"} if get_origin(kind) in (tuple, dict) else {}
    metavar = "|".join(choices) if choices and placeholder == "NAME" else placeholder
    return {"metavar": metavar, "help": text + (f" (default: {shown})" if shown else ""), **many}
