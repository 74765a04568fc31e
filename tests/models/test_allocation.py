from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize
from support import gaussian_risk, random_risk

from cvarport import InfeasibleError, Limits, allocate
from cvarport.allocation import refinement
from cvarport.allocation.evolution import breed, decode, evolve
from cvarport.allocation.objectives import LeastConcentration, LeastCVaR, LeastExcess
from cvarport.allocation.portfolios import min_cvar
from cvarport.allocation.problem import Problem
from cvarport.allocation.smooth_program import FeasibilityProgram, OptimalityProgram
from cvarport.mandates.build import build_mandate
from cvarport.mandates.check import breaches


@pytest.fixture(scope="module")
def risk19(returns19):
    return gaussian_risk(returns19.mean(), returns19.cov(), returns19.columns)


def solve(risk, seed=0, **limits):
    return min_cvar(risk, build_mandate(risk.tickers, Limits(**limits)), seed)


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
    with pytest.raises(
        InfeasibleError, match="none found.*--max-risk-share 40%: S2 is at.*held back by --max-weight 35%"
    ):
        solve(risk, max_risk_share=0.4, max_weight=0.35)
    nearest = solve(risk, max_risk_share=0.4, max_weight=0.35, nearest_feasible=True)
    np.testing.assert_allclose(nearest.weights, [0.35, 0.35, 0.3], atol=1e-6)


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
    mandate = build_mandate("ABCD", Limits(max_weight=0.5, max_risk_share=0.45, max_holdings=3, min_position=0.1))
    assert [breach.limit for breach in breaches(np.array(weights), np.array(shares), mandate)] == [limit] * bool(limit)


def test_the_check_does_not_pass_nan():
    assert breaches(np.full(4, 0.25), np.full(4, np.nan), build_mandate("ABCD"))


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
    weights = decode(genes, build_mandate("ABCDEFGH", Limits(max_weight=0.3, max_holdings=4)))
    np.testing.assert_allclose(weights.sum(axis=1), 1)
    assert weights.max() <= 0.3
    np.testing.assert_array_equal(weights > 0, genes >= np.sort(genes)[:, [4]])


def test_evolution_alone_converges():
    rng = np.random.default_rng(0)
    risk = random_risk(rng, 6)
    best = evolve(Problem(risk, build_mandate(risk.tickers), LeastCVaR()), rng.random((40, 6)), 600, rng)[0]
    assert risk.cvar(best) == pytest.approx(plain_optimum(risk, 0.25), rel=1e-4)


@pytest.mark.parametrize("limits", [{}, {"max_weight": 0.03}, {"max_risk_share": 0.01, "nearest_feasible": True}])
def test_the_interior_point_method_agrees_with_slsqp(monkeypatch, limits):
    risk = random_risk(np.random.default_rng(0), 70)
    with monkeypatch.context() as patch:
        patch.setattr(refinement, "by_slsqp", None)
        newton = allocate(risk, Limits(**limits))
    monkeypatch.setattr(refinement, "MANY_STOCKS", 100)
    for name, portfolio in allocate(risk, Limits(**limits)).items():
        assert newton[name].status == portfolio.status
        assert newton[name].cvar == pytest.approx(portfolio.cvar, rel=1e-5)


@pytest.mark.parametrize("kind", [OptimalityProgram, FeasibilityProgram])
@pytest.mark.parametrize("objective", [LeastCVaR, LeastConcentration, LeastExcess])
def test_the_smooth_programs_derivatives_are_exact(kind, objective):
    rng = np.random.default_rng(0)
    risk = random_risk(rng, 5)
    problem = Problem(
        risk,
        build_mandate(risk.tickers, Limits(min_return=0), expected_returns=pd.Series(0.1, risk.tickers)),
        objective(),
    )
    program = kind(problem, np.arange(5), rng.dirichlet(np.ones(5)))
    x, duals = program.start, rng.random(program.slack(program.start).size)
    np.testing.assert_allclose(
        program.slack_jacobian(x), np.atleast_2d(optimize.approx_fprime(x, program.slack)), atol=1e-5
    )
    numerical = optimize.approx_fprime(x, lambda y: program.objective(y)[1] - duals @ program.slack_jacobian(y))
    np.testing.assert_allclose(program.hessian(x, duals), numerical[:5, :5], atol=1e-4)
