"""How much of a book can be sold, how soon, and at what cost."""

from typing import NamedTuple

import numpy as np

from cvarport.books.cost import Cost
from cvarport.numerics.arrays import Floats

# The share of a stock's daily turnover that an order can be without moving its price much. It is a judgement.
PARTICIPATION = 0.2
# The spans over which sales are reported: a day, a week and a month of trading.
SALE_DAYS = (1, 5, 20)


class Sellable(NamedTuple):
    """How much of a book can be sold within so many `days`.

    `share_sold` is of the book's whole value. `cost` is in dollars, for brokerage and impact.
    """

    days: int
    share_sold: float
    value_sold: float
    cost: float


def days_to_trade(dollars: Floats, turnovers: Floats) -> Floats:
    """The days that each order takes at the `PARTICIPATION` rate. NaN for a stock with no volumes."""
    return np.asarray(np.abs(dollars) / (PARTICIPATION * np.where(turnovers > 0, turnovers, np.nan)))


def sellable(exposures: Floats, total: float, turnovers: Floats, cost: Cost) -> list[Sellable]:
    """How much of a book worth `total` can be sold within each of the `SALE_DAYS`.

    A short is bought back. A holding with no volumes cannot be counted on; if no stock has any, nothing is known.
    """
    if np.isnan(turnovers).all():
        return []
    sales = {days: np.minimum(np.abs(exposures), days * PARTICIPATION * np.nan_to_num(turnovers)) for days in SALE_DAYS}
    return [Sellable(days, sold.sum() / total, sold.sum(), cost.of(sold).sum()) for days, sold in sales.items()]
