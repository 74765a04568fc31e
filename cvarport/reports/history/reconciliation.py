"""The change in the fund's value by its parts, in a table, in words and as a picture."""

import math

import pandas as pd

from cvarport.market.tickers import name_some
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
HEIGHT = 230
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
    table = table[table["amount"].abs() >= 0.5]
    not_return = {"flows"} if study.ledger.has_flows else {"flows", "unexplained"}
    colours = [
        _NOT_RETURN if part in not_return else _LOSS if change < 0 else _GAIN
        for part, change in zip(table["part"], table["amount"], strict=True)
    ]
    return table.assign(part=table["part"].map(PARTS), colour=colours)


def _reading(study: History) -> str:
    trading = (
        "is against each day's close, after brokerage" if study.ledger.has_trades else "is an estimate of its cost"
    )
    has_trading = PARTS["trading"] in set(_drawn(study)["part"])
    return (
        "The bars add up to the change in value, and grey ones are not return." + has_trading * f" Trading {trading}."
    )


def reconciliation_chart(study: History) -> Chart:
    table, currency = _drawn(study), study.prices.currency
    labels = [text(f"{'−' if change < 0 else '+'}{amount(change, currency)}") for change in table["amount"]]
    bars: Spec = {"type": "bar", "x": values(table["part"]), "y": values(table["amount"]), "text": labels}
    bars |= {"marker": {"color": list(table["colour"])}, "textposition": "outside", "cliponaxis": False}
    layout = {"xaxis": names_axis(len(table)), "yaxis": axis("", ",.0f"), "height": HEIGHT + 30, "showlegend": False}
    return Chart(TITLE, _reading(study), [bars] if len(table) else [], layout, "answer")


def draw_reconciliation(page: Page, study: History) -> None:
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
    """To the dollar, with any statement that the transactions do not lead to."""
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
    breaks = [one for span in study.spans for one in span.breaks]
    if not breaks:
        return []
    largest = sorted(breaks, key=lambda one: -abs(one.amount))
    listed = name_some((_break_phrase(one, study.prices.currency) for one in largest), 3)
    return [f"The transactions do not lead to the statements, in {counted(len(breaks), 'place')}: {listed}."]


def _break_phrase(one: Break, currency: str | None) -> str:
    size, side = exact_amount(abs(one.amount), currency), one.amount if math.isnan(one.shares) else one.shares
    what = f"{size} {'more' if side > 0 else 'less'} cash"
    if one.ticker != CASH:
        what = f"{abs(one.shares):,.10g} {'more' if side > 0 else 'fewer'} {one.ticker} ({size})"
    return f"{one.date} has {what}"


def event_cautions(study: History) -> list[str]:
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
