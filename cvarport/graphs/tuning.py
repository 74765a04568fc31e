"""What the estimators share in choosing a penalty."""

import math
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from cvarport.graphs.settings import Criterion
from cvarport.numerics.arrays import Floats
from cvarport.numerics.correlation import effective_rows, gap_correlation

# The extended BIC's charge for choosing among many candidates. Zero is the plain BIC, and a half is the usual choice.
EBIC_GAMMA = 0.5
# The penalties to try, as shares of the least one that leaves no link.
PATH = np.geomspace(1, 1e-3, 30)
# The dense end of a path is by far the slowest, so it is left once this many steps have brought no gain. The
# number is a judgement: more would find a later minimum, if there is one.
PATH_PATIENCE = 4
# The usual number for cross-validation.
FOLDS = 10
# A regression needs about this many rows for each term, or it fits mostly noise. The number is a judgement.
ROWS_A_TERM = 3


class Sample:
    """A data matrix, (rows, nodes) with NaN for gaps and perhaps weighted rows, and its summaries for estimators."""

    def __init__(self, data: Floats, weights: Floats | None = None) -> None:
        self.data = data
        self.nodes = data.shape[1]
        self.weights = np.ones(len(data)) if weights is None else weights
        self.rows = effective_rows(data, self.weights)
        # Several estimators start from the nodewise lasso, so it is kept, by penalty.
        self.lassos: dict[float | Criterion, Floats] = {}

    @cached_property
    def correlation(self) -> Floats:
        return gap_correlation(self.data, self.weights)

    @cached_property
    def rows_of_node(self) -> Floats:
        """The rows that each node has in common with an average other node."""
        seen = ~np.isnan(self.data)
        return np.asarray(np.maximum((seen.sum(axis=1) - 1) @ seen / (self.nodes - 1), 2.0))

    @cached_property
    def folds(self) -> list[tuple["Sample", Floats]]:
        """Each fold's training sample and held-out second moments.

        A fold is every tenth row, not a block of rows: a late listing would be missing from whole blocks.
        """
        fold = np.arange(len(self.data)) % min(FOLDS, len(self.data))
        standard = np.nan_to_num((self.data - np.nanmean(self.data, axis=0)) / np.nanstd(self.data, axis=0))
        seen = (~np.isnan(self.data)).astype(float)
        # Dividing by each pair's expected count keeps the moments unbiased, however few rows a fold has.
        expected = np.maximum((seen.T * self.weights) @ seen, 1) / (fold.max() + 1)
        standard *= np.sqrt(self.weights)[:, None]
        folds = []
        for k in np.unique(fold):
            training = Sample(self.data[fold != k], self.weights[fold != k])
            held_out = standard[fold == k]
            folds.append((training, held_out.T @ held_out / expected))
        return folds


def information_cost(criterion: Criterion, rows: float, candidates: int) -> float:
    """What each parameter, of so many `candidates`, adds to minus twice the log-likelihood (Chen and Chen 2008)."""
    if criterion == "aic":
        return 2.0
    if criterion == "ebic":
        return math.log(rows) + 2 * EBIC_GAMMA * math.log(candidates)
    return math.log(rows)


def first_minimum(scores: Iterable[float]) -> int:
    """The place of the least score, reading on only while there is hope of a better one."""
    best = 0
    best_score = math.inf
    for step, score in enumerate(scores):
        if score < best_score:
            best = step
            best_score = score
        elif step - best >= PATH_PATIENCE:
            break
    return best
