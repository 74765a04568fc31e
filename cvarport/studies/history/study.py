"""What a fund really did: its return and where that came from, its forecasts against its losses, and its breaches."""

import logging
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from cvarport.errors import DataError
from cvarport.market.demo import demo_statements, demo_transactions
from cvarport.market.files.runs.record_files import RECORD
from cvarport.market.files.runs.run_folders import Unused, find_runs
from cvarport.market.labels import ByTicker
from cvarport.market.prices import Prices
from cvarport.market.record import Run, StoredBook
from cvarport.market.settings import read_day
from cvarport.market.statement import Statement
from cvarport.market.tickers import name_some
from cvarport.market.transactions import AsRead, Transaction
from cvarport.settings import flag
from cvarport.studies.history.attribution import Contribution, Effect, contributions, effects, growth_of
from cvarport.studies.history.events import ShareEvent
from cvarport.studies.history.joining import Day, Joined, joined
from cvarport.studies.history.ledger import Ledger, ledger_beside
from cvarport.studies.history.reconciliation import basis_of, money_weighted_return
from cvarport.studies.history.register import BreachSpell, register
from cvarport.studies.history.scores import ForecastScore, scores
from cvarport.studies.history.settings import HistorySettings
from cvarport.studies.history.spans import Span
from cvarport.studies.inputs import Inputs, read_inputs, split_benchmark
from cvarport.studies.study import Study, prices_for

RECORDS = "records"
# The most damaged folders that an error describes, so that it stays readable.
MOST_REASONS = 3
Folders = str | PathLike[str] | Iterable[str | PathLike[str]]

log = logging.getLogger("cvarport")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class History(Study):
    """The result of `history`.

    Attributes
    ----------
    tables : dict from str to DataFrame
    total_return : float
        Time-weighted, over the whole period. Unless the flows are known, it is that of the holdings.
    money_weighted_return : float
        Over the whole period, and not a year. NaN if the flows are not known.
    holdings_after : Statement, optional
        The last day's holdings, for `assess`. A history of output folders has none.
    """

    command: ClassVar[str] = "history"
    settings: HistorySettings
    # Of all the runs. The `days` and `spans` are those of the period.
    whole: Joined
    days: list[Day]
    spans: list[Span]
    groups: dict[str, str]
    breaches: list[BreachSpell]
    unused: Sequence[Unused] = ()
    statements: Sequence[Statement] = ()
    transactions: Sequence[Transaction] = ()
    # Those that were settled before the days were worked out.
    stated_events: Sequence[ShareEvent] = ()
    last_holdings: Statement | None = None
    notes: Sequence[str] = ()

    @property
    def holdings_after(self) -> Statement | None:
        return self.last_holdings

    @property
    def ledger(self) -> Ledger:
        return self.spans[0].ledger

    @cached_property
    def money_weighted_return(self) -> float:
        return money_weighted_return(self.spans)

    @cached_property
    def events(self) -> list[ShareEvent]:
        """Of the period, in order."""
        first, last = self.days[0].record.date, self.days[-1].record.date
        events = [*self.stated_events, *(event for span in self.spans for event in span.events)]
        distinct = {(event.date, event.ticker, event.kind): event for event in events if first < event.date <= last}
        return [distinct[key] for key in sorted(distinct)]

    @property
    def total_return(self) -> float:
        return float(growth_of([span.earned for span in self.spans])[-1] - 1)

    @cached_property
    def carried(self) -> list[StoredBook]:
        """The book that was held overnight from each day, which its forecast is of."""
        books = {span.start.date: span.book for span in self.whole.spans}
        return [books.get(day.record.date, day.record.book) for day in self.days]

    @cached_property
    def contributions(self) -> list[Contribution]:
        return contributions(self.spans, self.groups)

    @cached_property
    def compared(self) -> list[Span]:
        """Those that have a benchmark."""
        return [span for span in self.spans if span.benchmark]

    @cached_property
    def effects(self) -> list[Effect]:
        """Empty unless the benchmark is always one of stocks, and can be compared with the fund."""
        if not self.compared or any(span.benchmark and span.benchmark.name for span in self.compared):
            return []
        basis = basis_of(self.compared)
        if basis == "unlike":
            return []
        return effects(self.compared, self.groups, with_dividends=basis == "same")

    @cached_property
    def scores(self) -> list[ForecastScore]:
        return scores(self.spans, self.settings.seed)

    @property
    def records(self) -> dict[str, Run]:
        """All that were read, with only the returns that were needed."""
        counts: Counter[str] = Counter()
        kept = {}
        for place, run in enumerate(self.whole.runs):
            date = str(run.record.date)
            counts[date] += 1
            is_needed = place in self.whole.paths.opened
            slim = Run(run.record, run.returns) if is_needed else Run(run.record.without_returns())
            kept[f"{RECORDS}/{date}-{counts[date]:02}"] = slim
        return kept


def history(
    folders: Folders = (),
    *,
    prices: Prices | pd.DataFrame | None = None,
    volumes: pd.DataFrame | None = None,
    holdings: "str | PathLike[str] | Mapping[Any, Statement | ByTicker] | Sequence[Statement] | None" = None,
    transactions: "Folders | pd.DataFrame | AsRead | None" = None,
    groups: "ByTicker | None" = None,
    benchmark: "str | PathLike[str] | ByTicker | None" = None,
    expected_returns: "ByTicker | pd.DataFrame | None" = None,
    **settings: Any,
) -> History:
    """A fund's return and its causes, its forecasts against its losses, and its breaches: ``cvarport history``.

    Parameters
    ----------
    folders : path, or sequence of paths
        Output folders of `assess` and `compare`, or folders of them. They need none of the other inputs.
    prices : Prices, or DataFrame of shape (days, stocks), optional
        For a history of `holdings`. The demo universe has holdings of its own.
    volumes : DataFrame of shape (days, stocks), optional
    holdings : path, mapping or sequence of Statement, optional
        A file of holdings on several dates, or what `assess` takes, by date. Each day is then worked out afterwards.
    transactions : path, sequence of paths, or DataFrame, optional
        Trades and other movements of cash, beside the `folders` or the `holdings`, or alone with `prices`. A DataFrame
        has the columns ``date, type, ticker, quantity, price, amount``.
    groups : Series or mapping, optional
    benchmark : str, Series or mapping, optional
    expected_returns : Series, mapping or DataFrame, optional
        Each as for `assess`.
    **settings
        The period, as ``start`` and ``end``; and with `holdings`, the options of `assess`, such as ``max_weight=0.1``.

    Returns
    -------
    History

    Raises
    ------
    DataError, NumericalError

    Examples
    --------
    >>> prices = cvarport.read_prices("data/prices.csv", "data/volumes.csv")
    >>> held = {"2021-12-06": {"SIM-FE1": 2000, "SIM-AU1": 1500}, "2021-12-08": {"SIM-FE1": 2000, "SIM-AU1": 500}}
    >>> study = cvarport.history(prices=prices, holdings=held)
    >>> print(abs(study.tables["attribution"]["contribution"].sum() - study.total_return) < 1e-9)
    True
    """
    if isinstance(folders, Prices | pd.DataFrame):
        raise DataError("history takes folders first. Pass prices as prices=, with holdings=.")
    weights, named = split_benchmark(benchmark)
    options = HistorySettings(**settings, benchmark=named)
    paths = _paths(folders)
    dealt, notes = _transactions(transactions)
    if paths:
        if holdings is not None:
            raise DataError("Give folders or --holdings, not both. The folder of a history of holdings joins others.")
        others = {"prices": prices, "groups": groups, "benchmark": weights, "expected_returns": expected_returns}
        idle = list(options.for_each_day.keys() - {"seed"})
        idle += [name for name, value in others.items() if value is not None]
        return replace(_of_folders(paths, dealt, options, idle), notes=notes)
    is_demo = holdings is None and not dealt and isinstance(prices, Prices) and prices.example_book is not None
    if prices is None or not (is_demo or dealt or holdings is not None):
        raise DataError(
            "Name the output folders of cvarport risk and run, or give --holdings on several dates or "
            "--transactions, with their prices. For an example: cvarport history --universe demo."
        )
    from cvarport.studies.history.rebuild import as_if_held

    statements = [] if holdings is None else _statements(holdings)
    if is_demo:
        statements, dealt = demo_statements(), demo_transactions()
    inputs = read_inputs(options, None, weights, expected_returns)
    each = [replace(inputs, statement=statement) for statement in (*statements, as_if_held(dealt))]
    prices = prices_for(each, options, prices, volumes, groups)
    return _of_holdings(prices, statements, AsRead(dealt, notes), inputs, options)


def _of_holdings(
    prices: Prices, statements: list[Statement], as_read: AsRead, inputs: Inputs, settings: HistorySettings
) -> History:
    """The history of statements and transactions, with each day's run worked out afterwards."""
    from cvarport.studies.history.rebuild import rebuilt

    transactions, notes = as_read
    made = rebuilt(prices, statements, transactions, inputs, settings)
    return replace(
        _history(made.runs, made.ledger, prices, settings),
        given=inputs,
        findings=made.findings,
        statements=statements,
        transactions=transactions,
        stated_events=made.events,
        last_holdings=made.holdings,
        notes=[*notes, *made.notes],
    )


def _paths(folders: Folders) -> list[Path]:
    if isinstance(folders, str | PathLike):
        return [Path(folders)]
    return [Path(path) for path in folders]


def _transactions(source: Any) -> AsRead:
    if source is None:
        return AsRead([], [])
    if isinstance(source, AsRead):
        return source
    from cvarport.market.files.transactions.transaction_files import read_transactions, transactions_in

    if isinstance(source, pd.DataFrame):
        return transactions_in(source)
    return read_transactions(_paths(source))


def _statements(holdings: Any) -> list[Statement]:
    """The caller's holdings as statements, in order of date."""
    if isinstance(holdings, str | PathLike):
        from cvarport.market.files.holdings.dated_holdings import read_statements

        return read_statements(Path(holdings))
    if isinstance(holdings, Mapping):
        try:
            dates = [pd.Timestamp(read_day(date)) for date in holdings]
        except ValueError as error:
            raise DataError(f"The holdings must be by date: {error}.") from None
        each = (read_inputs(HistorySettings(), book).statement for book in holdings.values())
        holdings = [replace(statement, date=date) for date, statement in zip(dates, each, strict=True) if statement]
    listed = list(holdings) if isinstance(holdings, Sequence) else []
    by_date = {
        statement.date: statement
        for statement in listed
        if isinstance(statement, Statement) and statement.date is not None
    }
    if not listed or len(by_date) < len(listed):
        raise DataError("The holdings must be a file, a mapping from dates to holdings, or statements of one a date.")
    return [by_date[date] for date in sorted(by_date)]


def _of_folders(
    folders: Sequence[Path], transactions: Sequence[Transaction], settings: HistorySettings, idle: Sequence[str]
) -> History:
    """The history of output folders. `idle` names the options that were given and have no effect."""
    if idle:
        log.warning("%s: no effect, as each folder has its own.", name_some(map(flag, sorted(idle))))
    log.info("Reading the folders")
    runs, unused = find_runs(folders)
    if not runs and not any(folder.status == "damaged" for folder in unused):
        raise DataError(f"There is no output folder of cvarport risk or run in {name_some(folders)}.")
    files = tuple(Path(run.name) / RECORD for run in runs)
    try:
        source = Prices(pd.DataFrame(), source=f"the records of {len(runs):,} runs", other_files=files)
        held = sorted((run.record for run in runs if run.record.held), key=lambda record: record.date)
        ledger = ledger_beside(held, transactions) if held else Ledger()
        study = _history(
            runs, ledger, source, HistorySettings(start=settings.start, end=settings.end, seed=settings.seed)
        )
    except DataError as error:
        reasons = [folder.reason for folder in unused if folder.status == "damaged"]
        raise DataError(" ".join([str(error), *reasons[:MOST_REASONS]])) from None
    first = study.days[0].record
    source = replace(source, simulated=first.is_simulated, currency=first.currency)
    return replace(study, prices=source, unused=unused, transactions=transactions)


def _history(runs: Sequence[Run], ledger: Ledger, prices: Prices, settings: HistorySettings) -> History:
    """Join the runs, and cut them to the period."""
    whole = joined(runs, ledger)
    dates = [day.record.date for day in whole.days]
    first = max(bisect_right(dates, settings.start or dates[0]) - 1, 0)
    last = bisect_right(dates, settings.end or dates[-1]) - 1
    if last <= first:
        raise DataError(f"There is no return between --start and --end: the books run from {dates[0]} to {dates[-1]}.")
    groups = {ticker: group for run in whole.runs for ticker, group in run.record.groups.items()}
    breaches = register(whole.days[: last + 1], whole.spans[:last], groups)
    return History(
        prices=prices,
        settings=settings,
        findings=(),
        whole=whole,
        days=whole.days[first : last + 1],
        spans=whole.spans[first:last],
        groups=groups,
        breaches=[spell for spell in breaches if spell.end is None or spell.end > dates[first]],
    )
