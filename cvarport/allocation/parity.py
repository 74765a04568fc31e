"""The least largest contribution on scenarios, where contributions jump as scenarios enter the tail.

Smoothed ones can be even while the exact ones are far from it. Equal contributions solve a convex program (Roncalli
2013), and from there the tail is pinned, which makes the exact contributions linear.
"""

import numpy as np

from cvarport.allocation.problem import Candidate, Problem
from cvarport.allocation.program import program_at
from cvarport.allocation.refinement import stocks_near, tidy_candidate
from cvarport.allocation.scenario_cones import add_cvar, solved_on_scenarios
from cvarport.allocation.steps import with_tail_pinned
from cvarport.allocation.tail_split import TailSplit
from cvarport.numerics.arrays import Floats, Ints
from cvarport.numerics.cone_program import ConeProgram
from cvarport.risk.scenario import ScenarioRisk

ROUNDS = 4
# The weights sum to about a half. This keeps them finite while too few scenarios are in the program.
MOST_SCALE = 10.0


def evened(problem: Problem, found: Candidate) -> Candidate:
    """No worse than what was `found` on the smoothed contributions."""
    mandate, risk = problem.mandate, problem.risk
    assert isinstance(risk, ScenarioRisk)
    stocks = stocks_near(mandate, found.weights)
    starts = [found.weights]
    parity = _equal_contributions(risk, stocks, found.weights) if mandate.is_long_only else None
    starts += [] if parity is None else [mandate.invested(parity)]
    best = found
    for start in starts:
        here = problem.candidate(start)
        for _ in range(ROUNDS):
            point = problem.point(stocks, here.weights)
            pinned = with_tail_pinned(program_at(point, problem.objective)[0], point, 0.0)
            there = tidy_candidate(problem, point.selection.widened(pinned))
            if not there < here:
                break
            here = there
        best = min(best, here)
    return best


def _equal_contributions(risk: ScenarioRisk, stocks: Ints, guess: Floats) -> Floats | None:
    """The least CVaR less the mean log of the weights."""
    size = stocks.size
    split = TailSplit(risk, risk.scenario_losses[:, stocks], guess[stocks])

    def program() -> ConeProgram:
        built = ConeProgram()
        built.variables("weight", size, 0.0, MOST_SCALE)
        built.variables("log", size, -np.inf, price=-1 / size)
        add_cvar(built, "cvar", split, price=1.0)
        built.require_logs("log", "weight")
        return built

    found = solved_on_scenarios(program, {"cvar": split})
    return None if found is None else np.bincount(stocks, found["weight"], guess.size).astype(float)
