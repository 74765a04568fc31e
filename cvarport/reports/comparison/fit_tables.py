"""What the filters and the dependence models fitted, and what cleaning did to them, as tables."""

import pandas as pd
from scipy import stats

from cvarport.margins.diagnostics import arch_lm, ljung_box
from cvarport.margins.model import Margins
from cvarport.margins.simulation import horizon_moments
from cvarport.market.findings import Finding
from cvarport.studies.comparison.repairs import RepairEffect
from cvarport.studies.model_run import Runs


def margin_tables(margins: Margins) -> dict[str, pd.DataFrame]:
    """Each stock's filter with its checks, and every distribution that was fitted to its residuals."""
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


def dependence_tables(runs: Runs, margins: Margins, horizon: int) -> dict[str, pd.DataFrame]:
    """A summary of each model's fit, any vines' edges, and each model's covariance."""
    fitted = {model: run.dependence for model, run in runs.items() if run.dependence}
    scale = horizon_moments(margins, horizon)[1] / horizon
    size = len(margins.tickers)
    summary = [
        {"model": model, "mean_correlation": (dependence.correlation.to_numpy().sum() - size) / (size * (size - 1))}
        | dependence.details
        for model, dependence in fitted.items()
    ]
    tables = {"dependence": pd.DataFrame(summary)}
    vines = {model: dependence.edges for model, dependence in fitted.items() if "tree" in dependence.edges}
    if vines:
        tables["vine_edges"] = pd.concat(vines, names=["model"]).reset_index("model").reset_index(drop=True)
    return tables | {f"covariance_{model}": dependence.correlation * scale for model, dependence in fitted.items()}


def repairs_table(effects: list[RepairEffect]) -> pd.DataFrame:
    """Each repair's effect on its stock's volatility and weight, with the ruling that reverses it."""
    rows = [
        (
            effect.finding.ticker,
            effect.finding.date,
            effect.finding.finding,
            effect.finding.action,
            effect.volatility,
            effect.volatility_otherwise,
            effect.weight,
            effect.weight_otherwise,
            opposite_ruling(effect.finding),
        )
        for effect in effects
    ]
    figures = ["volatility", "volatility_otherwise", "weight", "weight_otherwise"]
    return pd.DataFrame(rows, columns=["ticker", "date", "finding", "action", *figures, "ruling"])


def opposite_ruling(finding: Finding) -> str:
    """The line of ``--actions`` that reverses what cleaning did, or nothing if no line can."""
    if finding.action == "price_blanked":
        return ""
    ruling = "drop" if finding.action == "kept" else "keep"
    return f"{finding.ticker},{finding.date:%Y-%m-%d},{ruling}"
