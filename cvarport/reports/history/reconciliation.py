"""The change in the fund's value by its parts, in a table, in words and as a picture."""

import math

import pandas as pd

from cvarport.market.tickers import name_some
from cvarport.reports.book.profit import LEAST_AMOUNT
from cvarport.reports.brief import Section
from cvarport.reports.columns import WHOLE
from cvarport.reports.excel.charts import GRIDLINES, PLAIN
from cvarport.reports.excel.workbook import Page
from cvarport.reports.history.phrases import day
from cvarport.reports.html.figures import Chart, Spec, axis, names_axis, text, values
from cvarport.reports.palette import COLOURS
from cvarport.reports.phrases import amount, counted, exact_amount
from cvarport.studies.history.events import ShareEvent
from cvarport.studies.history.spans import CASH, Break
from cvarport.studies.history.study import History

TITLE = "Why the value changed"
# The chart's height, in pixels.
HEIGHT = 230
# The rows of mismatches that the report shows. Its table has them all.
MOST_BREAKS = 10
PARTS = {
    "price": "Prices",
    "currency": "Exchange rates",
    "dividends": "Dividends",
    "other_lines": "Other lines",
    "trading": "Trading",
    "fees_and_interest": "Fees and interest",
    "flows": "Money in or out",
    "unexplained": "Unexplained",
}
_GAIN, _LOSS, _NOT_RETURN = COLOURS[0], COLOURS[5], COLOURS[7]


def _drawn(study: History) -> pd.DataFrame:
    """The parts of a dollar or more, with their colours."""
    table = study.tables["reconciliation"]
    table = table[table["amount"].abs() >= LEAST_AMOUNT]
    not_return = {"flows"} if study.ledger.has_flows else {"flows", "unexplained"}
    colours = []
    for part, change in zip(table["part"], table["amount"], strict=True):
        if part in not_return:
            colours.append(_NOT_RETURN)
        else:
            colours.append(_LOSS if change < 0 else _GAIN)
    return table.assign(part=table["part"].map(PARTS), colour=colours)


def _reading(study: History) -> str:
    trading = (
        "is against each day's close, after brokerage" if study.ledger.has_trades else "is an estimate of its cost"
    )
    has_trading = PARTS["trading"] in set(_drawn(study)["part"])
    reading = "The bars add up to the change in value, and grey ones are not return."
    return f"{reading} Trading {trading}." if has_trading else reading


def reconciliation_chart(study: History) -> Chart:
    """The page's bar chart of the parts."""
    table, currency = _drawn(study), study.prices.currency
    labels = [text(f"{'−' if change < 0 else '+'}{amount(change, currency)}") for change in table["amount"]]
    bars: Spec = {"type": "bar", "x": values(table["part"]), "y": values(table["amount"]), "text": labels}
    bars |= {"marker": {"color": list(table["colour"])}, "textposition": "outside", "cliponaxis": False}
    layout = {"xaxis": names_axis(len(table)), "yaxis": axis("", ",.0f"), "height": HEIGHT + 30, "showlegend": False}
    return Chart(TITLE, _reading(study), [bars] if len(table) else [], layout, "answer")


def draw_reconciliation(page: Page, study: History) -> None:
    """Draw the same bars on a page of the workbook."""
    table = _drawn(study)
    if table.empty:
        return
    data = table[["part", "amount"]].set_axis(["Part", "Amount"], axis=1)
    placed = page.workbook.diagnostic("Parts", TITLE, data, "The summary's chart draws this.", grid=WHOLE).tables[0]
    chart = page.workbook.writer.add_chart({"type": "column"})
    look = {"points": [{"fill": {"color": colour}} for colour in table["colour"]], "gap": 60}
    look |= {"data_labels": {"value": True, "position": "outside_end", "num_format": "+#,##0;-#,##0"}}
    chart.add_series(placed.series("Part", "Amount") | look)
    chart.set_x_axis({"label_position": "low", **PLAIN})
    chart.set_y_axis({"num_format": "#,##0", "major_gridlines": GRIDLINES, **PLAIN})
    chart.set_legend({"none": True})
    chart.set_title({"none": True})
    chart.set_chartarea({"border": {"none": True}})
    page.subtitle(TITLE)
    page.place(chart, TITLE, None, HEIGHT, is_alone=False)
    page.note(_reading(study))


def reconciliation_sections(study: History) -> dict[str, Section]:
    """The parts to the dollar, and any statements that the transactions do not lead to."""
    table, value = study.tables["reconciliation"], study.tables["history"]["value"]
    if table["amount"].isna().any():
        return {}
    rows = [("Value at the start", value.iloc[0]), *zip(table["part"].map(PARTS), table["amount"], strict=True)]
    rows = [(part, round(figure) + 0.0) for part, figure in [*rows, ("Value at the end", value.iloc[-1])]]
    sections = {"reconciliation": Section("Reconciliation", pd.DataFrame(rows, columns=["Part", "Amount"]), grid=WHOLE)}
    breaks = study.tables["mismatches"]
    if len(breaks):
        sections["mismatches"] = Section(
            "Where the transactions do not lead to the statements",
            breaks.rename(columns={"amount": "value"}),
            "What each statement has beyond what the transactions give. Below zero, it has less.",
            most_rows=MOST_BREAKS,
        )
    return sections


def break_cautions(study: History) -> list[str]:
    """A caution that names the largest gaps between the transactions and the statements, if there are any."""
    breaks = [mismatch for span in study.spans for mismatch in span.breaks]
    if not breaks:
        return []
    largest = sorted(breaks, key=lambda mismatch: -abs(mismatch.amount))
    listed = name_some((_break_phrase(mismatch, study.prices.currency) for mismatch in largest), 3)
    return [f"The transactions do not lead to the statements, in {counted(len(breaks), 'place')}: {listed}."]


def _break_phrase(mismatch: Break, currency: str | None) -> str:
    size = exact_amount(abs(mismatch.amount), currency)
    side = mismatch.amount if math.isnan(mismatch.shares) else mismatch.shares
    what = f"{size} {'more' if side > 0 else 'less'} cash"
    if mismatch.ticker != CASH:
        what = f"{abs(mismatch.shares):,.10g} {'more' if side > 0 else 'fewer'} {mismatch.ticker} ({size})"
    return f"{mismatch.date} has {what}"


def event_cautions(study: History) -> list[str]:
    """A caution that names the share events that were inferred, if there are any."""
    listed = name_some(map(_event_phrase, study.events), 4)
    return [f"Inferred from shares that changed with no cash, and not counted as flows: {listed}."] if listed else []


def _event_phrase(event: ShareEvent) -> str:
    kind = "consolidation" if event.ratio < 1 else "split"
    by_ratio = f"of {event.ticker}, {event.ratio:.4g} shares for each one,"
    phrases = {
        "split": f"a {kind} {by_ratio} on",
        "bonus_issue": f"a bonus issue {by_ratio} on",
        "adjusted_split": f"a {kind} {by_ratio} by",
        "demerger": f"a demerger of {event.successor} from {event.ticker} on",
        "renamed": f"{event.ticker} renamed {event.successor} by",
        "written_off": f"{event.ticker} written off by",
    }
    return f"{phrases[event.kind]} {day(event.date)}"
