"""Past returns for every instrument, with a modelled return for any that has no history then."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from cvarport.numerics.arrays import Floats, Mask
from cvarport.risk.forecast import Forecast
from cvarport.risk.linking import FEWEST_PEERS
from cvarport.risk.options import Options, log_moves

# From the close of the first day to that of the last. The mining index's peaks and troughs set the first two.
CRISES = {
    "2008 crisis": ("2008-05-19", "2008-11-20"),
    "2011 to 2015 mining bust": ("2011-04-11", "2015-12-14"),
    "February to March 2020": ("2020-02-21", "2020-03-23"),
    "June 2022": ("2022-05-31", "2022-06-30"),
}
# Two judgements. The prices may miss a period's first or last date by this long, for holidays.
LONGEST_HOLIDAY = pd.Timedelta(days=10)
# A stock's price stands for that date for this many trading days.
OLDEST_END_PRICE = 10


class ReplayedDays(NamedTuple):
    """Simple `returns`, (days, instruments), on the `dates` after the close of `start`; and which are `modelled`.

    An option's is that of today's option on that day alone, so these do not compound.
    """

    start: pd.Timestamp
    dates: pd.DatetimeIndex
    returns: Floats
    modelled: Mask


class Past:
    """The forecast's history, to replay on today's instruments. Arrays run over those instruments."""

    def __init__(self, forecast: Forecast) -> None:
        self.dates = forecast.history.dates
        series = {ticker: np.expm1(source.moves) for ticker, source in forecast.series.items()}
        sources = [instrument.follows for instrument in forecast.instruments]
        self._returns = forecast.history.simple.assign(**series)[sources].to_numpy()
        self._traded = forecast.history.price.reindex(columns=forecast.tickers).notna().to_numpy()
        self._is_stock = forecast.is_stock
        self._options, self._followed = forecast.links.options, forecast.followed
        self._covariance = forecast.next_day.yardstick.covariance
        self._group_of = pd.factorize(pd.Series([instrument.group for instrument in forecast.instruments]))[0]

    def since(self, start: pd.Timestamp) -> ReplayedDays:
        """The days after the close of `start`, or all of them if the history begins later."""
        first = int(self.dates.searchsorted(start, side="right")) - 1
        return self._days(max(first, 0), len(self.dates) - 1, np.zeros(self._is_stock.size, dtype=bool))

    def between(self, start: pd.Timestamp, end: pd.Timestamp) -> ReplayedDays | None:
        """The days of a period, or None if no stock's prices span it. A stock with no trade in it is modelled."""
        first, last = (self.dates.searchsorted([start, end], side="right") - 1).tolist()
        if first < 0 or first >= last:
            return None
        if max(start - self.dates[first], end - self.dates[last]) > LONGEST_HOLIDAY:
            return None
        at_ends = [self._traded[max(0, row - OLDEST_END_PRICE) : row + 1].any(axis=0) for row in (first, last)]
        if not np.all(at_ends, axis=0).any():
            return None
        has_traded = self._traded[first + 1 : last + 1].any(axis=0)
        return self._days(first, last, self._is_stock & ~has_traded)

    def _days(self, first: int, last: int, silent: Mask) -> ReplayedDays:
        """The days after row `first`, up to row `last`. The `silent` instruments are modelled throughout."""
        simple = self._returns[first + 1 : last + 1]
        known = ~np.isnan(simple) & ~silent
        log = np.log1p(np.where(known, simple, 0.0))
        # Runs of days share their pattern of what is known.
        changes = np.flatnonzero((known[1:] != known[:-1]).any(axis=1)) + 1
        for days, seen in zip(np.split(log, changes), np.split(known, changes), strict=True):
            if (seen & self._is_stock).any():
                self._fill(days, seen[0])
        returns = np.expm1(log)
        if options := self._options:
            returns[:, options.places] = options.on_each_day(self._of_underlyings(options, returns))
        return ReplayedDays(self.dates[first], self.dates[first + 1 : last + 1], returns, ~known)

    def growth(self, returns: Floats) -> Floats:
        """What a dollar of each becomes by each day of `returns`, (..., days, instruments), if it is left alone."""
        growth = np.cumprod(1 + returns, axis=-2)
        if options := self._options:
            growth[..., options.places] = 1 + options.held_through(self._of_underlyings(options, returns))
        return growth

    def losses_over(self, days: int, returns: Floats, weights: Floats) -> Floats:
        """The loss over each run of so many days. The weights are restored daily, but an option is held throughout."""
        options = self._options
        others = weights.copy()
        on_options = np.zeros(1)
        if options and days > 1:
            others[options.places] = 0.0
            runs = sliding_window_view(self._of_underlyings(options, returns), days, axis=0).swapaxes(1, 2)
            on_options = options.held_to_end(runs) @ weights[options.places]
        daily = log_moves(returns @ others)
        return np.asarray(-np.expm1(sliding_window_view(daily, days).sum(axis=1)) - on_options)

    def _of_underlyings(self, options: Options, returns: Floats) -> Floats:
        return returns[..., self._followed[options.places]]

    def _fill(self, log: Floats, known: Mask) -> None:
        """What has no history moves by its beta to the average of the stocks with it: its group's, if it has enough."""
        stocks = known & self._is_stock
        for group in np.unique(self._group_of[~known]):
            members = self._group_of == group
            peers = stocks & members
            if np.count_nonzero(peers) < FEWEST_PEERS:
                peers = stocks
            average = peers / peers.sum()
            with_average = self._covariance @ average
            modelled = members & ~known
            betas = with_average[modelled] / (average @ with_average)
            log[:, modelled] = np.outer(log @ average, betas)
