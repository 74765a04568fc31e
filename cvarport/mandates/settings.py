"""The mandate as the user states it."""

from collections.abc import Callable
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from cvarport.market.tickers import normalise_ticker
from cvarport.settings import Fraction, Settings, flag, named_values, read_fraction, read_percentage

# The default share of the orders' cost that is added to the CVaR minimised. More trades less, and leaves more risk.
# The figure is a judgement. "Risk against cost" in docs/method/results.md compares it with zero.
COST_WEIGHT = 0.25
# The least and the most. None leaves that end open.
Range = tuple[float | None, float | None]


def _read_ranges(
    value: Any, same_as: Callable[[str], str], read: Callable[[Any], float] = read_fraction
) -> dict[str, Range]:
    """``NAME=LOW:HIGH`` words, or a table from names to ``LOW:HIGH`` or ``[LOW, HIGH]``. A lone number is HIGH."""
    ranges = {}
    for name, limits in named_values(value, same_as).items():
        ends = list(limits) if isinstance(limits, list | tuple) else str(limits).split(":")
        if not name or len(ends) not in (1, 2) or all(end in ("", None) for end in ends):
            raise ValueError("write NAME=LOW:HIGH, NAME=:HIGH or NAME=LOW:, such as BHP=2%:10%")
        if len(ends) == 1:
            ends = [None, *ends]
        low, high = ends
        ranges[name] = (_read_end(low, read), _read_end(high, read))
    return ranges


def _read_end(end: Any, read: Callable[[Any], float]) -> float | None:
    return None if end in ("", None) else read(end)


def _read_stock_ranges(value: Any) -> dict[str, Range]:
    return {normalise_ticker(name): limits for name, limits in _read_ranges(value, normalise_ticker).items()}


def _read_beta_ranges(value: Any) -> dict[str, Range]:
    ranges = _read_ranges(value, normalise_ticker, lambda end: float(read_percentage(end)))
    return {normalise_ticker(name): limits for name, limits in ranges.items()}


BetaRanges = Annotated[dict[str, Range], BeforeValidator(_read_beta_ranges)]
StockRanges = Annotated[dict[str, Range], BeforeValidator(_read_stock_ranges)]
GroupRanges = Annotated[dict[str, Range], BeforeValidator(lambda value: _read_ranges(value, str.casefold))]
Number = Annotated[float, BeforeValidator(read_percentage)]


def limit(kind: str, default: Any = None, **options: Any) -> Any:
    """A setting that, unless it has its default, asks for limits of the class ``module:Class`` in this folder."""
    return Field(default, json_schema_extra={"limit": f"cvarport.mandates.{kind}"}, **options)


class Limits(Settings):
    """Limits"""

    max_risk_share: Fraction | None = limit(
        "stock_limits:MaxRiskShare",
        gt=0,
        description="most of the CVaR that one stock may carry; 1 turns it off "
        "(unset: 1.5 over the most stocks that may be held)",
    )
    nearest_feasible: bool = Field(
        default=False, description="if the risk-share limits cannot be met, get as near as possible"
    )
    max_weight: Fraction = limit("stock_limits:MaxWeight", default=1.0, gt=0, description="most weight in one stock")
    min_weight: Fraction = limit("stock_limits:MinWeight", default=0.0, description="least weight in every stock")
    min_risk_share: Fraction = limit(
        "stock_limits:MinRiskShare", default=0.0, description="least of the CVaR that every stock must carry"
    )
    max_holdings: int | None = limit("holding_limits:MaxHoldings", ge=1, description="most stocks to hold")
    min_position: Fraction = limit(
        "holding_limits:MinPosition", default=0.0, description="least weight in a stock that is held at all"
    )
    stock_weights: StockRanges = limit(
        "stock_limits:StockWeight",
        default={},
        description="weights of named stocks, in place of the general limits: BHP=2%:10%, BHP=:10% or BHP=2%:",
    )
    stock_risk_shares: StockRanges = limit(
        "stock_limits:StockRiskShare",
        default={},
        description="risk shares of named stocks, in place of the general limits",
    )
    group_weights: GroupRanges = limit(
        "stock_limits:GroupWeight",
        default={},
        description="weights of named groups, such as Gold=:30%; * means every other group",
    )
    group_risk_shares: GroupRanges = limit(
        "stock_limits:GroupRiskShare", default={}, description="risk shares of named groups; * means every other group"
    )
    max_short: Fraction | None = limit(
        "short_limits:MaxShort", description="largest short in one stock, which allows shorts (unset: long only)"
    )
    max_gross: Number | None = limit(
        "short_limits:MaxGross", gt=0, le=10, description="most in longs plus shorts, with futures, such as 160%"
    )
    borrow_bps: float = Field(default=50.0, ge=0, le=10_000, description="what a short costs a year, in basis points")
    max_turnover: Fraction | None = limit(
        "order_rules:MaxTurnover", description="most to trade: half of buys plus sells, over the value; --cash is extra"
    )
    cost_bps: float = Field(default=10.0, ge=0, le=1000, description="brokerage, in basis points of the value traded")
    impact: float = Field(
        default=0.7,
        ge=0,
        le=10,
        description="an order also costs this x daily volatility x sqrt(order / daily turnover) of its value",
    )
    cost_weight: float = Field(
        default=COST_WEIGHT, ge=0, description="with a book, how much of the orders' cost to add to the CVaR minimised"
    )
    max_cvar: Fraction | None = limit(
        "fund_limits:MaxCvar", gt=0, description="most CVaR, as a share of the value; cash meets it"
    )
    max_tracking_error: Fraction | None = limit(
        "fund_limits:MaxTrackingError", gt=0, description="most tracking error, a year"
    )
    max_active_weight: Fraction | None = limit(
        "fund_limits:MaxActiveWeight", description="most that a stock's weight may differ from the benchmark's"
    )
    max_adv: Number | None = limit(
        "holding_limits:MaxAdv", gt=0, description="largest position, over the stock's average daily turnover"
    )
    portfolio_value: float | None = Field(
        default=None, gt=0, description="dollars invested, if the holdings are weights or there are none"
    )
    min_return: Number | None = limit(
        "fund_limits:MinReturn", ge=-1, le=1, description="least annual return, on --expected-returns"
    )

    @model_validator(mode="after")
    def _check_negative_ranges(self) -> Self:
        for setting in ("stock_weights", "stock_risk_shares", "group_weights", "group_risk_shares"):
            for name, ends in getattr(self, setting).items():
                if min(end or 0 for end in ends) < 0 and not self.max_short:
                    raise ValueError(f"{flag(setting)}: the limits of {name} cannot be negative without --max-short")
        return self

    @property
    def needs_a_book(self) -> bool:
        """Whether the user asked for something that has no meaning without one."""
        return self.max_turnover is not None or self.cost_weight not in (0, COST_WEIGHT)

    @property
    def least_brokerage(self) -> float:
        """The least brokerage on an order, in dollars. Only a command that places orders has any."""
        return 0.0

    @classmethod
    def limit_classes(cls) -> dict[str, str]:
        """The ``module:Class`` of each kind of limit, by the name of its setting."""
        extras = {name: field.json_schema_extra for name, field in cls.model_fields.items()}
        return {name: str(extra["limit"]) for name, extra in extras.items() if isinstance(extra, dict)}
