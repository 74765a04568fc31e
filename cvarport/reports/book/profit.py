"""The profit or loss since an earlier study, in tables and in words."""

import math

import pandas as pd

from cvarport.market.currencies import money
from cvarport.market.tickers import name_some
from cvarport.studies.history.spans import Span

# How many stocks are named as causes of the profit: a judgement of what one sentence can hold.
MOST_CAUSES = 3
# As a share of the value. Less is judged to be the rounding of a statement.
LEAST_FLOW = 5e-5
# A smaller amount would be shown as no dollars.
LEAST_AMOUNT = 0.5


def span_figures(span: Span) -> dict[str, float]:
    """A span's return, profit and flows, as a table's row. Amounts are NaN if the book's size is not known."""
    amounts = {"profit": span.profit, "dividends": span.dividends, "trading_costs": -span.parts["trading"]}
    amounts |= {"flow": span.flow, "unexplained": span.unexplained}
    if span.is_sized:
        amounts = {name: round(amount, 6) + 0.0 for name, amount in amounts.items()}
    else:
        amounts = dict.fromkeys(amounts, math.nan)
    benchmark_return = span.benchmark.total if span.benchmark else math.nan
    return {
        "return": span.earned,
        "benchmark_return": benchmark_return,
        **amounts,
        "days": span.days,
        "loss": span.first_loss,
    }


def profit_tables(span: Span) -> dict[str, pd.DataFrame]:
    """The tables of the profit since an earlier study, in all and by stock."""
    dates = {"since": pd.Timestamp(span.start.date), "date": pd.Timestamp(span.end.date)}
    forecast = {"next_var": span.book.next_var, "next_cvar": span.book.next_cvar}
    profits = pd.Series(span.gains).sort_values(key=abs, ascending=False, kind="stable")
    amounts = profits if span.is_sized else math.nan
    by_stock = pd.DataFrame({"profit": amounts, "contribution": pd.Series(span.returns)[profits.index]})
    return {
        "profit": pd.DataFrame([dates | span_figures(span) | forecast]).astype(dict.fromkeys(forecast, float)),
        "profit_by_stock": by_stock.reset_index(names="ticker"),
    }


def gained(change: float, amount: str) -> str:
    """As in "gained $5" or "lost $5", by the sign of the `change`."""
    verb = "lost" if change < 0 else "gained"
    return f"{verb} {amount}"


def _size(span: Span, amount: float) -> str:
    """An amount without its sign: in money, or as a share of the value if the book's size is not known."""
    if span.is_sized:
        return money(abs(amount), span.start.currency)
    return f"{abs(amount) / span.opening:.2%}"


def profit_headline(span: Span) -> str:
    """The profit, against the benchmark and the forecast."""
    share = f" ({abs(span.earned):.2%})" if span.is_sized else ""
    opening = f"Since {span.start.date} the fund has {gained(span.profit, _size(span, span.profit))}{share}"
    if span.benchmark:
        total = span.benchmark.total
        opening += f", while {span.benchmark.name or 'the benchmark'} {gained(total, f'{abs(total):.2%}')}"
    return f"{opening}. {_against_forecast(span)}".strip()


def profit_paragraph(span: Span) -> str:
    """The headline, and then the stocks, dividends, costs and flows behind it."""
    sentences = [profit_headline(span), *_largest_causes(span), *_other_causes(span), *_flow_sentences(span)]
    unknown = [doubt.ticker for doubt in span.doubts if doubt.matter in ("no_return", "left_out")]
    if unknown:
        sentences.append(f"A move that is not known counts as none, for {name_some(dict.fromkeys(unknown))}.")
    return " ".join(sentences)


def _largest_causes(span: Span) -> list[str]:
    largest = sorted(span.earnings.items(), key=lambda item: -abs(item[1].total))[:MOST_CAUSES]
    causes = [
        f"{ticker} {gained(earned.total, _size(span, earned.total))}" for ticker, earned in largest if earned.total
    ]
    if not causes:
        return []
    return [f"{', '.join(causes)}."]


def _other_causes(span: Span) -> list[str]:
    outcome = "losses" if span.other_lines < 0 else "gains"
    dividends = "dividends paid on shorts" if span.dividends < 0 else "dividends"
    parts = {
        dividends: abs(span.dividends),
        "estimated trading costs": span.estimated_costs,
        f"{outcome} on other lines": abs(span.other_lines),
    }
    least = LEAST_AMOUNT if span.is_sized else LEAST_FLOW * span.opening
    counted = [f"{_size(span, amount)} of {name}" for name, amount in parts.items() if amount >= least]
    if not counted:
        return []
    return [f"The total counts {' and '.join(counted)}."]


def _flow_sentences(span: Span) -> list[str]:
    """The changes of value that are not return: money in or out, and what is unexplained."""
    if not span.is_sized:
        return []
    sentences = []
    flows, unexplained = span.parts["flows"], span.unexplained
    if flows:
        moved = "came in" if flows > 0 else "went out"
        sentences.append(f"Another {_size(span, flows)} {moved}, which is not return.")
    # A dividend is earned, or owed on a short, on its ex-date, and its cash may not have moved yet.
    if unexplained * span.dividends < 0:
        unexplained = math.copysign(max(abs(unexplained) - abs(span.dividends), 0.0), unexplained)
    if abs(unexplained) > LEAST_FLOW * span.opening:
        change, direction = ("rise", "in") if unexplained > 0 else ("fall", "out")
        sentences.append(
            f"A {change} of {_size(span, unexplained)} in its value is unexplained, and is not counted as return. "
            f"It may be money {direction}."
        )
    return sentences


def _against_forecast(span: Span) -> str:
    var, cvar, loss = span.book.next_var, span.book.next_cvar, span.first_loss
    if var is None or cvar is None or math.isnan(loss):
        return ""
    side = "past" if loss > var else "within"
    verdict = f"{side} the one-day VaR of {var:.2%}"
    if span.days > 1:
        return f"On the first of those {span.days} days it {gained(-loss, f'{abs(loss):.2%}')}, {verdict}."
    return f"That is {verdict} that was forecast, with a CVaR of {cvar:.2%}."
