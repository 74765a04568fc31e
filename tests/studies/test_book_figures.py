"""A book's figures against plain arithmetic, where a slip in the wiring would pass for a figure."""

import numpy as np
import pandas as pd
import pytest
from support import make_market

import cvarport

CLOSE = make_market(500, 6)[0]
HELD = (1e4 / CLOSE.iloc[-1]).round()
MEMBERS = {"AAA": 0.7, "FFF": 0.3}


def assessed(close=CLOSE, **options):
    return cvarport.assess(close, **{"holdings": HELD, "models": "sample"} | options)


def test_tracking_error_and_beta_do_not_depend_on_the_horizon():
    day, month = (assessed(benchmark=MEMBERS, max_tracking_error=0.5, horizon=days) for days in (1, 21))
    figures = ["beta", "tracking_error"]
    pd.testing.assert_frame_equal(day.tables["risk"][figures], month.tables["risk"][figures])
    level = month.tables["limits"]["level"].item()
    assert level == pytest.approx(day.tables["risk"]["tracking_error"].item(), rel=1e-14, abs=0)
    limits = {"max_tracking_error": 0.1, "max_risk_share": 1, "headroom": 0}
    ordered = cvarport.compare(CLOSE, benchmark=MEMBERS, horizon=21, cash=1e6, models="sample", **limits)
    after = assessed(holdings=ordered.holdings_after, benchmark=MEMBERS).tables["risk"]
    assert after["tracking_error"].item() == pytest.approx(0.1, rel=2e-3)


@pytest.mark.parametrize("risk", ["fitted", "scenario"])
def test_a_stand_ins_own_noise_grows_with_the_horizon(risk):
    close = CLOSE.copy()
    close.iloc[:-50, 5] = np.nan

    def unexplained(days):
        study = cvarport.compare(close, holdings=HELD, horizon=days, risk=risk, scenarios=4000, models="sample")
        own = study.runs["sample"].risk
        covariance = np.cov(own.returns.T) if risk == "scenario" else own.covariance
        return 1 / np.linalg.inv(covariance)[5, 5]

    assert unexplained(9) / unexplained(1) == pytest.approx(9, rel=0.02 if risk == "scenario" else 1e-9)


def test_a_loss_between_the_var_and_the_cvar_is_a_breach():
    earlier = assessed(CLOSE.iloc[:-2])
    var, cvar = earlier.tables["risk"].iloc[0][["var", "cvar"]]
    close = CLOSE.copy()
    close.iloc[-2] = close.iloc[-3] * (1 - (var + cvar) / 2)
    close.iloc[-1] = close.iloc[-2] * (1 - 0.9 * var)
    study = assessed(close, since=cvarport.save(earlier, "earlier"))
    since = study.tables["losses_since"]
    assert list(since["loss"]) == pytest.approx([(var + cvar) / 2, 0.9 * var])
    assert list(since["breach"]) == [True, False]
    assert f"passed its VaR of {var:.2%} on 1," in " ".join(cvarport.summary(study).split())


@pytest.mark.parametrize(("first", "last", "side", "word"), [(-20, None, -1, "rose"), (-50, -21, 1, "fell")])
def test_an_orders_reason_says_which_way_the_volatility_went(first, last, side, word):
    returns = np.log(CLOSE).diff().fillna(0.0)
    returns.iloc[first:last, 1] *= 4
    close = 10 * np.exp(returns.cumsum())
    month_ago = cvarport.compare(close.iloc[:-21], models="sample").portfolio.weights
    study = cvarport.compare(close, holdings=(1e6 * month_ago / close.iloc[-1]).round(), models="sample")
    order = study.tables["trades"].set_index("ticker").loc["BBB"]
    assert np.sign(order["shares_traded"]) == side
    assert order["reason"].startswith(f"its volatility {word} ")
