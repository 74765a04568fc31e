"""Derivatives by finite differences, for users' own risk models and objectives."""

from collections.abc import Callable

import numpy as np

from cvarport.numerics.arrays import Floats


def jacobian(function: Callable[[Floats], Floats], point: Floats, step: float) -> Floats:
    """Central differences, (outputs, inputs)."""
    moves = step * np.eye(point.size)
    return np.column_stack([(function(point + move) - function(point - move)) / (2 * step) for move in moves])


def hessian(gradient: Callable[[Floats], Floats], point: Floats, step: float) -> Floats:
    """Second derivatives, (inputs, inputs), by central differences of the `gradient`, made symmetric."""
    matrix = jacobian(gradient, point, step)
    return (matrix + matrix.T) / 2
