"""The change in the fund's value by its parts, in a table, in words and as a picture."""

import math
from typing import NamedTuple, Self

import pandas as pd

from cvarport.market.tickers import name_some
from cvarport.reports.book.profit import LEAST_AMOUNT
from cvarport.reports.brief import Section
from cvarport.reports.columns import WHOLE
from cvarport.reports.excel.charts import GRIDLINES, PLAIN
from cvarport.reports.excel.workbook import Page
from cvarport.reports.history.phrases import day
from cvarport.reports.html.figures import Chart, Spec, axis, names_axis, text, values
from cvarport.reports.palette import GAIN, GREY, LOSS
from cvarport.reports.phrases import amount, counted, exact_amount
from cvarport.studies.history.events import ShareEvent
from cvarport.studies.history.spans import CASH, Break
from cvarport.studies.history.study import History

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


class PartsPicture(NamedTuple):
    """A bar for each part of the change in value. `table` has each one's ``part``, ``amount`` and ``colour``."""

    table: pd.DataFrame
    reading: str
    currency: str | None
    title: str = "Why the value changed"
    height: int = 230  # in pixels

    @classmethod
    def of(cls, study: History) -> Self:
        """The picture of the parts of a dollar or more."""
        table = study.tables["reconciliation"]
        table = table[table["amount"].abs() >= LEAST_AMOUNT]
        not_return = {"flows"} if study.ledger.has_flows else {"flows", "unexplained"}
        colours = []
        for part, change in zip(table["part"], table["amount"], strict=True):
            if part in not_return:
                colours.append(GREY)
            else:
                colours.append(LOSS if change < 0 else GAIN)
        reading = "The bars add up to the change in value, and grey ones are not return."
        if "trading" in set(table["part"]):
            if study.ledger.has_trades:
                reading += " Trading is against each day's close, after brokerage."
            else:
                reading += " Trading is an estimate of its cost."
        return cls(table.assign(part=table["part"].map(PARTS), colour=colours), reading, study.prices.currency)

    def chart(self) -> Chart:
        """The page's chart. It has no traces if no part is large enough."""
        table = self.table
        bars: Spec = {
            "type": "bar",
            "x": values(table["part"]),
            "y": values(table["amount"]),
            "text": [text(_signed(change, self.currency)) for change in table["amount"]],
            "marker": {"color": list(table["colour"])},
            "textposition": "outside",
            "cliponaxis": False,
        }
        traces = [bars] if len(table) else []
        layout = {
            "xaxis": names_axis(len(table)),
            "yaxis": axis("", ",.0f"),
            "height": self.height + 30,
            "showlegend": False,
        }
        return Chart(self.title, self.reading, traces, layout, "answer")

    def draw(self, page: Page) -> None:
        """Add the chart to a sheet of the workbook, with a hidden sheet of its data."""
        if self.table.empty:
            return
        table = self.table[["part", "amount"]].set_axis(["Part", "Amount"], axis=1)
        data = page.workbook.diagnostic("Parts", self.title, table, "The summary's chart draws this.", grid=WHOLE)
        look = {
            "points": [{"fill": {"color": colour}} for colour in self.table["colour"]],
            "gap": 60,
            "data_labels": {"value": True, "position": "outside_end", "num_format": "+#,##0;-#,##0"},
        }
        chart = page.workbook.writer.add_chart({"type": "column"})
        chart.add_series(data.tables[0].series("Part", "Amount") | look)
        chart.set_x_axis({"label_position": "low", **PLAIN})
        chart.set_y_axis({"num_format": "#,##0", "major_gridlines": GRIDLINES, **PLAIN})
        chart.set_legend({"none": True})
        chart.set_title({"none": True})
        chart.set_chartarea({"border": {"none": True}})
        page.subtitle(self.title)
        page.place(chart, self.title, None, self.height, is_alone=False)
        page.note(self.reading)


def _signed(change: float, currency: str | None) -> str:
    sign = "−" if change < 0 else "+"
    return sign + amount(change, currency)


def reconciliation_sections(study: History) -> dict[str, Section]:
    """The parts to the dollar, and any statements that the transactions do not lead to."""
    table, value = study.tables["reconciliation"], study.tables["history"]["value"]
    if table["amount"].isna().any():
        return {}
    parts = zip(table["part"].map(PARTS), table["amount"], strict=True)
    figures = [("Value at the start", value.iloc[0]), *parts, ("Value at the end", value.iloc[-1])]
    rows = [(part, round(figure) + 0.0) for part, figure in figures]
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
    excess = mismatch.amount if math.isnan(mismatch.shares) else mismatch.shares
    if mismatch.ticker == CASH:
        side = "more" if excess > 0 else "less"
        return f"{mismatch.date} has {size} {side} cash"
    side = "more" if excess > 0 else "fewer"
    return f"{mismatch.date} has {abs(mismatch.shares):,.10g} {side} {mismatch.ticker} ({size})"


def event_cautions(study: History) -> list[str]:
    """A caution that names the share events that were inferred, if there are any."""
    if not study.events:
        return []
    listed = name_some(map(_event_phrase, study.events), 4)
    return [f"Inferred from shares that changed with no cash, and not counted as flows: {listed}."]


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
