"""What the optimiser and the reports need of any risk measure."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any, NamedTuple, TypeAlias, overload

import numpy as np
import pandas as pd

from cvarport.market.labels import ByTicker, aligned_weights
from cvarport.numerics import differences
from cvarport.numerics.arrays import Floats, Ints

Weights: TypeAlias = "Floats | Sequence[float] | ByTicker"
# A contribution over its weight is the gradient, so a stock that is not held is given this much.
TRACE_WEIGHT = 1e-9
# The change of weight for a Hessian by differences. A smaller one has less bias, and more rounding error.
DIFFERENCE_STEP = 1e-4
# Takes the place of the variance of a portfolio with none, whose contributions are then zero.
LEAST_VARIANCE = 1e-100


class Cone(NamedTuple):
    """CVaR(w) = √(w' matrix w) − mean · w."""

    matrix: Floats
    mean: Floats

    @staticmethod
    def with_gradient(matrix: Floats, weights: Floats, gradient: Floats) -> "Cone":
        """The cone that has this gradient at these weights: its mean makes up whatever the matrix misses."""
        product = matrix @ weights
        return Cone(matrix, product / np.sqrt(max(float(weights @ product), LEAST_VARIANCE)) - gradient)


class Risk(ABC):
    """The CVaR of any portfolio of a fixed list of stocks. `RiskModel` is its public face, and explains it."""

    tickers: list[str]
    confidence: float

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name in ("contributions", "value_at_risk"):
            if name in vars(cls):
                setattr(cls, name, _by_ticker(vars(cls)[name]))

    @abstractmethod
    def contributions(self, weights: Floats) -> Floats:
        """Each stock's part of the CVaR: its weight times its marginal CVaR. The parts sum to the CVaR.

        Parameters
        ----------
        weights : array of shape (stocks,), Series or mapping

        Returns
        -------
        array of shape (stocks,), or a Series if the weights have labels
        """

    @abstractmethod
    def value_at_risk(self, weights: Weights) -> float:
        """The loss that is exceeded with probability 1 − confidence.

        Parameters
        ----------
        weights : array of shape (stocks,), Series or mapping

        Returns
        -------
        float
        """

    def cvar(self, weights: Weights) -> float:
        """The mean loss beyond the VaR.

        Parameters
        ----------
        weights : array of shape (stocks,), Series or mapping

        Returns
        -------
        float
        """
        return float(self.contributions(aligned_weights(weights, self.tickers)).sum())

    @overload
    def risk_shares(self, weights: Floats | Sequence[float]) -> Floats: ...
    @overload
    def risk_shares(self, weights: ByTicker) -> "pd.Series[float]": ...
    def risk_shares(self, weights: Weights) -> "Floats | pd.Series[float]":
        """Each contribution over the CVaR. The shares sum to one, or are all zero if there is no risk.

        Parameters
        ----------
        weights : array of shape (stocks,), Series or mapping

        Returns
        -------
        array of shape (stocks,), or a Series if the weights have labels
        """
        contributions = self.relative_contributions(aligned_weights(weights, self.tickers))
        # Adding zero turns the −0.0 of a stock that is not held into 0.0.
        shares = contributions / (contributions.sum() or np.inf) + 0.0
        return pd.Series(shares, self.tickers) if isinstance(weights, pd.Series | Mapping) else shares

    # The rest is what the search asks for, on arrays. Each has a default, which a model may replace by an exact one.

    def relative_contributions(self, weights: Floats) -> Floats:
        """The contributions, times any positive number."""
        return self.contributions(weights)

    def population_contributions(self, population: Floats) -> Floats:
        """The contributions of each row of weights, (portfolios, stocks)."""
        return np.array([self.contributions(weights) for weights in population])

    def cvar_and_gradient(self, weights: Floats) -> tuple[float, Floats]:
        """The CVaR, and each stock's marginal CVaR."""
        contributions = self.contributions(weights)
        absent = np.abs(weights) < TRACE_WEIGHT
        traced = np.where(absent, TRACE_WEIGHT, weights)
        parts = contributions
        if absent.any():
            parts = np.where(absent, self.contributions(traced), contributions)
        return float(contributions.sum()), parts / traced

    def hessian(self, weights: Floats) -> Floats:
        """The CVaR's second derivatives, (stocks, stocks)."""
        return differences.hessian(lambda point: self.cvar_and_gradient(point)[1], weights, DIFFERENCE_STEP)

    def cone(self, weights: Floats) -> Cone:
        """The closed form that has this model's gradient and Hessian at these weights."""
        cvar, gradient = self.cvar_and_gradient(weights)
        matrix = abs(cvar) * self.hessian(weights) + np.outer(gradient, gradient)
        return Cone.with_gradient(matrix, weights, gradient)

    @property
    def volatility(self) -> Floats:
        """Each stock's risk by itself, up to a common factor."""
        return np.abs(np.diag(self.population_contributions(np.eye(len(self.tickers)))))

    def starting_weights(self) -> Floats:
        """Weights that share the risk about equally."""
        return 1 / self.volatility

    def among(self, stocks: Ints, near: Floats) -> "Risk":
        """The risk of portfolios of only these stocks, made smooth around their weights `near`."""
        return _Subset([self.tickers[stock] for stock in stocks], self, stocks)

    def with_tail_of(self, weights: Floats) -> "Risk":
        """If the tail's shape is fitted to each portfolio, the model that keeps this portfolio's shape for all."""
        return self

    @property
    def has_mean(self) -> bool:
        """Whether an expected return comes off the CVaR, so that the best weights depend on the tail's shape."""
        return False

    def surrogate(self) -> "Risk":
        """A smooth model with about the same optimum: this one, unless its contributions jump."""
        return self

    @property
    def scenario_losses(self) -> Floats | None:
        """(scenarios, stocks), if the CVaR is a tail mean of them."""
        return None


def _by_ticker(method: Callable[[Risk, Floats], Any]) -> Callable[[Risk, Weights], Any]:
    """Hand a method on arrays its weights in the model's order, and label what it gives back as they were."""

    @wraps(method)
    def aligned(model: Risk, weights: Weights) -> Any:
        result = method(model, aligned_weights(weights, model.tickers))
        if np.ndim(result) == 0:
            return float(result)
        figures = aligned_weights(result, model.tickers) if isinstance(result, pd.Series) else np.asarray(result)
        return pd.Series(figures, model.tickers) if isinstance(weights, pd.Series | Mapping) else figures

    return aligned


@dataclass(eq=False)
class _Subset(Risk):
    """The risk of portfolios of only some `stocks`, measured by the `whole` model with no weight in the rest."""

    tickers: list[str]
    whole: Risk
    stocks: Ints

    def _widened(self, weights: Weights) -> Floats:
        widened = np.zeros(len(self.whole.tickers))
        widened[self.stocks] = np.asarray(weights)
        return widened

    def contributions(self, weights: Floats) -> Floats:
        return self.whole.contributions(self._widened(weights))[self.stocks]

    def value_at_risk(self, weights: Weights) -> float:
        return self.whole.value_at_risk(self._widened(weights))

    def cvar_and_gradient(self, weights: Floats) -> tuple[float, Floats]:
        cvar, gradient = self.whole.cvar_and_gradient(self._widened(weights))
        return cvar, gradient[self.stocks]

    def hessian(self, weights: Floats) -> Floats:
        return self.whole.hessian(self._widened(weights))[np.ix_(self.stocks, self.stocks)]
