"""pandas gives the cells and numbers that `csv` and `read_number` would, one at a time."""

import csv
import gzip
import io
import math
from decimal import Decimal
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cvarport import DataError, read_prices
from cvarport.market.files.cells.numbers import read_number
from cvarport.market.files.prices import bars, columns
from cvarport.market.files.prices.columns import Columns, texts_in
from cvarport.market.files.prices.numbering import Labels
from cvarport.market.files.text import delimited, formats
from cvarport.market.files.text.limits import Tally
from cvarport.market.files.text.rows import Rows, joined

PIECES = ["BHP", "1.5", ",", ",", ",", "\n", "\n", "\r\n", "\r", '"', '"a,b"', '""', " ", "é", "\xa0"]
NUMBER_PIECES = [*"0123456789..,-+e dD_x$\0", "inf", "nan", "NA", "null", "True", "e99", "e-99", "1" * 20]


def rows_of(table):
    return Rows.starting_at(1, list(map(joined, table)))


def figures_of(texts, decimal):
    block = Columns.of(rows_of([["day", text] for text in texts]), {0: Labels(str)}, [1], decimal)
    return block.numbers[:, 0], block.unread[:, 0]


@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=20).map("".join), st.integers(1, 40))
def test_rows_are_those_of_the_csv_module(text, block):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "BLOCK_CHARACTERS", block)
        patch.setattr(delimited, "SAMPLE_LINES", 1)
        separator, blocks = delimited.read_delimited(io.StringIO(text, newline=""), Path("file"), Tally(1000))
        found = [(line, cells) for rows in blocks for line, cells in rows[rows.are_filled()].listed()]
    expected = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    assert found == [(line, cells) for line, cells in enumerate(expected, 1) if "".join(cells).strip()]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=9), min_size=1, max_size=9), st.sets(st.integers(0, 12)))
def test_ragged_rows_are_padded_with_empty_cells(table, others):
    wanted = [*others, 3]
    expected = [[(row + [""] * 13)[column] for column in wanted] for row in table]
    assert texts_in(rows_of(table), wanted).tolist() == expected


def test_a_separator_of_our_own_in_a_file_makes_no_cell_or_row():
    Path("prices.csv").write_text("Date,Note,Close\n2024-01-15,a\x1f7,40\n2024-01-16,b\x1e8,41\n")
    assert read_prices("prices.csv").close.to_numpy().tolist() == [[40], [41]]


@pytest.mark.parametrize("decimal", ".,")
def test_numbers_are_those_of_float_to_the_last_bit(decimal):
    figures = np.exp(np.random.default_rng(0).uniform(-20, 40, 3000)).tolist()
    # Halfway between two floats is where a second rounding would show.
    halves = [f"{Decimal(figure) + Decimal(math.ulp(figure)) / 2:.25f}" for figure in figures]
    texts = [*map(repr, figures), *(half[:size] for half in halves for size in (3, 9, 16, 17, 18, 19, 20, 22))]
    values, unread = figures_of([text.replace(".", decimal) for text in texts], decimal)
    assert not unread.any()
    assert values.tolist() == list(map(float, texts))


@settings(max_examples=300)
@given(
    st.lists(st.lists(st.sampled_from(NUMBER_PIECES), max_size=4).map("".join), min_size=1, max_size=2),
    st.sampled_from(".,"),
)
def test_a_cell_is_either_read_rightly_or_left(texts, decimal):
    values, unread = figures_of(texts, decimal)
    expected = [read_number(text, decimal) for text in compress(texts, ~unread)]
    assert None not in expected
    np.testing.assert_array_equal(values[~unread], expected)


@pytest.mark.parametrize("cell", ["True", "inf", "4\x001"])
def test_what_only_pandas_would_take_for_a_number_is_refused(cell):
    Path("prices.csv").write_text(f"# {'title ' * 40}\nDate,Code,Close\n2024-01-15,BHP,{cell}\n2024-01-16,BHP,\n")
    with pytest.raises(DataError, match="row 3: .* for BHP is not a number"):
        read_prices("prices.csv")


def test_an_ordinary_file_is_not_read_a_cell_at_a_time(monkeypatch):
    close = pd.DataFrame({"BHP": np.linspace(40, 50, 300)}, pd.bdate_range("2020-01-01", periods=300, name="Date"))
    close.assign(RIO=close["BHP"].round(2)).to_csv("prices.csv", lineterminator="\r\n", quoting=csv.QUOTE_NONNUMERIC)
    calls = []
    monkeypatch.setattr(bars, "read_number", lambda *cell: calls.append(cell) or read_number(*cell))
    assert read_prices("prices.csv").close["BHP"].tolist() == close["BHP"].tolist()
    assert not calls


def test_each_file_of_a_folder_is_judged_by_its_own_rows(tmp_path):
    files = {
        "1.csv": "BHP,20240115,40,43,39,41,900\nRIO,20240115,90,93,89,91,800\n",
        "2.csv": "BHP,20240116,41,42,44,40,900\nRIO,20240116,91,92,94,90,800\n",
        "3.csv": "Date;RIO;BHP\n17/01/2024;93,5;43,5\n",
        "4.csv": "Date,Code,Close\n01/18/2024,bhp.ax,44\n",
    }
    (folder := tmp_path / "days").mkdir()
    for name, text in files.items():
        (folder / name).write_text(text)
    close = read_prices(folder).close
    assert list(close.index) == list(pd.bdate_range("2024-01-15", periods=4))
    np.testing.assert_array_equal(close, [[41, 91], [42, 92], [43.5, 93.5], [44, np.nan]])
    (folder / "5.csv").write_text("BHP,20240119,40,430,3,4100,900\nRIO,20240119,90,9,890,1,800\n")
    with pytest.raises(DataError, match="5.csv has no headings"):
        read_prices(folder)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_first_lines_are_read_again_in_blocks(monkeypatch, encoding):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 8)
    Path("prices.csv").write_text("Date,BHP\n2024-01-15,40\n2024-01-16,41\n2024-01-17,42\n", encoding)
    assert read_prices("prices.csv").close["BHP"].tolist() == [40, 41, 42]


@pytest.mark.parametrize("held", [10, 10_000])
def test_a_packed_file_is_read_whether_or_not_it_is_held(monkeypatch, held):
    monkeypatch.setattr(formats, "HELD_BYTES", held)
    Path("prices.csv.gz").write_bytes(gzip.compress(b"Date,BHP\n2024-01-15,40\n2024-01-16,41\n"))
    assert read_prices("prices.csv.gz").close["BHP"].tolist() == [40, 41]


@pytest.mark.parametrize("threshold", [0, 1000], ids=["types", "converters"])
def test_labels_are_taken_as_written(monkeypatch, threshold):
    monkeypatch.setattr(columns, "_LABELS_PER_TYPED_COLUMN", threshold)
    for texts in (["NA", "", "null", "NA", "Bé"], ["360", "007", "1e3"]):
        labels = Labels(str)
        block = Columns.of(rows_of([[text, "NA"] for text in texts]), {0: labels}, [1], ".")
        assert [labels.texts[number] for number in block.labels[0]] == texts
        assert np.isnan(block.numbers).all()


def test_a_remark_in_the_column_of_tickers_is_no_stock():
    Path("long.csv").write_text("Code,Date,Close\nBHP,2024-01-15,40\nCode,Date,Close\nRIO,2024-01-15,90\nTotal,,\n")
    assert read_prices("long.csv").close.to_dict("list") == {"BHP": [40], "RIO": [90]}
