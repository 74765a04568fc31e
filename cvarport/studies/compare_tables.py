"""The comparison's results as tables."""

import numpy as np
import pandas as pd

from cvarport.allocation.check import worst_of_each
from cvarport.allocation.portfolios import PORTFOLIOS
from cvarport.arrays import Floats
from cvarport.margins.diagnostics import arch_lm, excess_kurtosis, ljung_box
from cvarport.margins.model import Margins
from cvarport.market.returns import DAYS_A_YEAR, Returns
from cvarport.risk.build import simulate
from cvarport.risk.model import RiskModel
from cvarport.studies.model_run import ModelRun
from cvarport.studies.settings import ModelSettings

_COMPARISON = (
    "model portfolio cvar var model_cvar past_return max_risk_share yardstick_max_risk_share max_weight holdings "
    "distance status note"
)


def past_return(returns: Returns, weights: Floats) -> float:
    """Compound annual return over the sample, rebalanced daily. In sample, so no forecast."""
    daily = returns.of_portfolio(weights)
    return float(np.expm1(np.log1p(daily).mean() * DAYS_A_YEAR))


def comparison_table(runs: dict[str, ModelRun], headline: str, common: RiskModel, returns: Returns) -> pd.DataFrame:
    rows: list[dict[str, object]] = []
    for model, run in runs.items():
        if run.error:
            rows += [
                {"model": model, "portfolio": name, "status": run.failure, "note": str(run.error)}
                for name in PORTFOLIOS
            ]
        for name, portfolio in run.portfolios.items():
            weights = portfolio.weights.to_numpy()
            rows.append(
                {
                    "model": model,
                    "portfolio": name,
                    "cvar": common.cvar(weights),
                    "var": common.value_at_risk(weights),
                    "model_cvar": portfolio.cvar,
                    "past_return": past_return(returns, weights),
                    "max_risk_share": portfolio.risk_shares.max(),
                    "yardstick_max_risk_share": common.risk_shares(weights).max(),
                    "max_weight": weights.max(),
                    "holdings": np.count_nonzero(weights),
                    "distance": (portfolio.weights - runs[headline].portfolios["min_cvar"].weights).abs().sum() / 2,
                    "status": portfolio.status,
                    "note": f"breaks {worst_of_each(list(portfolio.breaches))}" if portfolio.breaches else "",
                }
            )
    return pd.DataFrame(rows, columns=_COMPARISON.split())


def weights_table(runs: dict[str, ModelRun], common: RiskModel) -> pd.DataFrame:
    rows = [
        (model, name, *stock)
        for model, run in runs.items()
        for name, held in run.portfolios.items()
        for stock in zip(
            common.tickers,
            held.weights,
            held.risk_shares,
            common.risk_shares(held.weights.to_numpy()) + 0.0,
            strict=True,
        )
    ]
    return pd.DataFrame(rows, columns=["model", "portfolio", "ticker", "weight", "risk_share", "yardstick_risk_share"])


def margin_tables(margins: Margins) -> dict[str, pd.DataFrame]:
    stocks, fits = [], []
    for ticker, garch in margins.fits.items():
        residuals, candidates = margins.residuals_of(ticker), margins.distributions[ticker]
        stocks.append(
            {
                "ticker": ticker,
                "mean": margins.mean[ticker],
                "volatility": margins.volatility[ticker],
                "nu": garch.nu,
                "returns": residuals.size,
                **{name: getattr(garch, name) for name in ("mu", "ar", "ma", "omega", "alpha", "beta", "loglik")},
                "kurtosis": excess_kurtosis(residuals),
                "ljung_box_p": ljung_box(residuals),
                "arch_lm_p": arch_lm(residuals),
                "best_family": candidates[0].family,
            }
        )
        fits += [
            {
                "ticker": ticker,
                **{name: getattr(fit, name) for name in ("family", "loglik", "aic", "bic", "location", "scale")},
                "chosen": fit is candidates[0],
            }
            for fit in candidates
        ]
    return {"margins": pd.DataFrame(stocks), "margin_fits": pd.DataFrame(fits)}


def dependence_tables(runs: dict[str, ModelRun], margins: Margins) -> dict[str, pd.DataFrame]:
    fitted = {model: run.dependence for model, run in runs.items() if run.dependence}
    scale, size = np.outer(margins.volatility, margins.volatility), len(margins.tickers)
    summary = [
        {"model": model, "mean_correlation": (found.correlation.to_numpy().sum() - size) / (size * (size - 1))}
        | found.details
        for model, found in fitted.items()
    ]
    tables = {"dependence": pd.DataFrame(summary)}
    if vines := {model: found.edges for model, found in fitted.items() if "tree" in found.edges}:
        tables["vine_edges"] = pd.concat(vines, names=["model"]).reset_index("model").reset_index(drop=True)
    return tables | {f"covariance_{model}": found.correlation * scale for model, found in fitted.items()}


def add_fresh_scenarios(
    tables: dict[str, pd.DataFrame], runs: dict[str, ModelRun], margins: Margins, settings: ModelSettings
) -> None:
    """Measure each portfolio again on draws that it was not fitted to, which also give the Monte Carlo error."""
    rows, shares = {}, []
    for model, run in runs.items():
        if run.dependence and not run.error:
            fresh = simulate(margins, run.dependence, settings, settings.seed, fresh=True)
            for name, portfolio in run.portfolios.items():
                weights = portfolio.weights.to_numpy()
                shares.append(fresh.risk_shares(weights) + 0.0)
                rows[model, name] = (fresh.cvar(weights), fresh.standard_error(weights), shares[-1].max())
    measured = pd.DataFrame(rows, index=["fresh_cvar", "cvar_error", "fresh_max_risk_share"]).T
    joined = tables["comparison"].join(measured, on=["model", "portfolio"])
    tables["comparison"] = joined[[*joined.columns.drop(["status", "note"]), "status", "note"]]
    tables["weights"]["fresh_risk_share"] = np.concatenate(shares)
