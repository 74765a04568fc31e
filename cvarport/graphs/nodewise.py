"""Penalised regressions of each node on all the others (Meinshausen and Bühlmann 2006).

Everything is on the correlation matrix C: the lasso for node j minimises ½ β'Cβ − C[j]'β + λ Σ w|β|, which is
scikit-learn's objective on standardised columns. Each function returns the coefficients, one row for each node.
"""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from cvarport.graphs.glasso_kernel import solve_column
from cvarport.graphs.settings import Criterion
from cvarport.graphs.tuning import PATH, ROWS_A_TERM, Sample, first_minimum, information_cost
from cvarport.numerics.arrays import Floats, Mask
from cvarport.numerics.kernels import kernel

# A descent ends when no coefficient moves by this much. Both are judgements of accuracy against time: the fits that
# only choose the penalty are rough, and the one at that penalty is then made closely.
COEFFICIENT_TOLERANCE = 1e-9
ROUGH_COEFFICIENT_TOLERANCE = 1e-5
# The ridge penalties to try, from one that shrinks nearly all away to nearly none.
RIDGE_PATH = np.geomspace(30, 1e-4, 40)
# Takes the place of a zero coefficient that the adaptive lasso would divide by.
LEAST_COEFFICIENT = 1e-150


@kernel
def residual_variance(moments: Floats, node: int, beta: Floats) -> float:
    """What the coefficients `beta`, (nodes,), leave of the node's variance, under second `moments`, (nodes, nodes)."""
    used = np.flatnonzero(beta)
    variance = moments[node, node]
    for k in used:
        fitted = 0.0
        for i in used:
            fitted += moments[k, i] * beta[i]
        variance += beta[k] * (fitted - 2 * moments[node, k])
    return float(variance)


def least_squares(correlation: Floats, node: int, used: np.ndarray) -> Floats:
    """The node's unpenalised regression on the nodes `used`, with a zero for each of the others."""
    beta = np.zeros(len(correlation))
    beta[used] = np.linalg.solve(correlation[np.ix_(used, used)], correlation[node, used])
    return beta


def _path(
    correlation: Floats, node: int, penalties: Iterable[float], weights: Floats, tolerance: float
) -> Iterator[Floats]:
    """The node's coefficients at each penalty in turn, each started from the last."""
    beta = np.zeros(len(correlation))
    fitted = np.empty(len(correlation))
    for penalty in penalties:
        solve_column(node, correlation[node], penalty * weights, correlation, beta, fitted, tolerance)
        yield beta.copy()


def _tuned_lasso(sample: Sample, node: int, penalty: float | Criterion, weights: Floats) -> Floats:
    """One node's coefficients, at the penalty given or at the one that the criterion chooses."""
    correlation = sample.correlation
    rows = sample.rows_of_node[node]
    if not isinstance(penalty, str):
        return next(_path(correlation, node, [penalty], weights, COEFFICIENT_TOLERANCE))
    penalties = np.delete(np.abs(correlation[node]) / weights, node).max() * PATH
    if penalty == "cv":
        paths = [
            _path(train.correlation, node, penalties, weights, ROUGH_COEFFICIENT_TOLERANCE) for train, _ in sample.folds
        ]
        scores = (
            sum(residual_variance(test, node, beta) for beta, (_, test) in zip(betas, sample.folds, strict=True))
            for betas in zip(*paths, strict=True)
        )
    else:
        cost = information_cost(penalty, rows, sample.nodes - 1)
        scores = (
            regression_score(residual_variance(correlation, node, beta), int(np.count_nonzero(beta)), rows, cost)
            for beta in _path(correlation, node, penalties, weights, ROUGH_COEFFICIENT_TOLERANCE)
        )
    # A hair more, so that rounding lets no term in at the top of the path.
    chosen = penalties[first_minimum(scores)] * (1 + 1e-12)
    return next(_path(correlation, node, [chosen], weights, COEFFICIENT_TOLERANCE))


def regression_score(variance: float, terms: float, rows: float, cost: float) -> float:
    """An information criterion. With more nodes than rows a fit can be made perfect, so only small ones count."""
    if terms <= rows / ROWS_A_TERM and variance > 0:
        return rows * math.log(variance) + cost * terms
    return math.inf


def lasso(sample: Sample, penalty: float | Criterion) -> Floats:
    """Each node's lasso, with a penalty of its own if a criterion chooses it. The sample keeps the result."""
    if penalty not in sample.lassos:
        weights = np.ones(sample.nodes)
        sample.lassos[penalty] = np.array(
            [_tuned_lasso(sample, node, penalty, weights) for node in range(sample.nodes)]
        )
    return sample.lassos[penalty]


def adaptive_lasso(sample: Sample, penalty: float | Criterion) -> Floats:
    """A second lasso, with each penalty divided by the size of the first one's coefficient (Zou 2006)."""
    sizes = np.abs(lasso(sample, penalty))
    weights = 1 / np.maximum(sizes, LEAST_COEFFICIENT)
    second = np.array([_tuned_lasso(sample, node, penalty, weights[node]) for node in range(sample.nodes)])
    return np.where(sizes > 10 * LEAST_COEFFICIENT, second, 0.0)


def noise_level(sample: Sample) -> Floats:
    """For each node, about the largest correlation that chance gives it with any other."""
    return np.asarray(np.sqrt(2 * math.log(sample.nodes) / sample.rows_of_node))


def thresholded_lasso(sample: Sample, penalty: float | Criterion) -> Floats:
    """The lasso's coefficients above the noise level, fitted again without a penalty."""
    rows = []
    for node, (beta, level) in enumerate(zip(lasso(sample, penalty), noise_level(sample), strict=True)):
        threshold = level * math.sqrt(residual_variance(sample.correlation, node, beta))
        rows.append(least_squares(sample.correlation, node, np.flatnonzero(np.abs(beta) > threshold)))
    return np.array(rows)


def scaled_lasso(sample: Sample) -> Floats:
    """The penalty is the noise level times the residuals' standard deviation: no tuning (Sun and Zhang 2012)."""
    correlation = sample.correlation
    betas = np.zeros(correlation.shape)
    fitted = np.empty(sample.nodes)
    for node, level in enumerate(noise_level(sample)):
        deviation = 1.0
        last = math.inf
        while last - deviation > COEFFICIENT_TOLERANCE:  # it falls at every step
            penalties = np.full(sample.nodes, level * deviation)
            solve_column(node, correlation[node], penalties, correlation, betas[node], fitted, COEFFICIENT_TOLERANCE)
            last = deviation
            deviation = math.sqrt(residual_variance(correlation, node, betas[node]))
    return betas


def ridge(sample: Sample, penalty: float | Criterion) -> tuple[Floats, Mask]:
    """One penalty for all nodes. Every node's regression can be read from the inverse of C + λI.

    Ridge sets nothing to zero, so this also says which coefficients are too many standard errors from it for chance.
    """
    identity = np.eye(sample.nodes)
    values = np.linalg.eigvalsh(sample.correlation)

    def solve(correlation: Floats, size: float) -> Floats:
        inverse = np.linalg.inv(correlation + size * identity)
        return identity - inverse / np.diag(inverse)[:, None]

    def variances(moments: Floats, betas: Floats) -> Floats:
        return np.asarray(np.sum((identity - betas) @ moments * (identity - betas), axis=1))

    def score(size: float) -> float:
        if penalty == "cv":
            return sum(variances(test, solve(train.correlation, size)).sum() for train, test in sample.folds)
        variance = np.exp(np.log(variances(sample.correlation, solve(sample.correlation, size))).mean())
        # No term is ever left out, so the extended BIC's charge for choosing among them does not apply.
        criterion: Criterion = "aic" if penalty == "aic" else "bic"
        cost = information_cost(criterion, sample.rows, sample.nodes)
        effective_terms = (sample.nodes - 1) * np.mean(values / (values + size))
        return regression_score(variance, effective_terms, sample.rows, cost)

    size = RIDGE_PATH[first_minimum(map(score, RIDGE_PATH))] if isinstance(penalty, str) else penalty
    betas = solve(sample.correlation, size)
    inverse = np.linalg.inv(sample.correlation + size * identity)
    spread = np.outer(variances(sample.correlation, betas), np.diag(inverse @ sample.correlation @ inverse))
    return betas, np.abs(betas) > np.sqrt(2 * spread) * noise_level(sample)[:, None]
