"""Problems on scenarios, beside HiGHS, Clarabel and skfolio: CVARPORT_SHARED=FOLDER python benchmarks/exact.py

Each is solved on real daily returns. It needs skfolio.
"""

import cvxpy as cp
import highspy
import numpy as np
import pandas as pd
from measure import SHARED, report, timed
from scipy import sparse
from skfolio import RiskMeasure
from skfolio.exceptions import OptimizationError
from skfolio.optimization import MeanRisk, RiskBudgeting

import cvarport
from cvarport.studies.workers import one_thread

SIZES = ((15, 500), (60, 500), (200, 500), (15, 2500), (60, 2500), (200, 2500))
TAIL = 0.05
FREE = {"max_risk_share": 1, "borrow_bps": 0}


def scenarios(stocks, days, seed=0):
    close = pd.read_csv(SHARED / "data/wide371_close.csv.gz", index_col=0).ffill()
    returns = close.pct_change().tail(days).dropna(axis=1).clip(-0.5, 0.5)
    return returns.loc[:, returns.std() > 0.003].sample(stocks, axis=1, random_state=seed)


def highs_dual(returns, expected=None):
    """With `expected` returns, the last column prices a floor on them."""
    days, stocks = returns.shape
    columns = [np.vstack([-returns.T, np.ones(days)]), np.append(-np.ones(stocks), 0)[:, None]]
    columns += [] if expected is None else [np.append(-expected, 0)[:, None]]
    matrix = sparse.csc_array(np.hstack(columns))
    program, extra = highspy.HighsLp(), matrix.shape[1] - days
    program.num_row_, program.num_col_ = matrix.shape
    program.col_cost_ = np.r_[np.zeros(days), -1, np.zeros(extra - 1)]
    program.col_lower_ = np.r_[np.zeros(days), -np.inf, np.zeros(extra - 1)]
    program.col_upper_ = np.r_[np.full(days, 1 / (TAIL * days)), np.full(extra, np.inf)]
    program.row_lower_, program.row_upper_ = np.r_[np.zeros(stocks), 1], np.r_[np.full(stocks, np.inf), 1]
    entries = program.a_matrix_
    entries.start_, entries.index_, entries.value_ = matrix.indptr, matrix.indices, matrix.data
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("presolve", "off")
    highs.passModel(program)
    return highs


def highs_least(returns):
    highs = highs_dual(returns)
    highs.run()
    return -highs.getObjectiveValue()


def highs_frontier(returns, expected, floors):
    highs, cvars = highs_dual(returns, expected), []
    for floor in floors:
        highs.changeColCost(highs.getNumCol() - 1, -floor)
        highs.run()
        cvars.append(-highs.getObjectiveValue())
    return np.array(cvars)


def clarabel(returns, objective, *limits):
    """`objective` and `limits` take the weights and their CVaR."""
    weights, var = cp.Variable(returns.shape[1], nonneg=True), cp.Variable()
    cvar = var + cp.sum(cp.pos(-returns @ weights - var)) / (TAIL * len(returns))
    problem = cp.Problem(cp.Minimize(objective(weights, cvar)), [limit(weights, cvar) for limit in limits])
    return problem.solve(solver="CLARABEL")


def gap(ours, exact):
    return f"{np.max((ours - exact) / np.abs(exact)):+.4%} on the optimum"


def compare_on(frame):
    size, returns = f"{frame.shape[1]} × {len(frame):,}", frame.to_numpy()
    expected = 0.5 * frame.std() * 252**0.5 * np.random.default_rng(0).uniform(0, 1, frame.shape[1])

    def ours(name, limits, **fund):
        risk = cvarport.RiskModel.from_scenarios(frame)
        return cvarport.allocate(risk, cvarport.Limits(**FREE | limits), portfolios=[name], **fund)[name]

    (mine, least), (theirs, exact) = timed(lambda: ours("min_cvar", {})), timed(lambda: highs_least(returns))
    report(f"Least CVaR, {size}; HiGHS's dual", mine, theirs, gap(least.cvar, exact))

    def frontier():
        return cvarport.frontier(cvarport.RiskModel.from_scenarios(frame), expected, cvarport.Limits(**FREE)).index

    mine, points = timed(frontier, 2)
    floors = points.get_level_values("expected_return") - 1e-12
    theirs, exact = timed(lambda: highs_frontier(returns, expected.to_numpy(), floors), 2)
    report(f"Frontier, {size}; warm-started HiGHS", mine, theirs, gap(points.get_level_values("cvar"), exact))

    peer = MeanRisk(risk_measure=RiskMeasure.CVAR, min_weights=-0.1, max_weights=None, max_short=0.3)
    mine, found = timed(lambda: ours("min_cvar", {"max_short": 0.1, "max_gross": 1.6}), 2)
    theirs, exact = timed(lambda: peer.fit_predict(frame).cvar, 1)
    report(f"130/30, {size}; skfolio", mine, theirs, gap(found.cvar, exact))

    budget = 1.5 * least.cvar
    mine, found = timed(lambda: ours("max_return", {"max_cvar": budget}, expected_returns=expected), 0)
    limits = (lambda w, cvar: cvar <= budget), (lambda w, _: cp.sum(w) <= 1)
    theirs, exact = timed(lambda: clarabel(returns, lambda w, _: -expected.to_numpy() @ w, *limits), 0)
    report(f"Most return, {size}; Clarabel", mine, theirs, gap(-found.weights @ expected, exact))

    equal = pd.Series(1 / frame.shape[1], frame.columns)
    root = np.linalg.cholesky(252 * frame.cov().to_numpy()).T
    most = np.linalg.norm(root @ (least.weights - equal)) / 2
    mine, found = timed(lambda: ours("min_cvar", {"max_tracking_error": most}, benchmark=equal), 0)
    limits = (lambda w, _: cp.norm(root @ (w - equal.to_numpy())) <= most), (lambda w, _: cp.sum(w) == 1)
    theirs, exact = timed(lambda: clarabel(returns, lambda _, cvar: cvar, *limits), 0)
    report(f"Tracking limit, {size}; Clarabel", mine, theirs, gap(found.cvar, exact))

    mine, found = timed(lambda: ours("min_concentration", {}), 0)
    largest = found.cvar * found.risk_shares.max()
    try:
        theirs, parity = timed(lambda: RiskBudgeting(risk_measure=RiskMeasure.CVAR).fit(frame).weights_, 0)
    except OptimizationError:
        report(f"Least concentration, {size}; skfolio's parity", mine, None, "the peer failed")
        return
    of_parity = cvarport.RiskModel.from_scenarios(frame).contributions(parity).max()
    report(
        f"Least concentration, {size}; skfolio's parity", mine, theirs, f"{largest / of_parity - 1:+.2%} on its largest"
    )


if __name__ == "__main__":
    with one_thread():
        for stocks, days in SIZES:
            compare_on(scenarios(stocks, days))
