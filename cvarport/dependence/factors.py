"""The market and sector factors, set apart so that a lasso does not shrink them.

They link many pairs at once, each a little. Shrinking all those links makes a broad portfolio look far too safe.
"""

from dataclasses import dataclass

import numpy as np

from cvarport.dependence.settings import DependenceSettings
from cvarport.graphs.tuning import Sample
from cvarport.margins.model import Margins
from cvarport.numerics.arrays import Floats


@dataclass(frozen=True, eq=False)
class FactorSplit:
    """The stocks' correlation is L Lᵀ for the `loadings` L, (stocks, factors), plus that of the `rest`."""

    loadings: Floats
    rest: Sample

    def whole_correlation(self, of_rest: Floats) -> Floats:
        left = np.sqrt(1 - np.sum(self.loadings**2, axis=1))
        return np.asarray(self.loadings @ self.loadings.T + of_rest * np.outer(left, left))


def split_factors(margins: Margins, settings: DependenceSettings) -> FactorSplit:
    """The factors are the first principal component and any other larger than noise gives (Marchenko and Pastur 1967).

    Each is taken down to the average of the other components, not to nothing, which keeps the rest of full rank.
    """
    scores = margins.normal_scores
    weights = margins.day_weights
    sample = Sample(scores, weights)
    if settings.lasso == "plain":
        return FactorSplit(np.zeros((sample.nodes, 0)), sample)
    values, vectors = np.linalg.eigh(sample.correlation)
    count = max(1, int(np.count_nonzero(values > (1 + np.sqrt(sample.nodes / sample.rows)) ** 2)))
    average = values[:-count].mean()
    values = np.maximum(values[-count:], average)
    vectors = vectors[:, -count:]
    seen = ~np.isnan(scores)
    standard = scores / np.sqrt(weights @ np.nan_to_num(scores) ** 2 / (weights @ seen))
    # A day that shows little of a factor's stocks must not be scaled up without bound.
    factors = np.nan_to_num(standard) @ vectors / np.maximum(seen @ vectors**2, 0.25)
    rest = standard - (factors * (1 - np.sqrt(average / values))) @ vectors.T
    return FactorSplit(vectors * np.sqrt(values - average), Sample(rest, weights))
