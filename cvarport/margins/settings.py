"""How each stock is filtered, and which of its forecasts the optimiser gets."""

from typing import Literal

from pydantic import Field

from cvarport.settings import Settings


class MarginSettings(Settings):
    """Each stock's volatility and mean"""

    volatility: Literal["blend", "garch", "sample", "equal"] = Field(
        default="blend", description="blend is half GARCH variance and half that of the last 250 returns"
    )
    mean: Literal["zero", "sample", "arma"] = Field(default="zero", description="the expected return in the CVaR")
    transform: Literal["ranks", "t"] = Field(
        default="ranks", description="how residuals become copula data: their ranks, or the fitted t's CDF"
    )
    min_nu: float = Field(default=4.0, ge=2.05, le=100, description="least degrees of freedom of the GARCH innovations")
