"""What the lines of a statement that have no prices earned: options, accruals and the like."""

import math
import re

from cvarport.market.record import StoredBook, StoredLine
from cvarport.studies.history.events import those_that_explain

# Money that is only on its way is no income or expense.
_ON_ITS_WAY = re.compile(r"settle|pending|trade|purchase|\bsales?\b|subscri|redemp|applica|contribution", re.I)
_DIVIDEND = re.compile(r"div|distribution", re.I)
_NOTHING = StoredLine(kind="", value=0.0, quantity=0.0)


def _is_like_cash(name: str, line: StoredLine) -> bool:
    return line.kind == "loan" or (line.kind == "accrual" and bool(_ON_ITS_WAY.search(name)))


def net_cash(book: StoredBook) -> float:
    """The book's cash with its loans, and with trades and flows that have yet to settle."""
    lines = (book.others or {}).items()
    return book.cash + math.fsum(line.value for name, line in lines if _is_like_cash(name, line))


def gain_on_other_lines(
    then: StoredBook, now: StoredBook, gap: float, counts_dividends: bool, is_all_known: bool
) -> float:
    """How much of the change in the other lines, from `then` to `now`, is return.

    `gap` is the change in the fund's value that nothing else explains. A line that is marked to a new price, or an
    accrual that grows, is return. Any other change may have been paid for in cash, so it is return only if the gap
    shows that it was not, or if every movement of cash `is_all_known`.
    """
    if then.others is None or now.others is None:  # an older record has only their sum
        return _if_it_explains(gap, {"": _sum_of_others(now) - _sum_of_others(then)})
    marked, doubtful, receivable = 0.0, {}, 0.0
    for name in {**then.others, **now.others}:
        before, after = then.others.get(name, _NOTHING), now.others.get(name, _NOTHING)
        line, change = now.others.get(name, before), after.value - before.value
        if _is_like_cash(name, line):
            continue
        if is_all_known:
            marked += change
        elif line.kind == "accrual" and change * after.value > 0:
            if counts_dividends and _DIVIDEND.search(name):
                receivable += change
            else:
                marked += change
        elif before.quantity and after.quantity:
            marked += before.quantity * after.value / after.quantity - before.value
        elif before.value:
            doubtful[name] = change
    # The prices may already have shown the dividend that is accrued.
    least, most = min(receivable, 0.0), max(receivable, 0.0)
    marked += min(max(gap - marked, least), most)
    return marked + _if_it_explains(gap - marked, doubtful)


def _if_it_explains(gap: float, changes: dict[str, float]) -> float:
    return math.fsum(changes[name] for name in those_that_explain(gap, changes))


def _sum_of_others(book: StoredBook) -> float:
    stocks = math.fsum(position.exposure for position in book.positions.values() if not position.underlying)
    return round(book.value - book.cash - stocks, 2)
