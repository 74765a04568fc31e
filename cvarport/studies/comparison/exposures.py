"""The comparison's portfolios, and the book that is held, through the code that measures any book."""

from dataclasses import replace

import pandas as pd

from cvarport.allocation.measure import Portfolio
from cvarport.allocation.registry import EQUAL_WEIGHT
from cvarport.books.valuation import Holdings
from cvarport.dependence.model import Dependence
from cvarport.mandates.mandate import Mandate
from cvarport.market.prices import Prices
from cvarport.studies.exposure import books
from cvarport.studies.exposure.books import Exposure, stacked
from cvarport.studies.exposure.coverage import Coverage
from cvarport.studies.exposure.history import risk_history, standing_table
from cvarport.studies.exposure.inputs import BookInputs
from cvarport.studies.exposure.limits import book_mandate, limits_table, with_kept_checked
from cvarport.studies.exposure.shocks import named_shocks, shock_tables
from cvarport.studies.exposure.tables import book_tables
from cvarport.studies.model_run import ModelRun
from cvarport.studies.settings import CompareSettings

CURRENT = "current"


def exposure_tables(
    prices: Prices,
    runs: dict[str, ModelRun],
    headline: str,
    trade_model: str,
    holdings: Holdings | None,
    mandate: Mandate,
    coverage: Coverage,
    given: BookInputs,
    expected_returns: "pd.Series[float] | None",
    settings: CompareSettings,
) -> dict[str, pd.DataFrame]:
    """A portfolio's risk shares are its model's, which it was held to. The held book's are the yardstick's."""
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
                limits.append(limits_table(book, run.risk, mandate))
        if model == trade_model and holdings and holdings.whole["value"].any():
            book = books.exposure_of({"model": model, "portfolio": CURRENT}, holdings.whole, holdings.cash, coverage)
            every[model, CURRENT] = book
            shares = coverage.yardstick.risk_shares(book.weights)
            whole = book_mandate(book, coverage, prices, expected_returns, settings)
            groups.append(books.groups_table(Exposure(book.labels, book.weights), shares, coverage))
            limits.append(limits_table(book, coverage.yardstick, whole))
        by_model[run.dependence] = [book for (owner, _), book in every.items() if owner == model]

    lead = every[headline, settings.portfolio]
    current = every.get((trade_model, CURRENT))
    shown = [lead, current] if current else [lead]
    value = holdings.book.value if holdings else settings.portfolio_value or float("nan")
    named = [Exposure({"book": "target"}, lead.weights, value)]
    if current:
        named.insert(0, replace(current, labels={"book": "now"}))
    return {
        **book_tables(named, list(every.values()), coverage, given.earlier, settings),
        "groups": stacked(groups),
        "limits": stacked(limits),
        "risk_history": risk_history(lead.weights, coverage),
        **shock_tables(by_model, shown, named_shocks(coverage, settings, lead.weights), coverage, settings),
    }


def checked_mandate(
    mandate: Mandate,
    holdings: Holdings | None,
    coverage: Coverage,
    prices: Prices,
    expected_returns: "pd.Series[float] | None",
    settings: CompareSettings,
) -> Mandate:
    """What the portfolios are reported against. A search has to leave out the limits that no order can meet."""
    if holdings is None or mandate.fixed is None:
        return mandate
    held = books.exposure_of({}, holdings.whole, holdings.cash, coverage)
    return with_kept_checked(mandate, book_mandate(held, coverage, prices, expected_returns, settings))


def standing_of(
    portfolios: dict[str, Portfolio], tables: dict[str, pd.DataFrame], coverage: Coverage, settings: CompareSettings
) -> pd.DataFrame:
    """Of the book before and after its orders, or else of the target; and of equal weights."""
    if "trades" in tables:
        weights = tables["trade_weights"].set_index("ticker")
        values = tables["trade_summary"].set_index("stage")["value"]
        shown = [
            Exposure({"book": stage}, coverage.weights(weights[f"weight_{stage}"]), values[stage])
            for stage in ("now", "after")
        ]
    else:
        target = coverage.weights(portfolios[settings.portfolio].weights)
        shown = [Exposure({"book": "target"}, target, settings.portfolio_value or float("nan"))]
    equal = Exposure({"book": EQUAL_WEIGHT}, coverage.weights(portfolios[EQUAL_WEIGHT].weights), shown[0].value)
    return standing_table([*shown, equal], coverage)
