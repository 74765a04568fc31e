"""Which currency each stock is in, and which one a study counts in."""

from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np

from cvarport.errors import DataError
from cvarport.market.cleaning.trading_days import find_trades
from cvarport.market.currencies import HOME
from cvarport.market.exchange_rates import pair_of, rates_among, rates_on, value_in
from cvarport.market.exchanges import MARKETS
from cvarport.market.instruments import cash_ticker
from cvarport.market.prices import Prices
from cvarport.market.tickers import is_series, name_some, suffix_of


def with_rates_read(prices: Prices) -> Prices:
    """The rates are kept apart, so that they outlast any choice of stocks."""
    found = rates_among(prices.close)
    if found is None:
        return prices
    return replace(prices, rates=found if prices.rates is None else prices.rates.combine_first(found))


def without_rate_columns(prices: Prices, series: Collection[str]) -> Prices:
    """A rate is no stock, but it may be one of the `series`."""
    rates = [ticker for ticker in prices.tickers if pair_of(ticker) and ticker not in series]
    if not rates:
        return prices
    stocks = prices.without(rates)
    note = f"Read as exchange rates, and not as stocks: {name_some(rates)}."
    return replace(stocks.on_days(stocks.close.dropna(how="all").index), notes=(*prices.notes, note))


def with_currencies(prices: Prices, series: Collection[str] = (), base: str | None = None) -> Prices:
    """With `Prices.currency` as the one to count in, and every stock that is in another among `Prices.currencies`.

    A stock whose currency is not stated is in its exchange's unit. Stocks that are all in one currency are counted
    in it, unless nothing stated that and there is a rate to the Australian dollar.
    """
    stocks = [one for one in prices.tickers if not (is_series(one) or pair_of(one) or one in series)]
    unstated = [] if prices.currency else [one for one in stocks if one not in prices.currencies and suffix_of(one)]
    unknown = [ticker for ticker in unstated if suffix_of(ticker) not in MARKETS]
    if unknown:
        raise DataError(
            f"{name_some(unknown)} is on an exchange whose currency is not known. Name it, as in --currencies "
            f"{unknown[0]}=USD."
        )
    prices = prices.quoted_in({ticker: MARKETS[suffix_of(ticker)].quoted_in for ticker in unstated})
    own = {ticker: prices.currency_of(ticker) for ticker in stocks}
    used = set(own.values())
    if base is None and used <= {HOME} and not prices.currencies:
        return prices
    if base is None and len(used) == 1 and not prices.currency:
        (only,) = used
        base = HOME if unstated and value_in(HOME, only, prices.rates) is not None else only
    base = base or prices.currency or HOME
    return replace(prices, currency=base, currencies={ticker: one for ticker, one in own.items() if one != base})


def with_cash_columns(prices: Prices, currencies: Iterable[str]) -> Prices:
    """With the rate of each of these currencies that has one, as the price of cash in it, on the stocks' own days."""
    foreign = [one for one in currencies if one != (prices.currency or HOME)]
    rates = {cash_ticker(one): rate for one in foreign for rate in [prices.rate_of(one)] if rate is not None}
    if not rates:
        return prices
    close = prices.close.to_numpy()
    traded = find_trades(close, close * np.nan if prices.volume is None else prices.volume.to_numpy())
    days = prices.dates[np.flatnonzero(traded[:, ~prices.closes_late].any(axis=1))]
    wider = prices.select([*prices.tickers, *rates])
    close_with_rates = wider.close.assign(**{ticker: rates_on(rate, days) for ticker, rate in rates.items()})
    return replace(wider, close=close_with_rates, outside=prices.outside | set(rates))
