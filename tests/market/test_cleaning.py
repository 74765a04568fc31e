from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import findings, make_market

import cvarport
from cvarport import CleaningSettings, DataError, Prices
from cvarport.market.actions import Action

DAY = 300


@pytest.fixture
def market():
    return make_market(600, 4)


def clean(close, volume=None, actions=(), adjusted=False, **settings):
    prices = replace(Prices.from_frames(close, volume, adjusted=adjusted), actions=tuple(actions))
    return cvarport.clean_prices(prices, CleaningSettings(**settings))


def step(close, volume, price, shares):
    close.iloc[DAY:, 0] *= price
    volume.iloc[DAY:, 0] *= shares
    return close.index[DAY]


def test_clean_prices_give_their_log_returns_and_no_findings(market):
    returns = clean(*market)
    np.testing.assert_allclose(returns.log, np.log(market[0]).diff())
    assert returns.findings == ()


@pytest.mark.parametrize("idle", ["blank", "zero volume", "repeat without volume", "copied bar"])
def test_a_day_without_a_trade_is_never_filled(market, idle):
    close, volume = market
    move = np.log(close.iloc[DAY + 1, 0] / close.iloc[DAY - 1, 0])
    close.iloc[DAY, 0] = np.nan if idle == "blank" else close.iloc[DAY - 1, 0]
    volume.iloc[DAY, 0] = 0 if idle == "zero volume" else volume.iloc[DAY - 1, 0]
    returns = clean(close, None if idle == "repeat without volume" else volume)
    assert np.isnan(returns.log.iloc[DAY, 0])
    assert returns.daily.iloc[DAY + 1, 0] == pytest.approx(move / np.sqrt(2))
    assert np.isnan(returns.one_day.iloc[DAY + 1, 0])


def test_an_unchanged_price_on_real_volume_is_a_zero_return(market):
    market[0].iloc[DAY, 0] = market[0].iloc[DAY - 1, 0]
    assert clean(*market).log.iloc[DAY, 0] == 0


def test_a_week_missing_from_the_file_is_not_one_day(market):
    close, volume = (table.drop(table.index[DAY : DAY + 5]) for table in market)
    assert clean(close, volume).span.iloc[DAY].tolist() == [6] * 4


@given(day=st.integers(0, 590), length=st.integers(1, 3), factor=st.sampled_from([0.01, 0.2, 5.0, 100.0, 0.0, -1.0]))
def test_bad_ticks_are_the_same_as_blanks(day, length, factor):
    close, volume = make_market(600, 3)
    ticked, blank = close.copy(), close.copy()
    ticked.iloc[day : day + length, 0] *= factor
    blank.iloc[day : day + length, 0] = np.nan
    returns = clean(ticked, volume)
    pd.testing.assert_frame_equal(returns.log, clean(blank, volume).log)
    assert {action for _, action in findings(returns, "AAA")} == {"price_blanked"}


@pytest.mark.parametrize(
    ("price", "shares", "action"),
    [
        (10, 0.1, "return_dropped"),
        (10, 1, "return_dropped"),
        (0.1, 10, "return_dropped"),
        (100, 50, "return_dropped"),
        (5, 50, "kept"),
        (0.2, 100, "kept"),
        (2.2, 1, "kept"),
    ],
)
def test_volume_tells_a_change_of_share_count_from_news(market, price, shares, action):
    date = step(*market, price, shares)
    returns = clean(*market)
    assert findings(returns, "AAA") == [(date, action)]
    assert np.isnan(returns.log.iloc[DAY, 0]) == (action == "return_dropped")


def test_a_collapse_after_a_long_suspension_is_real(market):
    date = step(*market, 0.1, 10)
    market[0].iloc[DAY - 30 : DAY, 0] = np.nan
    assert findings(clean(*market), "AAA") == [(date, "kept")]


def test_without_volume_a_rise_is_left_out_and_an_adjusted_fall_stays(market):
    date = step(*market, 5, 1)
    assert findings(clean(market[0]), "AAA") == [(date, "return_dropped")]
    step(*market, 0.04, 1)
    assert findings(clean(market[0], adjusted=True), "AAA") == [(date, "kept")]


def test_unexplained_falls_are_listed_at_once_as_lines_that_work(market, cli, tmp_path):
    close = market[0]
    close.iloc[DAY:, 0] *= 0.1
    close.iloc[DAY + 50 :, 2] *= 0.2
    close.to_csv("prices.csv")
    stopped = cli("run", "--prices", "prices.csv")
    assert stopped.status == 2
    lines = stopped.err[stopped.err.index("ticker,date") :]
    assert [line[:14] for line in lines.splitlines()[1:]] == [
        f"AAA,{close.index[DAY]:%Y-%m-%d}",
        f"CCC,{close.index[DAY + 50]:%Y-%m-%d}",
    ]
    (tmp_path / "actions.csv").write_text(lines)
    assert cli("run", "--prices", "prices.csv", "--actions", "actions.csv", "--models", "sample").status == 0


def test_a_fall_before_the_start_stops_nothing(market):
    date = step(*market, 0.1, 1)
    assert clean(market[0], start=date + pd.Timedelta(days=7)).findings == ()


def test_actions_override_the_rules(market):
    true = np.log(market[0].iloc[DAY, 0] / market[0].iloc[DAY - 1, 0])
    date = step(*market, 10, 0.1)
    for ratio, expected in {0.1: true, "keep": true + np.log(10), "drop": np.nan}.items():
        np.testing.assert_allclose(clean(*market, [Action("AAA", date, ratio)]).log.iloc[DAY, 0], expected)
    with pytest.raises(DataError, match="new shares per old share"):
        clean(*market, [Action("AAA", date, 10.0)])


def zigzag(size, move):
    """AAA moves by `size` every day, up and down in turn, and on one day by the price ratio `move`."""
    close, _ = make_market(600, 4)
    returns = size * (-1.0) ** np.arange(len(close))
    returns[DAY] = np.log(move)
    return close.assign(AAA=50 * np.exp(returns.cumsum()))


@pytest.mark.parametrize(("move", "ratio"), [(1 / 1.1, 1 / 1.1), (1.004, 1.25), (1.1, 1.1)])
def test_a_small_ratio_that_is_upside_down_or_already_applied_is_refused_for_a_calm_stock(move, ratio):
    calm, wild = zigzag(0.01, move), zigzag(0.04, move)
    action = Action("AAA", calm.index[DAY], ratio)
    with pytest.raises(DataError, match="new shares per old share"):
        clean(calm, actions=[action])
    assert clean(wild, actions=[action]).log.loc[action.date, "AAA"] == pytest.approx(np.log(move * ratio))


def test_a_ratio_may_leave_a_larger_move_after_a_halt():
    close = zigzag(0.01, 1.1)
    close.iloc[DAY - 9 : DAY, 0] = np.nan
    action = Action("AAA", close.index[DAY], 1.1)
    returns = clean(close, actions=[action])
    assert returns.log.loc[action.date, "AAA"] == pytest.approx(np.log(1.1 * 1.1), abs=0.011)


def test_a_bonus_issue_on_a_day_when_the_stock_rose_is_obeyed():
    close = zigzag(0.01, 1.03)
    action = Action("AAA", close.index[DAY], 1.05)
    assert clean(close, actions=[action]).log.loc[action.date, "AAA"] == pytest.approx(np.log(1.03 * 1.05))


@pytest.mark.parametrize(
    ("rows", "reason", "waived"),
    [
        (slice(0, 350), "history too short: 249", False),
        (slice(-5, None), "not trading", True),
        (np.r_[351:599:2, 352:360:2], "thinly traded", True),
    ],
)
def test_eligibility(market, rows, reason, waived):
    market[0].iloc[rows, 0] = np.nan
    returns = clean(*market)
    assert returns.tickers == ["BBB", "CCC", "DDD"]
    assert returns.findings[-1].finding.startswith(reason)
    assert ("AAA" in clean(*market, keep_thin=True).tickers) == waived


@pytest.mark.parametrize(
    ("days", "recent_changes", "is_thin"), [(600, 124, True), (600, 125, False), (200, 99, True), (200, 100, False)]
)
def test_a_stock_that_trades_every_day_is_thin_if_its_price_changes_on_under_half(days, recent_changes, is_thin):
    """It changes on every day before the last 250, and on the first of them."""
    close, volume = make_market(days, 3)
    window = min(days, 250)
    unchanged = np.linspace(days - window + 2, days - 2, min(days - 1, 250) - recent_changes).round().astype(int)
    close.iloc[unchanged, 0] = np.nan
    returns = clean(close.ffill(), volume, min_returns=100)
    reasons = [row.finding for row in returns.findings if row.action == "excluded"]
    assert reasons == [f"thinly traded: price changed on {recent_changes} of the last {window} days"] * is_thin
    assert ("AAA" not in returns.tickers) == is_thin


def test_a_late_listing_cuts_nobody_elses_history(market):
    market[0].iloc[:340, 0] = np.nan
    assert clean(*market).log.count().tolist() == [259, 599, 599, 599]


def test_the_period_is_inclusive_and_defaults_to_eight_years():
    close, volume = make_market(2500, 2)
    assert clean(close, volume).dates[0] == pd.Timestamp("2016-06-28")
    returns = clean(close, volume, start="2020-01-06", end="2022-01-07")
    assert list(returns.dates[[0, -1]]) == [pd.Timestamp("2020-01-06"), pd.Timestamp("2022-01-07")]
    assert returns.log.iloc[0].isna().all()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda close: close.reset_index(drop=True), "must hold dates"),
        (lambda close: close.astype(object).replace(close.iloc[5, 1], "halted"), "'halted' for BBB"),
        (lambda close: pd.concat([close, close.tail(1) * 2]), "two different values"),
        (lambda close: close.assign(EEE=close["AAA"] * 3), "AAA and EEE have identical returns"),
        (lambda close: close.rename(columns={"BBB": "aaa.ax"}), "AAA appears more than once"),
        (lambda close: close.resample("W").last(), "weekly"),
        (lambda close: close.pct_change(), "look like returns"),
        (lambda close: close.pct_change() + 1, "look like returns"),
    ],
)
def test_bad_frames_name_their_fault(market, spoil, message):
    with pytest.raises(DataError, match=message):
        clean(spoil(market[0]))


def plant(kind, close, volume, ticker):
    day = len(close) - 40
    column = close.columns.get_loc(ticker)
    if kind == "consolidation":
        close.iloc[:day, column] /= 10
        volume.iloc[:day, column] *= 10
    elif kind == "bad tick":
        close.iloc[day, column] *= 100
    else:
        close.iloc[day : day + 21, column] = close.iloc[day - 1, column]


@pytest.mark.parametrize("kind", ["consolidation", "bad tick", "stale month"])
@pytest.mark.parametrize("source", ["demo", "miners60"])
def test_planted_faults_barely_move_the_result(request, source, kind):
    prices = request.getfixturevalue("demo") if source == "demo" else request.getfixturevalue("panel")(source)
    close, volume, ticker = prices.close.copy(), prices.volume.copy(), prices.tickers[0]
    before = cvarport.compare(close, volume, models="t_copula")
    plant(kind, close, volume, ticker)
    after = cvarport.compare(close, volume, models="t_copula")
    assert after.margins.volatility[ticker] == pytest.approx(before.margins.volatility[ticker], rel=0.05)
    assert (after.portfolio.weights - before.portfolio.weights).abs().sum() / 2 < 0.01


LEFT_OUT = {
    "paper20": "CDU 2005-08-10,SIR 2011-01-06,PNA 2011-06-07,PRH 2011-09-14",
    "miners60": "EVN 2009-12-11,EQX 2010-05-19,SBM 2010-12-03,OZL 2011-06-14,RED 2011-12-09,HGO 2014-09-24,"
    "MLX 2014-12-10,DEG 2016-12-13,DYL 2017-03-13,LYC 2017-12-11,WCN 2018-09-17,FMS 2020-12-02,BMN 2022-07-29,"
    "WEC 2022-09-09,PDN 2024-04-22,FMG 2007-12-19",
}
KEPT = {"paper20": "FMS 2007-11-22,SIR 2012-07-27,FNT 2006-07-13", "miners60": "FMS 2007-11-22,WEC 2022-02-09"}


@pytest.mark.parametrize(("name", "eligible"), [("paper20", 14), ("miners60", 50)])
def test_known_events_in_real_prices(panel, name, eligible):
    study = cvarport.compare(panel(name), start="2005-01-01")
    quality = study.tables["data_quality"]
    actions = dict(zip(quality["ticker"] + " " + quality["date"].astype(str), quality["action"], strict=True))
    assert {actions[event] for event in LEFT_OUT[name].split(",")} == {"return_dropped"}
    assert {actions[event] for event in KEPT[name].split(",")} == {"kept"}
    assert len(study.margins.tickers) == eligible
    optimised = study.tables["comparison"].query("portfolio != 'equal_weight'")
    assert set(optimised["status"]) == {"ok"}
    assert optimised["max_risk_share"].max() <= 1.5 / eligible + 1e-6


def test_a_stock_with_no_one_day_returns_is_excluded_even_if_thin_ones_are_kept(market):
    market[0].iloc[::2, 0] = np.nan
    returns = clean(*market, keep_thin=True)
    assert returns.tickers == ["BBB", "CCC", "DDD"]
    assert "too few for any correlation" in returns.findings[-1].finding


def test_a_bare_frame_is_refused_with_the_way_in():
    with pytest.raises(cvarport.DataError, match=r"Prices\.from_frames"):
        cvarport.clean_prices(pd.DataFrame({"AAA": [1.0, 1.1]}))
