"""What the page's charts and the workbook's both draw: dates down, and a titled line in each column."""

import pandas as pd

from cvarport.reports.brief import MOST_GROUPS
from cvarport.studies.history.study import History

LOSS = "The day's loss"


def _titled(study: History, **titles: str) -> pd.DataFrame:
    """These columns of the history table under these titles, without any that is blank."""
    days = study.tables["history"].set_index("date")
    return days[list(titles)].rename(columns=titles).dropna(axis=1, how="all")


def growth(study: History) -> pd.DataFrame:
    """The return so far. A benchmark with gaps is not drawn, as it would seem to have stood still."""
    table = _titled(study, wealth="The fund", benchmark_wealth="Benchmark") - 1
    return table if len(study.compared) == len(study.spans) else table[["The fund"]]


def drawdown(study: History) -> pd.DataFrame:
    wealth = 1 + growth(study)
    return wealth / wealth.cummax() - 1


def value(study: History) -> pd.DataFrame:
    return _titled(study, value="Value")


def losses(study: History) -> pd.DataFrame:
    """Each day's loss, beside the forecast that was made for it."""
    days = study.tables["history"].set_index("date")
    forecasts = days[["next_var", "next_cvar"]].shift().set_axis(["VaR forecast", "CVaR forecast"], axis=1)
    return forecasts.assign(**{LOSS: days["loss"].clip(lower=0)}).iloc[1:]


def tracking(study: History) -> pd.DataFrame:
    """The tracking error, as forecast and as realised."""
    return _titled(study, tracking_error="Forecast", realised_tracking_error="Realised, over the last quarter")


def risk_shares(study: History) -> pd.DataFrame:
    """Each day's shares of the risk: the largest groups, and the rest as one."""
    table = study.tables["history_groups"].pivot(index="date", columns="group", values="risk_share").fillna(0.0)
    table = table[table.abs().mean().sort_values(ascending=False, kind="stable").index]
    if table.shape[1] <= MOST_GROUPS:
        return table
    return table.iloc[:, : MOST_GROUPS - 1].assign(**{"All the rest": table.iloc[:, MOST_GROUPS - 1 :].sum(axis=1)})
