"""The base of every settings class. A field is the one place for a setting's name, default, check and help.

Where the help would not be true of one command, that command's guide in ``reports/guides.py`` replaces it.
"""

import difflib
import inspect
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, ValidationInfo, field_validator

from cvarport.errors import DataError

RECIPE_FORMAT = 3
# Format 1 had no settings for these choices.
FORMAT_1_METHOD = {"forecast": "static", "lasso": "plain", "trust_moves": True}


def read_percentage(value: Any) -> Any:
    """Read ``7.5%`` as exactly the float that ``0.075`` is."""
    if isinstance(value, bool):
        raise ValueError("give a number")
    if isinstance(value, str) and value.strip().endswith("%"):
        try:
            return float(Decimal(value.strip()[:-1]) / 100)
        except InvalidOperation:
            raise ValueError("give a number such as 0.075 or 7.5%") from None
    return value


def read_fraction(value: Any) -> float:
    """Read a number or a percentage, and refuse one above 1."""
    try:
        fraction = float(read_percentage(value))
    except (TypeError, ValueError):
        raise ValueError("give a number such as 0.075 or 7.5%") from None
    if fraction > 1:
        hint = "" if "%" in str(value) else f"; for a percentage write {value}%"
        raise ValueError(f"it cannot be above 1{hint}")
    return fraction


def read_words(value: Any) -> Any:
    """Let a list be typed with commas as well as spaces, or be one bare word."""
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, Iterable):
        return value
    words = [word.strip() for item in items for word in str(item).split(",")]
    return tuple(dict.fromkeys(word for word in words if word))


Fraction = Annotated[float, BeforeValidator(read_fraction), Field(ge=0)]
Words = Annotated[tuple[str, ...], BeforeValidator(read_words)]


def named_values(value: Any, same_as: Callable[[str], str]) -> dict[str, Any]:
    """The pairs in ``NAME=VALUE`` words, as typed on the command line, or in a table.

    Names for which `same_as` agrees are one name, and it may be given only once.
    """
    if hasattr(value, "items"):
        pairs = [(str(name).strip(), item) for name, item in value.items()]
    else:
        words = value if isinstance(value, list | tuple) else [value]
        pairs = []
        for word in words:
            name, _, item = str(word).rpartition("=")
            pairs.append((name.strip(), item))
    seen = set()
    for name, _ in pairs:
        if name and same_as(name) in seen:
            raise ValueError(f"{name} is given twice; give all of it at once")
        seen.add(same_as(name))
    return dict(pairs)


def coded_values(value: Any, same_as: Callable[[str], str]) -> dict[str, Any]:
    """As `named_values`, for ``CODE=TERMS`` words whose terms may hold an equals sign themselves."""
    if not hasattr(value, "items"):
        value = dict(word.partition("=")[::2] for word in read_words(value))
    return named_values(value, same_as)


def types_in(annotation: Any) -> Iterator[Any]:
    """A field's type and every type inside it, such as those of a union or the items of a tuple."""
    yield annotation
    if get_origin(annotation) is Annotated:
        yield from types_in(get_args(annotation)[0])
    elif get_origin(annotation) is not Literal:
        for part in get_args(annotation):
            yield from types_in(part)


def choices_in(annotation: Any) -> list[str]:
    """The fixed words that a field takes."""
    literals = [part for part in types_in(annotation) if get_origin(part) is Literal]
    return [word for literal in literals for word in get_args(literal)]


def percent(fraction: float) -> str:
    """A fraction as a percentage, to at most four significant figures."""
    return f"{100 * fraction:.4g}%"


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence offering the choice nearest to a mistyped word, or nothing."""
    near = difflib.get_close_matches(word, list(choices), n=1)
    return f" Did you mean {near[0]}?" if near else ""


def flag(name: str) -> str:
    """A setting's name as a command-line option."""
    return "--" + name.replace("_", "-")


def _joined(ends: object) -> str:
    """A value as it is typed: a range is ``LEAST:MOST``, with nothing for an open end."""
    if not isinstance(ends, tuple):
        return str(ends)
    return ":".join("" if end is None else str(end) for end in ends)


class Settings(BaseModel):
    """Frozen and checked. A study's settings inherit those of its stages, so they can be handed to each."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise DataError(self._explain(error)) from None

    @classmethod
    def title(cls) -> str:
        """The first line of the docstring, which heads the class's options in the help."""
        return (cls.__doc__ or "").partition("\n")[0]

    @classmethod
    def owner_of(cls, name: str) -> type:
        """The class that declares this setting. Two commands mean the same by it if they have it from one class."""
        return next(part for part in cls.__mro__ if name in inspect.get_annotations(part))

    def deciding_values(self) -> dict[str, Any]:
        """The settings that decide a study's results, without those that only say where it runs."""
        return self.model_dump(exclude={"jobs", "scheduler"})

    def as_typed(self) -> dict[str, Any]:
        """The deciding values, as a recipe has them."""
        values = self.deciding_values()
        for name, value in values.items():
            if isinstance(value, Path):
                values[name] = str(value)
            elif isinstance(value, dict):
                values[name] = [f"{key}={_joined(ends)}" for key, ends in value.items()]
        return values

    @field_validator("*", mode="before")
    @classmethod
    def _choices_in_any_case(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, str) and choices_in(cls.model_fields[str(info.field_name)].annotation):
            return value.strip().lower()
        return value

    @classmethod
    def _explain(cls, error: ValidationError) -> str:
        """The first of pydantic's complaints, as a sentence that names the option."""
        problem = error.errors()[0]
        reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        if not reason.endswith((".", "?")):
            reason += "."
        if not problem["loc"]:
            return reason
        name = str(problem["loc"][0])
        if problem["type"] == "extra_forbidden":
            return f"There is no setting called {name}.{suggestion(name, cls.model_fields)}"
        value = problem["input"]
        if isinstance(value, list | tuple):
            value = " ".join(map(str, value))
        return f"{flag(name)} {value}: {reason}"
