"""Meeting a CVaR budget by selling futures, with every dollar left in stocks."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import optimize

from cvarport.allocation.measure import Portfolio, measured
from cvarport.allocation.objectives import LeastCVaR, Objective
from cvarport.allocation.problem import Problem
from cvarport.allocation.refinement import refine
from cvarport.mandates.mandate import Mandate
from cvarport.numerics.arrays import Floats
from cvarport.risk.model import Risk

# Of the whole hedge.
PRECISION = 2e-5


def with_least_hedge(
    solve: Callable[[Mandate], Portfolio], objective: Objective, risk: Risk, mandate: Mandate
) -> Portfolio | None:
    """None if no hedge is enough by itself. `solve` invests a mandate's whole budget as well as it can.

    Several hedges keep the proportions that leave the least risk. With a book, each is in whole contracts.
    """
    budget, plain = mandate.terms.most_cvar, mandate.without_cvar_budget()
    assert budget

    def checked(found: Portfolio) -> Portfolio:
        whole = measured(risk, found.weights.to_numpy(), mandate, found.evolution)
        return replace(whole, status=found.status) if len(whole.broken) == len(found.broken) else whole

    def fits(found: Portfolio) -> bool:
        return found.status != "exceeds_limits"

    is_hedge = mandate.fund.is_hedge
    unhedged = checked(solve(replace(plain, hedged_at=np.zeros(is_hedge.size))))
    if fits(unhedged):
        return unhedged
    start = unhedged.weights.to_numpy()
    steady = risk.with_tail_of(start)
    problem = Problem(steady, plain, LeastCVaR())
    if not problem.candidate(start).feasible:
        # Stocks that may not be traded pass the cap by themselves, and any hedge would seem to make that worse.
        problem = replace(problem, mandate=plain.without_share_limits())
    safest = refine(problem, start).weights

    def near(hedges: Floats) -> Portfolio:
        part = replace(plain, hedged_at=hedges)
        weights = refine(Problem(steady, part, objective.near(start)), np.where(is_hedge, hedges, start)).weights
        return measured(risk, weights, mandate, unhedged.evolution)

    tried: dict[float, Portfolio] = {}

    def excess(share: float) -> float:
        tried[share] = found = tried.get(share) or near(start + share * (safest - start))
        return mandate.cvar_used(found.weights.to_numpy(), risk) - budget

    # A hedge changes the tail, so the least CVaR may come short of the hedge that leaves the least variance.
    enough = next((share for share in (0.5, 0.8, 1.0) if excess(share) <= 0), None)
    if enough is None:
        return None
    if excess(0.0) > 0:
        optimize.brentq(excess, 0.0, enough, xtol=PRECISION, maxiter=20, disp=False)
    least = next((tried[share] for share in sorted(tried) if fits(tried[share])), None)
    book = mandate.fund.book
    if least is None or book is None:
        return least
    contract = np.where(is_hedge, book.prices / book.value, 1.0)
    whole = near(np.floor(least.weights.to_numpy() / contract + 1e-6) * contract)
    return whole if fits(whole) else least
