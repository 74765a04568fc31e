"""Look for speed cliffs: each option's CPU time, over that of its command without it, on random real stocks.

    python benchmarks/options.py PANEL STOCKS SEED [WORD ...]

Only the options with one of the words are run. Imports are left out, so these multiples are above a whole process's.
With the word ``memory``, each plain command runs as a process instead, on that many stocks and on ten times as many.
"""

import contextlib
import io
import shlex
import shutil
import sys
import time

from measure import process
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
# Each binds on a book of $200 million.
PAIRS = [
    *("--min-order 1000000 --max-weight {loose}", "--max-holdings {half} --max-turnover 20%"),
    *("--max-holdings {half} --min-order 500000", "--min-position {equal} --max-order-adv 0.2"),
    *(
        "--max-cvar 1% --max-turnover 10%",
        "--max-cvar 1% --hedge IXJO --futures IXJO=IXJO:25",
        "--max-cvar 3% --horizon 21",
    ),
    *("--max-short 3% --max-gross 130%", "--max-short 3% --max-holdings {half}", "--risk scenario --max-turnover 10%"),
    *("--cure --max-risk-share {loose} --max-cvar 1.5%", "--cash -20000000 --max-turnover 0"),
    *("--benchmark IXJO --max-tracking-error 8% --horizon 10", "--view {first}=20% --min-return 8%"),
]
OPTIONS = {
    f"run {HELD}": [
        *PAIRS,
        "--holdings {folder}/options.csv",
        "--holdings {folder}/options.csv --max-cvar 1% --horizon 10",
    ],
    "history --holdings {folder}/dated.csv --end {last}": [
        *("--transactions {folder}/trades.csv", "--horizon 21", "--benchmark IXJO --max-weight {loose}"),
    ],
    "run": [
        *MODELLING,
        *LIMITS,
        *STRESSES,
        "--frontier",
        "--resamples 1000",
        *(f"{HELD} {option}" for option in ORDERS),
    ],
    f"risk {HELD}": [
        *MODELLING,
        *STRESSES,
        "--what-if {first}=+2%",
        "--since {folder}/plain",
        "--holdings {folder}/options.csv",
        "--holdings {folder}/options.csv --horizon 21",
    ],
    "backtest --rebalance 250": [*MODELLING, *LIMITS, "--max-turnover 10%", "--window expanding"],
    "network": ["--penalty cv", "--method glasso", "--method backward", "--other-methods ridge backward"],
    "screen --top {half}": ["--rank-by turnover"],
}


def files_in(folder, out):
    names = {"prices": "close.csv", "volumes": "volume.csv", "universe": "universe.csv", "out": out}
    return [f"--{option}={folder / name}" for option, name in names.items()]


def seconds_and_status(words, folder, out):
    jobs = ["--jobs=1"] * (words[0] not in ("screen", "network"))
    shutil.rmtree(folder / out, ignore_errors=True)
    start = time.process_time()
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as errors:
        status = main([*words, *files_in(folder, out), *jobs])
    return time.process_time() - start, errors.getvalue().splitlines()[-1][:70] if status in (1, 2, 3) else ""


def values_for(panel, size, seed):
    """What stands for each name in braces."""
    folder, tickers = save_subset(panel, size, seed)
    size = len(tickers)
    multiples = {"equal": 1, "tight": 1.08, "loose": 2, "slight": 0.3, "impossible": 0.9}
    values = {"folder": folder, "first": tickers[0], "half": size // 2, "year": (ENDS[panel] or "2023")[:4]}
    values |= {name: round(multiple / size, 5) for name, multiple in multiples.items()}
    return values | {"size": size, "last": (folder / "close.csv").read_text().splitlines()[-1][:10]}


def memory(panel, size, seed):
    usual, large = (values_for(panel, stocks, seed) for stocks in (size, 10 * size))
    for number, command in enumerate(OPTIONS):
        runs = [
            process("-m", "cvarport", *shlex.split(command.format(**one)), *files_in(one["folder"], f"out{number}"))
            for one in (usual, large)
        ]
        print(f"{command}: {runs[0]} for {usual['size']} stocks, and {runs[1]} for {large['size']}", flush=True)


def sweep(panel, size, seed, wanted):
    values = values_for(panel, size, seed)
    folder, size = values["folder"], values["size"]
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
    if sys.argv[4:] == ["memory"]:
        memory(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
    else:
        sweep(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4:])
