"""CVaR on scenarios of simple returns."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from cvarport.numerics.arrays import Floats, Ints
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.risk.model import Risk, Weights
from cvarport.risk.sample import cvar_terms, loss_at, sample_var, tail_probabilities, tail_size
from cvarport.risk.tails import FixedTail, Tail

# Quasi-random points are not independent, but separately scrambled blocks of them are.
SCRAMBLED_BLOCKS = 10
# Losses within about this share of the tail either side of the VaR count partly, which makes contributions smooth.
SMOOTHING = 0.08
# In deviations of the losses. Where they are tied at the VaR, the smoothing would otherwise have no width.
LEAST_SMOOTHING_WIDTH = 1e-3
# The search for the smoothed VaR ends when the tail is within this share of its size, or after so many steps.
TAIL_SIZE_TOLERANCE = 1e-11
MOST_VAR_STEPS = 60


@dataclass(frozen=True, eq=False)
class ScenarioRisk(Risk):
    """CVaR as the tail mean of simple `returns`, (scenarios, stocks).

    The scenarios are equally likely, unless their `counts`, which average one, say not.
    """

    tickers: list[str]
    confidence: float
    returns: Floats
    counts: Floats | None = field(default=None, kw_only=True)

    @cached_property
    def each_count(self) -> Floats:
        """How many times each scenario counts, even if all count once."""
        return np.ones(len(self.returns)) if self.counts is None else self.counts

    @cached_property
    def scenario_losses(self) -> Floats:
        return -self.returns

    @property
    def tail_scenarios(self) -> float:
        """How many scenarios make the CVaR; in general not a whole number."""
        return tail_size(len(self.returns), self.confidence)

    @property
    def volatility(self) -> Floats:
        return np.asarray(self.returns.std(axis=0))

    def contributions(self, weights: Floats) -> Floats:
        return weights * self.tail_mean(-(self.returns @ weights))

    def value_at_risk(self, weights: Weights) -> float:
        return float(sample_var(-(self.returns @ np.asarray(weights)), self.confidence, self.counts))

    def population_contributions(self, population: Floats) -> Floats:
        return np.asarray(population * np.array([self.tail_mean(losses) for losses in -population @ self.returns.T]))

    def cvar_and_gradient(self, weights: Floats) -> tuple[float, Floats]:
        gradient = self.tail_mean(-(self.returns @ weights))
        return float(weights @ gradient), gradient

    def hessian(self, weights: Floats) -> Floats:
        """That of the smoothed CVaR, as the exact one is piecewise linear."""
        return self.among(np.arange(weights.size), weights).hessian(weights)

    def among(self, stocks: Ints, near: Floats) -> "SmoothedScenarioRisk":
        returns = self.returns if stocks.size == len(self.tickers) else self.returns.take(stocks, axis=1)
        losses = -(returns @ near)
        tail = self.tail_scenarios
        # The scenarios each side of the VaR that count partly: at least two for each stock, if half the tail allows.
        band = max(SMOOTHING * tail, min(2.0 * stocks.size, 0.5 * tail))
        upper = self._ranked(losses, int(tail - band) + 1)
        lower = self._ranked(losses, int(tail + band) + 2)
        width = max((upper - lower) / 2, LEAST_SMOOTHING_WIDTH * losses.std())
        tickers = [self.tickers[stock] for stock in stocks]
        return SmoothedScenarioRisk(tickers, self.confidence, returns, width, counts=self.counts)

    def _ranked(self, losses: Floats, size: float) -> float:
        """The least of so many of the worst."""
        if self.counts is not None:
            return float(loss_at(losses, size, self.counts))
        place = max(losses.size - int(size), 0)
        return float(np.partition(losses, place)[place])

    def surrogate(self) -> ClosedFormRisk:
        return self._same_moments

    @cached_property
    def _same_moments(self) -> ClosedFormRisk:
        """The closed form with the same moments, and the same VaR and CVaR at equal weights."""
        mean = np.average(self.returns, axis=0, weights=self.counts)
        covariance = np.atleast_2d(np.cov(self.returns, rowvar=False, aweights=self.counts))
        equal = np.full(mean.size, 1 / mean.size)
        deviation = np.sqrt(equal @ covariance @ equal)
        expected = equal @ mean
        tail = Tail((self.value_at_risk(equal) + expected) / deviation, (self.cvar(equal) + expected) / deviation)
        return ClosedFormRisk(self.tickers, self.confidence, mean, covariance, FixedTail(tail))

    def standard_error(self, weights: Floats) -> float:
        """The CVaR's Monte Carlo error, from the spread between the independent blocks of a simulation."""
        blocks = np.array_split(cvar_terms(-(self.returns @ weights), self.confidence), SCRAMBLED_BLOCKS)
        return float(np.std([block.mean() for block in blocks], ddof=1) / np.sqrt(SCRAMBLED_BLOCKS))

    def tail_mean(self, losses: Floats) -> Floats:
        """Each stock's mean loss in the tail of a portfolio with these losses, which is the CVaR's gradient."""
        probabilities = tail_probabilities(losses, self.confidence, self.counts)
        rows = np.flatnonzero(probabilities)
        return -(probabilities[rows] @ self.returns[rows])


@dataclass(frozen=True, eq=False)
class SmoothedScenarioRisk(ScenarioRisk):
    """Scenario risk with a smooth gradient and a Hessian, for the search.

    Exact contributions jump whenever a scenario enters the tail. Here it enters gradually, over losses within `width`
    of the VaR.
    """

    width: float
    # The gradient and the Hessian are asked for one after the other.
    _last: dict[bytes, tuple[Ints, Floats]] = field(default_factory=dict, init=False, repr=False)

    def cvar_and_gradient(self, weights: Floats) -> tuple[float, Floats]:
        rows, depth = self._depths(weights)
        counts = self.each_count[rows]
        gradient = -(counts * _share_in_tail(depth)) @ self.returns[rows] / self.tail_scenarios
        rounding = 3 / 16 * self.width * (counts @ (1 - depth * depth) ** 2) / self.tail_scenarios
        return float(weights @ gradient + rounding), gradient

    def hessian(self, weights: Floats) -> Floats:
        rows, depth = self._depths(weights)
        partly_in = np.abs(depth) < 1
        density = 0.75 * (1 - depth[partly_in] ** 2) * self.each_count[rows[partly_in]]
        returns = self.returns[rows[partly_in]]
        centred = returns - density @ returns / max(density.sum(), 1e-300)
        hessian: Floats = (centred.T * density) @ centred / (self.tail_scenarios * self.width)
        return hessian

    def _depths(self, weights: Floats) -> tuple[Ints, Floats]:
        """The scenarios that count, and how far each is into the tail, from −1 to 1."""
        key = weights.tobytes()
        if remembered := self._last.get(key):
            return remembered
        tail = self.tail_scenarios
        losses = self.returns @ weights / -self.width
        rank = int(tail) + 1 if self.counts is None else tail
        exact_var = self._ranked(losses, rank)
        # The smoothed VaR is within one width of the exact one, and a loss counts from one width below that.
        rows = np.flatnonzero(losses > exact_var - 2)
        depth = _depths_in_tail(losses[rows], self.each_count[rows], tail, exact_var)
        self._last.clear()
        self._last[key] = (rows, depth)
        return rows, depth


def _share_in_tail(depth: Floats) -> Floats:
    """How much of a scenario counts at this `depth`: the integral of Epanechnikov's kernel, from 0 at −1 to 1 at 1."""
    return 0.5 + depth * (0.75 - 0.25 * depth * depth)


def _depths_in_tail(losses: Floats, counts: Floats, tail: float, exact_var: float) -> Floats:
    """Each loss's distance past the smoothed VaR, from −1 to 1. Losses are in widths of the smoothing.

    That VaR is the level at which the shares in the tail add up to `tail`. Newton's method finds it, within a bracket.
    """
    level = exact_var
    low = level - 1
    high = level + 1
    for _ in range(MOST_VAR_STEPS):
        depth = np.clip(losses - level, -1, 1)
        excess = float(counts @ _share_in_tail(depth)) - tail
        if abs(excess) < TAIL_SIZE_TOLERANCE * tail:
            break
        if excess > 0:
            low = level
        else:
            high = level
        level += excess / max(0.75 * float(counts @ (1 - depth * depth)), 1e-12)
        if not low < level < high:
            level = (low + high) / 2
    return np.asarray(depth)
