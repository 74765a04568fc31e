"""A brief as plain text."""

import textwrap
from collections.abc import Iterable
from itertools import zip_longest
from typing import get_args

import pandas as pd

from cvarport.reports.brief import SIMULATED, Brief, Part, Section
from cvarport.reports.columns import Style, as_text, heading, is_numeric, style

# In characters.
WIDTH = 100
# A longer table is cut short; the output folder has all of it.
MOST_ROWS = 30
# A heading wraps to the width of its cells, but to no fewer characters than this.
LEAST_HEADING_WIDTH = 12


def console_text(brief: Brief, simulated: bool, is_full: bool = True) -> str:
    """The brief for the terminal. Unless `is_full`, it has only the answer and any first pages."""
    # The alarm stays on one line, for a scheduler to pass on.
    blocks = [brief.alarm]
    if simulated:
        blocks.append(SIMULATED)
    if not brief.prints_sections:
        blocks.append(brief.title)
    blocks.append(_prose([*brief.notices, *brief.answer], brief.cautions, brief.advice))
    parts: tuple[Part, ...] = ()
    if is_full:
        parts = get_args(Part)
    elif brief.prints_sections:
        parts = ("decision",)
    printed = [section for section in brief.sections.values() if not section.bands]
    for part in parts:
        blocks += [_section(section) for section in printed if section.part == part]
    if is_full:
        blocks.append(_prose(brief.basis))
    return printable("\n\n".join(filter(None, blocks)))


def printable(text: str) -> str:
    """The text with its control codes blanked. A ticker is the user's text, and could hold one."""
    return "".join(char if char.isprintable() or char == "\n" else " " for char in text)


def wrapped(paragraphs: Iterable[str], most_each: int | None = None) -> list[str]:
    """The paragraphs as lines of the console's width, with at most `most_each` lines for each."""
    wrapper = textwrap.TextWrapper(WIDTH, break_on_hyphens=False, max_lines=most_each, placeholder=" ...")
    return [line for paragraph in paragraphs for line in wrapper.wrap(paragraph)]


def as_notes(cautions: Iterable[str]) -> list[str]:
    """Cautions, marked as the console shows them."""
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
    """A table as aligned text: the headings, and then one line for each row."""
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
