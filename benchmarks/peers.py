"""Each job beside the library that an analyst would otherwise use, with the quality of both answers."""

import json
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import plain_study
from arch import arch_model
from measure import SHARED, panel, process, report, scratch, timed
from sklearn.covariance import graphical_lasso

import cvarport
from cvarport.allocation.evolution import evolve
from cvarport.allocation.objectives import LeastCVaR
from cvarport.allocation.portfolios import min_cvar
from cvarport.allocation.problem import Problem
from cvarport.allocation.refinement import refine
from cvarport.graphs.glasso import glasso_path
from cvarport.mandates.build import build_mandate
from cvarport.margins.garch import fit_garch
from cvarport.margins.garch_kernel import log_likelihood
from cvarport.risk.build import simulate
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.risk.scenario import ScenarioRisk
from cvarport.risk.tails import FixedTail, gaussian_tail

LIQUID = SHARED / "data/liquid19_close.csv.gz"
TAIL = gaussian_tail(0.95)


def returns(stocks):
    return pd.read_csv(SHARED / f"reference/returns{stocks}.csv.gz", index_col=0)


def optimum(name):
    return json.loads((SHARED / "reference/values.json").read_text())["optima"][name]


def gaussian_risk(table):
    return ClosedFormRisk(list(table), 0.95, table.mean().to_numpy(), table.cov().to_numpy(), FixedTail(TAIL))


def solve(risk, seed=0, **limits):
    return min_cvar(risk, build_mandate(risk.tickers, cvarport.Limits(**limits)), seed).weights.to_numpy()


def study():
    ours = process("-m", "cvarport.pipeline", *panel("liquid19"), "--out", scratch("study"), repeats=4)
    theirs = process(Path(plain_study.__file__), LIQUID, scratch("plain"))
    close = plain_study.last_eight_years(LIQUID)
    our_time, result = timed(lambda: cvarport.compare(close))
    their_time, (weights, _, covariances) = timed(lambda: plain_study.study(close), 0)
    on_yardstick = np.mean([result.yardstick.cvar(weights[model, "min_cvar"].to_numpy()) for model in covariances])
    mine = result.tables["comparison"].query("portfolio == 'min_cvar'")["cvar"].mean()
    report(
        "Default study on `liquid19`, whole process, beside the plain script",
        ours,
        theirs,
        f"mean yardstick CVaR {mine:.3%} against {on_yardstick:.3%}",
    )
    gaps = []
    for model, covariance in covariances.items():
        risk = ClosedFormRisk(list(close), 0.95, np.zeros(len(covariance)), covariance, FixedTail(TAIL))
        gaps.append(risk.cvar(solve(risk)) / risk.cvar(weights[model, "min_cvar"].to_numpy()) - 1)
    report(
        "The same from Python, no outputs",
        our_time,
        their_time,
        f"on the script's own covariances, our CVaR is {min(gaps):+.2%} to {max(gaps):+.2%}",
    )


def garch():
    columns = [100 * column.to_numpy() for _, column in returns(19).items()]
    ours, fits = timed(lambda: [fit_garch(column, 2.05) for column in columns], 10)
    theirs, peers = timed(
        lambda: [arch_model(column, mean="AR", lags=1, dist="t").fit(disp="off") for column in columns]
    )
    # arch skips the first return and starts its variance differently, so its parameters are scored by our likelihood.
    gains = []
    for column, fit, peer in zip(columns, fits, peers, strict=True):
        constant, ar, *variance = peer.params
        params = np.array([constant / (1 - ar), ar, 0.0, *variance])
        gains.append(fit.loglik - log_likelihood(params, column, fit.first_variance, np.empty(7)))
    report(
        "ARMA-GARCH-t, 19 stocks, three starts, beside arch's AR-GARCH-t",
        ours,
        theirs,
        f"log-likelihood {min(gains):+.2f} to {max(gains):+.2f}",
    )


def optimality_error(sample, precision, penalty):
    gap = (np.linalg.inv(precision) - sample)[off := ~np.eye(len(sample), dtype=bool)]
    return np.where(precision[off] != 0, np.abs(gap - penalty * np.sign(precision[off])), np.abs(gap) - penalty).max()


def glasso():
    penalties = np.geomspace(0.5, 0.02, 10)
    for stocks, repeats in ((19, 10), (200, 0)):
        sample = returns(stocks).corr().to_numpy()
        ours, fits = timed(
            lambda sample=sample: [fit.precision for fit in glasso_path(sample, penalties, tolerance=1e-5)]
        )
        with warnings.catch_warnings(action="ignore"):
            theirs, peers = timed(
                lambda sample=sample: [graphical_lasso(sample, size, enet_tol=1e-6)[1] for size in penalties], repeats
            )
        errors = [max(map(optimality_error, [sample] * 10, path, penalties)) for path in (fits, peers)]
        report(
            f"Graphical-lasso path, {stocks} stocks, beside scikit-learn",
            ours,
            theirs,
            "optimality error {:.0e} against {:.0e}".format(*errors),
        )


def stop_at(deadline):
    return lambda intermediate_result: time.perf_counter() > deadline


def capped():
    for stocks, cap, name in ((19, 0.075, "min_cvar_share_cap_0_075"), (200, 0.0075, "returns200_share_cap_0_0075")):
        risk = gaussian_risk(returns(stocks))
        ours, weights = timed(lambda risk=risk, cap=cap: solve(risk, max_risk_share=cap))
        start = time.perf_counter()
        peer = plain_study.evolve(
            risk.covariance, cap, "cvar", risk.mean, TAIL.kappa, tol=0, callback=stop_at(start + 30)
        )
        theirs = time.perf_counter() - start
        above = [risk.cvar(found) / optimum(name) - 1 for found in (weights, peer)]
        share = risk.risk_shares(peer).max()
        quality = f"above the optimum by {above[0]:.0e} against {above[1]:.0e}; its largest share {share:.3%}"
        report(
            f"CVaR capped at {cap:.2%}, {stocks} stocks, beside scipy's differential evolution", ours, theirs, quality
        )


def by_skfolio(table):
    from skfolio import RiskMeasure
    from skfolio.optimization import MeanRisk

    return MeanRisk(risk_measure=RiskMeasure.CVAR).fit(table).weights_


def by_riskfolio(table):
    import riskfolio

    portfolio = riskfolio.Portfolio(returns=table)
    portfolio.assets_stats()
    return portfolio.optimization(model="Classic", rm="CVaR", obj="MinRisk", hist=True)["weights"].to_numpy()


def beside_solvers(job, table, solvers):
    risk = ScenarioRisk(list(table), 0.95, table.to_numpy())
    ours, weights = timed(lambda: solve(risk, max_risk_share=1))
    for name, solver in solvers.items():
        theirs, peer = timed(lambda solver=solver: solver(table), 1)
        report(
            f"{job}, beside {name}",
            ours,
            theirs,
            f"our CVaR differs by {risk.cvar(weights) / risk.cvar(peer) - 1:+.0e}",
        )


def historical():
    beside_solvers(
        "Historical minimum CVaR, 200 stocks",
        np.expm1(returns(200)),
        {"skfolio": by_skfolio, "Riskfolio-Lib": by_riskfolio},
    )


def scenarios():
    margins, settings = (
        cvarport.fit_margins(cvarport.clean_prices(cvarport.read_prices(LIQUID))),
        cvarport.RiskSettings(risk="scenario"),
    )
    drawn = simulate(margins, cvarport.fit_dependence("t_copula", margins), settings, 0)
    beside_solvers(
        "Uncapped, 19 stocks, 20,000 scenarios",
        pd.DataFrame(drawn.returns, columns=drawn.tickers),
        {"skfolio": by_skfolio},
    )
    for model in (
        "t_copula",
        "t_copula_margins",
        "c_vine",
        "glasso",
        "adaptive_glasso",
        "filtered_historical",
        "r_vine",
    ):
        fitting, dependence = timed(lambda model=model: cvarport.fit_dependence(model, margins), 0)
        drawing, risk = timed(lambda dependence=dependence: simulate(margins, dependence, settings, 0), 0)
        solving, weights = timed(lambda risk=risk: solve(risk), 0)
        share = simulate(margins, dependence, settings, 0, fresh=True).risk_shares(weights).max()
        quality = f"{solving:.2f} s of it in the search; largest fresh share {share / (1.5 / 19):.3f} times the cap"
        report(f"Capped, 20,000 scenarios, `{model}`: fit, draw and solve", fitting + drawing + solving, None, quality)


def evolution():
    risk, best = gaussian_risk(returns(19)), optimum("six_holdings_share_cap_0_20")["cvar"]
    mandate = build_mandate(risk.tickers, cvarport.Limits(max_holdings=6, max_risk_share=0.2))
    problem, rng = (
        Problem(risk, mandate, LeastCVaR()),
        np.random.default_rng(0),
    )

    def refinement_alone(seconds):
        start, found = time.perf_counter(), []
        while time.perf_counter() - start < seconds:
            found.append(refine(problem, rng.permutation(np.arange(19) < 6) / 6))
        return min(found).weights

    def evolution_then_refinement(seed):
        random = np.random.default_rng(seed)
        return min(
            refine(problem, start) for start in evolve(problem, random.random((40, 19)), 150, random)[:8]
        ).weights

    whole = timed(lambda: solve(risk, max_holdings=6, max_risk_share=0.2), 1)[0]
    ways = {
        "refinement from random starts, given the same time": lambda _: refinement_alone(whole),
        "evolution, then refinement": evolution_then_refinement,
        "evolution, refinement and swaps (the product)": lambda seed: solve(
            risk, seed, max_holdings=6, max_risk_share=0.2
        ),
    }
    for name, way in ways.items():
        seconds, gaps = timed(lambda way=way: np.array([risk.cvar(way(seed)) / best - 1 for seed in range(20)]), 0)
        report(
            f"Six holdings of 19: {name}",
            seconds / 20,
            None,
            f"optimum on {np.sum(gaps < 1e-6)} of 20 seeds, {gaps.mean():.2%} above on average",
        )


def backtest():
    flags = ("-m", "cvarport", "backtest", *panel("liquid19"), "--out", scratch("backtest"))
    one, two = (process(*flags, "--jobs", jobs) for jobs in (1, 2))
    refits = pd.read_csv(scratch("backtest/tables/backtest_weights.csv"))["date"].nunique()
    close = pd.read_csv(LIQUID, index_col=0, parse_dates=True)
    sample = [
        timed(lambda row=row: plain_study.study(close.iloc[row - 1000 : row + 1]), 0)[0] for row in (1500, 2500, 3500)
    ]
    report(
        f"Backtest of `liquid19`, {refits} refits, one worker, beside the script at each",
        one,
        refits * np.mean(sample),
        "the script's time is from 3 refits",
    )
    report("The same with two workers, beside one", two, one)
    for rebalance in (84, 42):
        report(
            f"Two workers, {21 / rebalance:.0%} of the refits", process(*flags, "--jobs", 2, "--rebalance", rebalance)
        )


def start_up():
    report(
        "`cvarport --help`, beside `import pandas`",
        process("-m", "cvarport", "--help", repeats=5).seconds,
        process("-c", "import pandas", repeats=5).seconds,
    )
    demo = ("-m", "cvarport.pipeline", "--universe", "demo", "--out", scratch("demo"))
    first, second = (process(*demo, NUMBA_CACHE_DIR=str(scratch("kernels"))) for _ in range(2))
    report("Compiling the kernels, first run only", first.seconds - second.seconds)
