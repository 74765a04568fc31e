"""The days that a study reads, and the pass that takes each stock's prices on them through the rules."""

import calendar
from collections import defaultdict
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from cvarport.errors import DataError
from cvarport.market.cleaning import repairs
from cvarport.market.cleaning.bars import Bars
from cvarport.market.cleaning.evidence import Evidence
from cvarport.market.cleaning.moves import judge_moves
from cvarport.market.cleaning.one_calendar import end_notice, last_common_day
from cvarport.market.cleaning.trading_days import days_between, find_trades, home_sessions
from cvarport.market.currencies import CURRENCIES, HOME, UNKNOWN_CURRENCY
from cvarport.market.exchange_rates import rates_on, yahoo_rates
from cvarport.market.findings import ALL_STOCKS, Finding
from cvarport.market.plausibility import require_daily_prices
from cvarport.market.prices import Prices
from cvarport.market.returns import Returns
from cvarport.market.settings import CleaningSettings
from cvarport.market.tickers import name_some, trades_on_sundays
from cvarport.numerics.arrays import Floats, Ints, Mask

# Days before the start that are read only to learn each stock's normal price and volume.
LEAD_IN = pd.Timedelta(days=365)
# The largest log move on a holiday that is kept apart. A larger one may be a split or a bad tick, which was judged only
# as part of the next day's move. The bound is a judgement.
LARGEST_HOLIDAY_MOVE = 0.25


class StudyPeriod(NamedTuple):
    """The days of a study. `prices` run from a lead-in before `first` to its last day."""

    prices: Prices
    first: pd.Timestamp
    notices: list[Finding]


class Sessions(NamedTuple):
    """The prices on the home market's trading days.

    Attributes
    ----------
    rows, dates : the place of each session among the days of the prices, and its date.
    close, volume, traded : arrays of shape (sessions, stocks).
    since_holidays : by the session after each holiday at home, each stock's log return since its trade on the holiday.
    findings : the prices that could not be used.
    """

    rows: Ints
    dates: pd.DatetimeIndex
    close: Floats
    volume: Floats
    traded: Mask
    since_holidays: dict[int, Floats]
    findings: list[Finding]


def study_period(prices: Prices, settings: CleaningSettings, years: int | None) -> StudyPeriod:
    """The days that the settings ask for. Without a start, they are the last so many `years`, or everything."""
    priced = prices.dates[prices.close.notna().any(axis=1)]
    if priced.empty:
        raise DataError(f"There are no prices for {name_some(prices.tickers)} in {prices.source}.")
    start = pd.Timestamp(settings.start) if settings.start else None
    end = pd.Timestamp(settings.end) if settings.end else None
    if priced[priced.slice_indexer(start, end)].empty:
        raise DataError(
            f"There are no prices between --start and --end: the data run from {priced[0]:%Y-%m-%d} to "
            f"{priced[-1]:%Y-%m-%d}."
        )
    asked_for = prices.between(start, end)
    last, later = last_common_day(asked_for.without(list(compress(prices.tickers, _is_abroad(asked_for)))))
    if start:
        first = start
    elif years:
        first = max(priced[0], last - pd.DateOffset(years=years))
    else:
        first = prices.dates[0]
    require_daily_prices(asked_for.close.loc[first:])
    return StudyPeriod(prices.between(first - LEAD_IN, last), first, end_notice(last, later, asked_for, end))


def clean_period(
    period: StudyPeriod, settings: CleaningSettings, hindsight: bool, earned: bool = False
) -> tuple[Returns, list[Bars]]:
    """Take every stock through the cleaning rules, and give the returns and each stock's bars.

    The returns are those to fit on or, if `earned`, those of a holder, which count doubtful falls as losses.
    """
    prices, first, notices = period
    sessions = _sessions_of(prices)
    dates = sessions.dates
    start = dates.searchsorted(first)
    if start == len(dates):
        raise DataError("No stock traded in this period: every price is blank, repeated or on zero volume.")
    steps = days_between(dates)
    findings = [*notices, *sessions.findings, *_holes(dates, steps)]

    stocks = _bars_of(prices, sessions, days=np.cumsum(steps))
    as_read = np.diff(np.log(np.where(sessions.traded, sessions.close, np.nan)), axis=0, prepend=np.nan)
    log, span, price = (np.full_like(sessions.close, np.nan, float) for _ in range(3))
    for column, bars in enumerate(stocks):
        _clean_stock(bars, Evidence(as_read, column, hindsight, settings.trust_moves), log[:, column])
        if earned:
            _count_doubtful_falls(bars, log[:, column])
        # A move that began before the start belongs to an earlier period.
        log[bars.row[bars.row >= start][:1], column] = np.nan
        span[:, column][bars.row[1:]] = np.diff(bars.day)
        price[:, column][bars.row] = bars.price
        findings += bars.findings
    if prices.traded is not None:
        price = np.where(np.isnan(price), np.nan, prices.as_traded.to_numpy()[sessions.rows])
    findings += _convert(prices, dates, log, price)
    span[np.isnan(log)] = np.nan

    arrays = {"log": log, "span": span, "price": price, "traded_value": price * sessions.volume}
    study_dates, tickers = dates[start:], pd.Index(prices.tickers)
    tables = {name: pd.DataFrame(array[start:], study_dates, tickers) for name, array in arrays.items()}
    kept = tuple(finding for finding in findings if finding.date >= first)
    on_holidays = _moves_on_holidays(log, sessions, tickers)
    return Returns(**tables, findings=kept, closing_hours=prices.closing_hours, on_holidays=on_holidays), stocks


def _sessions_of(prices: Prices) -> Sessions:
    close = prices.close.to_numpy()
    volume = np.full(close.shape, np.nan) if prices.volume is None else prices.volume.to_numpy()
    traded = find_trades(close, volume)
    findings = _unusable_prices(prices, close, traded)
    traded[prices.dates.day_of_week >= calendar.SATURDAY] = False
    rows = home_sessions(traded, prices.closes_late)
    since_holidays = _moves_since_holidays(close, traded, rows) if prices.closes_late.any() else {}
    return Sessions(
        rows,
        prices.dates[rows],
        close=_by_stock(close, rows),
        volume=_by_stock(volume, rows),
        traded=_by_stock(traded, rows),
        since_holidays=since_holidays,
        findings=findings,
    )


def _holes(dates: pd.DatetimeIndex, steps: Ints) -> list[Finding]:
    """A finding for each hole in the data. `steps` are the trading days from each date's predecessor to it."""
    return [
        Finding(ALL_STOCKS, dates[row], f"no prices on the {steps[row] - 1} weekdays before this day", "kept")
        for row in np.flatnonzero(steps > 1).tolist()
    ]


def _bars_of(prices: Prices, sessions: Sessions, days: Ints) -> list[Bars]:
    """Each stock's trades, with the rulings on its moves. `days` counts the trading days up to each session."""
    actions = defaultdict(list)
    for action in prices.actions:
        if not action.new_code:
            actions[action.ticker].append(action)
    stocks = []
    for column, ticker in enumerate(prices.tickers):
        rows = np.flatnonzero(sessions.traded[:, column])
        bars = Bars(
            ticker,
            sessions.dates,
            row=rows,
            day=days[rows],
            price=sessions.close[:, column][rows],
            volume=sessions.volume[:, column][rows],
            adjusted=ticker in prices.adjusted,
            actions=actions[ticker],
        )
        stocks.append(bars)
    return stocks


def _clean_stock(bars: Bars, evidence: Evidence, log: Floats) -> None:
    """Repair a stock's bars, judge its moves, and write its returns into `log`, which has a place for each session."""
    if evidence.hindsight:
        repairs.blank_bad_ticks(bars)
        repairs.blank_stale_runs(bars)
    log[bars.row] = judge_moves(bars, evidence)


def _moves_on_holidays(log: Floats, sessions: Sessions, tickers: pd.Index) -> pd.DataFrame:
    """For each session after a holiday at home, the part of each `log` return that was made on the holiday."""
    moves = [log[row] - since_holiday for row, since_holiday in sessions.since_holidays.items()]
    table = pd.DataFrame(moves, sessions.dates[list(sessions.since_holidays)], tickers, dtype=float)
    return table.where(table.abs() < LARGEST_HOLIDAY_MOVE)


def _moves_since_holidays(close: Floats, traded: Mask, sessions: Ints) -> dict[int, Floats]:
    """By the session after each holiday at home, each stock's log return from its last trade on that holiday."""
    prices = np.where(traded, close, np.nan)
    moves = {}
    for row in (np.flatnonzero(np.diff(sessions) > 1) + 1).tolist():
        on_holiday = prices[sessions[row - 1] + 1 : sessions[row]]
        last_on_holiday = pd.DataFrame(on_holiday).ffill().to_numpy()[-1]
        moves[row] = np.log(prices[sessions[row]] / last_on_holiday)
    return moves


def _is_abroad(prices: Prices) -> Mask:
    """The stocks that have no say in the calendar. The market that closes first sets it, if it has any prices."""
    late = prices.closes_late
    return late & bool(late.any() and (prices.close.loc[:, ~late] > 0).any(axis=None))


def _convert(prices: Prices, dates: pd.DatetimeIndex, log: Floats, price: Floats) -> list[Finding]:
    """Put the `log` returns and the `price`, which were judged in each stock's own currency, into the study's."""
    base, findings = prices.currency or HOME, []
    rates_of = {currency: prices.rate_of(currency) for currency in set(prices.currencies.values())}
    for column, ticker in enumerate(prices.tickers):
        currency = prices.currency_of(ticker)
        if currency == base:
            continue
        rows = np.flatnonzero(~np.isnan(price[:, column]))
        if not rows.size:
            continue
        known = rates_of[currency]
        if known is None or known.empty:
            raise _no_rate(ticker, prices)
        rates = rates_on(known, dates[rows]).to_numpy()
        last = dates[int(rows[-1])]
        if np.isnan(rates[-1]) and known.index[0] < last:
            raise DataError(
                f"The rate from {currency} to {base} stops on {known[:last].index[-1]:%Y-%m-%d}, but {ticker} has "
                f"prices up to {last:%Y-%m-%d}. Renew the rate, or pass --end."
            )
        price[rows, column] *= rates
        log[rows, column] += np.diff(np.log(rates), prepend=np.nan)
        unrated = dates[rows[np.isnan(rates)]]
        if unrated.size:
            reason = f"no rate from {currency} to {base} for {unrated.size:,} of its prices, up to this one"
            findings.append(Finding(ticker, unrated[-1], reason, "price_blanked"))
    return findings


def _no_rate(ticker: str, prices: Prices) -> DataError:
    currency, base = prices.currency_of(ticker), prices.currency or HOME
    if currency == UNKNOWN_CURRENCY:
        return DataError(
            f"{ticker} is on an exchange whose currency is not known. Name it, as in --currencies {ticker}=USD."
        )
    others = sorted(prices.series) or [column for column in prices.tickers if column in CURRENCIES]
    hint = f" The columns {name_some(others)} are not known as rates." if others else ""
    return DataError(
        f"{ticker} is priced in {currency}, and {prices.source} has no rate from that to {base}. Add "
        f"{' and '.join(yahoo_rates({base, currency}))} to the prices; or if the prices have been converted already, "
        f"pass --currency {base}.{hint} A rate under another heading is read with --headings HEADING={base}/"
        f"{currency}, where the first currency is the one whose unit it prices."
    )


def _count_doubtful_falls(bars: Bars, log: Floats) -> None:
    """Put the stock's doubtful falls back into its `log` returns as losses, and reword their findings."""
    for place, row in enumerate(bars.findings):
        if row.move and row.date in bars.doubtful_falls:
            log[bars.dates.get_loc(row.date)] = np.log(row.move)
            finding = f"{row.finding}. In doubt, it counts as a loss"
            otherwise = ((row.date, 0.0),)
            bars.findings[place] = row._replace(
                finding=finding, action="kept", code="doubtful_fall", otherwise=otherwise
            )


def _by_stock(table: np.ndarray, rows: Ints) -> np.ndarray:
    """Some rows, with each column together in memory, as the work goes a stock at a time."""
    return table.T.take(rows, axis=1).T


def _unusable_prices(prices: Prices, close: Floats, traded: Mask) -> list[Finding]:
    """A finding for each run of zero or negative prices, each weekend price, and each weekday without a trade."""
    dates = prices.dates
    findings = []
    for column in np.flatnonzero((close <= 0).any(axis=0)):
        run_edges = np.flatnonzero(np.diff(close[:, column] <= 0, prepend=False, append=False))
        for first, stop in run_edges.reshape(-1, 2):
            # Dated at its end, so that a run which began before the study's start is still listed.
            extent = f" on {stop - first} days up to this one" if stop - first > 1 else ""
            findings.append(
                Finding(prices.tickers[column], dates[stop - 1], f"zero or negative price{extent}", "price_blanked")
            )
    is_weekend = dates.day_of_week >= calendar.SATURDAY
    is_shut = ~np.array(list(map(trades_on_sundays, prices.tickers)), dtype=bool)
    for row, stock in np.argwhere(traded & np.outer(is_weekend, is_shut)).tolist():
        findings.append(Finding(prices.tickers[stock], dates[row], "a price dated on a weekend", "price_blanked"))
    idle = (close > 0).any(axis=1) & ~traded.any(axis=1) & ~is_weekend
    reason = "not a trading day: every price repeats the day before or has no volume"
    return findings + [Finding(ALL_STOCKS, date, reason, "price_blanked") for date in dates[idle]]
