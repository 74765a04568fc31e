"""Adjusted closes, made from closes and dividends or checked against them."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cvarport.market.actions import Action
from cvarport.numerics.arrays import Floats, Ints

# Differences below this are rounding, or too small to move a risk figure.
LEAST_DIFFERENCE = 0.005
# Vendors' formulas and exchange rates differ by up to this share of a dividend.
FORMULA_SHARE = 0.15
# How far an exchange rate strays from its median over the years, and the most that one main currency buys of another.
RATES_RANGE = 1.6
LIKELY_RATE = 2.2
# The thresholds from here on are judgements, between missing a vendor's fault and overruling a real move. A stock's
# deviation is taken over this many trades each side, and is no less than the floor.
NEARBY_TRADES = 30
LEAST_DEVIATION = 0.004
# A normal law's standard deviation is about this many times its median absolute value.
DEVIATION_OVER_MEDIAN = 1.5
# The sizes of a move, in those deviations.
CLEAR_DEVIATIONS = 2.0
UNUSUAL_DEVIATIONS = 3.0
EXTREME_DEVIATIONS = 6.0
# Only a dividend above this share of the price is checked for a fall that is missing or on another day.
LARGE_YIELD = 0.03
# Dollars mistaken for cents.
UNIT_SLIP = 100
# How many trades from its date a dividend's fall is looked for: with an extreme adjusted return, and without.
MISDATED_TRADES = 10
ADJACENT_TRADES = 3
# Two dividends within this share of each other may be one that was recorded twice.
SAME_AMOUNT = 0.03
# The fewest ex-dates that can show that both columns are adjusted.
FEWEST_TO_POOL = 3
# Closes fall by all of a dividend or, if they are adjusted, by none of it. This is halfway.
LEAST_FALL_SHARE = 0.5
# As log odds. One ex-date can settle whether the closes fall by their dividends, but cannot outweigh many others.
CONVINCING = math.log(100)
MOST_FROM_ONE = 6.0

# The true log return and the fault, by trade.
Repairs = dict[int, tuple[float, str]]


@dataclass(frozen=True, eq=False)
class VendorReturns:
    """By trade: the log returns of the close and of the vendor's adjusted close, and the dividend recorded."""

    dates: pd.DatetimeIndex
    plain: Floats
    vendors: Floats
    amounts: Floats
    yields: Floats

    @property
    def ex_dates(self) -> Ints:
        """The trades with a dividend that is less than the price."""
        return np.flatnonzero((self.yields > 0) & (self.yields < 1))

    def deviation(self, trade: int) -> float:
        """A robust standard deviation of the log returns around a trade."""
        nearby = np.abs(self.plain[max(0, trade - NEARBY_TRADES) : trade + NEARBY_TRADES])
        return max(LEAST_DEVIATION, DEVIATION_OVER_MEDIAN * float(np.median(nearby)))

    def added(self, trades: int | Ints) -> Floats:
        """What the vendor's adjustment adds to the return."""
        return np.asarray(self.vendors[trades] - self.plain[trades])

    def near(self, trade: int) -> Ints:
        """The other trades that a dividend of this one's date could belong to."""
        trades = np.arange(max(0, trade - MISDATED_TRADES), min(self.plain.size, trade + MISDATED_TRADES + 1))
        return np.asarray(trades[trades != trade])


def faulty_dividends(
    ticker: str, close: "pd.Series[float]", adjusted: "pd.Series[float]", paid: "pd.Series[float]"
) -> list[Action]:
    """An action for each day whose adjusted return is false, which turns it into the holder's true one."""
    history = _history(close, adjusted, paid)
    if _closes_allow_for_dividends(history):
        return []
    repairs: Repairs = {}
    is_adjusted = np.abs(history.vendors - history.plain) > LEAST_DIFFERENCE
    for trade in np.flatnonzero((history.amounts > 0) | is_adjusted).tolist():
        if _is_second_record(history, trade):
            if history.added(trade) > LEAST_DIFFERENCE:
                repairs[trade] = (history.plain[trade], "the vendor's dividend was recorded twice")
        else:
            repairs |= _without_a_fall(history, trade) or _against_its_record(history, trade)
    return [
        Action(ticker, history.dates[trade], math.exp(true - history.vendors[trade]), fault)
        for trade, (true, fault) in repairs.items()
    ]


def evidence_of_falls(close: "pd.Series[float]", paid: "pd.Series[float]") -> float:
    """The log odds that the closes fall by their dividends, against that they already allow for them."""
    history = _history(close, close, paid)
    trades = history.ex_dates
    deviations = np.array([history.deviation(trade) for trade in trades.tolist()])
    sizes = -np.log1p(-history.yields[trades]) / deviations
    # A crash on an ex-date says little about the dividend.
    falls = np.clip(-history.plain[trades] / deviations, -CLEAR_DEVIATIONS, sizes + CLEAR_DEVIATIONS)
    return float(np.clip(sizes * (falls - sizes / 2), -MOST_FROM_ONE, MOST_FROM_ONE).sum())


def with_dividends(close: "pd.Series[float]", paid: "pd.Series[float]") -> "pd.Series[float]":
    """Closes adjusted as vendors do it: the last stands, and each dividend lowers all those before it."""
    history = _history(close, close, paid)
    trades = history.ex_dates
    kept = pd.Series(1 - history.yields[trades], history.dates[trades]).reindex(close.index, fill_value=1.0)
    return close * kept[::-1].cumprod()[::-1].shift(-1, fill_value=1.0)


def _history(close: "pd.Series[float]", adjusted: "pd.Series[float]", paid: "pd.Series[float]") -> VendorReturns:
    both = (close > 0) & (adjusted > 0)
    price = close[both].to_numpy()
    # A dividend dated on a day without a price belongs to the next trade.
    amounts = np.diff(paid.fillna(0.0).cumsum()[both].to_numpy())
    plain, vendors = np.diff(np.log(price)), np.diff(np.log(adjusted[both].to_numpy()))
    return VendorReturns(pd.DatetimeIndex(close.index[both][1:]), plain, vendors, amounts, amounts / price[:-1])


def _size(dividend_yield: float) -> float:
    """What a dividend adds to a log return, as vendors adjust: the earlier close is taken to be lower by it."""
    return -math.log1p(-dividend_yield) if dividend_yield < 1 else math.inf


def _closes_allow_for_dividends(history: VendorReturns) -> bool:
    """Both columns are adjusted if they move alike on every ex-date, and on the whole do not fall by the dividends."""
    trades = history.ex_dates
    if trades.size < FEWEST_TO_POOL or (np.abs(history.added(trades)) > LEAST_DIFFERENCE).any():
        return False
    deviations = np.array([history.deviation(trade) for trade in trades.tolist()])
    sizes = -np.log1p(-history.yields[trades]) / deviations
    # The least-squares share of a dividend that the close falls by.
    share = -(sizes * history.plain[trades] / deviations).sum() / (sizes**2).sum()
    return bool(share < LEAST_FALL_SHARE)


def _is_second_record(history: VendorReturns, trade: int) -> bool:
    """Of a lone pair of like dividends, the one that was not applied or that the close fell less by."""
    near = history.near(trade)
    others = near[history.amounts[near] > 0]
    if others.size != 1 or not history.amounts[trade] > 0:
        return False
    other = int(others[0])
    if all(abs(figures[other] / figures[trade] - 1) > SAME_AMOUNT for figures in (history.amounts, history.yields)):
        return False
    least_fall = max(_size(history.yields[trade]) / 2, CLEAR_DEVIATIONS * history.deviation(trade))
    if max(history.plain[trade], history.plain[other]) < -least_fall:
        return False
    return _doubt(history, trade) > _doubt(history, other)


def _doubt(history: VendorReturns, trade: int) -> tuple[bool, float, int]:
    """Ranks a record as the false one: first if it was not applied, then by the smaller fall, then as the later."""
    return bool(history.added(trade) < LEAST_DIFFERENCE), history.plain[trade], trade


def _without_a_fall(history: VendorReturns, trade: int) -> Repairs:
    """An adjustment for a dividend that the close did not fall by, or fell by on another day.

    A stock can rise on its ex-date, so it takes an extreme adjusted return, or the fall on a day close by.
    """
    plain, vendors = history.plain[trade], history.vendors[trade]
    added = abs(vendors - plain)
    deviations = abs(vendors) / history.deviation(trade)
    total = plain + _size(history.yields[trade])
    is_small = added < max(LARGE_YIELD, 2 * abs(plain))
    record_explains_it = abs(total) < abs(vendors) / 2
    if deviations < UNUSUAL_DEVIATIONS or is_small or record_explains_it:
        return {}
    undone = {trade: (plain, "the vendor's adjustment is for a dividend that the close did not fall by")}
    is_extreme = deviations > EXTREME_DEVIATIONS
    most_trades = MISDATED_TRADES if is_extreme else ADJACENT_TRADES
    fall = _misdated_fall(history, trade, most_trades)
    if fall is None:
        return undone if is_extreme and abs(plain) < added / 3 else {}
    note = f"the close fell by the dividend that the vendor dates {history.dates[trade]:%Y-%m-%d}"
    return undone | {fall: (history.vendors[fall] + _size(history.yields[trade]), note)}


def _misdated_fall(history: VendorReturns, trade: int, most_trades: int) -> int | None:
    """A nearby day without a dividend of its own, on which the close fell by about this one."""
    size = _size(history.yields[trade])
    if not LARGE_YIELD < size < math.inf:
        return None
    near = history.near(trade)
    fell = history.plain[near] < -UNUSUAL_DEVIATIONS * history.deviation(trade)
    near = near[fell & (history.yields[near] == 0) & (np.abs(near - trade) <= most_trades)]
    misses = np.abs(history.plain[near] + size)
    fits = misses < np.where(np.abs(near - trade) <= ADJACENT_TRADES, size / 2, size / 3)
    return int(near[fits][misses[fits].argmin()]) if fits.any() else None


def _against_its_record(history: VendorReturns, trade: int) -> Repairs:
    """An adjustment that is not the recorded dividend's, or a record that is a hundredth of the fall."""
    if not history.yields[trade]:
        return {}
    plain, vendors = history.plain[trade], history.vendors[trade]
    size = _size(history.yields[trade])
    total = plain + size
    deviation = history.deviation(trade)
    if abs(vendors - total) > LEAST_DIFFERENCE + FORMULA_SHARE * size:
        is_unapplied = abs(vendors - plain) < FORMULA_SHARE * size
        is_explained = _is_applied_nearby(history, trade) if is_unapplied else _is_in_another_currency(history, trade)
        if is_explained:
            return {}
        if abs(total) < abs(vendors) or (is_unapplied and abs(total) < EXTREME_DEVIATIONS * deviation):
            return {trade: (total, "the vendor's adjusted close contradicts its recorded dividend")}
    slipped = plain + _size(UNIT_SLIP * history.yields[trade])
    if vendors < -EXTREME_DEVIATIONS * deviation and abs(slipped) < min(UNUSUAL_DEVIATIONS * deviation, -vendors / 3):
        return {trade: (slipped, "the vendor's dividend is a hundredth of what the close fell by")}
    return {}


def _is_in_another_currency(history: VendorReturns, trade: int) -> bool:
    """A vendor may record a dividend as it was declared, and adjust for it as converted.

    Its other adjustments are then about the same multiple of their records. A lone one must be a likely rate away.
    """
    trades = history.ex_dates
    multiples = history.added(trades) / -np.log1p(-history.yields[trades])
    multiple = float(history.added(trade)) / _size(history.yields[trade])
    others = multiples[trades != trade]
    usual = float(np.median(others)) if others.size else 1.0
    if abs(usual - 1) > FORMULA_SHARE and usual > 0:
        return 1 / RATES_RANGE < multiple / usual < RATES_RANGE
    is_ordinary = abs(history.vendors[trade]) < UNUSUAL_DEVIATIONS * history.deviation(trade)
    return bool(is_ordinary and 1 / LIKELY_RATE < multiple < LIKELY_RATE)


def _is_applied_nearby(history: VendorReturns, trade: int) -> bool:
    near = history.near(trade)
    size = _size(history.yields[trade])
    return bool((np.abs(history.added(near[history.yields[near] == 0]) - size) < size / 3).any())
