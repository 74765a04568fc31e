"""Pictures of what the dependence models found."""

import math

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy

from cvarport.reports.brief import groups_of
from cvarport.reports.html.figures import (
    BLANK_AXIS,
    MOST_LABELS,
    Chart,
    Spec,
    graph,
    names_axis,
    on_panel,
    panel_layout,
    values,
)
from cvarport.reports.palette import group_looks
from cvarport.studies.comparison.study import Comparison

# These three are judgements of what can be read, and of the page's size.
# Above this many stocks, only the headline model's heatmap is drawn.
MOST_STOCKS_SIDE_BY_SIDE = 100
# A heatmap keeps to this many of the largest holdings, as its size grows with the square.
MOST_HEATMAP_STOCKS = 400
# A graph draws only its strongest links, this many for each stock, so that it can be read.
LINKS_PER_STOCK = 2


def make_charts(study: Comparison) -> dict[str, Chart]:
    """The models' correlations, and the graphs of any vine or lasso."""
    graphs = _graphs(study)
    charts = {"correlations": _heatmaps(study)}
    if graphs:
        charts["graphs"] = graphs
    return charts


def _largest(study: Comparison, count: int) -> list[str]:
    return list(study.portfolio.weights.reindex(study.margins.tickers, fill_value=0.0).abs().nlargest(count).index)


def _similar_together(study: Comparison, tickers: list[str]) -> list[str]:
    """The tickers in the order of a clustering by the headline model's correlations."""
    dependence = study.solved[study.headline].dependence
    distance = 1 - dependence.correlation.loc[tickers, tickers].to_numpy()[np.triu_indices(len(tickers), 1)]
    return [tickers[leaf] for leaf in hierarchy.leaves_list(hierarchy.linkage(distance, "average"))]


def _heatmaps(study: Comparison) -> Chart:
    tickers = _largest(study, MOST_HEATMAP_STOCKS)
    matrices = {
        model: run.dependence.correlation.loc[tickers, tickers] for model, run in study.runs.items() if run.dependence
    }
    order = _similar_together(study, tickers)
    if len(order) > MOST_STOCKS_SIDE_BY_SIDE:
        matrices = {study.headline: matrices[study.headline]}
    most_columns = 3 if len(order) <= 20 else 2
    columns = min(len(matrices), most_columns)
    traces, names = [], values(order)
    for number, matrix in enumerate(matrices.values()):
        z = matrix.loc[order, order].to_numpy().round(2).tolist()
        traces += on_panel(number, [{"type": "heatmap", "x": names, "y": names, "z": z, "coloraxis": "coloraxis"}])
    layout = _heatmap_layout([study.settings.titles[model] for model in matrices], columns, len(order))
    reading = "Darker pairs move together more; similar stocks are placed side by side, so blocks are sectors."
    if len(order) < len(study.margins.tickers):
        reading += f" The {len(order)} largest holdings are shown."
    return Chart("Correlations", reading, traces, layout)


def _heatmap_layout(titles: list[str], columns: int, stocks: int) -> Spec:
    font_size = 8 if stocks <= 30 else 6
    labels = names_axis(stocks, tickfont={"size": font_size}, automargin=columns == 1)
    layout = panel_layout(titles, columns, labels | {"tickangle": -90}, labels | {"autorange": "reversed"})
    # The panels of a row share the names at its left.
    for number in range(len(titles)):
        if number % columns:
            layout[f"yaxis{number + 1}"] |= {"showticklabels": False}
    scale = [[0, "#D55E00"], [0.5, "#FFFFFF"], [0.75, "#56B4E9"], [1, "#003A63"]]
    layout |= {"coloraxis": {"cmin": -1, "cmax": 1, "colorscale": scale, "colorbar": {"thickness": 10, "len": 0.6}}}
    rows = math.ceil(len(titles) / columns)
    row_height = 820 // columns
    layout["height"] = min(1250, 70 + row_height * rows) if columns > 1 else 760
    return layout


def _graphs(study: Comparison) -> Chart | None:
    fitted = {
        model: run.dependence.edges for model, run in study.runs.items() if run.dependence and len(run.dependence.edges)
    }
    tickers, shown = _largest(study, MOST_LABELS), {}
    if "c_vine" in fitted:
        tree = fitted["c_vine"].query("tree == 1")
        shown["C-vine, first tree"] = tree
        tickers = list(dict.fromkeys([tree["ticker_a"].iloc[0], *tickers]))
    if lasso := next((model for model in ("glasso", "adaptive_glasso", "desparsified") if model in fitted), None):
        shown[f"{study.settings.titles[lasso]}, strongest links"] = fitted[lasso]
    if not shown:
        return None
    # On one ring, a stock has the same place in both pictures.
    tickers = _similar_together(study, tickers)
    angles = np.linspace(0, 2 * np.pi, len(tickers), endpoint=False)
    places = pd.DataFrame({"x": (1 + np.sin(angles)) / 2, "y": (1 + np.cos(angles)) / 2}, tickers)
    colours = groups_of(tickers, study.prices)
    looks = group_looks([*study.prices.groups.values(), *colours])
    node_size = 9 if len(tickers) <= 30 else 7
    traces, listed = [], set()
    for number, edges in enumerate(shown.values()):
        edges = edges[edges["ticker_a"].isin(tickers) & edges["ticker_b"].isin(tickers)]
        edges = edges.loc[edges["partial_correlation"].abs().nlargest(LINKS_PER_STOCK * len(tickers)).index]
        for trace in on_panel(number, graph(places, edges, colours, looks, node_size)):
            traces.append(trace | {"showlegend": trace["name"] not in listed})
            listed.add(trace["name"])
    kept = "the links that its common factors leave" if study.settings.lasso == "factor" else "direct links"
    reading = f"The vine routes all dependence through one central stock first; the lasso keeps only {kept}."
    if len(study.margins.tickers) > len(tickers):
        reading += f" The {MOST_LABELS} largest holdings are shown."
    return Chart(
        "The vine and the lasso graph",
        reading,
        traces,
        panel_layout(list(shown), len(shown), BLANK_AXIS, BLANK_AXIS) | {"height": 540},
    )
