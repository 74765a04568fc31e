"""What the first pages say agrees with the tables, whatever the mandate."""

import re
from dataclasses import replace

import numpy as np
import pytest
from support import make_market

import cvarport

CLOSE = make_market(450, 10)[0]
GROUPS = {ticker: ("Gold", "Coal", "Tin")[number % 3] for number, ticker in enumerate(CLOSE)}


def words_of(study):
    return " ".join(cvarport.summary(study).split())


def numbers(pattern, text):
    found = re.search(pattern.replace("#", r"(-?[\d,.]*\d)"), text)
    assert found, f"{pattern} is not in {text}"
    return [float(one.replace(",", "")) for one in found.groups()]


def random_study(seed):
    rng = np.random.default_rng(seed)
    cap = float(rng.choice([0.12, 0.15, 0.2, 1.0]))
    own = {ticker: float(rng.choice([0.08, 0.25, 0.3])) for ticker in rng.choice(CLOSE.columns, rng.integers(3), False)}
    options = {
        "max_risk_share": cap,
        "stock_risk_shares": {ticker: (None, most) for ticker, most in own.items()},
        "max_weight": float(rng.choice([0.18, 1.0])),
        "holdings": (rng.uniform(0, 1e6, 10) / CLOSE.iloc[-1]).astype(int) if seed % 2 else None,
    }
    study = cvarport.compare(CLOSE, groups=GROUPS, models=["sample", "c_vine"], **options)
    return study, cap, own


@pytest.mark.parametrize("seed", range(12))
def test_the_sentences_agree_with_the_tables(seed):
    study, cap, own = random_study(seed)
    text = words_of(study)
    rows = study.tables["weights"].query("model == 'sample' and portfolio == 'min_cvar'").set_index("ticker")
    shares = rows["yardstick_risk_share" if study.rebalance else "risk_share"]
    caps = np.array([own.get(ticker, cap) for ticker in shares.index])

    (most,) = numbers("carries more than #% of the risk", text)
    assert most == pytest.approx(100 * shares.drop(list(own)).max(), abs=0.051)
    assert most <= 100 * cap + 0.05
    assert (f"cap is {100 * cap:g}%" in text) == (cap < 1)
    for ticker, limit in own.items():
        assert numbers(f"{ticker} carries #% against #%", text) == pytest.approx(
            [100 * shares[ticker], 100 * limit], abs=0.051
        )
    at_cap = int(np.sum(np.isclose(shares, caps, atol=1e-5)))
    said = re.search(r"(One|\d+) stocks? (is|are) at (its|their) cap", text)
    assert (int(said[1].replace("One", "1")) if said else 0) == at_cap
    assert numbers("holds # of the # eligible", text) == [(rows["weight"] > 0).sum(), 10]

    chart = cvarport.charts(study)["weights"]
    drawn = chart.layout.shapes[0].y0 if chart.layout.shapes else chart.data[2].y if len(chart.data) > 2 else 1.0
    limits = np.nan_to_num(np.array(drawn, dtype=float), nan=1.0) * np.ones(len(chart.data[1].x))
    np.testing.assert_allclose(limits, [own.get(ticker, cap) for ticker in chart.data[1].x])

    cvars = 100 * study.tables["comparison"].query("portfolio == 'min_cvar'")["cvar"]
    if f"{cvars.min():.2f}" == f"{cvars.max():.2f}":
        assert numbers("models agree on a CVaR of #%", text) == pytest.approx([cvars.min()], abs=0.0051)
    else:
        assert numbers("between #% and #%", text) == pytest.approx([cvars.min(), cvars.max()], abs=0.0051)
    if study.rebalance:
        check_orders(study, text)


def check_orders(study, text):
    stages = study.tables["trade_summary"].set_index("stage")
    amounts = (stages["cvar"] * stages["value"])[["now", "after"]]
    assert numbers(r"CVaR is \$# \S+ now, and \$# \S+ after", text) == pytest.approx(list(amounts), abs=0.51)
    orders = study.tables["trades"].query("shares_traded != 0")
    traded = orders["value_traded"]
    expected = [len(orders), -traded[traded < 0].sum(), traded[traded > 0].sum(), orders["cost"].sum()]
    assert numbers(r"Place # orders, to sell \$# and buy \$#, costing \$#", text) == pytest.approx(expected, abs=0.51)
    is_breached = study.tables["limits"].query("portfolio == 'current'")["breached"].any()
    assert ("held now is outside its limits" in text) == is_breached


def test_models_with_one_answer_are_said_to_agree():
    study = cvarport.compare(CLOSE, models=["sample", "glasso"], max_weight=0.1, max_risk_share=1)
    assert re.search(r"The 2 models agree on a CVaR of [\d.]+%, and their portfolios are the same", words_of(study))


def test_the_past_year_is_that_of_the_history():
    study = cvarport.assess(
        CLOSE, holdings=dict.fromkeys(CLOSE, 100), benchmark={CLOSE.columns[0]: 1.0}, models="sample"
    )
    history = study.tables["risk_history"].set_index("date")["next_cvar"]
    year = history[history.index >= history.index[-1].replace(year=history.index[-1].year - 1)]
    now, benchmark = study.tables["standing"].to_dict("records")
    figures = [now[name] for name in ("next_cvar", "month_ago", "year_median", "year_high")]
    assert figures == pytest.approx([history.iloc[-1], history.iloc[-22], year.median(), year.max()])
    assert benchmark["cvar"] == pytest.approx(study.yardstick.cvar(np.eye(10)[0]))


def test_a_group_has_one_colour_in_every_picture():
    prices = replace(cvarport.Prices.from_frames(CLOSE), groups=GROUPS)
    backwards = replace(cvarport.Prices.from_frames(CLOSE.iloc[:, ::-1]), groups=GROUPS)
    pictures = [
        cvarport.charts(cvarport.compare(prices, models=["c_vine", "glasso"]))["graphs"],
        cvarport.charts(cvarport.network(backwards))["network"],
    ]
    looks = {(one.name, one.marker.color, one.marker.symbol) for chart in pictures for one in chart.data if one.text}
    assert len(looks) == len({colour for _, colour, _ in looks}) == 3


def test_a_breach_that_no_order_can_mend_is_still_reported():
    close = CLOSE.copy()
    close.iloc[:-60, 0] = np.nan
    new = close.columns[0]
    holdings = (1e5 / close.iloc[-1]).astype(int)
    holdings[new] *= 3
    study = cvarport.compare(close, holdings=holdings, max_weight=0.2, max_risk_share=0.2, models="sample")
    share = study.yardstick.risk_shares(study.portfolio.weights)[new]
    rows = study.tables["limits"].query("portfolio == 'min_cvar' and breached")
    assert set(rows["subject"]) == {new}
    assert sorted(rows["level"]) == pytest.approx([0.25, share], abs=1e-4)
    text = words_of(study)
    assert "meets every limit" not in text
    assert numbers("cannot be traded carry #% of the risk", text) == pytest.approx([100 * share], abs=0.051)


def test_the_hardest_order_is_named_first_and_no_true_breach_is_put_down_to_rounding():
    close, volume = make_market(450, 16)
    volume = volume * np.geomspace(1, 0.01, 16)
    study = cvarport.compare(close, volume, cash=1e9, max_risk_share=0.05, nearest_feasible=True, models="sample")
    hardest = study.tables["trades"].set_index("ticker")["share_of_turnover"].idxmax()
    assert f"spread them out: {hardest} " in words_of(study)
    assert "In whole shares" not in words_of(study)


def test_the_gap_in_return_is_said_with_its_direction():
    directions = set()
    for seed in range(4):
        study = cvarport.backtest(make_market(600, 4, seed=seed)[0], models="sample", window=300, rebalance=300, jobs=1)
        returns = study.tables["backtest"].groupby("portfolio")["annual_return"].first()
        gap = study.tables["backtest"].set_index("portfolio").loc["min_cvar", "return_gap"]
        direction = "more" if returns["min_cvar"] > returns["equal_weight"] else "less"
        assert f"returned {100 * abs(gap):.1f} points a year {direction}" in " ".join(cvarport.summary(study).split())
        directions.add(direction)
    assert directions == {"more", "less"}
