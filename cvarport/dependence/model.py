"""What every dependence model returns."""

from dataclasses import dataclass, field
from importlib import import_module

import numpy as np
import pandas as pd
from scipy import special

from cvarport.arrays import Floats
from cvarport.dependence.settings import DependenceSettings, known_model
from cvarport.errors import DataError, NumericalError
from cvarport.margins.model import Margins
from cvarport.margins.simulation import Law


@dataclass(frozen=True, eq=False)
class Dependence:
    """An elliptical copula: Gaussian, or Student-t when `nu` is set. Other models override the sampling.

    Attributes
    ----------
    correlation : R, labelled by ticker on both sides. The model's covariance is D R D, with D the volatilities.
    edges : the links that the model singles out, with ``ticker_a``, ``ticker_b`` and a measure of strength.
    details : fitted figures worth reporting, such as the penalty.
    law : the residuals' distribution that goes with the model in simulations.
    """

    correlation: pd.DataFrame
    edges: pd.DataFrame = field(default_factory=pd.DataFrame)
    details: dict[str, float] = field(default_factory=dict)
    nu: float | None = None
    law: Law = "t"

    def sample(self, uniforms: Floats) -> Floats:
        """Joint normal scores, (draws, stocks), from independent uniforms with one more column, for the scale."""
        normal = special.ndtri(uniforms[:, 1:]) @ _loadings(self.correlation.to_numpy()).T
        return (
            normal
            if self.nu is None
            else _t_scores(normal * np.sqrt(self.nu / _chi_square(self.nu, uniforms)), self.nu)
        )

    def sample_given(self, stock: int, score: float, uniforms: Floats) -> Floats:
        """The same, on days when one stock has this score."""
        correlation = self.correlation.to_numpy()
        normal = special.ndtri(uniforms[:, 1:]) @ np.linalg.cholesky(correlation).T
        rest = normal - np.outer(normal[:, stock], correlation[stock])
        if self.nu is None:
            return score * correlation[stock] + rest
        # A large move in one stock also says that the day is a wild one for all.
        given = special.stdtrit(self.nu, special.ndtr(score))
        spread = np.sqrt((self.nu + given**2) / _chi_square(self.nu + 1, uniforms))
        return _t_scores(given * correlation[stock] + spread * rest, self.nu)


def _loadings(correlation: Floats) -> Floats:
    """Largest component first, where quasi-random points are most even; signs fixed so that draws are repeatable."""
    values, vectors = np.linalg.eigh(correlation)
    return (vectors * np.sqrt(values) * np.where(vectors.sum(axis=0) < 0, -1, 1))[:, ::-1]


def _chi_square(degrees: float, uniforms: Floats) -> Floats:
    return special.chdtri(degrees, uniforms[:, :1])


def _t_scores(t: Floats, nu: float) -> Floats:
    grid = np.linspace(0, 7, 701)
    return np.sign(t) * np.interp(np.abs(t), -special.stdtrit(nu, special.ndtr(-grid)), grid)


def labelled(matrix: Floats, tickers: list[str]) -> pd.DataFrame:
    return pd.DataFrame(matrix, pd.Index(tickers, name="ticker"), tickers)


def fit_dependence(model: str, margins: Margins, settings: DependenceSettings | None = None) -> Dependence:
    """Fit one model of the registry. Raises `NumericalError` if it cannot be estimated on these data."""
    try:
        module = import_module(f"cvarport.dependence.{known_model(model)}")
    except ValueError as error:
        raise DataError(str(error)) from None
    try:
        dependence: Dependence = module.fit(margins, settings or DependenceSettings())
        if not np.isfinite(np.linalg.cholesky(dependence.correlation.to_numpy())).all():
            raise NumericalError("its correlations are not finite")
    except np.linalg.LinAlgError as error:
        raise NumericalError("its correlation matrix is singular") from error
    return dependence


def require_more_days_than_stocks(margins: Margins) -> None:
    days, stocks = margins.returns.log.shape
    if days <= stocks + 1:
        raise NumericalError(f"it needs more days than stocks, and there are {days} days for {stocks} stocks")
