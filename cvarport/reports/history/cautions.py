"""What a reader must know before trusting a history, and what it rests on."""

from itertools import pairwise
from pathlib import PurePath

from cvarport.market.tickers import name_some
from cvarport.market.transactions import TRADES
from cvarport.reports.history.phrases import day, limit_name
from cvarport.reports.history.reconciliation import break_cautions, event_cautions
from cvarport.reports.phrases import counted
from cvarport.settings import percent
from cvarport.studies.history.reconciliation import dividend_cover
from cvarport.studies.history.study import History

# A change of more than this share of the value, in one step, may be another fund's folder or a missing line.
# The share is a judgement.
LARGE_FLOW = 0.25
_MATTERS = {
    "no_return": "No run knows the return of {}, so it counts as none. It was probably sold since the run before",
    "two_prices": "Only two prices are known for {}, so any dividend is missed",
    "left_out": "A move of {} was taken for a corporate action, and counts as no gain or loss. Any value that left "
    "the holdings with it is unexplained",
    "doubtful_fall": "A fall of {} counts as a loss, but may have been a corporate action",
}
_SERIOUS = ("no_return", "doubtful_fall", "left_out")


def first_cautions(study: History) -> list[str]:
    """The short cautions at the head of the report and the console."""
    cautions = [*break_cautions(study), *event_cautions(study), *_left_out_transactions(study), *_unvalued(study)]
    afterwards = sum(span.start.is_afterwards for span in study.spans)
    if afterwards:
        whose = "The forecasts" if afterwards == len(study.spans) else f"{afterwards:,} of the forecasts"
        cautions.append(f"{whose} were made afterwards, each from the prices known on its day.")
    damaged = [one.name for one in study.unused if one.status == "damaged"]
    damaged += [study.whole.runs[place].name for place in study.whole.paths.damaged]
    if damaged:
        folders = counted(len(damaged), "folder is", "folders are").capitalize()
        names = name_some((PurePath(name).name for name in damaged), 3)
        cautions.append(f"{folders} damaged, and what cannot be read is left out: {names}.")
    doubtful = [doubt.ticker for span in study.spans for doubt in span.doubts if doubt.matter in _SERIOUS]
    if doubtful:
        cautions.append(f"A return is in doubt for {name_some(dict.fromkeys(doubtful), 4)}: see what is doubtful.")
    return cautions


def _left_out_transactions(study: History) -> list[str]:
    last = study.days[-1].record.date
    stated = max([last, *(one.date.date() for one in study.statements if one.date)])
    later = sum(one.date.date() > stated for one in study.transactions)
    if not later or study.settings.end:
        return []
    return [f"Left out, as the history ends on {day(last)}: {counted(later, 'later transaction')}."]


def _unvalued(study: History) -> list[str]:
    """What the transactions leave with no market value, and so with no return."""
    if study.holdings_after and not (study.statements or study.ledger.has_trades):
        return ["There are no trades and no holdings, so the fund is taken to be all cash. Add either for its return."]
    traded = {one.ticker for one in study.ledger.transactions if one.type in TRADES}
    positions = (position for one in study.days for position in one.record.book.positions.items())
    unpriced = dict.fromkeys(ticker for ticker, one in positions if one.is_stated and ticker in traded)
    if not unpriced:
        return []
    return [f"With no recent price, these count at their cost or stated value: {name_some(unpriced, 4)}."]


def doubts(study: History) -> list[str]:
    """A sentence for each kind of doubt about the returns or the folders."""
    lines = []
    for matter, words in _MATTERS.items():
        named = [f"{one.ticker} ({one.date})" for span in study.spans for one in span.doubts if one.matter == matter]
        if named:
            lines.append(f"{words.format(name_some(named, 4))}.")
    folders = study.tables["folders"]
    lines += folders.loc[folders["status"].isin(["damaged", "partly_damaged"]), "note"].tolist()
    replaced = folders.loc[folders["status"] == "replaced", "date"].dt.date.unique()
    if len(replaced):
        lines.append(f"Runs of one day differ in their holdings, and only one is used: {name_some(replaced, 4)}.")
    large = [
        span.end.date for span in study.spans if span.is_sized and abs(span.unexplained) > LARGE_FLOW * span.opening
    ]
    if large:
        lines.append(
            f"Over {LARGE_FLOW:.0%} of the fund is unexplained on {name_some(large, 4)}. If no money came in or went "
            "out, those holdings are incomplete or another fund's."
        )
    unmeasured = dict.fromkeys(name for span in study.spans for name in span.start.unmeasured)
    if unmeasured:
        lines.append(f"Gains and losses on {name_some(unmeasured, 4)} are known only from any values that are stated.")
    if study.holdings_after and study.prices.only_adjusted:
        lines.append(
            f"Only adjusted prices are known for {name_some(study.prices.only_adjusted, 4)}, so past values "
            "may not be those traded."
        )
    return lines


def changes(study: History) -> list[str]:
    """A sentence for each change of the mandate, the measure of risk or the benchmark."""
    lines = []
    checks = [one.check for one in study.days if one.check.limits]
    for before, after in pairwise(checks):
        moved = {(one.option, one.text) for one in before.limits} ^ {(one.option, one.text) for one in after.limits}
        if moved:
            names = name_some(sorted({limit_name(option) for option, _ in moved}), 4)
            lines.append(f"On {day(after.date)} the limits changed: {names}.")
    for before, after in pairwise(one.record for one in study.days):
        if (before.horizon, before.confidence) != (after.horizon, after.confidence):
            measure = f"a {after.horizon}-day loss at {percent(after.confidence)}"
            lines.append(f"From {day(after.date)} the forecast was of {measure}.")
    names_of = [(span.start.date, span.benchmark.name) for span in study.spans if span.benchmark]
    for (_, old), (date, new) in pairwise(names_of):
        if old != new:
            lines.append(f"From {day(date)} the benchmark is {new or 'a list of stocks'}.")
    return lines


def basis(study: History) -> list[str]:
    """What the history rests on, and what it counts as return."""
    books = f"The history rests on the books of {len(study.days):,} days"
    if study.holdings_after:
        sources = {"statement": study.statements, "transaction": study.transactions}
        given = ", ".join(counted(len(items), noun) for noun, items in sources.items() if items)
        books += f", carried forward from {given} and {study.prices.source}"
    lines = [f"{books}."]
    missed = sum(span.days - 1 for span in study.spans)
    if missed:
        lines.append(
            f"There is no book for {counted(missed, 'trading day')}. The book before is taken to be held through "
            "them, and they have no forecast to test."
        )
    statuses = study.tables["folders"]["status"]
    passed_over = int((~statuses.isin(["used", "outside", "partly_damaged"])).sum())
    if passed_over:
        lines.append(f"Not used: {counted(passed_over, 'folder')}. The folders table gives each reason.")
    lines += _what_is_return(study)
    if not all(span.is_sized for span in study.spans):
        lines.append("Some holdings were only weights, so amounts are not known.")
    return [*lines, *study.notes]


def _what_is_return(study: History) -> list[str]:
    ledger = study.ledger
    if ledger.has_flows:
        lines = ["The deposits and withdrawals are taken to be all there were. Every other change in value is return."]
    else:
        lines = [
            "The return is what the holdings earned from close to close, with the changes in their stated values and "
            "accruals. It counts any transactions, or else the estimated cost of orders that cvarport worked out and "
            "the fund placed. What is unexplained is left out: it may be money in or out, fees, interest, tax, or "
            "trades at other prices than the close."
        ]
    if ledger.is_cashless:
        lines.append("No cash is recorded, so purchases and fees are the money in, and sales and income the money out.")
    if ledger.has_dividends:
        lines.append("The dividends are those in the transactions, on the days that they were paid.")
    elif not dividend_cover(study.spans):
        lines.append("The prices show no dividends. Unless they are adjusted, any that were paid are unexplained.")
    return lines
