"""A holdings file's own figures, against what the prices make them."""

import datetime as dt
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import make_market, read_table, table_bytes

import cvarport
from cvarport import DataError
from cvarport.market.futures import expiry_of

CLOSE = make_market(400, 5, seed=4)[0]
CLOSE = (CLOSE / CLOSE.iloc[-1] * [50, 30, 2000, 40, 7000]).set_axis(["AAA", "BBB", "CCC.L", "DDD.US", "XJO"], axis=1)
# A pound is two dollars, and a US dollar 1.6.
PRICES = CLOSE.assign(**{"AUDUSD=X": 0.625, "GBPUSD=X": 1.25})
HEADINGS = "Symbol,Exchange,Currency,Quantity,Price,Value (AUD)\nAAA,ASX,AUD,1000,50,50000\n"
LONDON = HEADINGS + "CCC,LSE,GBP,1000,20,40000"
MONTH_AGO = CLOSE.index[-22]


def assess(text, prices=PRICES, **options):
    Path("book.csv").write_text(text + "\n")
    return cvarport.assess(prices, holdings=cvarport.read_statement("book.csv"), models="sample", **options)


def value(study):
    return study.tables["risk"]["value"].iloc[0]


def exposures(study):
    table = study.tables["positions"].set_index("ticker")["exposure"]
    return table[table != 0].to_dict()


@pytest.mark.parametrize(
    ("text", "changed", "message"),
    [
        (LONDON, {"CCC.L": CLOSE["CCC.L"] / 100}, r"worth \$40,000, but .* \$400,.*--currencies CCC.L=GBP"),
        (LONDON, {"GBPUSD=X": 0.8}, r"\$40,000, but .* \$25,600,.*GBP/USD \(0.8\) may be upside down"),
        (HEADINGS + "DDD,NYSE,USD,1000,40,64000", {"AUDUSD=X": 1.6}, r"AUD/USD \(1.6\) may be upside down"),
        (HEADINGS + "DDD,NYSE,USD,1000,40,64000", {"DDD.US": 1.6 * CLOSE["DDD.US"]}, "in another currency"),
        (HEADINGS + "CCC,LSE,USD,10,2000,", {}, "worth USD 20,000, but .* USD 250,.*--currencies CCC.L=USD"),
        ("Symbol,Exchange,Currency,Quantity,Price\nCCC,LSE,GBP,10,2000", {}, "GBP 20,000, but .* GBP 200,"),
        ("ticker,shares,value,date\nAAA,1000,50000,2024-06-28", {"AAA": 100 * CLOSE["AAA"]}, "are in hundredths"),
        ("ticker,shares,value,date\nAAA,1000,78000,2024-06-28", {}, r"\$78,000, but .* \$50,000"),
        ("ticker,type,shares,notional\nAAA,Equity,1000,\nAPU4,Future,-2,-70000", {}, "--futures APU4=XJO:5"),
    ],
)
def test_a_line_that_disagrees_stops_the_run_with_both_figures_and_the_likely_cause(text, changed, message):
    with pytest.raises(DataError, match=message):
        assess(text, PRICES.assign(**changed))


@pytest.mark.parametrize(
    ("text", "worth"),
    [
        (LONDON, 90_000),
        (HEADINGS + "CCC,LSE,GBp,1000,2000,", 90_000),
        (HEADINGS + "DDD,NYSE,USD,-500,40,-32000", 18_000),
        ("ticker,shares,price\nAAA,1000,50\nCCC.L,1000,2000\nDDD.US,100,40", 96_400),
        ("ticker,shares,value\nAAA,1000,50000\nDDD.US,100,6400", 56_400),
        ("Ticker,Exchange,Currency,Shares,Price,Value\nAAA,ASX,AUD,1000,50,50000\nCCC,LSE,GBP,1000,2000,20000", 90_000),
        ("Ticker,Exchange,Currency,Shares,Price,Value\nAAA,ASX,AUD,1000,50,50000\nCCC,LSE,GBP,1000,2000,40000", 90_000),
        ("Ticker,Currency,Shares,Price (AUD)\nAAA,AUD,1000,50\nDDD.US,USD,1000,64", 114_000),
        ("Ticker,Currency,Shares,Price (AUD)\nDDD.US,USD,1000,64", 64_000),
        ("Ticker,Currency,Shares,Price (AUD),Value\nAAA,AUD,1000,50,50000\nDDD.US,USD,1000,64,64000", 114_000),
        ("Ticker,Currency,Shares,Price\nAAA,AUD,1000,50\nDDD.US,USD,1000,A$64", 114_000),
        ("Ticker,Shares,Price (USD)\nAAA,1000,31.25\nDDD.US,1000,40", 114_000),
    ],
)
def test_a_line_that_agrees_in_any_unit_is_valued_at_our_price(text, worth):
    study = assess(text)
    assert value(study) == pytest.approx(worth)
    assert "inferred" not in " ".join(study.valuation.notes)


def test_pence_beside_gbp_are_taken_if_the_prices_state_their_unit():
    PRICES.to_csv("prices.csv")
    prices = cvarport.load_prices(prices="prices.csv", currencies=["CCC.L=GBp"])
    assert value(assess(HEADINGS + "CCC,LSE,GBP,1000,2000,", prices)) == pytest.approx(90_000)


class TestTheDaysBetween:
    # Since a month ago, the London stock has halved and the pound has fallen by a fifth.
    IS_EARLIER = CLOSE.index <= MONTH_AGO + pd.Timedelta(days=7)
    FALLEN = PRICES.assign(
        **{
            "CCC.L": CLOSE["CCC.L"] * np.where(IS_EARLIER, 2, 1),
            "AAA": CLOSE["AAA"] * np.where(CLOSE.index < "2024-06-19", 1.5, 1),
            "GBPUSD=X": np.interp(np.arange(400), [382, 399], [1.55, 1.25]),
        }
    )

    def statement(self, home_day, foreign_day):
        home, abroad = self.FALLEN.loc[home_day], self.FALLEN.loc[foreign_day]
        worth = 10 * abroad["CCC.L"] * abroad["GBPUSD=X"] / 0.625
        return f"ticker,shares,value (AUD)\nAAA,1000,{1000 * home['AAA']}\nCCC.L,1000,{worth}"

    def test_an_older_file_is_judged_at_its_own_days_price_and_rate(self):
        for title in (f"Holdings as at {MONTH_AGO:%d %b %Y}\n", ""):
            study = assess(title + self.statement(MONTH_AGO, MONTH_AGO), self.FALLEN, trust_moves=True)
            assert value(study) == pytest.approx(90_000)

    def test_its_australian_lines_date_a_file_that_has_no_date(self):
        with pytest.raises(DataError, match="CCC.L worth"):
            assess(self.statement(CLOSE.index[-1], MONTH_AGO), self.FALLEN, trust_moves=True)

    def test_a_file_that_is_newer_than_the_prices_is_allowed_a_likely_move(self):
        text = "Holdings as at 30 Aug 2024\n" + HEADINGS + "CCC,LSE,GBP,1000,{},{}"
        assert value(assess(text.format(27, 54000))) == pytest.approx(90_000)
        with pytest.raises(DataError, match="CCC.L worth"):
            assess(text.format(45, 90000))

    def test_adjusted_closes_are_allowed_the_dividends_since(self):
        day = CLOSE.index[20]
        text = f"ticker,shares,value (AUD),date\nDDD.US,1000,{1.25 * 1600 * CLOSE['DDD.US'][day]},{day:%F}"
        assert value(assess(text, cvarport.Prices.from_frames(PRICES, adjusted=True))) == pytest.approx(64_000)
        with pytest.raises(DataError, match="DDD.US worth"):
            assess(text)


@pytest.mark.parametrize(("more", "worth"), [("", 64_000 + 16_000), ("\nAAA,1000,50000,AU", 64_000 + 16_000 + 50_000)])
def test_values_in_no_named_currency_are_in_the_one_that_they_fit(cli, more, worth):
    PRICES.to_csv("prices.csv")
    Path("book.csv").write_text("ticker,shares,value,market\nDDD,1000,40000,US\nGONE,500,10000,US" + more)
    result = cli("risk", "--prices", "prices.csv", "--holdings", "book.csv", "--models", "sample", "--out", "out")
    assert "agree with the prices in USD, and are inferred" in result.out
    assert read_table("out", "risk")["value"][0] == pytest.approx(worth)
    cli("risk", "out/recipe.toml", "--out", "again", tables_only=True)
    assert table_bytes("again") == table_bytes("out")


@pytest.mark.parametrize(("cash", "worth"), [("AUD CASH", 100_000), ("CASH", 100_000), ("USD CASH", 160_000)])
def test_cash_keeps_its_own_currency_beside_values_that_are_inferred_to_be_foreign(cli, cash, worth):
    rate = np.exp(np.random.default_rng(7).normal(0, 0.005, 400).cumsum())
    PRICES.assign(**{"AUDUSD=X": 0.625 * rate / rate[-1]}).to_csv("prices.csv")
    Path("book.csv").write_text(f"ticker,shares,value\nDDD.US,1000,40000\n{cash},,100000\n")
    result = cli("risk", "--prices", "prices.csv", "--holdings", "book.csv", "--models", "sample", "--out", "out")
    assert (result.status, read_table("out", "risk")["value"][0]) == (0, pytest.approx(64_000 + worth))
    cli("risk", "out/recipe.toml", "--out", "again", tables_only=True)
    assert table_bytes("again") == table_bytes("out")


def test_a_history_of_such_values_earns_only_the_stocks_move():
    closes = CLOSE["DDD.US"].iloc[[-11, -6, -1]]
    rows = [f"{day:%F},DDD.US,1000,{1000 * close}\n{day:%F},AUD CASH,,100000\n" for day, close in closes.items()]
    Path("book.csv").write_text("date,ticker,shares,value\n" + "".join(rows))
    table = cvarport.history(prices=PRICES, holdings="book.csv").tables["history"]
    assert table["value"].iloc[-1] == pytest.approx(164_000)
    assert table["profit"].sum() == pytest.approx(1600 * (closes.iloc[-1] - closes.iloc[0]))
    assert table["flow"].abs().sum() == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize("rows", ["AAA,1000,5\nDDD.US,1000,40", "AAA,1000,50\nDDD.US,1000,20"])
def test_a_price_that_may_be_a_cost_is_refused_with_the_way_past(cli, rows):
    PRICES.drop(columns="AAA").to_csv("prices.csv")
    PRICES["AAA"].rename("Price").to_csv("AAA.csv")
    Path("book.csv").write_text(f"Code,Units,Price\n{rows}\n")
    command = ["risk", "--prices", "prices.csv", "AAA.csv", "--holdings", "book.csv", "--models", "sample"]
    assert "--headings Price=cost" in " ".join(cli(*command).err.split())
    assert cli(*command, "--headings", "Price=cost", "--out", "out", tables_only=True).status == 0
    assert read_table("out", "risk")["value"][0] == pytest.approx(114_000)


def test_a_file_with_no_stock_or_cash_names_the_rows_that_it_has():
    with pytest.raises(DataError, match=r"row 2, Some Odd Words \(not a stock\), row 3, APU4 \(a derivative\)"):
        assess("Symbol,Asset Class,Quantity,Price\nSome Odd Words,STK,10000,71.8\nAPU4,FUT,-2,7000")


class TestARateThatIsUpsideDown:
    BOOK = "ticker,shares\nAAA,1000\nCCC.L,1000\nDDD.US,1000"

    @pytest.mark.parametrize(("name", "level"), [("AUD/USD", 1.6), ("USD/AUD", 0.625), ("GBP/USD", 0.8)])
    def test_its_level_shows_it_where_the_holdings_state_no_values(self, name, level):
        prices = CLOSE.assign(**{"GBP/USD" if "AUD" in name else "AUD/USD": 1.25 if "AUD" in name else 0.625})
        with pytest.raises(DataError, match=f"{name} is about {level}, .* upside down. Head it {name[4:]}/{name[:3]}"):
            assess(self.BOOK, prices.assign(**{name: level}))
        assert value(assess(self.BOOK, prices.assign(**{name: 1 / level}))) == pytest.approx(154_000)

    def test_parity_is_no_sign(self):
        assert value(assess("ticker,shares\nDDD.US,1100", PRICES.assign(**{"AUDUSD=X": 1.1}))) == pytest.approx(40_000)

    def test_it_does_not_stop_a_book_that_needs_no_rate(self):
        assert value(assess("ticker,shares\nAAA,1000", PRICES.assign(**{"AUDUSD=X": 1.6}))) == pytest.approx(50_000)


def test_a_funds_own_currency_is_that_of_its_values():
    study = assess(
        "Ticker,Name,Asset Class,Market Value,Shares,Price,Exchange,Currency,Market Currency\n"
        "DDD,Delta,Equity,64000,1000,64,NASDAQ,AUD,USD\n"
        "EEE B,Echo,Equity,30000,100,300,Nasdaq Omx Nordic,AUD,DKK\n"
        "AUD,AUD CASH,Cash,6000,6000,100,-,AUD,AUD"
    )
    assert value(study) == pytest.approx(100_000)
    assert [(line.ticker, line.value) for line in study.unmeasured] == [("EEE-B.CO", 30_000)]


def test_a_company_called_cash_is_a_stock_and_a_banks_balance_is_not():
    Path("book.csv").write_text(
        "Ticker,Name,Shares,Value\nCASH,Alpha Financial Inc.,400,20000\nLOAN,Bravo Capital Corp,2000,10000\n"
        "CASH,Charlie Bank Ltd,,700\nCASH,Delta Bank Ltd,300,300\n"
    )
    statement = cvarport.read_statement("book.csv")
    assert (statement.positions["shares"].to_dict(), statement.cash) == ({"CASH": 400, "LOAN": 2000}, 1000)


def test_a_bond_is_priced_for_a_hundred_and_a_stock_is_not():
    text = "Symbol,Description,Quantity,Price,Value\nAAA,Alpha,1000,50,50000\n{},20000,97.5,19700"
    assert [line.value for line in assess(text.format("GSBG27,Treasury 4.75% 2027")).unmeasured] == [19_700]
    with pytest.raises(DataError, match="but its value is given as"):
        assess(text.format("BBB,Bravo"))


@pytest.mark.parametrize("pence", [2000, 100])
def test_a_stock_in_pence_is_no_bond_whatever_its_name(pence):
    text = (
        f"Ticker,Name,Shares,Price,Value\nAAA,Alpha,1000,50,50000\nCCC.L,Charlie Treasury plc,1000,{pence},{10 * pence}"
    )
    study = assess(text, PRICES.assign(**{"CCC.L": CLOSE["CCC.L"] * pence / 2000}))
    assert exposures(study) == pytest.approx({"AAA": 50_000, "CCC.L": 20 * pence})


class TestFutures:
    @pytest.mark.parametrize(
        ("stock", "currency", "series"),
        [("DDD.US,Equity,USD", "USD", "BULLION"), ("AAA,Equity,AUD", "USD", "BULLION"), ("AAA,Equity,", "", "^GSPC")],
    )
    def test_a_multiplier_in_another_currency_must_be_converted(self, stock, currency, series):
        text = f"Symbol,Type,Currency,Quantity,Multiplier\n{stock},10000,1\nESU4,Future,{currency},-1,50"
        prices = PRICES.rename(columns={"XJO": series})
        with pytest.raises(DataError, match="ESU4 USD 50 a point, .* pass --futures ESU4=.*:80"):
            assess(text, prices, futures={"ESU4": (series, 50)})
        assert exposures(assess(text, prices, futures={"ESU4": (series, 80)}))["ESU4"] == pytest.approx(-560_000)

    @pytest.mark.parametrize(
        ("name", "expiry"),
        [
            ("SPI Dec16'21 @SNFE", "2021-12-16"),
            ("SPI 200 Future Dec 16 2021", "2021-12-16"),
            ("SPI 200 December 16th, 2021", "2021-12-16"),
            ("SPI 200 Mar-17-22", "2022-03-17"),
            ("SPI 200 Mar 17", "2022-03-17"),
            ("SPI 200 Mar 18", "2021-03-18"),
            ("SPI 200 Mar 19", "2019-03-21"),
            ("SPI 200 18MAR21", "2021-03-18"),
            ("SPI 200 Dec '21, ASX", "2021-12-16"),
            ("SPI 200 Dec 2021 25", "2021-12-16"),
            ("Bond future Mar 22 10 Year", "2022-03-31"),
        ],
    )
    def test_a_day_in_its_name_is_not_its_year(self, name, expiry):
        assert str(expiry_of("FUT", name, dt.date(2021, 12, 8))) == expiry

    @pytest.mark.parametrize(
        ("row", "size"),
        [
            ("APU4,Future,-2,7000,,", 25),
            ("APU4,Future,-2,7000,5,", 5),
            ("APU4,Future,-2,7000,,-70000", 5),
            ("AMU4,,-2,,,", 5),
        ],
    )
    def test_the_files_own_size_counts_in_the_next_run_too(self, row, size):
        study = assess(f"ticker,type,shares,price,multiplier,notional\nAAA,Equity,10000,50,1,\n{row}")
        assert exposures(study)[row[:4]] == pytest.approx(-2 * 7000 * size)
        saved = assess(study.given.statement.as_table().to_csv(index=False))
        assert exposures(saved) == exposures(study)

    @pytest.mark.parametrize(
        ("line", "end", "is_live"),
        [
            ("APM4,", "2024-06-20", True),
            ("APM4,", "2024-06-21", False),
            ("APH25,", "2024-06-28", True),
            ("XPZ3 Index,", "2024-06-28", False),
            ("SPIFUT,SPI 200 Mar 24", "2024-06-28", False),
            ("SPIFUT,SPI 200 Sep 2024", "2024-06-28", True),
        ],
    )
    def test_one_that_has_expired_is_named_and_hedges_nothing(self, line, end, is_live):
        study = assess(f"ticker,name,shares\nAAA,Alpha,10000\n{line},-2", end=end)
        assert (len(exposures(study)) == 2, study.exit_status) == (is_live, 0 if is_live else 4)
        assert ("expired on" in cvarport.summary(study)) != is_live

    def test_a_hedge_is_not_made_in_it(self):
        options = {"holdings": {"AAA": 1e5, "BBB": 1e5, "APH4": -20}, "max_cvar": 0.015, "models": "sample"}
        trades = cvarport.compare(PRICES[["AAA", "BBB", "XJO"]], hedge="XJO", **options).tables["trades"]
        assert set(trades.query("shares_traded < 0")["ticker"]) & {"XJO", "APH4"} == {"XJO"}
        with pytest.raises(DataError, match="APH4 expired on 2024-03-21"):
            cvarport.compare(PRICES, hedge="APH4", **options)

    def test_between_two_statements_it_is_taken_to_be_rolled(self):
        held = {"2024-06-19": {"AAA": 1e4, "APM4": -2}, "2024-06-25": {"AAA": 1e4, "APU4": -2}}
        profit = cvarport.history(prices=PRICES, holdings=held).tables["history"]["profit"].sum()
        moves = CLOSE.loc["2024-06-25"] - CLOSE.loc["2024-06-19"]
        assert profit == pytest.approx(1e4 * moves["AAA"] - 50 * moves["XJO"])


@pytest.mark.parametrize(
    ("arguments", "status", "worth"),
    [
        ("saved_by_0.2.0/recipe.toml", 0, 205_557),
        ("--prices london_pounds_prices.csv --holdings london_book.csv --currencies ZZL.L=GBP", 0, 111_846),
        ("--prices london_pounds_prices.csv --holdings london_book.csv", 2, None),
        ("--prices rate_upside_down_prices.csv --holdings london_book.csv", 2, None),
        ("--prices offshore_prices.csv --holdings london_usd_line.csv --currencies ZZL.L=USD", 0, 100_418),
        ("--prices fund_prices.csv --holdings fund_in_aud.csv", 0, 130_000),
        ("--prices fund_prices.csv --holdings fund_copenhagen.csv", 4, 160_000),
        ("--prices us_prices.csv rate_long.csv --holdings us_book.csv", 0, 143_275),
        (
            "--prices us_prices.csv rate_per_euro.csv --holdings us_book.csv --headings USD=EUR/USD AUD=EUR/AUD",
            0,
            143_275,
        ),
        ("--prices wide.csv SIM-FE1.csv --holdings security_id.csv", 0, 145_453),
        ("--prices super_prices.csv --holdings super_flat.csv", 4, 200_000),
        ("--prices base_prices.csv --holdings bond_per_hundred.csv", 4, 91_346),
        ("--prices tel_aviv_prices.csv --holdings two_stocks.csv", 0, 145_453),
    ],
)
def test_the_cases_of_real_funds(cli, shared, arguments, status, worth):
    folder = shared / "cases/funds/figures"
    words = [folder / word if word.endswith((".csv", ".toml")) else word for word in arguments.split()]
    assert cli("risk", *words, "--models", "sample", "--out", "out", tables_only=True).status == status
    if worth:
        assert read_table("out", "risk")["value"][0] == pytest.approx(worth, abs=1)
