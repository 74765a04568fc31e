"""The limits that are not linear in the weights, risk shares apart: tracking error, and a ceiling on the CVaR.

Each excess is scaled to be near the amount by which the limit is passed.
"""

import numpy as np

from cvarport.allocation.point import Point
from cvarport.mandates.mandate import Mandate
from cvarport.numerics.arrays import Floats


def count(mandate: Mandate) -> int:
    return (mandate.tracking is not None) + (mandate.ceiling is not None)


def excesses(mandate: Mandate, weights: Floats, cvars: Floats | float) -> list[Floats]:
    """Of one portfolio, or of each row."""
    found = []
    if tracking := mandate.tracking:
        found.append((tracking.variances(weights) - tracking.most**2) / (2 * tracking.most))
    if mandate.ceiling is not None:
        found.append(np.asarray(cvars / mandate.ceiling - 1))
    return found


def excess(point: Point) -> Floats:
    selection = point.selection
    return np.array(excesses(selection.mandate, selection.widened(point.weights), point.cvar))


def jacobian(point: Point) -> Floats:
    selection = point.selection
    rows: list[Floats] = []
    if tracking := selection.mandate.tracking:
        slope = tracking.covariance @ selection.widened(point.weights) - tracking.with_benchmark
        rows.append(slope[selection.stocks] / tracking.most)
    if selection.mandate.ceiling is not None:
        rows.append(point.gradient / selection.mandate.ceiling)
    return np.array(rows)


def hessian(point: Point, duals: Floats) -> Floats:
    """Of Σ duals[k] × excess[k]."""
    mandate, stocks = point.selection.mandate, point.selection.stocks
    total = np.zeros((stocks.size, stocks.size))
    if tracking := mandate.tracking:
        total += duals[0] / tracking.most * tracking.covariance[np.ix_(stocks, stocks)]
    if mandate.ceiling is not None:
        total += duals[-1] / mandate.ceiling * point.hessian
    return total
