"""A study's tables, made last, from its typed results."""

from collections.abc import Iterable, Mapping

import pandas as pd

from cvarport.market.findings import findings_table
from cvarport.reports.registry import COMMANDS
from cvarport.studies.study import Study
from cvarport.studies.workers import one_thread

# The columns that say whose rows these are, such as the model and the portfolio.
Labels = Mapping[str, str]


def tables(study: Study) -> dict[str, pd.DataFrame]:
    """The tables of the output folder, made afresh. ``study.tables`` keeps one set of them.

    Parameters
    ----------
    study : Comparison, Assessment, History, Backtest, Network or Screen

    Returns
    -------
    dict from str to DataFrame

    Examples
    --------
    >>> study = cvarport.screen(cvarport.read_prices("data/prices.csv", "data/volumes.csv"), top=3)
    >>> sorted(cvarport.tables(study))
    ['data_quality', 'screen']
    """
    with one_thread():
        return COMMANDS[study.command].load().tables(study) | {"data_quality": findings_table(study.findings)}


def stacked(parts: Iterable[tuple[Labels, pd.DataFrame]]) -> pd.DataFrame:
    """Several tables as one, each under the last, with its labels as the first columns."""
    labelled = [pd.concat([pd.DataFrame(dict(labels), part.index), part], axis=1) for labels, part in parts]
    if not labelled:
        return pd.DataFrame()
    with_rows = [part for part in labelled if len(part)]
    # If none has rows, the first still gives the columns.
    return pd.concat(with_rows if with_rows else labelled[:1], ignore_index=True)
