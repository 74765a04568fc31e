"""The tail factor of any weights, from the past days, as the ``What if`` sheet works it out."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from cvarport.margins.market_scale import LARGEST_STOCK_RESIDUAL, square_path
from cvarport.margins.model import Margins
from cvarport.numerics.arrays import Floats, Ints
from cvarport.numerics.gaps import Observed
from cvarport.risk.annual import long_run_covariance
from cvarport.risk.build import staggered_share
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.risk.forecast import Forecast
from cvarport.risk.residuals import DRIFT_KEPT, LARGEST_GAIN, PortfolioResiduals
from cvarport.risk.sample import sample_cvar

# A judgement: the sheet's hundred stocks, and a few futures and currencies. Each has two columns of days.
MOST_FITTED = 110
# The residuals are rounded to this many places, by judgement: fewer make a smaller workbook, and a rougher tail.
DECIMALS = 3
# The formula for a longer horizon is fitted to this many random portfolios. A judgement: each costs a simulated tail.
TRIAL_PORTFOLIOS = 30


class PortfolioPast(NamedTuple):
    """A portfolio's past, with NaN for a day on which none of it traded.

    Attributes
    ----------
    variance : of the stocks that traded that day.
    residual : what moves the scale on volatility.
    square : that scale's square after the day.
    outcome : the day's return over its forecast deviation.
    """

    variance: Floats
    residual: Floats
    square: Floats
    outcome: Floats


class TailFigures(NamedTuple):
    """What the tail factor is calculated from.

    `staggering` is the effect of closes at different hours on the deviation.
    """

    scale: float
    tail_mean: float
    deviation: float
    staggering: float


class Formula(NamedTuple):
    """The tail factor is exp(level + on_deviation × deviation) × scale^on_scale × tail_mean^on_tail × staggering.

    `error` is the most that it missed by on the trial portfolios.
    """

    level: float
    on_scale: float = 1.0
    on_tail: float = 1.0
    on_deviation: float = 0.0
    error: float = 0.0

    def __call__(self, figures: TailFigures) -> float:
        slopes = (self.level, self.on_scale, self.on_tail, self.on_deviation)
        return float(np.exp(_features(figures) @ slopes) * figures.staggering)


def _features(figures: TailFigures) -> Floats:
    return np.array([1.0, np.log(figures.scale), np.log(figures.tail_mean), figures.deviation])


@dataclass(frozen=True, eq=False)
class TailModel:
    """The past days of the sheet's stocks, and the formula that makes a tail factor of them.

    The sheet has the `risk`'s instruments at `places`. They follow the `fitted` stocks by these `betas`.
    """

    forecast: Forecast
    risk: ClosedFormRisk
    places: Ints
    fitted: Ints
    betas: Floats

    @classmethod
    def of(cls, forecast: Forecast, risk: ClosedFormRisk, places: Ints) -> Self | None:
        """The model for the instruments at `places`.

        None if the days would make the workbook slow, or options would have to be revalued on each.
        """
        if forecast.is_option[forecast.places(risk.tickers)][places].any():
            return None
        betas = forecast.links.among(risk.tickers).over(forecast.settings.horizon).betas[places]
        fitted = np.flatnonzero(betas.any(axis=0))
        if not 0 < fitted.size <= MOST_FITTED:
            return None
        return cls(forecast, risk, places, fitted, betas[:, fitted])

    @cached_property
    def margins(self) -> Margins:
        return self.forecast.margins.with_default_filter()

    @property
    def tickers(self) -> list[str]:
        return [self.margins.tickers[place] for place in self.fitted]

    @property
    def dates(self) -> pd.DatetimeIndex:
        return self.margins.returns.dates

    @property
    def is_one_day(self) -> bool:
        return self.forecast.settings.horizon == 1

    @property
    def has_scale(self) -> bool:
        return self.margins.follows_market

    @property
    def is_rescaled(self) -> bool:
        """Whether the outcomes are other figures than the residuals."""
        return self.has_scale and self.is_one_day

    @property
    def mean_removed(self) -> float:
        """The share of the outcomes' mean that is taken out of the tail."""
        if self.is_rescaled:
            return 1 - DRIFT_KEPT
        return 0.0 if self.is_one_day else 1.0

    @property
    def caps_gains(self) -> bool:
        return self.has_scale or not self.is_one_day

    @cached_property
    def volatility(self) -> Floats:
        return self.margins.volatility.to_numpy()[self.fitted]

    @cached_property
    def correlation(self) -> Floats:
        return self._among(self.margins.yardstick_correlation)

    @cached_property
    def residuals(self) -> Floats:
        """The residuals as the sheet holds them, of shape (days, fitted stocks)."""
        residuals = self.margins.own_residuals[:, self.fitted]
        if self.has_scale:
            residuals = residuals.clip(-LARGEST_STOCK_RESIDUAL, LARGEST_STOCK_RESIDUAL)
        return residuals.round(DECIMALS)

    @cached_property
    def outcomes(self) -> Floats:
        """What the tail is taken from, of shape (days, fitted stocks)."""
        if self.is_rescaled:
            return self.margins.rescaled_residuals[:, self.fitted].round(DECIMALS)
        return self.residuals

    @cached_property
    def clocks(self) -> tuple[Floats, Floats] | None:
        """The past covariance as the closes fell over the horizon, and on one clock; both in units of volatility."""
        if self.margins.clock is None:
            return None
        unit, share = np.outer(self.volatility, self.volatility), staggered_share(self.forecast.settings.horizon)
        by_date, true = (self._among(long_run_covariance(self.margins, by_date)) / unit for by_date in (True, False))
        return true + share * (by_date - true), true

    def exposures(self, weights: Floats) -> Floats:
        """Each fitted stock's weight times its volatility. `weights` are the sheet's."""
        return np.asarray(weights @ self.betas * self.volatility)

    def days(self, weights: Floats) -> PortfolioPast:
        """The sheet's columns of days, for these weights."""
        exposures = self.exposures(weights)
        residuals, outcomes = self._by_stock
        residual = residuals.by_day(exposures)
        square = square_path(residual / np.nanstd(residual)) if self.has_scale else np.ones(residual.size + 1)
        outcome = outcomes.by_day(exposures) / np.sqrt(square[:-1])
        if self.caps_gains:
            outcome = np.minimum(outcome, LARGEST_GAIN)
        return PortfolioPast(residuals.variance_by_day(exposures), residual, square[1:], outcome)

    def figures(self, weights: Floats) -> TailFigures:
        """The inputs of the `formula`, for these weights."""
        days, exposures, whole = self.days(weights), self.exposures(weights), self.widened(weights)
        outcome = days.outcome[~np.isnan(days.outcome)]
        tail_mean = (sample_cvar(-outcome, self.risk.confidence) + self.mean_removed * outcome.mean()) / outcome.std()
        staggering = 1.0
        if self.clocks:
            as_closed, true = (exposures @ covariance @ exposures for covariance in self.clocks)
            staggering = math.sqrt(as_closed / true)
        deviation = math.sqrt(whole @ self.risk.covariance @ whole)
        return TailFigures(np.sqrt(days.square[-1]), float(tail_mean), deviation, staggering)

    @cached_property
    def formula(self) -> Formula:
        """The formula for the tail factor.

        Over a day it is the yardstick's own. A longer horizon is simulated, so a formula is fitted to that.
        """
        if self.is_one_day:
            return Formula(-float(np.log(self.margins.volatility_scale[-1])))
        rng = np.random.default_rng(0)
        # From a stock or two up to nearly equal weights.
        evenness = np.geomspace(0.5 / self.places.size, 5, TRIAL_PORTFOLIOS)
        trials = [rng.dirichlet(np.full(self.places.size, one)) for one in evenness]
        figures = list(map(self.figures, trials))
        features = np.array(list(map(_features, figures)))
        tails = [self.risk.tail(self.widened(weights)).kappa for weights in trials]
        logs = np.log(tails) - np.log([one.staggering for one in figures])
        slopes = np.linalg.lstsq(features, logs)[0]
        return Formula(*slopes)._replace(error=np.abs(np.expm1(features @ slopes - logs)).max())

    def widened(self, weights: Floats) -> Floats:
        """The sheet's weights over all the risk's instruments, with zero for the others."""
        return np.bincount(self.places, weights, len(self.risk.tickers)).astype(float)

    @cached_property
    def _by_stock(self) -> tuple[PortfolioResiduals, PortfolioResiduals]:
        residuals, outcomes = Observed.of(self.residuals), Observed.of(self.outcomes)
        return PortfolioResiduals(residuals, self.correlation), PortfolioResiduals(outcomes, self.correlation)

    def _among(self, matrix: Floats) -> Floats:
        return matrix[np.ix_(self.fitted, self.fitted)]
