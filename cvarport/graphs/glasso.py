"""The graphical lasso, plain and adaptive, and the choice of its penalty.

It maximises  log det Ω − tr(SΩ) − Σ λ[i,j] |Ω[i,j]|  over precision matrices Ω, with the diagonal unpenalised.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from cvarport.arrays import Floats
from cvarport.correlation import effective_rows, gap_correlation, to_correlation
from cvarport.errors import NumericalError
from cvarport.graphs.glasso_kernel import descend

Criterion = Literal["ebic", "bic", "aic", "cv"]
EBIC_GAMMA = 0.5
ADAPTIVE_POWER = 0.5
PATH_LENGTH = 30
PATH_RANGE = 1e-3
# The dense end of a path is by far the slowest, so it is left once this many steps have brought no gain.
PATIENCE = 4
FOLDS = 5
TOLERANCE = 1e-7
SEARCH_TOLERANCE = 1e-4


@dataclass(frozen=True, eq=False)
class SparsePrecision:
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
    sample: Floats, penalties: Iterable[float], weights: Floats | None = None, tolerance: float = TOLERANCE
) -> Iterator[SparsePrecision]:
    """Solutions for falling penalties, each started from the last. `weights` multiplies the penalty entry by entry."""
    sample = np.array(sample, dtype=float, order="C")
    weights = np.ones(sample.shape) if weights is None else np.ascontiguousarray(weights)
    covariance, betas, last = sample.copy(), np.zeros(sample.shape), math.inf
    for penalty in penalties:
        # The descent stays positive definite only from a start within the penalty of the sample.
        covariance = sample + (covariance - sample) * min(1.0, penalty / last)
        settled = descend(sample, penalty * weights, covariance, betas, tolerance)
        diagonal = 1 / (np.diag(sample) - np.sum(covariance * betas, axis=1))
        if not (settled and np.all(diagonal > 0)):
            raise NumericalError(f"the graphical lasso did not converge at a penalty of {penalty:.3g}")
        precision = (np.eye(len(sample)) - betas) * diagonal[:, None]
        linked = (precision != 0) & (precision.T != 0)
        yield SparsePrecision((precision + precision.T) / 2 * linked, penalty)
        last = penalty or math.inf


def graphical_lasso(sample: Floats, penalty: float, weights: Floats | None = None) -> SparsePrecision:
    return next(glasso_path(sample, [penalty], weights))


def adaptive_weights(initial_precision: Floats) -> Floats:
    """Strong links are penalised less (Fan, Feng and Wu 2009); an entry that starts at zero stays there."""
    return np.maximum(np.abs(initial_precision + initial_precision.T) / 2, 1e-24) ** -ADAPTIVE_POWER


def information_cost(criterion: Criterion, rows: float, nodes: int) -> float:
    """What each edge adds to minus twice the log-likelihood. The extended BIC is Foygel and Drton's (2010)."""
    if criterion == "aic":
        return 2.0
    return math.log(rows) + (4 * EBIC_GAMMA * math.log(nodes) if criterion == "ebic" else 0.0)


def fit_glasso(data: Floats, penalty: float | Criterion = "ebic", *, adaptive: bool = False) -> SparsePrecision:
    """The graphical lasso on the correlations of `data`, (rows, nodes) with NaN for gaps."""
    sample = gap_correlation(data)
    weights = _weights(data, sample, adaptive)
    if isinstance(penalty, str):
        largest = max(np.max(np.abs(sample - np.eye(len(sample))) / weights), 1e-12)
        penalties = largest * np.geomspace(1, PATH_RANGE, PATH_LENGTH)
        if penalty == "cv":
            scores = _held_out_deviances(data, penalties, adaptive)
        else:
            rows = effective_rows(data)
            cost = information_cost(penalty, rows, len(sample))
            path = glasso_path(sample, penalties, weights, SEARCH_TOLERANCE)
            scores = (rows * fit.deviance(sample) + cost * fit.edge_count for fit in path)
        penalty = float(penalties[first_minimum(scores)])
    return graphical_lasso(sample, penalty, weights)


def first_minimum(scores: Iterable[float]) -> int:
    """The place of the least score, reading on only while there is hope of a better one."""
    best, best_score = 0, math.inf
    for step, score in enumerate(scores):
        if score < best_score:
            best, best_score = step, score
        elif step - best >= PATIENCE:
            break
    return best


def _weights(data: Floats, sample: Floats, adaptive: bool) -> Floats:
    if not adaptive:
        return np.ones(sample.shape)
    # With few rows for each node the inverse is mostly noise, and the plain lasso is the better start.
    plenty = effective_rows(data) >= 3 * len(sample)
    return adaptive_weights(np.linalg.inv(sample) if plenty else fit_glasso(data).precision)


def _held_out_deviances(data: Floats, penalties: Floats, adaptive: bool) -> Iterator[float]:
    # Every fifth row, not a block of rows: a late listing would be missing from whole blocks.
    fold = np.arange(len(data)) % FOLDS
    tests = [gap_correlation(data[fold == k]) for k in range(FOLDS)]
    paths = []
    for k in range(FOLDS):
        sample = gap_correlation(data[fold != k])
        paths.append(glasso_path(sample, penalties, _weights(data[fold != k], sample, adaptive), SEARCH_TOLERANCE))
    for fits in zip(*paths, strict=True):
        yield sum(fit.deviance(test) for fit, test in zip(fits, tests, strict=True))
