"""Sheets that every workbook has."""

from collections.abc import Callable

import pandas as pd

from cvarport.dependence.settings import DependenceSettings
from cvarport.reports.brief import Brief
from cvarport.reports.excel.workbook import Page, Placed, Workbook
from cvarport.reports.recipe import setting_values
from cvarport.studies.study import Study

SUMMARY_ROWS = 60


def summary_sheet(
    page: Page,
    brief: Brief,
    charts: dict[str, Callable[[Page, Placed], None]],
    opening: Callable[[Page], None] | None = None,
) -> None:
    """The brief. `charts` draws below the section with the same key, and `opening` above them all."""
    if brief.alarm:
        page.paragraph(brief.alarm, bold=True, bg_color="#FFC7CE", font_color="#9C0006")
    for notice in brief.notices:
        page.paragraph(notice, bold=True, bg_color="#FFF2CC")
    for number, line in enumerate(brief.answer):
        page.paragraph(line, bold=number == 0)
    for caution in brief.cautions:
        page.paragraph(caution, bg_color="#FFF2CC")
    if opening:
        opening(page)
    for key, section in brief.sections.items():
        page.subtitle(section.title)
        more = len(section.table) - SUMMARY_ROWS
        page.note(section.reading + (f" Another {more:,} rows are on the later sheets." if more > 0 else ""))
        placed = page.table(section.table.head(SUMMARY_ROWS), spill=section.ends_in_prose)
        if key in charts and placed.rows:
            charts[key](page, placed)
    page.subtitle("What this rests on")
    for line in brief.basis:
        page.paragraph(line)
    if brief.terms:
        page.subtitle("Terms")
    for line in brief.terms:
        page.note(line)
    page.finish(least_width=125)
    page.print_upright()
    page.sheet.freeze_panes(1, 0)


def closing_sheets(workbook: Workbook, study: Study) -> None:
    reading = "Every stock excluded and every price or return repaired or noticed. Nothing was filled in."
    workbook.table_sheet("Data quality", "Data quality", study.tables["data_quality"], reading)
    fields = type(study.settings).model_fields
    rows = [
        (
            name,
            "unset" if value in (None, []) else " ".join(value) if isinstance(value, list | tuple) else value,
            fields[name].description,
        )
        for name, value in setting_values(study.settings).items()
    ]
    table = pd.DataFrame(
        [("source", study.prices.source, "where the prices came from"), *rows], columns=["setting", "choice", "meaning"]
    )
    reading = "recipe.toml, beside this workbook, repeats the study."
    if isinstance(study.settings, DependenceSettings) and study.settings.own_models:
        reading = f"recipe.toml has these settings, but cannot repeat {', '.join(study.settings.own_models)}."
    workbook.table_sheet("Settings", "Settings", table, reading)
