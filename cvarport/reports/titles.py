"""What readers are shown in place of the code names of models, methods, portfolios and books."""

from collections.abc import Callable

import pandas as pd

from cvarport.dependence.registry import MODELS
from cvarport.dependence.settings import DependenceSettings
from cvarport.settings import Settings
from cvarport.studies.settings import BASELINE

_AIMS = {
    "min_cvar": "least-CVaR",
    "min_concentration": "least-concentration",
    "min_active_cvar": "least-active-CVaR",
    "max_return": "most-return",
}
_OTHERS = {
    "equal_weight": "Equal weights",
    "inverse_volatility": "Inverse volatility",
    "historical_min_cvar": "Historical least CVaR",
    "historical_simulation": "Historical simulation",
    BASELINE: "Baseline",
    "benchmark": "Benchmark",
    "current": "Now",
    "now": "Now",
    "target": "Target",
    "after": "After the orders",
    "what_if": "What if",
    "exceeds_limits": "exceeds limits",
    "nearest_feasible": "nearest feasible",
}
METHOD_TITLES = {name: MODELS[name].title for name in ("desparsified", "glasso", "adaptive_glasso")} | {
    "desparsified_glasso": "Desparsified graphical lasso",
    "nodewise_and": "Nodewise lasso (both ways)",
    "nodewise_or": "Nodewise lasso (either way)",
    "adaptive_lasso": "Adaptive lasso",
    "thresholded_lasso": "Thresholded lasso",
    "scaled_lasso": "Scaled lasso",
    "ridge": "Ridge regression",
    "forward": "Forward selection",
    "backward": "Backward elimination",
    "best_subset": "Best subset",
}
_FAMILIES = {"student_t": "Student-t", "skew_t": "Skewed t", "johnson_su": "Johnson SU"}
_NAME_COLUMNS = {"model", "model_a", "model_b", "portfolio", "portfolio_a", "portfolio_b"}
_NAME_COLUMNS |= {"strategy", "book", "stage", "forecaster", "status"}


def aim_of(portfolio: str) -> str:
    """As in "the least-CVaR portfolio"."""
    return _AIMS.get(portfolio, portfolio)


def capitalised(words: str) -> str:
    return words[:1].upper() + words[1:]


def family_title(family: str) -> str:
    return _FAMILIES.get(family) or capitalised(family.replace("_", " "))


def titles_for(settings: Settings) -> dict[str, str]:
    portfolios = {name: capitalised(aim.replace("-", " ")) for name, aim in _AIMS.items()}
    return portfolios | _OTHERS | (settings.titles if isinstance(settings, DependenceSettings) else {})


def titled(table: pd.DataFrame, titles: dict[str, str]) -> pd.DataFrame:
    """A table that has its titles already comes back the same."""
    namers: dict[str, Callable[[str], str]] = {
        **dict.fromkeys(_NAME_COLUMNS, lambda name: titles.get(name, name)),
        **dict.fromkeys(("family", "best_family"), family_title),
        "method": lambda method: METHOD_TITLES.get(method, method),
        "action": lambda action: action.replace("_", " "),
        "side": lambda side: {"most": "at most", "least": "at least"}.get(side, side),
    }
    shown = {name: table[name].map(namers[name], na_action="ignore") for name in namers.keys() & set(table.columns)}
    return table.assign(**shown)
