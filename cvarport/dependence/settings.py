"""Which dependence models to fit, and how."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from cvarport.dependence.registry import DEFAULT_MODELS, MODELS
from cvarport.settings import Settings, Words, suggestion


def known_model(name: str) -> str:
    tidy = name.lower().replace("-", "_")
    if tidy not in MODELS:
        raise ValueError(f"there is no model called {name}; choose from {', '.join(MODELS)}.{suggestion(tidy, MODELS)}")
    return tidy


def _read_penalty(value: Any) -> Any:
    if value in ("ebic", "bic", "aic", "cv"):
        return value
    try:
        if 0 <= float(value) <= 1:
            return float(value)
    except (TypeError, ValueError):
        pass
    raise ValueError("give ebic, bic, aic, cv or a number from 0 to 1")


ModelName = Annotated[str, AfterValidator(known_model)]
Penalty = Annotated[Literal["ebic", "bic", "aic", "cv"] | float, BeforeValidator(_read_penalty)]


class DependenceSettings(Settings):
    """How stocks move together"""

    models: Annotated[Words, AfterValidator(lambda names: tuple(dict.fromkeys(map(known_model, names))))] = Field(
        default=DEFAULT_MODELS, min_length=1, description=f"any of {', '.join(MODELS)}"
    )
    penalty: Penalty = Field(
        default="ebic", description="the lassos' penalty: a number, or chosen by ebic, bic, aic or cv"
    )
