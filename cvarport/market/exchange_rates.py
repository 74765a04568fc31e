"""Exchange rates: which columns of prices are rates, and what any currency is worth in another on each day."""

import re
from collections.abc import Iterable
from functools import lru_cache, reduce

import numpy as np
import pandas as pd

from cvarport.errors import DataError
from cvarport.market.currencies import CURRENCIES, HOME
from cvarport.numerics.arrays import Mask

_PAIR = re.compile(r"([A-Z]{3})[ /._-]?([A-Z]{3})(?:=X?| CURNCY)?")
_PER = re.compile(r"([A-Z]{3}) PER ([A-Z]{3})")
# Yahoo's CAD=X is for one US dollar. The Reserve Bank's FXRUSD and A$1=USD are for one Australian.
_FOR_ONE = {"USD": re.compile(r"([A-Z]{3})=X"), HOME: re.compile(r"(?:FXR|A\$ ?1 ?= ?)([A-Z]{3})")}
# The market quotes these in US dollars, and all others for one US dollar.
_QUOTED_IN_DOLLARS = ("AUD", "EUR", "GBP", "NZD")
# From this day on, Yahoo's close of a currency is that day's open, which is the rate at New York's close before it.
# The day is that on which AUDUSD=X parts from the FXA fund.
YAHOO_LATE_FROM = pd.Timestamp("2010-08-03")
# The next three are judgements. A rate is carried forward for no longer than this.
LONGEST_CARRY = pd.Timedelta(days=10)
# A rate this far, in logs, from the median of the days around it is a bad tick.
LARGEST_SPIKE = 0.15
SPIKE_WINDOW_DAYS = 5
# The fewest and most US dollars that each currency has been worth since the Australian dollar floated, rounded outward.
FLOATED = pd.Timestamp("1983-12-12")
_DOLLAR_RANGES = {
    "USD": (1.0, 1.0),
    "AUD": (0.45, 1.15),
    "CAD": (0.6, 1.15),
    "EUR": (0.6, 1.65),
    "GBP": (1.0, 2.2),
    "NZD": (0.35, 0.95),
    "SGD": (0.4, 0.9),
    "HKD": (0.12, 0.14),
    "CNY": (0.1, 0.55),
    "ZAR": (0.04, 0.9),
    "JPY": (0.003, 0.014),
}


@lru_cache(maxsize=100_000)
def pair_of(ticker: str) -> tuple[str, str] | None:
    """If it is a rate: the currency of which it prices one unit, and the currency of that price."""
    readings = []
    if match := _PAIR.fullmatch(ticker):
        readings.append((match[1], match[2]))
    if match := _PER.fullmatch(ticker):
        readings.append((match[2], match[1]))
    for unit, pattern in _FOR_ONE.items():
        if match := pattern.fullmatch(ticker):
            readings.append((unit, match[1]))
    return next((both for both in readings if len(CURRENCIES.intersection(both)) == 2), None)


def name_of_rate(ticker: str) -> str:
    """Our name for the rate that a ticker is, such as ``AUD/USD``. Empty if it is no rate."""
    return "/".join(pair_of(ticker) or ())


def is_reserve_banks(ticker: str) -> bool:
    """Whether it is one of the Reserve Bank's rates, which are those of four o'clock in Sydney."""
    return bool(_FOR_ONE[HOME].fullmatch(ticker))


def redated(rates: "pd.Series[float]", days: int, chosen: Mask) -> "pd.Series[float]":
    """With the `chosen` rates dated so many weekdays later. Where two then share a day, the later one stands."""
    dates = pd.DatetimeIndex(rates.index)
    moved = rates.set_axis(dates.where(~chosen, dates + pd.offsets.BDay(days)).as_unit(dates.unit)).dropna()
    return moved[~moved.index.duplicated(keep="last")].sort_index()


def yahoo_rates(currencies: Iterable[str]) -> list[str]:
    """The symbols that join these currencies, through the US dollar."""
    wanted = set(currencies)
    if len(wanted) < 2:
        return []
    return [_dollar_symbol(currency) for currency in sorted(wanted - {"USD"})]


def _dollar_symbol(currency: str) -> str:
    """Yahoo's symbol for a currency's rate against the US dollar."""
    return f"{currency}USD=X" if currency in _QUOTED_IN_DOLLARS else f"{currency}=X"


def rates_among(close: pd.DataFrame) -> pd.DataFrame | None:
    """The columns that are rates, each under a name such as ``AUD/USD``. Of two for one pair, the first fills first."""
    by_pair: dict[str, pd.Series[float]] = {}
    for ticker in close.columns:
        name = name_of_rate(ticker)
        if name:
            rates = close[ticker].where(close[ticker] > 0)
            by_pair[name] = by_pair.get(name, rates).fillna(rates)
    return pd.DataFrame(by_pair).dropna(how="all") if by_pair else None


def require_upright(rates: pd.DataFrame) -> None:
    """Refuse a rate that is upside down, judging by its level.

    The sign of a rate's link with the stocks is no guide, as gold miners and exporters can gain when it falls.
    """
    for name, level in rates.loc[FLOATED:].median().items():
        unit, quote = str(name).split("/")
        if unit not in _DOLLAR_RANGES or quote not in _DOLLAR_RANGES:
            continue
        lowest, highest = np.divide(_DOLLAR_RANGES[unit], _DOLLAR_RANGES[quote][::-1])
        if lowest <= 1 / level <= highest and not lowest <= level <= highest:
            raise DataError(
                f"The rate {name} is about {level:.4g}, and one {unit} has not been worth that in {quote} since "
                f"{FLOATED.year}, so it is upside down. Head it {quote}/{unit}, or pass "
                f'--headings "HEADING={quote}/{unit}".'
            )


def value_in(base: str, currency: str, rates: pd.DataFrame | None) -> "pd.Series[float] | None":
    """One `currency` in the `base`, on the days that have a rate: either way up, or through a third currency."""
    if rates is None:
        return None
    direct = _quoted(base, currency, rates)
    if direct is not None:
        return direct
    for third in dict.fromkeys(["USD", *"/".join(rates.columns).split("/")]):
        first, second = _quoted(third, currency, rates), _quoted(base, third, rates)
        if first is not None and second is not None:
            days = pd.DatetimeIndex(first.index.union(second.index))
            return (rates_on(first, days) * rates_on(second, days)).dropna()
    return None


def rates_on(rates: "pd.Series[float]", days: pd.DatetimeIndex) -> "pd.Series[float]":
    """The last rate up to each day, or NaN if that is too old."""
    return rates.reindex(days, method="ffill", tolerance=LONGEST_CARRY)


def _quoted(base: str, currency: str, rates: pd.DataFrame) -> "pd.Series[float] | None":
    """One `currency` in the `base`, from their own pair either way up, without bad ticks."""
    powers = {f"{currency}/{base}": 1, f"{base}/{currency}": -1}
    ways = [rates[name].dropna() ** power for name, power in powers.items() if name in rates and rates[name].count()]
    if not ways:
        return None
    values = reduce(pd.Series.combine_first, ways)
    neighbours = values.rolling(SPIKE_WINDOW_DAYS, center=True, min_periods=1).median()
    return values.where(np.abs(np.log(values / neighbours)) < LARGEST_SPIKE).dropna()
