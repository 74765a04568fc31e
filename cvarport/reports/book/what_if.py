"""The ``What if`` sheet: type over the weights, and plain formulas give the CVaR, the risk shares and the limits."""

import numpy as np
import pandas as pd

from cvarport.mandates.limit import TOLERANCE
from cvarport.numerics.arrays import Floats
from cvarport.reports.book.decision import fund_value
from cvarport.reports.book.what_if_model import MOST_HOLDINGS, MOST_STOCKS, STOCK_BOUNDS, Check, WhatIf
from cvarport.reports.book.words import measure_name
from cvarport.reports.brief import groups_of
from cvarport.reports.columns import DECIMAL, PERCENT, SCIENTIFIC, WHOLE
from cvarport.reports.excel.common import CAUTION, PAGE_WIDTH
from cvarport.reports.excel.formulas import Block
from cvarport.reports.excel.workbook import Page
from cvarport.studies.assessment.book_risk import BookRisk
from cvarport.studies.assessment.book_study import BookStudy

BREACHED = "BREACHED"
WITHIN = "within"
MOST_SHORT = 10


def what_if_sheets(page: Page, study: BookStudy, book: BookRisk, subject: str) -> None:
    """Fill `page`, starting from the `book` that `subject` names, and add the hidden sheet that it calculates from."""
    model = WhatIf.of(study, book)
    if 0 < model.places.size <= MOST_HOLDINGS:
        _introduce(page, study, model, subject)
        _Sheet(page, study, model).calculate()
    else:
        page.paragraph(
            f"With over {MOST_STOCKS} stocks this sheet covers the holdings only, up to {MOST_HOLDINGS} of them, and "
            f"there are {model.places.size:,}. Try trades with cvarport risk --what-if."
        )
    page.finish(PAGE_WIDTH)
    page.print_upright()


def _introduce(page: Page, study: BookStudy, model: WhatIf, subject: str) -> None:
    page.paragraph(
        f"Type over the yellow cells, and the figures follow. The weights start as {subject}. The rest is cash. "
        "A short is negative, and a future takes no cash."
    )
    page.note(
        f"The {measure_name(study)} is the tail factor times the deviation, from the common yardstick's covariance. "
        "The tail factor is held fixed at that of the starting weights, so run again to confirm a large change."
    )
    if model.places.size < model.weights.size:
        page.note(f"With over {MOST_STOCKS} stocks, this sheet covers the holdings only.")
    on_shares = any(model.stocks_breached) or any(check.is_breached for check in model.checks)
    if on_shares and model.mandate.terms.limits_shares and not model.mandate.on_yardstick:
        page.paragraph(
            "With no book to trade, the target was held to its limits on its own model's risk shares. Those here are "
            "the yardstick's, so a stock or group that is at its limit on the model can start above it here.",
            bg_color=CAUTION,
        )


def _states(breached: list[bool]) -> list[str]:
    return [BREACHED if one else WITHIN for one in breached]


def _state_formula(conditions: list[str]) -> str:
    return f'IF(OR({",".join(conditions)}),"{BREACHED}","{WITHIN}")' if conditions else f'"{WITHIN}"'


def _past(level: str, bound: str, sign: int) -> str:
    return f"{level}>{bound}+{TOLERANCE:f}" if sign > 0 else f"{level}<{bound}-{TOLERANCE:f}"


class _Sheet:
    """Lays the tables out with their starting values. `calculate` then links them."""

    def __init__(self, page: Page, study: BookStudy, model: WhatIf) -> None:
        self.model = model
        weights = model.weights[model.places]
        shares = model.risk_shares[model.places]
        cvar = model.risk.cvar(model.weights)
        value = fund_value(study)
        breached = [check.is_breached for check in model.checks]
        totals = {
            "cvar_share": cvar,
            "cvar_dollars": cvar * value,
            "starting_cvar": cvar,
            "cash_share": model.mandate.fund.investable - model.mandate.fund.invested(model.weights),
            "breaches": sum(breached) + sum(model.stocks_breached),
            "tail_factor": model.tail_factor,
            "fund_value": value,
        }
        page.subtitle("The whole book")
        self.totals = Block.on(page, pd.DataFrame([totals]))
        page.sheet.freeze_panes(page.row, 0)

        page.subtitle("Stocks")
        stocks = pd.DataFrame({"ticker": model.tickers, "starting_weight": weights, "weight": weights})
        if study.command == "run" and model.mandate.fund.book:
            stocks.insert(1, "weight_now", model.mandate.current[model.places])
        stocks = stocks.assign(risk_share=shares, cvar_dollars=shares * cvar * value).join(model.stock_bounds)
        self.stocks = Block.on(page, stocks.assign(state=_states(model.stocks_breached)))

        groups = (
            groups_of(model.tickers, study.prices) if study.prices.groups else pd.Series(index=model.tickers, dtype=str)
        )
        self.members = pd.get_dummies(groups, dtype=float)
        self.groups = None
        if self.members.size:
            page.subtitle("Groups")
            sums = (
                self.members.T @ stocks.set_index("ticker")[["starting_weight", "weight", "risk_share", "cvar_dollars"]]
            )
            self.groups = Block.on(page, sums.reset_index(names="group"))

        page.subtitle("Limits on more than one stock")
        rows = [
            (one.limit, one.value, "at most" if one.side > 0 else "at least", one.bound, state, one.subject)
            for one, state in zip(model.checks, _states(breached), strict=True)
        ]
        limits = pd.DataFrame(rows, columns=["limit", "level", "allowed", "bound", "state", "subject"])
        self.limits = Block.on(page, limits)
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

    def calculate(self) -> None:
        names = self.totals.page.workbook.writer
        names.define_name("what_if_weights", f"={self.stocks.from_elsewhere(self.stocks.column('weight'))}")
        names.define_name("what_if_cvar", f"={self.totals.from_elsewhere(self.totals.cell('cvar_share'))}")
        self.stocks.to_type_over("weight", least=-MOST_SHORT)
        self.totals.to_type_over("fund_value")
        self._with_the_book("With the book", "Covariance")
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
        weights = self.stocks.from_elsewhere(self.stocks.column("weight"))
        rows = [self.data.column(f"{matrix} {number + 1}") for number in range(self.model.places.size)]
        self.data.calculate(column, [f"SUMPRODUCT({row},{weights})" for row in rows], [SCIENTIFIC] * len(rows))

    @property
    def _variance(self) -> str:
        return f"SUMPRODUCT({self.stocks.column('weight')},{self._data('With the book')})"

    def _invested(self, weights: str) -> str:
        return f"SUMPRODUCT({weights},{self._data('Takes cash')})"

    def _calculate_totals(self) -> None:
        totals = self.totals
        counts = [f'COUNTIF({block.column("state")},"{BREACHED}")' for block in (self.stocks, self.limits)]
        totals.calculate("cvar_share", [f"{totals.cell('tail_factor')}*SQRT(MAX(0,{self._variance}))"])
        totals.calculate("cvar_dollars", [f"{totals.cell('cvar_share')}*{totals.cell('fund_value')}"])
        invested = self._invested(self.stocks.column("weight"))
        totals.calculate("cash_share", [f"{self.model.mandate.fund.investable:.17G}-{invested}"])
        totals.calculate("breaches", ["+".join(counts)])

    def _calculate_stocks(self) -> None:
        stocks = self.stocks
        parts = zip(
            stocks.cells("weight"), map(self.data.from_elsewhere, self.data.cells("With the book")), strict=True
        )
        cvar = self.totals.cell("cvar_share")
        variance = f"({cvar}/{self.totals.cell('tail_factor')})^2"
        stocks.calculate("risk_share", [f"IF({cvar}>0,{weight}*{part}/{variance},0)" for weight, part in parts])
        stocks.calculate(
            "cvar_dollars", [f"{share}*{self.totals.cell('cvar_dollars')}" for share in stocks.cells("risk_share")]
        )
        stocks.calculate("state", [_state_formula(self._breaches_of(row)) for row in range(self.model.places.size)])
        stocks.mark("state", BREACHED)

    def _breaches_of(self, row: int) -> list[str]:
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

    def _level(self, number: int, check: Check) -> str:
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
        return self.totals.cell("cvar_share")
