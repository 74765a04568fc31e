"""What the results of ``risk`` and ``run`` have in common."""

from dataclasses import dataclass
from functools import cached_property

from cvarport.books.valuation import Valuation
from cvarport.mandates.mandate import Mandate
from cvarport.margins.model import Margins
from cvarport.market.findings import Finding
from cvarport.market.record import Run
from cvarport.market.statement import OtherLine
from cvarport.risk.forecast import Forecast
from cvarport.studies.assessment.book_risk import Assessor, BookRisk
from cvarport.studies.assessment.changes import Changes, changes_since
from cvarport.studies.assessment.history import PastVolatility, RiskHistory
from cvarport.studies.history.paths import ReturnPaths
from cvarport.studies.history.reconciling import span_between
from cvarport.studies.history.recording import RecordedBooks, run_of
from cvarport.studies.history.spans import Span
from cvarport.studies.inputs import Inputs
from cvarport.studies.model_run import Runs
from cvarport.studies.settings import MeasureSettings
from cvarport.studies.study import Study
from cvarport.studies.workers import one_thread

NOW = "now"
AFTER = "after"
# The exit status when a book breaks a limit, or has a line whose risk is not measured.
BREACH_STATUS = 4


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BookStudy(Study):
    """A study that measures books. Its `books` are by stage, such as ``now`` or ``target``.

    `changes` is of the first, and `history` of the one that leads.
    """

    settings: MeasureSettings
    forecast: Forecast
    valuation: Valuation | None
    mandate: Mandate
    runs: Runs
    assessor: Assessor
    books: dict[str, BookRisk]
    benchmark: BookRisk | None
    changes: Changes | None

    @property
    def margins(self) -> Margins:
        return self.forecast.margins

    @property
    def first_book(self) -> BookRisk:
        """The one that a later study's ``--since`` starts from."""
        return self.books[NOW]

    @property
    def leading_book(self) -> BookRisk:
        return self.books[NOW]

    @cached_property
    def history(self) -> RiskHistory:
        weights = self.leading_book.weights
        with one_thread():
            past = PastVolatility(self.forecast, self.margins.returns.dates[0])
            return past.history(weights, self.assessor.periods.daily_losses(weights))

    @cached_property
    def run(self) -> Run:
        books = RecordedBooks(self.first_book, held=self.books.get(NOW), after=self.books.get(AFTER))
        return run_of(self, self.settings, self.forecast, self.mandate, books)

    @property
    def records(self) -> dict[str, Run]:
        """The earlier one is kept too, so that the recipe needs no other folder."""
        if self.given.earlier is None:
            return {".": self.run}
        earlier = self.given.earlier.run
        return {".": self.run, "since": Run(earlier.record.without_returns(), covariance=earlier.covariance)}

    @cached_property
    def profit(self) -> Span | None:
        """Since the earlier study, if that was on an earlier day and both have a book."""
        then = self.given.earlier.run.record if self.given.earlier else None
        if then is None or then.held is None or NOW not in self.books or then.date == self.run.record.date:
            return None
        return span_between([then], self.run.record, ReturnPaths([self.run]))

    @property
    def unmeasured(self) -> list[OtherLine]:
        return self.books[NOW].book.unmeasured if NOW in self.books else []

    @property
    def is_in_doubt(self) -> bool:
        """Whether some line's risk is not measured, and the user has not accepted that."""
        return bool(self.unmeasured) and not self.settings.allow_unmeasured

    @property
    def side_by_side(self) -> dict[str, BookRisk]:
        """The books whose CVaRs the reader is to compare."""
        return self.books

    @property
    def earlier_repairs(self) -> list[Finding]:
        """The returns from before the study's window that cleaning changed. Only replays use those."""
        first = self.margins.returns.dates[0]
        history = self.forecast.history
        stocks = set(history.tickers)
        changed = [
            row
            for row in history.findings
            if row.action in ("return_dropped", "adjusted") or row.code == "doubtful_fall"
        ]
        return [row for row in changed if row.date < first and row.ticker in stocks]


def findings_of(forecast: Forecast) -> tuple[Finding, ...]:
    """What cleaning found in the stocks, and in the index and drivers."""
    of_series = (finding for series in forecast.series.values() for finding in series.findings)
    return (*forecast.margins.returns.findings, *of_series)


def changes_of(book: BookRisk, inputs: Inputs, assessor: Assessor) -> Changes | None:
    """Why the book's CVaR differs from that of ``--since``. None unless that measured the same kind of CVaR."""
    settings = assessor.forecast.settings
    if inputs.earlier is None or not inputs.earlier.measures_as(settings.horizon, settings.confidence):
        return None
    has_shares = inputs.statement is not None and not inputs.statement.is_weights
    return changes_since(inputs.earlier, book.book, has_shares, assessor.forecast, assessor.periods.past)
