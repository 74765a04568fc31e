"""Limits, orders and stresses by plain arithmetic, on a book with nothing regular about it.

It is uneven, and has a short, a foreign stock, foreign cash, a future, a sliver, a flow and a benchmark of weights.
"""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest
from support import annual_covariance, make_market

import cvarport
from cvarport.allocation.charges import Charges
from cvarport.studies.settings import CompareSettings
from cvarport.trading.small_orders import smaller_half

STOCKS, VOLUME = (table.rename(columns={"DDD": "DDD.NZ"}) for table in make_market(420, 8, seed=3))
_NOISE = np.random.default_rng(0).normal(0, [[0.002], [0.005], [0.01]], (3, 420))
_MARKET = np.log(STOCKS).diff().fillna(0.0).mean(axis=1)
INDEX = 7000 * np.exp((_MARKET + _NOISE[0]).cumsum())
NZ_DOLLAR = pd.Series(0.8 * np.exp(_NOISE[1].cumsum()), STOCKS.index)
ORE = 100 * np.exp((0.4 * _MARKET + _NOISE[2]).cumsum())
PRICES = STOCKS.assign(XJO=INDEX, **{"AUDNZD=X": 1 / NZ_DOLLAR})
# What one share, contract or New Zealand dollar is exposed to, in Australian dollars.
UNITS = STOCKS.assign(**{"DDD.NZ": STOCKS["DDD.NZ"] * NZ_DOLLAR, "APU4": 25 * INDEX, "NZD CASH": NZ_DOLLAR})
LAST, NAMES = UNITS.iloc[-1], list(STOCKS)
IS_PAID_FOR = UNITS.columns != "APU4"
RATES = pd.Series(np.where(UNITS.columns.isin(["DDD.NZ", "NZD CASH"]), NZ_DOLLAR.iloc[-1], 1.0), UNITS.columns)
TURNOVER = (UNITS[NAMES] * VOLUME).tail(60).mean()

HELD = pd.Series([150_000, 190_000, -115_000, 230_000, 380_000, 250, 0, 160_000, -6, 700_000], UNITS.columns)
GROUPS = pd.Series(["Gold", "Iron", "Tin", "Gold", "Iron", "Tin", "Gold", "Tin"], NAMES)
BENCHMARK = pd.Series([0.3, 0.15, 0.02, 0, 0.2, 0, 0.25, 0.08, 0, 0], UNITS.columns)
EXPECTED = pd.Series([0.04, 0.06, 0.11, 0.09, 0.05, 0.13, 0.08, 0.12, 0.03, 0.01], UNITS.columns)
DEPOSIT = 1e6
REPLAY = ("2024-01-02", "2024-01-24")
TRADING = {
    "max_short": 0.15,
    "max_weight": 0.35,
    "max_risk_share": 1,
    "min_brokerage": 300,
    "cost_weight": 0.02,
    "shock": {"CCC": -0.1, "BBB": 0.1, "XJO": -0.05},
    "replay": [":".join(REPLAY)],
}
ON_THE_BOOK = {
    "max_weight": 0.25,
    "min_weight": 0.01,
    "max_risk_share": 0.3,
    "min_risk_share": 0.02,
    "stock_weights": ["BBB=:40%", "CCC=-5%:"],
    "stock_risk_shares": ["EEE=:45%", "CCC=-2%:0%"],
    "group_weights": ["Tin=0%:20%", "*=:45%"],
    "group_risk_shares": ["Gold=35%:", "Iron=:60%"],
    "max_holdings": 6,
    "min_position": 0.05,
    "max_adv": 0.25,
    "max_short": 0.08,
    "max_gross": 1.05,
    "max_cvar": 0.02,
    "min_return": 0.06,
    "max_tracking_error": 0.1,
    "max_active_weight": 0.05,
    "driver_betas": "ORE=0.1:0.3",
}
ON_THE_ORDERS = {"max_turnover": 0.1, "max_order_adv": 0.3, "buy_only": True, "no_trade": ["AAA", "HHH"]}


def study_of(command, prices=PRICES, **options):
    with TemporaryDirectory() as folder:
        HELD[HELD != 0].to_csv(Path(folder, "book.csv"), index_label="Code", header=["Units"])
        holdings = cvarport.read_statement(Path(folder, "book.csv"))
    fund = {"holdings": holdings, "cash": DEPOSIT, "groups": GROUPS, "benchmark": BENCHMARK[BENCHMARK > 0]}
    return command(prices, VOLUME, **fund | {"models": "ledoit_wolf"} | options)


def value_of(cash=DEPOSIT):
    return (HELD * LAST)[IS_PAID_FOR].sum() + cash


def cvar_of(weights, risk):
    return risk.cvar(weights.reindex(risk.tickers, fill_value=0.0).to_numpy())


def risk_shares_of(weights, risk):
    covariance = pd.DataFrame(risk.covariance, risk.tickers, risk.tickers).loc[weights.index, weights.index]
    parts = weights * (covariance @ weights)
    return parts / parts.sum()


def volatilities(study):
    return pd.Series(study.yardstick.volatility, study.yardstick.tickers)[NAMES]


def most(levels, bound):
    bounds = pd.Series(bound, pd.Series(levels).index)
    return {(subject, "most"): (level, bounds[subject]) for subject, level in levels.items()}


def least(levels, bound):
    return {(subject, "least"): figures for (subject, _), figures in most(levels, bound).items()}


def assert_levels(found, expected):
    assert found.keys() == expected.keys()
    for key, figures in expected.items():
        assert found[key] == pytest.approx(figures, rel=1e-6, abs=1e-12), key


def levels_in(levels, setting):
    chosen = [level for level in levels if level.limit.setting == setting]
    return {(level.subject, level.side.name.lower()): (level.value, level.bound) for level in chosen}


class TestLimits:
    @staticmethod
    def beta_to_ore(weights):
        """The sum of the slopes on its moves of the day before, the day and the day after."""
        moves = np.log(ORE).diff()
        terms = pd.concat([moves.shift(days) for days in (1, 0, -1)], axis=1).assign(constant=1.0).dropna()
        returns = np.log(UNITS).diff().loc[terms.index] @ weights
        return np.linalg.lstsq(terms, returns)[0][:3].sum()

    def test_no_kind_is_left_out_of_these_tests(self):
        assert CompareSettings.limit_classes().keys() == ON_THE_BOOK.keys() | ON_THE_ORDERS.keys()

    def test_each_kind_has_the_level_and_the_verdict_of_plain_arithmetic(self):
        study = study_of(cvarport.assess, PRICES.assign(ORE=ORE), expected_returns=EXPECTED, **ON_THE_BOOK)
        weights = HELD * LAST / value_of()
        stocks, shares = weights[NAMES], risk_shares_of(weights, study.yardstick)[NAMES]
        active, by_group, risk_by_group = (
            weights - BENCHMARK,
            stocks.groupby(GROUPS).sum(),
            shares.groupby(GROUPS).sum(),
        )
        expected = {
            "max_weight": most(stocks.drop("BBB"), 0.25),
            "min_weight": least(stocks.drop("CCC"), 0.01),
            "max_risk_share": most(shares.drop(["CCC", "EEE"]), 0.3),
            "min_risk_share": least(shares.drop("CCC"), 0.02),
            "stock_weights": most(stocks[["BBB"]], 0.4) | least(stocks[["CCC"]], -0.05),
            "stock_risk_shares": most(shares[["EEE", "CCC"]], [0.45, 0]) | least(shares[["CCC"]], -0.02),
            "group_weights": most(by_group, [0.45, 0.45, 0.2]) | least(by_group[["Tin"]], 0),
            "group_risk_shares": most(risk_by_group[["Iron"]], 0.6) | least(risk_by_group[["Gold"]], 0.35),
            "max_holdings": most({"holdings": 7}, 6),
            "min_position": least(stocks.drop("GGG").abs(), 0.05),
            "max_adv": most(stocks.abs(), 0.25 * TURNOVER / value_of()),
            "max_short": most(-stocks[["CCC"]], 0.08),
            "max_gross": most({"gross exposure": weights.drop("NZD CASH").abs().sum()}, 1.05),
            "max_cvar": most({"CVaR": cvar_of(weights, study.yardstick)}, 0.02),
            "min_return": least({"expected return": weights @ EXPECTED}, 0.06),
            "max_tracking_error": most({"tracking error": np.sqrt(active @ annual_covariance(UNITS) @ active)}, 0.1),
            # Only a short, or a stock that is large in the benchmark, can be too far under it.
            "max_active_weight": most(active[NAMES], 0.05)
            | least(active[["AAA", "BBB", "CCC", "EEE", "GGG", "HHH"]], -0.05),
            "driver_betas": most({"beta to ORE": self.beta_to_ore(weights)}, 0.3)
            | least({"beta to ORE": self.beta_to_ore(weights)}, 0.1),
        }
        table = study.tables["limits"]
        by_setting = dict(list(table.groupby(table["limit"].str.split().str[0].str[2:].str.replace("-", "_"))))
        assert by_setting.keys() == expected.keys() == ON_THE_BOOK.keys()
        for setting, rows in by_setting.items():
            assert_levels(
                {(row.subject, row.side): (row.level, row.bound) for row in rows.itertuples()}, expected[setting]
            )
        headroom = (table["bound"] - table["level"]) * np.where(table["side"] == "most", 1, -1)
        np.testing.assert_allclose(table["headroom"], headroom)
        assert list(table["breached"]) == list(headroom < 0)
        assert study.exit_status == 4

    def test_the_rules_for_orders_count_dollars_traded_less_the_deposit_that_they_invest(self):
        study = study_of(cvarport.compare, max_short=0.15, max_risk_share=1, **ON_THE_ORDERS)
        orders = pd.Series([200_000, -20_000, -30_000, 0, -90_000, -250, 50_000, -10_000, -2, 0], UNITS.columns) * LAST
        left = value_of() - 50_000  # after costs
        after = ((HELD * LAST + orders) / left)[study.mandate.tickers].to_numpy()
        levels = study.mandate.levels(after, study.yardstick, left)
        moves, largest = orders / value_of(), 0.3 * TURNOVER / value_of()
        invested = moves[IS_PAID_FOR].sum()
        assert 0 < invested < DEPOSIT / value_of()
        can_pass = ["AAA", "BBB", "CCC", "DDD.NZ", "EEE", "HHH"]
        expected = {
            "max_turnover": most({"turnover": (moves.abs().sum() - invested) / 2}, 0.1),
            "max_order_adv": most(moves[NAMES], largest) | least(moves[can_pass], -largest),
            "buy_only": most({"sales": -moves[moves < 0].sum()}, 0),
            "no_trade": most(moves[["AAA", "HHH"]].abs(), 0),
        }
        for setting in ON_THE_ORDERS:
            assert_levels(levels_in(levels, setting), expected[setting])

    def test_the_defaults_cap_the_stocks_own_risk_and_forbid_only_a_stocks_short(self):
        study = study_of(cvarport.compare)
        weights = HELD * LAST / value_of()
        levels = study.mandate.levels(weights[study.mandate.tickers].to_numpy(), study.yardstick)
        shares = risk_shares_of(weights, study.yardstick)
        assert_levels(levels_in(levels, "max_risk_share"), most(shares[NAMES] / shares.drop("APU4").sum(), 1.5 / 8))
        assert_levels(levels_in(levels, "max_short"), least(weights[["CCC"]], 0))


@pytest.fixture(scope="module", params=[DEPOSIT, -DEPOSIT], ids=["deposit", "withdrawal"])
def study(request):
    return study_of(cvarport.compare, cash=request.param, **TRADING)


def target_of(study):
    return study.tables["weights"].query("portfolio == 'min_cvar'").set_index("ticker")["weight"][UNITS.columns]


class Orders:
    """What the shares that a table trades are worth, what they cost, and the book that they leave."""

    def __init__(self, study, table):
        self.shares = table.set_index("ticker")["shares_traded"].reindex(UNITS.columns, fill_value=0).astype(float)
        self.values = self.shares * LAST
        sizes = self.values.abs()
        self.brokerage = np.maximum(sizes / 1000, 300) * (sizes > 0)
        self.impact = (0.7 * volatilities(study) * sizes * np.sqrt(sizes / TURNOVER)).fillna(0.0)
        self.costs = self.brokerage.sum() + self.impact.sum()
        self.cash = study.settings.cash - self.values[IS_PAID_FOR].sum() - self.costs
        self.value = value_of(study.settings.cash) - self.costs
        self.weights = (HELD + self.shares) * LAST / self.value

    def columns(self):
        return {
            "shares_traded": self.shares,
            "price": LAST / RATES / np.where(IS_PAID_FOR, 1, 25),
            "value_traded": self.values,
            "cost": self.brokerage,
            "impact": self.impact,
            "currency": RATES.map(lambda rate: "AUD" if rate == 1 else "NZD"),
        }


def assert_table(found, expected):
    pd.testing.assert_frame_equal(
        found, expected, check_dtype=False, check_like=True, check_names=False, rtol=1e-7, atol=1e-6
    )


class TestTables:
    def test_every_column_of_the_trades(self, study):
        table = study.tables["trades"]
        orders = Orders(study, table)
        after = HELD + orders.shares
        sides = np.select([orders.shares > 0, orders.shares == 0, after < 0], ["buy", "kept", "sell short"], "sell")
        expected = orders.columns() | {
            "shares_now": HELD,
            "shares_target": after,
            "price_date": UNITS.index[-1],
            "note": pd.Series(sides, UNITS.columns),
            "share_of_turnover": orders.values.abs() / TURNOVER,
            "days_to_trade": orders.values.abs() / (0.2 * TURNOVER),
            "local_value": orders.values / RATES,
            "reason": "",  # a book with shorts has no average to compare a stock with
        }
        assert set(sides) == {"buy", "kept", "sell short", "sell"}
        assert_table(table.assign(note=table["note"].str.split(":").str[0]).set_index("ticker"), pd.DataFrame(expected))
        assert list(table["ticker"][:8]) == list(orders.values[NAMES].sort_values().index)
        np.testing.assert_allclose(orders.weights[NAMES], target_of(study)[NAMES], atol=2e-3)

    def test_every_column_of_the_summary_and_of_the_weights_before_and_after(self, study):
        orders, cash, target = Orders(study, study.tables["trades"]), study.settings.cash, target_of(study)
        value = value_of(cash)
        stages = {
            "now": (HELD * LAST / value, value, cash),
            "target": (target, value, value * (1 - target[IS_PAID_FOR].sum())),
            "after": (orders.weights, orders.value, orders.cash),
        }
        summary, by_stock = {}, {}
        for stage, (weights, value, cash) in stages.items():
            shares = risk_shares_of(weights, study.yardstick)
            summary[stage] = {
                "cvar": cvar_of(weights, study.yardstick),
                "model_cvar": cvar_of(weights, study.runs["ledoit_wolf"].risk),
                "max_risk_share": shares.max(),
                "holdings": (weights[NAMES] != 0).sum(),
                "value": value,
                "cash": cash,
            }
            by_stock |= {f"weight_{stage}": weights, f"risk_share_{stage}": shares}
        assert_table(study.tables["trade_summary"].set_index("stage"), pd.DataFrame(summary).T)
        assert_table(study.tables["trade_weights"].set_index("ticker"), pd.DataFrame(by_stock))

    def test_every_column_of_the_partial_trades(self, study):
        parts = dict(list(study.tables["partial_trades"].groupby("part")))
        assert list(parts) == [0.25, 0.5]
        for table in parts.values():
            expected = pd.DataFrame(Orders(study, table).columns()).query("shares_traded != 0")
            assert_table(table.drop(columns="part").set_index("ticker"), expected)

    def test_every_column_of_the_turnover_curve(self, study):
        partial, rows = study.tables["partial_trades"], {}
        for part in (0, 0.25, 0.5, 1):
            orders = Orders(study, study.tables["trades"] if part == 1 else partial[partial["part"] == part])
            is_within = orders.weights[NAMES].between(-0.15, 0.35).all()
            rows[part] = {
                "traded": orders.values.abs().sum() / 2 / value_of(study.settings.cash),
                "cost": orders.costs,
                "cvar": cvar_of(orders.weights, study.yardstick),
                "status": "ok" if is_within else "exceeds_limits",
            }
        assert_table(study.tables["turnover_curve"].set_index("part"), pd.DataFrame.from_dict(rows, orient="index"))

    @pytest.mark.parametrize("part", [0.25, 0.5])
    def test_a_part_trades_its_share_of_the_whole_with_the_flow_counted_once(self, study, part):
        whole = Orders(study, study.tables["trades"])
        orders = Orders(study, study.tables["partial_trades"].query("part == @part"))
        assert orders.values.abs().sum() == pytest.approx(part * whole.values.abs().sum(), rel=0.015)
        assert study.settings.cash - orders.cash == pytest.approx(part * study.settings.cash, rel=0.03)

    def test_every_column_of_the_worst_stresses(self, study):
        value = value_of(study.settings.cash)
        books = {"now": HELD * LAST / value, "target": target_of(study), "benchmark": BENCHMARK}
        moves = study.tables["stress_stocks"].pivot_table("expected_move", "ticker", ["portfolio", "scenario"])
        shocks = {"CCC": "CCC falls 10% in a day", "BBB": "BBB rises 10% in a day", "XJO": "XJO falls 5% in a day"}
        replayed = UNITS.loc[slice(*REPLAY)]
        losses = {}
        for name, weights in books.items():
            daily = UNITS.pct_change().dropna() @ weights
            # A stock's shock to the book that is held is carried among its own holdings alone.
            carried = moves["current" if name == "now" else "min_cvar"]
            losses[name] = {
                **{words: -carried[ticker].fillna(0.0) @ weights[carried.index] for ticker, words in shocks.items()},
                "Worst day since 2022": -daily.min(),
                "Worst 21 days since 2022": 1 - (1 + daily).rolling(21).apply(np.prod).min(),
                " to ".join(REPLAY): -((replayed / replayed.iloc[0] - 1) @ weights).min(),
            }
        expected = pd.DataFrame(losses).sort_values("now", ascending=False)
        shown = self.stresses_shown(study)
        assert list(shown.index) == list(expected.index)
        np.testing.assert_allclose(shown[[0, 2, 4]], 100 * expected, atol=0.051)
        np.testing.assert_allclose(shown[[1, 3]], value * expected[["now", "target"]], atol=0.51)

    @staticmethod
    def stresses_shown(study):
        """The five figures of each row of the summary's table. A gain is below zero."""
        section = cvarport.summary(study).partition("The worst stresses")[2].partition("\n\n")[0]
        rows = [re.split(r"\s{2,}", line.strip()) for line in section.splitlines()]
        figures = {
            name: [float(re.sub("[,%]", "", cell).replace("gain ", "-")) for cell in cells]
            for name, *cells in rows
            if len(cells) == 5 and cells[0][-1] == "%"
        }
        return pd.DataFrame(figures).T


def test_a_search_is_charged_for_each_order_and_for_the_shorts_in_stocks_alone(study):
    value = value_of(study.settings.cash)
    weights = pd.Series([0.5, 0.3, -0.12, 0.2, 0.1, 0, -0.04, 0.02, -0.3, 0.04], UNITS.columns)
    moves = (weights - HELD * LAST / value).abs()
    brokerage = moves.drop("APU4").sum() * 10e-4 + moves["APU4"] * 2e-4
    impact = (0.7 * volatilities(study) * moves * np.sqrt(moves * value / TURNOVER)).sum()
    fee = (0.12 + 0.04) * 50e-4 / 12
    charged = Charges.of(study.mandate).total(weights[study.mandate.tickers].to_numpy())
    assert charged == pytest.approx(0.02 * (brokerage + impact + fee))


@pytest.mark.parametrize(
    ("ticker", "move", "is_small"),
    [
        ("AAA", 0.004, True),
        ("AAA", -0.004, True),
        ("AAA", -0.02, False),
        ("CCC", 0.004, True),
        ("CCC", -0.004, True),
        ("GGG", -0.004, True),
        ("APU4", -0.004, False),
    ],
)
def test_the_least_order_holds_for_either_side_of_a_long_or_a_short_but_not_for_a_future(study, ticker, move, is_small):
    is_moved = np.array(study.mandate.tickers) == ticker
    chosen = smaller_half(study.region.current + move * is_moved, 0.01, study.region)
    assert list(chosen) == list(is_moved & is_small)
