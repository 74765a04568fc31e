"""The returns that each use needs: of the eligible stocks, in hindsight, or as known on the day."""

import csv
import io
from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import filterfalse

import pandas as pd

from cvarport.errors import DataError
from cvarport.market.cleaning import repairs
from cvarport.market.cleaning.bars import Bars, is_jump
from cvarport.market.cleaning.eligibility import FRESH_DAYS, exclusions, less_traded
from cvarport.market.cleaning.one_calendar import misdated_stocks
from cvarport.market.cleaning.period import StudyPeriod, clean_period, study_period
from cvarport.market.cleaning.takeovers import pinned_stocks
from cvarport.market.exchange_rates import pair_of
from cvarport.market.findings import Finding
from cvarport.market.instruments import currency_of_cash
from cvarport.market.plausibility import require_distinct
from cvarport.market.prices import Prices
from cvarport.market.returns import Returns
from cvarport.market.settings import CleaningSettings
from cvarport.market.stocks_only import stocks_and_series
from cvarport.market.tickers import name_some, names_no_stock

# Both are judgements: the years that a study reads without --start, and the most stocks that it can fit in good time.
DEFAULT_YEARS = 8
MAX_STUDY_STOCKS = 3000


def clean_prices(
    prices: Prices,
    settings: CleaningSettings | None = None,
    *,
    top: int | None = None,
    stop_on_falls: bool = True,
    fewest: int = 2,
    also: Collection[str] = (),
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
    also : collection of str, optional
        Holdings to keep if their prices are sound, though they are suspended, or outside the universe or the ``top``.
        They come last, and their findings still list them as excluded.

    Returns
    -------
    Returns

    Examples
    --------
    >>> prices = cvarport.read_prices("data/prices.csv", "data/volumes.csv")
    >>> cvarport.clean_prices(prices, top=3).simple.shape[1]
    3
    """
    if not isinstance(prices, Prices):
        raise DataError("clean_prices takes Prices: use read_prices for files, or Prices.from_frames for a DataFrame.")
    settings = settings or CleaningSettings()
    prices = _prices_to_clean(prices, also)
    judged = replace(prices, outside=prices.outside - set(also))
    returns, excluded = returns_and_exclusions(judged, settings, stop_on_falls=stop_on_falls)
    excluded |= _misdated(returns, returns.log.columns.drop(list(excluded)), strict=stop_on_falls)
    sound = [ticker for ticker in returns.tickers if ticker in also and ticker not in excluded]
    excluded |= {ticker: _outside(ticker, returns) for ticker in sound if ticker in prices.outside}
    suspended = [ticker for ticker, row in excluded.items() if ticker in also and row.code == "not_trading"]
    sound += [ticker for ticker in suspended if _was_sound(ticker, returns, settings)]
    if top:
        excluded |= less_traded(returns, excluded, top)
    eligible = [ticker for ticker in returns.tickers if ticker not in excluded]
    if len(eligible) < fewest or not (eligible or sound):
        raise _too_few_error(len(eligible), len(returns.tickers), fewest, excluded)
    if len(eligible) > MAX_STUDY_STOCKS:
        raise DataError(f"{len(eligible):,} stocks is past the limit of {MAX_STUDY_STOCKS:,} in one study.")
    returns = replace(
        returns.select(list(dict.fromkeys([*eligible, *sound]))), findings=(*returns.findings, *excluded.values())
    )
    require_distinct(returns.log)
    return returns


def _prices_to_clean(prices: Prices, held: Collection[str]) -> Prices:
    """Without exchange rates, and with other series left in their own currency, unless they are `held`."""
    if not prices.has_universe:
        prices = stocks_and_series(prices, wanted=held)
    unheld = [ticker for ticker in prices.tickers if ticker not in held]
    rates = list(filter(pair_of, unheld))
    series = list(filter(names_no_stock, unheld))
    return prices.without(rates).as_quoted(series)


def _too_few_error(eligible: int, stocks: int, fewest: int, excluded: dict[str, Finding]) -> DataError:
    need = "A portfolio needs at least two eligible stocks" if fewest > 1 else "Risk is measured from an eligible stock"
    message = f"{need}, and {eligible} of {stocks} qualify. "
    if excluded:
        reasons = name_some((f"{ticker} ({row.finding})" for ticker, row in excluded.items()), most=6)
        message += f"Excluded: {reasons}. "
    if any(row.code in ("thin", "not_trading") for row in excluded.values()):
        return DataError(message + "Add stocks, or pass --keep-thin.")
    return DataError(message + "Add stocks or a longer history.")


def returns_and_exclusions(
    prices: Prices, settings: CleaningSettings, *, stop_on_falls: bool = True
) -> tuple[Returns, dict[str, Finding]]:
    """Returns of every stock, and the reason for each that is not eligible.

    A fall that may be a split stops the work, or without `stop_on_falls` makes its stock ineligible.
    """
    period = study_period(prices, settings, DEFAULT_YEARS)
    first = period.first
    returns, stocks = clean_period(period, settings, hindsight=True)
    excluded = exclusions(returns, settings)
    if not settings.trust_moves:
        excluded = pinned_stocks(returns, prices.actions) | excluded
    excluded |= {jump.ticker: jump for jump in map(_unconfirmed_jump, stocks) if jump}
    for ticker in prices.tickers:
        if ticker in prices.outside and ticker not in excluded:
            excluded[ticker] = _outside(ticker, returns)
    falls = _falls([bars for bars in stocks if bars.ticker not in excluded], first)
    if falls and stop_on_falls:
        raise _falls_error(falls)
    for ticker, date, move in falls:
        reason = f"price ×{move:.3g} on {date:%Y-%m-%d} may be a split or a crash; volumes or the actions file can tell"
        excluded[ticker] = Finding(ticker, date, reason, "excluded", "doubtful_move")
    return returns, excluded


def _misdated(returns: Returns, tickers: Iterable[str], strict: bool) -> dict[str, Finding]:
    """The stocks whose dates are a day out.

    Stocks are compared only with those that close at the same hour. A currency's hour is not known.
    """
    markets: dict[float | None, list[str]] = {}
    for ticker in filterfalse(currency_of_cash, tickers):
        markets.setdefault(returns.closing_hours.get(ticker), []).append(ticker)
    misdated: dict[str, Finding] = {}
    for together in markets.values():
        misdated |= misdated_stocks(returns.one_day[together], strict)
    return misdated


def _was_sound(ticker: str, returns: Returns, settings: CleaningSettings) -> bool:
    """Whether it was eligible on the day of its last trade."""
    last_trade = returns.price[ticker].dropna().index[-1]
    return not exclusions(returns.select([ticker], last=last_trade), settings)


def _outside(ticker: str, returns: Returns) -> Finding:
    return Finding(ticker, returns.dates[-1], "not in the universe", "excluded", "outside")


def returns_in_hindsight(prices: Prices, settings: CleaningSettings) -> Returns:
    """What each stock earned over the whole period, by all that is known at its end. Doubtful falls are losses."""
    period = study_period(prices, settings, None)
    returns, stocks = clean_period(period, settings, hindsight=True, earned=True)
    falls = _falls(stocks, period.first)
    if falls:
        raise _falls_error(falls)
    long_enough = returns.log.count() >= settings.min_returns
    require_distinct(returns.log.loc[:, long_enough])
    # It refuses a misdated file. An odd stock is left to each decision date.
    _misdated(returns, returns.log.columns[long_enough], strict=True)
    return returns


def whole_history(prices: Prices, last: pd.Timestamp, settings: CleaningSettings | None = None) -> Returns:
    """What each stock earned up to `last`. Doubtful falls are losses, and a fault in old prices stops nothing."""
    period = StudyPeriod(prices.between(None, last), prices.dates[0], [])
    return clean_period(period, settings or CleaningSettings(), hindsight=True, earned=True)[0]


def returns_as_known(prices: Prices, settings: CleaningSettings) -> Returns:
    """Every stock's returns, each judged on its own day: without the rules that wait to see what a price does next."""
    return clean_period(study_period(prices, settings, None), settings, hindsight=False)[0]


def _unconfirmed_jump(bars: Bars) -> Finding | None:
    """A jump so recent that it may yet prove a bad tick: on the last trade, or just before it and not taken as real."""
    questioned = {row.date for row in bars.findings if row.action == "return_dropped"}.union(bars.doubtful_falls)
    last = bars.price.size - 1
    ruled = bars.rulings()
    for trade in range(last, max(0, last - repairs.TICK_RUN), -1):
        move = float(bars.price[trade] / bars.price[trade - 1])
        if is_jump(move) and bars.row[last] >= len(bars.dates) - FRESH_DAYS and trade not in ruled:
            date = bars.dates[bars.row[trade]]
            if trade == last or date in questioned:
                reason = (
                    f"price ×{move:.3g} on {date:%Y-%m-%d}, too recent to tell from an error; "
                    "rule on it in the actions file"
                )
                return Finding(bars.ticker, date, reason, "excluded", "doubtful_move")
    return None


def _falls(stocks: list[Bars], first: pd.Timestamp) -> list[tuple[str, pd.Timestamp, float]]:
    """The ticker, date and price ratio of each fall after `first` that only the user can rule on."""
    return [(bars.ticker, date, move) for bars in stocks for date, move in bars.unexplained_falls if date > first]


def _falls_error(falls: list[tuple[str, pd.Timestamp, float]]) -> DataError:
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
