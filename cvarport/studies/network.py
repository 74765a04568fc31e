"""Which links between stocks are real: graphs of the filtered returns, by every estimator."""

import logging
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cvarport.errors import CvarportError
from cvarport.graphs.estimate import Graph, estimate
from cvarport.graphs.settings import GraphSettings
from cvarport.graphs.structure import find_clusters, place_nodes
from cvarport.graphs.tuning import Sample
from cvarport.margins.model import Margins, fit_margins
from cvarport.market.cleaning.clean import clean_prices
from cvarport.market.findings import findings_table
from cvarport.market.labels import ByTicker
from cvarport.market.prices import Prices
from cvarport.numerics.arrays import Ints, Mask
from cvarport.studies.settings import NetworkSettings
from cvarport.studies.study import Study, as_prices
from cvarport.studies.workers import one_thread, share_between_threads

MOST_DRAWN_UNLINKED = 60
log = logging.getLogger("cvarport")


@dataclass(frozen=True, eq=False, repr=False)
class Network(Study):
    """The result of `network`.

    Attributes
    ----------
    tables : dict from str to DataFrame
    margins : Margins
    graphs : dict from str to Graph
        Each method's result, in the order of ``margins.tickers``.
    """

    command: ClassVar[str] = "network"
    settings: NetworkSettings
    margins: Margins
    graphs: dict[str, Graph]


def network(
    prices: Prices | pd.DataFrame,
    volumes: pd.DataFrame | None = None,
    *,
    groups: "ByTicker | None" = None,
    **settings: Any,
) -> Network:
    """Find which stocks are linked, given all the others: ``cvarport network``.

    Parameters
    ----------
    prices : Prices, or DataFrame of shape (days, stocks)
    volumes : DataFrame of shape (days, stocks), optional
    groups : Series or mapping, optional
        Each ticker's group, which colours the picture.
    **settings
        The command's options with underscores.

    Returns
    -------
    Network
    """
    with one_thread():
        return _network(as_prices(prices, volumes, groups), NetworkSettings(**settings))


def _attempt(sample: Sample, method: str, settings: GraphSettings) -> Graph | CvarportError:
    try:
        return estimate(sample, method, settings)
    except CvarportError as error:
        return error


def _network(prices: Prices, settings: NetworkSettings) -> Network:
    returns = clean_prices(prices, settings)
    log.info(
        "Fitting ARMA-GARCH-t filters to the %d of %d stocks that are eligible",
        len(returns.tickers),
        len(prices.tickers),
    )
    margins = fit_margins(returns, settings.as_static())
    sample = Sample(margins.normal_scores)
    methods = list(dict.fromkeys([settings.method, *settings.other_methods]))
    results = share_between_threads(
        _attempt, [(sample, method, settings) for method in methods], settings.jobs, len(margins.tickers)
    )
    graphs: dict[str, Graph] = {}
    failures: dict[str, str] = {}
    for number, method in enumerate(methods, 1):
        log.info("Method %d of %d: %s", number, len(methods), method)
        if isinstance(result := next(results), Graph):
            graphs[method] = result
        elif method == settings.method:
            raise result
        else:
            failures[method] = str(result)

    main = graphs[settings.method]
    names = np.array(returns.tickers, dtype=object)
    agreeing = np.sum([graph.selected for graph in graphs.values()], axis=0)
    strength = main.partial_correlation * main.selected
    clusters = find_clusters(strength, settings.seed)
    nodes = pd.DataFrame(
        {
            "ticker": names,
            "links": main.selected.sum(axis=1),
            "strength": np.abs(strength).sum(axis=1),
            "cluster": clusters,
        }
    )
    # In a wide universe, the many stocks with no link would crowd out the rest.
    drawn = np.flatnonzero(main.selected.any(axis=1) | (len(names) <= MOST_DRAWN_UNLINKED or not main.selected.any()))
    nodes = nodes.join(pd.DataFrame(place_nodes(strength[np.ix_(drawn, drawn)], clusters[drawn]), drawn, ["x", "y"]))
    tables = {
        "edges": pd.concat(
            [_edges(method, graph, names, agreeing) for method, graph in graphs.items()], ignore_index=True
        ),
        "methods": pd.DataFrame(
            [_agreement(method, graph.selected, main.selected) for method, graph in graphs.items()]
            + [{"method": method, "status": f"failed: {reason}"} for method, reason in failures.items()]
        ),
        "nodes": nodes.sort_values(["links", "strength"], ascending=False, kind="stable", ignore_index=True),
        "data_quality": findings_table(returns.findings),
    }
    return Network(tables, prices, settings, margins, graphs, findings=returns.findings)


def _edges(method: str, graph: Graph, names: NDArray[np.object_], agreeing: Ints) -> pd.DataFrame:
    """Every pair for a method that tests them, and otherwise the selected ones; the strongest first."""
    pairs = np.nonzero(np.triu(graph.selected | (graph.p_adjusted is not None), 1))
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
