"""What users stored with a release must still open. The files in ``formats`` are never rewritten."""

import shutil

from support import ROOT, read_table

import cvarport
from cvarport.market.cache import cache_folder

FORMATS = ROOT / "tests/formats"


def test_a_format_1_recipe(cli):
    assert cli("run", FORMATS / "recipe-1.toml", "--out", "out").status == 0
    assert set(read_table("out", "stress_shock")["shock"]) == {-0.05}
    assert read_table("out", "data_quality")["action"].tolist() == ["adjusted"]
    assert "SIM-GONE" in set(read_table("out", "trades")["ticker"])


def test_a_format_1_yahoo_store():
    (cache_folder() / "yahoo").mkdir(parents=True)
    shutil.copy(FORMATS / "yahoo-1.json", cache_folder() / "yahoo/symbol-SIM.AX.json")
    prices = cvarport.load_prices(tickers="SIM", offline=True)
    assert prices.close["SIM"].dropna().tolist() == [9.5]
    assert prices.volume["SIM"].tolist() == [1000, 0]
