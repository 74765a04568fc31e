from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize
from support import gaussian_risk, mandate_of, random_risk, region_of

from cvarport import InfeasibleError, Limits, RiskModel, allocate, measure
from cvarport.allocation import portfolios
from cvarport.allocation.fund_objectives import MostReturn
from cvarport.allocation.objectives import LeastConcentration, LeastCVaR, LeastExcess
from cvarport.allocation.portfolios import min_cvar
from cvarport.allocation.problem import Problem
from cvarport.allocation.region import Region
from cvarport.allocation.searches.evolution import breed, decode, evolve
from cvarport.allocation.searches.search import Search
from cvarport.allocation.solvers import interior_point
from cvarport.allocation.solvers.program import program_at
from cvarport.mandates.limit import Limit
from cvarport.mandates.terms import Terms, Tracking


@pytest.fixture(scope="module")
def risk19(returns19):
    return gaussian_risk(returns19.mean(), returns19.cov(), returns19.columns)


def solve(risk, seed=0, **limits):
    return min_cvar(risk, region_of(risk.tickers, Limits(**limits)), Search(seed))


def plain_optimum(risk, cap, held=None, starts=3):
    """SLSQP on finite differences, with none of the product's search."""
    size = len(risk.tickers)
    held = list(held or range(size))

    def full(weights):
        return np.bincount(held, weights, size)

    constraints = [
        {"type": "eq", "fun": lambda w: w.sum() - 1},
        {"type": "ineq", "fun": lambda w: cap - risk.risk_shares(full(w))[held]},
    ]
    found = [
        optimize.minimize(
            lambda w: 30 * risk.cvar(full(w)), start, bounds=[(0, 1)] * len(held), constraints=constraints, tol=1e-11
        )
        for start in np.random.default_rng(0).dirichlet(np.full(len(held), 5), starts)
    ]
    return min((result.fun / 30 for result in found if result.success), default=np.inf)


@pytest.mark.parametrize("seed", range(10))
def test_smooth_reference_optima(risk19, reference, seed):
    optima, capped = reference["optima"], allocate(risk19, Limits(max_risk_share="7.5%"), seed)
    spread = capped["min_concentration"]
    assert solve(risk19, seed, max_risk_share=1).cvar == pytest.approx(optima["min_cvar"], rel=1e-6)
    assert capped["min_cvar"].cvar == pytest.approx(optima["min_cvar_share_cap_0_075"], rel=1e-6)
    assert spread.cvar * spread.risk_shares.max() == pytest.approx(optima["min_largest_contribution"], rel=1e-6)


def test_two_hundred_stocks(shared, reference):
    returns = pd.read_csv(shared / "reference/returns200.csv.gz", index_col=0)
    risk = gaussian_risk(returns.mean(), returns.cov())
    found = [solve(risk, seed, max_risk_share=0.0075).cvar for seed in range(10)]
    np.testing.assert_allclose(found, reference["optima"]["returns200_share_cap_0_0075"], rtol=1e-6)


def test_six_holdings(risk19, reference):
    best = reference["optima"]["six_holdings_share_cap_0_20"]
    found = [solve(risk19, seed, max_risk_share=0.2, max_holdings=6) for seed in range(20)]
    right = [one for one in found if one.cvar == pytest.approx(best["cvar"], rel=1e-6)]
    assert len(right) >= 19
    assert list(right[0].weights[right[0].weights > 0].index) == best["tickers"]


@pytest.mark.parametrize("seed", range(5))
def test_random_problems_match_a_plain_solver(seed):
    risk = random_risk(np.random.default_rng(seed), 8)
    assert solve(risk).cvar == pytest.approx(plain_optimum(risk, 1.5 / 8), rel=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_holding_limits_match_enumeration(seed):
    risk = random_risk(np.random.default_rng(seed), 9)
    best = min(plain_optimum(risk, 0.4, held) for held in combinations(range(9), 3))
    assert solve(risk, max_holdings=3, max_risk_share=0.4).cvar == pytest.approx(best, rel=1e-6)


def test_independent_stocks_have_known_answers():
    volatility = np.array([0.01, 0.02, 0.04])
    risk = gaussian_risk(np.zeros(3), np.diag(volatility**2))
    np.testing.assert_allclose(solve(risk, max_risk_share=1).weights, np.array([16, 4, 1]) / 21, atol=1e-5)
    np.testing.assert_allclose(solve(risk, max_risk_share=1 / 3).weights, np.array([4, 2, 1]) / 7, atol=1e-5)
    np.testing.assert_allclose(solve(risk, max_risk_share=1, max_weight=0.5).weights, [0.5, 0.4, 0.1], atol=1e-5)


def test_an_impossible_cap_is_refused_with_the_arithmetic_or_relaxed_on_request():
    risk = random_risk(np.random.default_rng(0), 20)
    with pytest.raises(
        InfeasibleError, match="3% cannot be met .proved impossible.*20 stocks the largest is at least 5%"
    ):
        solve(risk, max_risk_share=0.03)
    nearest = solve(risk, max_risk_share=0.03, nearest_feasible=True)
    assert nearest.status == "nearest_feasible"
    np.testing.assert_allclose(nearest.risk_shares, 0.05, atol=1e-6)


def test_a_conflict_that_depends_on_the_model_is_not_called_proved():
    risk = gaussian_risk(np.zeros(3), np.diag([1e-4, 1e-4, 1e-2]))
    with pytest.raises(InfeasibleError, match="none found.*--max-risk-share 40%: S2 is at"):
        solve(risk, max_risk_share=0.4, max_weight=0.35)
    nearest = solve(risk, max_risk_share=0.4, max_weight=0.35, nearest_feasible=True)
    np.testing.assert_allclose(nearest.weights, [0.35, 0.35, 0.3], atol=1e-6)


class WithShares(RiskModel):
    def __init__(self, shares):
        self.tickers, self.shares = list("ABCD"), np.array(shares)

    def contributions(self, weights):
        return self.shares

    def value_at_risk(self, weights):
        return 0.5


@pytest.mark.parametrize(
    ("weights", "shares", "limit"),
    [
        ([0.4, 0.3, 0.3, 0], [0.4, 0.3, 0.3, 0], None),
        ([0.4, 0.3, 0.2, 0], [0.4, 0.3, 0.3, 0], "fully invested"),
        ([0.6, 0.2, 0.2, 0], [0.4, 0.3, 0.3, 0], "--max-weight 50%"),
        ([0.4, 0.3, 0.3, 0], [0.450002, 0.3, 0.249998, 0], "--max-risk-share 45%"),
        ([0.3, 0.3, 0.2, 0.2], [0.4, 0.3, 0.3, 0], "--max-holdings 3"),
        ([0.5, 0.45, 0.05, 0], [0.4, 0.3, 0.3, 0], "--min-position 10%"),
    ],
)
def test_the_check_catches_each_breach(weights, shares, limit):
    mandate = mandate_of("ABCD", Limits(max_weight=0.5, max_risk_share=0.45, max_holdings=3, min_position=0.1))
    assert [breach.limit for breach in measure(WithShares(shares), weights, mandate).breaches] == [limit] * bool(limit)


def test_the_check_does_not_pass_nan():
    assert all(level.is_breached for level in mandate_of("ABCD").levels(np.full(4, 0.25), WithShares([np.nan] * 4)))


def test_breeding_matches_the_formula():
    rng = np.random.default_rng(0)
    genes, draws, tuning = rng.random((6, 4)), rng.uniform(0.1, 1, (6, 12)), np.tile([0.5, 0.6], (6, 1))
    breed(genes, tuning, draws, trials := np.empty((6, 4)), np.empty((6, 2)))
    base, plus = (np.arange(6) + 1 + (draws[:, 4] * 5).astype(int)) % 6, (draws[:, 5] * 6).astype(int)
    mutants = genes[base] + 0.5 * (genes[plus] - genes[(plus + 1 + (draws[:, 6] * 5).astype(int)) % 6])
    crossed = (draws[:, 8:] < 0.6) | (np.arange(4) == (draws[:, 7:8] * 4).astype(int))
    np.testing.assert_allclose(trials, np.clip(np.where(crossed, mutants, genes), 1e-9, 1))


@given(st.integers(0, 10_000))
def test_decoding_holds_the_largest_genes_within_bounds(seed):
    genes = np.random.default_rng(seed).uniform(0.01, 1, (5, 8))
    weights = decode(genes, region_of("ABCDEFGH", Limits(max_weight=0.3, max_holdings=4)))
    np.testing.assert_allclose(weights.sum(axis=1), 1)
    assert weights.max() <= 0.3
    np.testing.assert_array_equal(weights > 0, genes >= np.sort(genes)[:, [4]])


def test_evolution_alone_converges():
    rng = np.random.default_rng(0)
    risk = random_risk(rng, 6)
    best = evolve(Problem(risk, region_of(risk.tickers), LeastCVaR()), rng.random((40, 6)), 600, rng).population[0]
    assert risk.cvar(best) == pytest.approx(plain_optimum(risk, 0.25), rel=1e-4)


def test_many_stocks_match_a_plain_solver():
    risk = random_risk(np.random.default_rng(0), 40)
    assert solve(risk).cvar == pytest.approx(plain_optimum(risk, 1.5 / 40, starts=1), rel=1e-6)


def test_a_hedge_is_held_in_size_and_not_left_at_the_nearer_optimum():
    betas = np.append(np.random.default_rng(0).uniform(0.6, 1.4, 11), -1)
    risk = gaussian_risk(np.zeros(12), 1e-4 * (np.outer(betas, betas) + 0.3 * np.eye(12)))
    assert solve(risk).cvar == pytest.approx(plain_optimum(risk, 1.5 / 12), rel=1e-6)


@dataclass(frozen=True)
class Tracked(Limit):
    tracking: Tracking

    def terms(self, fund):
        return Terms(tracking=self.tracking)

    def levels(self, held):
        return []


def with_every_limit(risk, objective, ceiling):
    size = len(risk.tickers)
    limits = Limits(min_return=0, max_turnover=0.3, cost_weight=1, group_risk_shares="A=10%:70%")
    groups = {ticker: "AB"[place % 2] for place, ticker in enumerate(risk.tickers)}
    equal = np.full(size, 1 / size)
    mandate = mandate_of(
        risk.tickers, limits, groups=groups, expected_returns=pd.Series(0.1, risk.tickers), current=equal
    )
    annual = 252 * risk.covariance
    tracking = Tracking(annual, annual @ equal, equal @ annual @ equal, 0.05)
    region = Region.of(replace(mandate, limits=(*mandate.limits, Tracked(0.05, tracking))))
    return Problem(risk, region.investing(1.0, least=0.01).under(ceiling), objective)


OBJECTIVES = [LeastCVaR(), LeastConcentration(), LeastExcess(), MostReturn(np.linspace(0, 0.1, 5))]


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_the_solver_scores_weights_as_the_search_does(objective):
    rng = np.random.default_rng(0)
    problem = with_every_limit(random_risk(rng, 5), objective, ceiling=0.02)
    program, scale = program_at(problem.point(np.arange(5), np.full(5, 0.2)), objective)
    for weights in 0.9 * rng.dirichlet(np.ones(5), 10):
        goal, give = interior_point.assess(program, weights)
        violation, value = problem.candidate(weights).score
        # The program leaves out the cost of selling everything.
        assert goal * scale + problem.region.charges.brokerage[0] * objective.keeps_limits == pytest.approx(value)
        assert give == pytest.approx(violation)


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_the_solvers_derivatives_are_exact(objective):
    rng = np.random.default_rng(0)
    problem = with_every_limit(random_risk(rng, 5), objective, ceiling=0.02)
    program = program_at(problem.point(np.arange(5), np.full(5, 0.2)), objective)[0]
    program = program._replace(impact=rng.random(5))
    x = np.r_[rng.dirichlet(np.ones(5)), 0.1, 0.0, 1 + rng.random(5)]
    duals = rng.random(interior_point.count_rows(program))

    def evaluated(x):
        gradient, slack, jacobian = np.empty(x.size), np.empty(duals.size), np.empty((duals.size, x.size))
        return interior_point.evaluate(program, x, gradient, slack, jacobian), gradient, slack, jacobian

    def differenced(function):
        return np.transpose([(function(x + step) - function(x - step)) / 2e-6 for step in 1e-6 * np.eye(x.size)])

    np.testing.assert_allclose(evaluated(x)[1], differenced(lambda y: evaluated(y)[0]), atol=1e-6)
    np.testing.assert_allclose(evaluated(x)[3], differenced(lambda y: evaluated(y)[2]), atol=1e-6)
    program = program._replace(is_root=False, stiffness=rng.random(5))
    interior_point.add_hessian(program, x, duals, hessian := np.zeros((x.size, x.size)))
    expected = differenced(lambda y: evaluated(y)[1] - duals @ evaluated(y)[3])
    np.testing.assert_allclose(hessian, np.tril(expected), atol=1e-6)


def test_a_set_is_given_up_on_only_if_it_cannot_beat_the_cutoff():
    rng = np.random.default_rng(0)
    risk = random_risk(rng, 30)
    problem = Problem(risk, region_of(risk.tickers, Limits(max_holdings=8)), LeastCVaR())
    start = np.full(30, 1 / 8)
    program = program_at(problem.point(np.arange(30), start), problem.objective)[0]
    for _ in range(50):
        stocks = np.sort(rng.permutation(30)[:8])
        merit = interior_point.solve(program, stocks, start).merit
        assert interior_point.solve(program, stocks, start, 1.0001 * merit).merit == merit
        assert interior_point.solve(program, stocks, start, 0.99 * merit).status == interior_point.OUTDONE


def test_a_mandate_out_of_reach_is_refused_after_few_solves(monkeypatch):
    risk = random_risk(np.random.default_rng(0), 60)
    limits = Limits(max_turnover=0.01, max_risk_share=1.05 / 60)
    mandate = mandate_of(risk.tickers, limits, current=np.full(60, 1 / 60))
    calls = []
    first_step = interior_point._close_box
    monkeypatch.setattr(interior_point, "_close_box", lambda *arguments: calls.append(1) or first_step(*arguments))
    with pytest.raises(InfeasibleError, match="none found"):
        min_cvar(risk, Region.of(mandate))
    assert 0 < len(calls) <= 12


def test_no_proof_is_sought_for_limits_that_can_be_met(monkeypatch):
    monkeypatch.setattr(portfolios, "require_possible", None)
    assert solve(random_risk(np.random.default_rng(0), 12), max_holdings=5, min_position=0.05).status == "ok"
