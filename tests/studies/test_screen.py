import numpy as np
import pytest
from scipy import stats
from support import make_market, read_table, table_bytes

import cvarport


@pytest.fixture
def market():
    close, volume = make_market(800, 8)
    close.iloc[:700, 0] = np.nan
    close.iloc[-20:, 1] = np.nan
    shocks = np.random.default_rng(1).normal(0, 0.02, 805)
    close["CCC"] = 10 * np.exp(np.cumsum(shocks[5:] + 0.5 * shocks[:-5]))
    close.iloc[400:, 3] *= 1.6
    volume["EEE"] /= 1000
    return close, volume


def test_each_stock_passes_or_fails_for_its_reason(market):
    study = cvarport.screen(*market, top=2, min_turnover=1e5, autocorrelation_level=0.001)
    table = study.tables["screen"].set_index("ticker")
    reasons = {"AAA": "history too short", "BBB": "not trading", "CCC": "autocorrelated", "EEE": "illiquid"}
    assert set(table.index[~table["passed"]]) == set(reasons)
    assert all(table.loc[ticker, "reason"].startswith(reason) for ticker, reason in reasons.items())
    assert study.selected == list(table.index[:2])
    assert study.selected[0] == "DDD"
    assert table.loc["DDD", "kurtosis"] == pytest.approx(stats.kurtosis(np.log(market[0]["DDD"]).diff().dropna()))


def test_ranking_by_turnover_needs_volumes(market):
    close, volume = market
    study = cvarport.screen(close, volume, rank_by="turnover", autocorrelation_level=0)
    assert study.selected == list((close * volume).tail(250).mean()[2:].sort_values(ascending=False).index)
    with pytest.raises(cvarport.DataError, match="need volumes"):
        cvarport.screen(close, rank_by="turnover")


def test_stocks_that_would_stop_a_run_fail_the_screen(market):
    close = market[0].assign(ZZZ=market[0]["FFF"])
    close.iloc[500:, 6] *= 0.1
    reasons = cvarport.screen(close, autocorrelation_level=0).tables["screen"].set_index("ticker")["reason"]
    assert reasons["ZZZ"] == "the same returns as FFF"
    assert "may be a split" in reasons["GGG"]


def test_run_accepts_the_universe_and_the_recipe_repeats_the_screen(market, cli):
    market[0].to_csv("prices.csv")
    assert cli("screen", "--prices", "prices.csv", "--top", "3", "--out", "screened").status == 0
    assert cli("run", "--prices", "prices.csv", "--universe", "screened/universe.csv", "--out", "ran").status == 0
    assert list(read_table("ran", "margins")["ticker"]) == list(read_table("screened", "screen")["ticker"][:3])
    assert cli("screen", "screened/recipe.toml", "--out", "again", tables_only=True).status == 0
    assert table_bytes("screened") == table_bytes("again")
