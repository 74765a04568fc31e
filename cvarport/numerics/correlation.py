"""Correlations of columns that have gaps."""

import numpy as np

from cvarport.numerics.arrays import Floats

MIN_COMMON_ROWS = 20
EIGENVALUE_FLOOR = 1e-4


def pairwise_correlation(data: Floats, weights: Floats | None = None) -> tuple[Floats, Floats]:
    """Pearson's correlation of each pair on the rows that both have, and the number of those rows.

    `data` is (rows, columns) with NaN for gaps, and `weights` weights its rows. A pair with no variation in common
    gets NaN.
    """
    seen = (~np.isnan(data)).astype(float)
    values = np.nan_to_num(data)
    common = seen.T @ seen
    weighted = values if weights is None else values * weights[:, None]
    total = common if weights is None else (seen.T * weights) @ seen
    with np.errstate(divide="ignore", invalid="ignore"):
        means = weighted.T @ seen / total
        variances = (weighted * values).T @ seen / total - means**2
        correlation = (weighted.T @ values / total - means * means.T) / np.sqrt(variances * variances.T)
    return np.where(np.isfinite(correlation), correlation, np.nan), common


def gap_correlation(data: Floats, weights: Floats | None = None) -> Floats:
    """A valid correlation matrix from pairwise estimates. Pairs with too few common rows get the average."""
    correlation, common = pairwise_correlation(data, weights)
    known = (common >= min(MIN_COMMON_ROWS, len(data))) & ~np.isnan(correlation)
    np.fill_diagonal(known, False)
    correlation = np.where(known, correlation, correlation[known].mean() if known.any() else 0.0)
    np.fill_diagonal(correlation, 1.0)
    return floor_eigenvalues(correlation)


def floor_eigenvalues(correlation: Floats) -> Floats:
    """Leave a positive-definite matrix alone; otherwise lift its small eigenvalues.

    A negative eigenvalue measures the noise that gaps have added, so the floor is its size. A floor of nearly
    zero would offer the optimiser riskless hedges that do not exist.
    """
    values, vectors = np.linalg.eigh(correlation)
    if values[0] >= EIGENVALUE_FLOOR:
        return (correlation + correlation.T) / 2
    floor = np.clip(-values[0], EIGENVALUE_FLOOR, 0.2)
    return to_correlation((vectors * np.maximum(values, floor)) @ vectors.T)


def to_correlation(covariance: Floats) -> Floats:
    scale = np.sqrt(np.diag(covariance))
    correlation = (covariance + covariance.T) / 2 / np.outer(scale, scale)
    np.fill_diagonal(correlation, 1.0)
    return np.asarray(correlation)


def effective_rows(data: Floats, weights: Floats) -> float:
    """The number of equal rows that are worth as much as the weighted ones behind an average pair (Kish 1965)."""
    seen = (~np.isnan(data)).sum(axis=1)
    pairs = seen * (seen - 1) / (data.shape[1] * (data.shape[1] - 1))
    return float((weights @ pairs) ** 2 / (weights**2 @ pairs or np.inf))
