"""The command line, built from the settings classes."""

import argparse
import logging
import re
from typing import Any, NoReturn

import cvarport
from cvarport.cli.commands import options_of, takes_folders
from cvarport.cli.help import command_help, takes_many
from cvarport.errors import DataError
from cvarport.reports.registry import COMMANDS
from cvarport.settings import flag, suggestion


class _Parser(argparse.ArgumentParser):
    """A parser whose errors are `DataError`, and whose help for a command is our own."""

    def error(self, message: str) -> NoReturn:
        raise DataError(f"{message[0].upper()}{message[1:]}. See {self.prog} --help.")

    def format_help(self) -> str:
        command = self.prog.partition(" ")[2]
        return command_help(command) if command else super().format_help()


def parse_arguments(arguments: list[str]) -> tuple[str, str | None, dict[str, Any]]:
    """The command, its recipe if one is named, and the settings given as flags."""
    parsed, unknown = _parser().parse_known_args(_with_negatives_joined(arguments))
    values = vars(parsed)
    chosen = values.pop("command")
    guide = COMMANDS[chosen].guide
    if unknown:
        hint = suggestion(unknown[0], map(flag, guide.describe(options_of(chosen))))
        raise DataError(f"cvarport {chosen} does not take {unknown[0]}.{hint}")
    unused = [flag(name) for name in values if name in guide.unused]
    if unused:
        verb = "has" if len(unused) == 1 else "have"
        logging.getLogger("cvarport").warning("%s %s no effect on cvarport %s.", ", ".join(unused), verb, chosen)
    return chosen, _take_recipe(values), values


def _take_recipe(values: dict[str, Any]) -> str | None:
    """Take the recipe out of the parsed values. Other names that came without a flag join their folders."""
    named = values.pop("named", [])
    recipes = [name for name in named if name.lower().endswith(".toml")]
    if len(recipes) > 1:
        raise DataError(f"Give one recipe, not both {recipes[0]} and {recipes[1]}.")
    if len(named) > len(recipes):
        folders = [name for name in named if name not in recipes]
        values["folders"] = [*folders, *values.get("folders", [])]
    if recipes:
        values.setdefault("recipe", recipes[0])
    recipe: str | None = values.pop("recipe", None)
    return recipe


def _with_negatives_joined(arguments: list[str]) -> list[str]:
    """Join each negative value to its flag.

    argparse takes a value such as -1.5e7 or -2% for an option, unless it follows an equals sign.
    """
    joined: list[str] = []
    for argument in arguments:
        if re.match(r"-[\d.]", argument) and joined and re.fullmatch(r"--[a-z-]+", joined[-1]):
            joined[-1] += f"={argument}"
        else:
            joined.append(argument)
    return joined


def _parser() -> _Parser:
    parser = _Parser(
        prog="cvarport",
        description="Least-CVaR portfolios in which no stock carries too much of the risk.",
        epilog="Try: cvarport run --universe demo. For a command's options: cvarport COMMAND --help. Exit status: "
        "0 done, 2 bad input, 3 limits cannot be met, 4 the book breaks a limit, 1 other.",
    )
    parser.add_argument("--version", action="version", version=cvarport.__version__)
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        subparser = subparsers.add_parser(
            name, help=command.purpose, allow_abbrev=False, argument_default=argparse.SUPPRESS
        )
        subparser.add_argument("--version", action="version", version=cvarport.__version__)
        if takes_folders(name):
            subparser.add_argument("named", nargs="*")
        else:
            subparser.add_argument("recipe", nargs="?")
        for setting, field in options_of(name).model_fields.items():
            if field.annotation is bool:
                subparser.add_argument(flag(setting), action=argparse.BooleanOptionalAction)
            elif takes_many(field):
                subparser.add_argument(flag(setting), nargs="+", action="extend")
            else:
                subparser.add_argument(flag(setting))
    return parser
