"""A brief as plain text."""

import textwrap
from dataclasses import replace
from itertools import zip_longest
from typing import get_args

import pandas as pd

from cvarport.reports.brief import SIMULATED, Brief, Part
from cvarport.reports.columns import Style, as_text, heading, is_numeric, style

WIDTH = 110
MOST_ROWS = 30
LEAST_HEADING_WIDTH = 12


def console_text(brief: Brief, simulated: bool) -> str:
    # The alarm stays on one line, for a scheduler to pass on.
    blocks = [brief.alarm]
    if simulated:
        blocks.append(SIMULATED)
    if not brief.prints_sections:
        blocks.append(brief.title)
        brief = replace(brief, sections={}, basis=[])
    blocks.append(_wrapped([*brief.notices, *brief.answer, *(f"Note: {caution}" for caution in brief.cautions)]))
    for section in sorted(brief.sections.values(), key=lambda section: get_args(Part).index(section.part)):
        if not section.bands:
            prose = _wrapped([*section.lines, *(f"Note: {caution}" for caution in section.cautions)])
            table = _table(section.table, section.grid) if len(section.table) else ""
            blocks.append("\n".join(filter(None, [section.title, prose, table, _wrapped([section.reading])])))
    blocks.append(_wrapped(brief.basis))
    text = "\n\n".join(filter(None, blocks))
    # A ticker is the user's text, and must not reach the terminal as a control code.
    return "".join(char if char.isprintable() or char == "\n" else " " for char in text)


def _wrapped(paragraphs: list[str]) -> str:
    return "\n".join(textwrap.fill(paragraph, WIDTH, break_on_hyphens=False) for paragraph in paragraphs)


def _table(table: pd.DataFrame, grid: Style | None) -> str:
    cells = []
    headings = []
    for name in table.columns:
        body = [as_text(value, grid or style(name)) for value in table[name].head(MOST_ROWS)]
        width = max([LEAST_HEADING_WIDTH, *map(len, body)])
        cells.append(body)
        headings.append(textwrap.wrap(name if grid else heading(name), width))
    depth = max(map(len, headings))
    columns = []
    for name, head, body in zip(table.columns, headings, cells, strict=True):
        lines = [""] * (depth - len(head)) + head + body
        align = str.rjust if is_numeric(table[name]) else str.ljust
        columns.append([align(line, max(map(len, lines))) for line in lines])
    rows = ["  " + "  ".join(row).rstrip() for row in zip_longest(*columns, fillvalue="")]
    if len(table) > MOST_ROWS:
        rows.append(f"  and {len(table) - MOST_ROWS:,} more")
    return "\n".join(rows)
