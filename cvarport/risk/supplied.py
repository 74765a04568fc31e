"""Risk models from a caller's own covariance or scenarios."""

import numpy as np
import pandas as pd

from cvarport.errors import DataError
from cvarport.market.labels import ByTicker, aligned_figures, numeric_table, symmetric_matrix
from cvarport.market.tickers import name_some
from cvarport.numerics.correlation import to_correlation
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.risk.sample import tail_size
from cvarport.risk.scenario import ScenarioRisk
from cvarport.risk.settings import RiskSettings
from cvarport.risk.tails import FixedTail, gaussian_tail, student_tail

# Rounding can leave a singular matrix with an eigenvalue this far below zero.
EIGENVALUE_TOLERANCE = 1e-8


def from_covariance(
    covariance: pd.DataFrame, mean: "ByTicker | None", confidence: float, nu: float | None
) -> ClosedFormRisk:
    confidence = RiskSettings(confidence=confidence).confidence
    matrix = symmetric_matrix(covariance, "covariance")
    tickers = [str(label) for label in covariance.columns]
    if (riskless := covariance.columns[np.diag(matrix) <= 0]).size:
        raise DataError(f"In the covariance, the variance of {name_some(riskless)} is not above zero.")
    if np.linalg.eigvalsh(to_correlation(matrix))[0] < -EIGENVALUE_TOLERANCE:
        raise DataError("The covariance is not positive semi-definite: some portfolio would have a negative variance.")
    if nu is not None and not 2 < nu < np.inf:
        raise DataError(f"nu is {nu}, and a Student-t tail with a variance needs a number above 2.")
    means = np.zeros(len(tickers)) if mean is None else aligned_figures(mean, tickers, "means")
    tail = gaussian_tail(confidence) if nu is None else student_tail(confidence, nu)
    return ClosedFormRisk(tickers, confidence, means, matrix, FixedTail(tail))


def from_scenarios(returns: pd.DataFrame, confidence: float) -> ScenarioRisk:
    confidence = RiskSettings(confidence=confidence).confidence
    values = numeric_table(returns, "scenarios")
    if tail_size(len(values), confidence) < 1 - 1e-9:
        raise DataError(f"{len(values)} scenarios are too few for even one to lie in the tail at this confidence.")
    if (wiped_out := returns.columns[np.flatnonzero((values < -1).any(axis=0))]).size:
        raise DataError(f"In the scenarios, {name_some(wiped_out)} loses over 100%. Give simple returns as fractions.")
    if (riskless := returns.columns[np.ptp(values, axis=0) == 0]).size:
        raise DataError(f"In the scenarios, the return of {name_some(riskless)} never varies.")
    return ScenarioRisk([str(label) for label in returns.columns], confidence, values)
