"""Faults in a vendor's own adjustments, turned into actions so that they are listed and saved with a study."""

from dataclasses import replace
from typing import cast

import numpy as np
import pandas as pd

from cvarport.market.actions import Action, override
from cvarport.market.dividends import CONVINCING, evidence_of_falls, faulty_dividends, with_dividends
from cvarport.market.prices import Prices
from cvarport.market.tickers import name_some

# The thresholds here are judgements. A step is looked for this many trades each side of a large split. A smaller split
# is checked only on its own day, and one under the smallest not at all.
SPLIT_SEARCH_TRADES = 10
SMALLEST_SPLIT = 1.15
LARGE_SPLIT = 1.45
# A day drifts if its adjusted log return misses the rebuilt one by over this. Sound closes drift on few of their days.
ADJUSTMENT_TOLERANCE = 0.002
DRIFTING_SHARE = 0.05
# A real move of over five times is so rare that near a split it is the split, with a real move of up to this on top.
RARE_MOVE = 5.0
MOVE_WITH_SPLIT = 2.5
# A crash can be of a small split's size, so away from its date such a step must be nearer that size.
LARGEST_CRASH = 3.0
# How far a step may miss the split's size, in logs: as a loose share of it, which has a cap, and as a tight one.
LOOSE_MISS_SHARE = 0.3
LARGEST_MISS = 0.4
TIGHT_MISS_SHARE = 0.15


def faulty_splits(close: pd.DataFrame, splits: pd.DataFrame) -> tuple[Action, ...]:
    """An action for each step in the adjusted closes at a recorded split, where they should pass through smoothly.

    A step of the split's own size means that it was applied twice or not at all, sometimes a few days off its date.
    """
    actions = []
    for row, column in np.argwhere((splits > 0).to_numpy()):
        ticker = splits.columns[column]
        date = splits.index[row]
        ratio = float(splits.to_numpy()[row, column])
        for day, move in _steps_at_split(close[ticker], date, ratio).items():
            fault = "applied twice" if move * np.log(ratio) > 0 else "not applied"
            note = f"the vendor's split of {ratio:.4g} on {date:%Y-%m-%d} was {fault}"
            correction = max(ratio, 1 / ratio) ** -float(np.sign(move))
            actions.append(Action(ticker, cast(pd.Timestamp, day), correction, note))
    return tuple(actions)


def _steps_at_split(close: "pd.Series[float]", date: pd.Timestamp, ratio: float) -> "pd.Series[float]":
    """The log moves of one stock's adjusted closes, on or near the date of a split, that are of the split's size."""
    size = abs(np.log(ratio))
    moves = pd.Series(np.log(close[close > 0])).diff().dropna()
    if size < np.log(SMALLEST_SPLIT):
        return moves.iloc[:0]
    at = moves.index.searchsorted(date)
    # A small split looks like an ordinary move, so it is believed only on its own day.
    either_side = SPLIT_SEARCH_TRADES if size > np.log(LARGE_SPLIT) else 0
    near = moves.iloc[max(0, at - either_side) : at + either_side + 1]
    on_its_day = near.index.isin(moves.index[at : at + 1])
    misses = (near.abs() - size).abs()
    is_beyond_crash = size > np.log(LARGEST_CRASH)
    loose_miss, tight_miss = min(LOOSE_MISS_SHARE * size, LARGEST_MISS), TIGHT_MISS_SHARE * size
    steps: pd.Series[bool] = misses < np.where(on_its_day | is_beyond_crash, loose_miss, tight_miss)
    if either_side:
        is_rare = near.abs() > np.log(RARE_MOVE)
        steps |= (misses < np.log(MOVE_WITH_SPLIT)) & (is_rare | (on_its_day & (near.abs() > size)))
    # A few bars left at the other scale begin and end with opposite steps, and one may hide a real move too.
    for sign in (-1, 1):
        if (steps & (near * sign > 0)).any():
            steps |= (near * sign < -size / 2) & (misses < size / 2) & is_beyond_crash
    return near[steps]


def with_vendor_faults_ruled(prices: Prices, dividends: pd.DataFrame | None, splits: pd.DataFrame | None) -> Prices:
    """Check the prices against the dividends and splits that came with them, in tables of the same shape."""
    prices = _with_sound_closes(prices, dividends)
    if dividends is not None:
        prices = _with_dividends_added(prices, dividends)
    actions: list[Action] = []
    if dividends is not None and prices.traded is not None:
        for ticker in prices.traded.columns[prices.traded.notna().any()]:
            actions += faulty_dividends(ticker, prices.traded[ticker], prices.close[ticker], dividends[ticker])
    recorded: tuple[Action, ...] = ()
    if splits is not None:
        actions += faulty_splits(prices.close, splits)
        ratios = splits.to_numpy()
        recorded = tuple(
            Action(splits.columns[column], splits.index[row], float(ratios[row, column]))
            for row, column in np.argwhere((ratios > 0) & (ratios != 1)).tolist()
        )
    return replace(prices, actions=override(prices.actions, actions), splits=recorded)


def _with_dividends_added(prices: Prices, dividends: pd.DataFrame) -> Prices:
    """Add the dividends to closes that fall by them.

    For stocks with one close only, which may or may not allow for them: yfinance's does, under the same heading.
    """
    traded = prices.close * np.nan if prices.traded is None else prices.traded
    paying = prices.close.columns[(dividends.reindex_like(prices.close) > 0).any() & traded.isna().all()]
    by_stock = [evidence_of_falls(prices.close[ticker], dividends[ticker]) for ticker in paying]
    log_odds = pd.Series(by_stock, paying, float)
    # A stock whose own ex-dates do not settle it goes with the rest, unless they are of both kinds.
    is_mixed = log_odds.max() > CONVINCING and log_odds.min() < -CONVINCING
    pooled = 0.0 if is_mixed else log_odds.sum()
    evidence = log_odds.where(log_odds.abs() > CONVINCING, pooled)
    falling, unclear = paying[evidence > CONVINCING], paying[evidence.abs() <= CONVINCING]
    notes = []
    if falling.size:
        close, traded = prices.close.copy(), traded.copy()
        for ticker in falling:
            close[ticker], traded[ticker] = with_dividends(close[ticker], dividends[ticker]), close[ticker]
        prices = replace(prices, close=close, traded=traded)
        notes.append(f"The closes of {name_some(falling)} fall by their dividends, which are added to the returns.")
    if unclear.size:
        notes.append(
            f"The dividends of {name_some(unclear)} are not added to the returns: the ex-dates do not show whether "
            "the closes already allow for them. Give adjusted closes too, or a longer history."
        )
    return replace(prices, notes=(*prices.notes, *notes))


def _with_sound_closes(prices: Prices, dividends: pd.DataFrame | None) -> Prices:
    """Rebuild the adjusted closes that go negative."""
    unsound = prices.close.columns[(prices.close < 0).any()]
    if unsound.empty:
        return prices
    close = prices.close.replace(-np.inf, np.nan)
    actions = []
    traded = close * np.nan if prices.traded is None else prices.traded
    for ticker in unsound:
        paid = None if dividends is None else dividends[ticker]
        close[ticker], repair = _sound_closes(ticker, prices.close[ticker], traded[ticker], paid)
        actions += repair
    names = name_some(action.ticker for action in actions)
    notes = (f"The adjusted closes of {names} go negative and were rebuilt.",) if actions else ()
    return replace(prices, close=close, actions=(*prices.actions, *actions), notes=prices.notes + notes)


def _sound_closes(
    ticker: str, adjusted: "pd.Series[float]", traded: "pd.Series[float]", dividends: "pd.Series[float] | None"
) -> tuple["pd.Series[float]", list[Action]]:
    """The vendor's adjusted closes or, where they are unsound, new ones from its closes and dividends.

    Negative adjusted closes come from subtracting dividends, which also inflates the moves that stay positive.
    A lone negative value among sound ones is left for cleaning to blank. Minus infinity is the vendor's overflow.
    """
    overflowed = np.isneginf(adjusted)
    close = traded[traded > 0]
    negative = close.index[adjusted[close.index] <= 0]
    if negative.empty:
        return adjusted.mask(overflowed), []
    paid: float | pd.Series[float] = 0.0
    if dividends is not None:
        # A dividend on a day with no trade counts at the next trade.
        paid = dividends.fillna(0).cumsum()[close.index].diff().fillna(0)
    growth = (1 + paid / close).cumprod()
    rebuilt = (close * growth / growth.iloc[-1]).reindex(adjusted.index)
    scale = adjusted.where(adjusted > 0) / rebuilt
    drift = np.abs(np.diff(np.log(scale.dropna().to_numpy())))
    which = "all"
    if drift.size and (dividends is None or np.mean(drift > ADJUSTMENT_TOLERANCE) < DRIFTING_SHARE):
        if not overflowed.any():
            return adjusted, []
        which = "those"
        rebuilt = adjusted.mask(overflowed, rebuilt * scale.bfill().ffill())
    note = f"the vendor's adjusted closes go negative up to here, so {which} were rebuilt from closes and dividends"
    return rebuilt, [Action(ticker, max(negative[-1], close.index[min(1, len(close) - 1)]), 1.0, note)]
