"""The market and sector factors, set apart so that a lasso does not shrink them.

They link many pairs at once, each a little. Shrinking all those links makes a broad portfolio look far too safe.
"""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from cvarport.dependence.settings import DependenceSettings
from cvarport.graphs.tuning import Sample
from cvarport.margins.model import Margins
from cvarport.numerics.arrays import Floats
from cvarport.numerics.correlation import effective_rows

# A day that shows less than this share of a factor's stocks is scaled up no further. The number is a judgement.
LEAST_FACTOR_SEEN = 0.25


@dataclass(frozen=True, eq=False)
class FactorSplit:
    """The stocks' correlation is L Lᵀ for the `loadings` L, (stocks, factors), plus that of the `rest`."""

    loadings: Floats
    rest: Sample

    def whole_correlation(self, of_rest: Floats) -> Floats:
        """The stocks' correlation, with the factors put back into an estimate of the rest's."""
        left = np.sqrt(1 - np.sum(self.loadings**2, axis=1))
        return np.asarray(self.loadings @ self.loadings.T + of_rest * np.outer(left, left))


# The lassos of one study share a split, which lasts as long as its margins.
_SPLITS: WeakKeyDictionary[Margins, FactorSplit] = WeakKeyDictionary()


def split_factors(margins: Margins, settings: DependenceSettings) -> FactorSplit:
    """The normal scores as factors and a rest for the lasso to shrink. The plain lasso has no factors."""
    if settings.lasso == "plain":
        return FactorSplit(np.zeros((len(margins.tickers), 0)), Sample(margins.normal_scores, margins.day_weights))
    if margins not in _SPLITS:
        _SPLITS[margins] = _principal_factors(margins.normal_scores, margins.day_weights, margins.score_correlation)
    return _SPLITS[margins]


def _principal_factors(scores: Floats, weights: Floats, correlation: Floats) -> FactorSplit:
    """The factors are the first principal component and any other larger than noise gives (Marchenko and Pastur 1967).

    Each is taken down to the average of the other components, not to nothing, which keeps the rest of full rank.
    """
    values, vectors = np.linalg.eigh(correlation)
    noise = (1 + np.sqrt(len(values) / effective_rows(scores, weights))) ** 2
    count = max(1, int(np.count_nonzero(values > noise)))
    average = values[:-count].mean()
    values = np.maximum(values[-count:], average)
    vectors = vectors[:, -count:]
    seen = ~np.isnan(scores)
    filled = np.where(seen, scores, 0.0)
    deviations = np.sqrt(weights @ filled**2 / (weights @ seen))
    factors = filled @ (vectors / deviations[:, None]) / np.maximum(seen @ vectors**2, LEAST_FACTOR_SEEN)
    rest = scores / deviations - (factors * (1 - np.sqrt(average / values))) @ vectors.T
    return FactorSplit(vectors * np.sqrt(values - average), Sample(rest, weights))
