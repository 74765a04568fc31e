"""Which orders are worth placing, which are too small, and the reason that each is given."""

import numpy as np
import pandas as pd
import pytest
from support import gaussian_risk, make_market, region_of

import cvarport
from cvarport import Limits
from cvarport.allocation.objectives import LeastCVaR
from cvarport.trading.worth import gain, pays

CLOSE = make_market(420, 6, seed=2)[0]
LAST = CLOSE.iloc[-1]
VALUE = 1e7
FREE = {"models": "sample", "max_risk_share": 1, "cost_weight": 0}


def orders_of(study):
    return study.tables["trades"].set_index("ticker")["shares_traded"].reindex(CLOSE.columns, fill_value=0)


class TestWorth:
    TICKERS = ("S0", "S1", "S2")
    NOW, NEW = np.array([0.7, 0.2, -0.1]), np.array([0.3, 0.75, -0.15])
    # The move from NOW to NEW cuts the risk if the first stock is the wild one, and adds to it otherwise.
    CUTS, ADDS = np.array([0.03, 0.01, 0.02]), np.array([0.01, 0.03, 0.02])

    @staticmethod
    def risk(volatilities):
        return gaussian_risk(np.zeros(3), np.diag(volatilities**2))

    def region(self, yardstick, **costs):
        limits = Limits(max_risk_share=1, max_short=0.2, **costs)
        now = pd.Series(self.NOW, self.TICKERS)
        return region_of(self.TICKERS, limits, own_yardstick=self.risk(yardstick), current=now)

    @pytest.mark.parametrize(
        ("model", "yardstick", "is_worth_it"),
        [(CUTS, CUTS, True), (CUTS, ADDS, False), (ADDS, CUTS, False), (ADDS, ADDS, False)],
    )
    def test_a_cut_in_cvar_must_show_on_both_the_model_and_the_yardstick(self, model, yardstick, is_worth_it):
        assert pays(LeastCVaR(), self.risk(model), self.region(yardstick), self.NOW, self.NEW) == is_worth_it

    def test_the_gain_is_on_as_much_invested_and_net_of_brokerage_and_the_extra_fee_for_shorts(self):
        region = self.region(self.CUTS, cost_bps=40, borrow_bps=600, cost_weight=0.5)
        before, after = (2.0627128075 * np.linalg.norm(self.CUTS * one) for one in (self.NOW * 0.9 / 0.8, self.NEW))
        charge = 0.5 * (0.004 * np.abs(self.NEW - self.NOW).sum() + 0.06 / 12 * 0.05)
        found = gain(LeastCVaR(), self.risk(self.CUTS), region, self.NOW, self.NEW)
        assert found == pytest.approx((before - after - charge) / before)

    def test_a_model_that_sees_no_links_gets_no_orders_that_the_yardstick_finds_worse(self):
        held = (VALUE * cvarport.compare(CLOSE, **FREE).portfolio.weights / LAST).round()
        blind = FREE | {"models": "glasso", "penalty": 1, "lasso": "plain"}
        study = cvarport.compare(CLOSE, holdings=held, **blind)
        stages = study.tables["trade_summary"].set_index("stage")
        change = stages.loc["target"] / stages.loc["now"]
        assert change["model_cvar"] < 0.98 < 1.02 < change["cvar"]
        assert not orders_of(study).any()


class TestLeastOrder:
    LEAST = 0.02 * VALUE

    def test_a_sliver_is_sold_to_close_it_however_small_the_order(self):
        held = (VALUE * pd.Series([0.1, 0.2, 0.3, 0.3995, 0, 0.0005], CLOSE.columns) / LAST).round()
        study = cvarport.compare(CLOSE, holdings=held, min_order=self.LEAST, **FREE)
        assert study.portfolio.weights["FFF"] == 0
        assert orders_of(study)["FFF"] == -held["FFF"] < 0

    @pytest.mark.parametrize("ticker", ["CCC", "FFF"], ids=["a long", "a short"])
    @pytest.mark.parametrize("off_target", [-0.003, 0.003], ids=["a purchase", "a sale"])
    def test_a_small_order_that_closes_nothing_is_left_out(self, ticker, off_target):
        options = FREE | {"max_short": 0.3, "borrow_bps": 0}
        weights = cvarport.compare(CLOSE, **options).portfolio.weights.copy()
        assert weights["FFF"] < -0.01 < 0.01 < weights["CCC"]
        weights[["AAA", "BBB", ticker]] += [-0.2 - off_target, 0.2, off_target]
        held = (VALUE * weights / LAST).round()
        free, least = (
            orders_of(cvarport.compare(CLOSE, holdings=held, cash=1.0, min_order=size, **options)) * LAST
            for size in (0, self.LEAST)
        )
        assert free[ticker] == pytest.approx(-off_target * VALUE, rel=0.1)
        assert least[ticker] == 0
        assert least[least != 0].abs().min() >= self.LEAST


def test_each_reason_sets_the_stock_against_the_books_own_weighted_average():
    returns = np.log(make_market(420, 6, seed=3)[0]).diff().fillna(0.0)
    late = returns.index[-60:]
    # One stock starts to move with the largest holding, one that is not held stops moving with any, and one turns wild.
    returns.loc[late, "CCC"] = returns.loc[late, "BBB"] * returns["CCC"].std() / returns["BBB"].std()
    returns.loc[late, "AAA"] = returns.loc[late, "AAA"].to_numpy()[::-1]
    returns.loc[late[-20:], "EEE"] *= 3
    close = 10 * np.exp(returns.cumsum())
    held = (VALUE * pd.Series([0, 0.5, 0.25, 0.03, 0.07, 0.15], CLOSE.columns) / close.iloc[-1]).round()
    earlier = cvarport.assess(close.iloc[:-60], holdings=held, models="sample")
    study = cvarport.compare(close, holdings=held, cash=0.2 * VALUE, since=cvarport.save(earlier, "earlier"), **FREE)

    weights = held * close.iloc[-1] / (held @ close.iloc[-1])
    then, today = earlier.yardstick, study.yardstick
    ratio = pd.Series(today.volatility / then.volatility, CLOSE.columns)
    rise = pd.Series((today.correlation - then.correlation) @ weights, CLOSE.columns)
    with_book = pd.Series(today.covariance @ weights, CLOSE.columns)
    figures = {
        "volatility": ratio / (ratio @ weights) - 1,
        "correlation": rise - rise @ weights,
        "marginal": with_book / (with_book @ weights),
    }
    causes = {"AAA": "correlation", "BBB": "marginal", "CCC": "correlation", "EEE": "volatility", "FFF": "marginal"}
    expected = {ticker: figures[cause][ticker] for ticker, cause in causes.items()}
    reasons = study.rebalance.reasons
    assert {ticker: reason.cause for ticker, reason in reasons.items()} == causes
    assert {ticker: reason.figure for ticker, reason in reasons.items()} == pytest.approx(expected)
    words = study.tables["trades"].set_index("ticker")["reason"]
    since = f"since {close.index[-61]:%Y-%m-%d}"
    assert words["AAA"] == f"its correlation with the book fell {-expected['AAA']:.2f} {since}"
    assert words["BBB"] == f"a dollar of it adds {expected['BBB']:.2f} times the book's average risk"
    assert words["CCC"] == f"its correlation with the book rose {expected['CCC']:.2f} {since}"
    assert words["EEE"] == f"its volatility rose {expected['EEE']:.0%} against the book's {since}"
