"""What limits ask of a search, in the few forms that its solvers take."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import reduce
from itertools import compress
from typing import NamedTuple

import numpy as np

from cvarport.numerics.arrays import Floats, Mask

# A figure may pass its bound by this much, which is a solver's rounding, and still meet it.
TOLERANCE = 1e-6


class Side(IntEnum):
    """Whether a bound is a ceiling or a floor. Its value, times the level less the bound, is the excess."""

    MOST = 1
    LEAST = -1


RowKey = tuple[bytes, Side]


class Row(NamedTuple):
    """A bound on ``coefficients @ figures``, where the figures are the weights or the risk shares."""

    subject: str
    coefficients: Floats
    bound: float
    side: Side
    is_of_one_stock: bool = False

    @property
    def key(self) -> RowKey:
        """What is the same for rows that bound the same sum on the same side."""
        return self.coefficients.tobytes(), self.side

    def excess(self, figures: Floats) -> float:
        """How far these figures pass the bound. It is below zero inside it."""
        return float(self.side * (self.coefficients @ figures - self.bound))


class Figures(NamedTuple):
    """What terms bound, of one portfolio."""

    weights: Floats
    shares: Floats
    cvar: float
    gross: float
    holdings: int


@dataclass(frozen=True, eq=False)
class Tracking:
    """A ceiling, `most`, on the tracking error.

    The annual variance of the active return is w' `covariance` w − 2 `with_benchmark` · w + `of_benchmark`.
    """

    covariance: Floats
    with_benchmark: Floats
    of_benchmark: float
    most: float

    def variance(self, weights: Floats) -> Floats:
        return np.asarray(np.vecdot(weights @ self.covariance - 2 * self.with_benchmark, weights) + self.of_benchmark)

    def error(self, weights: Floats) -> float:
        return float(np.sqrt(abs(self.variance(weights))))

    def excess(self, weights: Floats) -> Floats:
        """A smooth figure near the amount by which the limit is passed, for one portfolio or for each row."""
        return (self.variance(weights) - self.most**2) / (2 * self.most)

    def gradient(self, weights: Floats) -> Floats:
        """The gradient of `excess` at one portfolio."""
        return np.asarray((self.covariance @ weights - self.with_benchmark) / self.most)


@dataclass(frozen=True, eq=False)
class Terms:
    """The bounds that a search must keep to.

    Each default asks for nothing. A bound on each stock is one number for all, or an array.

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
    least_position: Floats | float = 0.0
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
            weight_rows=_tightest(row for part in parts for row in part.weight_rows),
            share_rows=_tightest(row for part in parts for row in part.share_rows),
            least_position=reduce(np.maximum, (part.least_position for part in parts), np.zeros(size)),
            most_holdings=min((part.most_holdings for part in parts if part.most_holdings), default=None),
            most_turnover=min((part.most_turnover for part in parts if part.most_turnover is not None), default=None),
            most_cvar=min((part.most_cvar for part in parts if part.most_cvar), default=None),
            most_gross=min((part.most_gross for part in parts if part.most_gross is not None), default=None),
            tracking=min((part.tracking for part in parts if part.tracking), key=lambda one: one.most, default=None),
        )

    def beyond(self, known: "Terms") -> "Terms":
        """Without the bounds on risk shares and on sums that the `known` terms already have, as tight or tighter."""

        def tighter(rows: tuple[Row, ...], known_rows: tuple[Row, ...]) -> tuple[Row, ...]:
            bounds = {row.key: row.side * row.bound for row in known_rows}
            return tuple(row for row in rows if row.side * row.bound < bounds.get(row.key, np.inf))

        return replace(
            self,
            least_share=np.where(self.least_share > known.least_share, self.least_share, -np.inf),
            most_share=np.where(self.most_share < known.most_share, self.most_share, np.inf),
            weight_rows=tighter(self.weight_rows, known.weight_rows),
            share_rows=tighter(self.share_rows, known.share_rows),
        )

    def lifted_for(self, stocks: Mask, tickers: Sequence[str]) -> "Terms":
        """With no bounds on these stocks' own weights and risk shares."""
        lifted = set(compress(tickers, stocks))
        return replace(
            self,
            share_rows=tuple(row for row in self.share_rows if not (row.is_of_one_stock and row.subject in lifted)),
            least_weight=np.where(stocks, -np.inf, self.least_weight),
            most_weight=np.where(stocks, np.inf, self.most_weight),
            least_share=np.where(stocks, -np.inf, self.least_share),
            most_share=np.where(stocks, np.inf, self.most_share),
            least_position=np.where(stocks, 0.0, self.least_position),
        )

    def without_shares(self) -> "Terms":
        """With no bounds on risk shares."""
        everywhere = np.full(np.size(self.most_share), np.inf)
        return replace(self, least_share=-everywhere, most_share=everywhere, share_rows=())

    def without_selection(self) -> "Terms":
        """As if any number of stocks could be held, at any size."""
        return replace(self, least_position=0 * self.least_position, most_holdings=None)

    def widened_to(self, figures: Figures, allowance: float) -> "Terms":
        """With each bound that these figures pass moved to `allowance` beyond them. The rules for orders stay."""

        def most(bound: Floats | float, figure: Floats | float) -> Floats:
            return np.where(figure > bound + TOLERANCE, figure + allowance, np.maximum(bound, figure))

        def moved(rows: tuple[Row, ...], of_stocks: Floats) -> tuple[Row, ...]:
            bounds = (row.side * most(row.side * row.bound, row.side * row.coefficients @ of_stocks) for row in rows)
            return tuple(row._replace(bound=float(bound)) for row, bound in zip(rows, bounds, strict=True))

        weights, shares, tracking = figures.weights, figures.shares, self.tracking
        if tracking:
            tracking = replace(tracking, most=float(most(tracking.most, tracking.error(weights))))
        most_holdings, most_gross, most_cvar = self.most_holdings, self.most_gross, self.most_cvar
        if most_holdings:
            most_holdings = max(most_holdings, figures.holdings)
        if most_gross is not None:
            most_gross = float(most(most_gross, figures.gross))
        if most_cvar:
            most_cvar = float(most(most_cvar, figures.cvar))
        # A floor is moved as a ceiling on the figure's negative.
        if_held = np.maximum(-most(-self.least_position, -np.abs(weights)), 0.0)
        return replace(
            self,
            least_weight=-most(-self.least_weight, -weights),
            most_weight=most(self.most_weight, weights),
            least_share=-most(-self.least_share, -shares),
            most_share=most(self.most_share, shares),
            weight_rows=moved(self.weight_rows, weights),
            share_rows=moved(self.share_rows, shares),
            least_position=np.where(weights != 0, if_held, self.least_position),
            most_holdings=most_holdings,
            most_gross=most_gross,
            most_cvar=most_cvar,
            tracking=tracking,
        )

    @property
    def limits_shares(self) -> bool:
        """Whether any risk share is bounded."""
        return bool(self.share_rows or np.isfinite(self.least_share).any() or np.isfinite(self.most_share).any())

    @property
    def is_convex(self) -> bool:
        """Whether the weights that meet these terms are a convex set."""
        return not (self.limits_shares or np.any(self.least_position) or self.most_holdings)


def _tightest(rows: Iterable[Row]) -> tuple[Row, ...]:
    """The tightest row for each sum and side."""
    kept: dict[RowKey, Row] = {}
    for row in rows:
        if row.key not in kept or row.side * row.bound < row.side * kept[row.key].bound:
            kept[row.key] = row
    return tuple(kept.values())


def as_ceilings(rows: Iterable[Row], size: int) -> tuple[Floats, Floats]:
    """The rows as A x ≤ b: A of shape (rows, size), and b."""
    rows = list(rows)
    matrix = np.array([row.side * row.coefficients for row in rows]).reshape(len(rows), size)
    return matrix, np.array([row.side * row.bound for row in rows], dtype=float)
