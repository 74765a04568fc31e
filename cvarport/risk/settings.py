"""How CVaR is measured."""

from typing import Literal, Self

from pydantic import Field

from cvarport.settings import Fraction, Settings


class RiskSettings(Settings):
    """The risk measure"""

    risk: Literal["fitted", "gaussian", "student-t"] = Field(
        default="fitted", description="the shape of the loss tail; fitted takes it from the portfolio's own residuals"
    )
    confidence: Fraction = Field(
        default=0.95, ge=0.8, le=0.999, description="CVaR is the mean loss beyond this quantile"
    )
    horizon: int = Field(default=1, ge=1, le=126, description="trading days over which the loss is measured")

    def for_one_day(self) -> Self:
        return self.model_copy(update={"horizon": 1})
