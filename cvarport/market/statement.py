"""What a holdings file says, before it is valued."""

from dataclasses import dataclass

import pandas as pd

FIGURES = ("shares", "price", "value", "weight")


@dataclass(frozen=True, eq=False)
class Statement:
    """Holdings as a broker or custodian states them.

    Attributes
    ----------
    positions : DataFrame of shape (stocks, 4)
        By ticker: ``shares``, ``price`` and ``value`` in dollars, and ``weight`` as a fraction; NaN where the file is
        silent. Every row has shares, a value or a weight.
    cash : float
        Dollars.
    cash_weight : float
        The fraction in cash, where the file gives only weights.
    date : Timestamp, optional
        The day that the file describes.
    notes : tuple of str
        Each row that is neither a stock nor cash, and what else the user should know.
    currency : str, optional
        Of the prices, values and cash, if the file names one.
    """

    positions: pd.DataFrame
    cash: float = 0.0
    cash_weight: float = 0.0
    date: pd.Timestamp | None = None
    notes: tuple[str, ...] = ()
    currency: str | None = None

    @property
    def is_weights(self) -> bool:
        """It has no amount of any kind."""
        return bool(
            len(self.positions) and self.positions[["shares", "value"]].isna().to_numpy().all() and not self.cash
        )

    def as_table(self) -> pd.DataFrame:
        """The holdings in a form that, saved as CSV without its index, `read_statement` reads back exactly.

        Returns
        -------
        DataFrame
            A row for each stock, and for cash. The notes are not in it.
        """
        stocks = self.positions[list(FIGURES)].to_dict("index")
        rows = [{"ticker": ticker, "type": "stock", **figures} for ticker, figures in stocks.items()]
        if self.cash or not (rows or self.cash_weight):
            rows.append({"ticker": "CASH", "type": "cash", "value": self.cash})
        if self.cash_weight:
            rows.append({"ticker": "CASH", "type": "cash", "weight": self.cash_weight})
        table = pd.DataFrame(rows, columns=["ticker", "type", *FIGURES]).rename(columns={"weight": "weight (fraction)"})
        table = table.assign(currency=self.currency) if self.currency else table
        return table if self.date is None else table.assign(date=self.date)


def share_positions(shares: "pd.Series[float]") -> pd.DataFrame:
    """A statement's positions, where only the share counts are known."""
    return shares.to_frame("shares").reindex(columns=list(FIGURES)).rename_axis("ticker")
