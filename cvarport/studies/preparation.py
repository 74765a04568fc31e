"""The one way from prices and a statement to a forecast and a book. ``risk``, ``run`` and ``backtest`` all take it."""

import logging
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from cvarport.books.book import Book
from cvarport.books.options import OptionPricer, OptionToPrice
from cvarport.books.overlays import with_expired_set_aside
from cvarport.books.valuation import Valuation, value_statement
from cvarport.errors import DataError
from cvarport.mandates.fund import Fund
from cvarport.margins.model import Margins, fit_in_threads
from cvarport.market.cleaning.clean import clean_prices, whole_history
from cvarport.market.conversion import with_cash_columns
from cvarport.market.currencies import HOME, money
from cvarport.market.exchange_rates import pair_of, require_upright
from cvarport.market.futures import Contract, expiry_of, spi_contract
from cvarport.market.instruments import ADV_DAYS, FOREIGN_CASH, FUTURES, NO_GROUP, Instrument, currency_of_cash
from cvarport.market.prices import Prices
from cvarport.market.returns import Returns
from cvarport.market.series import require_sound_index, sydney_series
from cvarport.market.statement import Statement, share_positions
from cvarport.market.tickers import name_some, priced_as
from cvarport.risk.forecast import Forecast
from cvarport.risk.linking import link_instruments
from cvarport.settings import percent
from cvarport.studies.benchmarks import require_cover, unpriced_members
from cvarport.studies.inputs import Inputs
from cvarport.studies.settings import AssessSettings, MeasureSettings, ModelSettings

# Amounts are for this much when nothing says how large the fund is. It is only a round number.
NOTIONAL_VALUE = 1e6

log = logging.getLogger("cvarport")


class Prepared(NamedTuple):
    """What a study starts from.

    The `fund` has all that can be held of the `forecast`, and the book of the `valuation`, if anything is held.
    """

    forecast: Forecast
    fund: Fund
    valuation: Valuation | None


class _Roles(NamedTuple):
    """What each ticker of a study is there for.

    Attributes
    ----------
    contracts, options : the futures whose series has prices, and the options of known terms, by code.
    held : the stocks that are held or tried, or that an option is on.
    option_stocks : the stocks that an option is on.
    underlyings : the series that a future or an option is on.
    held_series : a benchmark or driver that is also held, or was. It is then a stock like any other.
    only_modelled : any other benchmark or driver that no future or option is on.
    """

    contracts: dict[str, Contract]
    options: dict[str, OptionToPrice]
    has_priced_options: bool
    held: list[str]
    option_stocks: list[str]
    underlyings: list[str]
    held_series: list[str]
    only_modelled: list[str]
    foreign_cash: list[str]

    @property
    def needed(self) -> list[str]:
        """What is to be fitted, whether or not it is among the most traded stocks."""
        return [*self.held, *self.held_series, *self.underlyings, *self.foreign_cash]

    @property
    def not_stocks(self) -> list[str]:
        """What is fitted beside the stocks."""
        return [ticker for ticker in [*self.underlyings, *self.foreign_cash] if ticker not in self.held]


def prepare(prices: Prices, inputs: Inputs, settings: ModelSettings, quietly: bool = False) -> Prepared:
    """Clean the prices, fit the margins and value the statement, to give the forecast and the fund.

    A backtest's refit has no book, no replays and nobody to ask about a doubtful fall.
    """
    is_refit = not isinstance(settings, MeasureSettings)
    report = log.debug if is_refit or quietly else log.info
    inputs = _with_live_futures(inputs.with_options_as_lines(settings, prices.close), prices, settings)
    stocks, roles = _sort_by_role(prices, inputs, settings)

    report("Cleaning the prices")
    returns = _eligible_returns(stocks, roles, settings, stop_on_falls=not is_refit)
    valuation = None
    if isinstance(settings, MeasureSettings):
        _require_comparable(inputs, returns.dates[-1], settings)
        valuation = _valuation(inputs.statement, stocks, returns, roles.contracts, settings)
    # After the holdings' own values, which are better evidence.
    _require_upright_rates(prices, roles, inputs, settings)

    report("Fitting ARMA-GARCH-t filters to %d stocks", len(returns.tickers))
    # A backtest already has a refit on each core.
    jobs = 1 if is_refit else settings.jobs
    margins = replace(fit_in_threads(returns, settings, jobs), series=tuple(roles.not_stocks))

    named = _named_tickers(roles, valuation, inputs, settings)
    options: list[Instrument] = []
    if valuation and isinstance(settings, MeasureSettings):
        pricer = _option_pricer(stocks, margins, valuation.statement, inputs.is_carried, settings)
        valuation, options = pricer.valued(valuation, roles.options)
        _require_tried(roles.options.keys() & set(settings.tried_tickers), options)

    tickers = list(dict.fromkeys([*returns.tickers, *(ticker for ticker in named if ticker not in roles.contracts)]))
    history = returns
    if not is_refit or roles.only_modelled or tickers != returns.tickers:
        history = whole_history(stocks, returns.dates[-1], settings).widened(tickers)
    if not is_refit:
        require_cover(unpriced_members(inputs.benchmark, history))

    by_ticker = _holdable(_stocks(tickers, stocks, returns, history), roles, named)
    by_ticker |= {future.ticker: future for future in _futures(roles.contracts, valuation, settings)}
    instruments = (*by_ticker.values(), *options)
    forecast = _forecast(instruments, prices, margins, history, inputs, settings)
    book, value, flow = _book_and_flow(valuation, instruments, prices, settings)
    universe = [ticker for ticker in stocks.tickers if ticker not in roles.foreign_cash]
    groups = {ticker: prices.groups.get(ticker, NO_GROUP) for ticker in universe}
    fund = Fund(instruments, forecast, book, value, inputs.expected_on(forecast.date), groups, flow)
    return Prepared(forecast, fund, valuation)


def _sort_by_role(prices: Prices, inputs: Inputs, settings: ModelSettings) -> tuple[Prices, _Roles]:
    """The prices that are to be cleaned and fitted, with a column for each foreign cash; and each ticker's role."""
    contracts = _priced_contracts(prices, inputs, settings)
    options = inputs.options(settings, prices.close)
    priced_options = [option.terms for option in options.values() if option.terms.underlying in prices.close]
    option_stocks = [terms.underlying for terms in priced_options if not terms.is_on_series]
    underlyings = [contract.underlying for contract in contracts.values()]
    underlyings += [terms.underlying for terms in priced_options if terms.is_on_series]

    held = [prices.current_code(priced_as(ticker, prices.close, prices.currency)) for ticker in inputs.held]
    held += [*option_stocks, *settings.tried_tickers]
    held = [ticker for ticker in held if ticker not in contracts and ticker not in options]
    held_series = [name for name in settings.series if name in (*held, *inputs.held_then) and name not in contracts]
    only_modelled = [name for name in settings.series if name not in (*held_series, *underlyings)]

    stocks = with_cash_columns(prices.without(only_modelled).as_quoted(underlyings), inputs.currencies)
    return stocks, _Roles(
        contracts=contracts,
        options=options,
        has_priced_options=bool(priced_options),
        held=held,
        option_stocks=option_stocks,
        underlyings=underlyings,
        held_series=held_series,
        only_modelled=only_modelled,
        foreign_cash=list(filter(currency_of_cash, stocks.tickers)),
    )


def _eligible_returns(stocks: Prices, roles: _Roles, settings: ModelSettings, stop_on_falls: bool) -> Returns:
    """The cleaned returns of all that is to be fitted."""
    fewest = _fewest_stocks(settings, roles.has_priced_options)
    returns = clean_prices(
        stocks, settings, top=settings.top, stop_on_falls=stop_on_falls, fewest=fewest, also=roles.needed
    )
    return _with_sound_series(returns, roles.not_stocks)


def _require_upright_rates(prices: Prices, roles: _Roles, inputs: Inputs, settings: ModelSettings) -> None:
    """Refuse exchange rates that are upside down. Only a rate that is used can stop a study."""
    if prices.rates is None:
        return
    used = prices.tickers
    if isinstance(settings, AssessSettings):
        used = [*roles.needed, *inputs.members, *settings.series]
    if roles.foreign_cash or any(ticker in prices.currencies or pair_of(ticker) for ticker in used):
        require_upright(prices.rates)


def _named_tickers(roles: _Roles, valuation: Valuation | None, inputs: Inputs, settings: ModelSettings) -> list[str]:
    """What the books, the trades to try and the benchmark name, eligible or not. An option names its stock."""
    in_book = []
    if valuation:
        in_book = [ticker for ticker in [*valuation.positions, *settings.tried_tickers] if ticker not in roles.options]
    return [*in_book, *roles.option_stocks, *inputs.held_then, *inputs.members, *roles.held_series]


def _option_pricer(
    stocks: Prices, margins: Margins, statement: Statement, is_carried: bool, settings: MeasureSettings
) -> OptionPricer:
    """What prices the statement's options. Those of a book that `is_carried` have today's values, which are ours."""
    if is_carried:
        return OptionPricer(stocks, margins, None, trusted=True)
    stated_on = pd.Timestamp(settings.holdings_date) if settings.holdings_date else statement.date
    return OptionPricer(stocks, margins, stated_on, trusted=False)


def _holdable(stocks: tuple[Instrument, ...], roles: _Roles, named: list[str]) -> dict[str, Instrument]:
    """The `stocks` by ticker, less any series that is there only because a future or an option is on it."""
    only_underlying = set(roles.underlyings).difference(named) - roles.contracts.keys()
    return {stock.ticker: stock for stock in stocks if stock.ticker not in only_underlying}


def _book_and_flow(
    valuation: Valuation | None, instruments: tuple[Instrument, ...], prices: Prices, settings: ModelSettings
) -> tuple[Book | None, float | None, float]:
    """The fund's book if it has one, its value if that is known, and the share of that which is coming in."""
    if valuation is None or not isinstance(settings, MeasureSettings):
        return None, settings.portfolio_value, 0.0
    book = valuation.book(instruments)
    _require_value(book, settings.cash, prices)
    return book, book.value, _flow(book, settings.cash)


def _fewest_stocks(settings: ModelSettings, has_options: bool) -> int:
    """How many stocks must be eligible. A choice needs two, but a book of one, or of options alone, can be measured."""
    if not isinstance(settings, AssessSettings):
        return 2
    return 0 if has_options else 1


def _flow(book: Book, added: float) -> float:
    """The money coming in, as a share of the value. An overdraft has to be raised, just as a withdrawal does."""
    if book.cash < 0:
        return min(added, book.cash) / book.value
    return added / book.value


def _with_live_futures(inputs: Inputs, prices: Prices, settings: ModelSettings) -> Inputs:
    """The inputs with expired futures set aside. A contract that has ended can be neither held nor traded."""
    contracts = inputs.contracts(settings, prices.close)
    if not contracts:
        return inputs
    stated = inputs.statement.date if inputs.statement else None
    today = min(prices.dates[-1], pd.Timestamp(settings.end or prices.dates[-1]))
    latest = max(prices.dates[-1], stated or today)
    for code in sorted(contracts.keys() & {*settings.hedges, *settings.tried_tickers}):
        expiry = expiry_of(code, "", latest.date())
        if expiry and expiry < today.date():
            raise DataError(
                f"{code} expired on {expiry}, so it cannot be traded. Name a later contract, or its series."
            )
    if inputs.statement is None or inputs.is_carried:
        return inputs
    return replace(inputs, statement=with_expired_set_aside(inputs.statement, contracts, today, latest))


def _require_tried(codes: set[str], options: list[Instrument]) -> None:
    """Refuse an option of ``--what-if`` that could not be priced."""
    for code in sorted(codes - {option.ticker for option in options}):
        raise DataError(f"--what-if names {code}, which has expired or whose underlying has too few recent prices.")


def _priced_contracts(prices: Prices, inputs: Inputs, settings: ModelSettings) -> dict[str, Contract]:
    """The futures whose series has prices. One whose series would have to be converted is refused."""
    contracts = inputs.contracts(settings, prices.close)
    for code, (series, _) in contracts.items():
        # A future earns its series' move in points, and a holding or a benchmark that move and its currency's.
        is_also_converted = series in (*inputs.tickers, settings.index) and series in prices.currencies
        if is_also_converted or (series in prices.currencies and prices.currencies[series] == HOME):
            raise DataError(
                f"{code} is a future on {series}, which is in {prices.currencies[series]}, and this study counts in "
                f"{prices.currency}. A future's series cannot be converted, as no money is held in its currency. Use "
                f"--base-currency {prices.currencies[series]}, or leave the future out."
            )
    return {code: contract for code, contract in contracts.items() if contract.underlying in prices.close}


def _with_sound_series(returns: Returns, series: list[str]) -> Returns:
    """Refuse a `series` that cleaning could not use, and drop the other exclusions of those series.

    A future or a currency has no stand-in. Nor is its series a stock, to be listed as outside the universe.
    """
    exclusions = [row for row in returns.findings if row.ticker in series and row.action == "excluded"]
    for row in exclusions:
        if row.ticker not in returns.tickers or row.code == "not_trading":
            raise DataError(
                f"{row.ticker} is needed for a future, an option or foreign cash, but cannot be used: {row.finding}."
            )
    return replace(returns, findings=tuple(row for row in returns.findings if row not in exclusions))


def _require_value(book: Book, added: float, prices: Prices) -> None:
    """Refuse a book that is worth nothing, with the likeliest reason. `added` is the ``--cash``."""
    unpriced = [line.ticker for line in book.others if line.kind == "unpriced"]
    if unpriced and not book.exposures.any() and book.cash <= 0:
        raise DataError(
            f"There is no price for {name_some(unpriced)} in {prices.source}, so there is no risk to measure and "
            "nothing to invest. Add prices, or give a value in the holdings."
        )
    if book.value > 0:
        return
    if added < 0:
        worth, withdrawal = (money(amount, prices.currency) for amount in (book.value - added, -added))
        raise DataError(f"--cash withdraws {withdrawal}, and the holdings are worth only {worth}.")
    if (book.values < 0).any():
        raise DataError(
            f"The holdings are worth {money(book.value, prices.currency)}, with their shorts. Give the cash too, "
            "including what the shorts were sold for."
        )
    raise DataError("The holdings are worth nothing, so there is no risk to measure and nothing to invest.")


def _stocks(tickers: list[str], prices: Prices, eligible: Returns, history: Returns) -> tuple[Instrument, ...]:
    """An instrument for each ticker: a stock, with any reason why it cannot be traded, or foreign cash."""
    excluded = {row.ticker: row.finding for row in eligible.findings if row.action == "excluded"}
    # Later entries win, and an empty reason means that the stock is eligible.
    exclusions = dict.fromkeys(tickers, "no prices") | dict.fromkeys(eligible.tickers, "") | excluded
    turnovers = history.recent_traded_value(ADV_DAYS).to_dict()
    rates = {currency: prices.rate_on(currency, history.dates[-1]) for currency in set(prices.currencies.values())}

    def instrument(ticker: str) -> Instrument:
        of_cash, currency = currency_of_cash(ticker), prices.currencies.get(ticker, "")
        if of_cash:
            rate = float(history.price[ticker].ffill().iloc[-1])
            return Instrument(ticker, "cash", FOREIGN_CASH, "foreign cash", currency=of_cash, rate=rate)
        group = prices.groups.get(ticker, NO_GROUP)
        return Instrument(
            ticker, "stock", group, exclusions[ticker], turnovers[ticker], currency, rates.get(currency, 1.0)
        )

    return tuple(map(instrument, tickers))


def _futures(contracts: dict[str, Contract], valuation: Valuation | None, settings: ModelSettings) -> list[Instrument]:
    """An instrument for each contract.

    Of several contracts on the series of a hedge, the largest that is held is the one traded.
    """
    positions = valuation.positions if valuation else {}
    sizes = {code: abs(position.exposure) for code, position in positions.items()}
    traded = set()
    for name in settings.hedges:
        codes = [code for code, contract in contracts.items() if name in (code, contract.underlying)]
        if not codes:
            raise DataError(f"--hedge names {name}, which is held as a stock. To sell it short, use --max-short.")
        traded.add(max(codes, key=lambda code: (code == name, sizes.get(code, 0.0))))
    futures = []
    for code, (series, multiplier) in contracts.items():
        exclusion = "" if code in traded else "a future, which is traded only if it is named as a hedge"
        futures.append(Instrument(code, "future", FUTURES, exclusion, multiplier=multiplier, underlying=series))
    return futures


def _forecast(
    stocks: tuple[Instrument, ...],
    prices: Prices,
    margins: Margins,
    history: Returns,
    inputs: Inputs,
    settings: ModelSettings,
) -> Forecast:
    """The forecast of these instruments, and of the index, drivers and other series that are only modelled."""
    quoted = prices.as_quoted([name for name in settings.series if name != settings.index])
    series = {name: sydney_series(quoted, name, history.dates, margins.returns.dates) for name in settings.series}
    if settings.index:
        require_sound_index(settings.index, series[settings.index], margins.by_date, prices)
    drivers = pd.DataFrame({name: series[name].moves for name in settings.every_driver})
    series = {name: modelled for name, modelled in series.items() if name not in history.tickers}
    holdable = {stock.ticker for stock in stocks}
    only_modelled = [name for name in [*margins.tickers, *series] if name not in holdable]
    instruments = (*stocks, *(Instrument(name, "series") for name in only_modelled))
    links = link_instruments(instruments, margins, history, series, settings.index)
    members = pd.Series({settings.index: 1.0}) if settings.index else inputs.benchmark
    benchmark = None if members is None else members.reindex(links.tickers, fill_value=0.0).to_numpy()
    currency = prices.currency or HOME
    return Forecast(instruments, margins, links, history, series, drivers, benchmark, settings, settings.seed, currency)


def _valuation(
    statement: Statement | None,
    prices: Prices,
    returns: Returns,
    contracts: dict[str, Contract],
    settings: MeasureSettings,
) -> Valuation | None:
    """The statement and the ``--cash`` at the last prices. None if there is neither."""
    if statement is None:
        if not settings.cash:
            return None
        statement = Statement(share_positions(pd.Series(dtype=float)))
    # Weights can be measured at any size, but orders need the true one.
    needs_size = settings.cash or settings.max_adv or not isinstance(settings, AssessSettings)
    is_notional = statement.is_weights and not (settings.portfolio_value or needs_size)
    total = NOTIONAL_VALUE if is_notional else settings.portfolio_value
    date = pd.Timestamp(settings.holdings_date) if settings.holdings_date else None
    valuation = value_statement(statement, settings.cash, total, date, prices, returns, contracts)
    unpriced = [
        line.name for line in valuation.others if line.kind == "derivative" and spi_contract(line.ticker, line.name, ())
    ]
    if unpriced and not contracts:
        note = f"To measure {name_some(unpriced)}, add the S&P/ASX 200 index to the prices, as XJO."
        valuation = replace(valuation, notes=(*valuation.notes, note))
    if not is_notional:
        return valuation
    size = money(NOTIONAL_VALUE, prices.currency)
    note = f"Amounts and days to trade are for a book of {size}."
    return replace(valuation, notes=(*valuation.notes, note))


def _require_comparable(inputs: Inputs, date: pd.Timestamp, settings: MeasureSettings) -> None:
    """Refuse a ``--since`` that is later than this study or, except in a rerun, measured another kind of CVaR."""
    earlier = inputs.earlier
    if earlier is None:
        return
    if not (earlier.measures_as(settings.horizon, settings.confidence) or inputs.is_rerun(settings)):
        raise DataError(
            f"--since: that study measured a {earlier.horizon}-day CVaR at {percent(earlier.confidence)}. Use the "
            "same --horizon and --confidence."
        )
    if earlier.date > date:
        raise DataError(f"--since: that study is as of {earlier.date:%Y-%m-%d}, later than this one's {date:%Y-%m-%d}.")
