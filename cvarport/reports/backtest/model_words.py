"""Which model did best, and whether the risk forecasts held."""

import pandas as pd

from cvarport.market.tickers import name_some
from cvarport.reports.backtest.series import main_results, main_strategies
from cvarport.reports.brief import Section
from cvarport.reports.titles import aim_of
from cvarport.settings import percent
from cvarport.studies.backtest import peers
from cvarport.studies.backtest.statistics import LEVEL
from cvarport.studies.backtest.strategies import HISTORICAL
from cvarport.studies.backtest.study import Backtest

_SHOWN = [
    "strategy",
    "realised_cvar",
    "against_equal_weight",
    "annual_return",
    "annual_volatility",
    "sharpe",
    "max_drawdown",
    "turnover",
    "annual_cost",
    "tracking_error",
    "information_ratio",
]
_OF_FORECASTERS = ["forecaster", "fz_loss", "against_arch", "breach_rate", "breach_rate_after", "tail_loss_ratio"]


def model_sections(study: Backtest) -> dict[str, Section]:
    """The sections that set the models side by side, and our forecast beside its peers."""
    results = main_results(study)
    historical = []
    if HISTORICAL.portfolio in results.index:
        historical.append(against(study, HISTORICAL.portfolio, "the historical minimum-CVaR portfolio"))
    return {
        "results": Section(
            "The models side by side",
            results.reset_index().filter(_SHOWN),
            f"Each model's {aim_of(study.settings.portfolio)} portfolio, and the baselines, which obey no limits. The "
            "Sharpe ratio is of the return beyond what cash earns.",
            lines=_as_forecasters(study) + historical,
            part="models",
        ),
        "forecasters": Section(
            "Forecasts of the strategy's risk: ours, and two without cvarport",
            _forecasters(study)[_OF_FORECASTERS],
            f"On the {_forecasters(study)['days'].iloc[0]:,} days that all three cover. A lower Fissler-Ziegel loss is "
            f"better. A sound forecast is breached on {percent(1 - study.settings.confidence)} of days, also just "
            "after a breach, and has a tail loss ratio of 1.",
            lines=[_against_arch(study)],
            part="models",
        ),
    }


def _differences_from(study: Backtest, model: str) -> pd.DataFrame:
    """The model's realised CVaR less each other main strategy's, by that strategy's name."""
    table = study.tables["cvar_differences"]
    turned = table.assign(difference=-table["difference"], lower=-table["upper"], upper=-table["lower"])
    sides = []
    for rows, side, other in ((table, "a", "b"), (turned, "b", "a")):
        rows = rows[(rows[f"model_{side}"] == model) & (rows[f"portfolio_{side}"] == study.settings.portfolio)]
        sides.append(rows.assign(model=rows[f"model_{other}"], portfolio=rows[f"portfolio_{other}"]))
    return main_strategies(pd.concat(sides, ignore_index=True), study).set_index("strategy")


def verdict(study: Backtest) -> str:
    """A sentence on which model had the least realised CVaR, and whether chance explains it."""
    results = main_results(study)
    titles = study.settings.titles
    cvars = results.loc[results["portfolio"] == study.settings.portfolio, "realised_cvar"]
    if len(cvars) == 1:
        return "No other model was tested."
    best = str(cvars.idxmin())
    apart = _differences_from(study, best)["distinguishable"][cvars.index.drop(best)].rename(titles)
    low = f"{cvars.min():.3%}"
    high = f"{cvars.max():.3%}"
    spread = f"realised CVaR ran from {low} ({titles[best]}) to {high} ({titles[str(cvars.idxmax())]})"
    if low == high:
        return f"The {len(cvars)} models agree: each had a realised CVaR of {low}."
    if apart.all():
        return f"{titles[best]} is the best model, by more than chance explains: {spread}."
    if not apart.any():
        return f"The {len(cvars)} models cannot be told apart: {spread}, a gap that chance can explain."
    worse = f"{name_some(apart.index[apart])} did worse than {titles[best]}"
    return f"{name_some([titles[best], *apart.index[~apart]])} cannot be told apart, and {worse}: {spread}."


def against(study: Backtest, baseline: str, words: str, subject: str = "the strategy") -> str:
    """A sentence that sets the headline strategy's realised CVaR against a `baseline`, which `words` name."""
    row = _differences_from(study, study.headline).loc[baseline]
    base = main_results(study)["realised_cvar"][baseline]
    finding = "more than chance explains"
    if row["lower"] <= 0 <= row["upper"]:
        finding = "the two cannot be told apart"
    elif not row["distinguishable"]:
        finding = "clear by itself, but among so many comparisons one such gap may be luck"
    if base <= 0:  # such as a strategy of cash, of whose CVaR no share can be taken
        return f"Against {words}, {subject} had a realised CVaR {100 * row['difference']:.2f} points higher: {finding}."
    return (
        f"Against {words}, {subject} changed realised CVaR by {row['difference'] / base:+.1%} (95% interval "
        f"{row['lower'] / base:+.1%} to {row['upper'] / base:+.1%}): {finding}."
    )


def _forecasters(study: Backtest) -> pd.DataFrame:
    scores = study.tables["forecast_scores"]
    return scores[scores["model"] == study.headline]


def _against_arch(study: Backtest) -> str:
    ours = _forecasters(study).set_index("forecaster").to_dict("index")[peers.OURS]
    side = "better" if ours["against_arch"] < 0 else "worse"
    line = f"Ours scored {side} than arch's forecast of the same portfolio"
    is_clear_of_zero = ours["lower"] * ours["upper"] > 0
    if not is_clear_of_zero:
        line += ", by a margin that chance can explain"
    return f"{line} (Fissler-Ziegel loss {ours['against_arch']:+.3f})."


def _as_forecasters(study: Backtest) -> list[str]:
    """Which models forecast risk best, and any whose own figure is too low."""
    chosen = study.tables["model_confidence_set"]
    chosen = chosen.assign(model=chosen["model"].map(study.settings.titles))
    lines = []
    if len(chosen) > 1:
        inside = chosen.loc[chosen["in_set"], "model"]
        outside = chosen.loc[~chosen["in_set"], "model"]
        if outside.empty:
            lines.append(f"As forecasters of risk, the {len(inside)} models cannot be told apart.")
        else:
            standing = "is best" if len(inside) == 1 else "cannot be told apart"
            lines.append(f"As forecasters of risk, {name_some(inside)} {standing}; {name_some(outside)} did worse.")
    low = chosen[(chosen["kupiec_p"] < LEVEL) & (chosen["breach_rate"] > 1 - study.settings.confidence)]
    if len(low):
        rates = name_some(f"{row.model} (breached on {row.breach_rate:.1%} of days)" for row in low.itertuples())
        lines.append(f"Do not rely on the model's own risk figure for {rates}: it is too low.")
    return lines
