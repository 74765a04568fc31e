"""The tables that ``risk`` and ``run`` make alike, so that either command's folder serves for ``--since``."""

import pandas as pd

from cvarport.market.files.earlier import Earlier
from cvarport.market.findings import findings_table
from cvarport.studies.exposure.books import Exposure, covariance_table, positions_table, risk_table, stacked
from cvarport.studies.exposure.changes import change_tables
from cvarport.studies.exposure.coverage import Coverage
from cvarport.studies.exposure.periods import replay_table, worst_periods
from cvarport.studies.settings import ExposureSettings


def book_tables(
    books: list[Exposure],
    replayed: list[Exposure],
    coverage: Coverage,
    earlier: Earlier | None,
    settings: ExposureSettings,
) -> dict[str, pd.DataFrame]:
    """The change since `earlier` is that of the first of the `books`."""
    return {
        "risk": stacked([risk_table(book, coverage, settings) for book in books]),
        "positions": stacked([positions_table(book, coverage) for book in books]),
        "stress_history": worst_periods(replayed, coverage),
        "stress_periods": replay_table(replayed, coverage, settings),
        "replay_repairs": findings_table(coverage.earlier_repairs),
        **(change_tables(earlier, books[0], coverage) if earlier else {}),
        "covariance_yardstick": covariance_table(coverage),
    }
