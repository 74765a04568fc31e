"""The comparison's tables."""

import numpy as np
import pandas as pd

from cvarport.allocation.measure import Portfolio
from cvarport.allocation.registry import EQUAL_WEIGHT, MAX_RETURN, MIN_CVAR
from cvarport.books.distance import share_moved
from cvarport.errors import CvarportError
from cvarport.mandates.limit import worst_of_each
from cvarport.market.returns import DAYS_A_YEAR
from cvarport.numerics.arrays import Floats
from cvarport.reports.book.tables import book_tables, changes_by_stock, groups_table, limits_table, relative_figures
from cvarport.reports.comparison.fit_tables import dependence_tables, margin_tables, repairs_table
from cvarport.reports.comparison.trade_tables import trade_tables
from cvarport.reports.tables import Labels, stacked
from cvarport.studies.assessment.book_risk import BookRisk
from cvarport.studies.assessment.book_study import NOW
from cvarport.studies.comparison.frontier import Frontier
from cvarport.studies.comparison.ranges import Ranges
from cvarport.studies.comparison.rerun import Rerun
from cvarport.studies.comparison.rivals import Rival
from cvarport.studies.comparison.study import TARGET, Comparison
from cvarport.studies.comparison.views import Views
from cvarport.studies.settings import STRATEGY

# The book that is held, among the portfolios of the model that it is traded to.
CURRENT = "current"


def make_tables(study: Comparison) -> dict[str, pd.DataFrame]:
    """The tables of ``run``, by the names of their CSV files."""
    tables = {"comparison": _comparison(study), "weights": _weights(study)}
    if study.ranges:
        tables["weight_ranges"] = ranges_table(study, study.ranges)
    tables["search"] = _search(study)
    tables |= margin_tables(study.margins)
    tables |= dependence_tables(study.runs, study.margins, study.settings.horizon)
    tables |= _book_tables(study)
    if study.rerun:
        tables |= _rerun_tables(study, study.rerun)
    if study.views:
        tables["views"] = views_table(study, study.views)
    tables["repair_effects"] = repairs_table(study.repairs)
    if study.frontier:
        tables |= _frontier_tables(study, study.frontier)
    if study.rebalance:
        tables |= trade_tables(study, study.rebalance)
    return tables


def _portfolios(study: Comparison) -> list[tuple[str, str, Portfolio]]:
    return [(model, name, one) for model, run in study.runs.items() for name, one in run.portfolios.items()]


def _rivals(study: Comparison) -> dict[str, Rival]:
    return {name: rival for name, rival in study.rivals.items() if isinstance(rival, Rival)}


def _labels(model: str, portfolio: str) -> dict[str, str]:
    return {"model": model, "portfolio": portfolio}


def expected_return(study: Comparison, weights: Floats) -> float:
    """The return a year that the user's figures expect of these weights, with the interest on the cash."""
    returns = study.mandate.fund.annual_returns(MAX_RETURN)
    return float(weights @ returns + (study.mandate.fund.investable - weights.sum()) * study.settings.cash_rate)


def _cash(study: Comparison, weights: Floats, places: int = 12) -> float:
    return float(round(study.mandate.fund.investable - study.mandate.fund.invested(weights), places) + 0.0)


def _comparison(study: Comparison) -> pd.DataFrame:
    names = study.runs[study.headline].portfolios
    rows = [{**_labels(model, name), **portfolio_figures(study, model, name)} for model in study.runs for name in names]
    rows += [{**_labels(name, STRATEGY), **rival_figures(study, rival)} for name, rival in study.rivals.items()]
    fullest_row = max(rows, key=len)
    return pd.DataFrame(rows, columns=list(fullest_row))


def portfolio_figures(study: Comparison, model: str, name: str) -> dict[str, object]:
    """The comparison table's row for one portfolio of one model, or why the model has none."""
    if study.runs[model].error:
        return {"status": study.runs[model].failure, "note": str(study.runs[model].error)}
    portfolio = study.runs[model].portfolios[name]
    row = _figures(study, portfolio, study.assessed[model][name])
    if study.ranges and name == study.settings.leading:
        row["noise"] = study.ranges.noise
    gap, fresh = study.precision[model]
    if name == MIN_CVAR and not study.mandate.terms.limits_shares:
        row["optimality_gap"] = gap
    if fresh:
        cvar, error, shares = fresh[name]
        row |= {"fresh_cvar": cvar, "cvar_error": error, "fresh_max_risk_share": shares.max()}
    return row | _verdict(portfolio)


def rival_figures(study: Comparison, rival: Rival | CvarportError) -> dict[str, object]:
    """The comparison table's row for another strategy, or why it failed."""
    if isinstance(rival, CvarportError):
        return {"status": "failed", "note": str(rival)}
    return _figures(study, rival.portfolio, rival.book) | {"model_cvar": np.nan} | _verdict(rival.portfolio)


def _verdict(portfolio: Portfolio) -> dict[str, object]:
    note = f"breaks {worst_of_each(portfolio.broken)}" if portfolio.broken else ""
    return {"status": portfolio.status, "note": note}


def _figures(study: Comparison, portfolio: Portfolio, book: BookRisk) -> dict[str, object]:
    weights = portfolio.weights.to_numpy()
    # Rebalanced daily, and in sample.
    past = study.margins.by_date.of_portfolio(study.forecast.in_fitted(book.weights))
    row: dict[str, object] = {
        "cvar": book.cvar,
        "var": book.var,
        "model_cvar": portfolio.cvar,
        "past_return": float(np.expm1(np.log1p(past).mean() * DAYS_A_YEAR)),
        "max_risk_share": portfolio.risk_shares.max(),
        "yardstick_max_risk_share": book.risk_shares.max(),
        "max_weight": weights.max(),
        "holdings": study.mandate.fund.holdings(weights),
        "distance": share_moved(weights - study.portfolio.weights.to_numpy()),
        "noise": np.nan,
        "cash": _cash(study, weights),
    }
    if not study.mandate.has_only_longs:
        row["gross"], row["net"] = book.book.gross_and_net
    if study.mandate.fund.has_annual_returns:
        row["expected_return"] = expected_return(study, weights)
    if study.mandate.fund.book:
        row["cost"] = study.mandate.cost_of(weights)
    return row | relative_figures(book)


def ranges_table(study: Comparison, ranges: Ranges) -> pd.DataFrame:
    """Each weight of the headline portfolio with its range, and the CVaR without that stock."""
    columns = {name: getattr(ranges, name) for name in ("lower", "upper", "held_share", "cvar_without")}
    return pd.DataFrame({"ticker": study.mandate.tickers, "weight": study.portfolio.weights.to_numpy(), **columns})


def _rerun_tables(study: Comparison, rerun: Rerun) -> dict[str, pd.DataFrame]:
    """Nothing was traded, so these take the place of a book's."""
    tables = {
        "changes": pd.DataFrame(rerun.by_cause.items(), columns=["cause", "cvar_change"]),
        "weight_changes": rerun.weights.reset_index(names="ticker"),
    }
    if study.changes:
        tables["changes_by_stock"] = changes_by_stock(study.changes)[["ticker", "cvar_change", "weight_then", "weight"]]
    return tables


def views_table(study: Comparison, views: Views) -> pd.DataFrame:
    """Each instrument's expected return and weight, with the views and without. Drivers and an index have rows too."""
    forecast, tickers = study.forecast, study.mandate.tickers
    table = pd.DataFrame({"prior": views.prior, "expected_return": views.expected}, forecast.tickers)
    table["weight"] = study.decided_portfolio.weights
    if views.without:
        table["weight_without_views"] = pd.Series(views.without.weights, tickers)
    if views.without and views.without.orders is not None and study.rebalance:
        table["shares_traded"] = pd.Series(study.rebalance.trade.orders, tickers)
        table["shares_without_views"] = pd.Series(views.without.orders, tickers)
    return table.reset_index(names="ticker")


def _weights(study: Comparison) -> pd.DataFrame:
    places = study.forecast.places(study.mandate.tickers)
    parts = []
    for model, name, portfolio in _portfolios(study):
        table = pd.DataFrame({"weight": portfolio.weights, "risk_share": portfolio.risk_shares})
        table["yardstick_risk_share"] = study.assessed[model][name].risk_shares[places]
        if study.precision[model].fresh:
            table["fresh_risk_share"] = study.precision[model].fresh[name].risk_shares
        parts.append((_labels(model, name), table.reset_index(names="ticker")))
    for name, (portfolio, _, _) in _rivals(study).items():
        shares = dict.fromkeys(("risk_share", "yardstick_risk_share"), portfolio.risk_shares)
        parts.append(
            (_labels(name, STRATEGY), pd.DataFrame({"weight": portfolio.weights, **shares}).reset_index(names="ticker"))
        )
    return stacked(parts)


def _search(study: Comparison) -> pd.DataFrame:
    """What the evolution found for each portfolio, and what polishing made of it.

    Both CVaRs are the model's own, with the tail and the cash of the final weights.
    """
    rows = []
    for model, name, portfolio in _portfolios(study):
        risk = study.runs[model].risk
        if name == EQUAL_WEIGHT or risk is None:
            continue
        generations, evolved_cvar = 0, np.nan
        if portfolio.evolution:
            generations, best = portfolio.evolution.generations, portfolio.evolution.population[0]
            evolved_cvar = risk.with_tail_of(portfolio.weights.to_numpy()).cvar(
                best * portfolio.invested / study.mandate.fund.invested(best)
            )
        polished_cvar = portfolio.cvar if study.settings.search == "hybrid" else np.nan
        rows.append((model, name, generations, evolved_cvar, polished_cvar))
    return pd.DataFrame(rows, columns=["model", "portfolio", "generations", "evolved_cvar", "polished_cvar"])


def _book_tables(study: Comparison) -> dict[str, pd.DataFrame]:
    """The tables that ``risk`` has too. Each portfolio's limits and groups have the risk shares that it was held to."""
    stressed: list[tuple[Labels, BookRisk]] = []
    groups, limits = [], []
    current = [(_labels(study.trade_model, CURRENT), study.books[NOW])] if study.holds_stocks else []
    for model, assessed in study.assessed.items():
        for name, book in assessed.items():
            labels = _labels(model, name)
            stressed.append((labels, book))
            groups.append((labels, groups_table(study, book, study.limited_shares(model, name))))
            if name != EQUAL_WEIGHT:
                limits.append((labels, limits_table(book)))
        if model == study.trade_model:
            stressed += current
            groups += [(labels, groups_table(study, book, book.risk_shares)) for labels, book in current]
            limits += [(labels, limits_table(book)) for labels, book in current]
    for name, (_, book, _) in _rivals(study).items():
        labels = _labels(name, STRATEGY)
        stressed.append((labels, book))
        groups.append((labels, groups_table(study, book, book.risk_shares)))
        limits.append((labels, limits_table(book)))
    lead = study.books[TARGET]
    by_stock = [(labels, book) for labels, book in stressed if book is lead or labels["portfolio"] == CURRENT]
    stages = [NOW, TARGET] if current else [TARGET]
    return book_tables(study, stages, stressed, by_stock) | {"groups": stacked(groups), "limits": stacked(limits)}


def _frontier_tables(study: Comparison, frontier: Frontier) -> dict[str, pd.DataFrame]:
    tables = {"frontier": _cap_frontier(study, frontier)}
    if study.mandate.fund.has_annual_returns:
        tables["return_frontier"] = _return_frontier(study, frontier)
    return tables


def _cap_frontier(study: Comparison, frontier: Frontier) -> pd.DataFrame:
    """The CVaR at each cap. A cap that the other limits rule out has a row without figures."""
    model_risk = study.solved[study.headline].risk
    rows: list[dict[str, object]] = []
    for cap, portfolio in frontier.by_cap:
        if portfolio is None:
            rows.append({"cap": cap, "status": "infeasible"})
            continue
        weights = portfolio.weights.to_numpy()
        rows.append(
            {
                "cap": cap,
                "model_cvar": portfolio.cvar,
                "cvar": study.yardstick.cvar(weights),
                "cost_of_cap": portfolio.cvar / frontier.uncapped.cvar - 1,
                "max_risk_share": study.mandate.risk_for_limits(model_risk).risk_shares(weights).max(),
                "holdings": study.mandate.fund.holdings(weights),
                "status": portfolio.status,
            }
        )
    return pd.DataFrame(rows, columns=list(rows[-1]))


def _return_frontier(study: Comparison, frontier: Frontier) -> pd.DataFrame:
    """The most return at each CVaR, and where any book held stands."""
    curves = dict(frontier.by_return)
    if study.holds_stocks:
        curves["current"] = [study.mandate.current]
    points = [
        (curve, study.yardstick.cvar(weights), expected_return(study, weights), _cash(study, weights, 9))
        for curve, along in curves.items()
        for weights in along
    ]
    return pd.DataFrame(points, columns=["curve", "cvar", "expected_return", "cash"])
