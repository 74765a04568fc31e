"""The backtest's charts."""

import pandas as pd

from cvarport.reports.backtest.series import (
    compared,
    compared_titles,
    daily_by_strategy,
    excess_breaches,
    main_strategies,
)
from cvarport.reports.html.figures import Chart, Spec, axis, line
from cvarport.studies.backtest.study import Backtest

# Wealth is on a log scale if its highest is at least this many times its lowest.
LOG_RANGE = 5


def _lines(table: pd.DataFrame, study: Backtest, **more: object) -> list[Spec]:
    """The compared strategies come first, so that each has one colour in every chart."""
    titles = compared_titles(study)
    order = list(dict.fromkeys([*compared(study), *table.columns]))
    return [
        line(table.index, table[name], titles[name], number, line={"width": 1.2}, **more)
        for number, name in enumerate(order)
        if name in table
    ]


def _wealth_axis(wealth: pd.DataFrame) -> Spec:
    """Over a narrow range, a log scale would have a single tick."""
    if wealth.max().max() < LOG_RANGE * wealth.min().min():
        return axis("Value of $1 after costs", "$.2f")
    return axis("Value of $1 (log scale)", "$,.3~g", type="log", dtick="D2")


def make_charts(study: Backtest) -> dict[str, Chart]:
    """The page's charts by name, without any that would be empty."""
    years = main_strategies(study.tables["backtest_years"], study)
    years = years.pivot(index="year", columns="strategy", values="realised_cvar").dropna(axis=1, how="all")
    shown = compared(study)
    wealth = daily_by_strategy(study, "wealth")[shown]
    charts = {
        "wealth": Chart(
            "Wealth",
            "The portfolios aim at low risk, not high return.",
            _lines(wealth, study),
            {"yaxis": _wealth_axis(wealth), "height": 280},
            "outcome",
        ),
        "drawdown": Chart(
            "Drawdown",
            "A low daily CVaR does not prevent a long, slow fall.",
            _lines(-daily_by_strategy(study, "drawdown")[shown], study),
            {"yaxis": axis("Fall from the previous peak", ".0%")},
            "years",
        ),
        "breaches": Chart(
            "VaR breaches",
            "A sound forecast stays level. A climb is a spell of understated risk; a slide, of overstated risk.",
            _lines(excess_breaches(study), study),
            {"yaxis": axis("Breaches beyond those expected")},
        ),
        "years": Chart(
            "Realised CVaR by year",
            "A real advantage shows in most years, not in one. A year with too few days has no figure.",
            _lines(years, study, mode="lines+markers"),
            {"xaxis": axis(tick="d", dtick=1), "yaxis": axis("Realised CVaR", ".1%", rangemode="tozero")},
        ),
    }
    return {name: chart for name, chart in charts.items() if chart.traces}
