"""Whatever a file holds, reading it gives a result or a DataError.

For a longer search, from a fresh seed: CVARPORT_FUZZ_EXAMPLES=5000 pytest tests/market/test_fuzzed_files.py
"""

import csv
import datetime as dt
import gzip
import io
import os
import zipfile
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path

import pandas as pd
import pytest
import tomli_w
import xlsxwriter
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cvarport import DataError, Prices, read_expected_returns, read_holdings, read_prices
from cvarport.cli.commands import options_of
from cvarport.cli.recipes import with_recipe
from cvarport.market.files.lists.action_files import read_actions
from cvarport.market.universes import load_universe
from cvarport.reports.registry import COMMANDS

LONG_SEARCH = int(os.environ.get("CVARPORT_FUZZ_EXAMPLES", 0))
fuzz = settings(max_examples=LONG_SEARCH or 50, derandomize=not LONG_SEARCH, suppress_health_check=list(HealthCheck))

HEADINGS = (
    "Date|Ticker|Code|Name|Close|Adj Close|Price|Volume|Open|High|Low|Stock Splits|Dividends|Currency|Shares|Units|"
    "Value|Value ($'000)|Weight|Weight (%)|Amount|Group|Asset Class|Exchange|Account|Purchase date|Ratio|Note|Holding|"
    "Expected return|Close (cents)|BHP.Close|Close_RIO|A:BHPX(P)|A:BHPX(VO)|Prices in pence|As at 31/01/2024|#|Debit"
)
WORDS = (
    "BHP|RIO|bhp.ax|ASX:FMG|RIO.L|360|NA|EUR|AUD|USD|GBp|VOL|RIC|ASX|CASH|Cash at bank|Total|Summary|Lot|Buy|keep|drop|"
    "Futures|Equity|NYSE|This is not advice, at all|| |-|.|'|\"|,|;|\n|#N/A|#ERROR|sep=;|```|\ufeff|\0|é|ß|İ|(|()|$|%"
)
NUMBERS = (
    "0|1|-1|2|100|45.5|1,234|1.234,5|1 000|(5)|50%|0.5|$4|US$4|45c|1k|1e308|-1e308|1e-320|1e999|9e307b|inf|nan|1:10|"
    "1:0|1e308:1e-308|1e-300:1e300|1_0|²|٣|٢٠٢٤٠١١٥|99999999999999999999999"
)
DATES = (
    "2024-01-15|2024-01-16|2024-01-13|15/01/2024|01/02/2024|01/15/2024|20240115|45306|1705276800|15 Jan 2024|"
    "2024-01-14T23:00:00Z|2024-02-30|0001-01-01T00:00Z|9999-12-31|1900-01-01|2200-12-31|2.0240115e7|1.0e7"
)
headings, words, numbers, dates = (st.sampled_from(text.split("|")) for text in (HEADINGS, WORDS, NUMBERS, DATES))
cells = st.one_of(headings, words, numbers, dates, st.text(st.characters(codec="utf-8"), max_size=6))

DAYS = [(f"{day:%Y-%m-%d}", n) for n, day in enumerate(pd.bdate_range("2024-01-15", periods=4))]
PRICES = [
    ["Date,BHP,RIO", *(f"{day},4{n}.5,9{n}.5" for day, n in DAYS)],
    [
        "Date,Ticker,Close,Volume,Currency",
        *(f"{day},{code},4{n},900,AUD" for day, n in DAYS for code in ("BHP", "S32")),
    ],
    ["Date,Open,High,Low,Close,Adj Close,Stock Splits,Dividends", *(f"{day},4,6,3,5.{n},4.{n},0,0" for day, n in DAYS)],
    ["Price,Close,Close,Volume,Volume", "Ticker,BHP,RIO,BHP,RIO", "Date", *(f"{day},4{n},9,70,80" for day, n in DAYS)],
    ["Date,BHP,Date,RIO", *(f"{day},4{n},{day},9{n}" for day, n in DAYS)],
    [f"BHP,{day},40,43,39,41.{n},900" for day, n in DAYS],
]
HOLDINGS = [
    [
        "As at 31/01/2024",
        "Code,Name,Units,Price,Value",
        "BHP,Big,10,40,400",
        "RIO,Rio,5,90,450",
        "CASH,,,,9",
        ",,,,859",
    ],
    ["Ticker,Weight,Asset Class,Currency", "BHP,60%,Equity,AUD", "RIO,30%,Equity,AUD", "AUD,10%,Cash,AUD"],
    ["Ticker,Shares,Date,Level", "BHP,10,2024-01-15,Summary", "BHP,4,2024-01-15,Lot", "BHP,6,2024-01-15,Lot"],
    ["BHP,10", "BHP,30", "BHP,50", "CASH,5", "CASH,7"],
]
UNIVERSES = [["Ticker,Name,Group", "BHP,Big,Iron", "RIO,Rio,Iron"], ["My list", "BHP RIO", "FMG"], *HOLDINGS[:2]]
ACTIONS = [["Ticker,Date,Ratio,Note", "BHP,2024-01-15,1:10,x", "RIO,2024-01-16,keep,"], ["BHP,2024-01-15,2"]]
RETURNS = [["Ticker,Expected return", "BHP,8%", "RIO,0.07"], ["BHP,0.1"]]
# Each reader, files that it accepts, and what holds of any result.
READERS = {
    "prices": (read_prices, PRICES, lambda read: isinstance(read, Prices) and read.close.index.is_unique),
    "holdings": (read_holdings, HOLDINGS, lambda read: read.between(0, 1e300).all()),
    "universe": (lambda path: load_universe(str(path)), UNIVERSES, lambda read: read.tickers and all(read.tickers)),
    "actions": (read_actions, ACTIONS, lambda read: all(one.ticker and one.ratio not in (0, 1e999) for one in read)),
    "returns": (read_expected_returns, RETURNS, lambda read: read.notna().all()),
}


def rows_of(lines):
    return [line.split(",") for line in lines]


@st.composite
def edited(draw, samples):
    """A sound table with a few cells, rows or columns changed."""
    rows = rows_of(draw(st.sampled_from(samples)))
    for _ in range(draw(st.integers(1, 4))):
        row, column, cell = draw(st.integers(0, len(rows) - 1)), draw(st.integers(0, 7)), draw(cells)
        column %= len(rows[row]) + 1
        match draw(st.sampled_from(["cell", "fill", "drop column", "add column", "cut row", "copy row", "stop"])):
            case "cell":
                rows[row][column : column + 1] = [cell]
            case "fill":
                rows[row:] = [[*old[:column], cell, *old[column + 1 :]] for old in rows[row:]]
            case "drop column":
                rows = [old[:column] + old[column + 1 :] for old in rows]
            case "add column":
                rows = [[*old, cell if n else draw(headings)] for n, old in enumerate(rows)]
            case "cut row":
                del rows[row][column:]
            case "copy row":
                rows.insert(draw(st.integers(0, len(rows))), list(rows[row]))
            case "stop":
                del rows[row + 1 :]
    return rows


@st.composite
def invented(draw):
    """Any headings, over columns that each keep to a kind of cell."""
    kinds = draw(st.lists(st.sampled_from([dates, words, numbers, cells]), min_size=1, max_size=6))
    top = draw(st.lists(st.lists(headings | words, min_size=1, max_size=len(kinds) + 1), max_size=3))
    return top + draw(st.lists(st.tuples(*kinds).map(list), max_size=6))


def as_text(rows, separator=",", encoding="utf-8"):
    csv.writer(text := io.StringIO(), delimiter=separator).writerows(rows)
    return text.getvalue().encode(encoding, "replace")


def as_workbook(rows):
    with xlsxwriter.Workbook(file := io.BytesIO(), {"in_memory": True, "strings_to_formulas": False}) as book:
        book.set_properties({"created": dt.datetime(2024, 1, 1)})
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
    return file.getvalue()


def as_parquet(rows):
    frame = pd.DataFrame(zip_longest(*rows, fillvalue="")).T
    body = frame[1:].set_axis(frame.iloc[0], axis=1) if len(frame) else frame
    return body.loc[:, ~body.columns.duplicated()].to_parquet()


def as_gzip(rows):
    return gzip.compress(as_text(rows), mtime=0)


@st.composite
def damaged(draw, content):
    content = bytearray(content)
    for _ in range(draw(st.integers(1, 3))):
        start, patch = draw(st.integers(0, len(content))), draw(st.binary(max_size=3))
        content[start : start + draw(st.sampled_from([len(patch), len(patch), 0, 40]))] = patch
    return bytes(content)


@st.composite
def damaged_inside(draw, workbook):
    """Still a sound archive, so that the damage reaches the XML."""
    with zipfile.ZipFile(io.BytesIO(workbook)) as old, zipfile.ZipFile(file := io.BytesIO(), "w") as new:
        chosen = draw(st.sampled_from(["xl/worksheets/sheet1.xml", "xl/sharedStrings.xml", "xl/workbook.xml"]))
        for part in old.infolist():
            new.writestr(part, draw(damaged(old.read(part))) if part.filename == chosen else old.read(part))
    return file.getvalue()


def check(name, content):
    reader, _, holds = READERS[name]
    Path("BHP.csv").write_bytes(content)
    with suppress(DataError):
        assert holds(reader(Path("BHP.csv")))


@pytest.mark.parametrize("name", READERS)
def test_the_samples_are_sound(name):
    reader, samples, holds = READERS[name]
    for lines in samples:
        Path("BHP.csv").write_bytes(as_text(rows_of(lines)))
        if "Weight" not in lines[0]:
            assert holds(reader(Path("BHP.csv")))


@pytest.mark.parametrize("name", READERS)
@fuzz
@given(data=st.data())
def test_any_table(name, data):
    rows = data.draw(edited(READERS[name][1]) | invented())
    separator, encoding = (
        data.draw(st.sampled_from(",,;\t| ")),
        data.draw(st.sampled_from(["utf-8", "utf-16", "cp1252"])),
    )
    save = data.draw(st.sampled_from([None] * 6 + [as_workbook, as_parquet]))
    check(name, save(rows) if save else as_text(rows, separator, encoding))


@pytest.mark.parametrize("name", READERS)
@fuzz
@given(data=st.data())
def test_any_bytes(name, data):
    rows = rows_of(data.draw(st.sampled_from(READERS[name][1])))
    starts = st.sampled_from(
        [b"", b"\x1f\x8b", b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0", b"\xff\xfe", b"\0\0\xfe\xff"]
    )
    contents = st.one_of(
        st.sampled_from([as_text, as_gzip, as_workbook, as_parquet]).flatmap(lambda save: damaged(save(rows))),
        st.deferred(lambda: damaged_inside(as_workbook(rows))),
        st.tuples(starts, st.binary(max_size=60)).map(b"".join),
    )
    check(name, data.draw(contents))


SETTINGS = sorted({name for command in COMMANDS for name in options_of(command).model_fields})
RECIPE = b'format = 2\ncommand = "run"\nuniverse = "demo"\nmodels = ["sample"]\nmax_weight = 0.2\nend = 2024-01-15\n'
plain_values = st.one_of(
    cells,
    st.sampled_from(
        ["run", "demo", "sample", "~", "~nobody-at-all/x", "BHP=1", "Iron=20%", "=", "1y", 0, 1, 2, 10**400]
    ),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.dates(),
    st.datetimes(),
    st.times(),
)
values = plain_values | st.lists(plain_values, max_size=3) | st.dictionaries(cells, plain_values, max_size=2)
names = st.sampled_from(SETTINGS) | st.sampled_from(["format", "command", "own_models", "Max-Weight", "universe", ""])
recipes = st.dictionaries(names, values | st.lists(values, max_size=2), max_size=3).map(tomli_w.dumps).map(str.encode)


@settings(fuzz, max_examples=4 * fuzz.max_examples)
@given(st.sampled_from(list(COMMANDS)), st.one_of(recipes, recipes, damaged(RECIPE), st.binary(max_size=40)))
def test_any_recipe(command, content):
    Path("recipe.toml").write_bytes(content)
    with suppress(DataError):
        given_values = with_recipe(command, "recipe.toml", {})
        assert given_values.keys() <= options_of(command).model_fields.keys()
        options_of(command)(**given_values)
