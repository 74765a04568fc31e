"""The commands: each one's settings, and the study that it runs. Nothing slow is imported until one is run."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic import Field

import cvarport
from cvarport.market.settings import SourceSettings
from cvarport.settings import Settings
from cvarport.studies.settings import BacktestSettings, CompareSettings, NetworkSettings, ScreenSettings

if TYPE_CHECKING:
    from cvarport.studies.study import Study


class OutputSettings(Settings):
    """Output"""

    out: Path | None = Field(default=None, description="folder for the results (unset: a new one under results/)")


class ForecastFile(Settings):
    """Your own forecasts"""

    expected_returns: Path | None = Field(
        default=None, description="file of ticker and annual return, for --min-return"
    )


class HoldingsFile(Settings):
    """Your portfolio"""

    holdings: Path | None = Field(default=None, description="file of ticker and shares, as a broker exports it")


class RunOptions(OutputSettings, HoldingsFile, ForecastFile, CompareSettings, SourceSettings):
    pass


class BacktestOptions(OutputSettings, ForecastFile, BacktestSettings, SourceSettings):
    pass


class NetworkOptions(OutputSettings, NetworkSettings, SourceSettings):
    pass


class ScreenOptions(OutputSettings, ScreenSettings, SourceSettings):
    pass


def _values(options: Settings, part: type[Settings]) -> dict[str, Any]:
    return {name: getattr(options, name) for name in part.model_fields}


def _prices(options: SourceSettings) -> Any:
    return cvarport.load_prices(**_values(options, SourceSettings))


def _run(options: RunOptions) -> "Study":
    holdings = options.holdings and cvarport.read_holdings(options.holdings)
    expected = options.expected_returns and cvarport.read_expected_returns(options.expected_returns)
    return cvarport.compare(
        _prices(options), holdings=holdings, expected_returns=expected, **_values(options, CompareSettings)
    )


def _backtest(options: BacktestOptions) -> "Study":
    from cvarport.cli.checkpoints import DiskCheckpoints

    checkpoints = DiskCheckpoints()
    expected = options.expected_returns and cvarport.read_expected_returns(options.expected_returns)
    study = cvarport.backtest(
        _prices(options), expected_returns=expected, checkpoints=checkpoints, **_values(options, BacktestSettings)
    )
    checkpoints.discard()
    return study


def _network(options: NetworkOptions) -> "Study":
    return cvarport.network(_prices(options), **_values(options, NetworkSettings))


def _screen(options: ScreenOptions) -> "Study":
    return cvarport.screen(_prices(options), **_values(options, ScreenSettings))


class Command(NamedTuple):
    options: type[OutputSettings]
    study: Callable[[Any], "Study"]
    purpose: str
    example: str


COMMANDS = {
    "run": Command(
        RunOptions, _run, "find the least-CVaR portfolio under each model, and compare them", "--universe asx_mining"
    ),
    "backtest": Command(
        BacktestOptions, _backtest, "test which model is really best, out of sample", "--universe demo"
    ),
    "network": Command(NetworkOptions, _network, "find which links between stocks are real", "--universe asx_mining"),
    "screen": Command(
        ScreenOptions, _screen, "choose stocks from a long list, as a universe for run", "--prices all.csv --top 20"
    ),
}
