"""A brief's glance as plain text, in no more lines than its screen has."""

import math
from typing import NamedTuple

from cvarport.reports.brief import SIMULATED, Brief, Glance
from cvarport.reports.console import WIDTH, as_notes, printable, table_lines, wrapped
from cvarport.reports.phrases import counted

# The rows of the table that come before even the cautions.
FEWEST_ROWS = 3
# As a share of the screen, what the table may take before the cautions are given whole.
TABLE_SHARE = 0.25


class _Shown(NamedTuple):
    """How many of each thing. A caution that is shown but not `whole` has only its first line."""

    rows: int = 0
    cautions: int = 0
    whole: int = 0
    alarm: int = 0
    advice: int = 0
    context: int = 0
    gaps: int = 0


def one_screen(brief: Brief, glance: Glance, simulated: bool, closing: str) -> str:
    """The text that a command prints without ``--full``.

    It starts from the least that must be said, and adds the rest, by importance, while there is room.
    """
    screen = _Screen(brief, glance, simulated, closing)
    rows = len(glance.main.table)
    # A field of `_Shown`, and how far to raise it. The most important come first.
    wishes = [
        ("rows", min(rows, FEWEST_ROWS)),
        ("cautions", len(screen.cautions)),
        ("rows", min(rows, int(TABLE_SHARE * glance.most_lines))),
        ("alarm", 1),
        ("whole", len(screen.cautions)),
        ("gaps", 1),
        ("advice", len(screen.advice)),
        ("rows", rows),
        ("context", len(glance.context)),
    ]
    shown = _Shown()
    for name, wanted in wishes:
        # The most first, as showing all of a thing can save the line that counts the rest.
        for count in range(min(wanted, glance.most_lines), getattr(shown, name), -1):
            more = shown._replace(**{name: count})
            if _height(screen.lines(more)) <= glance.most_lines:
                shown = more
                break
    return printable("\n".join(screen.lines(shown)))


def _height(lines: list[str]) -> int:
    """The terminal wraps a long alarm, table or path."""
    return sum(max(1, math.ceil(len(line) / WIDTH)) for line in lines)


class _Screen:
    """A glance's pieces of text, which `lines` lays out for any choice of how much is shown."""

    def __init__(self, brief: Brief, glance: Glance, simulated: bool, closing: str) -> None:
        self.brief, self.glance, self.closing = brief, glance, closing
        self.opening = wrapped([SIMULATED if simulated else "", *brief.notices, *glance.facts])
        cautions = list(brief.cautions)
        self.advice = list(brief.advice)
        for section in brief.sections.values():
            if section.cautions:
                cautions += section.cautions
                self.advice += section.advice
        self.cautions = as_notes(cautions)
        table = glance.main.table.head(glance.most_lines)
        lines = table_lines(table, glance.main.grid) if len(table) else []
        heading_lines = len(lines) - len(table)
        self.headings, self.rows = lines[:heading_lines], lines[heading_lines:]

    def lines(self, shown: _Shown) -> list[str]:
        glance = self.glance
        alarm = self.brief.alarm
        if glance.short_alarm and not shown.alarm:
            alarm = glance.short_alarm
        opening = [alarm] if alarm else []
        opening += [*self.opening, *wrapped(glance.context[: shown.context]), *self._notes(shown)]
        blocks = [opening, self._table(shown.rows), [*wrapped(glance.verdict), self.closing]]
        lines: list[str] = []
        for block in blocks:
            if shown.gaps and lines and block:
                lines.append("")
            lines += block
        return lines

    def _notes(self, shown: _Shown) -> list[str]:
        cautions = self.cautions[: shown.cautions]
        lines = [*wrapped(cautions[: shown.whole]), *wrapped(cautions[shown.whole :], most_each=1)]
        left_out = len(self.cautions) - len(cautions)
        more = f"Note: {counted(left_out, 'more caution')} did not fit. " if left_out else ""
        return [*lines, *wrapped(self.advice[: shown.advice]), f"{more}Pass --full to print everything."]

    def _table(self, count: int) -> list[str]:
        if not count:
            return []
        main = self.glance.main
        left_out = len(main.table) - count
        more = [f"  and {left_out:,} more, {self.glance.rest}"] if left_out else []
        return [*wrapped([main.title]), *self.headings, *self.rows[:count], *more]
