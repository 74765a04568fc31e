"""The comparison's portfolios, and the book that is held, through the code that measures any book."""

import pandas as pd

from cvarport.allocation.registry import EQUAL_WEIGHT, MIN_CVAR
from cvarport.books.valuation import Holdings
from cvarport.dependence.model import Dependence
from cvarport.mandates.mandate import Mandate
from cvarport.margins.model import Margins
from cvarport.market.findings import findings_table
from cvarport.market.prices import Prices
from cvarport.studies.exposure import books
from cvarport.studies.exposure.books import Exposure, stacked
from cvarport.studies.exposure.changes import change_tables
from cvarport.studies.exposure.coverage import Coverage, cover
from cvarport.studies.exposure.history import risk_history
from cvarport.studies.exposure.inputs import BookInputs
from cvarport.studies.exposure.periods import replay_table, worst_periods
from cvarport.studies.exposure.shocks import named_shocks, shock_tables
from cvarport.studies.model_run import ModelRun
from cvarport.studies.settings import CompareSettings

CURRENT = "current"


def exposure_tables(
    prices: Prices,
    margins: Margins,
    runs: dict[str, ModelRun],
    headline: str,
    trade_model: str,
    holdings: Holdings | None,
    mandate: Mandate,
    given: BookInputs,
    expected_returns: "pd.Series[float] | None",
    settings: CompareSettings,
) -> tuple[Coverage, dict[str, pd.DataFrame]]:
    """A portfolio's risk shares are its model's, which it was held to. The held book's are the yardstick's."""
    held = list(holdings.whole.index) if holdings else []
    coverage = cover(prices, margins, held + given.held_then, given.benchmark, settings)
    by_model: dict[Dependence, list[Exposure]] = {}
    every: dict[tuple[str, str], Exposure] = {}
    groups = []
    limits = []
    for model, run in runs.items():
        if run.error or not (run.risk and run.dependence):
            continue
        for name, portfolio in run.portfolios.items():
            book = every[model, name] = Exposure(
                {"model": model, "portfolio": name}, coverage.weights(portfolio.weights)
            )
            groups.append(books.groups_table(book, coverage.weights(portfolio.risk_shares), coverage))
            if name != EQUAL_WEIGHT:
                limits.append(books.limits_table(book, books.mandate_levels(book, run.risk, mandate)))
        if model == trade_model and holdings and holdings.whole["value"].any():
            book = books.exposure_of({"model": model, "portfolio": CURRENT}, holdings.whole, holdings.cash, coverage)
            every[model, CURRENT] = book
            shares = coverage.yardstick.risk_shares(book.weights)
            whole = books.book_mandate(book, coverage, prices, expected_returns, settings)
            groups.append(books.groups_table(Exposure(book.labels, book.weights), shares, coverage))
            limits.append(books.limits_table(book, books.mandate_levels(book, coverage.yardstick, whole)))
        by_model[run.dependence] = [book for (owner, _), book in every.items() if owner == model]

    lead = every[headline, MIN_CVAR]
    current = every.get((trade_model, CURRENT))
    shown = [lead, current] if current else [lead]
    # As in ``risk``, so that either command's folder serves for --since.
    value = holdings.book.value if holdings else settings.portfolio_value or float("nan")
    named = [Exposure({"book": "target"}, lead.weights, value)]
    if current:
        named.insert(0, Exposure({"book": "now"}, current.weights, current.value, current.shares, current.prices))
    return coverage, {
        "risk": stacked([books.risk_table(book, coverage, settings) for book in named]),
        "positions": stacked([books.positions_table(book, coverage) for book in named]),
        "groups": stacked(groups),
        "limits": stacked(limits),
        "risk_history": risk_history(lead.weights, coverage),
        "stress_history": worst_periods(list(every.values()), coverage),
        "stress_periods": replay_table(list(every.values()), coverage, settings),
        "replay_repairs": findings_table(coverage.earlier_repairs),
        **shock_tables(by_model, shown, named_shocks(coverage, settings, lead.weights), coverage, settings),
        **(change_tables(given.earlier, named[0], coverage) if given.earlier else {}),
        "covariance_yardstick": books.covariance_table(coverage),
    }
