"""Positions and cash: how they drift with the market, and how they are traded to a target."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from cvarport.numerics.arrays import Floats, Mask


@dataclass(frozen=True, eq=False)
class Book:
    """`values` are the positions in the order of `tickers`, in the same unit as `cash`."""

    tickers: list[str]
    values: Floats
    cash: float = 0.0

    @property
    def value(self) -> float:
        return float(self.values.sum() + self.cash)

    @property
    def weights(self) -> Floats:
        return self.values / self.value

    @property
    def labelled_weights(self) -> "pd.Series[float]":
        return pd.Series(self.weights, self.tickers)

    def drifting_weights(self, returns: Floats) -> Floats:
        """The weights at the start of each day of simple returns, (days, stocks), with no trading."""
        values = self._values_through(returns)[:-1]
        weights: Floats = values / (values.sum(axis=1, keepdims=True) + self.cash)
        return weights

    def after(self, returns: Floats) -> Self:
        return replace(self, values=self._values_through(returns)[-1])

    def rebalance(
        self, target: Floats, frozen: Mask, forced: Mask, most_turnover: float | None = None, invested: float = 1.0
    ) -> "Rebalance":
        """Keep the `frozen` positions, sell the `forced` ones, and share the rest of what is `invested` as in `target`.

        Neither forced sales nor the investing of cash count towards `most_turnover`. If the other sales would pass it,
        they are scaled down to it, and the purchases to the money that is then free.
        """
        now = self.weights
        forced = forced & ~frozen
        kept = np.where(forced, 0.0, now)
        wanted = np.where(frozen | forced, 0.0, target)
        weights = kept
        if wanted.any():
            weights = np.where(frozen, now, wanted / wanted.sum() * max(invested - now[frozen].sum(), 0.0))
        sales = np.maximum(kept - weights, 0.0)
        if most_turnover is not None and sales.sum() > most_turnover:
            purchases = np.maximum(weights - kept, 0.0)
            weights = kept - sales * most_turnover / sales.sum()
            weights += purchases * max(invested - weights.sum(), 0.0) / (purchases.sum() or np.inf)
        book = Book(self.tickers, weights * self.value, (1 - weights.sum()) * self.value)
        return Rebalance(book, float(np.abs(weights - now).sum()), float(now[forced].sum()))

    def _values_through(self, returns: Floats) -> Floats:
        return self.values * np.vstack([np.ones(self.values.size), np.cumprod(1 + returns, axis=0)])


class Rebalance(NamedTuple):
    """`traded` is the buys plus the sells, and `forced` the forced sales, each as a share of value."""

    book: Book
    traded: float
    forced: float
