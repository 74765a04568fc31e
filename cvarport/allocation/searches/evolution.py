"""Self-adaptive differential evolution (Storn and Price 1997; Brest et al. 2006), a whole population at a time.

A member is one gene in [0, 1] for each stock. The largest genes say which stocks are held, and their sizes the weights.
"""

from typing import NamedTuple

import numpy as np

from cvarport.allocation.problem import Problem
from cvarport.allocation.region import Region
from cvarport.numerics.arrays import Floats
from cvarport.numerics.kernels import kernel, part

# The chance that a member draws a new mutation factor, or a new crossover rate, as in Brest et al.
RETUNE_CHANCE = 0.1
# Genes stay above zero, so that they can always be scaled up to the budget.
LEAST_GENE = 1e-9
# A gain smaller than this share of the best score is no progress.
PROGRESS = 1e-5
# Every member's first mutation factor and crossover rate.
FIRST_TUNING = (0.5, 0.9)


class Evolution(NamedTuple):
    """The outcome of `evolve`. `population` has the final weights, (members, stocks), best first."""

    population: Floats
    generations: int


@kernel
def breed(genes: Floats, tuning: Floats, draws: Floats, trials: Floats, trial_tuning: Floats) -> None:
    """A trial for each member: x₀ + F (x₁ − x₂) of three others, crossed with it. `tuning` is each member's F and rate.

    It fills `trials` from `genes`, both (members, stocks), and `trial_tuning` from `tuning`, both (members, 2).
    `draws` holds uniform numbers, (members, 8 + stocks): four to retune F and the rate, three to pick the others, one
    for the stock that is always crossed, and then one for each stock.
    """
    members, size = genes.shape
    for member in range(members):
        draw = draws[member]
        mutation = 0.1 + 0.9 * draw[1] if draw[0] < RETUNE_CHANCE else tuning[member, 0]
        crossover = draw[3] if draw[2] < RETUNE_CHANCE else tuning[member, 1]
        trial_tuning[member, 0] = mutation
        trial_tuning[member, 1] = crossover
        base = (member + 1 + int(draw[4] * (members - 1))) % members
        plus = int(draw[5] * members)
        minus = (plus + 1 + int(draw[6] * (members - 1))) % members
        for stock in range(size):
            gene = genes[member, stock]
            if draw[8 + stock] < crossover or stock == int(draw[7] * size):
                gene = genes[base, stock] + mutation * (genes[plus, stock] - genes[minus, stock])
            trials[member, stock] = min(max(gene, LEAST_GENE), 1.0)


@part
def _choose_stocks(gene: Floats, lower: Floats, upper: Floats, holdings: int, least: float, chosen: Floats) -> None:
    """Set `chosen` to one for the stocks that must be held and then those with the largest genes, and to zero else."""
    size = gene.size
    for stock in range(size):
        chosen[stock] = 1.0 if holdings >= size and (upper[stock] >= least or lower[stock] > 0.0) else 0.0
    for _ in range(holdings if holdings < size else 0):
        best = 0
        best_rank = -1.0
        for stock in range(size):
            rank = gene[stock] + (1.0 if lower[stock] > 0.0 else 0.0)
            may_be_held = lower[stock] > 0.0 or (upper[stock] > 0.0 and upper[stock] >= least)
            if chosen[stock] == 0.0 and may_be_held and rank > best_rank:
                best = stock
                best_rank = rank
        chosen[best] = 1.0


@kernel
def _decode(
    genes: Floats, lower: Floats, upper: Floats, holdings: int, least: float, budget: float, weights: Floats
) -> None:
    """Fill `weights` from `genes`, both (members, stocks), by scaling each row until it sums to the `budget`.

    Each weight is clipped to its `lower` and `upper`. At most `holdings` stocks are held, each at `least` or more.
    """
    members, size = genes.shape
    chosen = np.empty(size)
    for member in range(members):
        gene = genes[member]
        _choose_stocks(gene, lower, upper, holdings, least, chosen)
        total = 0.0
        largest = 0.0
        for stock in range(size):
            total += chosen[stock] * gene[stock]
            largest = max(largest, chosen[stock] * gene[stock])
        for stock in range(size):
            if gene[stock] < min(largest, 0.5 * least * total / budget) and lower[stock] == 0.0:
                chosen[stock] = 0.0
        # The sum of the clipped weights rises with the scale, so its logarithm can be bisected.
        low = 1e-9
        high = 1e10
        scale = budget / max(total, 1e-9)
        for _ in range(60):
            total = 0.0
            for stock in range(size):
                weight = chosen[stock] * min(max(scale * gene[stock], lower[stock], least), upper[stock])
                weights[member, stock] = weight
                total += weight
            if abs(total - budget) < 1e-12:
                break
            if total < budget:
                low = scale
            else:
                high = scale
            scale = (low * high) ** 0.5


def decode(genes: Floats, region: Region) -> Floats:
    """For each row, weights that use up the budget within the box and the limits on holdings."""
    lower, upper = region.box
    least = region.least_position
    if region.is_long_only:
        weights = np.empty(genes.shape)
        _decode(genes, lower, upper, region.most_holdings, least, float(region.budget), weights)
        return weights
    # A stock's gene is then for its weight above its largest short, and a hedge's for its place in its range.
    fund, is_free = region.fund, region.fund.is_stock & ~region.fixed
    shorts = np.where(is_free, np.minimum(lower, 0.0), lower)
    holdings = region.most_holdings - fund.holdings(region.lower * region.fixed)
    if shorts[is_free].any():
        holdings, least = lower.size, 0.0
    above = np.empty((len(genes), np.count_nonzero(is_free)))
    floors, ceilings = ((bound - shorts)[is_free] for bound in (lower, upper))
    free_genes = np.ascontiguousarray(genes[:, is_free])
    _decode(free_genes, floors, ceilings, holdings, least, max(region.budget - fund.invested(shorts), 0.0), above)
    weights = lower + genes * (upper - lower)
    weights[:, is_free] = shorts[is_free] + above
    return weights


def encode(weights: Floats, region: Region) -> Floats:
    """Genes that decode to about these proportions, for each row."""
    lower, upper = region.box
    above = np.where(region.fund.is_stock, weights - np.minimum(lower, 0.0), 0.0)
    in_range = np.clip((weights - lower) / np.maximum(upper - lower, LEAST_GENE), 0.0, 1.0)
    largest = above.max(axis=-1, keepdims=True)
    # Weights with no stocks have no proportions, so they get equal ones.
    proportions = np.divide(above, largest, out=np.ones_like(above), where=largest > 0)
    return np.where(region.fund.is_stock, proportions, in_range)


def evolve(
    problem: Problem, genes: Floats, generations: int, rng: np.random.Generator, patience: int | None = None
) -> Evolution:
    """Improve a population of `genes`, (members, stocks), for up to so many generations.

    A trial replaces its parent unless it is worse. It ends early after `patience` generations without progress.
    """
    genes = np.clip(genes, LEAST_GENE, 1.0)
    tuning = np.tile(FIRST_TUNING, (len(genes), 1))
    trials = np.empty(genes.shape)
    trial_tuning = np.empty(tuning.shape)
    weights = _portfolios(genes, problem)
    violation, objective = problem.assess(weights)
    objective = np.array(objective)
    last_scores = np.full(2, np.inf)
    done = 0
    while done < generations:
        done += 1
        breed(genes, tuning, rng.random((len(genes), 8 + genes.shape[1])), trials, trial_tuning)
        trial_weights = _portfolios(trials, problem)
        trial_violation, trial_objective = problem.assess(trial_weights)
        won = (trial_violation < violation) | ((trial_violation == violation) & (trial_objective <= objective))
        genes[won] = trials[won]
        tuning[won] = trial_tuning[won]
        weights[won] = trial_weights[won]
        violation[won] = trial_violation[won]
        objective[won] = trial_objective[won]
        if patience and done % patience == 0:
            # The best member may be a seed that stands still while the others catch up, so the middle one is watched.
            scores = np.median([violation, objective], axis=1)
            if np.allclose(scores, last_scores, rtol=PROGRESS, atol=0):
                break
            last_scores = scores
    return Evolution(weights[np.lexsort((objective, violation))], done)


def _portfolios(genes: Floats, problem: Problem) -> Floats:
    """The weights of each row of genes.

    Under a ceiling, each holds the cash that brings it down to that, as far as the floors allow.
    """
    weights = decode(genes, problem.region)
    if problem.region.ceiling is None or not problem.region.holds_cash:
        return weights
    cvars = problem.limit_risk.population_contributions(weights).sum(axis=1, keepdims=True)
    lower, upper = problem.region.box
    least = problem.region.least_held
    floors = np.where(weights > 0, np.maximum(lower, least), np.maximum(-upper, least))
    shrunk = np.abs(weights) / np.maximum(cvars / problem.region.ceiling, 1.0)
    return np.asarray(np.sign(weights) * np.maximum(shrunk, floors))
