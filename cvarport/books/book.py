"""What is held, and how it drifts with the market."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np
import pandas as pd

from cvarport.market.instruments import Instrument
from cvarport.numerics.arrays import Floats, Mask


@dataclass(frozen=True, eq=False)
class Book:
    """Positions and cash. Arrays run over `instruments`, and may have zeros for what is not held.

    `values` are in the unit of `cash`. Where only a value is known, the quantity or the price is NaN.
    """

    instruments: tuple[Instrument, ...]
    quantities: Floats
    prices: Floats
    values: Floats
    cash: float

    @classmethod
    def of_weights(cls, instruments: Sequence[Instrument], weights: Floats, value: float = 1.0) -> Self:
        """What the weights leave is cash."""
        unknown = np.full(weights.size, np.nan)
        cash = round(1 - weights.sum(), 12) * value + 0.0
        return cls(tuple(instruments), unknown, unknown, weights * value, float(cash))

    @cached_property
    def tickers(self) -> list[str]:
        return [one.ticker for one in self.instruments]

    @property
    def value(self) -> float:
        return float(self.values.sum() + self.cash)

    @property
    def weights(self) -> Floats:
        return self.values / self.value

    @property
    def labelled_weights(self) -> "pd.Series[float]":
        return pd.Series(self.weights, self.tickers)

    def among(self, chosen: Mask) -> Self:
        return replace(
            self,
            instruments=tuple(compress(self.instruments, chosen)),
            quantities=self.quantities[chosen],
            prices=self.prices[chosen],
            values=self.values[chosen],
        )

    def at_prices(self) -> Self:
        """With each position worth its quantity at its price, where a statement gave a value of its own."""
        priced = self.quantities * self.prices
        return replace(self, values=np.where(np.isnan(priced), self.values, priced))

    def drifting_weights(self, returns: Floats) -> Floats:
        """The weights at the start of each day of simple returns, (days, instruments), with no trading."""
        values = self.values * _growth(returns)[:-1]
        weights: Floats = values / (values.sum(axis=1, keepdims=True) + self.cash)
        return weights

    def after(self, returns: Floats) -> Self:
        growth = _growth(returns)[-1]
        return replace(self, prices=self.prices * growth, values=self.values * growth)


def _growth(returns: Floats) -> Floats:
    """What a dollar has become before each day, and after the last."""
    return np.vstack([np.ones(returns.shape[1]), np.cumprod(1 + returns, axis=0)])
