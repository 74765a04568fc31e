"""Pictures of the filters: one stock in detail, and checks of them all."""

import numpy as np
import pandas as pd

from cvarport.margins.model import Margins
from cvarport.reports.html.figures import DASHES, MOST_LABELS, Chart, axis, level, line, names_axis, values
from cvarport.reports.titles import FAMILY_TITLES

# The conventional level at which a test of the residuals counts as failed.
SIGNIFICANCE = 0.05


def make_charts(margins: Margins, table: pd.DataFrame, ticker: str) -> dict[str, Chart]:
    """The charts of one stock, and of every stock's volatility and checks. `table` is the ``margins`` table."""
    return {
        "stock": _stock(margins, ticker),
        "fits": _fits(margins, ticker),
        "volatility": _volatility(margins),
        "residuals": _checks(table),
    }


def _stock(margins: Margins, ticker: str) -> Chart:
    price, returns = margins.returns.price[ticker].dropna(), margins.returns.daily[ticker]
    band = 2 * np.sqrt(margins.variance_path[:-1, margins.tickers.index(ticker)])[returns.notna()]
    returns = returns.dropna()
    traces = [
        line(price.index, price, "Price"),
        line(returns.index, returns, "Daily log return", line={"color": "#999999", "width": 0.6}, yaxis="y2"),
        line(returns.index, band, "Twice the forecast volatility", 1, yaxis="y2"),
        line(returns.index, -band, "", 1, yaxis="y2", showlegend=False),
    ]
    layout = {
        "height": 460,
        "xaxis": {"anchor": "y2"},
        "yaxis": axis("Price, as read", domain=[0.55, 1]),
        "yaxis2": axis("Return", ".0%", domain=[0, 0.48]),
    }
    reading = f"{np.mean(returns.abs() > band):.0%} of returns fall outside the band; about 5% should."
    return Chart(f"{ticker}: price and returns", reading, traces, layout)


def _fits(margins: Margins, ticker: str) -> Chart:
    fits, residuals, grid = margins.distributions[ticker], margins.residuals_of(ticker), np.linspace(-5, 5, 201)
    counts, edges = np.histogram(residuals, 50, (-5, 5))
    density = values(counts / residuals.size / (edges[1] - edges[0]))
    traces = [
        {
            "type": "bar",
            "name": "Residuals",
            "x": values((edges[1:] + edges[:-1]) / 2),
            "y": density,
            "marker": {"color": "#DDDDDD"},
        }
    ]
    for number, fit in enumerate(fits):
        width = 3 if number == 0 else 1.2
        look = {"width": width, "dash": DASHES[number % len(DASHES)]}
        name = f"{FAMILY_TITLES[fit.family]}: AIC {fit.aic:,.0f}, BIC {fit.bic:,.0f}"
        traces.append(line(grid, fit.pdf(grid), name, number, line=look))
    layout = {
        "height": 400,
        "bargap": 0,
        "legend": {"x": 1.01, "y": 1},
        "xaxis": axis("Standardised residual"),
        "yaxis": axis("Density"),
    }
    lead = fits[1].bic - fits[0].bic
    best, second = (FAMILY_TITLES[fit.family] for fit in fits[:2])
    reading = f"{best} fits best, {lead:.1f} BIC points ahead of {second}; under 2 is no real lead."
    return Chart(f"{ticker}: the ten fitted densities", reading, traces, layout)


def _volatility(margins: Margins) -> Chart:
    table = pd.DataFrame({"Forecast for the next day": margins.volatility, "Whole period": margins.returns.daily.std()})
    table = table.sort_values(table.columns[0])
    size = 9 if len(table) <= MOST_LABELS else 4
    traces = [
        line(
            table.index, table[name], name, n, mode="markers", marker={"size": size, "symbol": ("circle", "diamond")[n]}
        )
        for n, name in enumerate(table)
    ]
    calmer = (table.iloc[:, 0] < table.iloc[:, 1]).sum()
    reading = f"{calmer} of {len(table)} stocks are forecast to be calmer than they were over the whole period."
    return Chart(
        "Volatility",
        reading,
        traces,
        {"xaxis": names_axis(len(table)), "yaxis": axis("Daily volatility", ".1%", rangemode="tozero")},
    )


def _checks(table: pd.DataFrame) -> Chart:
    tests = {"ljung_box_p": "Autocorrelation (Ljung-Box)", "arch_lm_p": "Volatility clustering (ARCH-LM)"}
    traces = [
        line(
            table["ticker"],
            table[column].clip(lower=1e-4),
            name,
            n,
            mode="markers",
            marker={"size": 7, "symbol": ("circle", "diamond")[n]},
        )
        for n, (column, name) in enumerate(tests.items())
    ]
    failed = (table[list(tests)] < SIGNIFICANCE).any(axis=1).sum()
    reading = (
        f"{failed} of {len(table)} stocks keep a pattern (below the line). Blend volatility leaves some clustering."
    )
    layout = {
        "xaxis": names_axis(len(table)),
        "yaxis": axis("p-value (at least 0.0001)", "~g", type="log", dtick=1),
        "shapes": [level(SIGNIFICANCE, "5% level")],
    }
    return Chart("Residual checks", reading, traces, layout)
