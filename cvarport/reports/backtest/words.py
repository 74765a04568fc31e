"""How the strategy did, in words."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from cvarport.allocation.registry import MAX_RETURN
from cvarport.market.currencies import money
from cvarport.market.returns import DAYS_A_YEAR, MONTH_DAYS
from cvarport.market.tickers import name_some, names_no_stock
from cvarport.reports.backtest.model_words import against, model_sections, verdict
from cvarport.reports.backtest.series import (
    MOST_RIVALS,
    compared,
    compared_titles,
    daily_by_strategy,
    main_results,
    main_strategies,
    rivals,
    with_titles,
)
from cvarport.reports.book.words import unpriced_cautions
from cvarport.reports.brief import (
    MOST_GROUPS,
    Brief,
    Glance,
    Section,
    data_basis,
    doubts_section,
    excluded_in_brief,
    excluded_section,
    groups_of,
)
from cvarport.reports.columns import PERCENT, SHARE, as_loss
from cvarport.reports.phrases import counted
from cvarport.reports.titles import aim_of, capitalised, titles_for
from cvarport.risk.replays import CRISES
from cvarport.risk.sample import sample_cvar
from cvarport.settings import percent
from cvarport.studies.backtest.doubts import DoubtfulReturn
from cvarport.studies.backtest.performance import Performance
from cvarport.studies.backtest.statistics import LEVEL
from cvarport.studies.backtest.strategies import BENCHMARK, EQUAL_WEIGHT, Strategy
from cvarport.studies.backtest.study import Backtest
from cvarport.studies.preparation import NOTIONAL_VALUE
from cvarport.studies.settings import STRATEGY

# If this share of the stocks has no price in the last year, there is no caution of survivorship. It is a judgement.
MANY_ENDED = 0.25
# A realised CVaR that rests on fewer days gets a caution. This too is a judgement.
FEWEST_TAIL_DAYS = 25
# Less turnover than this would be shown as 0%.
LEAST_SHOWN_TURNOVER = 0.005
# The lines that the answer may take on the console.
SCREEN_LINES = 50
_LAPSES = {
    "refit_failed": "On the last failure",
    "nearest_feasible": "When the limits were last missed",
    "exceeds_limits": "When another strategy last broke the limits",
    "not_started": "On the last date skipped",
}
SURVIVORSHIP = (
    "Survivorship: a list of stocks drawn up today leaves out most that failed, so every strategy here looks better "
    "than it could have been. Trust the differences between strategies more than their levels."
)
TERMS = [
    "Out of sample means that each portfolio was chosen only on prices from before the days that it is judged on.",
    "VaR is the loss that should be passed only on the worst days; a breach is a day when it was. The tail loss ratio "
    "is the loss on those days over the forecast CVaR. Turnover is the share of the portfolio replaced in a year.",
    "arch is a GJR-GARCH-t fitted to the portfolio's own returns. Historical simulation takes the weights through the "
    "returns of the window.",
]
Row = Mapping[Hashable, Any]


def make_brief(study: Backtest) -> Brief:
    """The backtest's answer, cautions and sections, for every writer."""
    settings = study.settings
    results = main_results(study)
    ours = results.to_dict("index")[study.headline]
    findings = study.tables["data_quality"]
    of_rivals = [_against_rival(study, name) for name in rivals(study)]
    sections = {
        "outcome": _outcome(study, results, of_rivals[MOST_RIVALS:]),
        "limits": _limits(study, ours),
        **_groups(study),
        "stresses": _stresses(study),
        "trading": _trading(study, ours),
        **_past_year(study),
        **doubts_section(_doubts(study), findings),
        **model_sections(study),
        "years": _years(study),
        **excluded_section(findings),
    }
    basis = _basis(study)
    aim = aim_of(settings.portfolio)
    source = f"The strategy is the {aim} portfolio of one model, {settings.titles[study.headline]}. {verdict(study)}"
    outcome = sections["outcome"]
    glance = Glance(
        SCREEN_LINES,
        facts=[basis[0], source, *excluded_in_brief(findings)],
        main=Section(outcome.title, outcome.table.drop(columns="cvar_dollars")),
        rest="in tables/backtest.csv",
        verdict=[_results(study), _tested(study, ours), *of_rivals[:MOST_RIVALS]],
        context=[*sections["limits"].lines, *sections["trading"].lines, *outcome.lines[1:]],
    )
    return Brief(
        f"Backtest of the {aim} portfolio",
        [_results(study), *of_rivals[:MOST_RIVALS], source],
        [*_both_ways(study), *_cautions(study)],
        sections,
        basis,
        TERMS,
        figures=_figures(study),
        advice=_advice(study),
        glance=glance,
    )


def _basis(study: Backtest) -> list[str]:
    """What the test rests on: first its days and decisions, and then its data."""
    settings = study.settings
    window = "all earlier days" if settings.window == "expanding" else f"the {settings.window:,} days before"
    if isinstance(settings.rebalance, int):
        spacing = f"decisions {settings.rebalance} days apart"
    else:
        spacing = f"{settings.rebalance} decisions"
    days = study.tables["backtest_daily"]["date"].nunique()
    basis = [
        f"Tested on {days:,} days, with {len(study.decisions)} {spacing}, each fitted on {window}. CVaR is the mean "
        f"one-day loss on the worst {percent(1 - settings.confidence)} of days.",
    ]
    if settings.top:
        basis.append(f"Each decision used the {settings.top} most traded stocks that were eligible on its date.")
    return basis + data_basis(study.prices, study.dates)


def _reference(study: Backtest) -> tuple[Strategy, str]:
    """What the strategy is set against, and its name."""
    if study.scores.basis:
        return BENCHMARK, study.settings.index or "the benchmark"
    return EQUAL_WEIGHT, "equal weights"


def _figures(study: Backtest) -> dict[str, str]:
    reference, name = _reference(study)
    ours, other = study.scores.performances[study.scores.lead], study.scores.performances[reference]
    figures = {
        "Realised CVaR": f"{ours.realised_cvar:.2%}",
        f"CVaR of {name}": f"{other.realised_cvar:.2%}",
        "Return a year": f"{ours.annual_return:+z.1%}",
    }
    if study.scores.basis not in ("prices_only", "unlike"):
        figures[f"Return of {name}"] = f"{other.annual_return:+z.1%}"
    return figures | {"Worst fall": f"{main_results(study)['max_drawdown'][study.headline]:.1%}"}


def _advice(study: Backtest) -> list[str]:
    advice = []
    if study.scores.basis == "unlike":
        advice.append("To compare the returns, give Close beside Adj Close, or pass --traded-prices.")
    if study.prices.volume is not None and not study.settings.portfolio_value:
        advice.append("Pass --portfolio-value for the market impact at your own size.")
    return advice


def _value(study: Backtest) -> float:
    return study.settings.portfolio_value or NOTIONAL_VALUE


def _results(study: Backtest) -> str:
    """The opening sentences: the strategy's realised CVaR and return, beside its reference's."""
    scores = study.scores
    reference, name = _reference(study)
    ours, other = scores.performances[scores.lead], scores.performances[reference]
    loss = money(ours.realised_cvar * _value(study), study.prices.currency)
    value = money(_value(study), study.prices.currency)
    returned = f"It returned {ours.annual_return:.1%} a year after costs"
    if scores.basis == "prices_only":
        returned += (
            f". Without dividends on either side, that is {ours.without_dividends.annual_return:.1%}, against "
            f"{other.without_dividends.annual_return:.1%}."
        )
    elif scores.basis == "unlike":
        returned += f". That cannot be set against {name}, as one side may count dividends and the other not."
    else:
        returned += f", against {other.annual_return:.1%}."
    sample = "With hindsight in its expected returns" if _uses_undated_returns(study) else "Out of sample"
    return (
        f"{sample}, from {ours.days[0]:%Y-%m-%d} to {ours.days[-1]:%Y-%m-%d}, the strategy had a realised CVaR of "
        f"{ours.realised_cvar:.2%} ({loss} on {value}), against {other.realised_cvar:.2%} for {name}. {returned}"
    )


def _both_ways(study: Backtest) -> list[str]:
    """A caution that gives the results with the doubtful falls read the other way."""
    if study.doubts is None:
        return []
    falls, if_actions, if_losses = study.doubts
    counted_as_losses = [fall for fall in falls if fall.counts_as_loss]
    left_out = [fall for fall in falls if fall.change and not fall.counts_as_loss]
    lines = []
    if counted_as_losses:
        reading = "count as losses, but may be corporate actions"
        lines.append(_other_reading(counted_as_losses, reading, "actions", if_actions))
    if left_out:
        reading = "look like corporate actions, and are left out"
        lines.append(_other_reading(left_out, reading, "losses", if_losses))
    return [" ".join([*lines, "Rule on them in the actions file."])]


def _other_reading(falls: list[DoubtfulReturn], reading: str, otherwise: str, performance: Performance) -> str:
    named = (
        f"{fall.finding.ticker} on {fall.finding.date:%Y-%m-%d} ({abs(fall.change):.1%} of the book)" for fall in falls
    )
    return (
        f"These falls {reading}: {name_some(named, 3)}. If they were {otherwise}, the realised CVaR is "
        f"{performance.realised_cvar:.2%} and the return {performance.annual_return:.1%} a year."
    )


def _uses_undated_returns(study: Backtest) -> bool:
    """Whether the leading strategy relies on expected returns that have no dates."""
    is_used = study.settings.portfolio == MAX_RETURN or study.settings.min_return is not None
    return is_used and study.given.has_undated_returns


def _outcome(study: Backtest, results: pd.DataFrame, of_rivals: list[str]) -> Section:
    table = results.loc[compared(study)].assign(cvar_dollars=results["realised_cvar"] * _value(study))
    ours = results.to_dict("index")[study.headline]
    columns = ["cvar_dollars", "realised_cvar", "annual_return", "annual_volatility", "sharpe", "max_drawdown"]
    if study.scores.basis in ("prices_only", "unlike"):
        table.loc[BENCHMARK.portfolio, ["annual_return", "sharpe"]] = np.nan
    if study.scores.basis == "prices_only":
        columns.insert(3, "price_return")
    table = table[columns].rename(compared_titles(study)).reset_index()
    lines = [_tested(study, ours), *_against_benchmark(study, ours), *of_rivals]
    return Section("Against the alternatives", table, lines=lines)


def _against_rival(study: Backtest, rival: str) -> str:
    """Ours against another strategy, on risk and on return."""
    performances, name = study.scores.performances, compared_titles(study)[rival]
    ours, theirs = performances[study.scores.lead], performances[Strategy(rival, STRATEGY)]
    subject = f"our {aim_of(study.settings.portfolio)} portfolio"
    return (
        f"{name} had a realised CVaR of {theirs.realised_cvar:.2%}, and returned {theirs.annual_return:.1%} a year. "
        f"{against(study, rival, name, subject)} Ours {_return_gap(*ours.return_gap(theirs))}."
    )


def _tested(study: Backtest, ours: Row) -> str:
    """Whether chance explains the strategy's gaps to its reference, in risk and in return."""
    strategy, name = _reference(study)
    on_risk = against(study, strategy.portfolio, name)
    column = "benchmark_gap" if strategy == BENCHMARK else "return_gap"
    gap, lower, upper = ours[column], ours[f"{column}_lower"], ours[f"{column}_upper"]
    if np.isnan(gap):
        return on_risk
    return f"{on_risk} It {_return_gap(gap, lower, upper)}."


def _return_gap(gap: float, lower: float, upper: float) -> str:
    chance = "which chance can explain" if lower <= 0 <= upper else "beyond chance"
    side = "less" if gap < 0 else "more"
    return (
        f"returned {100 * abs(gap):.1f} points a year {side} "
        f"(95% interval {100 * lower:+.1f} to {100 * upper:+.1f}), {chance}"
    )


def _limits(study: Backtest, ours: Row) -> Section:
    lapses = _events(study, ("refit_failed", "nearest_feasible", "not_started"))
    lines = [_forecast(ours)]
    if not lapses:
        lines.append(f"All {len(study.decisions)} decisions met the limits when they were made.")
    lines += _against_fixed_cash(study)
    cautions = [*lapses, *_events(study, ("exceeds_limits",))]
    return Section("Did the forecast and the limits hold?", lines=lines, cautions=cautions, advice=_last_details(study))


def _last_details(study: Backtest) -> list[str]:
    """The events' own words, which name options."""
    events = study.tables["backtest_events"]
    last = events[events["event"].isin(list(_LAPSES))].groupby("event").tail(1)
    return [f"{_LAPSES[event]}: {detail}" for event, detail in zip(last["event"], last["detail"], strict=True)]


def _groups(study: Backtest) -> dict[str, Section]:
    if not study.prices.groups:
        return {}
    shares = main_strategies(study.tables["backtest_risk_shares"], study)
    shares = shares[shares["strategy"].isin(compared(study))]
    groups = shares["ticker"].map(groups_of(shares["ticker"], study.prices)).rename("Group")
    table = shares.groupby([groups, "strategy"])["risk_share"].sum().unstack(fill_value=0).filter(compared(study))
    largest_first = table.max(axis=1).sort_values(ascending=False).index
    table = with_titles(table.loc[largest_first], study).reset_index()
    reading = "Each group's part of the losses on the worst days."
    return {"groups": Section("Risk by commodity", table, reading, most_rows=MOST_GROUPS, grid=SHARE)}


def _stresses(study: Backtest) -> Section:
    returns = daily_by_strategy(study, "net_return")[compared(study)]
    growth = pd.DataFrame(np.log1p(returns))
    rows = {"Worst day": growth.min(), "Worst 21 days": growth.rolling(MONTH_DAYS).sum().min()}
    for name, (start, end) in CRISES.items():
        if growth.index[0] <= pd.Timestamp(start) and pd.Timestamp(end) <= growth.index[-1]:
            rows[capitalised(name)] = growth[(growth.index > start) & (growth.index <= end)].sum()
    losses = pd.DataFrame(-np.expm1(pd.DataFrame(rows).T)).dropna(how="all")
    reading = "Losses as they fell, after costs. Each strategy has its own worst day and month."
    return Section(
        "The worst stresses", with_titles(losses, study).reset_index(names="Stress"), reading, grid=as_loss(SHARE)
    )


def _trading(study: Backtest, ours: Row) -> Section:
    settings, currency = study.settings, study.prices.currency
    forced = ""
    if ours["forced_turnover"] >= LEAST_SHOWN_TURNOVER:
        forced = f" ({ours['forced_turnover']:.0%} in forced sales)"
    charged = f"At {settings.cost_bps:g} basis points"
    if settings.impact and study.prices.volume is not None:
        charged += f", and with the market impact of a fund of {money(_value(study), currency)},"
    line = (
        f"The strategy replaced {ours['turnover']:.0%} of the portfolio a year{forced}. {charged} that cost "
        f"{ours['annual_cost']:.2%} a year, or {money(ours['annual_cost'] * _value(study), currency)}."
    )
    if settings.max_short:
        line += f" That includes {settings.borrow_bps:g} basis points a year on the shorts."
    if study.prices.volume is None:
        line += " Without volumes, market impact is unknown and left out."
    return Section("What the trading cost", lines=[line])


def _past_year(study: Backtest) -> dict[str, Section]:
    returns = daily_by_strategy(study, "net_return")[compared(study)]
    if len(returns) <= DAYS_A_YEAR:
        return {}
    year = returns.tail(DAYS_A_YEAR)
    losses = -daily_by_strategy(study, "gross_return").tail(DAYS_A_YEAR)
    table = pd.DataFrame(
        {
            "strategy": with_titles(year, study).columns,
            "realised_cvar": [float(sample_cvar(losses[name].to_numpy(), study.settings.confidence)) for name in year],
            "net_return": (1 + year).prod().to_numpy() - 1,
        }
    )
    return {"past_year": Section(f"The past year, from {year.index[0]:%Y-%m-%d}", table)}


def _years(study: Backtest) -> Section:
    years = main_strategies(study.tables["backtest_years"], study)
    sides = []
    for figure, prefix in (("realised_cvar", "CVaR: "), ("net_return", "Return: ")):
        side = years.pivot(index="year", columns="strategy", values=figure)[compared(study)]
        sides.append(with_titles(side, study).add_prefix(prefix))
    table = pd.concat(sides, axis=1).rename(index=str).reset_index(names="Year")
    reading = "The first and last years may be partial. One too short for a CVaR has none."
    return Section("Year by year", table, reading, part="details", grid=PERCENT)


def _against_benchmark(study: Backtest, ours: Row) -> list[str]:
    if "tracking_error" not in ours:
        return []
    name = study.settings.index or "the benchmark"
    if study.scores.basis == "prices_only":
        name += " on prices alone"
    line = f"Against {name}, the strategy had a tracking error of {ours['tracking_error']:.1%} a year"
    if study.settings.max_tracking_error:
        line += f" (the limit is {percent(study.settings.max_tracking_error)})"
    if not np.isnan(ours["information_ratio"]):
        line += f" and an information ratio of {ours['information_ratio']:.2f}"
    return [f"{line}."]


def _against_fixed_cash(study: Backtest) -> list[str]:
    """How the CVaR budget was kept: by a hedge, or by cash, which is set against cash held fixed."""
    if study.settings.hedge:
        lead = study.scores.results[study.scores.lead]
        return [
            f"On average the strategy was {lead.invested.mean():.0%} in stocks, and had sold futures on "
            f"{lead.hedged.mean():.0%} of its value."
        ]
    if study.settings.max_cvar is None:
        return []
    reviewed, fixed = study.tables["cash_budget"].to_dict("records")
    years = ""
    if pd.notna(reviewed["worst_year_cvar"]):
        years = f" In the worst year it was {reviewed['worst_year_cvar']:.2%} against {fixed['worst_year_cvar']:.2%}."
    budget, realised = "CVaR budget", "realised CVaR"
    if study.settings.horizon > 1:
        budget, realised = f"{study.settings.horizon}-day CVaR budget", "realised one-day CVaR"
    return [
        f"Held to a {budget} of {percent(study.settings.max_cvar)}, with the cash reviewed every "
        f"{study.settings.review} days, the strategy was {reviewed['invested']:.0%} in stocks on average. "
        f"Its {realised} was {reviewed['realised_cvar']:.2%}, against {fixed['realised_cvar']:.2%} with that cash "
        f"held fixed.{years} It returned {reviewed['annual_return']:.1%} a year against "
        f"{fixed['annual_return']:.1%}."
    ]


def _forecast(row: Row) -> str:
    tests = {
        "kupiec_p": "the breach rate is off",
        "christoffersen_p": "breaches cluster",
        "shortfall_p": "tail losses are understated",
    }
    faults = [words for column, words in tests.items() if row[column] < LEVEL]
    line = f"The VaR forecast was breached on {row['breach_rate']:.1%} of days"
    if not np.isnan(row["tail_loss_ratio"]):
        line += f", and those days lost {row['tail_loss_ratio']:.2f} times the forecast CVaR"
    if faults:
        return f"{line}. The tests find that {' and '.join(faults)}."
    return f"{line}. No test rejects the forecast."


def _hedge_dividends(study: Backtest) -> list[str]:
    lines = []
    for hedge in study.settings.hedge:
        paid = study.hedge_dividends.get(hedge)
        if paid:
            basis = f"estimated at {paid.estimated_yield:.1%} a year"
            if paid.source:
                basis = f"as {paid.source} shows them, and on other days {basis}"
            lines.append(f"The stocks' dividends are counted, so a short future on {hedge} pays its index's: {basis}.")
        elif hedge in study.prices.only_adjusted and not names_no_stock(hedge):
            lines.append(f"{hedge} is adjusted, so it is taken to have the dividends that a short future on it pays.")
    return lines


def _cautions(study: Backtest) -> list[str]:
    table = study.tables["backtest"]
    cautions = unpriced_cautions(study.unpriced, "its other stocks take their weight")
    if study.given.has_undated_returns and (study.settings.max_cvar or study.settings.min_return is not None):
        cautions.append(
            "The expected returns have no dates, so every past decision used the same figures. Whatever relies on them "
            "is not out of sample. Add a date column, with the day on which each forecast was made."
        )
    cautions += _hedge_dividends(study)
    tail_days = study.tables["backtest_daily"]["date"].nunique() * (1 - study.settings.confidence)
    if tail_days < FEWEST_TAIL_DAYS:
        cautions.append(f"Each realised CVaR rests on only {tail_days:.0f} days, too few for the tests to be trusted.")
    never = table.loc[table["status"] == "failed", "model"].unique()
    if len(never):
        cautions.append(f"No refit succeeded for {_titles_of(never, study)}, so there are no results for it.")
    return cautions


def _titles_of(models: Iterable[str], study: Backtest) -> str:
    titles = titles_for(study.settings)
    return name_some(titles.get(model, model) for model in models)


def _events(study: Backtest, kinds: tuple[str, ...]) -> list[str]:
    """A sentence for each of these `kinds` of event that happened."""
    events = study.tables["backtest_events"]
    cautions = []
    for kind, rows in events[events["event"].isin(kinds)].groupby("event", sort=False):
        dates = rows["date"].nunique()
        stocks = name_some(rows["ticker"].unique())
        models = _titles_of(rows["model"].dropna().unique(), study)
        sentences = {
            "refit_failed": f"Refits failed on {dates} dates, for {models}. The events table lists each.",
            "nearest_feasible": f"On {dates} dates the limits were only met as nearly as possible.",
            "exceeds_limits": f"{models} broke the limits on {dates} dates. The events table lists each.",
            "not_started": f"The test starts {counted(dates, 'decision')} late. The events table says why.",
            "delisted": f"Delisted or still suspended at the end, and taken to exit at the last price: {stocks}. "
            "That flatters any that failed.",
            "suspended": f"Could not be traded on some decision dates, and bore the return on reopening: {stocks}.",
        }
        cautions.append(sentences[str(kind)])
    return cautions


def _doubts(study: Backtest) -> list[str]:
    cautions = _events(study, ("delisted", "suspended"))
    # A list in which many stocks stop trading was not drawn up from today's survivors alone.
    last_year = study.prices.between(None, study.dates[-1]).close.tail(DAYS_A_YEAR)
    share_ended = last_year.isna().all().mean()
    if share_ended >= MANY_ENDED:
        return cautions
    return [*cautions, SURVIVORSHIP]
