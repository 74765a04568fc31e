from pathlib import Path

import pandas as pd
import pytest
from fund_exports import FUND_WITH_CASH, FUND_WITH_FOOTER

from cvarport import DataError
from cvarport.market.files.lists.action_files import read_actions
from cvarport.market.tickers import normalise_ticker
from cvarport.market.universes import load_universe


def saved(text):
    Path("list.csv").write_text(text, encoding="utf-8")
    return Path("list.csv")


@pytest.mark.parametrize("spelling", ["bhp", "BHP.AX", "ASX:BHP", " bhp.ax ", "BHP AU Equity", "BHP:ASX"])
def test_one_name_for_a_stock(spelling):
    assert normalise_ticker(spelling) == "BHP"


@pytest.mark.parametrize(
    "text",
    [
        "BHP\nNAN\n360\nASX\n",
        "bhp, nan, 360, asx",
        "BHP NAN\n360 ASX",
        "My mining list\n\nBHP.AX\nNAN.AX\n# sold\n360.AX\nASX.AX\nBHP\n",
        "Ticker\nBHP\nNAN\n360\nASX\n",
        "Watchlist\nCompany name;ASX code\nBHP Group;BHP\nNanosonics;NAN\nLife360;360\nASX;ASX\n;\n",
        "BHP,BHP Group\nNAN,Nanosonics\n360,Life360\nASX,ASX Limited\n",
    ],
)
def test_universe_files(text):
    assert load_universe(str(saved(text))).tickers == ("BHP", "NAN", "360", "ASX")


def test_names_and_groups_from_a_workbook():
    table = {"Commodity": ["Iron\xa0ore", "iron ore"], "Code": ["FMG", 360], "Company": ["Fortescue, Ltd", None]}
    pd.DataFrame(table).to_excel("u.xlsx", index=False, startrow=2)
    universe = load_universe("u.xlsx")
    assert universe.names == {"FMG": "Fortescue, Ltd"}
    assert universe.groups == {"FMG": "Iron ore", "360": "Iron ore"}


def test_built_in_universes():
    mining, paper = load_universe("asx_mining"), load_universe("asx_mining_2013")
    assert (len(mining.tickers), len(paper.tickers)) == (24, 20)
    assert set(mining.names) == set(mining.groups) == set(mining.tickers)
    with pytest.raises(DataError, match="Did you mean asx_mining?"):
        load_universe("asx_minig")


@pytest.mark.parametrize("word", ["RIC", "ASX", "DAY", "VOL", "LOW", "EUR", "TIC"])
@pytest.mark.parametrize("place", range(3))
@pytest.mark.parametrize("row", ["{}\n", "{},", "{},Some Company\n", "{},Some Company,Commodity\n"])
def test_a_stock_is_not_taken_for_a_heading(word, place, row):
    tickers = ["BHP", "RIO"]
    tickers.insert(place, word)
    assert load_universe(str(saved("".join(map(row.format, tickers))))).tickers == tuple(tickers)


@pytest.mark.parametrize(
    "text",
    [
        "NAME\nAAA\nRIC\n",
        "CODE\nAAA\nRIC\n",
        "Company\nAAA\nRIC\n",
        "RIC\nAAA.AX\nRIC.AX\n",
        "RIC,Name\nAAA,Alpha\nRIC,Ridley\n",
        "Ticker\nAAA\nRIC\nSource: a vendor\n",
        "#,Code,Type\n1,AAA,Stock\n2,RIC,Stock\n",
        "Code,Market,Type,Sector\nAAA,ASX,Stock,Commodity\nRIC,ASX,Stock,Commodity\n",
        "Company,Market,Code\nAlpha Mining Ltd,ASX,AAA\nRidley Corporation,ASX,RIC\nAll figures are as at today.\n",
    ],
)
def test_a_heading_is_not_taken_for_a_stock(text):
    assert load_universe(str(saved(text))).tickers == ("AAA", "RIC")


def test_name_further_down_a_list_is_a_stock():
    assert load_universe(str(saved("AAA\nNAME\nCODE\nBBB\n"))).tickers == ("AAA", "NAME", "CODE", "BBB")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_names_and_groups_survive_any_ordinary_save(encoding):
    text = "market,gics_sector_name,code,name\nASX,Materials,ASX:AAA,Société – Alpha™®\nASX,Energy,ASX:BBB,Bravo’s\n"
    Path("list.csv").write_text(text, encoding=encoding)
    universe = load_universe("list.csv")
    assert universe.names == {"AAA": "Société – Alpha™®", "BBB": "Bravo’s"}
    assert universe.groups == {"AAA": "Materials", "BBB": "Energy"}


@pytest.mark.parametrize(
    ("text", "named"),
    [(FUND_WITH_CASH, ["AUD CASH", "EUR CASH", "XPH5"]), (FUND_WITH_FOOTER, ["XPH5", "AUD", "Figures"])],
)
def test_a_funds_other_rows_are_left_out_and_named(text, named):
    universe = load_universe(str(saved(text)))
    assert universe.tickers == ("AAA", "BBB")
    assert all(words in universe.notes[0] for words in named)


@pytest.mark.parametrize(
    "text",
    [
        "ticker,date,ratio\nFMG,2007-12-19,10\nPDN,2024-04-22,0.1\nWEC,2022-02-09,keep\n",
        "fmg.ax,19/12/2007,10:1\npdn.ax,22/04/2024,1-for-10\nwec.ax,9/2/2022,Keep\n",
        "Corporate actions\nAction;Ex date;Code\n10;19.12.2007;FMG\n0,1;22.04.2024;PDN\nKEEP;09.02.2022;WEC\n",
    ],
)
def test_action_files(text):
    actions = [(action.ticker, f"{action.date:%Y-%m-%d}", action.ratio) for action in read_actions(saved(text))]
    assert actions == [("FMG", "2007-12-19", 10), ("PDN", "2024-04-22", 0.1), ("WEC", "2022-02-09", "keep")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("FMG,2007-12-19,-2\n", "row 1: '-2' is not a ratio"),
        ("FMG,2007-12-19,1:0\n", "is not a ratio"),
        ("FMG,soon,2\n", "'soon' is not a date"),
        ("FMG,01/02/2007,2\n", "--date-order"),
        ("ticker,date\nFMG,2007-12-19\n", "no column headed ratio"),
        ("FMG,2007-12-19,2\nFMG,2007-12-19,keep\n", "row 2: FMG already has a different action"),
    ],
)
def test_bad_action_files(text, message):
    with pytest.raises(DataError, match=message):
        read_actions(saved(text))
