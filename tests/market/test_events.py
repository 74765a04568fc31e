"""Demergers, crashes, takeover bids and calendars."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import findings, make_market

import cvarport
from cvarport import CleaningSettings, DataError, Prices
from cvarport.market.actions import Action
from cvarport.market.cleaning.clean import returns_as_known

DAY = 570


@pytest.fixture
def market():
    return make_market(600, 6)


def study(*market, **settings):
    return cvarport.compare(*market, models="c_vine", **settings)


def words(result):
    return " ".join(cvarport.summary(result).split())


def fall(market, ratio, turnover=(1,), stocks=0):
    """From `DAY` on. `turnover` is the value traded on the first days, against the normal."""
    close, volume = market
    close.iloc[DAY:, stocks] *= ratio
    volume.iloc[:, stocks] = 5e6 / close.iloc[:, stocks]
    for day, multiple in enumerate(turnover, DAY):
        volume.iloc[day, stocks] *= multiple
    return close.index[DAY]


@pytest.mark.parametrize(
    ("ratio", "turnover", "dropped"),
    [
        (0.72, (1.2,), True),
        (0.5, (2.5, 2, 2), True),
        (0.2, (10, 2, 1), True),
        (0.72, (5, 4, 3), False),
        (0.2, (10, 9, 6), False),
        (0.6, (0.5, 15, 8), False),
        (0.93, (1,), False),
    ],
)
def test_trade_tells_a_corporate_action_from_a_crash(market, ratio, turnover, dropped):
    date = fall(market, ratio, turnover)
    returns = cvarport.clean_prices(Prices.from_frames(*market))
    assert np.isnan(returns.log.loc[date, "AAA"]) == dropped
    assert ((date, "return_dropped") in findings(returns, "AAA")) == dropped


def test_a_fall_is_real_when_the_market_falls_or_the_user_trusts_it(market):
    date = fall(market, 0.7)
    prices = Prices.from_frames(*market)
    assert cvarport.clean_prices(prices, CleaningSettings(trust_moves=True)).log.loc[date, "AAA"] < -0.3
    fall(market, 0.92, stocks=slice(1, None))
    assert cvarport.clean_prices(Prices.from_frames(*market)).log.loc[date, "AAA"] < -0.3


def test_the_days_after_a_fall_are_not_known_on_its_day(market):
    date = fall(market, 0.2, (10, 2, 1))
    assert returns_as_known(Prices.from_frames(*market), CleaningSettings()).log.loc[date, "AAA"] < -1.5


@pytest.mark.parametrize("volumes", [True, False])
def test_the_first_page_names_a_move_with_its_effect_and_the_line_that_reverses_it(market, volumes):
    before = study(*market).portfolio.weights["AAA"]
    date = fall(market, 0.72)
    prices = Prices.from_frames(market[0], market[1] if volumes else None)
    result, ruling = study(prices), "keep" if volumes else "drop"
    reversed_ = study(replace(prices, actions=(Action("AAA", date, ruling),))).portfolio.weights["AAA"]
    row = result.tables["repair_effects"].iloc[0]
    assert (row["weight"] if volumes else reversed_) == pytest.approx(before, abs=0.01)
    assert row["weight_otherwise"] == pytest.approx(reversed_, abs=0.015)
    assert abs(row["weight"] - reversed_) > 0.05
    first_page = words(result).split("Each model's weights")[0]
    assert f"its weight would be {row['weight_otherwise']:.1%}, not {row['weight']:.1%}" in first_page
    assert f"add AAA,{date:%Y-%m-%d},{ruling} to the actions file" in first_page


def test_a_repair_that_moves_no_weight_is_only_counted():
    close, volume = make_market(1900, 4)
    close.iloc[100:105, 0] = close.iloc[100, 0]
    close.iloc[105:108, 0] = close.iloc[100, 0]
    result = study(close, volume)
    assert result.tables["data_quality"]["action"].tolist() == ["price_blanked"]
    assert "Note:" not in words(result)


def test_a_fall_in_adjusted_prices_is_not_dropped_on_turnover(market):
    date = fall(market, 0.28, (1.5,))
    returns = cvarport.clean_prices(Prices.from_frames(*market, adjusted=True))
    assert findings(returns, "AAA") == [(date, "kept")]


def test_one_return_cannot_rule_a_volatility(market):
    def volatility(ratio):
        close = market[0].copy()
        close.iloc[400:, 0] *= ratio
        returns = cvarport.clean_prices(Prices.from_frames(close, adjusted=True))
        margins = cvarport.fit_margins(returns.select(["AAA"]))
        return margins.volatility["AAA"] / margins.market_scale[-1]

    assert volatility(0.1) == pytest.approx(volatility(0.5))
    assert volatility(0.1) < 2 * volatility(1)


def test_labelled_events_in_real_prices(panel, shared):
    prices, missed = panel("events"), []
    for event in pd.read_csv(shared / "data/events.csv", parse_dates=["date"]).itertuples():
        days = prices.close[event.ticker].dropna().index
        settings = CleaningSettings(end=days[days.get_loc(event.date) + 5], keep_thin=True)
        by_hand = replace(
            prices, actions=(Action(event.ticker, event.date, "drop" if event.kind == "action" else "keep"),)
        )
        found, right = (
            cvarport.fit_margins(cvarport.clean_prices(one, settings).select([event.ticker])).volatility.iloc[0]
            for one in (prices, by_hand)
        )
        if abs(found / right - 1) > 0.15:
            missed.append(event.ticker)
    # An 11% fall on three times normal trade cannot be told from a profit warning.
    assert missed == ["WOW"]


def pin(close, days, premium=1.3):
    noise = np.random.default_rng(0).normal(0, 0.001, days)
    close.iloc[-days:, 5] = close.iloc[-days - 1, 5] * premium * (1 + noise)
    return close.index[-days]


@pytest.mark.parametrize(("days", "premium"), [(5, 1.3), (60, 1.3), (280, 1.15), (25, 1.0)])
def test_a_stock_pinned_at_a_bid_is_named_and_not_bought(market, days, premium):
    pin(market[0], days, premium)
    result = study(*market)
    assert "FFF" not in result.portfolio.weights
    assert "takeover bid is not safety: FFF" in words(result)
    date = result.tables["data_quality"]["date"][0]
    ruled = replace(result.prices, actions=(Action("FFF", date, "keep"),))
    assert "FFF" in study(ruled).portfolio.weights


@pytest.mark.parametrize("days_from_bid", [-30, 20])
def test_a_ruling_on_another_days_move_does_not_say_that_there_is_no_bid(market, days_from_bid):
    pin(market[0], 60)
    found, day = study(*market), market[0].index[-60 + days_from_bid]
    assert "FFF" not in study(replace(found.prices, actions=(Action("FFF", day, "keep"),))).portfolio.weights


def test_a_jump_on_news_or_a_calmer_year_is_no_bid(market):
    log = np.log(market[0]).diff().fillna(0.0)
    log.iloc[540, 4] = 0.3
    log.iloc[:300, 5] *= 3
    log.iloc[299, 5] = 0.5
    assert len(cvarport.clean_prices(Prices.from_frames(np.exp(log.cumsum()))).tickers) == 6


def test_a_real_bid(panel):
    prices = panel("wide371").select([*sorted(set(panel("liquid19").tickers) & set(panel("wide371").tickers)), "ALU"])
    assert [(row.ticker, row.code) for row in cvarport.clean_prices(prices).findings if row.action == "excluded"] == [
        ("ALU", "pinned")
    ]


def test_cash_that_accrues_is_excluded_by_name(market):
    result = study(market[0].assign(CASH=(50 * 1.0001 ** np.arange(600)).round(6)))
    assert "CASH its return is the same every day" in words(result)


@pytest.mark.parametrize("filled", [False, True])
@pytest.mark.parametrize(("short", "days"), [(4, 4), (4, 7), (5, 10), (3, 10), (5, 200)])
def test_the_study_is_as_of_the_last_day_that_most_stocks_have(market, short, days, filled):
    close = market[0].copy()
    close.iloc[-days:, :short] = np.nan
    result, last = study(close.ffill() if filled else close), close.index[-days - 1]
    pd.testing.assert_series_equal(result.portfolio.weights, study(market[0], end=last).portfolio.weights)
    assert words(result).startswith(f"This study is as of {last:%Y-%m-%d}, the last day that most stocks have")


def test_the_few_that_stop_early_or_one_by_one_are_suspended(market):
    close = make_market(1500, 6)[0]
    for stock, days in enumerate([10, 300, 600, 900]):
        close.iloc[-days:, stock] = np.nan
    result = study(close)
    assert result.margins.returns.dates[-1] == close.index[-1]
    assert result.margins.tickers == ["EEE", "FFF"]
    assert "This study is as of" not in words(result)


@pytest.mark.parametrize("command", [study, cvarport.screen, cvarport.network])
def test_an_end_well_past_the_data_is_said_first(market, command):
    assert words(command(*market, end="2024-09-30")).startswith("This study is as of 2024-06-28, where the prices end")
    assert "This study is as of" not in words(command(*market, end="2024-06-30"))


@pytest.mark.parametrize("months", [range(1, 13), [10, 11, 12, 1, 2, 3]], ids=["always", "in summer"])
def test_dates_a_day_early_are_refused(market, months):
    early = market[0]["BBB"]
    early.index = early.index.where(~early.index.month.isin(months), early.index - pd.Timedelta(days=1))
    close = pd.concat([market[0].drop(columns="BBB"), early[~early.index.duplicated()]], axis=1, sort=True)
    with pytest.raises(DataError, match="prices of BBB move on weekends"):
        study(close)
    close.to_csv("prices.csv")
    if len(months) == 12:  # as UTC would have it, so a file's dates can be put right
        np.testing.assert_allclose(cvarport.read_prices("prices.csv").close, market[0][close.columns])
    else:
        with pytest.raises(DataError, match="prices of BBB move on weekends"):
            cvarport.read_prices("prices.csv")


def test_weekends_that_repeat_friday_and_a_stray_one_change_nothing(market):
    daily = market[0].asfreq("D").ffill()
    daily.loc["2023-06-03", "AAA"] *= 1.01
    returns = cvarport.clean_prices(Prices.from_frames(daily))
    np.testing.assert_allclose(returns.log, np.log(market[0]).diff())
    assert {action for _, action in findings(returns, "AAA")} == {"price_blanked"}


@pytest.mark.parametrize("command", [study, lambda close: cvarport.backtest(close, window=300)])
@pytest.mark.parametrize(
    ("stocks", "shift", "message"),
    [(1, -1, "AAA move a day before"), (1, 1, "AAA move a day after"), (3, -1, "AAA, BBB, CCC move a day before")],
)
def test_a_series_a_row_out_is_refused(market, command, stocks, shift, message):
    close = market[0]
    close.iloc[:, :stocks] = close.iloc[:, :stocks].shift(shift)
    with pytest.raises(DataError, match=message):
        command(close.dropna())


def test_the_odd_misdated_stock_of_a_long_list_is_excluded():
    close = make_market(600, 60)[0]
    close["CCC"] = close["CCC"].shift()
    returns = cvarport.clean_prices(Prices.from_frames(close))
    assert [(row.ticker, row.code) for row in returns.findings] == [("CCC", "misdated")]


def test_one_holding_is_the_stock_of_least_cvar():
    for seed in range(4):
        close = make_market(600, 8, seed)[0]
        close = np.exp((np.log(close).diff() / np.log(close).diff().std() * 0.015).fillna(0.0).cumsum())
        result = study(close, max_holdings=1)
        assert result.portfolio.cvar == pytest.approx(min(result.yardstick.cvar({ticker: 1}) for ticker in close))
