"""Which limits conflict, and what value of each would do."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cvarport.allocation.closest import Closest, Demand
from cvarport.allocation.linear import LEAST_INVESTED
from cvarport.errors import InfeasibleError
from cvarport.mandates.conflicts import require_possible
from cvarport.mandates.limit import Level, Limit, Measured
from cvarport.mandates.mandate import Mandate
from cvarport.market.tickers import name_some
from cvarport.numerics.arrays import Floats
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.risk.model import Risk

# Shares of a bound to add to the least value that would do, until a trial succeeds.
MARGINS = (0.005, 0.02, 0.06, 0.2)
# A limit with more room than this share of its bound, at the closest portfolio, is tried last as a culprit.
NEAR = 0.02
KEPT = 1e4
ROUGH = 1e-3
MOST_REMEDIES = 6

# Each limit as it should be, or None if it should go.
Remedy = dict[Limit, Limit | None]


@dataclass(frozen=True)
class Conflict:
    """No one of the `limits` can be left out of it. Each of the `remedies` was tried, and lets all limits hold."""

    limits: tuple[Limit, ...]
    proof: str
    remedies: tuple[Remedy, ...]

    def __str__(self) -> str:
        subject = "These limits conflict" if len(self.limits) > 1 else "This limit cannot be met"
        named = "; ".join(map(str, self.limits))
        verdict = self.proof or f"{subject} (none found, though not proved impossible): {named}."
        return f"{verdict} {self.advice}".strip()

    @property
    def advice(self) -> str:
        changes = "; or ".join(" with ".join(map(_advice, one.items())) for one in self.remedies)
        return f"What would do: {changes}." if changes else ""


def _advice(change: tuple[Limit, Limit | None]) -> str:
    old, new = change
    return f"leaving out {old}" if new is None else new.as_typed


def find_conflict(
    mandate: Mandate,
    own: Risk,
    start: Floats,
    succeeds: Callable[[Mandate], bool] | None = None,
    least_invested: float | None = None,
    coarseness: float = 0.0,
) -> Conflict | None:
    """None if the limits seem to allow a portfolio after all.

    `succeeds` tries a remedy as the user would. `coarseness` is the weight by which whole shares may miss a target.
    """
    risk = mandate.risk_for_limits(own).surrogate()
    if not isinstance(risk, ClosedFormRisk):
        return None
    if least_invested is None:
        least_invested = LEAST_INVESTED * mandate.budget if mandate.terms.most_cvar else mandate.budget
    trials = _Trials(mandate, risk, (least_invested, mandate.budget), start)
    closest = trials.closest(mandate.limits)
    if closest is not None and not trials.broken(mandate.limits, closest):
        return None
    trials = replace(trials, start=start if closest is None else closest)
    limits = trials.smallest_conflict()

    def verified(moved: Sequence[Limit]) -> Remedy | None:
        for remedy in trials.remedies(moved, coarseness):
            if succeeds is None or succeeds(mandate.changing(remedy)):
                return remedy
        return None

    remedies = list(filter(None, (verified([limit]) for limit in limits[:MOST_REMEDIES])))
    if not remedies:
        # There is another conflict besides, so no one change is enough.
        culprits = [*limits, *(level.limit for level in trials.broken(mandate.limits, trials.start))]
        remedies = list(filter(None, [verified(list(dict.fromkeys(culprits)))]))
    proof = _proof(replace(mandate, limits=limits), least_invested)
    stuck = [
        one.subject
        for one in trials.broken(limits, trials.start)
        if one.stock is not None and not mandate.fund.is_tradable[one.stock]
    ]
    if stuck and len(limits) == 1 and not proof:
        proof = f"{limits[0]} cannot be met, as {name_some(stuck)} cannot be traded."
    return Conflict(limits, proof, tuple(remedies))


def _proof(mandate: Mandate, least_invested: float) -> str:
    """Proofs take the whole budget to be invested, unless there is a CVaR budget."""
    try:
        if least_invested >= mandate.budget or mandate.terms.most_cvar:
            require_possible(mandate)
    except InfeasibleError as error:
        return str(error)
    return ""


@dataclass(frozen=True, eq=False)
class _Trials:
    mandate: Mandate
    risk: ClosedFormRisk
    invested: tuple[float, float]
    start: Floats

    def closest(self, kept: Sequence[Limit], moved: Sequence[Limit] = ()) -> Floats | None:
        """Within the `kept` limits if possible, and past the `moved` ones by as little as it can."""
        demands = [
            Demand(replace(self.mandate, limits=tuple(kept)), KEPT, KEPT),
            Demand(replace(self.mandate, limits=tuple(moved)), 0.0, 1.0),
        ]
        price, weights = Closest(demands, self.risk, self.invested, precision=ROUGH).starting_from(self.start)
        return weights if np.isfinite(price) else None

    def broken(self, limits: Sequence[Limit], weights: Floats) -> list[Level]:
        return [level for level in self._levels(limits, weights) if level.is_breached]

    def _levels(self, limits: Sequence[Limit], weights: Floats) -> list[Level]:
        held = Measured(self.mandate.fund, self.risk, weights, self.mandate.fund.value or 1.0)
        return [level for limit in limits for level in limit.levels(held)]

    def are_at_odds(self, limits: Sequence[Limit]) -> bool:
        weights = self.closest(limits)
        return weights is None or bool(self.broken(limits, weights))

    def smallest_conflict(self) -> tuple[Limit, ...]:
        """One that cannot be met alone, if there is one. Otherwise each is dropped if the rest still conflict."""
        levels = self._levels(self.mandate.limits, self.start)
        for limit in dict.fromkeys(level.limit for level in levels if level.is_breached):
            if self.are_at_odds([limit]):
                return (limit,)
        near = {level.limit for level in levels if level.headroom <= NEAR * abs(level.bound) + 1e-4}
        core = [limit for limit in self.mandate.limits if limit in near]
        if len(core) < len(self.mandate.limits) and not self.are_at_odds(core):
            core = list(self.mandate.limits)
        for limit in list(core):
            fewer = [other for other in core if other != limit]
            if fewer and self.are_at_odds(fewer):
                core = fewer
        return tuple(core)

    def remedies(self, moved: Sequence[Limit], coarseness: float) -> list[Remedy]:
        """The least that lets the other limits hold, with ever wider margins."""
        kept = [limit for limit in self.mandate.limits if limit not in moved]
        weights = self.closest(kept, [limit for limit in moved if limit.is_adjustable])
        if weights is None or self.broken(kept, weights):
            return []
        passed = dict.fromkeys(level.limit for level in self.broken(moved, weights))
        least = {limit: self._admitting(limit, weights) if limit.is_adjustable else None for limit in passed}
        return [{old: new and _rounded(new, margin, coarseness) for old, new in least.items()} for margin in MARGINS]

    def _admitting(self, limit: Limit, weights: Floats) -> Limit:
        """By bisection on the limit's own levels, whose units need not be the bound's."""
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


def _rounded(limit: Limit, margin: float, coarseness: float) -> Limit | None:
    """To three figures, on the loose side. A floor of nothing is no limit."""
    if limit.measure == "count":
        return replace(limit, bound=math.ceil((1 + margin - MARGINS[0]) * round(limit.bound)))
    bound = limit.loosened(margin * abs(limit.bound) + (0.0 if limit.measure == "risk" else coarseness)).bound
    if limit.is_floor and bound <= 0 < limit.bound:
        return None
    unit = 10.0 ** (math.floor(math.log10(abs(bound) or 1.0)) - 2)
    return replace(limit, bound=round((math.floor if limit.is_floor else math.ceil)(bound / unit) * unit, 12))
