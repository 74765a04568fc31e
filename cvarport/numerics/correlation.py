"""Correlations of columns that have gaps."""

from contextlib import suppress

import numpy as np

from cvarport.numerics.arrays import Floats

# A pair with fewer rows in common gets no estimate. It is a judgement: more cut noise, but leave more pairs unknown.
MIN_COMMON_ROWS = 20
# The least and the most that small eigenvalues are lifted to. Both are judgements: see `floor_eigenvalues`.
EIGENVALUE_FLOOR = 1e-4
HIGHEST_FLOOR = 0.2


def pairwise_correlation(data: Floats, weights: Floats | None = None) -> tuple[Floats, Floats]:
    """Pearson's correlation of each pair on the rows that both have, and the number of those rows.

    `data` is (rows, columns) with NaN for gaps, and `weights` weights its rows. A pair with no variation in common
    gets NaN.
    """
    missing = np.isnan(data)
    seen = (~missing).astype(np.float32)  # counts are exact in single precision
    common = (seen.T @ seen).astype(float)
    # With the root of the weight on each side, the symmetric products take half the work.
    roots = np.ones((len(data), 1)) if weights is None else np.sqrt(weights)[:, None]
    present = seen * roots
    plain = np.where(missing, 0.0, data)
    values = plain * roots
    total = common if weights is None else present.T @ present
    with np.errstate(divide="ignore", invalid="ignore"):
        means = values.T @ present / total
        variances = (values * plain).T @ present / total - means**2
        correlation = (values.T @ values / total - means * means.T) / np.sqrt(variances * variances.T)
    return np.where(np.isfinite(correlation), correlation, np.nan), common


def gap_correlation(data: Floats, weights: Floats | None = None) -> Floats:
    """A valid correlation matrix from pairwise estimates. Pairs with too few common rows get the average."""
    correlation, common = pairwise_correlation(data, weights)
    known = (common >= min(MIN_COMMON_ROWS, len(data))) & ~np.isnan(correlation)
    np.fill_diagonal(known, False)
    average = correlation[known].mean() if known.any() else 0.0
    correlation = np.where(known, correlation, average)
    np.fill_diagonal(correlation, 1.0)
    return floor_eigenvalues(correlation)


def floor_eigenvalues(correlation: Floats) -> Floats:
    """Leave a positive-definite matrix alone; otherwise lift its small eigenvalues.

    A negative eigenvalue measures the noise that gaps have added, so the floor is its size. A floor of nearly
    zero would offer the optimiser riskless hedges that do not exist.
    """
    with suppress(np.linalg.LinAlgError):
        np.linalg.cholesky(correlation - EIGENVALUE_FLOOR * np.eye(len(correlation)))
        return (correlation + correlation.T) / 2
    values, vectors = np.linalg.eigh(correlation)
    floor = np.clip(-values[0], EIGENVALUE_FLOOR, HIGHEST_FLOOR)
    return to_correlation((vectors * np.maximum(values, floor)) @ vectors.T)


def to_correlation(covariance: Floats) -> Floats:
    """A covariance's correlation matrix, exactly symmetric and with ones on its diagonal."""
    scale = np.sqrt(np.diag(covariance))
    correlation = (covariance + covariance.T) / 2 / np.outer(scale, scale)
    np.fill_diagonal(correlation, 1.0)
    return np.asarray(correlation)


def effective_rows(data: Floats, weights: Floats) -> float:
    """The number of equal rows that are worth as much as the weighted ones behind an average pair (Kish 1965)."""
    seen = (~np.isnan(data)).sum(axis=1)
    pairs = seen * (seen - 1) / (data.shape[1] * (data.shape[1] - 1))
    squares = weights**2 @ pairs
    return float((weights @ pairs) ** 2 / squares) if squares else 0.0
