"""The commands. Each entry joins a study's settings to its report; nothing slow is imported until one is run."""

from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

from cvarport.market.settings import ForecastFile, HoldingsFile
from cvarport.reports import guides
from cvarport.settings import Settings
from cvarport.studies.history.settings import FolderList, HistorySettings, TransactionFiles
from cvarport.studies.settings import AssessSettings, BacktestSettings, CompareSettings, NetworkSettings, ScreenSettings

if TYPE_CHECKING:
    import pandas as pd

    from cvarport.reports.brief import Brief
    from cvarport.reports.excel.workbook import Workbook
    from cvarport.reports.html.figures import Chart
    from cvarport.studies.study import Study


class Report(NamedTuple):
    """A study's function, and the four that show its result. `inputs` saves any that only this study takes."""

    study: Callable[..., "Study"]
    workbook: str
    tables: Callable[[Any], dict[str, "pd.DataFrame"]]
    words: Callable[[Any], "Brief"]
    sheets: Callable[["Workbook", Any, "Brief"], None]
    charts: Callable[..., dict[str, "Chart"]]
    inputs: Callable[[Any, Path], dict[str, object]] | None = None


class Command(NamedTuple):
    """One command of the program.

    `files` are the options that name the study's other inputs. A `resumable` study takes checkpoints.
    """

    purpose: str
    guide: guides.Guide
    settings: type[Settings]
    report_name: str
    files: tuple[type[Settings], ...] = ()
    resumable: bool = False
    needs_universe: bool = True

    def load(self) -> Report:
        """Import the command's study and report."""
        report: Report = resolve_name(self.report_name)
        return report


COMMANDS = {
    "run": Command(
        "find the least-CVaR portfolio under each model, and compare them",
        guides.RUN,
        CompareSettings,
        "cvarport.reports.comparison:REPORT",
        files=(HoldingsFile, ForecastFile),
    ),
    "risk": Command(
        "measure the book that is held against its limits, a benchmark and stresses",
        guides.RISK,
        AssessSettings,
        "cvarport.reports.risk:REPORT",
        files=(HoldingsFile, ForecastFile),
        needs_universe=False,
    ),
    "history": Command(
        "show what the fund really did, where its return came from, and whether it kept its limits",
        guides.HISTORY,
        HistorySettings,
        "cvarport.reports.history:REPORT",
        files=(FolderList, TransactionFiles, HoldingsFile, ForecastFile),
        needs_universe=False,
    ),
    "backtest": Command(
        "test which model is really best, out of sample",
        guides.BACKTEST,
        BacktestSettings,
        "cvarport.reports.backtest:REPORT",
        files=(ForecastFile,),
        resumable=True,
    ),
    "network": Command(
        "find which links between stocks are real",
        guides.NETWORK,
        NetworkSettings,
        "cvarport.reports.network:REPORT",
    ),
    "screen": Command(
        "choose stocks from a long list, as a universe for run",
        guides.SCREEN,
        ScreenSettings,
        "cvarport.reports.screen:REPORT",
    ),
}
