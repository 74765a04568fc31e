"""Meeting a CVaR budget: with the least hedge, then the least cash, or with the cash that an objective chooses.

A search holds the tail fixed, and may see another risk model than the budget does. So one setting of its region is
moved until the true CVaR is the budget: the size of the hedge, the share invested, or a ceiling on the search's CVaR.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from cvarport.allocation.measure import Portfolio, measured
from cvarport.allocation.objectives import LeastCVaR, Objective
from cvarport.allocation.problem import Problem
from cvarport.allocation.region import Region
from cvarport.allocation.searches.search import Search, search
from cvarport.allocation.solvers.refinement import refine
from cvarport.errors import InfeasibleError
from cvarport.mandates.terms import TOLERANCE
from cvarport.numerics.arrays import Floats
from cvarport.risk.model import Risk

# The figures here are judgements, which trade the number of solves against how much of the budget is left unused.
# The most trials of one root search. Each costs a solve.
SECANT_TRIALS = 12
# A change this small in the share invested needs a refinement, not a new search.
SMALL_CUT = 0.03
# The share of the budget that a search tries to use, and the least that counts as having used it.
AIM = 1 - 1e-7
USED_UP = 1 - 1e-5
# A hedge that is to be rounded to whole contracts need not be so exact.
USED_UP_BY_CONTRACTS = 1 - 5e-4
# A hedge changes the tail, so these shares of the one that leaves the least variance are each tried as enough.
HEDGE_TRIALS = (0.5, 0.8, 1.0)
# The load given to a hedge that breaks another limit. Any figure above one says that it does not fit.
REFUSED_LOAD = 2.0

Answer = TypeVar("Answer")


def largest_that_fits(
    load_at: Callable[[float], tuple[float, Answer] | None],
    first: float,
    most: float,
    known: tuple[float, float] = (0.0, 0.0),
    used_up: float = USED_UP,
) -> Answer | None:
    """The answer at the largest setting whose load is at most one, by the secant method inside a bracket.

    `load_at` gives a setting's load, which rises with it, and its answer; or None if it has none. `known` is a lower
    setting and its load.
    """
    last_setting, last_load = known
    low, high = last_setting, np.inf
    best, setting = None, first
    for _ in range(SECANT_TRIALS):
        tried = load_at(setting)
        if tried is None:
            break
        load, answer = tried
        if load <= 1:
            best, low = answer, setting
            if load >= used_up or setting >= most:
                break
        else:
            high = setting
        if abs(load - last_load) < 1e-9 or high - low < 1e-9 * high:
            break
        slope = (load - last_load) / (setting - last_setting)
        if not slope > 0:
            slope = load / setting  # as if the load were in proportion to the setting
        last_setting, last_load = setting, load
        setting = min(setting + (AIM - load) / slope, most)
        if not low < setting < high:
            setting = (low + high) / 2
    return best


def whole_contracts(weights: Floats, region: Region) -> list[Region]:
    """The region with its hedges at the whole contracts on either side of these weights, the larger hedge first."""
    book, is_hedge = region.fund.held_book, region.fund.is_hedge & ~region.fixed
    contract = np.where(is_hedge, book.prices / book.value, 1.0)
    orders = (weights - region.current) / contract
    below, above = np.floor(orders + TOLERANCE), np.ceil(orders - TOLERANCE)
    sides = [below] if np.array_equal(below[is_hedge], above[is_hedge]) else [below, above]
    return [region.fixing(is_hedge, region.current + side * contract) for side in sides]


@dataclass(frozen=True, eq=False)
class BudgetSearch:
    """Finds the hedge and the cash with which the objective's optimum meets the region's CVaR budget.

    `solve` invests a region's whole budget as well as it can, or raises `InfeasibleError`. `most_cvar` is the CVaR
    budget in the region's terms.
    """

    solve: Callable[[Region], Portfolio]
    objective: Objective
    risk: Risk
    region: Region
    how: Search
    most_cvar: float

    def least_cash(self, most: float) -> Portfolio | None:
        """The portfolio that meets the budget with the least cash, and at `most` this invested. None if none was found.

        A hedge comes before cash, and with a book it is in whole contracts.
        """
        region = self.region.without_cvar_budget().investing(most)
        try:
            if not region.chooses_hedge:
                return self._cut_to_fit(region, self.solve(region))
            found = self._hedged(region)
        except InfeasibleError:
            return None
        if found is None or region.fund.book is None:
            return found
        best = None
        for whole in whole_contracts(found.weights.to_numpy(), region):
            other = self._cut_to_fit(whole, self._near(found, whole))
            if other and (best is None or other.invested > best.invested + TOLERANCE):
                best = other
            if best and best.invested > most - TOLERANCE:
                break
        return best

    def under_ceiling(self, start: Floats, is_global: bool) -> Portfolio | None:
        """The objective's optimum, with the budget as one more limit: the nearest to `start`, unless it `is_global`."""
        region, objective, fixed_tail = self.region, self.objective, self.risk.with_tail_of(start)
        first = AIM * Problem(fixed_tail, region.under(1.0), objective).limit_risk.cvar(start) / self._load(start)
        weights, evolution = start, None
        if is_global:
            weights, evolution = search(fixed_tail, region.under(first), objective, self.how, start)

        def load_at(ceiling: float) -> tuple[float, Portfolio] | None:
            nonlocal weights
            if not (is_global and ceiling == first):
                weights = self._under(ceiling, weights, fixed_tail)
            found = measured(self.risk, weights, region.without_cvar_budget(), evolution)
            return None if found.broken else (self._load(weights), found)

        found = largest_that_fits(load_at, first, most=np.inf)
        return None if found is None else self._checked(found)

    def _under(self, ceiling: float, weights: Floats, fixed_tail: Risk) -> Floats:
        """The weights refined under this ceiling on the solver's CVaR."""
        region = self.region
        if region.holds_cash:
            weights = np.where(region.fixed, weights, weights * min(1.0, AIM / self._load(weights)))
        if not self.how.polishes:
            return weights
        return refine(Problem(fixed_tail, region.under(ceiling), self.objective.near(weights)), weights).weights

    def _hedged(self, region: Region) -> Portfolio | None:
        """The portfolio with the least hedge that meets the budget, and with cash too if no hedge is enough.

        Several hedges keep the proportions that leave the least risk.
        """
        no_hedge = region.with_hedges_of(np.zeros(len(region.tickers)))
        unhedged = self._near(None, no_hedge)
        if self._load_of(unhedged) <= 1 and not _is_refused(unhedged):
            return self._checked(unhedged)
        weakest, safest = unhedged.weights.to_numpy(), self._safest(unhedged, region)

        def load_at(left_out: float) -> tuple[float, Portfolio]:
            """A hedge that breaks another limit does not fit."""
            found = self._near(unhedged, region.with_hedges_of(safest + left_out * (weakest - safest)))
            load = REFUSED_LOAD if _is_refused(found) else self._load_of(found)
            return load, found

        for share in HEDGE_TRIALS:
            load, enough = load_at(1 - share)
            if load <= 1:
                first = 1 - share * (self._load_of(unhedged) - 1) / max(self._load_of(unhedged) - load, TOLERANCE)
                first = float(np.clip(first, 1 - 0.99 * share, 1.0))
                used_up = USED_UP if region.fund.book is None else USED_UP_BY_CONTRACTS
                least_hedged = largest_that_fits(load_at, first, 1.0, (1 - share, load), used_up)
                return self._checked(least_hedged or enough)
        return self._cut_to_fit(region, enough)

    def _safest(self, near: Portfolio, region: Region) -> Floats:
        """The weights whose hedge leaves the least risk."""
        start = region.scaled(near.weights.to_numpy())
        return refine(Problem(self.risk.with_tail_of(start), region, LeastCVaR()), start).weights

    def _cut_to_fit(self, region: Region, full: Portfolio) -> Portfolio | None:
        """From the region's whole budget, which gave the `full` portfolio, less is invested until the CVaR fits."""
        last = full

        def load_at(share: float) -> tuple[float, Portfolio] | None:
            nonlocal last
            if share < region.budget:
                part = region.investing(share)
                if part.chooses_hedge:
                    part = part.with_hedges_of(self._safest(last, part))
                last = self._near(last, part)
            return None if _is_refused(last) else (self._load_of(last), last)

        constants = region.lower * region.fixed
        fixed_share = fixed_load = 0.0
        if constants.any():
            fixed_share, fixed_load = region.fund.invested(constants), self._load(constants)
        # The fixed holdings alone are the search's lower end, if they fit.
        fixed_fit = fixed_load < 1 and fixed_share < region.budget
        known = (fixed_share, fixed_load) if fixed_fit else (min(fixed_share, 0.0), 0.0)
        found = largest_that_fits(load_at, region.budget, region.budget, known)
        return None if found is None else self._checked(found)

    def _near(self, last: Portfolio | None, region: Region) -> Portfolio:
        """The optimum in a region that differs from the `last` portfolio's in its budget or its hedge."""
        if last is None:
            return self.solve(region)
        weights = region.scaled(last.weights.to_numpy())
        # Unless some limit binds that a smaller portfolio would meet differently, the best one only shrinks.
        is_held_back = any(level.binds and level.limit.measure in ("weight", "risk", "beta") for level in last.levels)
        only_shrinks = region.is_long_only and not (region.counts_trades or is_held_back or region.fixed.any())
        is_near = region.fund.book is not None or abs(region.budget / last.invested - 1) < SMALL_CUT
        if is_near and self.how.polishes and not only_shrinks:
            problem = Problem(self.risk.with_tail_of(weights), region, self.objective.near(weights))
            weights = refine(problem, weights).weights
        found = measured(self.risk, weights, region, last.evolution)
        if region.start is not None or ((only_shrinks or is_near) and not found.broken):
            return found
        try:
            return self.solve(region)
        except InfeasibleError:
            return found

    def _load(self, weights: Floats) -> float:
        """The share of the CVaR budget that these weights use."""
        return self.region.mandate.cvar_used(weights, self.risk) / self.most_cvar

    def _load_of(self, found: Portfolio) -> float:
        return self._load(found.weights.to_numpy())

    def _checked(self, found: Portfolio) -> Portfolio:
        """With its level against the budget too."""
        return replace(measured(self.risk, found.weights.to_numpy(), self.region, found.evolution), status=found.status)


def _is_refused(found: Portfolio) -> bool:
    return found.status == "exceeds_limits"
