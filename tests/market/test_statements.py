from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fund_exports import FUND_WITH_CASH, FUND_WITH_FOOTER

from cvarport import DataError, read_holdings
from cvarport.market.files.holdings.statement_files import read_statement
from cvarport.reports.csv_table import write_csv

SECTIONS = """Statement,Header,Field Name,Field Value
Statement,Data,Period,"January 1, 2025 - February 17, 2025"
Statement,Data,WhenGenerated,"2025-02-19, 03:00:00 EST"
Performance,Header,Asset Category,Symbol,Prior Quantity,Current Quantity
Performance,Data,Stocks,AAA,0,700
Open Positions,Header,DataDiscriminator,Asset Category,Currency,Symbol,Open,Quantity,Cost Price,Close Price,Value,Code
Open Positions,Data,Summary,Stocks,AUD,AAA,-,700,10,10.35,7245,
Open Positions,Data,Lot,Stocks,AUD,AAA,"2025-01-06, 10:12:00",450,10,10.35,4657.5,ST
Open Positions,Data,Lot,Stocks,AUD,AAA,"2025-01-20, 11:40:00",250,10,10.35,2587.5,ST
Open Positions,Total,,Stocks,AUD,,,,,,7245,
Cash Report,Header,Currency Summary,Currency,Total
Cash Report,Data,Ending Cash,AUD,55
Trades,Header,DataDiscriminator,Asset Category,Currency,Symbol,Quantity,T. Price,Proceeds
Trades,Data,Order,Stocks,AUD,AAA,450,10,-4500
Dividend Accruals,Header,Currency,Symbol,Ex Date,Quantity
Dividend Accruals,Data,AUD,AAA,2025-02-03,700
"""
WITH_CASH = (
    "Code,Name,Last Price,Units,Market Value,Weight\nAAA,ALPHA,10.35,700.00,7245,98.61\nCASH,Cash,,,102.40,1.39\n"
)


def read(text, **options):
    Path("held.csv").write_text(text, encoding="utf-8")
    return read_statement("held.csv", **options)


@pytest.mark.parametrize(
    "text",
    [
        SECTIONS,
        WITH_CASH,
        "aaa,700\n",
        "Code,Settled Quantity,Price\nAAA,700,10.35\n",
        "RIC,QTY\nAAA.AX,700\n",
        "TICKER,SHARES,COST\nAAA,700,10\n",
        "Code,Units,Value\nEquities\nAAA,700,7245\nAccrued income,,4\nNet assets,,7249\n",
        "Investment,Units\nAAA,700\n",
        "Holding,Units\nAAA,700\n",
        "Security,Code,Holding (AUD),Units\nAlpha Mining Ltd,AAA-AU,7245,700\n",
        "Code,Units\nAAA,450\nAAA,250\n,700\n",
        "Code,Units\nAAA,450\nAAA,250\nAAA Total,700\n",
        "Code,Units,Rating\nAAA,700,Buy\n",
        "Code,Units,Purchase date\nAAA,700,\nAAA,450,2025-01-06\nAAA,250,2025-01-20\n",
        "Code,Units,Purchase date\nAAA,350,2025-01-06\nAAA,350,2025-01-20\n",
        "Account,Code,Units\nOne,AAA,400\nOne,AAA,200\n,AAA,100\n",
        "Code,Units,Last (c),Value\nAAA,700,1035,7245\n",
        "Code,Units,Price,Value ($'000)\nAAA,700,10.35,7.2\n",
        "Code;Units;Price;Value\nAAA;700;10,35;7.245,00\n",
        "Code,Units\nAAA,700\nPrices are delayed, may be wrong, and are not advice.\n",
        "Market,Code,Name,Price,Quantity,Value\nASX,AAA,Total Alpha,10.35,700,7245\nNASDAQ,AMD,Chips,100,5,800\n",
    ],
    ids=lambda text: text[:40],
)
def test_seven_hundred_shares(text):
    assert read(text).positions["shares"].to_dict() == {"AAA": 700}


@pytest.mark.parametrize("levels", [("Summary", "Lot", "Lot"), ("Summary", "Lot"), ("Lot", "Lot"), ("Summary",)])
@pytest.mark.parametrize(
    ("holding", "price", "multiplier"),
    [("Futures,AUD,APH5", 8000, 25), ("Options,AUD,XJO 20MAR25 8000 P", 90, 10), ("Stocks,USD,FFF", 40, 1)],
    ids=["future", "option", "foreign stock"],
)
def test_lots_of_any_kind_of_holding_are_not_added_to_their_summary(holding, price, multiplier, levels):
    lots = {0: [], 1: [-6], 2: [-3, -3]}[levels.count("Lot")]
    counts = [-6] * levels.count("Summary") + lots
    text = "Open Positions,Header,DataDiscriminator,Asset Category,Currency,Symbol,Quantity,Close Price,Value\n"
    text += "Open Positions,Data,Summary,Stocks,AUD,AAA,700,10,7000\n"
    for level, count in zip(levels, counts, strict=True):
        text += f"Open Positions,Data,{level},{holding},{count},{price},{count * price * multiplier}\n"
    statement = read(text)
    assert statement.positions["shares"].to_dict() == {"AAA": 700}
    assert sum(line.quantity for line in statement.others) == -6


@pytest.mark.parametrize("account", ["Ren\u00e9e", "Rene\u0301e"])
def test_an_accent_names_one_account_however_it_is_encoded(account):
    text = "Account,Code,Units\nRen\u00e9e,AAA,400\nRene\u0301e,AAA,30\nSuper,AAA,5\n"
    assert read(text, account=account).positions["shares"].to_dict() == {"AAA": 430}


def test_like_trades_in_a_future_are_parcels_and_one_accounts_summary_leaves_anothers_lots():
    statement = read("Code,Type,Units\nAAA,Equity,700\nAPH5,Futures,-3\nAPH5,Futures,-3\n")
    assert sum(line.quantity for line in statement.others) == -6
    text = "Account,Level,Code,Units\nOne,Summary,AAA,400\nOne,Lot,AAA,400\nTwo,Lot,AAA,100\nTwo,Lot,AAA,200\n"
    assert read(text, account="all").positions["shares"].to_dict() == {"AAA": 700}


@pytest.mark.parametrize(
    ("text", "figure", "expected"),
    [
        ('Code,Holding (AUD)\nAAA,"$45,000"\nBBB,"$12,000"\n', "value", [45000, 12000]),
        ("Code,Holding (AUD)\nAAA,45000\nBBB,12000\n", "value", [45000, 12000]),
        ("Code,Balance\nAAA,$45000\nBBB,$12000\n", "value", [45000, 12000]),
        ("AAA,$45000\nBBB,$12000\n", "value", [45000, 12000]),
        ("Code,Market value ($m)\nAAA,4.5\nBBB,2\n", "value", [4.5e6, 2e6]),
        ("ticker,weight\nAAA,60%\nBBB,40%\n", "weight", [0.6, 0.4]),
        ("ticker,weight\nAAA,60\nBBB,40\n", "weight", [0.6, 0.4]),
        ("ticker,weight\nAAA,0.6\nBBB,0.4\n", "weight", [0.6, 0.4]),
        ("ticker,Holding (%)\nAAA,60\nBBB,40\n", "weight", [0.6, 0.4]),
        ("ticker,Weight (%)\nAAA,0.6\nBBB,0.4\n", "weight", [0.6, 0.4]),
    ],
)
def test_dollars_and_weights_are_not_shares(text, figure, expected):
    assert read(text).positions.dropna(axis=1).to_dict("list") == {figure: expected}
    with pytest.raises(DataError, match="read_statement"):
        read_holdings("held.csv")


@pytest.mark.parametrize(("text", "cash"), [(FUND_WITH_CASH, 2000), (FUND_WITH_FOOTER, 221.37)])
def test_a_funds_cash_is_cash_and_its_futures_are_named(text, cash):
    statement = read(text)
    assert statement.positions["shares"].to_dict() == {"AAA": 1000, "BBB": 2000}
    assert (statement.cash, statement.cash_weight, statement.date) == (cash, 0, pd.Timestamp("2025-02-17"))
    others = [line for line in statement.others if line.kind != "foreign_cash"]
    assert [(line.ticker[:4], line.kind, line.quantity) for line in others] == [("XPH5", "derivative", 2)]
    assert sum(line.value for line in statement.others if line not in others) == (500 if text == FUND_WITH_CASH else 0)


@pytest.mark.parametrize(
    ("row", "cash"),
    [("CASH,,,102.4", 102.4), (",Cash at bank,,102.4", 102.4), ("AUD,,102.4,", 102.4), ("CASH_AUD,,,(50)", -50)],
)
def test_cash_lines(row, cash):
    statement = read(f"Code,Name,Units,Value\nAAA,Alpha,700,7245\n{row}\n")
    assert (list(statement.positions.index), statement.cash) == (["AAA"], cash)


def test_foreign_cash_is_not_counted_as_dollars():
    statement = read("Code,Name,Units\nAAA,Alpha,700\nEUR,Euro cash,300\n")
    assert statement.cash == 0
    assert [(line.kind, line.currency, line.quantity) for line in statement.others] == [("foreign_cash", "EUR", 300)]
    assert np.isnan(statement.others[0].value)


def test_stocks_that_sound_like_cash_or_futures():
    names = {"EUR": "European Lithium", "CCV": "Cash Converters", "USD": "US Dollar ETF", "FGX": "Future Generation"}
    text = "Code,Name,Units\n" + "".join(f"{code},{name},5\n" for code, name in names.items())
    assert list(read(text).positions.index) == list(names)


@pytest.mark.parametrize(
    ("text", "date"),
    [
        (SECTIONS, "2025-02-17"),
        ("Date,Code,Units\n17/02/2025,AAA,700\n", "2025-02-17"),
        ("Printed 19/02/2025\nHoldings as at 17 Feb 2025\nCode,Units\nAAA,700\n", "2025-02-17"),
        ("Inception date,2010-05-14\nCode,Units\nAAA,700\n", None),
        ("Code,Units,Trade date\nAAA,700,2020-05-14\n", None),
    ],
)
def test_the_date_is_the_one_that_the_file_describes(text, date):
    assert read(text).date == (date and pd.Timestamp(date))


def test_an_ambiguous_date_is_not_guessed():
    text = "As at 03/02/2025\nCode,Units\nAAA,700\n"
    assert read(text).date is None
    assert "day-first or month-first" in read(text).notes[0]
    assert read(text, date_order="dmy").date == pd.Timestamp("2025-02-03")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Trade Date,Buy/ Sell,Security,Units,Net Proceeds ($)\n17/02/2025,S,AAA,400,4120\n", "lists trades"),
        ("Action,Code,Units\nBuy,AAA,300\nSell,AAA,120\n", "lists trades.*Action says buy or sell"),
        ("Code,Units,Brokerage\nAAA,300,9.5\n", "lists trades"),
        ("Code,Type,Units\nAAA,BUY,5\nAAA,DRP,1\nBBB,Split,1\n", "lists trades"),
        ("Code,Debit,Balance\nAAA,50,100\n", "lists trades"),
        ("AAA,300,B\nAAA,120,S\n", "lists trades"),
        ("Date,Code,Units\n2025-01-31,AAA,700\n2025-02-28,AAA,700\n", "more than one date"),
        ("As at 31 Jan 2025\nCode,Units\nAAA,600\nAs at 28 Feb 2025\nCode,Units\nAAA,700\n", "more than one date"),
        ("Code,Units (Jan),Units (Feb)\nAAA,600,700\n", "two columns of shares"),
        ("Code,Units\nAAA,700\nAAA,450\nAAA,250\n", "row 2.*may be their summary"),
        ("Code,Units,Price,Value\nAAA,7245,10.35,700\n", "row 2.*value is given as 700"),
        ("Code,Units,Price,Value\nAAA,700,1035,7245\n", "value is given as 7,245"),
        ("Code,Amount\nAAA,700\n", "could be shares or dollars"),
        ("Code,Weight\nAAA,3\nBBB,2\n", "add up to 5"),
        ("Code,Weight\nAAA,80%\nBBB,40%\n", "add up to 120"),
        ("Code,Units\nAAA,700\n,20\n", "row 3 has no ticker"),
        ("Code,Units\nAAA,lots\n", "not a number of shares"),
        ("Code,Units,Price\nAAA,700,about 10\n", "not a price"),
        ("Code,Units,Price\nAAA,700,-10\n", "not a price"),
        ("Code,Name\nAAA,Alpha\n", "no column headed shares"),
        ("Code,Units\n", "lists no holdings"),
    ],
    ids=lambda value: value[:30],
)
def test_what_the_data_cannot_settle_is_refused(text, message):
    with pytest.raises(DataError, match=message):
        read(text)


def test_the_holdings_sheet_of_a_workbook():
    held = pd.DataFrame({"Code": ["AAA"], "Units": [700]})
    with pd.ExcelWriter("book.xlsx") as book:
        held.assign(Units=300, Side="Buy").to_excel(book, sheet_name="Trades", index=False)
        held.to_excel(book, sheet_name="January", index=False)
    assert read_holdings("book.xlsx").to_dict() == {"AAA": 700}
    with pd.ExcelWriter("book.xlsx", engine="openpyxl", mode="a") as book:
        held.to_excel(book, sheet_name="February", index=False)
    with pytest.raises(DataError, match="January and .*February have holdings"):
        read_holdings("book.xlsx")


def test_shares_carry_their_statement():
    read(WITH_CASH)
    held = read_holdings("held.csv")
    assert (held.to_dict(), held.attrs["statement"].cash) == ({"AAA": 700}, 102.4)


@pytest.mark.parametrize("simulated", [False, True])
@pytest.mark.parametrize(
    "text",
    [
        SECTIONS,
        WITH_CASH,
        FUND_WITH_CASH,
        FUND_WITH_FOOTER,
        "ticker,weight\nRIC,33.3%\nEUR,0.7%\nCash,66%\n",
        "ticker,units,value\n360,5,\nNAN,,0.1\nCASH,,-3.3\n",
        "ticker,units\nSTOCK A,5\nSTOCK B,7\n",
        "ticker,value\nCASH,100\n",
    ],
    ids=lambda text: text[:30],
)
def test_a_saved_statement_reads_back_exactly(text, simulated):
    statement = read(text)
    write_csv(statement.as_table(), Path("saved.csv"), simulated)
    again = read_statement("saved.csv")
    pd.testing.assert_frame_equal(again.positions, statement.positions, check_exact=True)
    assert (again.cash, again.cash_weight, again.date) == (statement.cash, statement.cash_weight, statement.date)


def test_cash_among_weights_is_a_weight():
    statement = read("ticker,weight\nAAA,90%\nCash,10%\n")
    np.testing.assert_allclose([statement.cash, statement.cash_weight], [0, 0.1])
