"""The least-CVaR portfolio as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from cvarport.allocation.measure import as_mandate
from cvarport.allocation.portfolios import min_cvar
from cvarport.allocation.region import Region
from cvarport.allocation.searches.search import Search
from cvarport.dependence.fit import fit_dependence
from cvarport.errors import DataError
from cvarport.margins.model import Margins, fit_margins
from cvarport.margins.settings import MarginSettings
from cvarport.market.labels import numeric_table, positions_of
from cvarport.market.returns import Returns
from cvarport.market.tickers import name_some
from cvarport.numerics.arrays import Floats
from cvarport.risk.build import build_risk
from cvarport.risk.sample import sample_cvar
from cvarport.studies.settings import PAPERS_CHOICE, ModelSettings
from cvarport.studies.workers import one_thread


class MinCVaR(BaseEstimator):  # type: ignore[misc]  # scikit-learn has no type information
    """The portfolio of least CVaR in which no stock carries too much of it.

    It fits the same margins, dependence and risk as `compare`, but takes the returns as they are, with no cleaning.

    Parameters
    ----------
    max_risk_share : float, optional
        The most of the CVaR that one stock may carry. By default 1.5 over the most holdings; 1 turns it off.
    model : str, DependenceModel or scikit-learn covariance estimator, default "t_copula_margins"
    confidence : float, default 0.95
    risk : {"fitted", "gaussian", "student-t", "scenario"}, default "fitted"
    max_weight : float, default 1
    min_weight : float, default 0
    max_holdings : int, optional
    min_position : float, default 0
    nearest_feasible : bool, default False
    seed : int, default 0
    settings : dict, optional
        Any other fields of `MarginSettings`, `DependenceSettings`, `RiskSettings` or `Limits`.

    Attributes
    ----------
    weights_ : Series
        Fractions of value, by the columns of ``X``.
    portfolio_ : Portfolio
    risk_ : RiskModel
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> returns = cvarport.clean_prices(cvarport.read_prices("data/prices.csv")).simple.dropna()
    >>> fitted = cvarport.MinCVaR(max_holdings=4, model="c_vine").fit(returns)
    >>> print((fitted.weights_ > 0).sum())
    4
    """

    def __init__(
        self,
        max_risk_share: float | None = None,
        *,
        model: Any = PAPERS_CHOICE,
        confidence: float = 0.95,
        risk: str = "fitted",
        max_weight: float = 1.0,
        min_weight: float = 0.0,
        max_holdings: int | None = None,
        min_position: float = 0.0,
        nearest_feasible: bool = False,
        seed: int = 0,
        settings: dict[str, Any] | None = None,
    ) -> None:
        self.max_risk_share = max_risk_share
        self.model = model
        self.confidence = confidence
        self.risk = risk
        self.max_weight = max_weight
        self.min_weight = min_weight
        self.max_holdings = max_holdings
        self.min_position = min_position
        self.nearest_feasible = nearest_feasible
        self.seed = seed
        self.settings = settings

    def fit(self, X: pd.DataFrame | ArrayLike, y: None = None) -> Self:
        """Choose the weights for the day after the last row.

        Parameters
        ----------
        X : DataFrame or array of shape (days, stocks)
            Daily simple returns as fractions, oldest first. NaN is a gap.
        y : None
            Not used.

        Returns
        -------
        self
        """
        table = as_table(X)
        values = self.get_params(deep=False)
        values |= values.pop("settings") or {}
        settings = ModelSettings(models=(values.pop("model"),), **values)
        with one_thread():
            margins = margins_of(table, settings)
            self.risk_ = build_risk(margins, fit_dependence(self.model, margins, settings), settings, settings.seed)
            self.portfolio_ = min_cvar(self.risk_, Region.of(as_mandate(self.risk_, settings)), Search(settings.seed))
        self.weights_ = self.portfolio_.weights.set_axis(table.columns)
        validate_data(self, table if isinstance(X, pd.DataFrame) else table.to_numpy(), skip_check_array=True)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def predict(self, X: pd.DataFrame | ArrayLike) -> "pd.Series[float] | Floats":
        """The portfolio's daily simple returns, X w, with the weights restored each day.

        Parameters
        ----------
        X : DataFrame or array of shape (days, stocks)
            A DataFrame is matched by its columns. A gap earns nothing.

        Returns
        -------
        Series or array of shape (days,)
        """
        check_is_fitted(self)
        table = as_table(X)
        simple = np.nan_to_num(numeric_table(table, "returns", gaps=True))
        weights: Floats = self.weights_.to_numpy()
        if isinstance(X, pd.DataFrame):
            columns = positions_of(self.risk_.tickers, X.columns, "columns of the returns")
            return pd.Series(simple[:, columns] @ weights, X.index)
        if simple.shape[1] != weights.size:
            raise DataError(f"The returns have {simple.shape[1]} columns, and the fit had {weights.size}.")
        return simple @ weights

    def score(self, X: pd.DataFrame | ArrayLike, y: None = None) -> float:
        """Minus the realised CVaR of `predict` at ``confidence``, so that higher is better.

        Parameters
        ----------
        X : DataFrame or array of shape (days, stocks)
        y : None
            Not used.

        Returns
        -------
        float
        """
        losses = -np.asarray(self.predict(X))
        return -float(sample_cvar(losses, self.risk_.confidence))


def margins_of(table: pd.DataFrame, settings: MarginSettings) -> Margins:
    """The margins fitted to a caller's simple returns. Prices, and a loss of 100% or more, are refused."""
    simple = numeric_table(table, "returns", gaps=True)
    wiped_out = table.columns[np.flatnonzero((simple <= -1).any(axis=0))]
    if wiped_out.size:
        raise DataError(f"{name_some(wiped_out)} loses 100% or more in a day. Give simple returns as fractions.")
    like_prices = table.columns[np.flatnonzero(~(simple <= 0).any(axis=0) & (simple > 0).any(axis=0))]
    if like_prices.size:
        raise DataError(f"The values of {name_some(like_prices)} are all positive, like prices. Give simple returns.")
    return fit_margins(Returns.from_log_returns(pd.DataFrame(np.log1p(simple), table.index, table.columns)), settings)


def as_table(returns: pd.DataFrame | ArrayLike) -> pd.DataFrame:
    """A caller's returns as a DataFrame, (days, stocks)."""
    if isinstance(returns, pd.DataFrame):
        return returns
    values = np.asarray(returns)
    if values.ndim != 2:
        raise DataError("The returns must be a table, with days down and stocks across, and not a sparse matrix.")
    return pd.DataFrame(values)
