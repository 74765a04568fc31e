"""The search over which stocks to hold, and the bound on how far an answer is from the best."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import optimize
from support import gaussian_risk, random_correlation, random_risk, region_of

from cvarport import Limits, RiskModel
from cvarport.allocation.bounds import optimality_gap
from cvarport.allocation.objectives import LeastConcentration, LeastCVaR
from cvarport.allocation.portfolios import min_cvar
from cvarport.allocation.problem import Problem
from cvarport.allocation.searches import search
from cvarport.allocation.searches.selection import SetSearch
from cvarport.allocation.searches.set_solvers import OnClosedForm, OnScenarios
from cvarport.allocation.solvers.refinement import refine
from cvarport.allocation.solvers.scenario_lp import least_cvar_weights

CONVEX = {
    "plain": {},
    "box": {"max_weight": 0.36, "stock_weights": {"S1": "10%:"}},
    "groups": {"group_weights": {"*": "20%:40%"}},
    "turnover": {"max_turnover": 0.4},
    "costs": {"cost_weight": 2},
}
LIMITS = CONVEX | {"positions": {"min_position": 0.28}}


def random_scenarios(rng, size, count=210):
    returns = rng.standard_t(4, (count, size)) @ np.linalg.cholesky(random_correlation(rng, size)).T
    return RiskModel.from_scenarios(pd.DataFrame(returns * rng.uniform(0.01, 0.02, size)).add_prefix("S"))


either_form = pytest.mark.parametrize("make_risk", [random_risk, random_scenarios])


def problem_of(risk, **settings):
    limits = Limits(**{"max_risk_share": 1} | settings)
    groups = {ticker: str(place % 3) for place, ticker in enumerate(risk.tickers)}
    current = {"S0": 0.4, "S1": 0.3, "S2": 0.3} if limits.needs_a_book else None
    return Problem(risk, region_of(risk.tickers, limits, groups=groups, current=current), LeastCVaR())


def solved(problem):
    return problem.candidate(min_cvar(problem.risk, problem.region).weights.to_numpy())


def every_set(problem, size):
    stocks = len(problem.risk.tickers)
    return [np.bincount(held, minlength=stocks) / size for held in combinations(range(stocks), size)]


def brute_force(problem):
    most = problem.region.most_holdings
    sizes = range(1, most + 1) if problem.region.least_position else [most]
    return min(refine(problem, start) for size in sizes for start in every_set(problem, size))


@either_form
@pytest.mark.parametrize("limits", LIMITS)
def test_a_quick_estimate_is_what_refinement_finds(make_risk, limits):
    problem = problem_of(make_risk(np.random.default_rng(0), 6), max_holdings=3, **LIMITS[limits])
    near = solved(problem).weights
    if make_risk is random_risk:
        solver = OnClosedForm(problem, near)
    else:
        solver = OnScenarios(problem, near, problem.risk.scenario_losses)
    starts = [start for start in every_set(problem, 3) if start[1]]
    pairs = [(solver.solve(start, cutoff=10.0), refine(problem, start)) for start in starts]
    assert [estimate is not None for estimate, _ in pairs] == [exact.feasible for _, exact in pairs]
    # An estimate leaves out the cost of selling everything.
    selling = problem.region.charges.brokerage @ problem.region.current
    figures = np.array([(one.merit * solver.scale + selling, exact.score.objective) for one, exact in pairs if one])
    assert len(figures) > 1
    np.testing.assert_allclose(*figures.T, rtol=1e-3)


@either_form
@pytest.mark.parametrize(("seed", "limits"), list(enumerate(LIMITS)))
def test_the_search_and_the_gap_agree_with_brute_force(make_risk, seed, limits):
    problem = problem_of(make_risk(np.random.default_rng(seed), 8), max_holdings=3, **LIMITS[limits])
    best = brute_force(problem)
    found = solved(problem)
    assert found.feasible
    assert found.score.objective == pytest.approx(best.score.objective, rel=1e-6)
    for other in (found, *(refine(problem, start) for start in every_set(problem, 3)[:8])):
        if other.feasible:
            excess = other.score.objective / best.score.objective - 1
            assert optimality_gap(problem.risk, problem.region, other.weights) >= excess - 1e-7


def test_the_scenarios_choose_stocks_that_their_moments_would_not(monkeypatch):
    problem = problem_of(random_scenarios(np.random.default_rng(3), 11), max_holdings=3)
    best = brute_force(problem).score.objective
    assert solved(problem).score.objective == pytest.approx(best, rel=1e-7)
    monkeypatch.setattr(search, "SIMPLEX_EFFORT", 0)
    monkeypatch.setattr(search, "SCREENED", 1)
    assert solved(problem).score.objective > 1.005 * best


@pytest.mark.parametrize("objective", [LeastCVaR(), LeastConcentration()])
def test_a_walk_reaches_the_best_set_from_the_worst(objective):
    problem = problem_of(random_risk(np.random.default_rng(0), 10), max_holdings=3, max_risk_share=0.4)
    problem = replace(problem, objective=objective)
    worst = max(every_set(problem, 3), key=problem.candidate)
    walk = SetSearch(OnClosedForm(problem, worst), 100, np.random.default_rng(0))
    walk.explore([worst])
    np.testing.assert_array_equal(walk.best(1)[0].weights > 0, brute_force(problem).weights > 0)


@pytest.mark.parametrize("seed", range(3))
def test_least_positions_under_a_cap_agree_with_brute_force(seed):
    problem = problem_of(random_risk(np.random.default_rng(seed), 9), min_position=0.14, max_risk_share=0.24)
    assert solved(problem).score.objective == pytest.approx(brute_force(problem).score.objective, rel=1e-6)


def test_a_wide_universe_with_costs_keeps_the_best_of_its_many_moves():
    volatility = np.random.default_rng(0).permutation(np.linspace(0.01, 0.03, 90))
    risk = gaussian_risk(np.zeros(90), np.outer(volatility, volatility) * np.eye(90))
    problem = problem_of(risk, max_holdings=15, cost_weight=1e-6)
    worst = (volatility > np.sort(volatility)[-16]) / 15
    walk = SetSearch(OnClosedForm(problem, worst), 1000, np.random.default_rng(0))
    walk.explore([worst])
    np.testing.assert_array_equal(walk.best(1)[0].weights > 0, volatility < np.sort(volatility)[15])


@pytest.mark.parametrize("limits", CONVEX)
def test_the_linear_program_finds_stocks_and_scenarios_that_its_guess_leaves_out(limits):
    problem = problem_of(random_scenarios(np.random.default_rng(0), 60, count=400), **CONVEX[limits])
    region, losses = problem.region, problem.risk.scenario_losses
    weights = least_cvar_weights(problem.risk, region, np.arange(60), np.bincount([0, 1, 2], minlength=60) / 3)
    # The plain program's unknowns are the weights, the trades, the VaR and each scenario's excess over it.
    current = region.current
    each, (rows, bounds) = np.eye(60), region.weight_rows
    blocks = [
        ([losses, np.zeros((400, 60)), -np.ones((400, 1)), -np.eye(400)], np.zeros(400)),
        ([each, -each], current),
        ([-each, -each], -current),
        ([np.zeros((1, 60)), np.ones((1, 60))], [2 * (region.terms.most_turnover or 1)]),
        ([rows], bounds),
    ]
    plain = optimize.linprog(
        np.repeat([0, region.charges.brokerage[0], 1, 1 / 20], [60, 60, 1, 400]),
        np.vstack([np.pad(row := np.hstack(parts), ((0, 0), (0, 521 - row.shape[1]))) for parts, _ in blocks]),
        np.concatenate([most for _, most in blocks]),
        [np.arange(521) < 60],
        [1],
        [*zip(*region.box, strict=True), *[(0, None)] * 461],
    )
    found = problem.candidate(weights)
    assert found.feasible
    assert found.score.objective == pytest.approx(plain.fun, rel=1e-7)


def test_a_cap_on_scenarios_is_met_exactly_with_no_room_wasted():
    risk = random_scenarios(np.random.default_rng(0), 30, count=2000)
    shares = min_cvar(risk, region_of(risk.tickers)).risk_shares
    assert shares.max() <= 0.05 + 1e-7
    assert np.sum(shares > 0.05 - 1e-7) > 5


def test_copies_of_stocks_and_of_scenarios_change_nothing():
    returns = pd.DataFrame(random_scenarios(np.random.default_rng(0), 7).returns)
    copied = pd.concat([pd.concat([returns] * 2, axis=1, ignore_index=True)] * 2, ignore_index=True)
    risks = [RiskModel.from_scenarios(table.add_prefix("S")) for table in (returns, copied)]
    once, twice = (solved(problem_of(risk, max_holdings=3)).score.objective for risk in risks)
    assert twice == pytest.approx(once, rel=1e-7)


@either_form
@pytest.mark.parametrize("limits", CONVEX)
def test_in_a_convex_problem_the_gap_is_the_distance_from_the_optimum(make_risk, limits):
    problem = problem_of(make_risk(np.random.default_rng(1), 8), **CONVEX[limits])
    best = solved(problem)
    other = problem.candidate((best.weights + every_set(problem, 3)[0]) / 2)
    excess = other.score.objective / best.score.objective - 1
    assert excess > 0.01
    assert optimality_gap(problem.risk, problem.region, best.weights) == pytest.approx(0, abs=2e-5)
    assert optimality_gap(problem.risk, problem.region, other.weights) == pytest.approx(excess, abs=2e-5)


def test_the_gap_under_risk_share_limits_is_what_they_cost():
    risk = random_risk(np.random.default_rng(2), 8)
    capped = problem_of(risk, max_risk_share=0.15)
    found = solved(capped)
    cost = found.score.objective / solved(problem_of(risk)).score.objective - 1
    assert cost > 0.01
    assert optimality_gap(risk, capped.region, found.weights) == pytest.approx(cost, abs=2e-5)


def test_the_gap_knows_that_few_holdings_cannot_diversify():
    problem = problem_of(gaussian_risk(np.zeros(12), 1e-4 * (0.3 + 0.7 * np.eye(12))), max_holdings=3)
    assert optimality_gap(problem.risk, problem.region, every_set(problem, 3)[0]) == pytest.approx(0, abs=1e-6)


def test_there_is_no_gap_without_a_valid_bound():
    class Concave(RiskModel):
        tickers = ("S0", "S1")

        def contributions(self, weights):
            return np.sqrt(weights)

        def value_at_risk(self, weights):
            return 0.0

    risk = gaussian_risk([0.0, 0.0], 1e-4 * np.eye(2))
    free = problem_of(risk).region
    weights = np.array([0.9, 0.1])
    assert optimality_gap(risk, free, weights) > 0
    assert optimality_gap(Concave(), free, weights) is None
    assert optimality_gap(replace(risk, mean=np.array([0.0, 0.05])), free, weights) is None
    for limits in ({"max_weight": 0.6}, {"max_holdings": 1}):
        assert optimality_gap(risk, problem_of(risk, **limits).region, weights) is None
