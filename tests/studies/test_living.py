"""Headroom, cures, closest orders, culprits, flows and the story of a breach."""

import re
import shlex
from dataclasses import replace
from pathlib import Path

import living
import numpy as np
import pandas as pd
import pytest
from scipy import optimize
from support import make_market, read_table, table_bytes

import cvarport
from cvarport import DataError, InfeasibleError

CLOSE, VOLUME = make_market(440, 8)
LAST = CLOSE.iloc[-1]
GROUPS = {ticker: ("Gold", "Coal", "Tin")[number % 3] for number, ticker in enumerate(CLOSE)}
BENCHMARK = pd.Series(1.0, CLOSE.columns)
VALUE = 1e8
PLAIN = {"models": "sample", "max_risk_share": 1, "impact": 0, "cost_weight": 0}


def shares(*weights, prices=LAST):
    return (pd.Series(weights, CLOSE.columns) / sum(weights) * VALUE / prices).round()


EVEN = shares(*[1] * 8)
LOPSIDED = shares(30, 10, 10, 10, 10, 10, 10, 10)


def run(holdings=EVEN, **options):
    return cvarport.compare(CLOSE, VOLUME, holdings=holdings, groups=GROUPS, **PLAIN | options)


def after(study, figure="weight"):
    return study.tables["trade_weights"].set_index("ticker")[f"{figure}_after"]


def orders(study):
    return study.tables["trades"].set_index("ticker")["value_traded"].reindex(CLOSE.columns, fill_value=0.0)


def words(study):
    return " ".join(cvarport.summary(study).split())


class TestHeadroom:
    @pytest.mark.parametrize("headroom", [0, 0.1, 0.25])
    @pytest.mark.parametrize(
        ("limit", "side"),
        [
            ({"max_weight": 0.25}, 1),
            ({"min_weight": 0.05}, -1),
            ({"max_risk_share": 0.2}, 1),
            ({"group_weights": {"Tin": (0.3, None)}}, -1),
            ({"max_cvar": 0.04, "horizon": 10}, 1),
            ({"max_tracking_error": 0.04, "benchmark": BENCHMARK}, 1),
            ({"max_active_weight": 0.06, "benchmark": BENCHMARK}, 1),
        ],
    )
    def test_orders_end_at_the_aim(self, limit, side, headroom):
        study = run(**limit, **({} if headroom == 0.1 else {"headroom": headroom}))
        checked = cvarport.assess(CLOSE, holdings=study.holdings_after, groups=GROUPS, models="sample", **limit)
        levels = checked.tables["limits"]
        assert (levels["headroom"] / levels["bound"].abs()).min() == pytest.approx(headroom, abs=2e-3)
        target = study.tables["limits"].query("portfolio == 'min_cvar' and binding").iloc[0]
        inwards = -1 if target["side"] == "most" else 1
        assert target["aim"] == pytest.approx(target["bound"] + inwards * headroom * abs(target["bound"]))
        assert side == -inwards or "max_active_weight" in limit

    def test_the_models_are_compared_at_the_limits_themselves(self):
        assert run(None, max_weight=0.25).portfolio.weights.max() == pytest.approx(0.25)

    def test_a_backtest_aims_inside_too(self):
        study = cvarport.backtest(CLOSE, models="sample", window=400, max_weight=0.2, max_risk_share=1, jobs=1)
        assert study.tables["backtest_weights"].query("portfolio == 'min_cvar'")["weight"].max() == pytest.approx(0.18)

    @pytest.mark.parametrize(
        ("limit", "figure"), [({"max_weight": 0.13}, "weight"), ({"max_risk_share": 0.13}, "risk_share")]
    )
    def test_it_goes_only_as_far_as_the_mandate_allows(self, limit, figure):
        study = run(LOPSIDED, **limit)
        assert study.exit_status == 0
        np.testing.assert_allclose(after(study, figure), 1 / 8, atol=1e-4)
        assert "as far as the mandate allows" in words(study)

    def test_one_tight_range_takes_no_headroom_from_another_limit(self):
        study = run(max_weight=0.25, stock_weights="HHH=10%:10.4%")
        assert study.exit_status == 0
        assert after(study)["HHH"] == pytest.approx(0.102, abs=2e-4)
        assert after(study).max() == pytest.approx(0.225, abs=1e-4)


class TestCure:
    def test_it_sells_just_the_excess(self):
        study = run(LOPSIDED, max_weight=0.25, cure=True)
        assert list(orders(study)[orders(study) != 0].index) == ["AAA"]
        assert orders(study)["AAA"] == pytest.approx(-(0.3 - 0.225) * VALUE, rel=2e-3)

    @pytest.mark.parametrize("limit", [{"max_risk_share": 0.2}, {"max_cvar": 0.028}])
    def test_it_trades_no_more_than_another_solver_finds(self, limit):
        held = shares(5, 5, 5, 10, 10, 15, 20, 30)
        study = run(held, cure=True, **limit)
        now, risk = (held * LAST / (held @ LAST)).to_numpy(), study.yardstick

        def room(moves):
            weights = now + moves[:8] - moves[8:]
            if "max_cvar" in limit:
                return [100 * (0.9 * limit["max_cvar"] - risk.cvar(weights)), 1 - weights.sum()]
            return [*(0.9 * limit["max_risk_share"] - risk.risk_shares(weights)), 1 - weights.sum()]

        bounds = [(0, 1)] * 8 + [(0, weight) for weight in now]
        best = optimize.minimize(np.sum, np.zeros(16), bounds=bounds, constraints={"type": "ineq", "fun": room})
        assert study.exit_status == 0
        assert best.fun > 0.03
        assert orders(study).abs().sum() / VALUE == pytest.approx(best.fun, rel=0.02)

    def test_a_book_inside_its_limits_needs_none(self):
        study = run(LOPSIDED, max_weight=0.31, cure=True)
        assert not orders(study).any()
        assert "No order is needed" in words(study)

    def test_risk_points_to_it_only_on_a_breach(self):
        said = [words(cvarport.assess(CLOSE, holdings=LOPSIDED, models="sample", max_weight=cap)) for cap in (0.2, 0.4)]
        assert ["--cure" in one for one in said] == [True, False]

    def test_it_needs_a_book(self):
        with pytest.raises(DataError, match="--cure"):
            run(None, cure=True)


class TestClosest:
    def test_the_turnover_goes_to_the_breach_and_no_other_limit_is_broken(self):
        study = run(LOPSIDED, max_weight=0.105, stock_weights=["AAA=:15%", "BBB=:30%"], max_turnover=0.05)
        assert study.exit_status == 3
        assert after(study)["AAA"] == pytest.approx(0.25, abs=1e-3)
        assert list(study.tables["trade_limits"]["subject"]) == ["AAA"]
        assert f"AAA is at {after(study)['AAA']:.2%}" in words(study)
        assert "worse than they are now" not in words(study)

    def test_a_tracking_limit_out_of_reach_gets_the_least_tracking_error(self):
        study = run(LOPSIDED, benchmark=BENCHMARK, max_tracking_error=0.001, stock_weights="HHH=:10%")
        annual = study.forecast.annual_covariance
        best = optimize.minimize(
            lambda weights: 100 * np.sqrt((weights - 1 / 8) @ annual @ (weights - 1 / 8)),
            np.full(8, 0.1),
            bounds=[(0, 1)] * 7 + [(0, 0.1)],
            constraints={"type": "eq", "fun": lambda weights: weights.sum() - 1},
        )
        assert study.exit_status == 3
        assert list(study.tables["trade_limits"]["level"]) == pytest.approx([best.fun / 100], rel=0.01)

    def test_an_impossible_cap_is_not_met_by_selling_the_fund(self):
        study = run(max_weight=0.05)
        assert study.exit_status == 3
        assert after(study).sum() > 0.999

    def test_a_limit_made_worse_is_named(self):
        study = run(cash=-0.2 * VALUE, no_trade=list(CLOSE.columns[1:]), stock_weights="AAA=10%:")
        assert study.exit_status == 3
        assert "CASH SHORT" in words(study)
        assert "The orders leave these worse than they are now: AAA is at 0.00%" in words(study)

    def test_cash_that_the_limits_keep_idle_is_a_failure_unless_it_only_waits(self):
        capped = run(None, cash=VALUE, max_weight=0.1)
        assert capped.exit_status == 3
        assert words(capped).startswith("NOT FULLY INVESTED: the limits keep 20.0%")
        slow = run(None, cash=VALUE, max_order_adv=1)
        assert slow.exit_status == 0
        assert re.search("stays in cash.*each order at most 1 times its daily turnover", words(slow))


CONFLICTS = [
    ("--max-weight 20% --max-tracking-error 0.1% --benchmark half.csv", ["--max-tracking-error", "--max-weight"]),
    ("--max-weight 30% --max-tracking-error 0.1% --benchmark new.csv", ["--max-tracking-error"]),
    ("--max-weight 40% --max-risk-share 10%", ["--max-risk-share"]),
    ("--max-weight 13% --max-risk-share 14% --min-weight 1%", ["--max-risk-share", "--max-weight"]),
    ("--max-weight 15% --max-holdings 5", ["--max-holdings", "--max-weight"]),
    ("--min-weight 10% --stock-weights AAA=40%: --max-weight 50%", ["--min-weight", "--stock-weights"]),
]


class TestCulprits:
    @pytest.fixture
    def command(self, cli):
        CLOSE.assign(NEW=(CLOSE["AAA"] * CLOSE["HHH"][::-1].to_numpy()).tail(100)).to_csv("close.csv")
        Path("half.csv").write_text("ticker,weight\nAAA,50%\nBBB,50%\n")
        Path("new.csv").write_text("ticker,weight\nNEW,5%\n" + "".join(f"{one},19%\n" for one in CLOSE.columns[:5]))
        LOPSIDED.rename("shares").rename_axis("ticker").to_csv("book.csv")

        def run(flags, tables_only=False):
            common = "--prices close.csv --models sample --max-risk-share 1 --out out"
            return cli("run", *shlex.split(f"{common} {flags}"), tables_only=tables_only)

        return run

    @pytest.mark.parametrize("book", ["", "--holdings book.csv"])
    @pytest.mark.parametrize(("limits", "culprits"), CONFLICTS)
    def test_just_the_limits_at_odds_are_named_and_each_remedy_works(self, command, limits, culprits, book):
        result = command(f"{book} {limits}")
        assert result.status == 3
        said = result.out.partition("As options: ")[2] if book else " ".join(result.err.split())
        advice = re.search(r"What would do: (.*?)\.( |$)", said)
        remedies = advice[1].split("; or ")
        assert sorted(remedy.split()[0] for remedy in remedies) == culprits
        for remedy in remedies:
            others = re.sub(rf"{remedy.split()[0]} \S+", "", limits)
            assert command(f"{book} {others} {remedy}", tables_only=True).status == 0
        if not book:
            assert ("--nearest-feasible" in result.err) == ("--max-risk-share" in culprits)

    def test_the_value_that_would_do_is_near_the_least(self):
        with pytest.raises(InfeasibleError, match=r"What would do: --max-weight 12\.6%\.$"):
            run(None, max_weight=0.1)

    def test_two_conflicts_get_one_remedy_for_both(self):
        study = run(LOPSIDED, max_weight=0.2, no_trade=["AAA", "BBB"], stock_weights="BBB=15%:")
        assert re.search("What would do: [^;]* with ", words(study))


class TestFlows:
    @pytest.mark.parametrize("flow", [0.1, -0.1])
    @pytest.mark.parametrize("more", [{}, {"max_cvar": 0.05}, {"max_risk_share": 0.25}])
    def test_a_flow_is_no_turnover(self, flow, more):
        study = run(cash=flow * VALUE, max_turnover=0.045, **more)
        traded, value = orders(study), EVEN @ LAST + flow * VALUE
        assert study.exit_status == 0
        assert 0 <= study.holdings_after.cash < 1e-4 * VALUE
        assert min(traded.clip(lower=0).sum(), -traded.clip(upper=0).sum()) / value == pytest.approx(0.045, abs=3e-4)

    def test_the_limits_hold_on_what_a_withdrawal_leaves(self):
        study = run(cash=-0.3 * VALUE, max_weight=0.2, headroom=0)
        held = study.holdings_after.positions["value"]
        assert held.sum() == pytest.approx(0.7 * VALUE, rel=2e-3)
        assert 0.199 < held.max() / (held.sum() + study.holdings_after.cash) <= 0.2 + 1e-6

    def test_buy_only_invests_it_all_and_sells_nothing(self):
        traded = orders(run(cash=0.1 * VALUE, buy_only=True, max_weight=0.17))
        assert traded.min() == 0
        assert traded.sum() == pytest.approx(0.1 * VALUE, rel=2e-3)
        assert orders(run(cash=0.1 * VALUE)).min() < 0

    def test_no_trade_leaves_a_stock_alone_and_the_rest_are_the_best_around_it(self):
        study = run(no_trade="hhh")
        risk = study.runs["sample"].risk.with_tail_of(np.full(8, 1 / 8))
        kept = EVEN["HHH"] * LAST["HHH"] / (EVEN @ LAST)
        best = optimize.minimize(
            lambda weights: 100 * risk.cvar(weights),
            np.full(8, 1 / 8),
            bounds=[(0, 1)] * 7 + [(kept, kept)],
            constraints={"type": "eq", "fun": lambda weights: weights.sum() - 1},
        )
        assert orders(study)["HHH"] == 0
        np.testing.assert_allclose(study.portfolio.weights, best.x, atol=3e-3)

    @pytest.mark.parametrize(
        ("options", "message"),
        [
            ({"cash": -2 * VALUE}, "withdraws .* worth only"),
            ({"cash": -1e6, "buy_only": True}, "--buy-only cannot raise"),
            ({"no_trade": "AAB"}, "--no-trade names AAB.*Did you mean AAA"),
        ],
    )
    def test_refusals(self, options, message):
        with pytest.raises(DataError, match=message):
            run(**options)


class TestStories:
    DAYS = CLOSE.index[-4:]
    HELD = shares(19, 19, 12, 10, 10, 10, 10, 10, prices=CLOSE.iloc[-4])

    @pytest.fixture
    def morning(self, cli):
        close = CLOSE.copy()
        close.iloc[-3:] = close.iloc[-4].to_numpy() * np.array([[1.001], [1.002], [1.003]])
        close.iloc[-3:, 0] *= 1.1
        close.to_csv("close.csv")

        def run(day, held, *flags, command="risk", cash=0):
            pd.DataFrame({"shares": held}).reindex([*held.index, "CASH"]).assign(
                value=[np.nan] * len(held) + [cash]
            ).rename_axis("ticker").to_csv("book.csv")
            since = ["--since", f"day{day - 1}"] if day else []
            common = ["--prices", "close.csv", "--models", "sample", "--max-weight", "20%", "--holdings", "book.csv"]
            result = cli(command, *common, "--end", self.DAYS[day].date(), *since, *flags, "--out", f"day{day}")
            limits = read_table(f"day{day}", "limits")
            limits = limits[limits["portfolio"] == "current"] if command == "run" else limits
            rows = limits[limits["state"] != "ok"].set_index("subject")[["state", "breached_since", "cause"]]
            return result, {subject: tuple(row) for subject, row in rows.iterrows()}

        return run

    def test_a_breach_is_new_then_continuing_then_cured(self, morning, cli):
        first, second = (f"{day:%Y-%m-%d}" for day in self.DAYS[1:3])
        assert morning(0, self.HELD)[1] == {}
        assert morning(1, self.HELD)[1] == {"AAA": ("new", first, "passive")}
        bought = self.HELD * [1, 1.2, 0.7, 1, 1, 1, 1, 1]
        result, states = morning(2, bought.round())
        assert states == {"AAA": ("continuing", first, "passive"), "BBB": ("new", second, "active")}
        assert re.match(f"LIMIT BREACHED: new, after trades: BBB [^;]* Continuing, since {first}: AAA", result.out)
        result, states = morning(3, (bought * [0.8, 1, 1.3, 1, 1, 1, 1, 1]).round())
        assert states == {"AAA": ("cured", first, "passive"), "BBB": ("continuing", second, "active")}
        assert result.out.startswith("LIMIT BREACHED: nothing is new.")
        assert "Cured since the earlier study: AAA" in result.out
        assert cli("risk", "day3/recipe.toml", "--out", "again", tables_only=True).status == 4
        assert table_bytes("again") == table_bytes("day3")

    def test_drift_after_a_rebalance_is_passive_though_the_orders_bought_the_stock(self, morning):
        held = shares(5, 25, 20, 10, 10, 10, 10, 10, prices=CLOSE.iloc[-4])
        morning(0, held, "--headroom", "1%", "--max-risk-share", 1, command="run")
        _, states = morning(1, cvarport.read_holdings("day0/holdings_after.csv"))
        assert states["AAA"] == ("new", f"{self.DAYS[1]:%Y-%m-%d}", "passive")
        assert states["BBB"][0] == "cured"

    def test_orders_that_were_never_placed_cure_nothing(self, morning):
        held = shares(5, 25, 10, 10, 10, 10, 10, 20, prices=CLOSE.iloc[-4])
        morning(0, held, command="run")
        assert morning(1, held)[1]["BBB"][:2] == ("continuing", f"{self.DAYS[0]:%Y-%m-%d}")

    def test_a_subscription_is_no_trade_and_a_withdrawal_no_active_breach(self, morning):
        morning(0, self.HELD, cash=0.2 * VALUE)
        morning(1, self.HELD, cash=0.4 * VALUE)
        changes = read_table("day1", "changes").set_index("cause")["cvar_change"]
        assert changes["trades"] == 0
        assert changes["flows"] / read_table("day0", "risk")["cvar"][0] == pytest.approx(1.2 / 1.4 - 1, abs=0.01)
        assert morning(2, self.HELD)[1]["AAA"][2] == "passive"

    def test_a_dividend_is_no_trade(self):
        traded = CLOSE.copy()
        traded.iloc[:-1, 0] /= 0.95
        prices = replace(cvarport.Prices.from_frames(CLOSE), traded=traded, adjusted=frozenset(CLOSE))
        options = {"holdings": EVEN, "models": "sample"}
        cvarport.save(cvarport.assess(prices, end=CLOSE.index[-2], **options), "before")
        study = cvarport.assess(prices, since="before", cash=0.05 * EVEN["AAA"] * traded["AAA"].iloc[-2], **options)
        assert study.tables["changes"].set_index("cause").loc["trades", "cvar_change"] == 0


def test_a_fund_lives_through_two_months_by_the_routine(tmp_path):
    close, volume = make_market(440, 12, seed=3)
    prices = cvarport.Prices.from_frames(close, volume)
    mandate = {
        "max_weight": 0.15,
        "max_risk_share": 0.13,
        "group_weights": {"*": (None, 0.42)},
        "groups": {ticker: f"Group {number % 3}" for number, ticker in enumerate(close)},
        "max_tracking_error": 0.06,
        "benchmark": pd.Series(1.0, close.columns),
        "models": "sample",
    }
    figures = living.figures(living.live(prices, close.index[-41:], mandate, {10: 0.1, 25: -0.1}, tmp_path))
    assert 0 < figures["Alarms"] <= figures["Mornings"] / 5
    assert figures["Books that failed after exit 0"] == figures["Orders that exited 3"] == 0
    assert figures["Days with no order, as the book was already the closest"] == 0
    assert figures["Orders in a cure, median"] <= 6


class TestOrdersInHardPlaces:
    def test_a_default_cap_out_of_reach_is_not_chased_into_more_risk(self):
        options = {"cash": 0.05 * VALUE, "max_turnover": 0.01}
        held = shares(70, 20, 10, 0, 0, 0, 0, 0)
        capped, free = run(held, max_risk_share=None, **options), run(held, **options)
        cvar, least = (one.tables["trade_summary"]["cvar"].iloc[-1] for one in (capped, free))
        assert capped.exit_status == 0
        assert "The default cap gives way" in words(capped)
        assert cvar < 1.02 * least

    def test_a_buffer_that_cannot_be_raised_breaks_no_rule_for_orders_and_is_named(self):
        study = run(cash_buffer=0.1, max_turnover=0.01)
        assert study.exit_status == 0
        assert orders(study).sum() == pytest.approx(-0.02 * VALUE, rel=0.01)
        assert f"short of the ${0.1 * EVEN @ LAST:,.0f} for the cash buffer" in words(study)

    def test_an_overdraft_is_raised_whatever_the_turnover(self):
        held = cvarport.Statement(EVEN.to_frame("shares").reindex(columns=["shares", "price", "value", "weight"]), -1e7)
        assert run(held, max_turnover=0.001).holdings_after.cash >= 0

    def test_a_subscription_is_added_to_the_cash_that_weights_leave(self):
        Path("book.csv").write_text("ticker,weight\nAAA,20%\nBBB,20%\n")
        study = run(cvarport.read_statement("book.csv"), portfolio_value=1e6, cash=1000)
        assert study.tables["risk"]["value"][0] == pytest.approx(1_001_000)

    def test_a_cure_under_the_least_order_is_just_the_least_order(self):
        study = run(LOPSIDED, max_weight=0.29, cure=True, min_order=5e6)
        assert -orders(study).sum() == pytest.approx(5e6, rel=0.03)

    @pytest.mark.parametrize("turnover", [0.11, 0.13, 0.15])
    def test_orders_that_come_closest_leave_no_stray_share_of_a_stock_that_they_close(self, turnover):
        limits = {"max_weight": 0.12, "group_weights": ["Tin=:0%"], "min_position": 0.02, "max_turnover": turnover}
        study = run(LOPSIDED, cure=True, impact=0.7, **limits)
        assert after(study)[[ticker for ticker in CLOSE if GROUPS[ticker] == "Tin"]].tolist() == [0, 0]

    def test_the_advice_for_a_cure_counts_on_selling_for_cash(self):
        study = run(LOPSIDED, max_weight=0.2, max_turnover=0.02, cure=True)
        assert re.search(r"--max-weight 26\.\d%; or --max-turnover 5\.0\d%", words(study))

    def test_a_breach_is_explained_before_idle_cash(self):
        study = run(LOPSIDED, max_weight=0.2, buy_only=True, cash=0.1 * VALUE, max_order_adv=0.1)
        assert sorted(limit.setting for limit in study.rebalance.conflict.limits)[0] == "buy_only"

    def test_a_small_account_is_invested_before_it_has_headroom(self):
        study = run(None, cash=3000, max_weight=0.2, max_risk_share=None)
        assert study.exit_status == 0
        assert study.holdings_after.cash < 150

    def test_a_breach_deepened_by_trades_or_made_by_a_new_limit_is_told_as_that(self):
        options = {"models": "sample", "max_weight": 0.25}
        cvarport.save(cvarport.assess(CLOSE, holdings=LOPSIDED, end=CLOSE.index[-2], **options), "before")
        bought = cvarport.assess(CLOSE, holdings=shares(40, 0, 10, 10, 10, 10, 10, 10), since="before", **options)
        assert words(bought).startswith("LIMIT BREACHED: worse, after trades: AAA")
        tighter = cvarport.assess(CLOSE, holdings=LOPSIDED, since="before", stock_weights="BBB=:5%", **options)
        assert words(tighter).startswith("LIMIT BREACHED: new, under a limit that has changed: BBB")

    def test_a_backtests_reviews_keep_to_the_turnover_and_its_lapses_name_the_limit(self):
        close = CLOSE.copy()
        close.iloc[-30:] *= np.exp(np.random.default_rng(0).normal(0, 0.06, (30, 1)).cumsum(axis=0))
        options = PLAIN | {"window": 380, "rebalance": 40, "max_cvar": 0.015, "jobs": 1}
        free, limited = (cvarport.backtest(close, **options, **more).tables for more in ({}, {"max_turnover": 0.01}))
        most = [one["backtest_daily"].query("portfolio == 'min_cvar'") for one in (free, limited)]
        traded = [(1 - (1 + one["net_return"]) / (1 + one["gross_return"])).max() * 1000 for one in most]
        assert traded[1] <= 0.02 + 1e-6 < 0.1 < traded[0]
        assert limited["backtest_events"]["detail"].str.startswith("--max-cvar 1.5%").all()
        assert len(limited["backtest_events"])


@pytest.mark.parametrize("amount", ["-1.5e7", "-15000000"])
def test_a_withdrawal_on_the_command_line(cli, amount):
    CLOSE.to_csv("close.csv")
    EVEN.rename("shares").rename_axis("ticker").to_csv("book.csv")
    result = cli("run", "--prices", "close.csv", "--holdings", "book.csv", "--models", "sample", "--cash", amount)
    assert "once $15,000,000 is withdrawn" in result.out
