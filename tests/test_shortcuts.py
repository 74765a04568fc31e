"""Work that is shared, put off or left out to save time changes no answer."""

import numpy as np
import pandas as pd
import pytest
from support import make_market, margins_of

import cvarport
from cvarport.risk.residuals import PortfolioScale, RescaledReturns


def scale_by_hand(residuals, covariance, weights):
    """The scale's recursion, written out, on the stocks that were seen each day."""
    z = []
    for day in np.clip(residuals, -10, 10):
        seen = np.where(np.isnan(day), 0.0, weights)
        z.append(np.nan_to_num(day) * np.sqrt(np.diag(covariance)) @ seen / np.sqrt(seen @ covariance @ seen))
    squares = [1.0]
    for one in np.array(z) / np.std(z):
        squares.append(0.075 + (0.14 if one < 0 else 0.01) * min(one**2, 25) + 0.85 * squares[-1])
    return np.sqrt(squares)


def test_the_long_twin_of_a_hedged_book_has_its_own_deviations_on_days_with_gaps():
    log = np.log(make_market(400, 3)[0]).diff().iloc[1:]
    log.iloc[:200, 1] = np.nan
    margins, weights = margins_of(log), np.array([1.0, -0.8, 0.3])
    covariance = (0.7 + 0.3 * np.eye(3)) * np.outer(margins.volatility, margins.volatility)
    own, all_long = (scale_by_hand(margins.own_residuals, covariance, one) for one in (weights, np.abs(weights)))
    right = np.sqrt(own * all_long)
    np.testing.assert_allclose(PortfolioScale(margins, covariance).path(weights), right)
    assert RescaledReturns(margins, covariance)(weights).multiple == pytest.approx(right[-1] / margins.market_scale[-1])


def test_a_history_on_long_prices_forecasts_each_day_as_a_study_of_that_day_does():
    close = make_market(2700, 3, seed=1)[0]
    days, shares = close.index[-2:], {"AAA": 1000, "BBB": 500, "CCC": 2000}
    history = cvarport.history(prices=close, holdings={str(day.date()): shares for day in days})
    alone = [cvarport.assess(close[:day], holdings=shares, models="sample").tables["risk"]["cvar"] for day in days]
    np.testing.assert_allclose(history.tables["history"]["next_cvar"], np.concatenate(alone), rtol=1e-9)


def test_a_history_values_a_holding_whose_last_price_is_older_than_the_window():
    close = make_market(3300, 4, seed=1)[0]
    close.iloc[700:, 3] = np.nan
    shares = {"AAA": 1000, "BBB": 1000, "DDD": 1000}
    history = cvarport.history(prices=close, holdings={str(day.date()): shares for day in close.index[-2:]})
    right = 1000 * close.ffill().iloc[-1][list(shares)].sum()
    assert history.tables["history"]["value"].iloc[-1] == pytest.approx(right)


def test_the_past_losses_of_a_rebalance_are_those_of_its_target():
    close = make_market(400, 4)[0]
    held = {"DDD": 100_000}
    study = cvarport.compare(close, holdings=held, models=["sample"], resamples=0)
    target = study.books["target"].weights
    assert target[-1] < 0.5
    right = -close.pct_change().to_numpy()[-100:] @ target
    np.testing.assert_allclose(study.tables["risk_history"]["loss"][-100:], right, atol=1e-12)


def test_a_holder_earns_nothing_on_a_day_without_a_trade_and_has_no_return_before_the_listing():
    close = make_market(400, 3)[0]
    close.iloc[:50, 0] = close.iloc[200:203, 1] = np.nan
    simple = cvarport.clean_prices(cvarport.Prices.from_frames(close)).simple
    right = close.ffill().pct_change()
    right.iloc[50, 0] = right.iloc[0, 1:] = 0.0
    np.testing.assert_allclose(simple, right.loc[simple.index], atol=1e-12)


def test_a_backtest_trades_min_concentration_only_on_request_and_min_cvar_is_the_same():
    close = make_market(400, 4)[0]
    usual, asked = (
        cvarport.backtest(close, models=["sample"], window=300, rebalance=25, jobs=1, **more).tables
        for more in ({}, {"portfolio": "min_concentration"})
    )
    for name in ("backtest", "backtest_weights", "backtest_holdings", "backtest_daily"):
        assert "min_concentration" not in set(usual[name]["portfolio"])
        assert set(asked[name]["portfolio"]) == {*usual[name]["portfolio"], "min_cvar", "min_concentration"}
        one, other = (tables[name].query("portfolio == 'min_cvar'").reset_index(drop=True) for tables in (usual, asked))
        pd.testing.assert_frame_equal(one, other, check_exact=True)
