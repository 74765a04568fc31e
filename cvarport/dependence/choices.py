"""A study's list of models: built-in ones by name, and objects that the caller passed."""

import re
from collections.abc import Iterable, Mapping
from itertools import chain, count
from typing import Any, TypeAlias

from cvarport.dependence.registry import MODELS
from cvarport.settings import read_words, suggestion

# A model's name goes into file names and, after a prefix, into a sheet's name of at most 31 characters.
LONGEST_NAME = 24
_SAFE_NAME = re.compile(rf"[A-Za-z0-9](?:[A-Za-z0-9 _.-]{{0,{LONGEST_NAME - 2}}}[A-Za-z0-9_])?")


class OwnModel:
    """A caller's object, under the name that it has in the results."""

    def __init__(self, name: str, model: Any) -> None:
        self.name = name
        self.model = model

    def __str__(self) -> str:
        return self.name


ModelChoice: TypeAlias = str | OwnModel


def spelling(name: str) -> str:
    """A model's name as it is compared: in lower case, with underscores for hyphens."""
    return name.lower().replace("-", "_")


def is_safe_name(name: object) -> bool:
    """Whether a name can go into the names of files and sheets."""
    return isinstance(name, str) and bool(_SAFE_NAME.fullmatch(name))


def title_of(choice: ModelChoice) -> str:
    """What the reports call a model."""
    if isinstance(choice, str):
        return MODELS[choice].title
    return str(getattr(choice.model, "title", choice.name))


def known_model(name: str) -> str:
    """The registry's spelling of a built-in model's name, or a `ValueError` that lists them."""
    if spelling(name) not in MODELS:
        raise ValueError(
            f"there is no model called {name}; choose from {', '.join(MODELS)}.{suggestion(spelling(name), MODELS)}"
        )
    return spelling(name)


def read_models(value: Any) -> tuple[ModelChoice, ...]:
    """The checked models in a ``models`` setting, each once.

    It may be names, objects, or (name, object) pairs; or a mapping from names to objects; or one of these alone.
    """
    if isinstance(value, Mapping):
        value = list(value.items())
    elif isinstance(value, str) or hasattr(value, "fit") or not isinstance(value, Iterable):
        value = [value]
    choices: dict[str, ModelChoice] = {}
    for item in value:
        if isinstance(item, str):
            choices |= {name: name for name in map(known_model, read_words(item))}
        else:
            choice = _named(item, taken={*MODELS, *choices})
            choices[spelling(choice.name)] = choice
    return tuple(choices.values())


def _named(item: Any, taken: set[str]) -> OwnModel:
    """A caller's model under the name that it was given, or else one from its class that is not `taken`."""
    if isinstance(item, OwnModel):
        return item
    if isinstance(item, tuple) and len(item) == 2:
        name, model = item
    else:
        name, model = getattr(item, "name", None), item
    if isinstance(model, type) or not callable(getattr(model, "fit", None)):
        raise ValueError("a model is a built-in name, or an object (not a class) with a fit method")
    if name is None:
        name = _name_from_class(model, taken)
    if not is_safe_name(name):
        raise ValueError(f"a model's name is up to {LONGEST_NAME} letters, digits, spaces and _ . -, not {name!r}")
    if spelling(name) in taken:
        raise ValueError(f"another model is called {name}; give yours a name of its own")
    return OwnModel(name, model)


def _name_from_class(model: object, taken: set[str]) -> str:
    """The name of the model's class, made safe, and numbered if it is `taken`."""
    letters = re.sub(r"[^A-Za-z0-9_]", "", type(model).__name__).strip("_")
    stem = letters[: LONGEST_NAME - len("_99")] or "model"
    numbered = (f"{stem}_{number}" for number in count(2))
    return next(name for name in chain([stem], numbered) if spelling(name) not in taken)
