"""The charts and sheets that ``risk`` and ``run`` share."""

import pandas as pd

from cvarport.reports.excel.workbook import Page, Workbook
from cvarport.reports.exposure_words import Labels, rows_of
from cvarport.reports.html.figures import Chart, axis, bars, level, line, names_axis
from cvarport.studies.exposure.study import BookStudy

_SHEETS = {
    "limits": ("Limits", "Every limit", "Headroom is how far the level is inside its bound; below zero is a breach."),
    "groups": ("Groups", "By group", ""),
    "stress_shock": (
        "Shocks",
        "Shocks, carried to the portfolio",
        "The day's loss if this move happens and the other stocks follow.",
    ),
    "stress_stocks": ("Shocks by stock", "Each holding under each shock", "The loss is a share of the whole value."),
    "stress_periods": (
        "Replays",
        "Past periods replayed",
        "Today's weights, bought at the first close and held to the last.",
    ),
    "replay_repairs": ("Replay repairs", "Earlier returns that cleaning changed", "Only the replays use these."),
    "stress_history": (
        "Worst periods",
        "The worst days and months",
        "Today's weights, restored daily. A month is any run of 21 trading days.",
    ),
    "changes_by_stock": ("Changes", "The change in CVaR, by stock and cause", "As shares of the book's value."),
    "losses_since": ("Losses since", "The earlier forecast against the losses since", "The earlier book, untraded."),
}


def history_chart(history: pd.DataFrame) -> Chart:
    lost = history[history["loss"] > 0]
    beyond = (history["loss"] > history["next_cvar"].shift()).mean()
    traces = [
        line(lost["date"], lost["loss"], "The day's loss", mode="markers", marker={"size": 3, "color": "#999999"}),
        line(history["date"], history["next_cvar"], "CVaR forecast for the next day"),
    ]
    layout = {
        "yaxis": axis("Share of value", ".0%", rangemode="tozero"),
        "shapes": [level(history["next_cvar"].iloc[-1], "Today's CVaR")],
    }
    reading = (
        f"Today's weights, correlations and tail, at each past day's volatilities. The loss passed the CVaR on "
        f"{beyond:.1%} of days. This is in sample; a backtest is the test."
    )
    return Chart("One-day CVaR through time", reading, traces, layout, "answer")


def stress_chart(study: BookStudy, labels: Labels) -> Chart:
    losses = {
        row["ticker"] if pd.isna(row["shock"]) else f"{row['ticker']} {row['shock']:+.0%}": row["expected_loss"]
        for row in rows_of(study, "stress_shock", labels).to_dict("records")
    }
    for row in rows_of(study, "stress_history", labels).groupby("period").head(3).to_dict("records"):
        losses[("" if row["period"] == "day" else "21 days to ") + f"{row['date']:%d %b %Y}"] = row["loss"]
    losses |= {row["period"]: row["loss"] for row in rows_of(study, "stress_periods", labels).to_dict("records")}
    layout = {"xaxis": names_axis(len(losses)), "yaxis": axis("Loss", ".0%"), "showlegend": False}
    reading = "The expected loss under each shock; then the three worst days and months; then the periods replayed."
    return Chart("Stress", reading, bars(pd.Series(losses).to_frame("Loss")), layout, "shocks")


def exposure_sheets(workbook: Workbook, study: BookStudy, labels: int) -> None:
    for name, (sheet, title, reading) in _SHEETS.items():
        if len(table := study.tables.get(name, pd.DataFrame())):
            workbook.table_sheet(sheet, title, table.drop(columns="measure", errors="ignore"), reading, labels=labels)


class HistorySheet:
    """A hidden sheet, and the chart that the summary draws from it."""

    def __init__(self, workbook: Workbook, history: pd.DataFrame) -> None:
        page = workbook.table_sheet("CVaR history", "One-day CVaR through time", history)
        page.sheet.hide()
        self.placed = page.tables[0]

    def draw(self, page: Page) -> None:
        titles = ("One-day CVaR through time, against the losses", "", "Share of value")
        page.chart("line", self.placed, "date", ["next_cvar", "loss"], titles, "0%", from_zero=True)
