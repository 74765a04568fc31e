"""Transactions as brokers and trackers lay them out. Every figure is invented."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cvarport import DataError
from cvarport.market.files.cells.headings import reading_as
from cvarport.market.files.transactions.transaction_files import read_transactions, transactions_in
from cvarport.market.transactions import Transaction, transactions_table
from cvarport.reports.csv_table import write_csv

PLAIN = "date,type,ticker,quantity,price,amount\n"
BOUGHT, SOLD = ("2024-03-14", "buy", "AAA", 1000, -2520.0), ("2024-04-02", "sell", "AAA", -400, 1180.0)


def saved(*texts):
    paths = [Path(f"trades{number}.csv") for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    return paths


def rows(*texts, **options):
    """Each as its date, type, ticker, shares and amount, with None for what is not known."""
    found = read_transactions(saved(*texts), **options).transactions
    figures = [[None if math.isnan(x) else round(x, 6) for x in (one.quantity, one.amount)] for one in found]
    return [(str(one.date.date()), one.type, one.ticker, *own) for one, own in zip(found, figures, strict=True)]


LAYOUTS = {
    "plain": f"{PLAIN}2024-03-14,buy,AAA,1000,2.5,-2520\n2024-04-02,sell,AAA,400,3,1180",
    "a sale below zero": f"{PLAIN}2024-04-02,SELL,aaa.ax,-400,3,1180\n2024-03-14,Buy,ASX:AAA,1000,2.5,(2520.00)",
    "costs above zero, with titles and totals": """Transaction Summary
01 Jul 2023 - 30 Jun 2024

Code,Company,Date,Type,Quantity,Unit Price ($),Trade Value ($),Brokerage+GST ($),GST ($),Contract Note,Total Value ($)
AAA,TOTAL IRON FPO,02/04/2024,Sell,-400,3.0000,-1200.00,20.00,1.82,2,-1180.00
AAA,TOTAL IRON FPO,14/03/2024,Buy,1000,2.5000,2500.00,20.00,1.82,1,2520.00
,,,,,,,,,Total Buys (inc. Brokerage + GST),2520.00
"These figures are a guide, and no advice."
""",
    "no signs": """
Trade Date,Settlement Date,Action,Reference,Code,Name,Units,Average Price,Consideration,Brokerage,Total
2024-03-14 00:00:00,2024-03-18 00:00:00,Buy,T1,AAA,Iron,1000,2.5,2500,20,2520
2024-04-02 00:00:00,2024-04-04 00:00:00,Sell,T2,AAA,Iron,400,3,1200,20,1180""",
    "values before brokerage and tax": """Date,Side,Symbol,Units,Avg. Price,Value,Fees,GST
14 Mar 2024,B,AAA,"1,000",$2.50,"$2,500.00",$18.00,$2.00
2 Apr 2024,S,AAA,400,$3.00,"$1,200.00",$18.00,$2.00""",
    "no amounts, and prices in cents": """Trade Date,Instrument Code,Market Code,Quantity,Price (cents),Type,Brokerage
14/03/2024,AAA,ASX,1000,250,BUY,20
02/04/2024,AAA,ASX,400,300,SELL,20""",
    "a cash account": """Date,Reference,Details,Debit($),Credit($),Balance($)
02/04/2024,C2,S 400 AAA @ 3.000000  ,,1180.00,-1340.00
14/03/2024,C1,B 1000 AAA @ 2.500000,2520.00,,-2520.00""",
    "a cancelled order": """Date,Buy/ Sell,Security,Units,Average Price ($),Net Proceeds ($),Confirmation Status
14/03/2024,B,AAA,1000,2.5,2520,Confirmed
15/03/2024,B,AAA,70,2.5,195,Cancelled
02/04/2024,S,AAA,400,3,1180,Confirmed""",
    "decimal commas": "Date;Type;Ticker;Shares;Price;Amount\n14.03.2024;Buy;AAA;1.000;2,50;-2.520,00\n"
    "02.04.2024;Sell;AAA;400;3,00;1.180,00",
    "signed quantities for types": "Symbol,TradeDate,Quantity,TradePrice,Proceeds,IBCommission,NetCash\n"
    "AAA,20240314,1000,2.5,-2500,-20,-2520\nAAA,20240402,-400,3,1200,-20,1180",
    "two exports pasted together": "Date,Type,Code,Qty,Price,Total,Reference\n14/03/2024,Buy,AAA,1000,2.5,2520,7\n"
    "Date,Type,Code,Qty,Price,Total,Reference\n14/03/2024,Buy,AAA,1000,2.5,2520,7\n02/04/2024,Sell,AAA,400,3,1180,8",
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_two_trades(layout):
    assert rows(LAYOUTS[layout]) == [BOUGHT, SOLD]


def test_rows_under_one_reference_are_the_same_only_if_all_of_them_is():
    fills = ["2024-03-14,buy,AAA,600,2.5,-1500,N1", "2024-03-14,buy,AAA,400,2.5,-1000,N1"]
    paid = ["2024-03-14,dividend,AAA,,,100,N1", "2024-03-14,dividend,AAA,,,-15,N1"]
    text = "\n".join(["date,type,ticker,quantity,price,amount,reference", *fills, *paid, fills[0]])
    assert sorted(one.amount for one in read_transactions(saved(text)).transactions) == [-1500, -1000, -15, 100]


def test_a_future_takes_no_suffix_from_its_exchange():
    text = "date,type,ticker,quantity,price,exchange\n2024-03-14,sell,ESM4,2,5200,CME\n2024-03-14,buy,FCX,9,44,NYSE"
    assert {one.ticker for one in read_transactions(saved(text)).transactions} == {"ESM4", "FCX.US"}


@pytest.mark.parametrize(
    ("trade", "ticker"),
    [
        ("buy,AAA,2,40,-53", "AAA"),
        ("buy,AAA,2,40,-99", "AAA.US"),
        ("sell,AAA,2,40,61", "AAA.US"),
        ("DRP,AAA,2,40,85", "AAA.US"),
        ("buy,AAA,1000,0.13,-125.1", "AAA.US"),
        ("sell,AAA,1000,0.12,124.9", "AAA.US"),
    ],
)
def test_a_small_purchase_that_cost_less_than_its_shares_was_converted(trade, ticker):
    assert rows(f"date,type,ticker,quantity,price,amount,currency\n2024-03-14,{trade},USD")[0][2] == ticker


def test_overlapping_exports_count_each_trade_once():
    assert rows(*LAYOUTS.values()) == [BOUGHT, SOLD]
    assert "counted only once" in read_transactions(saved(LAYOUTS["plain"], LAYOUTS["no signs"])).notes[0]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("other_trades", "expected"),
    [
        (["100,40,-4009"], [("buy", -4009.0)]),
        (["60,40,-2405", "40,40,-1604"], [("buy", -2405.0), ("buy", -1604.0)]),
        (["100,40,-4000"], [("buy", -4000.0), ("fee", -9.0)]),
        (["100,40,"], [("buy", None), ("fee", -9.0)]),
        (["30,40,-1209"], [("buy", -1209.0), ("buy", None), ("fee", -9.0)]),
    ],
    ids=["net", "net fills", "gross", "no amount", "another trade"],
)
def test_a_foreign_trade_in_two_exports_pays_its_brokerage_once(other_trades, expected, order):
    with_brokerage = "Date,Type,Code,Qty,Price,Brokerage\n2024-03-14,buy,FCX.US,100,40,9\n"
    other = PLAIN + "".join(f"2024-03-14,buy,FCX.US,{trade}\n" for trade in other_trades)
    found = [(kind, amount) for _, kind, _, _, amount in rows(*[with_brokerage, other][::order])]
    assert sorted(found, key=str) == sorted(expected, key=str)


def test_like_fills_in_one_file_are_both_kept_and_their_sum_in_another_is_not():
    fill, other = "2024-03-14,buy,AAA,500,2.5,-1260\n", "2024-03-14,buy,AAA,30,2.5,-95\n"
    assert [row[3] for row in rows(PLAIN + 2 * fill, PLAIN + fill + other)] == [500, 500, 30]
    assert [row[3] for row in rows(PLAIN + 2 * fill, LAYOUTS["plain"])] == [500, 500, -400]


def test_a_payment_in_two_files_is_one_unless_they_name_two_stocks_or_currencies():
    bank = "Date,Details,Debit,Credit\n14/03/2024,Direct Credit AAA DIVIDEND,,900"
    one, other = f"{PLAIN}2024-03-14,dividend,AAA,,,900\n", "2024-03-14,dividend,BBB,,,70"
    for files in ((bank, one), (one, bank)):
        assert [row[2:] for row in rows(*files)] == [("AAA", None, 900)]
    assert [row[2:] for row in rows(bank, one + other)] == [("AAA", None, 900), ("BBB", None, 70)]
    assert [row[2] for row in rows(one, one.replace("AAA", "BBB"))] == ["AAA", "BBB"]
    deposit = "date,type,amount,currency\n2024-03-14,deposit,1000,"
    assert [len(rows(f"{deposit}AUD", deposit + currency)) for currency in ("AUD", "", "USD")] == [1, 1, 2]


def test_a_statement_of_sections():
    text = """Statement,Header,Field Name,Field Value
Statement,Data,Period,"March 1, 2024 - April 30, 2024"
Trades,Header,DataDiscriminator,Currency,Symbol,Date/Time,Quantity,T. Price,C. Price,Proceeds,Comm/Fee,Code
Trades,Data,Order,AUD,AAA,"2024-03-14, 10:20:00","1,000",2.5,2.52,-2500,-20,O
Trades,Data,Order,AUD,AAA,"2024-04-02, 15:01:00",-400,3,2.9,1200,-20,C
Trades,Data,ClosedLot,AUD,AAA,2024-03-14,400,2.52,,,,
Trades,Data,Order,USD,AUD.USD,"2024-04-03, 11:00:00",-1000,0.66,,660,0,
Trades,SubTotal,,AUD,AAA,,600,,,-1300,-40,
Deposits & Withdrawals,Header,Currency,Settle Date,Description,Amount
Deposits & Withdrawals,Data,AUD,2024-03-01,Electronic Fund Transfer,9000
Deposits & Withdrawals,Data,AUD,2024-04-20,Disbursement,-500
Deposits & Withdrawals,Data,Total,,,8500
Change in Dividend Accruals,Header,Currency,Symbol,Date,Quantity,Net Amount
Change in Dividend Accruals,Data,AUD,AAA,2024-04-25,600,66
Open Positions,Header,Symbol,Quantity,Value
Open Positions,Data,AAA,600,1800"""
    flows = [("2024-03-01", "deposit", "", None, 9000), ("2024-04-20", "withdrawal", "", None, -500)]
    assert rows(text) == [flows[0], BOUGHT, SOLD, flows[1]]


@pytest.mark.parametrize(
    "text",
    [
        "date,amount\n2024-03-14,900\n2024-03-15,-50",
        "date,type,amount\n2024-03-14,Subscription,900\n2024-03-15,Redemption,50",
        "date,type,amount\n2024-03-14,Transfer,900\n2024-03-15,Transfer,-50",
        "Date,Deposits,Withdrawals\n14/03/2024,900,\n15/03/2024,,50",
        "Date,Details,Debit,Credit\n14/03/2024,Direct Credit 01,,900\n15/03/2024,Direct Transfer - Payee,50,",
    ],
)
def test_flows_alone(text):
    assert [(row[1], row[4]) for row in rows(text)] == [("deposit", 900), ("withdrawal", -50)]


def test_payments_keep_their_signs_unless_the_file_has_none():
    lines = ["dividend,AAA,,,-30", "fee,,,,-9", "fee,,,,4", "interest,,,,-7", "sell,APZ4,2,7000,-11"]
    assert [row[4] for row in rows(PLAIN + "".join(f"2024-03-14,{line}\n" for line in lines))] == [-30, -9, 4, -7, -11]
    unsigned = "Date,Action,Code,Quantity,Price,Fee\n2024-03-14,dividend,AAA,100,0.3,0\n2024-03-14,fee,,0,0,9"
    assert [row[4] for row in rows(unsigned)] == [30, -9]
    assert rows("date,type,amount\n2024-03-14,Management fee,9")[0][4] == -9


def test_without_signs_the_words_give_a_payments_direction():
    kinds = ["Dividend", "Withholding tax", "Cancellation fee", "Fee rebate", "Bonus interest", "Interest charged"]
    text = "date,type,amount\n" + "".join(f"2024-03-{day},{kind},{day}\n" for day, kind in enumerate(kinds, 11))
    assert [row[4] for row in rows(text)] == [11, -12, -13, 14, 15, -16]


def test_a_fee_that_adds_to_the_cash_is_told():
    notes = read_transactions(saved(LAYOUTS["plain"] + "\n2024-04-30,fee,,,,120")).notes
    assert notes == ["A fee above zero is a refund, and adds to the cash: 2024-04-30."]


def test_a_reinvested_dividend_is_a_dividend_and_a_purchase():
    found = rows(f"{PLAIN}2024-03-14,DRP,AAA,12,2.5,")
    assert [row[1:] for row in found] == [("buy", "AAA", 12, -30), ("dividend", "AAA", None, 30)]
    found = rows(f"{PLAIN}2024-03-14,dividend,AAA,,,31\n2024-03-14,DRP,AAA,12,2.5,30")
    assert [row[1:] for row in found] == [("buy", "AAA", 12, -30), ("dividend", "AAA", None, 31)]


def test_a_foreign_trade_has_its_market_and_keeps_its_brokerage_apart_from_its_price():
    text = "Date,Type,Code,Market,Qty,Price,Brokerage,Brokerage Currency\n2024-03-14,Buy,FFF,NYSE,10,40,9,AUD"
    assert [row[1:] for row in rows(text)] == [("buy", "FFF.US", 10, None), ("fee", "", None, -9)]


@pytest.mark.parametrize(
    ("headings", "cells", "expected"),
    [
        ("Brokerage,Currency,Commission Currency", "9,USD,AUD", [("fee", -9, "AUD")]),
        ("Brokerage,Currency,Commission Currency", "9,AUD,USD", [("fee", -9, "USD")]),
        ("Brokerage,Currency,Commission Currency", "9,USD,", [("fee", -9, "USD")]),
        ("Brokerage,Instrument Currency,Brokerage Currency", "9,USD,AUD", [("fee", -9, "AUD")]),
        ("Total,Currency", "403,USD", [("buy", -403, "USD")]),
        ("Total (AUD),Currency", "610,USD", [("buy", -610, "AUD")]),
        ("Total,Currency,Instrument Currency", "610,AUD,USD", [("buy", -610, "AUD")]),
    ],
)
def test_each_amount_of_a_foreign_trade_is_in_the_currency_that_is_stated_for_it(headings, cells, expected):
    found = read_transactions(saved(f"Date,Type,Code,Qty,Price,{headings}\n2024-03-14,Buy,FFF.US,10,40,{cells}"))
    assert [(one.type, one.amount, one.currency) for one in found.transactions if one.amount < 0] == expected


@pytest.mark.parametrize(("amount", "paid"), [("", (400, "USD")), ("610,AUD", (610, "AUD"))])
def test_a_foreign_dividend_is_reinvested_in_the_currency_of_its_amount_or_else_of_its_price(amount, paid):
    text = f"Date,Type,Code,Qty,Price,Instrument Currency,Amount,Currency\n2024-03-14,DRP,FFF.US,10,40,USD,{amount}"
    found = {one.type: (one.amount, one.currency) for one in read_transactions(saved(text)).transactions}
    assert found == {"dividend": paid, "buy": (-paid[0], paid[1])}


@pytest.mark.parametrize(
    ("headings", "cells", "ticker"),
    [
        ("Price,Amount,Currency", "ALL,1000,40,-40009,USD", "ALL.US"),
        ("Price,Currency", "ALL,1000,40,USD", "ALL.US"),
        ("Price,Amount,Currency", "RIO,1000,5000,-50260,GBP", "RIO.L"),
        ("Price,Amount (AUD),Currency", "ALL,1000,40,-61000,USD", "ALL.US"),
        ("Price (USD),Amount", "ALL,1000,40,-61000", "ALL.US"),
        ("Price,Amount,Currency,Instrument Currency", "ALL,1000,40,-61000,AUD,USD", "ALL.US"),
        ("Price,Amount,ISIN", "ALL,1000,40,-61000,US0200021014", "ALL.US"),
        ("Price,Amount,Settlement Currency", "ALL,1000,40,-40009,USD", "ALL.US"),
        ("Price,Amount,Currency", "BHP,1000,40,-26400,USD", "BHP"),
        ("Price,Settlement Currency", "BHP,1000,40,USD", "BHP"),
        ("Amount,Currency,Exchange", "BHP,1000,-26400,USD,ASX", "BHP"),
        ("Price,Amount,Currency,Country", "XRO,10,125,-1260,AUD,New Zealand", "XRO"),
        ("Price,Amount,Currency,ISIN", "ZIM,100,20,-2010,AUD,GB0061245048", "ZIM"),
        ("Price,Amount,Currency,ISIN", "ALL,1,40,-61,AUD,US0200021014", "ALL.US"),
        ("Price,Amount,Market", "COL,100,20,-2010,Off market", "COL"),
        ("Amount,Currency", "BHP.AX,1000,-26400,USD", "BHP"),
    ],
)
def test_a_trade_is_on_the_market_of_its_prices_currency(headings, cells, ticker):
    assert rows(f"Date,Type,Symbol,Quantity,{headings}\n2024-03-14,Buy,{cells}")[0][2] == ticker


def test_a_dividend_in_us_dollars_is_a_us_stocks_only_if_that_is_traded():
    trades = "Date,Type,Code,Qty,Price,Currency\n2024-03-14,Buy,ALL,10,40,USD\n2024-03-14,Buy,BHP,10,40,AUD"
    paid = "Date,Type,Code,Amount,Currency\n"
    paid += "".join(f"2024-03-20,Dividend,{code},9,USD\n" for code in ("ALL", "BHP", "ALL.AX"))
    assert [row[2] for row in rows(trades, paid)] == ["ALL.US", "BHP", "ALL.US", "BHP", "ALL"]


@pytest.mark.parametrize(
    ("cells", "kind", "amount"),
    [
        ("Debit,Transfer to J Smith", "withdrawal", -50),
        ("DR,BPAY payment", "withdrawal", -50),
        ("Credit,Transfer to trading account", "deposit", 50),
        ("Direct Debit,Insurer", "withdrawal", -50),
        ("Transfer,Transfer to my bank account", "withdrawal", -50),
        ("Transfer,Transfer from bank", "deposit", 50),
        ("EFT,Withdrawal", "withdrawal", -50),
        ("Direct Credit,BHP GROUP DIVIDEND", "dividend", 50),
        ("Deposit,BHP GROUP DIVIDEND", "dividend", 50),
        ("Direct Debit,Management fee", "fee", -50),
        ("Direct Credit,Management fee", "fee", 50),
        ("Direct Debit,Interest", "interest", -50),
        ("Withdrawal,Pension net of tax", "withdrawal", -50),
        ("Deposit,Money for fees", "deposit", 50),
        ("Interest charge,", "interest", -50),
        ("Interest expense,", "interest", -50),
        ("Margin loan interest,", "interest", -50),
        ("Interest,Debit interest charged", "interest", -50),
        ("Debit,Interest", "interest", -50),
        ("Interest,Loan interest received", "interest", 50),
        ("Dividend,Withholding tax", "dividend", -50),
        ("Dividend,Withholding tax refund", "dividend", 50),
        ("Dividend,Final net of 15% withholding tax", "dividend", 50),
        ("Dividend,Tax deferred distribution", "dividend", 50),
        ("Fee,Rebate", "fee", 50),
        ("Dividend,Fully franked at 30% tax rate", "dividend", 50),
        ("Dividend,Final (TFN tax withheld 0.00)", "dividend", 50),
        ("Interest,Loan note interest", "interest", 50),
        (",MACQUARIE CMA INTEREST PAID", "interest", 50),
        ("Withdrawal,Pay school fees", "withdrawal", -50),
        ("Deposit,Tax refund", "deposit", 50),
        ("Withdrawal,Account keeping fee", "fee", -50),
    ],
)
def test_without_signs_the_type_and_details_give_the_meaning_and_direction(cells, kind, amount):
    found = rows(f"Date,Type,Description,Amount\n2024-03-14,Withdrawal,,9\n2024-03-15,{cells},50")[1]
    assert (found[1], found[4]) == (kind, amount)


def test_a_banks_columns_give_the_direction_and_its_details_the_meaning():
    for text in (
        "Debit,Credit\n2024-03-14,Direct Credit,BHP DIVIDEND,,40\n2024-03-15,Direct Debit,Management fee,12,",
        "Amount,Dr/Cr\n2024-03-14,EFT,BHP DIVIDEND,40,CR\n2024-03-15,EFT,Management fee,12,DR",
    ):
        found = rows(f"Date,Type,Description,{text}")
        assert [(row[1], row[4]) for row in found] == [("dividend", 40), ("fee", -12)]


def test_a_row_counts_only_if_its_status_says_that_it_was_done():
    done = ["", "Completed", "FILLED", "Pending settlement", "Unsettled", "Order Filled", "Reconciled", "N/A"]
    not_done = ["Failed", "Unfilled", "Open", "Declined", "Dishonoured", "Pending", "Cancelled by user"]
    lines = [f"2024-03-14,deposit,{amount},{status}\n" for amount, status in enumerate(done + not_done, 1)]
    assert [row[4] for row in rows("date,type,amount,status\n" + "".join(lines))] == [1, 2, 3, 4, 5, 6, 7, 8]


def test_an_active_entry_counts_unless_it_may_be_an_open_order():
    text = "date,type,amount,status\n2024-03-14,deposit,5,Active\n2024-03-15,deposit,7,"
    assert [row[4] for row in rows(text + "Cancelled")] == [5]
    with pytest.raises(DataError, match="'Active', does not say"):
        rows(text + "Filled")


def test_a_payment_from_someone_comes_in():
    assert rows("date,details,amount\n2024-03-14,Osko payment from J Smith,5")[0][4] == 5


def test_withholding_tax_above_zero_is_a_refund_where_it_is_signed():
    text = "Withholding Tax,Header,Date,Description,Amount\nWithholding Tax,Data,2024-03-14,FFF Dividend - US Tax,3"
    assert rows(text)[0][4] == 3
    text = "Date,Description,Amount\n2024-03-14,FFF Dividend - US Tax,-3\n2024-03-15,FFF Dividend - US Tax,3"
    assert [row[4] for row in rows(text)] == [-3, 3]


@pytest.mark.parametrize(
    ("trades", "amount"),
    [
        ("FFF.US,10,170,3,USD,0.66,2580.30", -2580.30),
        ("FFF.US,10,170,3,AUD,1.5,2553", -2553),
        ("FFF.US,10,170,3,AUD,1.5,2550", -2553),
        ("AAA,10000,3.91,20,AUD,,39143.70\n2024-03-15,Buy,BBB,100,45,20,AUD,,4520", -39143.70),
        ("AAA,10000,3.91,20,AUD,,39143.70\n2024-03-15,Buy,BBB,100,45,20,AUD,,4500", -39163.70),
    ],
)
def test_the_exchange_rate_or_the_other_trades_show_whether_a_value_has_its_brokerage(trades, amount):
    headings = "Date,Type,Code,Quantity,Price,Brokerage,Brokerage Currency,Exchange Rate,Value"
    assert rows(f"{headings}\n2024-03-14,Buy,{trades}")[0][4] == amount


@pytest.mark.parametrize(
    ("heading", "cells", "amount"),
    [
        ("Gross Amount", "Buy,XJO 19DEC24 7400 P,10,150,15000", -15120),
        ("Gross Amount", "Buy,NEM.US,1000,42,63000", -63120),
        ("Gross Amount", "Buy,ABC,200000,0.46,91400", -91520),
        ("Consideration", "Sell,ABC,200000,0.46,91400", 91280),
        ("Consideration", "Buy,ABC,1000,40,40120", -40120),
        ("Proceeds", "Sell,BHPXY7,10,1.5,1500", 1380),
        ("Value", "Sell,BHPXY7,10,1.5,1380", 1380),
        ("Net Amount", "Buy,NEM.US,1000,42,63000", -63000),
    ],
)
def test_brokerage_comes_off_a_gross_amount(heading, cells, amount):
    assert rows(f"Date,Type,Code,Qty,Price,{heading},Brokerage\n2024-03-14,{cells},120")[0][4] == amount


def test_brokerage_in_another_currency_than_a_gross_amount_is_a_fee():
    text = "Date,Type,Code,Qty,Price,Gross Amount,Brokerage,Brokerage Currency\n2024-03-14,Buy,FFF.US,10,40,610,9,USD"
    assert [row[4] for row in rows(text)] == [row[4] for row in rows(text, text)] == [-610, -9]


def test_what_is_left_out_is_told():
    notes = read_transactions(saved(LAYOUTS["plain"] + "\n2024-03-20,Bonus,AAA,100,,")).notes
    assert "1 corporate actions" in notes[0]


def test_accounts_are_never_mixed_unasked():
    text = "account,date,type,amount\nSuper,2024-03-14,deposit,5\nTrust,2024-03-14,deposit,7"
    with pytest.raises(DataError, match="several accounts: Super, Trust"):
        rows(text)
    assert [row[4] for row in rows(text, account="trust")] == [7]
    twin = "account,date,type,amount\nOther,2024-03-14,deposit,7"
    assert sorted(row[4] for row in rows(text, twin, account="all")) == [5, 7, 7]


def test_unknown_headings_have_a_way_in():
    text = "Booked,Movement,Line,Parcel,Paid,Charge,Amount\n2024-03-14,buy,AAA,1000,2.5,20,\n"
    with pytest.raises(DataError, match=r"headings found are: Booked, Movement.*HEADING=date"):
        rows(text)
    with reading_as(
        ["Booked=date", "Movement=type", "Line=ticker", "Parcel=quantity", "Paid=price", "Charge=brokerage"]
    ):
        assert rows(text) == [BOUGHT]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"{PLAIN}2024-03-14,gift,AAA,1,2,3", "row 2: 'gift' is not a type"),
        (f"{PLAIN}2024-03-14,buy,AAA,,2,-3", "no quantity"),
        (f"{PLAIN}2024-03-14,buy,,1,2,-3", "no ticker"),
        (f"{PLAIN}2024-03-14,buy,AAA,1,,", "neither a price nor an amount"),
        (f"{PLAIN}2024-03-14,buy,AAA,-5,2,10", "below zero"),
        (f"{PLAIN}2024-03-14,buy,AAA,ten,2,-3", "'ten', is not a number"),
        (f"{PLAIN}2024-03-14,buy,AAA,10,2,#REF!", "is not a number"),
        (f"{PLAIN}2024-03-14,buy,AAA,1,000,2,-3", "more cells"),
        (f"{PLAIN},buy,AAA,1,2,-3", "row 2: '' is not a date"),
        ("date,type,code,name,qty,price\n,buy,AAA,Total Iron,1,2", "row 2: '' is not a date"),
        (f"{PLAIN}03/04/2024,buy,AAA,1,2,-3", "--date-order"),
        (f"{PLAIN}2024-03-14,deposit,,,,-3", "its type and its sign disagree"),
        (f"{PLAIN}2024-03-14,withdrawal,,,,-3\n2024-03-15,withdrawal,,,,3", "row 3 is a withdrawal of"),
        (f"{PLAIN}2024-03-14,Off-market buy-back,AAA,10,2,20", "row 2 is a buy-back, which may be a sale"),
        (f"{PLAIN}2024-03-14,buy,AAA,10,2,-20\n2024-03-15,Purchase offer,AAA,10,3,30", r"row 3 is a buy of \+30.00"),
        (f"{PLAIN}2024-03-14,fee,,,,", "no amount"),
        (f"{PLAIN}2024-03-14,Opening balance,AAA,50,2,", "moves AAA without a trade"),
        ("date,ticker,shares,price,value\n2024-03-14,AAA,50,2,100", "has no type"),
        (f"{PLAIN}2024-03-14,buy,AAA,10,2,20\n2024-03-15,Transfer,,,,5", "row 3: nothing tells whether 'Transfer'"),
        ("date,details,amount\n2024-03-14,Transfer to J Smith,5", "money in or out"),
        ("date,type,amount\n2024-03-14,Interest paid,5", "money in or out"),
        ("date,type,details,amount\n2024-03-14,Debit,EFT,-5\n2024-03-15,Debit,EFT,5", "row 3 is a debit above zero"),
        ("date,type,amount,status\n2024-03-14,deposit,5,Partially filled", "does not say whether it was done"),
        ("date,type,code,qty,amount,currency\n2024-03-14,buy,ALL,10,-400,USD", "ALL may be listed abroad"),
        ("date,type,code,qty,price,value,fee\n2024-03-14,buy,FFF.US,10,40,610,9", "before or after brokerage"),
        (PLAIN, "lists no transactions"),
    ],
)
def test_a_fault_is_named(text, cause):
    with pytest.raises(DataError, match=cause):
        rows(text)


@pytest.mark.parametrize("seed", range(5))
def test_what_is_saved_reads_back_exactly(seed):
    rng = np.random.default_rng(seed)
    made = []
    for date in pd.bdate_range("2024-01-01", periods=60):
        shares, price, cost = float(rng.integers(-900, 900) or 1), rng.lognormal(), rng.uniform(0, 30)
        side = "buy" if shares > 0 else "sell"
        choices = [
            Transaction(date, side, "=AAA", shares, price, -shares * price - cost, "AUD"),
            Transaction(date, side, "FFF.US", shares, price, -shares * price - cost, "USD"),
            Transaction(date, side, "APZ4", shares, 7000 * price, -cost),
            Transaction(date, side, "FFF.US", shares, price),
            Transaction(date, "deposit" if shares > 0 else "withdrawal", amount=shares),
            Transaction(date, "dividend", "AAA", amount=shares),
            Transaction(date, "fee", amount=shares),
        ]
        made.append(choices[rng.integers(len(choices))])
    table = transactions_table(made)
    write_csv(table, Path("saved.csv"), simulated=True)
    for found in (read_transactions([Path("saved.csv")]), transactions_in(table)):
        pd.testing.assert_frame_equal(
            transactions_table(found.transactions), table, check_exact=True, check_dtype=False
        )
