"""What the price reader guesses is checked against the data."""

import gzip
from itertools import permutations
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest

from cvarport import DataError, read_prices
from cvarport.market.files.prices import price_files
from cvarport.market.files.text import formats

DAYS = ["2025-02-13", "2025-02-14", "2025-02-17"]
AAA = [10.2, 10.5, 10.35]
BBB = [2.04, 1.99, 2.11]
VOLUMES = [120000, 98000, 143500]
WIDE = pd.DataFrame({"AAA": AAA, "BBB": BBB}, pd.Index(DAYS, name="Date"))


def read_text(text, name="AAA.csv", **options):
    Path(name).write_text(text, encoding="utf-8")
    return read_prices(name, **options)


def rows(header, row):
    """Three days of `row`, in which a and b are closes, c is a in cents, and v is a volume."""
    days = zip(DAYS, AAA, BBB, VOLUMES, strict=True)
    return header + "\n" + "".join(row.format(d=d, a=a, b=b, c=round(100 * a), v=v) + "\n" for d, a, b, v in days)


def assert_closes(prices, **expected):
    assert prices.close.to_dict("list") == expected
    assert list(prices.dates.strftime("%Y-%m-%d")) == DAYS


def simulated_bars(days=60):
    moves = np.random.default_rng(3).normal(0, [0.004, 0.02], (days, 2))
    opening, close = 20 * np.exp(moves.cumsum()).reshape(days, 2).T
    bars = {"Open": opening, "High": np.maximum(opening, close) + 0.1, "Low": np.minimum(opening, close) - 0.1}
    return pd.DataFrame(bars | {"Close": close}, pd.bdate_range("2024-01-15", periods=days, name="Date")).round(3)


BARS = simulated_bars()


@pytest.mark.parametrize("order", list(permutations(BARS)), ids="-".join)
def test_the_numbers_give_the_order_of_unheaded_prices(order):
    table = BARS[list(order)].assign(volume=5000).reset_index()
    table.insert(0, "code", "aaa")
    assert read_text(table.to_csv(header=False, index=False)).close["AAA"].tolist() == BARS["Close"].tolist()


def test_a_few_days_of_open_close_high_low():
    days = zip(DAYS * 2, ["aaa"] * 3 + ["bbb"] * 3, AAA + BBB, strict=True)
    text = "".join(f"{code},{day},{c - 0.03:.2f},{c},{c + 0.08:.2f},{c - 0.11:.2f},1000\n" for day, code, c in days)
    assert_closes(read_text(text), AAA=AAA, BBB=BBB)


def test_unheaded_volume_before_the_close():
    assert_closes(read_text(rows("", "AAA,{d},{v},{a}")), AAA=AAA)


@pytest.mark.parametrize(
    ("order", "message"),
    [("Open Close High Low", "do not fit"), ("Open High Close Low", "do not fit"), ("Close High Low Open", "swapped")],
)
def test_headings_that_the_numbers_contradict(order, message):
    with pytest.raises(DataError, match=message):
        read_text(BARS[order.split()].set_axis(BARS.columns, axis=1).to_csv())


def test_an_adjusted_close_may_lie_below_the_low():
    prices = read_text(BARS.assign(Close=BARS["Close"] / 2).to_csv())
    assert prices.close["AAA"].tolist() == (BARS["Close"] / 2).tolist()
    assert "outside the day's high and low" in prices.notes[0]


@pytest.mark.parametrize(
    "text",
    [
        BARS.set_axis(["OPN", "HGH", "LW", "CLS"], axis=1).to_csv(),
        BARS.set_axis(["Eröffnung", "Hoch", "Tief", "Schluss"], axis=1).to_csv(),
        rows("Date,Kurs,Umsatz", "{d},{a},{v}"),
        rows("Date,NAV,Units on issue", "{d},{a},5000000"),
        rows("Date,Bid,Ask", "{d},{a},{a}1"),
        rows("Date,NAV,Turnover", "{d},{a},{b}"),
    ],
    ids=lambda text: text[:20],
)
def test_the_fields_of_one_stock_are_not_several_stocks(text):
    with pytest.raises(DataError, match="fields of one stock"):
        read_text(text)


@pytest.mark.parametrize(
    ("header", "row", "ticker"),
    [
        ("DATE,PERMNO,SHROUT,PRC,VOL", "{d},10001,5200,{a},{v}", "10001"),
        ("Security,BBB AU Equity\nDate,PX_LAST,PX_VOLUME", "{d},{a},{v}", "BBB"),
        ("Price,Close,Volume\nTicker,RIC.AX,RIC.AX\nDate,,", "{d},{a},{v}", "RIC"),
        (",RIC,RIC\n,Close,Volume\nDate,,", "{d},{a},{v}", "RIC"),
        ("DATE,PRC,VOL", "{d},{a},{v}", "AAA"),
        ("Date,Price,CVol,Change,% Return,Total Return (Gross)", "{d},{a},{v},0.1,1,{b}", "AAA"),
        ("Date,RIC,Last,Vol", "{d},RIC.AX,{a},{v}", "RIC"),
        ("Date,Close,Volume,ASX", "{d},{a},{v},{b}", "AAA"),
        ("Date,AAA.Close,AAA.Volume,AAA.Yield", "{d},{a},{v},{b}", "AAA"),
    ],
)
def test_one_stock_with_its_volume(header, row, ticker):
    prices = read_text(rows(header, row))
    assert_closes(prices, **{ticker: AAA})
    assert prices.volume[ticker].tolist() == VOLUMES


@pytest.mark.parametrize("word", ["RIC", "ASX", "DAY", "VOL", "LOW", "NAME", "PRC", "LAST", "EUR", "CODE", "CCY"])
@pytest.mark.parametrize("first", [True, False])
@pytest.mark.parametrize("layout", ["wide", "two rows", "fields first", "joined", "long", "unheaded"])
def test_a_stock_named_like_a_heading(word, first, layout):
    close = WIDE.set_axis([word, "BBB"] if first else ["AAA", word], axis=1)
    # These volumes could be Excel dates.
    volume = pd.DataFrame(dict.fromkeys(close, (45700, 31000, 62000)), close.index)
    blocks = pd.concat({"Close": close, "Volume": volume}, axis=1)
    long = blocks.stack().rename_axis(["Date", "Code"])
    texts = {
        "wide": close.to_csv(),
        "two rows": blocks.swaplevel(axis=1).iloc[:, [0, 2, 1, 3]].to_csv(),
        "fields first": blocks.to_csv(),
        "joined": blocks.set_axis([f"{field}_{code}" for field, code in blocks], axis=1).to_csv(),
        "long": long.to_csv(),
        "unheaded": long.swaplevel().to_csv(header=False),
    }
    prices = read_text(texts[layout])
    assert_closes(prices, **close.to_dict("list"))
    assert prices.currency is None


def test_a_long_file_whose_stocks_are_under_name():
    assert_closes(read_text(rows("date,close,Name", "{d},{a},AAA\n{d},{b},BBB")), AAA=AAA, BBB=BBB)


@pytest.mark.parametrize("error", ["#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#N/A Invalid", "Err:502"])
def test_an_error_cell_is_a_missing_price(error):
    close = read_text(WIDE.to_csv().replace("1.99", error)).close
    np.testing.assert_array_equal(close["BBB"], [2.04, np.nan, 2.11])


def test_columns_that_a_vendor_could_not_fill():
    header = "Name,ALPHA MINING,#ERROR,BRAVO GOLD,#ERROR\nCode,A:AAAX(P),,A:BBBX(P),\nCURRENCY,A$,,A$,"
    prices = read_text(rows(header, '{d},{a},"$$ER: E100,INVALID CODE",{b},'))
    assert_closes(prices, AAA=AAA, BBB=BBB)
    assert "column 3" in prices.notes[0]


@pytest.mark.parametrize("per_second", [1, 1000])
def test_unix_times_are_sydney_dates(per_second):
    times = [per_second * time for time in (1739401200, 1739487600, 1739746800)]
    table = pd.DataFrame({"time": times, "close": AAA, "Volume": VOLUMES, "Volume MA": 110000})
    assert_closes(read_text(table.to_csv(index=False), "ASX_DLY_AAA, 1D.csv"), AAA=AAA)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])
def test_ordinary_saves_open(encoding, pack):
    Path("p.txt").write_bytes(pack(("Société – prices\n" + WIDE.to_csv(sep="\t")).encode(encoding)))
    assert_closes(read_prices("p.txt"), AAA=AAA, BBB=BBB)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
@pytest.mark.parametrize("sample", range(2, 40, 2))
def test_an_accent_far_into_a_file(monkeypatch, encoding, sample):
    monkeypatch.setattr(formats, "SAMPLE_BYTES", sample)
    Path("p.csv").write_text(WIDE.rename(columns={"BBB": "BRAVO–MINIÈRE"}).to_csv(), encoding=encoding)
    assert read_prices("p.csv").tickers == ["AAA", "BRAVO–MINIÈRE"]


def test_a_file_is_read_as_what_it_is():
    WIDE.to_csv("text.xls")
    WIDE.to_excel("book.xlsx")
    Path("book.xlsx").rename("book.csv")
    assert_closes(read_prices("text.xls"), AAA=AAA, BBB=BBB)
    assert_closes(read_prices("book.csv"), AAA=AAA, BBB=BBB)


def test_what_cannot_be_read_is_named():
    WIDE.to_html("page.xls")
    Path("report.csv").write_bytes(b"%PDF-1.7")
    with ZipFile("week.zip", "w") as archive:
        archive.writestr("monday.txt", WIDE.to_csv())
    for name, kind in {"page.xls": "web page", "report.csv": "PDF", "week.zip": "zip archive of monday.txt"}.items():
        with pytest.raises(DataError, match=kind):
            read_prices(name)


@pytest.mark.parametrize(
    ("header", "row", "currency"),
    [
        ("Date,Close (cents)", "{d},{c}", "AUD"),
        ("Date,Close (c)", "{d},{c}", "AUD"),
        ("Date,close_cents", "{d},{c}", "AUD"),
        ("Date,Price in cents", "{d},{c}", "AUD"),
        ("Date,AAA (cents)", "{d},{c}", "AUD"),
        ("Date,AAA Close (GBX)", "{d},{c}", "GBP"),
        ("Date,Close GBp", "{d},{c}", "GBP"),
        ("Date,Close (GBP)", "{d},{a}", "GBP"),
        ("Date,Close", "{d},{c}c", "AUD"),
        ("Date,Close", "{d},US${a}", "USD"),
        ("Date,Close", "{d},£{a}", "GBP"),
        ("Date,Close,Currency", "{d},{c},GBp", "GBP"),
        ("Date,AAA,Currency", "{d},{a},NZD", "NZD"),
        ("Date,Code,Close (cents),CCY", "{d},AAA,{c},NZD", "NZD"),
        ("All prices in pence\nDate,Close", "{d},{c}", "GBP"),
        ("Currency in USD\nDate,AAA", "{d},{a}", "USD"),
        ("Currency,GBX\nDate,Open,Close", "{d},{c},{c}", "GBP"),
        ("Date,Close\n,cents", "{d},{c}", "AUD"),
        ("(c) A vendor. Dividends in cents\nDate,Close", "{d},{a}", "AUD"),
        ("Date,Close,Dividend (cents)", "{d},{a},0", "AUD"),
    ],
)
def test_money_is_in_the_main_unit_of_a_named_currency(header, row, currency):
    prices = read_text(rows(header, row))
    assert_closes(prices, AAA=AAA)
    assert (prices.currency or "AUD") == currency


def test_each_column_has_its_own_unit():
    assert_closes(read_text(rows("Date,AAA,BBB\nCurrency,GBp,GBP", "{d},{c},{b}")), AAA=AAA, BBB=BBB)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Date,Code,Close,Currency", "{d},AAA,{a},AUD\n{d},BBB,{b},USD"),
        ("Date,AAA,BBB (USD)", "{d},{a},{b}"),
        ("Date,AAA,BBB\nCurrency,A$,U$", "{d},{a},{b}"),
    ],
)
def test_each_stock_keeps_the_currency_that_its_file_gives(header, row):
    prices = read_text(rows(header, row))
    assert [prices.currency_of(ticker) for ticker in prices.tickers] == ["AUD", "USD"]


def test_plain_closes_travel_beside_adjusted_ones():
    Path("AAA.csv").write_text(rows("Date,Close (cents),Adj Close (cents)", "{d},{c},{b}e2"))
    Path("BBB.csv").write_text(rows("Date,Close", "{d},{b}"))
    prices = read_prices(["AAA.csv", "BBB.csv"])
    assert_closes(prices, AAA=BBB, BBB=BBB)
    pd.testing.assert_frame_equal(prices.traded, prices.close.assign(AAA=AAA, BBB=np.nan))
    assert read_prices("BBB.csv").traded is None


def test_traded_closes_from_their_own_file():
    WIDE[["BBB"]][::-1].to_csv("traded.csv")
    prices = read_text((WIDE / 2).to_csv(), traded="traded.csv")
    pd.testing.assert_frame_equal(prices.traded, prices.close.assign(AAA=np.nan, BBB=BBB))
    with pytest.raises(DataError, match="no stock and date in common"):
        read_text(WIDE[["AAA"]].to_csv(), traded="traded.csv")


def test_dividends_are_a_field_in_the_unit_of_the_close():
    Path("AAA.csv").write_text(rows("Date,Close (cents),Dividends,Stock Splits", "{d},{c},25,0"))
    tables = price_files._read_all([Path("AAA.csv")], "close", None)[0]
    assert tables["dividend"]["AAA"].tolist() == [0.25] * 3


@pytest.mark.parametrize("stamp", ["10h", "0h"])
def test_sydney_dates_saved_in_utc_are_moved_back(stamp):
    days = pd.bdate_range("2023-08-01", "2024-06-28", name="Date").drop(["2023-12-25", "2024-01-26"])
    close = pd.DataFrame({"AAA": 10 + np.arange(len(days)) / 100, "BBB": 5 + np.arange(len(days)) % 7 / 50}, days)
    utc = (days + pd.Timedelta(stamp)).tz_localize("Australia/Sydney").tz_convert("UTC").strftime("%Y-%m-%d")
    prices = read_text(
        pd.concat([close[["AAA"]].set_axis(pd.to_datetime(utc)), close["BBB"]], axis=1, sort=True).to_csv()
    )
    assert list(prices.dates) == list(days)
    np.testing.assert_allclose(prices.close, close)
    assert "The dates of AAA were saved in UTC" in prices.notes[0]


@pytest.mark.parametrize(
    ("last", "is_live"), [("2024-10-09", True), ("2024-10-11", True), ("2024-10-10", False), ("2024-01-29", False)]
)
def test_a_live_row_among_utc_dates_keeps_its_date(last, is_live):
    days = pd.bdate_range("2023-11-01", last, name="Date").drop("2024-01-26")
    utc = list((days + pd.Timedelta("10h")).tz_localize("Australia/Sydney").tz_convert("UTC").strftime("%Y-%m-%d"))
    if is_live:
        utc[-1] = last
    prices = read_text(pd.DataFrame({"Date": utc, "AAA": 10 + np.arange(len(days)) / 100}).to_csv(index=False))
    assert list(prices.dates) == list(days)
    assert any("live price" in note for note in prices.notes) == is_live


@pytest.mark.parametrize(("opening", "high", "low"), [(0.98, 1.02, 1.02), (0.97, 0.99, 0.98), (1.03, 1.01, 1.02)])
def test_poor_highs_and_lows_do_not_condemn_the_headings(opening, high, low):
    close = 10 * np.exp(np.random.default_rng(0).normal(0, 0.01, 60).cumsum())
    traded = np.arange(60) % 3 == 0
    fields = {"Open": opening, "High": high, "Low": low, "Close": 1, "Adj Close": 1}
    bars = {name: close * np.where(traded, factor, 1) for name, factor in fields.items()}
    prices = read_text(pd.DataFrame(bars, pd.bdate_range("2024-01-01", periods=60, name="Date")).to_csv())
    np.testing.assert_allclose(prices.close.iloc[:, 0], close)


@pytest.mark.parametrize(
    "header",
    [
        "F00 RATES\nTitle,A$1=USD,A$1=EUR\nUnits,USD,EUR\nPublication date,18-Feb-2025,18-Feb-2025\nSeries ID,FXA,FXB",
        "Pair,AUD/USD,AUD/EUR\nCurrency,USD,EUR\nDate,FXA,FXB",
        "Description,US dollar exchange rate,Euro exchange rate\nUnit,USD,EUR\nSeries,FXA,FXB",
        "Exchange rates, daily\nUnit,USD,EUR\nSeries,FXA,FXB",
    ],
    ids=range(4),
)
def test_a_table_of_exchange_rates_is_not_in_mixed_currencies(header):
    prices = read_text(f"{header}\n13-Feb-2025,0.63,0.6\n14-Feb-2025,0.64,0.61\n17-Feb-2025,0.635,0.59\n")
    assert (prices.close.iloc[0].tolist(), prices.currency) == ([0.63, 0.6], None)


@pytest.mark.parametrize(
    ("header", "row", "multiple"),
    [
        ("Date,Close,Volume ('000)", "{d},{a},{v}", 1e3),
        ("Date,Ticker,Close,Volume (m)", "{d},AAA,{a},{v}", 1e6),
        ("Date,Close,Volume (shares)", "{d},{a},{v}", 1),
    ],
)
def test_volumes_in_thousands_or_millions_are_counted_in_shares(header, row, multiple):
    assert read_text(rows(header, row)).volume["AAA"].tolist() == [multiple * volume for volume in VOLUMES]


@pytest.mark.parametrize("heading", ["Volume ($)", "Volume (AUD)", "Volume ($m)"])
def test_volumes_in_money_are_not_taken_for_shares(heading):
    with pytest.raises(DataError, match="is money, but volumes are counted in shares"):
        read_text(rows(f"Date,Close,{heading}", "{d},{a},{v}"))


@pytest.mark.parametrize("heading", ["Close (adjusted)", "Close (Adj)", "Price [adj.]"])
def test_a_close_that_is_called_adjusted_in_brackets_is_the_adjusted_one(heading):
    prices = read_text(rows(f"Date,Close (unadjusted),{heading}", "{d},{a},{b}"))
    assert (prices.close["AAA"].tolist(), prices.traded["AAA"].tolist()) == (BBB, AAA)


def test_a_heading_with_a_ticker_keeps_what_its_brackets_say_of_the_field():
    prices = read_text(rows("Date,AAA Close (unadjusted),AAA Close (adjusted),AAA Volume (000s)", "{d},{a},{b},{v}"))
    assert (prices.close.to_dict("list"), prices.traded.to_dict("list")) == ({"AAA": BBB}, {"AAA": AAA})
    assert prices.volume["AAA"].tolist() == [1000 * volume for volume in VOLUMES]


@pytest.mark.parametrize(
    "headings",
    [
        "Close (AAA),Close (BBB)",
        "Adj Close (AAA),Adj Close (BBB)",
        "Price (NAV),Price (MKT)",
        "Last (A Ltd),Last (B Ltd)",
    ],
)
def test_closes_that_only_their_brackets_tell_apart_are_refused(headings):
    with pytest.raises(DataError, match="several price columns that differ only in brackets"):
        read_text(rows(f"Date,{headings}", "{d},{a},{b}"))


@pytest.mark.parametrize(
    "headings",
    [
        "Close (AUD),Close (USD)",
        "Close (adjusted),Close (raw)",
        "Close (ASX),Open (X)",
        "Close (ASX),Price (NAV)",
        "Adj Close (TR),Close (PR)",
        "Adj Close (splits and dividends),Close (actual)",
        "Last Price (ASX) (delayed),Volume",
    ],
)
def test_brackets_that_name_no_second_stock_leave_the_files_one_stock(headings):
    assert_closes(read_text(rows(f"Date,{headings}", "{d},{a},{b}")), AAA=AAA)


@pytest.mark.parametrize(("title", "currency"), [("Base currency: AUD", "USD"), ("Prices in AUD", "AUD")])
def test_a_title_overrules_each_rows_currency_only_if_it_is_of_the_prices(title, currency):
    prices = read_text(rows(f"{title}\nDate,Ticker,Close,Currency", "{d},FCX.US,{a},USD\n{d},BBB,{b},AUD"))
    assert prices.currencies.get("FCX.US", prices.currency) == currency
