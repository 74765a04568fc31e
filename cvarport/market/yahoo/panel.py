"""Several symbols' histories as one table of prices."""

import datetime as dt
from collections.abc import Sequence
from zoneinfo import ZoneInfo

import pandas as pd

from cvarport.errors import DataError
from cvarport.market.currencies import main_unit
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
) -> Prices:
    """Adjusted closes and volumes. A ticker that Yahoo does not know has no column.

    Those in `also` are wanted if they can be had. `series` are never held, so their currency does not matter.
    """
    optional = [one for one in also if is_yahoo_symbol(one) and (not offline or store.load(yahoo_symbol(one)))]
    tickers = list(dict.fromkeys([*tickers, *optional, *series]))
    if not tickers:
        lacking = "no prices stored" if offline else "no prices"
        raise DataError(f"Yahoo has {lacking} for {name_some(also)}.")
    if len(tickers) > MAX_SYMBOLS:
        raise DataError(f"{len(tickers):,} tickers is past the limit of {MAX_SYMBOLS:,} for Yahoo.")
    symbols = {ticker: yahoo_symbol(ticker) for ticker in tickers}
    today = sydney_today()
    stored = {ticker: store.load(symbol) for ticker, symbol in symbols.items()}
    histories = {ticker: history for ticker, history in stored.items() if history}
    notes: list[str] = []
    missing = [ticker for ticker in tickers if ticker not in histories]
    if offline and missing:
        raise DataError(f"No prices are stored for {name_some(missing)}. Run once without --offline.")
    if not offline:
        current = {ticker for ticker, history in histories.items() if history.fetched == today and not refresh}
        due = {key: symbols[key] for key in tickers if key not in current}
        if due:
            fresh, notes = renew(due, histories, today, allow_missing)
            histories |= fresh
    known = {ticker: histories[ticker] for ticker in tickers if len(histories[ticker].bars)}
    if not known:
        raise DataError(f"Yahoo does not know {name_some(tickers)}. Check the spelling, or use --prices.")

    newest = max(history.fetched for history in known.values())
    joined = pd.concat({ticker: history.bars for ticker, history in known.items()}, axis=1, sort=True)
    currency, units = _one_currency(known, series)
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
        tables["volume"].assign(**{ticker: float("nan") for ticker in known if is_series(ticker)}),
        adjusted=frozenset(known),
        source=f"Yahoo Finance, downloaded on {newest}",
        notes=tuple(notes),
        traded=traded,
        currency=currency,
    )
    return with_vendor_faults_ruled(prices, dividends, tables["split"])


def _lacks_dividends(bars: pd.DataFrame) -> bool:
    return bool((bars["dividend"].iloc[1:] > 0).any() and bars["adjusted"].equals(bars["close"]))


def _one_currency(histories: dict[str, store.History], series: Sequence[str]) -> tuple[str | None, list[float]]:
    """The stocks' currency, and what a unit of each one's prices is worth in it."""
    by_currency: dict[str, list[str]] = {}
    for ticker, history in histories.items():
        if history.currency and not is_series(ticker) and ticker not in series:
            by_currency.setdefault(main_unit(history.currency)[0], []).append(ticker)
    if len(by_currency) > 1:
        mix = "; ".join(f"{currency}: {name_some(tickers, most=4)}" for currency, tickers in by_currency.items())
        raise DataError(f"The stocks are priced in different currencies ({mix}). Choose stocks in one currency.")
    return next(iter(by_currency), None), [main_unit(history.currency)[1] for history in histories.values()]
