"""The network's tables."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cvarport.graphs.estimate import Graph
from cvarport.numerics.arrays import Ints, Mask
from cvarport.studies.network import Network


def make_tables(study: Network) -> dict[str, pd.DataFrame]:
    """The tables of the links, the methods' agreement and the stocks."""
    graphs = study.graphs
    main = graphs[study.settings.method]
    names = np.array(study.margins.tickers, dtype=object)
    agreeing = np.sum([graph.selected for graph in graphs.values()], axis=0)
    nodes = pd.DataFrame(
        {
            "ticker": names,
            "links": main.selected.sum(axis=1),
            "strength": np.abs(main.partial_correlation * main.selected).sum(axis=1),
            "cluster": study.clusters,
            "x": study.places[:, 0],
            "y": study.places[:, 1],
        }
    )
    edges = [_edges(method, graph, names, agreeing) for method, graph in graphs.items()]
    methods = [_agreement(method, graph.selected, main.selected) for method, graph in graphs.items()]
    methods += [{"method": method, "status": f"failed: {reason}"} for method, reason in study.failures.items()]
    return {
        "edges": pd.concat(edges, ignore_index=True),
        "methods": pd.DataFrame(methods),
        "nodes": nodes.sort_values(["links", "strength"], ascending=False, kind="stable", ignore_index=True),
    }


def _edges(method: str, graph: Graph, names: NDArray[np.object_], agreeing: Ints) -> pd.DataFrame:
    """Every pair for a method that tests them, and otherwise the selected ones; the strongest first."""
    tests_every_pair = graph.p_adjusted is not None
    pairs = np.nonzero(np.triu(graph.selected | tests_every_pair, 1))
    figures = {
        name: getattr(graph, name) for name in ("partial_correlation", "lower", "upper", "p_adjusted", "selected")
    }
    table = pd.DataFrame(
        {
            "method": method,
            "ticker_a": names[pairs[0]],
            "ticker_b": names[pairs[1]],
            **{name: np.nan if matrix is None else matrix[pairs] for name, matrix in figures.items()},
            "methods_agreeing": agreeing[pairs],
        }
    )
    return table.iloc[np.lexsort((-table["partial_correlation"].abs(), ~table["selected"]))]


def _agreement(method: str, selected: Mask, main: Mask) -> dict[str, object]:
    both = (selected & main).sum()
    either = (selected | main).sum()
    return {
        "method": method,
        "links": selected.sum() // 2,
        "shared": both // 2,
        "overlap": both / either if either else 1.0,
        "status": "ok",
    }
