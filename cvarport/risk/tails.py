"""VaR and CVaR of a portfolio in units of its standard deviation."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from cvarport.numerics.arrays import Floats, Mask
from cvarport.risk.sample import sample_cvar, sample_var

# How many portfolios' tails are kept before all are forgotten. It trades memory against fitting again.
MOST_REMEMBERED = 64


class Tail(NamedTuple):
    """The VaR (`quantile`) and the CVaR (`kappa`), in standard deviations."""

    quantile: float
    kappa: float


class Residuals(NamedTuple):
    """A portfolio's residuals, with unit variance. Its deviation is `multiple` times what the covariance gives.

    If they are of past `days`, that says which have one.
    """

    values: Floats
    multiple: float = 1.0
    days: Mask | None = None


def gaussian_tail(confidence: float) -> Tail:
    """The VaR and CVaR of a standard normal loss, in closed form."""
    quantile = float(special.ndtri(confidence))
    density = math.exp(-(quantile**2) / 2) / math.sqrt(2 * math.pi)
    return Tail(quantile, density / (1 - confidence))


def student_tail(confidence: float, nu: float) -> Tail:
    """The tail of a Student t that is scaled to unit variance."""
    quantile = float(special.stdtrit(nu, confidence))
    density = math.exp(-special.betaln(nu / 2, 0.5) - (nu + 1) / 2 * math.log1p(quantile**2 / nu)) / math.sqrt(nu)
    tail_mean = density * (nu + quantile**2) / (nu - 1) / (1 - confidence)
    unit_variance = math.sqrt((nu - 2) / nu)
    return Tail(unit_variance * quantile, unit_variance * tail_mean)


def sample_tail(confidence: float, residuals: Floats) -> Tail:
    """The tail of these residuals as they are, with no law fitted."""
    return Tail(float(sample_var(-residuals, confidence)), float(sample_cvar(-residuals, confidence)))


def fitted_student_tail(confidence: float, residuals: Floats) -> Tail:
    """The tail of the unit-variance t that fits these residuals best."""
    return student_tail(confidence, fit_nu(residuals))


def fit_nu(residuals: Floats) -> float:
    """Maximum-likelihood degrees of freedom of a unit-variance t."""

    def objective(inverse: float) -> float:
        nu = 1 / inverse
        spread = np.log1p(residuals**2 / (nu - 2)).mean()
        return float(special.betaln(nu / 2, 0.5) + 0.5 * math.log(nu - 2) + (nu + 1) / 2 * spread)

    return float(1 / optimize.minimize_scalar(objective, bounds=(1 / 200, 1 / 2.5), options={"xatol": 1e-9}).x)


class TailOf(ABC):
    """The tail of any portfolio."""

    @abstractmethod
    def __call__(self, weights: Floats) -> Tail: ...

    def multiple(self, weights: Floats) -> float:
        """The portfolio's deviation over what the covariance gives. The tail has this in it."""
        return 1.0

    def residuals(self, weights: Floats) -> Residuals | None:
        """Those that the tail is fitted to, if any."""
        return None

    def kappas(self, population: Floats) -> Floats | float:
        """κ for each row of weights, as a column."""
        return np.array([[self(weights).kappa] for weights in population])


@dataclass(frozen=True)
class FixedTail(TailOf):
    """The same tail for every portfolio."""

    tail: Tail

    def __call__(self, weights: Floats) -> Tail:
        return self.tail

    def kappas(self, population: Floats) -> float:
        return self.tail.kappa


class FittedTail(TailOf):
    """A tail fitted to each portfolio. `fit` takes the confidence and the portfolio's own residuals."""

    def __init__(
        self, fit: Callable[[float, Floats], Tail], confidence: float, residuals_of: Callable[[Floats], Residuals]
    ) -> None:
        self.fit = fit
        self.confidence = confidence
        self.residuals_of = residuals_of
        self._known: dict[bytes, tuple[Tail, float]] = {}
        self._last: tuple[bytes, Residuals] | None = None

    def __call__(self, weights: Floats) -> Tail:
        return self._fitted(weights)[0]

    def multiple(self, weights: Floats) -> float:
        return self._fitted(weights)[1]

    def residuals(self, weights: Floats) -> Residuals:
        """The portfolio's residuals. The last are kept, as they are often asked for right after its tail."""
        key, last = weights.tobytes(), self._last
        if last is None or last[0] != key:
            last = self._last = key, self.residuals_of(weights)
        return last[1]

    def _fitted(self, weights: Floats) -> tuple[Tail, float]:
        """The portfolio's tail, and its `multiple`."""
        if not weights.any():
            return Tail(0.0, 0.0), 1.0
        # The same few portfolios are asked about again and again.
        key = weights.tobytes()
        known = self._known.get(key)
        if known is None:
            if len(self._known) >= MOST_REMEMBERED:
                self._known.clear()
            values, multiple, _ = self.residuals(weights)
            quantile, kappa = self.fit(self.confidence, values)
            known = self._known[key] = Tail(multiple * quantile, multiple * kappa), multiple
        return known


@dataclass(frozen=True, eq=False)
class BoundedTail(TailOf):
    """Keeps the loss of longs within the money at stake. `mean` is of simple returns.

    With `compounds`, the inner tail is of the portfolio's log return, and a log loss x loses 1 − exp(−x) of the value.
    """

    inner: TailOf
    mean: Floats
    covariance: Floats
    compounds: bool

    def __call__(self, weights: Floats) -> Tail:
        tail = self.inner(weights)
        deviation = math.sqrt(max(float(weights @ self.covariance @ weights), 0.0))
        if not deviation:
            return tail
        at_stake = float(np.abs(weights).sum())
        whole_loss = (at_stake + float(weights @ self.mean)) / deviation
        if self.compounds:
            quantile, kappa = self._compounded(weights, tail, deviation) * whole_loss / at_stake
            return Tail(quantile, kappa)
        if weights.min() < 0:
            return tail
        return Tail(min(tail.quantile, whole_loss), min(tail.kappa, whole_loss))

    def _compounded(self, weights: Floats, tail: Tail, deviation: float) -> Floats:
        """The losses at the VaR and in the tail, as shares of the value, given the portfolio's log return at each.

        A long's loss grows more slowly than its log does, and a short's faster, so each side compounds by itself.
        """
        multiple = self.multiple(weights)
        sides = np.array([side for side in (np.maximum(weights, 0.0), np.minimum(weights, 0.0)) if side.any()])
        sizes = sides.sum(axis=1)
        # Each side's log return for each deviation of the portfolio's.
        slopes = sides @ self.covariance @ weights / (deviation * sizes)
        logs = -np.outer(tail, slopes) - (multiple * slopes) ** 2 / 2
        mean_excess = tail.kappa - tail.quantile
        # A short's loss has no bound, so its spread within the tail counts too.
        logs[1] += (sizes < 0) * (slopes * mean_excess) ** 2 / 2
        losses = -np.expm1(logs) @ sizes
        if len(sides) < 2 or mean_excess <= 0:
            return np.asarray(losses)
        # News that moves both sides alike cancels in logs, but not once they have grown apart. Noise of variance v
        # beside an exponential tail of mean m adds v / 2m to its losses.
        shared = multiple**2 * max(float(sides[1] @ self.covariance @ sides[1]) - (sizes[1] * slopes[1]) ** 2, 0.0)
        growth = np.exp(logs[0])
        variance = shared * (growth[0] - growth[1]) ** 2 + (shared * growth @ (1 / sizes)) ** 2 / 2
        return np.asarray(losses + min(variance / (2 * mean_excess * deviation), math.sqrt(variance)))

    def multiple(self, weights: Floats) -> float:
        return self.inner.multiple(weights)

    def residuals(self, weights: Floats) -> Residuals | None:
        return self.inner.residuals(weights)


@dataclass(frozen=True, eq=False)
class StaggeredTail(TailOf):
    """For stocks that close at different hours, the news at either end of a horizon is in only some of their prices.

    So a portfolio's value moves a little less than its stocks' true links imply. `by_date` and `on_one_clock` are the
    two daily covariances of the past, and `share` is how much of the horizon the first accounts for.
    """

    inner: TailOf
    by_date: Floats
    on_one_clock: Floats
    share: float

    def __call__(self, weights: Floats) -> Tail:
        tail = self.inner(weights)
        ratio = self._ratio(weights)
        return Tail(ratio * tail.quantile, ratio * tail.kappa)

    def multiple(self, weights: Floats) -> float:
        return self._ratio(weights) * self.inner.multiple(weights)

    def residuals(self, weights: Floats) -> Residuals | None:
        return self.inner.residuals(weights)

    def _ratio(self, weights: Floats) -> float:
        """The portfolio's deviation with staggered closes, over that on one clock."""
        on_one_clock = float(weights @ self.on_one_clock @ weights)
        if not on_one_clock:
            return 1.0
        by_date = float(weights @ self.by_date @ weights)
        return math.sqrt(1 + self.share * (by_date / on_one_clock - 1))
