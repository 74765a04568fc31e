"""The limits on several stocks at once, made linear around a portfolio."""

from typing import NamedTuple

import numpy as np

from cvarport.mandates.mandate import Mandate
from cvarport.numerics.arrays import Floats
from cvarport.risk.closed_form import ClosedFormRisk


class Tangents(NamedTuple):
    """For each bound: how far the portfolio passes it, and the gradient of that by the weights."""

    gradients: Floats
    excess: Floats
    bounds: Floats


def tangents_at(weights: Floats, mandate: Mandate, risk: ClosedFormRisk) -> Tangents:
    """`risk` is the one that the limits hold on."""
    terms = mandate.terms
    rows, bounds = mandate.weight_rows
    parts = [Tangents(rows, rows @ weights - bounds, bounds)]
    if mandate.limits_shares and weights.any():
        rows, bounds = mandate.share_rows
        parts.append(Tangents(rows @ risk.share_jacobian(weights), rows @ risk.risk_shares(weights) - bounds, bounds))
    elif mandate.limits_shares:
        rows, bounds = mandate.share_rows
        parts.append(Tangents(0 * rows, -bounds, bounds))
    if terms.tracking:
        excess = terms.tracking.excess(weights[None])
        parts.append(Tangents(terms.tracking.gradient(weights)[None], excess, np.array([terms.tracking.most])))
    if terms.most_cvar:
        cvar, gradient = max(
            (one.cvar_and_gradient(weights) for one in (risk, mandate.fund.yardstick)), key=lambda pair: pair[0]
        )
        parts.append(Tangents(gradient[None], np.array([cvar - terms.most_cvar]), np.array([terms.most_cvar])))
    return Tangents(*map(np.concatenate, zip(*parts, strict=True)))


def turnover_bounds(mandate: Mandate, planned: float) -> list[tuple[float, float]]:
    """Each a and b of ``buys + sells + a × (what is invested) ≤ b``, for weights that invest about `planned`."""
    if mandate.terms.most_turnover is None:
        return []
    most, flow, now = 2 * mandate.terms.most_turnover, mandate.fund.flow, mandate.fund.invested(mandate.current)
    if flow * (planned - now) <= 0:
        return [(0.0, most)]
    # A flow excuses only as much trading as invests it, or raises it.
    return [(0.0, most + abs(flow)), (-np.sign(flow), most - np.sign(flow) * now)]
