"""The ``What if`` sheet: type over the weights, and plain formulas give the CVaR, the risk shares and the limits."""

import numpy as np
import pandas as pd

from cvarport.mandates.limit import TOLERANCE
from cvarport.numerics.arrays import Floats
from cvarport.reports.book.decision import fund_value
from cvarport.reports.book.what_if_days import tail_factor_cell
from cvarport.reports.book.what_if_model import MOST_SHEET_HOLDINGS, MOST_SHEET_STOCKS, STOCK_BOUNDS, JointLimit, WhatIf
from cvarport.reports.book.what_if_tail import TailModel
from cvarport.reports.book.words import measure_name
from cvarport.reports.brief import groups_of
from cvarport.reports.columns import DECIMAL, PERCENT, SCIENTIFIC, WHOLE
from cvarport.reports.excel.common import PAGE_WIDTH
from cvarport.reports.excel.formulas import Block
from cvarport.reports.excel.workbook import Page
from cvarport.risk.model import Risk
from cvarport.studies.assessment.book_risk import BookRisk
from cvarport.studies.assessment.book_study import BookStudy

BREACHED = "BREACHED"
WITHIN = "within"
# The largest short that may be typed, as a multiple of the value. A judgement: more is surely a slip.
MOST_SHORT = 10


def what_if_sheets(page: Page, study: BookStudy, book: BookRisk, subject: str, own: Risk | None = None) -> None:
    """Fill `page`, starting from the `book` that `subject` names, and add the hidden sheets that it calculates from.

    `own` is the risk of the model that chose the book, if one did.
    """
    model = WhatIf.of(study, book, own)
    if 0 < model.places.size <= MOST_SHEET_HOLDINGS:
        tail = TailModel.of(study.forecast, model.risk, model.places)
        _introduce(page, study, model, tail, subject)
        _Sheet(page, study, model).calculate(tail)
    else:
        page.paragraph(
            f"With over {MOST_SHEET_STOCKS} stocks this sheet covers the holdings only, up to {MOST_SHEET_HOLDINGS} of "
            f"them, and there are {model.places.size:,}. Try trades with cvarport risk --what-if."
        )
    page.finish(PAGE_WIDTH)
    page.print_upright()


def _introduce(page: Page, study: BookStudy, model: WhatIf, tail: TailModel | None, subject: str) -> None:
    page.paragraph(
        f"Type over the yellow cells, and the figures follow. The weights start as {subject}. The rest is cash. "
        "A short is negative, and a future takes no cash."
    )
    notes = [f"The {measure_name(study)} is the common yardstick's: the tail factor times the deviation."]
    if any(one.option for one in model.mandate.fund.instruments):
        notes.append(
            "With options the tail factor is held fixed, and their deltas come off any limit on the gross. Confirm a "
            "change with cvarport risk --what-if."
        )
    elif tail is None:
        notes.append("With so many stocks the tail factor is held fixed, so run again to confirm a large change.")
    elif tail.is_one_day:
        notes.append("The tail factor is worked out afresh from the past days.")
    else:
        notes.append(
            "Past a day the yardstick is simulated, and the tail factor here is an estimate of it. On trial "
            f"portfolios it missed by up to {tail.formula.error:.1%}."
        )
    if tail:
        notes.append("With a short or a suspended holding it is rougher.")
    if model.own:
        notes.append("The risk shares are the model's own, as those are what the limits were held on.")
    if model.places.size < model.weights.size:
        notes.append(f"With over {MOST_SHEET_STOCKS} stocks, this sheet covers the holdings only.")
    page.note(" ".join(notes))


def _state(is_breached: bool) -> str:
    return BREACHED if is_breached else WITHIN


def _state_formula(conditions: list[str]) -> str:
    if not conditions:
        return f'"{WITHIN}"'
    return f'IF(OR({",".join(conditions)}),"{BREACHED}","{WITHIN}")'


def _past(level: str, bound: str, sign: int) -> str:
    """The formula for whether a level is past its bound. `sign` is above zero for a cap, and below for a floor."""
    if sign > 0:
        return f"{level}>{bound}+{TOLERANCE:f}"
    return f"{level}<{bound}-{TOLERANCE:f}"


def _totals_table(model: WhatIf, value: float) -> pd.DataFrame:
    cvar, fund = model.cvar, model.mandate.fund
    totals = {
        "cvar_share": cvar,
        "cvar_dollars": cvar * value,
        "starting_cvar": cvar,
        "cash_share": fund.investable - fund.invested(model.weights),
        "breaches": sum(check.is_breached for check in model.checks) + sum(model.stocks_breached),
        "tail_factor": model.tail_factor,
        "fund_value": value,
    }
    return pd.DataFrame([totals])


def _stocks_table(study: BookStudy, model: WhatIf, value: float) -> pd.DataFrame:
    weights, shares = model.weights[model.places], model.risk_shares[model.places]
    stocks = pd.DataFrame({"ticker": model.tickers, "starting_weight": weights, "weight": weights})
    if study.command == "run" and model.mandate.fund.book:
        stocks.insert(1, "weight_now", model.mandate.current[model.places])
    stocks = stocks.assign(risk_share=shares, cvar_dollars=shares * model.cvar * value).join(model.stock_bounds)
    return stocks.assign(state=list(map(_state, model.stocks_breached)))


def _group_members(study: BookStudy, tickers: list[str]) -> pd.DataFrame:
    """A row for each stock and a column for each group, with one where it is a member."""
    groups = groups_of(tickers, study.prices) if study.prices.groups else pd.Series(index=tickers, dtype=str)
    return pd.get_dummies(groups, dtype=float)


def _limits_table(model: WhatIf) -> pd.DataFrame:
    rows = []
    for joint in model.checks:
        allowed = "at most" if joint.side > 0 else "at least"
        rows.append((joint.limit, joint.value, allowed, joint.bound, _state(joint.is_breached), joint.subject))
    return pd.DataFrame(rows, columns=["limit", "level", "allowed", "bound", "state", "subject"])


class _Sheet:
    """Lays the tables out with their starting values. `calculate` then links them."""

    def __init__(self, page: Page, study: BookStudy, model: WhatIf) -> None:
        self.model = model
        value = fund_value(study)
        page.subtitle("The whole book")
        self.totals = Block.on(page, _totals_table(model, value))
        page.sheet.freeze_panes(page.row, 0)

        page.subtitle("Stocks")
        stocks = _stocks_table(study, model, value)
        self.stocks = Block.on(page, stocks)

        self.members = _group_members(study, model.tickers)
        self.groups = None
        if self.members.size:
            page.subtitle("Groups")
            figures = stocks.set_index("ticker")[["starting_weight", "weight", "risk_share", "cvar_dollars"]]
            self.groups = Block.on(page, (self.members.T @ figures).reset_index(names="group"))

        page.subtitle("Limits on more than one stock")
        self.limits = Block.on(page, _limits_table(model))
        self.data = self._data_sheet(page)

    def _data_sheet(self, page: Page) -> Block:
        """One row a stock. The headings are ours, so that no ticker or group can stand for another column."""
        model = self.model
        weights = model.weights[model.places]
        covariance = model.among(model.risk.covariance)
        columns: dict[str, Floats | list[str]] = {"Ticker": model.tickers, "With the book": covariance @ weights}
        fund = model.mandate.fund
        kinds = {"Takes cash": fund.funding, "Is a stock": fund.is_stock, "Is in the gross": fund.in_gross}
        columns |= {name: np.asarray(flags, dtype=float)[model.places] for name, flags in kinds.items()}
        columns |= {f"Group {number + 1}": row for number, row in enumerate(self.members.to_numpy().T)}
        columns |= {
            f"Limit {number + 1}": check.row[model.places]
            for number, check in enumerate(model.checks)
            if check.row is not None
        }
        if model.mandate.fund.book:
            columns["Weight now"] = model.mandate.current[model.places]
        columns |= {f"Covariance {number + 1}": row for number, row in enumerate(covariance)}
        if model.own_cone:
            own = model.among(model.own_cone.matrix)
            columns |= {"Own with the book": own @ weights, "Own mean": model.own_cone.mean[model.places]}
            columns |= {f"Own {number + 1}": row for number, row in enumerate(own)}
        tracking = model.mandate.terms.tracking
        if tracking:
            annual = model.among(tracking.covariance)
            columns |= {
                "Annual with the book": annual @ weights,
                "Annual with the benchmark": tracking.with_benchmark[model.places],
            }
            columns |= {f"Annual {number + 1}": row for number, row in enumerate(annual)}
        table = pd.DataFrame(columns)
        reading = (
            "Covariance 1 is with the first stock, and so on. Groups and limits are numbered as on the What if sheet."
        )
        data = page.workbook.diagnostic(
            "What if data", "What the What if sheet calculates from", table, reading, grid=SCIENTIFIC
        )
        return Block(data, data.tables[0], table)

    def _data(self, column: str) -> str:
        return self.data.from_elsewhere(self.data.column(column))

    def calculate(self, tail: TailModel | None) -> None:
        """Lay formulas over the starting values, so that they follow the weights."""
        names = self.totals.page.workbook.writer
        names.define_name("what_if_weights", f"={self.stocks.from_elsewhere(self.stocks.column('weight'))}")
        names.define_name("what_if_cvar", f"={self.totals.from_elsewhere(self.totals.cell('cvar_share'))}")
        self.stocks.to_type_over("weight", least=-MOST_SHORT)
        self.totals.to_type_over("fund_value")
        self._with_the_book("With the book", "Covariance")
        if self.model.own:
            self._with_the_book("Own with the book", "Own")
        if tail:
            self._calculate_tail(tail)
        if self.model.mandate.terms.tracking:
            self._with_the_book("Annual with the book", "Annual")
        self._calculate_totals()
        self._calculate_stocks()
        self._calculate_limits()
        if self.groups:
            members = [self._data(f"Group {number + 1}") for number in range(self.members.shape[1])]
            for column in ("weight", "risk_share", "cvar_dollars"):
                self.groups.calculate(column, [f"SUMPRODUCT({row},{self.stocks.column(column)})" for row in members])

    def _with_the_book(self, column: str, matrix: str) -> None:
        """Fill a `column` of the data sheet with the `matrix` times the weights."""
        weights = self.stocks.from_elsewhere(self.stocks.column("weight"))
        rows = [self.data.column(f"{matrix} {number + 1}") for number in range(self.model.places.size)]
        self.data.calculate(column, [f"SUMPRODUCT({row},{weights})" for row in rows], [SCIENTIFIC] * len(rows))

    def _calculate_tail(self, tail: TailModel) -> None:
        model, workbook = self.model, self.totals.page.workbook
        weights = list(map(self.stocks.from_elsewhere, self.stocks.cells("weight")))
        cell = tail_factor_cell(
            workbook, tail, model.start[model.places], model.tail_factor, weights, self._deviation()
        )
        self.totals.calculate("tail_factor", [cell])

    def _times_weights(self, column: str) -> str:
        return f"SUMPRODUCT({self.stocks.from_elsewhere(self.stocks.column('weight'))},{self._data(column)})"

    def _deviation(self, column: str = "With the book") -> str:
        return f"SQRT(MAX(0,{self._times_weights(column)}))"

    @property
    def _own_cvar(self) -> str:
        """The formula for the model's own CVaR, with the tail of the starting weights."""
        return f"({self._deviation('Own with the book')}-{self._times_weights('Own mean')})"

    def _risk_share(self, row: int) -> str:
        """The weight times the marginal CVaR, over the CVaR."""

        def data(column: str) -> str:
            return self.data.from_elsewhere(self.data.cell(column, row))

        weight = self.stocks.cell("weight", row)
        if self.model.own is None:
            return f"{weight}*{data('With the book')}/{self._times_weights('With the book')}"
        marginal = f"{data('Own with the book')}/{self._deviation('Own with the book')}-{data('Own mean')}"
        return f"{weight}*({marginal})/{self._own_cvar}"

    def _invested(self, weights: str) -> str:
        return f"SUMPRODUCT({weights},{self._data('Takes cash')})"

    def _calculate_totals(self) -> None:
        totals = self.totals
        counts = [f'COUNTIF({block.column("state")},"{BREACHED}")' for block in (self.stocks, self.limits)]
        totals.calculate("cvar_share", [f"{totals.cell('tail_factor')}*{self._deviation()}"])
        totals.calculate("cvar_dollars", [f"{totals.cell('cvar_share')}*{totals.cell('fund_value')}"])
        invested = self._invested(self.stocks.column("weight"))
        totals.calculate("cash_share", [f"{self.model.mandate.fund.investable:.17G}-{invested}"])
        totals.calculate("breaches", ["+".join(counts)])

    def _calculate_stocks(self) -> None:
        stocks = self.stocks
        cvar, rows = self.totals.cell("cvar_share"), range(self.model.places.size)
        stocks.calculate("risk_share", [f"IF({cvar}>0,{self._risk_share(row)},0)" for row in rows])
        stocks.calculate(
            "cvar_dollars", [f"{share}*{self.totals.cell('cvar_dollars')}" for share in stocks.cells("risk_share")]
        )
        stocks.calculate("state", [_state_formula(self._breaches_of(row)) for row in rows])
        stocks.mark("state", BREACHED)

    def _breaches_of(self, row: int) -> list[str]:
        """A condition for each bound on the stock in this row, true when it is breached."""
        conditions = []
        weight = self.stocks.cell("weight", row)
        for name in map(str, self.model.stock_bounds.iloc[row].dropna().index):
            measure, side = STOCK_BOUNDS[name]
            bound = self.stocks.cell(name, row)
            if measure == "if_held":
                conditions.append(f"AND({weight}<>0,{_past(f'ABS({weight})', bound, -1)})")
            else:
                conditions.append(_past(self.stocks.cell(measure, row), bound, side))
        return conditions

    def _calculate_limits(self) -> None:
        checks = self.model.checks
        looks = [{"count": WHOLE, "beta": DECIMAL}.get(check.measure, PERCENT) for check in checks]
        self.limits.calculate("level", [self._level(number, check) for number, check in enumerate(checks)], looks)
        self.limits.restyle("bound", looks)
        sides = zip(self.limits.cells("level"), self.limits.cells("bound"), checks, strict=True)
        self.limits.calculate(
            "state", [_state_formula([_past(level, bound, check.side)]) for level, bound, check in sides]
        )
        self.limits.mark("state", BREACHED)

    def _level(self, number: int, check: JointLimit) -> str:
        """The formula for the level of a limit on more than one stock."""
        weights = self.stocks.column("weight")
        tracking = self.model.mandate.terms.tracking
        if check.row is not None:
            return f"SUMPRODUCT({self._data(f'Limit {number + 1}')},{self.stocks.column(check.kind)})"
        if check.kind == "holdings":
            return f"SUMPRODUCT(({weights}<>0)*{self._data('Is a stock')})"
        if check.kind == "gross":
            return f"SUMPRODUCT(ABS({weights}),{self._data('Is in the gross')})"
        if check.kind == "turnover":
            now, flow = self._data("Weight now"), self.model.mandate.fund.flow
            of_flow = f"ABS(MEDIAN(0,{flow:.17G},{self._invested(weights)}-{self._invested(now)}))"
            return f"(SUMPRODUCT(ABS({weights}-{now}))-{of_flow})/2"
        if check.kind == "tracking" and tracking:
            active = f"{self._data('Annual with the book')}-2*{self._data('Annual with the benchmark')}"
            return f"SQRT(MAX(0,SUMPRODUCT({weights},{active})+{tracking.of_benchmark:.17G}))"
        cvar = self.totals.cell("cvar_share")
        if self.model.own is None:
            return cvar
        # The budget holds on both, and the model's tail is taken to move as the yardstick's does.
        return f"MAX({cvar},{self._own_cvar}*{self.totals.cell('tail_factor')}/{self.model.tail_factor:.17G})"
