import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from support import make_market

from cvarport import DataError, read_prices
from cvarport.market import prices as price_limits
from cvarport.market.files.prices import data_rows
from cvarport.market.files.text import delimited, formats, sheets

CODES = ["BHP", "NAN", "NA", "360", "29M"]
CLOSE, VOLUME = (table.round(3).set_axis(CODES, axis=1) for table in make_market(30, 5))
CLOSE.iloc[3, 1] = VOLUME.iloc[3, 1] = np.nan
LONG = pd.DataFrame({"Close": CLOSE.stack(), "Volume": VOLUME.stack()}).rename_axis(["Date", "Ticker"]).reset_index()
BLOCKS = pd.concat({"Open": CLOSE + 1, "Close": CLOSE, "Volume": VOLUME}, axis=1, names=["Price", "Ticker"])


def read_text(text, name="prices.csv", **options):
    Path(name).write_text(text, encoding="utf-8", newline="")
    return read_prices(name, **options)


def assert_same(prices, volumes=False):
    assert sorted(prices.tickers) == sorted(CODES)
    assert list(prices.close.index) == list(CLOSE.index)
    np.testing.assert_array_equal(prices.close[CODES], CLOSE)
    if volumes:
        np.testing.assert_array_equal(prices.volume[CODES], VOLUME)


@given(
    table=st.sampled_from(["wide", "long", "blocks", "blocks by stock"]),
    marks=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", "|.", ",,"]),
    dates=st.sampled_from(
        ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y%m%d", "%d-%b-%y", "%b %d, %Y", "%A, %d %B %Y"]
    ),
    title=st.sampled_from(
        ["", "\ufeff", "Prices\n\n", "# Exported: 2024-07-01\n", "Mining stocks as at 1 July 2024\n"]
    ),
    footer=st.sampled_from(["", "\n\n", "Source: a vendor\n"]),
    blank=st.sampled_from(["", "N/A", "#N/A N/A", "null", "-"]),
    ending=st.sampled_from(["\n", "\r\n"]),
    backwards=st.booleans(),
    lower=st.booleans(),
)
def test_any_ordinary_spelling_gives_the_same_prices(
    tmp_path_factory, table, marks, dates, title, footer, blank, ending, backwards, lower
):
    frame = {"wide": CLOSE, "long": LONG, "blocks": BLOCKS, "blocks by stock": BLOCKS.swaplevel(axis=1)}[table]
    text = (frame[::-1] if backwards else frame).to_csv(
        sep=marks[0], decimal=marks[1], date_format=dates, na_rep=blank, index=table != "long"
    )
    text = (title + text + footer).replace("\n", ending)
    assert_same(read_text(text.lower() if lower else text, tmp_path_factory.mktemp("any") / "p.csv"), table != "wide")


def test_reading_in_chunks_changes_nothing(monkeypatch):
    monkeypatch.setattr(data_rows, "CELLS_AT_ONCE", 30)
    monkeypatch.setattr(delimited, "SAMPLE_LINES", 5)
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 300)
    monkeypatch.setattr(sheets, "HEAD_ROWS", 10)
    assert_same(read_text(LONG.to_csv(index=False)), volumes=True)
    assert_same(read_text(BLOCKS.to_csv()), volumes=True)


def test_gzip_with_separate_volumes():
    CLOSE.to_csv("close.csv.gz")
    VOLUME.iloc[::-1, ::-1].to_csv("traded.csv")
    assert_same(read_prices("close.csv.gz", "traded.csv"), volumes=True)


@pytest.mark.parametrize("frame", [CLOSE, LONG, BLOCKS], ids=["wide", "long", "blocks"])
def test_excel_and_parquet(frame):
    frame.to_excel("p.xlsx", index=frame is not LONG)
    frame.to_parquet("p.parquet")
    assert_same(read_prices("p.xlsx"), frame is not CLOSE)
    assert_same(read_prices("p.parquet"), frame is not CLOSE)


def test_a_workbook_with_a_sheet_for_each_field():
    with pd.ExcelWriter("p.xlsx") as book:
        pd.DataFrame({"About": ["Mining prices"]}).to_excel(book, sheet_name="Notes")
        for name, table in {"Open": CLOSE + 1, "Close": CLOSE, "Volume": VOLUME}.items():
            table.to_excel(book, sheet_name=name)
    assert_same(read_prices("p.xlsx"), volumes=True)


@pytest.mark.parametrize("fields", [["PX_LAST"], ["PX_LAST", "PX_VOLUME"]])
@pytest.mark.parametrize("own_dates", [False, True])
def test_bloomberg_workbooks(fields, own_dates):
    with xlsxwriter.Workbook("bloomberg.xlsx", {"default_date_format": "d/mm/yyyy"}) as book:
        sheet, column = book.add_worksheet(), 0
        sheet.write_row(0, 0, ["Start Date", CLOSE.index[0]])
        sheet.write_row(1, 0, ["End Date", CLOSE.index[-1]])
        for code in CODES:
            days = CLOSE[code].dropna().index if own_dates else CLOSE.index
            sheet.write(3, column + (column == 0 and not own_dates), f"{code} AU Equity")
            if own_dates or column == 0:
                sheet.write_column(5, column, ["Dates", *days])
                column += 1
            for field, (words, table) in zip(fields, [("Last Price", CLOSE), ("Volume", VOLUME)], strict=False):
                sheet.write_column(4, column, [words, field, *table.loc[days, code].astype(object).fillna("#N/A N/A")])
                column += 1
            column += own_dates
    assert_same(read_prices("bloomberg.xlsx"), len(fields) == 2)


@pytest.mark.parametrize("name", ["{}.csv", "{}.AX.csv", "yahoo_{}.AX_2024.txt", "{} Historical Data.csv"])
def test_a_file_for_each_stock(tmp_path, name):
    (folder := tmp_path / "stocks").mkdir()
    (folder / "README.txt").write_text("Downloaded in July")
    for code in CODES:
        table = pd.DataFrame({"Close": CLOSE[code] * 2, "Adj Close": CLOSE[code], "Volume": VOLUME[code]})
        table.to_csv(folder / name.format(code))
    prices = read_prices(folder)
    assert_same(prices, volumes=True)
    assert prices.adjusted == set(CODES)


@pytest.mark.parametrize("dates", ["%Y%m%d", "%d/%m/%Y"])
@pytest.mark.parametrize("title", ["", "End of day,ASX\n"])
def test_a_file_for_each_day(tmp_path, dates, title):
    for date, day in LONG.dropna().groupby("Date"):
        close = day["Close"]
        bars = day[["Ticker", "Date"]].assign(o=close + 0.1, h=close + 0.3, l=close - 0.2, c=close, v=day["Volume"])
        (tmp_path / f"{date:%Y%m%d}.txt").write_text(title + bars.to_csv(header=False, index=False, date_format=dates))
    assert_same(read_prices(tmp_path), volumes=True)


@pytest.mark.parametrize("heading", ["{t}.{f}", "{t}_{f}", "{f}_{t}", "{t}.AX {f}", "('{f}', '{t}.AX')"])
def test_headings_that_join_ticker_and_field(heading):
    blocks = pd.concat({"Close": CLOSE * 2, "Adj Close": CLOSE, "Volume": VOLUME, "Low": CLOSE / 2}, axis=1)
    assert_same(read_text(blocks.set_axis([heading.format(f=f, t=t) for f, t in blocks], axis=1).to_csv()), True)


@pytest.mark.parametrize("zone", ["Australia/Sydney", "UTC"])
def test_time_stamps_give_the_sydney_date(zone):
    assert_same(read_text(CLOSE.tz_localize("Australia/Sydney").tz_convert(zone).to_csv()))


def test_excel_serial_dates_and_an_unnamed_date_column():
    assert_same(read_text(CLOSE.set_axis((CLOSE.index - pd.Timestamp("1899-12-30")).days).to_csv()))
    assert_same(read_text(CLOSE.rename_axis(None).to_csv()))
    assert_same(read_text(CLOSE.reset_index().to_csv()))


def test_numbers_with_symbols_and_multiples():
    prices = read_text('Date,Price,Vol.\n2024-01-02,"$1,234.50",186.86K\n2024-01-03,"1,240",2M\n', "gold.csv")
    assert prices.close["GOLD"].tolist() == [1234.5, 1240]
    assert prices.volume["GOLD"].tolist() == [186860, 2e6]


def test_ambiguous_dates_need_the_option():
    text = "Date,BHP\n01/02/2024,1\n02/02/2024,2\n"
    with pytest.raises(DataError, match=r"row 2: 01/02/2024 could be 01 February or 02 January.*--date-order"):
        read_text(text)
    assert read_text(text, date_order="dmy").close.index[0] == pd.Timestamp("2024-02-01")
    assert read_text(text, date_order="mdy").close.index[0] == pd.Timestamp("2024-01-02")


def test_a_row_given_twice_is_harmless():
    assert_same(read_text(CLOSE.to_csv() + CLOSE.tail(3).to_csv()))


HEAD = "Date,BHP,RIO\n2024-01-15,1,2\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("Date,BHP\n", "no rows of dates"),
        (HEAD + "2024-01-16,1,halted\n", "row 3: 'halted' for RIO"),
        (HEAD + "2024-01-16,inf,2\n", "row 3: 'inf' for BHP"),
        (HEAD + "2024-01-15,1,3\n", "RIO has a duplicate date, 2024-01-15"),
        (HEAD + "2024-02-30,1,2\n2024-03-01,1,2\n", "row 3: '2024-02-30' is not a date"),
        (HEAD + ",1,2\n2024-01-17,1,2\n", "row 3: '' is not a date"),
        (HEAD + "Date,RIO,BHP\n2024-01-16,2,1\n", "row 3 is among the prices"),
        (HEAD + "2024-01-16,1,234.5,2\n", "row 3 has more values"),
        (CLOSE.to_csv()[:-20], "row 31 has fewer cells"),
        ("Date,BHP\n13/01/2024,1\n01/14/2024,1\n", "month-first but 13/01/2024 is day-first"),
        ("Date,BHP,bhp.ax\n2024-01-15,1,1\n", "more than one column for BHP"),
        ("2024-01-15,1,2\n2024-01-16,1,2\n", "no headings"),
        ("Date,Ticker,Open\n2024-01-15,BHP,2\n", "no column of closing prices"),
        ("Date,Open,High\n2024-01-15,1,2\n", "no column of closing prices"),
        ("Date;BHP\n2024-01-15;1,234\n", "could be a decimal mark"),
        ("Date,BHP\n2024-01-15,1.2%\n", "look like returns"),
        (CLOSE.pct_change().to_csv(), "look like returns"),
        (CLOSE.resample("W-FRI").last().to_csv(), "weekly"),
        (make_market(300, 2)[0].resample("ME").last().to_csv(), "monthly"),
    ],
    ids=lambda value: value[:24],
)
def test_bad_files_name_their_fault(text, message):
    with pytest.raises(DataError, match=message):
        read_text(text)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("p.csv", bytes(range(32)), "not text"),
        ("p.csv.gz", gzip.compress(HEAD.encode())[:-9], "cannot be read"),
        ("p.xlsx", b"PK\x03\x04 cut off", "cannot be read"),
        ("p.parquet", b"PAR1 cut off", "cannot be read"),
    ],
    ids=["binary", "gzip", "xlsx", "parquet"],
)
def test_damaged_files(name, content, message):
    Path(name).write_bytes(content)
    with pytest.raises(DataError, match=message):
        read_prices(name)


def test_prices_and_volumes_are_not_confused():
    CLOSE.to_csv("close.csv")
    VOLUME.to_csv("volume.csv")
    assert_same(read_prices(["close.csv", "volume.csv"]), volumes=True)
    with pytest.raises(DataError, match="only volumes"):
        read_prices("volume.csv", "close.csv")
    with pytest.raises(DataError, match="same numbers as the prices"):
        read_prices("close.csv", "close.csv")


def test_adjusted_and_raw_prices_are_never_spliced():
    CLOSE["BHP"][:15].rename("Adj Close").to_csv("BHP 2023.csv")
    CLOSE["BHP"][15:].rename("Close").to_csv("BHP 2024.csv")
    with pytest.raises(DataError, match="only part of its history"):
        read_prices(["BHP 2023.csv", "BHP 2024.csv"])


@pytest.mark.parametrize(
    ("module", "limit"), [(price_limits, "MAX_STOCKS"), (price_limits, "MAX_DAYS"), (formats, "MAX_BYTES")]
)
def test_size_limits(monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 4)
    with pytest.raises(DataError, match="past the limit"):
        read_text(CLOSE.to_csv())


# File: the ticker to look at, its date and price columns, and how its dates are spelt.
EXPORTS = {
    "asx_broker_export_PDN.csv": ("PDN", "Date", "Close", "%d/%m/%Y"),
    "investing_com_gold_futures.csv": ("INVESTING_COM_GOLD_FUTURES", "Date", "Price", "%m/%d/%Y"),
    "r_write_zoo_AAPL.csv": ("AAPL", "Index", "AAPL.Adjusted", "%Y-%m-%d"),
    "stooq_bulk_aapl.us.txt": ("AAPL.US", "<DATE>", "<CLOSE>", "%Y%m%d"),
    "yahoo_excel_resaved_dmy_BHP.AX.csv": ("BHP", "Date", "Adj Close", "%d/%m/%Y"),
    "yahoo_legacy_descending_BHP.AX.csv": ("BHP", "Date", "Adj Close", "%Y-%m-%d"),
    "yahoo_web_FMG.AX.csv": ("FMG", "Date", "Adj Close", "%Y-%m-%d"),
    "yfinance_bad_split_DEX.AX.csv": ("DEX", "Date", "Adj Close", "%Y-%m-%d"),
    "yfinance_history_tz_BHP.AX.csv": ("BHP", "Date", "Close", "%Y-%m-%d"),
    "yfinance_long_asx.csv": ("CBA", "Date", "Close", "%Y-%m-%d"),
    "yfinance_multi_3row_header.csv": ("GLD", "Price", "Close.1", "%Y-%m-%d"),
    "asx_eod_20121217.csv": ("AAD", 1, 5, "%Y%m%d"),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_real_exports(shared, name):
    path, (ticker, date, price, spelling) = shared / "data/formats" / name, EXPORTS[name]
    raw = pd.read_csv(path, thousands=",", header=None if date == 1 else 0, skiprows=[1, 2] if "3row" in name else None)
    raw = raw[:1] if date == 1 else raw[raw["Ticker"] == "CBA.AX"] if "Ticker" in raw else raw
    expected = (
        raw[price].set_axis(pd.to_datetime(raw[date].astype(str).str[:10], format=spelling)).sort_index().dropna()
    )
    if "resaved" in name:  # its dates are in UTC, so a day early once summer time starts
        expected.index += pd.to_timedelta((expected.index >= "2024-10-06").astype(int), unit="D")
    prices = read_prices(path)
    assert list(prices.close[ticker].dropna().index) == list(expected.index)
    np.testing.assert_allclose(prices.close[ticker].dropna(), expected, rtol=1e-12)
    assert prices.volume[ticker].count() > 0
