"""What readers are shown in place of the code names of models, portfolios and books."""

import pandas as pd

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
_NAME_COLUMNS = {"model", "model_a", "model_b", "portfolio", "portfolio_a", "portfolio_b"}
_NAME_COLUMNS |= {"strategy", "book", "stage", "forecaster", "status"}


def aim_of(portfolio: str) -> str:
    """As in "the least-CVaR portfolio"."""
    return _AIMS.get(portfolio, portfolio)


def capitalised(words: str) -> str:
    return words[:1].upper() + words[1:]


def titles_for(settings: Settings) -> dict[str, str]:
    portfolios = {name: capitalised(aim.replace("-", " ")) for name, aim in _AIMS.items()}
    return portfolios | _OTHERS | (settings.titles if isinstance(settings, DependenceSettings) else {})


def titled(table: pd.DataFrame, titles: dict[str, str]) -> pd.DataFrame:
    columns = _NAME_COLUMNS.intersection(table.columns)
    return table.assign(**{name: [titles.get(one, one) for one in table[name]] for name in columns})
