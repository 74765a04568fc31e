"""Fitting any dependence model: built in, or the caller's own."""

import inspect
from importlib import import_module
from typing import Any, Protocol

import numpy as np

from cvarport.dependence.choices import ModelChoice
from cvarport.dependence.model import Dependence
from cvarport.dependence.registry import MODELS
from cvarport.dependence.settings import DependenceSettings
from cvarport.errors import DataError, NumericalError
from cvarport.margins.model import Margins


class DependenceModel(Protocol):
    """What your own model must have, to be passed among the ``models`` of `compare` or `backtest`.

    It appears in the results under its ``name`` attribute, or else that of its class, and is described by its
    ``title`` if it has one.
    """

    def fit(self, margins: Margins, settings: DependenceSettings) -> Dependence:
        """Estimate how the stocks move together.

        Parameters
        ----------
        margins : Margins
            The filtered returns: see its ``uniforms``, ``one_day_residuals`` and ``day_weights``.
        settings : DependenceSettings

        Returns
        -------
        Dependence

        Raises
        ------
        NumericalError
            If these data allow no fit. The study reports that and goes on. Any other error stops it.
        """


def fit_dependence(
    model: str | DependenceModel | Any, margins: Margins, settings: DependenceSettings | None = None
) -> Dependence:
    """Fit one dependence model.

    Parameters
    ----------
    model : str, DependenceModel or scikit-learn covariance estimator
        An estimator is fitted on the residuals' normal scores, (days, stocks), with each gap drawn given that day's
        other stocks. Recent days count more if it takes a ``sample_weight``, or is scikit-learn's own; any other is
        left to weight the days as it will.
    margins : Margins
    settings : DependenceSettings, optional

    Returns
    -------
    Dependence
        In the order of ``margins.tickers``.

    Raises
    ------
    NumericalError
        If the model cannot be estimated on these data.

    Examples
    --------
    >>> margins = cvarport.fit_margins(cvarport.clean_prices(cvarport.read_prices("data/prices.csv")))
    >>> cvarport.fit_dependence("t_copula", margins).correlation.shape
    (8, 8)
    """
    choice = DependenceSettings(models=(model,)).models
    if len(choice) != 1:
        raise DataError("fit_dependence fits one model at a time.")
    try:
        dependence = _model_of(choice[0]).fit(margins, settings or DependenceSettings())
        if not isinstance(dependence, Dependence):
            raise DataError(f"The fit of {choice[0]} must return a Dependence, not {type(dependence).__name__}.")
        dependence = dependence.for_tickers(margins.tickers)
        np.linalg.cholesky(dependence.correlation.to_numpy())
    except np.linalg.LinAlgError as error:
        raise NumericalError("its correlation matrix is singular") from error
    except FloatingPointError as error:  # how scikit-learn's lassos give up
        raise NumericalError(str(error)) from error
    return dependence


def _model_of(choice: ModelChoice) -> DependenceModel:
    """What to call ``fit`` on: a built-in module, the caller's object, or an adapter for a covariance estimator."""
    model: DependenceModel = import_module(MODELS[choice].module) if isinstance(choice, str) else choice.model
    if hasattr(model, "get_params") and "margins" not in inspect.signature(model.fit).parameters:
        from cvarport.dependence.estimator import CovarianceEstimator  # scikit-learn is slow to import

        return CovarianceEstimator(model)
    return model
