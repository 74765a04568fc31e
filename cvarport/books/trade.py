"""Orders, and the book that they leave."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cvarport.books.book import Book
from cvarport.books.cost import Cost
from cvarport.numerics.arrays import Floats


@dataclass(frozen=True, eq=False)
class Trade:
    """A set of orders against a book.

    `orders` are in shares or contracts, for each instrument of the book `before` them. A sale is negative.
    """

    before: Book
    orders: Floats
    cost: Cost

    @cached_property
    def values(self) -> Floats:
        """Each order's value at the book's prices, negative for a sale."""
        return np.where(self.orders != 0, self.orders * self.before.prices, 0.0)

    @property
    def net_purchases(self) -> float:
        """What the orders take from the cash, before their costs. A future takes none."""
        return float(self.values @ ~self.before.is_future)

    @property
    def costs(self) -> Floats:
        """Brokerage and impact. The cash pays for both."""
        return self.cost.of(self.values)

    @property
    def turnover(self) -> float:
        """Half the buys and sells, over the value."""
        return float(np.abs(self.values).sum() / 2 / self.before.value)

    @cached_property
    def after(self) -> Book:
        """The book once the orders are filled and paid for."""
        quantities = self.before.quantities + self.orders
        exposures = np.where(self.orders != 0, quantities * self.before.prices, self.before.exposures)
        cash = float(self.before.cash - self.net_purchases - self.costs.sum())
        return replace(self.before, quantities=quantities, exposures=exposures, cash=cash)
