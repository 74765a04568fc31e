"""Where a command departs from its settings' own descriptions. The help, workbook and recipe all read this."""

from typing import NamedTuple

from cvarport.dependence.settings import DependenceSettings
from cvarport.graphs.settings import GraphSettings
from cvarport.mandates.settings import Limits
from cvarport.margins.settings import FilterSettings
from cvarport.market.settings import CleaningSettings, ForecastFile, HoldingsFile, SourceSettings
from cvarport.risk.settings import RiskSettings
from cvarport.settings import Settings
from cvarport.studies.book_settings import BookSettings, FundLimits
from cvarport.studies.history.settings import HistorySettings
from cvarport.studies.settings import (
    PAPERS_CHOICE,
    AimSettings,
    BacktestSettings,
    CompareSettings,
    ModelSettings,
    NetworkSettings,
    OrderSettings,
    ScreenSettings,
)


class Guide(NamedTuple):
    """How a command's options are explained.

    Attributes
    ----------
    examples : the first needs no files and no network.
    leading : the options that open the help.
    topics : the groups of options that come next. Any others follow.
    meanings : descriptions in place of the fields' own.
    unused : accepted, so that recipes can be shared, but with no effect.
    """

    examples: tuple[str, ...]
    leading: tuple[str, ...]
    topics: tuple[type[Settings], ...]
    meanings: dict[str, str]
    unused: tuple[str, ...] = ()

    def describe(self, settings: type[Settings]) -> dict[str, str]:
        """The meaning of each setting that has an effect."""
        return {
            name: self.meanings.get(name, field.description or "")
            for name, field in settings.model_fields.items()
            if name not in self.unused
        }


_STOCKS = ("universe", "tickers", "prices", "volumes")
_OUTPUT = ("out", "full")
_MANDATE = (Limits, FundLimits, ForecastFile)
_DATA = (SourceSettings, CleaningSettings)
_MODELS = (ModelSettings, DependenceSettings)

RUN = Guide(
    examples=(
        "--universe demo --max-risk-share 10%",
        "--universe asx_mining --holdings book.csv --max-turnover 20%",
    ),
    leading=(*_STOCKS, "holdings", "cash", "max_weight", "group_weights", "max_risk_share", "max_turnover", *_OUTPUT),
    topics=(
        CompareSettings,
        OrderSettings,
        *_MANDATE,
        AimSettings,
        HoldingsFile,
        BookSettings,
        RiskSettings,
        *_DATA,
        *_MODELS,
    ),
    meanings={},
)

RISK = Guide(
    examples=(
        "--universe demo --shock Gold=-15%",
        "--holdings book.csv --max-weight 10% --what-if BHP=-2%",
    ),
    leading=("holdings", *_STOCKS, "max_weight", "group_weights", "benchmark", "what_if", "since", *_OUTPUT),
    topics=(HoldingsFile, BookSettings, *_MANDATE, RiskSettings, *_DATA, *_MODELS),
    meanings={
        "holdings": "file of shares, dollars or weights, as a broker exports it; only --universe demo needs none",
        "universe": f"{SourceSettings.model_fields['universe'].description} "
        "(unset: --tickers, all in --prices, or else the holdings)",
        "portfolio_value": "dollars invested, if the holdings are weights "
        "(unset: 1,000,000, except with --cash or --max-adv)",
        "max_risk_share": "most of the CVaR that one stock may carry (unset: no cap)",
        "max_turnover": "most that --what-if may trade: half of buys plus sells, over the value",
        "max_cvar": "most CVaR, as a share of the value",
        "max_short": "largest short in one stock (unset: no limit)",
        "expected_returns": "file of ticker and annual return, for --min-return",
        "shock": "one-day moves of a stock, group, driver or the benchmark, each by itself, such as BHP=-10% "
        "(unset: the largest holding falls 10%, unless there is a --joint-shock)",
        "top": "model only this many eligible stocks, the most traded; sound holdings are modelled too",
        "headline": f"the model that spreads a shock to other stocks (unset: {PAPERS_CHOICE}, or else the first)",
        "risk": "for the models' own figures, not the book's CVaR: fitted takes the loss tail from the book's "
        "residuals; scenario simulates it",
        "volatility": "for the models' own figures and the shocks, not the book's CVaR: blend is half GARCH variance "
        "and half that of the last 250 returns",
        "mean": "the expected return in the models' own figures and the shocks, not in the book's CVaR",
        "seed": "for the simulated shocks and scenarios",
    },
    unused=("nearest_feasible", "cost_weight", "borrow_bps"),
)

HISTORY = Guide(
    examples=(
        "--universe demo --benchmark SIM-INDEX --max-weight 11%",
        "results --start 2024-06-30",
        "--transactions trades.csv",
        "--holdings custodian.csv --universe asx_mining --max-weight 10%",
    ),
    leading=("folders", "transactions", "start", "end", *_OUTPUT, "holdings", *_STOCKS),
    topics=(*_MANDATE, HistorySettings, RiskSettings, *_DATA, *_MODELS),
    meanings={
        **{
            name: RISK.meanings[name]
            for name in ("universe", "max_risk_share", "max_cvar", "max_short", "expected_returns")
        },
        "holdings": "in place of folders, a file of holdings with a column of dates, or a folder of dated files; the "
        "options below are only for this, or for transactions alone",
        "portfolio_value": "dollars invested, if the holdings are weights, for --max-adv",
        "top": RISK.meanings["top"],
        "seed": "for the test of the tail's losses",
    },
    # The yardstick measures each day, and nothing is traded.
    unused=(
        *("nearest_feasible", "cost_weight", "cost_bps", "impact", "borrow_bps", "max_turnover", "headline"),
        *("models", "penalty", "level", "correction", "lasso", "risk", "scenarios", "volatility", "mean", "transform"),
    ),
)

BACKTEST = Guide(
    examples=(
        "--universe demo --rebalance 63",
        "--prices prices.csv --volumes volumes.csv --top 20 --window 750",
    ),
    leading=(*_STOCKS, "start", "end", "window", "rebalance", "benchmark", "cost_bps", *_OUTPUT),
    topics=(BacktestSettings, *_MODELS, *_MANDATE, AimSettings, OrderSettings, RiskSettings, *_DATA),
    meanings={
        "start": "first day of data, inclusive; the test begins one window later (unset: the first price)",
        "top": "use only this many eligible stocks: the most traded, on each decision date",
        "portfolio_value": "dollars in the fund at every rebalance, for its orders and their impact (unset: 1,000,000)",
        "max_turnover": "most to trade at a rebalance: half of buys plus sells, over the value",
        "expected_returns": "file of ticker, annual return and date, for --min-return and max_return",
        "cash_rate": "what cash earns a year",
        "horizon": "trading days of the loss that is minimised and limited; the results are scored by the day",
        "seed": "for the search, the scenarios and the tests' bootstraps",
        "jobs": "processes that share the refits; the tables are the same (unset: one for each core, from 8 refits)",
        "drivers": "series that are never bought, such as GC=F, for --driver-betas",
        "futures": "contracts such as ARH2=XJR:25, whose series are never bought; --hedge names those that are sold",
    },
)

NETWORK = Guide(
    examples=("--universe demo", "--universe asx_mining --level 1% --other-methods glasso"),
    leading=(*_STOCKS, *_OUTPUT),
    topics=(NetworkSettings, GraphSettings, *_DATA, FilterSettings),
    meanings={
        "volatility": "what returns are divided by: blend is half GARCH variance and half that of the last 250 "
        "returns; the other three all mean GARCH alone",
        "transform": "how residuals become normal scores: by their ranks, or the fitted t's CDF",
        "currency": "the currency of the price files, for the report and the saved prices; no link depends on it",
        "seed": "for the search for clusters; the links do not depend on it",
    },
    unused=("mean",),
)

SCREEN = Guide(
    examples=("--universe demo --top 10", "--prices all.csv --volumes volumes.csv --rank-by turnover"),
    leading=(*_STOCKS, *_OUTPUT),
    topics=(ScreenSettings, *_DATA),
    meanings={},
)
