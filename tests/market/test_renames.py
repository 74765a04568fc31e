"""A stock under two codes."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import make_market, read_table, table_bytes

import cvarport
from cvarport import DataError

CLOSE, VOLUME = make_market(400, 3)
OTHER = make_market(400, 1, seed=7)[0]["AAA"]
DAY = f"{CLOSE.index[300]:%Y-%m-%d}"
EARLY = np.arange(400) < 300
RENAME = f"OLD,{DAY},renamed AAA"


def parted(table):
    return table.assign(OLD=table["AAA"].where(EARLY), AAA=table["AAA"].mask(EARLY))


def load(actions=RENAME, close=None, **source):
    (parted(CLOSE) if close is None else close).to_csv("prices.csv")
    parted(VOLUME).to_csv("volumes.csv")
    Path("actions.csv").write_text(f"ticker,date,ratio\n{actions}\n")
    return cvarport.load_prices(prices="prices.csv", volumes="volumes.csv", actions="actions.csv", **source)


@pytest.mark.parametrize(
    "line", [RENAME, f"old.ax,{DAY},Renamed to ASX:aaa", f"OLD,{CLOSE.index[297]:%Y-%m-%d},renamed AAA"]
)
def test_two_codes_are_one_history(line):
    prices = load(line)
    np.testing.assert_allclose(prices.close, CLOSE)
    np.testing.assert_allclose(prices.volume, VOLUME)
    assert prices.current_code("OLD") == "AAA"
    assert cvarport.clean_prices(prices).findings == ()
    assert not any("not used" in note for note in prices.notes)


def test_a_universe_may_use_the_old_code():
    Path("universe.csv").write_text("ticker,group\nOLD,Gold\nBBB,Iron\n")
    prices = load(universe="universe.csv")
    assert (prices.tickers, prices.groups["AAA"]) == (["AAA", "BBB"], "Gold")
    assert load(tickers=["BBB", "CCC"], also=["OLD"]).outside == {"AAA"}


def test_a_ruling_under_the_old_code_follows_it():
    close = parted(CLOSE)
    close["OLD"] /= 10
    returns = cvarport.clean_prices(load(f"{RENAME}\nOLD,{DAY},1:10", close))
    np.testing.assert_allclose(returns.log, np.log(CLOSE).diff())


def test_renames_chain():
    close = parted(CLOSE)
    first = np.arange(400) < 100
    close = close.assign(ONE=close["OLD"].where(first), OLD=close["OLD"].mask(first))
    prices = load(f"{RENAME}\nONE,{CLOSE.index[100]:%Y-%m-%d},renamed OLD", close)
    np.testing.assert_allclose(prices.close, CLOSE)
    assert prices.current_code("ONE") == "AAA"


def test_other_stocks_under_either_code_are_kept_apart():
    close = parted(CLOSE)
    close.loc[close.index[:200], "AAA"] = OTHER
    close.loc[close.index[350:], "OLD"] = OTHER
    prices = load(close=close)
    np.testing.assert_allclose(prices.close["AAA"], CLOSE["AAA"])
    np.testing.assert_allclose(prices.close["OLD"].dropna(), OTHER[350:])
    assert prices.current_code("OLD") == "OLD"


@pytest.mark.parametrize(
    "close",
    [CLOSE.assign(OLD=CLOSE["AAA"]), CLOSE.assign(OLD=parted(CLOSE)["OLD"] * 1.1), parted(CLOSE).ffill()],
    ids=["both whole", "new one backfilled", "old one filled forward"],
)
def test_codes_that_overlap(close):
    np.testing.assert_allclose(load(close=close).close, CLOSE)


def test_adjusted_closes_join_without_a_step():
    Path("files").mkdir()
    for code, days, factor in (("OLD", EARLY, 1.0), ("AAA", ~EARLY, 0.8)):
        pd.DataFrame({"Close": CLOSE["AAA"], "Adj Close": factor * CLOSE["AAA"]})[days].to_csv(f"files/{code}.csv")
    Path("actions.csv").write_text(RENAME)
    prices = cvarport.load_prices(prices="files", actions="actions.csv")
    np.testing.assert_allclose(prices.close["AAA"], 0.8 * CLOSE["AAA"])
    np.testing.assert_allclose(prices.traded["AAA"], CLOSE["AAA"])


@pytest.mark.parametrize(
    ("ratio", "source", "message"),
    [
        ("renamed OLD", {}, "does not give a new code"),
        ("renamed to", {}, "renamed and the new code"),
        ("AAA", {}, "renamed and the new code"),
        ("renamed AAA", {"adjusted_tickers": ["AAA"]}, "only one of them has adjusted prices"),
    ],
)
def test_a_rename_that_cannot_be_followed_is_refused(ratio, source, message):
    with pytest.raises(DataError, match=message):
        load(f"OLD,{DAY},{ratio}", **source)


def test_a_saved_recipe_repeats_the_study(cli):
    load(f"{RENAME}\nOLD,{CLOSE.index[50]:%Y-%m-%d},drop")
    files = ("--prices", "prices.csv", "--volumes", "volumes.csv", "--actions", "actions.csv")
    assert cli("run", *files, "--models", "sample", "--out", "out").status == 0
    assert cli("run", "out/recipe.toml", "--out", "again", tables_only=True).status == 0
    assert table_bytes("again") == table_bytes("out")


@pytest.mark.parametrize("held", ["OLD,1000", "AAA,1000", "OLD,600\nAAA,400"])
def test_holdings_may_use_either_code_and_their_recipe_repeats(cli, held):
    load(f"{RENAME}\nOLD,{DAY},1:10", parted(CLOSE).assign(OLD=lambda close: close["OLD"] / 10))
    Path("held.csv").write_text(f"ticker,shares\n{held}\n")
    files = ("--prices", "prices.csv", "--actions", "actions.csv", "--holdings", "held.csv")
    assert cli("risk", *files, "--holdings-date", f"{CLOSE.index[290]:%Y-%m-%d}", "--out", "out").status == 0
    assert read_table("out", "risk")["value"][0] == pytest.approx(100 * CLOSE["AAA"].iloc[-1])
    assert cli("risk", "out/recipe.toml", "--out", "again", tables_only=True).status == 0
    assert table_bytes("again") == table_bytes("out")
