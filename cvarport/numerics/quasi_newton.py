"""A compiled quasi-Newton (BFGS) descent within bounds, for a handful of parameters.

The caller evaluates its own function, at each search's `trial`, and passes the result to `advance`. So one search
serves both a compiled function, and a numpy one that evaluates many searches at once.
"""

from typing import NamedTuple

import numpy as np

from cvarport.numerics.arrays import Floats, Ints, Mask
from cvarport.numerics.kernels import kernel, part

# Callers stop a search here, so that one which never settles still ends.
MAX_EVALUATIONS = 1000
# A trial is accepted if it gains this share of what the gradient promised (the rule of Armijo 1966).
SUFFICIENT_GAIN = 0.1
# A fit ends when it can gain less than this in average log-likelihood. It is a judgement, of accuracy against time.
LIKELIHOOD_TOLERANCE = 1e-9


class Searches(NamedTuple):
    """Independent searches, each with one row of every array.

    `point` is the best so far, with its `value` and `gradient`, and `hessian` is the guess there. A search ends when
    its next step promises to gain less than `tolerance`. No step changes a parameter by more than `longest_step`.
    """

    point: Floats
    value: Floats
    gradient: Floats
    hessian: Floats
    trial: Floats
    lower: Floats
    upper: Floats
    tolerance: float
    longest_step: float


def begin(
    starts: Floats, hessians: Floats, lower: Floats, upper: Floats, tolerance: float, longest_step: float = np.inf
) -> Searches:
    """A search from each row of `starts`, with a first guess at its Hessian, and its bounds."""
    return Searches(
        point=starts.copy(),
        value=np.full(len(starts), np.inf),
        gradient=np.zeros(starts.shape),
        hessian=hessians.copy(),
        trial=starts.copy(),
        lower=lower,
        upper=upper,
        tolerance=tolerance,
        longest_step=longest_step,
    )


@part
def _newton_step(hessian: Floats, gradient: Floats, free: Mask) -> Floats:
    """The step to the least of the quadratic over the `free` parameters, by Gauss-Jordan elimination."""
    size = gradient.size
    matrix = hessian.copy()
    step = gradient.copy()
    for k in range(size):
        for i in range(size):
            if free[k] and free[i] and i != k:
                share = matrix[i, k] / matrix[k, k]
                step[i] -= share * step[k]
                for j in range(k, size):
                    matrix[i, j] -= share * matrix[k, j]
    for k in range(size):
        step[k] = -step[k] / matrix[k, k] if free[k] else 0.0
    return step


@part
def least_in_box(hessian: Floats, gradient: Floats, point: Floats, lower: Floats, upper: Floats) -> Floats:
    """Where the quadratic model about `point` is least within the bounds, by the active-set method."""
    size = point.size
    target = point.copy()
    slope = gradient.copy()
    free = np.empty(size, np.bool_)
    for k in range(size):
        free[k] = lower[k] < point[k] < upper[k]
    for _ in range(4 * size):
        step = _newton_step(hessian, slope, free)
        step_share = 1.0
        blocking = -1
        for k in range(size):
            room = (upper[k] if step[k] > 0 else lower[k]) - target[k]
            if abs(room) < step_share * abs(step[k]):
                step_share = room / step[k]
                blocking = k
        for k in range(size):
            target[k] = min(max(target[k] + step_share * step[k], lower[k]), upper[k])
            for i in range(size):
                slope[i] += step_share * step[k] * hessian[k, i]
        if blocking >= 0:
            target[blocking] = upper[blocking] if step[blocking] > 0 else lower[blocking]
            free[blocking] = False
            continue
        for k in range(size):
            if not free[k] and (target[k] > lower[k] if slope[k] > 0 else target[k] < upper[k]):
                free[k] = True
                break
        else:
            break
    return target


@part
def update_hessian(hessian: Floats, move: Floats, change: Floats) -> None:
    """BFGS, for a `move` and its `change` of gradient. Powell's (1978) damping keeps it positive definite."""
    size = move.size
    expected = np.empty(size)
    assumed_curvature = 0.0
    curvature = 0.0
    for i in range(size):
        expected[i] = 0.0
        for j in range(size):
            expected[i] += hessian[i, j] * move[j]
        assumed_curvature += move[i] * expected[i]
        curvature += move[i] * change[i]
    share = 0.8 * assumed_curvature / max(assumed_curvature - curvature, 0.8 * assumed_curvature)
    curvature = share * curvature + (1 - share) * assumed_curvature
    for i in range(size):
        damped = share * change[i] + (1 - share) * expected[i]
        for j in range(size):
            hessian[i, j] += damped * (share * change[j] + (1 - share) * expected[j]) / curvature
            hessian[i, j] -= expected[i] * expected[j] / assumed_curvature


@part
def advance(searches: Searches, row: int, value: float, gradient: Floats) -> bool:
    """Take the `value` and `gradient` at one search's trial, and set its next trial. False if the search has ended."""
    point = searches.point[row]
    trial = searches.trial[row]
    size = point.size
    move = np.empty(size)
    change = np.empty(size)
    promise = 0.0
    for k in range(size):
        move[k] = trial[k] - point[k]
        change[k] = gradient[k] - searches.gradient[row, k]
        promise -= move[k] * searches.gradient[row, k]

    gain = searches.value[row] - value
    if gain > SUFFICIENT_GAIN * promise:
        if promise > 0:  # the first trial is the start itself, which tells nothing of the curvature
            update_hessian(searches.hessian[row], move, change)
        searches.value[row] = value
        for k in range(size):
            point[k] = trial[k]
            searches.gradient[row, k] = gradient[k]
        target = least_in_box(searches.hessian[row], gradient, point, searches.lower[row], searches.upper[row])
        share = 1.0
        for k in range(size):
            trial[k] = target[k]
            share = min(share, searches.longest_step / abs(target[k] - point[k]))
    elif np.isfinite(value):
        # Step back to the least of the parabola through the two values, with the slope at the point.
        share = max(0.1, 0.5 * promise / (promise - gain))
    else:
        share = 0.1

    promise = 0.0
    for k in range(size):
        if share < 1:
            trial[k] = point[k] + share * (trial[k] - point[k])
        promise -= (trial[k] - point[k]) * searches.gradient[row, k]
    return promise > searches.tolerance


@kernel
def advance_each(searches: Searches, rows: Ints, values: Floats, gradients: Floats) -> Mask:
    """`advance` each of these `rows`, and say which of them go on."""
    unfinished = np.empty(rows.size, np.bool_)
    for place in range(rows.size):
        unfinished[place] = advance(searches, rows[place], values[place], gradients[place])
    return unfinished
