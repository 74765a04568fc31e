"""The tail of a portfolio with options: its other holdings' own scenarios, with the options revalued on each."""

import datetime as dt
import math
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np

from cvarport.market.options import PricedOption
from cvarport.numerics.arrays import Floats, Ints
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.risk.model import LEAST_VARIANCE
from cvarport.risk.options import NORMAL_POINTS, Options, log_moves, normal_points, with_noise
from cvarport.risk.tails import MOST_REMEMBERED, Residuals, Tail, TailOf, sample_tail

# The grid of the underlying's moves, in deviations. No residual is taken to be larger than 25.
FURTHEST_DEVIATIONS = 30.0
GRID_POINTS = 1501
# The grid of implied volatility's noise, in deviations. Interpolating adds under 1% to the deviation that it causes.
FURTHEST_NOISE = 4.5
NOISE_POINTS = 33
# Enough for a book of over 100 options, at two horizons. A grid takes 0.4 MB.
MOST_GRIDS = 256


@dataclass(frozen=True, eq=False)
class OptionTail(TailOf):
    """The tail of a portfolio that may hold options.

    `linear` has every instrument, with each option as a beta and noise. `betas` are theirs to those `of_fitted`.
    """

    linear: ClosedFormRisk
    of_fitted: ClosedFormRisk
    betas: Floats
    options: Options
    days: int
    _known: dict[bytes, Tail] = field(default_factory=dict, init=False)
    _of_underlyings: dict[int, Residuals] = field(default_factory=dict, init=False)

    def multiple(self, weights: Floats) -> float:
        return self.linear.tail.multiple(weights)

    def __call__(self, weights: Floats) -> Tail:
        if not weights[self.options.places].any():
            return self.linear.tail(weights)
        key = weights.tobytes()
        tail = self._known.get(key)
        if tail is None:
            if len(self._known) >= MOST_REMEMBERED:
                self._known.clear()
            tail = self._known[key] = self._revalued(weights)
        return tail

    def _revalued(self, weights: Floats) -> Tail:
        """The tail of the other holdings' scenarios, with the options' gains added to each."""
        linear, options = self.linear, self.options
        others = weights.copy()
        others[options.places] = 0.0
        deviation = math.sqrt(max(float(others @ linear.covariance @ others), 0.0))
        # With nothing else held, the scenarios are those of the first underlying.
        first = int(options.underlyings[0])
        residuals = _residuals(linear.tail, others) if deviation else self._of_underlying(first)
        of_others = self._simple(residuals.values * residuals.multiple * deviation, others)
        rows, noise = with_noise(of_others.size)
        gains = of_others[rows]
        for place, table in self._tables.items():
            moves = self._moves(place, others, deviation, residuals)
            gains += table.gains(moves, weights[options.places], rows, noise)
        losses = np.array(sample_tail(linear.confidence, gains))
        if deviation:
            # So that as the options shrink, the figures become exactly those of the book without them.
            scale = deviation * np.array(linear.tail(others)) / sample_tail(linear.confidence, of_others[rows])
            losses *= np.nan_to_num(scale, nan=1.0, posinf=1.0, neginf=1.0)
        variance = max(float(weights @ linear.covariance @ weights), LEAST_VARIANCE)
        quantile, kappa = losses / math.sqrt(variance)
        return Tail(quantile, kappa)

    @cached_property
    def _tables(self) -> dict[int, "_Table"]:
        return {place: _Table(self.options, place, self.days) for place in np.unique(self.options.underlyings).tolist()}

    def _of_underlying(self, place: int) -> Residuals:
        if place not in self._of_underlyings:
            alone = np.eye(len(self.of_fitted.tickers))[place]
            self._of_underlyings[place] = _residuals(self.of_fitted.tail, alone, seed=2 + place)
        return self._of_underlyings[place]

    def _moves(self, place: int, others: Floats, deviation: float, of_others: Residuals) -> Floats:
        """An underlying's simple return in each scenario of the `others`, with the forecast's correlation to them."""
        of_underlying = self._of_underlying(place)
        scores, multiple = _on_days_of(of_underlying, of_others), of_underlying.multiple
        covariances = self.of_fitted.covariance[place]
        volatility = math.sqrt(covariances[place])
        if deviation:
            correlation = float(np.clip(others @ self.betas @ covariances / (deviation * volatility), -1, 1))
            shared = of_others.values
            centred = shared - shared.mean()
            rest = scores - shared * (scores @ centred) / (centred @ centred)
            scores = correlation * shared + math.sqrt(1 - correlation**2) * rest / max(rest.std(), 1e-9)
            # A holding and the options on it must be on one scale, or a hedge that is perfect would not be.
            multiple *= (of_others.multiple / multiple) ** correlation**2
        return np.maximum(self._simple(scores * multiple * volatility, np.ones(1)), -1.0)

    def _simple(self, gains: Floats, weights: Floats) -> Floats:
        """Past a day the scenarios are of log returns. Those of longs and shorts together are left as they are."""
        if self.days == 1 or not weights.any() or weights.min() < 0 < weights.max():
            return gains
        logs = gains / weights.sum()
        return np.asarray(weights.sum() * np.expm1(logs - logs.var() / 2))


class _Table:
    """The returns of the options on one underlying, on a grid of its moves and of implied volatility's noise.

    A search asks for hundreds of tails, and to price every option afresh for each would take ten times as long.
    """

    def __init__(self, options: Options, underlying: int, days: int) -> None:
        self._is_on_it = options.underlyings == underlying
        places = np.flatnonzero(self._is_on_it)
        deviation = float(options.deviations[places[0]])
        self._furthest = _furthest_move(deviation, days)
        self._grids = [_returns_on_grid(options.priced[place], deviation, options.date, days) for place in places]

    def gains(self, moves: Floats, weights: Floats, rows: Ints, noise: Floats) -> Floats:
        """Of the options' `weights`, in each scenario: one of the `rows` of the `moves`, with one `noise`."""
        from scipy import ndimage

        on_grid = sum(weight * grid for weight, grid in zip(weights[self._is_on_it], self._grids, strict=True))
        along_moves = (log_moves(moves) / self._furthest + 1) * (GRID_POINTS - 1) / 2
        along_noise = (noise / FURTHEST_NOISE + 1) * (NOISE_POINTS - 1) / 2
        return np.asarray(ndimage.map_coordinates(on_grid, [along_noise, along_moves[rows]], order=1, mode="nearest"))


def _furthest_move(deviation: float, days: int) -> float:
    """The log move at either end of a grid."""
    return FURTHEST_DEVIATIONS * deviation * math.sqrt(days)


@lru_cache(maxsize=MOST_GRIDS)
def _returns_on_grid(option: PricedOption, deviation: float, date: dt.date, days: int) -> Floats:
    """One option's returns, (noises, moves). A study's models and resamples all share them."""
    first = np.zeros(1, dtype=int)
    alone = Options((option,), first, first, np.array([deviation]), date)
    furthest = _furthest_move(deviation, days)
    moves = np.expm1(np.linspace(-furthest, furthest, GRID_POINTS))[:, None]
    noises = np.linspace(-FURTHEST_NOISE, FURTHEST_NOISE, NOISE_POINTS)
    return np.stack([alone.over(days, moves, np.full(GRID_POINTS, noise))[:, 0] for noise in noises])


def _residuals(tail: TailOf, weights: Floats, seed: int = 0) -> Residuals:
    """The residuals behind these weights' tail. A tail that is not fitted to any has normal ones."""
    residuals = tail.residuals(weights)
    if residuals is None:
        residuals = Residuals(normal_points(NORMAL_POINTS, seed))
    return residuals._replace(multiple=tail.multiple(weights))


def _on_days_of(residuals: Residuals, other: Residuals) -> Floats:
    """The `residuals` lined up with the `other`'s days. A day that they lack is given one of their own in turn."""
    if residuals.days is None or other.days is None:
        return np.resize(residuals.values, other.values.size)
    values = np.resize(residuals.values[::-1], other.values.size)
    values[residuals.days[other.days]] = residuals.values[other.days[residuals.days]]
    return values
