"""The graphical lasso, plain and adaptive, and the choice of its penalty.

It maximises  log det Ω − tr(SΩ) − Σ λ[i,j] |Ω[i,j]|  over precision matrices Ω, with the diagonal unpenalised.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from cvarport.errors import NumericalError
from cvarport.graphs.glasso_kernel import solve_graph
from cvarport.graphs.settings import Criterion
from cvarport.graphs.tuning import PATH, ROWS_A_TERM, Sample, first_minimum, information_cost
from cvarport.numerics.arrays import Floats
from cvarport.numerics.correlation import to_correlation

# Each entry's penalty is divided by this power of its first estimate (Fan, Feng and Wu 2009).
ADAPTIVE_POWER = 0.5
# These take the place of zeros: a first estimate's, and the penalty at the top of the path if no pair is correlated.
LEAST_FIRST_ESTIMATE = 1e-24
LEAST_FIRST_PENALTY = 1e-12
# A descent ends when no covariance moves by this much. Both are judgements of accuracy against time: the fits that only
# choose the penalty are rough, and the one at that penalty is then made closely.
COVARIANCE_TOLERANCE = 1e-7
ROUGH_COVARIANCE_TOLERANCE = 1e-4


@dataclass(frozen=True, eq=False)
class SparsePrecision:
    """A precision matrix, (nodes, nodes), and the penalty that gave it."""

    precision: Floats
    penalty: float

    @property
    def edge_count(self) -> int:
        return int(np.count_nonzero(self.precision) - len(self.precision)) // 2

    @property
    def partial_correlation(self) -> Floats:
        return 2 * np.eye(len(self.precision)) - to_correlation(self.precision)

    def deviance(self, sample: Floats) -> float:
        """Minus twice the Gaussian log-likelihood of one row, but for a constant."""
        sign, log_determinant = np.linalg.slogdet(self.precision)
        return float(np.vdot(sample, self.precision) - log_determinant) if sign > 0 else math.inf


def glasso_path(
    sample: Floats, penalties: Iterable[float], weights: Floats | None = None, tolerance: float = COVARIANCE_TOLERANCE
) -> Iterator[SparsePrecision]:
    """Solutions for falling penalties, each started from the last. `weights` multiplies the penalty entry by entry."""
    sample = np.array(sample, dtype=float, order="C")
    weights = np.ones(sample.shape) if weights is None else np.ascontiguousarray(weights)
    covariance = sample.copy()
    betas = np.zeros(sample.shape)
    last = math.inf
    for penalty in penalties:
        precision = np.empty(sample.shape)
        fall = min(1.0, penalty / last)
        if not solve_graph(sample, penalty, weights, fall, covariance, betas, tolerance, precision):
            raise NumericalError(f"the graphical lasso did not converge at a penalty of {penalty:.3g}")
        yield SparsePrecision(precision, penalty)
        last = penalty if penalty else math.inf


def graphical_lasso(sample: Floats, penalty: float, weights: Floats | None = None) -> SparsePrecision:
    """The solution at one penalty, for the correlations `sample`. `weights` multiplies it entry by entry."""
    return next(glasso_path(sample, [penalty], weights))


def adaptive_weights(initial_precision: Floats) -> Floats:
    """Multiples of the penalty that spare strong links (Fan, Feng and Wu 2009). An entry at zero stays there."""
    sizes = np.abs(initial_precision + initial_precision.T) / 2
    return np.maximum(sizes, LEAST_FIRST_ESTIMATE) ** -ADAPTIVE_POWER


def fit_glasso(sample: Sample, penalty: float | Criterion = "ebic", *, adaptive: bool = False) -> SparsePrecision:
    """The graphical lasso on a sample's correlations. The extended BIC is Foygel and Drton's (2010)."""
    weights = _weights(sample, adaptive)
    if isinstance(penalty, str):
        penalty = _chosen_penalty(sample, penalty, weights, adaptive)
    return graphical_lasso(sample.correlation, penalty, weights)


def _chosen_penalty(sample: Sample, criterion: Criterion, weights: Floats, adaptive: bool) -> float:
    """The penalty that scores best by the `criterion`, on a path down from the least one that leaves no link."""
    correlation = sample.correlation
    largest = np.max(np.abs(correlation - np.eye(sample.nodes)) / weights)
    penalties = max(largest, LEAST_FIRST_PENALTY) * PATH
    if criterion == "cv":
        paths = [
            glasso_path(train.correlation, penalties, _weights(train, adaptive), ROUGH_COVARIANCE_TOLERANCE)
            for train, _ in sample.folds
        ]
        scores = (
            sum(fit.deviance(test) for fit, (_, test) in zip(fits, sample.folds, strict=True))
            for fits in zip(*paths, strict=True)
        )
    else:
        cost = information_cost(criterion, sample.rows, sample.nodes**2)
        path = glasso_path(correlation, penalties, weights, ROUGH_COVARIANCE_TOLERANCE)
        scores = (sample.rows * fit.deviance(correlation) + cost * fit.edge_count for fit in path)
    return float(penalties[first_minimum(scores)])


def _weights(sample: Sample, adaptive: bool) -> Floats:
    if not adaptive:
        return np.ones(sample.correlation.shape)
    # With few rows for each node the inverse is mostly noise, and the plain lasso is the better start.
    if sample.rows >= ROWS_A_TERM * sample.nodes:
        return adaptive_weights(np.linalg.inv(sample.correlation))
    return adaptive_weights(fit_glasso(sample).precision)
