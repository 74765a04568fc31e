"""The backtest's verdict in words."""

import pandas as pd

from cvarport.market.returns import DAYS_A_YEAR
from cvarport.market.tickers import name_some
from cvarport.reports.brief import Brief, Section, data_basis, excluded_section, portfolio_title
from cvarport.settings import percent
from cvarport.studies.backtest import peers
from cvarport.studies.backtest.statistics import LEVEL
from cvarport.studies.backtest.strategies import BENCHMARK, EQUAL_WEIGHT, HISTORICAL
from cvarport.studies.backtest.study import Backtest

MANY_ENDED = 0.25
SURVIVORSHIP = (
    "Survivorship: a list of stocks drawn up today leaves out most that failed, so every strategy here looks better "
    "than it could have been. Trust the differences between strategies more than their levels."
)
TERMS = [
    "Out of sample means that each portfolio was chosen only on prices from before the days that it is judged on.",
    "VaR is the loss that should be passed only on the worst days; a breach is a day when it was. The tail loss ratio "
    "is the loss on those days over the forecast CVaR. Turnover is the share of the portfolio replaced in a year.",
    "arch is a GJR-GARCH-t fitted to the portfolio's own returns. Historical simulation takes the weights through the "
    "returns of the window.",
]
_SHOWN = "realised_cvar against_equal_weight annual_return annual_volatility sharpe max_drawdown turnover"
_SHOWN += " tracking_error information_ratio"
_OF_FORECASTERS = "forecaster fz_loss against_arch breach_rate breach_rate_after tail_loss_ratio"


def main_strategies(table: pd.DataFrame, study: Backtest) -> pd.DataFrame:
    """The rows of each model's leading portfolio and of the baselines, with one name for each."""
    rows = table[(table["portfolio"] == study.settings.portfolio) | (table["model"] == "baseline")]
    return rows.assign(strategy=rows["model"].where(rows["model"] != "baseline", rows["portfolio"]))


def make_brief(study: Backtest) -> Brief:
    tables, settings = study.tables, study.settings
    results = main_strategies(tables["backtest"], study).dropna(subset="realised_cvar")
    models = results[results["model"] != "baseline"].set_index("model")
    best = str(models["realised_cvar"].idxmin())
    sections = {
        "results": Section(
            f"Out of sample: each model's {portfolio_title(settings.portfolio)} portfolio, and the baselines",
            results.filter(["strategy", *_SHOWN.split()]),
            "The baselines obey no limits. The Sharpe ratio takes cash to earn nothing.",
        ),
        "forecasters": Section(
            f"Forecasts of the {study.headline} portfolio's risk: ours, and two without cvarport",
            _forecasters(study)[_OF_FORECASTERS.split()],
            f"On the {_forecasters(study)['days'].iloc[0]:,} days that all three cover. A lower Fissler-Ziegel loss is "
            f"better. A sound forecast is breached on {percent(1 - settings.confidence)} of days, also just after a "
            "breach, and has a tail loss ratio of 1.",
        ),
        **excluded_section(tables["data_quality"]),
    }
    window = "all earlier days" if settings.window == "expanding" else f"the {settings.window:,} days before"
    daily = tables["backtest_daily"]["date"]
    basis = [
        f"Tested on {daily.nunique():,} days, {daily.min():%Y-%m-%d} to {daily.max():%Y-%m-%d}, with "
        f"{len(study.decisions)} decisions {settings.rebalance} days apart, each fitted on {window}. Trading costs "
        f"{settings.cost_bps:g} basis points. CVaR is the mean one-day loss on the worst "
        f"{percent(1 - settings.confidence)} of days.",
        *[f"Each decision used the {settings.top} most traded stocks that were eligible on its date."]
        * bool(settings.top),
        *data_basis(study.prices, study.dates, tables["data_quality"]),
    ]
    answer = [
        _verdict(study, models, best),
        *_against_benchmark(study, results),
        *_against_fixed_cash(study),
        *_against_baselines(study, results),
        *_forecasts(study, models),
    ]
    return Brief("Backtest: which model is best out of sample", answer, _cautions(study), sections, basis, TERMS)


def _differences_from(study: Backtest, model: str) -> pd.DataFrame:
    """The model's realised CVaR less each other main strategy's, by that strategy's name."""
    table = study.tables["cvar_differences"]
    turned = table.assign(difference=-table["difference"], lower=-table["upper"], upper=-table["lower"])
    sides = []
    for rows, own, other in ((table, "a", "b"), (turned, "b", "a")):
        rows = rows[(rows[f"model_{own}"] == model) & (rows[f"portfolio_{own}"] == study.settings.portfolio)]
        sides.append(rows.assign(model=rows[f"model_{other}"], portfolio=rows[f"portfolio_{other}"]))
    return main_strategies(pd.concat(sides, ignore_index=True), study).set_index("strategy")


def _verdict(study: Backtest, models: pd.DataFrame, best: str) -> str:
    cvars = models["realised_cvar"]
    if len(models) == 1:
        return f"{best} had a realised CVaR of {cvars[best]:.2%}. No other model was tested."
    apart = _differences_from(study, best)["distinguishable"][cvars.index.drop(best)]
    spread = f"realised CVaR ran from {cvars.min():.3%} ({best}) to {cvars.max():.3%} ({cvars.idxmax()})"
    if apart.all():
        return f"{best} is the best model, by more than chance explains: {spread}."
    if not apart.any():
        return f"The {len(models)} models cannot be told apart: {spread}, a gap that chance can explain."
    return (
        f"{name_some([best, *apart.index[~apart]])} cannot be told apart, and {name_some(apart.index[apart])} did "
        f"worse than {best}: {spread}."
    )


def _against_baselines(study: Backtest, results: pd.DataFrame) -> list[str]:
    differences = _differences_from(study, study.headline)
    figures = results.set_index("strategy").to_dict("index")

    def in_cvar(name: str, words: str) -> str:
        row = differences.loc[name]
        base = figures[name]["realised_cvar"]
        finding = (
            "more than chance explains"
            if row["distinguishable"]
            else "allowing for all the comparisons made, the two cannot be told apart"
        )
        return (
            f"Against {words}, {study.headline} changed realised CVaR by {row['difference'] / base:+.1%} (95% interval "
            f"{row['lower'] / base:+.1%} to {row['upper'] / base:+.1%}): {finding}."
        )

    ours = figures[study.headline]
    equal = figures[EQUAL_WEIGHT.portfolio]
    chance = (
        "which chance can explain" if ours["return_gap_lower"] <= 0 <= ours["return_gap_upper"] else "beyond chance"
    )
    lines = [
        f"{in_cvar(EQUAL_WEIGHT.portfolio, 'equal weights')} It returned {ours['annual_return']:.1%} a year against "
        f"{equal['annual_return']:.1%}, a gap of {100 * ours['return_gap']:+.1f} points (95% interval "
        f"{100 * ours['return_gap_lower']:+.1f} to {100 * ours['return_gap_upper']:+.1f}), {chance}. "
        f"Its volatility was {ours['annual_volatility']:.1%} against {equal['annual_volatility']:.1%}, its Sharpe "
        f"ratio {ours['sharpe']:.2f} against {equal['sharpe']:.2f}, and its worst drawdown "
        f"{ours['max_drawdown']:.0%} against {equal['max_drawdown']:.0%}."
    ]
    if HISTORICAL.portfolio in figures:
        lines.append(in_cvar(HISTORICAL.portfolio, "the historical minimum-CVaR portfolio"))
    return lines


def _against_benchmark(study: Backtest, results: pd.DataFrame) -> list[str]:
    figures = results.set_index("strategy").to_dict("index")
    if BENCHMARK.portfolio not in figures:
        return []
    ours, theirs = figures[study.headline], figures[BENCHMARK.portfolio]
    most = study.settings.max_tracking_error
    limit = f" (the limit is {percent(most)})" if most else ""
    return [
        f"Against {study.settings.index or 'the benchmark'}, {study.headline} had a tracking error of "
        f"{ours['tracking_error']:.1%} a year{limit} and an information ratio of "
        f"{ours['information_ratio']:.2f}. It returned {ours['annual_return']:.1%} a year against "
        f"{theirs['annual_return']:.1%}, with a realised CVaR of {ours['realised_cvar']:.2%} against "
        f"{theirs['realised_cvar']:.2%}."
    ]


def _against_fixed_cash(study: Backtest) -> list[str]:
    if study.settings.max_cvar is None:
        return []
    reviewed, fixed = study.tables["cash_budget"].to_dict("records")
    years = ""
    if pd.notna(reviewed["worst_year_cvar"]):
        years = f" In the worst year it was {reviewed['worst_year_cvar']:.2%} against {fixed['worst_year_cvar']:.2%}."
    return [
        f"Held to a CVaR budget of {percent(study.settings.max_cvar)}, with the cash reviewed every "
        f"{study.settings.review} days, {study.headline} was {reviewed['invested']:.0%} in stocks on average. "
        f"Its realised CVaR was {reviewed['realised_cvar']:.2%}, against {fixed['realised_cvar']:.2%} with that cash "
        f"held fixed.{years} It returned {reviewed['annual_return']:.1%} a year against "
        f"{fixed['annual_return']:.1%}."
    ]


def _forecasters(study: Backtest) -> pd.DataFrame:
    scores = study.tables["forecast_scores"]
    return scores[scores["model"] == study.headline]


def _against_arch(study: Backtest) -> str:
    ours = _forecasters(study).set_index("forecaster").to_dict("index")[peers.OURS]
    sure = "" if ours["lower"] * ours["upper"] > 0 else ", by a margin that chance can explain"
    return (
        f"It scored {'better' if ours['against_arch'] < 0 else 'worse'} than arch's forecast of the same portfolio"
        f"{sure} (Fissler-Ziegel loss {ours['against_arch']:+.3f})."
    )


def _forecasts(study: Backtest, models: pd.DataFrame) -> list[str]:
    row = models.loc[study.headline]
    chosen = study.tables["model_confidence_set"]
    tests = {
        "kupiec_p": "the breach rate is off",
        "christoffersen_p": "breaches cluster",
        "shortfall_p": "tail losses are understated",
    }
    faults = [words for column, words in tests.items() if row[column] < LEVEL]
    size = (
        ""
        if pd.isna(row["tail_loss_ratio"])
        else f", and those days lost {row['tail_loss_ratio']:.2f} times the forecast CVaR"
    )
    lines = [
        f"For {study.headline}, the VaR forecast was breached on {row['breach_rate']:.1%} of days{size}. "
        + (f"The tests find that {' and '.join(faults)}." if faults else "No test rejects the forecast.")
        + f" {_against_arch(study)}"
    ]
    if len(chosen) > 1:
        inside, outside = (chosen.loc[chosen["in_set"] == side, "model"] for side in (True, False))
        standing = f"{name_some(inside)} " + ("is best" if len(inside) == 1 else "cannot be told apart")
        lines.append(
            f"As forecasters of risk, {standing}" + (f"; {name_some(outside)} did worse." if len(outside) else ".")
        )
    low = chosen[(chosen["kupiec_p"] < LEVEL) & (chosen["breach_rate"] > 1 - study.settings.confidence)]
    if len(low):
        rates = name_some(f"{row.model} (breached on {row.breach_rate:.1%} of days)" for row in low.itertuples())
        lines.append(f"Do not rely on the model's own risk figure for {rates}: it is too low.")
    return lines


def _cautions(study: Backtest) -> list[str]:
    events, table = study.tables["backtest_events"], study.tables["backtest"]
    cautions = []
    tail_days = study.tables["backtest_daily"]["date"].nunique() * (1 - study.settings.confidence)
    if tail_days < 25:
        cautions.append(f"Each realised CVaR rests on only {tail_days:.0f} days, too few for the tests to be trusted.")
    if len(never := table.loc[table["status"] == "failed", "model"].unique()):
        cautions.append(f"No refit succeeded for {name_some(never)}, so there are no results for it.")
    for kind, rows in events.groupby("event", sort=False):
        dates, stocks = rows["date"].nunique(), name_some(rows["ticker"].unique())
        cautions.append(
            {
                "refit_failed": f"Refits failed on {dates} dates, for {name_some(rows['model'].unique())}. The "
                f"events table lists each. On the last, {rows['detail'].iloc[-1]}",
                "nearest_feasible": f"On {dates} dates the risk-share limits were only met as nearly as possible.",
                "not_started": f"The first {dates} decision dates were skipped. {rows['detail'].iloc[-1]}",
                "delisted": f"Delisted or still suspended at the end, and taken to exit at the last price: {stocks}. "
                "That flatters any that failed.",
                "suspended": f"Could not be traded on some decision dates, and bore the return on reopening: {stocks}.",
            }[str(kind)]
        )
    # A list in which many stocks stop trading was not drawn up from today's survivors alone.
    ended = study.prices.between(None, study.dates[-1]).close.tail(DAYS_A_YEAR).isna().all().mean()
    return cautions if ended >= MANY_ENDED else [*cautions, SURVIVORSHIP]


def daily_by_strategy(study: Backtest, column: str) -> pd.DataFrame:
    """One daily figure for the main strategies, dates down and strategies across."""
    rows = main_strategies(study.tables["backtest_daily"], study)
    return rows.pivot(index="date", columns="strategy", values=column)[list(rows["strategy"].unique())]


def excess_breaches(study: Backtest) -> pd.DataFrame:
    """The running count of VaR breaches beyond the number expected."""
    breached = daily_by_strategy(study, "breach").astype(float) - (1 - study.settings.confidence)
    counted = breached.where(daily_by_strategy(study, "var").notna(), 0.0).cumsum()
    return counted.drop(columns=BENCHMARK.portfolio, errors="ignore")
