"""Least-CVaR portfolios with capped risk shares, compared across dependence models.

>>> study = cvarport.compare(cvarport.load_prices(universe="demo"))
>>> study.portfolio.weights
>>> cvarport.save(study, "results/demo")
"""

from importlib import import_module
from typing import Any

# Names are imported on first use, so that `cvarport --help` does not wait for pandas.
_PUBLIC = {
    "errors": "CvarportError DataError InfeasibleError NumericalError",
    "market.settings": "CleaningSettings",
    "market.prices": "Prices",
    "market.returns": "Returns",
    "market.files.price_files": "read_prices",
    "market.files.figure_files": "read_expected_returns read_holdings",
    "market.loading": "load_prices",
    "market.cleaning": "clean_prices",
    "margins.settings": "MarginSettings",
    "margins.model": "Margins fit_margins",
    "graphs.estimate": "Graph estimate_graph",
    "dependence.settings": "DependenceSettings",
    "dependence.model": "Dependence fit_dependence",
    "risk.settings": "RiskSettings",
    "risk.model": "RiskModel",
    "risk.build": "build_risk yardstick",
    "allocation.settings": "Limits",
    "allocation.portfolios": "Portfolio allocate",
    "studies.compare": "Comparison compare",
    "studies.backtest.study": "Backtest backtest",
    "studies.network": "Network network",
    "studies.screen": "Screen screen",
    "reports.output": "charts save summary",
}
_HOMES = {name: module for module, names in _PUBLIC.items() for name in names.split()}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'cvarport' has no attribute {name!r}")
    return getattr(import_module(f"cvarport.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
