"""Limits on the whole fund: its CVaR, its expected return, and how far it strays from the benchmark."""

import math

import numpy as np

from cvarport.mandates.fund import Fund
from cvarport.mandates.limit import Level, Limit, Measured
from cvarport.mandates.terms import Row, Side, Terms, Tracking
from cvarport.settings import flag


class MaxCvar(Limit):
    """A ceiling on the CVaR, on the yardstick. Where the limits hold on a model's own risk, it holds on that too."""

    setting = "max_cvar"
    measure = "risk"

    def terms(self, fund: Fund) -> Terms:
        return Terms(most_cvar=self.bound)

    def levels(self, held: Measured) -> list[Level]:
        cvar = max(held.risk.cvar(held.weights), held.fund.yardstick.cvar(held.weights))
        return [Level(self, "CVaR", cvar, self.bound, Side.MOST)]


class MinReturn(Limit):
    """A floor on the expected annual return."""

    setting = "min_return"

    @property
    def is_floor(self) -> bool:
        return True

    @property
    def needs_every_line(self) -> bool:
        return True

    def terms(self, fund: Fund) -> Terms:
        returns = fund.annual_returns(flag(self.setting))
        return Terms(weight_rows=(Row("expected return", returns, self.bound, Side.LEAST),))

    def levels(self, held: Measured) -> list[Level]:
        expected = float(held.weights @ held.fund.annual_returns(flag(self.setting)))
        return [Level(self, "expected return", expected, self.bound, Side.LEAST)]


class MaxTrackingError(Limit):
    """A ceiling on the annual tracking error."""

    setting = "max_tracking_error"
    measure = "risk"

    def terms(self, fund: Fund) -> Terms:
        _, benchmark, annual, places = fund.benchmark
        with_benchmark = annual @ benchmark
        of_benchmark = float(benchmark @ with_benchmark)
        return Terms(
            tracking=Tracking(annual[np.ix_(places, places)], with_benchmark[places], of_benchmark, self.bound)
        )

    def levels(self, held: Measured) -> list[Level]:
        _, benchmark, annual, places = held.fund.benchmark
        active = np.bincount(places, held.weights, benchmark.size) - benchmark
        error = math.sqrt(max(float(active @ annual @ active), 0.0))
        return [Level(self, "tracking error", error, self.bound, Side.MOST)]


class MaxActiveWeight(Limit):
    """How far each stock's weight may be from the benchmark's.

    A large member of the benchmark that the fund cannot hold breaks it.
    """

    setting = "max_active_weight"

    def terms(self, fund: Fund) -> Terms:
        in_benchmark = fund.benchmark.weights[fund.benchmark.places]
        rows = [
            Row(ticker, 0 * in_benchmark, weight - self.bound, Side.LEAST)
            for ticker, weight in self._absent(fund).items()
        ]
        most_active = np.where(fund.is_stock, self.bound, np.inf)
        return Terms(
            least_weight=in_benchmark - most_active, most_weight=in_benchmark + most_active, weight_rows=tuple(rows)
        )

    def levels(self, held: Measured) -> list[Level]:
        fund = held.fund
        in_benchmark = fund.benchmark.weights[fund.benchmark.places]
        active = held.weights - in_benchmark
        can_pass_floor = fund.is_stock & ((in_benchmark > self.bound) | (held.weights < 0))
        return [
            *self.of_stocks(fund, fund.is_stock, active, self.bound, Side.MOST),
            *self.of_stocks(fund, can_pass_floor, active, -self.bound, Side.LEAST),
            *(Level(self, ticker, -weight, -self.bound, Side.LEAST) for ticker, weight in self._absent(fund).items()),
        ]

    def _absent(self, fund: Fund) -> dict[str, float]:
        """The weights of the members that are above the bound and are not among the fund's instruments."""
        members = zip(fund.benchmark.tickers, fund.benchmark.weights.tolist(), strict=True)
        return {ticker: weight for ticker, weight in members if weight > self.bound and ticker not in fund.tickers}


class FullyInvested(Limit):
    """The weights, but for futures, sum to the bound. It is part of every search, and so has no terms."""

    def terms(self, fund: Fund) -> Terms:
        return Terms()

    def levels(self, held: Measured) -> list[Level]:
        total = held.fund.invested(held.weights)
        side = Side.LEAST if total < self.bound else Side.MOST
        return [Level(self, "the total weight", total, self.bound, side)]

    def __str__(self) -> str:
        return "fully invested"
