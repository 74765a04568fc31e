"""The fitted model, widened to every series that a book or a question touches."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from cvarport.dependence.model import Dependence
from cvarport.margins.model import Margins
from cvarport.market.cleaning.clean import whole_history
from cvarport.market.findings import Finding
from cvarport.market.prices import Prices
from cvarport.market.returns import Returns
from cvarport.market.series import SydneySeries, sydney_series
from cvarport.numerics.arrays import Floats, Mask
from cvarport.numerics.correlation import gap_correlation
from cvarport.risk.build import yardstick
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.risk.links import driver_link, index_link, stand_in_link
from cvarport.risk.replays import FEWEST_PEERS, Past
from cvarport.risk.satellites import Link, Satellites, satellites_of
from cvarport.studies.settings import ModelSettings

# Little is known of two stand-ins, so what their peers do not explain is taken to be linked too.
STAND_IN_CORRELATION = 0.25
NO_GROUP = "No group"


@dataclass(frozen=True, eq=False)
class Coverage:
    """Arrays run over `names`: the eligible stocks, then the stand-ins, then the index and drivers of `series`.

    Attributes
    ----------
    stand_ins : why each has one, by ticker.
    benchmark : its weights, which for an index are all on itself.
    yardstick, one_day, of_eligible : the yardstick over the horizon, over a day, and without the satellites.
    history : the stocks' returns as far back as the prices go.
    """

    margins: Margins
    stand_ins: dict[str, str]
    series: dict[str, SydneySeries]
    satellites: Satellites
    benchmark: Floats | None
    yardstick: ClosedFormRisk
    one_day: ClosedFormRisk
    history: Returns
    groups: dict[str, str]
    of_eligible: ClosedFormRisk
    horizon: int

    @property
    def names(self) -> list[str]:
        return self.yardstick.tickers

    @property
    def stocks(self) -> list[str]:
        """Those that can be held."""
        return self.history.tickers

    @property
    def is_stand_in(self) -> Mask:
        return np.isin(self.names, list(self.stand_ins))

    @property
    def date(self) -> pd.Timestamp:
        return self.margins.returns.dates[-1]

    @property
    def findings(self) -> list[Finding]:
        return [finding for series in self.series.values() for finding in series.findings]

    @property
    def earlier_repairs(self) -> list[Finding]:
        """The returns from before the study's window that cleaning changed. Only replays use those."""
        first = self.margins.returns.dates[0]
        stocks = set(self.stocks)
        changed = [row for row in self.history.findings if row.action in ("return_dropped", "adjusted")]
        return [row for row in changed if row.date < first and row.ticker in stocks]

    @cached_property
    def past(self) -> Past:
        stocks = len(self.stocks)
        return Past(self.history, self.one_day.covariance[:stocks, :stocks], self.groups)

    def yardstick_of(self, count: int) -> ClosedFormRisk:
        """Over only the first so many names."""
        return self.satellites.first(count - len(self.margins.tickers)).closed_form(self.of_eligible, self.horizon)

    def weights(self, by_ticker: "pd.Series[float]") -> Floats:
        return by_ticker.reindex(self.names, fill_value=0.0).to_numpy()

    def covariance_under(self, dependence: Dependence) -> Floats:
        """One day's, on one model's own correlations."""
        volatility = self.margins.volatility.to_numpy()
        return self.satellites.covariance_with(dependence.correlation.to_numpy() * np.outer(volatility, volatility))


def cover(
    prices: Prices, margins: Margins, held: list[str], benchmark: "pd.Series[float] | None", settings: ModelSettings
) -> Coverage:
    """`held` are the tickers of any book, and `benchmark` the weights of one that is not an index."""
    wanted = [*held, *([] if benchmark is None else benchmark.index)]
    excluded = {row.ticker: row for row in margins.returns.findings if row.action == "excluded"}
    others = [ticker for ticker in dict.fromkeys(wanted) if ticker not in margins.tickers]
    stocks = [*margins.tickers, *others]
    date = margins.returns.dates[-1]
    history = whole_history(prices.without(settings.series), date, settings).widened(stocks)
    window = history.on_days(margins.returns.dates)
    plain = margins.with_default_filter()
    links = []
    for ticker in others:
        is_sound = ticker in excluded and excluded[ticker].code in ("outside", "less_traded")
        links.append(stand_in_link(plain, _peers(ticker, margins.tickers, prices), window.select([ticker]), is_sound))

    series = {
        name: sydney_series(prices, name, history, margins.returns, name != settings.index) for name in settings.series
    }
    series_links, noise = _series_links(plain, series, settings.index)
    correlation = np.eye(len(links) + len(series))
    correlation[: len(links), : len(links)] += STAND_IN_CORRELATION * (1 - np.eye(len(links)))
    correlation[len(links) :, len(links) :] = noise
    satellites = satellites_of([*others, *series], links + series_links, correlation, len(margins.tickers))

    own = yardstick(margins, settings)
    whole = satellites.closed_form(own, settings.horizon)
    one_day = whole if settings.horizon == 1 else satellites.closed_form(yardstick(margins, settings.for_one_day()), 1)
    reasons = {ticker: excluded[ticker].finding if ticker in excluded else "no prices" for ticker in others}
    groups = {ticker: prices.groups.get(ticker, NO_GROUP) for ticker in stocks} if prices.groups else {}
    coverage = Coverage(
        margins, reasons, series, satellites, None, whole, one_day, history, groups, own, settings.horizon
    )
    if settings.index:
        benchmark = pd.Series({settings.index: 1.0})
    return coverage if benchmark is None else replace(coverage, benchmark=coverage.weights(benchmark))


def _peers(ticker: str, eligible: list[str], prices: Prices) -> Mask:
    group = prices.groups.get(ticker)
    members = np.array([group is not None and prices.groups.get(other) == group for other in eligible])
    return members if members.sum() >= FEWEST_PEERS else np.ones(len(eligible), dtype=bool)


def _series_links(margins: Margins, series: dict[str, SydneySeries], index: str | None) -> tuple[list[Link], Floats]:
    """Each one's link, and the correlation of what the stocks leave unexplained."""
    stocks = np.nan_to_num(margins.returns.one_day.to_numpy())
    links = []
    rests = []
    for name, one in series.items():
        log = one.log.reindex(margins.returns.dates)
        links.append(index_link(margins, log) if name == index else driver_link(margins, log))
        rests.append(log.to_numpy() - stocks @ links[-1].betas)
    return links, gap_correlation(np.column_stack(rests), margins.day_weights) if rests else np.eye(0)
