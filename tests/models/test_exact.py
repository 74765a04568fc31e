"""Convex problems on a caller's own risk, against cvxpy's statement of them."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from support import random_correlation

import cvarport
from cvarport import DataError, Limits, RiskModel

cp = pytest.importorskip("cvxpy")
SIZE, DAYS = 14, 300
TICKERS = [f"S{n}" for n in range(SIZE)]
GROUPS = {ticker: "AB"[n % 2] for n, ticker in enumerate(TICKERS)}
EQUAL = pd.Series(1 / SIZE, TICKERS)


def scenarios(seed, size=SIZE):
    rng = np.random.default_rng(seed)
    shocks = rng.standard_t(4, (DAYS, size)) @ np.linalg.cholesky(random_correlation(rng, size)).T
    return pd.DataFrame(shocks * rng.uniform(0.008, 0.025, size), columns=TICKERS[:size])


class Case:
    """A risk model, and its CVaR as cvxpy has it."""

    def __init__(self, form, seed):
        rng = np.random.default_rng([seed, 1])
        self.returns = scenarios(seed)
        self.chances = rng.dirichlet(np.full(DAYS, 0.7)) if form == "weighted" else np.full(DAYS, 1 / DAYS)
        self.covariance = np.cov(self.returns.T, aweights=self.chances)
        self.form = form
        self.risk = RiskModel.from_scenarios(self.returns, self.chances if form == "weighted" else None)
        if form == "closed":
            self.risk = RiskModel.from_covariance(pd.DataFrame(self.covariance, TICKERS, TICKERS))
        self.expected = pd.Series(rng.uniform(0, 0.2, SIZE), TICKERS)
        self.held = pd.Series(rng.dirichlet(np.ones(SIZE)), TICKERS)

    def deviation(self, weights):
        return cp.norm(np.linalg.cholesky(self.covariance).T @ weights)

    def cvar(self, weights):
        if self.form == "closed":
            return 2.0627128075 * self.deviation(weights)
        var = cp.Variable()
        return var + self.chances @ cp.pos(-self.returns.to_numpy() @ weights - var) / 0.05

    def allocate(self, name, **limits):
        fund = {"groups": GROUPS, "benchmark": EQUAL, "expected_returns": self.expected}
        fund |= {"holdings": self.held} if "max_turnover" in limits else {}
        limits = Limits(**{"max_risk_share": 1, "borrow_bps": 0, "cost_weight": 0} | limits)
        return cvarport.allocate(self.risk, limits, portfolios=[name], **fund)[name]


def constraints(case, w, limits):
    each = {
        "max_gross": lambda bound: cp.norm1(w) <= bound,
        "max_weight": lambda bound: w <= bound,
        "group_weights": lambda bound: cp.sum(w[::2]) <= bound["A"],
        "max_turnover": lambda bound: cp.norm1(w - case.held.to_numpy()) / 2 <= bound,
        "max_tracking_error": lambda bound: 252**0.5 * case.deviation(w - 1 / SIZE) <= bound,
        "min_return": lambda bound: case.expected.to_numpy() @ w >= bound,
        "max_cvar": lambda bound: case.cvar(w) <= bound,
    }
    total = cp.sum(w) <= 1 if "max_cvar" in limits else cp.sum(w) == 1
    return [total, w >= -limits.get("max_short", 0), *(each[name](limits[name]) for name in limits if name in each)]


def optimum(objective, limits):
    return cp.Problem(cp.Minimize(objective), limits).solve(solver="CLARABEL")


LIMITS = [
    {},
    {"max_short": 0.1},
    {"max_short": 0.15, "max_gross": 1.3, "max_weight": 0.25},
    {"max_short": 0.1, "max_gross": 1.2, "max_turnover": 0.45, "group_weights": {"A": 0.4}},
    {"max_tracking_error": 0.05, "min_return": 0.09},
    {"max_tracking_error": 0.12, "max_short": 0.05, "max_turnover": 0.5},
]
every_form = pytest.mark.parametrize("form", ["closed", "scenarios", "weighted"])


@every_form
@pytest.mark.parametrize(("seed", "limits"), list(enumerate(LIMITS)))
def test_the_least_cvar(form, seed, limits):
    case, w = Case(form, seed), cp.Variable(SIZE)
    found = case.allocate("min_cvar", **limits)
    assert found.status == "ok"
    assert found.cvar == pytest.approx(optimum(case.cvar(w), constraints(case, w, limits)), rel=1e-5)


@every_form
@pytest.mark.parametrize(("seed", "limits"), list(enumerate(LIMITS[:4])))
def test_the_most_return_for_a_budget(form, seed, limits):
    case, w = Case(form, seed), cp.Variable(SIZE)
    limits = limits | {"max_cvar": (0.8 if seed % 2 else 1.3) * case.allocate("min_cvar", **limits).cvar}
    found = case.allocate("max_return", **limits)
    best = -optimum(-case.expected.to_numpy() @ w, constraints(case, w, limits))
    assert (found.status, found.weights @ case.expected) == ("ok", pytest.approx(best, rel=5e-5))


@every_form
def test_the_least_active_cvar(form):
    case, w, limits = Case(form, 0), cp.Variable(SIZE), {"group_weights": {"A": 0.3}}
    found = case.risk.cvar(case.allocate("min_active_cvar", **limits).weights - EQUAL)
    assert found == pytest.approx(optimum(case.cvar(w - 1 / SIZE), constraints(case, w, limits)), rel=1e-5)


@every_form
def test_shorts_and_trades_are_charged_for(form):
    case, w = Case(form, 1), cp.Variable(SIZE)
    limits = {"max_short": 0.2, "max_turnover": 1}
    found = case.allocate("min_cvar", **limits, borrow_bps=300, cost_bps=5, cost_weight=1)

    def charge(weights):
        return 0.03 / 12 * cp.sum(cp.neg(weights)) + 5e-4 * cp.norm1(weights - case.held.to_numpy())

    best = optimum(case.cvar(w) + charge(w), constraints(case, w, limits))
    assert found.cvar + charge(found.weights.to_numpy()).value == pytest.approx(best, rel=1e-5)
    assert -1e-3 > found.weights.clip(upper=0).sum() > case.allocate("min_cvar", **limits).weights.clip(upper=0).sum()


@every_form
def test_without_a_book_shorts_pay_their_fee_and_nothing_pays_brokerage(form):
    case, w, limits = Case(form, 1), cp.Variable(SIZE), {"max_short": 0.2}
    found = case.allocate("min_cvar", **limits, borrow_bps=1500, cost_bps=50, cost_weight=0.25)

    def charge(weights):
        return 0.25 * 0.15 / 12 * cp.sum(cp.neg(weights))

    best = optimum(case.cvar(w) + charge(w), constraints(case, w, limits))
    assert found.cvar + charge(found.weights.to_numpy()).value == pytest.approx(best, rel=1e-5)
    assert found.weights.min() < -1e-3


@every_form
def test_each_point_of_a_frontier_has_the_least_cvar_for_its_return(form):
    case, w, limits = Case(form, 2), cp.Variable(SIZE), {"max_weight": 0.3}
    points = cvarport.frontier(case.risk, case.expected, Limits(max_risk_share=1, **limits), points=5)
    assert points.index[-1][0] == pytest.approx(case.expected.nlargest(4) @ [0.3, 0.3, 0.3, 0.1])
    for (earned, cvar), weights in points.iterrows():
        assert (weights @ case.expected, case.risk.cvar(weights)) == pytest.approx((earned, cvar))
        least = optimum(case.cvar(w), constraints(case, w, limits | {"min_return": earned - 1e-9}))
        assert cvar == pytest.approx(least, rel=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_a_few_holdings_long_and_short_are_the_best_few(seed):
    covariance = scenarios(seed, 9).cov()
    limits = Limits(max_risk_share=1, max_short=1, max_holdings=4, borrow_bps=0)
    found = cvarport.allocate(RiskModel.from_covariance(covariance), limits, portfolios=["min_cvar"])["min_cvar"]
    variances = [1 / np.linalg.inv(covariance.iloc[held, held]).sum() for held in map(list, combinations(range(9), 4))]
    assert np.count_nonzero(found.weights) == 4
    assert found.cvar == pytest.approx(2.0627128 * min(variances) ** 0.5, rel=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_the_least_concentration_is_no_worse_than_risk_parity(seed):
    case, w = Case("scenarios", seed), cp.Variable(SIZE)
    optimum(100 * case.cvar(w) - cp.sum(cp.log(w)) / SIZE, [])
    found = case.allocate("min_concentration")
    assert case.risk.contributions(found.weights).max() <= case.risk.contributions(w.value / w.value.sum()).max()


def test_a_scenario_that_is_twice_as_likely_is_one_that_is_listed_twice():
    returns, times = scenarios(0), np.random.default_rng(0).integers(0, 4, DAYS)
    chances = pd.Series(times / times.sum()).sample(frac=1, random_state=0)
    weighted, repeated = (
        RiskModel.from_scenarios(returns, chances),
        RiskModel.from_scenarios(returns.loc[returns.index.repeat(times)]),
    )
    assert weighted.value_at_risk(EQUAL) == pytest.approx(repeated.value_at_risk(EQUAL))
    pd.testing.assert_series_equal(weighted.contributions(EQUAL), repeated.contributions(EQUAL))
    capped = [cvarport.allocate(risk, portfolios=["min_cvar"])["min_cvar"] for risk in (weighted, repeated)]
    assert capped[0].risk_shares.max() <= 1.5 / SIZE + 1e-6
    assert capped[0].cvar == pytest.approx(capped[1].cvar, rel=0.02)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda frame: RiskModel.from_scenarios(frame, np.ones(DAYS)), "add up to 300"),
        (lambda frame: RiskModel.from_scenarios(frame, [0.5, 0.5]), "for each of the 300"),
        (lambda frame: cvarport.allocate(RiskModel.from_scenarios(frame), portfolios=["max_return"]), "no portfolio"),
        (lambda frame: cvarport.allocate(RiskModel.from_scenarios(frame), holdings={"S0": 500}), "Give weights"),
        (lambda frame: cvarport.allocate(RiskModel.from_scenarios(frame), Limits(max_tracking_error=0.1)), "benchmark"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(DataError, match=message):
        call(scenarios(0))


def test_an_index_among_the_scenarios_is_tracked_and_never_bought():
    returns = scenarios(0).assign(IDX=lambda frame: frame[TICKERS[:4]].mean(axis=1))
    found = cvarport.allocate(RiskModel.from_scenarios(returns), Limits(max_risk_share=1), benchmark="IDX")
    np.testing.assert_allclose(found["min_active_cvar"].weights, [0.25] * 4 + [0] * 11, atol=1e-5)
    assert [one.weights["IDX"] for one in found.values()] == [0] * 4
