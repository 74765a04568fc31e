"""Sheets that every workbook has."""

from collections.abc import Callable

import pandas as pd

from cvarport.reports.brief import Brief, Section
from cvarport.reports.excel.workbook import MAX_WIDTH, Page, Workbook
from cvarport.reports.recipe import own_phrase
from cvarport.reports.registry import COMMANDS
from cvarport.studies.study import Study

# The most rows of one section's table on a sheet of prose.
SUMMARY_ROWS = 100
# In characters, the least width of a sheet that is printed upright.
PAGE_WIDTH = 112
# All its tables share their columns, so one long name would shrink the whole printed sheet.
SUMMARY_TEXT_WIDTH = 30
# The data quality sheet has every finding, but prints only these first ones.
PRINTED_FINDINGS = 30
CAUTION = "#FFF2CC"
# What draws a chart on a page, by the key of the section that it follows.
Charts = dict[str, Callable[[Page], None]]


def summary_sheet(page: Page, brief: Brief, charts: Charts, most_pages: int | None = None) -> None:
    """Fill the first sheet. Each of `charts` is drawn below the section with its key, or below the ``answer``."""
    if brief.alarm:
        page.paragraph(brief.alarm, bold=True, bg_color="#FFC7CE", font_color="#9C0006")
    for notice in brief.notices:
        page.paragraph(notice, bold=True, bg_color=CAUTION)
    if brief.figures:
        page.tiles(brief.figures)
    for number, line in enumerate(brief.answer):
        page.paragraph(line, bold=number == 0)
    for caution in brief.cautions:
        page.paragraph(caution, bg_color=CAUTION)
    if "answer" in charts:
        charts["answer"](page)
        page.keep_on_first_page()
    _sections(page, brief.part("decision", in_workbook=True), charts, SUMMARY_TEXT_WIDTH)
    page.finish(PAGE_WIDTH)
    page.print_upright(most_pages)


def models_sheet(page: Page, brief: Brief, charts: Charts) -> None:
    """Fill the sheet that compares the models.

    A section with a sheet of its own is left to that. The models side by side are here even if they lead too.
    """
    sections = {key: section for key, section in brief.sections.items() if key == "models"} | brief.part("models")
    _sections(page, {key: section for key, section in sections.items() if not section.sheet}, charts)
    page.finish(PAGE_WIDTH)
    page.print_upright()


def _sections(page: Page, sections: dict[str, Section], charts: Charts, widest: int = MAX_WIDTH) -> None:
    for key, section in sections.items():
        page.subtitle(section.title)
        for line in section.lines:
            page.paragraph(line)
        for caution in section.cautions:
            page.paragraph(caution, bg_color=CAUTION)
        if len(section.table):
            page.table(section.table.head(SUMMARY_ROWS), section.grid, section.ends_in_prose, widest=widest)
        reading = section.reading
        if len(section.table) > SUMMARY_ROWS:
            reading += f" Another {len(section.table) - SUMMARY_ROWS:,} rows are in the study's tables."
        page.note(reading)
        if key in charts:
            charts[key](page)


def closing_sheets(workbook: Workbook, study: Study, brief: Brief) -> None:
    """Add the sheets that end every workbook: the details, the data's quality and the settings."""
    page = Page(workbook, "Details", "Details")
    sections = {key: section for key, section in brief.part("details", in_workbook=True).items() if not section.sheet}
    sections["basis"] = Section("What this rests on", lines=brief.basis)
    if brief.terms:
        sections["terms"] = Section("Terms", lines=brief.terms)
    _sections(page, sections, {})
    page.finish(PAGE_WIDTH)
    page.print_upright()
    # A study of other studies' folders has neither prices nor settings of its own.
    if study.prices.tickers:
        _findings_sheet(workbook, study.tables["data_quality"])
        _settings_sheet(workbook, study)


def _findings_sheet(workbook: Workbook, findings: pd.DataFrame) -> None:
    reading = "Every stock excluded and every price or return repaired or noticed. Nothing was filled in."
    if findings.empty:
        reading = "No stock was excluded, and no price or return was repaired or noticed."
    is_long = len(findings) > PRINTED_FINDINGS
    if is_long:
        reading += f" Only the first {PRINTED_FINDINGS} of the {len(findings):,} are printed."
    page = workbook.table_sheet("Data quality", "Data quality", findings, reading)
    if is_long:
        page.sheet.print_area(0, 0, page.tables[0].header + PRINTED_FINDINGS, findings.shape[1] - 1)


def _settings_sheet(workbook: Workbook, study: Study) -> None:
    meanings = COMMANDS[study.command].guide.describe(type(study.settings))
    rows: list[tuple[str, object, str]] = [("source", study.prices.source, "where the prices came from")]
    for name, value in study.settings.as_typed().items():
        if name in meanings:
            rows.append((name, _as_choice(value), meanings[name]))
    table = pd.DataFrame(rows, columns=["setting", "choice", "meaning"])
    reading = "recipe.toml, beside this workbook, repeats the study."
    if own_phrase(study):
        reading = f"recipe.toml has these settings, but cannot repeat {own_phrase(study)}."
    workbook.table_sheet("Settings", "Settings", table, reading, widest=48).print_upright(most_pages=2)


def _as_choice(value: object) -> object:
    if value in (None, []):
        return "unset"
    return " ".join(value) if isinstance(value, list | tuple) else value
