"""The network in words."""

import pandas as pd

from cvarport.graphs.settings import TESTING_METHODS
from cvarport.market.tickers import name_some
from cvarport.reports.brief import Brief, Section, data_basis, doubts_section, excluded_section, groups_of, with_names
from cvarport.reports.palette import Look, group_looks
from cvarport.reports.titles import METHOD_TITLES
from cvarport.settings import percent
from cvarport.studies.network import Network

# How many of the most linked stocks are listed.
HUBS = 5


def main_links(study: Network) -> pd.DataFrame:
    """The links that the main method selects, the strongest first."""
    edges = study.tables["edges"]
    return edges[(edges["method"] == study.settings.method) & edges["selected"]]


def node_places(study: Network) -> pd.DataFrame:
    """The x and y of each stock that is drawn, by ticker."""
    return study.tables["nodes"].set_index("ticker")[["x", "y"]].dropna()


def node_colours(study: Network) -> pd.Series:
    """What each stock is coloured by: its commodity, or its cluster if the universe gives no groups."""
    nodes = study.tables["nodes"].dropna().set_index("ticker").sort_values("cluster", kind="stable")
    if study.prices.groups:
        return groups_of(nodes.index, study.prices).rename("commodity")
    return nodes["cluster"].map(lambda number: f"Cluster {number}" if number else "No cluster").rename("cluster")


def node_looks(study: Network) -> dict[str, Look]:
    """The colour and marker of each group or cluster."""
    return group_looks([*study.prices.groups.values(), *node_colours(study)])


def make_brief(study: Network) -> Brief:
    """All that ``network`` says."""
    tables, settings = study.tables, study.settings
    links = main_links(study)
    nodes = tables["nodes"]
    methods = tables["methods"]
    stocks = len(study.margins.tickers)
    clusters = [
        (number, len(members), name_some(members["ticker"], 14))
        for number, members in nodes[nodes["cluster"] > 0].groupby("cluster")
    ]
    method = METHOD_TITLES[settings.method]
    if settings.method in TESTING_METHODS:
        if settings.correction == "holm":
            promise = "the chance that any is false is"
        else:
            promise = "the expected share of false ones is"
        trust = f"are significant; {promise} about {percent(settings.level)} at most"
    else:
        trust = f"are selected by {method}, which does not say how far to trust them"
    answer = [f"Of {stocks * (stocks - 1) // 2:,} possible links between {stocks} stocks, {len(links):,} {trust}."]
    if len(links):
        strongest = name_some(
            f"{row.ticker_a}-{row.ticker_b} ({row.partial_correlation:.2f})" for row in links.head(3).itertuples()
        )
        unanimous = (links["methods_agreeing"] == len(study.graphs)).sum()
        answer.append(
            f"The strongest are {strongest}. All {len(study.graphs)} methods agree on {unanimous:,} of the links. They "
            f"form {len(clusters)} clusters, and {nodes['ticker'][0]} is the main hub, with {nodes['links'][0]} links."
        )
    columns = ["ticker_a", "ticker_b", "partial_correlation", "lower", "upper", "p_adjusted", "methods_agreeing"]
    sections = {
        "links": Section(
            "Links",
            links[columns].dropna(axis=1, how="all"),
            "A partial correlation is what two stocks share once all the others are allowed for. A missing link is "
            "unproven, not disproven.",
        ),
        "hubs": Section("Hubs", with_names(nodes.head(HUBS)[["ticker", "links", "strength", "cluster"]], study.prices)),
        "clusters": Section(
            "Clusters", pd.DataFrame(clusters, columns=["cluster", "stocks", "members"]), ends_in_prose=True
        ),
        "methods": Section(
            "Where the methods agree",
            methods.drop(columns="status"),
            f"Overlap is the share of the links found by either that method or {method} that both find.",
        ),
        **doubts_section([], tables["data_quality"]),
        **excluded_section(tables["data_quality"]),
    }
    cautions = [f"{row.method} {row.status}" for row in methods.itertuples() if row.status != "ok"]
    undrawn = stocks - len(node_places(study))
    if undrawn:
        cautions.append(f"The picture leaves out the {undrawn} stocks that have no link.")
    basis = data_basis(study.prices, study.margins.returns.dates)
    return Brief(
        "Which links between stocks are real",
        answer,
        cautions,
        {key: section for key, section in sections.items() if len(section.table) or section.lines},
        basis,
    )
