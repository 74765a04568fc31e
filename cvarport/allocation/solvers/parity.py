"""The least largest contribution on scenarios, where contributions jump as scenarios enter the tail.

Smoothed ones can be even while the exact ones are far from it. Equal contributions solve a convex program (Roncalli
2013), and from there the tail is pinned, which makes the exact contributions linear.
"""

import numpy as np

from cvarport.allocation.problem import Candidate, Problem, Score
from cvarport.allocation.solvers.program import program_at
from cvarport.allocation.solvers.refinement import stocks_near, tidy_candidate
from cvarport.allocation.solvers.scenario_cones import add_cvar, solved_on_scenarios
from cvarport.allocation.solvers.steps import with_tail_pinned
from cvarport.allocation.solvers.tail_split import TailSplit
from cvarport.numerics.arrays import Floats, Ints
from cvarport.numerics.cone_program import ConeProgram
from cvarport.risk.scenario import ScenarioRisk

# The figures here are judgements, which trade time against how even the contributions end.
# The most solves with the tail pinned, from each start.
PINNED_SOLVES = 4
# Losses within this share of their deviation of the VaR are tied at it.
TIED = 1e-3
# The effort spent on the order of tied scenarios: so many rounds, each of so many trial swaps.
SWAPPING_ROUNDS = 20
TRIALS = 100
# The norm of the contributions that a swap must lower. Their largest alone would leave most swaps tied.
EVENNESS = 8
# The weights sum to about a half. This keeps them finite while too few scenarios are in the program.
MOST_SCALE = 10.0


def evened(problem: Problem, found: Candidate) -> Candidate:
    """Weights with more even exact contributions, and no worse than those `found` on the smoothed ones."""
    region, risk = problem.region, problem.risk
    if not isinstance(risk, ScenarioRisk):
        return found  # only scenarios are smoothed
    stocks = stocks_near(region, found.weights)
    of_stocks = risk.among(stocks, found.weights[stocks])
    starts = [found.weights]
    if region.is_long_only:
        parity = _equal_contributions(risk, stocks, found.weights)
        if parity is not None:
            starts.append(region.scaled(parity))
    best = found
    for start in starts:
        best = min(best, problem.candidate(start))
        here = Candidate(Score(np.inf, np.inf), start)
        for _ in range(PINNED_SOLVES):
            point = problem.point(stocks, here.weights)
            program, _ = program_at(point, problem.objective)
            pinned = with_tail_pinned(program, point, of_stocks, 0.0, _untied(risk, here.weights))
            there = tidy_candidate(problem, point.selection.widened(pinned))
            if not there < here:
                break
            here, best = there, min(best, there)
    return best


def _untied(risk: ScenarioRisk, weights: Floats) -> Floats:
    """The losses, with those that are tied at the VaR put in the order that leaves the contributions most even."""
    losses = risk.scenario_losses @ weights
    var, width = risk.value_at_risk(weights), TIED * float(losses.std())
    tied = np.flatnonzero(np.abs(losses - var) < width)
    counts_in_tail = risk.each_count * (losses >= var + width)
    certain = counts_in_tail @ risk.scenario_losses * weights
    places_left = risk.tail_scenarios - counts_in_tail.sum()
    parts, tied_counts = risk.scenario_losses[tied] * weights, risk.each_count[tied]
    rng, ranks = np.random.default_rng(0), np.argsort(-losses[tied])
    rounds = SWAPPING_ROUNDS if tied.size > 1 else 0
    for _ in range(rounds):
        # The first trial is the order as it stands, and each other swaps two of it.
        trials, each = np.tile(ranks, (TRIALS, 1)), np.arange(1, TRIALS)
        first, second = rng.integers(tied.size, size=(2, TRIALS - 1))
        trials[each, first], trials[each, second] = ranks[second], ranks[first]
        shares = np.empty(trials.shape)
        in_turn = np.minimum(tied_counts[trials].cumsum(axis=1), places_left)
        np.put_along_axis(shares, trials, np.diff(in_turn, prepend=0.0), axis=1)
        unevenness = np.linalg.norm(np.maximum(certain + shares @ parts, 0.0), EVENNESS, axis=1)
        ranks = trials[unevenness.argmin()]
    losses[tied[ranks]] = var + np.linspace(width, -width, tied.size) / 2
    return np.asarray(losses)


def _equal_contributions(risk: ScenarioRisk, stocks: Ints, guess: Floats) -> Floats | None:
    """Proportions whose contributions are equal, found as the least CVaR less the mean log of the weights."""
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
