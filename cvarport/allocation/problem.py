"""An objective in a region, and how a search ranks the portfolios that it meets."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from cvarport.allocation.objectives import Objective, Population, share_excess
from cvarport.allocation.point import Point, Selection
from cvarport.allocation.region import Region
from cvarport.allocation.solvers.tangents import shortfalls
from cvarport.numerics.arrays import Floats, Ints
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.risk.model import Risk

# A smaller violation counts as none. It is well inside the tolerance of the final check.
FEASIBLE = 1e-7


class Score(NamedTuple):
    """How good a portfolio is; lower is better. It is ordered as a tuple, so meeting the limits comes first."""

    violation: float
    objective: float


@dataclass(frozen=True, order=True)
class Candidate:
    """Weights that a search has met. Candidates compare by score, so `min` gives the best."""

    score: Score
    weights: Floats = field(compare=False)

    @property
    def feasible(self) -> bool:
        return self.score.violation == 0


@dataclass(frozen=True, eq=False)
class Problem:
    """What a search solves: the least `objective`, measured on `risk`, among the weights of a `region`."""

    risk: Risk
    region: Region
    objective: Objective

    @property
    def limit_risk(self) -> Risk:
        """What the risk shares and the ceiling are measured on."""
        region = self.region
        if region.mandate.on_yardstick and (region.limits_shares or region.ceiling is not None):
            return region.mandate.fixed_tail_yardstick
        return self.risk

    @property
    def is_exact(self) -> bool:
        """Whether one `Program` states it for all weights."""
        return isinstance(self.risk, ClosedFormRisk) and self.objective.is_exact

    @property
    def is_convex(self) -> bool:
        """Whether it is the least CVaR without limits on risk shares, which has one optimum for each set of stocks."""
        return self.objective.is_linear_program and not self.region.limits_shares

    @property
    def has_jumping_shares(self) -> bool:
        """Whether the limits hold on scenarios, where the risk shares jump whenever one enters the tail."""
        return self.limit_risk.scenario_losses is not None

    def surrogate(self) -> "Problem":
        """A smooth problem with about the same optimum."""
        return Problem(self.risk.surrogate(), self.region, self.objective.surrogate())

    def point(self, stocks: Ints, weights: Floats) -> Point:
        """The part of `weights` that is in these stocks, with the risk made smooth around it."""
        held = weights[stocks]
        risk = self.risk.among(stocks, held)
        limit_risk = risk if self.limit_risk is self.risk else self.limit_risk.among(stocks, held)
        return Point(Selection(stocks, risk, limit_risk, self.risk, self.region), held)

    def assess(self, weights: Floats) -> tuple[Floats, Floats]:
        """The largest violation and the objective of each row of weights."""
        region = self.region
        on_objective = on_limits = Population(weights, self.risk.population_contributions(weights), self.risk, region)
        if self.limit_risk is not self.risk:
            on_limits = Population(weights, self.limit_risk.population_contributions(weights), self.limit_risk, region)
        traded = np.abs(weights - region.current).sum(axis=1)
        excesses = self._excesses(on_limits, traded)
        if self.objective.keeps_limits:
            excesses.append(share_excess(on_limits))
            objective: Floats = self.objective.score(on_objective) + region.charges.total(weights)
        else:
            objective = self.objective.score(on_limits)
        if region.wish:
            passed = np.array([shortfalls(row, region, self.limit_risk) for row in weights])
            objective = objective + (passed + passed**2).sum(axis=1)
        violation = np.fmin(np.column_stack(excesses).max(axis=1), np.inf)  # NaN breaks everything
        return np.where(violation > FEASIBLE, violation, 0.0), objective

    def _excesses(self, population: Population, traded: Floats) -> list[Floats]:
        """By how much each row passes the limits, but for those on risk shares."""
        region, weights, terms = self.region, population.weights, self.region.terms
        lower, upper = region.box
        invested = weights @ region.fund.funding
        excesses = [np.maximum(lower - weights, weights - upper)]
        excesses.append(np.maximum(invested - region.budget, region.least_invested - invested))
        if region.least_position:
            excesses.append(np.where(weights != 0, region.least_held - np.abs(weights), 0.0))
        if terms.most_holdings:
            excesses.append((weights != 0) @ (1.0 * region.fund.is_stock) / region.most_holdings - 1)
        if terms.most_gross is not None:
            excesses.append(np.abs(weights) @ region.fund.in_gross - terms.most_gross)
        if region.ceiling is not None:
            excesses.append(population.contributions.sum(axis=1) / region.ceiling - 1)
        if terms.weight_rows:
            rows, bounds = region.weight_rows
            excesses.append(weights @ rows.T - bounds)
        if terms.tracking:
            excesses.append(terms.tracking.excess(weights))
        if terms.most_turnover is not None:
            flow, bought = region.fund.flow, invested - region.fund.invested(region.current)
            of_flow = np.abs(np.clip(bought, min(flow, 0.0), max(flow, 0.0)))
            excesses.append((traded - of_flow) / 2 - terms.most_turnover)
        return excesses

    def candidate(self, weights: Floats) -> Candidate:
        """One portfolio, with its score."""
        violation, objective = self.assess(weights[None])
        return Candidate(Score(float(violation[0]), float(objective[0])), weights)
