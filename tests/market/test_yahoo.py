import datetime as dt
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yfinance
from curl_cffi.requests import Session
from curl_cffi.requests.exceptions import CertificateVerifyError
from fake_yahoo import FakeYahoo, chart, error_reply
from support import OutsideHostError, findings, make_market, read_table, table_bytes

import cvarport
from cvarport.market.cache import cache_folder
from cvarport.market.universes import load_universe
from cvarport.market.yahoo import download, panel, sessions, store

CLOSE, VOLUME = make_market(400, 3)
TRUE_RETURNS = np.log(CLOSE["AAA"]).diff()


@pytest.fixture
def yahoo(monkeypatch, tmp_path, only_loopback):
    server, guarded = FakeYahoo(), Session.request

    def request(self, method, url, **options):
        return guarded(
            self, method, url.replace("https://", f"http://127.0.0.1:{server.server_address[1]}/"), **options
        )

    monkeypatch.setattr(Session, "request", request)
    monkeypatch.setattr(download, "FIRST_WAIT_SECONDS", 0.001)
    yfinance.set_tz_cache_location(str(tmp_path / "yfinance"))
    server.stock(CLOSE, VOLUME)
    yield server
    server.shutdown()
    server.server_close()


def load(*tickers, **options):
    return cvarport.load_prices(tickers=tickers or list(CLOSE), **options)


def days_pass(monkeypatch, days):
    later = panel.sydney_today() + dt.timedelta(days=days)
    monkeypatch.setattr(panel, "sydney_today", lambda: later)


def test_the_guard_refuses_any_address_that_is_not_plain_loopback():
    with pytest.raises(OutsideHostError):
        Session().request("GET", "https://127.0.0.1:1/")


def test_asx_mining_runs_and_its_recipe_repeats_it_without_yahoo(yahoo, cli):
    tickers = load_universe("asx_mining").tickers
    close, volume = (table.set_axis(tickers[:-1], axis=1) for table in make_market(400, 23))
    yahoo.stock(close, volume)
    doubled = close["BHP"].where(close.index >= close.index[200], close["BHP"] / 2)
    yahoo.charts["BHP.AX"] = chart(doubled, volume["BHP"], splits={close.index[200]: (2, 1)})
    result = cli("run", "--universe", "asx_mining", "--out", "first")
    assert result.status == 0
    assert "Yahoo does not know WAF" in result.out
    quality = read_table("first", "data_quality")
    assert quality[["ticker", "action"]].to_numpy().tolist() == [["WAF", "excluded"], ["BHP", "adjusted"]]
    assert set(read_table("first", "weights")["ticker"]) == set(tickers[:-1])
    yahoo.requests.clear()
    assert cli("run", "first/recipe.toml", "--out", "second", tables_only=True).status == 0
    assert table_bytes("first") == table_bytes("second")
    assert not yahoo.requests


def test_adjusted_closes_land_on_their_sydney_dates(yahoo):
    yahoo.charts["AAA.AX"] = chart(CLOSE["AAA"], VOLUME["AAA"], adjusted=CLOSE["AAA"] * 0.9)
    prices = load("aaa", "ASX:BBB", "AAA.AX")
    assert prices.tickers == ["AAA", "BBB"]
    assert list(prices.close.index) == list(CLOSE.index)
    np.testing.assert_allclose(prices.close["AAA"], CLOSE["AAA"] * 0.9)
    np.testing.assert_allclose(prices.volume["BBB"], VOLUME["BBB"])


def at_time(monkeypatch, sydney_time):
    moment = pd.Timestamp(sydney_time, tz="Australia/Sydney")
    monkeypatch.setattr(sessions, "time_now", moment.tz_convert)
    monkeypatch.setattr(panel, "sydney_today", moment.date)


MARCH = pd.Series([1.0, 2, 3, 4, 5], pd.bdate_range("2020-03-09", "2020-03-13"))


@pytest.mark.parametrize(
    ("symbol", "currency", "zone", "last_day", "open_at", "closed_at"),
    [
        ("NOW.AX", "AUD", "Australia/Sydney", 13, "13 16:05", "13 16:45"),
        ("NOW.NZ", "NZD", "Pacific/Auckland", 13, "13 14:30", "13 15:30"),
        ("NOW.L", "GBp", "Europe/London", 12, "13 03:20", "13 04:15"),
        ("NOW.DE", "EUR", "Europe/Berlin", 12, "13 03:20", "13 04:15"),
        ("NOW.TO", "CAD", "America/Toronto", 12, "13 06:50", "13 07:45"),
        ("NOW.ZZ", "XYZ", "Africa/Nairobi", 12, "13 00:30", "13 03:00"),
        ("^FTSE", "GBP", "Europe/London", 12, "13 03:20", "13 04:15"),
        ("GC=F", "USD", "America/New_York", 12, "13 07:45", "13 08:15"),
    ],
)
def test_a_bar_counts_once_its_own_market_has_closed(
    yahoo, monkeypatch, symbol, currency, zone, last_day, open_at, closed_at
):
    close = MARCH[: f"2020-03-{last_day}"]
    yahoo.charts[symbol] = chart(close, 0 * close + 9, currency=currency, zone=zone)
    for time, expected in ((open_at, close[:-1]), (closed_at, close)):
        at_time(monkeypatch, f"2020-03-{time}")
        assert list(load(symbol).dates) == list(expected.index)
    yahoo.requests.clear()
    load(symbol)
    assert not yahoo.requests


@pytest.mark.parametrize(
    ("time", "days", "rates"),
    [
        ("13 07:00", 4, {"2020-03-10": 0.63, "2020-03-11": 0.64}),
        ("13 08:30", 4, {"2020-03-11": 0.64, "2020-03-12": 0.649}),
        ("13 14:00", 5, {"2020-03-11": 0.64, "2020-03-12": 0.65}),
        ("15 09:00", 5, {"2020-03-12": 0.65, "2020-03-13": 0.659}),
    ],
)
def test_a_rate_is_dated_by_the_new_york_close_that_it_was_current_at(yahoo, monkeypatch, time, days, rates):
    """A past bar's close is its open. The last one's is the live rate, which is 0.009 higher."""
    opens = 0.6 + MARCH[:days] / 100
    reply = json.loads(
        chart(opens + 0.009 * (opens == opens.iloc[-1]), 0 * opens, currency="USD", zone="Europe/London")
    )
    reply["chart"]["result"][0]["indicators"]["quote"][0]["open"] = opens.tolist()
    yahoo.charts["AUDUSD=X"] = json.dumps(reply)
    at_time(monkeypatch, f"2020-03-{time}")
    for prices in (load("AUDUSD=X"), load("AUDUSD=X", offline=True)):
        found = prices.rates["AUD/USD"].tail(2)
        assert dict(zip(found.index.strftime("%F"), found, strict=True)) == pytest.approx(rates)


def test_a_foreign_benchmark_brings_its_rate(yahoo, cli):
    index, rate = make_market(400, 1, seed=2)[0]["AAA"], 0.7 * make_market(400, 1, seed=3)[0]["AAA"] ** 0.1
    yahoo.charts["^GSPC"] = chart(index, 0 * index, currency="USD", zone="America/New_York")
    yahoo.charts["AUDUSD=X"] = chart(rate, 0 * rate, currency="USD", zone="Europe/London")
    study = cvarport.compare(load(series=["^GSPC"]), benchmark="^GSPC", models="sample")
    expected = np.log(index / rate.shift(-1)).diff()
    np.testing.assert_allclose(study.forecast.series["^GSPC"].moves.iloc[1:-1], expected.iloc[1:-1], atol=1e-12)


def test_recorded_replies(yahoo, shared):
    for symbol, name in {"ALL.AX": "chart_ALL.AX", "NVDA": "chart_NVDA_split"}.items():
        yahoo.charts[symbol] = (shared / f"data/yahoo/yahoo_v8_{name}.json").read_text()
    recorded = json.loads(yahoo.charts["ALL.AX"])["chart"]["result"][0]
    close = load("ALL").close["ALL"]
    assert close.iloc[0] == recorded["indicators"]["adjclose"][0]["adjclose"][0]
    assert (close.index.day_of_week < 5).all()
    assert load("NASDAQ:NVDA").actions == ()
    for name, status in (("400_no_data_in_range", 400), ("404_delisted", 404)):
        yahoo.failures[f"X{status}.AX"] = [
            (status, (shared / f"data/yahoo/yahoo_v8_error_{name}.json").read_text())
        ] * 9
        with pytest.raises(cvarport.DataError, match=f"does not know X{status}"):
            load("AAA", f"X{status}")


def test_the_store_saves_requests(yahoo):
    first = load("AAA", "BBB")
    yahoo.requests.clear()
    pd.testing.assert_frame_equal(load("AAA", "BBB").close, first.close, check_freq=False)
    assert not yahoo.requests
    load()
    assert yahoo.symbols_asked() == {"CCC.AX"}
    load(refresh=True)
    assert yahoo.symbols_asked() == {"AAA.AX", "BBB.AX", "CCC.AX"}


def test_a_new_day_replaces_the_whole_history(yahoo, monkeypatch):
    load()
    days_pass(monkeypatch, 1)
    yahoo.charts["AAA.AX"] = chart(CLOSE["AAA"][100:], VOLUME["AAA"][100:], adjusted=CLOSE["AAA"][100:] * 0.95)
    prices = load()
    np.testing.assert_allclose(prices.close["AAA"].dropna(), CLOSE["AAA"][100:] * 0.95)
    assert "Yahoo now has 300 days of AAA, not 400" in prices.notes[0]
    assert len(list(cache_folder().glob("yahoo/symbol-AAA.AX-until-*.json"))) == 1


def test_offline_states_the_age_and_names_what_is_missing(yahoo, monkeypatch):
    load("AAA", "BBB")
    yahoo.requests.clear()
    days_pass(monkeypatch, 9)
    assert "9 days old" in load("AAA", "BBB", offline=True).notes[0]
    with pytest.raises(cvarport.DataError, match="No prices are stored for CCC"):
        load(offline=True)
    assert not yahoo.requests


def test_a_delisting_does_not_erase_the_stored_history(yahoo, monkeypatch):
    load()
    days_pass(monkeypatch, 1)
    del yahoo.charts["AAA.AX"]
    with pytest.raises(cvarport.DataError, match="download of AAA.AX failed.*--allow-missing.*--offline"):
        load()
    assert load(offline=True).close["AAA"].count() == len(CLOSE)


FAILURES = [
    (429, "Too Many Requests"),
    (500, "<html>oops</html>"),
    (503, error_reply("Service Unavailable", "Try later")),
    (500, json.dumps({"finance": {"error": "internal"}})),
]


@pytest.mark.parametrize("failure", FAILURES)
def test_a_passing_failure_is_retried(yahoo, failure):
    yahoo.failures["BBB.AX"] = [failure] * 4
    assert load().close["BBB"].count() == len(CLOSE)


@pytest.mark.parametrize("failure", FAILURES)
def test_a_lasting_failure_is_no_delisting_and_the_next_run_resumes(yahoo, failure):
    yahoo.failures["BBB.AX"] = [failure] * 100
    with pytest.raises(cvarport.DataError, match="download of BBB.AX failed"):
        load(allow_missing=True)
    assert len(yahoo.failures.pop("BBB.AX")) >= 100 - 4 * download.ATTEMPTS
    yahoo.requests.clear()
    assert load().close.notna().all().all()
    assert yahoo.symbols_asked() == {"BBB.AX", "CCC.AX"}


def test_no_network_points_to_the_alternatives(yahoo, cli, tmp_path):
    yahoo.shutdown()
    yahoo.server_close()
    result = cli("run", "--universe", "asx_mining")
    assert result.status == 2
    assert all(words in result.err for words in ("could not be reached", "--prices", "--universe demo"))
    assert not (tmp_path / "results").exists()


def test_a_typed_ticker_must_exist_unless_allowed(yahoo):
    with pytest.raises(cvarport.DataError, match="does not know ZZZ"):
        load("AAA", "ZZZ")
    assert load("AAA", "ZZZ", allow_missing=True).close["ZZZ"].isna().all()


@pytest.mark.parametrize("ticker", ["../x", "=1+1", "<b>", "A/B", "A?x=1"])
def test_odd_text_never_becomes_an_address_or_a_path(yahoo, ticker):
    with pytest.raises(cvarport.DataError, match="not a ticker"):
        load("AAA", ticker)
    assert not yahoo.requests


def serve_abroad(yahoo):
    """New York and Toronto quote their dollars, and London pence. Returns what a unit of each is worth in ours."""
    rng = np.random.default_rng(0)
    rates = pd.DataFrame(np.exp(np.cumsum(rng.normal(0, 0.004, CLOSE.shape), axis=0)) * [0.7, 1.3, 1.25], CLOSE.index)
    for symbol, currency, column in (("AUDUSD=X", "USD", 0), ("CAD=X", "CAD", 1), ("GBPUSD=X", "USD", 2)):
        yahoo.charts[symbol] = chart(rates[column], 0 * rates[column], currency=currency, zone="Europe/London")
    close, volume = make_market(400, 3, seed=1)
    for symbol, column, currency, zone in (
        ("FCX", "AAA", "USD", "America/New_York"),
        ("RIO.L", "BBB", "GBp", "Europe/London"),
        ("ABX.TO", "CCC", "CAD", "America/Toronto"),
    ):
        yahoo.charts[symbol] = chart(close[column], volume[column], currency=currency, zone=zone)
    usd, cad, gbp = rates.iloc[-1]
    return close.iloc[-1].set_axis(["FCX.US", "RIO.L", "ABX.TO"]) * [1 / usd, gbp / usd / 100, 1 / cad / usd], 1 / usd


def test_stocks_of_one_foreign_market_are_counted_in_its_currency(yahoo):
    serve_abroad(yahoo)
    assert (load("NYSE:FCX").currency, yahoo.symbols_asked()) == ("USD", {"FCX"})
    assert load("FCX.US", base_currency="AUD").currencies == {"FCX.US": "USD"}


def test_a_book_in_four_currencies_with_a_future_needs_no_files(yahoo, cli):
    in_dollars, usd = serve_abroad(yahoo)
    index = 700 * make_market(400, 1, seed=2)[0]["AAA"]
    yahoo.charts["^AXJO"] = chart(index, 0 * index)
    rows = [f"{ticker},50000" for ticker in ["AAA", *in_dollars.index]]
    Path("book.csv").write_text("\n".join(["ticker,shares", *rows, "APU4,-2", "USD cash,9000"]))
    assert cli("risk", "--holdings", "book.csv", "--models", "sample", "--out", "out").status == 0
    exposure = read_table("out", "positions").set_index("ticker")["exposure"]
    np.testing.assert_allclose(exposure[in_dollars.index], 50000 * in_dollars)
    assert exposure[["APU4", "USD CASH"]].tolist() == pytest.approx([-50 * index.iloc[-1], 9000 * usd])
    yahoo.charts.clear()
    assert cli("risk", "out/recipe.toml", "--out", "again", tables_only=True).status == 0
    assert table_bytes("again") == table_bytes("out")


def test_a_rate_that_yahoo_lacks_is_named(yahoo, cli):
    serve_abroad(yahoo)
    del yahoo.charts["CAD=X"]
    result = cli("run", "--tickers", "AAA", "BBB", "ABX.TO")
    assert (result.status, "ABX.TO is priced in CAD" in result.err) == (2, True)


def test_one_word_gives_a_miners_drivers(yahoo, cli):
    for seed, symbol in enumerate(["TIO=F", "GC=F", "HG=F", "AUDUSD=X"], 1):
        series = make_market(400, 1, seed=seed)[0]["AAA"]
        yahoo.charts[symbol] = chart(series, 0 * series, currency="USD", zone="America/New_York")
    assert cli("run", "--tickers", *CLOSE, "--drivers", "commodities", "--models", "sample", "--out", "out").status == 0
    assert list(read_table("out", "exposures")["driver"][:4]) == ["TIO=F", "GC=F", "HG=F", "AUDUSD=X"]


def test_a_damaged_store_is_refetched_and_a_newer_one_is_left_alone(yahoo):
    load()
    file = cache_folder() / "yahoo/symbol-AAA.AX.json"
    file.write_text(file.read_text()[:50])
    assert load().close["AAA"].count() == len(CLOSE)
    file.write_text('{"format": 99}')
    with pytest.raises(cvarport.DataError, match="newer cvarport"):
        load()


def test_readers_never_see_a_half_written_history(yahoo):
    load()
    history = store.load("AAA.AX")

    def save_and_load(_):
        store.save("AAA.AX", history)
        return len(store.load("AAA.AX").bars)

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(save_and_load, range(60))) == {len(CLOSE)}


def scaled(rows, factor):
    close = CLOSE["AAA"].copy()
    close.iloc[rows] *= factor
    return close


FAULTS = {
    "100 times for a day": ({"close": scaled([200], 100)}, "price_blanked"),
    "100 times for two days": ({"close": scaled([200, 201], 100)}, "price_blanked"),
    "100 times for a month": ({"close": scaled(slice(200, 220), 100)}, "return_dropped"),
    "negative adjusted close": ({"adjusted": scaled([200], -1)}, "price_blanked"),
    "dividends subtracted": ({"adjusted": CLOSE["AAA"] - CLOSE["AAA"].quantile(0.02)}, "adjusted"),
    "split twice": ({"close": scaled(slice(200), 1 / 2), "splits": {CLOSE.index[200]: (2, 1)}}, "adjusted"),
    "consolidation twice": ({"close": scaled(slice(200), 10), "splits": {CLOSE.index[200]: (1, 10)}}, "adjusted"),
    "split missed, days early": ({"close": scaled(slice(194), 2), "splits": {CLOSE.index[200]: (2, 1)}}, "adjusted"),
}


@pytest.mark.parametrize(("fault", "action"), FAULTS.values(), ids=FAULTS)
def test_faults_leave_no_false_return(yahoo, fault, action):
    yahoo.charts["AAA.AX"] = chart(**{"close": CLOSE["AAA"], "volume": VOLUME["AAA"]} | fault)
    returns = cvarport.clean_prices(load())
    true = np.log(CLOSE["AAA"][returns.price["AAA"].notna().to_numpy()]).diff()
    used = returns.log["AAA"].dropna()
    assert len(used) > 370
    np.testing.assert_allclose(used, true[used.index], atol=1e-9)
    assert action in dict(findings(returns, "AAA")).values()


@pytest.mark.parametrize("days", [1, 2, 3])
def test_a_wild_last_price_makes_the_stock_ineligible(yahoo, days):
    yahoo.charts["AAA.AX"] = chart(scaled(slice(-days, None), 100), VOLUME["AAA"])
    returns = cvarport.clean_prices(load())
    assert returns.tickers == ["BBB", "CCC"]
    assert (CLOSE.index[-days], "excluded") in findings(returns, "AAA")


def test_null_rows_and_a_missing_last_day_are_days_without_a_trade(yahoo):
    yahoo.charts["AAA.AX"] = chart(
        scaled([100, 101], np.nan)[:-1], VOLUME["AAA"].mask(scaled([100, 101], np.nan).isna())[:-1]
    )
    returns = cvarport.clean_prices(load())
    assert returns.log["AAA"].iloc[[100, 101, -1]].isna().all()
    assert returns.span["AAA"].iloc[102] == 3
    assert returns.log["AAA"].iloc[102] == pytest.approx(TRUE_RETURNS.iloc[100:103].sum())


def with_dividend(fall, recorded, applied, fall_day=200):
    """AAA pays `fall` of its price. Yahoo records one share of it on day 200, and adjusts for another."""
    close = CLOSE["AAA"] * np.where(np.arange(400) < fall_day, 1, 1 - fall)
    adjusted = close * np.where(np.arange(400) < 200, 1 - applied, 1)
    return chart(close, VOLUME["AAA"], adjusted, dividends={CLOSE.index[200]: recorded * close.iloc[199]})


DIVIDEND_FAULTS = {
    "hardly applied": (0.3, 0.3, 0.003),
    "not applied": (0.05, 0.05, 0.0),
    "applied a hundred times": (0.003, 0.003, 0.3),
    "applied twice": (0.1, 0.1, 0.19),
    "recorded a hundred times": (0.002, 0.2, 0.2),
    "recorded as a hundredth": (0.2, 0.002, 0.002),
    "never paid": (0.0, 0.15, 0.15),
    "paid three days later": (0.2, 0.2, 0.2, 203),
}


@pytest.mark.parametrize("fault", DIVIDEND_FAULTS.values(), ids=DIVIDEND_FAULTS)
def test_a_faulty_dividend_leaves_no_false_return_and_is_listed(yahoo, fault):
    yahoo.charts["AAA.AX"] = with_dividend(*fault)
    returns = cvarport.clean_prices(load())
    np.testing.assert_allclose(returns.log["AAA"], TRUE_RETURNS, atol=0.004)
    assert (CLOSE.index[200], "adjusted") in findings(returns, "AAA")


@pytest.mark.parametrize("size", [0.005, 0.04, 0.3])
def test_a_sound_dividend_is_left_alone(yahoo, size):
    yahoo.charts["AAA.AX"] = with_dividend(size, size, size)
    assert load().actions == ()


def test_yahoos_orders_are_at_the_close_in_the_main_unit_of_its_currency(yahoo):
    for ticker in ("AAA", "BBB"):
        yahoo.charts[f"{ticker}.L"] = chart(100 * CLOSE[ticker], VOLUME[ticker], 60 * CLOSE[ticker], currency="GBp")
    study = cvarport.compare(load("AAA.L", "BBB.L"), cash=1e5, models="c_vine")
    np.testing.assert_allclose(study.tables["trades"].sort_values("ticker")["price"], CLOSE.iloc[-1, :2])
    assert "GBP" in cvarport.summary(study)


def test_a_split_mended_on_one_side_only_leaves_no_collapse(yahoo):
    close = scaled(slice(200, None), 0.6)
    close.iloc[200] *= 0.1
    yahoo.charts["AAA.AX"] = chart(close, VOLUME["AAA"], splits={CLOSE.index[202]: (1, 10)})
    np.testing.assert_allclose(cvarport.clean_prices(load()).log["AAA"], np.log(scaled(slice(200, None), 0.6)).diff())


EMPTY = chart(CLOSE["AAA"][:0], VOLUME["AAA"][:0])
ONE_BAR = chart(CLOSE["AAA"][-1:], VOLUME["AAA"][-1:])
NOT_FOUND = (404, error_reply("Not Found", "No data found, symbol may be delisted"))


@pytest.mark.parametrize("reply", [(200, EMPTY), (200, ONE_BAR), NOT_FOUND], ids=["empty", "one bar", "404"])
def test_a_reply_with_too_little_is_retried_and_never_replaces_the_store(yahoo, monkeypatch, reply):
    load()
    first_day, file = panel.sydney_today(), store.file_of("AAA.AX")
    stored = file.read_bytes()
    days_pass(monkeypatch, 1)
    yahoo.failures["AAA.AX"] = [reply] * 100
    with pytest.raises(cvarport.DataError, match=f"download of AAA.AX failed.*on {first_day} are stored.*--offline"):
        load()
    assert file.read_bytes() == stored
    yahoo.failures["AAA.AX"] = [reply] * 2
    assert load().close["AAA"].count() == len(CLOSE)
    assert store.load("AAA.AX").fetched > first_day


def test_an_empty_reply_for_a_new_symbol_is_not_stored(yahoo):
    yahoo.failures["AAA.AX"] = [(200, EMPTY)] * 100
    with pytest.raises(cvarport.DataError, match="reply had no prices"):
        load()
    assert store.load("AAA.AX") is None


def test_a_delisted_member_does_not_hold_the_others_back_offline(yahoo, monkeypatch):
    close, volume = make_market(400, 3, end=panel.sydney_today() - dt.timedelta(days=1))
    yahoo.stock(close[:-40], volume[:-40])
    days_pass(monkeypatch, -50)
    load()
    days_pass(monkeypatch, 50)
    yahoo.stock(close, volume)
    del yahoo.charts["AAA.AX"]
    assert "Yahoo no longer has AAA" in load(allow_missing=True).notes[0]
    prices = load(offline=True)
    assert prices.close.count().tolist() == [360, 400, 400]
    returns = cvarport.clean_prices(prices)
    assert (returns.tickers, returns.dates[-1]) == (["BBB", "CCC"], close.index[-1])


def test_a_slow_first_reply_gets_more_than_the_time_to_connect_and_is_retried(yahoo, monkeypatch):
    assert sum(download.TIMEOUT) >= 60
    monkeypatch.setattr(download, "TIMEOUT", (0.2, 1.3))
    yahoo.delays["AAA.AX"] = [2, 0.5, 0.5]
    assert load().close["AAA"].count() == len(CLOSE)


def test_a_server_that_never_accepts_is_not_retried(yahoo, monkeypatch):
    with socket.create_server(("127.0.0.1", 0), backlog=0) as full, socket.create_connection(full.getsockname()):
        yahoo.server_address = full.getsockname()
        monkeypatch.setattr(download, "TIMEOUT", (0.1, 60))
        attempts, real_fetch = [], download._fetch
        monkeypatch.setattr(download, "_fetch", lambda *given: attempts.append(1) or real_fetch(*given))
        with pytest.raises(cvarport.DataError, match=r"could not be reached \(.*timed out"):
            load()
    assert len(attempts) == 1


def test_a_certificate_error_is_named(yahoo, monkeypatch):
    def request(*_, **__):
        raise CertificateVerifyError(
            "Failed to perform, curl: (60) SSL certificate problem: self-signed certificate", 60
        )

    monkeypatch.setattr(Session, "request", request)
    with pytest.raises(cvarport.DataError, match="SSL certificate problem: self-signed"):
        load()


def test_an_index_a_future_and_a_currency_download_without_volume(yahoo):
    for symbol, ticker in zip(("^AXJO", "GC=F", "AUDUSD=X"), CLOSE, strict=True):
        yahoo.charts[symbol] = chart(CLOSE[ticker], 0 * VOLUME[ticker], currency="AUD" if "^" in symbol else "USD")
    prices = load("^axjo", "GC=F", "AUDUSD=X")
    returns = cvarport.clean_prices(prices)
    assert returns.tickers == ["^AXJO", "GC=F"]
    np.testing.assert_allclose(returns.log, np.log(CLOSE.iloc[:, :2]).diff())
    np.testing.assert_allclose(prices.rate_of("USD")[CLOSE.index], 1 / CLOSE.iloc[:, 2])


def test_a_yahoo_studys_folder_keeps_its_prices(yahoo, cli):
    assert cli("run", "--tickers", *CLOSE, "--models", "c_vine", "--out", "out").status == 0
    refused = cli("run", "--tickers", "AAA", "BBB", "--models", "c_vine", "--out", "out")
    assert (refused.status, "may be the only copy of those prices" in refused.err) == (2, True)
    assert cli("run", "--tickers", *CLOSE, "--models", "sample", "--out", "out").status == 0


def test_risk_needs_only_holdings_and_fetches_its_driver(yahoo, cli, tmp_path):
    yahoo.charts["GC=F"] = chart(make_market(400, 1, seed=5)[0]["AAA"], 0 * VOLUME["AAA"], currency="USD")
    (tmp_path / "held.csv").write_text("ticker,shares,value\nAAA,1000,\nBBB,2000,\nGONE,50,900\n")
    result = cli("risk", "--holdings", "held.csv", "--drivers", "GC=F", "--shock", "GC=F=-5%", "--out", "out")
    assert result.status == 0, result.err
    assert read_table("out", "risk")["value"][0] == pytest.approx(CLOSE.iloc[-1, :2] @ [1000, 2000] + 900)
    assert list(read_table("out", "positions")["ticker"]) == ["AAA", "BBB", "GONE"]
    assert list(read_table("out", "stress_shock")["ticker"]) == ["GC=F"]
    assert cli("risk", "out/recipe.toml", "--out", "again", tables_only=True).status == 0
    assert table_bytes("again") == table_bytes("out")


def test_only_the_new_code_of_a_renamed_stock_is_fetched(yahoo, tmp_path):
    (tmp_path / "actions.csv").write_text("ticker,date,ratio\nOLD,2024-01-02,renamed AAA\n")
    assert load("OLD", "BBB", actions=tmp_path / "actions.csv").tickers == ["AAA", "BBB"]
    assert store.load("OLD.AX") is None
