"""Any scikit-learn covariance estimator as a dependence model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from cvarport.dependence.gaps import FIT_SEED, whole_days
from cvarport.dependence.model import Dependence, labelled
from cvarport.dependence.settings import DependenceSettings
from cvarport.errors import DataError
from cvarport.margins.model import Margins
from cvarport.numerics.correlation import to_correlation


@dataclass(frozen=True)
class CovarianceEstimator:
    """Adapts an estimator to `DependenceModel`.

    A fresh copy is fitted each time, on whole days of normal scores, so the caller's object stays as it is.
    """

    estimator: Any

    def fit(self, margins: Margins, settings: DependenceSettings) -> Dependence:
        estimator = clone(self.estimator)
        if estimator.get_params().get("random_state", FIT_SEED) is None:
            estimator.set_params(random_state=FIT_SEED)
        scores, weights = whole_days(margins.normal_scores, margins.day_weights, margins.score_correlation)
        if has_fit_parameter(estimator, "sample_weight"):
            estimator.fit(scores, sample_weight=weights)
        elif type(estimator).__module__.startswith("sklearn.covariance."):
            # These are known to count all days alike. The scores have no mean, so scaling a day weights it.
            estimator.fit(scores * np.sqrt(weights)[:, None])
        else:
            estimator.fit(scores)
        if not hasattr(estimator, "covariance_"):
            raise DataError(f"{type(estimator).__name__} is not a covariance estimator: its fit sets no covariance_.")
        return Dependence(labelled(to_correlation(np.asarray(estimator.covariance_)), margins.tickers))
