"""The screen's chart."""

from cvarport.reports.columns import heading
from cvarport.reports.html.figures import Chart, axis, bars, names_axis
from cvarport.studies.screen import Screen


def make_charts(study: Screen) -> dict[str, Chart]:
    """A bar for each selected stock, of the figure that it was ranked by."""
    measure = study.settings.ranked_column
    table = study.tables["screen"].set_index("ticker").loc[study.selected, [measure]]
    layout = {"xaxis": names_axis(len(table)), "yaxis": axis(heading(measure))}
    return {
        "ranking": Chart("The selected stocks", "In order of rank, the highest first.", bars(table), layout, "selected")
    }
