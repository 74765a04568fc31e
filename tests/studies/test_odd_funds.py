"""Funds that are emptied, overdrawn, short or all in cash, against plain arithmetic."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import make_market

import cvarport
from cvarport.margins.simulation import Simulator
from cvarport.market.files.runs.record_files import write_run
from cvarport.market.statement import Statement, share_positions
from cvarport.risk.build import build_risk

CLOSE, VOLUME = make_market(420, 4, seed=6)
DAY = CLOSE.index[-20:]
AAA = CLOSE["AAA"]
QUICK = {"models": "sample"}
WALK = {"window": 300, "rebalance": 60, "jobs": 1, **QUICK}


def words_of(study):
    return " ".join(cvarport.summary(study).split())


def statement(cash, **shares):
    return Statement(share_positions(pd.Series(shares, dtype=float)), cash)


def transactions(*rows):
    return pd.DataFrame(rows, columns=["date", "type", "ticker", "quantity", "price", "amount"])


def at_close(day, side, ticker="AAA"):
    return DAY[day], side, ticker, 1000, CLOSE[ticker][DAY[day]], math.nan


def test_an_account_that_is_closed_early_has_the_money_weighted_return_of_its_own_days():
    study = cvarport.history(prices=CLOSE, transactions=transactions(at_close(2, "buy"), at_close(6, "sell")))
    assert study.money_weighted_return == pytest.approx(AAA[DAY[6]] / AAA[DAY[2]] - 1)


def test_a_fund_that_only_ever_holds_its_benchmark_is_level_with_it_through_spells_of_holding_nothing():
    trades = transactions(at_close(2, "buy"), at_close(6, "sell"), at_close(11, "buy"), at_close(15, "sell"))
    study = cvarport.history(prices=CLOSE, transactions=trades, benchmark={"AAA": 1.0})
    growth = AAA[DAY[6]] / AAA[DAY[2]] * AAA[DAY[15]] / AAA[DAY[11]]
    assert study.tables["history"][["wealth", "benchmark_wealth"]].iloc[-1].tolist() == pytest.approx([growth] * 2)


def test_dividends_that_the_benchmark_lacks_are_no_part_of_the_gap_to_it():
    paid = transactions((DAY[8], "dividend", "AAA", math.nan, math.nan, 0.04 * 1000 * AAA[DAY[8]]))
    study = cvarport.history(
        prices=CLOSE, holdings={DAY[0]: {"AAA": 1000}}, transactions=paid, benchmark={"AAA": 0.3, "BBB": 0.7}
    )
    moves = CLOSE.pct_change().loc[DAY[1:]]
    gap = (1 + moves["AAA"]).prod() - (1 + moves[["AAA", "BBB"]] @ [0.3, 0.7]).prod()
    assert study.tables["allocation_selection"][["allocation", "selection"]].sum(axis=None) == pytest.approx(gap)
    assert "The fund's dividends are left out" in words_of(study)


@pytest.mark.parametrize("shares", [-1000, 1000])
@pytest.mark.parametrize("is_paid", [True, False])
def test_a_dividend_is_not_unexplained_whether_or_not_its_cash_has_moved(shares, is_paid, tmp_path):
    traded = CLOSE.copy()
    traded.loc[: DAY[-2], "AAA"] /= 0.97
    prices = replace(cvarport.Prices.from_frames(CLOSE, adjusted=True), traded=traded)
    write_run(cvarport.assess(prices, holdings=statement(1e5, AAA=shares), end=DAY[-2], **QUICK).run, tmp_path / "a")
    paid = is_paid * shares * 0.03 * traded["AAA"][DAY[-2]]

    def morning(added):
        held = statement(1e5 + paid + added, AAA=shares)
        return words_of(cvarport.assess(prices, holdings=held, since=tmp_path / "a", **QUICK))

    assert "unexplained" not in morning(0)
    assert "in its value is unexplained" in morning(20_000)


@pytest.mark.parametrize(("trade", "is_cautioned"), [("-100", False), ("+100", True)])
def test_a_what_if_sale_in_an_overdrawn_book_does_not_cost_more_than_its_cash(trade, is_cautioned):
    held = statement(-0.5 * 1000 * AAA.iloc[-1], AAA=1000, BBB=1000)
    study = cvarport.assess(CLOSE, holdings=held, what_if={"AAA": trade}, **QUICK)
    assert ("cost more than the cash held" in words_of(study)) == is_cautioned


@pytest.mark.parametrize("weight", [-0.2, 0.2])
def test_a_fall_that_is_left_out_is_called_so_for_a_short_as_for_a_long(weight):
    close, volume, day = CLOSE.copy(), VOLUME.copy(), CLOSE.index[-40]
    close.loc[day:, "CCC"] *= 0.45
    volume.loc[day, "CCC"] = 2.5 * volume["CCC"].tail(100).median()
    bounds = {"CCC": (weight - 0.01, weight + 0.01)}
    study = cvarport.backtest(close, volume, max_short=0.3, max_risk_share=1, stock_weights=bounds, **WALK)
    ours = study.scores.performances[study.scores.lead].annual_return
    assert "look like corporate actions, and are left out: CCC" in words_of(study)
    assert study.doubts.if_actions.annual_return == pytest.approx(ours)
    assert np.sign(ours - study.doubts.if_losses.annual_return) == np.sign(weight)


def test_a_budget_over_a_horizon_is_not_set_beside_a_one_day_cvar_without_saying_so():
    words = words_of(cvarport.backtest(CLOSE, horizon=10, max_cvar=0.05, **WALK))
    assert "Held to a 10-day CVaR budget of 5%" in words
    assert "Its realised one-day CVaR was" in words


@pytest.mark.parametrize("cash_rate", [0.0, 0.05])
def test_a_rival_that_stays_in_cash_earns_its_interest(cash_rate):
    study = cvarport.backtest(CLOSE, strategies={"cash": lambda past: 0 * past.mean()}, cash_rate=cash_rate, **WALK)
    results = study.tables["backtest"].set_index("model")
    assert results.loc["cash", "annual_return"] == pytest.approx(cash_rate)
    gap = study.scores.performances[study.scores.lead].realised_cvar - results.loc["cash", "realised_cvar"]
    assert f"had a realised CVaR {100 * gap:.2f} points higher" in words_of(study)
    assert (cvarport.save(study, "out") / "backtest.xlsx").exists()


def suspended_for(days, **options):
    close = CLOSE.copy()
    close.iloc[-days:, 0] = np.nan
    return cvarport.assess(close, holdings={"AAA": 1000}, **QUICK, **options)


def test_a_suspended_holding_is_as_risky_when_thin_stocks_are_kept():
    usual, kept = (suspended_for(15, keep_thin=is_kept).tables["risk"]["cvar"][0] for is_kept in (False, True))
    trading = cvarport.assess(CLOSE.iloc[:-15], holdings={"AAA": 1000}, **QUICK).tables["risk"]["cvar"][0]
    assert kept == pytest.approx(usual, rel=0.02)
    assert kept == pytest.approx(4 * trading, rel=0.25)


def with_a_new_stock(silent_days, prices=AAA.iloc[:12], **options):
    """AAA is too new to be fitted, and its last trades are the same whenever they stop."""
    close = CLOSE.assign(AAA=np.nan)
    last = len(close) - silent_days
    close.iloc[last - 12 : last, 0] = np.asarray(prices)
    study = cvarport.assess(close, holdings={"AAA": 1000, "BBB": 500}, **QUICK, **options)
    assert "AAA" not in study.margins.tickers
    return study.forecast


@pytest.mark.parametrize("horizon", [1, 4, 10])
def test_a_silent_stand_in_catches_up_once_in_closed_form_and_in_scenarios(horizon):
    silent, trading = (with_a_new_stock(days, horizon=horizon) for days in (8, 0))
    place = silent.tickers.index("AAA")
    # Its next day stands for nine, and ordinary ones follow.
    expected = np.ones(len(silent.tickers))
    expected[place] = math.sqrt((9 + horizon - 1) / horizon)
    np.testing.assert_allclose(silent.yardstick.covariance, trading.yardstick.covariance * np.outer(expected, expected))
    np.testing.assert_allclose(silent.yardstick_of(["AAA"]).volatility, silent.yardstick.volatility[place])
    of_fitted = np.random.default_rng(0).normal(0, 0.002, (50, len(silent.margins.tickers)))
    drawn, usual = (forecast.links.draw(of_fitted, horizon, seed=1) for forecast in (silent, trading))
    np.testing.assert_allclose(drawn, usual * expected)
    assert silent.annual_covariance[place, place] / trading.annual_covariance[place, place] == pytest.approx(260 / 252)


def test_a_silent_stand_in_has_the_cvar_and_scale_of_a_larger_holding_that_trades():
    silent, trading = (with_a_new_stock(days) for days in (8, 0))
    held = silent.spread(["AAA", "BBB"], np.array([0.2, 0.8]))
    larger = trading.spread(["AAA", "BBB"], np.array([0.6, 0.8]))
    assert silent.yardstick.cvar(held) == pytest.approx(trading.yardstick.cvar(larger), rel=1e-6)
    np.testing.assert_allclose(silent.scale_of(held), trading.scale_of(larger))


def test_a_silent_stand_in_has_one_mean_in_closed_form_and_in_scenarios():
    forecast = with_a_new_stock(8, mean="sample", horizon=4)
    of_fitted = build_risk(forecast.margins, cvarport.fit_dependence("sample", forecast.margins), forecast.settings)
    drawn = forecast.links.draw(np.tile(of_fitted.mean, (2, 1)), 4, seed=1)
    assert np.abs(of_fitted.mean).min() > 1e-5
    np.testing.assert_allclose(drawn.mean(axis=0), forecast.under(of_fitted).mean)


def test_a_wild_stand_ins_catch_up_stops_at_the_largest_volatility():
    forecast = with_a_new_stock(20, prices=[50.0, 55.0] * 6)
    assert forecast.yardstick_of(["AAA"]).volatility == pytest.approx([0.3], rel=0.05)


def test_over_a_horizon_a_suspended_holding_catches_up_once():
    one, ten = (suspended_for(15, horizon=days) for days in (1, 10))
    variances = [study.tables["covariance_yardstick"]["AAA"]["AAA"] for study in (one, ten)]
    # Its next day stands for sixteen, and nine ordinary ones follow.
    assert variances[1] / variances[0] == pytest.approx(25 / 16, rel=0.1)
    scores = np.random.default_rng(0).standard_normal((10, 20_000, len(ten.margins.tickers)))
    drawn = np.log1p(Simulator.of_law(ten.margins, "t").returns(scores))
    assert drawn[:, ten.margins.tickers.index("AAA")].var() == pytest.approx(variances[1], rel=0.15)
