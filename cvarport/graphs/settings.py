"""The estimators of a graph, and how they are tuned."""

from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Field

from cvarport.settings import Fraction, Settings

Criterion = Literal["ebic", "bic", "aic", "cv"]
Method = Literal[
    "desparsified",
    "desparsified_glasso",
    "nodewise_and",
    "nodewise_or",
    "adaptive_lasso",
    "thresholded_lasso",
    "scaled_lasso",
    "ridge",
    "glasso",
    "adaptive_glasso",
    "forward",
    "backward",
    "best_subset",
]
METHODS: tuple[Method, ...] = get_args(Method)
TESTING_METHODS: tuple[Method, ...] = ("desparsified", "desparsified_glasso")
SLOW_METHODS: tuple[Method, ...] = ("backward", "best_subset")


def _read_penalty(value: Any) -> Any:
    if value in get_args(Criterion):
        return value
    try:
        if 0 <= float(value) <= 1:
            return float(value)
    except (TypeError, ValueError):
        pass
    raise ValueError("give ebic, bic, aic, cv or a number from 0 to 1")


class GraphSettings(Settings):
    """Penalties and significance"""

    penalty: Annotated[Criterion | float, BeforeValidator(_read_penalty)] = Field(
        default="ebic", description="the lassos' penalty: a number, or chosen by ebic, bic, aic or cv"
    )
    level: Fraction = Field(default=0.05, gt=0, le=0.5, description="the desparsified lasso's significance level")
    correction: Literal["holm", "bh"] = Field(
        default="holm", description="holm limits the chance of any false link; bh (Benjamini-Hochberg) their share"
    )
