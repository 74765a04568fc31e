"""The hidden sheet that takes the ``What if`` weights through every past day, to give their own tail factor."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from xlsxwriter.utility import xl_col_to_name

from cvarport.margins import market_scale
from cvarport.numerics.arrays import Floats
from cvarport.reports.book.what_if_tail import PortfolioPast, TailModel
from cvarport.reports.columns import DECIMAL, SCIENTIFIC
from cvarport.reports.excel.formulas import Block
from cvarport.reports.excel.workbook import Page, Workbook
from cvarport.risk.residuals import LARGEST_GAIN, LEAST_SEEN

SHEET, TITLE = "What if days", "The What if weights on each past day"
_READING = (
    "An exposure is a weight times a volatility. Each day has the variance of the stocks that traded, the book's "
    "residual, the square of the scale on volatility that follows it, and the outcome whose worst cases are the tail."
)
# The columns of the fields of `PortfolioPast`, after the dates in A.
_VARIANCE, _RESIDUAL, _SQUARE, _OUTCOME = "BCDE"


def tail_factor_cell(
    workbook: Workbook, model: TailModel, start: Floats, tail_factor: float, weights: Sequence[str], deviation: str
) -> str:
    """Add the sheet, and return the reference of its tail factor.

    `weights` and `deviation` are references, and the tail factor is exact at the `start`.
    """
    page = Page(workbook, SHEET, TITLE)
    page.note(_READING)
    sheet = _Sheet(page, model, start, tail_factor)
    sheet.calculate_exposures(weights)
    sheet.calculate_days()
    sheet.calculate_totals(weights, deviation)
    page.finish()
    workbook.hide(page, TITLE)
    return sheet.totals.from_elsewhere(sheet.totals.cell("tail_factor"))


class _Sheet:
    """Lays out the days with their starting values. The `calculate` methods then lay formulas over them."""

    def __init__(self, page: Page, model: TailModel, start: Floats, tail_factor: float) -> None:
        self.page, self.model, self.start = page, model, start
        self.days, figures, exposures = model.days(start), model.figures(start), model.exposures(start)
        self.correction = tail_factor / model.formula(figures)
        outcome = np.sort(self.days.outcome[~np.isnan(self.days.outcome)])
        tail_days = (1 - model.risk.confidence) * outcome.size
        totals = {
            "variance": exposures @ model.correlation @ exposures,
            "residual_deviation": np.nanstd(self.days.residual),
            "tail_days": tail_days,
            "worst_kept": outcome[math.ceil(tail_days - 1e-9) - 1],
            **figures._asdict(),
            "tail_factor": tail_factor,
        }
        self.totals = Block.on(page, pd.DataFrame([totals]))
        self.names = [f"Stock {number + 1}" for number in range(exposures.size)]
        self.exposures = self._matrix("Exposures of " + ", ".join(model.tickers), exposures[None])
        self.correlation = self._matrix("Correlations", model.correlation)
        titles = ("Past covariance, as the closes fell", "Past covariance, on one clock")
        self.clocks = list(map(self._matrix, titles, model.clocks or ()))

        page.subtitle("Days")
        kinds = ["residual", "outcome"] if model.is_rescaled else ["residual"]
        headings = ["Date", *(name.capitalize() for name in PortfolioPast._fields)]
        headings += [f"{name} {kind}" for kind in kinds for name in self.names]
        page.table(pd.DataFrame(columns=headings), DECIMAL)
        # As a formula counts them, from one.
        self.rows = range(page.row + 1, page.row + 1 + len(model.dates))
        by_stock = np.hstack([model.residuals, model.outcomes][: len(kinds)])
        page.numbers(model.dates, by_stock, first_column=1 + len(PortfolioPast._fields))

    def _matrix(self, title: str, matrix: Floats) -> Block:
        self.page.subtitle(title)
        return Block.on(self.page, pd.DataFrame(matrix, columns=self.names), SCIENTIFIC)

    def _quadratic(self, row: str, matrix: Block) -> str:
        return f"SUMPRODUCT(MMULT({row},{matrix.cells_in_all})*{row})"

    def _of_stocks(self, row: int, is_outcome: bool = False) -> str:
        """The range of one day's residuals, or outcomes, across the stocks."""
        first = 1 + len(PortfolioPast._fields)
        if is_outcome and self.model.is_rescaled:
            first += len(self.names)
        return f"{xl_col_to_name(first)}{row}:{xl_col_to_name(first + len(self.names) - 1)}{row}"

    def _of_days(self, column: str) -> str:
        return f"${column}${self.rows[0]}:${column}${self.rows[-1]}"

    def calculate_exposures(self, weights: Sequence[str]) -> None:
        for name, betas, volatility in zip(self.names, self.model.betas.T, self.model.volatility, strict=True):
            parts = [f"{weight}*{beta * volatility:.17G}" for weight, beta in zip(weights, betas, strict=True) if beta]
            self.exposures.calculate(name, ["+".join(parts)], [SCIENTIFIC])

    def calculate_days(self) -> None:
        exposures, variance = self.exposures.cells_in_all, self.totals.cell("variance")
        # Days with the same gaps have the same variance.
        first_with_gaps = {np.zeros(len(self.names), dtype=bool).tobytes(): variance}
        for row, gaps, *figures in zip(self.rows, np.isnan(self.model.residuals), *self.days, strict=True):
            that_day, residual = f"{_VARIANCE}{row}", f"{_RESIDUAL}{row}"
            of_traded = first_with_gaps.setdefault(gaps.tobytes(), that_day)
            if of_traded == that_day:
                of_traded = self._quadratic(f"ISNUMBER({self._of_stocks(row)})*{exposures}", self.correlation)
            before = f"{_SQUARE}{row - 1}" if row > self.rows[0] else "1"
            outcome = f"SUMPRODUCT({self._of_stocks(row, is_outcome=True)},{exposures})/SQRT({that_day}*{before})"
            if self.model.caps_gains:
                outcome = f"MIN({outcome},{LARGEST_GAIN})"
            of_book = f"SUMPRODUCT({self._of_stocks(row)},{exposures})/SQRT({that_day})"
            square = self._next_square(before, residual) if self.model.has_scale else "1"
            formulas = (
                of_traded,
                f'IF({that_day}>{LEAST_SEEN**2:f}*{variance},{of_book},"")',
                square,
                f'IF({residual}="","",{outcome})',
            )
            for column, (formula, figure) in enumerate(zip(formulas, figures, strict=True), 1):
                shown = "" if math.isnan(figure) else figure
                self.page.sheet.write_formula(row - 1, column, formula, None, shown)

    def _next_square(self, before: str, residual: str) -> str:
        """The formula for one day's step of the squared scale on volatility, as in `market_scale`."""
        response = f"({market_scale.RESPONSE}+{market_scale.RESPONSE_TO_FALLS}*({residual}<0))"
        size = f"MIN(({residual}/{self.totals.cell('residual_deviation')})^2,{market_scale.LARGEST_SQUARE})"
        news = f'IF({residual}="",{market_scale.MEAN_RESPONSE:g},{response}*{size})'
        return f"{market_scale.CONSTANT:g}+{market_scale.PERSISTENCE}*{before}+{news}"

    def calculate_totals(self, weights: Sequence[str], deviation: str) -> None:
        model, cell, outcomes = self.model, self.totals.cell, self._of_days(_OUTCOME)
        exposures, edge = self.exposures.cells_in_all, cell("worst_kept")
        beyond = f'(SUMIF({outcomes},"<"&{edge})-COUNTIF({outcomes},"<"&{edge})*{edge})/{cell("tail_days")}'
        level, on_scale, on_tail, on_deviation, _ = model.formula
        # The scale of a hedged book has another rule, which the correction stands in for.
        correction = f"{self.correction:.17G}"
        if self.start.min() < 0:
            correction = f"IF(MIN({weights[0]}:{weights[-1].rpartition('!')[2]})<0,{correction},1)"
        staggering = "/".join(self._quadratic(exposures, clock) for clock in self.clocks) if self.clocks else "1"
        of_days = {
            "residual_deviation": f"STDEVP({self._of_days(_RESIDUAL)})",
            "tail_days": f"{1 - model.risk.confidence:.17G}*COUNT({outcomes})",
            "worst_kept": f"SMALL({outcomes},ROUNDUP({cell('tail_days')}-0.000000001,0))",
            "scale": f"SQRT({_SQUARE}{self.rows[-1]})",
            "tail_mean": f"({model.mean_removed}*AVERAGE({outcomes})-{edge}-{beyond})/STDEVP({outcomes})",
            "deviation": deviation,
            "staggering": f"SQRT({staggering})",
            "tail_factor": f"{correction}*EXP({level:.17G}+{on_deviation:.17G}*{cell('deviation')})"
            f"*{cell('scale')}^({on_scale:.17G})*{cell('tail_mean')}^({on_tail:.17G})*{cell('staggering')}",
        }
        self.totals.calculate("variance", [self._quadratic(exposures, self.correlation)], [SCIENTIFIC])
        for column, formula in of_days.items():
            # A book of cash alone has no days.
            self.totals.calculate(column, [f"IF({cell('variance')}>0,{formula},0)"])
