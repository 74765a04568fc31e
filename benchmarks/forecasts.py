"""The manual's out-of-sample tables: CVARPORT_SHARED=FOLDER python benchmarks/forecasts.py [MODEL ...]"""

import sys

import pandas as pd
from measure import SHARED

import cvarport

HEADLINE = "t_copula_margins"
PANELS = {
    "`resources`, top 20": ("resources", 20),
    "`resources`, top 60": ("resources", 60),
    "`miners60`": ("miners60", None),
    "`liquid19`": ("liquid19", None),
}


def prices_of(name):
    volumes = SHARED / f"data/{name}_volume.csv.gz"
    return cvarport.read_prices(SHARED / f"data/{name}_close.csv.gz", volumes if volumes.exists() else None)


def figures(prices, top, models):
    def run(**settings):
        tables = cvarport.backtest(prices, top=top, **{"models": HEADLINE} | settings).tables
        rows = tables["backtest"].query("portfolio == 'min_cvar' or model == 'baseline'")
        return tables, rows.set_index(rows["model"].where(rows["model"] != "baseline", rows["portfolio"]))

    tables, rows = run(models=models)
    ours, equal = rows.loc[HEADLINE], rows.loc["equal_weight"]
    static_tables, static = run(forecast="static")
    static = static.loc[HEADLINE]
    rare = run(confidence=0.99)[1].loc[HEADLINE]
    scores, static_scores = (
        found["forecast_scores"].query("portfolio == 'min_cvar'").set_index("forecaster")
        for found in (tables, static_tables)
    )
    pairs = tables["cvar_differences"].query("distinguishable and portfolio_a == portfolio_b == 'min_cvar'")
    return {
        **{f"Realised CVaR, `{name}`": f"{cvar:.3%}" for name, cvar in rows["realised_cvar"].items()},
        "Pairs of models told apart": str(len(pairs)),
        "Return a year, and equal weights'": f"{ours.annual_return:.1%}, {equal.annual_return:.1%}",
        "Interval for that gap, points": f"{100 * ours.return_gap_lower:+.1f} to {100 * ours.return_gap_upper:+.1f}",
        "Sharpe ratio, and equal weights'": f"{ours.sharpe:.2f}, {equal.sharpe:.2f}",
        "Worst drawdown, and equal weights'": f"{ours.max_drawdown:.0%}, {equal.max_drawdown:.0%}",
        "Realised CVaR against the static method": f"{ours.realised_cvar / static.realised_cvar - 1:+.1%}",
        "Turnover against the static method": f"{ours.turnover / static.turnover - 1:+.1%}",
        "Score less arch's": "{against_arch:+.3f} ({lower:+.3f} to {upper:+.3f})".format(**scores.loc["cvarport"]),
        "The same, static method": f"{static_scores.loc['cvarport', 'against_arch']:+.3f}",
        "The same, historical simulation": f"{scores.loc['historical_simulation', 'against_arch']:+.3f}",
        "Breach rate": f"{ours.breach_rate:.2%}",
        "Tail loss ratio": f"{ours.tail_loss_ratio:.3f}",
        "Breach rate in the five days after one, over the usual": f"{ours.breach_rate_after / ours.breach_rate:.2f}",
        "The same, static": f"{static.breach_rate_after / static.breach_rate:.2f}",
        "Breach rate at 99%": f"{rare.breach_rate:.2%}",
    }


if __name__ == "__main__":
    chosen = sys.argv[1:] or cvarport.DependenceSettings().models
    table = pd.DataFrame({title: figures(prices_of(name), top, chosen) for title, (name, top) in PANELS.items()})
    print("| | " + " | ".join(table) + " |\n" + "|---" * (len(PANELS) + 1) + "|")
    print("\n".join(f"| {name} | {' | '.join(row)} |" for name, row in table.iterrows()))
