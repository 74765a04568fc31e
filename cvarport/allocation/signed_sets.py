"""Which stocks to hold, long or short, when not all may be: drop the smallest a few at a time, and then try swaps."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cvarport.allocation.problem import Candidate, Problem
from cvarport.allocation.refinement import refine
from cvarport.mandates.mandate import Mandate
from cvarport.numerics.arrays import Floats, Mask

DROPPED_SHARE = 0.3
# From each set, so many of the likeliest stocks to enter are tried against so many to leave.
ENTRANTS = 8
LEAVERS = 6
MOST_SOLVES = 300


def best_signed_set(problem: Problem, starts: list[Floats]) -> Candidate:
    """The best local optimum found. The `starts` need not keep to the limits on holdings."""
    tried: set[bytes] = set()
    longs = _largest_only(problem.mandate.invested(1 / problem.risk.volatility), problem.mandate)
    firsts = [refine(problem, _thinned(problem, start)) for start in starts[:1]]
    firsts += [
        refine(problem, start) for start in (longs, *(_largest_only(one, problem.mandate) for one in starts[1:]))
    ]
    return min(_after_swaps(problem, first, tried) for first in sorted(firsts))


def _after_swaps(problem: Problem, best: Candidate, tried: set[bytes]) -> Candidate:
    while len(tried) < MOST_SOLVES:
        for trial in _swaps(problem, best.weights):
            key = np.sign(trial).tobytes()
            if key not in tried:
                tried.add(key)
                found = refine(problem, trial, patient=False)
                if found < best:
                    best = found
                    break
        else:
            break
    return best


def _largest_only(weights: Floats, mandate: Mandate) -> Floats:
    optional = np.flatnonzero(_is_optional(mandate) & (weights != 0))
    surplus = max(mandate.fund.holdings(weights) - mandate.most_holdings, 0)
    dropped = optional[np.argsort(np.abs(weights[optional]))[:surplus]]
    return mandate.invested(np.where(np.isin(np.arange(weights.size), dropped), 0.0, weights))


def _is_optional(mandate: Mandate) -> Mask:
    return np.asarray(mandate.fund.is_stock & (mandate.box[0] <= 0) & (mandate.box[1] >= 0))


def _thinned(problem: Problem, start: Floats) -> Floats:
    """Solved as if any stocks could be held, until few enough are and none is too small."""
    mandate = problem.mandate
    terms = mandate.terms_of
    loose = replace(
        problem, mandate=mandate.keeping(lambda one: not (terms[one].least_position or terms[one].most_holdings))
    )
    among = (mandate.box[0] < 0) | (mandate.box[1] > 0)
    weights = start
    while True:
        weights = refine(loose, weights, among=among).weights
        optional = np.flatnonzero(_is_optional(mandate) & (weights != 0))
        surplus = mandate.fund.holdings(weights) - mandate.most_holdings
        too_small = int(np.count_nonzero(np.abs(weights[optional]) < mandate.least_held[optional] / 2))
        count = math.ceil(DROPPED_SHARE * max(surplus, too_small))
        if count <= 0 or optional.size <= 1:
            return weights
        among = (weights != 0) | (among & ~mandate.fund.is_stock)
        among[optional[np.argsort(np.abs(weights[optional]))[:count]]] = False
        weights = mandate.invested(weights * among)


def _swaps(problem: Problem, weights: Floats) -> Iterator[Floats]:
    """A stock that adds less risk than those held enters long, and one that adds more enters short."""
    mandate = problem.mandate
    lower, upper = mandate.box
    optional, held = _is_optional(mandate), weights != 0
    marginal = problem.risk.cvar_and_gradient(weights)[1]
    gain = (np.median(marginal[held & mandate.fund.is_stock]) - marginal) / problem.risk.volatility
    sides = np.where((gain < 0) & (lower < 0), -1.0, 1.0)
    outside = np.flatnonzero(optional & ~held & ((sides < 0) | (upper > 0)))
    entrants = outside[np.argsort(-(sides * gain)[outside])[:ENTRANTS]]
    inside = np.flatnonzero(optional & held)
    leavers = inside[np.argsort(np.abs(weights * problem.risk.volatility)[inside])[:LEAVERS]].tolist()
    has_room = mandate.fund.holdings(weights) < mandate.most_holdings
    size = max(mandate.terms.least_position, float(np.abs(weights[held]).min()))
    for leaver in [None] * has_room + leavers:
        for entrant in [*entrants.tolist(), *([None] if leaver is not None and mandate.terms.least_position else [])]:
            trial = weights.copy()
            if leaver is not None:
                trial[leaver] = 0.0
            if entrant is not None:
                trial[entrant] = sides[entrant] * size
            if (trial > 0).any():
                yield mandate.invested(trial)
