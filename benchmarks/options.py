"""Look for speed cliffs: each option's CPU time, over that of its command without it, on random real stocks.

    python benchmarks/options.py PANEL STOCKS SEED [WORD ...]

Only the options with one of the words are run. Imports are left out, so these multiples are above a whole process's.
"""

import contextlib
import io
import shlex
import shutil
import sys
import time

from subsets import ENDS, save_subset

from cvarport.cli.main import main

HELD = "--holdings {folder}/holdings.csv"
RETURNS = "--expected-returns {folder}/returns.csv"
MODELLING = [
    *("--forecast static", "--volatility garch", "--mean arma", "--transform t", "--keep-thin", "--trust-moves"),
    *("--risk gaussian", "--risk student-t", "--risk scenario", "--confidence 0.99", "--horizon 21"),
    *("--horizon 10 --risk scenario", "--penalty cv", "--lasso plain", "--top {half}", "--benchmark IXJO"),
    *(f"--models {model}" for model in ("filtered_historical", "desparsified", "sample ledoit_wolf", "r_vine")),
]
LIMITS = [
    *("--max-risk-share 1", "--max-risk-share {tight}", "--max-risk-share {impossible} --nearest-feasible"),
    *("--max-weight {loose}", "--min-risk-share {slight}", "--max-holdings {half}", "--min-position {equal}"),
    *("--group-weights *=0.27", "--group-risk-shares *=0.27", "--max-cvar 1%", f"{RETURNS} --min-return 9%"),
    *(f"{RETURNS} --max-cvar 2%", "--benchmark IXJO --max-tracking-error 30%"),
]
STRESSES = [
    "--drivers IGOLD --shock IGOLD=-10%",
    "--joint-shock {first}=-10% 'Group 1=-5%'",
    "--replay {year}-02-01:{year}-06-30",
]
ORDERS = ["", "--max-turnover 30%", "--max-turnover 1% --max-risk-share {tight}", "--cost-weight 1", "--min-order 5000"]
OPTIONS = {
    "run": [*MODELLING, *LIMITS, *STRESSES, "--frontier", *(f"{HELD} {option}" for option in ORDERS)],
    f"risk {HELD}": [*MODELLING, *STRESSES, "--what-if {first}=+2%", "--since {folder}/plain"],
    "backtest --rebalance 250": [*MODELLING, *LIMITS, "--max-turnover 10%", "--window expanding"],
    "network": ["--penalty cv", "--method glasso", "--method backward", "--other-methods ridge backward"],
    "screen --top {half}": ["--rank-by turnover"],
}


def seconds_and_status(words, folder, out):
    files = [f"--{name}={folder}/{file}.csv" for name, file in (("prices", "close"), ("volumes", "volume"))]
    jobs = ["--jobs=1"] * (words[0] not in ("screen", "network"))
    shutil.rmtree(folder / out, ignore_errors=True)
    start = time.process_time()
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as errors:
        status = main([*words, *files, *jobs, f"--universe={folder}/universe.csv", f"--out={folder / out}"])
    return time.process_time() - start, errors.getvalue().splitlines()[-1][:70] if status in (1, 2, 3) else ""


def sweep(panel, size, seed, wanted):
    folder, tickers = save_subset(panel, size, seed)
    size = len(tickers)
    multiples = {"equal": 1, "tight": 1.08, "loose": 2, "slight": 0.3, "impossible": 0.9}
    values = {"folder": folder, "first": tickers[0], "half": size // 2, "year": (ENDS[panel] or "2023")[:4]}
    values |= {name: round(multiple / size, 5) for name, multiple in multiples.items()}
    for command, options in OPTIONS.items():
        chosen = [one for one in options if not wanted or any(word in f"{command} {one}" for word in wanted)]
        if not chosen:
            continue
        words = shlex.split(command.format(**values))
        plain = min(seconds_and_status(words, folder, "plain")[0] for _ in range(2))
        print(f"{words[0]}, {size} stocks of {panel}: {plain:.2f} s", flush=True)
        for option in chosen:
            seconds, failure = seconds_and_status(words + shlex.split(option.format(**values)), folder, "option")
            print(f"  {seconds / plain:5.1f}×  {option.format(**values | {'folder': '.'})}  {failure}", flush=True)


if __name__ == "__main__":
    sweep(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4:])
