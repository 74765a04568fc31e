"""Rates, benchmarks and futures that close at other hours than the stocks, or are dated a day out."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import read_table, table_bytes

import cvarport
from cvarport import DataError

QUICK = {"models": "sample"}
DAYS = 1500
DATES = pd.bdate_range(end="2024-06-28", periods=DAYS, name="Date")
HOME, ABROAD = ["AAA", "BBB"], ["CCC.US", "DDD.US"]


def world(seed=0):
    """Log returns from one stream of news, of which 30% comes by day in Sydney and the rest by New York's close.

    The Australian dollar rises with the miners, which is the natural hedge of a foreign one.
    """
    rng = np.random.default_rng(seed)
    by_day, by_night = rng.normal(0, 0.016, (2, DAYS + 1)) * np.sqrt([[0.3], [0.7]])
    sydney, new_york = by_day[1:] + by_night[:-1], by_day[1:] + by_night[1:]
    dollars_day, dollars_night = rng.normal(0, 0.003, (2, DAYS + 1))
    log = {ticker: sydney + rng.normal(0, 0.01, DAYS) for ticker in HOME}
    log |= {ticker: new_york + rng.normal(0, 0.01, DAYS) for ticker in ABROAD}
    log["AUD"] = 0.3 * new_york + dollars_day[1:] + dollars_night[1:]
    log["AUD in Sydney"] = 0.3 * sydney + dollars_day[1:] + dollars_night[:-1]
    log["GBP"] = dollars_day[1:] + dollars_night[1:] + rng.normal(0, 0.004, DAYS)
    log["FUND"] = new_york + rng.normal(0, 0.003, DAYS)
    log["HOME FUND"] = sydney + rng.normal(0, 0.003, DAYS)
    close = 20 * np.exp(pd.DataFrame(log, DATES).cumsum())
    return close.assign(**{name: close[name] / 28 for name in ("AUD", "AUD in Sydney")}, GBP=close["GBP"] / 15)


WORLD = world()
RATE, STOCKS = WORLD["AUD"], WORLD[HOME + ABROAD]
IN_DOLLARS = STOCKS.assign(**{ticker: STOCKS[ticker] / RATE for ticker in ABROAD})


def equal(tickers):
    return (1e6 / IN_DOLLARS[tickers].iloc[-1]).round()


def assess(close, held=ABROAD, **options):
    return cvarport.assess(close, holdings=equal(held), **QUICK | options)


def figure(study, name):
    return study.tables["risk"][name].iloc[0]


def says_redated(study):
    return "are redated" in " ".join(cvarport.summary(study).split())


class TestRates:
    @pytest.mark.parametrize("name", ["AUDUSD=X", "AUD/USD"])
    @pytest.mark.parametrize("stocks", [ABROAD, HOME + ABROAD], ids=["abroad", "both"])
    @pytest.mark.parametrize("days_late", [-1, 0, 1])
    def test_each_is_put_on_the_day_that_it_moves_with_the_stocks(self, name, stocks, days_late):
        study = assess(STOCKS[stocks].assign(**{name: RATE.shift(days_late)}), end=DATES[-2])
        expected = np.log(IN_DOLLARS[ABROAD]).diff().iloc[2:-1]
        np.testing.assert_allclose(study.margins.by_date.log[ABROAD].iloc[2:], expected, atol=1e-12)
        assert figure(study, "value") == pytest.approx(IN_DOLLARS[ABROAD].iloc[-2] @ equal(ABROAD))
        assert says_redated(study) == bool(days_late)

    def test_one_that_the_stocks_say_nothing_of_is_settled_by_another_rate(self):
        late = WORLD[["AUD", "GBP"]].shift().set_axis(["AUD/USD", "GBP/USD"], axis=1)
        rates = assess(STOCKS.join(late)).prices.rates
        np.testing.assert_allclose(rates["GBP/USD"].iloc[:-1], WORLD["GBP"].iloc[: len(rates) - 1])
        mixed = assess(STOCKS.join(late.assign(**{"GBP/USD": WORLD["GBP"]}))).prices.rates
        np.testing.assert_allclose(mixed["GBP/USD"], WORLD["GBP"])

    def test_a_series_that_is_named_for_its_currency_settles_one(self):
        unrelated = world(seed=1)[HOME]
        close = unrelated.assign(FUND_USD=WORLD["FUND"], **{"AUD/USD": RATE.shift()})
        rates = assess(close, HOME, benchmark="FUND_USD").prices.rates["AUD/USD"]
        np.testing.assert_allclose(rates, RATE[rates.index])

    def test_one_of_yahoos_that_nothing_settles_goes_with_its_others(self):
        noise = 1.3 * np.exp(pd.Series(np.random.default_rng(3).normal(0, 0.005, DAYS), DATES).cumsum())
        close = STOCKS.assign(**{"AUDUSD=X": RATE.shift(), "CAD=X": noise, "EUR/USD": noise[::-1].to_numpy()})
        rates = assess(close).prices.rates
        assert rates["USD/CAD"][DATES[99]] == noise.iloc[100]
        assert rates["EUR/USD"][DATES[99]] == close["EUR/USD"].iloc[99]

    @pytest.mark.parametrize(("name", "stocks"), [("AUD/USD", HOME + ABROAD), ("FXRUSD", ABROAD)])
    def test_one_of_sydneys_close_keeps_its_dates_and_so_does_its_recipe(self, cli, name, stocks):
        STOCKS[stocks].assign(**{name: WORLD["AUD in Sydney"]}).to_csv("prices.csv")
        Path("book.csv").write_text("ticker,shares\nCCC.US,1000\n")
        result = cli("risk", "--prices", "prices.csv", "--holdings", "book.csv", "--models", "sample", "--out", "out")
        assert "redated" not in result.out
        np.testing.assert_allclose(pd.read_csv("out/rates.csv").iloc[:, 1], WORLD["AUD in Sydney"])
        assert cli("risk", "out/recipe.toml", "--out", "again", tables_only=True).status == 0
        assert table_bytes("again") == table_bytes("out")

    def test_a_saved_study_is_not_redated_twice(self, cli):
        STOCKS.assign(**{"AUDUSD=X": RATE.shift()}).to_csv("prices.csv")
        Path("book.csv").write_text("ticker,shares\nCCC.US,1000\nAAA,500\nUSD CASH,9000\n")
        flags = ["--drivers", "AUDUSD=X", "--models", "sample", "--out", "out"]
        assert "redated" in cli("risk", "--prices", "prices.csv", "--holdings", "book.csv", *flags).out
        assert "redated" not in cli("risk", "out/recipe.toml", "--out", "again", tables_only=True).out
        assert table_bytes("again") == table_bytes("out")
        np.testing.assert_allclose(pd.read_csv("out/prices.csv")["AUDUSD=X"].iloc[:-1], RATE.iloc[:-1])

    def test_only_the_years_in_which_yahoo_was_late_are_moved(self):
        dates = pd.bdate_range("2007-06-01", periods=DAYS, name="Date")
        true = RATE.set_axis(dates)
        yahoos = true.where(dates < "2010-08-03", true.shift())
        rates = assess(STOCKS.set_axis(dates).assign(**{"AUDUSD=X": yahoos})).prices.rates
        np.testing.assert_allclose(rates["AUD/USD"], true.iloc[:-1])

    def test_in_a_gap_the_last_rate_stands_and_no_later_one(self):
        gappy = RATE.mask(np.isin(np.arange(DAYS) % 20, [7, 8, 9]))
        study = assess(STOCKS.assign(**{"AUD/USD": gappy}))
        np.testing.assert_allclose(study.margins.by_date.price["CCC.US"], STOCKS["CCC.US"] / gappy.ffill())

    def test_foreign_cash_closes_when_its_rate_does(self):
        """By date, the US dollar's fall is half on the miners' next day, so it would seem less of a hedge."""
        book = cvarport.Statement(
            pd.DataFrame({"shares": [1e4], "price": np.nan, "value": np.nan, "weight": np.nan}, ["AAA"]),
            others=(cvarport.OtherLine("USD CASH", "foreign_cash", np.nan, "USD", 1e5),),
        )
        close = STOCKS[HOME].assign(**{"AUD/USD": RATE})
        risk = cvarport.assess(close, holdings=book, forecast="static", **QUICK).yardstick
        monthly = np.log(close).diff(21).corr().loc["AAA", "AUD/USD"]
        assert risk.correlation[0, risk.tickers.index("USD CASH")] == pytest.approx(-monthly, abs=0.08)

    def test_a_backtest_does_not_see_the_rate_of_its_decision_day(self):
        """Wellington closes before Sydney, so its stock's last price is known, but that day's rate is not."""
        close = STOCKS[HOME].assign(**{"EEE.NZ": WORLD["HOME FUND"], "AUDNZD=X": WORLD["GBP"]}).tail(420)

        def weights(prices):
            table = cvarport.backtest(prices, window=340, rebalance=30, **QUICK).tables["backtest_weights"]
            return table.query("model == 'sample'").set_index(["date", "portfolio", "ticker"])["weight"]

        before = weights(close)
        date = before.index.get_level_values("date").unique()[0]
        rate_moved, stock_moved = close.copy(), close.copy()
        rate_moved.loc[date:, "AUDNZD=X"] *= 1.08
        stock_moved.loc[date:, "EEE.NZ"] *= 0.92
        pd.testing.assert_series_equal(weights(rate_moved)[date], before[date], rtol=1e-9)
        assert (weights(stock_moved)[date] - before[date]).abs().max() > 0.005


def over_months(tickers, index):
    """The beta and the annual tracking error of equal weights, from returns in which a day's delay hardly shows."""
    book, theirs = np.log(IN_DOLLARS[tickers]).diff(21).mean(axis=1), np.log(index).diff(21)
    return book.cov(theirs) / theirs.var(), (book - theirs).std() * np.sqrt(12)


class TestBenchmarks:
    PRICES = STOCKS.assign(**{"AUDUSD=X": RATE})

    @pytest.mark.parametrize("held", [HOME, ABROAD, HOME + ABROAD], ids=["home", "abroad", "both"])
    @pytest.mark.parametrize("name", ["FUND.US", "^GSPC", "FUND_USD", "XJO"])
    def test_it_is_converted_and_put_on_the_stocks_clock(self, held, name):
        index = WORLD["HOME FUND" if name == "XJO" else "FUND"]
        close = self.PRICES[[*held, "AUDUSD=X"]].assign(**{name: index})
        study = assess(close, held, benchmark=name, forecast="static")
        beta, error = over_months(held, index if name == "XJO" else index / RATE)
        assert figure(study, "beta") == pytest.approx(beta, abs=0.12)
        assert figure(study, "tracking_error") == pytest.approx(error, abs=0.03)

    def test_a_fund_abroad_that_is_also_held_is_valued_in_our_dollars(self):
        close = self.PRICES.assign(**{"FUND.US": WORLD["FUND"]})
        study = cvarport.assess(close, holdings={"FUND.US": 1000}, benchmark="FUND.US", **QUICK)
        assert figure(study, "value") == pytest.approx(1000 * WORLD["FUND"].iloc[-1] / RATE.iloc[-1])
        assert figure(study, "tracking_error") == pytest.approx(0, abs=1e-9)

    def test_one_of_an_unknown_market_must_have_its_currency_named(self, cli):
        self.PRICES.drop(columns=ABROAD).assign(GLOBE=WORLD["FUND"], **{"FUND.US": WORLD["FUND"]}).to_csv("prices.csv")
        equal(HOME).rename_axis("ticker").rename("shares").to_csv("book.csv")
        common = ["risk", "--prices", "prices.csv", "--tickers", *HOME, "--holdings", "book.csv", "--models", "sample"]
        assert "--currencies GLOBE=USD" in cli(*common, "--benchmark", "GLOBE").err
        cli(*common, "--benchmark", "GLOBE", "--currencies", "GLOBE=USD", "--out", "named", tables_only=True)
        cli(*common, "--benchmark", "FUND.US", "--out", "suffixed", tables_only=True)
        cli("risk", "named/recipe.toml", "--out", "again", tables_only=True)
        for folder in ("named", "again"):
            pd.testing.assert_frame_equal(read_table(folder, "risk"), read_table("suffixed", "risk"))

    def test_one_abroad_that_is_already_converted_is_still_put_on_the_clock(self):
        STOCKS[HOME].assign(GLOBE=WORLD["FUND"] / RATE).to_csv("prices.csv")
        prices = cvarport.load_prices(prices="prices.csv", currency="AUD", series=["GLOBE"])
        study = assess(prices, HOME, benchmark="GLOBE", forecast="static")
        assert figure(study, "beta") == pytest.approx(over_months(HOME, WORLD["FUND"] / RATE)[0], abs=0.12)

    @pytest.mark.parametrize(
        ("name", "fund"), [("MSCI World AUD", "FUND"), ("MSCI_WORLD_AUD", "FUND"), ("MINERS_USD", "HOME FUND")]
    )
    def test_a_currency_in_its_name_does_not_settle_its_hour(self, name, fund):
        index = WORLD[fund] / RATE if fund == "FUND" else WORLD[fund]
        quoted = index if name.endswith("AUD") else index * WORLD["AUD in Sydney"]
        close = STOCKS[HOME].assign(**{name: quoted, "FXRUSD": WORLD["AUD in Sydney"]})
        study = assess(close, HOME, benchmark=name, forecast="static")
        beta, error = over_months(HOME, index)
        assert figure(study, "beta") == pytest.approx(beta, abs=0.12)
        assert figure(study, "tracking_error") == pytest.approx(error, abs=0.03)

    @pytest.mark.parametrize(("days", "side"), [(1, "after"), (-1, "before")])
    def test_one_abroad_that_is_a_day_out_is_refused(self, days, side):
        close = STOCKS[HOME].assign(**{"AUDUSD=X": 0.7, "FUND.US": WORLD["FUND"].shift(days)})
        with pytest.raises(DataError, match=f"FUND.US moves a day {side} the stocks"):
            assess(close, HOME, benchmark="FUND.US")

    def test_a_backtest_earns_its_converted_return_and_tracks_it_across_the_night(self):
        close = self.PRICES.drop(columns=ABROAD).assign(**{"FUND.US": WORLD["FUND"]})
        study = cvarport.backtest(close, benchmark="FUND.US", window=300, rebalance=250, **QUICK)
        table, index = study.tables["backtest"].set_index("portfolio"), (WORLD["FUND"] / RATE).iloc[300:]
        growth = (index.iloc[-1] / index.iloc[0]) ** (252 / (len(index) - 1))
        assert table.loc["benchmark", "annual_return"] == pytest.approx(growth - 1)
        error = table.loc[["equal_weight"], "tracking_error"].iloc[0]
        assert error == pytest.approx(over_months(HOME, WORLD["FUND"] / RATE)[1], abs=0.03)

    def test_a_driver_is_left_as_it_is_quoted(self):
        close = self.PRICES.assign(**{"GC=F": WORLD["FUND"]})
        moves = assess(close, HOME, drivers="GC=F").forecast.drivers["GC=F"]
        np.testing.assert_allclose(moves.iloc[1:], np.log(WORLD["FUND"]).diff().iloc[1:], atol=1e-12)


@pytest.mark.parametrize("series", ["GC=F", "GOLD_USD", "BULLION"])
def test_a_future_abroad_hedges_across_the_night_and_needs_no_rate(series):
    close = STOCKS[HOME].assign(**{series: WORLD["FUND"]})
    held, future = {"AAA": 1000, "GCZ5": -1}, {"GCZ5": (series, 154)}
    study = cvarport.assess(close, holdings=held, futures=future, forecast="static", **QUICK)
    assert study.tables["positions"].set_index("ticker")["exposure"]["GCZ5"] == pytest.approx(
        -154 * close[series].iloc[-1]
    )
    true = 0.016**2 / (np.hypot(0.016, 0.01) * np.hypot(0.016, 0.003))
    assert study.yardstick.correlation[0, study.yardstick.tickers.index("GCZ5")] == pytest.approx(true, abs=0.06)


def test_a_stock_of_a_market_that_we_do_not_know_gets_its_hour_from_its_moves():
    IN_DOLLARS.set_axis(["AAA", "BBB", "CCC.ZZ", "DDD.ZZ"], axis=1).to_csv("prices.csv")
    study = cvarport.compare(cvarport.load_prices(prices="prices.csv", currency="AUD"), forecast="static", **QUICK)
    monthly = np.log(IN_DOLLARS).diff(21).corr().to_numpy()[:2, 2:].mean()
    assert study.yardstick.correlation[:2, 2:].mean() == pytest.approx(monthly, abs=0.08)


def test_a_market_that_trades_on_sundays_is_not_misdated():
    sundays = WORLD["HOME FUND"].set_axis(DATES - pd.to_timedelta(5 * (DATES.day_of_week == 4), "D")).sort_index()
    STOCKS[HOME].join((100 * sundays).rename("EEE.TA"), how="outer").assign(**{"AUD/ILS": 2.5}).to_csv("prices.csv")
    study = cvarport.assess(cvarport.load_prices(prices="prices.csv"), holdings={"EEE.TA": 1000}, **QUICK)
    assert figure(study, "value") == pytest.approx(1000 * sundays.iloc[-1] / 2.5)


def test_a_stock_that_cannot_be_converted_stops_only_what_needs_it():
    close = STOCKS.rename(columns={"DDD.US": "DDD.ZZ"})
    study = assess(close, HOME)
    assert figure(study, "cvar") == figure(assess(close[HOME], HOME), "cvar")
    assert "no rate for their currency: CCC.US, DDD.ZZ" in " ".join(study.prices.notes)
    for needs_it in (lambda: assess(close, ["CCC.US"]), lambda: cvarport.compare(close, **QUICK)):
        with pytest.raises(DataError, match="CCC.US is priced in USD"):
            needs_it()


class TestRealPrices:
    MINERS = ("FCX.US", "NEM.US", "NUE.US", "ALB.US")

    @pytest.fixture
    def read(self, shared):
        return lambda name: pd.read_csv(shared / f"data/{name}.csv.gz", index_col=0, parse_dates=True)

    def test_yahoos_rate_gives_the_risk_that_a_currency_fund_does(self, read):
        stocks = pd.DataFrame({ticker: read(f"offshore/{ticker}")["Adj Close"] for ticker in self.MINERS})
        rates = read("offshore/AUDUSD=X")["Close"], read("commodities_close")["FXA_ETF_USD"] / 100
        for end in ("2020-03-31", "2022-06-30"):
            options = {"holdings": (1e6 / stocks.loc[end]).round(), "end": end, **QUICK}
            yahoos, funds = (cvarport.assess(stocks.assign(**{"AUDUSD=X": rate}), **options) for rate in rates)
            assert figure(yahoos, "cvar") == pytest.approx(figure(funds, "cvar"), rel=0.03)

    def test_the_big_miners_follow_a_mining_fund_in_new_york(self, read):
        others = {"PICK.US": read("commodities_close")["PICK_ETF_USD"], "AUDUSD=X": read("offshore/AUDUSD=X")["Close"]}
        stocks = read("liquid19_close")[["BHP", "RIO", "FMG"]].loc[:"2022-12-30"]
        close = stocks.join(pd.DataFrame(others), how="outer").loc[:"2022-12-30"]
        study = cvarport.assess(close, holdings=(1e6 / stocks.iloc[-1]).round(), benchmark="PICK.US", **QUICK)
        assert figure(study, "beta") == pytest.approx(0.90, abs=0.1)
        assert figure(study, "tracking_error") == pytest.approx(0.16, abs=0.02)
