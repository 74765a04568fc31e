"""The joint law of every instrument that a book or a question touches, over a horizon.

The fitted stocks, with any foreign cash and the series of any future, have margins and a dependence of their own. Every
other instrument is linked to them, as a mix of their returns plus noise, so adding one changes no other's figures.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from cvarport.dependence.model import Dependence
from cvarport.margins.model import Margins
from cvarport.market.currencies import HOME
from cvarport.market.instruments import Instrument, of_kind
from cvarport.market.returns import DAYS_A_YEAR, Returns
from cvarport.market.series import SydneySeries
from cvarport.numerics.arrays import Floats, Ints, Mask
from cvarport.risk.annual import long_run_covariance
from cvarport.risk.build import BuiltRisk, yardstick
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.risk.exposures import Exposures
from cvarport.risk.links import Links, through_fitted
from cvarport.risk.residuals import PortfolioScale
from cvarport.risk.scenario import ScenarioRisk
from cvarport.risk.settings import RiskSettings


@dataclass(frozen=True, eq=False)
class Forecast:
    """The joint law of the instruments' returns, and the measures that come from it. Arrays run over `instruments`.

    Attributes
    ----------
    history : the stocks' returns, as far back as replays may go.
    series : the returns of the index and the drivers, by ticker.
    drivers : the log moves of each, held or not, on the stocks' days.
    benchmark : its weights, which for an index are all on itself.
    """

    instruments: tuple[Instrument, ...]
    margins: Margins
    links: Links
    history: Returns
    series: dict[str, SydneySeries]
    drivers: pd.DataFrame
    benchmark: Floats | None
    settings: RiskSettings
    seed: int = 0
    currency: str = HOME

    @property
    def tickers(self) -> list[str]:
        return self.links.tickers

    @property
    def date(self) -> pd.Timestamp:
        """The last day of the history. The horizon starts at its close."""
        return self.margins.returns.dates[-1]

    @cached_property
    def is_stock(self) -> Mask:
        return of_kind(self.instruments, "stock")

    @cached_property
    def can_be_held(self) -> Mask:
        return ~of_kind(self.instruments, "series")

    @property
    def is_driver(self) -> Mask:
        """The series that only explain risk, such as iron ore: neither held, fitted nor the benchmark."""
        linked = ~self.can_be_held & self.links.is_linked
        return linked if self.benchmark is None else linked & (self.benchmark == 0)

    @property
    def is_fitted_series(self) -> Mask:
        """Futures, the series that they follow, and foreign cash."""
        return ~self.is_stock & (self.can_be_held | ~self.links.is_linked)

    @cached_property
    def last_prices(self) -> Floats:
        """The last price of a share or a contract, in the study's currency. NaN for what has none."""
        last = self.history.price.ffill().iloc[-1].reindex([instrument.follows for instrument in self.instruments])
        prices = last.to_numpy() * [instrument.multiplier for instrument in self.instruments]
        return np.where(self.is_option, [instrument.option_price for instrument in self.instruments], prices)

    @cached_property
    def is_option(self) -> Mask:
        return of_kind(self.instruments, "option")

    @cached_property
    def followed(self) -> Ints:
        """The place of what each instrument follows, which for a stock is itself."""
        return self.places([instrument.follows for instrument in self.instruments])

    def with_options_revalued(self, returns: Floats, translation: Floats | float = 0.0) -> Floats:
        """Simple returns, (..., instruments), with each option's worked out at once from its underlying's.

        `translation` is what exchange rates did to each. An option's strike is in its own currency.
        """
        options = self.links.options
        if options is None:
            return returns
        underlyings = self.followed[options.places]
        by_rate = 1 + np.broadcast_to(translation, len(self.instruments))
        revalued = returns.copy()
        option_returns = options.at_once((1 + returns[..., underlyings]) / by_rate[underlyings] - 1)
        revalued[..., options.places] = (1 + option_returns) * by_rate[options.places] - 1
        return revalued

    @property
    def has_stand_in(self) -> Mask:
        """The stocks whose risk is a cautious estimate: those that are not fitted, and those that are suspended."""
        return self.is_stock & (self.links.is_linked | np.isin(self.tickers, self.margins.suspended))

    def places(self, tickers: Sequence[str]) -> Ints:
        """Where each of these tickers stands among the instruments."""
        return self.links.places(tickers)

    def spread(self, tickers: Sequence[str], figures: Floats) -> Floats:
        """The figures of these instruments, along the last axis, with a zero for each of the others."""
        wide = np.zeros((*figures.shape[:-1], len(self.instruments)))
        wide[..., self.places(tickers)] = figures
        return wide

    def in_fitted(self, weights: Floats) -> Floats:
        """The weights of what is fitted. A future's is its series', and a stand-in's is left out."""
        is_stand_in = self.is_stock & self.links.is_linked
        return (weights * ~is_stand_in) @ self.links.betas

    @cached_property
    def yardstick(self) -> ClosedFormRisk:
        """The one measure of every book and of every limit that the user sets."""
        return self.links.closed_form(self._of_fitted, self.settings.horizon)

    def yardstick_of(self, tickers: Sequence[str]) -> ClosedFormRisk:
        """The same measure, on shorter arrays."""
        return self.links.among(tickers).closed_form(self._of_fitted, self.settings.horizon)

    @property
    def next_day(self) -> "Forecast":
        """The same forecast for a horizon of one day. Were it to keep itself, only the collector could free it."""
        return self if self.settings.horizon == 1 else self._for_one_day

    @cached_property
    def _for_one_day(self) -> "Forecast":
        return replace(self, settings=self.settings.for_one_day())

    def covariance_for(self, weights: Floats) -> Floats:
        """The yardstick's covariance, at the scale on volatility that these weights have."""
        return self.yardstick.covariance * self.yardstick.tail.multiple(weights) ** 2

    def scale_of(self, weights: Floats) -> Floats:
        """The scale on these weights' volatility before each past day, and for the next. One is normal."""
        return self._scale.path(through_fitted(weights, self.links.over(1).betas))

    @cached_property
    def _scale(self) -> PortfolioScale:
        return PortfolioScale(self.margins.with_default_filter(), self.next_day._of_fitted.covariance)

    def under(self, risk: BuiltRisk, tickers: Sequence[str] | None = None) -> BuiltRisk:
        """One model's own risk, which is of the fitted stocks, carried to all instruments or to those named."""
        links = self.links if tickers is None else self.links.among(tickers)
        if isinstance(risk, ClosedFormRisk):
            return links.closed_form(risk, self.settings.horizon)
        if links.is_identity:
            return risk
        return ScenarioRisk(links.tickers, risk.confidence, links.draw(risk.returns, self.settings.horizon, self.seed))

    def covariance_under(self, dependence: Dependence) -> Floats:
        """The instruments' covariance for one day, on one model's own correlations."""
        volatility = self.margins.volatility.to_numpy()
        return self.links.covariance(dependence.correlation.to_numpy() * np.outer(volatility, volatility), days=1)

    @cached_property
    def exposures(self) -> Exposures | None:
        """The betas to the drivers, or None if there are no drivers."""
        if self.drivers.columns.empty:
            return None
        indices = [series.moves.rename(name) for name, series in self.series.items() if name not in self.drivers]
        return Exposures(self.margins, self.links, self.drivers, next(iter(indices), None))

    @cached_property
    def annual_covariance(self) -> Floats:
        """What beta and tracking error are taken from, whatever the horizon."""
        margins = self.margins.with_default_filter()
        unscaled_links = replace(self.links, noise=self.links.noise / margins.volatility_scale[-1] ** 2)
        return unscaled_links.covariance(DAYS_A_YEAR * long_run_covariance(margins), DAYS_A_YEAR)

    def tracking_error(self, weights: Floats, benchmark: Floats) -> float:
        """The annual deviation of these weights' return less the benchmark's."""
        active = weights - benchmark
        return math.sqrt(max(float(active @ self.annual_covariance @ active), 0.0))

    def beta(self, weights: Floats, benchmark: Floats) -> float:
        """These weights' beta to the benchmark, on the annual covariance."""
        with_benchmark = self.annual_covariance @ benchmark
        return float(weights @ with_benchmark / (benchmark @ with_benchmark))

    @cached_property
    def _of_fitted(self) -> ClosedFormRisk:
        """The yardstick of the fitted stocks and series alone."""
        return yardstick(self.margins, self.settings)
