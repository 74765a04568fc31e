"""Columns that are not stocks, and the user's own word on what a heading means."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import make_market, read_table

import cvarport
from cvarport import DataError

CLOSE, VOLUME = make_market(400, 5)
CLOSE = CLOSE**1.5
CALM = pd.Series(0.7 * np.exp(np.random.default_rng(1).normal(0, 0.005, 400).cumsum()), CLOSE.index)
# It moves 21% a year, as an index does over years with a crash in them.
QUIET = 0.7 * (CALM / 0.7) ** 2.8
OTHER = make_market(400, 1, seed=9)[0]["AAA"]
QUICK = {"models": "sample", "max_risk_share": 1}


def bought(prices, volumes=None, **options):
    study = cvarport.compare(prices, volumes, **QUICK | options)
    return set(study.portfolio.weights.index), " ".join(study.prices.notes)


class TestNotStocks:
    @pytest.mark.parametrize(
        "name", ["XJO", "XAO", "^AXMJ", "^GSPC", "AS51 Index", "S&P/ASX 200", "GC=F", "BRENT_USD", "APZ4", "FXRTWI"]
    )
    def test_a_name_shows_it_even_in_a_list_of_stocks(self, name):
        CLOSE.assign(**{name: OTHER}).to_csv("prices.csv")
        for source in ({}, {"tickers": [*CLOSE, name]}):
            tickers, notes = bought(cvarport.load_prices(prices="prices.csv", **source))
            assert (tickers, f"not stocks: {name.upper()}." in notes) == (set(CLOSE), True)

    @pytest.mark.parametrize("name", ["XRO", "XRF", "IDX", "EUR", "GOLD", "Alpha Index Fund"])
    def test_a_stock_that_sounds_like_one_is_still_bought(self, name):
        assert name.upper() in bought(CLOSE.assign(**{name: OTHER}))[0]

    @pytest.mark.parametrize(("name", "volumes"), [("DEXUSAL", None), ("USD", None), ("MKT", VOLUME)])
    def test_calm_shows_it_with_a_second_sign_unless_it_is_listed(self, name, volumes):
        tickers, notes = bought(CLOSE.assign(**{name: CALM}), volumes)
        assert (tickers, "Inferred not to be stocks" in notes) == (set(CLOSE), True)
        CLOSE.assign(**{name: CALM}).to_csv("prices.csv")
        assert name in bought(cvarport.load_prices(prices="prices.csv", tickers=[*CLOSE, name]))[0]

    @pytest.mark.parametrize(
        "name", ["AORD", "AS30", "AS52", "ASA51", "XJOA", "XJOAI", ".SPX", "SP500", "Nikkei 225", "AXJO.INDX"]
    )
    def test_so_do_other_vendors_names_for_indices(self, name):
        assert bought(CLOSE.assign(**{name: OTHER}))[0] == set(CLOSE)

    @pytest.mark.parametrize(
        ("name", "column", "volumes"),
        [("MKT", 8000 * QUIET, None), ("SPX", 1000 * OTHER, None), ("SPX", OTHER, VOLUME), ("TWI", 90 * CALM, None)],
    )
    def test_a_level_or_a_well_known_code_shows_it_with_a_second_sign(self, name, column, volumes):
        close = CLOSE.assign(**{name: column})
        tickers, notes = bought(close, volumes)
        assert (tickers, f"volumes: {name}. To buy one" in notes) == (set(CLOSE), True)
        close.to_csv("prices.csv")
        assert name in bought(cvarport.load_prices(prices="prices.csv", tickers=[*CLOSE, name]))[0]
        assert name in cvarport.assess(close, volumes, holdings={name: 10}, models="sample").margins.tickers

    @pytest.mark.parametrize(
        "close",
        [
            CLOSE.assign(SPX=CLOSE["AAA"] * OTHER / 1000),
            CLOSE.assign(A200=90 * QUIET),
            100 * CLOSE.assign(BIG=90 * QUIET),
        ],
        ids=["a code", "calm", "cents"],
    )
    def test_one_sign_does_not(self, close):
        assert bought(close)[0] == set(close)

    @pytest.mark.parametrize("volumes", [None, VOLUME.assign(BOND=VOLUME["AAA"])])
    def test_a_calm_fund_is_bought(self, volumes):
        assert "BOND" in bought(CLOSE.assign(BOND=CALM), volumes)[0]

    def test_an_index_beside_the_stocks_changes_no_figure_and_may_still_be_held(self):
        days = CLOSE.index.delete(200)
        close = CLOSE.loc[days].join(OTHER.rename("XJO"), how="outer")
        with_it, without = (cvarport.compare(one, **QUICK).tables["weights"] for one in (close, CLOSE.loc[days]))
        pd.testing.assert_frame_equal(with_it, without)
        held = cvarport.assess(close, holdings={"XJO": 10, "AAA": 10}, models="sample").tables["risk"]
        assert held["value"][0] == pytest.approx(10 * (OTHER.iloc[-1] + CLOSE["AAA"].iloc[-1]))

    def test_a_central_banks_table_gives_its_rates_by_their_titles_and_no_stock(self):
        header = "F0 RATES\nTitle,A$1=GBP,Basket,Bank bills\nUnits,GBP,Index,Per cent\nSeries ID,FXRUKPS,ABC,DEF\n"
        table = pd.concat([CALM, OTHER, OTHER[::-1].set_axis(OTHER.index)], axis=1)
        Path("bank.csv").write_text(header + table.to_csv(header=False, date_format="%d-%b-%Y"))
        CLOSE.rename(columns={"EEE": "EEE.L"}).to_csv("prices.csv")
        study = cvarport.compare(cvarport.load_prices(prices=["prices.csv", "bank.csv"]), **QUICK)
        assert study.margins.tickers == ["AAA", "BBB", "CCC", "DDD", "EEE.L"]
        np.testing.assert_allclose(study.margins.by_date.price["EEE.L"], CLOSE["EEE"] / 100 / CALM)


@pytest.mark.parametrize(
    ("name", "table", "headings"),
    [
        ("rates.csv", pd.DataFrame({"pair": "AUDUSD", "mid": CALM}), ()),
        ("rates.csv", pd.DataFrame({"fix": 1 / CALM, "cross": "USD/AUD"}), ()),
        ("AUD_USD Historical Data.csv", CALM.to_frame("Price"), ()),
        ("aussie.csv", CALM.to_frame("Price"), "aussie=AUD/USD"),
        ("rates.csv", CALM.to_frame("DEXUSAL"), {"dexusal": "AUD/USD"}),
        ("rates.csv", CALM.to_frame("FX=1"), ["FX=1=AUDUSD=X"]),
        ("rates.csv", pd.DataFrame({"USD": 1.1, "AUD": 1.1 / CALM}), ["USD=EUR/USD", "AUD=EUR/AUD"]),
    ],
)
def test_a_rate_in_any_layout(name, table, headings):
    table.to_csv(name)
    CLOSE.rename(columns={"EEE": "EEE.US"}).to_csv("prices.csv")
    prices = cvarport.load_prices(prices=["prices.csv", name], headings=headings)
    np.testing.assert_allclose(prices.rate_of("USD"), 1 / CALM)


def test_one_option_renames_the_headings_of_every_file(cli):
    long = CLOSE.stack().rename_axis(["Tag", "Papier"]).to_frame("Schluss, amtlich").assign(Price=1.0)
    long.to_csv("prices.csv", sep=";")
    Path("book.csv").write_text("Depot\nPapier,Bestand,Units\nAAA,100,7\nBBB,200,8\n")
    Path("list.csv").write_text("Zweig,Papier\nGold,AAA\nGold,BBB\nCoal,CCC\n")
    Path("index.csv").write_text("Papier,Anteil\nAAA,25%\nCCC,75%\n")
    Path("hopes.csv").write_text("Papier,Ziel\nAAA,5%\nBBB,7%\nCCC,9%\n")
    files = ["--prices", "prices.csv", "--holdings", "book.csv", "--universe", "list.csv", "--benchmark", "index.csv"]
    headings = ["papier=ticker", "Schluss, amtlich=close", "Bestand=shares", "Zweig=group", "Anteil=weight"]
    more = ["--expected-returns", "hopes.csv", "--models", "sample", "--out", "out"]
    result = cli("risk", *files, *more, "--headings", *headings, "Ziel=expected return", "Kurs=price")
    assert result.status == 0, result.err
    table = read_table("out", "positions").set_index("ticker")
    assert table["value"].tolist() == pytest.approx([100 * CLOSE["AAA"].iloc[-1], 200 * CLOSE["BBB"].iloc[-1], 0])
    assert table["benchmark_weight"].tolist() == [0.25, 0, 0.75]
    assert pd.read_csv("out/universe.csv")["group"].tolist() == ["Gold", "Gold", "Coal"]
    assert "--headings Kurs=price: no file" in result.err
    assert cli("risk", "out/recipe.toml", "--out", "again", tables_only=True).status == 0


def test_a_holding_with_the_name_of_a_renamed_rate_keeps_it():
    Path("book.csv").write_text("Papier,Shares\nUSD,100\n")
    statement = cvarport.read_statement("book.csv", headings=["USD=EUR/USD", "Papier=ticker"])
    assert statement.positions["shares"].to_dict() == {"USD": 100}


@pytest.mark.parametrize(
    ("read", "text", "found"),
    [
        (cvarport.read_statement, "Papier,Firma,Bestand\nAAA,Alpha Ltd,100", "Papier, Firma, Bestand"),
        (cvarport.read_statement, "Ticker,Bestand\nAAA,100", "Ticker, Bestand"),
        (cvarport.read_statement, "Ticker,Amount\nAAA,100", "Ticker, Amount"),
        (cvarport.read_expected_returns, "Ticker,Ziel\nAAA,5%", "Ticker, Ziel"),
        (cvarport.read_prices, "Date,Ticker,Schluss\n2024-01-02,AAA,5\n2024-01-03,AAA,6", "Date, Ticker, Schluss"),
        (cvarport.read_prices, "Ticker,Close\nAAA,5\nBBB,6", "Ticker, Close"),
    ],
)
def test_a_refused_layout_shows_its_headings_and_the_way_in(read, text, found):
    Path("file.csv").write_text(text)
    with pytest.raises(DataError, match=f"headings found are: {found}. .*--headings"):
        read("file.csv")


def test_a_missing_rate_names_the_columns_that_may_be_it():
    with pytest.raises(DataError, match="columns DEXUSAL are not known as rates.*--headings"):
        cvarport.compare(CLOSE.rename(columns={"EEE": "EEE.US"}).assign(DEXUSAL=CALM), **QUICK)


def test_a_column_of_identifiers_is_of_tickers_only_if_they_look_it():
    Path("book.csv").write_text("Type,SecurityIdentifier,UnitsHeld,Value\nCash,n/a,n/a,900\nEquity,AAA AU,10,50\n")
    statement = cvarport.read_statement("book.csv")
    assert (statement.positions["shares"].to_dict(), statement.cash) == ({"AAA": 10}, 900)
    Path("book.csv").write_text("Security ID,Description,Quantity\nAU000000AAA1,Alpha Ltd,10\n")
    with pytest.raises(DataError, match="--headings"):
        cvarport.read_statement("book.csv")


def test_a_benchmark_names_a_member_that_it_gives_no_size():
    Path("index.csv").write_text("Ticker,Market Cap\nAAA,6e9\nBBB,4e9\nCCC,--\n")
    study = cvarport.assess(CLOSE, holdings={"AAA": 1}, benchmark="index.csv", models="sample")
    assert study.given.benchmark.to_dict() == {"AAA": 0.6, "BBB": 0.4}
    assert "gives no size: CCC" in " ".join(cvarport.summary(study).split())


def test_a_file_of_volumes_adds_to_those_beside_the_prices():
    CLOSE[["AAA", "BBB"]].to_csv("wide.csv")
    VOLUME[["AAA", "BBB", "DDD"]].to_csv("volumes.csv")
    for ticker, factor in (("CCC", 1), ("DDD", 2)):
        pd.DataFrame({"Close": CLOSE[ticker], "Volume": factor * VOLUME[ticker]}).to_csv(f"{ticker}.csv")
    prices = cvarport.read_prices(["wide.csv", "CCC.csv", "DDD.csv"], "volumes.csv")
    np.testing.assert_array_equal(prices.volume, VOLUME.iloc[:, :4])
    assert prices.notes == ()
