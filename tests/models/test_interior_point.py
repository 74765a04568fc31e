"""The solver on programs that are written out by hand, against plain formulas and scipy."""

import numpy as np
import pytest
from scipy import optimize

from cvarport.allocation.solvers import interior_point
from cvarport.allocation.solvers.program import Program
from cvarport.numerics.differences import jacobian

SIZE = 6
NO_MATRIX = np.zeros((0, 0))
NO_VECTOR = np.zeros(0)


def random_model(rng):
    loadings = rng.uniform(0.1, 1.0, (SIZE, 2))
    return loadings @ loadings.T + np.diag(rng.uniform(0.2, 2.0, SIZE)), rng.normal(0, 0.03, SIZE)


def contributions(covariance, mean, weights):
    return weights * (covariance @ weights / np.sqrt(weights @ covariance @ weights) - mean)


def least_concentration(seed, has_own_model, cap=0.19, **changes):
    """The least largest contribution, with each risk share at most `cap`."""
    rng = np.random.default_rng(seed)
    covariance, mean = random_model(rng)
    own_covariance, own_mean = random_model(rng) if has_own_model else (NO_MATRIX, NO_VECTOR)
    program = Program(
        covariance=covariance,
        mean=mean,
        curve=NO_MATRIX,
        curve_slope=np.zeros(SIZE),
        curve_level=0.0,
        is_root=False,
        slope=np.zeros(SIZE),
        level=0.0,
        on_largest=5.0,
        own_covariance=own_covariance,
        own_mean=own_mean,
        on_excess=False,
        stiffness=np.zeros(SIZE),
        anchor=np.zeros(SIZE),
        lower=np.zeros(SIZE),
        upper=np.ones(SIZE),
        hinge_stock=np.zeros(0, dtype=int),
        hinge_origin=NO_VECTOR,
        hinge_cost=NO_VECTOR,
        impact=NO_VECTOR,
        rows=np.zeros((0, SIZE)),
        on_hinges=NO_MATRIX,
        bounds=NO_VECTOR,
        tracking=NO_MATRIX,
        tracking_slope=np.zeros(SIZE),
        tracking_level=0.0,
        funding=np.ones(SIZE),
        budget=1.0,
        holds_cash=False,
        ceiling=0.0,
        share_row=np.arange(SIZE),
        share_stock=np.arange(SIZE),
        share_factor=np.ones(SIZE),
        share_bounds=np.full(SIZE, cap),
        soft_row=np.zeros(0, dtype=int),
        soft_unit=NO_VECTOR,
        soft_room=NO_VECTOR,
        soft_price=1.0,
    )
    return program._replace(**changes)


def goal_contributions(program, weights):
    if program.own_mean.size:
        return program.on_largest * contributions(program.own_covariance, program.own_mean, weights)
    return program.on_largest * contributions(program.covariance, program.mean, weights)


def risk_shares(program, weights):
    parts = contributions(program.covariance, program.mean, weights)
    return parts / parts.sum()


def evaluated(program, x):
    rows = interior_point.count_rows(program)
    gradient, slack, derivatives = np.empty(x.size), np.empty(rows), np.empty((rows, x.size))
    return interior_point.evaluate(program, x, gradient, slack, derivatives), gradient, slack, derivatives


@pytest.mark.parametrize("has_own_model", [False, True])
def test_the_goal_is_on_its_own_model_and_the_limits_on_the_other(has_own_model):
    program = least_concentration(0, has_own_model, ceiling=0.8)
    weights = np.random.default_rng(1).dirichlet(np.ones(SIZE))
    slack = evaluated(program, np.r_[weights, 0.0, 0.0])[2]
    assert slack[1] == pytest.approx(1 - contributions(program.covariance, program.mean, weights).sum() / 0.8)
    np.testing.assert_allclose(slack[2:-SIZE], program.share_bounds - risk_shares(program, weights))
    np.testing.assert_allclose(slack[-SIZE:], -goal_contributions(program, weights))


@pytest.mark.parametrize("on_largest", [0.0, 5.0])
@pytest.mark.parametrize("has_own_model", [False, True])
def test_the_derivatives_match_finite_differences(has_own_model, on_largest):
    rng = np.random.default_rng(1)
    curves = {"curve": random_model(rng)[0], "tracking": random_model(rng)[0], "stiffness": rng.random(SIZE)}
    program = least_concentration(0, has_own_model, ceiling=0.8, on_largest=on_largest, **curves)
    x = np.r_[rng.dirichlet(np.ones(SIZE)), 0.1, 0.0]
    duals = rng.random(interior_point.count_rows(program))

    def lagrangian_gradient(x):
        _, gradient, _, derivatives = evaluated(program, x)
        return gradient - duals @ derivatives

    _, gradient, _, derivatives = evaluated(program, x)
    np.testing.assert_allclose(gradient, jacobian(lambda y: evaluated(program, y)[0], x, 1e-6)[0], atol=1e-6)
    np.testing.assert_allclose(derivatives, jacobian(lambda y: evaluated(program, y)[2], x, 1e-6), atol=1e-6)
    hessian = np.zeros((SIZE, SIZE))
    interior_point.add_hessian(program, x, duals, hessian)
    np.testing.assert_allclose(hessian, np.tril(jacobian(lagrangian_gradient, x, 1e-6)[:SIZE, :SIZE]), atol=1e-6)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("has_own_model", [False, True])
@pytest.mark.parametrize(("stocks", "cap"), [([0, 1, 2, 3, 4, 5], 0.19), ([0, 2, 3, 5], 0.27)])
def test_the_optimum_is_that_of_slsqp(stocks, cap, has_own_model, seed):
    program = least_concentration(seed, has_own_model, cap)

    def weights(x):
        return np.bincount(stocks, x[:-1], SIZE)

    constraints = [
        {"type": "eq", "fun": lambda x: x[:-1].sum() - 1},
        {"type": "ineq", "fun": lambda x: x[-1] - goal_contributions(program, weights(x))},
        {"type": "ineq", "fun": lambda x: cap - risk_shares(program, weights(x))},
    ]
    start = np.append(np.full(len(stocks), 1 / len(stocks)), 1.0)
    bounds = [(0, 1)] * len(stocks) + [(None, None)]
    expected = optimize.minimize(
        lambda x: x[-1], start, method="SLSQP", bounds=bounds, constraints=constraints, tol=1e-12
    )
    found = interior_point.solve(program, np.array(stocks), weights(start))
    assert expected.success
    assert found.status == interior_point.SOLVED
    assert found.merit == pytest.approx(expected.fun, rel=1e-8)
    np.testing.assert_allclose(found.weights, weights(expected.x), atol=1e-6)
    # Equal contributions meet any cap on their own model, so only a second model makes the cap bind.
    assert (risk_shares(program, found.weights).max() > cap - 1e-8) == has_own_model


@pytest.mark.parametrize("room", [np.inf, 0.15])
def test_soft_limits_share_their_shortfall_as_slsqp_does(room):
    """A linear limit, the ceiling and the caps on risk shares are all out of reach."""
    row, units = np.eye(SIZE)[:2].sum(axis=0), np.array([0.1, 1.0, *[0.15] * SIZE])
    program = least_concentration(0, False, cap=0.15, on_largest=0.0, ceiling=0.75)._replace(
        rows=row[None],
        on_hinges=np.zeros((1, 0)),
        bounds=np.array([0.1]),
        soft_row=np.array([0, *range(2, 3 + SIZE)]),
        soft_unit=units,
        soft_room=np.array([room, *[np.inf] * (1 + SIZE)]),
        soft_price=0.5,
    )

    def room_left(x):
        weights, shortfalls = x[:SIZE], x[SIZE:]
        cvar = contributions(program.covariance, program.mean, weights).sum()
        return (
            np.array([0.1 - row @ weights, 1 - cvar / 0.75, *(0.15 - risk_shares(program, weights))])
            + units * shortfalls
        )

    expected = optimize.minimize(
        lambda x: 0.5 * (x[SIZE:] + x[SIZE:] ** 2).sum(),
        np.r_[np.full(SIZE, 1 / SIZE), np.ones(units.size)],
        bounds=[(0, 1)] * SIZE + [(0, most) for most in program.soft_room],
        constraints=[{"type": "eq", "fun": lambda x: x[:SIZE].sum() - 1}, {"type": "ineq", "fun": room_left}],
        tol=1e-13,
    )
    found = interior_point.solve(program, np.arange(SIZE), np.full(SIZE, 1 / SIZE))
    assert (expected.success, found.status) == (True, interior_point.SOLVED)
    assert expected.x[SIZE] > 0.149 and expected.x[SIZE + 1] > 0.01
    assert found.merit == pytest.approx(expected.fun, rel=1e-7)
    np.testing.assert_allclose(found.weights, expected.x[:SIZE], atol=1e-5)
