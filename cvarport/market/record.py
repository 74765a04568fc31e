"""What one run of ``risk`` or ``run`` leaves for later ones: the stored format that ``--since`` and ``history`` read.

A later release must still open it. To change the meaning of a field, raise `RECORD_FORMAT` and migrate the old one.
"""

import datetime as dt
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, Literal, NamedTuple, Self, TypeVar

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, model_validator

from cvarport.market.actions import Action, renames_in
from cvarport.market.options import read_terms

RECORD_FORMAT = 1
# Far past any fund, and small enough that no sum or product of them overflows.
Number = Annotated[float, Field(ge=-1e18, le=1e18)]
Item = TypeVar("Item")


class Stored(BaseModel):
    """The base of every stored part: frozen, with finite numbers only. What is not known is None."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)


class StoredLevel(NamedTuple):
    """What tells one level from another from day to day. The `option` is a flag, so the bound may change."""

    option: str
    subject: str
    side: str


class StoredLimit(Stored):
    """A limit that the run was given: its flag, its words, and whether it could be checked."""

    option: str
    text: str
    is_checked: bool = True


class StoredBreach(Stored):
    """A limit that a book was past. The `cause` is empty if the run had no earlier one to tell it from."""

    option: str
    limit: str
    subject: str
    side: Literal["most", "least"]
    measure: str
    level: Number | None
    bound: Number
    since: dt.date
    cause: Literal["active", "passive", ""] = ""

    @property
    def key(self) -> StoredLevel:
        return StoredLevel(self.option, self.subject, self.side)


class StoredPosition(Stored):
    """One holding of a stored book.

    One that `is_stated` has no recent price, and is worth what the holdings said. Only a future has a series.

    An option has its terms, as ``--options`` takes them, and the `volatility` that it was priced at.
    """

    quantity: Number | None
    exposure: Number
    risk_share: Number | None = None
    is_stated: bool = False
    is_cash: bool = False
    underlying: str = ""
    multiplier: Number = 1.0
    option: str = ""
    volatility: Annotated[Number, Field(gt=0)] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.exposure:
            raise ValueError("it has no exposure")
        if self.option and not (read_terms(self.option).multiplier > 0 and self.volatility):
            raise ValueError("its option has no multiplier or no volatility")
        return self


class StoredLine(Stored):
    """A line that is neither a position nor cash, such as an option or an accrual."""

    kind: str
    value: Number
    quantity: Number | None = None


class StoredBook(Stored):
    """A book with its risk, as a run found it.

    `var` and `cvar` are over the run's horizon, and `next_var` and `next_cvar` over one day.

    The `others` are by code or name; up to 0.3.0 they were not stored. What is `written_off` is held, at no value.
    """

    value: Annotated[Number, Field(ge=0)]
    positions: dict[str, StoredPosition]
    cash: Number
    var: Number
    cvar: Number
    next_var: Number | None = None
    next_cvar: Number | None = None
    tracking_error: Number | None = None
    breaches: tuple[StoredBreach, ...] = ()
    others: dict[str, StoredLine] | None = None
    written_off: tuple[str, ...] = ()

    def renamed(self, names: Mapping[str, str]) -> Self:
        breaches = [one.model_copy(update={"subject": names.get(one.subject, one.subject)}) for one in self.breaches]
        return self.model_copy(update={"positions": _renamed(self.positions, names), "breaches": tuple(breaches)})


class Rename(Stored):
    """A stock's change of code."""

    old: str
    new: str
    date: dt.date


def renames_of(actions: Iterable[Action]) -> tuple[Rename, ...]:
    """The changes of code among the actions, as a record stores them."""
    return tuple(Rename(old=one.ticker, new=str(one.new_code), date=one.date.date()) for one in renames_in(actions))


class Record(Stored):
    """All that one run stores, but for its returns and covariance.

    Amounts and `prices`, of a share or a contract, are in the `currency`.

    Attributes
    ----------
    is_sized : False if only weights were given, so that the amounts are notional.
    is_afterwards : whether ``history`` worked it out later, from a file of holdings.
    held, after : the book, if there was one, and what the run's orders would leave.
    target : what ``--since`` starts from if no stock was held.
    benchmark : its weights, which for an `index` are all on that.
    index_has_dividends : None if that is not known.
    account : the one that the holdings were of, if they said.
    cash_added : the ``--cash`` that is in the book.
    currencies, rates : the currency of each foreign instrument, and what a unit of each currency is worth.
    unmeasured : the lines of the holdings that have no returns.
    eligible, settings : what a `target` without a book was chosen from, and by. They may not be known.
    priced, priced_from : what the run's `StoredReturns` cover, from the close of that day to that of `date`.
    """

    format: int = RECORD_FORMAT
    command: str
    date: dt.date
    saved: AwareDatetime
    currency: str
    is_simulated: bool = False
    is_sized: bool = True
    is_afterwards: bool = False
    horizon: Annotated[int, Field(ge=1)]
    confidence: Annotated[float, Field(gt=0, lt=1)]
    held: StoredBook | None = None
    after: StoredBook | None = None
    target: StoredBook | None = None
    limits: tuple[StoredLimit, ...] = ()
    index: str = ""
    index_has_dividends: bool | None = None
    account: str = ""
    cash_added: Number = 0.0
    currencies: dict[str, str] = {}
    rates: dict[str, Annotated[Number, Field(gt=0)]] = {}
    benchmark: dict[str, Annotated[Number, Field(gt=0)]] = {}
    groups: dict[str, str] = {}
    prices: dict[str, Annotated[Number, Field(gt=0)]] = {}
    renames: tuple[Rename, ...] = ()
    unmeasured: tuple[str, ...] = ()
    eligible: tuple[str, ...] = ()
    settings: dict[str, Any] = {}
    priced: tuple[str, ...] = ()
    priced_from: dt.date | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        _ = self.book  # refuses a record that has none
        if not 1900 <= self.date.year <= 2200:
            raise ValueError(f"it is dated {self.date}")
        return self

    @property
    def book(self) -> StoredBook:
        """The one that was held, or else the target."""
        book = self.held or self.target
        if book is None:
            raise ValueError("it has no book")
        return book

    def renamed(self, names: Mapping[str, str]) -> Self:
        """With its tickers under new codes. `names` maps old to new."""
        update: dict[str, Any] = {}
        for stage in ("held", "after", "target"):
            book = getattr(self, stage)
            update[stage] = book.renamed(names) if book else None
        for field in ("benchmark", "groups", "prices", "currencies"):
            update[field] = _renamed(getattr(self, field), names)
        for field in ("priced", "eligible"):
            update[field] = _renamed_list(getattr(self, field), names)
        return self.model_copy(update=update)

    def without_returns(self) -> Self:
        return self.model_copy(update={"priced": (), "priced_from": None})


class StoredReturns(Stored):
    """What a holder earned on each of the `dates`, as shares of the close before.

    Attributes
    ----------
    moves : of the price, past any split. None is a move that cleaning left out, or a day past the end of an index.
    dividends : by ex-date, where they can be told from the move.
    doubtful : the days of falls that count as losses, and may have been corporate actions.
    with_dividends : the tickers whose dividends are known, apart from the moves or within them.
    adjusted : those of them whose dividends are within the moves.
    """

    dates: tuple[dt.date, ...] = ()
    moves: dict[str, list[Annotated[Number, Field(ge=-1)] | None]] = {}
    dividends: dict[str, dict[dt.date, Number]] = {}
    doubtful: dict[str, list[dt.date]] = {}
    with_dividends: tuple[str, ...] = ()
    adjusted: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if list(self.dates) != sorted(set(self.dates)) or any(len(n) != len(self.dates) for n in self.moves.values()):
            raise ValueError("its returns do not match its dates")
        return self

    def renamed(self, names: Mapping[str, str]) -> Self:
        update = {field: _renamed(getattr(self, field), names) for field in ("moves", "dividends", "doubtful")}
        lists = {field: _renamed_list(getattr(self, field), names) for field in ("with_dividends", "adjusted")}
        return self.model_copy(update=update | lists)


class StoredCovariance(Stored):
    """The yardstick's covariance over the horizon."""

    tickers: tuple[str, ...] = ()
    rows: list[list[Number]] = []


class Run(NamedTuple):
    """A record, with its large parts fetched only if they are needed. `name` says where it came from."""

    record: Record
    returns: Callable[[], StoredReturns] = StoredReturns
    covariance: Callable[[], StoredCovariance] = StoredCovariance
    name: str = ""

    def renamed(self, names: Mapping[str, str]) -> "Run":
        if not names:
            return self

        def covariance() -> StoredCovariance:
            stored = self.covariance()
            return stored.model_copy(update={"tickers": _renamed_list(stored.tickers, names)})

        return Run(self.record.renamed(names), lambda: self.returns().renamed(names), covariance, self.name)


def _renamed_list(tickers: Iterable[str], names: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(names.get(ticker, ticker) for ticker in tickers)


def _renamed(by_ticker: Mapping[str, Item], names: Mapping[str, str]) -> dict[str, Item]:
    return {names.get(ticker, ticker): item for ticker, item in by_ticker.items()}
