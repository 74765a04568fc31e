"""What is held, and how it drifts with the market."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np

from cvarport.market.instruments import Instrument, of_kind
from cvarport.market.statement import OtherLine
from cvarport.numerics.arrays import Floats, Mask
from cvarport.risk.options import leverages_of


@dataclass(frozen=True, eq=False)
class Book:
    """Positions and cash. Arrays run over `instruments`, and may have zeros for what is not held.

    `exposures` are quantities times prices, in the unit of `cash`, and are negative for a short. Where only an exposure
    is known, the quantity or the price is NaN. A future's price is that of a contract; it has no value, and its gains
    go to the cash. The `others`, such as loans and accruals, count in the value and are never traded.
    """

    instruments: tuple[Instrument, ...]
    quantities: Floats
    prices: Floats
    exposures: Floats
    cash: float
    others: tuple[OtherLine, ...] = ()

    @classmethod
    def of_weights(
        cls, instruments: Sequence[Instrument], weights: Floats, value: float = 1.0, others: tuple[OtherLine, ...] = ()
    ) -> Self:
        """A book with these weights and no known quantities or prices. What they and the `others` leave is cash."""
        unknown = np.full(weights.size, np.nan)
        invested = float(weights @ ~of_kind(instruments, "future"))
        # Rounding leaves a fully invested book with no cash at all, and adding zero turns −0.0 into 0.0.
        cash = round(1 - invested - _worth(others) / value, 12) * value + 0.0
        return cls(tuple(instruments), unknown, unknown, weights * value, float(cash), others)

    @cached_property
    def tickers(self) -> list[str]:
        return [instrument.ticker for instrument in self.instruments]

    @cached_property
    def is_future(self) -> Mask:
        return of_kind(self.instruments, "future")

    @property
    def values(self) -> Floats:
        """What each position is worth: its exposure, or nothing for a future."""
        return np.where(self.is_future, 0.0, self.exposures)

    @cached_property
    def value(self) -> float:
        """The net value of the whole book."""
        return float(self.values.sum() + self.cash + _worth(self.others))

    @property
    def quoted_prices(self) -> Floats:
        """The prices as a broker quotes them: in each instrument's own currency, or in points."""
        return np.asarray(self.prices / [instrument.rate * instrument.multiplier for instrument in self.instruments])

    @property
    def gross_and_net(self) -> tuple[float, float]:
        """The longs plus the shorts, and less them, as shares of the value. Derivatives count, and cash does not."""
        weights = (self.weights * leverages_of(self.instruments))[~of_kind(self.instruments, "cash")]
        return float(np.abs(weights).sum()), float(weights.sum())

    @property
    def in_stocks_and_cash(self) -> float:
        """The positions and cash, as a share of the value. A loan takes it above one."""
        return 1 - _worth(self.others) / self.value

    @property
    def owed(self) -> float:
        """What the accruals, taken together, will draw from the cash."""
        return max(-_worth([line for line in self.others if line.kind == "accrual"]), 0.0)

    @property
    def unmeasured(self) -> list[OtherLine]:
        """The other lines whose market risk or value is not known."""
        return [line for line in self.others if line.is_unmeasured or np.isnan(line.value)]

    @property
    def weights(self) -> Floats:
        """Exposures over the value."""
        return self.exposures / self.value

    def among(self, chosen: Mask) -> Self:
        """The book with only the `chosen` instruments, and the same cash and other lines."""
        return replace(
            self,
            instruments=tuple(compress(self.instruments, chosen)),
            quantities=self.quantities[chosen],
            prices=self.prices[chosen],
            exposures=self.exposures[chosen],
        )

    def at_prices(self) -> Self:
        """With each position worth its quantity at its price, where a statement gave a value of its own."""
        priced = self.quantities * self.prices
        return replace(self, exposures=np.where(np.isnan(priced), self.exposures, priced))

    def drifting_weights(self, returns: Floats) -> Floats:
        """The weights at the start of each day of simple returns, (days, instruments), with no trading."""
        exposures = self.exposures * _growth(returns)[:-1]
        return np.asarray(exposures / (self.value + (exposures - self.exposures).sum(axis=1, keepdims=True)))

    def after(self, returns: Floats) -> Self:
        """The book after these simple returns, (days, instruments), with no trading. Futures settle in cash."""
        growth = _growth(returns)[-1]
        cash = self.cash + float((self.exposures * (growth - 1)) @ self.is_future)
        return replace(self, prices=self.prices * growth, exposures=self.exposures * growth, cash=cash)


def _worth(lines: Sequence[OtherLine]) -> float:
    """The total value of the lines whose value is known."""
    if not lines:
        return 0.0
    return float(np.nansum([line.value for line in lines]))


def _growth(returns: Floats) -> Floats:
    """What a dollar has become before each day, and after the last."""
    return np.vstack([np.ones(returns.shape[1]), np.cumprod(1 + returns, axis=0)])
