"""A fund's trades and other movements of cash."""

import math
from collections.abc import Iterable
from typing import Literal, NamedTuple

import pandas as pd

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


def transactions_table(transactions: Iterable[Transaction]) -> pd.DataFrame:
    """The transactions as a plain table, which reads back exactly."""
    return pd.DataFrame(transactions, columns=list(Transaction._fields))
