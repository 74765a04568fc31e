"""The backtest's tables, cut down to the strategies that the report shows."""

import pandas as pd

from cvarport.reports.titles import titles_for
from cvarport.studies.backtest.strategies import BENCHMARK, EQUAL_WEIGHT
from cvarport.studies.backtest.study import Backtest
from cvarport.studies.settings import BASELINE, STRATEGY

# The most of other people's strategies on the first pages and in the charts.
MOST_RIVALS = 3


def main_strategies(table: pd.DataFrame, study: Backtest) -> pd.DataFrame:
    """The rows of each model's leading portfolio, of other strategies and of the baselines, with one name for each."""
    rows = table[table["portfolio"].isin([study.settings.portfolio, STRATEGY]) | (table["model"] == BASELINE)]
    return rows.assign(strategy=rows["model"].where(rows["model"] != BASELINE, rows["portfolio"]))


def main_results(study: Backtest) -> pd.DataFrame:
    """The results of the main strategies that have any, by name."""
    return main_strategies(study.tables["backtest"], study).dropna(subset="realised_cvar").set_index("strategy")


def compared(study: Backtest) -> list[str]:
    """The headline strategy, and what a fund would hold without it."""
    tested = main_results(study).index
    names = (study.headline, BENCHMARK.portfolio, EQUAL_WEIGHT.portfolio, *rivals(study)[:MOST_RIVALS])
    return [name for name in names if name in tested]


def rivals(study: Backtest) -> list[str]:
    """The names of other people's strategies that have results."""
    return [strategy.model for strategy in study.scores.results if strategy.portfolio == STRATEGY]


def compared_titles(study: Backtest) -> dict[str, str]:
    """What the report calls each strategy."""
    titles = {name: name for name in rivals(study)} | titles_for(study.settings)
    titles[study.headline] = "The strategy"
    if study.settings.index:
        unlike = "" if study.scores.basis == "same" else " (dividends differ)"
        titles[BENCHMARK.portfolio] = f"Benchmark, {study.settings.index}{unlike}"
    return titles


def with_titles(table: pd.DataFrame, study: Backtest) -> pd.DataFrame:
    """A table that has the compared strategies across, with their titles as its headings."""
    return table.rename(columns=compared_titles(study))


def daily_by_strategy(study: Backtest, column: str) -> pd.DataFrame:
    """One daily figure for the main strategies, dates down and strategies across."""
    rows = main_strategies(study.tables["backtest_daily"][["date", "model", "portfolio", column]], study)
    return pd.DataFrame({name: days.set_index("date")[column] for name, days in rows.groupby("strategy", sort=False)})
