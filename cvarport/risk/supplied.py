"""Risk models of a caller's own: from a covariance, from scenarios, or as a subclass."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cvarport.errors import DataError
from cvarport.market.labels import ByTicker, aligned_figures, numeric_table, symmetric_matrix
from cvarport.market.tickers import name_some
from cvarport.numerics.arrays import Floats
from cvarport.numerics.correlation import to_correlation
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.risk.model import Risk
from cvarport.risk.sample import SIZE_ROUNDING, tail_size
from cvarport.risk.scenario import ScenarioRisk
from cvarport.risk.settings import RiskSettings
from cvarport.risk.tails import FixedTail, gaussian_tail, student_tail

# Rounding can leave a singular matrix with an eigenvalue this far below zero.
EIGENVALUE_TOLERANCE = 1e-8
# A caller's probabilities may have been rounded, so their sum may miss one by this much. It is a judgement.
PROBABILITY_TOLERANCE = 1e-4


class RiskModel(Risk):
    """The CVaR of any portfolio of a fixed list of stocks, as a positive loss and a fraction of value.

    Weights are fractions of value: a Series or mapping by ticker, in which a stock that is left out has none, or an
    array in the order of `tickers`. They need not sum to one, and may be negative, as active weights are.

    To write your own, set `tickers` and define `contributions` and `value_at_risk`. Both are handed an array,
    whatever the caller passed. The search then takes its derivatives by finite differences, so the CVaR should be
    smooth in the weights; for a sample of returns use `from_scenarios`.

    Attributes
    ----------
    tickers : list of str
        The stocks covered.
    confidence : float
        The CVaR is the mean loss beyond this quantile.
    """

    @staticmethod
    def from_covariance(
        covariance: pd.DataFrame, mean: "ByTicker | None" = None, *, confidence: float = 0.95, nu: float | None = None
    ) -> Risk:
        """Risk from your own covariance: CVaR(w) = −w'μ + κ √(w'Σw).

        Parameters
        ----------
        covariance : DataFrame of shape (stocks, stocks)
            Σ, of returns as fractions over the horizon that you want, with tickers down and across.
        mean : Series or mapping, optional
            μ, by ticker, over the same horizon. Zero by default.
        confidence : float, default 0.95
            From 0.8 to 0.999.
        nu : float, optional
            Degrees of freedom, above 2, for a Student-t tail. By default κ is Gaussian: φ(z) / (1 − confidence).

        Returns
        -------
        RiskModel
        """
        confidence = RiskSettings(confidence=confidence).confidence
        matrix = symmetric_matrix(covariance, "covariance")
        tickers = [str(label) for label in covariance.columns]
        riskless = covariance.columns[np.diag(matrix) <= 0]
        if riskless.size:
            raise DataError(f"In the covariance, the variance of {name_some(riskless)} is not above zero.")
        if np.linalg.eigvalsh(to_correlation(matrix))[0] < -EIGENVALUE_TOLERANCE:
            raise DataError(
                "The covariance is not positive semi-definite: some portfolio would have a negative variance."
            )
        if nu is not None and not 2 < nu < np.inf:
            raise DataError(f"nu is {nu}, and a Student-t tail with a variance needs a number above 2.")
        means = np.zeros(len(tickers)) if mean is None else aligned_figures(mean, tickers, "means")
        tail = gaussian_tail(confidence) if nu is None else student_tail(confidence, nu)
        return ClosedFormRisk(tickers, confidence, means, matrix, FixedTail(tail))

    @staticmethod
    def from_scenarios(
        returns: pd.DataFrame, probabilities: "ArrayLike | pd.Series[float] | None" = None, *, confidence: float = 0.95
    ) -> Risk:
        """Risk from your own scenarios: the mean of the worst 1 − confidence of the losses −Rw.

        Parameters
        ----------
        returns : DataFrame of shape (scenarios, stocks)
            R, simple returns as fractions, with no gaps.
        probabilities : array or Series of shape (scenarios,), optional
            They sum to one, as those of entropy pooling do. By default the scenarios are equally likely.
        confidence : float, default 0.95
            From 0.8 to 0.999.

        Returns
        -------
        RiskModel
        """
        confidence = RiskSettings(confidence=confidence).confidence
        values = numeric_table(returns, "scenarios")
        counts = None
        if probabilities is not None:
            chances = _checked_probabilities(probabilities, returns.index)
            values, chances = values[chances > 0], chances[chances > 0]
            counts = chances / chances.mean()
        if counts is None and tail_size(len(values), confidence) < 1 - SIZE_ROUNDING:
            raise DataError(f"{len(values)} scenarios are too few for even one to lie in the tail at this confidence.")
        wiped_out = returns.columns[np.flatnonzero((values < -1).any(axis=0))]
        if wiped_out.size:
            raise DataError(
                f"In the scenarios, {name_some(wiped_out)} loses over 100%. Give simple returns as fractions."
            )
        riskless = returns.columns[np.ptp(values, axis=0) == 0]
        if riskless.size:
            raise DataError(f"In the scenarios, the return of {name_some(riskless)} never varies.")
        return ScenarioRisk([str(label) for label in returns.columns], confidence, values, counts=counts)


def _checked_probabilities(probabilities: "ArrayLike | pd.Series[float]", scenarios: "pd.Index[Any]") -> Floats:
    """A caller's probabilities in the scenarios' order, or a `DataError`. A Series is matched by its labels."""
    if isinstance(probabilities, pd.Series) and not probabilities.index.equals(scenarios):
        if probabilities.index.has_duplicates or set(probabilities.index) != set(scenarios):
            raise DataError("A Series of probabilities must have the same labels as the scenarios.")
        probabilities = probabilities.reindex(scenarios)
    try:
        chances = np.asarray(probabilities, dtype=float)
    except (TypeError, ValueError):
        chances = np.empty(0)
    if chances.shape != scenarios.shape or not (chances >= 0).all():
        raise DataError(f"Give a probability of zero or more for each of the {scenarios.size:,} scenarios.")
    if abs(chances.sum() - 1) > PROBABILITY_TOLERANCE:
        raise DataError(f"The probabilities add up to {chances.sum():.6g}, and not to one.")
    return chances


RiskModel.register(ClosedFormRisk)
RiskModel.register(ScenarioRisk)
