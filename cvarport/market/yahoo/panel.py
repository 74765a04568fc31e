"""Several symbols' histories as one table of prices."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass, replace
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

# A judgement: about twice the codes that the ASX has had in 30 years, so a longer list is a mistake.
MAX_SYMBOLS = 10_000

Histories = dict[str, store.StoredHistory]


@dataclass(frozen=True)
class _Source:
    """The store, with Yahoo behind it unless `offline`."""

    today: dt.date
    offline: bool
    refresh: bool

    def histories(self, tickers: list[str], allow_missing: bool) -> tuple[Histories, list[str]]:
        """From the store, renewed if they are due; and notes on that."""
        symbols = {ticker: yahoo_symbol(ticker) for ticker in tickers}
        stored = {ticker: store.load(symbol) for ticker, symbol in symbols.items()}
        histories = {ticker: history for ticker, history in stored.items() if history}
        notes: list[str] = []
        missing = [ticker for ticker in tickers if ticker not in histories]
        if self.offline and missing:
            raise DataError(f"No prices are stored for {name_some(missing)}. Run once without --offline.")
        if not self.offline:
            current = {ticker for ticker, history in histories.items() if history.is_current(self.today)}
            due = {ticker: symbols[ticker] for ticker in tickers if self.refresh or ticker not in current}
            if due:
                fresh, notes = renew(due, histories, self.today, allow_missing)
                histories |= fresh
        rates = {ticker: _redated(history) for ticker, history in histories.items() if pair_of(ticker)}
        return histories | rates, notes

    def rates(self, needed: list[str], wanted: list[str]) -> tuple[pd.DataFrame | None, list[str]]:
        """The exchange rates that are `needed`, with those `wanted` that can be had; and notes on the former."""
        histories, notes = self.histories(needed, allow_missing=False)
        optional = [symbol for symbol in wanted if symbol not in needed and (not self.offline or store.load(symbol))]
        histories |= self.histories(optional, allow_missing=True)[0]
        closes = {symbol: history.bars["close"] for symbol, history in histories.items() if len(history.bars)}
        return rates_among(pd.DataFrame(closes).sort_index()), notes


def sydney_today() -> dt.date:
    """Today's date on the ASX, wherever the program runs."""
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
    tickers = _tickers_to_fetch(tickers, also, series, offline)
    source = _Source(sydney_today(), offline, refresh)
    histories, notes = source.histories(tickers, allow_missing)
    known = {ticker: histories[ticker] for ticker in tickers if len(histories[ticker].bars)}
    if not known:
        raise DataError(f"Yahoo does not know {name_some(tickers)}. Check the spelling, or use --prices.")
    tables = _tables(known)

    currencies = _currencies(known)
    stocks = [ticker for ticker in currencies if not (is_series(yahoo_symbol(ticker)) or ticker in series)]
    of_stocks = {currencies[ticker] for ticker in stocks}
    of_series = {currencies[ticker] for ticker in series if ticker in currencies}
    base = base or _base_for(of_stocks)
    rates, rate_notes = source.rates(needed=yahoo_rates({base, *of_stocks}), wanted=yahoo_rates({base, *of_series}))

    newest = max(history.fetched for history in known.values())
    notes += rate_notes + _age_notes(known, newest, source) + _dividend_notes(known)
    prices = Prices(
        tables["adjusted"],
        tables["volume"],
        adjusted=frozenset(known),
        source=f"Yahoo Finance, downloaded on {newest}",
        notes=tuple(notes),
        traded=tables["close"],
        currency=base if of_stocks == {base} else None,
        currencies=currencies,
        rates=rates,
    )
    return with_vendor_faults_ruled(prices, tables["dividend"], tables["split"])


def _tickers_to_fetch(tickers: Sequence[str], also: Sequence[str], series: Sequence[str], offline: bool) -> list[str]:
    """Each ticker once, without those of `also` that cannot be had."""
    optional = [ticker for ticker in also if is_yahoo_symbol(ticker)]
    if offline:
        optional = [ticker for ticker in optional if store.load(yahoo_symbol(ticker))]
    wanted = list(dict.fromkeys([*tickers, *optional, *series]))
    if not wanted:
        lacking = "no prices stored" if offline else "no prices"
        raise DataError(f"Yahoo has {lacking} for {name_some(also)}.")
    if len(wanted) > MAX_SYMBOLS:
        raise DataError(f"{len(wanted):,} tickers is past the limit of {MAX_SYMBOLS:,} for Yahoo.")
    return wanted


def _tables(histories: Histories) -> dict[str, pd.DataFrame]:
    """A table of (days, tickers) for each of the store's fields, with money in main units and not in hundredths."""
    joined = pd.concat({ticker: history.bars for ticker, history in histories.items()}, axis=1, sort=True)
    tables = {name: pd.DataFrame(joined.xs(name, axis=1, level=1)) for name in store.FIELDS}
    units = [main_unit(history.currency)[1] for history in histories.values()]
    for name in ("adjusted", "close", "dividend"):
        tables[name] = tables[name] * units
    # Yahoo gives an index or a currency a volume of zero, which would mean that it never trades.
    no_volume = {ticker: float("nan") for ticker in histories if is_series(yahoo_symbol(ticker))}
    tables["volume"] = tables["volume"].assign(**no_volume)
    return tables


def _currencies(histories: Histories) -> dict[str, str]:
    """The currency of each ticker that has one, other than exchange rates."""
    currencies = {}
    for ticker, history in histories.items():
        if history.currency and not pair_of(ticker):
            currencies[ticker] = main_unit(history.currency)[0]
    return currencies


def _base_for(currencies: set[str]) -> str:
    """The currency to count stocks in, where the user has named none."""
    return next(iter(currencies)) if len(currencies) == 1 else HOME


def _age_notes(histories: Histories, newest: dt.date, source: _Source) -> list[str]:
    notes = []
    if source.offline:
        notes.append(f"Offline: the stored prices are {(source.today - newest).days} days old, from {newest}.")
    older = [f"{ticker} ({history.fetched})" for ticker, history in histories.items() if history.fetched < newest]
    if older:
        notes.append(f"These were last downloaded earlier: {name_some(older)}.")
    return notes


def _dividend_notes(histories: Histories) -> list[str]:
    unadjusted = [ticker for ticker, history in histories.items() if _lacks_dividends(history.bars)]
    if not unadjusted:
        return []
    return [
        f"Yahoo sent no dividend-adjusted closes for {name_some(unadjusted)}. The data quality table lists the "
        "dividends that were added to the returns."
    ]


def _lacks_dividends(bars: pd.DataFrame) -> bool:
    """Whether Yahoo lists dividends, but its adjusted closes are only the plain ones."""
    return bool((bars["dividend"].iloc[1:] > 0).any() and bars["adjusted"].equals(bars["close"]))


def _redated(rate: store.StoredHistory) -> store.StoredHistory:
    """Each rate on the day of New York's close that it was current at."""
    is_late = np.asarray(rate.bars.index >= YAHOO_LATE_FROM)
    return replace(rate, bars=pd.DataFrame({name: redated(rate.bars[name], -1, is_late) for name in store.FIELDS}))
