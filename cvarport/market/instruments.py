"""What can be held or modelled."""

from typing import Literal, NamedTuple

NO_GROUP = "No group"
# The days over which a stock's average turnover is taken.
ADV_DAYS = 60


class Instrument(NamedTuple):
    """A ticker, and what limits and orders need to know of it.

    Attributes
    ----------
    kind : a ``series``, such as an index or a commodity, is modelled and never held.
    exclusion : why a stock is not eligible, and so cannot be traded. Empty if it is.
    daily_turnover : the dollars traded on an average day; NaN without volumes.
    """

    ticker: str
    kind: Literal["stock", "series"] = "stock"
    group: str = NO_GROUP
    exclusion: str = ""
    daily_turnover: float = float("nan")

    @property
    def is_tradable(self) -> bool:
        return self.kind == "stock" and not self.exclusion
