"""The charts that ``risk`` and ``run`` share: the CVaR through time, on the page and in the workbook."""

from typing import NamedTuple

import pandas as pd

from cvarport.reports.book.options import option_charts
from cvarport.reports.excel.charts import draw_lines
from cvarport.reports.excel.workbook import Page
from cvarport.reports.html.figures import Chart, axis, level, line
from cvarport.studies.assessment.book_study import BookStudy
from cvarport.studies.assessment.history import year_before


class CvarPicture(NamedTuple):
    """The CVaR forecast against the losses. `days` has each day's ``date``, ``loss`` and ``next_cvar``."""

    title: str
    days: pd.DataFrame
    y_title: str = "Share of value"

    def chart(self, after: str, height: int) -> Chart:
        """The page's chart, to follow the section whose key is `after`."""
        days = self.days
        lost = days[days["loss"] > 0]
        beyond = (days["loss"] > days["next_cvar"].shift()).sum()
        traces = [
            line(lost["date"], lost["loss"], "The day's loss", mode="markers", marker={"size": 4, "color": "#999999"}),
            line(days["date"], days["next_cvar"], "CVaR forecast for the next day"),
        ]
        layout = {
            "yaxis": axis(self.y_title, ".1~%", rangemode="tozero"),
            "shapes": [level(days["next_cvar"].iloc[-1], "Today's CVaR")],
            "height": height,
        }
        reading = (
            f"The loss passed the CVaR on {beyond} of these {len(days) - 1:,} days. This is in sample, with today's "
            "correlations and tail; a backtest is the test."
        )
        return Chart(self.title, reading, traces, layout, after)

    def draw(self, page: Page) -> None:
        """Add the past year's chart to a sheet of the workbook, with a hidden sheet of its data."""
        days = self.days.assign(loss=self.days["loss"].where(self.days["loss"] > 0, 0.0))
        reading = "The summary's chart draws this. A day with a gain has a loss of zero."
        placed = page.workbook.diagnostic("Past year", "One-day CVaR over the past year", days, reading).tables[0]
        titles = (f"{self.title}: CVaR against the losses", "", self.y_title)
        start = days["date"].min()
        draw_lines(page, placed, ["date", "next_cvar"], "months", titles, "0.0%", height=230, bars="loss", start=start)


def past_year(study: BookStudy, subject: str) -> CvarPicture:
    """The picture of the year to the study's date. `subject` names the weights of the ``risk_history`` table."""
    days = _every_day(study)
    return CvarPicture(f"The past year of {subject}", days[days["date"] >= year_before(study.forecast.date)])


def _every_day(study: BookStudy) -> pd.DataFrame:
    return pd.DataFrame(study.history._asdict())[["date", "loss", "next_cvar"]]


def history_charts(study: BookStudy, subject: str) -> dict[str, Chart]:
    """The page's charts of the `subject`'s CVaR through time, and of any options."""
    return {
        "year": past_year(study, subject).chart(after="standing", height=220),
        "history": CvarPicture("One-day CVaR through time", _every_day(study)).chart(after="", height=360),
        **option_charts(study),
    }
