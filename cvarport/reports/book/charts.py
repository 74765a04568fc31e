"""The charts that ``risk`` and ``run`` share."""

import pandas as pd

from cvarport.reports.book.options import option_charts
from cvarport.reports.html.figures import Chart, axis, level, line
from cvarport.studies.assessment.book_study import BookStudy
from cvarport.studies.assessment.history import year_before


def past_year(study: BookStudy) -> pd.DataFrame:
    """Each day's loss and CVaR forecast, over the year to the study's date."""
    history = pd.DataFrame(study.history._asdict())
    return history.loc[history["date"] >= year_before(study.forecast.date), ["date", "loss", "next_cvar"]]


def history_charts(study: BookStudy, subject: str) -> dict[str, Chart]:
    """The charts of the CVaR through time, and of any options.

    `subject` names the weights of the ``risk_history`` table.
    """
    return {
        "year": _history(f"The past year of {subject}", past_year(study), "standing", 220),
        "history": _history("One-day CVaR through time", pd.DataFrame(study.history._asdict()), "", 360),
        **option_charts(study),
    }


def _history(title: str, history: pd.DataFrame, after: str, height: int) -> Chart:
    lost = history[history["loss"] > 0]
    beyond = (history["loss"] > history["next_cvar"].shift()).sum()
    traces = [
        line(lost["date"], lost["loss"], "The day's loss", mode="markers", marker={"size": 4, "color": "#999999"}),
        line(history["date"], history["next_cvar"], "CVaR forecast for the next day"),
    ]
    layout = {
        "yaxis": axis("Share of value", ".1~%", rangemode="tozero"),
        "shapes": [level(history["next_cvar"].iloc[-1], "Today's CVaR")],
        "height": height,
    }
    reading = (
        f"The loss passed the CVaR on {beyond} of these {len(history) - 1:,} days. This is in sample, with today's "
        "correlations and tail; a backtest is the test."
    )
    return Chart(title, reading, traces, layout, after)
