"""Limits on the weight or the risk share of every stock, of a named one, or of a group."""

from dataclasses import dataclass, field
from itertools import compress
from typing import Any, ClassVar

import numpy as np

from cvarport.books.book import Book
from cvarport.errors import DataError
from cvarport.mandates.fund import Fund
from cvarport.mandates.limit import Level, Limit, Measure, Measured
from cvarport.mandates.settings import Limits, Range
from cvarport.mandates.terms import Row, Side, Terms
from cvarport.market.instruments import NO_GROUP
from cvarport.market.tickers import name_some, normalise_ticker
from cvarport.numerics.arrays import Floats, Mask
from cvarport.settings import flag, percent, suggestion


def _on_each(measure: Measure, side: Side, chosen: Mask, bound: float) -> Terms:
    """Terms that bound the weight or risk share of each of the `chosen` stocks."""
    bounds = np.where(chosen, bound, side * np.inf)
    if measure == "weight":
        return Terms(most_weight=bounds) if side == Side.MOST else Terms(least_weight=bounds)
    return Terms(most_share=bounds) if side == Side.MOST else Terms(least_share=bounds)


def _on_sum(measure: Measure, row: Row) -> Terms:
    """Terms that bound one sum of weights or risk shares."""
    return Terms(weight_rows=(row,)) if measure == "weight" else Terms(share_rows=(row,))


def _sides(limits: Range, may_short: bool) -> list[tuple[float, Side]]:
    """The ends of a range that limit anything. A floor of zero or a ceiling of one does so only with shorts."""
    low, high = limits
    sides = []
    if low or (low == 0 and may_short):
        sides.append((low, Side.LEAST))
    if high is not None and (high < 1 or may_short):
        sides.append((high, Side.MOST))
    return sides


def most_headroom(limits: Range) -> float:
    """The headroom, as a share of each end of a range, at which the aims of its two ends meet."""
    low, high = limits
    if not (low and high):
        return 1.0
    return max((high - low) / (abs(high) + abs(low)), 0.0)


@dataclass(frozen=True)
class EveryStock(Limit):
    """One floor or ceiling for all the stocks. Those `excepted` have their own limit on this side."""

    side: ClassVar[Side]

    excepted: frozenset[str] = frozenset()

    @classmethod
    def stated(cls, value: Any, settings: Limits, fund: Fund) -> list[Limit]:
        if cls.side == Side.MOST and value >= 1:
            return []
        named = settings.stock_weights if cls.measure == "weight" else settings.stock_risk_shares
        end = 1 if cls.side == Side.MOST else 0
        on_this_side = {name: ends[end] for name, ends in named.items()}
        if not on_this_side:
            return [cls(value)]
        excepted = [ticker for ticker in fund.tickers if on_this_side.get(normalise_ticker(ticker)) is not None]
        return [cls(value, frozenset(excepted))]

    @property
    def is_floor(self) -> bool:
        return self.side == Side.LEAST

    def covers(self, fund: Fund) -> Mask:
        """The stocks that it bounds. A floor, or a default of ours, covers only those that can be traded."""
        others: Mask = fund.is_stock & np.array([ticker not in self.excepted for ticker in fund.tickers])
        if self.side == Side.LEAST or self.is_default:
            return others & fund.is_tradable
        return others

    def terms(self, fund: Fund) -> Terms:
        return _on_each(self.measure, self.side, self.covers(fund), self.bound)

    def levels(self, held: Measured) -> list[Level]:
        return self.of_stocks(held.fund, self.covers(held.fund), held.figures(self.measure), self.bound, self.side)


class MaxWeight(EveryStock):
    """A ceiling on each stock's weight. It also covers a book's foreign stocks that are not instruments."""

    setting = "max_weight"
    side = Side.MOST

    def levels_of_others(self, book: Book) -> list[Level]:
        stocks = [line for line in book.others if line.kind == "foreign" and line.value > 0]
        return [Level(self, line.name, line.value / book.value, self.bound, self.side) for line in stocks]


class MinWeight(EveryStock):
    """A floor on the weight of each stock that can be traded, so that all of them are held."""

    setting = "min_weight"
    side = Side.LEAST


class MaxRiskShare(EveryStock):
    """A ceiling on the share of the CVaR that each stock carries."""

    setting = "max_risk_share"
    measure = "risk_share"
    side = Side.MOST


class DefaultCap(MaxRiskShare):
    """The cap on risk shares where the user sets none.

    Beside a derivative it is a share of the stocks' own risk, as theirs sum to over one where it hedges them.
    """

    is_default = True
    drifts = False

    def terms(self, fund: Fund) -> Terms:
        if not fund.is_derivative.any():
            return super().terms(fund)
        # The stocks' shares sum to one less the derivatives'.
        rows = np.eye(len(fund.instruments)) + self.bound * fund.is_derivative
        capped = np.flatnonzero(self.covers(fund))
        caps = (Row(fund.tickers[stock], rows[stock], self.bound, Side.MOST, is_of_one_stock=True) for stock in capped)
        return Terms(share_rows=tuple(caps))

    def levels(self, held: Measured) -> list[Level]:
        is_derivative = held.fund.is_derivative
        of_stocks = 1.0
        if is_derivative.any() and held.weights.any():
            of_stocks = float(held.risk_shares @ ~is_derivative)
        shares = held.risk_shares / of_stocks if of_stocks else 0 * held.risk_shares
        return self.of_stocks(held.fund, self.covers(held.fund), shares, self.bound, self.side)

    @property
    def as_typed(self) -> str:
        return super().__str__()

    def __str__(self) -> str:
        return f"{self.as_typed} (the default)"


class MinRiskShare(EveryStock):
    """A floor on the share of the CVaR that each stock that can be traded carries."""

    setting = "min_risk_share"
    measure = "risk_share"
    side = Side.LEAST


@dataclass(frozen=True)
class Named(Limit):
    """One side of the range of one stock or group. With `most_headroom`, the aims of its two sides meet."""

    side: Side
    name: str
    most_headroom: float = field(default=1.0, kw_only=True, compare=False)

    def headroom_of(self, asked: float) -> float:
        return min(asked, self.most_headroom)

    @property
    def is_floor(self) -> bool:
        return self.side == Side.LEAST

    def __str__(self) -> str:
        ends = f":{percent(self.bound)}" if self.side == Side.MOST else f"{percent(self.bound)}:"
        return f"{flag(self.setting)} {self.name}={ends}"


@dataclass(frozen=True)
class OneStock(Named):
    """One side of a named stock's range.

    A ceiling on a stock that the fund cannot hold is met, and a floor cannot be.
    """

    is_eligible: bool = True

    @classmethod
    def stated(cls, value: dict[str, Range], settings: Limits, fund: Fund) -> list[Limit]:
        eligible = [normalise_ticker(one.ticker) for one in fund.instruments if one.is_tradable]
        known = [*map(normalise_ticker, fund.tickers), *fund.universe]
        for name in sorted(value.keys() - set(known)):
            raise DataError(
                f"{flag(cls.setting)} names {name}, which is not among the stocks.{suggestion(name, known)}"
            )
        return [
            cls(bound, side, name, name in eligible, most_headroom=most_headroom(ends))
            for name, ends in value.items()
            for bound, side in _sides(ends, bool(settings.max_short))
        ]

    def _is_named(self, fund: Fund) -> Mask:
        return np.array([normalise_ticker(ticker) == self.name for ticker in fund.tickers])

    def terms(self, fund: Fund) -> Terms:
        named = self._is_named(fund)
        if named.any():
            return _on_each(self.measure, self.side, named, self.bound)
        return _on_sum(self.measure, Row(self.name, np.zeros(named.size), self.bound, self.side))

    def levels(self, held: Measured) -> list[Level]:
        levels = self.of_stocks(held.fund, self._is_named(held.fund), held.figures(self.measure), self.bound, self.side)
        if not levels:
            return [Level(self, self.name, 0.0, self.bound, self.side)]
        return levels

    def __str__(self) -> str:
        return super().__str__() if self.is_eligible else f"{super().__str__()} ({self.name} is not eligible)"


class StockWeight(OneStock):
    """A floor or ceiling on a named stock's weight, in place of the general one."""

    setting = "stock_weights"


class StockRiskShare(OneStock):
    """A floor or ceiling on a named stock's share of the CVaR, in place of the general one."""

    setting = "stock_risk_shares"
    measure = "risk_share"


class Group(Named):
    """One side of the range of a group's total."""

    @property
    def needs_every_line(self) -> bool:
        return True

    @classmethod
    def stated(cls, value: dict[str, Range], settings: Limits, fund: Fund) -> list[Limit]:
        """A limit for each end of each group's range.

        ``*`` is every other group. Its floor covers only those with a stock that can be traded.
        """
        stocks = list(compress(fund.instruments, fund.is_stock))
        groups = [one.group for one in stocks]
        spelling = {group.casefold(): group for group in [*fund.universe.values(), *groups]}
        if spelling.keys() == {NO_GROUP.casefold()}:
            cls._require_groups(fund)
        ranges: dict[str, Range] = {}
        if "*" in value:
            low, high = value["*"]
            ranges = dict.fromkeys(groups, (None, high))
            ranges |= {one.group: (low, high) for one in stocks if one.is_tradable}
        for name, ends in value.items():
            if name.casefold() in spelling:
                ranges[spelling[name.casefold()]] = ends
            elif name != "*":
                raise DataError(f"{flag(cls.setting)} names {name}, but the groups are {name_some(spelling.values())}.")
        return [
            cls(bound, side, group, most_headroom=most_headroom(ends))
            for group, ends in ranges.items()
            for bound, side in _sides(ends, bool(settings.max_short))
        ]

    @classmethod
    def _require_groups(cls, fund: Fund) -> None:
        ungrouped = [one.ticker for one in fund.instruments if one.is_tradable and one.group == NO_GROUP]
        if ungrouped:
            raise DataError(
                f"{flag(cls.setting)} needs a group for every stock (from --universe); {name_some(ungrouped)} has none."
            )

    def terms(self, fund: Fund) -> Terms:
        # A search would otherwise buy its way round the limit.
        self._require_groups(fund)
        members: Floats = np.array([one.group == self.name for one in fund.instruments], dtype=float)
        return _on_sum(self.measure, Row(self.name, members, self.bound, self.side))

    def levels(self, held: Measured) -> list[Level]:
        figures = zip(held.fund.instruments, held.figures(self.measure), strict=True)
        total = float(sum(figure for one, figure in figures if one.group == self.name))
        return [Level(self, self.name, total, self.bound, self.side)]


class GroupWeight(Group):
    """A floor or ceiling on the sum of a group's weights."""

    setting = "group_weights"


class GroupRiskShare(Group):
    """A floor or ceiling on the share of the CVaR that a group's members carry together."""

    setting = "group_risk_shares"
    measure = "risk_share"
