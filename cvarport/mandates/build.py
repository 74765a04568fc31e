"""From the limits as the user states them to a mandate."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from cvarport.errors import DataError
from cvarport.mandates.mandate import Limit, Mandate, Measure, most_holdings
from cvarport.mandates.settings import Limits, Range
from cvarport.market.tickers import name_some, normalise_ticker
from cvarport.numerics.arrays import Floats
from cvarport.settings import flag, percent, suggestion

DEFAULT_CAP_MULTIPLE = 1.5
FLOOR = -1
CEILING = 1


def build_mandate(
    tickers: Sequence[str],
    limits: Limits | None = None,
    *,
    budget: float = 1.0,
    universe: Sequence[str] = (),
    groups: Mapping[str, str] | None = None,
    liquidity: "pd.Series[float] | None" = None,
    expected_returns: "pd.Series[float] | None" = None,
    exempt: Collection[str] = (),
) -> Mandate:
    """Work the limits out for `tickers`, the eligible part of `universe`. Each series is matched by ticker.

    `liquidity` is each stock's average value traded a day, over the portfolio's value, and `expected_returns` the
    annual figures that ``min_return`` refers to. The limits on every stock do not reach those that are `exempt`.
    """
    limits = limits or Limits()
    tickers = list(tickers)
    holdings = most_holdings(len(tickers) - len(exempt), limits.max_holdings, limits.min_position / budget)
    cap = limits.max_risk_share or min(1.0, DEFAULT_CAP_MULTIPLE / max(holdings, 1))
    cap_label = f"--max-risk-share {percent(cap)}" + ("" if limits.max_risk_share else " (the default)")
    general_weights = [
        (f"--min-weight {percent(limits.min_weight)}", limits.min_weight),
        (f"--max-weight {percent(limits.max_weight)}", limits.max_weight),
    ]
    general_shares = [(f"--min-risk-share {percent(limits.min_risk_share)}", limits.min_risk_share), (cap_label, cap)]
    found = [
        *_on_every_stock("weight", tickers, general_weights, limits.stock_weights, exempt),
        *_on_named_stocks("weight", "stock_weights", tickers, universe, limits.stock_weights),
        *_on_every_stock("risk_share", tickers, general_shares, limits.stock_risk_shares, exempt),
        *_on_named_stocks("risk_share", "stock_risk_shares", tickers, universe, limits.stock_risk_shares),
        *_on_groups("weight", "group_weights", tickers, groups or {}, limits.group_weights),
        *_on_groups("risk_share", "group_risk_shares", tickers, groups or {}, limits.group_risk_shares),
    ]
    if limits.max_adv is not None:
        free = [ticker for ticker in tickers if ticker not in exempt]
        bounds = limits.max_adv * figures_for(liquidity, free, "--max-adv needs volumes")
        rows = np.eye(len(tickers))[np.isin(tickers, free)]
        found.append(Limit(f"--max-adv {limits.max_adv:g}", "weight", free, rows, bounds, CEILING, on_each_stock=True))
    if limits.min_return is not None:
        row = figures_for(expected_returns, tickers, "--min-return needs --expected-returns")[None, :]
        label = f"--min-return {percent(limits.min_return)}"
        found.append(Limit(label, "weight", ["expected return"], row, np.array([limits.min_return]), FLOOR))
    return Mandate(
        tickers,
        tuple(found),
        cap,
        limits.max_holdings,
        limits.min_position,
        budget,
        nearest_feasible=limits.nearest_feasible,
    )


def within_reach(
    label: str, tickers: list[str], origin: "pd.Series[float]", reach: "pd.Series[float] | float"
) -> Iterator[Limit]:
    """Each stock's weight within `reach` of its `origin`. A stock that is not among `tickers` has no weight."""
    rows = (origin.index.to_numpy()[:, None] == np.array(tickers)).astype(float)
    for sign in (CEILING, FLOOR):
        bounds = (origin + sign * reach).to_numpy()
        for is_stock in (True, False):
            used = (rows.any(axis=1) == is_stock) & (bounds > 0) & (is_stock or sign == FLOOR)
            if used.any():
                names = list(origin.index[used])
                yield Limit(label, "weight", names, rows[used], bounds[used], sign, is_stock, origin.to_numpy()[used])


def figures_for(series: "pd.Series[float] | None", tickers: list[str], need: str) -> Floats:
    values = (pd.Series(dtype=float) if series is None else series).reindex(tickers)
    if values.isna().any():
        raise DataError(
            f"{need} for every eligible stock, and there are none for {name_some(values.index[values.isna()])}."
        )
    return values.to_numpy(dtype=float)


def _sides(setting: str, name: str, limits: Range) -> Iterator[tuple[str, float, int]]:
    low, high = limits
    if low:
        yield f"{flag(setting)} {name}={percent(low)}:", low, FLOOR
    if high is not None and high < 1:
        yield f"{flag(setting)} {name}=:{percent(high)}", high, CEILING


def _on_every_stock(
    measure: Measure,
    tickers: list[str],
    general: list[tuple[str, float]],
    named: dict[str, Range],
    exempt: Collection[str],
) -> Iterator[Limit]:
    """`general` is the floor and then the ceiling, each with its label. A stock's own limit replaces that side."""
    own = [named.get(normalise_ticker(ticker), (None, None)) for ticker in tickers]
    for side, (sign, no_limit) in enumerate([(FLOOR, 0.0), (CEILING, 1.0)]):
        label, bound = general[side]
        others = [stock for stock, limits in enumerate(own) if limits[side] is None and tickers[stock] not in exempt]
        if bound != no_limit and others:
            names = [tickers[stock] for stock in others]
            yield Limit(label, measure, names, np.eye(len(tickers))[others], np.full(len(others), bound), sign, True)


def _on_named_stocks(
    measure: Measure, setting: str, tickers: list[str], universe: Sequence[str], named: dict[str, Range]
) -> Iterator[Limit]:
    eligible = [normalise_ticker(ticker) for ticker in tickers] if named else []
    for name, limits in named.items():
        if name not in (known := [*eligible, *universe]):
            raise DataError(f"{flag(setting)} names {name}, which is not among the stocks.{suggestion(name, known)}")
        # A stock that is not eligible gets an empty row: a ceiling on it holds, and a floor cannot.
        row = np.array([[float(ticker == name) for ticker in eligible]])
        for label, bound, sign in _sides(setting, name, limits):
            label += "" if name in eligible else f" ({name} is not eligible)"
            yield Limit(label, measure, [name], row, np.array([bound]), sign, on_each_stock=name in eligible)


def _on_groups(
    measure: Measure, setting: str, tickers: list[str], groups: Mapping[str, str], named: dict[str, Range]
) -> Iterator[Limit]:
    spelling = {group.casefold(): group for group in groups.values()}
    if named and (loose := [ticker for ticker in tickers if ticker not in groups]):
        raise DataError(
            f"{flag(setting)} needs a --universe with a group for every stock; {name_some(loose)} has none."
        )
    for name in named.keys() - {"*"}:
        if name.casefold() not in spelling:
            raise DataError(f"{flag(setting)} names {name}, but the groups are {name_some(spelling.values())}.")
    by_group = {groups[ticker]: named["*"] for ticker in tickers} if "*" in named else {}
    by_group |= {spelling[name.casefold()]: limits for name, limits in named.items() if name != "*"}
    for group, limits in by_group.items():
        row = np.array([[float(groups[ticker] == group) for ticker in tickers]])
        for label, bound, sign in _sides(setting, group, limits):
            yield Limit(label, measure, [group], row, np.array([bound]), sign)
