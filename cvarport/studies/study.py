"""What every study takes and gives."""

from dataclasses import dataclass

import pandas as pd

from cvarport.errors import DataError
from cvarport.market.prices import Prices
from cvarport.settings import Settings


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """`tables` are the results by name; `prices` and `settings` are all that is needed to repeat them."""

    tables: dict[str, pd.DataFrame]
    prices: Prices
    settings: Settings

    def __repr__(self) -> str:
        return f"<{type(self).__name__} with tables {', '.join(self.tables)}>"


def as_prices(prices: Prices | pd.DataFrame, volumes: pd.DataFrame | None) -> Prices:
    if not isinstance(prices, Prices):
        return Prices.from_frames(prices, volumes)
    if volumes is not None:
        raise DataError("Pass volumes with a DataFrame of prices; a Prices object carries its own.")
    return prices
