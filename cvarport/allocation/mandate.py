"""The limits, worked out for one list of stocks."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pandas as pd

from cvarport.allocation.settings import Limits, Range
from cvarport.arrays import Floats
from cvarport.errors import DataError
from cvarport.market.tickers import name_some, normalise_ticker
from cvarport.settings import flag, suggestion

DEFAULT_CAP_MULTIPLE = 1.5
Measure = Literal["weight", "risk_share"]


@dataclass(frozen=True, eq=False)
class Limit:
    """``rows @ measure`` is at most `bounds` if `sign` is 1, and at least `bounds` if it is −1. Each row has a name."""

    label: str
    measure: Measure
    names: list[str]
    rows: Floats
    bounds: Floats
    sign: int
    on_each_stock: bool = False


@dataclass(frozen=True, eq=False)
class Mandate:
    """Long-only and fully invested, within `limits`. `cap` is the general cap on a stock's risk share.

    `current` holds the weights now; `cost` is what trading the whole portfolio's value adds to the objective.
    """

    tickers: list[str]
    limits: tuple[Limit, ...] = ()
    cap: float = 1.0
    max_holdings: int | None = None
    min_position: float = 0.0
    current: Floats | None = None
    max_turnover: float | None = None
    cost: float = 0.0
    nearest_feasible: bool = False

    @property
    def selects_stocks(self) -> bool:
        return self.min_position > 0 or self.most_holdings < len(self.tickers)

    @property
    def most_holdings(self) -> int:
        return most_holdings(len(self.tickers), self.max_holdings, self.min_position)

    @property
    def counts_trades(self) -> bool:
        return self.current is not None and (self.max_turnover is not None or self.cost > 0)

    @cached_property
    def box(self) -> tuple[Floats, Floats]:
        """The least and most weight of each stock."""
        lower, upper = np.zeros(len(self.tickers)), np.ones(len(self.tickers))
        for limit in self.limits:
            if limit.measure == "weight" and limit.on_each_stock:
                side, tighten = (upper, np.minimum) if limit.sign > 0 else (lower, np.maximum)
                tighten.at(side, limit.rows.argmax(axis=1), limit.bounds)
        return lower, upper

    @cached_property
    def weight_rows(self) -> tuple[Floats, Floats]:
        """A and b of A w ≤ b, beyond the box."""
        return self._stack([limit for limit in self.limits if limit.measure == "weight" and not limit.on_each_stock])

    @cached_property
    def share_rows(self) -> tuple[Floats, Floats]:
        """G and h of G s ≤ h, for risk shares s."""
        return self._stack([limit for limit in self.limits if limit.measure == "risk_share"])

    def trading_from(self, weights: pd.Series, limits: Limits) -> Self:
        """With the turnover limit and costs of `limits` counted from these weights. Any shortfall from one is cash."""
        current = weights.reindex(self.tickers, fill_value=0.0).to_numpy()
        cost = limits.cost_weight * limits.cost_bps / 10_000
        return replace(self, current=current, max_turnover=limits.max_turnover, cost=cost)

    def without_share_limits(self) -> Self:
        return replace(self, limits=tuple(limit for limit in self.limits if limit.measure == "weight"), cap=1.0)

    def _stack(self, limits: list[Limit]) -> tuple[Floats, Floats]:
        rows = np.vstack([np.empty((0, len(self.tickers))), *(limit.sign * limit.rows for limit in limits)])
        return rows, np.concatenate([[], *(limit.sign * limit.bounds for limit in limits)])


def most_holdings(stocks: int, max_holdings: int | None, min_position: float) -> int:
    return min(stocks, max_holdings or stocks, math.floor(1 / min_position + 1e-9) if min_position else stocks)


def percent(fraction: float) -> str:
    return f"{100 * fraction:.4g}%"


def build_mandate(
    tickers: Sequence[str],
    limits: Limits | None = None,
    *,
    universe: Sequence[str] = (),
    groups: Mapping[str, str] | None = None,
    days_traded: pd.Series | None = None,
    expected_returns: pd.Series | None = None,
) -> Mandate:
    """Work the limits out for `tickers`, the eligible part of `universe`. Each series is matched by ticker.

    `days_traded` is each stock's average daily turnover over the portfolio's value, and
    `expected_returns` the annual figures that ``min_return`` refers to.
    """
    limits, tickers = limits or Limits(), list(tickers)
    held = most_holdings(len(tickers), limits.max_holdings, limits.min_position)
    cap = limits.max_risk_share or min(1.0, DEFAULT_CAP_MULTIPLE / held)
    cap_label = f"--max-risk-share {percent(cap)}" + ("" if limits.max_risk_share else " (the default)")
    weights = (f"--min-weight {percent(limits.min_weight)}", f"--max-weight {percent(limits.max_weight)}")
    shares = (f"--min-risk-share {percent(limits.min_risk_share)}", cap_label)
    known = [*tickers, *universe]
    found = [
        *_on_stocks("weight", tickers, known, (limits.min_weight, limits.max_weight), weights, limits.stock_weights),
        *_on_stocks("risk_share", tickers, known, (limits.min_risk_share, cap), shares, limits.stock_risk_shares),
        *_on_groups("weight", tickers, groups or {}, limits.group_weights),
        *_on_groups("risk_share", tickers, groups or {}, limits.group_risk_shares),
    ]
    if limits.max_adv is not None:
        bounds = limits.max_adv * _figures(days_traded, tickers, "--max-adv needs volumes")
        found.append(Limit(f"--max-adv {limits.max_adv:g}", "weight", tickers, np.eye(len(tickers)), bounds, 1, True))
    if limits.min_return is not None:
        row = _figures(expected_returns, tickers, "--min-return needs --expected-returns")[None, :]
        label = f"--min-return {percent(limits.min_return)}"
        found.append(Limit(label, "weight", ["expected return"], row, np.array([limits.min_return]), -1))
    return Mandate(
        tickers,
        tuple(found),
        cap,
        limits.max_holdings,
        limits.min_position,
        nearest_feasible=limits.nearest_feasible,
    )


def _figures(series: pd.Series | None, tickers: list[str], need: str) -> Floats:
    values = (pd.Series(dtype=float) if series is None else series).reindex(tickers)
    if values.isna().any():
        raise DataError(
            f"{need} for every eligible stock, and there are none for {name_some(values.index[values.isna()])}."
        )
    return values.to_numpy(dtype=float)


def _sides(setting: str, name: str, limits: Range) -> Iterator[tuple[str, float, int]]:
    low, high = limits
    if low:
        yield f"{flag(setting)} {name}={percent(low)}:", low, -1
    if high is not None and high < 1:
        yield f"{flag(setting)} {name}=:{percent(high)}", high, 1


def _on_stocks(
    measure: Measure,
    tickers: list[str],
    known: list[str],
    general: tuple[float, float],
    labels: tuple[str, str],
    named: dict[str, Range],
) -> Iterator[Limit]:
    setting = f"stock_{measure}s"
    named = {normalise_ticker(name): limits for name, limits in named.items()}
    names = np.array(tickers, dtype=object)
    for side, sign in enumerate((-1, 1)):
        others = np.array([named.get(ticker, (None, None))[side] is None for ticker in tickers])
        if general[side] != side and others.any():
            bounds = np.full(others.sum(), general[side])
            yield Limit(labels[side], measure, list(names[others]), np.eye(len(tickers))[others], bounds, sign, True)
    for name, limits in named.items():
        if name not in known:
            raise DataError(f"{flag(setting)} names {name}, which is not among the stocks.{suggestion(name, known)}")
        for label, bound, sign in _sides(setting, name, limits):
            # A stock that is not eligible gets an empty row: a ceiling on it holds, and a floor cannot.
            label += "" if name in tickers else f" ({name} is not eligible)"
            yield Limit(
                label, measure, [name], (names == name)[None, :] * 1.0, np.array([bound]), sign, name in tickers
            )


def _on_groups(
    measure: Measure, tickers: list[str], groups: Mapping[str, str], named: dict[str, Range]
) -> Iterator[Limit]:
    setting = f"group_{measure}s"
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
