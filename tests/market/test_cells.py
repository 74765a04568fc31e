"""Whole blocks of text are cut into cells and numbers exactly as `csv` and `float` would do it one at a time."""

import csv
import io
import math
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cvarport import DataError, read_prices
from cvarport.market.files import bars, delimited
from cvarport.market.files.cells import Labels, Rows
from cvarport.market.files.limits import Tally
from cvarport.market.files.numbers import plain_numbers, read_number

PIECES = ["BHP", "1.5", ",", ",", ",", "\n", "\n", "\r\n", "\r", '"', '"a,b"', '""', " ", "é", "\xa0", "\0"]


def cells_of(texts):
    return Rows.of([(1, texts)]).cells


@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=20).map("".join), st.integers(1, 40))
def test_rows_are_those_of_the_csv_module(text, block):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "BLOCK_CHARACTERS", block)
        patch.setattr(delimited, "SAMPLE_LINES", 1)
        separator, blocks = delimited.read_delimited(io.StringIO(text, newline=""), Path("file"), Tally(1000))
        found = [(line, cells) for rows in blocks for line, cells in rows[rows.filled_widths > 0].listed()]
    expected = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    assert found == [(line, cells) for line, cells in enumerate(expected, 1) if "".join(cells).strip()]


@pytest.mark.parametrize("decimal", ".,")
def test_numbers_are_those_of_float_to_the_last_bit(decimal):
    rng = np.random.default_rng(0)
    figures = np.exp(rng.uniform(-3, 40, 3000)).tolist()
    # Halfway between two floats is where a second rounding would show.
    halves = [f"{Decimal(figure) + Decimal(math.ulp(figure)) / 2:.25f}" for figure in figures]
    texts = [half[:size] for half in halves for size in (3, 9, 16, 17, 18, 19, 20, 22)]
    values, worded = plain_numbers(cells_of([text.replace(".", decimal) for text in texts]), decimal)
    np.testing.assert_array_equal(values[~worded], np.array(list(map(float, texts)))[~worded])
    assert not worded[[len(text) <= 16 and float(text) < 1e15 for text in texts]].any()
    assert worded[[len(text) == 18 for text in texts]].mean() < 0.2


@given(st.lists(st.text("0123456789..,-e $", max_size=8), min_size=1, max_size=8), st.sampled_from(".,"))
def test_a_cell_is_either_read_rightly_or_left(texts, decimal):
    values, worded = plain_numbers(cells_of(texts), decimal)
    expected = [math.nan if left else read_number(text, decimal) for text, left in zip(texts, worded, strict=True)]
    np.testing.assert_array_equal(values, np.array(expected))


def test_an_ordinary_file_is_not_read_a_cell_at_a_time(monkeypatch):
    close = pd.DataFrame({"BHP": np.linspace(40, 50, 300)}, pd.bdate_range("2020-01-01", periods=300, name="Date"))
    close.assign(RIO=close["BHP"].round(2)).to_csv("prices.csv", lineterminator="\r\n", quoting=csv.QUOTE_NONNUMERIC)
    calls = []
    monkeypatch.setattr(bars, "read_number", lambda *cell: calls.append(cell) or read_number(*cell))
    monkeypatch.delattr(csv, "reader")
    assert read_prices("prices.csv").close["BHP"].tolist() == close["BHP"].tolist()
    assert len(calls) < 3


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
def test_long_first_lines_are_read_again_in_blocks(monkeypatch, encoding):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 8)
    Path("prices.csv").write_text("Date,BHP\n2024-01-15,40\n2024-01-16,41\n2024-01-17,42\n", encoding)
    assert read_prices("prices.csv").close["BHP"].tolist() == [40, 41, 42]


@given(st.lists(st.sampled_from(["BHP", "RIO", "BH\0", "Bé", "BH", ""]), max_size=6))
def test_labels_are_numbered_as_they_are_met(texts):
    labels = Labels(str)
    assert [labels.texts[number] for number in labels.numbers_of(cells_of(texts)).tolist()] == texts
    assert labels.texts == list(dict.fromkeys(texts))
