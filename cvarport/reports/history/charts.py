"""The history's charts, on the page and in the workbook."""

from typing import NamedTuple

import pandas as pd

from cvarport.numerics.arrays import Mask
from cvarport.reports.brief import MOST_GROUPS
from cvarport.reports.columns import PERCENT
from cvarport.reports.excel.charts import Across, draw_lines
from cvarport.reports.excel.workbook import Page
from cvarport.reports.history.reconciliation import PartsPicture
from cvarport.reports.html.figures import Chart, Spec, axis, line, names_axis, values
from cvarport.reports.palette import GAIN, GREY, LOSS
from cvarport.studies.history.study import History

# More holdings than this would crowd their names.
MOST_BARS = 24
# In pixels.
PAGE_HEIGHT = 260
TALL_PAGE_HEIGHT = 300
SHEET_HEIGHT = 250
# In calendar days: a longer history has its dates marked in years, or in months, so that the marks do not touch.
YEARS_FROM = 730
MONTHS_FROM = 100
_DAYS_LOSS = "The day's loss"


class DailyPicture(NamedTuple):
    """Lines through the history. `table` has dates down, and a titled line in each column.

    A picture of the losses also says on which days they `passed_var`. They are dots on the page, and bars in the
    workbook. `y_axis`, `after`, `reading` and `height` concern only the page.
    """

    title: str
    table: pd.DataFrame
    y_axis: Spec
    after: str
    reading: str = ""
    height: int = PAGE_HEIGHT
    passed_var: Mask | None = None

    def chart(self) -> Chart:
        """The page's chart, to follow the section whose key is `after`."""
        if self.passed_var is None:
            traces = _lines(self.table)
        else:
            traces = _lines(self.table.drop(columns=_DAYS_LOSS)) + _dots(self.table[_DAYS_LOSS], self.passed_var)
        return Chart(self.title, self.reading, traces, {"yaxis": self.y_axis, "height": self.height}, self.after)

    def draw(self, page: Page, sheet: str, study: History) -> None:
        """Add the chart to a page of the workbook, with a hidden `sheet` of its data."""
        dates = "Date"
        while dates in self.table:  # a group may have any name
            dates += " "
        data = page.workbook.diagnostic(sheet, self.title, self.table.reset_index(names=dates), grid=PERCENT)
        if self.table.columns.empty:
            return
        placed = data.tables[0]
        bars = "" if self.passed_var is None else _DAYS_LOSS
        lines = [column for column in placed.columns if column != bars]
        first, last = study.tables["history"]["date"].iloc[[0, -1]]
        across = _across((last - first).days)
        draw_lines(page, placed, lines, across, (self.title, "", ""), "0.0%", SHEET_HEIGHT, bars, start=first)


def make_charts(study: History) -> dict[str, Chart]:
    """The page's charts by name, without any that would be empty."""
    charts = {
        "reconciliation": PartsPicture.of(study).chart(),
        "growth": _growth(study).chart(),
        "stocks": _stocks(study),
        "losses": _losses(study).chart(),
        "drawdown": _drawdown(study).chart(),
    }
    groups = _groups(study)
    if groups:
        charts["groups"] = groups.chart()
    charts["value"] = _value(study).chart()
    charts["tracking"] = _tracking(study).chart()
    return {name: chart for name, chart in charts.items() if chart.traces}


def draw_return_charts(page: Page, study: History) -> None:
    """Add the charts of the value's parts and of the return to a page of the workbook."""
    PartsPicture.of(study).draw(page)
    _growth(study).draw(page, "Growth", study)


def draw_risk_charts(page: Page, study: History) -> None:
    """Add the charts of the losses and the risk to a page of the workbook."""
    _losses(study).draw(page, "Losses", study)
    _drawdown(study).draw(page, "Drawdown", study)
    groups = _groups(study)
    if groups:
        groups.draw(page, "Groups", study)
    _tracking(study).draw(page, "Tracking", study)


def _growth(study: History) -> DailyPicture:
    table = _titled(study, wealth="The fund", benchmark_wealth="Benchmark") - 1
    if len(study.compared) != len(study.spans):  # a benchmark with gaps would seem to have stood still
        table = table[["The fund"]]
    return DailyPicture(
        "Return so far",
        table,
        axis("Return since the start", ".1~%"),
        after="answer",
        reading="Money in or out does not move these lines.",
        height=TALL_PAGE_HEIGHT,
    )


def _losses(study: History) -> DailyPicture:
    # The first day has neither a loss nor a forecast that was made for it.
    days = study.tables["history"].set_index("date")
    table = days[["next_var", "next_cvar"]].shift().set_axis(["VaR forecast", "CVaR forecast"], axis=1)
    table[_DAYS_LOSS] = days["loss"].clip(lower=0)
    return DailyPicture(
        "Each day's loss against its forecast",
        table.iloc[1:],
        axis("Share of value", ".1~%", rangemode="tozero"),
        after="risk",
        reading="If the forecast is sound, few losses pass the VaR, and those average about the CVaR.",
        height=TALL_PAGE_HEIGHT,
        passed_var=days["breach"].to_numpy()[1:],
    )


def _drawdown(study: History) -> DailyPicture:
    wealth = 1 + _growth(study).table
    table = wealth / wealth.cummax() - 1
    return DailyPicture("Falls from the peak", table, axis("Below the peak", ".1~%"), after="risk")


def _groups(study: History) -> DailyPicture | None:
    """The largest groups' shares of the risk, and the rest as one. None unless there are several groups."""
    table = study.tables["history_groups"].pivot(index="date", columns="group", values="risk_share").fillna(0.0)
    if table.shape[1] <= 1:
        return None
    largest_first = table.abs().mean().sort_values(ascending=False, kind="stable").index
    table = table[largest_first]
    if table.shape[1] > MOST_GROUPS:
        rest = table.iloc[:, MOST_GROUPS - 1 :].sum(axis=1)
        table = table.iloc[:, : MOST_GROUPS - 1].assign(**{"All the rest": rest})
    has_hedge = (table < 0).any(axis=None)
    return DailyPicture(
        "Each group's share of the risk",
        table,
        axis("Share of the CVaR", ".0%", rangemode="tozero"),
        after="risk",
        reading="A share below zero is a hedge." if has_hedge else "",
        height=TALL_PAGE_HEIGHT,
    )


def _value(study: History) -> DailyPicture:
    return DailyPicture(
        "The fund's value",
        _titled(study, value="Value"),
        axis(f"Value in {study.days[0].record.currency}", ",.0f"),
        after="months",
        reading="This line does move with money in and out.",
    )


def _tracking(study: History) -> DailyPicture:
    return DailyPicture(
        "Tracking error a year",
        _titled(study, tracking_error="Forecast", realised_tracking_error="Realised, over the last quarter"),
        axis("A year", ".1~%", rangemode="tozero"),
        after="details",
        reading="The realised figure looks back, so it follows the forecast with a lag.",
    )


def _stocks(study: History) -> Chart:
    largest = sorted(study.contributions, key=lambda one: -abs(one.contribution))[:MOST_BARS]
    shown = pd.Series({one.ticker: one.contribution for one in largest}).sort_values(ascending=False)
    colours = [LOSS if part < 0 else GAIN for part in shown]
    bars = {"type": "bar", "x": values(shown.index), "y": values(shown), "marker": {"color": colours}}
    layout = {"xaxis": names_axis(len(shown)), "yaxis": axis("Part of the return", ".1~%"), "height": PAGE_HEIGHT}
    reading = ""
    if len(study.contributions) > MOST_BARS:
        reading = f"The {MOST_BARS} largest, up or down."
    return Chart("Each holding's part of the return", reading, [bars], layout, "sources")


def _titled(study: History, **titles: str) -> pd.DataFrame:
    """These columns of the history table under these titles, without any that is blank."""
    days = study.tables["history"].set_index("date")
    return days[list(titles)].rename(columns=titles).dropna(axis=1, how="all")


def _lines(table: pd.DataFrame) -> list[Spec]:
    return [line(table.index, table[name], name, number, line={"width": 1.8}) for number, name in enumerate(table)]


def _dots(losses: pd.Series, passed_var: Mask) -> list[Spec]:
    within = losses[~passed_var & (losses > 0)]
    beyond = losses[passed_var]
    return [
        line(within.index, within, _DAYS_LOSS, mode="markers", marker={"size": 4, "color": GREY}),
        line(beyond.index, beyond, "A loss past the VaR", mode="markers", marker={"size": 7, "color": LOSS}),
    ]


def _across(calendar_days: int) -> Across:
    if calendar_days > YEARS_FROM:
        return "years"
    if calendar_days > MONTHS_FROM:
        return "months"
    return "days"
