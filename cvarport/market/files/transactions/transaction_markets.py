"""The market of each stock in a list of transactions, by the rule for holdings.

A holding's currency is that of its price. A transaction's may be only that of its cash, which names no market.
"""

import re
from collections.abc import Container

from cvarport.market.exchanges import ASX, market_of_currency
from cvarport.market.files.cells.roles import ticker_in
from cvarport.market.files.holdings.listings import markets_of
from cvarport.market.files.lists.records import Record
from cvarport.market.futures import is_spi_code
from cvarport.market.options import terms_in
from cvarport.market.tickers import with_suffix
from cvarport.market.transactions import Transaction

# A column of markets may say how a trade was made, and not where its stock is listed.
_WAY_OF_TRADING = re.compile(r"(on|off)[- ]?market|centre ?point|ipo|placement|spp|drp", re.I)
_FUTURES_EXCHANGE = re.compile(r"cme|globex|e?cbot|comex|nymex|eurex|sn?fe|asx ?24", re.I)


def code_of(record: Record) -> str:
    """A row's ticker as it is written, before its other columns give it a market."""
    return ticker_in(record["ticker"]) if record["ticker"] else ""


def _as_holding(record: Record, price_currency: str) -> Record:
    exchange = "" if _WAY_OF_TRADING.fullmatch(record["exchange"]) else record["exchange"]
    listing = {"label": record["ticker"], "ticker": code_of(record), "currency": price_currency, "exchange": exchange}
    return record | listing


def names_market(record: Record) -> bool:
    """Whether the row says where its stock is listed, whatever its currency."""
    return bool(markets_of([_as_holding(record, "")])[0])


def is_stock(record: Record) -> bool:
    """Whether the row has a ticker, and not that of an option or a future, which take no suffix."""
    code = code_of(record)
    return bool(code) and not (terms_in(code) or is_spi_code(code) or _FUTURES_EXCHANGE.fullmatch(record["exchange"]))


def tickers_of(records: list[Record], price_currencies: list[str]) -> list[str]:
    """Each row's ticker, with the suffix of any market abroad. A price's currency is empty if it is not known."""
    tickers = [code_of(record) for record in records]
    places = [place for place, record in enumerate(records) if is_stock(record)]
    markets = markets_of([_as_holding(records[place], price_currencies[place]) for place in places])
    for place, market in zip(places, markets, strict=True):
        if market not in ("", ASX):
            tickers[place] = with_suffix(tickers[place], market)
    return tickers


def on_traded_market(transaction: Transaction, traded: Container[str]) -> Transaction:
    """A dividend in a foreign currency is a foreign stock's only if that stock is `traded`, as BHP declares in USD."""
    if transaction.type != "dividend" or not transaction.ticker or not transaction.currency:
        return transaction
    abroad = with_suffix(transaction.ticker, market_of_currency(transaction.currency))
    return transaction._replace(ticker=abroad) if abroad in traded else transaction
