"""The least CVaR of few holdings on seeded random problems, beside a mixed-integer solver's proven optimum.

Scenarios go to HiGHS. The closed form goes to SCIP. Times are CPU seconds.
"""

import argparse
import time

import numpy as np
import pandas as pd
from measure import SHARED
from scipy import optimize, sparse
from simulated import simulated_prices
from threadpoolctl import threadpool_limits

from cvarport import Limits, RiskModel
from cvarport.allocation.portfolios import min_cvar
from cvarport.allocation.region import Region
from cvarport.mandates.fund import Fund
from cvarport.mandates.mandate import build_mandate
from cvarport.market.instruments import Instrument

DAYS = 500
NEAR_ENOUGH = 0.0005
# The solvers' tolerances are absolute, so they are given percentages.
PERCENT = 100


def random_problem(returns, stocks, holdings, rng):
    """Some stocks over some days, under the limit on holdings alone or with limits on weights too."""
    first = rng.integers(len(returns) - DAYS + 1)
    table = returns.iloc[first : first + DAYS, rng.choice(returns.shape[1], stocks, replace=False)]
    sizes = {"max_weight": 1.5 / holdings, "min_position": 0.6 / holdings}
    others = [{}, {}, sizes, {"group_weights": {"*": 0.3}}][rng.integers(4)]
    groups = {ticker: f"group {place % 4}" for place, ticker in enumerate(table)}
    fund = Fund(tuple(Instrument(ticker, group=groups[ticker]) for ticker in table))
    return table, Region.of(build_mandate(fund, Limits(max_risk_share=1, max_holdings=holdings, **others)))


def by_highs(risk, region):
    """The variables are the weights, whether each is held, the VaR and each scenario's excess over it."""
    count, size = risk.returns.shape
    rows, bounds = region.weight_rows
    each = sparse.eye(size)
    ones = np.ones((1, size))
    blocks = [
        ([ones, None, None, None], [1]),
        ([-ones, None, None, None], [-1]),
        ([None, ones, None, None], [region.terms.most_holdings]),
        ([each, -sparse.diags(region.box[1]), None, None], np.zeros(size)),
        ([-each, region.least_position * each, None, None], np.zeros(size)),
        ([rows, None, None, None], bounds),
        ([-PERCENT * risk.returns, None, -np.ones((count, 1)), -sparse.eye(count)], np.zeros(count)),
    ]
    matrix, ceilings = zip(*blocks, strict=True)
    parts = [size, size, 1, count]
    found = optimize.milp(
        np.repeat([0, 0, 1, 1 / risk.tail_scenarios], parts),
        constraints=optimize.LinearConstraint(sparse.bmat(matrix), ub=np.concatenate(ceilings)),
        integrality=np.repeat([0, 1, 0, 0], parts),
        bounds=optimize.Bounds(np.repeat([0, 0, -np.inf, 0], parts), np.repeat([1, 1, np.inf, np.inf], parts)),
    )
    assert found.success, found.message
    return found.x[:size]


def by_scip(risk, region):
    from pyscipopt import Model

    size = len(risk.tickers)
    model = Model()
    model.hideOutput()
    model.setParam("limits/gap", 1e-4)  # as HiGHS has it
    weights = model.addMatrixVar(size, ub=1)
    held = model.addMatrixVar(size, vtype="B")
    factors = model.addMatrixVar(size, lb=None)
    deviation = model.addVar()
    model.addCons(weights.sum() == 1)
    model.addCons(held.sum() <= region.terms.most_holdings)
    model.addMatrixCons(weights <= held * region.box[1])
    model.addMatrixCons(weights >= held * region.least_position)
    for row, bound in zip(*region.weight_rows, strict=True):
        model.addCons((weights * row).sum() <= bound)
    model.addMatrixCons(factors == weights @ (PERCENT * np.linalg.cholesky(risk.covariance)))
    model.addCons((factors * factors).sum() <= deviation * deviation)
    model.setObjective(risk.tail(region.equal_weights).kappa * deviation - (weights * (PERCENT * risk.mean)).sum())
    model.optimize()
    assert model.getStatus() in ("optimal", "gaplimit"), model.getStatus()
    return np.array(model.getVal(weights), dtype=float)


CASES = {
    "closed-form": (60, 10, lambda table: RiskModel.from_covariance(table.cov(), table.mean()), by_scip),
    "scenarios": (35, 6, RiskModel.from_scenarios, by_highs),
}


def cpu_timed(job, *arguments):
    start = time.process_time()
    result = job(*arguments)
    return result, time.process_time() - start


def compare(case, returns, seeds):
    stocks, holdings, risk_of, solver = CASES[case]
    rows = []
    for seed in seeds:
        table, region = random_problem(returns, stocks, holdings, np.random.default_rng(seed))
        risk = risk_of(table)
        if not rows:
            min_cvar(risk, region)  # loads the kernels
        ours, our_time = cpu_timed(min_cvar, risk, region)
        theirs, their_time = cpu_timed(solver, risk, region)
        excess = ours.cvar / risk.cvar(theirs) - 1
        rows.append((excess, our_time, their_time))
        print(f"seed {seed}: {excess:+.4%}, {our_time:.2f} s against {their_time:.2f} s", flush=True)
    excess, our_time, their_time = np.transpose(rows)
    print(
        f"{case}, {holdings} of {stocks}: {np.sum(excess <= NEAR_ENOUGH)} of {len(rows)} within {NEAR_ENOUGH:.2%} "
        f"(worst {excess.max():+.4%}), and {np.sum(our_time < their_time)} quicker. Median and longest times: "
        f"{np.median(our_time):.2f} and {our_time.max():.2f} s against "
        f"{np.median(their_time):.2f} and {their_time.max():.2f} s."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--problems", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=2000)
    parser.add_argument("--simulated", action="store_true", help="in place of the real returns in CVARPORT_SHARED")
    options = parser.parse_args()
    if options.simulated:
        panel = simulated_prices(200, 4 * DAYS).pct_change().dropna()
    else:
        panel = pd.read_csv(SHARED / "reference/returns200.csv.gz", index_col=0)
    with threadpool_limits(1):
        for name in options.cases:
            compare(name, panel, range(options.first_seed, options.first_seed + options.problems))
