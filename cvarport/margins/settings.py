"""How each stock is filtered, and which of its forecasts the optimiser gets."""

from typing import Literal

from pydantic import Field

from cvarport.settings import Settings


class FilterSettings(Settings):
    """Each stock's volatility and mean"""

    volatility: Literal["blend", "garch", "sample", "equal"] = Field(
        default="blend", description="blend is half GARCH variance and half that of the last 250 returns"
    )
    mean: Literal["zero", "sample", "arma"] = Field(default="zero", description="the expected return in the CVaR")
    transform: Literal["ranks", "t"] = Field(
        default="ranks", description="how residuals become copula data: their ranks, or the fitted t's CDF"
    )
    min_nu: float = Field(default=4.0, ge=2.05, le=100, description="least degrees of freedom of the GARCH innovations")

    @property
    def uses_garch(self) -> bool:
        """Whether the volatility forecast comes from the filter. A sample one does not move at all."""
        return self.volatility in ("blend", "garch")

    def as_static(self) -> "MarginSettings":
        """For the studies that describe the past, and forecast nothing."""
        return MarginSettings(forecast="static", **{name: getattr(self, name) for name in FilterSettings.model_fields})


class MarginSettings(FilterSettings):
    """How the forecast follows the market"""

    forecast: Literal["moving", "static"] = Field(
        default="moving",
        description="moving scales volatility by recent moves and weights recent days more; static, the paper's, "
        "does neither",
    )
    half_life: int | None = Field(
        default=None,
        ge=20,
        description="days in which a day's extra weight in the dependence halves "
        "(unset: 120, or twice the stocks if that is more)",
    )
