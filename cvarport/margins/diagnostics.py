"""Tests of what the filter left in the residuals. Importing statsmodels for them takes longer than a study."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

from cvarport.arrays import Floats

LAGS = 10
ARMA_TERMS = 2


def ljung_box(residuals: Floats) -> float:
    """The p-value for no autocorrelation up to `LAGS` (Ljung and Box 1978)."""
    centred, count, lags = residuals - residuals.mean(), residuals.size, np.arange(1, LAGS + 1)
    correlations = np.array([centred[lag:] @ centred[:-lag] for lag in lags]) / (centred @ centred)
    return float(special.chdtrc(LAGS - ARMA_TERMS, count * (count + 2) * np.sum(correlations**2 / (count - lags))))


def arch_lm(residuals: Floats) -> float:
    """The p-value for no remaining volatility clustering (Engle 1982)."""
    windows = sliding_window_view(residuals**2, LAGS + 1)
    covariance = np.cov(windows, rowvar=False)
    explained = covariance[-1, :-1] @ np.linalg.lstsq(covariance[:-1, :-1], covariance[:-1, -1])[0]
    return float(special.chdtrc(LAGS, len(windows) * explained / covariance[-1, -1]))


def excess_kurtosis(values: Floats) -> float:
    squares = (values - values.mean()) ** 2
    return float(np.mean(squares**2) / np.mean(squares) ** 2 - 3)
