"""The comparison's results as tables."""

import numpy as np
import pandas as pd
from scipy import stats

from cvarport.allocation.bounds import optimality_gap
from cvarport.allocation.registry import MIN_CVAR
from cvarport.mandates.check import worst_of_each
from cvarport.margins.diagnostics import arch_lm, ljung_box
from cvarport.margins.model import Margins
from cvarport.margins.simulation import horizon_moments
from cvarport.market.returns import DAYS_A_YEAR, Returns
from cvarport.numerics.arrays import Floats
from cvarport.risk.build import simulate
from cvarport.risk.model import RiskModel
from cvarport.risk.scenario import ScenarioRisk
from cvarport.studies.exposure.books import against_benchmark
from cvarport.studies.exposure.coverage import Coverage
from cvarport.studies.model_run import ModelRun
from cvarport.studies.remit import Remit


def past_return(returns: Returns, weights: Floats) -> float:
    """Compound annual return over the sample, rebalanced daily. In sample, so no forecast."""
    daily = returns.of_portfolio(weights)
    return float(np.expm1(np.log1p(daily).mean() * DAYS_A_YEAR))


def portfolio_tables(
    runs: dict[str, ModelRun], headline: str, remit: Remit, coverage: Coverage
) -> dict[str, pd.DataFrame]:
    """``comparison`` has a row for each portfolio of each model, and ``weights`` one for each of its stocks."""
    margins = coverage.margins
    yardstick = remit.yardstick
    settings = remit.settings
    lead = runs[headline].portfolios[settings.portfolio].weights.to_numpy()
    rows: list[dict[str, object]] = []
    stocks = []
    for model, run in runs.items():
        if run.error or not run.dependence:
            outcome = {"status": run.failure, "note": str(run.error)}
            rows += [{"model": model, "portfolio": name, **outcome} for name in runs[headline].portfolios]
            continue
        # Draws that the portfolios were not fitted to, which also give the Monte Carlo error.
        fresh: RiskModel | None = None
        if settings.risk == "scenario":
            fresh = remit.widened(simulate(margins, run.dependence, settings, settings.seed, fresh=True))
        for name, portfolio in run.portfolios.items():
            weights = portfolio.weights.to_numpy()
            shares = {
                "risk_share": portfolio.risk_shares.to_numpy(),
                "yardstick_risk_share": yardstick.risk_shares(weights),
            }
            row = {
                "model": model,
                "portfolio": name,
                "cvar": yardstick.cvar(weights),
                "var": yardstick.value_at_risk(weights),
                "model_cvar": portfolio.cvar,
                "past_return": past_return(margins.returns, weights[: len(margins.tickers)]),
                "max_risk_share": shares["risk_share"].max(),
                "yardstick_max_risk_share": shares["yardstick_risk_share"].max(),
                "max_weight": weights.max(),
                "holdings": np.count_nonzero(weights),
                "distance": np.abs(weights - lead).sum() / 2,
            }
            row["cash"] = round(1 - weights.sum(), 12) + 0.0
            if remit.expected_returns is not None:
                row["expected_return"] = remit.expected_return(weights)
            # Under limits on risk shares the bound is mostly what they cost, which the frontier shows.
            if name == MIN_CVAR and run.risk and not remit.mandate.limits_shares:
                row["optimality_gap"] = optimality_gap(run.risk, remit.mandate, weights)
            row |= against_benchmark(coverage.weights(portfolio.weights), coverage)
            if isinstance(fresh, ScenarioRisk):
                shares["fresh_risk_share"] = fresh.risk_shares(weights)
                row["fresh_cvar"] = fresh.cvar(weights)
                row["cvar_error"] = fresh.standard_error(weights)
                row["fresh_max_risk_share"] = shares["fresh_risk_share"].max()
            note = f"breaks {worst_of_each(portfolio.breaches)}" if portfolio.breaches else ""
            rows.append(row | {"status": portfolio.status, "note": note})
            labels = {"model": model, "portfolio": name, "ticker": remit.mandate.tickers}
            stocks.append(pd.DataFrame({**labels, "weight": weights, **shares}))
    columns = list(max(rows, key=lambda row: len(row)).keys())
    return {"comparison": pd.DataFrame(rows, columns=columns), "weights": pd.concat(stocks, ignore_index=True)}


def margin_tables(margins: Margins) -> dict[str, pd.DataFrame]:
    stocks = []
    fits = []
    for ticker, garch in margins.fits.items():
        residuals = margins.residuals_of(ticker)
        candidates = margins.distributions[ticker]
        stocks.append(
            {
                "ticker": ticker,
                "mean": margins.mean[ticker],
                "volatility": margins.volatility[ticker],
                "nu": garch.nu,
                "returns": residuals.size,
                **{name: getattr(garch, name) for name in ("mu", "ar", "ma", "omega", "alpha", "beta", "loglik")},
                "kurtosis": stats.kurtosis(residuals),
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


def dependence_tables(runs: dict[str, ModelRun], margins: Margins, horizon: int) -> dict[str, pd.DataFrame]:
    fitted = {model: run.dependence for model, run in runs.items() if run.dependence}
    scale = horizon_moments(margins, horizon)[1] / horizon
    size = len(margins.tickers)
    summary = [
        {"model": model, "mean_correlation": (found.correlation.to_numpy().sum() - size) / (size * (size - 1))}
        | found.details
        for model, found in fitted.items()
    ]
    tables = {"dependence": pd.DataFrame(summary)}
    if vines := {model: found.edges for model, found in fitted.items() if "tree" in found.edges}:
        tables["vine_edges"] = pd.concat(vines, names=["model"]).reset_index("model").reset_index(drop=True)
    return tables | {f"covariance_{model}": found.correlation * scale for model, found in fitted.items()}
