"""A brief as plain text."""

import textwrap
from itertools import zip_longest

import pandas as pd

from cvarport.reports.brief import SIMULATED, Brief
from cvarport.reports.columns import as_text, heading, is_numeric, style

WIDTH = 110
MOST_ROWS = 30


def console_text(brief: Brief, simulated: bool) -> str:
    # The alarm stays on one line, for a scheduler to pass on.
    blocks = [brief.alarm, SIMULATED * simulated]
    blocks.append(_wrapped([*brief.notices, *brief.answer, *(f"Note: {caution}" for caution in brief.cautions)]))
    for section in brief.sections.values():
        blocks.append("\n".join(filter(None, [section.title, _table(section.table), _wrapped([section.reading])])))
    blocks.append(_wrapped(brief.basis))
    # A ticker is the user's text, and must not reach the terminal as a control code.
    return "".join(char if char.isprintable() or char == "\n" else " " for char in "\n\n".join(filter(None, blocks)))


def _wrapped(paragraphs: list[str]) -> str:
    return "\n".join(textwrap.fill(paragraph, WIDTH, break_on_hyphens=False) for paragraph in paragraphs)


def _table(table: pd.DataFrame) -> str:
    cells = [[as_text(value, style(name)) for value in table[name].head(MOST_ROWS)] for name in table.columns]
    headings = [
        textwrap.wrap(heading(name), max(12, *map(len, column), 0))
        for name, column in zip(table.columns, cells, strict=True)
    ]
    depth = max(map(len, headings))
    columns = []
    for name, head, body in zip(table.columns, headings, cells, strict=True):
        lines = [""] * (depth - len(head)) + head + body
        align = str.rjust if is_numeric(table[name]) else str.ljust
        columns.append([align(line, max(map(len, lines))) for line in lines])
    rows = ["  " + "  ".join(row).rstrip() for row in zip_longest(*columns, fillvalue="")]
    return "\n".join(rows + ([f"  and {len(table) - MOST_ROWS:,} more"] if len(table) > MOST_ROWS else []))
