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
    """

    positions: pd.DataFrame
    cash: float = 0.0
    cash_weight: float = 0.0
    date: pd.Timestamp | None = None
    notes: tuple[str, ...] = ()
