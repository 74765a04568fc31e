"""A primal-dual interior-point method with exact second derivatives (Nocedal and Wright 2006, chapter 19).

It takes about fifteen Newton steps whatever the number of stocks. The variables x are the weights, a level that the
largest contribution or excess may not pass, the violation, any hinges, and the shortfall of each soft limit.
Every limit but the box and the budget is loosened by the violation, at a high price, so a program that cannot be met
ends at the portfolio that breaks it least.

The kernels share a file because numba does not recompile a cached one when another file changes.
"""

from typing import NamedTuple

import numpy as np

from cvarport.allocation.solvers.program import Program
from cvarport.numerics.arrays import Floats, Ints
from cvarport.numerics.kernels import kernel, part

# The goal is about one, so at this price a limit gives way only if it cannot be met.
PRICE_OF_VIOLATION = 1e4
# A run has converged once the duality gap, the limits' residuals and the Lagrangian's gradient are under these.
GAP_TOLERANCE = 1e-10
PRIMAL_TOLERANCE = 1e-10
DUAL_TOLERANCE = 1e-5
# A step goes at most this share of the way to where a slack or a dual would be zero.
FRACTION_TO_BOUNDARY = 0.995
# A box narrower than this fixes its weight.
LEAST_WIDTH = 1e-9
# Floors under figures whose roots are divided by.
LEAST_UNDER_ROOT = 1e-20
LEAST_ORDER = 1e-16
# Each run's most steps, its most change in the weights in one step, and its first barrier. The first run takes the
# limits to be easy to meet; the others start by meeting them.
RUNS = ((50.0, 2.0, 1.0), (120.0, 0.5, PRICE_OF_VIOLATION), (300.0, 0.1, PRICE_OF_VIOLATION))
# The share of the way from the start to equal weights at which the steps begin, so as to be clear of the bounds.
BOUND_PUSH = 0.1
NO_VARIABLE = -1
# How many rows of the barrier's matrix are multiplied out at a time.
BAND = 48
# How a run ends: at an optimum, with no hope of beating the cutoff, or without converging.
SOLVED, OUTDONE, STUCK = range(3)


class Solution(NamedTuple):
    """Where a solve ended.

    `merit` is the goal plus the price of the violation. `duals` follow the order of the limits in a `Program`.
    """

    status: int
    merit: float
    weights: Floats
    duals: Floats

    @property
    def breaks_limits(self) -> bool:
        """Whether some limit could not be met. The duals then sum to the price of the violation."""
        return bool(self.duals.sum() > PRICE_OF_VIOLATION / 2)


def solve(
    whole: Program,
    stocks: Ints,
    start: Floats,
    cutoff: float = np.inf,
    bound_push: float = BOUND_PUSH,
    patient: bool = True,
) -> Solution:
    """A local optimum of these stocks alone, or `OUTDONE` as soon as its merit looks sure to be above `cutoff`.

    The steps begin `bound_push` of the way from `start` to the middle. A small one keeps them near the start. Unless
    it is `patient`, it makes only the first of the `RUNS`.
    """
    weights = np.zeros(start.size)
    duals = np.zeros(whole.bounds.size + 2 + whole.share_bounds.size)
    program, share_rows = whole.among(stocks)
    if not _close_box(program):
        return Solution(OUTDONE, np.inf, weights, duals)
    row_duals = np.zeros(count_rows(program))
    runs = RUNS if patient else RUNS[:1]
    for run in runs:
        x = _first_point(program, start[stocks], bound_push)
        status, merit = _run(program, x, row_duals, cutoff, bound_push, run)
        if status != STUCK:
            break
    weights[stocks] = x[: stocks.size].clip(program.lower, program.upper)
    first_share = program.bounds.size + 2
    duals[:first_share] = row_duals[:first_share]
    duals[first_share + share_rows] = row_duals[first_share : first_share + share_rows.size]
    return Solution(status, merit, weights, duals)


def assess(program: Program, weights: Floats) -> tuple[float, float]:
    """The goal at these weights, and their largest violation of a limit. The program has no soft limits."""
    x = np.concatenate([weights, [0.0, 0.0], np.maximum(weights[program.hinge_stock] - program.hinge_origin, 0)])
    slack = np.empty(count_rows(program))
    jacobian = np.empty((slack.size, x.size))
    goal = evaluate(program, x, np.empty(x.size), slack, jacobian)
    # With the level and the violation at zero, a row lacks as much as the one that loosens it must supply.
    levels = -slack[jacobian[:, weights.size] > 0]
    violations = -slack[jacobian[:, weights.size + 1] > 0]
    if levels.size:
        goal += levels.max()
    return goal, violations.max(initial=0.0)


# The program's values and derivatives.


@part
def _zeros(size: int) -> Floats:
    return np.zeros(size)


@part
def _square(rows: int, columns: int) -> Floats:
    return np.zeros((rows, columns))


@part
def _places(size: int) -> Ints:
    return np.zeros(size, np.int64)


@part
def _dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for place in range(left.size):
        total += left[place] * right[place]
    return total


@part
def _quadratic(matrix: Floats, weights: Floats, product: Floats) -> float:
    """w'Mw for a symmetric M, leaving Mw in `product`."""
    size = len(matrix)
    for column in range(product.size):
        product[column] = 0.0
    for row in range(size):
        weight = weights[row]
        for column in range(size):
            product[column] += weight * matrix[row, column]
    return _dot(product, weights)


class _Cvar(NamedTuple):
    """A CVaR at some weights w. `root` is √(w' covariance w); `exposure` is its gradient, and `marginal` the CVaR's."""

    covariance: Floats
    root: float
    value: float
    exposure: Floats
    marginal: Floats


@part
def _cvar(covariance: Floats, mean: Floats, x: Floats) -> _Cvar:
    exposure = _zeros(mean.size)
    marginal = _zeros(mean.size)
    root = max(_quadratic(covariance, x, exposure), LEAST_UNDER_ROOT) ** 0.5
    for stock in range(mean.size):
        exposure[stock] /= root
        marginal[stock] = exposure[stock] - mean[stock]
    return _Cvar(covariance, root, _dot(marginal, x), exposure, marginal)


@part
def _curve(program: Program, x: Floats, product: Floats) -> tuple[float, float]:
    """The goal's curved part, and its slope by the quadratic within it."""
    value = _quadratic(program.curve, x, product) + _dot(program.curve_slope, x) + program.curve_level
    if not program.is_root:
        return value, 1.0
    # The root is rounded off where it is zero, as when a benchmark can be matched.
    root = (max(value, 0.0) + 1e-12) ** 0.5
    return root, 0.5 / root


@part
def _orders(program: Program, x: Floats, stock: int) -> tuple[float, float]:
    """The stock's buy and its sale. Inside the bounds both are above zero, where their impact is smooth."""
    purchase = x[program.mean.size + 2 + stock]
    sale = purchase - x[stock] + program.hinge_origin[stock]
    return max(purchase, LEAST_ORDER), max(sale, LEAST_ORDER)


@part
def count_rows(program: Program) -> int:
    """How many rows: the linear limits, tracking, the ceiling, risk shares, and any contributions under the level."""
    contributions = program.mean.size if program.on_largest else 0
    return program.bounds.size + 2 + program.share_bounds.size + contributions


@kernel
def evaluate(program: Program, x: Floats, gradient: Floats, slack: Floats, jacobian: Floats) -> float:
    """The merit at x, which is the goal plus the price of the violation.

    The variables in `x` are in the order that the module describes. It fills `gradient` (variables,) with the merit's,
    `slack` (rows,) with the room under each limit, and `jacobian` (rows, variables) with the slacks' gradients. The
    rows are those of `count_rows`.
    """
    size = program.mean.size
    level = size
    violation = size + 1
    first_hinge = size + 2

    # The goal, with the price of the violation and the costs of trading.
    product = _zeros(size)
    merit, steepness = _curve(program, x, product)
    merit += program.level + x[level] + PRICE_OF_VIOLATION * x[violation]
    for stock in range(size):
        distance = x[stock] - program.anchor[stock]
        pull = program.stiffness[stock] * distance
        merit += program.slope[stock] * x[stock] + pull * distance / 2
        gradient[stock] = steepness * (2 * product[stock] + program.curve_slope[stock]) + program.slope[stock] + pull
    gradient[level] = 1.0
    gradient[violation] = PRICE_OF_VIOLATION
    first_shortfall = first_hinge + program.hinge_stock.size
    hinges = x[first_hinge:first_shortfall]
    for hinge in range(hinges.size):
        gradient[first_hinge + hinge] = program.hinge_cost[hinge]
    for stock in range(program.impact.size):
        purchase, sale = _orders(program, x, stock)
        factor = program.impact[stock]
        current = abs(program.hinge_origin[stock])
        merit += factor * (purchase * purchase**0.5 + sale * sale**0.5 - current * current**0.5)
        gradient[first_hinge + stock] += 1.5 * factor * (purchase**0.5 + sale**0.5)
        gradient[stock] -= 1.5 * factor * sale**0.5

    # Every row is loosened by the violation or the level. The linear limits and their shortfalls come first.
    tracking = program.bounds.size
    first_share = tracking + 2
    first_contribution = first_share + program.share_bounds.size
    first_under_level = first_share if program.on_excess else first_contribution
    for row in range(len(jacobian)):
        for column in range(x.size):
            jacobian[row, column] = 0.0
        loosened_by = level if row >= first_under_level else violation
        jacobian[row, loosened_by] = 1.0
        slack[row] = x[loosened_by]
    for row in range(tracking):
        slack[row] += program.bounds[row] - _dot(program.rows[row], x) - _dot(program.on_hinges[row], hinges)
        for stock in range(size):
            jacobian[row, stock] = -program.rows[row, stock]
        for hinge in range(hinges.size):
            jacobian[row, first_hinge + hinge] = -program.on_hinges[row, hinge]
    for soft in range(program.soft_row.size):
        shortfall = x[first_shortfall + soft]
        merit += program.soft_price * shortfall * (1 + shortfall)
        gradient[first_shortfall + soft] = program.soft_price * (1 + 2 * shortfall)
        slack[program.soft_row[soft]] += program.soft_unit[soft] * shortfall
        jacobian[program.soft_row[soft], first_shortfall + soft] = program.soft_unit[soft]

    # Tracking and the ceiling. Where there is no such limit, its row has a slack of one.
    cvar = _cvar(program.covariance, program.mean, x)
    excess = _quadratic(program.tracking, x, product) + _dot(program.tracking_slope, x) + program.tracking_level
    slack[tracking] -= excess if program.tracking.size else -1.0
    per_ceiling = 1 / program.ceiling if program.ceiling else 0.0
    slack[tracking + 1] += 1 - cvar.value * per_ceiling
    for stock in range(size):
        jacobian[tracking, stock] = -2 * product[stock] - program.tracking_slope[stock]
        jacobian[tracking + 1, stock] = -cvar.marginal[stock] * per_ceiling

    # The limits on risk shares, and any contributions under the level.
    for row in range(first_share, first_contribution):
        slack[row] += program.share_bounds[row - first_share]
    for entry in range(program.share_row.size):
        row = first_share + program.share_row[entry]
        factor = program.share_factor[entry] / cvar.value
        slack[row] -= _take_contribution(cvar, x, program.share_stock[entry], factor, 1 / cvar.value, jacobian[row])
    if program.on_largest:
        goal_cvar = _cvar(program.own_covariance, program.own_mean, x) if program.own_mean.size else cvar
        for stock in range(size):
            row = first_contribution + stock
            slack[row] -= _take_contribution(goal_cvar, x, stock, program.on_largest, 0.0, jacobian[row])
    return float(merit + _dot(program.hinge_cost, hinges))


@part
def _take_contribution(cvar: _Cvar, x: Floats, stock: int, factor: float, decay: float, gradient: Floats) -> float:
    """`factor` times the stock's contribution, whose gradient is taken from `gradient`.

    `decay` is the rate at which the factor falls as the CVaR rises: 1 / CVaR for a risk share, and otherwise zero.
    """
    contribution = factor * x[stock] * cvar.marginal[stock]
    on_covariance = factor * x[stock] / cvar.root
    on_exposure = on_covariance * cvar.exposure[stock]
    on_marginal = contribution * decay
    for other in range(cvar.marginal.size):
        through_root = on_covariance * cvar.covariance[stock, other] - on_exposure * cvar.exposure[other]
        gradient[other] += on_marginal * cvar.marginal[other] - through_root
    gradient[stock] -= factor * cvar.marginal[stock]
    return float(contribution)


@part
def add_hessian(program: Program, x: Floats, duals: Floats, matrix: Floats) -> None:
    """Add the Lagrangian's Hessian at x to the lower triangle of `matrix`, given one of the `duals` for each row.

    A root in the goal has the curvature of the parabola that touches it from above, as Newton's steps overshoot a cone.
    """
    size = program.mean.size
    tracking = program.bounds.size
    first_share = tracking + 2
    first_contribution = first_share + program.share_bounds.size
    cvar = _cvar(program.covariance, program.mean, x)

    # Each row is a sum of contributions, so all of them together put one factor on each.
    by_shares = _zeros(size)
    for entry in range(program.share_row.size):
        dual = duals[first_share + program.share_row[entry]]
        by_shares[program.share_stock[entry]] += dual * program.share_factor[entry] / cvar.value
    average = 0.0
    for stock in range(size):
        average += by_shares[stock] * x[stock] * cvar.marginal[stock] / cvar.value
    by_ceiling = duals[tracking + 1] / program.ceiling if program.ceiling else 0.0
    factors = _zeros(size)
    own_factors = _zeros(size) if program.own_mean.size else factors
    for stock in range(size):
        by_shares[stock] -= average
        factors[stock] = by_shares[stock] + by_ceiling
        if program.on_largest:
            own_factors[stock] += program.on_largest * duals[first_contribution + stock]
    _add_contributions(cvar, x, factors, by_shares, matrix)
    if program.on_largest and program.own_mean.size:
        _add_contributions(_cvar(program.own_covariance, program.own_mean, x), x, own_factors, _zeros(size), matrix)

    for stock in range(size):
        matrix[stock, stock] += program.stiffness[stock]
    steepness = _curve(program, x, _zeros(size))[1]
    _add_scaled(matrix, 2 * steepness, program.curve)
    _add_scaled(matrix, 2 * duals[tracking], program.tracking)
    for stock in range(program.impact.size):
        purchase, sale = _orders(program, x, stock)
        buy = size + 2 + stock
        by_sale = 0.75 * program.impact[stock] / sale**0.5
        matrix[stock, stock] += by_sale
        matrix[buy, stock] -= by_sale
        matrix[buy, buy] += by_sale + 0.75 * program.impact[stock] / purchase**0.5
    for shortfall in range(size + 2 + program.hinge_stock.size, len(matrix)):
        matrix[shortfall, shortfall] += 2 * program.soft_price


@part
def _add_contributions(cvar: _Cvar, x: Floats, factors: Floats, by_shares: Floats, matrix: Floats) -> None:
    """Add the Hessian of Σ factors × contributions. The part `by_shares` of each factor is divided by the CVaR."""
    size = factors.size
    exposure, marginal = cvar.exposure, cvar.marginal
    weighted = _zeros(size)
    share_weighted = _zeros(size)
    for stock in range(size):
        weighted[stock] = factors[stock] * x[stock] / cvar.root
        share_weighted[stock] = by_shares[stock] * x[stock] / cvar.root
    mean_factor = _dot(weighted, exposure)
    mean_by_shares = _dot(share_weighted, exposure)

    # The Hessian is the covariance, scaled by rows and by columns, less two symmetric products of vectors: one with
    # the exposure, from the root, and one with the marginal CVaR, from the shares' divisor.
    scales = _zeros(size)
    with_exposure = _zeros(size)
    with_marginal = _zeros(size)
    _quadratic(cvar.covariance, weighted, with_exposure)
    _quadratic(cvar.covariance, share_weighted, with_marginal)
    for stock in range(size):
        scales[stock] = (factors[stock] - mean_factor / 2) / cvar.root
        with_exposure[stock] += (factors[stock] - 1.5 * mean_factor) * exposure[stock]
        with_exposure[stock] /= cvar.root
        with_marginal[stock] += by_shares[stock] * marginal[stock] - mean_by_shares * exposure[stock]
        with_marginal[stock] /= cvar.value
    for row in range(size):
        for column in range(row + 1):
            matrix[row, column] += (
                (scales[row] + scales[column]) * cvar.covariance[row, column]
                - (with_exposure[row] * exposure[column] + with_exposure[column] * exposure[row])
                - (with_marginal[row] * marginal[column] + with_marginal[column] * marginal[row])
            )


@part
def _add_scaled(matrix: Floats, factor: float, other: Floats) -> None:
    for row in range(len(other)):
        for column in range(row + 1):
            matrix[row, column] += factor * other[row, column]


# The method.


class _Bounds(NamedTuple):
    """sign × x[variable] − x[less] ≥ edge, where `less` may be `NO_VARIABLE`. They come before the rows."""

    variable: Ints
    less: Ints
    sign: Floats
    edge: Floats


def _close_box(program: Program) -> bool:
    """Fix the weights if the budget leaves them no choice. False if it cannot be met."""
    lower, upper, funded = program.lower, program.upper, program.funding != 0
    if (lower > upper).any():
        return False
    least, most = lower[funded].sum(), upper[funded].sum()
    if least > program.budget - LEAST_WIDTH:
        upper[funded] = lower[funded]
    elif most < program.budget + LEAST_WIDTH and not program.holds_cash:
        lower[funded] = upper[funded]
    can_spend_budget = most > program.budget - LEAST_WIDTH or program.holds_cash
    return bool(least < program.budget + LEAST_WIDTH and can_spend_budget)


@part
def _is_fixed(lower: float, upper: float) -> bool:
    return upper - lower < LEAST_WIDTH


@part
def _add_bound(bounds: _Bounds, count: int, variable: int, sign: float, edge: float, less: int) -> int:
    """Write a bound after the first `count`, and return the new count."""
    bounds.variable[count] = variable
    bounds.sign[count] = sign
    bounds.edge[count] = edge
    bounds.less[count] = less
    return count + 1


@part
def _bounds(program: Program) -> _Bounds:
    """The simple bounds on the program's variables."""
    size = program.mean.size
    level = size
    violation = size + 1
    first_hinge = size + 2
    most = 2 + 2 * size + 2 * program.hinge_stock.size + 2 * program.soft_row.size
    bounds = _Bounds(_places(most), _places(most), _zeros(most), _zeros(most))

    # The violation is not negative. It comes first, where `_run` reads its dual.
    count = _add_bound(bounds, 0, violation, 1.0, 0.0, NO_VARIABLE)

    # The level rests at zero, unless some rows hold it up. Its floor is then out of their way.
    least_level = -1.0 if program.on_largest or program.on_excess else 0.0
    count = _add_bound(bounds, count, level, 1.0, least_level, NO_VARIABLE)

    # The box holds each weight that is not fixed.
    for stock in range(size):
        if _is_fixed(program.lower[stock], program.upper[stock]):
            continue
        count = _add_bound(bounds, count, stock, 1.0, program.lower[stock], NO_VARIABLE)
        if program.upper[stock] < np.inf:
            count = _add_bound(bounds, count, stock, -1.0, -program.upper[stock], NO_VARIABLE)

    # The hinges are each at least zero, and at least the stock's weight beyond the origin.
    for hinge in range(program.hinge_stock.size):
        count = _add_bound(bounds, count, first_hinge + hinge, 1.0, 0.0, NO_VARIABLE)
        count = _add_bound(
            bounds, count, first_hinge + hinge, 1.0, -program.hinge_origin[hinge], program.hinge_stock[hinge]
        )

    # The shortfalls are each at least zero, and no more than their room.
    first_shortfall = first_hinge + program.hinge_stock.size
    for soft in range(program.soft_row.size):
        count = _add_bound(bounds, count, first_shortfall + soft, 1.0, 0.0, NO_VARIABLE)
        if program.soft_room[soft] < np.inf:
            count = _add_bound(bounds, count, first_shortfall + soft, -1.0, -program.soft_room[soft], NO_VARIABLE)

    return _Bounds(bounds.variable[:count], bounds.less[:count], bounds.sign[:count], bounds.edge[:count])


@part
def _times(bounds: _Bounds, jacobian: Floats, step: Floats, result: Floats) -> None:
    """The Jacobian of the bounds and of the rows, times a step."""
    count = bounds.sign.size
    for bound in range(count):
        less = step[bounds.less[bound]] if bounds.less[bound] != NO_VARIABLE else 0.0
        result[bound] = bounds.sign[bound] * step[bounds.variable[bound]] - less
    for row in range(len(jacobian)):
        total = 0.0
        for column in range(step.size):
            total += jacobian[row, column] * step[column]
        result[count + row] = total


@part
def _descent(bounds: _Bounds, jacobian: Floats, gradient: Floats, duals: Floats, result: Floats) -> None:
    """Minus the Lagrangian's gradient, the budget apart."""
    count = bounds.sign.size
    for column in range(result.size):
        result[column] = -gradient[column]
    for bound in range(count):
        result[bounds.variable[bound]] += bounds.sign[bound] * duals[bound]
        if bounds.less[bound] != NO_VARIABLE:
            result[bounds.less[bound]] -= duals[bound]
    for row in range(len(jacobian)):
        dual = duals[count + row]
        for column in range(result.size):
            result[column] += dual * jacobian[row, column]


@part
def _barrier_matrix(bounds: _Bounds, jacobian: Floats, curvature: Floats, head: int, matrix: Floats) -> None:
    """The lower triangle of J' diag(curvature) J. Few rows involve the hinges, which follow the first `head`."""
    count = bounds.sign.size
    rows, size = jacobian.shape
    scaled = _square(head, rows)
    for row in range(rows):
        root = curvature[count + row] ** 0.5
        for column in range(head):
            scaled[column, row] = root * jacobian[row, column]
    # A product of the whole would spend half its time above the diagonal, so it is taken in bands.
    for first in range(0, head, BAND):
        end = min(first + BAND, head)
        band = np.dot(scaled[first:end], scaled[:end].T)
        for row in range(first, end):
            for column in range(row + 1):
                matrix[row, column] = band[row - first, column]
    for hinge in range(head, size):
        for column in range(hinge + 1):
            matrix[hinge, column] = 0.0
    for row in range(rows):
        for hinge in range(head, size):
            factor = curvature[count + row] * jacobian[row, hinge]
            for column in range(hinge + 1 if factor else 0):
                matrix[hinge, column] += factor * jacobian[row, column]
    for bound in range(count):
        matrix[bounds.variable[bound], bounds.variable[bound]] += curvature[bound]
        if bounds.less[bound] != NO_VARIABLE:
            matrix[bounds.less[bound], bounds.less[bound]] += curvature[bound]
            matrix[bounds.variable[bound], bounds.less[bound]] -= curvature[bound]


@part
def _factorise(program: Program, matrix: Floats, last_shift: float, unit: float) -> tuple[Floats, float]:
    """The Cholesky factor, and what was added to the diagonal so that steps go downhill where it is not convex."""
    size = program.mean.size
    # The constant does not change a step that keeps the sum, and spares the shift from curing that direction.
    constant = 0.0 if program.holds_cash else 100.0 * unit
    shifted = _square(len(matrix), len(matrix))
    shift = 0.0
    # A little on the diagonal covers rounding, and a huge figure there stops a fixed weight from moving.
    while shift < 1e20:
        for row in range(len(matrix)):
            for column in range(row + 1):
                shifted[row, column] = matrix[row, column]
            for column in range(row + 1 if row < size else 0):
                shifted[row, column] += constant * program.funding[row] * program.funding[column]
            shifted[row, row] += 1e-9 + 1e-15 * abs(matrix[row, row]) + shift
            if row < size and _is_fixed(program.lower[row], program.upper[row]):
                shifted[row, row] = 1e40
        try:
            return np.linalg.cholesky(shifted), shift
        except Exception:  # numba cannot catch a narrower class
            shift = 4 * shift if shift else max(last_shift / 4, 1e-2 * unit)
    return shifted, shift


@part
def _substitute(factor: Floats, vector: Floats) -> None:
    """Solve factor factor' x = vector in place, as numba has no triangular solver."""
    for row in range(vector.size):
        vector[row] = (vector[row] - np.dot(factor[row, :row], vector[:row])) / factor[row, row]
    for row in range(vector.size - 1, -1, -1):
        solved = vector[row] / factor[row, row]
        vector[row] = solved
        for column in range(row):
            vector[column] -= solved * factor[row, column]


@part
def _longest(values: Floats, step: Floats) -> float:
    """The longest share of a step, up to all of it, that keeps the values positive."""
    steepest = FRACTION_TO_BOUNDARY
    for place in range(values.size):
        steepest = max(steepest, -step[place] / values[place])
    return FRACTION_TO_BOUNDARY / steepest


def _first_point(program: Program, start: Floats, bound_push: float) -> Floats:
    """Inside the box, a little way from `start` towards equal weights."""
    equal = program.budget / start.size
    margin = bound_push * np.minimum(equal, program.upper - program.lower)
    weights = ((1 - bound_push) * start + bound_push * equal).clip(program.lower + margin, program.upper - margin)
    hinges = np.maximum(weights[program.hinge_stock] - program.hinge_origin, 0.0) + bound_push * equal
    return np.concatenate([weights, [0.0, 0.0], hinges, np.minimum(bound_push, program.soft_room / 2)])


@kernel
def _run(
    program: Program, x: Floats, row_duals: Floats, cutoff: float, bound_push: float, run: tuple[float, ...]
) -> tuple[int, float]:
    """Take Newton steps until the program is solved, and return the status and the merit.

    They are Mehrotra's predictor and corrector. `x` (variables,) is the first point, and is left where the steps end.
    `row_duals` (rows,) is filled with the limits' duals. `cutoff` and `bound_push` are as for `solve`, and `run` is one
    of the `RUNS`.
    """
    most_steps, most_move, unit = run
    size = program.mean.size
    bounds = _bounds(program)
    first_row = bounds.sign.size
    count = first_row + row_duals.size
    level = size
    violation = size + 1

    # Work arrays, which every step reuses.
    gradient = _zeros(x.size)
    residual = _zeros(x.size)
    step = _zeros(x.size)
    along_budget = _zeros(x.size)
    jacobian = _square(row_duals.size, x.size)
    matrix = _square(x.size, x.size)
    # These have a figure for each bound and then each row. A slack is positive, and equals its value only in the end.
    values = _zeros(count)
    slack = _zeros(count)
    duals = _zeros(count)
    curvature = _zeros(count)
    target = _zeros(count)
    pull = _zeros(count)
    slack_step = _zeros(count)
    dual_step = _zeros(count)

    # 1. Start inside the limits.
    # The shortfalls and the level start above their rows. After the first run, so does the violation.
    barrier = 0.3 * bound_push / size * unit
    evaluate(program, x, gradient, values[first_row:], jacobian)
    for soft in range(program.soft_row.size):
        place, row = x.size - program.soft_row.size + soft, first_row + program.soft_row[soft]
        lacking = max(bound_push * program.soft_unit[soft] - values[row], 0.0) / program.soft_unit[soft]
        added = min(lacking, (1 - bound_push) * program.soft_room[soft] - x[place])
        x[place] += added
        values[row] += added * program.soft_unit[soft]
    for row in range(row_duals.size):
        if jacobian[row, level]:
            x[level] = max(x[level], -values[first_row + row])
        elif unit > 1:
            x[violation] = max(x[violation], -values[first_row + row])
    x[level] += bound_push if program.on_largest else bound_push / size
    x[violation] += barrier / PRICE_OF_VIOLATION

    shift = 0.0
    is_stationary = False
    merit = np.inf
    for number in range(int(most_steps)):
        # 2. Measure the point: each limit's value, and the duality gap. The first step also sets the slacks and duals.
        merit = evaluate(program, x, gradient, values[first_row:], jacobian)
        _times(bounds, jacobian[:0], x, values)
        for bound in range(first_row):
            values[bound] -= bounds.edge[bound]
        infeasibility = 0.0
        for place in range(count):
            if number == 0:
                slack[place] = values[place] if place < first_row else max(values[place], bound_push / size)
                duals[place] = barrier / slack[place]
            curvature[place] = duals[place] / slack[place]
            infeasibility = max(infeasibility, abs(values[place] - slack[place]))
        for row in range(row_duals.size):
            row_duals[row] = duals[first_row + row]
        gap = _dot(slack, duals)
        if not abs(merit) + gap < 1e12:  # diverged, or NaN
            break

        # 3. Stop if the point is stationary and feasible, and the gap has closed.
        _descent(bounds, jacobian, gradient, duals, residual)
        shortfall, budget_dual, error = _against_budget(program, x, residual)
        # Where limits are violated, their duals take over the price from the violation's own bound.
        dual_size = PRICE_OF_VIOLATION - duals[0] if duals[0] < 0.5 * PRICE_OF_VIOLATION else 1.0
        # The last steps leave rounding noise in the duals, so stationarity is judged just before them.
        if gap < 1e3 * GAP_TOLERANCE * dual_size and error < DUAL_TOLERANCE * dual_size:
            is_stationary = True
        is_feasible = max(infeasibility, abs(shortfall)) < PRIMAL_TOLERANCE
        if is_stationary and is_feasible and gap < GAP_TOLERANCE * dual_size:
            # A weight whose bound binds is put exactly on it.
            for bound in range(first_row):
                if bounds.variable[bound] < size and slack[bound] < min(duals[bound] / dual_size, 1e-7):
                    x[bounds.variable[bound]] = bounds.sign[bound] * bounds.edge[bound]
            return SOLVED, merit

        # 4. Factorise Newton's matrix once for both steps, and find the direction that changes what is invested.
        _barrier_matrix(bounds, jacobian, curvature, size + 2, matrix)
        add_hessian(program, x, row_duals, matrix)
        factor, shift = _factorise(program, matrix, shift, max(dual_size, gap))
        for column in range(x.size):
            along_budget[column] = program.funding[column] if column < size else 0.0
        _substitute(factor, along_budget)

        # 5. Find the step. Each aims slack × dual at a target: the predictor's is zero, and it sets the corrector's.
        for place in range(count):
            target[place] = 0.0
        primal_length = dual_length = 0.0
        for is_corrector in range(2):
            for place in range(count):
                pull[place] = target[place] / slack[place] - curvature[place] * (values[place] - slack[place])
            _descent(bounds, jacobian, gradient, pull, step)
            for stock in range(size):
                step[stock] -= budget_dual * program.funding[stock]
            _substitute(factor, step)
            if not program.holds_cash:
                _keep_budget(step, along_budget, program.funding, shortfall)
            _times(bounds, jacobian, step, slack_step)
            for place in range(count):
                slack_step[place] += values[place] - slack[place]
                dual_step[place] = target[place] / slack[place] - duals[place] - curvature[place] * slack_step[place]
            primal_length = _longest(slack, slack_step)
            dual_length = _longest(duals, dual_step)
            if not is_corrector:
                # The target undoes the predictor's second-order error, and keeps more of a gap that it hardly closed.
                gap_after = 0.0
                for place in range(count):
                    slack_change = primal_length * slack_step[place]
                    dual_change = dual_length * dual_step[place]
                    target[place] = -slack_change * dual_change
                    gap_after += (slack[place] + slack_change) * (duals[place] + dual_change)
                centring = min(max((gap_after / gap) ** 2, 0.02), 0.5)
                gap_kept = max(centring * gap, 0.3 * GAP_TOLERANCE * dual_size)
                for place in range(count):
                    target[place] += gap_kept / count

        # 6. Give up if the cutoff cannot be beaten.
        # The Lagrangian is below the optimum where it is stationary, and the step says how far off that is.
        floor = merit - _dot(duals, values) - budget_dual * shortfall
        for column in range(x.size):
            floor -= 2 * abs(residual[column] * step[column])
        if number > 0 and floor > cutoff:
            return OUTDONE, floor

        # 7. Take the step, shortened so that the weights move no more than this run allows.
        move = 0.0
        for stock in range(size):
            move += abs(step[stock])
        primal_length = min(primal_length, most_move * program.budget / max(move, 1e-300))
        # A first run whose steps have become short leaves the program to the next.
        if unit == 1 and number > 5 and primal_length < 0.02:
            break
        for column in range(x.size):
            x[column] += primal_length * step[column]
        for place in range(count):
            slack[place] += primal_length * slack_step[place]
            duals[place] += dual_length * dual_step[place]
    return STUCK, merit


@part
def _against_budget(program: Program, x: Floats, residual: Floats) -> tuple[float, float, float]:
    """What is left of the budget, its best dual, and the largest of the dual residual, which is left net of that."""
    size = program.mean.size
    shortfall = program.budget
    total = 0.0
    free = 0
    for stock in range(size):
        shortfall -= program.funding[stock] * x[stock]
        if program.funding[stock] and not _is_fixed(program.lower[stock], program.upper[stock]):
            total += residual[stock]
            free += 1
    dual = 0.0 if program.holds_cash else total / max(free, 1)
    largest = 0.0
    for column in range(x.size):
        if column < size:
            is_fixed = _is_fixed(program.lower[column], program.upper[column])
            residual[column] = 0.0 if is_fixed else residual[column] - dual * program.funding[column]
        largest = max(largest, abs(residual[column]))
    if program.holds_cash or not free:
        shortfall = 0.0
    return shortfall, dual, largest


@part
def _keep_budget(step: Floats, along_budget: Floats, funding: Floats, shortfall: float) -> None:
    """Add as much of `along_budget` as makes the step invest the `shortfall`."""
    shortfall -= _dot(funding, step)
    invested = _dot(funding, along_budget)
    for column in range(step.size):
        step[column] += along_budget[column] * shortfall / invested if invested else 0.0
