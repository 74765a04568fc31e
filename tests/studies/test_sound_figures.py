"""The figures that a limit is held to, against plain arithmetic, at one day and at ten."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize
from support import make_market, read_table

import cvarport
from cvarport import DataError

either_horizon = pytest.mark.parametrize("horizon", [1, 10])
CLOSE = make_market(900, 6)[0]
RETURNS = CLOSE.pct_change().fillna(0.0)
HELD = (1e5 / CLOSE.iloc[-1]).round()
WEIGHTS = HELD * CLOSE.iloc[-1] / (HELD @ CLOSE.iloc[-1])
NOISE = np.random.default_rng(7).normal(0, 1, (900, 3))
INDEX = 0.9 * RETURNS.iloc[:, :4].mean(axis=1) + 0.003 * NOISE[:, 0]


def levels(returns):
    return 100 * (1 + returns).cumprod()


def assessed(close=CLOSE, volumes=None, **options):
    return cvarport.assess(close, volumes, **{"holdings": HELD, "models": "sample"} | options)


def figure(study, name):
    return study.tables["risk"][name].iloc[0]


def words_of(study):
    return " ".join(cvarport.summary(study).split())


def crashing_others(count=19):
    """Stocks of another market, which has just crashed."""
    others = make_market(900, count, seed=1)[0].add_prefix("X")
    others.iloc[-3:] *= np.array([[0.9], [0.8], [0.72]])
    return others


class TestUnheldStocks:
    @either_horizon
    @pytest.mark.parametrize("count", [19, 90])
    def test_they_do_not_move_the_books_cvar(self, horizon, count):
        alone, among = (assessed(close, horizon=horizon) for close in (CLOSE, CLOSE.join(crashing_others(count))))
        assert among.margins.market_scale[-1] > 1.5 * alone.margins.market_scale[-1]
        assert figure(among, "cvar") == pytest.approx(figure(alone, "cvar"), rel=0.03)
        assert among.tables["standing"]["month_ago"][0] == pytest.approx(
            alone.tables["standing"]["month_ago"][0], rel=0.03
        )

    def test_the_scale_is_the_recursion_on_the_books_own_residuals(self):
        close = CLOSE.join(crashing_others())
        close.iloc[-1, :6] = 0.95 * close.iloc[-2, :6]
        study = assessed(close)
        margins = study.margins
        residuals = np.clip(margins.residuals.to_numpy()[1:, :6] * margins.market_scale[1:-1, None], -10, 10)
        z = residuals @ (HELD * close.iloc[-1, :6] * margins.volatility[:6])
        square = 1.0
        for one in z / z.std():
            square = 0.075 + (0.01 + 0.13 * (one < 0)) * min(one**2, 25) + 0.85 * square
        assert square > 1.5
        assert study.tables["risk_history"]["market_scale"].iloc[-1] == pytest.approx(square**0.5, rel=1e-9)

    @either_horizon
    def test_a_sound_holding_is_fitted_wherever_it_came_from(self, horizon):
        close = CLOSE.join(crashing_others(8))
        volume = (1e7 / close).mul(np.r_[np.ones(6), np.full(8, 50)])
        inside, outside = assessed(close, volume, horizon=horizon), assessed(close, volume, top=5, horizon=horizon)
        assert figure(outside, "stand_in_share") == 0
        assert figure(outside, "cvar") == pytest.approx(figure(inside, "cvar"), rel=0.01)

    def test_a_backtests_daily_forecast_follows_the_strategys_own_returns(self):
        others = make_market(900, 12, seed=1)[0].add_prefix("X")
        crashed = others.copy()
        crashed.iloc[-20:] *= 0.7
        options = {"models": "sample", "window": 850, "rebalance": 60, "max_risk_share": 1, "jobs": 1}
        options["stock_weights"] = [f"{ticker}=:0%" for ticker in others]
        calm, after = (
            cvarport.backtest(CLOSE.join(one), **options).tables["backtest_daily"].set_index(["portfolio", "date"])
            for one in (others, crashed)
        )
        rise = after["cvar"] / calm["cvar"]
        assert rise["equal_weight"].iloc[-19] > 1.8
        np.testing.assert_allclose(rise["min_cvar"], 1, rtol=1e-4)

    @either_horizon
    def test_nor_in_a_storm_on_real_prices(self, panel, horizon):
        prices = panel("resources").between(None, "2008-10-10")
        held = (1e6 / prices.close[["BHP", "FMG", "NCM", "PDN", "BSL", "WOR"]].iloc[-1]).round()
        alone, among, top = (
            figure(assessed(one, holdings=held, horizon=horizon, **options), "cvar")
            for one, options in ((prices.select(held.index), {}), (prices, {}), (prices, {"top": 10}))
        )
        assert [among, top] == pytest.approx([alone, alone], rel=0.03)

    def test_nor_its_tracking_error_or_what_a_driver_leaves_unexplained(self):
        close = CLOSE.assign(IDX=levels(INDEX), FX=levels(pd.Series(0.003 * NOISE[:, 2], CLOSE.index)))
        alone, among = (
            assessed(one, benchmark="IDX", drivers="FX", shock="FX=-1%")
            for one in (close, close.join(crashing_others(90)))
        )
        for name in ("beta", "tracking_error"):
            assert figure(among, name) == pytest.approx(figure(alone, name), rel=0.005)
        tails = [study.tables["stress_shock"]["tail_loss"].item() for study in (alone, among)]
        assert tails[1] == pytest.approx(tails[0], rel=0.05)


class TestTrackingError:
    @either_horizon
    def test_it_is_the_weighted_deviation_of_the_active_return(self, horizon):
        study = assessed(CLOSE.assign(IDX=levels(INDEX)), benchmark="IDX", horizon=horizon)
        decay = 0.5 ** (np.arange(900)[::-1] / 60)
        weights = 0.75 * decay / decay.sum() + 0.25 / 900
        book = RETURNS @ WEIGHTS
        assert figure(study, "tracking_error") == pytest.approx(np.sqrt(252 * weights @ (book - INDEX) ** 2), rel=0.02)
        assert figure(study, "beta") == pytest.approx(weights @ (book * INDEX) / (weights @ INDEX**2), rel=0.02)

    def test_a_weeks_sell_off_doubles_the_cvar_and_hardly_moves_it(self):
        returns = RETURNS.assign(IDX=INDEX)
        returns.iloc[-3:] -= 0.045
        before, after = (assessed(levels(returns.iloc[:days]), benchmark="IDX") for days in (-5, None))
        assert figure(after, "cvar") > 1.7 * figure(before, "cvar")
        assert figure(after, "tracking_error") == pytest.approx(figure(before, "tracking_error"), rel=0.1)


class TestDrivers:
    @either_horizon
    @pytest.mark.parametrize("answers", [(0, 0.8, 0), (0, 0.3, 0.5), (0, 0, 0.8), (0.5, 0.3, 0)])
    def test_a_shock_has_its_whole_effect_whichever_days_the_stocks_answer_on(self, horizon, answers):
        ore = pd.Series(0.02 * NOISE[:, 1], CLOSE.index)
        effect = sum(size * ore.shift(days, fill_value=0.0) for days, size in zip((-1, 0, 1), answers, strict=True))
        close = levels(RETURNS.add(effect, axis=0).assign(ORE=ore))
        study = assessed(close, drivers="ORE", shock="ORE=-10%", horizon=horizon)
        assert study.tables["stress_shock"]["expected_loss"].item() == pytest.approx(0.08, rel=0.12)

    def test_an_unheard_of_move_does_not_make_the_rest_of_the_day_unheard_of(self):
        close = CLOSE.assign(FX=levels(pd.Series(0.003 * NOISE[:, 2], CLOSE.index)))
        study = assessed(close, drivers="FX", shock="FX=-5%", models="t_copula")
        shock = study.tables["stress_shock"].iloc[0]
        assert 1.2 < (shock["tail_loss"] - shock["expected_loss"]) / figure(study, "cvar") < 1.8
        assert "larger than any day since 2021: FX" in words_of(study)

    @pytest.mark.parametrize(
        ("driver", "stocks"),
        [
            ("IRONORE_62_USD", "BHP RIO FMG"),
            ("GOLD_FUT_USD", "NCM NST EVN RRL"),
            ("COPPER_LME_USD", "BHP SFR"),
            ("AUDUSD", "BHP RIO FMG"),
        ],
    )
    def test_real_shocks_are_near_the_ten_day_regression(self, panel, shared, driver, stocks):
        stocks = stocks.split()
        prices = panel("resources").select(stocks).between("2014-12-30", "2022-12-30")
        series = pd.read_csv(shared / "data/commodities_close.csv.gz", index_col=0, parse_dates=True)[driver].dropna()
        close = prices.close.join(series, how="outer").loc["2014-12-30":"2022-12-30"]
        held = (1e6 / prices.close.ffill().iloc[-1]).round()
        study = assessed(close, prices.volume, holdings=held, drivers=driver, shock={driver: -0.05})
        ten_days = np.log(close.ffill().loc[prices.dates]).diff(10).dropna()
        beta = ten_days[stocks].mean(axis=1).cov(ten_days[driver]) / ten_days[driver].var()
        assert study.tables["stress_shock"]["expected_loss"].item() == pytest.approx(0.05 * beta, rel=0.25)


class TestBenchmarks:
    @pytest.mark.parametrize(
        "study", [assessed, lambda *given, **options: cvarport.backtest(*given, window=700, **options)]
    )
    @pytest.mark.parametrize(
        ("index", "message"),
        [
            (levels(INDEX).shift(1), "moves a day after the stocks"),
            (levels(INDEX).shift(-1), "moves a day before the stocks"),
            (levels(INDEX).iloc[::5], "not a daily series"),
            (levels(INDEX).iloc[::5].reindex(CLOSE.index).ffill(), "not a daily series"),
            (levels(INDEX).iloc[:740], "ends on 2023|no price in the 160 trading days"),
        ],
    )
    def test_an_unsound_index_is_refused(self, study, index, message):
        with pytest.raises(DataError, match=message):
            study(CLOSE.assign(IDX=index), benchmark="IDX")

    def test_a_weekly_driver_is_refused(self):
        with pytest.raises(DataError, match="not a daily series"):
            assessed(CLOSE.assign(ORE=levels(INDEX).iloc[::5]), drivers="ORE")

    @either_horizon
    def test_gaps_do_not_bias_it(self, horizon):
        gappy = levels(INDEX).mask(NOISE[:, 1] > 1)
        sound, found = (
            assessed(CLOSE.assign(IDX=one), benchmark="IDX", horizon=horizon) for one in (levels(INDEX), gappy)
        )
        for name in ("beta", "tracking_error"):
            assert figure(found, name) == pytest.approx(figure(sound, name), rel=0.04)

    def test_gaps_do_not_bias_a_backtests_tracking_error(self):
        options = {"benchmark": "IDX", "window": 300, "rebalance": 600, "models": "sample", "jobs": 1}
        sound, found = (
            cvarport.backtest(CLOSE.assign(IDX=one), **options).tables["backtest"]["tracking_error"][0]
            for one in (levels(INDEX), levels(INDEX).mask(NOISE[:, 1] > 1))
        )
        assert found == pytest.approx(sound, rel=0.08)

    @either_horizon
    def test_an_inverse_index_has_a_negative_beta(self, horizon):
        study = assessed(CLOSE.assign(IDX=levels(-RETURNS @ WEIGHTS / 2)), benchmark="IDX", horizon=horizon)
        assert figure(study, "beta") == pytest.approx(-2, rel=0.01)

    @either_horizon
    def test_a_book_that_is_the_index_has_no_active_risk_and_the_fund_may_be_held(self, horizon):
        close = CLOSE.assign(FND=levels(RETURNS @ WEIGHTS))
        copied = assessed(close, benchmark="FND", horizon=horizon)
        assert figure(copied, "tracking_error") < 0.003
        held = assessed(close, holdings={"FND": 1000}, benchmark="FND", horizon=horizon)
        assert [figure(held, name) for name in ("beta", "tracking_error", "active_cvar")] == pytest.approx([1, 0, 0])
        assert figure(held, "stand_in_share") == 0

    def test_unpriced_members_are_named_and_too_many_refused(self):
        assert "3.0% of the benchmark has no prices (GONE)" in words_of(assessed(benchmark={"AAA": 0.97, "GONE": 0.03}))
        for study in (assessed, cvarport.backtest):
            with pytest.raises(DataError, match="50% of the benchmark has no prices"):
                study(CLOSE, benchmark={"AAA": 0.5, "GONE": 0.5})

    def test_a_member_that_ends_gives_its_weight_to_the_rest(self):
        close = CLOSE.copy()
        close.iloc[800:, 1] = np.nan
        study = cvarport.backtest(close, benchmark={"AAA": 0.5, "BBB": 0.5}, window=820, rebalance=99, models="sample")
        earned = study.tables["backtest_daily"].query("portfolio == 'benchmark'")["gross_return"]
        np.testing.assert_allclose(earned, RETURNS["AAA"].iloc[821:])


class TestSkill:
    OPTIONS = {"window": 400, "rebalance": 250, "models": "sample", "jobs": 1}  # noqa: RUF012
    ADJUSTED = CLOSE.mul(1.04 ** (np.arange(900) // 125), axis=0)

    def backtest_of(self, adjusted, traded, horizon):
        close = (self.ADJUSTED if adjusted else CLOSE).assign(IDX=levels(INDEX))
        prices = cvarport.Prices.from_frames(close)
        known = cvarport.Prices.from_frames(CLOSE.assign(IDX=np.nan)).close if traded else None
        prices = cvarport.Prices(prices.close, adjusted=frozenset(CLOSE.columns if adjusted else ()), traded=known)
        study = cvarport.backtest(prices, benchmark="IDX", horizon=horizon, **self.OPTIONS)
        return study, study.tables["backtest"].query("model == 'baseline'").set_index("portfolio")

    @either_horizon
    def test_dividends_are_left_out_of_the_comparison_with_a_price_index(self, horizon):
        plain, (study, paying) = self.backtest_of(False, False, horizon)[1], self.backtest_of(True, True, horizon)
        own, expected = paying.loc["equal_weight"], plain.loc["equal_weight"]
        assert own["annual_return"] > expected["annual_return"] + 0.06
        assert own["price_return"] == pytest.approx(expected["annual_return"], abs=1e-4)
        assert own["information_ratio"] == pytest.approx(expected["information_ratio"], abs=1e-3)
        assert "Without dividends on either side" in words_of(study)

    def test_without_traded_closes_there_is_no_verdict_on_return(self):
        study, table = self.backtest_of(True, False, 1)
        assert table["information_ratio"].isna().all()
        assert np.isnan(table.loc["benchmark", "return_gap"])
        assert "cannot be set against IDX" in words_of(study)
        assert "information ratio" not in words_of(study)

    @either_horizon
    def test_interest_is_no_skill(self, horizon):
        tables = cvarport.backtest(CLOSE, max_cvar=0.004, cash_rate=0.04, horizon=horizon, **self.OPTIONS).tables
        net = tables["backtest_daily"].query("portfolio == 'min_cvar'")["net_return"]
        expected = (net.mean() - (1.04 ** (1 / 252) - 1)) / net.std() * 252**0.5
        assert tables["backtest"].query("portfolio == 'min_cvar'")["sharpe"].item() == pytest.approx(expected)

    def test_each_decision_sees_only_the_forecasts_made_by_then(self, cli):
        CLOSE.to_csv("close.csv")
        first = [f"2021-09-01,{ticker},{'20%' if ticker == 'AAA' else '1%'}" for ticker in CLOSE]
        Path("dated.csv").write_text("\n".join(["date,ticker,expected_return", *first, "2023-01-02,BBB,150%"]))
        flags = ["--prices", "close.csv", "--models", "sample", "--expected-returns", "dated.csv"]
        flags += ["--portfolio", "max_return", "--max-cvar", "20%", "--max-risk-share", 1]
        result = cli("backtest", *flags, "--window", 400, "--rebalance", 250, "--out", "test")
        assert result.out.count("Out of sample, from") == 1
        weights = read_table("test", "backtest_weights").query("portfolio == 'max_return' and weight > 0.99")
        assert list(weights["ticker"]) == ["AAA", "BBB"]
        assert cli("run", "test/recipe.toml", "--end", "2022-12-30", "--out", "run").status == 0
        assert read_table("run", "comparison")["expected_return"].max() == pytest.approx(0.2, abs=1e-4)
        assert "are dated 2021-09-01, after" in cli("run", *flags, "--end", "2021-08-31", "--min-returns", 100).err

    def test_undated_forecasts_are_not_called_out_of_sample(self):
        returns = pd.Series(0.05, CLOSE.columns)
        text = words_of(cvarport.backtest(CLOSE, expected_returns=returns, min_return=0.04, **self.OPTIONS))
        assert "Out of sample, from" not in text
        assert "The expected returns have no dates" in text


class TestKnownDividends:
    """A file with closes and dividends, but no adjusted closes."""

    EX_DATES = (150, 275, 400, 525, 650, 775, 899)

    def read(self, close, paid):
        pd.concat({"Close": close.stack(), "Dividends": paid.stack()}, axis=1).rename_axis(["Date", "Ticker"]).to_csv(
            "long.csv"
        )
        return cvarport.read_prices("long.csv")

    def paying(self, size=0.05):
        """The closes as traded, and the dividends, of stocks whose holders earn what `CLOSE` does."""
        yields = 0 * CLOSE
        yields.iloc[list(self.EX_DATES)] = size
        close = CLOSE * (1 - yields).cumprod()
        return close, (yields * close.shift()).fillna(0.0)

    @either_horizon
    def test_an_ex_dates_drop_is_not_risk_and_money_is_counted_as_traded(self, horizon):
        close, paid = self.paying()
        true, raw, found = (assessed(one, horizon=horizon) for one in (CLOSE, close, self.read(close, paid)))
        assert figure(raw, "cvar") > 1.15 * figure(true, "cvar")
        assert figure(found, "cvar") == pytest.approx(figure(true, "cvar"), rel=1e-4)
        assert figure(found, "value") == pytest.approx(HELD @ close.iloc[-1])
        assert "fall by their dividends, which are added" in words_of(found)

    def test_closes_that_allow_for_them_are_left_alone_even_in_the_same_file(self):
        close, paid = self.paying()
        close["AAA"], paid["AAA"] = CLOSE["AAA"], paid["AAA"] * CLOSE["AAA"].shift() / close["AAA"].shift()
        prices = self.read(close, paid)
        np.testing.assert_allclose(prices.close.pct_change().iloc[1:, :4], RETURNS.iloc[1:, :4], atol=1e-9)
        np.testing.assert_allclose(prices.as_traded, close)

    def test_a_small_payer_goes_with_the_rest_and_alone_is_named(self):
        close, paid = self.paying(np.r_[np.full(5, 0.05), 0.004])
        np.testing.assert_allclose(self.read(close, paid).close.pct_change()[1:], RETURNS[1:], atol=1e-9)
        alone = self.read(close[["FFF"]], paid[["FFF"]])
        np.testing.assert_allclose(alone.close, close[["FFF"]])
        assert "The dividends of FFF are not added" in alone.notes[0]

    def test_a_record_that_the_close_never_fell_by_is_not_added(self):
        close, paid = self.paying()
        paid.iloc[330, 0] = 0.4 * close.iloc[329, 0]
        log = cvarport.clean_prices(self.read(close, paid)).log["AAA"].dropna()
        np.testing.assert_allclose(log, np.log(CLOSE["AAA"]).diff()[1:], atol=1e-9)

    def test_a_saved_study_does_not_add_them_again(self, cli):
        cvarport.save(assessed(self.read(*self.paying())), "first")
        assert cli("risk", "first/recipe.toml", "--out", "again", tables_only=True).status == 0
        pd.testing.assert_frame_equal(read_table("again", "risk"), read_table("first", "risk"))


class TestReplays:
    PERIOD = f"{CLOSE.index[100]:%Y-%m-%d}:{CLOSE.index[300]:%Y-%m-%d}"

    def bust(self):
        """All fall, and then one small stock soars."""
        returns = RETURNS.assign(IDX=INDEX)
        returns.iloc[101:201] -= 0.006
        returns.iloc[201:301, 5] += 0.03
        return returns

    @either_horizon
    def test_a_replay_is_the_worst_point_of_the_weights_restored_monthly(self, horizon):
        returns = self.bust()
        close = levels(returns)
        held = (1e5 / close.iloc[-1, :6]).round()
        weights = held * close.iloc[-1, :6] / (held @ close.iloc[-1, :6])
        study = assessed(close, holdings=held, benchmark="IDX", replay=self.PERIOD, horizon=horizon)
        values, path = weights, []
        for day in range(200):
            values = (weights * values.sum() if day % 21 == 0 else values) * (1 + returns.iloc[101 + day, :6])
            path.append(values.sum())
        row = study.tables["stress_periods"].iloc[-1]
        growth = close.iloc[300] / close.iloc[100]
        assert [row["loss"], row["final_loss"]] == pytest.approx([1 - min(path), 1 - path[-1]])
        assert row["worst_date"] == close.index[101 + np.argmin(path)]
        assert row["loss_if_held"] == pytest.approx(1 - weights @ growth[:6])
        assert row["loss_if_held"] < 0 < 0.3 < row["loss"]
        assert row["benchmark_loss"] == pytest.approx(1 - close["IDX"].iloc[101:301].min() / close["IDX"].iloc[100])
        assert f"FFF ({growth['FFF'] - 1:+.0%})" in words_of(study)

    @pytest.mark.parametrize(
        ("no_prices", "last_modelled"),
        [(slice(0, 200), 199), (slice(101, 301), 300), (slice(60, 330), 300), (slice(101, 300), 100)],
        ids=["listed midway", "halted for just the period", "halted for longer", "resumed on the last day"],
    )
    def test_a_holding_is_modelled_until_it_lists_or_if_it_never_trades(self, no_prices, last_modelled):
        returns = RETURNS.copy()
        returns.iloc[101:301] -= 0.003
        close = levels(returns)
        close.iloc[no_prices, 3] = np.nan
        held = (pd.Series({"AAA": 9e5, "DDD": -3e5}) / close.iloc[-1]).dropna().round()
        values = held * close.iloc[-1][held.index]
        study = assessed(close, holdings=held, cash=4e5, replay=self.PERIOD)
        weights = values / (values.sum() + 4e5)

        others = close.columns != "DDD"
        with_others = study.yardstick.covariance[:, others].mean(axis=1)
        beta = with_others[3] / with_others[others].mean()
        log = np.log(close.ffill()).diff().fillna(0.0)
        stand_in = beta * log.loc[:, others].mean(axis=1)
        log.iloc[101 : last_modelled + 1, 3] = stand_in.iloc[101 : last_modelled + 1]
        row = study.tables["stress_periods"].iloc[-1]
        assert row["loss_if_held"] == pytest.approx(-weights @ np.expm1(log.iloc[101:301].sum())[held.index])
        assert row["stand_in_share"] == pytest.approx(-weights["DDD"] * (last_modelled > 100))
        if last_modelled > 100:
            assert f"up to {-weights['DDD']:.1%} of the book, have modelled returns" in words_of(study)

    def test_one_small_holding_of_many_can_dominate_and_the_only_holding_cannot(self):
        close = make_market(900, 20)[0]
        close = close / close.iloc[100] * np.exp(-0.9 * np.clip(np.arange(900)[:, None] / 200 - 0.5, 0, 1))
        close["TTT"] *= np.exp(np.log(6.5 / close["TTT"].iloc[300]) * np.clip(np.arange(900) / 200 - 0.5, 0, 1))
        gains = (close.iloc[300] - 1).abs()
        assert 0.25 < gains["TTT"] / gains.sum() < 0.4
        held = (1e6 / close.iloc[-1]).round()
        assert "TTT (+550%)" in words_of(assessed(close, holdings=held, replay=self.PERIOD))
        assert "One holding dominates" not in words_of(assessed(close, holdings=held[["TTT"]], replay=self.PERIOD))

    def test_the_stresses_are_sorted_by_loss(self):
        study = assessed(levels(self.bust().iloc[:, :6]), replay=self.PERIOD)
        lines = cvarport.summary(study).partition("The worst stresses")[2].splitlines()
        losses = [float(word[:-1]) for line in lines[:14] for word in line.split()[-2:-1] if word.endswith("%")]
        assert len(losses) >= 4
        assert losses == sorted(losses, reverse=True)

    @either_horizon
    @pytest.mark.parametrize("fallen", ["the others", "the holding"])
    def test_a_rebalance_that_cuts_the_cvar_and_worsens_a_stress_says_so(self, horizon, fallen):
        returns = RETURNS.copy()
        returns.iloc[101:201] += np.where((CLOSE.columns == "FFF") == (fallen == "the holding"), -0.01, 0.005)
        close = levels(returns)
        held = {"FFF": round(1e6 / close["FFF"].iloc[-1])}
        study = cvarport.compare(close, holdings=held, replay=self.PERIOD, models="sample", horizon=horizon)
        before = 1 - close["FFF"].iloc[101:301].min() / close["FFF"].iloc[100]
        named = f"make these stresses worse: {self.PERIOD.replace(':', ' to ')} ({before:.1%} to "
        assert (named in words_of(study)) == (fallen == "the others")


@either_horizon
def test_the_gap_is_said_to_bound_only_what_it_bounds(horizon):
    fitted, gaussian = (
        cvarport.compare(CLOSE, models="sample", max_risk_share=1, risk=risk, horizon=horizon)
        for risk in ("fitted", "gaussian")
    )
    assert "with the tail factor held at the target's own" in words_of(fitted)
    # Over a horizon, compounding makes even a Gaussian tail factor depend on the weights.
    assert ("On its model, the target's CVaR is at most 0.00% above" in words_of(gaussian)) == (horizon == 1)
    for study in (fitted, gaussian):
        covariance, weights = study.runs["sample"].risk.covariance, study.portfolio.weights.to_numpy()
        least = optimize.nnls(
            np.linalg.cholesky(covariance).T, np.linalg.solve(np.linalg.cholesky(covariance), [1] * 6)
        )[0]
        least /= least.sum()
        above = np.sqrt(weights @ covariance @ weights / (least @ covariance @ least)) - 1
        assert -1e-9 < above <= study.tables["comparison"].set_index("portfolio")["optimality_gap"]["min_cvar"] + 1e-9
