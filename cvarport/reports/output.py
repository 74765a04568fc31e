"""A study's summary and its output folder."""

from collections.abc import Callable
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from cvarport.reports.backtest_brief import backtest_brief
from cvarport.reports.brief import Brief
from cvarport.reports.compare_brief import compare_brief
from cvarport.reports.console import console_text
from cvarport.reports.csv_files import as_file_table, write_csv, write_inputs
from cvarport.reports.excel.backtest import write_backtest
from cvarport.reports.excel.book import Book
from cvarport.reports.excel.comparison import write_comparison
from cvarport.reports.excel.screen import write_screen
from cvarport.reports.folder import staged
from cvarport.reports.recipe import write_recipe
from cvarport.reports.screen_brief import screen_brief
from cvarport.studies.backtest.study import Backtest
from cvarport.studies.compare import Comparison
from cvarport.studies.screen import Screen
from cvarport.studies.study import Study


class Reporter(NamedTuple):
    command: str
    workbook: str
    brief: Callable[[Any], Brief]
    sheets: Callable[[Book, Any, Brief], None]


REPORTERS: dict[type[Study], Reporter] = {
    Comparison: Reporter("run", "comparison.xlsx", compare_brief, write_comparison),
    Backtest: Reporter("backtest", "backtest.xlsx", backtest_brief, write_backtest),
    Screen: Reporter("screen", "screen.xlsx", screen_brief, write_screen),
}


def summary(study: Study) -> str:
    """The text that the command prints."""
    return console_text(REPORTERS[type(study)].brief(study), study.prices.simulated)


def save(study: Study, out: str | PathLike[str] | None = None) -> Path:
    """Write the workbook, tables, data and recipe to `out`, or to a new folder under ``results``, and return it."""
    reporter, simulated = REPORTERS[type(study)], study.prices.simulated
    workbook = BytesIO()
    book = Book(workbook, simulated)
    reporter.sheets(book, study, reporter.brief(study))
    book.workbook.close()
    with staged(None if out is None else Path(out), reporter.command) as (folder, draft):
        (draft / reporter.workbook).write_bytes(workbook.getvalue())
        (draft / "tables").mkdir()
        for name, table in study.tables.items():
            write_csv(table, draft / "tables" / f"{name}.csv", simulated)
        inputs = write_inputs(study.prices, draft, study.selected if isinstance(study, Screen) else None)
        for name, figures in study.inputs.items():
            inputs[name] = f"{name}.csv"
            write_csv(as_file_table(figures), draft / f"{name}.csv", simulated)
        write_recipe(reporter.command, inputs, study.settings, simulated, draft / "recipe.toml")
    return folder
