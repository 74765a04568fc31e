"""A whole period's change in value by its parts, and what can be said of its return."""

import math
from collections.abc import Sequence

import numpy as np

from cvarport.market.index_dividends import Basis
from cvarport.studies.history.spans import Span

# As a share of the fund's largest value. Less than this unexplained does not change a return that has one decimal.
MATERIAL = 5e-4
# In logs: the growths, up or down, that are tried in turn as a bracket for the money-weighted return.
# Their sizes are a judgement: they double from 5%, to cover any likely growth in a few tries.
_BRACKETS = 0.05 * 2.0 ** np.arange(9)


def reconciliation(spans: Sequence[Span]) -> dict[str, float]:
    """The period's change in value, by its parts. NaN where the holdings were only weights."""
    if not all(span.is_sized for span in spans):
        return dict.fromkeys(spans[0].parts, math.nan)
    return {part: math.fsum(span.parts[part] for span in spans) for part in spans[0].parts}


def has_unexplained(spans: Sequence[Span]) -> bool:
    """Whether enough of the change in value is unexplained to matter, in all or in any one span."""
    amounts = [span.unexplained for span in spans if span.is_sized]
    largest = max(max(span.opening, span.end.book.value) for span in spans)
    return max(map(abs, [math.fsum(amounts), *amounts])) > MATERIAL * largest


def money_weighted_return(spans: Sequence[Span]) -> float:
    """The constant return over the whole period that turns the opening value and the flows into the closing value.

    NaN if the flows are not known, or no such return exists.
    """
    from scipy.optimize import brentq

    if not all(span.is_sized for span in spans) or (has_unexplained(spans) and not spans[0].ledger.has_flows):
        return math.nan
    paid_in = [(spans[0].start.date, spans[0].opening), *(flow for span in spans for flow in span.flows)]
    end = spans[-1].end
    days = np.array([(end.date - date).days for date, amount in paid_in if amount])
    amounts = np.array([amount for _, amount in paid_in if amount])
    if days.size and not round(end.book.value, 2):
        days -= days.min()  # an emptied account's period ends with its last flow
    if not days.any():
        return math.nan

    def surplus(log_growth: float) -> float:
        return float(amounts @ np.exp(log_growth * days / days.max()) - end.book.value)

    # Flows both ways can give several answers, so the search widens from no return at all.
    for width in _BRACKETS:
        for side in (width, -width):
            if surplus(0.0) * surplus(side) <= 0:
                return math.expm1(brentq(surplus, *sorted([0.0, side]), xtol=1e-14))
    return math.nan


def dividend_cover(spans: Sequence[Span]) -> float:
    """The share of the stocks, by their average size, whose dividends are counted."""
    sizes = {True: 0.0, False: 0.0}
    for span in spans:
        for ticker, position in span.book.positions.items():
            if not (position.underlying or position.option or position.is_cash):
                sizes[span.earnings[ticker].has_dividends] += abs(position.exposure) * span.days
    return sizes[True] / (sum(sizes.values()) or math.inf)


def basis_of(spans: Sequence[Span]) -> Basis:
    """How the fund's return can be compared with the benchmark's, over spans that each have one."""
    theirs = {span.benchmark.has_dividends for span in spans if span.benchmark}
    ledger = spans[0].ledger
    # With only the flows listed, the dividends are somewhere in what is unexplained.
    are_hidden = ledger.has_flows and not ledger.has_dividends and has_unexplained(spans)
    are_inside = any(span.is_adjusted for span in spans) or (are_hidden and not dividend_cover(spans))
    ours = are_inside or dividend_cover(spans) > 0
    if theirs == {ours} or (not ours and True not in theirs):
        return "same"
    return "prices_only" if theirs == {False} and not are_inside else "unlike"


def without_dividends(span: Span) -> float:
    """The span's return, less the part that is dividends."""
    return span.earned - math.fsum(span.dividend_returns.values())
