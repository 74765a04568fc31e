"""Compiled steps of a quasi-Newton descent within bounds, for a handful of parameters."""

import numpy as np

from cvarport.numerics.arrays import Floats, Mask
from cvarport.numerics.kernels import kernel


@kernel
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


@kernel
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
        reach = 1.0
        blocking = -1
        for k in range(size):
            room = (upper[k] if step[k] > 0 else lower[k]) - target[k]
            if abs(room) < reach * abs(step[k]):
                reach = room / step[k]
                blocking = k
        for k in range(size):
            target[k] = min(max(target[k] + reach * step[k], lower[k]), upper[k])
            for i in range(size):
                slope[i] += reach * step[k] * hessian[k, i]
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


@kernel
def update_hessian(hessian: Floats, move: Floats, change: Floats) -> None:
    """BFGS, for a `move` and its `change` of gradient. Powell's (1978) damping keeps it positive definite."""
    size = move.size
    expected = np.empty(size)
    assumed = 0.0
    seen = 0.0
    for i in range(size):
        expected[i] = 0.0
        for j in range(size):
            expected[i] += hessian[i, j] * move[j]
        assumed += move[i] * expected[i]
        seen += move[i] * change[i]
    share = 0.8 * assumed / max(assumed - seen, 0.8 * assumed)
    seen = share * seen + (1 - share) * assumed
    for i in range(size):
        damped = share * change[i] + (1 - share) * expected[i]
        for j in range(size):
            hessian[i, j] += damped * (share * change[j] + (1 - share) * expected[j]) / seen
            hessian[i, j] -= expected[i] * expected[j] / assumed
