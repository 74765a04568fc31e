"""The tail of a portfolio with options: its other holdings' own scenarios, with the options revalued on each."""

import math
from dataclasses import dataclass, field

import numpy as np

from cvarport.numerics.arrays import Floats
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.risk.model import LEAST_VARIANCE
from cvarport.risk.options import NORMAL_POINTS, Options, normal_points, with_noise
from cvarport.risk.tails import MOST_REMEMBERED, Residuals, Tail, TailOf, sample_tail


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
        by_underlying = {
            place: self._moves(place, others, deviation, own) for place in set(options.underlyings.tolist())
        }
        of_others = self._simple(own.values * own.multiple * deviation, others)
        scenarios, noise = with_noise(
            np.column_stack([of_others, *(by_underlying[one] for one in options.underlyings)])
        )
        gains = scenarios[:, 0] + options.over(self.days, scenarios[:, 1:], noise) @ weights[options.places]
        losses = np.array(sample_tail(linear.confidence, gains))
        if deviation:
            # So that as the options shrink, the figures become exactly those of the book without them.
            scale = deviation * np.array(linear.tail(others)) / sample_tail(linear.confidence, scenarios[:, 0])
            losses *= np.nan_to_num(scale, nan=1.0, posinf=1.0, neginf=1.0)
        return Tail(*losses / math.sqrt(max(float(weights @ linear.covariance @ weights), LEAST_VARIANCE)))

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
            rest = scores - shared * np.cov(scores, shared)[0, 1] / shared.var(ddof=1)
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


def _residuals(tail: TailOf, weights: Floats, seed: int = 0) -> Residuals:
    """A tail that is not fitted to any has normal ones."""
    found = tail.residuals(weights) or Residuals(normal_points(NORMAL_POINTS, seed))
    return found._replace(multiple=tail.multiple(weights))


def _on_days_of(own: Residuals, other: Residuals) -> Floats:
    """A day that only the `other` has is given one of its own days in turn."""
    values = np.resize(own.values[::-1], other.values.size)
    if own.days is None or other.days is None:
        return np.resize(own.values, other.values.size)
    values[own.days[other.days]] = own.values[other.days[own.days]]
    return values
