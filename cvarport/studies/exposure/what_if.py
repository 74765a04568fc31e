"""Trades to try, against cash."""

import pandas as pd

from cvarport.books.valuation import Holdings
from cvarport.errors import DataError
from cvarport.studies.exposure.settings import read_trade


def after_trades(holdings: Holdings, trades: dict[str, str]) -> tuple[pd.DataFrame, float]:
    """The whole book's shares, prices and values, and its cash. Only the stocks named change, at no cost."""
    table = holdings.whole.to_dict("index")
    total = holdings.whole["value"].sum() + holdings.cash
    cash = holdings.cash
    for ticker, size in trades.items():
        trade = read_trade(size)
        if ticker not in table and ticker not in holdings.quotes:
            raise DataError(f"--what-if names {ticker}, which has no price.")
        row = table.get(ticker) or {"shares": 0.0, "price": holdings.quotes[ticker].price, "value": 0.0}
        if not (trade.is_share_of_value or row["price"] > 0):
            raise DataError(
                f"--what-if counts {ticker} in shares, but it has no price. Give a share of the value, like -1%."
            )
        value = trade.amount * (total if trade.is_share_of_value else row["price"])
        if row["value"] + value < -1e-9 * total:
            held = (
                f"{row['value'] / total:.2%} of the value"
                if trade.is_share_of_value
                else f"{row['shares']:,.0f} shares"
            )
            raise DataError(f"--what-if sells more {ticker} than the {held} held.")
        shares = row["shares"] + (value / row["price"] if trade.is_share_of_value else trade.amount)
        table[ticker] = {"shares": shares, "price": row["price"], "value": max(row["value"] + value, 0.0)}
        cash -= value
    return pd.DataFrame.from_dict(table, orient="index"), cash
