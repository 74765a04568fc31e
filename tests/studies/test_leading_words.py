"""What each report opens with, against plain arithmetic on its own tables."""

import numpy as np
import pandas as pd
from support import make_market

import cvarport

CLOSE, VOLUME = make_market(700, 6, seed=1)


def test_a_rebalance_sets_the_expected_return_before_and_after_beside_the_cost():
    returns = pd.Series(np.linspace(0.03, 0.18, 6), CLOSE.columns)
    aim = {"portfolio": "max_return", "max_cvar": 0.025, "cash_rate": 0.02, "view": {"FFF": 0.4}, "models": "sample"}
    study = cvarport.compare(CLOSE, VOLUME, holdings={"AAA": 9000, "BBB": 4000}, expected_returns=returns, **aim)
    blended = study.tables["views"].set_index("ticker")["expected_return"]
    weights = study.tables["trade_weights"].set_index("ticker")[["weight_now", "weight_after"]]
    before, after = blended @ weights + 0.02 * (1 - weights.sum())
    gain, cost = (after - before) * study.books["now"].value, study.tables["trades"][["cost", "impact"]].sum().sum()
    words = " ".join(cvarport.summary(study).split())
    assert (
        f"With your views, the expected return goes from {before:.2%} a year before the orders to {after:.2%} after: "
        f"${gain:,.0f} a year more, for a cost of ${cost:,.0f}."
    ) in words
    assert words.index("Place ") < words.index("Limits breached") < words.index("The models side by side")
    selling = study.tables["liquidity"].query("book == 'target'").iloc[0]
    assert f"could be sold in a day, at a cost of ${selling['cost']:,.0f}" in words
    assert "Risk by commodity" not in words


def test_a_backtest_opens_with_ours_against_the_users_strategy_on_risk_and_return():
    def mine(returns):
        return pd.Series({"EEE": 0.3, "FFF": 0.7})

    study = cvarport.backtest(CLOSE, strategies={"Mine": mine}, models="sample", window=300, rebalance=100, jobs=1)
    table = study.tables["backtest"].set_index(["model", "portfolio"])
    ours, theirs = table.loc["sample", "min_cvar"], table.loc["Mine", "strategy"]
    gap = 100 * (ours["annual_return"] - theirs["annual_return"])
    opening = " ".join(cvarport.summary(study).partition("Against the alternatives")[0].split())
    assert f"Mine had a realised CVaR of {theirs['realised_cvar']:.2%}" in opening
    change = ours["realised_cvar"] / theirs["realised_cvar"] - 1
    assert f"Against Mine, our least-CVaR portfolio changed realised CVaR by {change:+.1%}" in opening
    assert f"Ours returned {abs(gap):.1f} points a year {'more' if gap > 0 else 'less'} (95% interval" in opening
