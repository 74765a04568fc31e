"""Which of Yahoo's daily bars are finished, and when the next one will be."""

import datetime as dt

import pandas as pd

from cvarport.market.currencies import main_unit
from cvarport.market.exchange_rates import pair_of
from cvarport.market.exchanges import market_for
from cvarport.market.tickers import market_of

# A closing auction takes up to 15 minutes, and Yahoo's quotes are up to 20 behind.
SETTLING = pd.Timedelta(minutes=35)
# The local hour by which a market that is not known is taken to have closed.
LATEST_CLOSE = 18
# The trading day of futures and currencies ends at this hour in New York.
END_OF_DAY = 17


def time_now(zone: dt.tzinfo | None) -> pd.Timestamp:
    """The clock that all the rules on sessions read, so that a test can set it in one place."""
    return pd.Timestamp.now(zone)


def finished_at(day: pd.Timestamp, symbol: str, currency: str) -> pd.Timestamp:
    """When the bar of that day has its closing price. The `day` is midnight in the exchange's own time zone."""
    midnight = day.tz_localize(None)
    if symbol.endswith(("=F", "=X")):
        return (midnight + pd.Timedelta(hours=END_OF_DAY)).tz_localize("America/New_York")
    market = market_for(market_of(symbol), main_unit(currency)[0])
    if market:
        local = pd.Timedelta(hours=market.closing_hour) + _winter_offset(day)
    else:
        local = pd.Timedelta(hours=LATEST_CLOSE)
    return (midnight + local).tz_localize(day.tz, ambiguous=False, nonexistent="shift_forward") + SETTLING


def _winter_offset(day: pd.Timestamp) -> dt.timedelta:
    """How far the day's time zone is ahead of UTC outside summer time: in January or July, by its hemisphere."""
    return min(pd.Timestamp(day.year, month, 1, tz=day.tz).utcoffset() or pd.Timedelta(0) for month in (1, 7))


def is_past(time: pd.Timestamp) -> bool:
    """Whether a `time`, which must have a time zone, has come."""
    return time_now(dt.UTC) >= time


def next_finish(zone: dt.tzinfo | None, symbol: str, currency: str) -> pd.Timestamp:
    """When another bar may next be finished. The `zone` is the exchange's."""
    now = time_now(zone)
    finishes = (finished_at(now.normalize() + pd.DateOffset(days=days), symbol, currency) for days in (-1, 0, 1, 2))
    return next(finish for finish in finishes if finish > now)


def finished_bars(bars: pd.DataFrame, opens: "pd.Series[float]", symbol: str, currency: str) -> pd.DataFrame:
    """The bars whose markets have closed, dated by their own days, with no time zone."""
    now = time_now(pd.DatetimeIndex(bars.index).tz)
    last = pd.DatetimeIndex(bars.index).normalize().max() if len(bars) else now.normalize()
    is_finished = now >= finished_at(last, symbol, currency)
    if pair_of(symbol) and len(bars) and opens.iloc[-1] > 0:
        bars = _with_last_rate_settled(bars, float(opens.iloc[-1]), is_finished)
    elif not is_finished:
        bars = bars[bars.index < last]
    days = pd.DatetimeIndex(bars.index).tz_localize(None).normalize().as_unit("s").rename("Date")
    return bars.set_axis(days)[~days.duplicated(keep="last")]


def _with_last_rate_settled(bars: pd.DataFrame, last_open: float, is_finished: bool) -> pd.DataFrame:
    """A currency's past closes are its days' opens, but its last is the live rate. So that one is the next day's."""
    following = bars.tail(1).set_axis(bars.index[-1:] + pd.offsets.BDay())
    settled = bars.copy()
    settled.loc[bars.index[-1], ["close", "adjusted"]] = last_open
    return pd.concat([settled, following]) if is_finished else settled
