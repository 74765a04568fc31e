"""Anyone's strategy: an estimator, a function of past returns, dated weights, or one of skfolio's by name."""

import copy
from collections.abc import Mapping
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cvarport.dependence.choices import is_safe_name, spelling
from cvarport.dependence.registry import MODELS
from cvarport.errors import DataError, NumericalError
from cvarport.mandates.fund import Fund
from cvarport.market.labels import aligned_weights
from cvarport.market.prices import Prices, tidy_table
from cvarport.market.tickers import name_some
from cvarport.numerics.arrays import Floats
from cvarport.risk.forecast import Forecast
from cvarport.settings import read_words
from cvarport.studies.settings import RESERVED_NAMES, DecisionSettings

# Weights that add up to more than this are per cents or dollars. The figure is a judgement.
MOST_GROSS = 10
# In trading days, for ``ew_variance``: about half a year, which is a judgement.
VARIANCE_HALF_LIFE = 125
# A smaller weight is what a solver leaves of a stock that it does not want.
SOLVER_NOISE = 1e-7


class Chosen(NamedTuple):
    """A strategy's weights on one day.

    `left_out` are the tickers of dated weights that cannot be bought on the day. Their weight stays in cash.
    """

    weights: Floats
    left_out: list[str]


def split_strategies(strategies: Any) -> tuple[dict[str, Any], tuple[str, ...]]:
    """The ``strategies`` argument in two parts: the caller's own by name, and skfolio's names, which are a setting."""
    if not isinstance(strategies, Mapping):
        names = read_words(strategies or ())
        if not isinstance(names, tuple) or not all(isinstance(name, str) for name in strategies or ()):
            raise DataError("Give strategies as a mapping from names to your own, or as a list of skfolio's by name.")
        return {}, names
    return dict(strategies), ()


def every_strategy(own_strategies: Mapping[str, Any], settings: DecisionSettings, prices: Prices) -> dict[str, Any]:
    """The strategies of ``--strategies`` and the caller's own, by name, checked before any work is done."""
    strategies = {name: _named(name) for name in settings.strategies}
    taken = {*RESERVED_NAMES, *MODELS, *map(spelling, settings.model_names), *strategies}
    for name, strategy in own_strategies.items():
        if not is_safe_name(name) or spelling(name) in taken:
            raise DataError(f"A strategy needs a short, plain name that no model or other strategy has, not {name!r}.")
        taken.add(spelling(name))
        if isinstance(strategy, str):
            strategy = _named(DecisionSettings(strategies=(strategy,)).strategies[0])
        elif isinstance(strategy, pd.DataFrame):
            strategy = tidy_table(strategy, f"weights of {name}").fillna(0.0)
            unknown = [ticker for ticker in strategy.columns[strategy.any()] if ticker not in prices.close]
            if unknown:
                raise DataError(f"The strategy {name} holds {name_some(unknown)}, which is not in {prices.source}.")
        elif isinstance(strategy, type) or not (callable(strategy) or hasattr(strategy, "fit")):
            raise DataError(f"The strategy {name} must be an object with fit, a function, or a frame of dated weights.")
        strategies[name] = strategy
    return strategies


def choice_of(name: str, strategy: Any, fund: Fund, forecast: Forecast) -> Chosen:
    """A strategy's weights over the fund's instruments, from what the forecast knows.

    A solver's failure is a `NumericalError`.
    """
    eligible, date = list(compress(fund.tickers, fund.is_eligible)), forecast.date
    left_out: list[str] = []
    if isinstance(strategy, pd.DataFrame):
        if strategy.index[0] > date:
            raise NumericalError(f"its first weights are dated {strategy.index[0]:%Y-%m-%d}")
        answer = strategy.loc[:date].iloc[-1]
        left_out = list(answer.index[answer != 0].difference(list(compress(fund.tickers, fund.is_tradable))))
        answer = answer.drop(left_out)
    else:
        answer = _answer(name, strategy, forecast.margins.returns.simple[eligible].iloc[1:].dropna())
    try:
        if not isinstance(answer, pd.Series | Mapping):
            answer = pd.Series(aligned_weights(answer, eligible), eligible)
        weights = aligned_weights(answer, fund.tickers)
    except DataError as error:
        raise DataError(f"The strategy {name}, on {date:%Y-%m-%d}: {error}") from None
    if np.abs(weights).sum() > MOST_GROSS:
        raise DataError(f"The weights of {name} add up to {np.abs(weights).sum():.4g}. Give fractions of the value.")
    return Chosen(np.where(np.abs(weights) > SOLVER_NOISE, weights, 0.0), left_out)


def _answer(name: str, strategy: Any, past: pd.DataFrame) -> Any:
    """What a function or an estimator makes of the `past` returns.

    An estimator is copied first, so that the caller's stays as it is and nothing carries over between dates.
    """
    try:
        if not hasattr(strategy, "fit"):
            return strategy(past)
        estimator = copy.deepcopy(strategy)
        estimator.fit(past)
    except Exception as error:
        # By name, as cvxpy and skfolio need not be installed.
        if {"LinAlgError", "SolverError", "OptimizationError"} & {kind.__name__ for kind in type(error).__mro__}:
            raise NumericalError(f"its solver failed: {error}") from error
        raise
    if not hasattr(estimator, "weights_"):
        raise DataError(f"The fit of the strategy {name} sets no weights_.")
    return estimator.weights_


def _named(name: str) -> Any:
    """The skfolio estimator for one of the names of ``--strategies``."""
    try:
        from skfolio import RiskMeasure, optimization
        from skfolio.moments import EWCovariance
        from skfolio.prior import EmpiricalPrior
    except ImportError:
        raise DataError('--strategies needs skfolio. Run: pip install ".[skfolio]"') from None
    recent = EmpiricalPrior(covariance_estimator=EWCovariance(half_life=VARIANCE_HALF_LIFE))
    return {
        "hrp": optimization.HierarchicalRiskParity(),
        "herc": optimization.HierarchicalEqualRiskContribution(),
        "nco": optimization.NestedClustersOptimization(),
        "cdar": optimization.MeanRisk(risk_measure=RiskMeasure.CDAR),
        "max_drawdown": optimization.MeanRisk(risk_measure=RiskMeasure.MAX_DRAWDOWN),
        "ew_variance": optimization.MeanRisk(prior_estimator=recent),
    }[name]
