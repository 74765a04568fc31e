"""A command's help: the options that affect it, with the most used first."""

import datetime as dt
import shutil
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_origin

from pydantic.fields import FieldInfo

from cvarport.cli.commands import options_of, takes_folders
from cvarport.reports.registry import COMMANDS
from cvarport.settings import Settings, choices_in, flag, types_in

# In characters: where an option's meaning starts, and the bounds on the width of the help.
TEXT_COLUMN = 28
NARROWEST = 60
WIDEST = 120
MOST_CHOICES_IN_PLACEHOLDER = 4
# The first of these types that an option takes gives its placeholder.
_PLACEHOLDERS = {dict: "NAME=VALUE", Path: "PATH", dt.date: "YYYY-MM-DD", int: "N", float: "X"}
_CLOSING = (
    "RECIPE.toml is a saved study, or a file of these options. Flags override it, and a switch is turned off as in "
    "--no-keep-thin. 0.075 and 7.5% are the same."
)


def command_help(name: str) -> str:
    """The text of ``cvarport NAME --help``, wrapped to the terminal."""
    command = COMMANDS[name]
    options = options_of(name)
    width = min(max(shutil.get_terminal_size().columns - 2, NARROWEST), WIDEST)
    meanings = command.guide.describe(options)
    folders = "[FOLDER ...] " if takes_folders(name) else ""
    blocks = [
        f"usage: cvarport {name} {folders}[RECIPE.toml] [options]",
        textwrap.fill(f"To {command.purpose}.", width),
        "\n".join(["Examples:", *(f"  cvarport {name} {example}" for example in command.guide.examples)]),
    ]
    for title, names in _groups(name):
        entries = [_entry(option, options.model_fields[option], meanings[option], width) for option in names]
        blocks.append("\n".join([f"{title}:", *entries]))
    return "\n\n".join([*blocks, textwrap.fill(_CLOSING, width, break_on_hyphens=False)]) + "\n"


def takes_many(field: FieldInfo) -> bool:
    """Whether the option takes several values after its flag."""
    return get_origin(field.annotation) in (tuple, dict)


def _groups(name: str) -> Iterator[tuple[str, list[str]]]:
    """Each title in the help, with its options: the leading ones, and then each settings class's own."""
    guide = COMMANDS[name].guide
    options = options_of(name)
    yield "Start here", list(guide.leading)
    seen = {*guide.leading, *guide.unused}
    own_fields = {}
    for part in reversed(options.__mro__):
        if issubclass(part, Settings):
            own_fields[part] = [option for option in part.model_fields if option not in seen]
            seen.update(part.model_fields)
    for part in dict.fromkeys([*guide.topics, *own_fields]):
        if own_fields[part]:
            yield part.title(), own_fields[part]


def _entry(name: str, field: FieldInfo, meaning: str, width: int) -> str:
    """One option's lines: its flag and placeholder, then its meaning and default."""
    placeholder = _placeholder(field)
    choices = choices_in(field.annotation)
    if placeholder == "NAME" and choices:
        if len(choices) <= MOST_CHOICES_IN_PLACEHOLDER:
            placeholder = "|".join(choices)
        elif not takes_many(field):
            meaning += f": one of {', '.join(choices)}"
    default = _as_typed(field.default)
    if default:
        meaning += f" (default: {default})"
    if takes_many(field):
        placeholder += " ..."
    head = f"  {flag(name)} {placeholder}".rstrip()
    indent = " " * TEXT_COLUMN
    text = textwrap.fill(meaning, width, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False)
    if len(head) + 2 > TEXT_COLUMN:
        return f"{head}\n{text}"
    return head + text[len(head) :]


def _placeholder(field: FieldInfo) -> str:
    if field.annotation is bool:
        return ""
    types = [get_origin(part) or part for part in types_in(field.annotation)]
    return next((word for kind, word in _PLACEHOLDERS.items() if kind in types), "NAME")


def _as_typed(default: Any) -> str:
    """A default as it would be typed. Empty if there is none to show."""
    if default is None or isinstance(default, bool):
        return ""
    if isinstance(default, tuple | dict):
        return " ".join(default)
    return f"{default:g}" if isinstance(default, float) else str(default)
