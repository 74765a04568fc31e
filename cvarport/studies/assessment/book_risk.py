"""Any book's figures, limits and stresses. ``risk`` and ``run`` have no other way to a verdict."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from cvarport.books.book import Book
from cvarport.books.liquidity import Sellable, sellable
from cvarport.dependence.model import Dependence
from cvarport.mandates.fund import Fund
from cvarport.mandates.limit import Level, LevelKey, Limit
from cvarport.mandates.mandate import Mandate, cost_of
from cvarport.numerics.arrays import Floats
from cvarport.risk.exposures import Exposure
from cvarport.risk.forecast import Forecast
from cvarport.studies.assessment.history import PastVolatility, Standing, year_before
from cvarport.studies.assessment.periods import PastPeriods, PeriodLoss, Replay
from cvarport.studies.assessment.shocks import ShockLoss, Shocks
from cvarport.studies.settings import MeasureSettings

Key = TypeVar("Key")


class Relative(NamedTuple):
    """A book's risk against the benchmark. The tracking error is annual."""

    beta: float
    tracking_error: float
    active_cvar: float
    active_contributions: Floats


class Story(NamedTuple):
    """Where a level stands beside an earlier study's. A breach is active if trades made it, and passive if not."""

    state: Literal["ok", "new", "continuing", "cured", "unchecked"]
    since: pd.Timestamp | None = None
    cause: str = ""
    is_worse_by_trades: bool = False
    has_limit_moved: bool = False


@dataclass(frozen=True, eq=False)
class BookRisk:
    """One book's risk, levels and stresses.

    Arrays run over the forecast's instruments. Losses are on the yardstick, as shares of the whole value.

    `value` is NaN for a portfolio of no given size. The `unchecked` limits depend on lines that are not measured.
    """

    book: Book
    value: float
    weights: Floats
    var: float
    cvar: float
    marginal_cvar: Floats
    relative: Relative | None
    levels: list[Level]
    standing: Standing
    shocks: list[ShockLoss]
    worst_periods: list[PeriodLoss]
    replays: list[Replay]
    liquidity: list[Sellable]
    exposure: Exposure | None
    unchecked: frozenset[Limit] = frozenset()
    stories: Mapping[LevelKey, Story] = field(default_factory=dict)

    @property
    def checked_levels(self) -> list[Level]:
        return [level for level in self.levels if level.limit not in self.unchecked]

    def story_of(self, level: Level) -> Story:
        """Whether the level is a new, continuing or cured breach, or none."""
        if level.limit in self.unchecked:
            return Story("unchecked")
        if level.key in self.stories:
            return self.stories[level.key]
        return Story("new") if level.is_breached else Story("ok")

    @property
    def contributions(self) -> Floats:
        """Each instrument's part of the CVaR. Adding zero turns -0.0 into 0.0."""
        return self.weights * self.marginal_cvar + 0.0

    @property
    def risk_shares(self) -> Floats:
        """Each instrument's share of the CVaR, or zeros if there is no CVaR."""
        return self.contributions / (self.cvar or np.inf) + 0.0

    @property
    def breaches(self) -> list[Level]:
        """The levels that break a limit that the user set."""
        return [level for level in self.checked_levels if level.is_breached and not level.limit.is_default]


class Assessor:
    """What all the books of one study are measured with. The default shock is to the largest of the `lead` book."""

    def __init__(self, forecast: Forecast, settings: MeasureSettings, lead: Book) -> None:
        self.forecast = forecast
        everything = Fund(forecast.instruments, forecast)
        self.turnovers, self.cost = everything.turnovers, cost_of(settings, everything)
        self.allows_unmeasured = settings.allow_unmeasured
        self.shocks = Shocks(forecast, settings, self.weights_of(lead))
        self.periods = PastPeriods(forecast, settings.periods)
        self.past_year = PastVolatility(forecast, year_before(forecast.date))

    def weights_of(self, book: Book) -> Floats:
        """The book's weights over all the forecast's instruments."""
        return self.forecast.spread(book.tickers, book.weights)

    def assess(
        self, books: Mapping[Key, Book], mandate: Mandate, dependence: Dependence | None, model: str | None = None
    ) -> dict[Key, BookRisk]:
        """Measure, check and stress each book.

        The limits are the `mandate`'s, on the yardstick, and the `dependence` carries the shocks.

        With no dependence there are no stresses at all.

        For books that are held, and not chosen from all the stocks, name its `model`: see `Shocks.losses`.
        """
        weights = [self.weights_of(book) for book in books.values()]
        assessed = {
            key: self._book_risk(book, of_book, mandate)
            for (key, book), of_book in zip(books.items(), weights, strict=True)
        }
        if dependence is None:
            return assessed
        shocks = self.shocks.losses(weights, dependence, model)
        return {key: self._stressed(book, losses) for (key, book), losses in zip(assessed.items(), shocks, strict=True)}

    def _stressed(self, book: BookRisk, shocks: list[ShockLoss]) -> BookRisk:
        worst, replays = self.periods.worst(book.weights), self.periods.replayed(book.weights)
        return replace(book, shocks=shocks, worst_periods=worst, replays=replays)

    def benchmark(self, value: float, mandate: Mandate, dependence: Dependence | None) -> BookRisk | None:
        """The same figures for as much money in the benchmark, which has no limits."""
        if self.forecast.benchmark is None:
            return None
        book = Book.of_weights(self.forecast.instruments, self.forecast.benchmark, value)
        return self.assess({None: book}, replace(mandate, limits=()), dependence)[None]

    def _book_risk(self, book: Book, weights: Floats, mandate: Mandate) -> BookRisk:
        yardstick = self.forecast.yardstick
        cvar, marginal = yardstick.cvar_and_gradient(weights)
        levels = mandate.levels(weights[self.forecast.places(mandate.tickers)], mandate.fund.yardstick, book.value)
        levels += [level for limit in mandate.limits for level in limit.levels_of_others(book)]
        value, liquidity = np.nan, []
        if mandate.fund.value:
            value = book.value
            liquidity = sellable(weights * value, value, self.turnovers, self.cost)
        exposure = None
        if self.forecast.exposures and weights.any():
            exposure = self.forecast.exposures.of(weights)
        return BookRisk(
            book=book,
            value=value,
            weights=weights,
            var=yardstick.value_at_risk(weights),
            cvar=cvar,
            marginal_cvar=marginal,
            relative=self._relative(weights),
            levels=levels,
            standing=self.past_year.standing(weights),
            shocks=[],
            worst_periods=[],
            replays=[],
            liquidity=liquidity,
            exposure=exposure,
            unchecked=self.unchecked(book, mandate),
        )

    def unchecked(self, book: Book, mandate: Mandate) -> frozenset[Limit]:
        """The limits that the book's unmeasured lines leave in doubt.

        Without every line's value, no weight is known either.
        """
        if self.allows_unmeasured or not book.unmeasured:
            return frozenset()
        is_valued = not any(np.isnan(line.value) for line in book.others)
        on_holdings = (limit for limit in mandate.limits if not (limit.is_default or limit.is_order_rule))
        return frozenset(limit for limit in on_holdings if limit.needs_every_line or not is_valued)

    def _relative(self, weights: Floats) -> Relative | None:
        forecast = self.forecast
        if forecast.benchmark is None:
            return None
        contributions = forecast.yardstick.contributions(weights - forecast.benchmark) + 0.0
        beta = forecast.beta(weights, forecast.benchmark)
        return Relative(beta, forecast.tracking_error(weights, forecast.benchmark), contributions.sum(), contributions)
