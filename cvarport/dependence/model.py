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


@dataclass(frozen=True, eq=False)
class Dependence:
    """An elliptical copula: Gaussian, or Student-t when `nu` is set.

    Attributes
    ----------
    correlation : R, labelled by ticker on both sides. The model's covariance is D R D, with D the volatilities.
    edges : the links that the model singles out, with ``ticker_a, ticker_b, partial_correlation``.
    details : fitted figures worth reporting, such as the penalty.
    """

    correlation: pd.DataFrame
    edges: pd.DataFrame = field(default_factory=pd.DataFrame)
    details: dict[str, float] = field(default_factory=dict)
    nu: float | None = None

    def sample(self, uniforms: Floats) -> Floats:
        """Joint normal scores, (draws, stocks), from independent uniforms with one more column, for the scale."""
        values, vectors = np.linalg.eigh(self.correlation.to_numpy())
        # Largest component first, where quasi-random points are most even; signs fixed so that draws are repeatable.
        loadings = (vectors * np.sqrt(values) * np.where(vectors.sum(axis=0) < 0, -1, 1))[:, ::-1]
        normal = special.ndtri(uniforms[:, 1:]) @ loadings.T
        if self.nu is None:
            return normal
        t = normal * np.sqrt(self.nu / special.chdtri(self.nu, uniforms[:, :1]))
        grid = np.linspace(0, 7, 1401)
        return np.sign(t) * np.interp(np.abs(t), -special.stdtrit(self.nu, special.ndtr(-grid)), grid)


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
