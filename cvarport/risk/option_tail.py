"""The tail of a portfolio with options: its other holdings' own scenarios, with the options revalued on each."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from cvarport.numerics.arrays import Floats, Ints
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.risk.model import LEAST_VARIANCE
from cvarport.risk.options import NOISE_POINTS, NORMAL_POINTS, Options, normal_points, with_noise
from cvarport.risk.tails import MOST_REMEMBERED, Residuals, Tail, TailOf, sample_tail

# No residual is taken to be larger than 25 deviations. Between the points, the error is under 0.01 of one.
FURTHEST_DEVIATIONS = 30.0
GRID_POINTS = 3001


@dataclass(frozen=True, eq=False)
class OptionTail(TailOf):
    """`linear` has every instrument, with each option as a beta and noise. `betas` are theirs to those `of_fitted`."""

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
        known = self._known.get(key)
        if known is None:
            if len(self._known) >= MOST_REMEMBERED:
                self._known.clear()
            known = self._known[key] = self._revalued(weights)
        return known

    def _revalued(self, weights: Floats) -> Tail:
        linear, options = self.linear, self.options
        others = weights.copy()
        others[options.places] = 0.0
        deviation = math.sqrt(max(float(others @ linear.covariance @ others), 0.0))
        own = _residuals(linear.tail, others) if deviation else self._of_underlying(int(options.underlyings[0]))
        of_others = self._simple(own.values * own.multiple * deviation, others)
        rows, noise = with_noise(of_others.size)
        gains = of_others[rows]
        for place, table in self._tables.items():
            moves = self._moves(place, others, deviation, own)
            gains += table.gains(moves, weights[options.places], rows, noise)
        losses = np.array(sample_tail(linear.confidence, gains))
        if deviation:
            # So that as the options shrink, the figures become exactly those of the book without them.
            scale = deviation * np.array(linear.tail(others)) / sample_tail(linear.confidence, of_others[rows])
            losses *= np.nan_to_num(scale, nan=1.0, posinf=1.0, neginf=1.0)
        return Tail(*losses / math.sqrt(max(float(weights @ linear.covariance @ weights), LEAST_VARIANCE)))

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
        own = self._of_underlying(place)
        scores, multiple = _on_days_of(own, of_others), own.multiple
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
    """The returns of the options on one underlying, on a fine grid of its moves, for each move of volatility.

    A search asks for hundreds of tails, and to price every option afresh for each would take ten times as long.
    """

    def __init__(self, options: Options, underlying: int, days: int) -> None:
        self._is_on_it = options.underlyings == underlying
        own = options.among(options.places[self._is_on_it].tolist())
        assert own
        self._furthest = FURTHEST_DEVIATIONS * own.deviations[0] * math.sqrt(days)
        moves = np.expm1(np.linspace(-self._furthest, self._furthest, GRID_POINTS))[:, None]
        noises = normal_points(NOISE_POINTS)
        self._returns = np.stack([own.over(days, moves, np.full(GRID_POINTS, noise)) for noise in noises])

    def gains(self, moves: Floats, weights: Floats, rows: Ints, noise: Ints) -> Floats:
        """Of the options' `weights`, in each scenario: one of the `rows` of the `moves`, with one `noise`."""
        on_grid = (self._returns @ weights[self._is_on_it]).ravel()
        logs = np.log(np.maximum(1 + moves, 1e-12))
        position = np.clip(logs / self._furthest + 1, 0, 2 - 1e-12) * (GRID_POINTS - 1) / 2
        cells = position.astype(np.intp)
        below = cells[rows] + GRID_POINTS * noise
        return np.asarray(on_grid[below] + (position - cells)[rows] * (on_grid[below + 1] - on_grid[below]))


def _residuals(tail: TailOf, weights: Floats, seed: int = 0) -> Residuals:
    """A tail that is not fitted to any has normal ones."""
    found = tail.residuals(weights) or Residuals(normal_points(NORMAL_POINTS, seed))
    return found._replace(multiple=tail.multiple(weights))


def _on_days_of(own: Residuals, other: Residuals) -> Floats:
    """A day that only the `other` has is given one of its own days in turn."""
    if own.days is None or other.days is None:
        return np.resize(own.values, other.values.size)
    values = np.resize(own.values[::-1], other.values.size)
    values[own.days[other.days]] = own.values[other.days[own.days]]
    return values
