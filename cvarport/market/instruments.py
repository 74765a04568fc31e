"""What can be held or modelled."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np

from cvarport.market.currencies import CURRENCIES
from cvarport.market.options import PricedOption
from cvarport.numerics.arrays import Mask

NO_GROUP = "No group"
FUTURES = "Futures"
OPTIONS = "Options"
FOREIGN_CASH = "Foreign cash"
# The days over which a stock's average turnover is taken: about a quarter, by judgement.
ADV_DAYS = 60


class Instrument(NamedTuple):
    """A ticker, and what limits and orders need to know of it.

    Attributes
    ----------
    kind : a ``series``, such as an index or a commodity, is modelled and never held. ``cash`` is foreign cash.
    exclusion : why it cannot be traded. Empty if it can.
    daily_turnover : the dollars traded on an average day; NaN without volumes.
    currency, rate : its own, if that is not the study's, and what one unit of that is worth today.
    multiplier, underlying : a future's or an option's dollars a point, and the series or stock that it is on.
    """

    ticker: str
    kind: Literal["stock", "future", "option", "cash", "series"] = "stock"
    group: str = NO_GROUP
    exclusion: str = ""
    daily_turnover: float = float("nan")
    currency: str = ""
    rate: float = 1.0
    multiplier: float = 1.0
    underlying: str = ""
    option: PricedOption | None = None

    @property
    def option_price(self) -> float:
        """The price of one option contract, in the study's currency. NaN if it is no option."""
        return self.option.price * self.multiplier * self.rate if self.option else float("nan")

    @property
    def is_tradable(self) -> bool:
        return self.kind != "series" and not self.exclusion

    @property
    def follows(self) -> str:
        """The ticker whose returns it has or, for an option, is revalued on."""
        return self.underlying or self.ticker


def of_kind(instruments: Iterable[Instrument], *kinds: str) -> Mask:
    """Which of the instruments are of any of these kinds."""
    return np.array([instrument.kind in kinds for instrument in instruments], dtype=bool)


def cash_ticker(currency: str) -> str:
    """The ticker of cash in a foreign currency, such as ``USD CASH``."""
    return f"{currency} CASH"


def currency_of_cash(ticker: str) -> str:
    """The currency of a `cash_ticker`. Empty for any other ticker."""
    return ticker[:3] if ticker == cash_ticker(ticker[:3]) and ticker[:3] in CURRENCIES else ""
