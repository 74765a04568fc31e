"""Options as instruments: the return of each, on any day or scenario, is its revaluation."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from cvarport.market.instruments import Instrument
from cvarport.market.options import DAYS_A_CALENDAR_YEAR, PricedOption
from cvarport.numerics.arrays import Floats, Ints
from cvarport.risk.black_scholes import Figure, option_delta, option_price, side_of, volatility_growth

# With fewer than enough scenarios, each is met with this many moves of implied volatility. Both are judgements of
# smoothness against time.
NOISE_BANDS = 5
ENOUGH_SCENARIOS = 10_000
# How many normal quantiles stand for an underlying that has no residuals to use. More are closer, and slower.
NORMAL_POINTS = 2000
# So that an option which can no longer move still has correlations.
LEAST_NOISE_VARIANCE = 1e-12


class _Figures(NamedTuple):
    side: Floats
    spot: Floats
    strike: Floats
    years: Floats  # to expiry
    volatility: Floats
    price: Floats


@dataclass(frozen=True, eq=False)
class Options:
    """The options of a forecast, and their returns for any moves of their underlyings. Arrays run over the options.

    Attributes
    ----------
    places : of each among the instruments.
    underlyings : the place of each one's among the fitted stocks and series.
    deviations : of each underlying's next day, on its own scale.
    """

    priced: tuple[PricedOption, ...]
    places: Ints
    underlyings: Ints
    deviations: Floats
    date: dt.date

    def among(self, places: Sequence[int]) -> Self | None:
        """Those that are at these `places`, renumbered. None if there are none."""
        new_place = {old: new for new, old in enumerate(places)}
        kept = [number for number, place in enumerate(self.places) if place in new_place]
        if not kept:
            return None
        priced = tuple(self.priced[number] for number in kept)
        renumbered = [new_place[place] for place in self.places[kept]]
        return type(self)(priced, np.array(renumbered), self.underlyings[kept], self.deviations[kept], self.date)

    @cached_property
    def _figures(self) -> _Figures:
        """The inputs of Black and Scholes's formula, and the price, for all the options."""
        rows = [
            (side_of(terms.right), spot, terms.strike, years, volatility, price)
            for terms, spot, price, volatility, years, _ in self.priced
        ]
        return _Figures(*np.array(rows).T)

    @cached_property
    def _model_prices(self) -> Floats:
        """Today's prices by the formula, which gains are measured from.

        A stated price may be a little under what exercise would pay, which no volatility gives.
        """
        side, spot, strike, years, volatility, _ = self._figures
        return option_price(side, spot, strike, years, volatility)

    def at_once(self, moves: Floats) -> Floats:
        """Simple returns, if the underlyings make these simple `moves`, (..., options), and no time passes."""
        return self._returns(moves, 1, 0.0, 0.0)

    def over(self, days: int, moves: Floats, noise: Floats) -> Floats:
        """Simple returns, (scenarios, options), over the next trading `days`. `noise` is a normal for each scenario."""
        elapsed, years = self._years_in(days), self._figures.years
        # One that expires sooner is settled part of the way, on a Brownian bridge.
        part = np.minimum(years / elapsed, 1.0)
        if (part < 1).any():
            spread = np.sqrt(part * (1 - part) * days) * self.deviations
            moves = np.expm1(part * log_moves(moves) + spread * noise[:, None])
        return self._returns(moves, days, elapsed, noise[:, None])

    def on_each_day(self, moves: Floats) -> Floats:
        """Simple returns, if the next day were each of these past ones, (days, options)."""
        return self._returns(moves, 1, self._years_in(1), 0.0)

    def held_through(self, moves: Floats) -> Floats:
        """The return so far after each day of `moves`, (..., days, options). What one pays at expiry stays as cash."""
        days = np.arange(1, moves.shape[-2] + 1)[:, None]
        so_far = np.expm1(self._log_moves_so_far(moves))
        return self._returns(so_far, days, self._years_in(days), 0.0)

    def held_to_end(self, moves: Floats) -> Floats:
        """The last day of `held_through`, (..., options), without pricing the days before it."""
        days = moves.shape[-2]
        in_all = np.expm1(self._log_moves_so_far(moves)[..., -1, :])
        return self._returns(in_all, days, self._years_in(days), 0.0)

    def _log_moves_so_far(self, moves: Floats) -> Floats:
        """Each underlying's log move by each day of `moves`, (..., days, options). It stops at the option's expiry."""
        days_before = np.arange(moves.shape[-2])[:, None]
        is_live = self._years_in(days_before) < self._figures.years
        return np.cumsum(log_moves(moves) * is_live, axis=-2)

    def _years_in(self, days: Ints | int) -> Floats:
        """From today to so many trading days on."""
        today = np.datetime64(self.date, "D")
        later = np.busday_offset(today, days, roll="backward")
        return np.asarray((later - today).astype(float) / DAYS_A_CALENDAR_YEAR)

    def _returns(self, moves: Floats, days: Ints | int, elapsed: Figure, noise: Figure) -> Floats:
        """Simple returns after the underlyings' `moves`, over trading `days` that take `elapsed` years."""
        side, spot, strike, years, volatility, price = self._figures
        moved = volatility * volatility_growth(log_moves(moves) / self.deviations, noise, 1.0 * days, years)
        later = option_price(side, spot * (1 + moves), strike, years - elapsed, moved)
        return np.asarray(np.maximum((later - self._model_prices) / price, -1.0))

    def linear_part(self, volatilities: Floats) -> tuple[Floats, Floats]:
        """Each one's one-day beta to its underlying, which has these `volatilities`, and the covariance of the rest."""
        rows, noise = with_noise(NORMAL_POINTS)
        scores = normal_points(NORMAL_POINTS)[rows]
        moves = np.outer(scores, volatilities)
        returns = self.over(1, moves, noise)
        betas = scores @ returns / (scores @ moves)
        rest = np.atleast_2d(np.cov(returns - betas * moves, rowvar=False))
        return betas, rest * (self.underlyings[:, None] == self.underlyings) + LEAST_NOISE_VARIANCE * np.eye(betas.size)


def delta_of(option: PricedOption) -> float:
    """The option's delta at today's price and implied volatility."""
    terms = option.terms
    return float(option_delta(side_of(terms.right), option.spot, terms.strike, option.years, option.volatility))


def leverages_of(instruments: Sequence[Instrument]) -> Floats:
    """The exposure that a dollar of each has: an option's to its underlying, by its delta, and otherwise a dollar."""
    leverages = np.ones(len(instruments))
    for place, instrument in enumerate(instruments):
        if option := instrument.option:
            leverages[place] = delta_of(option) * option.spot / option.price
    return leverages


def log_moves(moves: Floats) -> Floats:
    """Simple moves as log ones, with a total loss kept finite."""
    return np.log1p(np.maximum(moves, -1 + 1e-12))


@cache
def normal_points(count: int, seed: int = 0) -> Floats:
    """Evenly spaced quantiles with unit variance, in a fixed shuffled order."""
    points = special.ndtri((np.arange(count) + 0.5) / count)
    return np.random.default_rng(seed).permutation(points / points.std())


@lru_cache(maxsize=16)
def with_noise(scenarios: int) -> tuple[Ints, Floats]:
    """Pairs of a scenario's number and a normal move of implied volatility.

    Every move is a different quantile, so that the far ones are there. Few scenarios are repeated, each with one move
    from every band of those quantiles.
    """
    repeats = 1 if scenarios >= ENOUGH_SCENARIOS else NOISE_BANDS
    bands = np.sort(normal_points(scenarios * repeats)).reshape(repeats, scenarios)
    shuffled = np.random.default_rng(1).permuted(bands, axis=1)
    return np.repeat(np.arange(scenarios), repeats), shuffled.T.ravel()
