"""A study's summary, its charts and its output folder."""

from importlib import import_module
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any

from cvarport.reports.brief import Brief
from cvarport.reports.console import console_text
from cvarport.reports.csv_files import as_file_table, write_csv, write_inputs
from cvarport.reports.excel.book import Book
from cvarport.reports.folder import staged
from cvarport.reports.html.figures import Chart
from cvarport.reports.html.page import page_html, summary_html
from cvarport.reports.recipe import write_recipe
from cvarport.studies.study import Study


def _name(study: Study) -> str:
    """Of the study's workbook and its three report modules. Each is imported only when needed, as some are slow."""
    return "comparison" if study.command == "run" else study.command


def _brief(study: Study) -> Brief:
    brief: Brief = import_module(f"cvarport.reports.{_name(study)}_brief").make_brief(study)
    return brief


def _charts(study: Study, **options: Any) -> dict[str, Chart]:
    found: dict[str, Chart] = import_module(f"cvarport.reports.html.{_name(study)}").make_charts(study, **options)
    return found


def summary(study: Study, html: bool = False) -> str:
    """The text that the command prints, or the same as HTML."""
    return (summary_html if html else console_text)(_brief(study), study.prices.simulated)


def charts(study: Study, **options: Any) -> dict[str, Any]:
    """The report's charts by name, as plotly figures. For a comparison, ``ticker=`` picks the stock shown alone."""
    from plotly.graph_objects import Figure

    return {
        name: Figure(chart.figure(titled=True, simulated=study.prices.simulated))
        for name, chart in _charts(study, **options).items()
    }


def save(study: Study, out: str | PathLike[str] | None = None) -> Path:
    """Write the workbook, page, tables, data and recipe to `out`, or a new folder under ``results``, and return it."""
    brief, simulated, workbook = _brief(study), study.prices.simulated, BytesIO()
    book = Book(workbook, simulated)
    import_module(f"cvarport.reports.excel.{_name(study)}").write_sheets(book, study, brief)
    book.workbook.close()
    with staged(None if out is None else Path(out), study.command) as (folder, draft):
        (draft / f"{_name(study)}.xlsx").write_bytes(workbook.getvalue())
        (draft / "report.html").write_text(page_html(brief, _charts(study), simulated), encoding="utf-8")
        (draft / "tables").mkdir()
        for name, table in study.tables.items():
            write_csv(table, draft / "tables" / f"{name}.csv", simulated)
        inputs = write_inputs(study.prices, draft, getattr(study, "selected", None))
        for name, figures in study.inputs.items():
            inputs[name] = f"{name}.csv"
            write_csv(as_file_table(figures), draft / f"{name}.csv", simulated)
        write_recipe(study.command, inputs, study.settings, simulated, draft / "recipe.toml")
    return folder
