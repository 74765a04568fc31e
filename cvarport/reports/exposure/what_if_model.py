"""What the ``What if`` sheet calculates from, and its figures at the starting weights."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self, cast

import numpy as np
import pandas as pd

from cvarport.mandates.check import TOLERANCE, Level, levels
from cvarport.mandates.mandate import Mandate
from cvarport.numerics.arrays import Floats, Ints
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.studies.exposure.study import BookStudy

# The covariance has a cell for each pair, and a spreadsheet must stay quick to open.
MOST_STOCKS = 100
MOST_HOLDINGS = 500
Kind = Literal["weight", "risk_share", "holdings", "turnover", "tracking error", "CVaR"]


class Check(NamedTuple):
    """A limit on more than one stock. `row` has the coefficients of a linear one."""

    kind: Kind
    level: Level
    row: Floats | None = None


@dataclass(frozen=True, eq=False)
class WhatIf:
    """`weights` are over the mandate's stocks. The sheet has those at `places`; the others have no weight."""

    mandate: Mandate
    risk: ClosedFormRisk
    weights: Floats
    places: Ints

    @classmethod
    def of(cls, study: BookStudy, by_ticker: "pd.Series[float]") -> Self:
        mandate = study.mandate
        weights = by_ticker.reindex(mandate.tickers, fill_value=0.0).to_numpy()
        # A stock that is held now, or must be, counts in the limits even with no weight.
        matters = (weights != 0) | (mandate.box[0] > 0) | (mandate.ranges("risk_share")[0] > 0)
        if mandate.current is not None:
            matters |= mandate.current != 0
        order = np.argsort(-weights, kind="stable")
        places = order if weights.size <= MOST_STOCKS else order[matters[order]]
        return cls(mandate, study.coverage.yardstick_of(weights.size), weights, places)

    @property
    def tickers(self) -> list[str]:
        return [self.mandate.tickers[place] for place in self.places]

    def among(self, matrix: Floats) -> Floats:
        return matrix[np.ix_(self.places, self.places)]

    @cached_property
    def tail_factor(self) -> float:
        """A book that is all cash has no tail of its own, and takes that of equal weights."""
        return self.risk.tail(self.weights if self.weights.any() else self.mandate.equal_weights).kappa

    @cached_property
    def risk_shares(self) -> Floats:
        return self.risk.risk_shares(self.weights)

    @cached_property
    def stock_bounds(self) -> pd.DataFrame:
        """Only the kinds of bound that some stock has, and NaN for a stock without one."""
        bounds = {}
        for measure in ("weight", "risk_share"):
            least, most = self.mandate.ranges(measure, np.inf)
            bounds[f"least_{measure}"] = np.where(least > 0, least, np.nan)
            bounds[f"most_{measure}"] = np.where(most < np.inf, most, np.nan)
        bounds["least_if_held"] = np.where(self.mandate.least_held > 0, self.mandate.least_held, np.nan)
        return pd.DataFrame(bounds).iloc[self.places].dropna(axis=1, how="all").reset_index(drop=True)

    @property
    def stocks_breached(self) -> list[bool]:
        figures = {"weight": self.weights, "risk_share": self.risk_shares}
        figures["if_held"] = np.where(self.weights > 0, self.weights, np.nan)
        breached = np.zeros(self.places.size, dtype=bool)
        for name, bounds in self.stock_bounds.items():
            side, measure = str(name).split("_", 1)
            excess = figures[measure][self.places] - bounds.to_numpy()
            breached |= (excess if side == "most" else -excess) > TOLERANCE
        return list(breached.tolist())

    @cached_property
    def checks(self) -> list[Check]:
        total = np.ones(self.weights.size)
        name = "--cash-buffer" if self.mandate.budget < 1 else "No borrowing"
        checks = [Check("weight", Level(name, "all the weights", self.weights.sum(), self.mandate.budget, 1), total)]
        for limit in self.mandate.limits:
            if not limit.on_each_stock:
                values = limit.rows @ (self.weights if limit.measure == "weight" else self.risk_shares)
                checks += [
                    Check(limit.measure, Level(limit.label, name, value, bound, limit.sign), row)
                    for name, row, value, bound in zip(limit.names, limit.rows, values, limit.bounds, strict=True)
                ]
        on_the_whole = replace(self.mandate, limits=(), min_position=0.0)
        found = levels(self.weights, self.risk_shares, on_the_whole)
        return checks + [Check(cast(Kind, level.subject), level) for level in found]
