"""The best portfolio of one set of stocks, for a search that tries many sets."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from cvarport.allocation.problem import Problem
from cvarport.allocation.searches.set_simplex import least_tail_mean
from cvarport.allocation.solvers.interior_point import OUTDONE, PRICE_OF_VIOLATION, SOLVED, STUCK, assess, solve
from cvarport.allocation.solvers.linear import linear_part
from cvarport.allocation.solvers.program import program_at
from cvarport.allocation.solvers.refinement import DUST, refine
from cvarport.numerics.arrays import Floats
from cvarport.risk.sample import sample_cvar, tail_size

# The guess is near a good portfolio, so the steps begin close to it.
PUSH_FROM_GUESS = 0.02


class Estimate(NamedTuple):
    """The best portfolio of one set of stocks.

    `merit` is the objective, in the solver's unit, plus a high price on any breach. `duals` are a `Solution`'s.
    """

    merit: float
    weights: Floats
    duals: Floats


class SetSolver(ABC):
    """Solves one set of stocks at a time.

    `program` is the problem, or its surrogate, as a closed form around a good portfolio.
    """

    # How long it takes to rank the moves from one portfolio, in the units of `effort`.
    ranking_effort = 3.0
    # Whether a move that gains is nearly always among the first few in the ranking.
    is_well_ranked = True

    def __init__(self, problem: Problem, near: Floats) -> None:
        self.problem = problem
        smooth = problem.surrogate()
        self.program, self.scale = program_at(smooth.point(np.arange(near.size), near), smooth.objective)

    @abstractmethod
    def effort(self, holdings: int) -> float:
        """About how long a set of this size takes, where the smallest closed form takes one."""

    @abstractmethod
    def solve(self, guess: Floats, cutoff: float = np.inf) -> Estimate | None:
        """The best portfolio of the stocks in `guess`. It may be None if its merit is not below `cutoff`."""

    def _no_duals(self) -> Floats:
        return np.zeros(self.program.bounds.size + 2 + self.program.share_bounds.size)


class OnClosedForm(SetSolver):
    """One interior-point solve for each set."""

    def __init__(self, problem: Problem, near: Floats) -> None:
        super().__init__(problem, near)
        self.ranking_effort = 4 + near.size / 5

    def effort(self, holdings: int) -> float:
        variables = holdings * 1.4 if self.program.impact.size else holdings
        return 1 + (variables / 14) ** 2 + (variables / 60) ** 3

    def solve(self, guess: Floats, cutoff: float = np.inf) -> Estimate | None:
        stocks = guess.nonzero()[0]
        found = solve(self.program, stocks, guess, cutoff, PUSH_FROM_GUESS)
        if found.status != OUTDONE and found.breaks_limits:
            # Limits that are broken near the guess may be met elsewhere.
            again = solve(self.program, stocks, (guess > 0) * guess.sum() / stocks.size, found.merit)
            if again.status == SOLVED and again.merit < found.merit:
                found = again
        status, merit, weights, duals = found
        if status == OUTDONE or not weights.sum() > 0:
            return None
        if status == STUCK:
            goal, violation = assess(self.program, weights)
            merit = goal + PRICE_OF_VIOLATION * (violation + max(self.program.budget - weights.sum(), 0.0))
        weights[weights < DUST] = 0.0
        return Estimate(merit, weights, duals)


class ByRefinement(SetSolver):
    """Slow, but true to any risk model and objective."""

    ranking_effort = 0.0

    def effort(self, holdings: int) -> float:
        return 1.0

    def solve(self, guess: Floats, cutoff: float = np.inf) -> Estimate | None:
        found = refine(self.problem, guess)
        merit = found.score.objective / self.scale
        if not found.feasible:
            merit += PRICE_OF_VIOLATION * (1 + found.score.violation)
        return Estimate(merit, found.weights, self._no_duals())


class OnScenarios(SetSolver):
    """The least CVaR under the region's linear rows alone. `losses` are the problem's, (scenarios, stocks)."""

    is_well_ranked = False

    def __init__(self, problem: Problem, near: Floats, losses: Floats) -> None:
        super().__init__(problem, near)
        self.losses = np.ascontiguousarray(losses.T) / self.scale
        self.tail = tail_size(len(losses), problem.risk.confidence)

    def effort(self, holdings: int) -> float:
        return self.effort_on(self.problem, self.losses.shape[1], holdings)

    @staticmethod
    def effort_on(problem: Problem, scenarios: int, holdings: int) -> float:
        """The `effort`, for deciding whether to build a solver at all."""
        variables = 2 * holdings if problem.region.counts_trades else holdings
        return 1 + scenarios * variables * (4 * variables + tail_size(scenarios, problem.risk.confidence)) / 1e6

    def solve(self, guess: Floats, cutoff: float = np.inf) -> Estimate | None:
        stocks = np.flatnonzero(guess)
        linear = linear_part(self.problem.region, stocks)
        each = np.eye(linear.lower.size)
        capped = np.isfinite(linear.upper)
        rows, bounds = linear.with_hinges()
        rows = np.concatenate([rows, each[capped], -each])
        bounds = np.concatenate([bounds, linear.upper[capped], -linear.lower])
        cost = linear.cost / self.scale
        found = least_tail_mean(self.losses[stocks], self.tail, rows, bounds, cost, linear.budget, guess[stocks])
        if found is None:
            return None
        x, row_duals = found
        weights = np.zeros(guess.size)
        weights[stocks] = x[: stocks.size]
        weights[weights < DUST] = 0.0
        duals = self._no_duals()
        duals[: linear.bounds.size] = row_duals[: linear.bounds.size]
        # Impact is not linear, so it only ranks the sets. The finalists are refined with it.
        costs = cost @ x + self.problem.region.charges.of_impact(weights) / self.scale
        return Estimate(float(sample_cvar(weights @ self.losses, self.problem.risk.confidence) + costs), weights, duals)
