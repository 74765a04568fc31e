"""The comparison's charts."""

from cvarport.errors import DataError
from cvarport.market.tickers import normalise_ticker
from cvarport.reports.book.charts import history_charts
from cvarport.reports.comparison import dependence_charts, margin_charts
from cvarport.reports.comparison.cap_words import count_at_cap, shares_and_caps
from cvarport.reports.comparison.frontiers import frontier_charts
from cvarport.reports.comparison.pictures import make_pictures, pictures_follow
from cvarport.reports.comparison.range_charts import RangePicture
from cvarport.reports.comparison.words import subject_of
from cvarport.reports.html.figures import MOST_LABELS, Chart, Spec, axis, bars, level, line, names_axis
from cvarport.reports.html.pictures import picture_charts
from cvarport.settings import percent
from cvarport.studies.comparison.study import Comparison


def make_charts(study: Comparison, ticker: str | None = None) -> dict[str, Chart]:
    """The charts of ``run``, by name. `ticker` is the stock shown by itself; by default the largest holding."""
    if ticker:
        ticker = normalise_ticker(ticker)
    else:
        ticker = str(study.portfolio.weights.reindex(study.margins.tickers).idxmax())
    if ticker not in study.margins.tickers:
        raise DataError(f"{ticker} is not among the study's eligible stocks.")
    charts = {}
    if study.ranges:
        charts["weight_ranges"] = RangePicture.of(study, study.ranges).chart()
    charts |= picture_charts(make_pictures(study), pictures_follow(study)) | history_charts(study, subject_of(study))
    charts["weights"] = _weights(study)
    if "trades" in study.tables:
        charts["trades"] = _trades(study)
    return (
        charts
        | frontier_charts(study)
        | dependence_charts.make_charts(study)
        | margin_charts.make_charts(study.margins, study.tables["margins"], ticker)
    )


def _weights(study: Comparison) -> Chart:
    table = shares_and_caps(study)
    table = table[table["weight"] != 0].sort_values("weight", ascending=False, kind="stable")
    shown = table[["weight", "risk_share"]].set_axis(["Weight", "Risk share"], axis=1)
    many = len(table) > MOST_LABELS
    x_title = "Holdings, largest first (hover for names)" if many else ""
    traces = bars(shown)
    layout: Spec = {
        "xaxis": names_axis(len(table), title={"text": x_title}),
        "yaxis": axis("Share of the portfolio", ".1%", rangemode="tozero"),
    }
    if many and (shown > 0).all(axis=None):  # a few calm stocks would flatten all the rest
        traces = [
            line(shown.index, shown[name], name, number, mode="markers", marker={"size": 5})
            for number, name in enumerate(shown)
        ]
        layout["yaxis"] = axis("Share of the portfolio (log scale)", "~%", type="log", dtick="D2")
    caps = table["cap"].where(table["cap"] < 1)
    reading = "A calm stock needs more weight to carry the same share of the risk."
    if caps.count():
        reading = f"At their caps: {count_at_cap(table)} of the {len(table)} holdings. {reading}"
    if (caps == caps.iloc[0]).all():
        layout["shapes"] = [level(caps.iloc[0], f"Cap on risk share, {percent(caps.iloc[0])}")]
    elif caps.count():
        size = 6 if many else 600 / max(len(table), 15)
        marker = {"symbol": "line-ew", "size": size, "line": {"width": 1.5}}
        traces.append(line(caps.index, caps, "Its cap on risk share", mode="markers", marker=marker))
    return Chart("Weights against risk shares", reading, traces, layout)


def _trades(study: Comparison) -> Chart:
    table = study.tables["trade_weights"].set_index("ticker")[["weight_now", "weight_after"]]
    table = (
        table[table.any(axis=1)]
        .sort_values("weight_now", ascending=False)
        .set_axis(["Now", "After the orders"], axis=1)
    )
    bought = (table["After the orders"] - table["Now"]).clip(lower=0).sum()
    reading = f"The purchases come to {bought:.0%} of the portfolio's value."
    return Chart(
        "Before and after the orders",
        reading,
        bars(table),
        {"xaxis": names_axis(len(table)), "yaxis": axis("Weight", ".0%")},
    )
