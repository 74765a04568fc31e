"""cvarport inside skfolio: our forecast as a prior, and our optimiser as one of its own. It needs that extra."""

from typing import Any, Self

import pandas as pd
from numpy.typing import ArrayLike
from skfolio.optimization import BaseOptimization
from skfolio.prior import BasePrior, ReturnDistribution
from sklearn.utils.validation import validate_data

from cvarport.dependence.fit import fit_dependence
from cvarport.risk.build import closed_form, simulate
from cvarport.studies import estimator
from cvarport.studies.settings import PAPERS_CHOICE, ModelSettings
from cvarport.studies.workers import one_thread


class ForecastPrior(BasePrior):  # type: ignore[misc]  # skfolio's types are not checked
    """Tomorrow's returns as cvarport forecasts them, as a prior for skfolio's optimisers.

    Its ``return_distribution_`` has scenarios drawn through our margins and dependence, with that model's covariance
    and mean. The mean is zero unless ``settings`` asks for another.

    The scenarios are not past days, so they cannot be set beside a benchmark's returns ``y``, as
    ``max_tracking_error`` needs. The greatest ratio needs a mean, such as ``settings={"mean": "sample"}``.

    Parameters
    ----------
    model : str, DependenceModel or scikit-learn covariance estimator, default "t_copula_margins"
    scenarios : int, default 5000
    seed : int, default 0
    settings : dict, optional
        Any other fields of `MarginSettings`, `DependenceSettings` or `RiskSettings`, such as ``horizon``.

    Examples
    --------
    >>> from skfolio import RiskMeasure
    >>> from skfolio.optimization import MeanRisk
    >>> from cvarport.skfolio import ForecastPrior
    >>> returns = cvarport.clean_prices(cvarport.load_prices(universe="demo"), top=5).simple.dropna()
    >>> model = MeanRisk(risk_measure=RiskMeasure.CVAR, prior_estimator=ForecastPrior(scenarios=1000))
    >>> model.fit(returns).weights_.shape
    (5,)
    """

    def __init__(
        self, model: Any = PAPERS_CHOICE, scenarios: int = 5000, seed: int = 0, settings: dict[str, Any] | None = None
    ) -> None:
        self.model = model
        self.scenarios = scenarios
        self.seed = seed
        self.settings = settings

    def fit(self, X: pd.DataFrame | ArrayLike, y: None = None, **fit_params: Any) -> Self:
        """From daily simple returns, oldest first. NaN is a gap."""
        validate_data(self, X, skip_check_array=True)
        options = {"scenarios": self.scenarios, "seed": self.seed, "risk": "scenario", **(self.settings or {})}
        settings = ModelSettings(models=(self.model,), **options)
        with one_thread():
            margins = estimator.margins_of(estimator.as_table(X), settings)
            dependence = fit_dependence(self.model, margins, settings)
            moments = closed_form(margins, dependence.correlation.to_numpy(), "gaussian", settings)
            drawn = simulate(margins, dependence, settings, settings.seed)
        self.return_distribution_ = ReturnDistribution(moments.mean, moments.covariance, drawn.returns)
        return self


class MinCVaR(BaseOptimization):  # type: ignore[misc]
    """`cvarport.MinCVaR` as a skfolio optimiser, for its ``cross_val_predict``, stacking and nested clusters.

    Parameters
    ----------
    max_risk_share, model, confidence, risk, max_weight, min_weight, max_holdings, min_position, nearest_feasible
        As for `cvarport.MinCVaR`.
    seed, settings
        Likewise.
    portfolio_params, fallback, previous_weights, raise_on_failure
        As for any of skfolio's optimisers.

    Examples
    --------
    >>> from skfolio.model_selection import WalkForward, cross_val_predict
    >>> from cvarport.skfolio import MinCVaR
    >>> returns = cvarport.clean_prices(cvarport.load_prices(universe="demo"), top=5).simple.dropna().tail(700)
    >>> tested = cross_val_predict(MinCVaR(), returns, cv=WalkForward(train_size=500, test_size=100))
    >>> len(tested.returns)
    200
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
        portfolio_params: dict[str, Any] | None = None,
        fallback: Any = None,
        previous_weights: Any = None,
        raise_on_failure: bool = True,
    ) -> None:
        super().__init__(portfolio_params, fallback, previous_weights, raise_on_failure)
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

    def fit(self, X: pd.DataFrame | ArrayLike, y: None = None, **fit_params: Any) -> Self:
        """Choose the weights for the day after the last row of these simple returns."""
        validate_data(self, X, skip_check_array=True)
        ours = estimator.MinCVaR()
        ours.set_params(**{name: getattr(self, name) for name in ours.get_params(deep=False)})
        self.weights_ = ours.fit(X).weights_.to_numpy()
        return self
