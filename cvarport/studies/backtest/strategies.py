"""What a backtest follows: each model's portfolios, other people's strategies, and baselines that obey no limits."""

from collections.abc import Iterable
from itertools import compress
from typing import NamedTuple

import pandas as pd

from cvarport.allocation import registry
from cvarport.allocation.portfolios import min_cvar
from cvarport.allocation.search import Search
from cvarport.errors import CvarportError
from cvarport.mandates.fund import Fund
from cvarport.mandates.mandate import Mandate
from cvarport.market.returns import Returns
from cvarport.numerics.arrays import Floats, Mask
from cvarport.risk.scenario import ScenarioRisk
from cvarport.studies.model_run import MODEL_FAILURES
from cvarport.studies.settings import BASELINE, STRATEGY, BacktestSettings


class Strategy(NamedTuple):
    model: str
    portfolio: str


EQUAL_WEIGHT = Strategy(BASELINE, registry.EQUAL_WEIGHT)
INVERSE_VOLATILITY = Strategy(BASELINE, "inverse_volatility")
HISTORICAL = Strategy(BASELINE, "historical_min_cvar")
BASELINES = (EQUAL_WEIGHT, INVERSE_VOLATILITY, HISTORICAL)
BENCHMARK = Strategy(BASELINE, "benchmark")


class InvestedRange(NamedTuple):
    """The share in stocks at which today's CVaR is the budget, and the least and most that the weight limits allow."""

    at_budget: float
    least: float
    most: float


class Hedging(NamedTuple):
    """How a review may hedge, in weights: the size of a contract, which is zero for a stock; and the most gross."""

    contract: Floats
    most_gross: float


class ReviewRules(NamedTuple):
    """The rules for orders, as shares of the value: the most to trade in all, and the least and most of each stock."""

    most_traded: float
    least_order: float
    most_orders: "pd.Series[float]"


class Decision(NamedTuple):
    """Target weights for the eligible stocks.

    Attributes
    ----------
    unmet : the limits that could not be met, in words.
    invested : under a CVaR budget, how the weights may be scaled at a review.
    orders, cash_after : as shares of the value. A baseline, and a first purchase, go straight to the weights.
    """

    weights: "pd.Series[float]"
    unmet: str = ""
    invested: InvestedRange | None = None
    orders: "pd.Series[float] | None" = None
    cash_after: float = 0.0
    review_rules: ReviewRules | None = None
    hedging: Hedging | None = None


def strategies(settings: BacktestSettings, portfolios: list[str], rivals: Iterable[str]) -> list[Strategy]:
    optimised = [Strategy(model, portfolio) for model in settings.model_names for portfolio in portfolios]
    return [*optimised, *(Strategy(name, STRATEGY) for name in rivals), *BASELINES]


def baseline_decisions(
    fitted: Returns, is_stock: Mask, settings: BacktestSettings
) -> dict[Strategy, Decision | CvarportError]:
    """The historical one uses only days on which every stock was listed. None holds a hedge."""

    def holding(weights: "pd.Series[float]") -> Decision:
        return Decision(weights.reindex(fitted.tickers, fill_value=0.0))

    returns = fitted.select(list(compress(fitted.tickers, is_stock)))
    inverse = 1 / returns.daily.std()
    history = ScenarioRisk(returns.tickers, settings.confidence, returns.simple.iloc[1:].dropna().to_numpy())
    historical: Decision | CvarportError
    try:
        historical = holding(
            min_cvar(history, Mandate(Fund.of_tickers(returns.tickers)), Search(settings.seed)).weights
        )
    except MODEL_FAILURES as error:
        historical = error
    return {
        EQUAL_WEIGHT: holding(pd.Series(1 / len(inverse), returns.tickers)),
        INVERSE_VOLATILITY: holding(inverse / inverse.sum()),
        HISTORICAL: historical,
    }
