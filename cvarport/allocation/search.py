"""The global search: evolution proposes, refinement finishes, and swaps settle which stocks to hold."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, product

import numpy as np

from cvarport.allocation.evolution import decode, evolve
from cvarport.allocation.landscapes import Elliptical, Sampled
from cvarport.allocation.problem import Candidate, Problem
from cvarport.allocation.refinement import refine
from cvarport.arrays import Floats

MEMBERS = 40
SMOOTH_GENERATIONS = 15
SELECTION_GENERATIONS = 150
SCENARIO_GENERATIONS = 150
SMOOTH_STARTS = 2
# Starts to try before saying that nothing meets the limits.
STUBBORN_STARTS = 12
SELECTION_STARTS = 8
SWAPS_A_ROUND = 120
SWAP_BUDGET = 600
SCENARIO_SWAP_BUDGET = 30
SCENARIO_FINALISTS = 6
# A portfolio that breaks a limit by more than this is not worth slow work on the scenarios.
NEAR_MISS = 0.02


def search(problem: Problem, hints: list[Floats], rng: np.random.Generator) -> Candidate:
    """The best portfolio found. `hints` are weights worth starting from."""
    if isinstance(problem.landscape, Elliptical):
        return _search_closed_form(problem, problem.landscape, hints, rng)[0]
    return _search_scenarios(problem, problem.landscape, hints, rng)


def _search_closed_form(
    problem: Problem, landscape: Elliptical, hints: list[Floats], rng: np.random.Generator
) -> list[Candidate]:
    size, selects = len(problem.mandate.tickers), problem.mandate.selects_stocks
    seeds = np.array([*hints, equal_risk(landscape.covariance), np.ones(size)])
    genes = rng.random((MEMBERS, size)) * (1.0 if selects else landscape.volatility.min() / landscape.volatility)
    genes[: len(seeds)] = seeds / seeds.max(axis=1, keepdims=True)
    population = evolve(problem, genes, SELECTION_GENERATIONS if selects else SMOOTH_GENERATIONS, rng)
    if selects:
        return _search_selections(problem, population, [_decoded(problem, hint) for hint in hints], SWAP_BUDGET)
    # A second start is taken from the middle of the population, which is further from the first.
    starts = [population[0], population[MEMBERS // 2], *hints, *(_decoded(problem, gene) for gene in genes[::-1] ** 3)]
    found: list[Candidate] = []
    for start in starts[:STUBBORN_STARTS]:
        found.append(refine(problem, start))
        if len(found) >= SMOOTH_STARTS and min(found).feasible:
            break
    return sorted(found)


def _search_selections(problem: Problem, population: Floats, hints: list[Floats], budget: int) -> list[Candidate]:
    """Refine the best sets of holdings, then swap, add or drop one stock at a time while that helps."""
    tried: dict[bytes, Candidate] = {}

    def attempt(weights: Floats) -> Candidate:
        key = (weights > 0).tobytes()
        if key not in tried:
            tried[key] = refine(problem, weights)
        return tried[key]

    distinct = list({(weights > 0).tobytes(): weights for weights in population[::-1]}.values())
    starts = [*hints, *sorted(distinct, key=problem.candidate)[:SELECTION_STARTS]]
    for number, best in enumerate(sorted(map(attempt, starts))):
        if number >= 2 and min(tried.values()).feasible:
            break
        while len(tried) < budget:
            steps = map(attempt, islice(_neighbours(problem, best.weights), min(SWAPS_A_ROUND, budget)))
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
    held, free = (
        np.flatnonzero(weights > 0),
        np.flatnonzero((weights == 0) & (upper >= max(mandate.min_position, 1e-9))),
    )
    # A stock is worth adding if it would raise the CVaR little; this keeps the list short for a wide universe.
    slope = problem.landscape.among(np.arange(weights.size), weights).slope(weights)[1]
    free = free[np.argsort(slope[free])][:40]
    leaving = [*held[lower[held] == 0], *([None] if held.size < mandate.most_holdings else [])]
    moved = []
    for out, into in product(leaving, [*free, *([None] if mandate.min_position and held.size > 1 else [])]):
        if out is not None or into is not None:
            step = weights.copy()
            if into is not None:
                step[into] = max(mandate.min_position, 0.5 / held.size if out is None else weights[out])
            if out is not None:
                step[out] = 0.0
            moved.append(step / step.sum())
    if moved:
        violation, objective = problem.assess(np.array(moved))
        feasible = problem.candidate(weights).feasible
        yield from (moved[index] for index in np.argsort(objective if feasible else violation, kind="stable"))


def _search_scenarios(problem: Problem, landscape: Sampled, hints: list[Floats], rng: np.random.Generator) -> Candidate:
    """The closed form with the same moments finds where to look, and the scenarios decide."""
    stand_in = landscape.elliptical()
    finalists = _search_closed_form(replace(problem, landscape=stand_in), stand_in, hints, rng)
    starts = [found.weights for found in finalists[: SCENARIO_FINALISTS if problem.mandate.selects_stocks else 1]]
    best = min(refine(problem, start) for start in starts)
    if problem.goal == "cvar" and problem.mandate.share_rows[1].size:
        # If the risk-share limits turn out not to bind, the linear program has the exact answer.
        exact = refine(replace(problem, mandate=problem.mandate.without_share_limits()), best.weights)
        best = min(best, problem.candidate(exact.weights))
    if 0 < best.score.violation < NEAR_MISS and problem.mandate.selects_stocks:
        population = np.array([found.weights for found in finalists])
        best = min(best, _search_selections(problem, population, [best.weights], SCENARIO_SWAP_BUDGET)[0])
    if best.feasible or best.score.violation > NEAR_MISS:
        return best
    # Limits this tight fall between the jumps of the exact shares, where gradients are no guide.
    genes = 0.8 * best.weights / best.weights.max() * rng.lognormal(0, 0.02, (MEMBERS, best.weights.size))
    return min(best, problem.candidate(evolve(problem, genes, SCENARIO_GENERATIONS, rng)[0]))


def _decoded(problem: Problem, genes: Floats) -> Floats:
    mandate, weights = problem.mandate, np.empty((1, genes.size))
    genes = np.clip(genes / genes.max(), 1e-9, 1.0)[None]
    decode(genes, *mandate.box, mandate.most_holdings, float(mandate.min_position), weights)
    return weights[0]


def equal_risk(covariance: Floats) -> Floats:
    """Weights with equal shares of the variance, by Newton's method on a convex form (Spinu 2013)."""
    weights = 1 / np.sqrt(np.diag(covariance))
    weights *= np.sqrt(weights.size / (weights @ covariance @ weights))
    for _ in range(100):
        gradient = covariance @ weights - 1 / weights
        step = np.linalg.solve(covariance + np.diag(weights**-2), gradient)
        longest = np.abs(step / weights).max()
        weights = weights - step / (1 + longest)
        if longest < 1e-10:
            break
    return weights / weights.sum()
