"""Orders are counted at traded prices, in the right currency, from the shares really held."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import make_market, read_table, table_bytes

import cvarport
from cvarport import DataError, Prices
from cvarport.market.actions import Action

CLOSE, VOLUME = make_market(400, 4)
EVENT = CLOSE.index[370]
RUN = ("run", "--models", "c_vine", "--out", "out")


def words(study):
    return " ".join(cvarport.summary(study).split())


def test_orders_and_liquidity_use_the_traded_close_which_is_saved_with_the_study(cli):
    Path("files").mkdir()
    for ticker in CLOSE:
        table = {"Close": CLOSE[ticker], "Adj Close": 0.6 * CLOSE[ticker], "Volume": VOLUME[ticker]}
        pd.DataFrame(table).to_csv(f"files/{ticker}.csv")
    result = cli(*RUN, "--prices", "files", "--cash", 1e7, "--max-adv", 0.65, "--max-risk-share", 1)
    plain = cvarport.compare(CLOSE, VOLUME, models="c_vine", cash=1e7, max_adv=0.65, max_risk_share=1).tables["trades"]
    np.testing.assert_allclose(
        read_table("out", "trades")[["price", "shares_traded"]], plain[["price", "shares_traded"]]
    )
    assert "Only adjusted" not in result.out
    assert cli("run", "out/recipe.toml", "--out", "again", tables_only=True).status == 0
    assert table_bytes("again") == table_bytes("out")


def test_orders_at_adjusted_or_old_prices_say_so():
    close = CLOSE.copy()
    close.iloc[-2:, 1] = np.nan
    close.iloc[-1, 2] = close.iloc[-2, 2]
    said = words(cvarport.compare(Prices.from_frames(close, adjusted=True), models="c_vine", cash=1e5))
    assert "Only adjusted prices are known for AAA, BBB" in said
    assert f"Check them first: BBB ({close.index[-3]:%Y-%m-%d})." in said
    assert "Price date" in said


def test_pence_are_converted_and_never_shown_as_dollars(cli):
    (100 * CLOSE).add_suffix(".L").to_csv("prices.csv")
    result = cli(*RUN, "--prices", "prices.csv", "--cash", 1e5)
    np.testing.assert_allclose(read_table("out", "trades").sort_values("ticker")["price"], CLOSE.iloc[-1])
    assert "GBP 100,000" in result.out
    assert "$" not in result.out
    assert cli("run", "out/recipe.toml", "--out", "again", tables_only=True).status == 0
    assert table_bytes("again") == table_bytes("out")


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("Code,Units\nAAA,{a}\nBBB,{b}\n", ("--cash", 1000)),
        ("Code,Units,Market Value\nAAA,{a},6000\nBBB,{b},3000\nCASH,,1000\n", ()),
        ('Code,Holding (AUD)\nAAA,"$6,000"\nBBB,"$3,000"\n', ("--cash", 1000)),
        ("ticker,weight\nAAA,60%\nBBB,30%\nCash,10%\n", ("--portfolio-value", 10_000)),
    ],
)
def test_shares_dollars_and_weights_are_one_book(cli, text, flags):
    CLOSE.to_csv("prices.csv")
    shares = (pd.Series({"AAA": 6000, "BBB": 3000}) / CLOSE.iloc[-1]).dropna().round()
    Path("held.csv").write_text(text.format(a=int(shares["AAA"]), b=int(shares["BBB"])))
    assert cli(*RUN, "--prices", "prices.csv", "--holdings", "held.csv", *flags).status == 0
    assert (
        read_table("out", "trades").query("shares_now > 0").set_index("ticker")["shares_now"].to_dict()
        == shares.to_dict()
    )
    assert read_table("out", "trade_summary")["cash"][0] == pytest.approx(1000)
    assert cli("run", "out/recipe.toml", "--out", "again", tables_only=True).status == 0
    assert table_bytes("again") == table_bytes("out")


@pytest.fixture
def consolidated():
    """AAA's shares became a tenth as many on `EVENT`."""
    close, volume = CLOSE.copy(), VOLUME.copy()
    close.iloc[:370, 0] /= 10
    volume.iloc[:370, 0] *= 10
    return Prices.from_frames(close, volume)


def shares_now(prices, text="Code,Units\nAAA,50005\nBBB,100\n", **settings):
    Path("held.csv").write_text(text)
    study = cvarport.compare(prices, holdings=cvarport.read_holdings("held.csv"), models="c_vine", **settings)
    return study.tables["trades"].set_index("ticker")["shares_now"]["AAA"]


def test_holdings_that_may_be_older_than_a_consolidation_need_a_ruling(consolidated):
    with pytest.raises(DataError, match=f"AAA may have had a consolidation on {EVENT:%Y-%m-%d}.*--holdings-date"):
        shares_now(consolidated)
    assert shares_now(consolidated, holdings_date=EVENT) == 50_005
    with pytest.raises(DataError, match=f"from before it.*AAA,{EVENT:%Y-%m-%d},RATIO"):
        shares_now(consolidated, holdings_date="2024-01-31")
    ruled = replace(consolidated, actions=(Action("AAA", EVENT, 0.1),))
    assert shares_now(ruled, holdings_date="2024-01-31") == 5000


def test_a_statements_own_price_or_date_shows_which_side_it_is_on(consolidated):
    ruled, last = replace(consolidated, actions=(Action("AAA", EVENT, 0.1),)), CLOSE["AAA"].iloc[-1]
    assert shares_now(consolidated, f"Code,Units,Price\nAAA,5000,{1.1 * last:.3f}\n") == 5000
    assert shares_now(ruled, f"Code,Units,Price\nAAA,50000,{0.11 * last:.3f}\n") == 5000
    assert shares_now(consolidated, "Date,Code,Units\n2024-06-27,AAA,5000\n") == 5000
    with pytest.raises(DataError, match="Check the ticker and the unit"):
        shares_now(Prices.from_frames(CLOSE), f"Code,Units,Price\nAAA,5000,{100 * last:.3f}\n")


def test_a_split_that_adjusted_prices_hide_is_still_asked_about_and_its_ruling_repeats(cli):
    prices = replace(Prices.from_frames(CLOSE, VOLUME, adjusted=True), splits=(Action("AAA", EVENT, 0.1),))
    with pytest.raises(DataError, match="AAA had a consolidation"):
        shares_now(prices)
    study = cvarport.compare(prices, holdings={"AAA": 50_000}, holdings_date="2024-01-31", models="c_vine")
    assert "count as 5,000" in words(study)
    cvarport.save(study, "out")
    assert cli("run", "out/recipe.toml", "--out", "again", tables_only=True).status == 0
    assert table_bytes("again") == table_bytes("out")


def test_a_deferred_settlement_code_joins_its_stock(consolidated):
    def parted(table):
        deferred = table.index.isin(CLOSE.index[370:377])
        return table.assign(AAADA=table["AAA"].where(deferred), AAA=table["AAA"].mask(deferred))

    whole = cvarport.compare(consolidated, holdings={"AAA": 500}, holdings_date=EVENT, models="c_vine")
    joined = cvarport.compare(
        parted(consolidated.close), parted(consolidated.volume), holdings={"AAADA": 500}, models="c_vine"
    )
    for name in ("trades", "weights", "data_quality"):
        pd.testing.assert_frame_equal(joined.tables[name], whole.tables[name])


def test_amounts_in_another_currency_are_not_taken_for_dollars(cli):
    CLOSE.to_csv("close.csv")
    Path("held.csv").write_text("ticker,value,currency\nAAA,5000,USD\nBBB,7000,USD\n")
    result = cli(*RUN, "--prices", "close.csv", "--holdings", "held.csv")
    assert result.status == 2
    assert "in USD, but the prices are in AUD" in result.err
