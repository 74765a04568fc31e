"""Each size limit, lowered where reaching it would be slow, and the damaged files that once crashed a reader."""

import gzip
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from cvarport import DataError, read_holdings, read_prices
from cvarport.cli.recipes import with_recipe
from cvarport.market.universes import load_universe

TOP = "Date,BHP,RIO\n2024-01-15,40,90\n2024-01-16,41,91\n"
CLOSE = pd.DataFrame(
    {"BHP": [40.0, 41, 42], "RIO": [90.0, 91, 92]}, pd.bdate_range("2024-01-15", periods=3, name="Date")
)
READERS = [read_prices, read_holdings, load_universe]


@pytest.fixture
def lower(monkeypatch):
    return lambda limit, value: monkeypatch.setattr(f"cvarport.market.files.{limit}", value)


def packed(text, name="file.csv.gz"):
    Path(name).write_bytes(gzip.compress(text.encode()))
    return name


def workbook(cells):
    book = openpyxl.Workbook()
    for place, value in cells.items():
        book.active[place] = value
    book.save("book.xlsx")
    return "book.xlsx"


ANY_FILE = {
    "blank rows": ("text.limits.MAX_BLANK_ROWS", "\n" * 102),
    "blank cells": ("text.limits.MAX_BLANK_CELLS", ",,,,,\n" * 20),
    "columns": ("text.limits.MAX_COLUMNS", "x" + "," * 100),
    "characters in a cell": ("text.limits.MAX_CELL", "x" * 1001),
    "characters in cells longer": ("text.limits.MAX_LONG_TEXT", "x" * 1001),
    "characters": ("text.delimited.MAX_LINE", '"\n",' * 30),
}


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("what", ANY_FILE)
def test_limits_of_any_file(lower, reader, what):
    limit, text = ANY_FILE[what]
    lower(limit, 100)
    with pytest.raises(DataError, match=f"past the limit of 100 {what}"):
        reader(packed(TOP + text))


@pytest.mark.parametrize(
    ("limit", "text", "what"),
    [
        ("prices.bars.MAX_REPEATS", "2024-01-15,40,90\n" * 60, "repeats"),
        ("prices.data_rows.MAX_UNDATED_ROWS", "remark\n" * 101, "rows with no date"),
        ("prices.data_rows.MAX_UNDATED_CELLS", "remark\n" * 40, "cells in rows with no date"),
        ("text.limits.MAX_BLANK_CELLS", "2024-01-15,40,90" + "," * 101, "blank cells"),
    ],
    ids=["repeats", "undated rows", "undated cells", "commas"],
)
def test_limits_of_price_files(lower, limit, text, what):
    lower(limit, 100)
    days = "".join(f"{day:%Y-%m-%d},40,90\n" for day in pd.bdate_range("2024-02-01", periods=5))
    lower("text.sheets.HEAD_ROWS", 5)
    with pytest.raises(DataError, match=f"past the limit of 100 {what}"):
        read_prices(packed(TOP + days + text))


def test_double_spacing_and_a_table_pasted_twice_count_for_nothing(lower):
    lower("text.limits.MAX_BLANK_ROWS", 0)
    lower("prices.bars.MAX_REPEATS", 0)
    assert read_prices(packed(TOP.replace("\n", "\n\n") * 2)).close.shape == (2, 2)


@pytest.mark.parametrize(("limit", "value"), [("text.formats.MAX_BYTES", 3000), ("prices.bars.MAX_CELLS", 6)])
def test_files_share_their_limits_when_unpacked(lower, limit, value):
    lower(limit, value)
    files = [packed(TOP + "# remark" * 250, f"{name}.csv.gz") for name in "ab"]
    assert read_prices(files[0]).close.shape == (2, 2)
    with pytest.raises(DataError, match="b.csv.gz.* past the limit"):
        read_prices(files)


@pytest.mark.parametrize(
    ("limit", "text", "what"),
    [
        ("MAX_RECORDS", "BHP\n" * 101, "100 rows"),
        ("MAX_RECORDS", "BHP RIO FMG\n" * 40, "100 tickers"),
        ("MAX_TABLE_CELLS", "BHP" + "," * 20 + "\nRIO" * 5, "100 cells"),
        ("MAX_TABLES", "Ticker,Name\nBHP,Big\n" * 101, "100 tables"),
        ("MAX_TABLE_BYTES", "BHP\n" * 26, "MB, unpacked"),
    ],
    ids=["rows", "tickers", "cells", "tables", "bytes"],
)
def test_limits_of_other_files(lower, limit, text, what):
    lower(f"lists.tables.{limit}", 100)
    with pytest.raises(DataError, match=f"past the limit of .*{what}"):
        load_universe(packed(text))


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("stray", ["Z1048576", "XFD1048576"])
def test_a_stray_cell_is_found_before_the_sheet_is_loaded(reader, stray):
    with pytest.raises(DataError, match="past the limit.*stray cell"):
        reader(workbook({"A1": "Date", stray: "x"}))


def test_a_stray_cell_is_found_across_blocks(lower):
    lower("text.workbook_size._BLOCK_BYTES", 64)
    for padding in range(1, 65, 4):
        with pytest.raises(DataError, match="row 1,048,576 and column 26"):
            read_prices(workbook({"A1": "=" + "1" * padding, "Z1048576": "x"}))


def test_a_far_cell_with_only_a_format_is_harmless_and_rows_keep_their_numbers():
    book = openpyxl.load_workbook(workbook({"C3": "Ticker", "D3": "Shares", "C4": "BHP", "D4": "many"}))
    book.active["XFD1048576"].number_format = "0.00"
    book.save("book.xlsx")
    with pytest.raises(DataError, match="row 4: 'many' for BHP"):
        read_holdings("book.xlsx")


def test_parquet_is_read_in_batches_up_to_its_limit(lower):
    long = CLOSE.rename_axis(columns="Ticker").stack().to_frame("Close")
    long.to_parquet("long.parquet")
    lower("text.parquet.CELLS_A_BATCH", 30)
    assert read_prices("long.parquet").close.to_numpy().tolist() == CLOSE.to_numpy().tolist()
    lower("text.parquet.MAX_CELLS", 17)
    with pytest.raises(DataError, match="past the limit of 17 cells"):
        read_prices("long.parquet")


def test_parquet_with_lists_or_a_damaged_description():
    CLOSE.assign(Trades=[[1], [2], [3]]).to_parquet("lists.parquet")
    with pytest.raises(DataError, match="lists in its column Trades"):
        read_prices("lists.parquet")
    table = pytest.importorskip("pyarrow").table({"Ticker": ["BHP"]}, metadata={"pandas": "{"})
    pytest.importorskip("pyarrow.parquet").write_table(table, "damaged.parquet")
    with pytest.raises(DataError, match="damaged"):
        load_universe("damaged.parquet")


def test_a_workbook_from_an_unknown_version_of_zip():
    content = bytearray(Path(workbook({"A1": "BHP"})).read_bytes())
    content[content.index(b"PK\x01\x02") + 6] = 99
    Path("book.xlsx").write_bytes(content)
    with pytest.raises(DataError, match="cannot be unpacked"):
        load_universe("book.xlsx")


@pytest.mark.parametrize("number", ["1e308", "1e-320"])
def test_numbers_that_would_overflow(number):
    with pytest.raises(DataError, match="not a number"):
        read_prices(packed(f"{TOP}2024-01-17,{number},92"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#" * (10 * 2**20 + 1), "limit of 10 MB"),
        ("a." * 60 + "a = 1", "limit of 50 levels"),
        ("models = " + "[" * 60 + "]" * 60, "limit of 50 levels"),
        ("models = " + "[" * 5000, "limit of 50 levels"),
        ("max_weight = " + "1" * 400, "limit of 100 digits"),
        ("max_weight = " + "1" * 5000, "digits"),
        ('prices = "a\\u0000"', "null character"),
        ("own_models = 5", "list of names"),
    ],
    ids=["size", "dots", "lists", "endless lists", "digits", "endless digits", "null", "own models"],
)
def test_recipes(text, message):
    Path("recipe.toml").write_text(text)
    with pytest.raises(DataError, match=message):
        with_recipe("run", "recipe.toml", {})


def test_a_stray_full_stop_does_not_make_a_second_stock():
    text = "Date,Ticker,Close\n2024-01-15,{},40\n2024-01-16,BHP.,41\n"
    with pytest.raises(DataError, match="'BHP.' looks like BHP"):
        read_prices(packed(text.format("BHP")))
    assert list(read_prices(packed(text.format("BHP."))).close) == ["BHP."]


@pytest.mark.parametrize("code", ["A:BHPX", "BHP"])
def test_datastream_volumes_are_ignored_with_a_note(code):
    prices = read_prices(packed(TOP.replace("BHP,RIO", f"{code}(P),{code}(VO)")))
    assert list(prices.close) == ["BHP"]
    assert f"ignored {code}(VO)" in prices.notes[0]
    assert list(read_prices(packed(TOP.replace("BHP,RIO", "BHP Close,BHP Volume"))).volume["BHP"]) == [90, 91]
