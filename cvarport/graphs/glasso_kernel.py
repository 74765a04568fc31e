"""The compiled graphical lasso with a penalty for each entry (Friedman, Hastie and Tibshirani 2008)."""

import numpy as np

from cvarport.numerics.arrays import Floats
from cvarport.numerics.kernels import kernel, part

# Limits that end a descent which does not settle: sweeps over all the nodes, and passes within one node's lasso.
MAX_SWEEPS = 500
MAX_PASSES = 1000
# Among many nodes with a common factor, whole steps overshoot in turn. A descent that is slow to settle shortens them.
FULL_PASSES = 8
DAMPING = 0.6


@kernel
def solve_column(
    j: int, target: Floats, penalty: Floats, covariance: Floats, beta: Floats, fitted: Floats, tolerance: float
) -> None:
    """The lasso of node j on the others, by coordinate descent.

    `covariance` is (nodes, nodes), and the other arrays are (nodes,). `target` has node j's covariances, and `penalty`
    each coefficient's. `beta` comes in as the start and leaves as the solution, with covariance @ beta in `fitted`. The
    descent ends when no coefficient moves by `tolerance`.
    """
    size = beta.size
    for i in range(size):
        fitted[i] = 0.0
    for k in range(size):
        if beta[k] != 0.0:
            for i in range(size):
                fitted[i] += beta[k] * covariance[k, i]
    for done in range(MAX_PASSES):
        share = 1.0 if done < FULL_PASSES else DAMPING
        largest = 0.0
        for k in range(size):
            pull = target[k] + covariance[k, k] * beta[k] - fitted[k]
            if k == j or (beta[k] == 0.0 and abs(pull) <= penalty[k]):
                continue
            if pull > penalty[k]:
                step = (target[k] - penalty[k] - fitted[k]) * (share / covariance[k, k])
            elif pull < -penalty[k]:
                step = (target[k] + penalty[k] - fitted[k]) * (share / covariance[k, k])
            else:
                step = -beta[k]
            beta[k] += step
            for i in range(size):
                fitted[i] += step * covariance[k, i]
            largest = max(largest, abs(step))
        if largest < share * tolerance:
            return


@part
def _descend(sample: Floats, penalty: Floats, covariance: Floats, betas: Floats, tolerance: float) -> bool:
    """Update `covariance` and each node's regression `betas[j]` in place. False if they did not settle."""
    size = sample.shape[0]
    fitted = np.empty(size)
    change = 1e-2
    for _ in range(MAX_SWEEPS):
        # Early sweeps need no more accuracy than the next one will overturn.
        inner_tolerance = 0.1 * max(tolerance, 0.3 * min(change, 1e-2))
        change = 0.0
        for j in range(size):
            solve_column(j, sample[j], penalty[j], covariance, betas[j], fitted, inner_tolerance)
            for i in range(size):
                if i != j:
                    change = max(change, abs(fitted[i] - covariance[j, i]))
                    covariance[j, i] = covariance[i, j] = fitted[i]
        if change < tolerance and inner_tolerance <= tolerance:
            return True
    return False


@kernel
def solve_graph(
    sample: Floats,
    penalty: float,
    weights: Floats,
    fall: float,
    covariance: Floats,
    betas: Floats,
    tolerance: float,
    precision: Floats,
) -> bool:
    """Write the graphical lasso's solution to `precision`, or return False if none was found.

    All arrays are (nodes, nodes). `sample` has the correlations, and each entry's penalty is `penalty` times its
    `weights`.

    `covariance` and `betas` come in as those of the last penalty, of which this one is the share `fall`.
    """
    size = sample.shape[0]
    penalties = np.empty((size, size))
    for j in range(size):
        for i in range(size):
            penalties[j, i] = penalty * weights[j, i]
            # The descent stays positive definite only from a start within the penalty of the sample.
            covariance[j, i] = sample[j, i] + (covariance[j, i] - sample[j, i]) * fall
    if not _descend(sample, penalties, covariance, betas, tolerance):
        return False
    for j in range(size):
        variance = sample[j, j]
        for i in range(size):
            variance -= covariance[j, i] * betas[j, i]
        if not variance > 0:
            return False
        precision[j, j] = 1 / variance
        for i in range(j):
            both = betas[j, i] * precision[j, j] + betas[i, j] * precision[i, i]
            precision[j, i] = precision[i, j] = -both / 2 if betas[j, i] and betas[i, j] else 0.0
    return True
