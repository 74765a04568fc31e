"""What the ``What if`` sheet calculates from, and its figures at the starting weights."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from cvarport.mandates.limit import TOLERANCE, Limit, Measure, Measured
from cvarport.mandates.mandate import Mandate
from cvarport.mandates.short_limits import LongOnly, MaxShort
from cvarport.mandates.terms import Row, Side, Terms
from cvarport.numerics.arrays import Floats, Ints
from cvarport.reports.book.limit_words import plain_name
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.risk.model import Cone, Risk
from cvarport.studies.assessment.book_risk import BookRisk
from cvarport.studies.assessment.book_study import BookStudy
from cvarport.studies.settings import CompareSettings

# The covariance has a cell for each pair, and a spreadsheet must stay quick to open. Both are judgements:
# past the first the sheet has only the holdings, and past the second it is left empty.
MOST_SHEET_STOCKS = 100
MOST_SHEET_HOLDINGS = 500
Kind = Literal["weight", "risk_share", "holdings", "turnover", "tracking", "cvar", "gross"]
# The figure that each column of bounds on a stock is about, and its side.
STOCK_BOUNDS = {
    "least_weight": ("weight", Side.LEAST),
    "most_weight": ("weight", Side.MOST),
    "least_risk_share": ("risk_share", Side.LEAST),
    "most_risk_share": ("risk_share", Side.MOST),
    "least_if_held": ("if_held", Side.LEAST),
}


class JointLimit(NamedTuple):
    """A limit on more than one stock. `row` has the coefficients of a linear one."""

    kind: Kind
    limit: str
    subject: str
    value: float
    bound: float
    side: Side
    row: Floats | None = None
    measure: Measure = "weight"

    @property
    def is_breached(self) -> bool:
        return self.side * (self.value - self.bound) > TOLERANCE


@dataclass(frozen=True, eq=False)
class WhatIf:
    """The book, risk and limits that the sheet starts from.

    `weights` are over the mandate's stocks. The sheet has those at `places`; the others have no weight.

    `own` is the model's risk, if the limits were held on that and not on the yardstick.
    """

    mandate: Mandate
    weights: Floats
    places: Ints
    own: Risk | None

    @classmethod
    def of(cls, study: BookStudy, book: BookRisk, model: Risk | None) -> Self:
        """The sheet for this book. `model` is the risk of the model that chose it, if one did."""
        is_cure = isinstance(study.settings, CompareSettings) and study.settings.cure
        mandate = study.mandate.without_defaults() if is_cure else study.mandate
        weights = book.weights[study.forecast.places(mandate.tickers)]
        # A stock that is held now, or must be, counts in the limits even with no weight.
        has_floor = (np.maximum(mandate.terms.least_weight, mandate.terms.least_share) > 0) | mandate.fund.is_hedge
        matters = (weights != 0) | (mandate.current != 0) | has_floor
        order = np.argsort(-weights, kind="stable")
        places = order if weights.size <= MOST_SHEET_STOCKS else order[matters[order]]
        own = None if mandate.on_yardstick else model
        return cls(mandate, weights, places, own)

    @property
    def risk(self) -> ClosedFormRisk:
        return self.mandate.fund.yardstick

    @property
    def tickers(self) -> list[str]:
        return [self.mandate.tickers[place] for place in self.places]

    def among(self, matrix: Floats) -> Floats:
        """The rows and columns of a matrix that belong to the sheet's stocks."""
        return matrix[np.ix_(self.places, self.places)]

    @cached_property
    def cvar(self) -> float:
        return self.risk.cvar(self.weights)

    @cached_property
    def tail_factor(self) -> float:
        return self.risk.tail(self.start).kappa

    @cached_property
    def start(self) -> Floats:
        """The weights whose tail is used.

        A book that is all cash has no tail of its own, and takes that of equal weights.
        """
        if self.weights.any():
            return self.weights
        is_on_sheet = np.isin(np.arange(self.weights.size), self.places)
        return is_on_sheet / self.places.size

    @cached_property
    def own_cone(self) -> Cone | None:
        """The model's own risk in closed form, if the limits were held on it.

        Scenarios are too many for formulas, so their closed form has a mean that makes it exact at the start.
        """
        if self.own is None:
            return None
        matrix, mean = self.own.surrogate().cone(self.start)
        marginal = self.own.contributions(self.start) / np.where(self.start != 0, self.start, np.nan)
        missed = matrix @ self.start / np.sqrt(self.start @ matrix @ self.start) - marginal
        return Cone(matrix, np.where(self.start != 0, missed, mean))

    @cached_property
    def risk_shares(self) -> Floats:
        return (self.own or self.risk).risk_shares(self.weights)

    @cached_property
    def _terms_of(self) -> dict[Limit, Terms]:
        """Each limit's terms. Our default cap does not apply to a holding that cannot be traded."""
        mandate = self.mandate
        terms_of = dict(mandate.terms_of)
        for limit, terms in mandate.terms_of.items():
            if limit.is_default:
                terms_of[limit] = terms.lifted_for(mandate.frozen, mandate.tickers)
        return terms_of

    @cached_property
    def stock_bounds(self) -> pd.DataFrame:
        """The bounds on each of the sheet's stocks.

        Only the kinds of bound that some stock has, and NaN for a stock without one.
        """
        terms, current = Terms.joined(list(self._terms_of.values()), self.weights.size), self.mandate.current
        bounds = pd.DataFrame(
            {
                "least_weight": np.maximum(terms.least_weight, current - terms.most_sale),
                "most_weight": np.minimum(terms.most_weight, current + terms.most_buy),
                "least_risk_share": terms.least_share,
                "most_risk_share": terms.most_share,
                "least_if_held": terms.least_position * self.mandate.fund.is_stock,
            }
        )
        is_bound = {}
        for name, (_, side) in STOCK_BOUNDS.items():
            is_bound[name] = np.isfinite(bounds[name]) if side == Side.MOST else bounds[name] > 0
        if any(isinstance(limit, MaxShort | LongOnly) for limit in self.mandate.limits) or (self.weights < 0).any():
            is_bound["least_weight"] = np.isfinite(bounds["least_weight"])
        return bounds.where(pd.DataFrame(is_bound)).iloc[self.places].dropna(axis=1, how="all").reset_index(drop=True)

    @property
    def stocks_breached(self) -> list[bool]:
        """Whether each of the sheet's stocks starts outside its own bounds."""
        figures = {"weight": self.weights, "risk_share": self.risk_shares}
        figures["if_held"] = np.where(self.weights != 0, np.abs(self.weights), np.nan)
        breached = np.zeros(self.places.size, dtype=bool)
        for name, bounds in self.stock_bounds.items():
            figure, side = STOCK_BOUNDS[str(name)]
            breached |= side * (figures[figure][self.places] - bounds.to_numpy()) > TOLERANCE
        return list(breached.tolist())

    @cached_property
    def checks(self) -> list[JointLimit]:
        """The limits on more than one stock, at the starting weights."""
        total = Row("all the weights", self.mandate.fund.funding, self.mandate.budget, Side.MOST)
        has_buffer = self.mandate.budget < self.mandate.fund.investable - TOLERANCE
        name = "Cash buffer" if has_buffer else "No borrowing"
        checks = [self._linear("weight", name, total)]
        for limit, terms in self._terms_of.items():
            checks += [self._linear("weight", plain_name(limit), row, limit.measure) for row in terms.weight_rows]
            checks += [self._linear("risk_share", plain_name(limit), row, limit.measure) for row in terms.share_rows]
        for limit, terms in self.mandate.terms_of.items():
            checks += self._on_the_whole(limit, terms)
        return checks

    def _linear(self, kind: Kind, limit: str, row: Row, measure: Measure = "weight") -> JointLimit:
        figures = self.weights if kind == "weight" else self.risk_shares
        value = float(row.coefficients @ figures)
        return JointLimit(kind, limit, row.subject, value, row.bound, row.side, row.coefficients, measure)

    def _on_the_whole(self, limit: Limit, terms: Terms) -> list[JointLimit]:
        by_kind: dict[Kind, object] = {
            "holdings": terms.most_holdings,
            "turnover": terms.most_turnover,
            "tracking": terms.tracking,
            "cvar": terms.most_cvar,
            "gross": terms.most_gross,
        }
        held = Measured(self.mandate.fund, self.own or self.risk, self.weights, self.mandate.fund.value_or_one)
        return [
            JointLimit(
                kind, plain_name(limit), level.subject, level.value, level.bound, level.side, measure=limit.measure
            )
            for kind, term in by_kind.items()
            if term is not None
            for level in limit.levels(held)
        ]
