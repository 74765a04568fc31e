"""The profit or loss since an earlier study, in tables and in words."""

import math
from functools import partial

import pandas as pd

from cvarport.market.currencies import money
from cvarport.market.tickers import name_some
from cvarport.studies.history.spans import Span

# How many stocks are named as causes of the profit.
MOST_NAMED = 3
# As a share of the value. Less is the rounding of a statement.
LEAST_FLOW = 5e-5
# A smaller amount would be shown as no dollars.
LEAST_AMOUNT = 0.5


def span_figures(span: Span) -> dict[str, float]:
    """A span's return, profit and flows, as a table's row. Amounts are NaN if the book's size is not known."""
    amounts = {"profit": span.profit, "dividends": span.dividends, "trading_costs": -span.parts["trading"]}
    amounts |= {"flow": span.flow, "unexplained": span.unexplained}
    return {
        "return": span.earned,
        "benchmark_return": span.benchmark.total if span.benchmark else math.nan,
        **{name: round(amount, 6) + 0.0 if span.is_sized else math.nan for name, amount in amounts.items()},
        "days": span.days,
        "loss": span.first_loss,
    }


def profit_tables(span: Span) -> dict[str, pd.DataFrame]:
    """The tables of the profit since an earlier study, in all and by stock."""
    dates = {"since": pd.Timestamp(span.start.date), "date": pd.Timestamp(span.end.date)}
    forecast = {"next_var": span.book.next_var, "next_cvar": span.book.next_cvar}
    profits = pd.Series(span.gains).sort_values(key=abs, ascending=False, kind="stable")
    by_stock = pd.DataFrame(
        {"profit": profits if span.is_sized else math.nan, "contribution": pd.Series(span.returns)[profits.index]}
    )
    return {
        "profit": pd.DataFrame([dates | span_figures(span) | forecast]).astype(dict.fromkeys(forecast, float)),
        "profit_by_stock": by_stock.reset_index(names="ticker"),
    }


def gained(change: float, amount: str) -> str:
    """ "gained" or "lost", by the sign of the `change`, and then the `amount`."""
    return f"{'lost' if change < 0 else 'gained'} {amount}"


def _size(span: Span, amount: float) -> str:
    return money(abs(amount), span.start.currency) if span.is_sized else f"{abs(amount) / span.opening:.2%}"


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
    size = partial(_size, span)
    sentences = [profit_headline(span)]
    largest = sorted(span.earnings.items(), key=lambda item: -abs(item[1].total))[:MOST_NAMED]
    causes = [
        f"{ticker} {gained(earnings.total, size(earnings.total))}" for ticker, earnings in largest if earnings.total
    ]
    if causes:
        sentences.append(f"{', '.join(causes)}.")
    parts = {"dividends": span.dividends, "estimated trading costs": span.estimated_costs}
    parts[f"{'losses' if span.other_lines < 0 else 'gains'} on other lines"] = abs(span.other_lines)
    counted = [f"{size(amount)} of {name}" for name, amount in parts.items() if amount >= LEAST_AMOUNT]
    if counted:
        sentences.append(f"The total counts {' and '.join(counted)}.")
    # A dividend is earned on its ex-date, and its cash may not have come yet.
    flows, unexplained = span.parts["flows"], span.unexplained
    if unexplained <= 0:
        unexplained = min(unexplained + span.dividends, 0.0)
    if span.is_sized and flows:
        sentences.append(f"Another {size(flows)} {'came in' if flows > 0 else 'went out'}, which is not return.")
    if span.is_sized and abs(unexplained) > LEAST_FLOW * span.opening:
        sentences.append(
            f"A {'rise' if unexplained > 0 else 'fall'} of {size(unexplained)} in its value is unexplained, and is not "
            f"counted as return. It may be money {'in' if unexplained > 0 else 'out'}."
        )
    unknown = [doubt.ticker for doubt in span.doubts if doubt.matter in ("no_return", "left_out")]
    if unknown:
        sentences.append(f"A move that is not known counts as none, for {name_some(dict.fromkeys(unknown))}.")
    return " ".join(sentences)


def _against_forecast(span: Span) -> str:
    var, cvar, loss = span.book.next_var, span.book.next_cvar, span.first_loss
    if var is None or cvar is None or math.isnan(loss):
        return ""
    verdict = f"{'past' if loss > var else 'within'} the one-day VaR of {var:.2%}"
    if span.days > 1:
        return f"On the first of those {span.days} days it {gained(-loss, f'{abs(loss):.2%}')}, {verdict}."
    return f"That is {verdict} that was forecast, with a CVaR of {cvar:.2%}."
