"""The three portfolios."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from cvarport.allocation.check import Breach, breaches, worst_of_each
from cvarport.allocation.conflicts import require_possible
from cvarport.allocation.landscapes import Elliptical, Landscape, Sampled
from cvarport.allocation.mandate import Mandate, build_mandate
from cvarport.allocation.problem import Goal, Problem
from cvarport.allocation.refinement import refine
from cvarport.allocation.search import search
from cvarport.allocation.settings import Limits
from cvarport.arrays import Floats
from cvarport.errors import DataError, InfeasibleError, NumericalError
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.risk.model import RiskModel
from cvarport.risk.scenario import ScenarioRisk

Status = Literal["ok", "nearest_feasible", "exceeds_limits"]
PORTFOLIOS = ("equal_weight", "min_cvar", "min_concentration")
KAPPA_ROUNDS = 20


@dataclass(frozen=True, eq=False)
class Portfolio:
    """Weights, with the CVaR, risk shares and broken limits on the risk model that they were chosen by."""

    weights: pd.Series
    risk_shares: pd.Series
    cvar: float
    status: Status
    breaches: tuple[Breach, ...]


def allocate(risk: RiskModel, limits: Mandate | Limits | None = None, seed: int = 0) -> dict[str, Portfolio]:
    """``equal_weight``, ``min_cvar`` and ``min_concentration``. The first is a reference and obeys no limit."""
    if isinstance(limits, Limits) and limits.counts_trades:
        raise DataError("A turnover limit or a cost weight needs holdings: pass them to compare().")
    mandate = limits if isinstance(limits, Mandate) else build_mandate(risk.tickers, limits)
    least = min_cvar(risk, mandate, seed)
    if least.status == "ok":
        spread = _improve(risk, mandate, "concentration", seed, least)
    else:
        # The paper's own definition, which has no cap.
        free = _improve(risk, mandate.without_share_limits(), "concentration", seed, least)
        spread = _nearest(risk, mandate, free.weights.to_numpy())
    equal = describe(risk, mandate, np.full(len(risk.tickers), 1 / len(risk.tickers)))
    return dict(zip(PORTFOLIOS, (equal, least, spread), strict=True))


def min_cvar(risk: RiskModel, mandate: Mandate, seed: int = 0) -> Portfolio:
    """The least CVaR within the mandate. Raises `InfeasibleError` unless the mandate allows the nearest instead."""
    if mandate.tickers != risk.tickers:
        raise DataError("The mandate and the risk model must have the same tickers in the same order.")
    try:
        witness = require_possible(mandate)
    except InfeasibleError:
        if not (mandate.nearest_feasible and mandate.share_rows[1].size):
            raise
        return least_excess(risk, mandate, seed)
    best = describe(risk, mandate, _search(risk, mandate, "cvar", seed, witness))
    if best.breaches and mandate.share_rows[1].size:
        # A search for the least excess either finds a way in, or is the best account of why there is none.
        best = least_excess(risk, mandate, seed)
        best = best if best.breaches else _improve(risk, mandate, "cvar", seed, best)
    if best.breaches and not (best.status == "nearest_feasible" and mandate.nearest_feasible):
        raise _none_found(best, mandate)
    return best


def least_excess(risk: RiskModel, mandate: Mandate, seed: int = 0) -> Portfolio:
    """Within the weight limits, the portfolio whose worst risk-share limit is exceeded least."""
    weights = _search(risk, mandate, "excess", seed, require_possible(mandate.without_share_limits()))
    return _nearest(risk, mandate, weights)


def describe(risk: RiskModel, mandate: Mandate, weights: Floats) -> Portfolio:
    contributions = risk.contributions(weights)
    cvar = float(contributions.sum())
    if not cvar > 0:
        raise NumericalError("the expected return exceeds the tail loss, so there is no CVaR to share out")
    broken = tuple(breaches(weights, contributions / cvar, mandate))
    labelled = (pd.Series(weights, risk.tickers), pd.Series(contributions / cvar + 0.0, risk.tickers))
    return Portfolio(*labelled, cvar, "exceeds_limits" if broken else "ok", broken)


def _nearest(risk: RiskModel, mandate: Mandate, weights: Floats) -> Portfolio:
    portfolio = describe(risk, mandate, weights)
    if not all(breach.on_risk_share for breach in portfolio.breaches):
        raise _none_found(portfolio, mandate)
    return replace(portfolio, status="nearest_feasible") if portfolio.breaches else portfolio


def _improve(risk: RiskModel, mandate: Mandate, goal: Goal, seed: int, feasible: Portfolio) -> Portfolio:
    """Search from a portfolio that meets the limits, which stands if they leave no room around it."""
    found = describe(risk, mandate, _search(risk, mandate, goal, seed, feasible.weights.to_numpy()))
    return feasible if found.breaches else found


def _none_found(closest: Portfolio, mandate: Mandate) -> InfeasibleError:
    broken = {breach.limit for breach in closest.breaches}
    weights = closest.weights.to_numpy()
    binding = [
        limit.label
        for limit in mandate.limits
        if limit.measure == "weight"
        and limit.label not in broken
        and np.any(abs(limit.rows @ weights - limit.bounds) < 1e-6)
    ]
    if np.count_nonzero(weights) == mandate.max_holdings:
        binding.append(f"--max-holdings {mandate.max_holdings}")
    return InfeasibleError(
        "The limits cannot be met (none found, though not proved impossible). The closest portfolio breaks "
        + worst_of_each(list(closest.breaches))
        + (f". It is held back by {'; '.join(binding)}" if binding else "")
        + (
            ". Loosen one of these."
            if mandate.nearest_feasible
            else ". Loosen one of these, or pass --nearest-feasible."
        )
    )


def _search(risk: RiskModel, mandate: Mandate, goal: Goal, seed: int, hint: Floats | None) -> Floats:
    hints = [weights for weights in (hint, mandate.current if mandate.counts_trades else None) if weights is not None]
    problem = Problem(_landscape(risk, np.full(len(risk.tickers), 1 / len(risk.tickers))), mandate, goal)
    weights = search(problem, [hint / hint.sum() for hint in hints if hint.any()], np.random.default_rng(seed)).weights
    if isinstance(risk, ClosedFormRisk) and (risk.mean.any() or mandate.cost):
        # With a mean or costs the answer depends on κ, and κ on the answer, so they are settled in turn.
        for _ in range(KAPPA_ROUNDS):
            last, weights = weights, refine(replace(problem, landscape=_landscape(risk, weights)), weights).weights
            if np.abs(weights - last).max() < 1e-8:
                break
    return weights


def _landscape(risk: RiskModel, weights: Floats) -> Landscape:
    if isinstance(risk, ClosedFormRisk):
        return Elliptical(risk.mean, risk.covariance, risk.tail(weights).kappa)
    assert isinstance(risk, ScenarioRisk)
    return Sampled(-risk.returns, (1 - risk.confidence) * len(risk.returns))
