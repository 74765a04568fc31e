"""A fund's true return, against a ledger that is kept here with plain arithmetic."""

import math
import shutil
from collections import Counter
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq
from support import make_market, read_table

import cvarport
from cvarport.market.actions import Action
from cvarport.market.files.runs.record_files import write_run
from cvarport.market.statement import Statement, share_positions

DAYS = 31
FUTURE, POINT, ABROAD = "APZ4", 25, "FFF.US"
QUICK = {"min_returns": 100}
PARTS = ["price", "currency", "dividends", "other_lines", "trading", "fees_and_interest", "flows", "unexplained"]
# By the day of the ledger: a bonus issue, a split, a demerger, a new code, and a write-off.
BONUS, SPLIT, DEMERGER, RENAMING, WRITE_OFF = 3, 8, 13, 18, 25


def market(seed):
    """Closes as traded. GGG stops trading a month before the ledger opens."""
    close = make_market(300, 8, seed)[0].rename(columns={"FFF": ABROAD})
    close["XJO"] = 700 * np.exp(np.log(close).mean(axis=1)) * make_market(300, 1, seed + 50)[0]["AAA"] ** 0.1
    close["AUD/USD"] = 0.3 * make_market(300, 1, seed + 60)[0]["AAA"] ** 0.35
    day = close.index[-DAYS:]
    close.loc[day[BONUS] :, "AAA"] /= 1.25
    close.loc[day[SPLIT] :, "BBB"] /= 2
    close["KID"] = 0.3 * close["CCC"][day[DEMERGER] :] * np.linspace(1, 1.1, DAYS - DEMERGER)
    close.loc[day[DEMERGER] :, "CCC"] *= 0.85
    close["NEW"] = close["DDD"][day[RENAMING] :]
    close.loc[day[RENAMING] :, "DDD"] = close.loc[close.index[-DAYS - 20] :, "GGG"] = np.nan
    return close


@cache
def kept_ledger(seed):
    """The fund's transactions and weekly statements, and the true value, flow and parts of each day."""
    close, rng = market(seed), np.random.default_rng(seed)
    days, last = close.index[-DAYS:], close.ffill()
    shares = Counter({"AAA": 8000, "BBB": 9000, "CCC": 7000, "DDD": 6000, "EEE": -2000, ABROAD: 3000, FUTURE: -4})
    stated = {"GGG": 20_000.0, "put": 5000.0, "fee": -300.0}
    fund = SimpleNamespace(close=close, cash=150_000.0, rows=[], lines=[], parts=Counter(), values=[], flows=[])

    def price(ticker, day):
        if ticker == FUTURE:
            return POINT * last["XJO"][day]
        return last[ticker][day] / (last["AUD/USD"][day] if ticker == ABROAD else 1.0)

    def in_stocks(day):
        return sum(count * price(ticker, day) for ticker, count in shares.items() if count and ticker != FUTURE)

    def pay(day, kind, part, amount, ticker="", quantity=math.nan, fill=math.nan):
        fund.rows.append((day, kind, ticker, quantity, fill, amount))
        fund.cash += amount
        fund.parts[part] += amount

    for number, day in enumerate(days):
        flows_before = fund.parts["flows"]
        if number:
            before = days[number - 1]
            opening, local = in_stocks(before), shares[ABROAD] * last[ABROAD][day]
            shares["AAA"] = shares["AAA"] * (5 if number == BONUS else 4) // 4
            shares["BBB"] *= 2 if number == SPLIT else 1
            shares["KID"] += shares["CCC"] // 2 if number == DEMERGER else 0
            if number == RENAMING:
                shares["NEW"] = shares.pop("DDD")
            on_future = shares[FUTURE] * (price(FUTURE, day) - price(FUTURE, before))
            by_rate = local / last["AUD/USD"][day] - local / last["AUD/USD"][before]
            fund.cash += on_future
            fund.parts.update(price=in_stocks(day) - opening + on_future - by_rate, currency=by_rate)
            for ticker in rng.choice(["AAA", "BBB", "EEE", "HHH", ABROAD, FUTURE], rng.integers(3), replace=False):
                quantity = int(rng.choice([-1, 1])) if ticker == FUTURE else 4 * int(rng.integers(-60, 160) or 1)
                fill = price(ticker, day) * rng.uniform(0.99, 1.01)
                brokerage, kind = round(rng.uniform(10, 40), 2), "buy" if quantity > 0 else "sell"
                shares[ticker] += quantity
                if ticker == FUTURE:
                    pay(day, kind, "trading", -brokerage, ticker, abs(quantity), fill / POINT)
                    fund.cash += quantity * (price(ticker, day) - fill)
                    fund.parts["trading"] += quantity * (price(ticker, day) - fill)
                else:
                    quoted = fill * (last["AUD/USD"][day] if ticker == ABROAD else 1.0)
                    pay(day, kind, "trading", -round(quantity * fill + brokerage, 2), ticker, abs(quantity), quoted)
                    fund.parts["trading"] += quantity * price(ticker, day)
            if number % 7 == 2:
                amount = float(rng.integers(-40, 90) * 1000 + 500)
                pay(day, "deposit" if amount > 0 else "withdrawal", "flows", amount)
            if number % 9 == 4:
                pay(day, "dividend", "dividends", round(0.3 * shares["BBB"], 2), "BBB")
                pay(day, "dividend", "dividends", round(0.1 * shares["EEE"], 2), "EEE")
                pay(day, "interest", "fees_and_interest", 120.0)
            if number == 17:
                pay(day, "fee", "fees_and_interest", -900.0)
            if number % 5 == 0:
                marks = {
                    "put": round(rng.uniform(2000, 9000), 2),
                    "fee": -100.0 if number == 20 else stated["fee"] - 250,
                }
                fund.parts["other_lines"] += sum(marks[name] - stated[name] for name in marks)
                fund.parts["price"] -= stated["GGG"] * (number == WRITE_OFF)
                stated |= marks | {"GGG": stated["GGG"] * (number < WRITE_OFF)}
        fund.values.append(in_stocks(day) + fund.cash + sum(stated.values()))
        fund.flows.append(fund.parts["flows"] - flows_before)
        if number % 5 == 0:
            fund.lines += [(day, ticker, "", count, None) for ticker, count in shares.items() if count]
            fund.lines += [
                (day, "GGG", "", 2000, stated["GGG"]),
                (day, "CASH", "", None, fund.cash),
                (day, "XJOKZ9", "XJO 6400 PUT option", 10, stated["put"]),
                (day, "", "Management fee payable", None, stated["fee"]),
            ]
    fund.values, fund.flows = pd.Series(fund.values, days), pd.Series(fund.flows, days)
    fund.transactions = pd.DataFrame(fund.rows, columns=["date", "type", "ticker", "quantity", "price", "amount"])
    fund.holdings = pd.DataFrame(fund.lines, columns=["date", "ticker", "name", "shares", "value"])
    fund.growth = ((fund.values - fund.flows) / fund.values.shift()).prod()
    return fund


def history_of(fund, **options):
    fund.holdings.to_csv("holdings.csv", index=False)
    return cvarport.history(prices=fund.close, holdings="holdings.csv", **QUICK, **options)


def parts_of(study):
    return study.tables["reconciliation"].set_index("part")["amount"]


def words_of(study):
    return " ".join(cvarport.summary(study).split())


@pytest.mark.parametrize("seed", range(4))
def test_with_transactions_every_day_and_part_is_right_to_the_dollar(seed):
    fund = kept_ledger(seed)
    study = history_of(fund, transactions=fund.transactions)
    np.testing.assert_allclose(study.tables["history"]["value"], fund.values, atol=0.5)
    assert parts_of(study).to_dict() == pytest.approx({part: fund.parts[part] for part in PARTS}, abs=0.5)
    assert list(parts_of(study).index) == PARTS
    assert min(abs(fund.parts[part]) for part in PARTS[:-1]) > 20
    assert study.total_return == pytest.approx(fund.growth - 1, abs=1e-6)
    assert study.tables["attribution"]["contribution"].sum() == pytest.approx(study.total_return)
    assert study.tables["mismatches"].empty

    left = (fund.values.index[-1] - fund.values.index).days.to_numpy()
    paid_in = np.append(fund.values.iloc[0], fund.flows[1:])
    rate = brentq(lambda rate: paid_in @ (1 + rate) ** (left / left[0]) - fund.values.iloc[-1], -0.9, 9)
    assert study.money_weighted_return == pytest.approx(rate, abs=1e-6)

    events, day = study.tables["events"], fund.values.index
    assert list(zip(events["kind"], events["ticker"], events["date"], strict=True)) == [
        ("bonus_issue", "AAA", day[BONUS]),
        ("split", "BBB", day[SPLIT]),
        ("demerger", "CCC", day[DEMERGER]),
        ("renamed", "DDD", day[RENAMING]),
    ]
    assert study.tables["history"]["loss"].iloc[[BONUS, SPLIT, DEMERGER, RENAMING]].max() < 0.04


@pytest.mark.parametrize("seed", range(2))
def test_without_them_the_profit_differs_only_by_what_is_called_unexplained(seed):
    fund = kept_ledger(seed)
    study = history_of(fund)
    parts, days = parts_of(study), study.tables["history"]
    assert parts[["flows", "fees_and_interest", "trading", "dividends"]].tolist() == [0, 0, 0, 0]
    assert days["profit"].sum() + parts["unexplained"] == pytest.approx(fund.values.iloc[-1] - fund.values.iloc[0])
    assert math.isnan(study.money_weighted_return)
    assert words_of(study).partition("2024 The ")[2].startswith("holdings ")
    assert "That is the holdings' return and not the fund's" in words_of(study)
    assert "paid in" not in words_of(study)


def test_flows_alone_give_the_true_profit_and_nearly_the_true_return():
    fund = kept_ledger(0)
    flows = fund.transactions[fund.transactions["type"].isin(["deposit", "withdrawal"])]
    study = history_of(fund, transactions=flows[["date", "type", "amount"]])
    profit = fund.values.iloc[-1] - fund.values.iloc[0] - fund.flows.sum()
    assert study.tables["history"]["profit"].sum() == pytest.approx(profit)
    assert study.total_return == pytest.approx(fund.growth - 1, abs=0.003)
    assert study.tables["mismatches"].empty


def test_a_statement_that_the_transactions_do_not_lead_to_is_named():
    fund = kept_ledger(1)
    rows = fund.transactions
    trade, fee = rows.query("ticker == 'HHH' and type == 'buy'").iloc[-1], rows.query("type == 'fee'").iloc[0]
    study = history_of(fund, transactions=rows.drop([trade.name, fee.name]))
    trade_found, fee_found = (fund.holdings["date"][fund.holdings["date"] >= one["date"]].min() for one in (trade, fee))
    expected = Counter({(trade_found, "HHH"): trade["quantity"] * fund.close["HHH"][trade_found]})
    expected.update({(trade_found, "CASH"): trade["amount"]})
    expected.update({(fee_found, "CASH"): fee["amount"]})
    found = study.tables["mismatches"].set_index(["date", "ticker"])
    assert found["amount"].to_dict() == pytest.approx(dict(expected), abs=0.5)
    assert f"{trade_found:%Y-%m-%d} has {trade['quantity']:,.0f} more HHH" in words_of(study)


def test_beside_weekly_folders_and_again_from_the_recipe(cli):
    fund = kept_ledger(2)
    fund.close.to_csv("prices.csv")
    fund.transactions.to_csv("transactions.csv", index=False)
    for date, lines in fund.holdings.groupby("date"):
        lines.to_csv("book.csv", index=False)
        flags = ["--holdings", "book.csv", "--end", date.date(), "--min-returns", 100, "--allow-unmeasured"]
        run = cli(
            "risk", "--prices", "prices.csv", *flags, "--trust-moves", "--out", f"runs/{date.date()}", tables_only=True
        )
        assert run.status == 0, run.err
    assert cli("history", "runs", "--transactions", "transactions.csv", "--out", "one").status == 0
    parts = read_table("one", "reconciliation").set_index("part")["amount"]
    # Only the rates of the runs' own days are known, so the currency's part of a trade between them is not.
    parts["price"] += parts.pop("currency")
    expected = {part: fund.parts[part] for part in parts.index} | {
        "price": fund.parts["price"] + fund.parts["currency"]
    }
    assert parts.to_dict() == pytest.approx(expected, abs=0.5)
    assert read_table("one", "mismatches").empty
    assert read_table("one", "events")["kind"].tolist() == ["bonus_issue", "split", "demerger", "renamed"]
    assert read_table("one", "history")["wealth"].iloc[-1] == pytest.approx(fund.growth, abs=0.003)

    shutil.rmtree("runs")
    Path("transactions.csv").unlink()
    cli("history", "one/recipe.toml", "--out", "two")
    pd.testing.assert_frame_equal(read_table("two", "reconciliation"), read_table("one", "reconciliation"))


CLOSE = make_market(300, 3, seed=7)[0]
DAY = CLOSE.index[-12:]


def trade(day, ticker, quantity, over_close=0.0, brokerage=20.0):
    fill = CLOSE[ticker][DAY[day]] * (1 + over_close)
    return DAY[day], "buy" if quantity > 0 else "sell", ticker, abs(quantity), fill, -quantity * fill - brokerage


def frame(*rows):
    return pd.DataFrame(rows, columns=["date", "type", "ticker", "quantity", "price", "amount"])


def test_trades_alone_give_the_history_and_holdings_that_risk_takes(cli):
    rows = frame(trade(1, "AAA", 50), trade(3, "BBB", 9000, 0.01), trade(6, "AAA", -50), trade(8, "BBB", -4000))
    rows.to_csv("trades.csv", index=False)
    CLOSE.to_csv("prices.csv")
    flags = ["--prices", "prices.csv", "--min-returns", 100]
    assert cli("history", *flags, "--transactions", "trades.csv", "--out", "one").status == 0
    days, value = read_table("one", "history"), 5000 * CLOSE["BBB"].iloc[-1]
    assert days["profit"].sum() == pytest.approx(value + rows["amount"].sum())
    assert read_table("one", "reconciliation").set_index("part")["amount"]["flows"] == pytest.approx(
        -rows["amount"].sum()
    )
    # A large purchase's cost is a share of the money that it brought, and not of the little that was held.
    held, bought = 50 * CLOSE["AAA"][DAY[2:4]], -rows["amount"][1]
    cost = (9000 * CLOSE["BBB"][DAY[3]] - bought) / (held.iloc[0] + bought)
    assert days["return"][3] == pytest.approx(held.iloc[1] / held.iloc[0] - 1 + cost)

    cli("risk", *flags, "--holdings", "one/holdings_after.csv", "--out", "today", tables_only=True)
    assert read_table("today", "risk")["value"][0] == pytest.approx(value)
    Path("trades.csv").unlink()
    cli("history", "one/recipe.toml", "--out", "two")
    pd.testing.assert_frame_equal(read_table("two", "history"), days)


def test_a_sale_of_more_than_was_bought_is_refused_unless_the_cash_is_recorded():
    trades = [trade(1, "AAA", 500), trade(3, "AAA", -700)]
    with pytest.raises(cvarport.DataError, match=f"By {DAY[3].date()} the transactions sell 200 more AAA"):
        cvarport.history(prices=CLOSE, transactions=frame(*trades), **QUICK)
    rows = frame((DAY[1], "deposit", "", math.nan, math.nan, 1e4), *trades)
    after = cvarport.history(prices=CLOSE, transactions=rows, **QUICK).holdings_after
    assert (after.positions["shares"].to_dict(), after.cash) == ({"AAA": -200}, pytest.approx(rows["amount"].sum()))


def test_trades_before_a_split_that_the_prices_allow_for_count_in_todays_shares():
    prices = cvarport.Prices.from_frames(CLOSE, adjusted=True)
    prices = cvarport.Prices(**vars(prices) | {"splits": (Action("AAA", DAY[5], 1.5),)})
    date, kind, ticker, _, fill, amount = trade(1, "AAA", 600)
    rows = frame((date, kind, ticker, 400, 1.5 * fill, amount), trade(7, "AAA", 100))
    study = cvarport.history(prices=prices, transactions=rows, **QUICK)
    assert study.holdings_after.positions["shares"].to_dict() == {"AAA": 700}
    assert parts_of(study)[["trading", "unexplained"]].tolist() == pytest.approx([-40, 0], abs=1e-6)


def statements(*books):
    """Each is its day, and its lines of ticker, name, shares and value."""
    rows = [(DAY[day], *line) for day, lines in books for line in lines]
    pd.DataFrame(rows, columns=["date", "ticker", "name", "shares", "value"]).to_csv("holdings.csv", index=False)
    return "holdings.csv"


STOCK = ("AAA", "", 1000, None)


def cash(amount):
    return "CASH", "", None, amount


def accrual(name, amount):
    return "", name, None, amount


def put(quantity, value):
    return "XJOKZ9", "XJO 6400 PUT option", quantity, value


@pytest.mark.parametrize(
    ("before", "after", "gain", "unexplained"),
    [
        ([cash(900), put(10, 500)], [cash(900), put(10, 800)], 300, 0),
        ([cash(900), put(10, 500)], [cash(100), put(20, 1600)], 300, 0),
        ([cash(900), put(10, 500)], [cash(900)], -500, 0),
        ([cash(900), put(10, 500)], [cash(1400)], 0, 0),
        ([cash(900)], [cash(400), put(10, 500)], 0, 0),
        ([cash(900)], [cash(100), accrual("Dividends receivable", 300), accrual("Fee payable", -50)], 250, -800),
        ([cash(900), accrual("Dividends receivable", 300)], [cash(1200)], 0, 0),
        ([cash(900), accrual("Dividends receivable", 300)], [cash(900)], -300, 0),
        ([cash(900)], [cash(900), accrual("Subscriptions receivable", 700)], 0, 700),
        ([cash(900)], [cash(1600), accrual("Margin loan", -700)], 0, 0),
    ],
)
def test_other_lines_are_return_unless_cash_paid_for_them(before, after, gain, unexplained):
    holdings = statements((9, [STOCK, *before]), (11, [STOCK, *after]))
    parts = parts_of(cvarport.history(prices=CLOSE, holdings=holdings, **QUICK))
    assert parts[["other_lines", "unexplained"]].tolist() == pytest.approx([gain, unexplained], abs=1e-6)


@pytest.mark.parametrize("is_paid_for", [False, True])
def test_more_shares_after_a_fall_are_a_bonus_only_if_no_cash_paid_for_them(is_paid_for):
    close = CLOSE.copy()
    close.loc[DAY[9] :, "AAA"] /= 1.1
    paid = 100 * close["AAA"].iloc[-1] * is_paid_for
    holdings = statements((7, [STOCK, cash(5000)]), (11, [("AAA", "", 1100, None), cash(5000 - paid)]))
    study = cvarport.history(prices=close, holdings=holdings, **QUICK)
    gain = (1000 if is_paid_for else 1100) * close["AAA"].iloc[-1] - 1000 * close["AAA"][DAY[7]]
    assert parts_of(study)[["price", "unexplained"]].tolist() == pytest.approx([gain, 0], abs=1e-6)
    assert ("a bonus issue of AAA" in words_of(study)) != is_paid_for


def test_a_consolidation_behind_adjusted_prices_restates_the_earlier_books():
    holdings = statements((7, [("AAA", "", 10_000, None), cash(5000)]), (11, [STOCK, cash(5000)]))
    study = cvarport.history(prices=cvarport.Prices.from_frames(CLOSE, adjusted=True), holdings=holdings, **QUICK)
    np.testing.assert_allclose(study.tables["history"]["value"], 1000 * CLOSE["AAA"][DAY[7:]] + 5000)
    assert "a consolidation of AAA, 0.1 shares for each one" in words_of(study)


def test_a_week_with_nothing_in_the_account_earns_nothing():
    study = cvarport.history(
        prices=CLOSE, holdings=statements((0, [STOCK]), (3, [cash(0)]), (8, [STOCK]), (11, [STOCK])), **QUICK
    )
    held = CLOSE["AAA"][DAY[[0, 3, 8, 11]]].to_numpy()
    assert study.total_return == pytest.approx(held[1] / held[0] * held[3] / held[2] - 1)
    assert (study.tables["history"]["value"][3:8] == 0).all()


def test_two_accounts_are_not_one_fund_and_cash_that_was_told_is_a_flow(cli):
    CLOSE.to_csv("prices.csv")
    Path("book.csv").write_text("account,ticker,shares\nSuper,AAA,3000\nTrust,BBB,9000\n")
    flags = ["--prices", "prices.csv", "--holdings", "book.csv", "--min-returns", 100]
    for day, account, added in ((9, "Super", 100), (10, "super", 700), (11, "Trust", 0)):
        more = ["--account", account, "--end", DAY[day].date(), "--cash", added]
        cli("risk", *flags, *more, "--out", f"runs/{day}", tables_only=True)
    cli("risk", "runs/11/recipe.toml", "--out", "runs/11", tables_only=True)
    assert "runs/11 has the account Trust" in cli("history", "runs").err.replace("\\", "/")
    assert parts_of(cvarport.history(["runs/9", "runs/10"]))[["flows", "unexplained"]].tolist() == pytest.approx(
        [600, 0]
    )


def test_an_index_is_compared_like_with_like_and_the_dividends_cover_is_told():
    traded = CLOSE.assign(XJO=300 * (CLOSE["AAA"] + CLOSE["BBB"]))
    adjusted = traded.copy()
    adjusted.loc[: DAY[4], "AAA"] *= 0.95
    prices = cvarport.Prices(adjusted, adjusted=frozenset(["AAA"]), traded=traded[["AAA"]].reindex_like(traded))
    held = {DAY[0]: {"AAA": 1000, "BBB": 1000}}
    study = cvarport.history(prices=prices, holdings=held, benchmark="XJO", end=DAY[-1].date(), **QUICK)
    assert parts_of(study)["dividends"] == pytest.approx(50 * CLOSE["AAA"][DAY[4]])
    assert "Without dividends on either side" in words_of(study)
    assert "so it was 0.0 points" in words_of(study)
    sizes = CLOSE.loc[DAY[:-1], ["AAA", "BBB"]].sum()
    assert f"Dividends are known for only {sizes['AAA'] / sizes.sum():.0%} of the stocks" in words_of(study)

    only_adjusted = cvarport.Prices.from_frames(adjusted, adjusted=True)
    study = cvarport.history(prices=only_adjusted, holdings=held, benchmark="XJO", end=DAY[-1].date(), **QUICK)
    assert "so they cannot be compared" in words_of(study)


def test_the_demo_reconciles_and_draws_it_first():
    study = cvarport.history(prices=cvarport.load_prices(universe="demo"), start="2024-11-29")
    parts = parts_of(study)
    assert parts[["dividends", "fees_and_interest", "flows", "unexplained"]].tolist() == pytest.approx(
        [310_000, -58_000, -1.5e6, 0], abs=0.5
    )
    name, chart = next(iter(cvarport.charts(study).items()))
    assert (name, sum(chart.data[0].y)) == ("reconciliation", pytest.approx(parts.sum(), rel=1e-4))
    # A short future takes no cash, and brings none.
    weights = study.tables["attribution"].set_index("ticker")["average_weight"]
    assert weights.drop("SIM-FUT").sum() == pytest.approx(1)


def test_a_fill_is_checked_against_its_close():
    date, kind, ticker, shares, fill, amount = trade(1, "AAA", 500)
    with pytest.raises(cvarport.DataError, match=f"purchase of AAA on {date.date()} was for {-100 * amount:,.2f}, but"):
        cvarport.history(prices=CLOSE, transactions=frame((date, kind, ticker, shares, fill, 100 * amount)), **QUICK)
    for over_close, is_told in ((-0.3, True), (-0.1, False)):
        study = cvarport.history(prices=CLOSE, transactions=frame(trade(1, "AAA", 500, over_close)), **QUICK)
        assert any("far from their day's close" in note for note in study.notes) == is_told


def test_a_foreign_amount_is_converted_and_never_taken_for_dollars():
    close = market(0)
    day = close.index[-3]
    cost, rate = 1000 * close[ABROAD][day], close["AUD/USD"][day]
    rows = frame((day, "buy", ABROAD, 1000, close[ABROAD][day], -cost - 5))
    with pytest.raises(cvarport.DataError, match="which is its cost in USD"):
        cvarport.history(prices=close, transactions=rows, **QUICK)
    parts = parts_of(cvarport.history(prices=close, transactions=rows.assign(currency="USD"), **QUICK))
    assert parts[["flows", "trading"]].tolist() == pytest.approx([(cost + 5) / rate, -5 / rate])


def test_the_recipe_keeps_an_asx_stock_that_was_paid_for_in_us_dollars(cli):
    close = market(0)[["AAA", "BBB", ABROAD, "AUD/USD"]].iloc[:-DAYS]
    close.to_csv("prices.csv")
    day, price, rate = close.index[-3], close.iloc[-3], close["AUD/USD"].iloc[-3]
    frame(
        (day, "buy", "AAA.AX", 1000, None, -1000 * price["AAA"] * rate),
        (day, "buy", ABROAD, 100, price[ABROAD], -100 * price[ABROAD]),
    ).assign(currency="USD").to_csv("trades.csv", index=False)
    flags = ["--prices", "prices.csv", "--min-returns", 100, "--transactions", "trades.csv"]
    assert cli("history", *flags, "--out", "one").status == 0
    assert cli("history", "one/recipe.toml", "--out", "two").status == 0
    for name in ("history", "reconciliation"):
        pd.testing.assert_frame_equal(read_table("two", name), read_table("one", name))


def test_a_bare_code_in_us_dollars_is_the_us_stock_that_is_traded_or_held():
    close = market(0)
    day, price = close.index[-3], close[ABROAD].iloc[-3]
    held = Statement(share_positions(pd.Series({ABROAD: 1000.0})), 50_000.0, date=close.index[-5])

    def earned(ticker, *row):
        rows = frame((day, row[0], ticker, *row[1:])).assign(currency="USD")
        study = cvarport.history(prices=close, holdings=[held], transactions=rows, **QUICK)
        return [{name: earning.total for name, earning in span.earnings.items()} for span in study.spans]

    for row in (("buy", 100, price, -100 * price), ("dividend", None, None, 90)):
        assert earned("FFF", *row) == earned(ABROAD, *row)


@pytest.mark.parametrize("name", ["trades_broker.csv", "trades_tracker.csv"])
def test_exports_alone_give_the_holdings_and_the_loss(shared, name):
    folder = shared / "cases" / "funds" / "history"
    prices = cvarport.read_prices(folder / "base_prices.csv")
    study = cvarport.history(prices=prices, transactions=folder / name, end="2021-12-08")
    assert study.holdings_after.positions["shares"].to_dict() == {"SIM-FE1": 600, "SIM-AU1": 2000}
    assert study.tables["history"]["profit"].sum() == pytest.approx(-12_806, abs=1)


def test_between_runs_a_flow_counts_from_its_close_and_at_the_rate_of_its_own_run():
    close = market(0)
    days = close.index[[-11, -6, -1]]
    paid_on, rate = close.index[-9], close["AUD/USD"][days[1]]
    rows = frame((paid_on, "deposit", "", None, None, 40_000), (days[1], "deposit", "", None, None, 7000))
    balances = np.array([1000, 41_000 + 7000 / rate, 41_000 + 7000 / rate])
    for day, balance in zip(days, balances, strict=True):
        held = Statement(share_positions(pd.Series({ABROAD: 1000.0})), balance)
        study = cvarport.assess(close, holdings=held, end=day, models="sample", **QUICK)
        write_run(study.run, Path(f"runs/{day.date()}"))
    study = cvarport.history("runs", transactions=rows.assign(currency=["", "USD"]))
    assert parts_of(study)[["flows", "unexplained"]].tolist() == pytest.approx([40_000 + 7000 / rate, 0], abs=1e-6)
    # The first deposit is at work for three of the five days, and the second for none.
    stock = (1000 * close[ABROAD] / close["AUD/USD"])[days].to_numpy()
    expected = (stock[1] - stock[0]) / (stock[0] + 1000 + 40_000 * 3 / 5)
    assert study.tables["history"]["return"][1] == pytest.approx(expected)


def payment(day, kind, amount, ticker=""):
    return DAY[day], kind, ticker, math.nan, math.nan, amount


@pytest.mark.parametrize("kept", [0, 10])
def test_what_is_paid_after_nearly_all_was_sold_is_a_share_of_the_money_that_earned_it(kept):
    late = payment(5, "dividend", 900, "AAA"), payment(7, "fee", -10)
    rows = frame(trade(1, "AAA", 1000, brokerage=0), trade(3, "AAA", kept - 1000, brokerage=0), *late)
    returns = cvarport.history(prices=CLOSE, transactions=rows, **QUICK).tables["history"]["return"]
    price = CLOSE["AAA"][DAY].to_numpy()
    for day, paid in ((5, 900), (7, -10)):
        earned_on = (1000 - kept) * price[3] + kept * price[day - 1]
        assert returns[day] == pytest.approx(paid / earned_on + bool(kept) * (price[day] / price[day - 1] - 1))


@pytest.mark.parametrize(("taken", "earned_on"), [(9995, 10_000), (6000, 4000)])
def test_interest_is_a_share_of_what_is_left_unless_nearly_all_was_withdrawn(taken, earned_on):
    rows = frame(payment(1, "deposit", 10_000), payment(3, "withdrawal", -taken), payment(5, "interest", 40))
    study = cvarport.history(prices=CLOSE, transactions=rows, **QUICK)
    assert study.total_return == pytest.approx(40 / earned_on)
    assert "the fund is taken to be all cash" in words_of(study)


def test_a_fee_on_an_empty_account_is_not_the_loss_of_everything():
    study = cvarport.history(
        prices=CLOSE, transactions=frame(payment(1, "fee", -10), trade(3, "AAA", 100, brokerage=0)), **QUICK
    )
    assert study.total_return == pytest.approx(CLOSE["AAA"].iloc[-1] / CLOSE["AAA"][DAY[3]] - 1)


@pytest.mark.parametrize("over_close", [-0.01, 0.01])
def test_a_first_purchase_that_is_paid_for_days_later_is_refused_but_a_margin_loan_is_not(over_close):
    bought = trade(1, "AAA", 1000, over_close)
    with pytest.raises(cvarport.DataError, match=f"By {DAY[1].date()} the transactions spend .{-bought[-1]:,.2f} more"):
        cvarport.history(prices=CLOSE, transactions=frame(bought, payment(3, "deposit", -bought[-1])), **QUICK)
    study = cvarport.history(prices=CLOSE, transactions=frame(bought, payment(1, "deposit", -bought[-1] / 2)), **QUICK)
    assert study.holdings_after.cash == pytest.approx(bought[-1] / 2)


def test_a_trade_with_no_prices_or_for_nothing_is_told():
    rows = frame(trade(1, "AAA", 500), (DAY[2], "buy", "ZZZ", 1000, 5, -5010), (DAY[3], "buy", "BBB", 100, 40, 0))
    study = cvarport.history(prices=CLOSE, transactions=rows, **QUICK)
    assert "count at their cost or stated value: ZZZ." in words_of(study)
    assert any(f"counts as trading: BBB ({DAY[3].date()})" in note for note in study.notes)


def test_a_weekend_statement_has_that_weekends_transactions_in_it():
    friday = DAY[DAY.day_of_week == 4][0]
    saturday = friday + pd.Timedelta(days=1)
    rows = [(DAY[0], *STOCK), (DAY[0], *cash(900)), (saturday, *STOCK), (saturday, *cash(5900))]
    pd.DataFrame(rows, columns=["date", "ticker", "name", "shares", "value"]).to_csv("holdings.csv", index=False)
    paid_in = frame((saturday, "deposit", "", math.nan, math.nan, 5000))
    study = cvarport.history(prices=CLOSE, holdings="holdings.csv", transactions=paid_in, **QUICK)
    assert study.total_return == pytest.approx(
        (1000 * CLOSE["AAA"][friday] + 900) / (1000 * CLOSE["AAA"][DAY[0]] + 900) - 1
    )
    assert "later transaction" not in words_of(study)
