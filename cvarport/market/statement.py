"""What a holdings file says, before it is valued."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import pandas as pd

from cvarport.market.tickers import normalise_ticker

FIGURES = ("shares", "price", "value", "weight")
OtherKind = Literal["loan", "accrual", "derivative", "foreign", "foreign_cash", "unpriced", "other"]
# The heading of each of a line's fields in a saved statement.
SAVED_HEADINGS = {
    "ticker": "ticker",
    "kind": "type",
    "quantity": "shares",
    "value": "value",
    "weight": "weight (fraction)",
    "name": "name",
    "currency": "own currency",
    "exposure": "exposure",
    "underlying": "underlying",
    "multiplier": "multiplier",
    "price": "own currency price",
    "terms": "option terms",
}


class OtherLine(NamedTuple):
    """A line of a statement that is neither a position nor spendable cash. A figure that is not known is NaN.

    Attributes
    ----------
    value : signed, in the statement's currency. A future's notional is not in it, unless the file's total counts that.
    currency : the line's own, if that is known and is not the statement's.
    quantity : shares, contracts, or an amount of foreign cash.
    weight : a fraction of the whole portfolio.
    exposure : a future's notional, in the statement's currency or, in a file of weights, as a fraction.
    ticker : a foreign stock's has its market's suffix.
    underlying : the series that a future follows, if the file is one of ours.
    multiplier : a contract's dollars a point.
    price : a foreign stock's or an option's, in its own `currency`.
    terms : an option's, as ``--options`` takes them, if they are not in its name.
    """

    name: str
    kind: OtherKind
    value: float
    currency: str = ""
    quantity: float = math.nan
    weight: float = math.nan
    exposure: float = math.nan
    ticker: str = ""
    underlying: str = ""
    multiplier: float = math.nan
    price: float = math.nan
    terms: str = ""

    @property
    def code(self) -> str:
        return self.ticker or normalise_ticker(self.name)

    @property
    def is_unmeasured(self) -> bool:
        """Loans and accruals have no market risk. The rest have some, which is not measured."""
        return self.kind not in ("loan", "accrual")


@dataclass(frozen=True, eq=False)
class Statement:
    """Holdings as a broker or custodian states them.

    Attributes
    ----------
    positions : DataFrame of shape (stocks, 4)
        By ticker: ``shares``, ``price`` and ``value`` in dollars, and ``weight`` as a fraction; NaN where the file is
        silent. Every row has shares, a value or a weight, which are negative for a short.
    cash : float
        Dollars.
    cash_weight : float
        The fraction in cash, where the file gives only weights.
    date : Timestamp, optional
        The day that the file describes.
    notes : tuple of str
        What the user should know of how the file was read.
    currency : str, optional
        Of the prices, values and cash, if the file names one.
    others : tuple of OtherLine
        Loans, accruals, derivatives, foreign lines, and any part of the file's total that no line explains.
    account : str
        Whose it is, if the file says, or ``"all"`` for the sum of several.
    """

    positions: pd.DataFrame
    cash: float = 0.0
    cash_weight: float = 0.0
    date: pd.Timestamp | None = None
    notes: tuple[str, ...] = ()
    currency: str | None = None
    others: tuple[OtherLine, ...] = ()
    account: str = ""

    @property
    def is_weights(self) -> bool:
        """It has no amount of any kind."""
        return bool(
            len(self.positions) and self.positions[["shares", "value"]].isna().to_numpy().all() and not self.cash
        )

    @property
    def total_weight(self) -> float:
        """Of all its lines that have one."""
        others = sum(line.weight for line in self.others if not math.isnan(line.weight))
        return float(self.positions["weight"].sum() + self.cash_weight + others)

    def as_table(self) -> pd.DataFrame:
        """The holdings in a form that, saved as CSV without its index, `read_statement` reads back exactly.

        Returns
        -------
        DataFrame
            A row for each stock, for cash, and for each other line. The notes are not in it.
        """
        stocks = self.positions[list(FIGURES)].to_dict("index")
        rows = [{"ticker": ticker, "type": "stock", **figures} for ticker, figures in stocks.items()]
        if self.cash or not (rows or self.cash_weight):
            rows.append({"ticker": "CASH", "type": "cash", "value": self.cash})
        if self.cash_weight:
            rows.append({"ticker": "CASH", "type": "cash", "weight": self.cash_weight})
        table = pd.DataFrame(rows, columns=["ticker", "type", *FIGURES]).rename(columns={"weight": "weight (fraction)"})
        if self.others:
            others = pd.DataFrame(self.others).rename(columns=SAVED_HEADINGS)
            table = pd.concat([table, others], ignore_index=True)
        if self.currency:
            table = table.assign(currency=self.currency)
        if self.account:
            table = table.assign(account=self.account)
        return table if self.date is None else table.assign(date=self.date)


def share_positions(shares: "pd.Series[float]") -> pd.DataFrame:
    """A statement's positions, where only the share counts are known."""
    return shares.to_frame("shares").reindex(columns=list(FIGURES)).rename_axis("ticker")
