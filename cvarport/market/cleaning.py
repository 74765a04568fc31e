"""From prices to returns. Nothing is ever filled, and every decision is recorded."""

import csv
import io
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from cvarport.errors import DataError
from cvarport.market import repairs
from cvarport.market.bars import Bars, is_jump
from cvarport.market.eligibility import FRESH_DAYS, exclusions, less_traded
from cvarport.market.findings import ALL_STOCKS, Finding
from cvarport.market.moves import Evidence, judge_moves
from cvarport.market.one_calendar import end_notice, last_common_day, misdated_stocks
from cvarport.market.plausibility import require_daily_prices, require_distinct
from cvarport.market.prices import Prices
from cvarport.market.returns import Returns
from cvarport.market.settings import CleaningSettings
from cvarport.market.takeovers import pinned_stocks
from cvarport.market.tickers import name_some
from cvarport.market.trading_days import days_between, find_trades
from cvarport.numerics.arrays import Floats, Ints, Mask

DEFAULT_YEARS = 8
MAX_STUDY_STOCKS = 3000
# Days before the start that are read only to learn each stock's normal price and volume.
LEAD_IN = pd.Timedelta(days=365)


def clean_prices(
    prices: Prices,
    settings: CleaningSettings | None = None,
    *,
    top: int | None = None,
    stop_on_falls: bool = True,
    fewest: int = 2,
) -> Returns:
    """The log returns of the eligible stocks, judged only on prices up to ``settings.end``. Nothing is filled.

    Parameters
    ----------
    prices : Prices
    settings : CleaningSettings, optional
    top : int, optional
        Keep only this many eligible stocks: those with the most value traded over the last 250 days.
    stop_on_falls : bool, default True
        A fall that may be a split, or dates that are a day out, raise `DataError`. Otherwise the stock is excluded.
    fewest : {1, 2}, default 2
        With fewer eligible stocks, raise `DataError`.

    Returns
    -------
    Returns
    """
    settings = settings or CleaningSettings()
    returns, excluded = clean_and_assess(prices, settings, stop_on_falls=stop_on_falls)
    excluded |= misdated_stocks(returns.one_day.drop(columns=list(excluded)), strict=stop_on_falls)
    if top:
        excluded |= less_traded(returns, excluded, top)
    eligible = [ticker for ticker in returns.tickers if ticker not in excluded]
    if len(eligible) < fewest:
        reasons = name_some((f"{ticker} ({row.finding})" for ticker, row in excluded.items()), most=6)
        thin = any(row.code in ("thin", "not_trading") for row in excluded.values())
        need = (
            "A portfolio needs at least two eligible stocks"
            if fewest > 1
            else "Risk is measured from an eligible stock"
        )
        raise DataError(
            f"{need}, and {len(eligible)} of {len(returns.tickers)} qualify. "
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
    period = _period(prices, settings, DEFAULT_YEARS)
    first = period.first
    returns, stocks = _clean(period, settings, hindsight=True)
    excluded = exclusions(returns, settings)
    if not settings.trust_moves:
        excluded = pinned_stocks(returns, prices.actions) | excluded
    excluded |= {jump.ticker: jump for jump in map(_unconfirmed_jump, stocks) if jump}
    for ticker in prices.tickers:
        if ticker in prices.outside and ticker not in excluded:
            excluded[ticker] = Finding(ticker, returns.dates[-1], "not in the universe", "excluded", "outside")
    falls = _falls([bars for bars in stocks if bars.ticker not in excluded], first)
    if falls and stop_on_falls:
        raise _unexplained_falls(falls)
    for ticker, date, move in falls:
        reason = f"price ×{move:.3g} on {date:%Y-%m-%d} may be a split or a crash; pass --volumes or --actions"
        excluded[ticker] = Finding(ticker, date, reason, "excluded", "doubtful_move")
    return returns, excluded


def returns_in_hindsight(prices: Prices, settings: CleaningSettings) -> Returns:
    """Every stock's returns over the whole period, cleaned with all that is known by its end."""
    period = _period(prices, settings, None)
    returns, stocks = _clean(period, settings, hindsight=True)
    if falls := _falls(stocks, period.first):
        raise _unexplained_falls(falls)
    long_enough = returns.log.count() >= settings.min_returns
    require_distinct(returns.log.loc[:, long_enough])
    # It refuses a misdated file. An odd stock is left to each decision date.
    misdated_stocks(returns.one_day.loc[:, long_enough], strict=True)
    return returns


def whole_history(prices: Prices, last: pd.Timestamp, settings: CleaningSettings | None = None) -> Returns:
    """Every stock's returns from the first price up to `last`. A fault in old prices stops nothing."""
    period = _Period(prices.between(None, last), prices.dates[0], [])
    returns, stocks = _clean(period, settings or CleaningSettings(), hindsight=True)
    log = returns.log.copy()
    for ticker, date, _ in _falls(stocks, period.first):
        log.loc[date, ticker] = np.nan
    return replace(returns, log=log)


def returns_as_known(prices: Prices, settings: CleaningSettings) -> Returns:
    """The same, but each return judged on its own day: without the rules that wait to see what a price does next."""
    return _clean(_period(prices, settings, None), settings, hindsight=False)[0]


class _Period(NamedTuple):
    """`prices` run from a lead-in before `first` to the study's last day."""

    prices: Prices
    first: pd.Timestamp
    notices: list[Finding]


def _period(prices: Prices, settings: CleaningSettings, years: int | None) -> _Period:
    """Without a start, it is the last so many `years`, or everything."""
    priced = prices.dates[prices.close.notna().any(axis=1)]
    if priced.empty:
        raise DataError(f"There are no prices for {name_some(prices.tickers)} in {prices.source}.")
    start, end = (pd.Timestamp(day) if day else None for day in (settings.start, settings.end))
    if priced[priced.slice_indexer(start, end)].empty:
        raise DataError(
            f"There are no prices between --start and --end: the data run from {priced[0]:%Y-%m-%d} to "
            f"{priced[-1]:%Y-%m-%d}."
        )
    asked_for = prices.between(start, end)
    last, later = last_common_day(asked_for)
    first = start or (max(priced[0], last - pd.DateOffset(years=years)) if years else prices.dates[0])
    require_daily_prices(asked_for.close.loc[first:])
    return _Period(prices.between(first - LEAD_IN, last), first, end_notice(last, later, asked_for, end))


def _clean(period: _Period, settings: CleaningSettings, hindsight: bool) -> tuple[Returns, list[Bars]]:
    prices, first, notices = period
    close = prices.close.to_numpy()
    volume = np.full(close.shape, np.nan) if prices.volume is None else prices.volume.to_numpy()
    traded = find_trades(close, volume)
    findings = [*notices, *_unusable_prices(prices, close, traded)]
    traded[prices.dates.day_of_week >= 5] = False
    sessions = np.flatnonzero(traded.any(axis=1))
    dates = prices.dates[sessions]
    close = _by_stock(close, sessions)
    volume = _by_stock(volume, sessions)
    traded = _by_stock(traded, sessions)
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

    log, span, price = (np.full_like(close, np.nan, float) for _ in range(3))
    as_read = np.log(np.where(traded, close, np.nan))
    as_read = np.diff(as_read, axis=0, prepend=np.nan)
    days = np.cumsum(steps)
    stocks = []
    for column, ticker in enumerate(prices.tickers):
        rows = np.flatnonzero(traded[:, column])
        columns = (rows, days[rows], close[:, column][rows], volume[:, column][rows])
        bars = Bars(ticker, dates, *columns, ticker in prices.adjusted, actions[ticker])
        if hindsight:
            repairs.blank_bad_ticks(bars)
            repairs.blank_stale_runs(bars)
        log[:, column][bars.row] = judge_moves(bars, Evidence(as_read, column, hindsight, settings.trust_moves))
        # A move that began before the start belongs to an earlier period.
        log[bars.row[bars.row >= start][:1], column] = np.nan
        span[:, column][bars.row[1:]] = np.diff(bars.day)
        price[:, column][bars.row] = bars.price
        findings += bars.findings
        stocks.append(bars)
    span[np.isnan(log)] = np.nan
    if prices.traded is not None:
        price = np.where(np.isnan(price), np.nan, prices.as_traded.to_numpy()[sessions])
    arrays = {"log": log, "span": span, "price": price, "traded_value": price * volume}
    labels = (dates[start:], pd.Index(prices.tickers))
    tables = {name: pd.DataFrame(array[start:], *labels) for name, array in arrays.items()}
    return Returns(**tables, findings=tuple(row for row in findings if row.date >= first)), stocks


def _by_stock(table: np.ndarray, rows: Ints) -> np.ndarray:
    """Some rows, with each column together in memory, as the work goes a stock at a time."""
    return table.T.take(rows, axis=1).T


def _unusable_prices(prices: Prices, close: Floats, traded: Mask) -> list[Finding]:
    """A finding for each run of zero or negative prices, each weekend price, and each weekday without a trade."""
    dates = prices.dates
    found = []
    for column in np.flatnonzero((close <= 0).any(axis=0)):
        for first, stop in np.flatnonzero(np.diff(close[:, column] <= 0, prepend=False, append=False)).reshape(-1, 2):
            # Dated at its end, so that a run which began before the study's start is still listed.
            extent = f" on {stop - first} days up to this one" if stop - first > 1 else ""
            found.append(
                Finding(prices.tickers[column], dates[stop - 1], f"zero or negative price{extent}", "price_blanked")
            )
    for row, stock in np.argwhere(traded & (dates.day_of_week >= 5)[:, None]).tolist():
        found.append(Finding(prices.tickers[stock], dates[row], "a price dated on a weekend", "price_blanked"))
    idle = (close > 0).any(axis=1) & ~traded.any(axis=1) & (dates.day_of_week < 5)
    reason = "not a trading day: every price repeats the day before or has no volume"
    return found + [Finding(ALL_STOCKS, date, reason, "price_blanked") for date in dates[idle]]


def _unconfirmed_jump(bars: Bars) -> Finding | None:
    """A jump so recent that it may yet prove a bad tick: on the last trade, or just before it and not taken as real."""
    dropped = {row.date for row in bars.findings if row.action == "return_dropped"}
    last, ruled = bars.price.size - 1, bars.rulings()
    for trade in range(last, max(0, last - repairs.TICK_RUN), -1):
        move = float(bars.price[trade] / bars.price[trade - 1])
        if is_jump(move) and bars.row[last] >= len(bars.dates) - FRESH_DAYS and trade not in ruled:
            date = bars.dates[bars.row[trade]]
            if trade == last or date in dropped:
                reason = (
                    f"price ×{move:.3g} on {date:%Y-%m-%d}, too recent to tell from an error; rule on it with --actions"
                )
                return Finding(bars.ticker, date, reason, "excluded", "doubtful_move")
    return None


def _falls(stocks: list[Bars], first: pd.Timestamp) -> list[tuple[str, pd.Timestamp, float]]:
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
