"""Trades to try, against cash."""

from dataclasses import replace

import numpy as np

from cvarport.books.book import Book
from cvarport.errors import DataError
from cvarport.studies.book_settings import read_trade


def after_trades(book: Book, trades: dict[str, str]) -> Book:
    """Only what is named changes, at no cost. To sell more than is held is to go short."""
    quantities, exposures = book.quantities.copy(), book.exposures.copy()
    for ticker, size in trades.items():
        trade = read_trade(size)
        stock = book.tickers.index(ticker)
        price = book.prices[stock]
        if np.isnan(price) and not exposures[stock]:
            raise DataError(f"--what-if names {ticker}, which has no price.")
        if np.isnan(price) and not trade.is_share_of_value:
            raise DataError(
                f"--what-if counts {ticker} in shares, but it has no price. Give a share of the value, like -1%."
            )
        amount = trade.amount * (book.value if trade.is_share_of_value else price)
        quantities[stock] += amount / price if trade.is_share_of_value else trade.amount
        exposures[stock] += amount
        if abs(exposures[stock]) < 1e-9 * book.value:
            exposures[stock] = 0.0
    cash = float(book.cash - (exposures - book.exposures) @ ~book.is_future)
    return replace(book, quantities=quantities, exposures=exposures, cash=cash)
