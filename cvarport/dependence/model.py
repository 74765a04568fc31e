"""What every dependence model returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import get_args

import numpy as np
import pandas as pd
from scipy import special

from cvarport.dependence.t_quantiles import scores_of_t
from cvarport.errors import DataError, NumericalError
from cvarport.margins.model import Margins
from cvarport.margins.simulation import Law
from cvarport.market.labels import positions_of, symmetric_matrix
from cvarport.numerics.arrays import Floats, Ints

# How far rounding may take a caller's correlation from one on its diagonal, or past one elsewhere.
UNIT_TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class Dependence:
    """How stocks move together: a Gaussian copula, or a Student-t one when `nu` is set.

    For any other copula, subclass it and override `sample` and `sample_given`.

    Attributes
    ----------
    correlation : DataFrame of shape (stocks, stocks)
        R, with tickers down and across, in any order. The model's covariance is D R D, where D holds the margins'
        volatilities, so a covariance is refused here.
    edges : DataFrame
        The links that the model singles out, with ``ticker_a``, ``ticker_b`` and a measure of strength.
    details : dict from str to float
        Fitted figures worth reporting, such as the penalty.
    nu : float, optional
        The copula's degrees of freedom.
    law : {"t", "family", "empirical"}
        Each stock's residuals in simulations: the GARCH fit's t, its best-fitting family, or as observed.
    """

    correlation: pd.DataFrame
    edges: pd.DataFrame = field(default_factory=pd.DataFrame)
    details: dict[str, float] = field(default_factory=dict)
    nu: float | None = None
    law: Law = "t"

    def __post_init__(self) -> None:
        if isinstance(self.correlation, pd.DataFrame) and pd.isna(self.correlation.to_numpy()).any():
            raise NumericalError("its correlations are not finite")
        matrix = symmetric_matrix(self.correlation, "correlation")
        if np.abs(np.diag(matrix) - 1).max() > UNIT_TOLERANCE or np.abs(matrix).max() > 1 + UNIT_TOLERANCE:
            raise DataError(
                "A correlation has ones on its diagonal and nothing larger. If this is a covariance, divide it by the "
                "standard deviations, or use RiskModel.from_covariance."
            )
        if self.nu is not None and not 0 < self.nu < np.inf:
            raise DataError(f"nu is {self.nu}. Give a positive number, or None for a Gaussian copula.")
        if self.law not in get_args(Law):
            raise DataError(f"There is no law called {self.law}; choose from {', '.join(get_args(Law))}.")
        object.__setattr__(self, "correlation", labelled(matrix, list(self.correlation.columns)))

    def for_tickers(self, tickers: Sequence[str]) -> "Dependence":
        """The same dependence among these stocks, in this order."""
        if list(self.correlation.columns) == list(tickers):
            return self
        places = positions_of(tickers, self.correlation.columns, "dependence's correlation")
        correlation = labelled(self.correlation.to_numpy()[np.ix_(places, places)], list(tickers))
        if type(self) is Dependence:
            return replace(self, correlation=correlation)
        if len(tickers) < len(self.correlation):
            raise DataError("A dependence with its own sampling must cover the margins' stocks and no others.")
        return _Reordered(correlation, self.edges, self.details, self.nu, self.law, original=self, places=places)

    def sample(self, uniforms: Floats) -> Floats:
        """Joint normal scores.

        Parameters
        ----------
        uniforms : array of shape (draws, stocks + 1)
            Independent uniform numbers. The first column is for the day's scale.

        Returns
        -------
        array of shape (draws, stocks)
            Each column is standard normal, in the order of the correlation's columns.
        """
        normal = special.ndtri(uniforms[:, 1:]) @ self._loadings.T
        if self.nu is None:
            return np.asarray(normal)
        return scores_of_t(normal * np.sqrt(self.nu / _chi_square(self.nu, uniforms)), self.nu)

    @cached_property
    def _loadings(self) -> Floats:
        """Largest component first, where quasi-random points are most even. Fixed signs make draws repeatable."""
        values, vectors = np.linalg.eigh(self.correlation.to_numpy())
        signs = np.where(vectors.sum(axis=0) < 0, -1, 1)
        loadings = vectors * np.sqrt(values) * signs
        return np.asarray(loadings[:, ::-1])

    def sample_given(self, stock: int, score: float, uniforms: Floats) -> Floats:
        """Joint normal scores on days when one stock has a given score.

        Parameters
        ----------
        stock : int
            Its place among the correlation's columns.
        score : float
        uniforms : array of shape (draws, stocks + 1)

        Returns
        -------
        array of shape (draws, stocks)
        """
        correlation = self.correlation.to_numpy()
        normal = special.ndtri(uniforms[:, 1:]) @ np.linalg.cholesky(correlation).T
        rest = normal - np.outer(normal[:, stock], correlation[stock])
        if self.nu is None:
            return np.asarray(score * correlation[stock] + rest)
        # A large move in one stock also says that the day is a wild one for all.
        t_score = special.stdtrit(self.nu, special.ndtr(score))
        spread = np.sqrt((self.nu + t_score**2) / _chi_square(self.nu + 1, uniforms))
        return scores_of_t(t_score * correlation[stock] + spread * rest, self.nu)


@dataclass(frozen=True, eq=False, kw_only=True)
class _Reordered(Dependence):
    """A model that samples in an order of its own. `places` says where each of our stocks stands in that."""

    original: Dependence
    places: Ints

    def sample(self, uniforms: Floats) -> Floats:
        return self.original.sample(uniforms)[:, self.places]

    def sample_given(self, stock: int, score: float, uniforms: Floats) -> Floats:
        return self.original.sample_given(int(self.places[stock]), score, uniforms)[:, self.places]


def _chi_square(degrees: float, uniforms: Floats) -> Floats:
    """A chi-square variate for each draw, (draws, 1), from the first column of `uniforms`."""
    return np.asarray(special.chdtri(degrees, uniforms[:, :1]))


def labelled(matrix: Floats, tickers: list[str]) -> pd.DataFrame:
    """A square matrix with the tickers down and across."""
    columns = pd.Index(tickers)
    return pd.DataFrame(matrix, columns.rename("ticker"), columns)


def require_more_days_than_stocks(margins: Margins) -> None:
    """Refuse a model that shrinks nothing, if its correlation would be singular."""
    days, stocks = margins.returns.log.shape
    if days <= stocks + 1:
        raise NumericalError(f"it needs more days than stocks, and there are {days} days for {stocks} stocks")
