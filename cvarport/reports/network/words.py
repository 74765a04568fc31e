"""The network in words."""

import pandas as pd

from cvarport.graphs.settings import TESTING_METHODS
from cvarport.market.tickers import name_some
from cvarport.reports.brief import Brief, Section, data_basis, doubts_section, excluded_section, with_names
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


def make_brief(study: Network) -> Brief:
    """All that ``network`` says."""
    methods = study.tables["methods"]
    cautions = [f"{row.method} {row.status}" for row in methods.itertuples() if row.status != "ok"]
    undrawn = len(study.margins.tickers) - len(node_places(study))
    if undrawn:
        cautions.append(f"The picture leaves out the {undrawn} stocks that have no link.")
    sections = {key: section for key, section in _sections(study).items() if len(section.table) or section.lines}
    basis = data_basis(study.prices, study.margins.returns.dates)
    return Brief("Which links between stocks are real", _answer(study), cautions, sections, basis)


def _answer(study: Network) -> list[str]:
    links, nodes = main_links(study), study.tables["nodes"]
    stocks = len(study.margins.tickers)
    pairs = stocks * (stocks - 1) // 2
    answer = [f"Of {pairs:,} possible links between {stocks} stocks, {len(links):,} {_trust(study)}."]
    if len(links):
        strongest = name_some(
            f"{row.ticker_a}-{row.ticker_b} ({row.partial_correlation:.2f})" for row in links.head(3).itertuples()
        )
        unanimous = (links["methods_agreeing"] == len(study.graphs)).sum()
        clusters = len(_clusters(nodes))
        answer.append(
            f"The strongest are {strongest}. All {len(study.graphs)} methods agree on {unanimous:,} of the links. They "
            f"form {clusters} clusters, and {nodes['ticker'][0]} is the main hub, with {nodes['links'][0]} links."
        )
    return answer


def _trust(study: Network) -> str:
    """The words that follow the number of links, and say how far to trust them."""
    settings = study.settings
    if settings.method not in TESTING_METHODS:
        return f"are selected by {METHOD_TITLES[settings.method]}, which does not say how far to trust them"
    if settings.correction == "holm":
        promise = "the chance that any is false is"
    else:
        promise = "the expected share of false ones is"
    return f"are significant; {promise} about {percent(settings.level)} at most"


def _clusters(nodes: pd.DataFrame) -> pd.DataFrame:
    clustered = nodes[nodes["cluster"] > 0]
    rows = [
        (number, len(members), name_some(members["ticker"], 14)) for number, members in clustered.groupby("cluster")
    ]
    return pd.DataFrame(rows, columns=["cluster", "stocks", "members"])


def _sections(study: Network) -> dict[str, Section]:
    tables = study.tables
    method = METHOD_TITLES[study.settings.method]
    columns = ["ticker_a", "ticker_b", "partial_correlation", "lower", "upper", "p_adjusted", "methods_agreeing"]
    hubs = tables["nodes"].head(HUBS)[["ticker", "links", "strength", "cluster"]]
    return {
        "links": Section(
            "Links",
            main_links(study)[columns].dropna(axis=1, how="all"),
            "A partial correlation is what two stocks share once all the others are allowed for. A missing link is "
            "unproven, not disproven.",
        ),
        "hubs": Section("Hubs", with_names(hubs, study.prices)),
        "clusters": Section("Clusters", _clusters(tables["nodes"]), ends_in_prose=True),
        "methods": Section(
            "Where the methods agree",
            tables["methods"].drop(columns="status"),
            f"Overlap is the share of the links found by either that method or {method} that both find.",
        ),
        **doubts_section([], tables["data_quality"]),
        **excluded_section(tables["data_quality"]),
    }
