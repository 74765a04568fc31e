"""What a backtest follows: each model's portfolios, other people's strategies, and baselines that obey no limits."""

from collections.abc import Iterable, Mapping
from itertools import compress
from typing import NamedTuple

import pandas as pd

from cvarport.allocation import registry
from cvarport.allocation.portfolios import min_cvar
from cvarport.allocation.region import Region
from cvarport.allocation.searches.search import Search
from cvarport.errors import CvarportError
from cvarport.mandates.fund import Fund
from cvarport.mandates.mandate import Mandate
from cvarport.market.returns import Returns
from cvarport.numerics.arrays import Floats, Mask
from cvarport.risk.scenario import ScenarioRisk
from cvarport.studies.model_run import MODEL_FAILURES
from cvarport.studies.settings import BASELINE, STRATEGY, BacktestSettings


class Strategy(NamedTuple):
    """What a backtest follows, such as one model's portfolio of least CVaR."""

    model: str
    portfolio: str


EQUAL_WEIGHT = Strategy(BASELINE, registry.EQUAL_WEIGHT)
INVERSE_VOLATILITY = Strategy(BASELINE, "inverse_volatility")
HISTORICAL = Strategy(BASELINE, "historical_min_cvar")
BASELINES = (EQUAL_WEIGHT, INVERSE_VOLATILITY, HISTORICAL)
BENCHMARK = Strategy(BASELINE, "benchmark")


class Orders(NamedTuple):
    """The `values` to trade, by ticker, and the cash that they are to leave. Both are shares of the value."""

    values: "pd.Series[float]"
    cash_after: float


class Review(NamedTuple):
    """The target and the orders of a day between refits."""

    weights: "pd.Series[float]"
    orders: Orders


class Instruction(NamedTuple):
    """What the exchange is asked to do.

    Attributes
    ----------
    weights : the target, of the eligible stocks.
    unmet : the limits that could not be met, in words.
    kept : the weights of holdings that are no longer eligible, and cannot be sold. They are part of the target.
    orders : None for a baseline and a first purchase, which go straight to the weights.
    reviews, forecasts : under a CVaR budget, the later orders by the days since these, and each day's VaR and CVaR.
    """

    weights: "pd.Series[float]"
    unmet: str = ""
    kept: Mapping[str, float] = {}
    orders: Orders | None = None
    reviews: Mapping[int, Review] = {}
    forecasts: Floats | None = None

    @property
    def target(self) -> "pd.Series[float]":
        """The `weights`, with the holdings that are `kept`."""
        return pd.concat([self.weights, pd.Series(self.kept)]) if self.kept else self.weights


class Silent(NamedTuple):
    """The holdings that have no trade on a decision date, and those of them that are paid out at that close."""

    tickers: tuple[str, ...] = ()
    paid_out: tuple[str, ...] = ()


def strategies(settings: BacktestSettings, portfolios: list[str], rivals: Iterable[str]) -> list[Strategy]:
    """Every strategy of a backtest, in the order of the tables."""
    optimised = [Strategy(model, portfolio) for model in settings.model_names for portfolio in portfolios]
    return [*optimised, *(Strategy(name, STRATEGY) for name in rivals), *BASELINES]


def baseline_decisions(
    fitted: Returns, is_stock: Mask, settings: BacktestSettings
) -> dict[Strategy, Instruction | CvarportError]:
    """The weights of the three baselines.

    The historical one uses only days on which every stock was listed. None holds a hedge.
    """

    def holding(weights: "pd.Series[float]") -> Instruction:
        return Instruction(weights.reindex(fitted.tickers, fill_value=0.0))

    returns = fitted.select(list(compress(fitted.tickers, is_stock)))
    inverse = 1 / returns.daily.std()
    history = ScenarioRisk(returns.tickers, settings.confidence, returns.simple.iloc[1:].dropna().to_numpy())
    historical: Instruction | CvarportError
    try:
        region = Region.of(Mandate(Fund.of_tickers(returns.tickers)))
        historical = holding(min_cvar(history, region, Search(settings.seed)).weights)
    except MODEL_FAILURES as error:
        historical = error
    return {
        EQUAL_WEIGHT: holding(pd.Series(1 / len(inverse), returns.tickers)),
        INVERSE_VOLATILITY: holding(inverse / inverse.sum()),
        HISTORICAL: historical,
    }
