"""Which stocks to hold, when not all may be: descents that swap, add or drop one at a time, from many starts."""

import math
from collections.abc import Iterable, Iterator
from itertools import combinations

import numpy as np

from cvarport.allocation.region import Region
from cvarport.allocation.searches.moves import Moves
from cvarport.allocation.searches.set_solvers import Estimate, SetSolver
from cvarport.allocation.solvers.interior_point import OUTDONE, solve
from cvarport.allocation.solvers.program import Program
from cvarport.allocation.solvers.refinement import DUST
from cvarport.numerics.arrays import Floats, Mask

# The counts and shares here are judgements, which trade time against the chance of missing the best set.
# `few_sets` lists up to this many sets, or one for each stock if that is more.
MOST_SETS = 100
# Descents in a row that find nothing better, before giving up.
IDLE_DESCENTS = 50
# How many of the most promising moves a descent tries: from a new best, from elsewhere, and if they are ranked roughly.
MOVES_A_HOLDING = 8
QUICK_MOVES = 6
ROUGH_MOVES_A_HOLDING = 12
# After a random move, the chance that a stock which left may not return in the first descent.
BARRED_SHARE = 0.5
# A random move swaps up to about this many stocks, and is drawn up to so many times until its set can be solved.
MOST_SWAPS = 8
WANDER_TRIES = 8
# The share of the surplus stocks that rounding drops at a time.
DROPPED_SHARE = 0.4
# Once there are few enough, it drops no more than this share of them.
FINEST_DROP = 0.05
# How many of the best starts are descended from.
DESCENTS = 3


def few_sets(region: Region) -> list[Floats]:
    """Equal weights in every set of up to three holdings, if no more may be held and they are few."""
    if not region.selects_stocks or region.most_holdings > 3:
        return []
    return _sets_of(region, range(1, region.most_holdings + 1), max(len(region.tickers), MOST_SETS))


def every_set(region: Region, most: float) -> list[Floats]:
    """Equal weights in every set that could be the best, unless there are more than `most`."""
    holdings = region.most_holdings
    fewest = math.ceil(1 / region.mandate.cap - 1e-9) if region.least_position else holdings
    return _sets_of(region, range(fewest, holdings + 1), most)


def _sets_of(region: Region, sizes: range, most: float) -> list[Floats]:
    """Equal weights in every allowed set of these sizes, or none if there are more than `most`."""
    stocks = len(region.tickers)
    required = np.flatnonzero(region.box[0] > 0).tolist()
    optional = np.flatnonzero(region.box[0] == 0).tolist()
    counts = [size - len(required) for size in sizes if size >= len(required)]
    if sum(math.comb(len(optional), count) for count in counts) > most:
        return []
    sets = ([*required, *chosen] for count in counts for chosen in combinations(optional, count))
    return [np.bincount(chosen, minlength=stocks) * (region.budget / len(chosen)) for chosen in sets]


def rounded(program: Program, region: Region, start: Floats) -> Iterator[Floats]:
    """Solve as if any stocks could be held, drop some of the smallest, and repeat until none is too small.

    Gives each solution that has few enough stocks.
    """
    lower, upper = region.box
    relaxed = program._replace(lower=lower)
    stocks = np.flatnonzero((upper > 0) & ((upper >= region.least_held) | (lower > 0)))
    weights = start
    while stocks.size:
        solution = solve(relaxed, stocks, weights)
        if solution.status == OUTDONE or not solution.weights.sum() > 0:
            break
        weights = solution.weights
        held = np.flatnonzero(weights > DUST)
        optional = held[lower[held] == 0]
        surplus = held.size - region.most_holdings
        dropped = DROPPED_SHARE * surplus
        if surplus <= 0:
            yield np.where(weights > DUST, weights, 0.0)
            too_small = np.count_nonzero(weights[optional] < region.least_held[optional])
            dropped = min(DROPPED_SHARE * too_small, FINEST_DROP * held.size)
        if not (dropped and optional.size):
            break
        smallest = optional[np.argsort(weights[optional])[: math.ceil(dropped)]]
        stocks = np.setdiff1d(held, smallest, assume_unique=True)


def of_like_risk(even: Floats, region: Region) -> list[Floats]:
    """Sets of neighbours in the order of risk, which share it evenly at like weights. `even` is inverse to the risk."""
    order = np.argsort(even)
    most = region.most_holdings
    sets = []
    fewest = min(math.ceil(1 / region.mandate.cap), most)
    # Up to four sizes of set, each at up to five places along the order.
    for size in np.unique(np.linspace(fewest, most, 4).round().astype(int)):
        for first in np.unique(np.linspace(0, order.size - size, 5).astype(int)):
            chosen = np.isin(np.arange(order.size), order[first : first + size]) | (region.box[0] > 0)
            if chosen.sum() <= most:
                sets.append(region.scaled(even * chosen))
    return sets


class SetSearch:
    """Moves between sets of stocks until the effort is spent: a count, so that the answer depends only on the seed.

    A set is dropped once it is sure to be worse than the one that a descent stands at, by more than `tolerated_gap`.
    """

    def __init__(self, solver: SetSolver, effort: float, rng: np.random.Generator, tolerated_gap: float = 0.0) -> None:
        self.solver = solver
        self.moves = Moves(solver.program, solver.problem.region)
        self.effort = effort
        self.tolerated_gap = tolerated_gap
        self.rng = rng
        self._solved: dict[bytes, Estimate] = {}
        # For each set that was given up on, the merit that it could not beat.
        self._outdone: dict[bytes, float] = {}

    def best(self, count: int) -> list[Estimate]:
        """The `count` best portfolios so far that hold different stocks, best first."""
        # Of those that end with the same stocks, the best comes last and so is kept.
        worst_first = sorted(self._solved.values(), key=_merit)[::-1]
        distinct = {(estimate.weights > 0).tobytes(): estimate for estimate in worst_first}
        return sorted(distinct.values(), key=_merit)[:count]

    def explore(self, starts: Iterable[Floats]) -> None:
        """Descend from each start, and then from random moves away from the best."""
        estimates: list[Estimate] = []
        for start in starts:
            cutoff = estimates[-1].merit + self.tolerated_gap if len(estimates) == DESCENTS else np.inf
            found = self._estimate(start, cutoff)
            if found and all(found is not other for other in estimates):
                estimates = sorted([*estimates, found], key=_merit)[:DESCENTS]
        if not estimates:
            return
        best = min((self._descend(start, QUICK_MOVES) for start in estimates), key=_merit)
        failures = 0
        while failures < IDLE_DESCENTS and self.effort > 0:
            holdings = int(np.count_nonzero(best.weights))
            if failures == 0:
                best = self._descend(best, MOVES_A_HOLDING * holdings)
            failures += 1
            away = self._wander(best)
            if away is None:
                continue
            # A free descent mostly leads straight back, so at first some of the stocks that left may not return.
            barred = (best.weights > 0) & (away.weights == 0) & (self.rng.random(best.weights.size) < BARRED_SHARE)
            tries = QUICK_MOVES if self.solver.is_well_ranked else ROUGH_MOVES_A_HOLDING * holdings
            found = self._descend(self._descend(away, tries, barred), tries + holdings)
            if found.merit < _to_beat(best):
                best, failures = found, 0

    def _estimate(self, trial: Floats, cutoff: float = np.inf) -> Estimate | None:
        """The solution for the trial's set of stocks, or None if it cannot beat `cutoff`. Each is remembered."""
        held = trial > 0
        key = held.tobytes()
        if key not in self._solved and cutoff > self._outdone.get(key, -np.inf):
            self.effort -= self.solver.effort(int(np.count_nonzero(held)))
            found = self.solver.solve(trial, cutoff)
            if found:
                self._solved[key] = found
            else:
                self._outdone[key] = cutoff
        return self._solved.get(key)

    def _wander(self, here: Estimate) -> Estimate | None:
        """Some random moves away, to a set that can be solved."""
        count = int(self.rng.integers(2, min(int(np.count_nonzero(here.weights)), MOST_SWAPS) + 2))
        for _ in range(WANDER_TRIES):
            estimate = self._estimate(self.moves.at_random(here.weights, count, self.rng))
            if estimate:
                return estimate
        return None

    def _descend(self, here: Estimate, tries: int, barred: Mask | None = None) -> Estimate:
        """Take the first move that gains, among the `tries` most promising, until none does."""
        while self.effort > 0:
            self.effort -= self.solver.ranking_effort
            cutoff = _to_beat(here)
            # An entrant that may inherit the leaver's weight is listed twice.
            listed = 2 * tries if self.moves.inherits else tries
            for trial in self.moves.ranked(here, barred)[:listed]:
                step = self._estimate(trial, cutoff + self.tolerated_gap)
                if step and step.merit < cutoff:
                    here = step
                    break
                if self.effort <= 0:
                    return here
            else:
                break
        return here


def _merit(estimate: Estimate) -> float:
    return estimate.merit


def _to_beat(estimate: Estimate) -> float:
    """The merit that counts as a gain on this one, and not as rounding."""
    return estimate.merit - 1e-8 * max(abs(estimate.merit), 1.0)
