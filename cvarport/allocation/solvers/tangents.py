"""The curved limits, made linear around a portfolio; and how far a portfolio falls short of a wish."""

from typing import NamedTuple

import numpy as np

from cvarport.allocation.region import Region
from cvarport.allocation.solvers.linear import rows_of, unit_of
from cvarport.numerics.arrays import Floats
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.risk.model import Risk


class Tangents(NamedTuple):
    """For each bound: the gradient of its figure by the weights, how far the portfolio passes it, and in what unit."""

    gradients: Floats
    excess: Floats
    units: Floats


def tangents_at(weights: Floats, region: Region, risk: ClosedFormRisk) -> Tangents:
    """The bounds on risk shares, tracking error and CVaR, made linear at these weights.

    `risk` is the one that the limits hold on.
    """
    terms = region.terms
    rows, bounds = region.share_rows
    parts = [Tangents(0 * rows, -bounds, unit_of(bounds))]
    if bounds.size and weights.any():
        excess: Floats = rows @ risk.risk_shares(weights) - bounds
        parts = [Tangents(rows @ risk.share_jacobian(weights), excess, unit_of(bounds))]
    if terms.tracking:
        excess = terms.tracking.excess(weights[None])
        parts.append(Tangents(terms.tracking.gradient(weights)[None], excess, unit_of(terms.tracking.most)[None]))
    if terms.most_cvar:
        cvar, gradient = risk.cvar_and_gradient(weights)
        parts.append(Tangents(gradient[None], np.array([cvar - terms.most_cvar]), np.array([terms.most_cvar])))
    return Tangents(*map(np.concatenate, zip(*parts, strict=True)))


def shortfalls(weights: Floats, region: Region, risk: Risk) -> Floats:
    """How far the weights pass each bound of the region's wish, in its unit. `risk` has its tail held fixed."""
    wish = region.wish
    if wish is None:
        return np.zeros(0)
    linear = rows_of(wish, weights, region)
    share_rows, share_bounds = wish.share_rows
    tracking = wish.terms.tracking
    parts = [
        linear.excess(weights, wish) / linear.units,
        (share_rows @ risk.risk_shares(weights) - share_bounds) / unit_of(share_bounds),
    ]
    if tracking:
        parts.append(np.array([(tracking.error(weights) - tracking.most) / unit_of(tracking.most)]))
    if wish.ceiling:
        parts.append(np.array([risk.cvar(weights) / wish.ceiling - 1]))
    return np.asarray(np.maximum(np.concatenate(parts), 0.0))
