"""The statistical fits, each beside the fastest library that does the same job, on random stocks of `wide371`.

The graphical lasso's peer is R's glassoFast. Put an ``Rscript`` that has it on the PATH.
"""

import math
import shutil
import subprocess
from functools import cache, partial
from pathlib import Path

import numpy as np
from measure import SHARED, report, scratch, timed
from scipy import stats

import cvarport
from cvarport.dependence.t_fit import fit_t_copula
from cvarport.graphs.glasso import glasso_path
from cvarport.margins.garch import fit_garch
from cvarport.margins.garch_kernel import log_likelihood
from cvarport.numerics.correlation import to_correlation

PENALTIES = np.geomspace(0.5, 0.02, 10)
GLASSO_FAST_DEFAULT_THRESHOLD = 1e-4


@cache
def wide_returns():
    files = (SHARED / f"data/wide371_{part}.csv.gz" for part in ("close", "volume"))
    return cvarport.clean_prices(cvarport.read_prices(*files))


def random_returns(stocks, seed=0):
    tickers = np.random.default_rng(seed).choice(wide_returns().tickers, stocks, replace=False)
    return wide_returns().select(sorted(tickers.tolist()))


def garch():
    from scivol import ARMA, GARCH, StudentT

    columns = [100 * column.dropna().to_numpy() for _, column in random_returns(19).daily.items()]
    ours, fits = timed(lambda: [fit_garch(column, 2.05) for column in columns])
    theirs, peers = timed(lambda: [(ARMA(1, 1) + GARCH(1, 1) + StudentT()).fit(column) for column in columns])
    # scivol starts its variance differently, and its t is not of unit variance, so our likelihood scores its fit.
    gains = []
    for column, fit, peer in zip(columns, fits, peers, strict=True):
        constant, ar, ma, omega, alpha, beta, nu = peer.params
        widening = nu / (nu - 2)
        params = np.array([constant / (1 - ar), ar, ma, omega * widening, alpha * widening, beta, nu])
        gains.append(fit.loglik - log_likelihood(params, column, fit.first_variance, np.empty(7)))
    quality = f"log-likelihood {min(gains):+.2f} to {max(gains):+.2f}"
    report("ARMA-GARCH-t, 19 stocks, beside scivol", ours, theirs, quality)


def optimality_error(sample, path):
    pairs = ~np.eye(len(sample), dtype=bool)
    errors = []
    for precision, penalty in zip(path, PENALTIES, strict=True):
        gap = (np.linalg.inv(precision) - sample)[pairs]
        signs = np.sign(precision[pairs])
        errors.append(np.where(signs != 0, np.abs(gap - penalty * signs), np.abs(gap) - penalty).max())
    return max(errors)


def glasso_fast(sample, repeats):
    """The time of glassoFast's path, from cold or warm starts, whichever is quicker, and the path."""
    folder = scratch("glasso")
    folder.mkdir(exist_ok=True)
    sample.tofile(folder / "sample")
    script = Path(__file__).with_name("glasso_fast.R")
    arguments = [script, folder, len(sample), GLASSO_FAST_DEFAULT_THRESHOLD, repeats, *PENALTIES]
    done = subprocess.run(["Rscript", *map(str, arguments)], capture_output=True, text=True, check=True)
    return float(done.stdout), np.fromfile(folder / "path").reshape(-1, *sample.shape)


def our_path(sample, tolerance):
    return [fit.precision for fit in glasso_path(sample, PENALTIES, tolerance=tolerance)]


def glasso():
    if not shutil.which("Rscript") or subprocess.run(["Rscript", "-e", "library(glassoFast)"], check=False).returncode:
        print("| Graphical-lasso path | | | | skipped: it needs Rscript on the PATH, with glassoFast |", flush=True)
        return
    for stocks, repeats in ((19, 200), (200, 1)):
        sample = random_returns(stocks).daily.fillna(0.0).corr().to_numpy()
        theirs, peer_path = glasso_fast(sample, repeats)
        allowed = optimality_error(sample, peer_path)
        # Our loosest tolerance that is at least as accurate.
        tolerance = 1e-3
        while (error := optimality_error(sample, our_path(sample, tolerance))) > allowed:
            tolerance /= math.sqrt(2)
        ours = timed(partial(our_path, sample, tolerance), max(repeats, 3))[0]
        quality = f"optimality error {error:.1e} against {allowed:.1e}"
        report(f"Graphical-lasso path, {stocks} stocks, beside R's glassoFast", ours, theirs, quality)


def t_copula_gaps():
    """On simulated days, so that the truth is known. The peer is the same fit without gaps."""
    days, stocks, nu = 500, 200, 6
    rng = np.random.default_rng(0)
    loadings = rng.normal(0.4, 0.4, (stocks, 3))
    truth = to_correlation(loadings @ loadings.T + np.diag(rng.uniform(0.4, 1.2, stocks)))
    draws = stats.multivariate_t(shape=truth, df=nu).rvs(days, random_state=rng)

    def fit_without(missing):
        ranks = stats.rankdata(np.where(missing, np.nan, draws), axis=0, nan_policy="omit")
        seconds, fit = timed(partial(fit_t_copula, ranks / (days + 1 - missing.sum(axis=0))))
        return seconds, f"correlations off by {np.sqrt(np.mean((fit.correlation - truth) ** 2)):.3f}, ν {fit.nu:.1f}"

    whole, whole_quality = fit_without(np.zeros(draws.shape, dtype=bool))
    for kind, missing in {
        "at random": rng.random(draws.shape) < 0.2,
        "by late listings": np.arange(days)[:, None] < days * np.linspace(-0.8, 0.8, stocks),
    }.items():
        seconds, quality = fit_without(missing)
        job = f"t-copula, {stocks} stocks × {days} days, a fifth missing {kind}, beside no gaps"
        report(job, seconds, whole, f"{quality}; without gaps {whole_quality}")


def r_vine():
    """It has no peer here: the selection and the draws are pyvinecopulib's."""
    margins = cvarport.fit_margins(random_returns(35), cvarport.MarginSettings(forecast="static"))
    seconds, fitted = timed(lambda: cvarport.fit_dependence("r_vine", margins), 1)
    size = f"{fitted.details['trees']} trees, {fitted.details['links']} links"
    report("Regular vine, 35 stocks, with draws", seconds, quality=size)
