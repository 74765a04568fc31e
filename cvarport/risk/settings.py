"""How CVaR is measured."""

from typing import Literal, Self

from pydantic import Field, model_validator

from cvarport.settings import Fraction, Settings

# With fewer, a simulated CVaR is mostly noise. The number is a judgement.
FEWEST_TAIL_SCENARIOS = 50
RiskKind = Literal["fitted", "gaussian", "student-t", "scenario"]


class RiskSettings(Settings):
    """The risk measure"""

    risk: RiskKind = Field(
        default="fitted", description="fitted takes the loss tail from the portfolio's residuals; scenario simulates it"
    )
    confidence: Fraction = Field(
        default=0.95, ge=0.8, le=0.999, description="CVaR is the mean loss beyond this quantile"
    )
    horizon: int = Field(default=1, ge=1, le=126, description="trading days over which the loss is measured")
    scenarios: int = Field(default=20_000, le=1_000_000, description="how many to simulate for --risk scenario")

    @model_validator(mode="after")
    def _check_scenarios(self) -> Self:
        needed = round(FEWEST_TAIL_SCENARIOS / (1 - self.confidence))
        if self.risk == "scenario" and self.scenarios < needed:
            raise ValueError(f"--scenarios must be at least {needed}, to put {FEWEST_TAIL_SCENARIOS} in the tail")
        return self

    def for_one_day(self) -> Self:
        return self.model_copy(update={"horizon": 1})
