"""Every estimator behind one function."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cvarport.errors import DataError
from cvarport.graphs import nodewise, subsets
from cvarport.graphs.glasso import fit_glasso
from cvarport.graphs.inference import Inference, adjust_p_values, desparsify, nodewise_precision
from cvarport.graphs.settings import METHODS, TESTING_METHODS, Criterion, GraphSettings
from cvarport.graphs.tuning import ROWS_A_TERM, Sample
from cvarport.numerics.arrays import Floats, Mask
from cvarport.settings import suggestion

# Memory grows with the square of the nodes, and time faster. Both of these limits are judgements.
MAX_NODES = 3000
FEWEST_VALUES = 10


@dataclass(frozen=True, eq=False)
class Graph:
    """Symmetric matrices, in the order of the data's columns.

    Attributes
    ----------
    selected : boolean array of shape (nodes, nodes)
        The links found.
    partial_correlation : array of shape (nodes, nodes)
        −Θ[i,j] / √(Θ[i,i] Θ[j,j]), for the precision matrix Θ.
    lower, upper : array of shape (nodes, nodes), optional
        From the desparsified methods: an interval for one pair at a time.
    p_adjusted : array of shape (nodes, nodes), optional
        From the same: p-values that allow for the number of pairs.
    """

    selected: Mask
    partial_correlation: Floats
    lower: Floats | None = None
    upper: Floats | None = None
    p_adjusted: Floats | None = None


def estimate_graph(data: ArrayLike, method: str = "desparsified", **settings: Any) -> Graph:
    """Find which columns are linked, given all the others.

    Parameters
    ----------
    data : array of shape (rows, nodes)
        NaN is a gap.
    method : str, default "desparsified"
        Any ``--method`` of ``cvarport network``.
    **settings
        ``penalty``, ``level`` and ``correction``.

    Returns
    -------
    Graph

    Examples
    --------
    >>> import numpy as np
    >>> chain = np.random.default_rng(0).standard_normal((2000, 3)).cumsum(axis=1)
    >>> cvarport.estimate_graph(chain, "desparsified").selected.astype(int)
    array([[0, 1, 0],
           [1, 0, 1],
           [0, 1, 0]])
    """
    if method not in METHODS:
        raise DataError(
            f"There is no method called {method}; choose from {', '.join(METHODS)}.{suggestion(method, METHODS)}"
        )
    return estimate(checked_sample(data), method, GraphSettings(**settings))


def checked_sample(data: ArrayLike) -> Sample:
    """A caller's table as a centred `Sample`, or a `DataError` if no graph could be estimated from it."""
    try:
        matrix = np.array(data, dtype=float)
    except (TypeError, ValueError):
        raise DataError("The data must be a table of numbers.") from None
    if matrix.ndim != 2 or not 2 <= matrix.shape[1] <= MAX_NODES or np.isinf(matrix).any():
        raise DataError(f"The data must be a table of finite numbers with 2 to {MAX_NODES:,} columns.")
    for number, column in enumerate(matrix.T):
        values = column[~np.isnan(column)]
        if values.size < FEWEST_VALUES or np.ptp(values) == 0:
            raise DataError(
                f"Column {number} of the data needs at least {FEWEST_VALUES} values that are not all the same."
            )
    return Sample(matrix - np.nanmean(matrix, axis=0))


def estimate(sample: Sample, method: str, settings: GraphSettings) -> Graph:
    """The graph by any of the `METHODS`, on a sample that has been checked."""
    penalty = settings.penalty
    if method in TESTING_METHODS:
        start = _start_for_tests(sample, method, penalty)
        return _tested(desparsify(sample, start, settings.level), settings)
    if method in ("glasso", "adaptive_glasso"):
        sparse = fit_glasso(sample, penalty, adaptive=method == "adaptive_glasso")
        return Graph((sparse.precision != 0) & ~np.eye(sample.nodes, dtype=bool), sparse.partial_correlation)
    if method == "ridge":
        betas, large = nodewise.ridge(sample, penalty)
        return Graph(large & large.T, _combined(betas).partial_correlation)
    if method in ("forward", "backward", "best_subset"):
        criterion = penalty if isinstance(penalty, str) and penalty != "cv" else "bic"
        return _combined(subsets.select(sample, method, criterion))
    if method == "scaled_lasso":
        return _combined(nodewise.scaled_lasso(sample))
    if method == "adaptive_lasso":
        return _combined(nodewise.adaptive_lasso(sample, penalty))
    if method == "thresholded_lasso":
        return _combined(nodewise.thresholded_lasso(sample, penalty))
    return _combined(nodewise.lasso(sample, penalty), either=method == "nodewise_or")


def _start_for_tests(sample: Sample, method: str, penalty: float | Criterion) -> Floats:
    """The precision matrix that one of the `TESTING_METHODS` removes the bias from."""
    # Testing needs a start that predicts well, not a sparse one: what it shrinks away is left as bias.
    if penalty == "ebic" and sample.rows > ROWS_A_TERM * sample.nodes:
        penalty = "aic"
    if method == "desparsified":
        return nodewise_precision(sample, nodewise.lasso(sample, penalty))
    return fit_glasso(sample, penalty).precision


def _combined(betas: Floats, either: bool = False) -> Graph:
    """The graph from each node's regression, (nodes, nodes). β[j,k] β[k,j] is ρ².

    A link needs each node in the other's regression, or with `either`, just one.
    """
    used = betas != 0
    product = betas * betas.T
    selected = used | used.T if either else used & used.T
    # Where the two coefficients differ in sign or one is zero, their average is taken.
    average = np.where(selected, (betas + betas.T) / 2, 0.0)
    partial = np.where(product > 0, np.sign(betas) * np.sqrt(np.abs(product)), average)
    return Graph(selected, np.clip(partial, -1, 1) + np.eye(len(betas)))


def _tested(inference: Inference, settings: GraphSettings) -> Graph:
    """The graph of the links that stay significant once the number of pairs is allowed for."""
    pairs = np.triu_indices(len(inference.p_value), 1)
    adjusted = np.full(inference.p_value.shape, np.nan)
    adjusted[pairs] = adjusted.T[pairs] = adjust_p_values(inference.p_value[pairs], settings.correction)
    return Graph(adjusted < settings.level, inference.partial_correlation, inference.lower, inference.upper, adjusted)
