"""The user's own word on what a heading means, which is the way in for a file that we do not recognise."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from cvarport.errors import DataError
from cvarport.market.files.cells.roles import role_of
from cvarport.market.settings import HeadingsGiven, SourceSettings
from cvarport.market.tickers import name_some

# The most headings that an error lists, and the most characters of each.
MOST_SHOWN = 20
_LONGEST_SHOWN = 40
# Only holdings have a cost, so a Price that is read as one is still the close in a file of prices.
COST = "cost"
# Each ``OLD=NEW`` in force, and whether a file has had that heading. Every reader of every file sees the same ones.
_IN_FORCE: ContextVar[dict[str, bool] | None] = ContextVar("headings", default=None)


@contextmanager
def reading_as(headings: HeadingsGiven) -> Iterator[None]:
    """Within it, files are read with these headings. Any that no file had are pointed out at its end."""
    if not headings or _IN_FORCE.get() is not None:
        yield
        return
    is_used = dict.fromkeys(SourceSettings(headings=headings).headings, False)  # type: ignore[arg-type]
    token = _IN_FORCE.set(is_used)
    try:
        yield
    finally:
        _IN_FORCE.reset(token)
    unused = [rule for rule in is_used if not is_used[rule]]
    if unused:
        logging.getLogger("cvarport").warning(
            "--headings %s: no file that was read has that heading.", name_some(unused)
        )


def meaning_of(heading: str, only_roles: bool = False) -> str | None:
    """What the user reads it as, if anything. With `only_roles`, names for stocks and rates do not count."""
    is_used = _IN_FORCE.get() or {}
    for rule in is_used:
        for cut in (place for place, letter in enumerate(rule) if letter == "="):
            old, new = rule[:cut], rule[cut + 1 :].strip()
            if new == COST and not only_roles:
                continue
            applies = not only_roles or new == COST or role_of(new) is not None
            if applies and old.casefold().split() == heading.casefold().split():
                is_used[rule] = True
                return new
    return None


def as_meant(row: list[str], only_roles: bool = False) -> list[str]:
    """A row of headings as the user reads them. A column that they name for a role displaces any other in it."""
    if _IN_FORCE.get() is None:
        return row
    meanings = [meaning_of(cell, only_roles) for cell in row]
    taken = {role_of(meaning) for meaning in meanings if meaning} - {None}
    headings = []
    for cell, meaning in zip(row, meanings, strict=True):
        if meaning:
            headings.append(meaning)
        elif role_of(cell) in taken:
            headings.append("unused")
        else:
            headings.append(cell)
    return headings


def layout_error(message: str, headings: Iterable[str], meaning: str) -> DataError:
    """A refusal of a file's layout, with the headings that it has, and how to say which one has the `meaning`."""
    listed = name_some(dict.fromkeys(cell.strip()[:_LONGEST_SHOWN] for cell in headings if cell.strip()), MOST_SHOWN)
    return DataError(
        f'{message} The headings found are: {listed}. To read one as another, pass --headings "HEADING={meaning}".'
    )
