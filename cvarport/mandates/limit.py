"""The base of every kind of limit, and where a portfolio stands against one."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from cvarport.books.book import Book
from cvarport.mandates.fund import Fund
from cvarport.mandates.settings import Limits
from cvarport.mandates.terms import TOLERANCE as TOLERANCE
from cvarport.mandates.terms import Side, Terms
from cvarport.numerics.arrays import Floats, Mask
from cvarport.risk.model import Risk
from cvarport.settings import flag, percent

# A level this near its aim binds. It is wider than the TOLERANCE, as a solver may stop just inside a bound.
BINDING = 1e-5
# A breach is measured against its bound, or against this if that is smaller, so that a bound of zero can be missed.
SMALLEST_BOUND = 0.01
# What a level is a figure of. A ``risk`` is the whole portfolio's, such as its CVaR.
Measure = Literal["weight", "risk_share", "count", "risk", "beta"]
LevelKey = tuple["Limit", str, Side]


@dataclass(frozen=True, eq=False)
class Measured:
    """Weights of a `fund`'s instruments, as shares of `value`, on the `risk` that its limits hold on."""

    fund: Fund
    risk: Risk
    weights: Floats
    value: float

    @cached_property
    def risk_shares(self) -> Floats:
        return self.risk.risk_shares(self.weights)

    def figures(self, measure: Measure) -> Floats:
        """Each instrument's risk share or weight, whichever a limit of this `measure` bounds."""
        return self.risk_shares if measure == "risk_share" else self.weights

    @property
    def costs(self) -> float:
        """What the orders cost, as a share of the value before them."""
        return 1 - self.value / self.fund.value_or_one

    @property
    def orders(self) -> Floats:
        """What is bought of each since the fund's book, as a share of the value before costs."""
        return self.weights * (self.value / self.fund.value_or_one) - self.fund.current


class Level(NamedTuple):
    """Where a portfolio stands against one bound.

    Attributes
    ----------
    stock : the subject's instrument, if it is one of the fund's.
    wanted_headroom : how far inside the bound the orders aim. It is below zero where they cannot meet the bound.
    """

    limit: "Limit"
    subject: str
    value: float
    bound: float
    side: Side
    stock: int | None = None
    wanted_headroom: float = 0.0

    @property
    def key(self) -> LevelKey:
        """What identifies the same level in another portfolio."""
        return self.limit, self.subject, self.side

    @property
    def aim(self) -> float:
        """The value that the orders aim for: the bound, moved inside by the wanted headroom."""
        return self.bound - self.side * self.wanted_headroom

    @property
    def misses_aim(self) -> bool:
        """Whether the value is past its aim. NaN misses it."""
        return not self.headroom >= self.wanted_headroom - TOLERANCE

    @property
    def headroom(self) -> float:
        """How far inside the bound the value is. A breach is below zero."""
        return self.side * (self.bound - self.value) + 0.0

    @property
    def relative_miss(self) -> float:
        """How far it is past its aim, as a share of its bound."""
        if not self.misses_aim:
            return 0.0
        return max(self.wanted_headroom - self.headroom, 0.0) / max(abs(self.bound), SMALLEST_BOUND)

    @property
    def is_breached(self) -> bool:
        """Whether the value is past its bound. NaN breaks everything."""
        return not self.headroom >= -TOLERANCE

    @property
    def binds(self) -> bool:
        """Whether the value is at its aim, or at its bound where that is the tighter."""
        return abs(self.headroom - max(self.wanted_headroom, 0.0)) < BINDING

    def __str__(self) -> str:
        if self.limit.measure == "count":
            return f"{self.limit}: {self.value:g} stocks are held"
        label = str(self.limit).removesuffix(":")
        if self.limit.measure == "beta":
            return f"{label}: the {self.subject} is {self.value:.3g}"
        return f"{label}: {self.subject} is at {percent(self.value)}, out by {100 * abs(self.headroom):.2g} points"


@dataclass(frozen=True)
class Limit(ABC):
    """One limit. Two are the same if their classes and fields are; the text is only for people.

    `terms` is what a search must keep to. `levels` works the same thing out again, by plain arithmetic and without
    the terms, and every portfolio must pass it.
    """

    setting: ClassVar[str]
    measure: ClassVar[Measure] = "weight"
    # A default of ours shapes a target, but is no rule that a book can break.
    is_default: ClassVar[bool] = False
    # Whether prices can carry a book past it. Orders then aim inside it.
    drifts: ClassVar[bool] = True
    # A rule for the orders themselves can always be kept, so it never gives way to another limit.
    is_order_rule: ClassVar[bool] = False
    # Whether it has a bound that the user can move.
    is_adjustable: ClassVar[bool] = True

    bound: float

    @classmethod
    def stated(cls, value: Any, settings: Limits, fund: Fund) -> list["Limit"]:
        """The limits that this value of the setting asks for."""
        return [cls(value)]

    @abstractmethod
    def terms(self, fund: Fund) -> Terms:
        """What a search must keep to."""

    @abstractmethod
    def levels(self, held: Measured) -> list[Level]:
        """Where these weights stand against the limit: one level for each stock, group or total that it bounds."""

    def levels_of_others(self, book: Book) -> list[Level]:
        """The levels of the book's lines that are not instruments. No order can change these."""
        return []

    @property
    def is_floor(self) -> bool:
        """Whether the bound is a least value."""
        return False

    @property
    def needs_every_line(self) -> bool:
        """Whether a line of known value, but of unknown risk and group, leaves its level in doubt."""
        return self.measure != "weight"

    def headroom_of(self, asked: float) -> float:
        """The share of the bound by which orders aim inside it."""
        return asked if self.drifts else 0.0

    def loosened(self, amount: float) -> Self:
        """The same limit with its bound eased by this `amount`."""
        bound = self.bound - amount if self.is_floor else self.bound + amount
        return replace(self, bound=bound)

    @property
    def as_typed(self) -> str:
        """The option that asks for it on the command line."""
        return str(self)

    def __str__(self) -> str:
        return f"{flag(self.setting)} {percent(self.bound)}"

    def of_stocks(self, fund: Fund, chosen: Mask, values: Floats, bounds: Floats | float, side: Side) -> list[Level]:
        """A level for each of the `chosen` stocks."""
        each = np.broadcast_to(bounds, values.shape)
        return [
            Level(self, fund.tickers[stock], float(values[stock]), float(each[stock]), side, stock)
            for stock in np.flatnonzero(chosen).tolist()
        ]


def worst_of_each(broken: Iterable[Level]) -> str:
    """One phrase for each limit, the furthest out first."""
    worst: dict[Limit, Level] = {}
    for level in sorted(broken, key=lambda level: level.headroom):
        worst.setdefault(level.limit, level)
    return "; ".join(map(str, worst.values()))
