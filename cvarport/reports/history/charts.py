"""The history's charts."""

import pandas as pd

from cvarport.reports.history import series
from cvarport.reports.history.reconciliation import reconciliation_chart
from cvarport.reports.html.figures import Chart, Spec, axis, line, names_axis, values
from cvarport.reports.palette import COLOURS
from cvarport.studies.history.study import History

# More holdings than this would crowd their names.
MOST_BARS = 24
_GAIN, _LOSS, _GREY = COLOURS[0], COLOURS[5], COLOURS[7]


def _lines(table: pd.DataFrame) -> list[Spec]:
    return [line(table.index, table[name], name, number, line={"width": 1.8}) for number, name in enumerate(table)]


def _layout(title: str, tick: str = ".1~%", height: int = 260, **more: object) -> Spec:
    return {"yaxis": axis(title, tick, **more), "height": height}


def _losses(study: History) -> list[Spec]:
    table = series.losses(study)
    passed = study.tables["history"]["breach"].to_numpy()[1:]
    lost = table.pop(series.LOSS)
    dots = [(lost[~passed & (lost > 0)], series.LOSS, _GREY, 4), (lost[passed], "A loss past the VaR", _LOSS, 7)]
    return _lines(table) + [
        line(losses.index, losses, name, mode="markers", marker={"size": size, "color": colour})
        for losses, name, colour, size in dots
    ]


def _stocks(study: History) -> Chart:
    largest = sorted(study.contributions, key=lambda one: -abs(one.contribution))[:MOST_BARS]
    shown = pd.Series({one.ticker: one.contribution for one in largest}).sort_values(ascending=False)
    colours = [_LOSS if part < 0 else _GAIN for part in shown]
    return Chart(
        "Each holding's part of the return",
        f"The {MOST_BARS} largest, up or down." if len(study.contributions) > MOST_BARS else "",
        [{"type": "bar", "x": values(shown.index), "y": values(shown), "marker": {"color": colours}}],
        _layout("Part of the return") | {"xaxis": names_axis(len(shown))},
        "sources",
    )


def make_charts(study: History) -> dict[str, Chart]:
    """The page's charts by name, without any that would be empty."""
    shares = series.risk_shares(study)
    charts = {
        "reconciliation": reconciliation_chart(study),
        "growth": Chart(
            "Return so far",
            "Money in or out does not move these lines.",
            _lines(series.growth(study)),
            _layout("Return since the start", height=300),
            "answer",
        ),
        "stocks": _stocks(study),
        "losses": Chart(
            "Each day's loss against its forecast",
            "If the forecast is sound, few losses pass the VaR, and those average about the CVaR.",
            _losses(study),
            _layout("Share of value", height=300, rangemode="tozero"),
            "risk",
        ),
        "drawdown": Chart("Falls from the peak", "", _lines(series.drawdown(study)), _layout("Below the peak"), "risk"),
        "groups": Chart(
            "Each group's share of the risk",
            "A share below zero is a hedge." if (shares < 0).any(axis=None) else "",
            _lines(shares) if shares.shape[1] > 1 else [],
            _layout("Share of the CVaR", ".0%", 300, rangemode="tozero"),
            "risk",
        ),
        "value": Chart(
            "The fund's value",
            "This line does move with money in and out.",
            _lines(series.value(study)),
            _layout(f"Value in {study.days[0].record.currency}", ",.0f"),
            "months",
        ),
        "tracking": Chart(
            "Tracking error",
            "The realised figure looks back, so it follows the forecast with a lag.",
            _lines(series.tracking(study)),
            _layout("A year", rangemode="tozero"),
            "details",
        ),
    }
    return {name: chart for name, chart in charts.items() if chart.traces}
