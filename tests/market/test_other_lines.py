"""Every line of a statement is accounted for, on its own market and in its own account."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cvarport import DataError, Prices, read_statement
from cvarport.books.valuation import value_statement
from cvarport.market.cleaning.clean import clean_prices
from cvarport.market.files.holdings.statement_files import read_members
from cvarport.market.settings import CleaningSettings
from cvarport.market.universes import load_universe
from cvarport.reports.csv_table import write_csv
from cvarport.studies.inputs import Inputs, read_inputs, with_series_marked
from cvarport.studies.settings import ModelSettings

NAN = math.nan
BOOK = "Code,Name,Units,Price,Value\nAAA,Alpha Ltd,100,10,1000\nBBB,Bravo Ltd,400,5,2000\n"
CLASSED = "Code,Name,Type,Units,Price,Value\nAAA,Alpha Ltd,Equity,100,10,1000\nBBB,Bravo Ltd,Equity,400,5,2000\n"
MIXED = "Code,Currency,Units,Price,Value\nAAA,AUD,100,10,1000\nBBB,AUD,400,5,2000\n"
RATED = "Code,Currency,Units,Price,Value,{}\nAAA,AUD,100,10,1000,1\nBBB,AUD,400,5,2000,1\nAAA,USD,10,50,500,{}\n"
SECTIONS = """Statement,Header,Field Name,Field Value
Net Asset Value,Header,Asset Class,Prior Total,Current Long,Current Short,Current Total,Change
Net Asset Value,Data,Cash,9,0,-700,-700,-709
Net Asset Value,Data,Stock,2900,3000,0,3000,100
Net Asset Value,Data,Dividend Accruals,0,12,0,12,12
Net Asset Value,Data,Total,2909,3012,-700,2312,-597
Open Positions,Header,DataDiscriminator,Asset Category,Currency,Symbol,Quantity,Close Price,Value
Open Positions,Data,Summary,Stocks,AUD,AAA,100,10,1000
Open Positions,Data,Summary,Stocks,AUD,BBB,400,5,2000
Open Positions,Total,,Stocks,AUD,,,,3000
Cash Report,Header,Currency Summary,Currency,Total
Cash Report,Data,Starting Cash,AUD,9
Cash Report,Data,Deposits,AUD,5000
Cash Report,Data,Ending Cash,AUD,-700
"""
# A file that holds 100 AAA and 400 BBB, its cash, and the kind and value of each other line.
STATEMENTS = [
    (BOOK + ",Margin loan,,,-900\n", 0, [("loan", -900)]),
    (BOOK + "Less margin loan balance,,,,(900.00)\nNet assets,,,,2100\n", 0, [("loan", -900)]),
    (BOOK + "LOAN,Margin Lending Facility,,,900\n", 0, [("loan", -900)]),
    (BOOK + "AUD,Bank overdraft,,,-40\n", 0, [("loan", -40)]),
    (BOOK + "Margin loan,-900\n", 0, [("loan", -900)]),
    (BOOK + "DIV,Dividends receivable,,,25\n,Management fee payable,,,5\n", 0, [("accrual", 25), ("accrual", -5)]),
    (BOOK + "AAA,Alpha Ltd dividend receivable,100,0.25,25\n", 0, [("accrual", 25)]),
    (BOOK + "UNSETTLED TRADES,,,,-300\nTotal,,,,2700\n", 0, [("accrual", -300)]),
    (CLASSED + "INC,Franked income,Accrual,,,25\n", 0, [("accrual", 25)]),
    (CLASSED + "XPZ4,SPI 200 DEC 24,Futures,-2,8000,-400000\nTotal,,,,,3000\n", 0, [("derivative", 0)]),
    (CLASSED + "XPZ4,SPI 200 DEC 24,Futures,2,8000,400000\n", 0, [("derivative", 0)]),
    (CLASSED + "XPZ4,SPI 200 DEC 24,Futures,2,8000,400000\nTotal,,,,,403000\n", 0, [("derivative", 400000)]),
    (CLASSED + "XPZ4,SPI 200 DEC 24,Futures,2,8000,350\n", 0, [("derivative", 350)]),
    (BOOK + "AAA240919P00009000,,2,0.4,80\n", 0, [("derivative", 80)]),
    (BOOK + "AAAXY7,AAA Sep24 11.00 Call,-2,0.4,-80\n", 0, [("derivative", -80)]),
    (CLASSED + "AAAO,Alpha Ltd option expiring 30-Jun-26,Equity,500,0.02,10\n", 0, [("derivative", 10)]),
    (BOOK + ",Unlisted property syndicate,,,700\n", 0, [("other", 700)]),
    (BOOK + "Total,,,,3500\n", 0, [("other", 500)]),
    (BOOK + ",,,,3500\n", 0, [("other", 500)]),
    (BOOK + "Subtotal,,,,3200\nCASH,,,,50\nTotal,,,,3250\n", 50, [("other", 200)]),
    (BOOK + "Total equities,,,,3000\nCASH,,,,50\nTotal cash,,,,50\nTotal,,,,3050\n", 50, []),
    (BOOK + "Total,,,,3001\nTotal cost,,,,2400\n", 0, []),
    (BOOK + "Australian equities,,,,3000\nCASH,,,,50\nPortfolio value,,,,3050\n", 50, []),
    (BOOK.replace("\n", "\nEquities,,,,3000\n", 1), 0, []),
    (BOOK.replace("\n", "\nTotal,,,,3050\n", 1) + "CASH,,,,50\n", 50, []),
    ("Summary\nShares,3000\nCash,50\nMargin loan,900\nNet portfolio value,2150\n\n" + BOOK, 50, [("loan", -900)]),
    ("Cash balance,50\nTotal value,3050\n" + BOOK + "CASH,,,,50\n", 50, []),
    ("Account,Opening value,Cash,Closing value\nZ100,2800,50,3050\n\n" + BOOK, 50, []),
    ("Total net assets,3400\n" + BOOK, 0, [("other", 400)]),
    (BOOK + "\nCode,Description,Value\nCASH,Cash account,50\nML,Margin loan,-900\n", 50, [("loan", -900)]),
    (SECTIONS, -700, [("accrual", 12)]),
    (MIXED + "AAA,USD,10,50,500\n", 0, [("foreign", NAN)]),
    (MIXED + "AAA,USD,10,50,750\nTotal,,,,3750\n", 0, [("foreign", 750)]),
    (MIXED + "AAA,USD,10,,750\nTotal,,,,3750\n", 0, [("foreign", 750)]),
    (MIXED + "AAA,USD,10,50,500\nTotal,,,,3750\n", 0, [("foreign", NAN), ("other", 750)]),
    (RATED.format("FX rate to base", 1.5), 0, [("foreign", 750)]),
    (RATED.format("FX rate", 0.625), 0, [("foreign", NAN)]),
    (RATED.format("FX rate", 0.625) + "Total,,,,3800,\n", 0, [("foreign", 800)]),
    (
        "Code,Ccy,Units,Market Value (Local),Market Value (Base)\nAAA,AUD,100,1000,1000\nBBB,AUD,400,2000,2000\n"
        "CCC,CAD,5,500,550\nUSD cash,USD,,1000,1500\n",
        0,
        [("foreign", 550), ("foreign_cash", 1500)],
    ),
    (BOOK + "CMA,Cash Management Account,50,1,50\nOptions,,,,9\n", 50, [("derivative", 9)]),
    (BOOK + ",Futures margin,,,30\n,Net other assets,,,4\n", 0, [("accrual", 30), ("accrual", 4)]),
    (BOOK + ",SPI 200 Futures Sep 24,1,,50\n", 0, [("derivative", 50)]),
    (BOOK + ",Unsettled trades,,,30-\n,Accrued tax,,,−4\nCASH,,,,5 DR\n", -5, [("accrual", -30), ("accrual", -4)]),
    (BOOK + ",Other liabilities,,,50\nNet assets less liabilities,,,,2950\n", 0, [("accrual", -50)]),
    (BOOK + ",Tax owing,,,50\n,Assets less liabilities,,,2950\n", 0, [("accrual", -50)]),
    (BOOK + ",Liabilities,,,80\n,Tax owing,,,50\n,Margin loan,,,30\n", 0, [("accrual", -50), ("loan", -30)]),
    (BOOK + "Total assets,,,,3000\n,Tax owing,,,50\nTotal liabilities,,,,80\n", 0, [("accrual", -50), ("other", -30)]),
    ("Margin loan,900\nTotal liabilities,900\n\n" + BOOK, 0, [("loan", -900)]),
    (CLASSED + ",Audit,Liability,,,25\n", 0, [("accrual", -25)]),
    (BOOK + "THB,THAI BAHT CASH,900,,40\n", 0, [("foreign_cash", 40)]),
    (CLASSED + "PLN,Zloty,Cash,260,0.38,100\n", 0, [("foreign_cash", 100)]),
]


def saved(text):
    Path("held.csv").write_text(text, encoding="utf-8")
    return "held.csv"


def read(text, **options):
    return read_statement(saved(text), **options)


def assert_others(found, expected):
    assert [line.kind for line in found] == [kind for kind, _ in expected]
    np.testing.assert_allclose([line.value for line in found], [value for _, value in expected])


@pytest.mark.parametrize(("text", "cash", "others"), STATEMENTS, ids=range(len(STATEMENTS)))
def test_every_line_is_accounted_for_and_saved(text, cash, others):
    statement = read(text)
    assert (statement.positions["shares"].to_dict(), statement.cash) == ({"AAA": 100, "BBB": 400}, cash)
    assert_others(statement.others, others)
    write_csv(statement.as_table(), Path("saved.csv"), simulated=True)
    again = read_statement("saved.csv")
    pd.testing.assert_frame_equal(again.as_table(), statement.as_table(), check_exact=True)
    assert repr(again.others) == repr(statement.others)


def test_lines_far_beyond_their_total_are_refused():
    with pytest.raises(DataError, match="row 4: the lines add up to 1,000.00 more"):
        read(BOOK + "Net assets,,,,2000\n")


def test_an_unreadable_amount_is_refused():
    with pytest.raises(DataError, match="'about 900' for Margin loan is not a value"):
        read(BOOK + ",Margin loan,,,about 900\n")


def test_a_saved_study_of_one_account_needs_no_option(cli, closes):
    closes.to_csv("close.csv")
    saved("Account,Code,Units\nSuper,AAA,5.5\nSuper,Margin loan,-9\nTrust,BBB,2\n")
    command = ("risk", "--prices", "close.csv", "--holdings", "held.csv", "--out", "out")
    assert "several accounts" in cli(*command).err
    assert cli(*command, "--account", "Super").status == 0
    statement = read_statement("out/holdings.csv")
    assert (statement.positions["shares"].to_dict(), statement.others[0].value) == ({"AAA": 5.5}, -9)


def test_a_futures_notional_is_its_exposure():
    (future,) = read(CLASSED + "XPZ4,SPI 200 DEC 24,Futures,-2,8000,400000\n").others
    assert (future.value, future.exposure, future.quantity, future.is_unmeasured) == (0, -400000, -2, True)


@pytest.mark.parametrize(
    ("row", "contracts", "value", "exposure"),
    [
        (",5,7800,(975000),", -5, 0, -975000),
        (",5,,-975000,", -5, 0, -975000),
        (",5,7800,,(975000)", -5, NAN, -975000),
        (",5,7800,1200,-975000", -5, 1200, -975000),
        (",-5,7800,,975000", -5, NAN, -975000),
        ("Short,,,975000,", NAN, 0, -975000),
        (",5,7800,(1200),", 5, -1200, NAN),
        (",5,7800,(50000),", 5, -50000, NAN),
        (",5,7800,(130000),", 5, -130000, NAN),
        (",5,7800,(290000),", 5, -290000, NAN),
        (",5,7800,(195000),", -5, 0, -195000),
        (",5,7800,(205000),", -5, 0, -205000),
        (",-5,7800,(195000),", -5, 0, -195000),
        ("Long,5,7800,(1200),975000", 5, -1200, 975000),
        ("Short,5,7800,1200,", -5, 1200, NAN),
    ],
)
def test_a_minus_on_a_futures_notional_is_a_short_and_on_its_profit_is_not(row, contracts, value, exposure):
    (future,) = read(f"Code,Long/Short,Units,Price,Value,Exposure\nAAA,Long,100,10,1000,\nAPU4,{row}\n").others
    np.testing.assert_equal((future.quantity, future.value, future.exposure), (contracts, value, exposure))


@pytest.mark.parametrize(("row", "contracts", "exposure"), [("2,6800,80000", 2, 80000), ("2,8000,-66000", -2, -66000)])
def test_a_mini_future_is_valued_at_its_notional_though_its_price_is_old(row, contracts, exposure):
    (future,) = read(f"Code,Name,Units,Price,Value\nAAA,A Ltd,100,10,1000\nAMZ6,Mini SPI 200 Dec 26,{row}\n").others
    assert (future.quantity, future.value, future.exposure) == (contracts, 0, exposure)


SIDED = "Code,Asset Class,Long/Short,Units,Price,Value\nAAA,Equity,Long,100,10,1000\n"


@pytest.mark.parametrize("figures", ["Short,2,1.5,300", ",-2,1.5,300", ",2,1.5,(300)"])
def test_a_short_stock_or_option_is_negative_however_it_is_marked(figures):
    statement = read(f"{SIDED}AAAXY7,Option,{figures}\nBBB,Equity,{figures.replace('1.5', '150')}\n")
    assert [(line.quantity, line.value) for line in statement.others] == [(-2, -300)]
    assert statement.positions.loc["BBB", ["shares", "value"]].tolist() == [-2, -300]


def test_a_short_forward_keeps_its_profit():
    assert read(SIDED + "FWD1,Forward,Short,9000,,30\n").others[0].value == 30


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SIDED + "BBB,Equity,Long,2,150,-300\n", "BBB is marked long"),
        (SIDED + "AAAXY7,Option,Long,2,1.5,-300\n", "AAAXY7 is marked long"),
        (SIDED + "APU4,Future,Long,5,7800,-975000\n", "APU4 is marked long"),
        ("Code,Units,Weight\nAAA,100,100%\nAPU4,5,-30%\n", "a short or a loss"),
        (BOOK + ",Interest owing,,,5\n", "an asset or a liability"),
    ],
)
def test_a_sign_that_could_be_either_is_refused(text, message):
    with pytest.raises(DataError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("value", "names"),
    [
        (-5, ["Other liabilities", "Current liabilities", "Net current liabilities", "Deferred tax liability"]),
        (-5, ["Tax owing", "Tax due", "Amount owed", "Owing to broker", "Accrued loan interest", "Rebates payable"]),
        (5, ["Accrued fee rebate", "Tax refund owing", "Dividends owing", "Owed by broker", "Accrued interest"]),
        (-5, ["Accrued asset management fees", "Payable for assets purchased", "Accrued credit card fees"]),
        (5, ["Accrued franking tax offset", "Accrued interest - loan notes", "Unsettled sales (less brokerage)"]),
        (5, ["Other assets less liabilities", "Receivables and payables", "Accrued income net of fees"]),
    ],
)
def test_an_unsigned_accrual_takes_the_side_that_it_names(value, names):
    statement = read(BOOK + "".join(f",{name},,,{5 * 3**place}\n" for place, name in enumerate(names)))
    assert_others(statement.others, [("accrual", value * 3**place) for place in range(len(names))])


@pytest.mark.parametrize("name", [",Cash (USD)", "Cash (USD),", ",Cash-USD", ",Cash (US$)", "CASH,US Dollar account"])
@pytest.mark.parametrize("value", [150, NAN])
def test_cash_is_in_the_currency_that_it_names(name, value):
    statement = read(f"{BOOK}{name},100,,{value}\n".replace("nan", ""))
    (line,) = statement.others
    np.testing.assert_equal((statement.cash, *line[1:5]), (0, "foreign_cash", value, "USD", 100))


def test_a_fund_named_for_derivatives_is_a_stock_and_an_option_on_a_fund_is_not():
    funds = "AYLD,S&P/ASX 200 Covered Call ETF,1,9,9\nPUTW,Put Write Fund,1,8,8\nDBMF,iMGP Managed Futures,1,7,7\n"
    statement = read(BOOK + funds + "STWXY7,SPDR 200 ETF Call,1,2,200\nMXTO,Metrics Trust options exp 2026,1,3,3\n")
    assert list(statement.positions.index) == ["AAA", "BBB", "AYLD", "PUTW", "DBMF"]
    assert_others(statement.others, [("derivative", 200), ("derivative", 3)])


def test_companies_that_sound_like_other_lines():
    names = {
        "LLL": "Senior Loan Fund",
        "PEN": "Peninsula Energy",
        "TTT": "Total Brain",
        "FGXX": "Future Generation",
        "NAV": "Navigator",
        "OOO": "Call Centres 2000",
    }
    text = "Code,Name,Units,Value\n" + "".join(f"{code},{name},5,{ord(code[0])}\n" for code, name in names.items())
    assert list(read(text).positions.index) == list(names)


@pytest.mark.parametrize(
    ("heading", "home", "abroad", "ticker"),
    [
        ("ISIN", "AU000000AAA1", "GB0000000019", "BBB.L"),
        ("ISIN", "AU000000AAA1", "JE0000000019", "BBB.XX"),
        ("Listing Exch", "ASX", "LSE", "BBB.L"),
        ("Exchange", "Cboe Australia", "Cboe BZX formerly known as BATS", "BBB.US"),
        ("Primary Exchange", "XASX", "Bolsa de Lima", "BBB.XX"),
        ("Market", "AU", "US", "BBB.US"),
        ("Exchange", "ASX", "TSX Venture", "BBB.V"),
        ("Country", "Australia", "Canada", "BBB.TO"),
        ("Country code", "AU", "PE", "BBB.XX"),
        ("Ccy", "AUD", "GBp", "BBB.L"),
        ("Currency,Market Currency", "AUD,AUD", "AUD,HKD", "BBB.HK"),
        ("ISIN,Exchange", "NZ0000000019,ASX", "AU000000BBB1,NYSE", "BBB.US"),
        ("Country,Currency", "United States,AUD", "Australia,USD", "BBB.US"),
    ],
)
def test_the_market_comes_from_all_the_evidence(heading, home, abroad, ticker):
    statement = read(f"Code,Units,{heading}\nAAA,100,{home}\nBBB,400,{abroad}\n")
    assert list(statement.positions.index) == ["AAA"]
    assert [(line.kind, line.ticker, line.quantity) for line in statement.others] == [("foreign", ticker, 400)]


@pytest.mark.parametrize(
    ("text", "tickers"),
    [
        ("Symbol,Currency,Quantity\nAAA,USD,1\nBRK.B,USD,4\n", ["AAA.US", "BRK-B.US"]),
        ("Symbol,Currency,Exchange,Quantity\nAAA,USD,ASX,1\nBBB,USD,ASX,4\n", ["AAA", "BBB"]),
        ("Symbol,Exchange,Quantity\nAAA,NASDAQ,1\nBBB,Cboe BZX,4\n", ["AAA.US", "BBB.US"]),
        ("ticker,shares\nAAA,1\nBBB UW,3\nCCC XD,5\nDDD LN Equity,2\n", ["AAA", "BBB.US", "CCC", "DDD.L"]),
        ("ticker,type,shares,price,value,weight (fraction),currency\nAAA,stock,1,,,,USD\n", ["AAA"]),
        ("Fund Ticker,Holding Ticker,Shares\nFND,AAA,1\nFND,BBB,4\n", ["AAA", "BBB"]),
        ("Ticker,Constituent Symbol,Shares\nFND,AAA,1\nFND,BBB,4\n", ["AAA", "BBB"]),
        ("ETF,Holding,Shares\nFND,AAA,1\nFND,BBB,4\n", ["AAA", "BBB"]),
        ("Symbol,Quantity,Code\nAAA,1,ST\nAAA,4,LT\n", ["AAA"]),
    ],
)
def test_tickers(text, tickers):
    assert list(read(text).positions.index) == tickers


def test_one_code_for_several_companies_is_refused():
    with pytest.raises(DataError, match="may be the fund's"):
        read("Ticker,Name,Shares\nFND,Alpha Ltd,1\nFND,Bravo Ltd,4\n")


def test_rounded_prices_and_fractional_units():
    positions = read("Code,Units,Price,Value\nAAA,3000,3,10200\nBBB,10.4821,0.1,1.47\n").positions
    assert positions["shares"].tolist() == [3000, 10.4821]
    assert positions.loc["AAA", "price"] == 3.4
    with pytest.raises(DataError, match="value is given as 10,200"):
        read("Code,Units,Price,Value\nAAA,3000,3.00,10200\n")


@pytest.mark.parametrize(
    "text",
    [
        "Account,Code,Units,Value\nSuper,AAA,5,50\nSuper,CASH,,7\nTrust,AAA,5,50\nTrust,BBB,2,30\nTotal,,,137\n",
        "Portfolio Name,Code,Units,Value\nSuper,AAA,5,50\n,CASH,,7\nTrust,AAA,5,50\n,BBB,2,30\n",
        "Account: Super\nCode,Units,Value\nAAA,5,50\nCASH,,7\nTotal,,57\n\n"
        "Account: Trust\nCode,Units,Value\nAAA,5,50\nBBB,2,30\nTotal,,80\n",
        "Code,Name,Units,Value\nAccount,Super\nAAA,,5,50\nCASH,,,7\nAccount,Trust\nAAA,,5,50\nBBB,,2,30\n",
    ],
    ids=range(4),
)
def test_accounts_are_not_merged_unasked(text):
    with pytest.raises(DataError, match="several accounts: Super, Trust"):
        read(text)
    with pytest.raises(DataError, match="no account Other.*Super, Trust"):
        read(text, account="Other")
    expected = {"super": ({"AAA": 5}, 7), "Trust": ({"AAA": 5, "BBB": 2}, 0), "all": ({"AAA": 10, "BBB": 2}, 7)}
    for account, (shares, cash) in expected.items():
        statement = read(text, account=account)
        assert (statement.positions["shares"].to_dict(), statement.cash, statement.others) == (shares, cash, ())


@pytest.fixture(scope="module")
def closes():
    moves = np.random.default_rng(0).normal(0, 0.01, (300, 2)).cumsum(axis=0)
    days = pd.bdate_range("2023-01-02", periods=300, name="Date")
    return pd.DataFrame(np.exp(moves - moves[-1]) * [10, 5], days, ["AAA", "BBB"])


def valued(text, closes, currency=None, total=None):
    prices = Prices(closes, currency=currency)
    return value_statement(read(text), 0.0, total, None, prices, clean_prices(prices, CleaningSettings()), {})


def test_a_loan_is_in_the_value_and_not_in_the_cash(closes):
    valuation = valued("Code,Units,Value\nAAA,100.5,1005\nMargin loan,,-400\n", closes)
    assert (valuation.positions, valuation.cash) == ({"AAA": (100.5, 1005)}, 0)
    assert_others(valuation.others, [("loan", -400)])


def test_weights_of_other_lines_become_dollars(closes):
    text = "Code,Weight\nAAA,120%\nCCC.L,10%\nMargin loan,-40%\nXPZ4,-30%\n"
    valuation = valued(text, closes, total=1000)
    assert_others(valuation.others, [("loan", -400), ("derivative", 0), ("foreign", 100)])
    assert (valuation.others[1].exposure, valuation.cash) == pytest.approx((-300, 100))


def test_a_foreign_stock_is_valued_only_at_its_own_prices(closes):
    text = "Symbol,Currency,Quantity\nAAA,USD,100\nBBB,USD,400\n"
    assert valued(text, closes, "USD").positions == {"AAA": (100, 1000), "BBB": (400, 2000)}
    with pytest.raises(DataError, match="AAA.US, BBB.US is listed abroad"):
        valued(text, closes)
    mixed = "Symbol,Exchange,Quantity\nAAA,ASX,100\nBBB,LSE,400\n"
    assert_others(valued(mixed, closes).others, [("foreign", NAN)])
    assert valued(mixed, closes.rename(columns={"BBB": "BBB.L"}), "AUD").positions["BBB.L"] == (400, 2000)


def test_parcels_of_a_foreign_stock_are_added(closes):
    closes = closes.rename(columns={"BBB": "BBB.US"})
    first = "Symbol,Exchange,Quantity,Value\nAAA,ASX,100,1000\nBBB,NYSE,100,"
    for rest in ("\nBBB,NYSE,900,\n", "500\nBBB,NYSE,900,4500\n", "500\nBBB.US,,900,\n"):
        valuation = valued(first + rest, closes, "AUD")
        assert (valuation.positions["BBB.US"], valuation.others) == ((1000, 5000), ())
    with pytest.raises(DataError, match="BBB.US mix shares, dollars and weights"):
        valued(first + "\nBBB,NYSE,,4500\n", closes, "AUD")


def test_a_small_balance_with_no_rate_is_cash_and_a_large_one_is_not(closes):
    small, large = (valued(f"{BOOK}THB,THAI BAHT CASH,900,,{value}\n", closes) for value in (40, 400))
    assert (small.cash, small.others, large.cash) == (40, (), 0)
    assert_others(large.others, [("foreign_cash", 400)])


@pytest.mark.parametrize(
    "text",
    [
        "Ticker,GICS Ind Name,Price (I),Market Cap\nAAA AT Equity,Gold,10,6000000\nBBB AT Equity,Banks,5,4000000\n",
        "Code,Sector Classification,Shares,Mkt Cap ($m)\nAAA,Gold,7,600\nBBB,Banks,9,400\n",
        "Code,Industry Group Name,Market capitalisation,Free float market cap\nAAA,Gold,9B,1.5B\nBBB,Banks,2B,1B\n",
        "Code,ICB Sector,Shares,Price\nAAA,Gold,60,10\nBBB,Banks,80,5\n",
        "Code,Sector,Market Value,Market Cap\nAAA,Gold,600,1\nBBB,Banks,400,9\nCASH,,50,\n",
    ],
    ids=range(5),
)
def test_a_benchmark_from_values_or_capitalisations(text, closes):
    settings = ModelSettings(benchmark=saved(text))
    given = read_inputs(settings)
    assert given.benchmark.to_dict() == pytest.approx({"AAA": 0.6, "BBB": 0.4})
    groups = {"AAA": "Gold", "BBB": "Banks"}
    assert with_series_marked(Prices(closes), given, settings).groups == load_universe("held.csv").groups == groups


def test_a_foreign_benchmark_takes_the_names_of_its_own_prices(closes):
    given = Inputs(benchmark=read_members(saved("Code,Exchange,Weight\nAAA,NYSE,60%\nBBB,NYSE,40%\n"))[0])
    assert given.named_as_in(Prices(closes, currency="USD")).members == ["AAA", "BBB"]
    assert given.named_as_in(Prices(closes)).members == ["AAA.US", "BBB.US"]


def test_a_capitalisation_is_not_a_holding():
    assert read("Code,Units,Market Cap\nAAA,5,9000000\n").positions.dropna(axis=1).to_dict("list") == {"shares": [5]}
