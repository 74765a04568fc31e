"""The fitted filters of all stocks, with their residuals and forecasts."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import special

from cvarport.errors import DataError, NumericalError
from cvarport.margins.clock import Clock
from cvarport.margins.distributions import Distribution, fit_distributions
from cvarport.margins.garch import GarchFit, fit_garch
from cvarport.margins.market_scale import LARGEST_STOCK_RESIDUAL, MarketPortfolio, square_path
from cvarport.margins.settings import MarginSettings
from cvarport.market.cleaning.eligibility import FRESH_DAYS
from cvarport.market.labels import by_ticker
from cvarport.market.returns import Returns
from cvarport.market.tickers import name_some
from cvarport.numerics.arrays import Floats
from cvarport.numerics.correlation import gap_correlation
from cvarport.numerics.gaps import Observed
from cvarport.numerics.threads import in_threads

# The window of the trailing variance: about a year.
TRAILING_RETURNS = 250
# No volatility model is fitted to fewer. The number is a judgement.
FEWEST_TO_FIT = 30
# The largest return that a filter sees, in deviations of the returns before it. It is a judgement: see `_limited`.
LARGEST_FILTERED_MOVE = 25.0
# GARCH's part in the blend of variances. Alone, it can fall to nearly nothing, and it makes portfolios trade more.
GARCH_SHARE = 0.5
# The days' weights in estimating dependence: `RECENT_SHARE` of the weight decays, with a half-life of so many days, or
# of so many for each stock if that is longer. A shorter memory follows change sooner, but is noisier.
HALF_LIFE = 120
HALF_LIFE_A_STOCK = 2
RECENT_SHARE = 0.75
# A light-tailed family gives an outlier a probability of 0 or 1, whose normal score is infinite.
LEAST_UNIFORM = 1e-7
# A suspended stock reopens with all the news since its last trade. This is the most days' worth that is counted, and
# the most volatility that it comes to. Both are judgements.
MOST_SILENT_DAYS = 21
LARGEST_VOLATILITY = 0.3
# No residual this large is seen in liquid stocks, but a Cauchy or a t with few degrees of freedom would draw them.
LARGEST_RESIDUAL = 25.0


class ForecastPaths(NamedTuple):
    """Forecasts of each stock's next return, (days + 1, stocks): row t is known before day t."""

    mean: Floats
    garch_variance: Floats
    trailing_variance: Floats


@dataclass(frozen=True, eq=False)
class Margins:
    """Each stock's fitted filter, with its residuals and forecasts.

    Attributes
    ----------
    tickers : list of str
    returns : Returns
        On one clock, if the stocks' markets close at different hours.
    fits : dict
        By ticker: ``mu, ar, ma, omega, alpha, beta, nu`` and ``loglik``, for daily returns as fractions.
    volatility, mean : Series
        The forecasts for the next day's log return, as fractions.
    residuals : DataFrame of shape (days, stocks)
        Each return less its mean, over its volatility; NaN in a gap.
    one_day_residuals : DataFrame of shape (days, stocks)
        The same, without returns that span several days, so that stocks can be compared.
    uniforms : DataFrame of shape (days, stocks)
        Those as pseudo-observations between 0 and 1.
    market_scale : array of shape (days + 1,)
        The multiple of every volatility before each day, and for the next. One is normal.
    day_weights : array of shape (days,)
        Each day's weight in estimating dependence: more for recent days, and one on average.
    """

    returns: Returns
    fits: dict[str, GarchFit]
    settings: MarginSettings
    fitted_days: int
    # The returns from close to close, and what put them on one clock.
    by_date: Returns
    clock: Clock | None
    # The stocks that have stopped trading. Each will reopen with all the news since.
    suspended: tuple[str, ...] = ()
    # What is fitted but is no stock, such as a future's index. It has no part in the market's scale.
    series: tuple[str, ...] = ()

    @property
    def tickers(self) -> list[str]:
        return self.returns.tickers

    @cached_property
    def trading_paths(self) -> ForecastPaths:
        """The forecasts for one day of trading, with no allowance for a suspension."""
        daily = self.returns.daily.to_numpy()
        paths = np.empty((3, len(daily) + 1, len(self.fits)))
        for column, fit in enumerate(self.fits.values()):
            paths[:, :, column] = _stock_paths(fit, daily[:, column], self.settings, self.fitted_days)
        return ForecastPaths(*paths)

    @cached_property
    def paths(self) -> ForecastPaths:
        """The same, but a suspended stock's next return has the variance of all the days since its last trade."""
        if not self.suspended:
            return self.trading_paths
        daily, paths = self.returns.daily.to_numpy(), np.array(self.trading_paths)
        for column in map(self.tickers.index, self.suspended):
            days = silent_days(daily[:, column])
            variances = paths[1:, -1, column]  # GARCH's and the trailing one, for the next day
            paths[1:, -1, column] = np.clip(days * variances, variances, LARGEST_VOLATILITY**2)
        return ForecastPaths(*paths)

    @cached_property
    def catch_up(self) -> Floats:
        """Each stock's variance on the next day, over that of one day of trading. It is one unless suspended."""
        if not (self.suspended and self.settings.uses_garch):
            return np.ones(len(self.fits))
        _, garch, trailing = self.trading_paths
        return np.asarray(self.own_variance[-1] / blended(garch[-1], trailing[-1], self.settings))

    @cached_property
    def parameters(self) -> dict[str, Floats]:
        """Each field of the fits, for all the stocks."""
        return dict(zip(GarchFit._fields, np.array(list(self.fits.values())).T, strict=True))

    @property
    def garch_share(self) -> float:
        return _garch_share(self.settings)

    @cached_property
    def own_variance(self) -> Floats:
        """Before the market's scale, shaped like `paths`."""
        return blended(self.paths.garch_variance, self.paths.trailing_variance, self.settings)

    @cached_property
    def own_residuals(self) -> Floats:
        return np.asarray((self.returns.one_day.to_numpy() - self.paths.mean[:-1]) / np.sqrt(self.own_variance[:-1]))

    @cached_property
    def limited_residuals(self) -> Observed:
        """What a portfolio's scale on volatility follows."""
        return Observed.of(np.clip(self.own_residuals, -LARGEST_STOCK_RESIDUAL, LARGEST_STOCK_RESIDUAL))

    @property
    def rescaled_residuals(self) -> Floats:
        """What each past day would have returned at today's volatility, over that: simple returns, less no mean."""
        standard = self.returns.one_day.to_numpy() / np.sqrt(self.own_variance[:-1])
        volatility = self.volatility.to_numpy() / self.volatility_scale[-1]
        return np.asarray(np.expm1(np.minimum(standard, LARGEST_RESIDUAL) * volatility) / volatility)

    @cached_property
    def observed_rescaled(self) -> Observed:
        return Observed.of(self.rescaled_residuals)

    @cached_property
    def market(self) -> MarketPortfolio:
        is_stock = ~np.isin(self.tickers, self.series)
        members = is_stock if is_stock.any() else ~is_stock
        return MarketPortfolio.fit(self.own_residuals[: self.fitted_days], members)

    @cached_property
    def market_scale(self) -> Floats:
        if self.settings.forecast == "static":
            return np.ones(len(self.own_variance))
        return np.sqrt(square_path(self.market.residual(self.own_residuals)))

    @property
    def follows_market(self) -> bool:
        """Whether the volatility forecasts move with the market scale."""
        return self.settings.forecast == "moving" and self.settings.uses_garch

    @property
    def volatility_scale(self) -> Floats:
        return self.market_scale if self.follows_market else np.ones(self.market_scale.size)

    @cached_property
    def variance_path(self) -> Floats:
        """The variance that residuals are standardised by, shaped like `paths`."""
        return self.own_variance * self.market_scale[:, None] ** 2

    @cached_property
    def day_weights(self) -> Floats:
        # More stocks have more correlations to estimate, and need a longer memory.
        return self._weights_with(max(HALF_LIFE, HALF_LIFE_A_STOCK * len(self.tickers)))

    @cached_property
    def yardstick_weights(self) -> Floats:
        """The same however many stocks there are, so that a book's figures do not depend on the others."""
        return self._weights_with(HALF_LIFE)

    def _weights_with(self, half_life: int) -> Floats:
        days = len(self.returns.dates)
        if self.settings.forecast == "static":
            return np.ones(days)
        return recency_weights(days, self.settings.half_life or half_life)

    @cached_property
    def score_correlation(self) -> Floats:
        """The normal scores' correlation, pair by pair, with the days weighted."""
        return gap_correlation(self.normal_scores, self.day_weights)

    @cached_property
    def yardstick_correlation(self) -> Floats:
        if np.array_equal(self.yardstick_weights, self.day_weights):
            return self.score_correlation
        return gap_correlation(self.normal_scores, self.yardstick_weights)

    @cached_property
    def residuals(self) -> pd.DataFrame:
        """Standardised residuals of every return."""
        values = (self.returns.daily.to_numpy() - self.paths.mean[:-1]) / np.sqrt(self.variance_path[:-1])
        return self._table(values)

    @cached_property
    def one_day_residuals(self) -> pd.DataFrame:
        """The residuals that can be compared across stocks."""
        return self._table(np.where(self.returns.span.to_numpy() == 1, self.residuals.to_numpy(), np.nan))

    @cached_property
    def volatility_path(self) -> Floats:
        """The forecasts that the settings ask for, shaped like `paths`. Sample ones stay as they were at the fit."""
        if self.settings.uses_garch:
            return np.sqrt(self.variance_path)
        sample = self.returns.daily.iloc[: self.fitted_days].std().to_numpy()
        volatility = sample if self.settings.volatility == "sample" else sample.mean()
        return np.broadcast_to(volatility, self.variance_path.shape)

    @cached_property
    def volatility(self) -> pd.Series:
        """The forecast for the next day."""
        return by_ticker(self.volatility_path[-1], self.tickers)

    @cached_property
    def mean(self) -> pd.Series:
        if self.settings.mean == "sample":
            return self.returns.log.sum() / self.returns.span.sum()
        if self.settings.mean == "arma":
            return pd.Series(self.paths.mean[-1], self.tickers)
        return pd.Series(0.0, self.tickers)

    @cached_property
    def uniforms(self) -> pd.DataFrame:
        """Pseudo-observations, the input of the copulas."""
        residuals = self.one_day_residuals
        if self.settings.transform == "ranks":
            return residuals.rank() / (residuals.count() + 1)
        nu = np.array([fit.nu for fit in self.fits.values()])
        return self._as_uniforms(special.stdtr(nu, residuals.to_numpy() * np.sqrt(nu / (nu - 2))))

    @cached_property
    def normal_scores(self) -> Floats:
        return np.asarray(special.ndtri(self.uniforms.to_numpy()))

    @cached_property
    def distributions(self) -> dict[str, list[Distribution]]:
        """The ten fits to each stock's residuals, best BIC first."""
        return dict(zip(self.tickers, fit_distributions(self.residuals.to_numpy()), strict=True))

    @cached_property
    def fitted_uniforms(self) -> pd.DataFrame:
        """Pseudo-observations through the CDF of each stock's best-fitting family."""
        columns = zip(self.distributions.values(), self.one_day_residuals.to_numpy().T, strict=True)
        return self._as_uniforms(np.column_stack([fits[0].cdf(residuals) for fits, residuals in columns]))

    def residuals_of(self, ticker: str) -> Floats:
        residuals = self.residuals[ticker].to_numpy()
        return residuals[~np.isnan(residuals)]

    def with_settings(self, settings: MarginSettings) -> Self:
        """The same fits under other settings."""
        same = all(getattr(settings, name) == getattr(self.settings, name) for name in MarginSettings.model_fields)
        return self if same else replace(self, settings=settings)

    def with_default_filter(self) -> Self:
        """As the yardstick has them: blend volatilities, zero means and ranks."""
        kept = self.settings.model_dump(include={"forecast", "half_life", "min_nu"})
        return self.with_settings(MarginSettings(**kept))

    def among(self, tickers: list[str]) -> Self:
        """The same fits of only these stocks, with a scale on volatility of their own. It cannot be advanced."""
        return replace(
            self,
            returns=self.returns.select(tickers),
            fits={ticker: self.fits[ticker] for ticker in tickers},
            by_date=self.by_date.select(tickers),
            clock=None,
            suspended=tuple(ticker for ticker in self.suspended if ticker in tickers),
        )

    def advance(self, later: Returns) -> Self:
        """Carry the filters forward without refitting.

        Parameters
        ----------
        later : Returns
            Matched by ticker. Only the days after the last one seen are used.

        Returns
        -------
        Margins
        """
        if missing := [ticker for ticker in self.tickers if ticker not in later.tickers]:
            raise DataError(f"The later returns must cover every stock, and have none for {name_some(missing)}.")
        later = later.select(self.tickers, first=self.returns.dates[-1] + pd.Timedelta(days=1))
        by_date = self.by_date.followed_by(later)
        returns = self.clock.synchronised(by_date) if self.clock else by_date
        return replace(self, returns=returns, by_date=by_date)

    def _as_uniforms(self, values: Floats) -> pd.DataFrame:
        return self._table(np.clip(values, LEAST_UNIFORM, 1 - LEAST_UNIFORM))

    def _table(self, values: Floats) -> pd.DataFrame:
        return pd.DataFrame(values, self.returns.dates, self.returns.log.columns)


def fit_margins(returns: Returns, settings: MarginSettings | None = None) -> Margins:
    """Fit an ARMA(1,1)-GARCH(1,1) with unit-variance Student-t innovations to each stock, by maximum likelihood.

    r[t] − μ = φ (r[t−1] − μ) + θ e[t−1] + e[t], where e[t] has the variance h[t] = ω + α e[t−1]² + β h[t−1].
    Unless ``forecast="static"``, a scale that follows the whole market then multiplies every volatility.

    Parameters
    ----------
    returns : Returns
    settings : MarginSettings, optional

    Returns
    -------
    Margins

    Examples
    --------
    >>> margins = cvarport.fit_margins(cvarport.clean_prices(cvarport.read_prices("data/prices.csv")))
    >>> margins.volatility.shape
    (8,)
    """
    return fit_in_threads(returns, settings or MarginSettings(), jobs=None)


def fit_in_threads(returns: Returns, settings: MarginSettings, jobs: int | None) -> Margins:
    """`fit_margins`, with the stocks shared among so many threads."""
    short = returns.log.columns[returns.log.count() < FEWEST_TO_FIT]
    if short.size:
        raise DataError(f"A volatility model needs {FEWEST_TO_FIT} returns, and {name_some(short)} has fewer.")
    clock = Clock.fit(returns)
    fitted = clock.synchronised(returns) if clock else returns
    daily = dict(zip(fitted.tickers, fitted.daily.to_numpy().T, strict=True))
    stock_fits = in_threads(lambda ticker: _fit_stock(ticker, daily[ticker], settings), fitted.tickers, jobs)
    fits = dict(zip(fitted.tickers, stock_fits, strict=True))
    suspended = tuple(returns.price.columns[returns.price.tail(FRESH_DAYS).isna().all()])
    return Margins(fitted, fits, settings, len(returns.dates), returns, clock, suspended)


def recency_weights(days: int, half_life: int) -> Floats:
    """Each day's weight, oldest first and one on average. Part of it decays, and the rest is spread evenly."""
    decay = 0.5 ** (np.arange(days)[::-1] / half_life)
    return np.asarray(RECENT_SHARE * decay / decay.mean() + 1 - RECENT_SHARE)


def silent_days(daily: Floats) -> int:
    """The days of news in a stock's next return, from its prices or returns, which are NaN on days with no trade.

    It is one if the stock traded on the last day, or never has.
    """
    traded = np.flatnonzero(~np.isnan(daily))
    if not traded.size:
        return 1
    return min(daily.size - int(traded[-1]), MOST_SILENT_DAYS)


def volatility_alone(ticker: str, daily: Floats, settings: MarginSettings) -> float:
    """One stock's forecast from these returns, with NaN for gaps, before the market's scale."""
    if not settings.uses_garch:
        return float(np.nanstd(daily, ddof=1))
    _, garch, trailing = _stock_paths(_fit_stock(ticker, daily, settings), daily, settings, daily.size)
    return float(np.sqrt(blended(garch, trailing, settings)[-1]))


def blended(garch_variance: Floats, trailing_variance: Floats, settings: MarginSettings) -> Floats:
    """The variance that the settings ask for: GARCH's, or its blend with the trailing one."""
    share = _garch_share(settings)
    return share * garch_variance + (1 - share) * trailing_variance


def _garch_share(settings: MarginSettings) -> float:
    return GARCH_SHARE if settings.volatility == "blend" else 1.0


def _fit_stock(ticker: str, daily: Floats, settings: MarginSettings) -> GarchFit:
    values = daily[~np.isnan(daily)]
    try:
        return fit_garch(_limited(values, settings, values.size), settings.min_nu)
    except NumericalError as error:
        raise NumericalError(f"The volatility model of {ticker} could not be fitted: {error}.") from None


def _stock_paths(fit: GarchFit, daily: Floats, settings: MarginSettings, fitted_days: int) -> Floats:
    """One stock's three `ForecastPaths`, (3, days + 1)."""
    seen = ~np.isnan(daily)
    fitted = int(seen[:fitted_days].sum())
    values = _limited(daily[seen], settings, fitted)
    trailing = _trailing_variance(values, min(TRAILING_RETURNS, fitted))
    mean, variance = fit.filter(values)
    # A forecast stands through a gap, so each day takes the one that follows the returns seen before it.
    returns_before = np.append(0, seen.cumsum())
    return np.array([mean, variance, trailing])[:, returns_before]


def _limited(values: Floats, settings: MarginSettings, fitted: int) -> Floats:
    """The returns as the filters see them. A demerger that cleaning missed must not rule a year's volatility."""
    if settings.forecast == "static":
        return values
    limit = LARGEST_FILTERED_MOVE * np.sqrt(_trailing_variance(values, min(TRAILING_RETURNS, fitted))[:-1])
    return np.where(limit > 0, np.clip(values, -limit, limit), values)


def _trailing_variance(values: Floats, window: int) -> Floats:
    """The variance of the `window` returns before each one. The first have no such past, and share their own."""
    sums = np.cumsum(np.append(0.0, values))
    squares = np.cumsum(np.append(0.0, values**2))
    sums = sums[window:] - sums[:-window]
    squares = squares[window:] - squares[:-window]
    variance = np.maximum(squares - sums**2 / window, 0.0) / (window - 1)
    return np.append(np.full(window, variance[0]), variance)
