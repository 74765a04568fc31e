"""The global search: evolution proposes, refinement finishes, and selection settles which stocks to hold."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cvarport.allocation.objectives import LeastConcentration, LeastCVaR, LeastExcess, Objective
from cvarport.allocation.problem import Candidate, Problem
from cvarport.allocation.region import Region
from cvarport.allocation.registry import SearchMethod
from cvarport.allocation.searches.evolution import LEAST_GENE, Evolution, decode, encode, evolve
from cvarport.allocation.searches.selection import (
    MOVES_A_HOLDING,
    SetSearch,
    every_set,
    few_sets,
    of_like_risk,
    rounded,
)
from cvarport.allocation.searches.set_solvers import ByRefinement, OnClosedForm, OnScenarios
from cvarport.allocation.searches.signed_sets import best_signed_set, thinned
from cvarport.allocation.solvers.parity import evened
from cvarport.allocation.solvers.refinement import convex_optimum, refine, stocks_near
from cvarport.errors import DataError
from cvarport.numerics.arrays import Floats
from cvarport.risk.model import Risk
from cvarport.risk.scenario import ScenarioRisk

# The size of evolution's population: before the local solver, and when it searches alone. The counts and efforts below
# are judgements that trade time against the chance of missing the best optimum.
MEMBERS = 40
MEMBERS_ALONE = 150
# No gene is ever quite zero, so a smaller weight from evolution alone is taken as none.
LEAST_EVOLVED_WEIGHT = 1e-8
# Before the local solver, evolution has only to find the right neighbourhood. Alone, it goes on while it gains.
GENERATIONS = 30
MOST_GENERATIONS_A_STOCK = 200
IDLE_GENERATIONS = 100
# Generations for more sets of stocks to start from, and the most on the scenarios themselves.
SELECTION_GENERATIONS = 150
SCENARIO_GENERATIONS = 150
# Generations, times scenarios, times stocks.
MOST_SCENARIO_WORK = 15_000_000
# The fewest starts that are refined, where there may be several optima.
SMOOTH_STARTS = 3
# Above this, steps are dear, and once one start has met the limits the others get only a quick try.
MANY_TO_SOLVE = 150
# Starts to try before saying that nothing meets the limits, unless this many end at the same least breach.
STUBBORN_STARTS = 12
AGREEING_STARTS = 4
# In the units of `SetSolver.effort`: for twenty stocks, and its growth with their number, which is about a study's.
SELECTION_EFFORT = 220
EFFORT_GROWTH = 1.35
# Added where limits tie stocks together, which leaves more local optima.
TANGLED_EFFORT = 900
# How much more is spent before saying that no set of stocks meets the limits.
STUBBORN_EFFORT = 3
# For a few moves from a set that is already good.
NEARBY_EFFORT = 100
# Up to this many sets of stocks are all tried.
MOST_ENUMERATED = 640
# The effort of a search of sets on the scenarios, in the units of `OnScenarios.effort`.
SIMPLEX_EFFORT = 7000
# How many sets are tried where each needs a whole refinement.
REFINED_SETS = 30
# How many of the best sets on a surrogate are solved on the true problem.
FINALISTS = 6
# The surrogate's best sets that the scenarios look at, and by how much one may be worse than the best.
SCREENED = 40
SCREENING_GAP = 0.02
# A portfolio that breaks a limit by more than this is not worth slow work on the scenarios.
NEAR_MISS = 0.02
# The most rounds of taking the tail from the answer and solving again.
TAIL_ROUNDS = 20
# A change in weights that ends those rounds. With costs alone, the next would be a hundredth of it.
SETTLED_WEIGHTS = 1e-8
SETTLED_WEIGHTS_WITH_COSTS = 1e-3
# With more limits on risk shares reached than this, the optimum without them is not worth trying.
MOST_REACHED = 8
# A stock that contributes less than this share of the average, at weights inverse to risk, may be a hedge.
LEAST_CONTRIBUTION = 0.1
# Two starts end at the same breach if one is within this factor of the other.
SAME_BREACH = 1.001
# A limit on risk shares is reached within this share of its bound.
REACHED = 0.01


class Search(NamedTuple):
    """How to search.

    It `follows_on` if the book is an earlier search's answer, as in a backtest. If it is to stay `near` some weights,
    it looks no further than the optima nearest to those and to its hint.
    """

    seed: int = 0
    method: SearchMethod = "hybrid"
    follows_on: bool = False
    near: Floats | None = None

    @property
    def is_local(self) -> bool:
        return self.near is not None

    @property
    def polishes(self) -> bool:
        return self.method == "hybrid"


class SearchResult(NamedTuple):
    """The best weights, which may break the limits. A convex problem is solved without evolution."""

    weights: Floats
    evolution: Evolution | None = None


def search(risk: Risk, region: Region, objective: Objective, how: Search, hint: Floats | None = None) -> SearchResult:
    """The best weights that can be found for the objective in the region. Any `hint` is worth starting from."""
    if how.near is not None:
        return SearchResult(_local_optimum(risk, region, objective, how.near, hint).weights)
    given = [hint, region.current] if region.counts_trades else [hint]
    hints = [region.scaled(start) for start in given if start is not None and start[~region.fund.is_derivative].any()]
    rng = np.random.default_rng(how.seed)
    problem = Problem(risk.with_tail_of(region.equal_weights), region, objective)
    if not how.polishes and region.may_short and region.selects_stocks:
        raise DataError("--search evolution cannot choose which stocks to hold beside shorts. Use --search hybrid.")
    if not how.polishes:
        return _by_evolution(problem, hints, rng)

    has_own_tails = problem.risk is not risk
    # With a mean or costs the answer depends on the tail, and the tail on the answer, so they are settled in turn.
    depends_on_tail = has_own_tails and (risk.has_mean or region.charges.weighs_orders)
    sets = few_sets(region) if has_own_tails and region.is_long_only else []
    if sets:
        # So few stocks differ in their tails as well, so each set is judged on its own.
        best = min(Problem(risk, region, objective).candidate(refine(problem, start).weights) for start in sets)
        if best.feasible and (region.most_holdings == 1 or not depends_on_tail):
            return SearchResult(best.weights)
        hints.append(best.weights)
    weights, evolution = _evolved_and_polished(problem, hints, rng, how.follows_on)
    if depends_on_tail:
        weights = _on_their_own_tail(weights, risk, problem)
    return SearchResult(weights, evolution)


def _on_their_own_tail(weights: Floats, risk: Risk, problem: Problem) -> Floats:
    """Take the tail from the weights and refine them, in turn, until they stay where they are."""
    tolerance = SETTLED_WEIGHTS if risk.has_mean else SETTLED_WEIGHTS_WITH_COSTS
    for _ in range(TAIL_ROUNDS):
        last = weights
        weights = refine(replace(problem, risk=risk.with_tail_of(last)), last).weights
        if np.abs(weights - last).max() < tolerance:
            break
    return weights


def in_nearby_sets(problem: Problem, start: Floats, seed: int) -> Candidate:
    """A short search of the sets of stocks around that of `start`, for a problem that has changed only a little."""
    if not (problem.is_exact and problem.region.is_long_only):
        return refine(problem, thinned(problem, start))
    solver = OnClosedForm(problem, _inverse_risk(problem))
    walk = SetSearch(solver, NEARBY_EFFORT * max(start.size / 20, 1.0), np.random.default_rng(seed))
    walk.explore([start, *rounded(solver.program, problem.region, start)])
    return min(map(problem.candidate, [start, *(found.weights for found in walk.best(1))]))


def _local_optimum(risk: Risk, region: Region, objective: Objective, near: Floats, hint: Floats | None) -> Candidate:
    """The optimum nearest to the weights `near`; or, if that breaks the limits, the one nearest to any `hint`."""
    problem = Problem(risk.with_tail_of(near), region, objective.near(near))
    best = refine(problem, region.scaled(np.clip(near, *region.box)))
    if region.selects_stocks and objective.must_pay:
        best = min(best, refine(problem, thinned(problem, best.weights)))
    if best.feasible or hint is None:
        return best
    return refine(problem, region.scaled(hint))


def _by_evolution(problem: Problem, hints: list[Floats], rng: np.random.Generator) -> SearchResult:
    """The answer of ``--search evolution``, which uses no gradients."""
    smooth = problem.surrogate()
    most = MOST_GENERATIONS_A_STOCK * len(problem.region.tickers)
    evolution = evolve(smooth, _genes(smooth, hints, rng, MEMBERS_ALONE), most, rng, IDLE_GENERATIONS)
    losses = problem.risk.scenario_losses
    if losses is not None and smooth.risk is not problem.risk:
        further = _evolved_on_scenarios(problem, losses, evolution.population[0], rng)
        evolution = Evolution(further.population, evolution.generations + further.generations)
    best = evolution.population[0]
    return SearchResult(np.where(np.abs(best) > LEAST_EVOLVED_WEIGHT, best, 0.0), evolution)


def _evolved_and_polished(
    problem: Problem, hints: list[Floats], rng: np.random.Generator, follows_on: bool
) -> SearchResult:
    """The hybrid search: evolution and refinement on a smooth surrogate, and then on any scenarios."""
    smooth = problem.surrogate()
    on_scenarios = smooth.risk is not problem.risk
    selects = problem.region.selects_stocks
    evolution = None
    knows_where = smooth.is_convex or (follows_on and smooth.is_exact and _is_plain(smooth.region))
    finalists = _polished(smooth, _even_starts(smooth), hints) if knows_where and not selects else []
    if not (finalists and finalists[0].feasible):
        evolution = evolve(smooth, _genes(smooth, hints, rng), GENERATIONS, rng)
        if selects and not problem.region.is_long_only:
            finalists = [best_signed_set(smooth, [evolution.population[0], *hints])]
        elif selects:
            wanted = SCREENED if on_scenarios else 1
            finalists = _search_sets(smooth, evolution, hints, wanted, rng)
        else:
            finalists = _search_weights(smooth, evolution, hints, rng)
    if not on_scenarios:
        return SearchResult(finalists[0].weights, evolution)
    if not selects:
        finalists = finalists[:1]
    return SearchResult(_finish_on_scenarios(problem, finalists, rng).weights, evolution)


def _polished(problem: Problem, starts: list[Floats], hints: list[Floats]) -> list[Candidate]:
    """The local optima of the `starts`, and of any hint that is better than those; best first."""
    found = [refine(problem, start) for start in starts]
    found += [refine(problem, hint) for hint in hints if problem.candidate(hint) < min(found)]
    return sorted(found)


def _search_weights(
    problem: Problem, evolution: Evolution, hints: list[Floats], rng: np.random.Generator
) -> list[Candidate]:
    """The local optima found, best first."""
    region = problem.region
    population = evolution.population
    evens = _even_starts(problem)
    found: list[Candidate] = []
    starts = [population[0], *evens]
    if problem.is_exact and _is_plain(region) and region.terms.most_turnover is None:
        # Where solves are dear, a single even start is left out, as evolution began from there.
        if len(region.tickers) > MANY_TO_SOLVE and len(evens) == 1:
            starts = starts[:1]
        found = _polished(problem, starts, hints)
        if found[0].feasible:
            return found
        starts = evens
    # The middle of the population is further from its best, and cubed genes are further still.
    scattered = decode(np.maximum(rng.random((STUBBORN_STARTS, population.shape[1])) ** 3, LEAST_GENE), region)
    starts = [*starts, population[MEMBERS // 2], *hints, *scattered]
    for start in starts[: STUBBORN_STARTS + len(evens)]:
        patient = start.size <= MANY_TO_SOLVE or not any(optimum.feasible for optimum in found)
        found.append(refine(problem, start, patient))
        least = min(found).score.violation
        agreeing = sum(optimum.score.violation <= SAME_BREACH * least for optimum in found)
        if len(found) >= SMOOTH_STARTS and (least == 0 or agreeing >= AGREEING_STARTS):
            break
    return sorted(found)


def _is_plain(region: Region) -> bool:
    """Whether there are only ceilings on single stocks and floors on their weights, where other starts find no more."""
    terms = region.terms
    ties_stocks = terms.weight_rows or terms.share_rows or terms.tracking or region.ceiling or region.may_short
    return not (ties_stocks or np.isfinite(terms.least_share).any())


def _search_sets(
    problem: Problem, evolution: Evolution, hints: list[Floats], wanted: int, rng: np.random.Generator
) -> list[Candidate]:
    """The `wanted` best sets of holdings found, best first."""
    region = problem.region
    size = len(region.tickers)
    even = _inverse_risk(problem)
    solver = OnClosedForm(problem, even)
    effort = SELECTION_EFFORT * max(size / 20, 1.0) ** EFFORT_GROWTH
    if problem.is_convex:  # these descents are the quickest, and their best sets lie furthest apart
        effort *= min(max(size / 20, 1.0), 3.0)
    starts = [_decoded(hint, region) for hint in [*hints, even]]
    for start in _even_starts(problem):
        starts += rounded(solver.program, region, start)
    if _is_plain(region):
        starts.append(evolution.population[0])
    else:
        starts += _distinct_sets(evolution)
        effort += TANGLED_EFFORT
    if region.least_position and region.limits_shares and not (solver.program.on_largest or solver.program.on_excess):
        # A stock at its least weight may pass the cap. Sets that spread the risk well leave the most room for that.
        starts += rounded(OnClosedForm(replace(problem, objective=LeastExcess()), even).program, region, even)
    tolerated_gap = SCREENING_GAP if wanted > 1 else 0.0
    walk = SetSearch(solver, effort, rng, tolerated_gap)
    count = wanted if problem.is_exact else FINALISTS

    def finalists() -> list[Candidate]:
        estimates = walk.best(count)
        portfolios = [estimate.weights for estimate in estimates] if estimates else starts
        if problem.is_exact:
            return sorted(problem.candidate(weights) for weights in portfolios)
        return sorted(refine(problem, weights) for weights in portfolios)

    walk.explore([*starts, *every_set(region, MOST_ENUMERATED)])
    found = finalists()
    if found[0].feasible and problem.is_exact:
        return found
    distinct = _distinct_sets(evolve(problem, _genes(problem, hints, rng), SELECTION_GENERATIONS, rng))
    if problem.is_exact:
        walk = SetSearch(solver, STUBBORN_EFFORT * effort, rng, tolerated_gap)
        if region.limits_shares:
            distinct += of_like_risk(even, region)
    else:
        walk = SetSearch(ByRefinement(problem, found[0].weights), 4 * REFINED_SETS, rng)
    walk.explore([found[0].weights, *distinct])
    return finalists()


def _distinct_sets(evolution: Evolution) -> list[Floats]:
    """One member of the population for each of its best sets of stocks."""
    by_set = {(weights > 0).tobytes(): weights for weights in evolution.population}
    return list(by_set.values())[: MEMBERS // 2]


def _finish_on_scenarios(problem: Problem, finalists: list[Candidate], rng: np.random.Generator) -> Candidate:
    """The smooth surrogate's `finalists` say where to look, and the scenarios decide."""
    region = problem.region
    best = min(refine(problem, start.weights) for start in _screened(problem.risk, finalists))
    if region.limits_shares and not _shares_bind(problem, best.weights):
        # The answer without them may then meet them, and is exact.
        exact = convex_optimum(problem, stocks_near(region, best.weights), best.weights)
        if exact:
            best = min(best, exact)
    if isinstance(problem.objective, LeastConcentration):
        best = evened(problem, best)
    losses = problem.risk.scenario_losses
    if losses is None:  # a caller's own model, with a surrogate of its own
        return best
    if region.selects_stocks and region.is_long_only:
        best = min([best, *_other_sets_on_scenarios(problem, losses, best, finalists, rng)])
    if not (problem.has_jumping_shares and _is_near_miss(problem, best)):
        return best
    # Limits this tight fall between the jumps of the exact shares, where gradients are no guide.
    return min(best, problem.candidate(_evolved_on_scenarios(problem, losses, best.weights, rng).population[0]))


def _evolved_on_scenarios(problem: Problem, losses: Floats, near: Floats, rng: np.random.Generator) -> Evolution:
    """Evolution on the exact risk, from a population scattered closely around these weights."""
    genes = 0.8 * encode(near, problem.region) * rng.lognormal(0, 0.02, (MEMBERS, near.size))
    generations = min(SCENARIO_GENERATIONS, MOST_SCENARIO_WORK // losses.size)
    return evolve(problem, genes, generations, rng)


def _is_near_miss(problem: Problem, found: Candidate) -> bool:
    """Whether it breaks only limits on risk shares, and by little."""
    if not 0 < found.score.violation < NEAR_MISS:
        return False
    without_shares = replace(problem, region=problem.region.without_share_limits(), objective=LeastCVaR())
    return without_shares.candidate(found.weights).feasible


def _screened(risk: Risk, finalists: list[Candidate]) -> list[Candidate]:
    """The surrogate's best few, and the best once each is marked up by what the surrogate misses of its CVaR."""

    def marked_up(found: Candidate) -> tuple[float, float]:
        violation, objective = found.score
        missed = risk.cvar(found.weights) / risk.surrogate().cvar(found.weights) - 1
        return violation, objective + abs(objective) * missed

    first = FINALISTS // 3
    return finalists[:first] + sorted(finalists[first:], key=marked_up)[: FINALISTS - first]


def _shares_bind(problem: Problem, weights: Floats) -> bool:
    """Whether so many limits on risk shares are reached that the best portfolio without them will break one."""
    rows, bounds = problem.region.share_rows
    reached = rows @ problem.limit_risk.risk_shares(weights) > bounds - REACHED * np.abs(bounds)
    return bool(reached.sum() > MOST_REACHED)


def _other_sets_on_scenarios(
    problem: Problem, losses: Floats, best: Candidate, finalists: list[Candidate], rng: np.random.Generator
) -> list[Candidate]:
    """The best of a further search of sets on the scenarios themselves, where one is worth its time."""
    holdings = int(np.count_nonzero(best.weights))
    # With no room for a descent, as on very many scenarios, the surrogate's choice stays.
    is_even = isinstance(problem.risk, ScenarioRisk) and problem.risk.counts is None
    effort = OnScenarios.effort_on(problem, len(losses), holdings) * MOVES_A_HOLDING * holdings
    if problem.is_convex and is_even and effort <= SIMPLEX_EFFORT:
        walk = SetSearch(OnScenarios(problem, best.weights, losses), SIMPLEX_EFFORT, rng)
        walk.explore(found.weights for found in [best, *finalists])
        return [refine(problem, found.weights) for found in walk.best(FINALISTS // 2)]
    if _is_near_miss(problem, best):
        walk = SetSearch(ByRefinement(problem, best.weights), REFINED_SETS, rng)
        walk.explore([best.weights])
        return [problem.candidate(found.weights) for found in walk.best(1)]
    return []


def _inverse_risk(problem: Problem) -> Floats:
    """Weights inverse to each stock's own risk. A stock with none is taken to have a little."""
    volatility = problem.risk.volatility
    least_volatility = 1e-3 * volatility.max() or 1.0
    return problem.region.scaled(1 / np.maximum(volatility, least_volatility))


def _even_starts(problem: Problem) -> list[Floats]:
    """Starts that spread the risk about evenly.

    A stock that hedges the rest gives two optima: one with little of it, and one with enough to add risk.
    """
    inverse = _inverse_risk(problem)
    marginal = problem.risk.cvar_and_gradient(inverse)[1] * inverse
    if problem.is_convex or not problem.region.is_long_only or marginal.min() > LEAST_CONTRIBUTION * marginal.mean():
        return [inverse]
    return [problem.region.scaled(problem.risk.starting_weights()), inverse]


def _genes(problem: Problem, hints: list[Floats], rng: np.random.Generator, members: int = MEMBERS) -> Floats:
    """A first population, (members, stocks): the hints and some even portfolios, and the rest at random."""
    even = _inverse_risk(problem)
    genes = rng.random((members, even.size))
    if not problem.region.selects_stocks:
        genes *= np.where(problem.region.fund.is_stock, encode(even, problem.region), 1.0)
    first_seed = problem.risk.starting_weights() if problem.region.is_long_only else even
    seeds = [first_seed, *hints, problem.region.scaled(np.ones(even.size))]
    genes[: len(seeds)] = encode(np.array(seeds), problem.region)
    return genes


def _decoded(proportions: Floats, region: Region) -> Floats:
    """The nearest portfolio that keeps to the limits on holdings."""
    return np.asarray(decode(np.clip(proportions / proportions.max(), LEAST_GENE, 1.0)[None], region)[0])
