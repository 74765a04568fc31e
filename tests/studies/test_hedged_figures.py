"""Shocks, exposures, horizons and dividends, for books that hold currencies, shorts, futures or suspended stocks."""

import numpy as np
import pandas as pd
import pytest
from support import make_market

import cvarport

QUICK = {"models": "sample"}


def row(study, table):
    return study.tables[table].iloc[0]


def statement(values, **cash):
    positions = pd.DataFrame({"shares": np.nan, "price": np.nan, "value": pd.Series(values), "weight": np.nan})
    lines = [cvarport.OtherLine(f"{code} CASH", "foreign_cash", value, code) for code, value in cash.items()]
    return cvarport.Statement(positions, others=tuple(lines))


class TestCurrencyShocks:
    RATES = np.exp(np.random.default_rng(2).normal(0, 0.006, (2000, 2)).cumsum(axis=0)) * [0.7, 1.3]
    # The stocks have nothing to do with the rates.
    CLOSE = make_market(2000, 3)[0].set_axis(["AAA", "BBB.US", "CCC.L"], axis=1) ** 0.4
    CLOSE = CLOSE.assign(**{"AUDUSD=X": RATES[:, 0], "GBPUSD=X": RATES[:, 1], "USDAUD=X": 1 / RATES[:, 0]})
    BOOK = statement({"AAA": 1e6, "BBB.US": 2e6, "CCC.L": 3e6}, USD=4e6)

    @pytest.mark.parametrize(
        ("moves", "dollar", "pound"),
        [
            ({"AUDUSD=X": 0.1}, 1 / 1.1 - 1, 0),
            ({"AUDUSD=X": -0.1}, 1 / 0.9 - 1, 0),
            ({"USDAUD=X": 0.1}, 0.1, 0),
            ({"USD CASH": -0.2}, -0.2, 0),
            ({"GBPUSD=X": -0.08}, 0, -0.08),
            ({"AUDUSD=X": 0.1, "GBPUSD=X": 0.05}, 1 / 1.1 - 1, 1.05 / 1.1 - 1),
        ],
    )
    def test_the_direct_loss_is_what_the_rates_do_to_the_value(self, moves, dollar, pound):
        drivers = [name for name in moves if "=" in name]
        study = cvarport.assess(self.CLOSE, holdings=self.BOOK, drivers=drivers, joint_shock=moves, **QUICK)
        assert row(study, "stress_shock")["direct_loss"] == pytest.approx(-0.6 * dollar - 0.3 * pound, abs=1e-6)
        if dollar:
            expected = study.tables["stress_stocks"].set_index("ticker")["expected_move"]
            assert expected["USD CASH"] == pytest.approx(dollar)
            assert expected["BBB.US"] == pytest.approx(dollar, abs=0.15 * abs(dollar))

    def test_a_stock_that_is_named_too_has_the_move_that_was_asked_for(self):
        moves = {"AUDUSD=X": 0.1, "BBB.US": -0.05}
        study = cvarport.assess(self.CLOSE, holdings=self.BOOK, drivers="AUDUSD=X", joint_shock=moves, **QUICK)
        assert row(study, "stress_shock")["direct_loss"] == pytest.approx(0.2 * 0.05 + 0.4 / 11, abs=1e-6)


def test_a_driver_that_settles_on_a_months_average_has_its_share_of_a_months_risk():
    rng = np.random.default_rng(0)
    dates = pd.bdate_range(end="2024-06-28", periods=2000)
    spot = pd.Series(rng.normal(0, 0.02, 2000), dates).cumsum()
    by_month = spot.groupby(dates.to_period("M"))
    days, so_far = by_month.transform("size"), by_month.cumcount() + 1
    future = (by_month.cumsum() + (days - so_far) * spot) / days
    log = pd.DataFrame(rng.normal(0, 0.016, (2000, 2)).cumsum(axis=0), dates, ["AAA", "BBB"]).add(0.5 * spot, axis=0)
    study = cvarport.assess(
        np.exp(log.assign(ORE=future)), holdings=statement({"AAA": 1e9, "BBB": 1e9}), drivers="ORE", **QUICK
    )
    monthly = log.mean(axis=1).diff(21).corr(future.diff(21)) ** 2
    assert monthly > 1.4 * log.mean(axis=1).diff().corr(future.diff()) ** 2
    assert row(study, "exposures")["risk_share"] == pytest.approx(monthly, abs=0.03)


def test_iron_ore_has_two_fifths_of_the_big_miners_risk(shared):
    stocks, series = (
        pd.read_csv(shared / f"data/{name}_close.csv.gz", index_col=0) for name in ("liquid19", "commodities")
    )
    close = stocks[["BHP", "RIO", "FMG"]].join(series["IRONORE_62_USD"])
    options = {"drivers": "IRONORE_62_USD", "start": "2018-01-01", "end": "2023-01-31", **QUICK}
    study = cvarport.assess(close, holdings=statement(dict.fromkeys(["BHP", "RIO", "FMG"], 1e6)), **options)
    assert row(study, "exposures")["risk_share"] == pytest.approx(0.39, abs=0.03)


class TestStocksThatAreNotHeld:
    HELD = make_market(700, 4, seed=1)[0]
    # They are wilder than the held ones, and end in a storm of their own.
    OTHERS = np.log(make_market(700, 12, seed=2)[0].add_prefix("X")).diff().fillna(0.0)
    OTHERS = 10 * np.exp((2 * OTHERS.mask(np.arange(700)[:, None] + 0 * OTHERS > 692, -0.04)).cumsum())
    BOOK = statement(dict.fromkeys(HELD, 1e6))

    @pytest.mark.parametrize("model", ["t_copula_margins", "glasso"])
    def test_they_have_no_say_in_a_stocks_shock(self, model):
        options = {"holdings": self.BOOK, "shock": {"BBB": -0.1}, "models": model}
        alone = row(cvarport.assess(self.HELD, **options), "stress_shock")
        among = self.HELD.join(self.OTHERS)
        ordered = pd.Series(cvarport.compare(among, **options).books["now"].shocks[0]._asdict())
        for found in (row(cvarport.assess(among, **options), "stress_shock"), ordered):
            for figure in ("expected_loss", "tail_loss"):
                assert found[figure] == pytest.approx(alone[figure], rel=1e-6)

    @pytest.mark.parametrize("silent_days", [8, 60])
    def test_a_suspended_holding_has_its_own_risk_for_each_day_of_silence(self, silent_days):
        close = self.HELD.copy()
        close.iloc[-silent_days:, 1] = np.nan
        alone, among = (cvarport.assess(one, holdings=self.BOOK, **QUICK) for one in (close, close.join(self.OTHERS)))
        assert row(among, "risk")["cvar"] == pytest.approx(row(alone, "risk")["cvar"], rel=0.02)
        last_day = cvarport.fit_margins(cvarport.clean_prices(cvarport.Prices.from_frames(close.dropna())))
        own = last_day.volatility["BBB"] / last_day.market_scale[-1]
        assert alone.margins.volatility["BBB"] / alone.margins.market_scale[-1] == pytest.approx(
            own * np.sqrt(min(silent_days + 1, 21))
        )
        assert "not trading" in alone.tables["positions"].set_index("ticker")["stand_in"]["BBB"]

    def test_the_others_news_does_not_scale_a_suspended_holding(self):
        close = self.HELD.copy()
        close.iloc[-40:, 1] = np.nan
        close.iloc[-3:, 0] *= [0.95, 0.9, 0.85]
        for sliver in (0, 1e4):
            study = cvarport.assess(close, holdings=statement({"BBB": 1e6, "AAA": sliver}), **QUICK)
            assert study.forecast.scale_of(study.books["now"].weights)[-1] == pytest.approx(1, abs=0.01)
        half = cvarport.assess(close, holdings=statement({"BBB": 1e5, "AAA": 1e6}), **QUICK)
        assert half.forecast.scale_of(half.books["now"].weights)[-1] > 1.3


class TestAMonthOfLongsAndShorts:
    VOLATILITY = pd.Series({"BIG": 0.017, "IDX": 0.012, "J1": 0.06, "J2": 0.045, "J3": 0.05, "J4": 0.055})
    LOADINGS = np.array([0.8, 0.95, 0.45, 0.45, 0.45, 0.45])
    JUNIORS = dict.fromkeys(["J1", "J2", "J3", "J4"], 0.25)
    BOOKS = ({"BIG": 1, "J1": -0.5}, {"BIG": 1, "J1": -1}, JUNIORS | {"IDX": -1}, {"J1": 1, "J2": -1}, {"J1": -1})

    def margins(self, forecast):
        rng = np.random.default_rng(0)
        shocks = self.LOADINGS * rng.standard_normal((2500, 1)) + np.sqrt(1 - self.LOADINGS**2) * rng.standard_normal(
            (2500, 6)
        )
        log = pd.DataFrame(shocks, pd.bdate_range("2014", periods=2500), self.VOLATILITY.index) * self.VOLATILITY
        return cvarport.fit_margins(cvarport.Returns.from_log_returns(log), cvarport.MarginSettings(forecast=forecast))

    @pytest.mark.parametrize("kind", ["gaussian", "fitted"])
    def test_the_closed_form_is_within_4_per_cent_of_lognormal_draws(self, kind):
        margins = self.margins("static")
        settings = cvarport.RiskSettings(horizon=21, risk=kind)
        risk = cvarport.build_risk(margins, cvarport.fit_dependence("c_vine", margins), settings)
        logs = np.random.default_rng(1).multivariate_normal(-(risk.volatility**2) / 2, risk.covariance, 400_000)
        for book in self.BOOKS:
            weights = pd.Series(book).reindex(risk.tickers, fill_value=0.0).to_numpy(float)
            losses = np.sort(-np.expm1(logs) @ weights)[-20_000:]
            assert risk.cvar(weights) == pytest.approx(losses.mean(), rel=0.04), book
            assert risk.value_at_risk(weights) == pytest.approx(losses[0], rel=0.06), book

    def test_a_shorts_losses_do_not_raise_volatility_as_falls_do(self):
        margins = self.margins("moving")
        settings = cvarport.RiskSettings(horizon=21, risk="scenario", scenarios=40_000)
        drawn = cvarport.build_risk(margins, cvarport.fit_dependence("c_vine", margins), settings)
        closed = cvarport.yardstick(margins, settings)
        for book in self.BOOKS:
            weights = pd.Series(book).reindex(closed.tickers, fill_value=0.0).to_numpy(float)
            at_markets_scale = closed.cvar(weights) / closed.tail.multiple(weights)
            assert at_markets_scale == pytest.approx(drawn.cvar(weights), rel=0.08), book


class TestAShortFuturesDividends:
    STOCKS = make_market(620, 3)[0]
    CLOSE = STOCKS.assign(XJO=700 * np.exp(np.log(STOCKS).mean(axis=1)) * make_market(620, 1, seed=5)[0]["AAA"] ** 0.2)
    GROWTH = pd.Series(1 + 0.06 / 252, CLOSE.index).cumprod()

    def hedged(self, close, adjusted, index="XJO"):
        """Half of the value is sold in futures."""
        weights = pd.DataFrame({"AAA": 0.5, "BBB": 0.5, index: -0.5}, [close.index[0]])
        prices = cvarport.Prices.from_frames(close, adjusted=adjusted)
        options = {"hedge": index, "max_cvar": 0.5, "window": 300, "rebalance": 10, "cost_bps": 0, **QUICK}
        study = cvarport.backtest(prices, strategies={"mine": weights}, **options)
        daily = study.tables["backtest_daily"].query("model == 'mine'")
        return 252 * daily["gross_return"].mean(), " ".join(cvarport.summary(study).split())

    def test_they_are_paid_when_the_stocks_are_counted(self):
        raw, _ = self.hedged(self.CLOSE, False)
        adjusted, said = self.hedged(self.CLOSE, True)
        assert raw - adjusted == pytest.approx(0.5 * 0.037, rel=0.05)
        assert "estimated at 3.7% a year" in said

    def test_a_total_return_index_among_the_prices_shows_them(self):
        raw, _ = self.hedged(self.CLOSE, False)
        shown, said = self.hedged(self.CLOSE.assign(XNT=self.CLOSE["XJO"] * self.GROWTH), True)
        assert (raw - shown, "as XNT shows" in said) == (pytest.approx(0.5 * 0.06, abs=0.003), True)

    @pytest.mark.parametrize("name", ["XJT", "XJOAI", "GOLD_AUD"])
    def test_a_series_that_has_its_own_or_pays_none_is_not_charged(self, name):
        close = self.CLOSE.rename(columns={"XJO": name})
        assert self.hedged(close, True, name)[0] == pytest.approx(self.hedged(close, False, name)[0])

    @pytest.mark.parametrize("cash_shows_none", [False, True])
    def test_a_history_counts_them_unless_the_cash_adds_up_without(self, cash_shows_none):
        before, after = self.CLOSE.iloc[-2], self.CLOSE.iloc[-1]
        by_price = 1e4 * (after["AAA"] - before["AAA"]) - 25 * (after["XJO"] - before["XJO"])
        positions = statement({"AAA": np.nan}).positions.assign(shares=1e4)
        future = cvarport.OtherLine("APU4", "derivative", 0.0, quantity=-1, ticker="APU4")
        later_cash = 1e5 - 25 * (after["XJO"] - before["XJO"]) if cash_shows_none else 2e5
        held = [
            cvarport.Statement(positions, cash, date=day.name, others=(future,))
            for day, cash in ((before, 1e5), (after, later_cash))
        ]
        study = cvarport.history(prices=cvarport.Prices.from_frames(self.CLOSE, adjusted=True), holdings=held)
        paid = 0.0 if cash_shows_none else 25 * before["XJO"] * 0.037 / 252
        assert study.tables["history"]["profit"].sum() == pytest.approx(by_price - paid)

    def test_between_statements_they_leave_the_cash(self):
        days = self.CLOSE.iloc[-4:]
        positions = statement({"AAA": np.nan}).positions.assign(shares=1e4)
        future = cvarport.OtherLine("APU4", "derivative", 0.0, quantity=-1, ticker="APU4")
        held = [cvarport.Statement(positions, 1e5, date=days.index[0], others=(future,))]
        prices = cvarport.Prices.from_frames(self.CLOSE, adjusted=True)
        study = cvarport.history(prices=prices, holdings=held, end=days.index[-1].date())
        move = days.iloc[-1] - days.iloc[0]
        paid = 25 * days["XJO"].iloc[:-1].sum() * 0.037 / 252
        assert study.tables["history"]["profit"].sum() == pytest.approx(1e4 * move["AAA"] - 25 * move["XJO"] - paid)
