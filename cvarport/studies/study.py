"""What every study takes and gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import pandas as pd

import cvarport
from cvarport.errors import DataError
from cvarport.market.prices import Prices
from cvarport.market.tickers import name_some, normalise_ticker
from cvarport.settings import Settings


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """`tables` are the results by name; `prices`, `settings` and `inputs` are all that is needed to repeat them."""

    command: ClassVar[str]
    tables: dict[str, pd.DataFrame]
    prices: Prices
    settings: Settings
    inputs: dict[str, pd.Series] = field(default_factory=dict, kw_only=True)

    def _repr_html_(self) -> str:
        # Jupyter asks the object itself, so this one call reaches forward to the reports, through the public API.
        return str(cvarport.summary(self, html=True))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} with tables {', '.join(self.tables)}>"


def as_prices(prices: Prices | pd.DataFrame, volumes: pd.DataFrame | None) -> Prices:
    if not isinstance(prices, Prices):
        return Prices.from_frames(prices, volumes)
    if volumes is not None:
        raise DataError("Pass volumes with a DataFrame of prices; a Prices object carries its own.")
    return prices


def labelled_inputs(**figures: pd.Series | Mapping[str, float] | None) -> dict[str, pd.Series]:
    """The caller's numbers for each stock, under our spelling of the tickers and named for their column in a file."""
    inputs = {}
    for name, given in figures.items():
        if given is not None:
            series = pd.to_numeric(pd.Series(given), errors="coerce").astype(float).rename(normalise_ticker)
            if (bad := series.index[~np.isfinite(series) | series.index.duplicated()]).size:
                raise DataError(f"The {name} must have exactly one number for each of {name_some(bad)}.")
            inputs[name] = series.rename_axis("ticker").rename(name)
    return inputs
