"""A brief as plain text."""

import textwrap
from collections.abc import Iterable
from itertools import zip_longest
from typing import get_args

import pandas as pd

from cvarport.reports.brief import SIMULATED, Brief, Part, Section
from cvarport.reports.columns import Style, as_text, heading, is_numeric, style

WIDTH = 100
MOST_ROWS = 30
LEAST_HEADING_WIDTH = 12


def console_text(brief: Brief, simulated: bool, is_full: bool = True) -> str:
    # The alarm stays on one line, for a scheduler to pass on.
    blocks = [brief.alarm]
    if simulated:
        blocks.append(SIMULATED)
    if not brief.prints_sections:
        blocks.append(brief.title)
    blocks.append(_prose([*brief.notices, *brief.answer], brief.cautions, brief.advice))
    parts = get_args(Part) if is_full else ("decision",) if brief.prints_sections else ()
    for part in parts:
        blocks += [_section(one) for one in brief.sections.values() if one.part == part and not one.bands]
    if is_full:
        blocks.append(_prose(brief.basis))
    return printable("\n\n".join(filter(None, blocks)))


def printable(text: str) -> str:
    """A ticker is the user's text, and must not reach the terminal as a control code."""
    return "".join(char if char.isprintable() or char == "\n" else " " for char in text)


def wrapped(paragraphs: Iterable[str], most_each: int | None = None) -> list[str]:
    wrapper = textwrap.TextWrapper(WIDTH, break_on_hyphens=False, max_lines=most_each, placeholder=" ...")
    return [line for paragraph in paragraphs for line in wrapper.wrap(paragraph)]


def as_notes(cautions: Iterable[str]) -> list[str]:
    return [f"Note: {caution}" for caution in cautions]


def _prose(lines: Iterable[str], cautions: Iterable[str] = (), advice: Iterable[str] = ()) -> str:
    return "\n".join(wrapped([*lines, *as_notes(cautions), *advice]))


def _section(section: Section) -> str:
    lines = [section.title, _prose(section.lines, section.cautions, section.advice)]
    if len(section.table):
        lines += table_lines(section.table.head(MOST_ROWS), section.grid)
    if len(section.table) > MOST_ROWS:
        lines.append(f"  and {len(section.table) - MOST_ROWS:,} more")
    return "\n".join(filter(None, [*lines, _prose([section.reading])]))


def table_lines(table: pd.DataFrame, grid: Style | None) -> list[str]:
    """The headings, and then one line for each row."""
    cells = []
    headings = []
    for name in table.columns:
        body = [as_text(value, grid or style(name)) for value in table[name]]
        width = max([LEAST_HEADING_WIDTH, *map(len, body)])
        cells.append(body)
        headings.append(textwrap.wrap(name if grid else heading(name), width))
    depth = max(map(len, headings))
    columns = []
    for name, head, body in zip(table.columns, headings, cells, strict=True):
        lines = [""] * (depth - len(head)) + head + body
        align = str.rjust if is_numeric(table[name]) else str.ljust
        columns.append([align(line, max(map(len, lines))) for line in lines])
    return ["  " + "  ".join(row).rstrip() for row in zip_longest(*columns, fillvalue="")]
