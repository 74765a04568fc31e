"""Which limits conflict, and what value of each would do."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from cvarport.allocation.conflicts.closest import Closest, priced_by_cost
from cvarport.allocation.conflicts.proofs import require_possible
from cvarport.allocation.portfolios import min_cvar
from cvarport.allocation.region import Region
from cvarport.allocation.searches.search import Search
from cvarport.errors import InfeasibleError
from cvarport.mandates.limit import Level, Limit, Measured
from cvarport.mandates.mandate import Mandate
from cvarport.market.tickers import name_some
from cvarport.numerics.arrays import Floats
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.risk.model import Risk

# The figures here are judgements, which trade the time to explain a conflict against how tight the advice is.
# Shares of a bound to add to the least value that would do, until a trial succeeds.
MARGINS = (0.005, 0.02, 0.06, 0.2)
# A limit with more room than this share of its bound, at the closest portfolio, is tried last as a culprit.
NEAR_BOUND = 0.02
# A remedy is sought for this many of the limits at odds, as each takes several searches.
MOST_REMEDIES = 6
# A floor that would have to be this low is advised to be left out.
NO_FLOOR = 1e-5

# Each limit as it should be, or None if it should go.
Remedy = dict[Limit, Limit | None]


@dataclass(frozen=True)
class Conflict:
    """Limits that cannot all be met, and the advice on them.

    No one of the `limits` can be left out of it. Each of the `remedies` was tried, and lets all limits hold.

    `frozen` names holdings that cannot be traded, if the limits could be met but for them.
    """

    limits: tuple[Limit, ...]
    proof: str
    remedies: tuple[Remedy, ...]
    frozen: tuple[str, ...] = ()

    def __str__(self) -> str:
        subject = "These limits conflict" if len(self.limits) > 1 else "This limit cannot be met"
        named = "; ".join(map(str, self.limits))
        verdict = self.proof or f"{subject} (none found, though not proved impossible): {named}."
        return " ".join(filter(None, [verdict, self.cause, self.advice]))

    @property
    def cause(self) -> str:
        return f"The cause is {name_some(self.frozen)}, which cannot be traded." if self.frozen else ""

    @property
    def advice(self) -> str:
        changes = "; or ".join(map(_advice, self.remedies))
        return f"What would do: {changes}." if changes else ""


def _advice(remedy: Remedy) -> str:
    changes = []
    for old, new in remedy.items():
        if new is None:
            changes.append(f"leaving out {old}")
        else:
            changes.append(new.as_typed)
    return " with ".join(changes)


def explained(error: InfeasibleError, risk: Risk, mandate: Mandate, how: Search) -> InfeasibleError:
    """The error, with the limits at odds and changes that were tried and succeed. It takes several searches."""

    def succeeds(changed: Mandate) -> bool:
        try:
            min_cvar(risk, Region.of(changed), how)
        except InfeasibleError:
            return False
        return True

    region = Region.of(mandate)
    strict = region.without_share_limits() if mandate.nearest_feasible else region
    message = str(find_conflict(strict, risk, region.equal_weights, succeeds) or error)
    if strict.limits_shares and succeeds(replace(mandate, nearest_feasible=True)):
        message += " --nearest-feasible would come as near as it can to the limits on risk shares."
    return InfeasibleError(message)


def find_conflict(
    region: Region,
    own: Risk,
    start: Floats,
    succeeds: Callable[[Mandate], bool] | None = None,
    coarseness: float = 0.0,
) -> Conflict | None:
    """The limits at odds, with remedies.

    None if the limits seem to allow a portfolio after all, with as much invested as the region asks.

    `succeeds` tries a remedy as the user would. `coarseness` is the weight by which whole shares may miss a target.
    """
    mandate = region.mandate
    risk = mandate.risk_for_limits(own).surrogate()
    if not isinstance(risk, ClosedFormRisk):
        return None
    trials = _Trials(region, risk, start)
    closest = trials.closest(mandate.limits)
    if not trials.broken(mandate.limits, closest):
        return None
    trials = replace(trials, start=closest)
    limits = trials.smallest_conflict()

    def verified(moved: Sequence[Limit]) -> Remedy | None:
        for remedy in trials.remedies(moved, coarseness):
            if succeeds is None or succeeds(mandate.changing(remedy)):
                return remedy
        return None

    remedies = list(filter(None, (verified([limit]) for limit in limits[:MOST_REMEDIES])))
    if not remedies:
        # There is another conflict besides, so no one change is enough.
        culprits = [*limits, *(level.limit for level in trials.broken(mandate.limits, closest))]
        joint_remedy = verified(list(dict.fromkeys(culprits)))
        if joint_remedy:
            remedies.append(joint_remedy)
    return Conflict(limits, _proof(region.with_only(*limits)), tuple(remedies), trials.frozen_cause(limits))


def _proof(region: Region) -> str:
    try:
        require_possible(region)
    except InfeasibleError as error:
        return str(error)
    return ""


@dataclass(frozen=True, eq=False)
class _Trials:
    """Tries subsets of the limits, to see which can be met together.

    In these, the rules for orders are limits like any other. If it `thaws`, any holding can be closed.
    """

    region: Region
    risk: ClosedFormRisk
    start: Floats
    thaws: bool = False
    _known: dict[frozenset[Limit], Closest] = field(default_factory=dict, init=False)

    def closest(self, kept: Sequence[Limit], moved: Sequence[Limit] = ()) -> Floats:
        """Weights within the `kept` limits if possible, and past the `moved` ones by as little as they can be."""
        key = frozenset(kept)
        if key not in self._known:
            wish = self._region_of(kept)
            unlimited = priced_by_cost(wish.with_only())
            invested = np.clip(wish.fund.invested(self.start), wish.least_invested, wish.budget)
            inside = unlimited.investing(float(invested))
            proportions = self.start if self.start.any() else wish.equal_weights
            start = inside.scaled(np.clip(proportions, *inside.box))
            self._known[key] = Closest(unlimited, self.risk, start).meeting(wish)
        found = self._known[key]
        return found.meeting(self._region_of(moved)).weights if moved else found.weights

    def _region_of(self, limits: Sequence[Limit]) -> Region:
        mandate = replace(self.region.mandate, limits=tuple(limits), headroom=0.0)
        region = Region.of(mandate).investing(self.region.budget, self.region.least_invested)
        if not self.thaws:
            return region
        is_thawed = ~region.fund.is_tradable
        lower = np.where(is_thawed, np.minimum(region.lower, 0.0), region.lower)
        return replace(region, lower=lower, upper=np.where(is_thawed, np.maximum(region.upper, 0.0), region.upper))

    def broken(self, limits: Sequence[Limit], weights: Floats) -> list[Level]:
        return [level for level in self._levels(limits, weights) if level.is_breached]

    def _levels(self, limits: Sequence[Limit], weights: Floats) -> list[Level]:
        """A frozen holding's risk share is never sought, so it is no part of a conflict."""
        mandate = self.region.mandate
        held = Measured(mandate.fund, self.risk, weights, mandate.fund.value_or_one)
        levels = (level for limit in limits for level in limit.levels(held))
        return [level for level in levels if not (level.limit.measure == "risk_share" and mandate.is_of_frozen(level))]

    def are_at_odds(self, limits: Sequence[Limit]) -> bool:
        return bool(self.broken(limits, self.closest(limits)))

    def smallest_conflict(self) -> tuple[Limit, ...]:
        """One that cannot be met alone, if there is one. Otherwise each is dropped if the rest still conflict."""
        every = self.region.mandate.limits
        levels = self._levels(every, self.start)
        for limit in dict.fromkeys(level.limit for level in levels if level.is_breached):
            if self.are_at_odds([limit]):
                return (limit,)
        near = {level.limit for level in levels if level.headroom <= NEAR_BOUND * abs(level.bound) + 1e-4}
        core = [limit for limit in every if limit in near]
        if len(core) < len(every) and not self.are_at_odds(core):
            core = list(every)
        for limit in list(core):
            fewer = [other for other in core if other != limit]
            if fewer and self.are_at_odds(fewer):
                core = fewer
        return tuple(core)

    def frozen_cause(self, limits: Sequence[Limit]) -> tuple[str, ...]:
        """The holdings that cannot be traded, if they break these limits themselves or keep the others from them."""
        fund = self.region.fund
        is_stuck = ~fund.is_tradable & (fund.current != 0)
        if not is_stuck.any():
            return ()
        broken = self.broken(limits, self.closest(limits))
        in_breach = [level.subject for level in broken if level.stock is not None and is_stuck[level.stock]]
        if in_breach or replace(self, thaws=True).are_at_odds(limits):
            return tuple(dict.fromkeys(in_breach))
        return tuple(compress(fund.tickers, is_stuck))

    def remedies(self, moved: Sequence[Limit], coarseness: float) -> list[Remedy]:
        """The least change to the `moved` limits that lets the others hold, with ever wider margins."""
        kept = [limit for limit in self.region.mandate.limits if limit not in moved]
        if self.are_at_odds(kept):
            return []
        weights = self.closest(kept, [limit for limit in moved if limit.is_adjustable])
        passed = dict.fromkeys(level.limit for level in self.broken(moved, weights))
        loosened = {limit: self._loosened_for(limit, weights) for limit in passed if limit.is_adjustable}

        def with_margin(margin: float) -> Remedy:
            """A limit that cannot be moved is left out."""
            remedy: Remedy = dict.fromkeys(passed)
            for old, new in loosened.items():
                remedy[old] = _rounded(old, new, margin, coarseness)
            return remedy

        return [with_margin(margin) for margin in MARGINS]

    def _loosened_for(self, limit: Limit, weights: Floats) -> Limit:
        """The limit, loosened just enough for these weights.

        It is found by bisection on the limit's own levels, whose units need not be the bound's.
        """
        too_little, enough = 0.0, max(abs(limit.bound), 0.01)
        for _ in range(50):
            if not self.broken([limit.loosened(enough)], weights):
                break
            too_little, enough = enough, 2 * enough
        for _ in range(20):
            middle = (too_little + enough) / 2
            if self.broken([limit.loosened(middle)], weights):
                too_little = middle
            else:
                enough = middle
        return limit.loosened(enough)


def _rounded(old: Limit, limit: Limit, margin: float, coarseness: float) -> Limit | None:
    """The limit with a margin, to three figures on the loose side. A floor of nothing is no limit."""
    if limit.measure == "count":
        return replace(limit, bound=math.ceil((1 + margin - MARGINS[0]) * round(limit.bound)))
    for_whole_shares = 0.0 if limit.measure == "risk" else coarseness
    bound = limit.loosened(margin * abs(limit.bound) + for_whole_shares).bound
    if limit.is_floor and bound <= NO_FLOOR < old.bound:
        return None
    unit = 10.0 ** (math.floor(math.log10(abs(bound) or 1.0)) - 2)
    units = math.floor(bound / unit) if limit.is_floor else math.ceil(bound / unit)
    return replace(limit, bound=round(units * unit, 12))
