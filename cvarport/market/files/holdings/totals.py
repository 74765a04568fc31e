"""A statement's lines, set against the totals that it gives."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from itertools import product

import numpy as np

from cvarport.errors import DataError
from cvarport.market.currencies import CURRENCIES
from cvarport.market.files.cells.numbers import is_number
from cvarport.market.files.holdings.holding_lines import Line, summary_line
from cvarport.market.files.holdings.holding_rows import names_whole
from cvarport.market.files.holdings.row_kinds import Kind, name_of
from cvarport.market.files.text.rows import Row
from cvarport.market.tickers import name_some

REST_OF_TOTAL = "Part of the total that no line explains"
# Small liabilities often go unlisted. Lines that exceed their total by more than this share are probably misread.
# The share is a judgement.
MOST_EXCESS = 0.1
# Names that may be a line of their own, or the sum of the loans and payables beside them.
_ALL_LIABILITIES = re.compile(r"(total )?((non-)?current )?liabilities:?", re.I)


def with_totals_met(lines: list[Line], summary: list[Line], notes: list[str]) -> list[Line]:
    """The lines without their totals. What a total has beyond them is a line of its own.

    `summary` has the lines outside the table. Its cash, loans and accruals count if the table has none of that kind.
    """
    kinds = {line.kind for line in lines}
    if Kind.FOREIGN_CASH in kinds:
        kinds.add(Kind.CASH)
    if all(math.isnan(line.shares) and math.isnan(line.value) for line in lines if line.kind is Kind.STOCK):
        summary = []
    balances = {(line.kind, line.value): line for line in summary if line.kind not in (Kind.TOTAL, *kinds)}
    debts = [line for line in (*lines, *balances.values()) if line.kind in (Kind.LOAN, Kind.ACCRUAL)]
    balances = {key: line for key, line in balances.items() if not _is_sum_of_debts(line, debts)}
    if balances:
        counted = (f"{line.record['name']} ({line.value:,.2f})" for line in balances.values())
        notes.append(f"Read from outside the table of holdings: {name_some(counted)}.")
    totals = [line for line in summary if line.kind is Kind.TOTAL]
    lines = [*_with_subtotals_marked(lines), *balances.values(), *totals[-1:]]
    parts = [line for line in lines if line.kind is not Kind.TOTAL]
    if len(parts) in (0, len(lines)) or any(line.kind is Kind.STOCK and math.isnan(line.worth) for line in parts):
        return parts
    met = _with_remainders(lines)
    for reading in _other_readings(lines):
        other = _with_remainders(reading)
        if len(other) < len(met):
            met = other
    held = np.nansum([abs(line.worth) for line in parts])
    for line in met[len(parts) :]:
        if line.value < -MOST_EXCESS * held:
            raise DataError(
                f"{line.record.get('place', 'The summary')}: the lines add up to {-line.value:,.2f} more than this "
                "total. Remove any line that is counted twice, and name any loan; or remove the total."
            )
    return met


def _is_sum_of_debts(line: Line, debts: list[Line]) -> bool:
    """Whether a summary's ``Total liabilities`` only repeats the loans and payables that are listed."""
    if not _ALL_LIABILITIES.fullmatch(name_of(line.record)):
        return False
    listed = math.fsum(debt.value for debt in debts if debt is not line and debt.value < 0)
    return abs(listed - line.value) <= 2 * line.rounding


def _with_subtotals_marked(lines: list[Line]) -> list[Line]:
    """A line such as ``Equities``, with no quantity, is a total if the lines next to it add up to it."""
    is_total = [line.kind is Kind.TOTAL for line in lines]
    worths = np.where(is_total, np.nan, [line.worth for line in lines])
    sums = np.nancumsum([0, *worths])
    counted = any(abs(line.shares) > 0 for line in lines)
    marked = list(lines)
    for place, line in enumerate(lines):
        is_worded = line.kind is Kind.OTHER or (line.kind is Kind.STOCK and counted and line.is_worded)
        is_debts = line.kind is Kind.ACCRUAL and _ALL_LIABILITIES.fullmatch(name_of(line.record))
        if (is_worded or is_debts) and math.isnan(line.shares) and line.value:
            runs = np.concatenate([sums[place] - sums[:place], sums[place + 2 :] - sums[place + 1]])
            if np.any(np.abs(runs - line.value) <= 2 * line.rounding):
                marked[place] = line._replace(kind=Kind.TOTAL)
                sums[place + 1 :] -= line.value
    return marked


def _other_readings(lines: list[Line]) -> Iterator[list[Line]]:
    """What only a total can show: that it counts futures at their notional, and how foreign amounts are converted."""
    # The power of the row's rate: 0 takes a foreign amount as it is, 1 multiplies and -1 divides. None skips it.
    for counts_futures, power in product((False, True), (None, 0, 1, -1)):
        reading = list(lines)
        for place, line in enumerate(lines):
            if counts_futures and not math.isnan(line.exposure):
                reading[place] = line._replace(value=line.exposure)
            elif power is not None and not math.isnan(line.local):
                reading[place] = line._replace(value=line.local * line.rate**power)
        yield reading


def _with_remainders(lines: list[Line]) -> list[Line]:
    """The lines without their totals, and then a line for what each total has beyond them.

    A total may be of a run of lines that ends or starts at it, of the first so many, or of all of one kind. A net or
    grand total has every line since an earlier total.
    """
    parts = [line for line in lines if line.kind is not Kind.TOTAL]
    # sums[n] is the worth of the first n parts. A line's place is the number of parts up to it, and the bounds are
    # the places of the totals, with both ends.
    sums = np.nancumsum([0, *(line.worth for line in parts)])
    rounding = math.fsum(line.rounding for line in parts)
    by_kind = [np.nansum([line.worth for line in parts if line.kind is kind]) for kind in Kind]
    places = np.cumsum([line.kind is not Kind.TOTAL for line in lines])
    bounds = np.unique([0, *places[[line.kind is Kind.TOTAL for line in lines]], len(parts)])
    remainders: list[Line] = []
    for line, place in zip(lines, places, strict=True):
        if line.kind is not Kind.TOTAL or math.isnan(line.value):
            continue
        earlier_remainders = math.fsum(remainder.value for remainder in remainders)
        runs = np.concatenate([np.abs(sums - sums[place]), np.abs(by_kind), sums])
        if re.search(r"\b(net|grand|nav)\b", name_of(line.record), re.I):
            runs = np.abs([*(sums[bounds] - sums[place]), sums[-1]])
        misses = np.abs(np.concatenate([runs, runs + earlier_remainders]) - abs(line.value))
        if misses.min() <= rounding + line.rounding:
            continue
        # A total closes a run of the lines above it or, if there are none, heads a run of those below.
        runs_above = sums[place] - sums[bounds[bounds < place]]
        runs_below = sums[bounds[1:]] - sums[0]
        run_sums = runs_above if place else runs_below
        gaps = line.value - run_sums
        # A total of everything so far includes the remainders of earlier ones.
        gaps[:1] -= earlier_remainders
        nearest = int(np.abs(gaps).argmin())
        run = parts[bounds[nearest] : place] if place else parts[: bounds[nearest + 1]]
        remainders.append(_remainder(line, run, float(gaps[nearest])))
    return parts + remainders


def _remainder(total: Line, run: list[Line], value: float) -> Line:
    """The line for what a total has beyond its `run` of lines. It is in their account, if they share one."""
    accounts = {line.record["account"] for line in run}
    account = accounts.pop() if len(accounts) == 1 else ""
    record = total.record | {"ticker": "", "label": "", "name": REST_OF_TOTAL, "account": account, "currency": ""}
    return Line(record, Kind.OTHER, value=value)


def summary_lines(rows: list[Row], decimal: str) -> list[Line]:
    """The totals and balances among rows outside the table: each beside its name, or on one row under headings."""
    lines: list[Line] = []
    headings: list[str] = []
    figures_by_row = [[cell for cell in cells if is_number(cell.strip("()"))] for _, cells in rows]
    # A block is a row of words and the rows of figures under it.
    blocks = np.cumsum([not figures for figures in figures_by_row]).tolist()
    heights = Counter(blocks)
    for (_, cells), figures, block in zip(rows, figures_by_row, blocks, strict=True):
        if not figures:
            headings = list(map(str.strip, cells))
            continue
        labels = [cell.strip() for cell in cells[: cells.index(figures[0])] if cell.strip()]
        if labels[1:2] == ["Data"]:
            # A statement in sections repeats its balances, and lists flows. Only its section on the whole is of use.
            is_first_cash = "Ending Cash" in labels and all(line.kind is not Kind.CASH for line in lines)
            if not (names_whole(labels[0]) or is_first_cash):
                continue
            labels = labels[2:]
        currency = next((label for label in labels if label in CURRENCIES), "")
        headed = [(heading, cell) for heading, cell in zip(headings, cells, strict=False) if cell in figures]
        closing = figures if len(figures) == 1 else [cell for heading, cell in headed if _is_closing(heading)]
        beside = [summary_line(label, closing[-1], currency, decimal) for label in reversed(labels) if closing]
        under = [summary_line(heading, cell, currency, decimal) for heading, cell in headed if heights[block] == 2]
        nearest = next(filter(None, beside), None)
        if nearest is not None:
            lines.append(nearest)
        else:
            lines += filter(None, under)
    return lines


def _is_closing(heading: str) -> bool:
    """Whether a heading is over a balance at the end of the period."""
    words = set(heading.lower().split())
    return bool(words & {"total", "value", "balance", "amount"}) and not words & {"prior", "beginning", "opening"}
