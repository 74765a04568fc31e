"""What limits ask of a search, in the few forms that its solvers take."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import reduce
from typing import NamedTuple

import numpy as np

from cvarport.numerics.arrays import Floats

TOLERANCE = 1e-6


class Side(IntEnum):
    """Times the level less the bound, it is the excess."""

    MOST = 1
    LEAST = -1


class Row(NamedTuple):
    """A bound on ``coefficients @ figures``, where the figures are the weights or the risk shares."""

    subject: str
    coefficients: Floats
    bound: float
    side: Side


@dataclass(frozen=True, eq=False)
class Tracking:
    """The annual variance of the active return is w' `covariance` w − 2 `with_benchmark` · w + `of_benchmark`."""

    covariance: Floats
    with_benchmark: Floats
    of_benchmark: float
    most: float

    def variance(self, weights: Floats) -> Floats:
        return np.asarray(np.vecdot(weights @ self.covariance - 2 * self.with_benchmark, weights) + self.of_benchmark)

    def excess(self, weights: Floats) -> Floats:
        """Of one portfolio, or of each row. It is smooth, and near the amount by which the limit is passed."""
        return (self.variance(weights) - self.most**2) / (2 * self.most)

    def gradient(self, weights: Floats) -> Floats:
        return np.asarray((self.covariance @ weights - self.with_benchmark) / self.most)


@dataclass(frozen=True, eq=False)
class Terms:
    """Each default asks for nothing. A bound on each stock is one number for all, or an array.

    Attributes
    ----------
    least_weight, most_weight, least_share, most_share : of each stock's weight and risk share.
    most_buy, most_sale : the most by which each stock's weight may rise, and fall.
    weight_rows, share_rows : bounds on sums of several stocks.
    least_position : the least weight, long or short, of a stock that is held at all.
    """

    least_weight: Floats | float = -np.inf
    most_weight: Floats | float = np.inf
    least_share: Floats | float = -np.inf
    most_share: Floats | float = np.inf
    most_buy: Floats | float = np.inf
    most_sale: Floats | float = np.inf
    weight_rows: tuple[Row, ...] = ()
    share_rows: tuple[Row, ...] = ()
    least_position: float = 0.0
    most_holdings: int | None = None
    most_turnover: float | None = None
    most_cvar: float | None = None
    most_gross: float | None = None
    tracking: Tracking | None = None

    @classmethod
    def joined(cls, parts: Sequence["Terms"], size: int) -> "Terms":
        """All of the parts at once, with an array for each bound on stocks."""
        everywhere = np.full(size, np.inf)
        return cls(
            least_weight=reduce(np.maximum, (part.least_weight for part in parts), -everywhere),
            most_weight=reduce(np.minimum, (part.most_weight for part in parts), everywhere),
            least_share=reduce(np.maximum, (part.least_share for part in parts), -everywhere),
            most_share=reduce(np.minimum, (part.most_share for part in parts), everywhere),
            most_buy=reduce(np.minimum, (part.most_buy for part in parts), everywhere),
            most_sale=reduce(np.minimum, (part.most_sale for part in parts), everywhere),
            weight_rows=tuple(row for part in parts for row in part.weight_rows),
            share_rows=tuple(row for part in parts for row in part.share_rows),
            least_position=max((part.least_position for part in parts), default=0.0),
            most_holdings=min((part.most_holdings for part in parts if part.most_holdings), default=None),
            most_turnover=min((part.most_turnover for part in parts if part.most_turnover is not None), default=None),
            most_cvar=min((part.most_cvar for part in parts if part.most_cvar), default=None),
            most_gross=min((part.most_gross for part in parts if part.most_gross), default=None),
            tracking=next((part.tracking for part in parts if part.tracking), None),
        )

    def admitting(
        self, weights: Floats, shares: Floats, cvar: float, gross: float, holdings: int, leeway: float
    ) -> "Terms":
        """With each bound that this portfolio passes moved to `leeway` beyond it. The rules for orders stay."""

        def most(bound: Floats | float, figure: Floats | float) -> Floats:
            return np.where(figure > bound + TOLERANCE, figure + leeway, np.maximum(bound, figure))

        def moved(rows: tuple[Row, ...], figures: Floats) -> tuple[Row, ...]:
            bounds = (row.side * most(row.side * row.bound, row.side * row.coefficients @ figures) for row in rows)
            return tuple(row._replace(bound=float(bound)) for row, bound in zip(rows, bounds, strict=True))

        tracking = self.tracking
        if tracking:
            tracking = replace(tracking, most=float(most(tracking.most, np.sqrt(abs(tracking.variance(weights))))))
        return replace(
            self,
            least_weight=-most(-self.least_weight, -weights),
            most_weight=most(self.most_weight, weights),
            least_share=-most(-self.least_share, -shares),
            most_share=most(self.most_share, shares),
            weight_rows=moved(self.weight_rows, weights),
            share_rows=moved(self.share_rows, shares),
            most_holdings=self.most_holdings and max(self.most_holdings, holdings),
            most_gross=self.most_gross and float(most(self.most_gross, gross)),
            most_cvar=self.most_cvar and float(most(self.most_cvar, cvar)),
            tracking=tracking,
        )

    @property
    def is_convex(self) -> bool:
        on_shares = self.share_rows or np.isfinite(self.least_share).any() or np.isfinite(self.most_share).any()
        return not (on_shares or self.least_position or self.most_holdings)


def as_ceilings(rows: Iterable[Row], size: int) -> tuple[Floats, Floats]:
    """A and b of A x ≤ b."""
    rows = list(rows)
    matrix = np.array([row.side * row.coefficients for row in rows]).reshape(len(rows), size)
    return matrix, np.array([row.side * row.bound for row in rows], dtype=float)
