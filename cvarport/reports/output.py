"""A study's summary, its charts and its output folder."""

from dataclasses import replace
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any

from cvarport.market.files.runs.record_files import write_run
from cvarport.reports.brief import Brief
from cvarport.reports.console import console_text
from cvarport.reports.csv_table import write_csv
from cvarport.reports.excel.workbook import Workbook
from cvarport.reports.folder import staged
from cvarport.reports.html.page import page_html, summary_html
from cvarport.reports.one_screen import one_screen
from cvarport.reports.recipe import write_recipe
from cvarport.reports.registry import COMMANDS, Report
from cvarport.reports.saved_inputs import write_given, write_inputs
from cvarport.reports.titles import titled, titles_for
from cvarport.studies.study import Study


def _brief(study: Study) -> Brief:
    """The study in words, with titles in place of code names.

    If the study is not as of the day that the reader expects, that comes before all else.
    """
    brief = COMMANDS[study.command].load().words(study)
    notices = [finding.finding for finding in study.findings if finding.code == "earlier_end"]
    titles = titles_for(study.settings)
    sections = {key: replace(section, table=titled(section.table, titles)) for key, section in brief.sections.items()}
    return replace(brief, notices=notices, sections=sections)


def summary(study: Study, html: bool = False) -> str:
    """The text that the command prints with ``--full``.

    Parameters
    ----------
    study : Comparison, Assessment, History, Backtest, Network or Screen
    html : bool, default False
        Give the same as a piece of HTML.

    Returns
    -------
    str

    Examples
    --------
    >>> study = cvarport.screen(cvarport.read_prices("data/prices.csv", "data/volumes.csv"), top=3)
    >>> "SIMULATED" in cvarport.summary(study)
    True
    """
    brief = _brief(study)
    if html:
        return summary_html(brief, study.prices.simulated)
    return console_text(brief, study.prices.simulated)


def charts(study: Study, **options: Any) -> dict[str, Any]:
    """The report's charts.

    Parameters
    ----------
    study : Comparison, Assessment, History, Backtest, Network or Screen
    **options
        For a comparison, ``ticker=`` picks the stock that is shown by itself.

    Returns
    -------
    dict from str to plotly Figure

    Examples
    --------
    >>> study = cvarport.screen(cvarport.read_prices("data/prices.csv", "data/volumes.csv"), top=3)
    >>> figure = cvarport.charts(study)["ranking"]
    >>> figure.write_html("ranking.html")
    """
    from plotly.graph_objects import Figure

    by_name = COMMANDS[study.command].load().charts(study, **options)
    return {
        name: Figure(chart.figure(titled=True, simulated=study.prices.simulated)) for name, chart in by_name.items()
    }


def save(study: Study, out: str | PathLike[str] | None = None) -> Path:
    """Write the workbook, the page, the tables, the data and a recipe.

    Parameters
    ----------
    study : Comparison, Assessment, History, Backtest, Network or Screen
    out : path, optional
        By default a new folder under ``results``.

    Returns
    -------
    Path
        The folder.

    Examples
    --------
    >>> study = cvarport.screen(cvarport.read_prices("data/prices.csv", "data/volumes.csv"), top=3)
    >>> folder = cvarport.save(study, "results/example")
    >>> (folder / "report.html").exists()
    True
    """
    return _save(study, _brief(study), out)


def save_and_summarise(study: Study, out: Path | None, is_full: bool) -> tuple[Path, str]:
    """Save the study, and return its folder and all that the command prints."""
    brief = _brief(study)
    folder = _save(study, brief, out)
    closing = f"Results are in {folder}"
    if is_full or brief.glance is None:
        return folder, f"{console_text(brief, study.prices.simulated, is_full)}\n\n{closing}"
    return folder, one_screen(brief, brief.glance, study.prices.simulated, closing)


def _save(study: Study, brief: Brief, out: str | PathLike[str] | None) -> Path:
    report = COMMANDS[study.command].load()
    simulated = study.prices.simulated
    content = BytesIO()
    workbook = Workbook(content, simulated, titles_for(study.settings))
    report.sheets(workbook, study, brief)
    workbook.close()
    with staged(None if out is None else Path(out), study.command, study.prices) as (folder, draft):
        (draft / report.workbook).write_bytes(content.getvalue())
        (draft / "report.html").write_text(page_html(brief, report.charts(study), simulated), encoding="utf-8")
        (draft / "tables").mkdir()
        for name, table in study.tables.items():
            write_csv(table, draft / "tables" / f"{name}.csv", simulated)
        inputs = _write_inputs(study, report, draft)
        after = study.holdings_after
        if after:
            write_csv(after.as_table(), draft / "holdings_after.csv", simulated)
        for name, run in study.records.items():
            write_run(run, draft / name)
        write_recipe(study, inputs, draft / "recipe.toml")
    return folder


def _write_inputs(study: Study, report: Report, folder: Path) -> dict[str, object]:
    """Save all that the study read, and return the recipe's settings that read it back."""
    inputs: dict[str, object] = {}
    if study.prices.tickers:  # a history of other studies' folders has no prices
        inputs |= write_inputs(study.prices, folder, study.chosen_universe)
    inputs |= write_given(study.given, folder, study.prices.simulated)
    if report.inputs:
        inputs |= report.inputs(study, folder)
    return inputs
