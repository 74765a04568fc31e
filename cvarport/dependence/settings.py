"""Which dependence models to fit, and how."""

from typing import Annotated

from pydantic import AfterValidator, Field

from cvarport.dependence.registry import DEFAULT_MODELS, MODELS
from cvarport.graphs.settings import GraphSettings
from cvarport.settings import Words, suggestion


def known_model(name: str) -> str:
    tidy = name.lower().replace("-", "_")
    if tidy not in MODELS:
        raise ValueError(f"there is no model called {name}; choose from {', '.join(MODELS)}.{suggestion(tidy, MODELS)}")
    return tidy


ModelName = Annotated[str, AfterValidator(known_model)]


class DependenceSettings(GraphSettings):
    """How stocks move together"""

    models: Annotated[Words, AfterValidator(lambda names: tuple(dict.fromkeys(map(known_model, names))))] = Field(
        default=DEFAULT_MODELS, min_length=1, description=f"any of {', '.join(MODELS)}"
    )
