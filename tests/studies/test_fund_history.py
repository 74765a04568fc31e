"""A fund's history against a ledger that is kept by plain arithmetic."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from support import make_market, read_table, table_bytes

import cvarport
from cvarport import DataError
from cvarport.market.actions import Action
from cvarport.market.files.runs.record_files import write_run
from cvarport.market.statement import OtherLine, Statement, share_positions

CLOSE = make_market(days=300, stocks=5, seed=4)[0]
DAYS = CLOSE.index[-7:]
GROUPS = {"AAA": "Gold", "BBB": "Gold", "CCC": "=Iron<b>", "DDD": "=Iron<b>", "EEE": "Coal"}
MEMBERS = {"AAA": 0.2, "BBB": 0.3, "CCC": 0.4, "DDD": 0.1}
HELD = {"AAA": 1000, "BBB": 2000, "CCC": 1500, "EEE": 800}
# AAA pays 4% on day 2, and BBB splits two for one on day 4.
DIVIDEND = 0.04 * CLOSE["AAA"][DAYS[1]] / 0.96
TRADED = CLOSE.copy()
TRADED.loc[: DAYS[1], "AAA"] /= 0.96
TRADED.loc[: DAYS[3], "BBB"] *= 2
PRICES = replace(
    cvarport.Prices.from_frames(CLOSE, adjusted=True),
    traded=cvarport.Prices.from_frames(TRADED).close,
    groups=GROUPS,
)
TRADES = {1: {"DDD": 700, "CCC": -300}, 3: {"EEE": -800}, 5: {"CCC": 2500}}
FLOWS = {3: -4000.0, 5: 30000.0}
OPTIONS = {"benchmark": MEMBERS, "max_weight": 0.45}


def statement(shares, cash=0.0, day=None, **more):
    shares = pd.Series(shares, dtype=float)
    return Statement(share_positions(shares[shares != 0]), cash, date=day, **more)


def ledger():
    """Each evening's statement and value, and each stock's gain that day."""
    shares, cash = pd.Series(HELD, dtype=float).reindex(CLOSE.columns, fill_value=0.0), 20000.0
    statements, values, gains = [], [], []
    for number, day in enumerate(DAYS):
        before = shares * TRADED.shift().loc[day]
        paid = shares * [DIVIDEND * (number == 2), 0, 0, 0, 0]
        shares = shares * [1, 2 if number == 4 else 1, 1, 1, 1]
        gains.append(shares * TRADED.loc[day] - before + paid)
        bought = pd.Series(TRADES.get(number, {}), dtype=float).reindex(CLOSE.columns, fill_value=0.0)
        shares = shares + bought
        cash += paid.sum() - bought @ TRADED.loc[day] + FLOWS.get(number, 0.0)
        statements.append(statement(shares, cash, day))
        values.append(shares @ TRADED.loc[day] + cash)
    return statements, np.array(values), pd.DataFrame(gains[1:]).reset_index(drop=True)


STATEMENTS, VALUES, GAINS = ledger()
RETURNS = (VALUES[1:] - [FLOWS.get(number, 0.0) for number in range(1, 7)]) / VALUES[:-1] - 1


def keep(folder, holdings, day, prices=PRICES, study=cvarport.assess, **options):
    found = study(prices, holdings=holdings, end=day, models="sample", **options)
    write_run(found.run, Path(folder))
    return found


@pytest.fixture(scope="module")
def week(tmp_path_factory):
    """Only the even days have --since."""
    folder = tmp_path_factory.mktemp("week")
    studies = []
    for number, day in enumerate(DAYS):
        since = {"since": folder / f"day{number - 1}"} if number and number % 2 == 0 else {}
        studies.append(keep(folder / f"day{number}", STATEMENTS[number], day, **OPTIONS, **since))
    return folder, studies


@pytest.fixture
def runs(week):
    return Path(shutil.copytree(week[0], "runs"))


def test_returns_and_their_parts_match_the_ledger_through_trades_flows_a_dividend_and_a_split(week):
    study = cvarport.history(week[0])
    days = study.tables["history"]
    assert list(days["date"]) == list(DAYS)
    np.testing.assert_allclose(days["value"], VALUES)
    np.testing.assert_allclose(days["return"][1:], RETURNS, atol=1e-12)
    np.testing.assert_allclose(days["flow"][1:], [0, 0, -4000, 0, 30000, 0], atol=1e-5)
    np.testing.assert_allclose(days["dividends"][1:], [0, 1000 * DIVIDEND, 0, 0, 0, 0], atol=1e-5)
    wealth = np.cumprod([1, *(1 + RETURNS)])
    np.testing.assert_allclose(days["drawdown"], [1 - now / wealth[: n + 1].max() for n, now in enumerate(wealth)])
    forecasts = pd.concat([one.tables["risk"] for one in week[1]], ignore_index=True)
    pd.testing.assert_frame_equal(days[["var", "cvar", "tracking_error"]], forecasts[["var", "cvar", "tracking_error"]])
    parts = study.tables["attribution"].set_index("ticker")
    expected = (wealth[:-1] / VALUES[:-1]) @ GAINS
    assert dict(parts["contribution"]) == pytest.approx({**expected, "CASH": 0.0})
    assert dict(parts["profit"]) == pytest.approx({**GAINS.sum(), "CASH": 0.0})
    by_group = study.tables["attribution_groups"].set_index("group")["contribution"]
    assert dict(by_group) == pytest.approx({**expected.groupby(GROUPS).sum(), "Cash": 0.0})
    shares = study.tables["history_groups"].query("date == @DAYS[0]").set_index("group")["risk_share"]
    assert dict(shares) == pytest.approx(dict(week[1][0].tables["groups"].set_index("group")["risk_share"]))


def test_one_days_allocation_and_selection_are_brinsons(week):
    study = cvarport.history(week[0], start=DAYS[0], end=DAYS[1])
    moves, members = CLOSE.pct_change().loc[DAYS[1]], pd.Series(MEMBERS).reindex(CLOSE.columns, fill_value=0.0)
    weights = (pd.Series(HELD) * TRADED.loc[DAYS[0]]).fillna(0.0) / VALUES[0]
    own, its = weights.groupby(GROUPS).sum(), members.groupby(GROUPS).sum()
    own_return = (weights * moves).groupby(GROUPS).sum() / own
    its_return = ((members * moves).groupby(GROUPS).sum() / its).fillna(own_return)
    found = study.tables["allocation_selection"].set_index("group")
    allocation = {**(own - its) * (its_return - members @ moves), "Cash": -20000 / VALUES[0] * (members @ moves)}
    assert dict(found["allocation"]) == pytest.approx(allocation)
    assert dict(found["selection"]) == pytest.approx({**own * (own_return - its_return), "Cash": 0.0})
    assert study.tables["history"]["benchmark_return"][1] == pytest.approx(members @ moves)


@pytest.mark.parametrize("seed", range(5))
def test_the_parts_sum_to_the_whole_for_any_days_and_period(week, seed):
    rng = np.random.default_rng(seed)
    kept = np.sort(rng.choice(7, 5, replace=False))
    tables = cvarport.history([week[0] / f"day{n}" for n in rng.permutation(kept)], start=DAYS[kept[1]]).tables
    assert list(tables["history"]["date"]) == list(DAYS[kept[1:]])
    assert list(tables["history"]["days"][1:]) == list(np.diff(kept[1:]))
    own, its = (1 + tables["history"][["return", "benchmark_return"]]).prod()
    assert tables["attribution"]["contribution"].sum() == pytest.approx(own - 1)
    assert tables["allocation_selection"][["allocation", "selection"]].sum(axis=None) == pytest.approx(own - its)


def test_missing_days_keep_the_dividend_the_split_and_the_stock_that_was_sold(week):
    days = cvarport.history([week[0] / "day1", week[0] / "day4"]).tables["history"]
    shares = STATEMENTS[1].positions["shares"]
    moves = TRADED.loc[DAYS[4]] * [1, 2, 1, 1, 1] - TRADED.loc[DAYS[1]]
    assert days["profit"][1] == pytest.approx((shares * moves).sum() + 1000 * DIVIDEND)
    assert days["loss"][1] == pytest.approx(-RETURNS[1])


def test_the_morning_gives_the_profit_and_leaves_out_the_flow(week):
    morning = week[1][2]
    assert morning.tables["profit"]["return"].item() == pytest.approx(RETURNS[1])
    by_stock = morning.tables["profit_by_stock"].set_index("ticker")["profit"]
    assert dict(by_stock) == pytest.approx({**GAINS.loc[1], "CASH": 0.0})
    assert f"${1000 * DIVIDEND:,.0f} of dividends" in " ".join(cvarport.summary(morning).split())
    orders = cvarport.compare(PRICES, holdings=STATEMENTS[5], end=DAYS[5], since=week[0] / "day4", models="sample")
    words, profit = " ".join(cvarport.summary(orders).split()), GAINS.loc[4].sum()
    assert f"has {'lost' if profit < 0 else 'gained'} ${abs(profit):,.0f} ({abs(RETURNS[4]):.2%}), while" in words
    assert "A rise of $30,000 in its value is unexplained" in words


@pytest.mark.parametrize("is_sized", [True, False])
def test_the_morning_names_a_dividend_that_a_short_paid_in_dollars_or_as_a_share(is_sized):
    shares = pd.Series({"AAA": -1000.0, "BBB": 2000.0, "CCC": 9000.0})
    values = shares * TRADED.loc[DAYS[1], shares.index]
    held = statement(shares)
    if not is_sized:
        held = Statement(share_positions(shares * np.nan).assign(weight=values / values.sum()))
    keep("before", held, DAYS[1])
    morning = cvarport.assess(PRICES, holdings=held, end=DAYS[2], since="before", models="sample")
    size = f"${1000 * DIVIDEND:,.0f}" if is_sized else f"{1000 * DIVIDEND / values.sum():.2%}"
    assert f"The total counts {size} of dividends paid on shorts." in " ".join(cvarport.summary(morning).split())


@pytest.mark.parametrize("is_placed", [True, False])
def test_orders_count_with_their_costs_only_if_they_were_placed(runs, is_placed):
    orders = keep("runs/orders", STATEMENTS[5], DAYS[5], study=cvarport.compare, cash=9000, cost_bps=100)
    book = orders.holdings_after if is_placed else STATEMENTS[5]
    last = keep("runs/day6", book, DAYS[6])
    tables = cvarport.history(runs, start=DAYS[4]).tables
    days, opening = tables["history"], VALUES[5] + 9000 * is_placed
    assert days["value"][1] == pytest.approx(opening)
    assert list(days["return"][1:]) == pytest.approx([RETURNS[4], last.tables["risk"]["value"][0] / opening - 1])
    assert days["trading_costs"][2] == pytest.approx(orders.tables["trades"]["cost"].sum() * is_placed)
    after = orders.tables["trade_summary"].set_index("stage")["cvar"]["after"]
    assert (days["cvar"][1] == after) == is_placed
    cash = tables["attribution"].set_index("ticker")["profit"]["CASH"]
    assert cash == pytest.approx(-days["trading_costs"].sum())
    effects = tables["allocation_selection"].set_index("group")
    assert effects["selection"]["Cash"] == pytest.approx(cash / VALUES[5], rel=0.3)
    own, its = (1 + days[["return", "benchmark_return"]]).prod()
    assert effects[["allocation", "selection"]].sum(axis=None) == pytest.approx(own - its)


def test_a_run_with_the_wrong_holdings_is_passed_over_and_named(runs):
    keep("runs/slip", statement({"AAA": 5, "DDD": 9000}), DAYS[2], max_weight=0.45)
    study = cvarport.history(runs)
    np.testing.assert_allclose(study.tables["history"]["return"][1:], RETURNS, atol=1e-12)
    assert study.tables["folders"].set_index("folder")["status"][str(runs / "slip")] == "replaced"
    assert "DDD" not in set(study.tables["breaches"]["subject"])


def test_a_changed_horizon_and_confidence_are_tested_on_the_next_day_at_their_own_level():
    close = CLOSE.copy()
    close.loc[DAYS[2] :] *= 0.95
    keep("runs/0", HELD, DAYS[0], close)
    longer = keep("runs/1", HELD, DAYS[1], close, horizon=10, confidence=0.99)
    daily = keep("runs/2", HELD, DAYS[1], close, confidence=0.99).tables["risk"]["var"].item()
    keep("runs/2", HELD, DAYS[2], close)
    tables = cvarport.history("runs").tables
    days = tables["history"]
    assert (days["var"][1], days["next_var"][1]) == pytest.approx((longer.tables["risk"]["var"].item(), daily))
    assert daily < -days["return"][2] < days["var"][1]
    assert list(days["breach"]) == [False, -days["return"][1] > days["var"][0], True]
    assert tables["forecast_tests"].set_index("confidence")["days"].to_dict() == {0.95: 1, 0.99: 1}


def test_the_register_follows_each_breach_without_since_and_through_a_changed_mandate():
    close = CLOSE.copy()
    close.loc[DAYS[1] :, "AAA"] *= 1.25
    even = (10000 / CLOSE.loc[DAYS[0]]).round()
    bought = even * [1, 1.4, 0.6, 1, 1]
    steps = [(even, 0.22), (even, 0.22), (even, None), (bought, 0.22), (even, 0.22), (bought, 0.22), (bought, 0.4)]
    for number, (held, most) in enumerate(steps):
        keep(f"runs/{number}", statement(held.round()), DAYS[number], close, **({"max_weight": most} if most else {}))
    found = cvarport.history("runs").tables["breaches"]
    assert found[["subject", "start", "end", "cause", "days", "outcome"]].to_numpy().tolist() == [
        ["AAA", DAYS[1], DAYS[6], "passive", 5, "limit_changed"],
        ["BBB", DAYS[3], DAYS[4], "unknown", 1, "cured"],
        ["BBB", DAYS[5], DAYS[6], "active", 1, "limit_changed"],
    ]
    worth = pd.DataFrame([steps[n][0].round() * close.loc[DAYS[n]] for n in (1, 3, 4, 5)])
    assert found["worst_level"][0] == pytest.approx((worth["AAA"] / worth.sum(axis=1)).max())
    assert cvarport.history("runs", start=DAYS[4], end=DAYS[5]).tables["breaches"]["end"].isna().tolist() == [True] * 2


@pytest.mark.parametrize(("option", "subject"), [("stock_weights", "AAA"), ("group_weights", "Gold")])
@pytest.mark.parametrize("is_floor", [True, False])
@pytest.mark.parametrize("cause", ["active", "passive"])
def test_on_a_day_with_trades_a_breach_of_either_side_is_passive_only_if_prices_made_it(
    option, subject, is_floor, cause
):
    close, factor = CLOSE.copy(), 0.75 if is_floor else 1.33
    even = (10000 / CLOSE.loc[DAYS[0]]).round()
    traded = even * [1, 1, 1.2, 0.8, 1]
    if cause == "passive":
        close.loc[DAYS[1] :, "AAA"] *= factor
    else:
        traded["AAA"] *= factor
    limit = {option: f"{subject}={'17.5%:' if is_floor else ':22.5%'}", "groups": dict.fromkeys(close, "Coal")}
    limit["groups"]["AAA"] = "Gold"
    for number, held in enumerate([even, traded]):
        keep(f"runs/{number}", statement(held.round()), DAYS[number], close, **limit)
    assert cvarport.history("runs").tables["breaches"][["subject", "cause"]].to_numpy().tolist() == [[subject, cause]]


def test_the_charts_draw_each_days_figures_and_the_one_day_forecast_of_the_evening_before():
    options = {"horizon": 10, "benchmark": MEMBERS}
    for number, day in enumerate(DAYS[:4]):
        keep(f"runs/{number}", HELD, day, CLOSE, **options)
    charts = cvarport.charts(cvarport.history("runs"))
    drawn = {(name, line.name): list(line.y) for name, chart in charts.items() for line in chart.data}
    one_day = pd.concat(
        cvarport.assess(CLOSE, holdings=HELD, end=day, models="sample").tables["risk"] for day in DAYS[:3]
    )
    assert drawn["losses", "VaR forecast"] == pytest.approx(list(one_day["var"]), rel=1e-3)
    assert drawn["losses", "CVaR forecast"] == pytest.approx(list(one_day["cvar"]), rel=1e-3)
    value = CLOSE.loc[DAYS[:4], list(HELD)] @ pd.Series(HELD)
    benchmark = (1 + CLOSE.pct_change().loc[DAYS[1:4], list(MEMBERS)] @ pd.Series(MEMBERS)).cumprod()
    lines = {name: [np.array(line.y) for line in charts[name].data] for name in ("value", "growth", "drawdown")}
    np.testing.assert_allclose(lines["value"][0], value, rtol=1e-3)
    np.testing.assert_allclose(lines["growth"], [value / value.iloc[0] - 1, [0, *benchmark - 1]], atol=1e-5)
    np.testing.assert_allclose(lines["drawdown"][0], value / value.cummax() - 1, atol=1e-5)


@pytest.mark.parametrize(("ratio", "is_bought"), [(2, False), (0.1, False), (2, True)])
def test_share_counts_tell_a_split_from_a_crash_that_was_bought(ratio, is_bought):
    close = CLOSE.copy()
    close.loc[DAYS[1] :, "BBB"] /= ratio
    then, now = statement(HELD, 50000, DAYS[0]), statement(HELD | {"BBB": 2000 * ratio}, 50000, DAYS[2])
    now = replace(now, cash=now.cash - is_bought * 2000 * close["BBB"][DAYS[2]])
    values = [keep(f"runs/{n}", one, one.date, close).tables["risk"]["value"][0] for n, one in enumerate([then, now])]
    tables = cvarport.history("runs").tables
    assert tables["history"]["return"][1] == pytest.approx(values[1] / values[0] - 1)
    assert ("split" in set(tables["doubts"]["matter"])) != is_bought


def test_a_stock_that_no_later_run_knows_is_named_and_one_that_changed_its_code_is_followed():
    keep("runs/0", HELD, DAYS[0], CLOSE)
    renamed = cvarport.Prices.from_frames(CLOSE.drop(columns="EEE").rename(columns={"AAA": "NEW"}))
    renamed = replace(renamed, actions=(Action("AAA", DAYS[1], "renamed NEW"),))
    keep("runs/1", {"NEW": 1000, "BBB": 2000, "CCC": 1500}, DAYS[2], renamed)
    study = cvarport.history("runs")
    profits = study.tables["attribution"].set_index("ticker")["profit"]
    assert (profits["NEW"], profits["EEE"]) == pytest.approx((1000 * CLOSE["AAA"][DAYS[[0, 2]]].diff().iloc[1], 0))
    assert "A return is in doubt for EEE" in " ".join(cvarport.summary(study).split())


def test_shorts_futures_and_foreign_holdings_earn_their_change_in_value_and_so_do_the_days_carried(demo):
    book = demo.example_book
    short = pd.concat([book.positions, share_positions(pd.Series({"SIM-CU3": -500000.0}))])
    dollars = OtherLine("USD CASH", "foreign_cash", np.nan, "USD", 2e6)
    book = replace(book, positions=short, others=(*book.others, dollars))
    dates = demo.dates[-3:]
    study = cvarport.history(prices=demo, holdings={dates[0]: book}, end=dates[-1], benchmark="SIM-INDEX")
    days, close, rate = study.tables["history"], study.prices.close.loc[dates], study.prices.rates.loc[dates, "AUD/USD"]
    np.testing.assert_allclose(days["return"][1:], days["value"].pct_change()[1:], atol=1e-12)
    np.testing.assert_allclose(days["benchmark_return"][1:], close["SIM-INDEX"].pct_change()[1:])
    worth = {
        "SIM-FUT": -20 * 25 * close["SIM-INDEX"],
        "SIM-CU3": -500000 * close["SIM-CU3"],
        "SIM-CU5.US": short["shares"]["SIM-CU5.US"] * close["SIM-CU5.US"] / rate,
        "USD CASH": 2e6 / rate,
    }
    profits = study.tables["attribution"].set_index("ticker")["profit"]
    assert dict(profits[list(worth)]) == pytest.approx(
        {name: one.iloc[-1] - one.iloc[0] for name, one in worth.items()}
    )
    assert study.tables["allocation_selection"].empty


def test_weights_have_a_return_and_no_amounts():
    weights = share_positions(pd.Series({"AAA": np.nan, "BBB": np.nan})).assign(weight=[0.5, 0.3])
    for number in (0, 1):
        keep(f"runs/{number}", Statement(weights), DAYS[number], CLOSE)
    study = cvarport.history("runs")
    assert study.total_return == pytest.approx(CLOSE.pct_change().loc[DAYS[1], ["AAA", "BBB"]] @ [0.5, 0.3])
    assert study.tables["history"][["value", "profit", "flow"]].isna().all(axis=None)
    assert "$" not in cvarport.summary(study)


def test_many_days_get_the_backtests_tests_and_a_realised_tracking_error(week):
    from scipy import stats

    last = week[1][0].run
    dates = CLOSE.index[-67:-6]
    moves = CLOSE.pct_change().loc[dates[1:]]
    for date in dates:
        book = last.record.held.model_copy(update={"next_var": 0.004})
        record = last.record.model_copy(update={"date": date.date(), "held": book})
        write_run(last if date == dates[-1] else type(last)(record.without_returns()), Path(f"runs/{date:%F}"))
    study = cvarport.history("runs")
    own = moves[list(HELD)] @ (pd.Series(HELD) * TRADED.loc[DAYS[0], list(HELD)]) / VALUES[0]
    passed = int((own < -0.004).sum())
    ratio = stats.binom.logpmf(passed, 60, passed / 60) - stats.binom.logpmf(passed, 60, 0.05)
    tests = study.tables["forecast_tests"].iloc[0]
    assert (tests["var_passed"], tests["kupiec_p"]) == pytest.approx((passed, stats.chi2.sf(2 * ratio, 1)))
    error = (own - moves[list(MEMBERS)] @ pd.Series(MEMBERS)).std() * 252**0.5
    assert study.tables["history"]["realised_tracking_error"].iloc[-1] == pytest.approx(error)
    assert "it understated the risk" in " ".join(cvarport.summary(study).split())


def test_a_floors_worst_level_is_its_lowest():
    counts = [1000, 300, 100, 500]
    for number, count in enumerate(counts):
        keep(f"runs/{number}", statement(HELD | {"AAA": count}), DAYS[number], CLOSE, stock_weights={"AAA": "40%:"})
    worth = pd.Series(HELD | {"AAA": 100}) * CLOSE.loc[DAYS[2]]
    found = cvarport.history("runs").tables["breaches"]
    assert found["worst_level"].tolist() == pytest.approx([worth["AAA"] / worth.sum()])


def test_realised_tracking_error_allows_for_the_days_between_runs(week):
    last = week[1][0].run
    gaps = np.tile([1, 5, 3], 8)
    dates = CLOSE.index[-7 - np.append(0, gaps.cumsum())][::-1]
    for date in dates:
        record = last.record.model_copy(update={"date": date.date()})
        write_run(last if date == dates[-1] else type(last)(record.without_returns()), Path(f"runs/{date:%F}"))
    plain = CLOSE.loc[dates].pct_change().iloc[1:]
    own = plain[list(HELD)] @ (pd.Series(HELD) * TRADED.loc[DAYS[0], list(HELD)]) / VALUES[0]
    active = own - plain[list(MEMBERS)] @ pd.Series(MEMBERS)
    error = (active * np.sqrt(252 / gaps[::-1])).std()
    assert cvarport.history("runs").tables["history"]["realised_tracking_error"].iloc[-1] == pytest.approx(error)


def damage(path, how):
    lines = path.read_text().splitlines(keepends=True)
    record = json.loads(lines[0])
    changed = {"newer": {"format": 2}, "typed over": {"held": record["held"] | {"value": "much"}}}
    texts = {"cut short": lines[0][:200], "returns lost": lines[0]}
    path.write_text(texts.get(how) or json.dumps(record | changed[how]) + "\n" + "".join(lines[1:]))


@pytest.mark.parametrize(
    ("how", "words"), [("cut short", "cut short"), ("newer", "Upgrade"), ("typed over", "held.value")]
)
def test_a_damaged_folder_is_named_and_bridged_but_refused_as_since(runs, how, words):
    damage(runs / "day2/record.jsonl", how)
    study = cvarport.history(runs)
    assert study.tables["history"]["profit"].sum() == pytest.approx(GAINS.sum(axis=None))
    assert words in study.tables["folders"].query("status == 'damaged'")["note"].item()
    assert re.search(r"One folder is damaged.*day2", " ".join(cvarport.summary(study).split()))
    with pytest.raises(DataError, match=words):
        cvarport.assess(PRICES, holdings=HELD, since=runs / "day2")


def test_returns_that_are_lost_come_from_other_runs_or_from_two_prices(runs):
    damage(runs / "day6/record.jsonl", "returns lost")
    tables = cvarport.history(runs).tables
    np.testing.assert_allclose(tables["history"]["return"][1:], RETURNS, atol=1e-12)
    assert set(tables["doubts"]["matter"]) == {"two_prices"}
    assert tables["folders"]["status"].iloc[-1] == "partly_damaged"


def test_the_command_writes_a_plain_report_whose_recipe_needs_no_other_folder(runs, cli):
    result = cli("history", runs, "--out", runs / "history", full=False)
    assert (result.status, result.out.count("--")) == (0, 0)
    assert len(result.lines) < 25 < len(cvarport.summary(cvarport.history(runs)).splitlines())
    page = (runs / "history/report.html").read_text(encoding="utf-8").partition("<script>")[0]
    assert "=Iron&lt;b&gt;" in page
    assert not re.search(r" --[a-z]", page)
    workbook = openpyxl.load_workbook(runs / "history/history.xlsx")
    kinds = {cell.data_type for sheet in workbook for row in sheet for cell in row if cell.value == "=Iron<b>"}
    assert kinds == {"s"}
    shutil.move(runs / "history", "moved")
    shutil.rmtree(runs)
    before = table_bytes("moved")
    assert cli("history", "moved/recipe.toml", "--out", "moved", tables_only=True).status == 0
    assert {name for name, table in table_bytes("moved").items() if table != before[name]} == {"folders.csv"}


def test_holdings_give_what_the_mornings_did_from_the_prices_known_then(week, cli):
    stated = {DAYS[number]: STATEMENTS[number] for number in (0, 1, 3, 4, 5)}
    study = cvarport.history(prices=PRICES, holdings=stated, end=DAYS[-1], **OPTIONS)
    lived = cvarport.history(week[0]).tables
    for name in ("history", "attribution", "allocation_selection"):
        ours, theirs = (one.drop(columns="afterwards", errors="ignore") for one in (study.tables[name], lived[name]))
        pd.testing.assert_frame_equal(ours, theirs, atol=1e-6, rtol=1e-9)
    assert "The forecasts were made afterwards" in cvarport.summary(study)
    assert "afterwards" not in cvarport.summary(cvarport.history(week[0]))


CUSTODIAN = """Holdings of the Example Fund
Valuation Date,Code,Units,Market Value
20/06/2024,AAA,"1,000",
,BBB,2000,
,Cash,,500
,Total,,
23/06/2024,AAA,1500,
23/06/2024,Cash,,100
"""


def test_a_custodians_file_with_a_weekend_date_and_its_recipe(cli):
    CLOSE.to_csv("close.csv")
    Path("held.csv").write_text(CUSTODIAN)
    result = cli("history", "--holdings", "held.csv", "--prices", "close.csv", "--out", "out", tables_only=True)
    assert result.status == 0
    first, second = CLOSE.loc["2024-06-20"], CLOSE.loc["2024-06-21"]
    values = [1000 * first["AAA"] + 2000 * first["BBB"] + 500, 1500 * second["AAA"] + 100]
    assert list(read_table("out", "history")["value"]) == pytest.approx(values)
    assert cli("history", "out/recipe.toml", "--out", "again", tables_only=True).status == 0
    assert table_bytes("again") == table_bytes("out")
    assert cvarport.history("out").total_return == pytest.approx(read_table("out", "history")["return"][1])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("ticker,shares\nAAA,5", "does not say which day"),
        ("date,ticker,shares\n2024-06-20,AAA,5", "needs two trading days"),
        ("date,ticker,shares\n2024-06-20,AAA,5\n2025-06-20,AAA,5", "the prices run from"),
        ("date,ticker,shares\n03/06/2024,AAA,5\n04/06/2024,AAA,5", "--date-order"),
        ("date,ticker,shares\n2024-06-20,AAA,5\n2024-06-31,AAA,5", "row 3: '2024-06-31' is not a date"),
        ("date,ticker,shares\n,AAA,5\n2024-06-20,AAA,5", "row 2 has no date"),
    ],
)
def test_holdings_that_cannot_be_dated_are_refused(text, words):
    Path("held.csv").write_text(text)
    with pytest.raises(DataError, match=words):
        cvarport.history(prices=CLOSE, holdings="held.csv")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "cvarport history --universe demo"),
        (["nowhere"], "nowhere does not exist"),
        (["runs/day0"], "two days or more"),
        (["runs/day0/record.jsonl"], "is a file"),
        (["runs", "--holdings", "held.csv"], "not both"),
        (["runs", "--start", "2030-01-01"], "the books run from 2024-06-20"),
        (["runs", "dollars"], "not of one fund"),
    ],
)
def test_bad_requests_name_their_cause(runs, week, cli, arguments, words):
    run = week[1][0].run
    write_run(run._replace(record=run.record.model_copy(update={"currency": "USD"})), Path("dollars"))
    result = cli("history", *arguments)
    assert (result.status, words in result.err) == (2, True)
