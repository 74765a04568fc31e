"""From margins and dependence to a risk model."""

from collections.abc import Iterator

import numpy as np

from cvarport.dependence.model import Dependence
from cvarport.errors import DataError
from cvarport.margins.model import Margins
from cvarport.margins.simulation import Simulator, horizon_moments
from cvarport.numerics.arrays import Floats
from cvarport.numerics.gaps import Observed
from cvarport.numerics.quasi_random import sobol_points
from cvarport.risk.annual import long_run_covariance
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.risk.residuals import HorizonResiduals, PortfolioResiduals, RescaledReturns
from cvarport.risk.scenario import SCRAMBLED_BLOCKS, ScenarioRisk
from cvarport.risk.settings import RiskKind, RiskSettings
from cvarport.risk.tails import (
    BoundedTail,
    FittedTail,
    FixedTail,
    StaggeredTail,
    TailOf,
    fitted_student_tail,
    gaussian_tail,
    sample_tail,
)

# A limit on memory: one table of so many returns takes 800 MB.
MAX_SCENARIO_CELLS = 100_000_000
# One date's returns, from Sydney's close before it to New York's on it, span about this many days. Staggered closes
# only put a loss off, so a forecast counts on them no more than it would over that long.
FEWEST_STAGGERED_DAYS = 1.5

# The two forms that a fitted model's risk takes. A caller's own may be any `Risk`.
BuiltRisk = ClosedFormRisk | ScenarioRisk


def build_risk(
    margins: Margins, dependence: Dependence, settings: RiskSettings | None = None, seed: int = 0
) -> BuiltRisk:
    """One model's own risk, which its portfolios are optimised on.

    A closed form is CVaR(w) = −w'μ + κ √(w'Σw), with Σ = D R D from the margins' volatilities D and the dependence's
    correlation R. With ``risk="scenario"`` it is the tail mean of returns simulated through both.

    Parameters
    ----------
    margins : Margins
    dependence : Dependence
        Matched to the margins by ticker.
    settings : RiskSettings, optional
    seed : int, default 0
        For the scenarios.

    Returns
    -------
    RiskModel
        Of losses over ``settings.horizon`` trading days, as fractions of value.

    Examples
    --------
    >>> margins = cvarport.fit_margins(cvarport.clean_prices(cvarport.read_prices("data/prices.csv")))
    >>> dependence = cvarport.fit_dependence("c_vine", margins)
    >>> risk = cvarport.build_risk(margins, dependence, cvarport.RiskSettings(confidence=0.99))
    >>> print(f"{risk.risk_shares({'SIM-FE1': 0.5, 'SIM-AU1': 0.5}).sum():.0%}")
    100%
    """
    settings = settings or RiskSettings()
    dependence = dependence.for_tickers(margins.tickers)
    if settings.risk == "scenario":
        return simulate(margins, dependence, settings, seed)
    return closed_form(margins, dependence.correlation.to_numpy(), settings.risk, settings)


def yardstick(margins: Margins, settings: RiskSettings | None = None) -> ClosedFormRisk:
    """The one measure on which all models' portfolios are compared.

    CVaR(w) = κ √(w' D R D w), with blend volatilities D, the correlation R of the residuals' normal scores, and the
    tail mean κ of the portfolio's own residuals. κ also carries the scale on volatility that those residuals give.

    Parameters
    ----------
    margins : Margins
    settings : RiskSettings, optional
        Its ``risk`` and ``scenarios`` do not count.

    Returns
    -------
    RiskModel

    Examples
    --------
    >>> margins = cvarport.fit_margins(cvarport.clean_prices(cvarport.read_prices("data/prices.csv")))
    >>> risk, weights = cvarport.yardstick(margins), {"SIM-FE1": 0.5, "SIM-AU1": 0.5}
    >>> print(risk.cvar(weights) > risk.value_at_risk(weights))
    True
    """
    margins = margins.with_default_filter()
    return closed_form(margins, margins.yardstick_correlation, "fitted", settings or RiskSettings())


def simulate(
    margins: Margins, dependence: Dependence, settings: RiskSettings, seed: int, fresh: bool = False
) -> ScenarioRisk:
    """The model's joint returns over the horizon. `fresh` draws a second set, independent of the first."""
    stocks = len(margins.tickers)
    if settings.scenarios * stocks > MAX_SCENARIO_CELLS:
        raise DataError(f"--scenarios times the {stocks} stocks is past the limit of {MAX_SCENARIO_CELLS:,}.")
    rng = np.random.default_rng([seed, fresh])
    simulator = Simulator.of_law(margins, dependence.law)

    def days(count: int) -> Iterator[Floats]:
        # Shuffling keeps the days independent: scrambled copies of one Sobol sequence are not.
        return (
            dependence.sample(rng.permutation(sobol_points(count, stocks + 1, rng))) for _ in range(settings.horizon)
        )

    places = np.array_split(np.arange(settings.scenarios), SCRAMBLED_BLOCKS)
    blocks = [simulator.returns(days(block.size)) for block in places]
    return ScenarioRisk(margins.tickers, settings.confidence, np.vstack(blocks))


def closed_form(margins: Margins, correlation: Floats, kind: RiskKind, settings: RiskSettings) -> ClosedFormRisk:
    """The closed-form CVaR over the horizon, from the margins' forecasts, this correlation and a `kind` of tail."""
    mean, scale = horizon_moments(margins, settings.horizon)
    covariance = correlation * scale
    compounds = settings.horizon > 1
    tail: TailOf = FixedTail(gaussian_tail(settings.confidence))
    if kind != "gaussian":
        fit = sample_tail if kind == "fitted" else fitted_student_tail
        tail = FittedTail(fit, settings.confidence, _residuals(margins, covariance, correlation, settings.horizon))
    if margins.clock:
        by_date = long_run_covariance(margins, by_date=True)
        on_one_clock = long_run_covariance(margins)
        tail = StaggeredTail(tail, by_date, on_one_clock, share=staggered_share(settings.horizon))
    if compounds and margins.settings.mean != "zero":
        mean = np.expm1(mean + np.diag(covariance) / 2)
    tail = BoundedTail(tail, mean, covariance, compounds)
    return ClosedFormRisk(margins.tickers, settings.confidence, mean, covariance, tail)


def staggered_share(horizon: int) -> float:
    """How much of a horizon's variance is taken from returns by date, and not from those on one clock."""
    return 1 / max(horizon, FEWEST_STAGGERED_DAYS)


def _residuals(margins: Margins, covariance: Floats, correlation: Floats, days: int) -> PortfolioResiduals:
    """What gives any portfolio's past residuals, for this horizon and kind of forecast."""
    if days > 1:
        return HorizonResiduals(margins, covariance, correlation, days)
    if margins.settings.forecast == "moving":
        return RescaledReturns(margins, covariance)
    return PortfolioResiduals(Observed.of(margins.one_day_residuals.to_numpy()), covariance)
