"""From the source settings to prices."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from cvarport.errors import DataError
from cvarport.market.actions import Action, latest_code, override
from cvarport.market.conversion import with_currencies, with_rates_read
from cvarport.market.currencies import main_unit
from cvarport.market.demo import demo_prices, with_demo_extras
from cvarport.market.files.cells.headings import reading_as
from cvarport.market.files.lists.action_files import read_actions
from cvarport.market.files.prices.price_files import read_prices
from cvarport.market.prices import Prices
from cvarport.market.renames import with_renames_joined
from cvarport.market.settings import BUILT_IN_UNIVERSES, SourceSettings
from cvarport.market.tickers import name_some, normalise_ticker
from cvarport.market.universes import Universe, load_universe
from cvarport.market.yahoo.panel import yahoo_prices
from cvarport.settings import read_words, suggestion


def load_prices(*, also: Sequence[str] = (), series: Sequence[str] = (), **source: Any) -> Prices:
    """The chosen stocks' prices, from files if any are given and otherwise from Yahoo. Neither stands in for the other.

    Parameters
    ----------
    also : sequence of str, optional
        Stocks to load beside the universe, where they have prices: holdings, or a benchmark's members. They are never
        candidates, unless nothing else names any.
    series : sequence of str, optional
        A benchmark index and drivers to load. Their currencies do not decide the one that is counted in.
    **source
        The commands' data options, such as ``universe="asx_mining"`` or ``tickers=["BHP", "RIO"]``.

    Returns
    -------
    Prices

    Examples
    --------
    >>> cvarport.load_prices(universe="demo").tickers[:2]
    ['SIM-FE1', 'SIM-FE2']
    """
    settings = SourceSettings(**source)
    with reading_as(settings.headings):
        actions = read_actions(settings.actions, settings.date_order) if settings.actions else ()
        prices = _from_source(settings, actions, _distinct(also), _distinct(series))
    prices = with_currencies(prices, _distinct(series), _base_currency(settings))
    notes = prices.notes + _unused_action_notes(actions, prices)
    return replace(prices, notes=notes, other_files=_list_files(settings))


def _unused_action_notes(actions: tuple[Action, ...], prices: Prices) -> tuple[str, ...]:
    """One actions file can serve many studies, so a ruling that does not apply here is only pointed out."""
    unused = [f"{action.ticker} on {action.date:%Y-%m-%d}" for action in actions if not _applies(action, prices)]
    if not unused:
        return ()
    return (f"Actions not used, as their stock or date is not in the prices: {name_some(unused)}.",)


def _list_files(settings: SourceSettings) -> tuple[Path, ...]:
    """The user's files of actions and of the universe."""
    universe_file = None if settings.universe in BUILT_IN_UNIVERSES else settings.universe
    return tuple(Path(file).resolve() for file in (settings.actions, universe_file) if file)


def _base_currency(settings: SourceSettings) -> str | None:
    return main_unit(settings.base_currency)[0] if settings.base_currency else None


def _applies(action: Action, prices: Prices) -> bool:
    is_in_period = bool(action.new_code) or prices.dates[0] < action.date <= prices.dates[-1]
    return is_in_period and prices.current_code(action.ticker) in prices.close


def _under_codes(universe: Universe, code_of: Callable[[str], str]) -> Universe:
    """The universe with each ticker under the code that `code_of` gives it."""
    return replace(
        universe,
        tickers=tuple(dict.fromkeys(map(code_of, universe.tickers))),
        names={code_of(ticker): name for ticker, name in universe.names.items()},
        groups={code_of(ticker): group for ticker, group in universe.groups.items()},
    )


def _distinct(tickers: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(map(normalise_ticker, read_words(tickers))))


def _with_added(universe: Universe | None, groups: dict[str, str]) -> Universe:
    """The universe with the stocks of ``--add-tickers``. `groups` has each one's group, or an empty name."""
    if universe is None:
        raise DataError("--add-tickers needs a --universe or --tickers to add to.")
    spelling = {group.casefold(): group for group in universe.groups.values()}
    named = {ticker: spelling.get(group.casefold(), group) for ticker, group in groups.items() if group}
    return replace(
        universe, tickers=tuple(dict.fromkeys([*universe.tickers, *groups])), groups={**universe.groups, **named}
    )


def _with_actions(prices: Prices, actions: tuple[Action, ...]) -> Prices:
    joined = with_renames_joined(replace(prices, actions=override(prices.actions, actions)))
    return replace(joined, actions=override((), joined.actions))


def _with_stated_currencies(prices: Prices, settings: SourceSettings) -> Prices:
    """Apply ``--currencies`` and ``--currency``, refusing any that the source contradicts."""
    unknown = [ticker for ticker in settings.currencies if ticker not in prices.close]
    if unknown:
        raise DataError(f"--currencies names {name_some(unknown)}, which is not in {prices.source}.")
    stated = {ticker: prices.currencies.get(ticker, prices.currency) for ticker in settings.currencies}
    for ticker, code in settings.currencies.items():
        if stated[ticker] not in (None, main_unit(code)[0]):
            raise DataError(f"--currencies has {ticker}={code}, but {prices.source} gives it in {stated[ticker]}.")
    prices = prices.quoted_in({ticker: code for ticker, code in settings.currencies.items() if not stated[ticker]})
    return prices.in_currency(settings.currency) if settings.currency else prices


def _from_source(settings: SourceSettings, actions: tuple[Action, ...], also: list[str], series: list[str]) -> Prices:
    """The prices from the demo, files or Yahoo, cut down to the universe and the other tickers wanted."""
    if settings.universe == "demo":
        if settings.prices or settings.add_tickers:
            raise DataError("--universe demo has its own simulated prices. Leave out --prices and --add-tickers.")
        return _with_actions(with_demo_extras(demo_prices(), [*series, *also]), actions)
    universe = _universe_of(settings)
    prices = _from_files(settings) if settings.prices else _from_yahoo(settings, universe, actions, also, series)
    prices = _with_stated_currencies(with_rates_read(prices), settings)
    prices = _with_actions(prices.with_deferred_codes_joined(), actions)
    if universe is None:
        return prices

    def code_of(ticker: str) -> str:
        return ticker if ticker in prices.close else latest_code(ticker, actions)

    universe = _under_codes(universe, code_of)
    others = [*map(code_of, also), *series]
    prices = _with_missing_noted(prices, universe, settings)
    return _cut_to_universe(prices, universe, others)


def _universe_of(settings: SourceSettings) -> Universe | None:
    """The stocks of ``--universe`` or ``--tickers``, with those of ``--add-tickers``. None if none is named."""
    universe = None
    if settings.universe:
        universe = load_universe(settings.universe)
    elif settings.tickers:
        universe = Universe(tuple(_distinct(settings.tickers)))
    added = _added_tickers(settings)
    return _with_added(universe, added) if added else universe


def _added_tickers(settings: SourceSettings) -> dict[str, str]:
    """The stocks of ``--add-tickers``, each with its group or an empty name."""
    groups = {}
    for word in settings.add_tickers:
        name, _, group = word.partition("=")
        groups[normalise_ticker(name)] = group.strip()
    return groups


def _from_files(settings: SourceSettings) -> Prices:
    prices = read_prices(
        settings.prices,
        settings.volumes,
        date_order=settings.date_order,
        adjusted=settings.adjusted,
        traded=settings.traded_prices,
    )
    adjusted = set(map(normalise_ticker, settings.adjusted_tickers))
    unknown = sorted(adjusted - set(prices.tickers))
    if unknown:
        raise DataError(f"--adjusted-tickers names {name_some(unknown)}, which is not in {prices.source}.")
    return replace(prices, adjusted=prices.adjusted | adjusted)


def _from_yahoo(
    settings: SourceSettings, universe: Universe | None, actions: tuple[Action, ...], also: list[str], series: list[str]
) -> Prices:
    if universe is None and not also:
        raise DataError("Say which stocks to use: --universe asx_mining, --universe demo, --tickers or --prices.")
    if settings.universe == "asx_mining_2013":
        raise DataError(
            "--universe asx_mining_2013 needs --prices: most of its stocks are delisted, and Yahoo now gives some of "
            "their codes to other companies."
        )
    tickers = universe.tickers if universe else ()
    # Yahoo moves a history to its new code, and may give the old one to another company.
    return yahoo_prices(
        [latest_code(ticker, actions) for ticker in tickers],
        offline=settings.offline,
        refresh=settings.refresh,
        allow_missing=settings.allow_missing,
        also=[latest_code(ticker, actions) for ticker in also],
        series=series,
        base=_base_currency(settings),
    )


def _with_missing_noted(prices: Prices, universe: Universe, settings: SourceSettings) -> Prices:
    """Note the universe's stocks that have no prices. Refuse any that the user named, unless that is allowed."""
    missing = [ticker for ticker in universe.tickers if ticker not in prices.close]
    if not missing:
        return prices
    may_be_delisted = universe.built_in and _added_tickers(settings).keys().isdisjoint(missing)
    if may_be_delisted or settings.allow_missing:
        absence = f"No prices in {prices.source} for" if settings.prices else "Yahoo does not know"
        return replace(prices, notes=(*prices.notes, f"{absence} {name_some(missing)}."))
    if settings.prices:
        hint = suggestion(missing[0], prices.tickers)
        raise DataError(f"No prices for {name_some(missing)} in {prices.source}.{hint}")
    raise DataError(f"Yahoo does not know {name_some(missing)}: mistyped or delisted. Correct it, or --allow-missing.")


def _cut_to_universe(prices: Prices, universe: Universe, others: list[str]) -> Prices:
    """The universe's stocks, and then those of the `others` that have prices, which are never candidates."""
    outside = [ticker for ticker in dict.fromkeys(others) if ticker in prices.close and ticker not in universe.tickers]
    return replace(
        prices.select([*universe.tickers, *outside]),
        outside=frozenset(outside),
        names=universe.names,
        groups=universe.groups,
        notes=prices.notes + universe.notes,
        has_universe=True,
    )
