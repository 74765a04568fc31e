"""Self-adaptive differential evolution (Storn and Price 1997; Brest et al. 2006), a whole population at a time.

A member is one gene in [0, 1] for each stock. The largest genes say which stocks are held, and their sizes the weights.
"""

import numpy as np

from cvarport.allocation.problem import Problem
from cvarport.arrays import Floats, kernel

RETUNE_CHANCE = 0.1


@kernel
def breed(genes: Floats, tuning: Floats, draws: Floats, trials: Floats, trial_tuning: Floats) -> None:
    """A trial for each member: x₀ + F (x₁ − x₂) of three others, crossed with it. `tuning` is each member's F and rate.

    `draws` holds uniform numbers, (members, 8 + stocks).
    """
    members, size = genes.shape
    for member in range(members):
        draw = draws[member]
        scale = 0.1 + 0.9 * draw[1] if draw[0] < RETUNE_CHANCE else tuning[member, 0]
        rate = draw[3] if draw[2] < RETUNE_CHANCE else tuning[member, 1]
        trial_tuning[member, 0], trial_tuning[member, 1] = scale, rate
        base = (member + 1 + int(draw[4] * (members - 1))) % members
        plus = int(draw[5] * members)
        minus = (plus + 1 + int(draw[6] * (members - 1))) % members
        for stock in range(size):
            gene = genes[member, stock]
            if draw[8 + stock] < rate or stock == int(draw[7] * size):
                gene = genes[base, stock] + scale * (genes[plus, stock] - genes[minus, stock])
            trials[member, stock] = min(max(gene, 1e-9), 1.0)


@kernel
def decode(genes: Floats, lower: Floats, upper: Floats, holdings: int, least: float, weights: Floats) -> None:
    """Weights that sum to one within their bounds, for at most `holdings` stocks, each with `least` or nothing."""
    members, size = genes.shape
    held = np.empty(size)
    for member in range(members):
        gene, total = genes[member], 0.0
        for stock in range(size):
            held[stock] = 1.0 if holdings >= size and upper[stock] >= least else 0.0
        for _ in range(holdings if holdings < size else 0):
            best, best_rank = 0, -1.0
            for stock in range(size):
                rank = gene[stock] + (1.0 if lower[stock] > 0.0 else 0.0)
                if held[stock] == 0.0 and upper[stock] > 0.0 and upper[stock] >= least and rank > best_rank:
                    best, best_rank = stock, rank
            held[best] = 1.0
        top = 0.0
        for stock in range(size):
            total += held[stock] * gene[stock]
            top = max(top, held[stock] * gene[stock])
        for stock in range(size):
            if gene[stock] < min(top, 0.5 * least * total) and lower[stock] == 0.0:
                held[stock] = 0.0
        # The sum of the clipped weights rises with the scale, so its logarithm can be bisected.
        low, high, scale = 1e-9, 1e10, 1.0 / max(total, 1e-9)
        for _ in range(60):
            total = 0.0
            for stock in range(size):
                weight = held[stock] * min(max(scale * gene[stock], lower[stock], least), upper[stock])
                weights[member, stock] = weight
                total += weight
            if abs(total - 1.0) < 1e-12:
                break
            low, high = (scale, high) if total < 1.0 else (low, scale)
            scale = (low * high) ** 0.5


def evolve(problem: Problem, genes: Floats, generations: int, rng: np.random.Generator) -> Floats:
    """The final population's weights, best first. A trial replaces its parent unless it is worse."""
    mandate, genes = problem.mandate, np.clip(genes, 1e-9, 1.0)
    shape = (*mandate.box, mandate.most_holdings, float(mandate.min_position))
    tuning = np.tile([0.5, 0.9], (len(genes), 1))
    weights, trials, trial_weights, trial_tuning = (np.empty(like.shape) for like in (genes, genes, genes, tuning))
    decode(genes, *shape, weights)
    violation, objective = problem.assess(weights)
    for _ in range(generations):
        breed(genes, tuning, rng.random((len(genes), 8 + genes.shape[1])), trials, trial_tuning)
        decode(trials, *shape, trial_weights)
        new_violation, new_objective = problem.assess(trial_weights)
        won = (new_violation < violation) | ((new_violation == violation) & (new_objective <= objective))
        genes[won], tuning[won], weights[won] = trials[won], trial_tuning[won], trial_weights[won]
        violation[won], objective[won] = new_violation[won], new_objective[won]
    return weights[np.lexsort((objective, violation))]
