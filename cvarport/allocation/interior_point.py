"""A primal-dual interior-point method with exact second derivatives (Nocedal and Wright 2006, chapter 19).

It takes about twenty Newton steps whatever the number of stocks, where SLSQP takes more steps, and dearer ones, the
more stocks there are.
"""

import numpy as np
from scipy import linalg

from cvarport.allocation.smooth_program import SmoothProgram
from cvarport.arrays import Floats

MAX_STEPS = 120
GAP_TOLERANCE = 1e-10
LIMIT_TOLERANCE = 1e-10


def by_interior_point(program: SmoothProgram) -> Floats | None:
    """A local optimum, or None if the steps did not settle on one."""
    size, count = program.size, program.start.size
    low, high = np.flatnonzero(np.isfinite(program.lower)), np.flatnonzero(np.isfinite(program.upper))
    bounded, side = np.r_[low, high], np.r_[np.ones(low.size), -np.ones(high.size)]
    edge, budget = np.r_[program.lower[low], program.upper[high]], (np.arange(count) < size) * 1.0

    def margins(x: Floats) -> Floats:
        return np.r_[side * (x[bounded] - edge), program.slack(x)]

    def pulled(jacobian: Floats, forces: Floats) -> Floats:
        return np.bincount(bounded, side * forces[: bounded.size], count) + forces[bounded.size :] @ jacobian

    x = program.start + 0.1 * budget * (1 / size - program.start)
    slack = np.maximum(margins(x), 0.1 / size)
    prices, shift, balanced = 0.03 / size / slack, 0.0, False
    for _ in range(MAX_STEPS):
        gradient, jacobian, error = program.objective(x)[1], program.slack_jacobian(x), margins(x) - slack
        imbalance = gradient - pulled(jacobian, prices)
        imbalance -= budget * imbalance[:size].mean()
        # The last steps leave rounding noise in the prices, so balance is judged just before them.
        balanced |= bool(slack @ prices < 1e3 * GAP_TOLERANCE and np.abs(imbalance).max() < 1e-5)
        if balanced and slack @ prices < GAP_TOLERANCE and np.abs(error).max() < LIMIT_TOLERANCE:
            resting = (slack < np.minimum(prices, 1e-7))[: bounded.size]
            x[bounded[resting]] = edge[resting]
            return np.clip(x, program.lower, program.upper)
        stiffness = prices / slack
        if not stiffness.max() < 1e25:
            return None
        scaled = jacobian * np.sqrt(stiffness[bounded.size :, None])
        matrix = scaled.T @ scaled + np.diag(np.bincount(bounded, stiffness[: bounded.size], count) + 1e-9)
        # The constant does not change a step that keeps the sum, and spares the shift from curing that direction.
        matrix[:size, :size] += program.hessian(x, prices[bounded.size :]) + 100.0
        factor, shift = _factorise(matrix, shift)
        along_budget = linalg.cho_solve(factor, budget, check_finite=False)

        # Mehrotra's predictor shows how far the barrier can drop, and the corrector takes that step.
        aim = np.zeros(slack.size)
        for corrector in (False, True):
            step = linalg.cho_solve(
                factor, pulled(jacobian, aim / slack - stiffness * error) - gradient, check_finite=False
            )
            step += along_budget * (1 - budget @ (x + step)) / (budget @ along_budget)
            slack_step = np.r_[side * step[bounded], jacobian @ step] + error
            price_step = aim / slack - prices - stiffness * slack_step
            primal, dual = _longest(slack, slack_step), _longest(prices, price_step)
            if not corrector:
                fall = (slack + primal * slack_step) @ (prices + dual * price_step) / (slack @ prices)
                barrier = max(np.clip(fall**2, 0.02, 0.5) * (slack @ prices), 0.3 * GAP_TOLERANCE) / slack.size
                aim = barrier - primal * dual * slack_step * price_step
        x, slack, prices = x + primal * step, slack + primal * slack_step, prices + dual * price_step
    return None


def _factorise(matrix: Floats, last_shift: float) -> tuple[tuple[Floats, bool], float]:
    """Where the problem is not convex, add to the diagonal until Newton's step goes downhill."""
    shift = 0.0
    while True:
        try:
            return linalg.cho_factor(matrix + shift * np.eye(len(matrix)), check_finite=False), shift
        except linalg.LinAlgError:
            shift = 4 * shift if shift else max(last_shift / 4, 1e-2)


def _longest(values: Floats, step: Floats) -> float:
    """The longest share of a step, up to all of it, that keeps the values positive."""
    return float(0.995 / max(0.995, np.max(-step / values)))
