"""What the analyst's views did to the expected returns and the orders."""

import numpy as np
import pandas as pd

from cvarport.books.distance import share_moved
from cvarport.reports.brief import Section
from cvarport.reports.comparison.tables import views_table
from cvarport.reports.phrases import LEAST_SHOWN
from cvarport.studies.comparison.study import Comparison

# How many rows of the views' table the first pages show: a judgement of the room there.
MOST_VIEW_ROWS = 8
_SOURCES = {
    "expected_returns": "your own expected returns",
    "benchmark": "the returns that the benchmark implies",
    "book": "the returns that the book held now implies",
}


def returns_basis(study: Comparison) -> str:
    """Whose figures an expected return rests on, to open a sentence about it."""
    if study.views is None:
        return "On your own figures"
    return "With your views" if study.views.stated else "On the prior"


def view_sections(study: Comparison) -> dict[str, Section]:
    """The expected returns before and after the views, and what those changed. Empty without any."""
    views = study.views
    if views is None:
        return {}
    lines = [f"The prior is {_SOURCES[views.source]}."]
    lines += [
        f"{name}: the prior is {prior:+.1%} a year and your view {view:+.1%}, which blend to {result:+.1%}."
        for name, prior, view, result in views.stated
    ]
    table = views_table(study, views).dropna(subset="weight")
    change = table["expected_return"] - table["prior"]
    if views.without:
        change = table["weight"] - table["weight_without_views"]
        what = "orders" if study.rebalance else "target"
        lines.append(_effect(change.set_axis(table["ticker"]), what))
    elif views.stated and study.settings.uses_returns:
        lines.append("Without the views, no portfolio would meet the limits.")
    elif views.stated:
        lines.append("The views change no order: only the most-return portfolio and a least return depend on them.")
    table = table.iloc[np.argsort(-change.abs().to_numpy(), kind="stable")]
    return {
        "views": Section("Expected returns and your views", table, lines=lines, most_rows=MOST_VIEW_ROWS, sheet="Views")
    }


def _effect(change: "pd.Series[float]", what: str) -> str:
    if change.abs().max() < LEAST_SHOWN:
        if what == "target":
            return "The views leave the target as it would have been."
        return "The views change no order."
    largest = change[change.abs().nlargest(4).index]
    listed = ", ".join(f"{ticker} {100 * moved:+.1f}" for ticker, moved in largest.items())
    share = share_moved(change.dropna())
    return f"The views move {share:.1%} of the value in the {what}. In points, most of all: {listed}."
