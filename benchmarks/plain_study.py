"""The default study as an analyst would script it from arch, pyvinecopulib, scikit-learn and scipy.

    python benchmarks/plain_study.py PRICES.csv OUT_FOLDER

It does a little less than cvarport: arch has no MA term, and the t-copulas take R from Kendall's tau. Differential
evolution is vectorised and otherwise has scipy's defaults, with a tolerance that gets it near the optimum.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyvinecopulib as pv
from arch import arch_model
from scipy import optimize, stats
from sklearn.covariance import graphical_lasso
from statsmodels.stats.correlation_tools import corr_clipped
from statsmodels.stats.diagnostic import acorr_ljungbox, het_arch

FAMILIES = "norm t skewnorm johnsonsu gennorm logistic laplace cauchy beta expon"


def daily_returns(close):
    traded = close.where(close != close.ffill().shift())
    day = traded.notna().mul(np.arange(len(close)), axis=0).where(traded.notna())
    span = day - day.ffill().shift()
    return np.log(traded / traded.ffill().shift()) / np.sqrt(span), span


def fit_margins(returns):
    residuals, rows = {}, {}
    for ticker, column in returns.items():
        percent = 100 * column.dropna()
        fit = arch_model(percent, mean="AR", lags=1, dist="t").fit(disp="off")
        trailing = percent.rolling(250).var()
        standard = (fit.resid / np.sqrt((fit.conditional_volatility**2 + trailing.shift().bfill()) / 2)).dropna()
        residuals[ticker] = standard
        rows[ticker] = {
            "volatility": np.sqrt((fit.forecast().residual_variance.iloc[-1, 0] + trailing.iloc[-1]) / 2) / 100,
            "ljung_box_p": acorr_ljungbox(standard, [10])["lb_pvalue"].iloc[0],
            "arch_lm_p": het_arch(standard, nlags=10, result_object=False)[1],
        }
    return pd.DataFrame(residuals), pd.DataFrame(rows).T


def best_cdf(residuals):
    values = residuals.dropna()
    fits = [(family, family.fit(values)) for family in (getattr(stats, name) for name in FAMILIES.split())]
    family, params = min(fits, key=lambda fit: len(fit[1]) * np.log(len(values)) + 2 * fit[0].nnlf(fit[1], values))
    return np.clip(family.cdf(residuals, *params), 1e-7, 1 - 1e-7)


def t_copula(uniforms):
    correlation = corr_clipped(np.sin(np.pi / 2 * uniforms.corr("kendall").to_numpy()), 1e-4)
    complete = uniforms.dropna().to_numpy()

    def misfit(nu):
        x = stats.t.ppf(complete, nu)
        return stats.t.logpdf(x, nu).sum() - stats.multivariate_t(shape=correlation, df=nu).logpdf(x).sum()

    return correlation, optimize.minimize_scalar(misfit, bounds=(2.1, 200), options={"xatol": 0.05}).x


def c_vine(uniforms):
    size = uniforms.shape[1]
    roots = np.argsort(-uniforms.corr("kendall").abs().sum().to_numpy())
    vine = pv.Vinecop.from_data(
        uniforms.fillna(0.5).to_numpy().copy(),
        controls=pv.FitControlsVinecop(family_set=[pv.families.gaussian]),
        structure=pv.CVineStructure(list(roots[::-1] + 1)),
    )
    factor = np.zeros((size, size))
    for row in range(size):
        for tree in range(row):
            factor[row, tree] = vine.get_parameters(tree, size - 1 - row)[0, 0] * np.sqrt(1 - factor[row] @ factor[row])
        factor[row, row] = np.sqrt(1 - factor[row] @ factor[row])
    return (factor @ factor.T)[np.ix_(np.argsort(roots), np.argsort(roots))]


def glasso(sample, days, scale=1.0):
    """scikit-learn has one penalty for all entries, so the adaptive version can only rescale whole stocks."""
    scaled, best = sample * np.outer(scale, scale), None
    for penalty in np.geomspace(0.5, 0.005, 20):
        covariance, precision = graphical_lasso(scaled, penalty)
        edges = (np.count_nonzero(precision) - len(sample)) / 2
        ebic = days * (np.vdot(scaled, precision) - np.linalg.slogdet(precision)[1]) + edges * np.log(
            days * len(sample) ** 2
        )
        best = min(best or (np.inf, None), (ebic, covariance), key=lambda pair: pair[0])
    return best[1] / np.sqrt(np.outer(np.diag(best[1]), np.diag(best[1])))


def evolve(covariance, cap, goal="cvar", mean=0.0, kappa=1.0, **options):
    """Weights by differential evolution, with the cap as a penalty as in the paper."""

    def objective(genes):
        weights = genes.reshape(len(covariance), -1).T
        weights = weights / weights.sum(axis=1, keepdims=True)
        parts = weights * (weights @ covariance)
        parts = kappa * parts / np.sqrt(parts.sum(axis=1, keepdims=True)) - weights * mean
        risk = parts.sum(axis=1) if goal == "cvar" else parts.max(axis=1) * len(covariance)
        return np.squeeze(risk * (1 + 10 * np.maximum(parts / parts.sum(axis=1, keepdims=True) - cap, 0).sum(axis=1)))

    options = {"tol": 1e-4, "polish": False, "rng": 0} | options
    genes = optimize.differential_evolution(
        objective, [(1e-9, 1)] * len(covariance), vectorized=True, updating="deferred", **options
    ).x
    return genes / genes.sum()


def study(close):
    """Each model's covariance and portfolios, and the margins."""
    warnings.simplefilter("ignore")
    returns, span = daily_returns(close)
    residuals, margins = fit_margins(returns)
    fitted = residuals.apply(best_cdf).where(span == 1)
    residuals = residuals.where(span == 1)
    ranks = residuals.rank() / (residuals.count() + 1)
    scores = corr_clipped(ranks.apply(stats.norm.ppf).corr().to_numpy(), 1e-4)
    correlations = {
        "t_copula": t_copula(ranks)[0],
        "t_copula_margins": t_copula(fitted)[0],
        "c_vine": c_vine(ranks),
        "glasso": glasso(scores, len(ranks), np.ones(len(scores))),
        "adaptive_glasso": glasso(scores, len(ranks), np.diag(np.linalg.inv(scores)) ** 0.25),
    }
    covariances = {
        name: value * np.outer(margins["volatility"], margins["volatility"]) for name, value in correlations.items()
    }
    weights = {
        (model, name): evolve(covariance, 1.5 / len(covariance), goal)
        for model, covariance in covariances.items()
        for name, goal in (("min_cvar", "cvar"), ("min_concentration", "concentration"))
    }
    return pd.DataFrame(weights, close.columns), margins, covariances


def last_eight_years(path):
    close = pd.read_csv(path, index_col=0, parse_dates=True)
    return close.loc[close.index[-1] - pd.DateOffset(years=8) :]


if __name__ == "__main__":
    weights, margins, covariances = study(last_eight_years(sys.argv[1]))
    (out := Path(sys.argv[2])).mkdir(exist_ok=True)
    with pd.ExcelWriter(out / "comparison.xlsx", engine="xlsxwriter") as book:
        for name, table in ({"weights": weights, "margins": margins} | covariances).items():
            pd.DataFrame(table).to_excel(book, sheet_name=name)
            pd.DataFrame(table).to_csv(out / f"{name}.csv")
