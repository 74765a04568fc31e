"""Which stocks to hold, when not all may be: a local search that swaps, adds or drops one at a time."""

import math
from collections.abc import Iterator
from itertools import combinations, islice, product

import numpy as np

from cvarport.allocation.problem import Candidate, Problem
from cvarport.allocation.refinement import refine
from cvarport.mandates.mandate import Mandate
from cvarport.numerics.arrays import Floats

STARTS = 8
SWAPS_A_ROUND = 120
MOST_ENTRANTS = 40
MOST_SETS = 100


def few_sets(mandate: Mandate) -> list[Floats]:
    """Equal weights in every set of holdings, if there are few enough to try them all."""
    stocks = len(mandate.tickers)
    sizes = range(1, mandate.most_holdings + 1)
    if (
        not mandate.selects_stocks
        or len(sizes) > 3
        or sum(math.comb(stocks, size) for size in sizes) > max(stocks, MOST_SETS)
    ):
        return []
    sets = (chosen for size in sizes for chosen in combinations(range(stocks), size))
    return [mandate.invested(np.bincount(chosen, minlength=stocks).astype(float)) for chosen in sets]


def search_selections(problem: Problem, population: Floats, hints: list[Floats], most_tries: int) -> list[Candidate]:
    """Refine the best sets of holdings, then move to a better neighbour while there is one. Best first."""
    tried: dict[bytes, Candidate] = {}

    def attempt(weights: Floats) -> Candidate:
        key = (weights > 0).tobytes()
        if key not in tried:
            tried[key] = refine(problem, weights)
        return tried[key]

    distinct = list({(weights > 0).tobytes(): weights for weights in population[::-1]}.values())
    starts = [*hints, *sorted(distinct, key=problem.candidate)[:STARTS]]
    for number, best in enumerate(sorted(map(attempt, starts))):
        if number >= 2 and min(tried.values()).feasible:
            break
        while len(tried) < most_tries:
            steps = map(attempt, islice(_neighbours(problem, best.weights), min(SWAPS_A_ROUND, most_tries)))
            better = next((step for step in steps if _clearly_better(step, best)), None)
            if better is None:
                break
            best = better
    return sorted(tried.values())


def _clearly_better(new: Candidate, old: Candidate) -> bool:
    if old.feasible:
        return new.feasible and new.score.objective < old.score.objective - 1e-9 * abs(old.score.objective)
    return new.score.violation < old.score.violation * (1 - 1e-6)


def _neighbours(problem: Problem, weights: Floats) -> Iterator[Floats]:
    """Portfolios one stock different, the most promising first."""
    mandate = problem.mandate
    lower, upper = mandate.box
    held = np.flatnonzero(weights > 0)
    outside = np.flatnonzero((weights == 0) & (upper >= max(mandate.min_position, 1e-9)))
    # A stock is worth adding if it would raise the CVaR little; this keeps the list short for a wide universe.
    gradient = problem.risk.among(np.arange(weights.size), weights).cvar_and_gradient(weights)[1]
    entering: list[int | None] = outside[np.argsort(gradient[outside])][:MOST_ENTRANTS].tolist()
    leaving: list[int | None] = held[lower[held] == 0].tolist()
    if held.size < mandate.most_holdings:
        leaving.append(None)
    if mandate.min_position and held.size > 1:
        entering.append(None)
    moved = []
    for out, into in product(leaving, entering):
        if out is None and into is None:
            continue
        step = weights.copy()
        if into is not None:
            step[into] = max(mandate.min_position, 0.5 * mandate.budget / held.size if out is None else weights[out])
        if out is not None:
            step[out] = 0.0
        moved.append(mandate.invested(step))
    if moved:
        violation, objective = problem.assess(np.array(moved))
        promise = objective if problem.candidate(weights).feasible else violation
        yield from (moved[index] for index in np.argsort(promise, kind="stable"))
