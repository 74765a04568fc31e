"""Each book's betas to the drivers, and the part of its risk that they explain."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from cvarport.market.tickers import name_some
from cvarport.reports.brief import Section
from cvarport.reports.tables import stacked
from cvarport.risk.exposures import Exposure
from cvarport.studies.assessment.book_risk import BookRisk
from cvarport.studies.assessment.book_study import BookStudy

# The rows for the risk that no driver explains.
REST = ("The rest of the market", "The stocks' own news")


def exposures_table(study: BookStudy, books: Mapping[str, BookRisk]) -> pd.DataFrame:
    """A row for each book and driver, with its beta, interval and risk share. Empty without drivers."""
    return stacked(({"book": stage}, _rows(study, book.exposure)) for stage, book in books.items() if book.exposure)


def _rows(study: BookStudy, exposure: Exposure) -> pd.DataFrame:
    drivers = list(study.forecast.drivers.columns)
    table = pd.DataFrame(_intervals(exposure), drivers).reindex([*drivers, *REST])
    table["risk_share"] = np.append(exposure.risk_shares, [exposure.market, exposure.own_news])
    table["pinned_down"] = np.append(exposure.is_pinned, [True] * len(REST))
    if study.benchmark and study.benchmark.exposure:
        table = table.join(pd.DataFrame(_intervals(study.benchmark.exposure), drivers).add_prefix("benchmark_"))
    return table.rename_axis("driver").reset_index()


def _intervals(exposure: Exposure) -> dict[str, object]:
    betas = exposure.betas
    return {"beta": betas, "lower": betas - exposure.half_widths, "upper": betas + exposure.half_widths}


def exposures_section(study: BookStudy, books: Mapping[str, BookRisk]) -> dict[str, Section]:
    """The books' betas and risk shares side by side. Empty without drivers."""
    table = exposures_table(study, books)
    if table.empty:
        return {}
    loose = table.loc[~table["pinned_down"], "driver"].unique()
    lines = []
    if len(loose):
        lines.append(f"The data cannot pin down the beta to {name_some(loose)}.")
    shown = pd.DataFrame({"driver": table["driver"].unique()})
    for stage, rows in table.groupby("book", sort=False):
        shown[f"beta_{stage}"] = [
            _beta_text(*row) for row in rows[["beta", "lower", "upper", "pinned_down"]].to_numpy()
        ]
        shown[f"risk_share_{stage}"] = rows["risk_share"].to_numpy()
    if "benchmark_beta" in table:
        shown["benchmark_beta"] = table["benchmark_beta"].iloc[: len(shown)]
    reading = (
        "A beta is the move in per cent when the driver rises 1% and the others stand still, with its 95% interval. "
        "The shares are of the variance of 21-day returns, over the whole period."
    )
    return {"exposures": Section("Exposure to the drivers", shown, reading, lines=lines)}


def _beta_text(beta: float, lower: float, upper: float, is_pinned: bool) -> str:
    if np.isnan(lower):
        return "" if is_pinned else "unknown"
    estimate = f"{beta:z.2f}" if is_pinned else "unclear"
    return f"{estimate} ({lower:z.2f} to {upper:z.2f})"
