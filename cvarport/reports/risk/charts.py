"""The held book's charts."""

from cvarport.reports.book.charts import history_charts
from cvarport.reports.html.figures import MOST_LABELS, Chart, axis, bars, names_axis
from cvarport.reports.html.pictures import picture_charts
from cvarport.reports.risk.pictures import make_pictures
from cvarport.reports.risk.words import SUBJECT, holdings_table
from cvarport.studies.assessment.study import Assessment


def make_charts(study: Assessment) -> dict[str, Chart]:
    """The charts of ``risk``, by name."""
    charts = picture_charts(make_pictures(study)) | history_charts(study, SUBJECT)
    held = holdings_table(study).head(MOST_LABELS).set_index("ticker")[["weight", "risk_share"]]
    if len(held) > 1:
        charts["holdings"] = Chart(
            "Weights against risk shares",
            "A holding whose risk share is above its weight is riskier than the book as a whole.",
            bars(held.set_axis(["Weight", "Risk share"], axis=1)),
            {"xaxis": names_axis(len(held)), "yaxis": axis("Share of the book", ".0%")},
        )
    return charts
