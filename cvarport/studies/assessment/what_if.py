"""Trades to try, against cash."""

from dataclasses import replace

import numpy as np

from cvarport.books.book import Book
from cvarport.errors import DataError
from cvarport.studies.book_settings import read_trade


def after_trades(book: Book, trades: dict[str, str]) -> Book:
    """Only the stocks named change, at no cost."""
    quantities, values = book.quantities.copy(), book.values.copy()
    for ticker, size in trades.items():
        trade = read_trade(size)
        stock = book.tickers.index(ticker)
        price = book.prices[stock]
        if np.isnan(price) and not values[stock]:
            raise DataError(f"--what-if names {ticker}, which has no price.")
        if np.isnan(price) and not trade.is_share_of_value:
            raise DataError(
                f"--what-if counts {ticker} in shares, but it has no price. Give a share of the value, like -1%."
            )
        value = trade.amount * (book.value if trade.is_share_of_value else price)
        if values[stock] + value < -1e-9 * book.value:
            share = f"{book.weights[stock]:.2%} of the value"
            held = share if trade.is_share_of_value else f"{quantities[stock]:,.0f} shares"
            raise DataError(f"--what-if sells more {ticker} than the {held} held.")
        quantities[stock] += value / price if trade.is_share_of_value else trade.amount
        values[stock] = max(values[stock] + value, 0.0)
    return replace(book, quantities=quantities, values=values, cash=float(book.cash - (values - book.values).sum()))
