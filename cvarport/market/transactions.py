"""A fund's trades and other movements of cash."""

import math
from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple

import pandas as pd

from cvarport.market.currencies import HOME
from cvarport.market.tickers import bare_codes, suffix_of

Kind = Literal["buy", "sell", "deposit", "withdrawal", "dividend", "fee", "interest"]
TRADES = ("buy", "sell")
FLOWS = ("deposit", "withdrawal")


class Transaction(NamedTuple):
    """A trade or another movement of cash. A figure that is not known, or does not apply, is NaN.

    Attributes
    ----------
    quantity : the change in shares or contracts, so a sale's is below zero.
    price : of a trade, as it was quoted: in the stock's own currency, or in points.
    amount : the change in cash, after brokerage. A trade's may be unknown only if it has a price.
    currency : of the `amount`, if the file names one.
    """

    date: pd.Timestamp
    type: Kind
    ticker: str = ""
    quantity: float = math.nan
    price: float = math.nan
    amount: float = math.nan
    currency: str = ""


class AsRead(NamedTuple):
    """Transactions in order of date, with what the user should know of how their files were read."""

    transactions: list[Transaction]
    notes: list[str]


def with_dividends_of_held(transactions: Iterable[Transaction], held: Collection[str]) -> list[Transaction]:
    """A dividend of ALL is that of ALL.US, if that is the only ALL that the fund has `held`."""
    named = []
    for transaction in transactions:
        if transaction.type == "dividend" and transaction.ticker not in held:
            abroad = [ticker for ticker in held if transaction.ticker in bare_codes(ticker)]
            if len(abroad) == 1:
                transaction = transaction._replace(ticker=abroad[0])
        named.append(transaction)
    return named


def transactions_table(transactions: Iterable[Transaction]) -> pd.DataFrame:
    """The transactions as a plain table, which reads back exactly."""
    return pd.DataFrame(map(_with_market_written, transactions), columns=list(Transaction._fields))


def _with_market_written(transaction: Transaction) -> Transaction:
    """Beside a foreign currency, a bare code could be read as a foreign stock's."""
    ticker = transaction.ticker
    if transaction.currency in ("", HOME) or not ticker or " " in ticker or suffix_of(ticker):
        return transaction
    return transaction._replace(ticker=f"{ticker}.AX")
