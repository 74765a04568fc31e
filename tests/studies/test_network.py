import openpyxl
from support import read_table, table_bytes

import cvarport


def test_the_demos_clusters_are_its_commodities(demo, cli):
    result = cli("network", "--universe", "demo", "--out", "out")
    assert "Of 171 possible links" in result.out
    nodes, edges = read_table("out", "nodes"), read_table("out", "edges").query("method == 'desparsified'")
    assert nodes["ticker"].map(demo.groups).groupby(nodes["cluster"]).nunique().tolist() == [1] * 5
    assert len(edges) == 171
    assert (edges["selected"] == (edges["p_adjusted"] < 0.05)).all()
    assert edges["partial_correlation"].between(edges["lower"], edges["upper"]).all()
    assert len(openpyxl.load_workbook("out/network.xlsx")["Picture"]._charts) == 1
    assert cli("network", "out/recipe.toml", "--out", "again", tables_only=True).status == 0
    assert table_bytes("out") == table_bytes("again")


def test_a_graph_without_links_and_a_method_that_refuses(demo, monkeypatch):
    monkeypatch.setattr("cvarport.graphs.subsets.MAX_BEST_SUBSET_NODES", 5)
    study = cvarport.network(demo, method="glasso", penalty=1, other_methods="best_subset")
    assert study.tables["edges"].empty
    assert "best_subset failed" in cvarport.summary(study)
    assert (cvarport.save(study, "out") / "network.xlsx").exists()


def test_known_links_among_liquid_miners(panel):
    tables = cvarport.network(panel("liquid19")).tables
    links = tables["edges"].query("method == 'desparsified' and selected")
    assert {"BHP-RIO", "WHC-NHC"} <= set(links["ticker_a"] + "-" + links["ticker_b"])
    cluster = tables["nodes"].set_index("ticker")["cluster"]
    assert set(cluster.index[cluster == cluster["RRL"]]) == {"RRL", "RMS", "PRU", "SLR", "ALK"}
