"""Series that are modelled but not held, such as an index or a commodity, on the stocks' own trading days."""

import calendar
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cvarport.errors import DataError
from cvarport.market.cleaning.clean import whole_history
from cvarport.market.cleaning.eligibility import RECENT_DAYS
from cvarport.market.cleaning.one_calendar import LEAST_LAGGED_CORRELATION
from cvarport.market.exchanges import SAME_HOURS
from cvarport.market.findings import Finding
from cvarport.market.instruments import currency_of_cash
from cvarport.market.prices import Prices
from cvarport.market.returns import Returns
from cvarport.market.tickers import currency_in_name

# The thresholds here are judgements. The fewest one-day returns that a series needs in the study's period.
FEWEST_SERIES_RETURNS = 100
# Of the days that a series spans, the least share with a return for just that day. A weekly series has none.
LEAST_DAILY_SHARE = 1 / 3
# To be misdated, an index must follow the stocks a day apart by this many standard errors, by
# `LEAST_LAGGED_CORRELATION`, and twice as well as on the same day.
INDEX_LAGGED_ERRORS = 5.0


@dataclass(frozen=True, eq=False)
class SydneySeries:
    """An index or a driver, on the stocks' trading days.

    `level` is the log of the last close up to each of the stocks' days, and NaN outside the series' own span.

    `is_fresh` marks the days that brought a new close, and `hour` is when it closes, in UTC. On the day after a
    holiday at home, `on_holidays` is the part of its move that it made on the holiday.
    """

    level: "pd.Series[float]"
    is_fresh: "pd.Series[bool]"
    findings: tuple[Finding, ...]
    hour: float
    on_holidays: "pd.Series[float]"

    @property
    def moves(self) -> "pd.Series[float]":
        """Log returns, which are zero on a day without a close and make it up on the next."""
        return self.level.diff()

    @property
    def one_day(self) -> "pd.Series[float]":
        """Only the log returns that span one day."""
        return self.moves.where(self.is_fresh & self.is_fresh.shift(fill_value=False))

    @property
    def last_day(self) -> pd.Timestamp:
        return pd.DatetimeIndex(self.level.index)[int(np.flatnonzero(self.is_fresh)[-1])]

    def beside(self, stocks: Returns, ticker: str) -> Returns:
        """The stocks' returns with its own as a last column."""
        log = self.moves.where(self.is_fresh).reindex(stocks.dates)
        span = log * 0 + np.where(self.one_day.reindex(stocks.dates).notna(), 1, 2)
        wider = stocks.widened([*stocks.tickers, ticker])
        return replace(
            wider,
            log=wider.log.assign(**{ticker: log}),
            span=wider.span.assign(**{ticker: span}),
            closing_hours={**stocks.closing_hours, ticker: self.hour},
            on_holidays=stocks.on_holidays.combine_first(self.on_holidays.to_frame(ticker)),
        )


def sydney_series(prices: Prices, ticker: str, days: pd.DatetimeIndex, window: pd.DatetimeIndex) -> SydneySeries:
    """One column of the prices as a series on the stocks' `days`.

    It is cleaned and converted as a stock is. Within the study's `window` it must be daily, and long enough.
    """
    close = prices.select([ticker]).close
    close = close[pd.DatetimeIndex(close.index).day_of_week < calendar.SATURDAY]
    if not (close.loc[: days[-1]] > 0).any(axis=None):
        raise DataError(f"There are no prices for {ticker} in {prices.source}.")
    history = whole_history(replace(prices, close=close, volume=None, traded=None), days[-1])
    level = history.log[ticker].fillna(0.0).cumsum()[history.price[ticker].notna()]
    findings = tuple(row for row in history.findings if row.ticker == ticker and row.date >= window[0])
    series = _on_days(level, days, findings, prices.hour_of(ticker))
    _require_enough_daily_returns(ticker, series, window)
    return series


def _on_days(
    level: "pd.Series[float]", days: pd.DatetimeIndex, findings: tuple[Finding, ...], hour: float
) -> SydneySeries:
    """A series' log `level`, which is on its own trading days, put on the stocks' `days`."""
    # For each of the stocks' days, `known` places the last close up to it, and `eve` the last one before it.
    known = level.index.searchsorted(days, side="right") - 1
    eve = level.index.searchsorted(days, side="left") - 1
    is_fresh = np.diff(known, prepend=-1) > 0
    is_spanned = (known >= 0) & (days <= days[is_fresh][-1])
    levels = level.to_numpy()
    traded_on_holiday = (eve[1:] > known[:-1]) & is_spanned[:-1]
    on_holidays = pd.Series(levels[eve[1:]] - levels[known[:-1]], days[1:])[traded_on_holiday]
    daily_level = pd.Series(levels[known], days).where(is_spanned)
    return SydneySeries(daily_level, pd.Series(is_fresh, days), findings, hour, on_holidays)


def _require_enough_daily_returns(ticker: str, series: SydneySeries, window: pd.DatetimeIndex) -> None:
    daily, spanned = series.one_day.reindex(window).count(), series.moves.reindex(window).count()
    if daily < LEAST_DAILY_SHARE * spanned:
        raise DataError(
            f"{ticker} is not a daily series: only {daily} of its {spanned} days in the study's period have a return "
            "for just that day."
        )
    if daily < FEWEST_SERIES_RETURNS:
        raise DataError(f"{ticker} has {daily} returns in the study's period, and {FEWEST_SERIES_RETURNS} are needed.")


def require_sound_index(ticker: str, index: SydneySeries, stocks: Returns, prices: Prices) -> None:
    """Refuse a benchmark that is stale, misdated or in no known currency, as it is compared day by day."""
    # One that ends early must still span half of the last year.
    recent = index.moves.reindex(stocks.dates[-RECENT_DAYS:])
    if recent.count() < recent.size / 2 and index.last_day < stocks.dates[-1]:
        raise DataError(
            f"The benchmark {ticker} ends on {index.last_day:%Y-%m-%d}, long before the stocks' last day, "
            f"{stocks.dates[-1]:%Y-%m-%d}. Renew its prices, or pass --end."
        )
    if ticker in prices.presumed and ticker in prices.hours and not currency_in_name(ticker):
        raise DataError(
            f"The benchmark {ticker} moves as if it closed in another time zone than the stocks, and nothing says "
            f"what currency it is in. Name that, as in --currencies {ticker}=USD, or correct its dates."
        )
    _require_true_dates(ticker, index, stocks, prices)


def _require_true_dates(ticker: str, index: SydneySeries, stocks: Returns, prices: Prices) -> None:
    """Refuse an index whose dates are a day out.

    Against the stocks of the market that closes nearest to it. Ranks, so that one wild day decides nothing.
    """
    hours = pd.Series({stock: prices.hour_of(stock) for stock in stocks.tickers if not currency_of_cash(stock)})
    nearest = hours.iloc[np.abs(hours - index.hour).argmin()]
    average = (stocks.one_day[hours.index[hours == nearest]].rank(pct=True) - 0.5).mean(axis=1)
    ranks = index.one_day.reindex(stocks.dates).rank()
    # By the days that the index is ahead of the stocks.
    correlations = {days: abs(ranks.corr(average.shift(-days))) for days in range(-2, 3)}
    # An index that closes later than the stocks leads their next day too, and an earlier one follows their last.
    beside = int(np.sign(index.hour - nearest)) if abs(index.hour - nearest) >= SAME_HOURS else 0
    first, last = sorted((0, beside))
    ahead = max((first - 1, last + 1), key=correlations.__getitem__)
    # Dates that are a day out move the link off one end of those days, and past the other.
    if ahead < 0:
        side, right = "after", correlations[last]
    else:
        side, right = "before", correlations[first]
    wrong = correlations[ahead]
    if wrong > max(2 * right, LEAST_LAGGED_CORRELATION, INDEX_LAGGED_ERRORS / np.sqrt(ranks.count())):
        raise DataError(
            f"The benchmark {ticker} moves a day {side} the stocks (a correlation of "
            f"{wrong:.2f}, against {right:.2f} when it should), so its dates are a day out, or it closes in another "
            f"time zone. Correct the dates, or name its currency, as in --currencies {ticker}=USD."
        )
