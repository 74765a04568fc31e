"""The backtest's tables, cut down to the strategies that the report shows."""

import pandas as pd

from cvarport.reports.titles import titles_for
from cvarport.studies.backtest.strategies import BENCHMARK, EQUAL_WEIGHT
from cvarport.studies.backtest.study import Backtest
from cvarport.studies.settings import BASELINE


def main_strategies(table: pd.DataFrame, study: Backtest) -> pd.DataFrame:
    """The rows of each model's leading portfolio and of the baselines, with one name for each."""
    rows = table[(table["portfolio"] == study.settings.portfolio) | (table["model"] == BASELINE)]
    return rows.assign(strategy=rows["model"].where(rows["model"] != BASELINE, rows["portfolio"]))


def main_results(study: Backtest) -> pd.DataFrame:
    return main_strategies(study.tables["backtest"], study).dropna(subset="realised_cvar").set_index("strategy")


def compared(study: Backtest) -> list[str]:
    """The headline strategy, and what a fund would hold without it."""
    tested = main_results(study).index
    return [name for name in (study.headline, BENCHMARK.portfolio, EQUAL_WEIGHT.portfolio) if name in tested]


def compared_titles(study: Backtest) -> dict[str, str]:
    unlike = "" if study.scores.basis == "same" else " (dividends differ)"
    index = {BENCHMARK.portfolio: f"Benchmark, {study.settings.index}{unlike}"} if study.settings.index else {}
    return titles_for(study.settings) | {study.headline: "The strategy"} | index


def with_titles(table: pd.DataFrame, study: Backtest) -> pd.DataFrame:
    """For a table with the compared strategies across."""
    return table.rename(columns=compared_titles(study))


def daily_by_strategy(study: Backtest, column: str) -> pd.DataFrame:
    """One daily figure for the main strategies, dates down and strategies across."""
    rows = main_strategies(study.tables["backtest_daily"][["date", "model", "portfolio", column]], study)
    return pd.DataFrame({name: days.set_index("date")[column] for name, days in rows.groupby("strategy", sort=False)})


def excess_breaches(study: Backtest) -> pd.DataFrame:
    """The running count of VaR breaches beyond the number expected."""
    breached = daily_by_strategy(study, "breach").astype(float) - (1 - study.settings.confidence)
    counted = breached.where(daily_by_strategy(study, "var").notna(), 0.0).cumsum()
    return counted.drop(columns=BENCHMARK.portfolio, errors="ignore")
