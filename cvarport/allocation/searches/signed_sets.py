"""Which stocks to hold, long or short, when not all may be: drop the smallest a few at a time, and then try swaps."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cvarport.allocation.problem import Candidate, Problem
from cvarport.allocation.region import Region
from cvarport.allocation.solvers.refinement import refine
from cvarport.numerics.arrays import Floats, Mask

# The counts and shares here are judgements, which trade time against the chance of missing the best set.
# The share of the surplus stocks that is dropped at a time. Less is more careful, and takes more solves.
THINNING_SHARE = 0.3
# From each set, so many of the likeliest stocks to enter are tried against so many to leave.
ENTRANTS = 8
LEAVERS = 6
# The most sets that are tried.
MOST_SOLVES = 300
# A book's costs hold the answer near the stocks that it has, so fewer will do; and fewer still of this many holdings.
MOST_SOLVES_WITH_A_BOOK = 100
MANY_HOLDINGS = 60


def best_signed_set(problem: Problem, starts: list[Floats]) -> Candidate:
    """The best local optimum found. The `starts` need not keep to the limits on holdings."""
    tried: set[bytes] = set()
    longs = _largest_only(problem.region.scaled(1 / problem.risk.volatility), problem.region)
    firsts = [refine(problem, thinned(problem, start)) for start in starts[:1]]
    trimmed = [_largest_only(start, problem.region) for start in starts[1:]]
    firsts += [refine(problem, start) for start in [longs, *trimmed]]
    return min(_after_swaps(problem, first, tried) for first in sorted(firsts))


def _after_swaps(problem: Problem, best: Candidate, tried: set[bytes]) -> Candidate:
    """Take the first swap that gains, until none does or enough sets have been `tried`."""
    most = MOST_SOLVES
    if problem.region.fund.book:
        most = round(MOST_SOLVES_WITH_A_BOOK / (1 + (problem.region.most_holdings / MANY_HOLDINGS) ** 2))
    while len(tried) < most:
        for trial in _swaps(problem, best.weights):
            key = np.sign(trial).tobytes()
            if key not in tried and len(tried) < most:
                tried.add(key)
                found = refine(problem, trial, patient=False)
                if found < best:
                    best = found
                    break
        else:
            break
    return best


def _largest_only(weights: Floats, region: Region) -> Floats:
    """Without the smallest holdings, as far as there are too many."""
    optional = np.flatnonzero(_is_optional(region) & (weights != 0))
    surplus = max(region.fund.holdings(weights) - region.most_holdings, 0)
    dropped = optional[np.argsort(np.abs(weights[optional]))[:surplus]]
    return region.scaled(np.where(np.isin(np.arange(weights.size), dropped), 0.0, weights))


def _is_optional(region: Region) -> Mask:
    return np.asarray(region.fund.is_stock & (region.box[0] <= 0) & (region.box[1] >= 0))


def thinned(problem: Problem, start: Floats) -> Floats:
    """The optimum as if any stocks could be held, less the smallest until few enough are and none is far too small."""
    region = problem.region
    loose = replace(problem, region=region.without_selection())
    among = (region.box[0] < 0) | (region.box[1] > 0)
    weights = start
    while True:
        weights = refine(loose, weights, among=among).weights
        optional = np.flatnonzero(_is_optional(region) & (weights != 0))
        surplus = region.fund.holdings(weights) - region.most_holdings
        too_small = int(np.count_nonzero(np.abs(weights[optional]) < region.least_held[optional] / 2))
        count = math.ceil(THINNING_SHARE * max(surplus, too_small))
        if count <= 0 or optional.size <= 1:
            return weights
        among = (weights != 0) | (among & ~region.fund.is_stock)
        among[optional[np.argsort(np.abs(weights[optional]))[:count]]] = False
        weights = region.investing(region.fund.invested(weights)).scaled(weights * among)


def _swaps(problem: Problem, weights: Floats) -> Iterator[Floats]:
    """Trial weights with one stock swapped, added or dropped.

    A stock that adds less risk than those held enters long, and one that adds more enters short.
    """
    region = problem.region
    lower, upper = region.box
    optional, held = _is_optional(region), weights != 0
    marginal = problem.risk.cvar_and_gradient(weights)[1]
    gain = (np.median(marginal[held & region.fund.is_stock]) - marginal) / problem.risk.volatility
    sides = np.where((gain < 0) & (lower < 0), -1.0, 1.0)
    outside = np.flatnonzero(optional & ~held & ((sides < 0) | (upper > 0)))
    entrants = outside[np.argsort(-(sides * gain)[outside])[:ENTRANTS]]
    inside = np.flatnonzero(optional & held)
    leavers = inside[np.argsort(np.abs(weights * problem.risk.volatility)[inside])[:LEAVERS]].tolist()
    has_room = region.fund.holdings(weights) < region.most_holdings
    size = max(region.least_position, float(np.abs(weights[held]).min()))
    # With no leaver a stock is added, and with no entrant one is dropped.
    if has_room:
        leavers = [None, *leavers]
    for leaver in leavers:
        choices = entrants.tolist()
        if leaver is not None and region.least_position:
            choices.append(None)
        for entrant in choices:
            trial = weights.copy()
            if leaver is not None:
                trial[leaver] = 0.0
            if entrant is not None:
                trial[entrant] = sides[entrant] * size
            if (trial > 0).any():
                yield region.scaled(trial)
