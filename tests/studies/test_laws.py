"""The laws that all orders obey: on random books and mandates, and each in a case that is worked by hand."""

import laws
import numpy as np
import pandas as pd
import pytest
import random_books
from scipy import optimize
from support import make_market, read_table

import cvarport
from cvarport.market.statement import share_positions
from cvarport.studies.backtest.positions import holding

CLOSE, VOLUME = make_market(440, 8)
LAST = CLOSE.iloc[-1]
VALUE = 1e7
INDEX = 7000 * np.exp(np.log(CLOSE).diff().fillna(0.0).mean(axis=1).cumsum())
PLAIN = {"models": "sample", "risk": "gaussian", "max_risk_share": 1}
BATCHES, CASES_A_BATCH = 6, 14
# The laws that a case is known to break. This $7,000 account must open two $500 parcels, which a second run trims.
KNOWN_MISSES = {1054: ["2"]}


def shares(*weights, value=VALUE):
    return (pd.Series(weights, CLOSE.columns) / sum(weights) * value / LAST).round()


EVEN = shares(*[1] * 8)


def run(holdings=EVEN, close=CLOSE, volume=VOLUME, **options):
    return cvarport.compare(close, volume.reindex_like(close), holdings=holdings, **PLAIN | options)


def orders(study):
    return laws.orders_of(study).reindex(study.mandate.tickers, fill_value=0.0)


def words(study):
    return " ".join(cvarport.summary(study).split())


def reversed_share(first, second):
    ours, theirs = orders(first), orders(second)
    return np.minimum(ours.abs(), theirs.abs())[ours * theirs < 0].sum() / laws.stages(first)["value"]["now"]


def suspended(ticker="HHH", days=30):
    close = CLOSE.copy()
    close.loc[close.index[-days:], ticker] = np.nan
    return close


@pytest.mark.parametrize("batch", range(BATCHES))
def test_random_books_and_mandates_obey_every_law(batch):
    checked = set()
    for seed in range(1000 + CASES_A_BATCH * batch, 1000 + CASES_A_BATCH * (batch + 1)):
        case = random_books.random_case(seed)
        verdicts, figures = laws.verdicts_of(case)
        verdicts.pop(laws.FRESH_ALLOWANCE)
        broken = [law[0] for law, holds in verdicts.items() if holds is not None and not holds]
        assert broken == KNOWN_MISSES.get(seed, []), f"{case} {figures}"
        checked |= {law for law, holds in verdicts.items() if holds}
    assert len(checked) >= 7, "a law that bears on no case is no check"


class TestFrozen:
    @pytest.mark.parametrize("more", [{}, {"max_cvar": 0.012}, {"max_holdings": 4}, {"cure": True, "max_weight": 0.2}])
    def test_it_has_its_own_weight_in_every_target(self, more):
        study = run(shares(30, 10, 10, 10, 10, 10, 10, 10), suspended(), **more)
        now = study.tables["trade_weights"].set_index("ticker")["weight_now"]["HHH"]
        targets = study.tables["weights"].query("ticker == 'HHH'")
        assert len(targets) >= 3
        np.testing.assert_allclose(targets["weight"], now, rtol=1e-9)

    def test_its_breach_is_named_and_the_others_get_what_they_would_without_it(self):
        held = shares(0, 0, 0, 0, 20, 20, 30, 10)
        study = run(held, suspended(), max_risk_share=0.35, impact=0)
        lifted = run(held, suspended(), max_risk_share=0.35, impact=0, stock_risk_shares="HHH=:100%")
        assert (study.exit_status, lifted.exit_status) == (3, 0)
        assert [level.subject for level in study.books["after"].breaches] == ["HHH"]
        np.testing.assert_allclose(orders(study), orders(lifted))
        assert study.books["after"].cvar < study.books["now"].cvar

    def test_it_is_named_as_the_cause_of_a_budget_that_it_breaks_alone(self):
        study = run(shares(10, 10, 10, 10, 10, 10, 10, 70), suspended(), max_cvar=0.005)
        said = words(study)
        assert study.exit_status == 3
        assert "The cause is HHH, which cannot be traded" in said
        assert "and is still over the CVaR budget" in said
        assert "The target meets" not in said

    def test_it_is_not_blamed_for_a_conflict_that_it_has_no_part_in(self):
        study = run(
            shares(10, 10, 10, 10, 10, 10, 10, 2), suspended(), max_weight=0.3, stock_weights=["AAA=55%:", "BBB=55%:"]
        )
        assert study.rebalance.conflict.limits
        assert "The cause is" not in words(study)


class TestSharesOutOfReach:
    @pytest.mark.parametrize("cap", [0.25, None])
    def test_the_other_stocks_are_not_made_risky_to_dilute_one(self, cap):
        # A floor keeps HHH, the wildest stock, far over any cap.
        options = {"holdings": shares(0, 0, 0, 0, 0, 30, 30, 40), "stock_weights": "HHH=40%:", "headroom": 0}
        study = run(max_risk_share=cap, impact=0, **options)
        lifted = run(max_risk_share=cap or 1.5 / 8, stock_risk_shares="HHH=:100%", impact=0, **options)
        assert study.books["after"].cvar == pytest.approx(lifted.books["after"].cvar, rel=2e-3)
        assert study.books["after"].cvar < 0.9 * study.books["now"].cvar

    def test_the_stock_itself_is_sold_as_far_as_the_turnover_goes(self):
        study = run(shares(5, 5, 5, 5, 5, 5, 10, 60), max_risk_share=0.25, max_turnover=0.1)
        assert orders(study)["HHH"] == pytest.approx(-0.1 * VALUE, rel=0.01)
        assert study.books["after"].cvar < study.books["now"].cvar

    def test_a_safe_stock_is_not_swapped_for_wild_ones_to_cut_its_share(self):
        study = run(shares(80, 10, 10, 0, 0, 0, 0, 0), max_risk_share=0.2, max_turnover=0.3, headroom=0)
        assert study.exit_status == 3
        assert study.books["after"].cvar <= 1.001 * study.books["now"].cvar


# With these fitted tails, the least variance has a fatter tail than equal weights, and so more CVaR.
FITTED = {"risk": "fitted", "no_trade": "HHH", "impact": 0, "cost_weight": 0}


class TestWorth:
    def test_no_order_is_placed_for_a_target_that_is_no_safer(self):
        study = run(**FITTED)
        assert study.decided.cvar > study.books["now"].cvar
        assert not orders(study).any()
        assert "none would cut the risk by enough for its cost" in words(study)

    def test_then_a_breach_gets_only_the_orders_that_mend_it(self):
        study = run(stock_weights="GGG=:12%", **FITTED)
        assert study.exit_status == 0
        assert orders(study).clip(upper=0).sum() == pytest.approx(-(0.125 - 0.108) * VALUE, rel=0.01)
        assert "The orders go only as far as the limits and the cash require" in words(study)

    def test_and_a_subscription_is_only_invested(self):
        study = run(cash=0.02 * VALUE, **FITTED)
        assert orders(study).min() == 0
        assert orders(study).sum() == pytest.approx(0.02 * VALUE, rel=0.01)

    def test_orders_that_their_least_brokerage_would_eat_are_not_placed(self):
        drifted = shares(5, 5, 5, 5, 10, 20, 20, 30, value=20_000)
        assert orders(run(drifted, min_brokerage=1, cost_weight=1)).any()
        assert not orders(run(drifted, min_brokerage=100, cost_weight=1)).any()


class TestSecondRun:
    def test_cash_is_not_parked_in_liquid_stocks_for_the_next_run_to_sell(self):
        options = {"volume": VOLUME * np.geomspace(0.3, 100, 8)}
        first = run(None, cash=1e9, **options)
        second = run(first.holdings_after, **options)
        straight = cvarport.Statement(share_positions((first.portfolio.weights * 1e9 / LAST).round()))
        undone_of_target = orders(run(straight, **options)).clip(upper=0).sum() / 1e9
        assert undone_of_target < -0.02
        assert reversed_share(first, second) < 0.01
        assert first.holdings_after.cash < 1e-4 * 1e9
        assert "would have undone them" in words(first)

    def test_under_a_largest_order_it_waits_instead(self):
        options = {"volume": VOLUME * np.geomspace(0.1, 10, 8), "max_order_adv": 1, "impact": 0}
        first = run(None, cash=VALUE, **options)
        assert first.portfolio.invested == pytest.approx(1)
        assert first.holdings_after.cash > 0.02 * VALUE
        assert first.exit_status == 0
        assert "waits in cash for the next run's orders" in words(first)
        assert reversed_share(first, run(first.holdings_after, **options)) < 0.01


class TestMoney:
    @pytest.mark.parametrize("value", [5e4, 1e6, 1e9])
    @pytest.mark.parametrize("more", [{}, {"min_brokerage": 20}, {"max_risk_share": None}])
    def test_a_withdrawal_is_raised_with_no_turnover_to_spare(self, value, more):
        study = run(shares(*[1] * 8, value=value), cash=-0.1 * value, max_turnover=0, impact=0.1, **more)
        costs = study.tables["trades"][["cost", "impact"]].sum(axis=None)
        assert study.exit_status == 0
        assert orders(study).max() == 0
        assert 0.1 * value + costs <= -orders(study).sum() <= 0.1 * value + costs + 2 * LAST.max() + 0.02 * costs

    def test_a_small_withdrawal_takes_one_least_order(self):
        settled = run().holdings_after
        study = run(settled, cash=-20_000, min_order=200_000)
        assert study.exit_status == 0
        assert orders(study)[orders(study) != 0].abs().min() >= 200_000

    @pytest.mark.parametrize("cure", [False, True])
    def test_a_hedge_too_coarse_for_the_book_gives_way_to_cash(self, cure):
        options = {"holdings": shares(*[1] * 8, value=4e4), "max_cvar": 0.015, "cure": cure}
        study, with_cash = run(close=CLOSE.assign(XJO=INDEX), hedge="XJO", **options), run(**options)
        assert (study.exit_status, orders(study)["XJO"]) == (0, 0)
        assert study.holdings_after.cash == pytest.approx(with_cash.holdings_after.cash, rel=0.05)

    def test_a_few_dollars_that_cannot_be_invested_are_no_failure(self):
        held = cvarport.Statement(share_positions(shares(*[1] * 8, value=1e6)), 189.0)
        study = run(held, max_turnover=0)
        assert study.exit_status == 0
        assert "NOT FULLY INVESTED" not in words(study)


class TestCure:
    # The wildest stocks are the least traded, so the fewest dollars are the dearest.
    THIN = VOLUME * np.geomspace(30, 0.03, 8)

    def test_it_is_the_cheapest_that_another_solver_finds_and_not_the_fewest_dollars(self):
        study = run(volume=self.THIN, max_cvar=0.019, cure=True)
        now, risk, turnovers = study.mandate.current, study.yardstick, (CLOSE * self.THIN).tail(60).mean().to_numpy()

        def cost(sales):
            return sales @ (0.001 + 0.7 * risk.volatility * np.sqrt(np.abs(sales) * VALUE / turnovers))

        def least(goal):
            within = {"type": "ineq", "fun": lambda sales: 100 * (0.9 * 0.019 - risk.cvar(now - sales))}
            return optimize.minimize(goal, 0.2 * now, bounds=[(0, one) for one in now], constraints=within).x

        paid = study.tables["trades"][["cost", "impact"]].sum(axis=None) / VALUE
        assert paid <= 1.03 * cost(least(lambda sales: 1e3 * cost(sales)))
        assert paid < 0.5 * cost(least(np.sum))

    def test_the_least_brokerage_makes_it_fewer_orders(self):
        options = {"holdings": shares(*[1] * 8, value=1e5), "volume": VOLUME / 100, "max_cvar": 0.02, "cure": True}
        free, charged = run(**options), run(min_brokerage=30, **options)
        assert 0 < np.count_nonzero(orders(charged)) < np.count_nonzero(orders(free))
        assert charged.exit_status == 0

    def test_a_holding_that_is_too_small_is_mended_however_slight_the_order(self):
        study = run(shares(0.8, 20, 20, 20, 10, 10, 10, 9.2), min_position=0.01, cure=True, cash=1e5)
        assert study.exit_status == 0
        assert list(orders(study)[orders(study) != 0].index) == ["AAA"]


@pytest.mark.parametrize(
    ("options", "ticker", "aim"),
    [
        ({"stock_weights": "HHH=-2%:"}, "HHH", -0.018),  # a floor below zero
        ({"stock_weights": "AAA=:-10%"}, "AAA", -0.11),  # and a ceiling
    ],
)
def test_a_bound_below_zero_has_its_headroom_too(options, ticker, aim):
    study = run(max_short=0.5, cost_weight=0, **options)
    assert study.portfolio.weights[ticker] == pytest.approx(aim, abs=1e-6)
    row = study.tables["limits"].query("portfolio == 'min_cvar' and subject == @ticker and binding").iloc[0]
    assert row["aim"] == pytest.approx(aim)


BACKTEST = {**PLAIN, "window": 300, "rebalance": 40, "jobs": 1}


class TestBacktest:
    @staticmethod
    def weights(tables, name):
        return tables[name].query("portfolio == 'min_cvar'").pivot(index="date", columns="ticker", values="weight")

    @pytest.mark.parametrize("more", [{}, {"max_weight": 0.3}, {"max_cvar": 0.012}])
    @pytest.mark.parametrize("since", [325, 339])  # no longer eligible, and still so
    def test_a_suspended_holding_has_its_own_weight_in_the_target(self, since, more):
        close = CLOSE.copy()
        close.iloc[since:350, 0] = np.nan
        tables = cvarport.backtest(close, **BACKTEST | more).tables
        target, held = (
            self.weights(tables, name).loc[close.index[340]] for name in ("backtest_weights", "backtest_holdings")
        )
        assert target["AAA"] > 0.1
        assert held["AAA"] == pytest.approx(target["AAA"], abs=1e-3)
        assert held.sum() == pytest.approx(target.sum(), abs=2e-3)
        assert "max_cvar" in more or target.sum() == pytest.approx(1)

    def test_a_review_keeps_the_budget_without_a_holding_that_it_cannot_sell(self):
        close = CLOSE.copy()
        close.iloc[-55:] *= np.exp(np.random.default_rng(0).normal(0, 0.03, (55, 1)).cumsum(axis=0))
        close.iloc[-52:-25, 1] = np.nan
        study = cvarport.backtest(close, **BACKTEST | {"rebalance": 80, "max_cvar": 0.015, "headroom": 0})
        daily = study.tables["backtest_daily"].query("portfolio == 'min_cvar'")
        assert daily["cash"].iloc[-30] > daily["cash"].iloc[-59] + 0.15
        reviewed = daily.iloc[::5]
        is_over = reviewed["cvar"] > 1.002 * 0.015
        np.testing.assert_allclose(reviewed["cvar"][~is_over], 0.015, rtol=2e-3)
        # Once, it breaks the budget alone. All else is then sold, so the day earns nothing.
        assert reviewed["gross_return"][is_over].tolist() == [pytest.approx(0, abs=1e-12)]
        assert reviewed["cash"][is_over].item() < 0.9

    def test_a_review_raises_cash_where_a_contract_is_too_coarse(self):
        options = BACKTEST | {"max_cvar": 0.012, "headroom": 0, "hedge": "XJO", "portfolio_value": 3e4}
        daily = cvarport.backtest(CLOSE.assign(XJO=INDEX), **options).tables["backtest_daily"]
        reviewed = daily.query("portfolio == 'min_cvar'").iloc[40::5]
        assert reviewed["cash"].max() > 0.2
        assert reviewed["cvar"].max() < 1.002 * 0.012
        assert reviewed.query("cash > 0.01")["cvar"].min() > 0.97 * 0.012


@pytest.mark.parametrize(
    ("weights", "options"),
    [
        ((21, 21, 21, 10, 10, 7, 5, 5), {"max_weight": 0.2, "min_order": 6e5}),
        ((41, 25, 15, 9, 5, 5, 0, 0), {"stock_weights": "AAA=:40%", "headroom": 0, "min_order": 5e5}),
    ],
)
def test_a_small_sale_that_a_limit_needs_is_made_large_enough_and_its_money_is_placed_again(weights, options):
    study = run(shares(*weights), **options)
    assert study.exit_status == 0
    assert orders(study)["AAA"] <= -options["min_order"]
    assert study.holdings_after.cash < 1e-4 * VALUE


@pytest.mark.parametrize("held_now", [0.8, 0.3, 0.01, 0.0])
@pytest.mark.parametrize("budget", [None, 0.012])
def test_a_suspended_holding_that_the_forecast_does_not_cover_is_as_risky_as_the_rest(budget, held_now):
    mandate = run(max_cvar=budget, headroom=0).mandate
    weights = pd.concat([pd.Series(held_now / 8, CLOSE.columns), pd.Series({"ZZZ": 0.2})])
    held = holding(mandate, weights, LAST.to_numpy(), silent=["ZZZ"])
    of_all = mandate.fund.yardstick.cvar(np.full(8, 1 / 8))
    in_stocks = budget / of_all if budget else 1
    the_rest = np.full(8, (in_stocks - 0.2) / 8)
    assert held.fund.yardstick.cvar(the_rest) == pytest.approx(in_stocks * of_all, rel=0.02)


@pytest.mark.parametrize("since", [325, 339])  # no longer eligible, and still so
def test_a_backtest_keeps_its_budget_beside_a_suspended_holding(since):
    close = CLOSE.copy()
    close.iloc[328:] *= np.exp(np.r_[0.04 * (-1) ** np.arange(13), np.zeros(99)].cumsum())[:, None]
    close.iloc[since:350, 0] = np.nan
    daily = cvarport.backtest(close, **BACKTEST, max_cvar=0.02, headroom=0, review=40).tables["backtest_daily"]
    cvar = daily.query("portfolio == 'min_cvar'").set_index("date")["cvar"][close.index[341]]
    assert cvar == pytest.approx(0.02, rel=0.03)


def test_a_review_does_not_know_of_a_suspension_that_starts_the_next_day():
    close = CLOSE.copy()
    close.iloc[-55:] *= np.exp(np.random.default_rng(0).normal(0, 0.03, (55, 1)).cumsum(axis=0))
    halted = close.copy()
    halted.iloc[-49:-40, 0] = np.nan  # the review is at the close of day -50

    def cash(prices):
        study = cvarport.backtest(prices, **BACKTEST | {"rebalance": 80, "max_cvar": 0.015, "headroom": 0})
        return study.tables["backtest_daily"].query("portfolio == 'min_cvar'").set_index("date")["cash"]

    ours, theirs = (cash(prices).loc[: close.index[-49]] for prices in (close, halted))
    assert ours.iloc[-1] > ours.iloc[-2] + 0.1, "a review that sells nothing is no check"
    np.testing.assert_allclose(theirs, ours, rtol=1e-6)


class TestCases:
    """Inputs that got harmful orders."""

    DEMO = ("run", "--universe", "demo", "--models", "c_vine")

    @pytest.fixture
    def orders_of(self, shared, cli):
        def given(*arguments):
            paths = [shared / "cases/funds/orders" / one if one.endswith(".csv") else one for one in arguments]
            result = cli(*paths, "--out", "out", tables_only=True)
            return result, read_table("out", "trades").set_index("ticker")["value_traded"]

        return given

    def test_a_suspended_stock(self, orders_of):
        common = ("run", "--prices", "suspended_prices.csv", "--holdings", "even.csv", "--models", "c_vine")
        _, lifted = orders_of(*common, "--max-risk-share", "25%", "--stock-risk-shares", "SIM-AU2=:100%")
        result, ours = orders_of(*common, "--max-risk-share", "25%")
        assert (result.status, ours.to_dict()) == (3, lifted.to_dict())
        now, *_, after = read_table("out", "trade_summary")["cvar"]
        assert after < now

    def test_a_withdrawal_after_a_rebalance(self, orders_of):
        result, ours = orders_of(*self.DEMO, "--holdings", "no_cash.csv", "--cash", "-200000", "--max-turnover", "0")
        assert (result.status, ours.max()) == (0, 0)
        assert ours.sum() == pytest.approx(-200_000, rel=3e-3)

    def test_a_frozen_stock_under_a_budget(self, orders_of):
        result, _ = orders_of(*self.DEMO, "--holdings", "frozen.csv", "--max-cvar", "1%")
        weights = read_table("out", "trade_weights").set_index("ticker")
        assert weights.loc["SIM-CU5.US", "weight_target"] == pytest.approx(0.285, abs=1e-3)
        assert (result.status, "The cause is SIM-CU5.US" in result.out) == (3, True)

    def test_a_small_book_with_a_hedge(self, orders_of):
        result, _ = orders_of(*self.DEMO, "--holdings", "small.csv", "--max-cvar", "2%", "--hedge", "SIM-INDEX")
        assert result.status == 0

    def test_a_hedge_beside_a_tracking_limit(self, shared, demo):
        options = {"models": "c_vine", "max_cvar": 0.01, "max_tracking_error": 0.12}
        options |= {"hedge": "SIM-INDEX", "benchmark": "SIM-INDEX"}
        held = cvarport.read_statement(shared / "cases/funds/orders/hedged.csv")
        first = cvarport.compare(demo, holdings=held, **options)
        assert reversed_share(first, cvarport.compare(demo, holdings=first.holdings_after, **options)) < 0.01

    def test_no_conflict_is_claimed_where_only_the_wildest_stock_must_be_left_out(self, shared):
        case = random_books.random_case(2039, random_books.real)
        assert case.options.keys() >= {"min_position", "max_risk_share"}
        assert laws.Trial(case).study.exit_status == 0

    def test_leave_to_short_raises_no_cvar(self, shared):
        offshore = [shared / f"data/offshore/{name}.csv.gz" for name in ("FCX.US", "AEM.TO", "AUDUSD=X", "CAD=X")]
        tickers = "BHP RIO FMG MGX NST EVN RRL SBM SFR IGO ILU WHC NHC FCX.US AEM.TO".split()  # noqa: SIM905
        prices = cvarport.load_prices(prices=[shared / "data/miners60_close.csv.gz", *offshore], tickers=tickers)
        options = {"start": "2020-07-01", "end": "2022-12-30", "models": "c_vine", "risk": "gaussian"}
        options |= {"stock_weights": "RIO=12%:", "max_risk_share": 0.15}
        longs, either = (cvarport.compare(prices, **options, **more).portfolio for more in ({}, {"max_short": 0.1}))
        assert either.cvar <= longs.cvar * (1 + 1e-6)
