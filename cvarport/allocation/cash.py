"""Meeting a CVaR budget, on the model's own figure and on the yardstick, by holding cash."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cvarport.allocation.measure import Portfolio, measure
from cvarport.allocation.objectives import Objective
from cvarport.allocation.problem import Problem
from cvarport.allocation.refinement import refine
from cvarport.allocation.search import search
from cvarport.errors import InfeasibleError
from cvarport.mandates.check import levels
from cvarport.mandates.mandate import Mandate
from cvarport.numerics.arrays import Floats
from cvarport.risk.model import RiskModel
from cvarport.settings import percent

ROUNDS = 12
MOST_REFUSALS = 3
# A change this small in the share invested needs a refinement, not a new search.
SMALL_CUT = 0.03
# The share of the budget that is aimed at, and the least that counts as having used it.
AIM = 1 - 1e-7
USED_UP = 1 - 1e-5


def with_least_cash(
    solve: Callable[[Mandate], Portfolio], objective: Objective, risk: RiskModel, mandate: Mandate
) -> Portfolio:
    """`solve` invests a mandate's whole budget as well as it can. That budget is cut until the CVaR fits."""
    budget = mandate.cvar_budget
    if budget is None:
        return solve(mandate)
    most = mandate.budget
    if mandate.current is not None and mandate.max_turnover is not None:
        most = min(most, mandate.current.sum() + mandate.forced_cash + mandate.max_turnover)
    plain = replace(mandate, cvar_budget=None, budget=most)
    found = solve(plain)
    scalable = not (mandate.counts_trades or _is_held_back(found, plain))
    best = None
    before = (0.0, 0.0)
    # Too little in stocks may break another limit, such as a floor.
    too_little, refusals = 0.0, []
    for _ in range(ROUNDS):
        invested, used = float(found.weights.sum()), budget.used(risk, found.weights.to_numpy())
        if used <= budget.most:
            best = found
            if used >= USED_UP * budget.most or invested >= most - 1e-9:
                break
        if invested == before[0] or (slope := (used - before[1]) / (invested - before[0])) <= 0:
            slope = used / invested
        wanted = min(invested + (AIM * budget.most - used) / slope, most)
        if wanted <= too_little:
            wanted = (too_little + invested) / 2
        plain = replace(plain, budget=wanted)
        scaled = measure(risk, plain.invested(found.weights.to_numpy()), plain)
        is_near = not scalable and abs(wanted / invested - 1) < SMALL_CUT
        if is_near:
            start = scaled.weights.to_numpy()
            problem = Problem(risk.with_tail_of(start), plain, objective.near(start))
            scaled = measure(risk, refine(problem, start).weights, plain)
        try:
            found = scaled if (scalable or is_near) and not scaled.breaches else solve(plain)
            before = (invested, used)
        except InfeasibleError as error:
            too_little = wanted
            refusals.append(f"needs about {1 - wanted:.1%} in cash, which the other limits do not allow. {error}")
            if len(refusals) == MOST_REFUSALS:
                break
    if best is None:
        reason = refusals[0] if refusals else "cannot be met (none found) with any amount of cash."
        raise InfeasibleError(f"--max-cvar {percent(budget.most)} {reason}")
    return best


def _is_held_back(portfolio: Portfolio, mandate: Mandate) -> bool:
    """Whether any limit binds that a smaller portfolio would meet differently."""
    found = levels(portfolio.weights.to_numpy(), portfolio.risk_shares.to_numpy(), mandate)
    return any(one.headroom < 1e-5 for one in found if one.measure in ("weight", "risk"))


def with_best_cash(objective: Objective, risk: RiskModel, mandate: Mandate, least: Floats, seed: int) -> Floats:
    """The objective's optimum over stocks and cash together. `least` is the least-CVaR portfolio within the budget.

    The search holds one CVaR, with its tail fixed, under a ceiling. That ceiling is moved until the true figures fit.
    """
    budget = mandate.cvar_budget
    assert budget
    fixed_tail = risk.with_tail_of(least)

    def under_ceiling(weights: Floats) -> Mandate:
        ceiling = fixed_tail.cvar(weights) * AIM * budget.most / budget.used(risk, weights)
        return replace(mandate, budget=float(least.sum()), cvar_budget=None, ceiling=ceiling)

    weights = search(fixed_tail, under_ceiling(least), objective, seed, least)
    best = least
    for _ in range(ROUNDS):
        used = budget.used(risk, weights)
        if used <= budget.most:
            is_settled = used >= USED_UP * budget.most or np.allclose(weights, best, atol=1e-7)
            best = weights
            if is_settled:
                break
        limited = under_ceiling(weights)
        assert limited.ceiling
        # On scenarios the search's CVaR is smoothed, and so a little high.
        slack = fixed_tail.among(np.arange(weights.size), weights).cvar_and_gradient(weights)[0] / fixed_tail.cvar(
            weights
        )
        limited = replace(limited, ceiling=limited.ceiling * slack)
        weights = refine(
            Problem(fixed_tail, limited, objective.near(weights)), weights * min(1.0, AIM * budget.most / used)
        ).weights
    return best


def along_ceilings(
    objective: Objective, risk: RiskModel, mandate: Mandate, least: Floats, seed: int, count: int
) -> list[Floats]:
    """The objective's optimum at rising CVaRs, up to one that no longer binds. Those out of reach are left out.

    Only the last is searched for; the others are refined from it and from `least`, the least-CVaR portfolio.
    """
    fixed_tail = risk.with_tail_of(least)
    free = replace(mandate, budget=float(least.sum()), cvar_budget=None, ceiling=1.0)
    boldest = search(fixed_tail, free, objective, seed, least)
    found = []
    for ceiling in np.linspace(
        min(fixed_tail.cvar(least), fixed_tail.cvar(boldest) / 2), fixed_tail.cvar(boldest), count
    )[:-1]:
        problem = Problem(fixed_tail, replace(free, ceiling=float(ceiling)), objective)
        found.append(min(refine(problem, start) for start in (least, boldest)))
    found.append(Problem(fixed_tail, free, objective).candidate(boldest))
    feasible = [candidate for candidate in found if candidate.feasible]
    # Under a cap on risk shares a refinement may stop at a local optimum, no better than the last.
    scores = np.array([candidate.score.objective for candidate in feasible])
    gains = -np.diff(np.minimum.accumulate(scores), prepend=np.inf)
    return [candidate.weights for candidate, gain in zip(feasible, gains, strict=True) if gain > 1e-8]
