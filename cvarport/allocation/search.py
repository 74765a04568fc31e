"""The global search: evolution proposes, refinement finishes, and selection settles which stocks to hold."""

from dataclasses import replace

import numpy as np

from cvarport.allocation.evolution import LEAST_GENE, decode, evolve
from cvarport.allocation.objectives import Objective
from cvarport.allocation.problem import Candidate, Problem
from cvarport.allocation.proposals import propose_sets
from cvarport.allocation.refinement import refine
from cvarport.allocation.selection import few_sets, search_selections
from cvarport.mandates.mandate import Mandate
from cvarport.numerics.arrays import Floats
from cvarport.risk.model import RiskModel

MEMBERS = 40
SMOOTH_GENERATIONS = 15
SELECTION_GENERATIONS = 150
SCENARIO_GENERATIONS = 150
SMOOTH_STARTS = 2
# Starts to try before saying that nothing meets the limits.
STUBBORN_STARTS = 12
SELECTIONS_TRIED = 600
SCENARIO_SELECTIONS_TRIED = 30
SCENARIO_FINALISTS = 6
# A portfolio that breaks a limit by more than this is not worth slow work on the scenarios.
NEAR_MISS = 0.02
TAIL_ROUNDS = 20


def search(risk: RiskModel, mandate: Mandate, objective: Objective, seed: int, hint: Floats | None = None) -> Floats:
    """The best weights found, which may break the limits. `hint` is worth starting from."""
    given = (hint, mandate.current if mandate.counts_trades else None)
    hints = [mandate.invested(weights) for weights in given if weights is not None and weights.any()]
    rng = np.random.default_rng(seed)
    problem = Problem(risk.with_tail_of(mandate.equal_weights), mandate, objective)
    if problem.risk is not risk and (sets := few_sets(mandate)):
        # So few stocks differ in their tails as well, so each set is judged on its own.
        found = (refine(problem, weights).weights for weights in sets)
        best = min(map(Problem(risk, mandate, objective).candidate, found))
        if best.feasible and (mandate.most_holdings == 1 or not (risk.has_mean or mandate.cost)):
            return best.weights
        hints.append(best.weights)
    stand_in = problem.risk.stand_in()
    finalists = _search_smooth(replace(problem, risk=stand_in), hints, rng)
    best = finalists[0] if stand_in is problem.risk else _finish_on_scenarios(problem, finalists, rng)
    proposed = propose_sets(problem, best.weights, rng)
    weights = min([best, *(refine(problem, start) for start in proposed)]).weights
    if problem.risk is not risk and (risk.has_mean or mandate.cost):
        # With a mean or costs the answer depends on the tail, and the tail on the answer, so they are settled in turn.
        for _ in range(TAIL_ROUNDS):
            last = weights
            weights = refine(replace(problem, risk=risk.with_tail_of(last)), last).weights
            if np.abs(weights - last).max() < 1e-8:
                break
    return weights


def _search_smooth(problem: Problem, hints: list[Floats], rng: np.random.Generator) -> list[Candidate]:
    """The local optima found, best first."""
    mandate = problem.mandate
    size = len(mandate.tickers)
    genes = rng.random((MEMBERS, size))
    if not mandate.selects_stocks:
        volatility = problem.risk.volatility
        genes *= volatility.min() / volatility
    seeds = np.array([*hints, problem.risk.starting_weights(), np.ones(size)])
    genes[: len(seeds)] = seeds / seeds.max(axis=1, keepdims=True)
    population = evolve(problem, genes, SELECTION_GENERATIONS if mandate.selects_stocks else SMOOTH_GENERATIONS, rng)
    if mandate.selects_stocks:
        return search_selections(problem, population, [_decoded(hint, mandate) for hint in hints], SELECTIONS_TRIED)
    # A second start is taken from the middle of the population, which is further from the first.
    scattered = (_decoded(gene, mandate) for gene in genes[: -STUBBORN_STARTS - 1 : -1] ** 3)
    starts = [population[0], population[MEMBERS // 2], *hints, *scattered]
    found: list[Candidate] = []
    for start in starts[:STUBBORN_STARTS]:
        found.append(refine(problem, start))
        if len(found) >= SMOOTH_STARTS and min(found).feasible:
            break
    return sorted(found)


def _finish_on_scenarios(problem: Problem, finalists: list[Candidate], rng: np.random.Generator) -> Candidate:
    """The smooth stand-in's `finalists` say where to look, and the scenarios decide."""
    mandate = problem.mandate
    starts = finalists[: SCENARIO_FINALISTS if mandate.selects_stocks else 1]
    best = min(refine(problem, start.weights) for start in starts)
    if problem.objective.is_linear_program and mandate.limits_shares:
        # If the risk-share limits turn out not to bind, the linear program has the exact answer.
        exact = refine(replace(problem, mandate=mandate.without_share_limits()), best.weights)
        best = min(best, problem.candidate(exact.weights))
    if 0 < best.score.violation < NEAR_MISS and mandate.selects_stocks:
        population = np.array([found.weights for found in finalists])
        best = min(best, search_selections(problem, population, [best.weights], SCENARIO_SELECTIONS_TRIED)[0])
    if best.feasible or best.score.violation > NEAR_MISS:
        return best
    # Limits this tight fall between the jumps of the exact shares, where gradients are no guide.
    genes = 0.8 * best.weights / best.weights.max() * rng.lognormal(0, 0.02, (MEMBERS, best.weights.size))
    return min(best, problem.candidate(evolve(problem, genes, SCENARIO_GENERATIONS, rng)[0]))


def _decoded(proportions: Floats, mandate: Mandate) -> Floats:
    return np.asarray(decode(np.clip(proportions / proportions.max(), LEAST_GENE, 1.0)[None], mandate)[0])
