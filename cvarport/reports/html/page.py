"""``report.html``: one file with everything in it, so that it opens offline."""

from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from cvarport.reports.brief import SIMULATED, Brief, Section
from cvarport.reports.columns import as_text, heading, is_numeric, style
from cvarport.reports.html.figures import Chart

# The most rows of a table on the page, and in a notebook's summary.
PAGE_ROWS = 100
NOTEBOOK_ROWS = 25


def _columns(section: Section) -> list[tuple[str, str]]:
    """Each one's heading, and the side that it is aligned to."""
    columns = []
    for name, column in section.table.items():
        title = str(name) if section.grid else heading(str(name))
        side = "right" if is_numeric(column) else "left"
        columns.append((title, side))
    return columns


def _cells(section: Section, most: int) -> list[list[str]]:
    looks = [section.grid or style(name) for name in section.table.columns]
    return [list(map(as_text, row, looks)) for row in section.table.head(most).itertuples(index=False, name=None)]


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("cvarport.reports.html"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.globals.update(columns=_columns, cells=_cells, banner=SIMULATED)
    return environment


def _plotly_script() -> str:
    """Found without importing plotly, which would take longer than writing the page."""
    script = distribution("plotly").locate_file("plotly/package_data/plotly.min.js")
    return Path(str(script)).read_text(encoding="utf-8")


def summary_html(brief: Brief, simulated: bool) -> str:
    """The brief as a piece of HTML without charts, for a notebook."""
    template = _templates().get_template("brief.html")
    return template.render(brief=brief, simulated=simulated, charts={}, most=NOTEBOOK_ROWS)


def page_html(brief: Brief, charts: dict[str, Chart], simulated: bool) -> str:
    """The whole page, with plotly's script inside it."""
    figures = {name: chart.figure() for name, chart in charts.items()}
    page = _templates().get_template("page.html")
    return page.render(
        brief=brief, simulated=simulated, charts=charts, most=PAGE_ROWS, library=_plotly_script(), figures=figures
    )
