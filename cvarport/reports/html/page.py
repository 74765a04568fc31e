"""``report.html``: one file with everything in it, so that it opens offline."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from cvarport.reports.brief import SIMULATED, Brief
from cvarport.reports.columns import as_text, heading, is_numeric, style
from cvarport.reports.html.figures import Chart

PAGE_ROWS = 60
NOTEBOOK_ROWS = 25


def _cells(table: pd.DataFrame, most: int) -> list[list[str]]:
    looks = [style(name) for name in table.columns]
    return [list(map(as_text, row, looks)) for row in table.head(most).itertuples(index=False)]


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("cvarport.reports.html"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.globals.update(heading=heading, is_numeric=is_numeric, cells=_cells, banner=SIMULATED)
    return environment


def summary_html(brief: Brief, simulated: bool) -> str:
    return (
        _templates().get_template("brief.html").render(brief=brief, simulated=simulated, charts={}, most=NOTEBOOK_ROWS)
    )


def page_html(brief: Brief, charts: dict[str, Chart], simulated: bool) -> str:
    # Found without importing plotly, which would take longer than writing the page.
    spec = find_spec("plotly")
    assert spec and spec.origin
    library = (Path(spec.origin).parent / "package_data" / "plotly.min.js").read_text(encoding="utf-8")
    figures = {name: chart.figure() for name, chart in charts.items()}
    page = _templates().get_template("page.html")
    return page.render(
        brief=brief, simulated=simulated, charts=charts, most=PAGE_ROWS, library=library, figures=figures
    )
