"""Each study's settings: those of its stages, and a few of its own."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from cvarport.allocation.registry import CURE, MAX_RETURN, MIN_ACTIVE_CVAR, MIN_CVAR, OBJECTIVES, SearchMethod
from cvarport.dependence.choices import known_model, spelling
from cvarport.dependence.settings import DependenceSettings
from cvarport.errors import DataError
from cvarport.graphs.settings import METHODS, SLOW_METHODS, GraphSettings, Method
from cvarport.mandates.settings import Limits, Number, limit
from cvarport.margins.settings import FilterSettings, MarginSettings
from cvarport.market.settings import CleaningSettings
from cvarport.market.tickers import is_series, normalise_ticker
from cvarport.risk.settings import RiskSettings
from cvarport.settings import Fraction, Settings, read_words
from cvarport.studies.book_settings import BookSettings, FundLimits, Tickers, Trades, ViewsByName

# The model that leads unless another is named.
PAPERS_CHOICE = "t_copula_margins"
# What stands in the results where a model's name would.
BASELINE = "baseline"
ALL_MODELS = "all"
# What stands in the results where a portfolio's name would, for a strategy that is not ours.
STRATEGY = "strategy"
NAMED_STRATEGIES = {
    "hrp": "Hierarchical risk parity",
    "herc": "Hierarchical equal risk",
    "nco": "Nested clusters",
    "cdar": "Least conditional drawdown",
    "max_drawdown": "Least worst drawdown",
    "ew_variance": "Least recent variance",
}
# The results use these, so a caller's model or strategy may not.
RESERVED_NAMES = (BASELINE, ALL_MODELS, "equal_weight", "inverse_volatility", "historical_min_cvar", "benchmark")


class ExecutionSettings(Settings):
    """Running"""

    seed: int = Field(default=0, ge=0, lt=2**31, description="for the search, and the simulated shocks and scenarios")
    jobs: int | None = Field(
        default=None,
        ge=1,
        le=1024,
        description="threads to use; the tables are the same (unset: one for each core)",
    )


class ModelSettings(
    ExecutionSettings, FundLimits, Limits, RiskSettings, DependenceSettings, MarginSettings, CleaningSettings
):
    """Which stocks and model lead"""

    top: int | None = Field(default=None, ge=2, description="use only this many eligible stocks: the most traded")
    headline: str | None = Field(
        default=None,
        description=f"the model whose portfolio leads the results (unset: {PAPERS_CHOICE}, or else the first)",
    )

    @field_validator("headline", "trade_model", mode="before", check_fields=False)
    @classmethod
    def _one_of_the_models(cls, value: Any, info: ValidationInfo) -> Any:
        if value is None or "models" not in info.data:
            return None
        for choice in info.data["models"]:
            if spelling(str(choice)) == spelling(str(value)) or getattr(choice, "model", None) is value:
                return str(choice)
        known_model(str(value))
        raise ValueError("it must be one of --models")

    @property
    def preferred_model(self) -> str:
        """The model that leads the results, if it can be fitted."""
        if self.headline:
            return self.headline
        return PAPERS_CHOICE if PAPERS_CHOICE in self.models else self.model_names[0]

    def headline_among(self, usable: list[str]) -> str | None:
        """The preferred model, or if it is not usable, the first that is."""
        return self.preferred_model if self.preferred_model in usable else next(iter(usable), None)

    @model_validator(mode="after")
    def _check_own_names(self) -> Self:
        for name in self.own_models:
            if spelling(name) in RESERVED_NAMES:
                raise ValueError(f"The results use the name {name} for something else. Give your model another")
        return self


def _read_portfolio(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("give a name; pass your own as objectives={name: objective}, and then name it here")
    is_ours = spelling(value) in (*OBJECTIVES, MIN_ACTIVE_CVAR, MAX_RETURN)
    return spelling(value) if is_ours else value


def _read_strategies(value: Any) -> tuple[str, ...]:
    names = tuple(map(spelling, read_words(value)))
    for name in names:
        if name not in NAMED_STRATEGIES:
            raise ValueError(f"there is no strategy called {name}; choose from {', '.join(NAMED_STRATEGIES)}")
    return names


class AimSettings(Settings):
    """What to aim for"""

    portfolio: Annotated[str, BeforeValidator(_read_portfolio)] = Field(
        default=MIN_CVAR,
        description="which leads and is traded to: min_cvar, min_concentration, min_active_cvar or max_return",
    )
    cash_rate: Number = Field(
        default=0.0, ge=-0.1, le=0.5, description="what cash earns a year, beside --expected-returns"
    )
    search: SearchMethod = Field(
        default="hybrid",
        description="hybrid polishes what differential evolution finds; evolution, the paper's, does not",
    )
    hedge: Tickers = Field(
        default=(), description="indices to sell futures on, such as XJO: with --max-cvar, in place of holding cash"
    )
    strategies: Annotated[tuple[str, ...], BeforeValidator(_read_strategies)] = Field(
        default=(), description=f"skfolio's portfolios to set beside ours: any of {', '.join(NAMED_STRATEGIES)}"
    )
    headroom: Fraction = Field(
        default=0.1, lt=1, description="orders aim inside each limit that can drift, by this share of its bound"
    )


class OrderSettings(Settings):
    """Orders"""

    min_brokerage: float = Field(default=0.0, ge=0, description="least brokerage on an order, in dollars")
    min_order: float = Field(default=0.0, ge=0, description="least order in dollars, unless it closes a position")
    max_order_adv: Number | None = limit(
        "order_rules:MaxOrderAdv", gt=0, description="largest order, over the stock's average daily turnover"
    )
    cash_buffer: Number = Field(
        default=0.0, ge=0, description="cash to leave: dollars, or a share of the value such as 2%"
    )

    @property
    def least_brokerage(self) -> float:
        return self.min_brokerage

    def invested_share(self, value: float | None) -> float:
        """The share of the value that ``--cash-buffer`` leaves to invest. A buffer of 1 or more is in dollars."""
        if self.cash_buffer < 1:
            return 1 - self.cash_buffer
        if not value or not self.cash_buffer < value:
            raise DataError("--cash-buffer in dollars needs a larger book: --holdings, --cash or --portfolio-value.")
        return 1 - self.cash_buffer / value


class DecisionSettings(OrderSettings, AimSettings, ModelSettings):
    """All that choosing a portfolio takes"""

    @property
    def hedges(self) -> tuple[str, ...]:
        return self.hedge

    @property
    def titles(self) -> dict[str, str]:
        return super().titles | {name: NAMED_STRATEGIES[name] for name in self.strategies}


class MeasureSettings(BookSettings, ModelSettings):
    """All that measuring a book takes"""


class CompareSettings(DecisionSettings, MeasureSettings):
    """The comparison, and today's orders"""

    cure: bool = Field(
        default=False, description="place only the cheapest orders that bring the book inside its limits"
    )
    buy_only: bool = limit("order_rules:BuyOnly", default=False, description="place no sales")
    no_trade: Tickers = limit("order_rules:NoTrade", default=(), description="stocks to neither buy nor sell")
    view: ViewsByName = Field(
        default={},
        description="what a driver, group, stock or difference will return in a year, such as GC=F=-20% or FMG-BHP=3%",
    )
    view_confidence: Fraction = Field(
        default=0.5, gt=0, description="how far a view moves its subject from the prior's return; 1 is all the way"
    )
    resamples: int = Field(
        default=100, ge=0, le=10_000, description="how many resamples of the days give the weights' ranges; 0 for none"
    )
    frontier: bool = Field(default=False, description="also find the headline model's least CVaR at each cap")
    trade_model: str | None = Field(default=None, description="the model to trade to (unset: the headline)")

    @property
    def every_driver(self) -> list[str]:
        """A view on one of Yahoo's series makes it a driver."""
        viewed = [normalise_ticker(part) for word in self.view for part in word.split("-")]
        series = [ticker for ticker in viewed if is_series(ticker) and ticker != self.index]
        return list(dict.fromkeys([*super().every_driver, *series]))

    @classmethod
    def of_the_target(cls) -> list[str]:
        """The settings that decide a target without a book, once its date and its series are given."""
        of_data = {"end", "benchmark", "drivers", "futures"}
        of_orders = {"headroom", "min_order", "max_order_adv", "max_turnover"}
        of_costs = {"cost_bps", "min_brokerage", "impact", "cost_weight"}
        others = {*of_data, *of_orders, *of_costs, "jobs", "strategies"}
        return [*(name for name in DecisionSettings.model_fields if name not in others), "view", "view_confidence"]

    @property
    def uses_returns(self) -> bool:
        """Whether the portfolio that is decided on depends on expected returns."""
        return not self.cure and (self.portfolio == MAX_RETURN or self.min_return is not None)

    @property
    def leading(self) -> str:
        """The portfolio that leads the results, and is traded to."""
        return CURE if self.cure else self.portfolio


class AssessSettings(MeasureSettings):
    """Trades to try"""

    what_if: Trades = Field(
        default={}, description="trades to try against cash, such as WGX=+2%, BHP=-1000 or XJO=-20%"
    )

    @property
    def tried_tickers(self) -> list[str]:
        return list(self.what_if)


def _read_window(value: Any) -> Any:
    if value != "expanding" and not str(value).isdigit():
        raise ValueError("give a number of days, or expanding")
    return value


def _read_rebalance(value: Any) -> Any:
    word = str(value).strip().lower()
    if word in ("monthly", "quarterly"):
        return word
    if not (word.isdigit() and int(word) >= 1):
        raise ValueError("give a number of days, at least 1, or monthly or quarterly")
    return int(word)


class BacktestSettings(DecisionSettings):
    """The backtest"""

    window: Annotated[int | Literal["expanding"], BeforeValidator(_read_window)] = Field(
        default=1000, description="trading days that each refit sees, or expanding for all earlier days"
    )
    warm_up: int = Field(default=500, description="trading days before the first refit of an expanding window")
    rebalance: Annotated[int | Literal["monthly", "quarterly"], BeforeValidator(_read_rebalance)] = Field(
        default=21, description="trading days between refits; or monthly or quarterly, for the last day of each"
    )
    review: int = Field(default=5, ge=1, description="trading days between reviews of the cash, with --max-cvar")
    scheduler: str | None = Field(default=None, description="address of a Dask scheduler to run the refits on")

    @model_validator(mode="after")
    def _check_window(self) -> Self:
        if self.window == "expanding":
            name, days = "--warm-up", self.warm_up
        else:
            name, days = "--window", self.window
        if days < self.min_returns:
            raise ValueError(f"{name} {days} is shorter than the {self.min_returns} returns that a stock needs")
        return self


class NetworkSettings(ExecutionSettings, GraphSettings, FilterSettings, CleaningSettings):
    """The network"""

    method: Method = Field(default="desparsified", description="the estimator whose links are reported and drawn")
    other_methods: Annotated[tuple[Method, ...], BeforeValidator(read_words)] = Field(
        default=tuple(method for method in METHODS if method not in SLOW_METHODS),
        description="estimators to compare it with: any that --method takes",
    )


class ScreenSettings(CleaningSettings):
    """The screen"""

    top: int = Field(default=20, ge=1, description="how many stocks to select")
    rank_by: Literal["kurtosis", "turnover"] = Field(
        default="kurtosis", description="what the highest ranks have most of"
    )
    min_turnover: float = Field(default=0.0, ge=0, description="least value traded on an average day of the last 250")
    autocorrelation_level: Fraction = Field(
        default=0.05, description="fail a stock whose residuals' Ljung-Box p-value is below this; 0 turns it off"
    )

    @property
    def ranked_column(self) -> str:
        """The column of the screen's table that ``--rank-by`` names."""
        return "kurtosis" if self.rank_by == "kurtosis" else "traded_value"
