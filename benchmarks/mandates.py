"""What limits cost in time, beside the plain study, and the least CVaR beside HiGHS, on random real stocks."""

import shlex

import numpy as np
from measure import panel, report, timed
from options import HELD, RETURNS
from scipy import optimize
from studies import command
from subsets import read_panel, save_subset

import cvarport
from cvarport.allocation.portfolios import min_cvar
from cvarport.allocation.region import Region
from cvarport.mandates.fund import Fund
from cvarport.mandates.mandate import Mandate

STOCKS = 120
IMPOSSIBLE = "A mandate that cannot be met"
REFUSED = 3
OPTIONS = {
    IMPOSSIBLE: f"{HELD} --max-turnover 1% --max-risk-share 0.9%",
    "A frontier whose first cap cannot be met": f"{HELD} --max-turnover 30% --frontier",
    "Positions of at least 2%": "--min-position 2%",
    "At most 25 holdings": "--max-holdings 25",
    "At most 25 holdings, without a cap": "--max-holdings 25 --max-risk-share 1",
    "A turnover limit": f"{HELD} --max-turnover 30%",
    "Scenarios": "--risk scenario",
    "The most return within a CVaR budget": f"{RETURNS} --max-cvar 2%",
    "A tracking limit": "--benchmark IXJO --max-tracking-error 30%",
}


def options(seed=7):
    folder = save_subset("wide371", STOCKS, seed)[0]
    files = [f"--prices={folder}/close.csv", f"--volumes={folder}/volume.csv", f"--universe={folder}/universe.csv"]
    plain = command("run", *files, out="plain study", repeats=2)
    for number, (name, words) in enumerate(OPTIONS.items()):
        status = REFUSED if name == IMPOSSIBLE else 0
        ours = command("run", *files, *shlex.split(words.format(folder=folder)), out=f"limit {number}", status=status)
        report(f"{name}, {STOCKS} stocks, beside the plain study", ours, plain)


def backtests():
    plain = command("backtest", *panel("liquid19"), out="plain backtest")
    for flags in ("--max-holdings 8", "--max-turnover 10%"):
        ours = command("backtest", *panel("liquid19"), *flags.split(), out=flags)
        report(f"Backtest with `{flags}`, beside the plain one", ours, plain)


def by_dual_program(returns, confidence):
    """The least CVaR. The unknowns are each day's share of the tail and the CVaR itself."""
    days, stocks = returns.shape
    found = optimize.linprog(
        np.append(np.zeros(days), -1),
        A_ub=np.column_stack([returns.T, np.ones(stocks)]),
        b_ub=np.zeros(stocks),
        A_eq=np.append(np.ones(days), 0)[None],
        b_eq=[1],
        bounds=np.repeat([[0, 1 / ((1 - confidence) * days)], [-np.inf, np.inf]], [days, 1], axis=0),
        options={"presolve": False},
    )
    return -found.fun


def real_returns(stocks, days, rng):
    returns = read_panel("wide371_close").ffill().pct_change().tail(days).dropna(axis=1).clip(-0.5, 0.5)
    return returns[rng.choice(returns.columns, min(stocks, returns.shape[1]), replace=False)]


def least_cvar(table):
    risk = cvarport.RiskModel.from_scenarios(table)
    return min_cvar(risk, Region.of(Mandate(Fund.of_tickers(risk.tickers)))).cvar


def historical(seed=7):
    rng = np.random.default_rng(seed)
    for stocks, days in ((200, 2000), (60, 2000), (350, 1000)):
        table = real_returns(stocks, days, rng)
        ours, cvar = timed(lambda table=table: least_cvar(table))
        theirs, least = timed(lambda table=table: by_dual_program(table.to_numpy(), 0.95))
        job = f"Minimum CVaR, {table.shape[1]} stocks × {days:,} days, beside HiGHS's dual LP"
        report(job, ours, theirs, f"our CVaR differs by {cvar / least - 1:+.0e}")
