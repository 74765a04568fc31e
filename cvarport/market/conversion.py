"""Which currency each stock is in, and which one a study counts in."""

from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np

from cvarport.market.cleaning.trading_days import find_trades
from cvarport.market.currencies import HOME, UNKNOWN_CURRENCY
from cvarport.market.exchange_rates import is_reserve_banks, name_of_rate, pair_of, rates_among, rates_on, value_in
from cvarport.market.exchanges import SYDNEY_CLOSE
from cvarport.market.instruments import cash_ticker
from cvarport.market.prices import Prices
from cvarport.market.tickers import names_no_stock, suffix_of, unit_of
from cvarport.market.timing import with_timing_settled


def with_rates_read(prices: Prices) -> Prices:
    """Copy the columns that are exchange rates to `Prices.rates`, so that they outlast any choice of stocks."""
    rates = rates_among(prices.close)
    if rates is None:
        return prices
    columns = list(filter(pair_of, prices.tickers))
    fixed_in_sydney = {name_of_rate(column): SYDNEY_CLOSE for column in columns if is_reserve_banks(column)}
    if prices.rates is not None:
        rates = prices.rates.combine_first(rates)
    return replace(
        prices,
        rates=rates,
        hours={**prices.hours, **fixed_in_sydney},
        yahoo_named=prices.yahoo_named | {name_of_rate(column) for column in columns if column.endswith("=X")},
    )


def with_currencies(prices: Prices, series: Collection[str] = (), base: str | None = None) -> Prices:
    """Settle the currency to count in, `Prices.currency`, and list each ticker in another in `Prices.currencies`.

    One whose currency is not stated is in its exchange's unit. Stocks that are all in one currency are counted in it,
    unless nothing stated that and there is a rate to the Australian dollar. The `series` have no say in that.
    """
    tickers = [ticker for ticker in prices.tickers if not pair_of(ticker)]
    series = {ticker for ticker in tickers if ticker in series or ticker in prices.series or names_no_stock(ticker)}
    stocks = [ticker for ticker in tickers if ticker not in series]
    if prices.currency is None:
        prices = _in_exchanges_units(prices, [ticker for ticker in tickers if ticker not in prices.currencies])
    quoted = {ticker: prices.currency_of(ticker) for ticker in tickers}
    if base is not None or prices.currencies:
        base = base or prices.currency or _base_for(stocks, prices)
        if all(map(suffix_of, stocks)):
            # Beside foreign stocks alone, nothing suggests that a series of no known market is Australian.
            quoted |= {ticker: base for ticker in series & prices.presumed if not unit_of(ticker)}
        foreign = {ticker: currency for ticker, currency in quoted.items() if currency != base}
        prices = replace(prices, currency=base, currencies=foreign)
    return with_timing_settled(prices, series)


def _in_exchanges_units(prices: Prices, unstated: list[str]) -> Prices:
    units = {ticker: _presumed_unit(ticker) for ticker in unstated}
    foreign = {ticker: unit for ticker, unit in units.items() if unit != HOME}
    return replace(prices.quoted_in(foreign), presumed=frozenset(unstated))


def _presumed_unit(ticker: str) -> str:
    unit = unit_of(ticker)
    if unit:
        return unit
    return UNKNOWN_CURRENCY if suffix_of(ticker) else HOME


def _base_for(stocks: list[str], prices: Prices) -> str:
    """The currency to count these stocks in, where the user has named none."""
    used = {prices.currency_of(ticker) for ticker in stocks} - {UNKNOWN_CURRENCY}
    if len(used) != 1:
        return HOME
    (only,) = used
    is_presumed = not prices.presumed.isdisjoint(stocks)
    return HOME if is_presumed and value_in(HOME, only, prices.rates) is not None else only


def unconvertible(prices: Prices) -> list[str]:
    """The tickers that are in a currency with no rate."""
    lacking = {currency for currency in set(prices.currencies.values()) if prices.rate_of(currency) is None}
    return [ticker for ticker in prices.tickers if prices.currencies.get(ticker) in lacking]


def with_cash_columns(prices: Prices, currencies: Iterable[str]) -> Prices:
    """With the rate of each of these currencies that has one, as the price of cash in it, on the stocks' own days."""
    foreign = [currency for currency in currencies if currency != (prices.currency or HOME)]
    rates = {}
    for currency in foreign:
        rate = prices.rate_of(currency)
        if rate is not None:
            rates[cash_ticker(currency)] = rate
    if not rates:
        return prices
    close = prices.close.to_numpy()
    volume = close * np.nan if prices.volume is None else prices.volume.to_numpy()
    traded = find_trades(close, volume)
    days = prices.dates[np.flatnonzero(traded[:, ~prices.closes_late].any(axis=1))]
    wider = prices.select([*prices.tickers, *rates])
    close_with_rates = wider.close.assign(**{ticker: rates_on(rate, days) for ticker, rate in rates.items()})
    hours = {cash_ticker(currency): _hour_of_rate(currency, prices) for currency in foreign}
    return replace(wider, close=close_with_rates, outside=prices.outside | set(rates), hours={**prices.hours, **hours})


def _hour_of_rate(currency: str, prices: Prices) -> float:
    """The closing hour of the latest rate that names the currency."""
    pairs = [] if prices.rates is None else list(prices.rates.columns)
    return max((prices.hours.get(pair, SYDNEY_CLOSE) for pair in pairs if currency in pair), default=SYDNEY_CLOSE)
