"""The tables that ``risk`` and ``run`` make alike."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import pandas as pd

from cvarport.books.liquidity import Sellable, days_to_trade
from cvarport.market.currencies import HOME
from cvarport.market.findings import findings_table
from cvarport.market.instruments import of_kind
from cvarport.numerics.arrays import Floats
from cvarport.reports.book.exposures import exposures_table
from cvarport.reports.book.limit_words import aim_or_bound
from cvarport.reports.book.options import option_tables
from cvarport.reports.book.profit import profit_tables
from cvarport.reports.tables import Labels, stacked
from cvarport.risk.forecast import Forecast
from cvarport.risk.options import leverages_of
from cvarport.settings import percent
from cvarport.studies.assessment.book_risk import BookRisk
from cvarport.studies.assessment.book_study import NOW, BookStudy
from cvarport.studies.assessment.changes import Changes
from cvarport.studies.assessment.periods import PeriodLoss, Replay
from cvarport.studies.assessment.shocks import Shock

Labelled = Sequence[tuple[Labels, BookRisk]]


def book_tables(
    study: BookStudy, stages: Sequence[str], stressed: Labelled, by_stock: Labelled
) -> dict[str, pd.DataFrame]:
    """The tables of a study's books, by name.

    The books of these `stages` get their figures, and those `by_stock` their loss on each holding under a shock.
    """
    forecast = study.forecast
    books = [({"book": stage}, study.books[stage]) for stage in stages]
    stocks = list(compress(forecast.tickers, forecast.can_be_held))
    covariance = pd.DataFrame(forecast.covariance_for(study.first_book.weights), forecast.tickers, forecast.tickers)
    others = others_table(study)
    exposures = exposures_table(study, {stage: study.books[stage] for stage in stages})
    worst_columns = ["period", "date", "loss", "start", "stand_in_share"]
    tables = {
        "risk": stacked((labels, risk_table(book, study)) for labels, book in books),
        "positions": stacked((labels, positions_table(book, study)) for labels, book in books),
        "stress_history": stacked(
            (labels, periods_table(book.worst_periods).rename(columns={"end": "date"})[worst_columns])
            for labels, book in stressed
        ),
        "stress_periods": stacked((labels, replays_table(book, study)) for labels, book in stressed),
        "stress_shock": stacked((labels, shocks_table(book)) for labels, book in stressed),
        "stress_stocks": stacked((labels, _shocks_by_stock(book, forecast)) for labels, book in by_stock),
        "replay_repairs": findings_table(study.earlier_repairs),
        "risk_history": pd.DataFrame(study.history._asdict()),
        "covariance_yardstick": covariance.loc[stocks, stocks].rename_axis("ticker"),
        "standing": standing_table(study),
        "currencies": stacked((labels, currencies_table(book, study)) for labels, book in books),
        "liquidity": liquidity_table(study),
    }
    if len(exposures):
        tables["exposures"] = exposures
    tables |= option_tables(study)
    if len(others):
        tables["other_lines"] = others
    if study.changes:
        tables |= _change_tables(study.changes)
    if study.profit:
        tables |= profit_tables(study.profit)
    return tables


def relative_figures(book: BookRisk) -> dict[str, float]:
    """The beta, tracking error and active CVaR. Empty without a benchmark."""
    if book.relative is None:
        return {}
    return {name: getattr(book.relative, name) for name in ("beta", "tracking_error", "active_cvar")}


def risk_table(book: BookRisk, study: BookStudy) -> pd.DataFrame:
    """One row of a book's value, VaR, CVaR and exposure."""
    gross, net = book.book.gross_and_net
    cash = book.book.cash if np.isfinite(book.value) else np.nan
    row = {
        "value": book.value,
        "cash": cash,
        "var": book.var,
        "cvar": book.cvar,
        "var_dollars": book.var * book.value,
        "cvar_dollars": book.cvar * book.value,
        "stand_in_share": np.abs(book.weights) @ study.forecast.has_stand_in,
        **relative_figures(book),
        "date": study.forecast.date,
        "horizon": study.settings.horizon,
        "confidence": study.settings.confidence,
        "gross": gross,
        "net": net,
    }
    return pd.DataFrame([row])


def _benchmark_members(forecast: Forecast) -> Floats | None:
    """The benchmark's weights, if it is made of stocks."""
    benchmark = forecast.benchmark
    if benchmark is None or benchmark[~forecast.is_stock].any():
        return None
    return benchmark


def _currencies_of(study: BookStudy) -> list[str]:
    return [one.currency or study.prices.currency or HOME for one in study.forecast.instruments]


def currencies_table(book: BookRisk, study: BookStudy) -> pd.DataFrame:
    """A book's weight and risk by currency.

    By the currency that each holding is priced in. The study's own has the cash and the other lines.
    """
    figures = {"weight": book.weights, "risk_share": book.risk_shares, "cvar_dollars": book.contributions * book.value}
    values = book.weights * ~of_kind(study.forecast.instruments, "future")
    table = pd.DataFrame(figures | {"weight": values}, pd.Index(_currencies_of(study), name="currency"))
    base = study.prices.currency or HOME
    table = table.take(np.flatnonzero(book.weights)).groupby("currency").sum()
    table = table.reindex([base, *table.index.drop(base, errors="ignore")], fill_value=0.0).rename_axis("currency")
    table.loc[base, "weight"] = 1 - table["weight"].drop(base).sum()
    table.insert(0, "exposure", table["weight"] * book.value)
    return table.reset_index()


def positions_table(book: BookRisk, study: BookStudy) -> pd.DataFrame:
    """A book's size and risk in each instrument.

    Every stock, held or not. An index has a row too, for its own part of the active CVaR.
    """
    forecast, instruments = study.forecast, study.forecast.instruments
    held = pd.DataFrame({"shares": book.book.quantities, "price": book.book.quoted_prices}, book.book.tickers)
    table = held.reindex(pd.Index(forecast.tickers, name="ticker"))
    # A holding that is valued as its statement says has no price.
    needs_price = (book.weights == 0) | held["shares"].isna().all()
    last_prices = forecast.last_prices / [instrument.rate * instrument.multiplier for instrument in instruments]
    table["price"] = np.where(needs_price, last_prices, table["price"])
    is_future = of_kind(instruments, "future")
    table["value"] = np.where(is_future, 0.0, book.weights) * book.value
    table["weight"] = book.weights
    table["risk_share"] = book.risk_shares
    table["cvar_dollars"] = book.contributions * book.value
    table["marginal_cvar"] = book.marginal_cvar
    table["volatility"] = np.sqrt(np.diag(forecast.next_day.covariance_for(book.weights)))
    table["days_to_trade"] = days_to_trade(book.weights * book.value, study.assessor.turnovers)
    table["stand_in"] = np.where(
        forecast.has_stand_in, [instrument.exclusion for instrument in forecast.instruments], ""
    )
    members = _benchmark_members(forecast)
    if members is not None:
        table["benchmark_weight"] = members
        table["active_weight"] = book.weights - members
    table["currency"] = _currencies_of(study)
    table["exposure"] = book.weights * book.value * leverages_of(instruments)
    is_derivative = is_future | forecast.is_option
    if is_derivative.any():
        table["underlying"] = [instrument.underlying for instrument in instruments]
        table["multiplier"] = np.where(is_derivative, [instrument.multiplier for instrument in instruments], np.nan)
    listed = forecast.can_be_held
    if book.relative:
        table["active_contribution"] = book.relative.active_contributions
        listed = listed | (forecast.benchmark != 0)
    return table[listed].reset_index()


def groups_table(study: BookStudy, book: BookRisk, shares: Floats, with_amounts: bool = False) -> pd.DataFrame:
    """A book's weight and risk by group, the riskiest first. `shares` are its instruments' risk shares."""
    forecast = study.forecast
    figures = {"weight": book.weights, "risk_share": shares}
    if with_amounts:
        values = np.where(of_kind(forecast.instruments, "future"), 0.0, book.weights) * book.value
        figures |= {"value": values, "cvar_dollars": shares * book.cvar * book.value}
    members = _benchmark_members(forecast)
    if members is not None:
        figures |= {"benchmark_weight": members, "active_weight": book.weights - members}
    groups = pd.Index([one.group for one in forecast.instruments], name="group")
    # Stocks without any groups get no table.
    listed = np.flatnonzero(forecast.can_be_held & bool(study.prices.groups))
    table = pd.DataFrame(figures, groups).take(listed).groupby("group").sum()
    return table.sort_values("risk_share", ascending=False, kind="stable").reset_index()


def limits_table(book: BookRisk) -> pd.DataFrame:
    """A row for each level of each limit, with its headroom and the story of any breach."""
    rows = []
    for level in book.levels:
        story = book.story_of(level)
        is_checked = story.state != "unchecked"
        rows.append(
            {
                "limit": str(level.limit),
                "subject": level.subject,
                "level": level.value,
                "bound": level.bound,
                "headroom": level.headroom,
                "breached": is_checked and level.is_breached,
                "binding": is_checked and level.binds,
                "measure": level.limit.measure,
                "side": level.side.name.lower(),
                "aim": aim_or_bound(level),
                "state": story.state,
                "breached_since": story.since,
                "cause": story.cause,
            }
        )
    columns = "limit subject level bound headroom breached binding measure side aim state breached_since cause"
    kinds = {"breached": "bool", "binding": "bool", "breached_since": "datetime64[s]"}
    return pd.DataFrame(rows, columns=columns.split()).astype(kinds)


def liquidity_table(study: BookStudy) -> pd.DataFrame:
    """How much of each book could be sold in so many days, and at what cost."""
    invested = {stage: book for stage, book in study.books.items() if book.weights.any()}
    rows = [(stage, *sale) for stage, book in invested.items() for sale in book.liquidity]
    return pd.DataFrame(rows, columns=["book", *Sellable._fields])


def others_table(study: BookStudy) -> pd.DataFrame:
    """The lines of the book held that are neither instruments nor cash."""
    rows = []
    if NOW in study.books:
        book = study.books[NOW].book
        rows = [
            (line.name, line.kind, line.value, line.value / book.value, line.exposure, line not in book.unmeasured)
            for line in book.others
        ]
    return pd.DataFrame(rows, columns=["name", "kind", "value", "weight", "exposure", "measured"])


def standing_table(study: BookStudy) -> pd.DataFrame:
    """Each book's CVaR, and the benchmark's, beside what the same weights had over the past year."""
    books = dict(study.side_by_side)
    if study.benchmark:
        books["benchmark"] = study.benchmark
    return pd.DataFrame(
        {
            "book": name,
            "value": book.value,
            "cvar": book.cvar,
            "cvar_dollars": book.cvar * book.value,
            **book.standing._asdict(),
        }
        for name, book in books.items()
    )


def periods_table(periods: list[PeriodLoss]) -> pd.DataFrame:
    """A row for each of a book's worst days and months, with its dates and loss."""
    return pd.DataFrame(periods, columns=list(PeriodLoss._fields))


def replays_table(book: BookRisk, study: BookStudy) -> pd.DataFrame:
    """A book's loss in each past period that is replayed, beside any benchmark's."""
    table = pd.DataFrame(book.replays, columns=list(Replay._fields))
    if study.benchmark:
        table["benchmark_loss"] = [one.loss for one in study.benchmark.replays]
    return table


def shock_name(shock: Shock) -> str:
    """What is shocked; for a joint shock, each name with its move."""
    if not shock.is_joint:
        return next(iter(shock.asked))
    return " and ".join(f"{name} {_signed(move)}" for name, move in shock.asked.items())


def _signed(move: float) -> str:
    sign = "+" if move > 0 else ""
    return f"{sign}{percent(move)}"


def _only_move(shock: Shock) -> float:
    """The move of a shock to one name. NaN for a joint shock, whose name has its moves."""
    if shock.is_joint:
        return np.nan
    return float(shock.moves[0])


def shocks_table(book: BookRisk) -> pd.DataFrame:
    """A book's direct, expected and tail loss under each shock."""
    return pd.DataFrame(
        {
            "ticker": shock_name(outcome.shock),
            "shock": _only_move(outcome.shock),
            "direct_loss": outcome.direct_loss,
            "expected_loss": outcome.expected_loss,
            "tail_loss": outcome.tail_loss,
        }
        for outcome in book.shocks
    )


def _shocks_by_stock(book: BookRisk, forecast: Forecast) -> pd.DataFrame:
    tables: list[pd.DataFrame] = []
    for outcome in book.shocks:
        table = pd.DataFrame(
            {"scenario": shock_name(outcome.shock), "ticker": forecast.tickers, "weight": book.weights}
        )
        table = table.assign(expected_move=outcome.expected_moves, loss=-outcome.expected_moves * book.weights)
        tables.append(table.take(np.flatnonzero(book.weights)))
    return pd.concat(tables, ignore_index=True)


def changes_by_stock(changes: Changes) -> pd.DataFrame:
    """Each stock's part in the change of CVaR since an earlier study, in all and by cause."""
    return pd.DataFrame(
        {
            "ticker": changes.tickers,
            "cvar_change": np.sum(list(changes.by_cause.values()), axis=0),
            "weight_then": changes.weights_then,
            "weight": changes.weights,
            **{f"by_{cause.replace(' ', '_')}": parts for cause, parts in changes.by_cause.items()},
        }
    )


def _change_tables(changes: Changes) -> dict[str, pd.DataFrame]:
    earlier = changes.earlier.figures
    losses = pd.DataFrame({"date": changes.ends, "loss": changes.losses, "var": earlier.var, "cvar": earlier.cvar})
    return {
        "changes": pd.DataFrame(
            {"cause": cause, "cvar_change": parts.sum()} for cause, parts in changes.by_cause.items()
        ),
        "changes_by_stock": changes_by_stock(changes),
        "losses_since": losses.assign(breach=changes.passed_var),
    }
