"""Limits on the book's beta to a driver."""

import numpy as np

from cvarport.errors import DataError
from cvarport.mandates.fund import Fund
from cvarport.mandates.limit import Level, Limit, Measured
from cvarport.mandates.settings import Limits, Range
from cvarport.mandates.stock_limits import Named, most_headroom
from cvarport.mandates.terms import Row, Side, Terms
from cvarport.numerics.arrays import Floats
from cvarport.settings import flag


class DriverBeta(Named):
    """A floor or ceiling on the book's beta to one driver, as found with all the drivers together."""

    setting = "driver_betas"
    measure = "beta"

    @classmethod
    def stated(cls, value: dict[str, Range], settings: Limits, fund: Fund) -> list[Limit]:
        return [
            cls(bound, side, name, most_headroom=most_headroom(ends))
            for name, ends in value.items()
            for bound, side in zip(ends, (Side.LEAST, Side.MOST), strict=True)
            if bound is not None
        ]

    def _betas(self, fund: Fund) -> Floats:
        betas = fund.betas_to(self.name)
        if np.isnan(betas).any():
            raise DataError(f"{self} cannot be checked, as the drivers have too few days in common with the stocks.")
        return betas

    def terms(self, fund: Fund) -> Terms:
        return Terms(weight_rows=(Row(f"beta to {self.name}", self._betas(fund), self.bound, self.side),))

    def levels(self, held: Measured) -> list[Level]:
        beta = float(held.weights @ self._betas(held.fund))
        return [Level(self, f"beta to {self.name}", beta, self.bound, self.side)]

    def __str__(self) -> str:
        ends = f":{self.bound:.4g}" if self.side == Side.MOST else f"{self.bound:.4g}:"
        return f"{flag(self.setting)} {self.name}={ends}"
