import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import mandate_of, random_risk

from cvarport import DataError, InfeasibleError, Limits, allocate
from cvarport.books.cost import Cost
from cvarport.risk.scenario import ScenarioRisk
from cvarport.trading.whole_shares import whole_shares

SIZE = 9
TICKERS = [f"S{n}" for n in range(SIZE)]
GROUPS = pd.Series([f"G{n % 3}" for n in range(SIZE)], TICKERS)
FORECASTS = pd.Series(np.linspace(0.02, 0.12, SIZE), TICKERS)
LIQUIDITY = pd.Series(np.linspace(1, 3, SIZE), TICKERS)


def random_case(seed, scenarios, slack):
    """Limits that a random portfolio meets with `slack` to spare; a negative slack may make them impossible."""
    rng = np.random.default_rng(seed)
    risk = random_risk(rng, SIZE)
    if scenarios:
        risk = ScenarioRisk(TICKERS, 0.95, rng.multivariate_normal(risk.mean, risk.covariance, 2000))
    held = rng.permutation(SIZE)[: rng.integers(3, SIZE + 1)]
    weights = pd.Series(np.bincount(held, rng.dirichlet(np.full(held.size, 4)), SIZE), TICKERS)
    shares, current = (
        pd.Series(risk.risk_shares(weights.to_numpy()), TICKERS),
        pd.Series(rng.dirichlet(np.ones(SIZE)), TICKERS),
    )

    def around(values, count):
        chosen = values[(values >= 0) & (values <= 1)].sample(frac=1, random_state=rng).head(count)
        return {name: tuple(np.clip([value - slack, value + slack], 0, 1)) for name, value in chosen.items()}

    options = {
        "max_weight": min(1, weights.max() + slack),
        "max_holdings": held.size,
        "min_position": max(0, weights[weights > 0].min() - slack),
        "stock_weights": around(weights, 2),
        "stock_risk_shares": around(shares, 2),
        "group_weights": around(weights.groupby(GROUPS).sum(), 2),
        "group_risk_shares": around(shares.groupby(GROUPS).sum(), 2),
        "max_turnover": np.clip((weights - current).abs().sum() / 2 + slack, 0, 1),
        "max_adv": (weights / LIQUIDITY).max() + slack,
        "min_return": weights @ FORECASTS - slack / 10,
        "cost_weight": 1,
    }
    chosen = {name: value for name, value in options.items() if rng.random() < 0.5}
    limits = Limits(max_risk_share=min(1, shares.max() + slack), **chosen)
    mandate = mandate_of(
        TICKERS, limits, groups=GROUPS.to_dict(), liquidity=LIQUIDITY, expected_returns=FORECASTS, current=current
    )
    return risk, limits, mandate, current


def assert_obeyed(portfolio, risk, limits, current):
    """Straight from the settings, without the product's own reading of them."""
    weights, margin = portfolio.weights, 1e-6
    shares = pd.Series(risk.risk_shares(weights.to_numpy()), TICKERS)
    assert weights.sum() == pytest.approx(1)
    assert weights[weights != 0].min() >= limits.min_position - margin
    assert np.count_nonzero(weights) <= (limits.max_holdings or SIZE)
    assert weights.drop(list(limits.stock_weights)).max() <= limits.max_weight + margin
    assert shares.drop(list(limits.stock_risk_shares)).max() <= limits.max_risk_share + margin
    for values, ranges in (
        (weights, limits.stock_weights),
        (shares, limits.stock_risk_shares),
        (weights.groupby(GROUPS).sum(), limits.group_weights),
        (shares.groupby(GROUPS).sum(), limits.group_risk_shares),
    ):
        for name, (low, high) in ranges.items():
            assert (low or -np.inf) - margin <= values[name] <= (high if high < 1 else np.inf) + margin
    assert (weights - current).abs().sum() / 2 <= (1 if limits.max_turnover is None else limits.max_turnover) + margin
    assert (weights / LIQUIDITY).max() <= (limits.max_adv or 1) + margin
    assert weights @ FORECASTS >= (limits.min_return or 0) - margin


@settings(max_examples=60)
@given(seed=st.integers(0, 100_000), scenarios=st.booleans(), slack=st.sampled_from([0.003, 0.02]))
def test_a_mandate_around_a_known_portfolio_is_never_refused(seed, scenarios, slack):
    risk, limits, mandate, current = random_case(seed, scenarios, slack)
    portfolios = allocate(risk, mandate)
    for name in ("min_cvar", "min_concentration"):
        assert portfolios[name].status == "ok"
        assert_obeyed(portfolios[name], risk, limits, current)


@given(seed=st.integers(0, 100_000), slack=st.sampled_from([-0.02, 0.0, 0.01]))
def test_any_mandate_is_obeyed_or_refused(seed, slack):
    _, limits, mandate, current = random_case(seed, False, slack)
    risk = random_risk(np.random.default_rng(seed + 1), SIZE)
    try:
        assert_obeyed(allocate(risk, mandate)["min_cvar"], risk, limits, current)
    except InfeasibleError as refusal:
        assert ("(proved impossible)" in str(refusal)) != ("(none found" in str(refusal))


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        (
            {"max_weight": 0.15, "group_weights": "g0=50%:", "stock_weights": "S1=1%:"},
            r"impossible\): --max-weight 15%; --group-weights G0=50%:\. .* 1\.25 points",
        ),
        ({"group_risk_shares": "*=:30%"}, "G0=:30%; --group-risk-shares G1=:30%; --group-risk-shares G2=:30%.* 3.33"),
        ({"max_holdings": 2, "group_weights": "*=10%:"}, "--max-holdings 2; --group-weights G0"),
        ({"min_return": "13%"}, r"impossible\): --min-return 13%.* 1 points"),
        ({"max_turnover": 0.1, "max_weight": 0.5}, "--max-weight 50%; --max-turnover 10%"),
        ({"stock_weights": "GONE=5%:"}, "GONE is not eligible"),
    ],
)
def test_conflicts_name_only_the_limits_at_odds(limits, message):
    limits = Limits(**limits)
    mandate = mandate_of(
        TICKERS,
        limits,
        universe={"GONE": "G0"},
        groups=GROUPS.to_dict(),
        expected_returns=FORECASTS,
        current={"S0": 1.0},
    )
    with pytest.raises(InfeasibleError, match=message):
        allocate(random_risk(np.random.default_rng(0), SIZE), mandate)


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"stock_weights": "S00=:5%"}, "not among the stocks. Did you mean S0?"),
        ({"group_weights": "Tin=:5%"}, "the groups are G0, G1, G2"),
        ({"stock_weights": "S0"}, "write NAME=LOW:HIGH"),
        ({"min_return": 0.05}, "needs --expected-returns"),
    ],
)
def test_limits_that_make_no_sense(limits, message):
    with pytest.raises(DataError, match=message):
        allocate(
            random_risk(np.random.default_rng(0), SIZE), mandate_of(TICKERS, Limits(**limits), groups=GROUPS.to_dict())
        )


def test_the_default_cap_follows_the_holdings():
    assert [mandate_of(TICKERS, Limits(**one)).cap for one in ({}, {"max_holdings": 5}, {"min_position": 0.25})] == [
        1.5 / 9,
        0.3,
        0.375,
    ]


def test_dearer_trading_means_less_of_it():
    risk, current = random_risk(np.random.default_rng(0), SIZE), pd.Series(1 / SIZE, TICKERS)
    traded = []
    for cost in (0, 30, 1000):
        limits = Limits(max_risk_share=1, cost_weight=1, cost_bps=cost)
        weights = allocate(risk, mandate_of(TICKERS, limits, current=current))["min_cvar"].weights
        traded.append((weights - current).abs().sum())
    assert traded[0] > traded[1] > traded[2] == pytest.approx(0, abs=1e-6)


@settings(max_examples=150)
@given(seed=st.integers(0, 100_000), cash=st.sampled_from([0, 500, 1e7]), minimum=st.sampled_from([0, 20]))
def test_orders_are_whole_affordable_and_close_to_the_target(seed, cash, minimum):
    rng = np.random.default_rng(seed)
    prices, now = (
        rng.lognormal(1, 1.5, SIZE),
        rng.integers(0, 3000, SIZE) * (rng.random(SIZE) < 0.7) + np.eye(SIZE)[0] * 5000,
    )
    weights = np.r_[0, rng.dirichlet(np.ones(SIZE - 1))]
    target = whole_shares(weights, now, prices, cash, Cost(0.001, minimum))
    values = (target - now) * prices
    fees = sum(max(0.001 * abs(value), minimum) for value in values if value)
    assert cash - values.sum() - fees >= -1e-6
    assert target[0] == 0
    assert np.all((target % 1 == 0) & (target >= 0))
    invested = now @ prices + cash - fees
    assert np.all(np.abs(target * prices - weights * invested) <= prices + 5 * minimum + 1e-4 * invested)


def test_spare_cash_rounds_up_the_position_that_is_furthest_below_its_target():
    # $2,000 buys 10.9, 5.6 and 3.5 shares at $100. What rounding down leaves pays for two more, and none of the third.
    prices, weights = np.full(3, 100.0), np.array([10.9, 5.6, 3.5]) / 20
    assert list(whole_shares(weights, np.zeros(3), prices, 2000, Cost())) == [11, 6, 3]
    # Here it pays for only one, which both of the first two could use.
    for order in ([0, 1, 2], [1, 0, 2]):
        wanted = np.array([10.9, 5.7, 3.3])[order]
        found = whole_shares(wanted / wanted.sum(), np.zeros(3), prices, 1990, Cost())
        assert list(found) == list(np.array([11, 5, 3])[order])


def test_a_turnover_limit_without_holdings_is_not_ignored():
    with pytest.raises(DataError, match="needs holdings"):
        allocate(random_risk(np.random.default_rng(0), 3), Limits(max_turnover=0.1))
