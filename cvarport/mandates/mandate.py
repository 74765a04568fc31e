"""The limits, worked out for one list of stocks."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from cvarport.mandates.settings import Limits
from cvarport.market.labels import ByTicker, aligned_weights
from cvarport.numerics.arrays import Floats, Ints, Mask
from cvarport.risk.model import RiskModel

Measure = Literal["weight", "risk_share"]


@dataclass(frozen=True, eq=False)
class Limit:
    """``rows @ measure`` is at most `bounds` if `sign` is 1, and at least `bounds` if it is −1. Each row has a name."""

    label: str
    measure: Measure
    names: list[str]
    rows: Floats
    bounds: Floats
    sign: int
    on_each_stock: bool = False
    # What the user's bound is measured from, such as the benchmark's weights.
    origin: Floats | float = 0.0


@dataclass(frozen=True, eq=False)
class Tracking:
    """The annual variance of the active return is w' `covariance` w − 2 `with_benchmark` · w + `of_benchmark`."""

    covariance: Floats
    with_benchmark: Floats
    of_benchmark: float
    most: float

    def variances(self, weights: Floats) -> Floats:
        """Of one portfolio, or of each row."""
        return np.asarray(
            np.sum((weights @ self.covariance - 2 * self.with_benchmark) * weights, axis=-1) + self.of_benchmark
        )

    def excess(self, weights: Floats) -> Floats:
        """Smooth in the weights, and near the amount by which the limit is passed."""
        return (self.variances(weights) - self.most**2) / (2 * self.most)


@dataclass(frozen=True, eq=False)
class CvarBudget:
    """It holds on a model's own figure and on the `yardstick`."""

    most: float
    yardstick: RiskModel

    def used(self, risk: RiskModel, weights: Floats) -> float:
        return max(risk.cvar(weights), self.yardstick.cvar(weights))


@dataclass(frozen=True, eq=False)
class Mandate:
    """Long-only weights that sum to `budget`, within `limits`.

    Attributes
    ----------
    cap : the general cap on a stock's risk share.
    current : the weights now.
    forced_cash : the share of value that forced sales have freed. Investing it does not count as turnover.
    cost : what trading the whole portfolio's value adds to the objective.
    fixed : the stocks that are kept as they are.
    cvar_budget : with one, the weights may sum to less than `budget`, and the rest is cash.
    ceiling : a search's own stand-in for that: it keeps its risk model's CVaR under this, and chooses the cash.
    """

    tickers: list[str]
    limits: tuple[Limit, ...] = ()
    cap: float = 1.0
    max_holdings: int | None = None
    min_position: float = 0.0
    budget: float = 1.0
    current: Floats | None = None
    forced_cash: float = 0.0
    max_turnover: float | None = None
    cost: float = 0.0
    nearest_feasible: bool = False
    fixed: Mask | None = None
    tracking: Tracking | None = None
    cvar_budget: CvarBudget | None = None
    ceiling: float | None = None

    @property
    def selects_stocks(self) -> bool:
        return self.min_position > 0 or self.most_holdings < len(self.tickers)

    @property
    def most_holdings(self) -> int:
        stocks = len(self.tickers)
        if self.fixed is None:
            return most_holdings(stocks, self.max_holdings, self.min_position / self.budget)
        kept = self.box[0][self.fixed]
        free = most_holdings(stocks, None, self.min_position / max(self.budget - kept.sum(), 1e-9))
        return min(stocks, self.max_holdings or stocks, free + int(np.count_nonzero(kept)))

    @cached_property
    def least_held(self) -> Floats:
        """Each stock's least weight if it is held at all."""
        return np.where(False if self.fixed is None else self.fixed, 0.0, np.full(len(self.tickers), self.min_position))

    @property
    def counts_trades(self) -> bool:
        return self.current is not None and (self.max_turnover is not None or self.cost > 0)

    @property
    def limits_shares(self) -> bool:
        return any(limit.measure == "risk_share" for limit in self.limits)

    @property
    def equal_weights(self) -> Floats:
        if self.fixed is None or self.fixed.all():
            return np.full(len(self.tickers), self.budget / len(self.tickers))
        return np.where(self.fixed, self.box[0], (self.budget - self.box[0] @ self.fixed) / np.sum(~self.fixed))

    @cached_property
    def box(self) -> tuple[Floats, Floats]:
        """The least and most weight of each stock."""
        return self.ranges("weight", self.budget)

    def ranges(self, measure: Measure, widest: float = 1.0) -> tuple[Floats, Floats]:
        """The least and most that the limits on single stocks allow each one."""
        lower = np.zeros(len(self.tickers))
        upper = np.full(len(self.tickers), widest)
        for limit in self.limits:
            if limit.measure == measure and limit.on_each_stock:
                if limit.sign > 0:
                    np.minimum.at(upper, limit.rows.argmax(axis=1), limit.bounds)
                else:
                    np.maximum.at(lower, limit.rows.argmax(axis=1), limit.bounds)
        return lower, upper

    @cached_property
    def weight_rows(self) -> tuple[Floats, Floats]:
        """A and b of A w ≤ b, beyond the box."""
        return self._stack([limit for limit in self.limits if limit.measure == "weight" and not limit.on_each_stock])

    @cached_property
    def share_rows(self) -> tuple[Floats, Floats]:
        """G and h of G s ≤ h, for risk shares s."""
        return self._stack([limit for limit in self.limits if limit.measure == "risk_share"])

    @cached_property
    def share_entries(self) -> tuple[Ints, Ints, Floats]:
        """The row, stock and value of each entry of G that is not zero."""
        rows, stocks = np.nonzero(self.share_rows[0])
        return rows, stocks, self.share_rows[0][rows, stocks]

    def invested(self, proportions: Floats) -> Floats:
        """Weights in these proportions that use up the budget."""
        return np.asarray(proportions / proportions.sum() * self.budget)

    def trading_from(self, weights: ByTicker, limits: Limits, forced_cash: float = 0.0) -> Self:
        """With the turnover limit and costs of `limits` counted from these weights. Any shortfall from one is cash."""
        return replace(
            self,
            current=aligned_weights(weights, self.tickers),
            forced_cash=forced_cash,
            max_turnover=limits.max_turnover,
            cost=limits.cost_weight * limits.cost_bps / 10_000,
        )

    def keeping(self, stocks: Mask, weights: Floats, label: str) -> Self:
        """With these stocks fixed at their `weights`."""
        names = [ticker for ticker, kept in zip(self.tickers, stocks, strict=True) if kept]
        rows = np.eye(stocks.size)[stocks]
        sides = (Limit(label, "weight", names, rows, weights[stocks], sign, on_each_stock=True) for sign in (1, -1))
        return replace(self, limits=(*self.limits, *sides), fixed=stocks if self.fixed is None else stocks | self.fixed)

    def without_share_limits(self) -> Self:
        return replace(self, limits=tuple(limit for limit in self.limits if limit.measure == "weight"), cap=1.0)

    def _stack(self, limits: list[Limit]) -> tuple[Floats, Floats]:
        rows = np.vstack([np.empty((0, len(self.tickers))), *(limit.sign * limit.rows for limit in limits)])
        return rows, np.concatenate([np.empty(0), *(limit.sign * limit.bounds for limit in limits)])


def most_holdings(stocks: int, max_holdings: int | None, least_share: float) -> int:
    """`least_share` is the smallest position, as a share of what is invested."""
    return min(stocks, max_holdings or stocks, math.floor(1 / least_share + 1e-9) if least_share else stocks)
