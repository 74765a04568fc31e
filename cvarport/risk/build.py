"""From margins and dependence to a risk model."""

from collections.abc import Iterator

import numpy as np

from cvarport.arrays import Floats
from cvarport.correlation import gap_correlation
from cvarport.dependence.model import Dependence
from cvarport.errors import DataError
from cvarport.margins.model import Margins
from cvarport.margins.settings import MarginSettings
from cvarport.margins.simulation import Simulator, horizon_moments
from cvarport.quasi_random import sobol_points
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.risk.model import RiskModel
from cvarport.risk.scenario import BLOCKS, ScenarioRisk
from cvarport.risk.settings import RiskSettings
from cvarport.risk.tails import PortfolioResiduals, PortfolioTail

MAX_SCENARIO_CELLS = 100_000_000


def build_risk(
    margins: Margins, dependence: Dependence, settings: RiskSettings | None = None, seed: int = 0
) -> RiskModel:
    """The model's own measure, which its portfolios are optimised on."""
    settings = settings or RiskSettings()
    if settings.risk == "scenario":
        return simulate(margins, dependence, settings, seed)
    return _closed_form(margins, dependence.correlation.to_numpy(), settings.risk, settings)


def yardstick(margins: Margins, settings: RiskSettings | None = None) -> ClosedFormRisk:
    """The one measure for all models: fitted tail, zero mean, blend volatilities, pairwise normal scores."""
    margins = margins.with_settings(MarginSettings())
    return _closed_form(margins, gap_correlation(margins.normal_scores), "fitted", settings or RiskSettings())


def simulate(
    margins: Margins, dependence: Dependence, settings: RiskSettings, seed: int, fresh: bool = False
) -> ScenarioRisk:
    """The model's joint returns over the horizon. `fresh` draws a second set, independent of the first."""
    stocks = len(margins.tickers)
    if settings.scenarios * stocks > MAX_SCENARIO_CELLS:
        raise DataError(f"--scenarios times the {stocks} stocks is past the limit of {MAX_SCENARIO_CELLS:,}.")
    rng, simulator = np.random.default_rng([seed, fresh]), Simulator(margins, dependence.law)

    def days(count: int) -> Iterator[Floats]:
        # Shuffling keeps the days independent: scrambled copies of one Sobol sequence are not.
        return (
            dependence.sample(rng.permutation(sobol_points(count, stocks + 1, rng))) for _ in range(settings.horizon)
        )

    blocks = [simulator.returns(days(block.size)) for block in np.array_split(np.arange(settings.scenarios), BLOCKS)]
    return ScenarioRisk(margins.tickers, settings.confidence, np.vstack(blocks))


def _closed_form(margins: Margins, correlation: Floats, shape: str, settings: RiskSettings) -> ClosedFormRisk:
    mean, scale = horizon_moments(margins, settings.horizon)
    residuals = PortfolioResiduals(margins.one_day_residuals.to_numpy(), correlation * scale)
    tail = PortfolioTail(shape, settings.confidence, residuals)
    return ClosedFormRisk(margins.tickers, settings.confidence, mean, correlation * scale, tail)
