"""Which links between stocks are real: graphs of the filtered returns, by every estimator."""

import logging
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from cvarport.errors import CvarportError
from cvarport.graphs.estimate import Graph, estimate
from cvarport.graphs.settings import GraphSettings
from cvarport.graphs.structure import find_clusters, place_nodes
from cvarport.graphs.tuning import Sample
from cvarport.margins.model import Margins, fit_margins
from cvarport.market.cleaning.clean import clean_prices
from cvarport.market.labels import ByTicker
from cvarport.market.prices import Prices
from cvarport.market.universes import with_known_groups
from cvarport.numerics.arrays import Floats, Ints, Mask
from cvarport.studies.settings import NetworkSettings
from cvarport.studies.study import Study, as_prices
from cvarport.studies.workers import one_thread, share_between_threads

# In a wider universe than this, stocks with no link are not drawn, as they would crowd out the rest.
# The number is a judgement.
MOST_DRAWN_UNLINKED = 60
log = logging.getLogger("cvarport")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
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
    failures: dict[str, str]
    # Of the main method: each stock's cluster, and its x and y in the picture, which are NaN if it is left out.
    clusters: Ints
    places: Floats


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

    Examples
    --------
    >>> prices = cvarport.read_prices("data/prices.csv", "data/volumes.csv")
    >>> edges = cvarport.network(prices, other_methods=["glasso"]).tables["edges"]
    >>> edges.query("selected").iloc[0][["ticker_a", "ticker_b"]].tolist()
    ['SIM-AU1', 'SIM-AU2']
    """
    with one_thread():
        return _network(with_known_groups(as_prices(prices, volumes, groups)), NetworkSettings(**settings))


def _attempt(sample: Sample, method: str, settings: GraphSettings) -> Graph | CvarportError:
    """One method's graph. A failure is returned, so that the other methods can go on."""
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
    graphs, failures = _estimate_graphs(margins, settings)
    main = graphs[settings.method]
    strength = main.partial_correlation * main.selected
    clusters = find_clusters(strength, settings.seed)
    places = _places_of(main.selected, strength, clusters)
    return Network(
        prices=prices,
        settings=settings,
        findings=returns.findings,
        margins=margins,
        graphs=graphs,
        failures=failures,
        clusters=clusters,
        places=places,
    )


def _estimate_graphs(margins: Margins, settings: NetworkSettings) -> tuple[dict[str, Graph], dict[str, str]]:
    """Each method's graph, and why any others failed. A failure of the main method is raised."""
    sample = Sample(margins.normal_scores)
    methods = list(dict.fromkeys([settings.method, *settings.other_methods]))
    results = share_between_threads(
        _attempt, [(sample, method, settings) for method in methods], settings.jobs, len(margins.tickers)
    )
    graphs: dict[str, Graph] = {}
    failures: dict[str, str] = {}
    for number, method in enumerate(methods, 1):
        log.info("Method %d of %d: %s", number, len(methods), method)
        result = next(results)
        if isinstance(result, Graph):
            graphs[method] = result
        elif method == settings.method:
            raise result
        else:
            failures[method] = str(result)
    return graphs, failures


def _places_of(is_linked: Mask, strength: Floats, clusters: Ints) -> Floats:
    """Each stock's x and y in the picture, (stocks, 2), or NaN if it is left out."""
    stocks = len(is_linked)
    if stocks <= MOST_DRAWN_UNLINKED or not is_linked.any():
        drawn = np.arange(stocks)
    else:
        drawn = np.flatnonzero(is_linked.any(axis=1))
    places = np.full((stocks, 2), np.nan)
    places[drawn] = place_nodes(strength[np.ix_(drawn, drawn)], clusters[drawn])
    return places
