"""Falls and share counts, as each morning and each holder sees them."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import make_market

import cvarport
from cvarport import CleaningSettings, DataError, Prices
from cvarport.books.share_counts import current_shares, share_changes
from cvarport.market.actions import Action
from cvarport.market.cleaning.clean import returns_in_hindsight, whole_history

DAY = 400
DATES = make_market(520, 1)[0].index
DATE = DATES[DAY]


def moved(ratio, turnover=(), later=1.0, gap=0, bid=None, stock="AAA"):
    """The price moves by `ratio` on `DAY`. `turnover` is the value traded on its first days, and `later` after."""
    close, volume = make_market(520, 4, seed=1)
    log = np.log(close[stock]).diff().fillna(0.0).to_numpy(copy=True)
    if bid:
        log[DAY - 80 : DAY] *= 0.2
        log[DAY - 80] = np.log(bid)
    log[DAY - gap : DAY] = 0
    log[DAY] = np.log(ratio)
    close[stock] = 10 * np.exp(log.cumsum())
    trade = np.r_[np.ones(DAY), turnover, np.full(120 - len(turnover), later)]
    trade[DAY - 80] *= 20 if bid else 1
    volume[stock] = 5e6 * trade / close[stock]
    close.loc[DATES[DAY - gap : DAY], stock] = np.nan
    return Prices.from_frames(close, volume)


def morning(prices, day):
    return cvarport.clean_prices(prices, CleaningSettings(end=DATES[day]))


def on_the_day(returns):
    return [row for row in returns.findings if row.date == DATE and row.move]


def shares(prices, day=519, price=math.nan, date=None, stock="AAA"):
    history = share_changes(stock, prices, morning(prices, day))
    return current_shares(stock, 3000, price, date, prices.close[stock].iloc[day], history, DATES[day])


FALLS = {
    "failed bid": ({"ratio": 0.7, "bid": 1.4}, "real"),
    "failed bid, heavy for a day": ({"ratio": 0.64, "bid": 1.4, "turnover": (9,)}, "real"),
    "failed bid of double the price": ({"ratio": 0.5, "bid": 2}, "real"),
    "far below the price before a bid": ({"ratio": 0.4, "bid": 1.2}, "doubtful"),
    "across missing days": ({"ratio": 0.65, "gap": 4}, "real"),
    "split across missing days": ({"ratio": 0.5, "gap": 4}, "action"),
    "halved across missing days, with no more shares traded": ({"ratio": 0.5, "gap": 4, "later": 0.5}, "doubtful"),
    "demerger": ({"ratio": 0.72}, "action"),
    "trade dries up": ({"ratio": 0.65, "later": 0.2}, "doubtful"),
    "trade rises somewhat": ({"ratio": 0.65, "turnover": (2, 4, 4)}, "doubtful"),
    "heavy for a day": ({"ratio": 0.2, "turnover": (10, 2, 1)}, "doubtful"),
    "very heavy for a day": ({"ratio": 0.2, "turnover": (40, 2, 1)}, "real"),
}


@pytest.mark.parametrize(("fall", "verdict"), FALLS.values(), ids=FALLS)
def test_a_holder_bears_every_fall_but_a_probable_action(fall, verdict):
    prices = moved(**fall)
    assert np.isnan(morning(prices, -1).log.loc[DATE, "AAA"]) == (verdict != "real")
    for earned in (returns_in_hindsight(prices, CleaningSettings()), whole_history(prices, DATES[-1])):
        assert earned.simple.loc[DATE, "AAA"] == pytest.approx(0 if verdict == "action" else fall["ratio"] - 1)
        doubts = [(row.date, row.action, row.otherwise) for row in earned.findings if row.code == "doubtful_fall"]
        assert doubts == ([(DATE, "kept", ((DATE, 0.0),))] if verdict == "doubtful" else [])


@pytest.mark.parametrize(("ruling", "earned"), [("keep", -0.8), ("drop", 0), (5.0, 0)])
def test_a_ruling_ends_the_doubt(ruling, earned):
    prices = replace(moved(0.2, (10, 2, 1)), actions=(Action("AAA", DATE, ruling),))
    history = whole_history(prices, DATES[-1])
    assert history.simple.loc[DATE, "AAA"] == pytest.approx(earned)
    assert "doubtful_fall" not in {row.code for row in history.findings}


@pytest.mark.parametrize(("ratio", "code"), [(0.7, "doubtful_fall"), (0.28, "doubtful_fall"), (0.1, "share_change")])
def test_without_volume_only_a_splits_ratio_excuses_a_fall(ratio, code):
    history = whole_history(Prices.from_frames(moved(ratio).close), DATES[-1])
    assert [row.code for row in on_the_day(history)] == [code]
    assert np.isnan(history.log.loc[DATE, "AAA"]) == (code == "share_change")


@pytest.mark.parametrize("ratio", [2, 5])
def test_a_round_trip_is_no_loss(ratio):
    prices = moved(1 / ratio, later=0.2)
    prices.close.iloc[DAY - 8 :, 0] *= ratio
    prices.volume.iloc[DAY - 8 :, 0] /= ratio
    assert whole_history(prices, DATES[-1]).log["AAA"].iloc[[DAY - 8, DAY]].isna().all()


@pytest.mark.parametrize("turnover", [(10, 2, 1), (10, 4, 1), (1, 1, 1)])
def test_a_demerger_is_questioned_on_every_morning(turnover):
    prices = moved(0.2, turnover)
    for day in range(5):
        returns = morning(prices, DAY + day)
        assert ("AAA" in returns.tickers) == (day >= 3)
        assert "may be" in on_the_day(returns)[0].finding
        with pytest.raises(DataError, match="AAA may have had a split or demerger"):
            shares(prices, DAY + day)


def test_a_crash_is_in_the_volatility_from_its_first_morning_and_stops_nothing():
    prices = moved(0.5, (30, 12, 6))
    for day in range(DAY, DAY + 4):
        assert morning(prices, day).log.loc[DATE, "AAA"] == pytest.approx(np.log(0.5))
        assert shares(prices, day) == 3000


@pytest.mark.parametrize("volumes", [True, False])
@pytest.mark.parametrize(("before", "after"), [(0.002, 0.001), (0.001, 0.002), (0.004, 0.001)])
def test_a_few_ticks_are_no_action(before, after, volumes):
    close, volume = make_market(520, 4)
    close["AAA"] = np.where(np.arange(520) < DAY, before, after)
    close.iloc[: DAY - 40 : 2, 0] += 0.001
    close.iloc[DAY - 40 : DAY : 4, 0] += 0.001 * (not volumes)
    prices = Prices.from_frames(close, volume if volumes else None)
    for day in (DAY, DAY + 1, DAY + 30):
        assert shares(prices, day) == 3000
    assert whole_history(prices, DATES[-1]).log.loc[DATE, "AAA"] == pytest.approx(np.log(after / before))


def test_an_unruled_fall_stops_undated_holdings_for_a_quarter_and_older_ones_always():
    prices = moved(0.5)
    with pytest.raises(DataError, match="--holdings-date"):
        shares(prices, DAY + 40)
    assert shares(prices, DAY + 85) == 3000
    for evidence in ({"date": DATES[DAY - 5]}, {"price": prices.close["AAA"].iloc[DAY - 5]}):
        with pytest.raises(DataError, match="from before it"):
            shares(prices, DAY + 85, **evidence)


@pytest.mark.parametrize("volumes", [True, False])
@pytest.mark.parametrize("ratio", [2.0, 1.93, 2.95, 0.5])
def test_a_small_change_of_shares_is_asked_about_on_every_morning(ratio, volumes):
    prices = moved(ratio) if volumes else Prices.from_frames(moved(ratio).close)
    old = prices.close["AAA"].iloc[DAY - 10]
    ruled = replace(prices, actions=(Action("AAA", DATE, 1 / round(ratio) if ratio > 1 else 2.0),))
    for day in (DAY, DAY + 1, DAY + 30):
        for date in (None, DATES[DAY - 10]):
            with pytest.raises(DataError, match=r"may have had a .* from before it"):
                shares(prices, day, old, date)
            assert shares(ruled, day, old, date) == pytest.approx(3000 / ratio, rel=0.04)
        assert shares(prices, day, prices.close["AAA"].iloc[day]) == 3000


def test_a_doubling_is_left_out_on_light_trade_and_real_on_heavy():
    assert np.isnan(morning(moved(2), -1).log.loc[DATE, "AAA"])
    news = moved(2, (50, 20))
    assert morning(news, -1).log.loc[DATE, "AAA"] == pytest.approx(np.log(2))
    assert shares(news, price=news.close["AAA"].iloc[DAY - 10], date=DATES[DAY - 10]) == 3000


def test_a_split_on_a_day_when_the_market_fell_is_asked_about():
    prices = moved(0.48)
    prices.close.iloc[DAY:, 1:] *= 0.9
    with pytest.raises(DataError, match="may have had a split"):
        shares(prices, DAY + 5)


def test_a_stated_price_is_compared_with_the_close_of_its_own_day():
    prices = replace(moved(2), actions=(Action("AAA", DATE, 0.5),))
    prices.close.iloc[DAY + 1 :, 0] *= np.geomspace(1, 0.4, 119)
    assert shares(prices, price=prices.close["AAA"].iloc[DAY - 1], date=DATES[DAY - 1]) == 1500


def test_an_old_price_shows_a_consolidation_that_adjusted_prices_hide():
    prices = Prices.from_frames(*make_market(520, 4), adjusted=True)
    then = prices.close["AAA"][DATE]
    with pytest.raises(DataError, match="may have had a consolidation since"):
        shares(prices, price=then / 2, date=DATE)
    assert shares(prices, price=1.03 * then, date=DATE) == 3000
    assert shares(prices, price=then / 2, date=DATES[-1]) == 3000


def test_a_real_failed_bid_is_a_loss_on_every_morning(panel):
    prices = panel("failed_bid")
    for end in pd.bdate_range("2008-09-05", periods=4):
        assert whole_history(prices, end).simple.loc["2008-09-05", "IRN"] == pytest.approx(-0.357, abs=0.001)


def test_a_real_demerger_is_questioned_on_every_morning(panel):
    prices = panel("events")
    for end in pd.bdate_range("2022-05-24", periods=5):
        rows = cvarport.clean_prices(prices, CleaningSettings(end=end)).findings
        codes = {row.code for row in rows if row.ticker == "TAH" and row.date == pd.Timestamp("2022-05-24")}
        assert codes & {"lone_fall", "share_change"}
        assert ("doubtful_move" in codes) == (end < pd.Timestamp("2022-05-27"))
