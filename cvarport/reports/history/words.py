"""The history in words, for trustees."""

import math
from collections import Counter

import pandas as pd

from cvarport.market.tickers import name_some
from cvarport.reports.book.profit import LEAST_FLOW, gained
from cvarport.reports.brief import MOST_DOUBTS, MOST_GROUPS, Brief, Section
from cvarport.reports.history import cautions
from cvarport.reports.history.phrases import day, level_text, limit_name, points
from cvarport.reports.history.reconciliation import reconciliation_sections
from cvarport.reports.phrases import amount, counted, loss_or_gain
from cvarport.reports.titles import capitalised
from cvarport.settings import percent
from cvarport.studies.history.attribution import CASH_GROUP, growth_of
from cvarport.studies.history.reconciliation import basis_of, dividend_cover, has_unexplained, without_dividends
from cvarport.studies.history.register import BreachSpell
from cvarport.studies.history.scores import FEWEST_RETURNS, ForecastScore, realised_tracking_error
from cvarport.studies.history.spans import CASH, OTHER_LINES, UNEXPLAINED
from cvarport.studies.history.study import History

# A p-value under this rejects the forecast, as in a backtest.
LEVEL = 0.05
# The most that the report lists of each. The tables have them all.
MOST_STOCKS = 5
MOST_BREACHES = 10
MOST_MONTHS = 13
TERMS = [
    "The return is time-weighted: each day's return is compounded, so money in or out does not change it.",
    "The money-weighted return gives more weight to the times when the fund was larger. It is for the whole period.",
    "VaR is the loss that only the worst days should pass: at 95%, one in twenty. CVaR is the average loss on those.",
    "Tracking error is how far the fund's return strays from the benchmark's in a typical year.",
    "Choice of groups, or allocation, is the gain from holding more or less of a group than the benchmark does. Choice "
    "of stocks, or selection, is the gain from which stocks were held within it.",
]
_CAUSES = {"active": "Trades", "passive": "Prices or flows", "": "Not known"}
_OUTCOMES = {"open": "Still open", "cured": "Cured", "limit_changed": "Limit changed", "not_checked": "Not checked"}
_FAULTS = {
    "christoffersen_p": "those days came in clusters",
    "shortfall_p": "the losses on those days were larger than forecast",
}


def make_brief(study: History) -> Brief:
    """The history's answer, cautions and sections, for every writer."""
    doubts, changes = cautions.doubts(study), cautions.changes(study)
    sections = {
        **reconciliation_sections(study),
        "sources": _sources(study),
        **_gap(study),
        "risk": _risk(study),
        "breaches": _breaches(study),
        "months": Section("Month by month", _known(study.tables["history_months"]), most_rows=MOST_MONTHS),
    }
    if changes:
        sections["changes"] = Section("What changed along the way", cautions=changes, most_rows=MOST_DOUBTS)
    if doubts:
        sections["doubts"] = Section("What is doubtful", cautions=doubts, most_rows=MOST_DOUBTS)
    stocks = _known(study.tables["attribution"])
    sections["stocks"] = Section("Every holding's part of the return", stocks, part="details", sheet="Attribution")
    sections["tests"] = Section(
        "The tests of the forecast",
        _known(study.tables["forecast_tests"].drop(columns=["breach_rate", "breach_rate_after"])),
        "A p-value below 0.05 rejects the forecast: for how often the VaR was passed, for clusters of such days, or "
        "for the size of their losses.",
        part="details",
    )
    first, last = study.days[0].record.date, study.days[-1].record.date
    return Brief(
        f"The fund, {day(first, short=True)} to {day(last, short=True)}",
        [*_outcome(study), _forecast_verdict(study), _limits_verdict(study)],
        cautions.first_cautions(study),
        sections,
        cautions.basis(study),
        TERMS,
        figures=_figures(study),
        prints_sections=False,
        advice=_advice(study),
    )


def _advice(study: History) -> list[str]:
    if _is_of_holdings(study):
        return ["For the fund's own return, add its transactions. A list of its flows will do."]
    return []


def _known(table: pd.DataFrame) -> pd.DataFrame:
    """The table without the columns that are blank."""
    return table.dropna(axis=1, how="all")


def _moved(change: float) -> str:
    return gained(change, f"{abs(change):.1%}")


def _against_benchmark(study: History) -> tuple[float, float]:
    """The fund's return and the benchmark's, where both are known, and without dividends if only the fund has them."""
    if basis_of(study.compared) == "prices_only":
        ours = [without_dividends(span) for span in study.compared]
    else:
        ours = [span.earned for span in study.compared]
    theirs = [span.benchmark.total for span in study.compared if span.benchmark]
    return growth_of(ours)[-1] - 1, growth_of(theirs)[-1] - 1


def _figures(study: History) -> dict[str, str]:
    days, currency = study.tables["history"], study.prices.currency
    return_label = "Return of the holdings" if _is_of_holdings(study) else "Return"
    figures = {return_label: f"{study.total_return:+z.1%}"}
    if study.transactions and not math.isnan(study.money_weighted_return):
        figures["Money-weighted"] = f"{study.money_weighted_return:+z.1%}"
    if len(study.compared) == len(study.spans) and basis_of(study.compared) == "same":
        _, benchmark_return = _against_benchmark(study)
        figures["Benchmark"] = f"{benchmark_return:+z.1%}"
    if days["value"].notna().all():
        profit = days["profit"].sum()
        profit_label = "Loss" if profit < 0 else "Profit"
        figures[profit_label] = amount(profit, currency)
        figures["Value at the end"] = amount(days["value"].iloc[-1], currency)
    figures["Worst fall"] = f"{days['drawdown'].max():.1%}"
    if any(one.check.limits for one in study.days):
        figures["Limit breaches"] = f"{len(study.breaches):,}"
    return figures


def _is_of_holdings(study: History) -> bool:
    """Whether the return is not known to be the fund's own."""
    return has_unexplained(study.spans) and not study.ledger.has_flows


def _outcome(study: History) -> list[str]:
    """The opening sentences: the return, and how the value changed."""
    subject = "holdings" if _is_of_holdings(study) else "fund"
    lead = f"The {subject} {_moved(study.total_return)}{_beside_benchmark(study)}."
    if _is_of_holdings(study):
        lead += (
            " That is the holdings' return and not the fund's, as they do not explain all of the change in its value."
        )
    if study.tables["history"]["value"].isna().any():
        return [lead]
    return [lead, _change_in_value(study)]


def _change_in_value(study: History) -> str:
    days, currency = study.tables["history"], study.prices.currency
    profit = days["profit"].sum()
    flow = sum(span.parts["flows"] for span in study.spans)
    unexplained = days["unexplained"].sum()
    least = LEAST_FLOW * days["value"].max()
    result = "loss" if profit < 0 else "profit"
    parts = [f"a {result} of {amount(profit, currency)}"]
    if abs(flow) > least:
        direction = "paid in" if flow > 0 else "taken out"
        parts.append(f"a net {amount(flow, currency)} {direction}")
    move = "rise" if unexplained > 0 else "fall"
    rest = f"a {move} of {amount(unexplained, currency)}"
    if abs(unexplained) > least and not study.ledger.has_flows:
        parts.append(f"{rest} that is unexplained")
    if len(parts) == 1:
        parts.append("no net money in or out")
    first, last = days["value"].iloc[0], days["value"].iloc[-1]
    line = f"Its value went from {amount(first, currency)} to {amount(last, currency)}, with {_listed(parts)}."
    if abs(unexplained) > least and study.ledger.has_flows:
        line += f" The return counts {rest} that neither the prices nor the transactions explain."
    if study.transactions and not math.isnan(study.money_weighted_return):
        line += f" Weighted by the money in it, it {_moved(study.money_weighted_return)}."
    return line


def _beside_benchmark(study: History) -> str:
    """The words that follow the return and set it against the benchmark's, like with like."""
    if not study.compared:
        return ""
    ours, theirs = _against_benchmark(study)
    names = {span.benchmark.name for span in study.compared if span.benchmark}
    name = "its benchmark"
    if len(names) == 1 and all(names):
        name += f", {names.pop()},"
    basis = basis_of(study.compared)
    terms = []
    if len(study.compared) < len(study.spans):
        terms.append(f"over the {counted(sum(span.days for span in study.compared), 'trading day')} with a benchmark")
    if basis == "prices_only":
        terms.append("without dividends on either side")
    opening = ""
    if terms:
        opening = f". {capitalised(', and '.join(terms))}, it {_moved(ours)}"
    if basis == "unlike":
        return f"{opening} while {name} {_moved(theirs)}. Only one may count dividends, so they cannot be compared"
    side = "behind" if ours < theirs else "ahead"
    return f"{opening} while {name} {_moved(theirs)}, so it was {points(ours - theirs)} {side}"


def _faults(score: ForecastScore) -> list[str]:
    faults = [words for test, words in _FAULTS.items() if score.tests[test] < LEVEL]
    if score.tests["kupiec_p"] < LEVEL:
        error = "understated" if score.passed > score.expected else "overstated"
        faults.insert(0, f"it {error} the risk")
    return faults


def _forecast_verdict(study: History) -> str:
    if not study.scores:
        return "No forecast of risk could be tested."
    passed, days = sum(one.passed for one in study.scores), sum(one.days for one in study.scores)
    expected = sum(one.expected for one in study.scores)
    how_many = f"about {expected:.0f}" if expected >= 1 else "under one"
    count = (
        f"The loss passed the day's forecast (VaR) on {passed or 'none'} of {counted(days, 'day')}, where "
        f"{how_many} would be expected."
    )
    if days == 1:
        verb = "passed" if passed else "was within"
        return f"The day's loss {verb} its forecast (VaR). One day is too few to judge the forecast."
    tested = [one for one in study.scores if one.tests]
    if not tested:
        return f"{count} That is too few days to judge it."
    faults = list(dict.fromkeys(fault for one in tested for fault in _faults(one)))
    if faults:
        return f"{count} The tests find that {_listed(faults)}."
    return f"{count} No test rejects the forecast."


def _listed(phrases: list[str]) -> str:
    return " and ".join(phrases)


def _limits_verdict(study: History) -> str:
    checks = [one.check for one in study.days if any(limit.is_checked for limit in one.check.limits)]
    if not checks:
        return "No limits were checked."
    if not study.breaches:
        return f"Every limit held on the {counted(len(checks), 'day')} checked."
    broken = sum(bool(one.breaches) for one in study.days)
    causes = Counter(breach.cause for breach in study.breaches)
    still = sum(breach.outcome == "open" for breach in study.breaches)
    if still > 1:
        open_ones = f"{still} are"
    elif still:
        open_ones = "one is"
    else:
        open_ones = "none is"
    unknown = f" (the cause of {causes['']} is not known)" if causes[""] else ""
    return (
        f"A limit was breached on {broken} of the {counted(len(checks), 'day')} checked, in "
        f"{counted(len(study.breaches), 'breach', 'breaches')}. Trades caused {causes['active'] or 'none'}{unknown}, "
        f"and {open_ones} still open."
    )


def _sources(study: History) -> Section:
    stocks = [one for one in study.contributions if one.ticker not in (CASH, OTHER_LINES, UNEXPLAINED)]
    sides = {
        "Added most": [one for one in stocks if one.contribution > 0],
        "Cost most": [one for one in reversed(stocks) if one.contribution < 0],
    }
    lines = []
    for side, ranked in sides.items():
        if ranked:
            named = name_some(f"{stock.ticker} {100 * abs(stock.contribution):.1f}" for stock in ranked[:MOST_STOCKS])
            lines.append(f"{side}, in points of return: {named}.")
    days, currency = study.tables["history"], study.prices.currency
    costs = "trading costs" if study.ledger.has_trades else "estimated trading costs"
    amounts = {"dividends": days["dividends"].sum(), costs: days["trading_costs"].sum()}
    counted_in = [f"{amount(figure, currency)} of {name}" for name, figure in amounts.items() if figure >= 1]
    if counted_in:
        lines.append(f"The return counts {_listed(counted_in)}.")
    cover = dividend_cover(study.spans)
    if 0 < cover < 1:
        lines.append(f"Dividends are known for only {min(cover, 0.99):.0%} of the stocks by value.")
    table = _known(study.tables["attribution_groups"][["group", "average_weight", "contribution", "profit"]])
    reading = "The parts add up to the return. The cash pays the fees, and any estimated trading costs."
    return Section("Where the return came from", table, reading, lines=lines, most_rows=MOST_GROUPS + 2)


def _gap(study: History) -> dict[str, Section]:
    """The section that splits the gap to the benchmark into allocation and selection, if it can be split."""
    if not study.effects:
        return {}
    table = study.tables["allocation_selection"]
    costs = table["selection"][table["group"] == CASH_GROUP].sum()
    parts = {
        "The choice of groups, cash included,": table["allocation"].sum(),
        "The choice of stocks within them": table["selection"].sum() - costs,
        "Fees and interest" if study.transactions else "Trading": costs,
    }
    sentences = []
    if basis_of(study.compared) == "prices_only":
        sentences.append("The fund's dividends are left out, as the benchmark has none.")
    for part, gap in parts.items():
        if gap:
            verb = "cost" if gap < 0 else "added"
            sentences.append(f"{part} {verb} {points(gap)}.")
    section = Section(
        "Why it differed from the benchmark",
        table.assign(gap=table["allocation"] + table["selection"]),
        "The last column adds up to the gap between the two returns. What the cash paid stands in its row, with "
        "what that money would have earned in the benchmark.",
        lines=[" ".join(sentences)],
        most_rows=MOST_GROUPS + 2,
    )
    return {"gap": section}


def _risk(study: History) -> Section:
    lines = [*_worst_fall(study), *_worst_day(study)]
    for score in study.scores:
        ratio = score.tests.get("tail_loss_ratio", math.nan)
        if not math.isnan(ratio):
            lines.append(
                f"Days past the {percent(score.confidence)} VaR lost on average {ratio:.2f} times the CVaR forecast."
            )
    lines += _tracking(study)
    return Section("Losses, and whether the forecast held", lines=lines or ["The fund had no fall."])


def _worst_fall(study: History) -> list[str]:
    days = study.tables["history"]
    trough = int(days["drawdown"].argmax())
    if not trough:
        return []
    peak = int(days["wealth"].iloc[:trough].argmax())
    since = days.iloc[trough:]
    recovered = since.loc[since["drawdown"] <= 0, "date"]
    recovery = "has not yet been made good"
    if len(recovered):
        recovery = f"was made good by {day(recovered.iloc[0])}"
    return [
        f"The worst fall was {days['drawdown'][trough]:.1%}, from {day(days['date'][peak])} to "
        f"{day(days['date'][trough])}. It {recovery}."
    ]


def _worst_day(study: History) -> list[str]:
    scored = [span for span in study.spans if span.book.next_cvar and span.first_loss > 0]
    if not scored:
        return []
    worst = max(scored, key=lambda span: span.first_loss)
    when = day(worst.end.date) if worst.days == 1 else f"the trading day after {day(worst.start.date)}"
    return [
        f"The worst day with a forecast was {when}: {loss_or_gain(worst.first_loss)}, against a CVaR of "
        f"{worst.book.next_cvar:.1%}."
    ]


def _tracking(study: History) -> list[str]:
    # The last forecast is of days that the history does not have.
    forecast = study.tables["history"]["tracking_error"].iloc[:-1].mean()
    if math.isnan(forecast):
        return []
    opening = f"Tracking error was forecast at {forecast:.1%} a year on average"
    realised = realised_tracking_error(study.spans)
    if math.isnan(realised):
        return [f"{opening}, and {FEWEST_RETURNS} returns are needed to measure it."]
    return [f"{opening}, and was {realised:.1%}."]


def _breaches(study: History) -> Section:
    title = "Breaches of the limits"
    if not study.breaches:
        return Section(title, lines=[_limits_verdict(study)])
    ordered = sorted(study.breaches, key=lambda spell: (spell.outcome != "open", spell.cause != "active", -spell.days))
    reading = "Open breaches come first, then those that trades caused, then the longest. Days are trading days."
    return Section(title, pd.DataFrame(map(_breach_row, ordered)), reading, most_rows=MOST_BREACHES, sheet="Breaches")


def _breach_row(breach: BreachSpell) -> dict[str, object]:
    worst = breach.worst
    cause = _CAUSES[breach.cause]
    if breach.is_by_new_limit and breach.cause != "active":
        cause = "New limit"
    return {
        "limit": limit_name(worst.option),
        "subject": worst.subject,
        "allowed": f"at {worst.side} {level_text(worst.bound, worst)}",
        "worst": level_text(worst.level, worst),
        "began": breach.start,
        "days": breach.days,
        "cause": cause,
        "outcome": _OUTCOMES[breach.outcome],
    }
