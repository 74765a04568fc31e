"""What limits refer to: the stocks, the book that is held, the forecast and the fund's size."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import NamedTuple, Self, cast

import numpy as np
import pandas as pd

from cvarport.books.book import Book
from cvarport.errors import DataError
from cvarport.market.instruments import Instrument, of_kind
from cvarport.market.tickers import name_some
from cvarport.numerics.arrays import Floats, Ints, Mask
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.risk.forecast import Forecast
from cvarport.risk.model import Risk
from cvarport.risk.options import leverages_of

# Whole shares may raise more than is needed, by up to this many of the dearest. The count is a judgement.
ODD_SHARES = 2


class TrackedBenchmark(NamedTuple):
    """What tracking error and active weights are measured against.

    Its `weights` and the annual `covariance` run over `tickers`, among which the fund's own are at `places`.
    """

    tickers: list[str]
    weights: Floats
    covariance: Floats
    places: Ints


@dataclass(frozen=True, eq=False)
class Fund:
    """The portfolio that limits apply to, with all that they need to know of it. Weights run over `instruments`.

    A caller's own risk model comes with no `forecast`, and a study of weights alone with no `book`. What needs a part
    that the fund lacks raises a `DataError` that names it.

    Attributes
    ----------
    book : what is held now, of the same instruments.
    value : in dollars, if anything gives it.
    expected_returns : annual fractions, by ticker.
    universe : the group of every stock that a limit may name, eligible or not.
    flow : money that has come in, or that forced sales have freed, as a share of the value. Below zero it is going
        out. Investing it, or raising it, is not turnover.
    own_yardstick, own_benchmark : in place of the forecast's, as for a caller's own risk.
    """

    instruments: tuple[Instrument, ...]
    forecast: Forecast | None = None
    book: Book | None = None
    value: float | None = None
    expected_returns: "pd.Series[float] | None" = None
    universe: Mapping[str, str] = field(default_factory=dict)
    flow: float = 0.0
    own_yardstick: Risk | None = None
    own_benchmark: TrackedBenchmark | None = None

    @classmethod
    def of_tickers(cls, tickers: Iterable[str]) -> Self:
        """A fund of which only the tickers are known."""
        return cls(tuple(map(Instrument, tickers)))

    @cached_property
    def tickers(self) -> list[str]:
        return [one.ticker for one in self.instruments]

    @cached_property
    def is_tradable(self) -> Mask:
        return np.array([one.is_tradable for one in self.instruments])

    @cached_property
    def is_stock(self) -> Mask:
        return of_kind(self.instruments, "stock")

    @cached_property
    def is_eligible(self) -> Mask:
        """The stocks that can be traded."""
        return self.is_stock & self.is_tradable

    @cached_property
    def is_hedge(self) -> Mask:
        """What can be traded and is not a stock: the futures named as hedges."""
        return self.is_tradable & ~self.is_stock

    @cached_property
    def funding(self) -> Floats:
        """The cash that a weight of one takes: all of it, but none for a future."""
        return 1.0 - of_kind(self.instruments, "future")

    @cached_property
    def is_derivative(self) -> Mask:
        return of_kind(self.instruments, "future", "option")

    @cached_property
    def leverages(self) -> Floats:
        """Each instrument's exposure for a weight of one, which differs from one only for an option."""
        return leverages_of(self.instruments)

    @cached_property
    def in_gross(self) -> Mask:
        """The instruments that count towards gross exposure: all but foreign cash."""
        return ~of_kind(self.instruments, "cash")

    def invested(self, weights: Floats) -> float:
        """The share of the value that these weights leave out of cash."""
        return float(weights @ self.funding)

    def holdings(self, weights: Floats) -> int:
        """How many stocks these weights hold."""
        return int(np.count_nonzero(weights[self.is_stock]))

    @property
    def value_or_one(self) -> float:
        """The value, or one dollar if nothing gives it, so that amounts are then weights."""
        return self.value or 1.0

    @property
    def held_book(self) -> Book:
        """The `book`, for work that cannot be done without one, such as orders."""
        if self.book is None:
            raise DataError("This needs a book: give holdings or cash.")
        return self.book

    @cached_property
    def current(self) -> Floats:
        """The book's weights, or zeros if there is no book."""
        return np.zeros(len(self.instruments)) if self.book is None else self.book.weights

    @cached_property
    def yardstick(self) -> ClosedFormRisk:
        """The measure of risk that is the same for all models, over the fund's instruments.

        Orders, and all else that needs it to be a closed form, come only with a forecast.
        """
        if self.own_yardstick:
            return cast(ClosedFormRisk, self.own_yardstick)
        if self.forecast is None:
            raise DataError("These limits need a yardstick, and the fund has neither a forecast nor one of its own.")
        return self.forecast.yardstick_of(self.tickers)

    @cached_property
    def benchmark(self) -> TrackedBenchmark:
        forecast = self.forecast
        if forecast is None or forecast.benchmark is None:
            if self.own_benchmark is None:
                raise DataError("A limit on tracking error or active weights needs a benchmark.")
            return self.own_benchmark
        return TrackedBenchmark(
            forecast.tickers, forecast.benchmark, forecast.annual_covariance, forecast.places(self.tickers)
        )

    @property
    def benchmark_weights(self) -> tuple[Floats, Ints]:
        """The benchmark's weights and the fund's places among them, without the work for its covariance."""
        if self.forecast is None or self.forecast.benchmark is None:
            return self.benchmark.weights, self.benchmark.places
        return self.forecast.benchmark, self.forecast.places(self.tickers)

    def betas_to(self, driver: str) -> Floats:
        """Each instrument's beta to one driver, or NaN where there are too few days to find it."""
        if self.forecast is None or self.forecast.exposures is None:
            raise DataError(f"A limit on the beta to {driver} needs that driver's prices.")
        exposures = self.forecast.exposures
        return np.asarray(exposures.betas[self.forecast.places(self.tickers), exposures.drivers.index(driver)])

    def to_trade(self) -> Self:
        """The fund with only the stocks that a target can hold, and the book in whole shares."""
        chosen = self.is_tradable | (self.current != 0)
        instruments = tuple(compress(self.instruments, chosen))
        if self.book is None:
            return replace(self, instruments=instruments)
        book = self.book.among(chosen).at_prices()
        flow = self.flow * self.book.value / book.value
        return replace(self, instruments=instruments, book=book, value=book.value, flow=flow)

    def holding(self, weights: Floats, flow: float = 0.0) -> Self:
        """The fund as it would be if its book had these weights."""
        return replace(self, book=self.book_of(weights), flow=flow)

    def book_of(self, weights: Floats) -> Book:
        """A book of these weights at the fund's value, with the other lines of the book that is held."""
        others = self.book.others if self.book else ()
        return Book.of_weights(self.instruments, weights, self.value_or_one, others)

    @property
    def investable(self) -> float:
        """The share of the value that is in stocks or cash."""
        return self.book.in_stocks_and_cash if self.book else 1.0

    def flow_in(self, net_purchases: float) -> float:
        """How much of these, or of these net sales if below zero, the flow accounts for."""
        return abs(float(np.clip(net_purchases, min(self.flow, 0.0), max(self.flow, 0.0))))

    def with_costs_of_withdrawal(self, costs: float, most_turnover: float) -> Self:
        """The fund with a withdrawal widened to all that the sales must raise.

        Sales must also pay their own `costs`, in whole shares. What the turnover has no room for joins the flow.
        """
        if self.flow >= 0 or self.book is None:
            return self
        prices = np.nan_to_num(self.book.prices[self.is_eligible & (self.current > 0)])
        odd_shares = ODD_SHARES * prices.max(initial=0.0) / self.book.value
        return replace(self, flow=self.flow - max(costs + odd_shares - 2 * most_turnover, 0.0))

    @cached_property
    def turnovers(self) -> Floats:
        """Each instrument's average value traded in dollars a day, or NaN."""
        return np.array([one.daily_turnover for one in self.instruments])

    @property
    def has_volumes(self) -> bool:
        return not np.isnan(self.turnovers).all()

    def daily_turnovers(self, option: str) -> Floats:
        """The `turnovers` for a limit, or an error that names its `option` if an eligible stock has none.

        A stock that cannot be traded and has no volumes cannot be sold. What is not a stock is never held back.
        """
        of_stocks = self._known(np.where(self.is_stock, self.turnovers, 0.0), f"{option} needs volumes")
        return np.where(self.is_stock, of_stocks, np.inf)

    def annual_returns(self, option: str) -> Floats:
        """Each instrument's expected return, or an error that names the `option` if a tradable one has none.

        A holding that cannot be traded earns nothing, unless a figure is given for it.
        """
        given = pd.Series(dtype=float) if self.expected_returns is None else self.expected_returns
        return self._known(given.reindex(self.tickers).to_numpy(dtype=float), f"{option} needs --expected-returns")

    @property
    def has_annual_returns(self) -> bool:
        """Whether every instrument that can be traded has an expected return."""
        if self.expected_returns is None:
            return False
        return bool(self.expected_returns.reindex(self.tickers)[self.is_tradable].notna().all())

    def _known(self, figures: Floats, need: str) -> Floats:
        """The figures with zero for NaN, which only an instrument that cannot be traded may have."""
        missing = list(compress(self.tickers, np.isnan(figures) & self.is_tradable))
        if missing:
            raise DataError(f"{need} for every eligible stock, and there are none for {name_some(missing)}.")
        return np.nan_to_num(figures)
