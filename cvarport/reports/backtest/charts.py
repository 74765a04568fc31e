"""The backtest's charts."""

import pandas as pd

from cvarport.reports.backtest.words import daily_by_strategy, excess_breaches, main_strategies
from cvarport.reports.html.figures import Chart, Spec, axis, bars, line, names_axis
from cvarport.studies.backtest.strategies import BASELINES, BENCHMARK
from cvarport.studies.backtest.study import Backtest


def _lines(table: pd.DataFrame, **more: object) -> list[Spec]:
    baselines = {name for _, name in (*BASELINES, BENCHMARK)}
    return [
        line(
            table.index,
            table[name],
            name,
            n,
            line={"dash": "dot" if name in baselines else "solid", "width": 1.2},
            **more,
        )
        for n, name in enumerate(table)
    ]


def make_charts(study: Backtest) -> dict[str, Chart]:
    results = main_strategies(study.tables["backtest"], study).set_index("strategy")[["realised_cvar"]].dropna()
    years = main_strategies(study.tables["backtest_years"], study)
    years = years.pivot(index="year", columns="strategy", values="realised_cvar")[results.index]
    return {
        "cvar": Chart(
            "Realised CVaR",
            "Lower is better. The verdict above says which gaps are more than chance.",
            bars(results),
            {"xaxis": names_axis(len(results)), "yaxis": axis("Mean loss on the worst days", ".1%")},
            "results",
        ),
        "wealth": Chart(
            "Wealth",
            "The portfolios aim at low risk, not high return. The verdict tests the gap in return to equal weights.",
            _lines(daily_by_strategy(study, "wealth")),
            {"yaxis": axis("Value of $1 after costs (log scale)", "$,.3~g", type="log", dtick="D2"), "height": 420},
        ),
        "drawdown": Chart(
            "Drawdown",
            "A low daily CVaR does not prevent a long, slow fall.",
            _lines(-daily_by_strategy(study, "drawdown")),
            {"yaxis": axis("Fall from the previous peak", ".0%")},
        ),
        "breaches": Chart(
            "VaR breaches",
            "A sound forecast stays level. A climb is a spell of understated risk; a slide, of overstated risk.",
            _lines(excess_breaches(study)),
            {"yaxis": axis("Breaches beyond those expected")},
        ),
        "years": Chart(
            "Realised CVaR by year",
            "A real advantage shows in most years, not in one. A year with too few days has no figure.",
            _lines(years, mode="lines+markers"),
            {"xaxis": axis(tick="d", dtick=1), "yaxis": axis("Realised CVaR", ".1%", rangemode="tozero")},
        ),
    }
