"""What readers are shown in place of the code names of models, methods, portfolios and books."""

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
    "cure": "cured",
}
_OTHERS = {
    "equal_weight": "Equal weights",
    "inverse_volatility": "Inverse volatility",
    "historical_min_cvar": "Historical least CVaR",
    "historical_simulation": "Historical simulation",
    BASELINE: "Baseline",
    "benchmark": "Benchmark",
    "strategy": "Strategy",
    "current": "Now",
    "now": "Now",
    "target": "Target",
    "after": "After the orders",
    "what_if": "What if",
    "exceeds_limits": "exceeds limits",
    "nearest_feasible": "nearest feasible",
    "return_dropped": "return dropped",
    "price_blanked": "price blanked",
    "most": "at most",
    "least": "at least",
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
FAMILY_TITLES = {
    "student_t": "Student-t",
    "skew_t": "Skewed t",
    "johnson_su": "Johnson SU",
    "generalised_error": "Generalised error",
    **{name: name.capitalize() for name in ("normal", "logistic", "laplace", "cauchy", "beta", "exponential")},
    # The vines' pair copulas.
    **{name: name.capitalize() for name in ("gaussian", "student", "frank", "clayton", "gumbel", "joe")},
}
# The columns whose cells are code names.
_NAME_COLUMNS = {
    "model",
    "model_a",
    "model_b",
    "portfolio",
    "portfolio_a",
    "portfolio_b",
    "strategy",
    "book",
    "stage",
    "forecaster",
    "status",
    "method",
    "family",
    "best_family",
    "action",
    "side",
}


def aim_of(portfolio: str) -> str:
    """A portfolio's aim as an adjective, as in "the least-CVaR portfolio"."""
    return _AIMS.get(portfolio, portfolio)


def capitalised(words: str) -> str:
    """With a capital first letter. Unlike `str.capitalize`, it leaves the rest alone, as "CVaR" needs."""
    return words[:1].upper() + words[1:]


def titles_for(settings: Settings) -> dict[str, str]:
    """The title of every code name that a study with these settings can show."""
    portfolios = {name: capitalised(aim.replace("-", " ")) for name, aim in _AIMS.items()}
    models = settings.titles if isinstance(settings, DependenceSettings) else {}
    return portfolios | _OTHERS | METHOD_TITLES | FAMILY_TITLES | models


def titled(table: pd.DataFrame, titles: dict[str, str]) -> pd.DataFrame:
    """The table with titles in place of the code names in its cells."""
    columns = _NAME_COLUMNS.intersection(table.columns)
    return table.assign(**{name: [titles.get(code, code) for code in table[name]] for name in columns})
