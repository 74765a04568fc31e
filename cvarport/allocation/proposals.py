"""Sets of stocks worth refining for the least CVaR, from many descents on quick estimates of each set."""

import numpy as np

from cvarport.allocation.bounds import NEGLIGIBLE, optimality_gap
from cvarport.allocation.problem import Problem
from cvarport.allocation.set_solvers import Estimate, SetSolver, set_solver
from cvarport.numerics.arrays import Floats, Mask

PROPOSALS = 3
# In the units of `SetSolver.effort`. A count, not a time, so that the answer depends only on the seed.
MOST_EFFORT = 6000
RANKING_EFFORT = 3
# Descents in a row that find nothing better, before giving up.
PATIENCE = 25
# A descent tries this many of the most promising moves for each stock held.
MOVES_A_HOLDING = 8
# Random moves to try, for one that can meet the limits.
WANDER_TRIES = 4
# In a wide universe, the stocks that move most with the portfolio are left out to keep to this.
MOST_MOVES = 1000
LEAST_TRIAL_SHARE = 0.01
BARRED_SHARE = 0.5


def propose_sets(problem: Problem, start: Floats, rng: np.random.Generator) -> list[Floats]:
    """The best portfolios met on the way from `start`. They heed only the mandate's linear part."""
    solver = set_solver(problem, start) if problem.mandate.selects_stocks else None
    if solver is None:
        return []
    holdings = int(np.count_nonzero(start))
    # With no room for a descent, as on very many scenarios, the stand-in's choice stays.
    if solver.effort(holdings) * MOVES_A_HOLDING * holdings > MOST_EFFORT:
        return []
    if holdings < problem.mandate.most_holdings:
        gap = optimality_gap(problem.risk, problem.mandate, start)
        if gap is not None and gap < NEGLIGIBLE:
            return []
    walk = _Walk(solver, rng)
    if (best := walk.estimate(start)) is None:
        return []
    failures = 0
    while failures < PATIENCE and walk.effort < MOST_EFFORT:
        if failures == 0:  # a new best deserves a look at all its neighbours
            best = walk.descend(best, MOST_MOVES)
        away = walk.wander(best)
        # A free descent mostly leads straight back, so at first some of the stocks that left may not return.
        barred = (best.weights > 0) & (away.weights == 0) & (rng.random(start.size) < BARRED_SHARE)
        found = walk.descend(walk.descend(away, MOVES_A_HOLDING, barred), MOVES_A_HOLDING)
        best, failures = (found, 0) if _better(found, best) else (best, failures + 1)
    ranked = sorted(filter(None, walk.tried.values()), key=_value)[:PROPOSALS]
    return [problem.mandate.invested(estimate.weights) for estimate in ranked]


def _value(estimate: Estimate) -> float:
    return estimate.value


def _better(new: Estimate, old: Estimate) -> bool:
    return new.value < old.value - 1e-7


class _Walk:
    """Moves between sets of stocks, solving each set once, until the effort is spent."""

    def __init__(self, solver: SetSolver, rng: np.random.Generator) -> None:
        self.solver = solver
        self.rng = rng
        self.tried: dict[bytes, Estimate | None] = {}
        self.effort = 0.0

    def estimate(self, trial: Floats) -> Estimate | None:
        key = (trial > 0).tobytes()
        if key not in self.tried and self.effort < MOST_EFFORT:
            self.effort += self.solver.effort(int(np.count_nonzero(trial)))
            self.tried[key] = self.solver.solve(trial)
        return self.tried.get(key)

    def descend(self, here: Estimate, moves_a_holding: int, barred: Mask | None = None) -> Estimate:
        while self.effort < MOST_EFFORT:
            trials = self._trials(here.weights)
            if barred is not None:
                trials = trials[~trials[:, barred].any(axis=1)]
            self.effort += RANKING_EFFORT
            order = np.argsort(self.solver.promise(trials, here.prices), kind="stable")
            steps = map(self.estimate, trials[order[: moves_a_holding * np.count_nonzero(here.weights)]])
            better = next((step for step in steps if step and _better(step, here)), None)
            if better is None:
                break
            here = better
        return here

    def wander(self, here: Estimate) -> Estimate:
        """Some random moves away, each within the limits."""
        for _ in range(self.rng.integers(2, np.count_nonzero(here.weights) + 3)):
            trials = self._trials(here.weights)
            steps = map(self.estimate, trials[self.rng.permutation(len(trials))[:WANDER_TRIES]])
            here = next(filter(None, steps), here)
        return here

    def _trials(self, weights: Floats) -> Floats:
        """Portfolios with one stock swapped, added or dropped. An entrant has the weight of least variance."""
        mandate = self.solver.mandate
        covariance = self.solver.covariance
        lower, upper = mandate.box
        held = weights > 0
        leaving = np.flatnonzero(held & (lower == 0))
        kept = weights * (np.arange(weights.size) != leaving[:, None])
        if held.sum() < mandate.most_holdings:
            kept = np.vstack([kept, weights])
        kept /= np.maximum(kept.sum(axis=1, keepdims=True), 1e-300)
        entering = np.flatnonzero(~held & (upper > 0) & (upper >= mandate.min_position))
        if len(kept) * entering.size > MOST_MOVES:
            entering = entering[np.argsort(covariance[entering] @ weights)[: MOST_MOVES // len(kept) + 1]]

        with_stocks = kept @ covariance
        variance = (with_stocks * kept).sum(axis=1, keepdims=True)
        shared = with_stocks[:, entering]
        share = (variance - shared) / np.maximum(variance - 2 * shared + covariance[entering, entering], 1e-12)
        least = max(mandate.min_position / mandate.budget, LEAST_TRIAL_SHARE)
        share = np.clip(share, least, np.minimum(upper[entering] / mandate.budget, 1 - LEAST_TRIAL_SHARE))
        trials = (1 - share)[:, :, None] * kept[:, None, :]
        trials[:, np.arange(entering.size), entering] = share
        trials = trials.reshape(-1, weights.size)
        if mandate.min_position and held.sum() > 1:
            trials = np.vstack([trials, kept[: leaving.size]])
        return np.asarray(trials / trials.sum(axis=1, keepdims=True) * mandate.budget)
