"""Instruments as mixes of the fitted stocks, plus noise of their own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from cvarport.numerics.arrays import Floats, Ints, Mask
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.risk.option_tail import OptionTail
from cvarport.risk.options import Options
from cvarport.risk.tails import BoundedTail, Residuals, Tail, TailOf

# Weights in the fitted stocks that come to less than this share of a portfolio are only rounding.
LEAST_FITTED_SHARE = 1e-9


@dataclass(frozen=True, eq=False)
class Links:
    """How every instrument follows the fitted stocks.

    Daily returns are `betas` (instruments, fitted) times the fitted stocks', plus noise of the covariance `noise`.

    A fitted stock has a beta of one to itself, and no noise. Any `options` are linear only in the covariance.

    `catch_ups` is for each stand-in that has stopped trading: the next day's variance, over that of a day of trading.
    """

    tickers: list[str]
    fitted: list[str]
    betas: Floats
    noise: Floats
    options: Options | None = None
    catch_ups: Mapping[str, float] = field(default_factory=dict)

    @property
    def is_identity(self) -> bool:
        """Whether the instruments are just the fitted stocks, in their order."""
        return self.tickers == self.fitted

    @cached_property
    def is_linked(self) -> Mask:
        """The instruments that are not fitted themselves."""
        fitted = set(self.fitted)
        return np.array([ticker not in fitted for ticker in self.tickers])

    @cached_property
    def _place_of(self) -> dict[str, int]:
        return {ticker: place for place, ticker in enumerate(self.tickers)}

    def places(self, tickers: Sequence[str]) -> Ints:
        return np.array([self._place_of[ticker] for ticker in tickers], dtype=np.intp)

    def among(self, tickers: Sequence[str]) -> "Links":
        """The links of only these instruments, in this order."""
        if list(tickers) == self.tickers:
            return self
        places = self.places(tickers)
        options = self.options.among(places.tolist()) if self.options else None
        noise = self.noise[np.ix_(places, places)]
        return Links(list(tickers), self.fitted, self.betas[places], noise, options, self.catch_ups)

    def over(self, days: int) -> "Links":
        """The links of an average day among the next `days`, of which only the first has a stand-in's catch-up."""
        if not self.catch_ups:
            return self
        first_day = np.array([self.catch_ups.get(ticker, 1.0) for ticker in self.tickers])
        multiples = np.sqrt((first_day + days - 1) / days)
        noise = self.noise * np.outer(multiples, multiples)
        return replace(self, betas=self.betas * multiples[:, None], noise=noise, catch_ups={})

    def covariance(self, of_fitted: Floats, days: int) -> Floats:
        """The instruments' covariance over so many `days`, from the fitted stocks' over the same days."""
        links = self.over(days)
        return links.betas @ of_fitted @ links.betas.T + days * links.noise

    def closed_form(self, of_fitted: ClosedFormRisk, days: int) -> ClosedFormRisk:
        """The instruments' risk over so many `days`, from the fitted stocks' over the same days."""
        if self.is_identity:
            return of_fitted
        links = self.over(days)
        mean = links.betas @ of_fitted.mean
        covariance = links.covariance(of_fitted.covariance, days)
        tail = BoundedTail(_ThroughFitted(of_fitted.tail, links.betas), mean, covariance, compounds=False)
        linear = ClosedFormRisk(self.tickers, of_fitted.confidence, mean, covariance, tail)
        if self.options is None:
            return linear
        return replace(linear, tail=OptionTail(linear, of_fitted, links.betas, self.options, days))

    def draw(self, of_fitted: Floats, days: int, seed: int) -> Floats:
        """Simple returns of all the instruments, (draws, instruments), from those drawn for the fitted stocks."""
        if self.is_identity:
            return of_fitted
        links = self.over(days)
        returns = of_fitted @ links.betas.T
        noise = days * links.noise[np.ix_(self.is_linked, self.is_linked)]
        returns[:, self.is_linked] += normal_draws(noise, len(returns), seed)
        if self.options:
            moves = of_fitted[:, self.options.underlyings]
            of_volatility = np.random.default_rng([seed, 2]).standard_normal(len(returns))
            returns[:, self.options.places] = self.options.over(days, moves, of_volatility)
        return np.maximum(returns, -1.0)


def normal_draws(covariance: Floats, count: int, seed: int) -> Floats:
    """Draws, (count, variables), in opposite pairs so that they average zero. The covariance may be singular."""
    values, vectors = np.linalg.eigh(covariance)
    root = vectors * np.sqrt(np.maximum(values, 0.0))
    half = np.random.default_rng([seed, 1]).standard_normal(((count + 1) // 2, len(covariance)))
    return np.asarray(np.vstack([half, -half])[:count] @ root.T)


@dataclass(frozen=True, eq=False)
class _ThroughFitted(TailOf):
    """A linked instrument lends its weight to the stocks that it follows."""

    of_fitted: TailOf
    betas: Floats

    def __call__(self, weights: Floats) -> Tail:
        return self.of_fitted(through_fitted(weights, self.betas))

    def multiple(self, weights: Floats) -> float:
        return self.of_fitted.multiple(through_fitted(weights, self.betas))

    def residuals(self, weights: Floats) -> Residuals | None:
        return self.of_fitted.residuals(through_fitted(weights, self.betas))


def through_fitted(weights: Floats, betas: Floats) -> Floats:
    """The weights in the fitted stocks that these weights amount to, for fitting a tail or a scale."""
    through = weights @ betas
    if np.abs(through).sum() > LEAST_FITTED_SHARE * np.abs(weights).sum():
        return through
    # What is left is all noise, which takes the tail of the stocks together.
    return np.full(through.size, 1e-6)
