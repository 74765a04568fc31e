"""Several symbols' histories as one table of prices."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from cvarport.errors import DataError
from cvarport.market.currencies import HOME, main_unit
from cvarport.market.exchange_rates import YAHOO_LATE_FROM, pair_of, rates_among, redated, yahoo_rates
from cvarport.market.prices import Prices
from cvarport.market.tickers import is_series, is_yahoo_symbol, name_some, yahoo_symbol
from cvarport.market.vendor_faults import with_vendor_faults_ruled
from cvarport.market.yahoo import store
from cvarport.market.yahoo.renewal import renew

MAX_SYMBOLS = 10_000


def sydney_today() -> dt.date:
    return dt.datetime.now(ZoneInfo("Australia/Sydney")).date()


def yahoo_prices(
    tickers: Sequence[str],
    *,
    offline: bool = False,
    refresh: bool = False,
    allow_missing: bool = False,
    also: Sequence[str] = (),
    series: Sequence[str] = (),
    base: str | None = None,
) -> Prices:
    """Adjusted closes and volumes. A ticker that Yahoo does not know has no column.

    Those in `also` are wanted if they can be had. Stocks in several currencies, or in another than `base`,
    come with the rates between them. The `series` come with theirs if those can be had, as a benchmark needs its own.
    """
    optional = [one for one in also if is_yahoo_symbol(one) and (not offline or store.load(yahoo_symbol(one)))]
    tickers = list(dict.fromkeys([*tickers, *optional, *series]))
    if not tickers:
        lacking = "no prices stored" if offline else "no prices"
        raise DataError(f"Yahoo has {lacking} for {name_some(also)}.")
    if len(tickers) > MAX_SYMBOLS:
        raise DataError(f"{len(tickers):,} tickers is past the limit of {MAX_SYMBOLS:,} for Yahoo.")
    today = sydney_today()
    fetch = partial(_histories, today=today, offline=offline, refresh=refresh)
    histories, notes = fetch(tickers, allow_missing=allow_missing)
    known = {ticker: histories[ticker] for ticker in tickers if len(histories[ticker].bars)}
    if not known:
        raise DataError(f"Yahoo does not know {name_some(tickers)}. Check the spelling, or use --prices.")

    newest = max(history.fetched for history in known.values())
    joined = pd.concat({ticker: history.bars for ticker, history in known.items()}, axis=1, sort=True)
    currencies = {}
    for ticker, history in known.items():
        if history.currency and not pair_of(ticker):
            currencies[ticker] = main_unit(history.currency)[0]
    used = {code for ticker, code in currencies.items() if not (is_series(yahoo_symbol(ticker)) or ticker in series)}
    if base:
        counted_in = base
    elif len(used) == 1:
        (counted_in,) = used
    else:
        counted_in = HOME
    needed = yahoo_rates({*used, counted_in})
    rates, rate_notes = fetch(needed, allow_missing=False)
    of_series = yahoo_rates({counted_in, *(currencies[one] for one in series if one in currencies)})
    optional = [symbol for symbol in of_series if symbol not in needed and (not offline or store.load(symbol))]
    rates |= fetch(optional, allow_missing=True)[0]
    notes += rate_notes
    closes = {symbol: history.bars["close"] for symbol, history in rates.items() if len(history.bars)}
    units = [main_unit(history.currency)[1] for history in known.values()]
    tables = {name: pd.DataFrame(joined.xs(name, axis=1, level=1)) for name in store.FIELDS}
    close, traded, dividends = (tables[name] * units for name in ("adjusted", "close", "dividend"))
    if offline:
        notes.append(f"Offline: the stored prices are {(today - newest).days} days old, from {newest}.")
    older = [f"{ticker} ({one.fetched})" for ticker, one in known.items() if one.fetched < newest]
    if older:
        notes.append(f"These were last downloaded earlier: {name_some(older)}.")
    raw = [ticker for ticker, history in known.items() if _lacks_dividends(history.bars)]
    if raw:
        notes.append(
            f"Yahoo sent no dividend-adjusted closes for {name_some(raw)}. The data quality table lists the dividends "
            "that were added to the returns."
        )
    prices = Prices(
        close,
        # Yahoo gives an index or a currency a volume of zero, which would mean that it never trades.
        tables["volume"].assign(**{ticker: float("nan") for ticker in known if is_series(yahoo_symbol(ticker))}),
        adjusted=frozenset(known),
        source=f"Yahoo Finance, downloaded on {newest}",
        notes=tuple(notes),
        traded=traded,
        currency=counted_in if used == {counted_in} else None,
        currencies=currencies,
        rates=rates_among(pd.DataFrame(closes).sort_index()),
    )
    return with_vendor_faults_ruled(prices, dividends, tables["split"])


def _lacks_dividends(bars: pd.DataFrame) -> bool:
    """Whether Yahoo lists dividends, but its adjusted closes are only the plain ones."""
    return bool((bars["dividend"].iloc[1:] > 0).any() and bars["adjusted"].equals(bars["close"]))


def _histories(
    tickers: list[str], *, today: dt.date, offline: bool, refresh: bool, allow_missing: bool
) -> tuple[dict[str, store.StoredHistory], list[str]]:
    """From the store, renewed if they are due; and notes on that."""
    symbols = {ticker: yahoo_symbol(ticker) for ticker in tickers}
    stored = {ticker: store.load(symbol) for ticker, symbol in symbols.items()}
    histories = {ticker: history for ticker, history in stored.items() if history}
    notes: list[str] = []
    missing = [ticker for ticker in tickers if ticker not in histories]
    if offline and missing:
        raise DataError(f"No prices are stored for {name_some(missing)}. Run once without --offline.")
    if not offline:
        current = {ticker for ticker, history in histories.items() if history.is_current(today) and not refresh}
        due = {key: symbols[key] for key in tickers if key not in current}
        if due:
            fresh, notes = renew(due, histories, today, allow_missing)
            histories |= fresh
    return {ticker: _redated(one) if pair_of(ticker) else one for ticker, one in histories.items()}, notes


def _redated(rate: store.StoredHistory) -> store.StoredHistory:
    """Each rate on the day of New York's close that it was current at."""
    is_late = np.asarray(rate.bars.index >= YAHOO_LATE_FROM)
    return replace(rate, bars=pd.DataFrame({name: redated(rate.bars[name], -1, is_late) for name in store.FIELDS}))
