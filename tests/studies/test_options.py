"""Options in a book, against prices from a lognormal integral and revaluation by plain arithmetic."""

import datetime as dt
import math
from pathlib import Path

import laws
import numpy as np
import pandas as pd
import pytest
import random_books
from scipy import integrate, stats
from support import make_market, read_table

import cvarport
from cvarport import DataError
from cvarport.market.options import OptionTerms, terms_in
from cvarport.market.statement import OtherLine, Statement, share_positions

CLOSE = make_market(700, 4, seed=3)[0]
CLOSE["XJO"] = 7000 * np.exp(0.7 * np.log(CLOSE).diff().fillna(0.0).mean(axis=1).cumsum())
CLOSE["XJO"] *= np.exp(np.random.default_rng(1).normal(0, 0.003, len(CLOSE)).cumsum())
TODAY, LAST = CLOSE.index[-1], CLOSE.iloc[-1]
STOCKS = (250_000 / LAST[:4]).round()
QUICK = {"models": "sample"}


def worth(right, spot, strike, days, volatility):
    """The mean payoff of a lognormal price that is expected to stay where it is."""
    side, spread = (1 if right == "call" else -1), volatility * math.sqrt(max(days, 0) / 365)
    if not spread:
        return max(side * (spot - strike), 0.0)
    edge = (math.log(strike / spot) + spread**2 / 2) / spread

    def payoff(score):
        return side * (spot * math.exp(spread * score - spread**2 / 2) - strike) * math.exp(-(score**2) / 2)

    return side * integrate.quad(payoff, edge, edge + side * (abs(edge) + 12))[0] / math.sqrt(2 * math.pi)


class Held:
    """An option on `units` of its underlying, valued at this `volatility`."""

    def __init__(self, underlying="XJO", right="put", moneyness=0.97, days=45, units=100, volatility=0.2, code="OPT"):
        self.__dict__.update(locals())
        self.strike, self.expiry = round(moneyness * LAST[underlying], 2), TODAY + pd.Timedelta(days=days)
        self.terms = f"{underlying}:{right}:{self.strike}:{self.expiry.date()}:10"

    def value(self, day=TODAY, move=0.0, volatility=None, later=0):
        spot, days = CLOSE[self.underlying][day] * (1 + move), (self.expiry - day).days - later
        return self.units * worth(self.right, spot, self.strike, days, volatility or self.volatility)

    def line(self, day=TODAY, **more):
        line = OtherLine(self.code, "derivative", self.value(day, **more), quantity=self.units / 10, ticker=self.code)
        return line._replace(terms=self.terms)

    def shocked(self, move, deviation):
        """Its gain, by the manual's rule for implied volatility."""
        growth = math.exp(np.clip(-0.045 * math.log1p(move) / deviation, -0.8, 1.5) * min(30 / self.days, 1) ** 0.5)
        return self.value(move=move, volatility=self.volatility * growth) - self.value()


def book(*lines, shares=STOCKS, cash=100_000.0, date=None):
    others = tuple(one.line() if isinstance(one, Held) else one for one in lines)
    return Statement(share_positions(pd.Series(shares, dtype=float)), cash, date=date, others=others)


def assess(*lines, shares=STOCKS, cash=100_000.0, close=CLOSE, **options):
    return cvarport.assess(close, holdings=book(*lines, shares=shares, cash=cash), **QUICK | options)


def figure(study, name, book="now"):
    return study.tables["risk"].set_index("book")[name][book]


def words(study):
    return " ".join(cvarport.summary(study).split())


def deviation_of(ticker, **options):
    """Of its next day, as a book of it alone has it."""
    study = assess(Held(ticker, units=1e-9), shares={ticker: 1000}, cash=0.0, **options)
    return study.tables["positions"].set_index("ticker")["volatility"][ticker]


DECEMBER = dt.date(2024, 12, 19)


@pytest.mark.parametrize(
    ("description", "terms"),
    [
        ("BHP 18 Dec 2025 43.00 PUT", ("BHP", "put", 43, dt.date(2025, 12, 18))),
        ("XJO 19DEC24 6400 P", ("XJO", "put", 6400, DECEMBER)),
        ("XJOKZ9 XJO 19DEC24 6400 P", ("XJO", "put", 6400, DECEMBER)),
        ("XJOKZ9 Put option exp 19/12/2024 strike 6,400", ("XJO", "put", 6400, DECEMBER)),
        ("S&P/ASX 200 Index 19-Dec-2024 7850 Call", ("XJO", "call", 7850, DECEMBER)),
        ("S32 Dec19'24 $3.60 CALL", ("S32", "call", 3.6, DECEMBER)),
        ("Call 29M 2024-12-19 0.45", ("29M", "call", 0.45, DECEMBER)),
        ("AS51 12/19/24 P6400 Index", ("AS51", "put", 6400, DECEMBER)),
        ("FMG 05/12/2024 20C", ("FMG", "call", 20, dt.date(2024, 12, 5))),
        ("FCX   241220P00042500", ("FCX.US", "put", 42.5, dt.date(2024, 12, 20))),
        ("-NEM241220C55", ("NEM.US", "call", 55, dt.date(2024, 12, 20))),
        ("XJOKZ9", None),
        ("XJO DEC24 6400 PUT", None),
        ("XJO 19DEC24 6400 6800 PUT", None),
        ("SPI 200 FUTURE 19DEC24", None),
        ("CBA PERLS 4.5% call 15 Jun 2026", None),
        ("NAB At call deposit 12 Jun 2025 4.25", None),
    ],
)
def test_terms_are_read_as_brokers_write_them(description, terms):
    found = terms_in(description)
    assert (found and found[:4]) == (terms and OptionTerms(*terms)[:4])


PUT = Held(days=(DECEMBER - TODAY.date()).days, moneyness=round(LAST["XJO"], -2) / LAST["XJO"])
VALUE, STRIKE = round(PUT.value(), 2), f"{PUT.strike:g}"
FILES = {
    "a description": (f"ticker,name,shares,value\nXJOKZ9,XJO 19DEC24 {STRIKE} P,10,{VALUE}\nAAA,,900,", []),
    "its underlying's code": (
        f"code,description,qty,value\nXJO,XJO 19 Dec 2024 {STRIKE} PUT,10,{VALUE}\nAAA,,900,",
        [],
    ),
    "only a description": (f"symbol,quantity,value\nAAA,900,\nXJO 19 Dec 2024 {STRIKE}.00 Put,10,{VALUE}", []),
    "columns": (
        "Symbol,Quantity,Mark Price,Multiplier,Underlying Symbol,Put/Call,Strike,Expiry\n"
        f"XJOKZ9,20,{VALUE / 100},5,XJO,P,{STRIKE},20241219\nAAA,900,,1,,,,",
        [],
    ),
    "columns, with decimal commas": (
        "Symbol;Quantity;Value;Underlying;Put/Call;Strike;Expiry\n"
        + f"XJOKZ9;10;{VALUE:_.2f};XJO;P;{PUT.strike:_.0f};2024-12-19\nAAA;900;;;;;".translate(
            str.maketrans("._", ",.")
        ),
        [],
    ),
    "a price that shows the multiplier": (
        f"ticker,name,shares,price,value\nXJOKZ9,XJO 19DEC24 {STRIKE} P,100,{VALUE / 100},{VALUE}\nAAA,,900,,",
        [],
    ),
    "the option": (
        f"ticker,shares,value\nXJOKZ9,10,{VALUE}\nAAA,900,",
        ["--options", f"xjokz9=XJO:put:{STRIKE}:2024-12-19"],
    ),
    "the option, with a price": (
        f"ticker,shares,price,value\nXJOKZ9,10,{VALUE / 100},{VALUE}\nAAA,900,,",
        ["--options", f"XJOKZ9=XJO:put:{STRIKE}:2024-12-19"],
    ),
}


@pytest.mark.parametrize("layout", FILES)
def test_each_way_of_giving_the_terms_has_one_result_and_so_has_its_recipe(cli, layout):
    text, flags = FILES[layout]
    Path("book.csv").write_text(text)
    CLOSE.to_csv("prices.csv")
    command = ["risk", "--prices", "prices.csv", "--holdings", "book.csv", "--models", "sample", *flags]
    assert cli(*command, "--out", "one", tables_only=True).status == 0
    row = read_table("one", "options").iloc[0]
    assert (row["underlying"], row["kind"], row["strike"]) == ("XJO", "put", PUT.strike)
    assert row[["implied_volatility", "value"]].tolist() == pytest.approx([0.2, VALUE], rel=1e-5)
    expected = assess(PUT, shares={"AAA": 900}, cash=0.0)
    assert read_table("one", "risk")["cvar"][0] == pytest.approx(figure(expected, "cvar"), rel=1e-4)
    assert cli("risk", "one/recipe.toml", "--out", "two", tables_only=True).status == 0
    pd.testing.assert_frame_equal(read_table("two", "risk"), read_table("one", "risk"))


@pytest.mark.parametrize("seed", range(6))
def test_the_volatility_delta_and_exposure_are_those_of_the_stated_value(seed):
    rng = np.random.default_rng(seed)
    underlying, right, volatility = ("XJO", "DDD")[seed % 2], ("put", "call")[seed // 2 % 2], rng.uniform(0.15, 0.4)
    one = Held(underlying, right, rng.uniform(0.9, 1.1), int(rng.integers(20, 400)), rng.choice([-30, 70]), volatility)
    study = assess(one)
    row, exposure = study.tables["options"].iloc[0], (one.value(move=1e-4) - one.value(move=-1e-4)) / 2e-4
    expected = [volatility, exposure / one.units / LAST[underlying], exposure]
    assert row[["implied_volatility", "delta", "exposure"]].tolist() == pytest.approx(expected, rel=1e-4)
    value = STOCKS @ LAST[:4] + 100_000 + one.value()
    assert figure(study, "value") == pytest.approx(value)
    assert figure(study, "net") == pytest.approx((STOCKS @ LAST[:4] + exposure) / value, rel=1e-4)
    assert study.tables["positions"]["risk_share"].sum() == pytest.approx(1)
    assert study.exit_status == 0


def test_a_value_of_an_earlier_day_implies_the_volatility_at_that_days_price():
    one, day = Held(), CLOSE.index[-6]
    study = cvarport.assess(CLOSE, holdings=book(one.line(day), date=day), **QUICK)
    assert study.tables["options"].iloc[0][["implied_volatility", "value"]].tolist() == pytest.approx(
        [0.2, one.value()]
    )


def test_without_a_value_it_is_priced_at_our_forecast_and_that_is_said():
    one = Held()
    study = assess(one.line()._replace(value=math.nan))
    row = study.tables["options"].iloc[0]
    assert row["implied_volatility"] == pytest.approx(np.log(CLOSE["XJO"]).diff().std() * 252**0.5, rel=0.15)
    assert row["value"] == pytest.approx(one.value(volatility=row["implied_volatility"]))
    assert "Priced at our forecast of volatility, as no value implies one: OPT" in words(study)


@pytest.mark.parametrize(
    "line",
    [
        Held(moneyness=1.0).line()._replace(quantity=1.0),
        Held(moneyness=1.0).line()._replace(quantity=200.0),
        Held(moneyness=1.2).line()._replace(value=Held(right="call", moneyness=1.2).value()),
        Held(moneyness=1.1).line()._replace(value=0.0),
    ],
)
def test_terms_that_disagree_with_the_value_are_refused(line):
    with pytest.raises(DataError, match=r"The holdings value OPT at \$.* but as a put on XJO .* it is worth about \$"):
        assess(line)


@pytest.mark.parametrize(
    ("line", "told"),
    [
        (Held().line()._replace(terms="XJO:put:7000:2024-06-20"), "OPT expired on 2024-06-20"),
        (Held().line()._replace(terms="ZZZ:put:7:2024-12-19"), "is an option on ZZZ. To measure it, add that"),
        (Held(code="XJOKZ9").line()._replace(terms=""), "To measure XJOKZ9, give its terms with --options"),
    ],
)
def test_one_that_cannot_be_measured_is_named_with_what_to_add(line, told):
    study = assess(line, max_cvar=0.5)
    assert (study.exit_status, study.tables["limits"]["state"][0]) == (4, "unchecked")
    assert told in words(study)
    assert figure(study, "value") == pytest.approx(STOCKS @ LAST[:4] + 100_000 + line.value)


@pytest.mark.parametrize("days", [20, 200])
@pytest.mark.parametrize("move", [-0.1, 0.04])
def test_a_shock_revalues_it_and_moves_its_volatility(days, move):
    index, stock = Held(days=days), Held("DDD", "call", 1.05, days, -9000, 0.45, "CALL")
    study = assess(index, stock, shares={"DDD": 9000}, shock={"XJO": move, "DDD": move})
    losses, value = study.tables["stress_shock"].set_index("ticker"), figure(study, "value")
    on_put = index.shocked(move, deviation_of("XJO"))
    on_stock = 9000 * LAST["DDD"] * move + stock.shocked(move, deviation_of("DDD"))
    assert losses["direct_loss"].tolist() == pytest.approx([-on_put / value, -on_stock / value], rel=1e-4)
    by_stock = study.tables["stress_stocks"].set_index(["scenario", "ticker"])["loss"]
    assert by_stock["XJO", "OPT"] == pytest.approx(-on_put / value, rel=1e-4)

    profile = study.tables["option_profile"].set_index("move").loc[move]
    of_stock = profile["without_options"] * value / 9000 / LAST["DDD"]
    gain = on_put + stock.shocked(of_stock, deviation_of("DDD"))
    assert profile["with_options"] - profile["without_options"] == pytest.approx(gain / value, rel=1e-4)
    assert of_stock / move == pytest.approx(
        stats.linregress(*CLOSE.pct_change()[["XJO", "DDD"]][1:].T.values)[0], rel=0.2
    )


def black_scholes(one, spot, days, volatility):
    side, spread = (1 if one.right == "call" else -1), volatility * math.sqrt(days / 365)
    upper = np.log(spot / one.strike) / spread + spread / 2
    return side * (spot * stats.norm.cdf(side * upper) - one.strike * stats.norm.cdf(side * (upper - spread)))


BOOKS = {
    "protected": (100, [Held(moneyness=1.0)]),
    "covered": (100, [Held(right="call", moneyness=1.02, units=-100)]),
    "sold puts": (0, [Held(units=-100)]),
    "a sold straddle": (0, [Held(moneyness=1.0, units=-100), Held("XJO", "call", 1.0, units=-100, code="CALL")]),
    "bought puts": (0, [Held()]),
}


@pytest.mark.parametrize("horizon", [1, 10])
@pytest.mark.parametrize("name", BOOKS)
def test_the_cvar_is_that_of_revaluing_on_past_days(name, horizon):
    units, held = BOOKS[name]
    # The days that are drawn here are independent, as those of a static forecast are.
    forecast = "moving" if horizon == 1 else "static"
    study = assess(*held, shares={"XJO": units} if units else {}, horizon=horizon, forecast=forecast)
    rng, deviation = np.random.default_rng(0), deviation_of("XJO", forecast=forecast)
    past = np.log(CLOSE["XJO"]).diff().dropna().to_numpy()
    usual = past.std()
    # Today's volatility fades to the usual one within days.
    spreads = usual + (deviation - usual) * 0.9 ** np.arange(horizon)
    logs = rng.choice((past - past.mean()) / usual, (200_000, horizon)) @ spreads
    change = (-0.045 * logs / deviation + 0.04 * horizon**0.5 * rng.standard_normal(logs.size)) / (
        1 + (horizon - 1) / 16
    ) ** 0.5
    gains, elapsed = units * LAST["XJO"] * np.expm1(logs), (TODAY + pd.offsets.BDay(horizon) - TODAY).days
    for one in held:
        volatility = one.volatility * np.exp(change * (30 / one.days) ** 0.5)
        gains += (
            one.units * black_scholes(one, LAST["XJO"] * np.exp(logs), one.days - elapsed, volatility) - one.value()
        )
    worst = np.sort(gains)[:10_000]
    assert figure(study, "cvar_dollars") == pytest.approx(-worst.mean(), rel=0.08)
    assert figure(study, "var_dollars") == pytest.approx(-worst[-1], rel=0.08)


@pytest.mark.parametrize("more", [{}, {"horizon": 10}, {"forecast": "static"}, {"benchmark": "XJO"}])
def test_a_bought_call_and_a_sold_put_are_the_stock_and_a_tiny_option_changes_nothing(more):
    pair = [Held("DDD", right, 1.0, 90, side * 9000, 0.4, right) for right, side in (("call", 1), ("put", -1))]
    without = STOCKS.drop("DDD")
    synthetic = assess(*pair, shares=without, cash=9000 * LAST["DDD"], **more)
    real = assess(shares={**without, "DDD": 9000}, cash=0.0, **more)
    for name in ["cvar", *(["beta", "tracking_error"] if "benchmark" in more else [])]:
        assert figure(synthetic, name) == pytest.approx(figure(real, name), rel=0.05 if name == "cvar" else 1e-3)
    flat = assess(*pair, shares={"DDD": -9000}, cash=1e6, **more)
    assert abs(figure(flat, "cvar_dollars")) < 0.02 * 9000 * LAST["DDD"] * deviation_of("DDD") * more.get("horizon", 1)
    tiny = assess(Held("DDD", units=1e-6, volatility=0.4), **more)
    assert figure(tiny, "cvar") == pytest.approx(figure(assess(**more), "cvar"), rel=1e-6)


def test_each_models_scenarios_revalue_it_too():
    sold = (
        Held("DDD", moneyness=1.0, days=10, units=-9000, volatility=0.4),
        Held("DDD", "call", 1.0, 10, -9000, 0.4, "C"),
    )
    study = assess(*sold, shares={"AAA": 1}, risk="scenario", models="c_vine")
    moves = study.runs["c_vine"].risk.returns[:, study.margins.tickers.index("DDD")]
    volatility = 0.4 * np.exp(-0.045 * np.log1p(moves) / deviation_of("DDD"))
    gains = sum(one.units * black_scholes(one, LAST["DDD"] * (1 + moves), 7, volatility) - one.value() for one in sold)
    expected = -np.sort(gains)[: gains.size // 20].mean() / figure(study, "value")
    assert study.tables["models"]["model_cvar"][0] == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize(("days", "horizon"), [(7, 10), (7, 20), (21, 20)])
def test_one_that_expires_within_the_horizon_is_settled_on_the_move_until_then(days, horizon):
    """Beside the stock, which moves on afterwards, the link between the two moves counts too."""
    close = CLOSE.assign(XJO=LAST["XJO"] * np.exp(np.random.default_rng(4).normal(0, 0.01, len(CLOSE)).cumsum()))
    close["XJO"] *= LAST["XJO"] / close["XJO"].iloc[-1]
    options = {"close": close, "forecast": "static", "volatility": "sample", "risk": "gaussian"}
    one, deviation = Held(moneyness=1.0, days=days, units=-100), np.log(close["XJO"]).diff().std()
    steps = np.random.default_rng(0).normal(-(deviation**2) / 2, deviation, (100_000, horizon))
    spots = LAST["XJO"] * np.exp(steps.cumsum(axis=1))
    on_option = one.units * np.maximum(one.strike - spots[:, days * 5 // 7 - 1], 0) - one.value()
    for units in (0, -50):
        study = assess(one, shares={"XJO": units} if units else {}, cash=1e6, horizon=horizon, **options)
        worst = np.sort(on_option + units * (spots[:, -1] - LAST["XJO"]))[:5000]
        assert figure(study, "cvar_dollars") == pytest.approx(-worst.mean(), rel=0.05)


def test_a_replay_holds_it_through_each_month_and_to_its_expiry():
    one, start = Held(days=14), CLOSE.index[-300]
    days = CLOSE["XJO"][start:].iloc[:31]
    study = assess(one, shares={"AAA": 1e-9}, replay=[(start.date(), days.index[-1].date())])
    value, replay = figure(study, "value"), study.tables["stress_periods"].iloc[-1]
    # It has ten trading days to run. The second month buys it afresh, and ends a day before it does.
    first = one.value(move=days.iloc[10] / days.iloc[0] - 1, later=14) - one.value()
    move = days.iloc[30] / days.iloc[21] - 1
    growth = math.exp(-0.045 * math.log1p(move) / deviation_of("XJO") / 1.5**0.5)
    second = one.value(move=move, volatility=0.2 * growth, later=13) - one.value()
    assert replay["loss_if_held"] == pytest.approx(-first / value, rel=1e-4)
    assert replay["final_loss"] == pytest.approx(1 - (1 + first / value) * (1 + second / value), rel=1e-4)
    worst = study.tables["stress_history"].groupby("period")["loss"].max()
    assert worst["month"] == pytest.approx(one.value() / value, rel=1e-4)


def test_a_what_if_sells_it_or_buys_another():
    one = Held()
    sold = assess(one, what_if={"OPT": "-10"})
    assert figure(sold, "cash", "what_if") == pytest.approx(100_000 + one.value())
    assert figure(sold, "cvar_dollars", "what_if") == pytest.approx(figure(assess(), "cvar_dollars"), rel=0.01)
    bought = assess(options={"OPT": one.terms}, what_if={"OPT": "10"})
    paid = bought.tables["options"]["value"][0]
    same = assess(one.line()._replace(value=paid), cash=100_000 - paid)
    assert figure(bought, "cvar", "what_if") == pytest.approx(figure(same, "cvar"))
    assert figure(same, "cvar") < 0.9 * figure(bought, "cvar")


def test_a_foreign_option_has_its_strike_in_its_own_currency():
    rate = 0.65 * np.exp(np.random.default_rng(2).normal(0, 0.004, len(CLOSE)).cumsum())
    close, one = CLOSE.rename(columns={"DDD": "DDD.US"}).assign(**{"AUD/USD": rate}), Held("DDD", volatility=0.4)
    line = one.line()._replace(value=one.value() / rate[-1], terms=one.terms.replace("DDD", "DDD.US"))
    study = assess(line, shares={"AAA": 100}, close=close, drivers="AUD/USD", shock={"AUD/USD": 0.1})
    assert study.tables["options"]["implied_volatility"][0] == pytest.approx(0.4)
    assert study.tables["stress_shock"]["direct_loss"][0] == pytest.approx(line.value / 11 / figure(study, "value"))


def test_the_gross_limit_counts_its_delta():
    one = Held(units=-150)
    study = assess(one, max_gross=1.1)
    gross = (STOCKS @ LAST[:4] + study.tables["options"]["exposure"][0]) / figure(study, "value")
    assert (study.tables["limits"]["level"][0], study.breached) == (pytest.approx(gross), True)


@pytest.mark.parametrize("fate", ["held", "sold", "doubled", "expired"])
def test_since_and_history_give_its_profit(cli, fate):
    one, before = Held(moneyness=1.05, days=-1 if fate == "expired" else 30), CLOSE.index[-5]
    earlier = cvarport.assess(CLOSE, holdings=book(one.line(before)), end=before, **QUICK)
    cvarport.save(earlier, "runs/before")
    price = one.value(min(TODAY, one.expiry), volatility=0.26 if fate in ("held", "doubled") else 0.2)
    count = {"held": 1, "doubled": 2}.get(fate, 0)
    lines = [one.line()._replace(value=count * price, quantity=10.0 * count)] * bool(count)
    study = assess(*lines, cash=100_000 + (1 - count) * price, since="runs/before")
    gain = price - one.value(before)
    assert study.tables["profit_by_stock"].set_index("ticker")["profit"]["OPT"] == pytest.approx(gain)
    assert study.tables["changes"]["cvar_change"].sum() == pytest.approx(
        figure(study, "cvar") - figure(earlier, "cvar")
    )
    profit = STOCKS @ (LAST - CLOSE.loc[before])[:4] + gain
    assert (1 - study.tables["losses_since"]["loss"]).prod() == pytest.approx(1 + profit / figure(earlier, "value"))
    cvarport.save(study, "runs/today")
    history = cvarport.history("runs")
    parts = history.tables["reconciliation"].set_index("part")["amount"]
    assert parts[["price", "unexplained"]].tolist() == pytest.approx([profit, 0], abs=1e-4)
    assert history.tables["events"].empty


def test_a_history_revalues_it_each_day_and_pays_it_out_at_its_expiry():
    one, days = Held(moneyness=1.05, days=-3), CLOSE.index[-9:]
    expiry_day = days[days >= one.expiry][0]
    study = cvarport.history(prices=CLOSE, holdings=[book(one.line(days[0]), date=days[0])], end=TODAY)
    expected = [STOCKS @ CLOSE.loc[day][:4] + 100_000 + one.value(min(day, expiry_day)) for day in days]
    np.testing.assert_allclose(study.tables["history"]["value"], expected)
    assert study.tables["history"]["profit"].sum() == pytest.approx(expected[-1] - expected[0])
    assert not study.holdings_after.others


def test_a_trade_in_it_that_gives_only_a_price_is_times_its_multiplier():
    one, days = Held(), CLOSE.index[-5:]
    price = one.value(days[1]) / one.units
    rows = [(days[0], "deposit", "", None, None, 1e5), (days[0], "buy", "AAA", 900, None, -900 * CLOSE["AAA"][days[0]])]
    rows += [(days[1], "buy", "OPT", 10, price, None), (days[3], "sell", "OPT", 4, None, 0.4 * one.value(days[3]))]
    trades = pd.DataFrame(rows, columns=["date", "type", "ticker", "quantity", "price", "amount"])
    study = cvarport.history(prices=CLOSE, transactions=trades, options={"OPT": one.terms})
    on_option = 0.6 * one.value() + 0.4 * one.value(days[3]) - one.value(days[1])
    assert study.tables["attribution"].set_index("ticker")["profit"]["OPT"] == pytest.approx(on_option)
    assert study.tables["mismatches"].empty


def test_run_needs_less_of_a_hedge_beside_a_put_and_risk_passes_its_book(cli):
    limits = {"max_cvar": 0.012, "max_risk_share": 1}
    one, shares = Held(moneyness=1.0, units=4000), 100 * STOCKS
    bare, covered = (
        cvarport.compare(CLOSE, holdings=book(*lines, shares=shares), hedge="XJO", **QUICK, **limits)
        for lines in ([], [one])
    )
    futures = [-laws.orders_of(study)["XJO"] for study in (bare, covered)]
    assert 0 < futures[1] < futures[0] + 0.8 * covered.tables["options"]["exposure"][0]
    assert (covered.exit_status, laws.orders_of(covered)["OPT"]) == (0, 0)
    CLOSE.to_csv("prices.csv")
    after = cvarport.save(covered, "orders") / "holdings_after.csv"
    assert cli("risk", "--prices", "prices.csv", "--holdings", after, "--max-cvar", "1.2%", "--out", "next").status == 0
    assert read_table("next", "risk")["cvar"][0] == pytest.approx(laws.stages(covered)["cvar"]["after"])


@pytest.mark.parametrize("batch", range(3))
def test_the_laws_of_orders_hold_with_options(batch):
    for seed in range(3000 + 10 * batch, 3010 + 10 * batch):
        case = random_books.random_case(seed, with_options=True)
        verdicts, figures = laws.verdicts_of(case)
        verdicts.pop(laws.FRESH_ALLOWANCE)
        assert verdicts["1. A frozen holding keeps its weight"]
        assert [law for law, holds in verdicts.items() if holds is not None and not holds] == [], f"{case} {figures}"


def test_the_demo_has_a_put_and_draws_what_it_does():
    study = cvarport.assess(cvarport.load_prices(universe="demo"), **QUICK)
    profile = study.tables["option_profile"]
    assert [list(trace.y) for trace in cvarport.charts(study)["options"].data] == [
        pytest.approx(profile[name].tolist(), rel=1e-4) for name in ("with_options", "without_options")
    ]
    assert f"would lose {-profile['with_options'][0]:.1%} with its options" in words(study)


RATE = pd.Series(0.65 * np.exp(np.random.default_rng(2).normal(0, 0.004, len(CLOSE)).cumsum()), CLOSE.index)
WITH_US = CLOSE.rename(columns={"DDD": "DDD.US"}).assign(**{"AUD/USD": RATE})


def from_file(tmp_path, text, close=CLOSE, **options):
    (tmp_path / "book.csv").write_text(text)
    return cvarport.assess(close, holdings=cvarport.read_holdings(tmp_path / "book.csv"), **QUICK | options)


def test_a_foreign_value_of_an_earlier_day_is_at_that_days_rate():
    one, day = Held("DDD", volatility=0.4), CLOSE.index[-6]
    line = one.line()._replace(value=one.value(day) / RATE[day], terms=one.terms.replace("DDD", "DDD.US"))
    study = cvarport.assess(WITH_US, holdings=book(line, shares={"AAA": 100}, date=day), **QUICK)
    row = study.tables["options"].iloc[0]
    assert row[["implied_volatility", "value"]].tolist() == pytest.approx([0.4, one.value() / RATE[TODAY]])


def test_a_value_in_us_dollars_implies_the_volatility_though_the_file_has_no_rate(tmp_path):
    one = Held("DDD", units=-500, volatility=0.5)
    symbol = f"DDD   {one.expiry:%y%m%d}P{1000 * one.strike:08.0f}"
    study = from_file(tmp_path, f"symbol,quantity,value,currency\nAAA,900,,AUD\n{symbol},-5,{one.value()},USD", WITH_US)
    row = study.tables["options"].iloc[0]
    assert row[["implied_volatility", "value"]].tolist() == pytest.approx([0.5, one.value() / RATE[TODAY]])


def test_a_value_in_us_dollars_is_spread_over_the_multiplier_that_the_file_states(tmp_path):
    one = Held("DDD", units=-750, volatility=0.5)
    symbol = f"DDD   {one.expiry:%y%m%d}P{1000 * one.strike:08.0f}"
    text = f"symbol,quantity,multiplier,value,currency\nAAA,900,,,AUD\n{symbol},-5,150,{one.value()},USD"
    row = from_file(tmp_path, text, WITH_US).tables["options"].iloc[0]
    assert row[["implied_volatility", "value"]].tolist() == pytest.approx([0.5, one.value() / RATE[TODAY]])


def test_a_replay_counts_the_move_on_the_day_of_expiry():
    one, start = Held(moneyness=1.1, days=14), CLOSE.index[-300]
    days = CLOSE["XJO"][start:].iloc[:16]
    study = assess(one, shares={"AAA": 1e-9}, replay=[(start.date(), days.index[-1].date())])
    paid = one.units * (one.strike - LAST["XJO"] * days.iloc[10] / days.iloc[0])
    loss = study.tables["stress_periods"].iloc[-1]["loss_if_held"] * figure(study, "value")
    assert loss == pytest.approx(one.value() - paid, rel=1e-4)


@pytest.mark.parametrize(("right", "units", "move"), [("put", 100, 0.1), ("put", -100, -0.1), ("call", -100, 0.1)])
def test_a_book_of_only_options_is_shocked_the_way_that_hurts(right, units, move):
    one = Held(right=right, moneyness=1.0, units=units)
    study = assess(one, shares={})
    loss = study.tables["stress_shock"]["direct_loss"][0] * figure(study, "value")
    assert loss == pytest.approx(-one.shocked(move, deviation_of("XJO")), rel=1e-4)


def test_a_cure_allows_for_the_delta_of_a_sold_option_in_the_gross():
    one = Held(moneyness=1.0, units=-100)
    exposure = (one.value(move=1e-4) - one.value(move=-1e-4)) / 2e-4
    study = cvarport.compare(CLOSE, holdings=book(one), max_gross=1.0, cure=True, **QUICK)
    after = study.holdings_after
    stocks = after.positions["shares"] @ LAST[after.positions.index]
    assert study.exit_status == 0
    assert 0.85 < (stocks + exposure) / (stocks + after.cash + one.value()) <= 1.0


def test_a_gross_limit_that_an_option_passes_alone_must_give_way_by_what_is_left_with_no_stocks():
    one = Held(units=-900)
    exposure = (one.value(move=1e-4) - one.value(move=-1e-4)) / 2e-4
    alone = exposure / (STOCKS @ LAST[:4] + 100_000 + one.value())
    study = cvarport.compare(CLOSE, holdings=book(one), max_gross=1.0, **QUICK)
    assert alone > 1.2
    assert f"Whatever the weights, it would have to give way by at least {100 * (alone - 1):.3g} points" in words(study)


@pytest.mark.parametrize("has_since", [True, False])
@pytest.mark.parametrize("days", [30, -3, -5])
def test_one_that_is_gone_was_worth_its_last_volatility_or_its_payout_on_the_day_of_expiry(cli, days, has_since):
    one, before = Held("DDD", moneyness=1.15, days=days, volatility=0.4), CLOSE.index[-9]
    earlier = cvarport.assess(CLOSE, holdings=book(one.line(before)), end=before, **QUICK)
    cvarport.save(earlier, "runs/before")
    got = one.value() if days > 0 else one.units * (one.strike - CLOSE["DDD"].asof(one.expiry))
    study = assess(cash=100_000 + got, **{"since": "runs/before"} if has_since else {})
    cvarport.save(study, "runs/today")
    profit = STOCKS @ (LAST - CLOSE.loc[before])[:4] + got - one.value(before)
    carried = cvarport.history(prices=CLOSE, holdings=[book(one.line(before), date=before)], end=TODAY)
    for history in (cvarport.history("runs"), carried):
        parts = history.tables["reconciliation"].set_index("part")["amount"]
        assert parts[["price", "unexplained"]].tolist() == pytest.approx([profit, 0], abs=1e-3)
    if has_since:
        growth = (1 - study.tables["losses_since"]["loss"]).prod()
        assert growth == pytest.approx(1 + profit / figure(earlier, "value"))


@pytest.mark.parametrize("has_since", [True, False])
@pytest.mark.parametrize(("days", "units"), [(30, 100), (-3, -100)])
def test_a_foreign_one_that_is_gone_is_priced_in_its_own_currency_and_then_converted(days, units, has_since):
    """The rate jumps after the expiry, which must not move the stock against the strike."""
    rate = RATE.where(RATE.index < CLOSE.index[-2], 1.03 * RATE)
    close, held = WITH_US.assign(**{"AUD/USD": rate}), {"DDD.US": 100}
    one, before = Held("DDD", moneyness=1.15, days=days, units=units, volatility=0.4), CLOSE.index[-9]
    line = one.line()._replace(value=one.value(before) / rate[before], terms=one.terms.replace("DDD", "DDD.US"))
    first = book(line, shares=held, date=before)
    earlier = cvarport.save(cvarport.assess(close, holdings=first, end=before, **QUICK), "runs/before")
    last_day = min(TODAY, one.expiry)
    got = one.value(last_day)
    study = assess(shares=held, cash=1e5 + got / rate[TODAY], close=close, **{"since": earlier} if has_since else {})
    cvarport.save(study, "runs/today")
    carried = cvarport.history(prices=close, holdings=[first], end=TODAY)
    # With no later statement, the payout is taken to have been converted at once.
    for history, converted_on in ((cvarport.history("runs"), TODAY), (carried, last_day)):
        profit = history.tables["attribution"].set_index("ticker")["profit"]["OPT"]
        assert profit == pytest.approx(got / rate[converted_on] - line.value)


@pytest.mark.parametrize("has_rate", [True, False])
def test_one_on_a_foreign_index_keeps_its_currency_once_it_is_sold_and_has_no_profit_without_a_rate(has_rate):
    close = CLOSE.rename(columns={"XJO": "^GSPC"}).assign(**{"AUD/USD": RATE})
    one, before = Held(moneyness=1.05, days=30), CLOSE.index[-9]
    terms = one.terms.replace("XJO", "^GSPC")
    line = one.line()._replace(value=one.value(before) / RATE[before], terms=terms, currency="USD")
    earlier = cvarport.assess(close, holdings=book(line, date=before), end=before, **QUICK)
    today = close if has_rate else close.drop(columns="AUD/USD")
    cvarport.save(assess(close=today, since=cvarport.save(earlier, "runs/before")), "runs/today")
    profits = cvarport.history("runs").tables["attribution"].set_index("ticker")["profit"]
    assert profits["OPT"] == pytest.approx((one.value() / RATE[TODAY] - line.value) * has_rate)


def test_the_causes_sum_to_the_change_on_the_day_that_a_listed_option_expires(cli):
    one, before = Held(moneyness=1.03, days=0), CLOSE.index[-2]
    earlier = cvarport.assess(CLOSE, holdings=book(one.line(before)), end=before, **QUICK)
    study = assess(one, since=cvarport.save(earlier, "before"))
    change = figure(study, "cvar") - figure(earlier, "cvar")
    assert study.tables["changes"]["cvar_change"].sum() == pytest.approx(change)
    assert (study.exit_status, figure(study, "value")) == (4, pytest.approx(figure(assess(one), "value")))
    profit = study.tables["profit_by_stock"].set_index("ticker")["profit"]["OPT"]
    assert profit == pytest.approx(one.value() - one.value(before))


def test_one_with_no_value_is_at_todays_forecast_with_since_too(cli):
    line = Held().line()._replace(value=math.nan)
    earlier = cvarport.assess(CLOSE, holdings=book(line), end=CLOSE.index[-9], **QUICK)
    study = assess(line, since=cvarport.save(earlier, "before"))
    pd.testing.assert_frame_equal(study.tables["options"], assess(line).tables["options"])
    assert "Priced at our forecast of volatility" in words(study)


@pytest.mark.parametrize(
    ("description", "strike"),
    [
        ("CBAPI CBA PERLS 12 CALL 20/04/2027", None),
        ("ABCO ABC call options exp 30/06/2026 $0.05", None),
        ("BHPWOA BHP 19DEC24 45 CALL WARRANT", None),
        ("BHP 19DEC24 43,50 P", None),
        ("SOLD BHP 19DEC24 .50 P", 0.5),
    ],
)
def test_hybrids_and_warrants_have_no_terms_and_a_strike_is_not_misread(description, strike):
    found = terms_in(description)
    assert (found and (found.underlying, found.strike)) == (strike and ("BHP", strike))


def test_a_companys_own_option_with_prices_stays_a_stock(tmp_path):
    text = "code,qty,exercise price,expiry date,option type\nAAA,900,,,\nAAAO,500,50,30/06/2025,Call"
    study = from_file(tmp_path, text, CLOSE.rename(columns={"DDD": "AAAO"}))
    assert figure(study, "value") == pytest.approx(900 * LAST["AAA"] + 500 * LAST["DDD"])
    assert study.exit_status == 0


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("code,name,qty,value\nAAA,,900,\nAAA,AAA DEC24 43 PUT,10,{}", "AAA-DEC24-43-PUT"),
        ("code,qty,value,put/call,strike,expiry\nAAA,900,,,,\nAAA,10,{},P,43,Dec-24", "AAA-P-43-DEC-24"),
    ],
)
def test_one_with_its_stocks_code_and_too_few_terms_is_not_added_to_the_stock(tmp_path, text, code):
    one = Held("AAA", volatility=0.4)
    study = from_file(tmp_path, text.format(one.value()))
    assert figure(study, "value") == pytest.approx(900 * LAST["AAA"] + one.value())
    assert f"To measure {code}, give its terms" in words(study)
    study = from_file(tmp_path, text.format(one.value()), options={code: one.terms})
    assert study.tables["options"]["implied_volatility"][0] == pytest.approx(0.4)


def test_two_options_under_one_code_are_refused():
    with pytest.raises(DataError, match=r"two options under OPT: XJO .* P and XJO .* C"):
        assess(Held(), Held(right="call", units=-100))


@pytest.mark.parametrize("horizon", [1, 5])
def test_a_long_straddle_has_the_whole_tail_of_implied_volatility(horizon):
    """It loses most when the index stays still and implied volatility falls far."""
    legs = [Held(right=right, code=right, moneyness=1.0, days=180) for right in ("put", "call")]
    study = assess(*legs, shares={"AAA": 1e-6}, cash=1e6, horizon=horizon, confidence=0.99)
    scores, noise = math.sqrt(horizon) * np.random.default_rng(0).standard_normal((2, 200_000))
    spot = LAST["XJO"] * np.exp(deviation_of("XJO") * scores)
    volatility = 0.2 * np.exp((-0.045 * scores + 0.04 * noise) * math.sqrt(30 / 180 / (1 + (horizon - 1) / 16)))
    days_left = 180 - (TODAY + pd.offsets.BDay(horizon) - TODAY).days
    later = sum(black_scholes(leg, spot, days_left, volatility) for leg in legs)
    today = sum(leg.value() for leg in legs)
    worst = np.sort(today - 100 * later)[-2000:]
    assert figure(study, "cvar") == pytest.approx(worst.mean() / (1e6 + today), rel=0.05)
