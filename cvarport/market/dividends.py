"""Adjusted closes, checked against the closes and dividends that they should come from."""

import math

import numpy as np
import pandas as pd

from cvarport.market.actions import Action
from cvarport.numerics.arrays import Floats

# Differences below this are rounding, or too small to move a risk figure.
TOLERANCE = 0.005
NEARBY_TRADES = 30
LEAST_DEVIATION = 0.004
UNUSUAL_DEVIATIONS = 3.0
EXTREME_DEVIATIONS = 6.0
LARGE_YIELD = 0.03
UNIT_SLIP = 100
MISDATED_TRADES = 10


def faulty_dividends(
    ticker: str, close: "pd.Series[float]", adjusted: "pd.Series[float]", paid: "pd.Series[float]"
) -> list[Action]:
    """An action for each day whose adjusted return is false, which turns it into the holder's true one."""
    both = (close > 0) & (adjusted > 0)
    dates = pd.DatetimeIndex(close.index[both][1:])
    price = close[both].to_numpy()
    plain = np.diff(np.log(price))
    vendors = np.diff(np.log(adjusted[both].to_numpy()))
    # A dividend dated on a day without a price belongs to the next trade.
    yields = np.diff(paid.fillna(0.0).cumsum()[both].to_numpy()) / price[:-1]
    actions = []
    for trade in np.flatnonzero((yields > 0) | (np.abs(vendors - plain) > TOLERANCE)).tolist():
        nearby = np.abs(plain[max(0, trade - NEARBY_TRADES) : trade + NEARBY_TRADES])
        deviation = max(LEAST_DEVIATION, 1.5 * float(np.median(nearby)))
        verdict = _true_return(plain[trade], vendors[trade], yields[trade], deviation)
        if verdict is None:
            continue
        true, fault = verdict
        actions.append(Action(ticker, dates[trade], math.exp(true - vendors[trade]), f"the vendor's {fault}"))
        fall = _misdated_fall(plain, yields, trade, deviation) if true == plain[trade] else None
        if fall is not None:
            note = f"the close fell by the dividend that the vendor dates {dates[trade]:%Y-%m-%d}"
            actions.append(Action(ticker, dates[fall], 1 / (1 - yields[trade]), note))
    return actions


def _with_dividend(plain: float, dividend_yield: float) -> float:
    """As vendors adjust: the earlier close is taken to have been lower by the dividend."""
    return plain - math.log1p(-dividend_yield) if dividend_yield < 1 else math.inf


def _true_return(plain: float, vendors: float, dividend_yield: float, deviation: float) -> tuple[float, str] | None:
    """The log return that the evidence supports, and the fault, if it is not the vendor's own."""
    total = _with_dividend(plain, dividend_yield)
    unusual = abs(vendors) > UNUSUAL_DEVIATIONS * deviation
    added = vendors - plain
    if unusual and abs(added) > LARGE_YIELD and abs(plain) < abs(added) / 2 and not abs(total) < abs(vendors) / 2:
        return plain, "adjustment is for a dividend that the close did not fall by"
    if not dividend_yield:
        return None
    if abs(vendors - total) > TOLERANCE + 0.15 * abs(total - plain) and abs(total) < abs(vendors):
        return total, "adjusted close contradicts its recorded dividend"
    slipped = _with_dividend(plain, UNIT_SLIP * dividend_yield)
    if vendors < -EXTREME_DEVIATIONS * deviation and abs(slipped) < min(UNUSUAL_DEVIATIONS * deviation, -vendors / 3):
        return slipped, "dividend is a hundredth of what the close fell by"
    return None


def _misdated_fall(plain: Floats, yields: Floats, trade: int, deviation: float) -> int | None:
    """A nearby day without a dividend of its own, on which the close fell by this one."""
    if not LARGE_YIELD < yields[trade] < 1:
        return None
    near = np.arange(max(0, trade - MISDATED_TRADES), min(plain.size, trade + MISDATED_TRADES + 1))
    size = -math.log1p(-yields[trade])
    misses = np.where(yields[near] == 0, np.abs(plain[near] + size), np.inf)
    fits = misses.min() < size / 3 and size > UNUSUAL_DEVIATIONS * deviation
    return int(near[misses.argmin()]) if fits else None
