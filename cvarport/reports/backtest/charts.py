"""The backtest's charts, on the page and in the workbook."""

from typing import NamedTuple

import pandas as pd

from cvarport.market.returns import DAYS_A_YEAR
from cvarport.reports.backtest.series import compared, compared_titles, daily_by_strategy, main_strategies, with_titles
from cvarport.reports.columns import DECIMAL, ONE_PLACE, SHARE, Style
from cvarport.reports.excel.charts import Across, draw_lines
from cvarport.reports.excel.workbook import Page
from cvarport.reports.html.figures import CHART_HEIGHT, Chart, Spec, axis, line
from cvarport.reports.palette import COLOURS
from cvarport.studies.backtest.strategies import BENCHMARK
from cvarport.studies.backtest.study import Backtest

# Wealth is on a log scale if its highest is this many times its lowest. Over less, the scale would have one tick.
LOG_RANGE = 5
_THINNED = "About every fifth day, with each strategy's highest and lowest. The backtest_daily table has every day."


class StrategyPicture(NamedTuple):
    """A line for each strategy through time. `table` has dates down and strategies across."""

    title: str
    reading: str
    table: pd.DataFrame
    y_title: str
    # On the page.
    y_axis: Spec
    after: str
    # In the workbook: the hidden sheet of the data, the style of its cells, and the format of the axis.
    sheet: str
    look: Style
    y_format: str
    page_height: int = CHART_HEIGHT

    def chart(self, study: Backtest) -> Chart:
        """The page's chart."""
        layout = {"yaxis": axis(self.y_title) | self.y_axis, "height": self.page_height}
        return Chart(self.title, self.reading, _lines(self.table, study), layout, self.after)

    def draw(self, page: Page, study: Backtest) -> None:
        """Add the chart of the compared strategies to a sheet of the workbook, with a hidden sheet of its data."""
        table = with_titles(self.table.filter(compared(study)), study)
        data = page.workbook.diagnostic(self.sheet, self.y_title, _thinned(table), _THINNED, grid=self.look)
        placed = data.tables[0]
        across: Across = "years" if len(table) > 2 * DAYS_A_YEAR else "months"
        titles = (self.title, "", self.y_title)
        colours = [colour for name, colour in zip(compared(study), COLOURS, strict=False) if name in self.table]
        draw_lines(page, placed, placed.columns, across, titles, self.y_format, start=table.index[0], colours=colours)


def make_charts(study: Backtest) -> dict[str, Chart]:
    """The page's charts by name, without any that would be empty."""
    charts = {
        "wealth": wealth_picture(study).chart(study),
        "drawdown": drawdown_picture(study).chart(study),
        "breaches": breaches_picture(study).chart(study),
        "years": _years(study),
    }
    return {name: chart for name, chart in charts.items() if chart.traces}


def wealth_picture(study: Backtest) -> StrategyPicture:
    """What a dollar in each compared strategy became."""
    wealth = daily_by_strategy(study, "wealth")[compared(study)]
    if wealth.max().max() < LOG_RANGE * wealth.min().min():
        y_axis = {"tickformat": "$.2f"}
    else:
        y_axis = axis("Value of $1 (log scale)", "$,.3~g", type="log", dtick="D2")
    return StrategyPicture(
        title="Wealth",
        reading="The portfolios aim at low risk, not high return.",
        table=wealth,
        y_title="Value of $1 after costs",
        y_axis=y_axis,
        after="outcome",
        sheet="Wealth",
        look=DECIMAL,
        y_format="0.0",
        page_height=280,
    )


def drawdown_picture(study: Backtest) -> StrategyPicture:
    """How far each compared strategy stood below its peak."""
    return StrategyPicture(
        title="Drawdown",
        reading="A low daily CVaR does not prevent a long, slow fall.",
        table=-daily_by_strategy(study, "drawdown")[compared(study)],
        y_title="Fall from the previous peak",
        y_axis={"tickformat": ".0%"},
        after="years",
        sheet="Drawdown",
        look=SHARE,
        y_format="0%",
    )


def breaches_picture(study: Backtest) -> StrategyPicture:
    """Each main strategy's running count of VaR breaches beyond the number expected."""
    excess = daily_by_strategy(study, "breach").astype(float) - (1 - study.settings.confidence)
    has_forecast = daily_by_strategy(study, "var").notna()
    running = excess.where(has_forecast, 0.0).cumsum()
    return StrategyPicture(
        title="VaR breaches",
        reading="A sound forecast stays level. A climb is a spell of understated risk; a slide, of overstated risk.",
        table=running.drop(columns=BENCHMARK.portfolio, errors="ignore"),
        y_title="Breaches beyond those expected",
        y_axis={},
        after="",
        sheet="Breaches",
        look=ONE_PLACE,
        y_format="0",
    )


def _years(study: Backtest) -> Chart:
    rows = main_strategies(study.tables["backtest_years"], study)
    table = rows.pivot(index="year", columns="strategy", values="realised_cvar").dropna(axis=1, how="all")
    return Chart(
        "Realised CVaR by year",
        "A real advantage shows in most years, not in one. A year with too few days has no figure.",
        _lines(table, study, mode="lines+markers"),
        {"xaxis": axis(tick="d", dtick=1), "yaxis": axis("Realised CVaR", ".1%", rangemode="tozero")},
    )


def _lines(table: pd.DataFrame, study: Backtest, **more: object) -> list[Spec]:
    """The compared strategies come first, so that each has one colour in every chart."""
    titles = compared_titles(study)
    order = list(dict.fromkeys([*compared(study), *table.columns]))
    return [
        line(table.index, table[name], titles[name], number, line={"width": 1.2}, **more)
        for number, name in enumerate(order)
        if name in table
    ]


def _thinned(table: pd.DataFrame) -> pd.DataFrame:
    """A chart cannot show more, and writing every day would take longer than scoring them."""
    every_fifth = table.index[::-5]  # counted back, so that the last day is kept
    return table.loc[sorted({*every_fifth, *table.idxmin(), *table.idxmax()})].reset_index()
