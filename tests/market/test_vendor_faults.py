"""Dividends and splits that a vendor got wrong, and sound ones that look wrong."""

import numpy as np
import pandas as pd
import pytest
from support import make_market

import cvarport
from cvarport import Prices
from cvarport.market.cleaning.clean import whole_history
from cvarport.market.vendor_faults import with_vendor_faults_ruled

CLOSE, VOLUME = make_market(400, 1)
DATES = CLOSE.index


def history(moves, recorded=None, applied=None, splits=None):
    """By day: the close's own `moves`, and the yields that are `recorded` and `applied`."""
    growth = (CLOSE["AAA"] / CLOSE["AAA"].shift()).fillna(10.0)
    for day, move in moves.items():
        growth.iloc[day] = 1 + move
    close = growth.cumprod()
    table = pd.DataFrame(
        {"Close": close, "Adj Close": close, "Dividends": 0.0, "Stock Splits": 0.0, "Volume": VOLUME["AAA"]}
    )
    for day, size in (recorded or {}).items():
        table.iloc[day, 2] = size * close.iloc[day - 1]
    for day, size in ((recorded or {}) if applied is None else applied).items():
        table.iloc[:day, 1] *= 1 - size
    for day, ratio in (splits or {}).items():
        table.iloc[day, 3] = ratio
    return table


def read(table):
    table.to_csv("AAA.csv")
    return cvarport.read_prices("AAA.csv")


FAULTS = {
    "not applied, on a good day": (history({200: -0.012}, {200: 0.05}, {}), {200: 0.04}),
    "none applied": (
        history({100: -0.04, 200: -0.01, 300: -0.05}, {100: 0.04, 200: 0.04, 300: 0.04}, {}),
        {100: 0, 200: 0.031, 300: -0.01},
    ),
    "recorded twice": (history({200: -0.07, 201: -0.01}, {200: 0.07, 201: 0.07}), {200: 0, 201: -0.01}),
    "recorded a week before too": (history({195: 0.004, 200: -0.02}, {195: 0.02, 200: 0.02}), {195: 0.004, 200: 0}),
    "a day early, on a good day": (history({200: 0.001, 201: -0.09}, {200: 0.15}), {200: 0.001, 201: 0.071}),
    "a day late": (history({199: -0.05, 200: 0.002}, {200: 0.05}), {199: 0, 200: 0.002}),
    "consolidation on a crash day": (history({205: -0.948}, splits={200: 0.1}), {205: -0.48}),
    "split on a crash day": (history({200: -0.7}, splits={200: 2}), {200: -0.4}),
}
SOUND = {
    "a rise on the ex-date": history({200: -0.035}, {200: 0.088}),
    "no fall on the ex-date": history({200: 0.0}, {200: 0.04}),
    "two dividends that the close fell by": history({200: -0.06, 203: -0.06}, {200: 0.06, 203: 0.06}),
    "recorded twice and applied once": history({200: -0.03, 201: -0.02}, {200: 0.03, 201: 0.03}, {200: 0.03}),
    "recorded a day before it is applied": history({200: 0.0, 201: -0.03}, {200: 0.03}, {201: 0.03}),
    "closes that are adjusted too": history({100: 0, 200: -0.01, 300: 0.01}, {100: 0.03, 200: 0.03, 300: 0.03}, {}),
    "a false record that is not applied": history({}, {200: 0.4}, {}),
    "a crash near a split": history({204: -0.42}, splits={200: 2}),
    "a crash near a consolidation": history({204: -0.75}, splits={200: 0.1}),
}


@pytest.mark.parametrize(("table", "true"), FAULTS.values(), ids=FAULTS)
def test_a_fault_gives_the_holders_return_and_is_listed(table, true):
    returns = whole_history(read(table), DATES[-1])
    expected = table["Adj Close"].pct_change().fillna(0.0)
    expected.iloc[list(true)] = list(true.values())
    np.testing.assert_allclose(returns.simple["AAA"], expected, atol=0.001)
    assert {row.action for row in returns.findings} == {"adjusted"}


@pytest.mark.parametrize("table", SOUND.values(), ids=SOUND)
def test_a_sound_history_is_left_alone(table):
    assert read(table).actions == ()


def test_a_files_negative_adjusted_closes_are_rebuilt():
    table = history({200: -0.03}, {200: 0.03})
    prices = read(table.assign(**{"Adj Close": table["Adj Close"] - table["Adj Close"].quantile(0.05)}))
    np.testing.assert_allclose(prices.close["AAA"], table["Adj Close"], rtol=1e-9)


@pytest.mark.parametrize("has_dividends", [True, False])
@pytest.mark.parametrize("days", [1, 150])
def test_minus_infinity_is_rebuilt(days, has_dividends):
    table = history({200: -0.03}, {200: 0.03})
    close, traded, dividends = (table[name].to_frame("AAA").copy() for name in ("Adj Close", "Close", "Dividends"))
    close.iloc[:days] = -np.inf
    prices = with_vendor_faults_ruled(Prices(close, traded=traded), dividends if has_dividends else None, None)
    np.testing.assert_allclose(prices.close["AAA"], table["Adj Close"], rtol=1e-9)
    assert "rebuilt" in prices.actions[0].note


@pytest.mark.parametrize("days", [1, 150])
def test_minus_infinity_is_read_from_a_file(days):
    table = history({200: -0.03}, {200: 0.03})
    faulty = table.copy()
    faulty.iloc[:days, 1] = -np.inf
    np.testing.assert_allclose(read(faulty).close["AAA"], table["Adj Close"], rtol=1e-9)


@pytest.mark.parametrize("rate", [1.5, 0.65, 75])
def test_dividends_that_are_recorded_in_another_currency_are_left_alone(rate):
    """The closes fall by as much as the records say, or by half of what is applied, so only the pattern tells."""
    applied = {60: 0.03, 180: 0.04, 300: 0.035, 380: 0.03}
    recorded = {day: size / rate / (1 + day / 2000) for day, size in applied.items()}
    falls = {day: -size for day, size in recorded.items()} if rate < 2 else dict.fromkeys(applied, -0.015)
    assert read(history(falls, recorded, applied)).actions == ()


def test_a_lone_dividend_in_another_currency_is_left_alone_but_not_an_odd_one_among_them():
    assert read(history({200: -0.02}, {200: 0.02}, {200: 0.03})).actions == ()
    recorded = {60: 0.02, 180: 0.02, 300: 0.02, 380: 0.02}
    odd = read(history(dict.fromkeys(recorded, -0.03), recorded, dict.fromkeys(recorded, 0.03) | {300: 0.09}))
    assert [action.date for action in odd.actions] == [DATES[300]]


def halted_on_ex_dates():
    """Closes that fall by three dividends. The last two are dated within halts, at the start and at the end of one."""
    falls = {100: 0.06, 202: 0.08, 301: 0.05}
    table = history({day: -size for day, size in falls.items()}, falls)
    for halt, dated in (([200, 201], 200), ([298, 299, 300], 300)):
        before, resumed = halt[0] - 1, halt[-1] + 1
        amount = falls[resumed] * table["Close"].iloc[before]
        table.iloc[[dated, resumed], 2] = amount, 0.0
        table.iloc[halt, [0, 1, 4]] = np.nan
    return table


@pytest.mark.parametrize("adjusted", ["not given", "without the dividends", "sound"])
def test_a_dividend_that_is_dated_in_a_halt_belongs_to_the_next_trade(adjusted):
    table = halted_on_ex_dates()
    given = {
        "not given": table.drop(columns="Adj Close"),
        "without the dividends": table.assign(**{"Adj Close": table["Close"]}),
        "sound": table,
    }
    returns = whole_history(read(given[adjusted]), DATES[-1])
    expected = table["Adj Close"].dropna().pct_change().dropna()
    np.testing.assert_allclose(returns.simple["AAA"][expected.index], expected, atol=1e-9)
