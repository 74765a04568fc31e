"""Sequential least-squares programming, by scipy."""

from typing import Any

import numpy as np
from scipy import optimize

from cvarport.allocation.smooth_program import SmoothProgram
from cvarport.numerics.arrays import Floats


def by_slsqp(program: SmoothProgram) -> Floats:
    """Where the steps end, which need not be feasible. The solver works on y = x / unit."""
    unit = program.unit
    budget_row = unit * (np.arange(unit.size) < program.size)

    def objective(y: Floats) -> tuple[float, Floats]:
        value, gradient = program.objective(y * unit)
        return value, gradient * unit

    constraints: list[Any] = [
        {"type": "eq", "fun": lambda y: budget_row @ y - program.linear.budget, "jac": lambda y: budget_row},
        {
            "type": "ineq",
            "fun": lambda y: program.slack(y * unit),
            "jac": lambda y: program.slack_jacobian(y * unit) * unit,
        },
    ]
    found = optimize.minimize(
        objective,
        np.clip(program.start, program.lower, program.upper) / unit,
        method="SLSQP",
        jac=True,
        bounds=optimize.Bounds(program.lower / unit, program.upper / unit),
        constraints=constraints if program.selection.mandate.ceiling is None else constraints[1:],
        options={"ftol": 1e-11, "maxiter": 200},
    )
    return np.asarray(np.clip(found.x * unit, program.lower, program.upper))
