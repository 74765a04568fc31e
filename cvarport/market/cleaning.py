"""From prices to returns. Nothing is ever filled, and every decision is recorded."""

import csv
import io
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from cvarport.errors import DataError
from cvarport.market import repairs
from cvarport.market.eligibility import FRESH_DAYS, exclusions, less_traded
from cvarport.market.findings import ALL_STOCKS, Finding
from cvarport.market.plausibility import require_daily_prices, require_distinct
from cvarport.market.prices import Prices
from cvarport.market.returns import Returns
from cvarport.market.settings import CleaningSettings
from cvarport.market.tickers import name_some
from cvarport.market.trading_days import days_between, find_trades
from cvarport.numerics.arrays import Floats, Mask

DEFAULT_YEARS = 8
MAX_STUDY_STOCKS = 3000
# Days before the start that are read only to learn each stock's normal price and volume.
LEAD_IN = pd.Timedelta(days=365)


def clean_prices(
    prices: Prices, settings: CleaningSettings | None = None, *, top: int | None = None, stop_on_falls: bool = True
) -> Returns:
    """The log returns of the eligible stocks, judged only on prices up to ``settings.end``. Nothing is filled.

    Parameters
    ----------
    prices : Prices
    settings : CleaningSettings, optional
    top : int, optional
        Keep only this many eligible stocks: those with the most value traded over the last 250 days.
    stop_on_falls : bool, default True
        A fall that may be a split raises `DataError`. Otherwise it excludes its stock.

    Returns
    -------
    Returns
    """
    settings = settings or CleaningSettings()
    returns, excluded = clean_and_assess(prices, settings, stop_on_falls=stop_on_falls)
    if top:
        excluded |= less_traded(returns, excluded, top)
    eligible = [ticker for ticker in returns.tickers if ticker not in excluded]
    if len(eligible) < 2:
        reasons = name_some((f"{ticker} ({row.finding})" for ticker, row in excluded.items()), most=6)
        thin = any(row.exclusion in ("thin", "not_trading") for row in excluded.values())
        raise DataError(
            f"A portfolio needs at least two eligible stocks, and {len(eligible)} of {len(returns.tickers)} qualify. "
            + (f"Excluded: {reasons}. " if excluded else "")
            + ("Add stocks, or pass --keep-thin." if thin else "Add stocks or a longer history.")
        )
    if len(eligible) > MAX_STUDY_STOCKS:
        raise DataError(f"{len(eligible):,} stocks is past the limit of {MAX_STUDY_STOCKS:,} in one study.")
    returns = replace(returns.select(eligible), findings=(*returns.findings, *excluded.values()))
    require_distinct(returns.log)
    return returns


def clean_and_assess(
    prices: Prices, settings: CleaningSettings, *, stop_on_falls: bool = True
) -> tuple[Returns, dict[str, Finding]]:
    """Returns of every stock, and the reason for each that is not eligible.

    A fall that may be a split stops the work, or without `stop_on_falls` makes its stock ineligible.
    """
    first, last = study_period(prices, settings)
    prices = prices.between(first - LEAD_IN, last)
    require_daily_prices(prices.close.loc[first:])
    returns, stocks = _clean(prices, first, hindsight=True)
    excluded = exclusions(returns, settings)
    excluded |= {jump.ticker: jump for jump in map(_unconfirmed_jump, stocks) if jump}
    falls = _falls([bars for bars in stocks if bars.ticker not in excluded], first)
    if falls and stop_on_falls:
        raise _unexplained_falls(falls)
    for ticker, date, move in falls:
        reason = f"price ×{move:.3g} on {date:%Y-%m-%d} may be a split or a crash; pass --volumes or --actions"
        excluded[ticker] = Finding(ticker, date, reason, "excluded", "doubtful_move")
    return returns, excluded


def returns_in_hindsight(prices: Prices, settings: CleaningSettings) -> Returns:
    """Every stock's returns over the whole period, cleaned with all that is known by its end."""
    prices, first = _whole_period(prices, settings)
    require_daily_prices(prices.close.loc[first:])
    returns, stocks = _clean(prices, first, hindsight=True)
    if falls := _falls(stocks, first):
        raise _unexplained_falls(falls)
    require_distinct(returns.log.loc[:, returns.log.count() >= settings.min_returns])
    return returns


def returns_as_known(prices: Prices, settings: CleaningSettings) -> Returns:
    """The same, but each return judged on its own day: without the rules that wait to see what a price does next."""
    return _clean(*_whole_period(prices, settings), hindsight=False)[0]


def _whole_period(prices: Prices, settings: CleaningSettings) -> tuple[Prices, pd.Timestamp]:
    first, last = study_period(prices, settings)
    first = first if settings.start else prices.close.index[0]
    return prices.between(first - LEAD_IN, last), first


def study_period(prices: Prices, settings: CleaningSettings) -> tuple[pd.Timestamp, pd.Timestamp]:
    priced = prices.close.index[prices.close.notna().any(axis=1)]
    if priced.empty:
        raise DataError(f"There are no prices for {name_some(prices.tickers)} in {prices.source}.")
    start, end = (pd.Timestamp(day) if day else None for day in (settings.start, settings.end))
    chosen = priced[priced.slice_indexer(start, end)]
    if chosen.empty:
        raise DataError(
            f"There are no prices between --start and --end: the data run from {priced[0]:%Y-%m-%d} to "
            f"{priced[-1]:%Y-%m-%d}."
        )
    return start or max(chosen[0], chosen[-1] - pd.DateOffset(years=DEFAULT_YEARS)), chosen[-1]


def _clean(prices: Prices, first: pd.Timestamp, hindsight: bool) -> tuple[Returns, list[repairs.Bars]]:
    close = prices.close.to_numpy()
    volume = np.full(close.shape, np.nan) if prices.volume is None else prices.volume.to_numpy()
    traded = find_trades(close, volume)
    findings = _unusable_prices(prices, close, traded)
    sessions = np.flatnonzero(traded.any(axis=1))
    dates = prices.dates[sessions]
    close, volume, traded = close[sessions], volume[sessions], traded[sessions]
    start = dates.searchsorted(first)
    if start == len(dates):
        raise DataError("No stock traded in this period: every price is blank, repeated or on zero volume.")
    steps = days_between(dates)
    findings += [
        Finding(ALL_STOCKS, dates[row], f"no prices on the {steps[row] - 1} weekdays before this day", "kept")
        for row in np.flatnonzero(steps > 1).tolist()
    ]
    actions = defaultdict(list)
    for action in prices.actions:
        actions[action.ticker].append(action)

    log, span, price = (np.full(close.shape, np.nan) for _ in range(3))
    days, stocks = np.cumsum(steps), []
    for column, ticker in enumerate(prices.tickers):
        rows = np.flatnonzero(traded[:, column])
        columns = (rows, days[rows], close[rows, column], volume[rows, column])
        bars = repairs.Bars(ticker, dates, *columns, ticker in prices.adjusted, actions[ticker])
        if hindsight:
            repairs.blank_bad_ticks(bars)
            repairs.blank_stale_runs(bars)
        log[bars.row, column] = repairs.judge_moves(bars)
        # A move that began before the start belongs to an earlier period.
        log[bars.row[bars.row >= start][:1], column] = np.nan
        span[bars.row[1:], column] = np.diff(bars.day)
        price[bars.row, column] = bars.price
        findings += bars.findings
        stocks.append(bars)
    span[np.isnan(log)] = np.nan
    arrays = {"log": log, "span": span, "price": price, "traded_value": price * volume}
    tables = {name: pd.DataFrame(array[start:], dates[start:], prices.tickers) for name, array in arrays.items()}
    return Returns(**tables, findings=tuple(row for row in findings if row.date >= first)), stocks


def _unusable_prices(prices: Prices, close: Floats, traded: Mask) -> list[Finding]:
    """One finding for each run of zero or negative prices, and for each weekday on which nothing traded."""
    dates = prices.dates
    found = []
    for column in np.flatnonzero((close <= 0).any(axis=0)):
        for first, stop in np.flatnonzero(np.diff(close[:, column] <= 0, prepend=False, append=False)).reshape(-1, 2):
            # Dated at its end, so that a run which began before the study's start is still listed.
            extent = f" on {stop - first} days up to this one" if stop - first > 1 else ""
            found.append(
                Finding(prices.tickers[column], dates[stop - 1], f"zero or negative price{extent}", "price_blanked")
            )
    idle = (close > 0).any(axis=1) & ~traded.any(axis=1) & (dates.day_of_week < 5)
    reason = "not a trading day: every price repeats the day before or has no volume"
    return found + [Finding(ALL_STOCKS, date, reason, "price_blanked") for date in dates[idle]]


def _unconfirmed_jump(bars: repairs.Bars) -> Finding | None:
    """A jump so recent that it may yet prove a bad tick: on the last trade, or just before it and not taken as real."""
    dropped = {row.date for row in bars.findings if row.action == "return_dropped"}
    last, ruled = bars.price.size - 1, bars.rulings()
    for trade in range(last, max(0, last - repairs.TICK_RUN), -1):
        move = float(bars.price[trade] / bars.price[trade - 1])
        if repairs.is_jump(move) and bars.row[last] >= len(bars.dates) - FRESH_DAYS and trade not in ruled:
            date = bars.dates[bars.row[trade]]
            if trade == last or date in dropped:
                reason = (
                    f"price ×{move:.3g} on {date:%Y-%m-%d}, too recent to tell from an error; rule on it with --actions"
                )
                return Finding(bars.ticker, date, reason, "excluded", "doubtful_move")
    return None


def _falls(stocks: list[repairs.Bars], first: pd.Timestamp) -> list[tuple[str, pd.Timestamp, float]]:
    return [(bars.ticker, date, move) for bars in stocks for date, move in bars.unexplained_falls if date > first]


def _unexplained_falls(falls: list[tuple[str, pd.Timestamp, float]]) -> DataError:
    lines = io.StringIO()
    writer = csv.writer(lines, lineterminator="\n")
    writer.writerow(("ticker", "date", "ratio", "comment"))
    for ticker, date, move in falls:
        writer.writerow((ticker, f"{date:%Y-%m-%d}", "keep", f"fell to x{move:.3g}; a split would be {1 / move:.2g}"))
    return DataError(
        "These prices fell by more than two thirds in one trade, and without volumes a split cannot be told from "
        "a crash. Pass --volumes, or --adjusted if the prices are adjusted, or save these lines as a file for "
        f"--actions, replacing keep with the new shares per old share where it was a split:\n{lines.getvalue()}"
    )
