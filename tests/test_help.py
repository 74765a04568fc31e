"""The help against what the commands do."""

import io
import re
import shlex
import subprocess
import sys
import tomllib
from functools import cache

import pandas as pd
import pytest
from support import make_market

import cvarport
from cvarport.cli.arguments import parse_arguments
from cvarport.cli.commands import options_of, run_and_save
from cvarport.cli.help import command_help
from cvarport.market.settings import SourceSettings
from cvarport.reports.registry import COMMANDS
from cvarport.settings import flag

DATA = "--prices prices.csv --volumes volumes.csv --universe universe.csv"
# What a command needs, and what makes it quick.
BASE = {
    "run": "--models sample",
    "risk": "--models sample --holdings book.csv",
    "history": "--holdings dated.csv",
    "backtest": "--models sample --window 340 --rebalance 60",
    "network": "--other-methods glasso",
    "screen": "",
}
# A value for each option, and then any other flags without which it could change nothing.
TRIALS = {
    "--start": "2022-12-01",
    "--end": "2024-06-21",
    "--keep-thin": "",
    "--min-returns": "300",
    "--trust-moves": "",
    "--volatility": "garch",
    "--mean": "arma",
    "--transform": "t --models glasso",
    "--min-nu": "30",
    "--forecast": "static",
    "--half-life": "20",
    "--penalty": "0.3 --models glasso --lasso plain",
    "--level": "1e-9 --models desparsified --lasso plain",
    "--correction": "bh --models desparsified --lasso plain --level 0.1",
    "--models": "ledoit_wolf",
    "--lasso": "plain --models glasso",
    "--risk": "gaussian",
    "--confidence": "0.9",
    "--horizon": "5",
    "--scenarios": "1500 --risk scenario --scenarios 1000 --max-risk-share 1",
    "--search": "evolution",
    "--max-risk-share": "0.25",
    "--nearest-feasible": "--max-risk-share 0.1",
    "--max-weight": "0.22",
    "--min-weight": "0.15",
    "--min-risk-share": "0.16",
    "--max-holdings": "3",
    "--min-position": "0.2",
    "--stock-weights": "AAA=:15%",
    "--stock-risk-shares": "AAA=:15%",
    "--group-weights": "Gold=:30%",
    "--group-risk-shares": "Gold=:30%",
    "--max-turnover": "0.001 --cash 1000 --holdings book.csv --max-risk-share 1",
    "--cost-bps": "50 --holdings book.csv",
    "--impact": "2 --holdings book.csv",
    "--cost-weight": "1 --holdings book.csv",
    "--max-adv": "0.1 --portfolio-value 1500000",
    "--portfolio-value": "1500000 --max-adv 0.1 --portfolio-value 1000 --holdings weights.csv",
    "--min-return": "0.09 --expected-returns returns.csv",
    "--expected-returns": "other_returns.csv --expected-returns returns.csv --min-return 0.07",
    "--benchmark": "weights.csv",
    "--max-cvar": "0.01",
    "--max-tracking-error": "0.02 --benchmark weights.csv --max-risk-share 1",
    "--max-active-weight": "0.03 --benchmark weights.csv --max-risk-share 1",
    "--max-short": "0.2 --holdings short.csv --cash 100000 --max-risk-share 1",
    "--max-gross": "1.01 --max-short 0.5 --holdings short.csv --cash 100000 --max-risk-share 1 --cost-weight 20",
    "--borrow-bps": "9000 --max-short 0.5 --holdings short.csv --cash 100000 --max-risk-share 1 --cost-weight 20",
    "--options": "FUT=FFF:put:10:2024-12-19 --holdings future.csv",
    "--futures": "FUT=FFF:20 --holdings future.csv",
    "--hedge": "FFF",
    "--driver-betas": "FFF=:0.9",
    "--view": "AAA=20% --holdings book.csv",
    "--view-confidence": "0.9 --view AAA=20% --holdings book.csv",
    "--strategies": "hrp",
    "--seed": "1 --risk scenario --scenarios 1000 --max-risk-share 1",
    "--top": "3",
    "--headline": "ledoit_wolf --models ledoit_wolf",
    "--holdings": "other_book.csv",
    "--cash": "50000",
    "--drivers": "FFF",
    "--shock": "BBB=-5%",
    "--joint-shock": "AAA=-5% BBB=-5%",
    "--replay": "2023-06-01:2023-07-01",
    "--since": "earlier",
    "--portfolio": "min_concentration",
    "--cash-rate": "0.05 --max-cvar 0.01 --expected-returns returns.csv",
    "--frontier": "",
    "--resamples": "20",
    "--trade-model": "ledoit_wolf --models ledoit_wolf --cash 50000",
    "--min-brokerage": "30 --cash 50000",
    "--min-order": "9000 --holdings book.csv",
    "--max-order-adv": "0.001 --holdings book.csv --max-risk-share 1",
    "--cash-buffer": "2%",
    "--headroom": "0.3 --max-weight 0.3 --max-risk-share 1 --holdings book.csv",
    "--cure": "--holdings book.csv --max-weight 0.3",
    "--buy-only": "--holdings book.csv --cash 5000",
    "--no-trade": "BBB --holdings book.csv",
    "--allow-unmeasured": "--holdings unpriced.csv --max-weight 0.9",
    "--account": "Two --holdings accounts.csv --account One",
    "--what-if": "AAA=+2%",
    "--window": "330",
    "--warm-up": "330 --window expanding --warm-up 340",
    "--rebalance": "50",
    "--review": "10 --max-cvar 0.01",
    "--method": "ridge",
    "--other-methods": "forward",
    "--rank-by": "turnover",
    "--min-turnover": "4000000",
    "--autocorrelation-level": "0.5",
}
# Where a study runs changes no table, and tests/market shows what it takes for the others to count.
NOT_TRIED = {"--out", "--full", "--jobs", "--scheduler", "--holdings-date", *map(flag, SourceSettings.model_fields)}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Five sound stocks, one with a short history, one pinned at a bid, and one that seldom trades."""
    folder = tmp_path_factory.mktemp("inputs")
    close, volume = make_market(days=420, stocks=8)
    close.iloc[:140, 5] = None
    close.iloc[300:, 6] = 1.4 * close.iloc[299, 6] * (close.iloc[300:, 6] / close.iloc[300, 6]) ** 0.02
    volume.iloc[300, 6] *= 30
    close["HHH"] = close["HHH"].iloc[::3].reindex(close.index).ffill()
    close.to_csv(folder / "prices.csv")
    volume.to_csv(folder / "volumes.csv")
    for name, (column, figures) in {
        "universe": ("group", ["Gold"] * 2 + ["Iron"] * 6),
        "book": ("shares", [1000, 3000, 2000, 1000, 1000]),
        "other_book": ("shares", [1000, 1000]),
        "short": ("shares", [1000, 3000, 2000, 1000, -1000]),
        "weights": ("weight", [0.2] * 5),
        "returns": ("expected_return", [0.02, 0.04, 0.08, 0.12, 0.14, 0.1, 0.1, 0.1]),
        "other_returns": ("expected_return", [0.01, 0.02, 0.07, 0.11, 0.13, 0.1, 0.1, 0.1]),
    }.items():
        table = pd.DataFrame({"ticker": close.columns[: len(figures)], column: figures})
        table.to_csv(folder / f"{name}.csv", index=False)
    (folder / "future.csv").write_text("ticker,shares\nAAA,1000\nBBB,1000\nFUT,-5\n")
    (folder / "unpriced.csv").write_text("ticker,shares\nAAA,1000\nBBB,1000\nGONE,5\n")
    (folder / "accounts.csv").write_text("account,ticker,shares\nOne,AAA,1000\nOne,BBB,900\nTwo,AAA,50\nTwo,CCC,800\n")
    holdings = cvarport.read_statement(folder / "book.csv")
    dated = (holdings.as_table().assign(date=date) for date in close.index[-3:])
    pd.concat(dated).to_csv(folder / "dated.csv", index=False)
    cvarport.save(cvarport.assess(close.iloc[:-20, :5], holdings=holdings, models="sample"), folder / "earlier")
    return folder


@pytest.fixture
def inputs(folder, monkeypatch):
    monkeypatch.chdir(folder)


@pytest.fixture
def unsaved(inputs, monkeypatch):
    monkeypatch.setattr("cvarport.reports.output.save_and_summarise", lambda study, out, _: (out, ""))


def options_from(command, flags):
    return options_of(command)(**parse_arguments([command, *shlex.split(flags)])[2])


@cache
def outcome(command, flags):
    try:
        study = run_and_save(command, options_from(command, flags))[0]
    except cvarport.InfeasibleError:
        return "infeasible"
    return {name: table.to_csv() for name, table in study.tables.items()}


def tables(command, flags=""):
    return outcome(command, f"{DATA} {BASE[command]} {flags}".strip())


def entries(command):
    """Each option in the help, with its text on one line."""
    found = re.findall(r"^  (--[a-z-]+)(.*(?:\n {3,}.*)*)", command_help(command), re.MULTILINE)
    assert len(found) == len(dict(found))
    return {option: " ".join(text.split()) for option, text in found}


def accepted(command):
    return [flag(name) for name in options_of(command).model_fields]


def trial(command, option):
    """The flags to compare with, and the same with the option changed."""
    value, *others = re.split(r"(?:^| )(?=--)", TRIALS[option])
    context = " ".join(other for other in others if other.split()[0] in accepted(command))
    context = re.sub(r"(book|short)\.csv", "dated.csv", context) if command == "history" else context
    return context, f"{context} {option} {value}"


def tried(command):
    """A backtest is slow, and optimises with the code of ``run``. Only what it treats differently is tried again."""
    guide = COMMANDS[command].guide
    skipped = {
        "backtest": set(accepted("run")) - set(map(flag, [*guide.meanings, *guide.unused, *guide.leading])),
        "network": {"--seed"},  # it has a test below
        # Each of its days is a risk study. tests/studies/test_fund_history.py has its period, folders and holdings.
        "history": set(accepted("history")) - set(map(flag, guide.unused)) - {"--max-weight", "--confidence"},
    }
    return [option for option in accepted(command) if option not in NOT_TRIED | skipped.get(command, set())]


@pytest.mark.parametrize(("command", "option"), [(name, option) for name in COMMANDS for option in tried(name)])
def test_an_option_is_in_the_help_just_if_it_changes_the_tables(command, option, unsaved):
    before, after = (tables(command, flags) for flags in trial(command, option))
    assert after != "infeasible"
    has_effect = before != after
    assert has_effect == (option in entries(command))


@pytest.mark.parametrize(("option", "moves_shocks"), [("--risk", False), ("--volatility", True), ("--mean", True)])
def test_the_models_options_leave_a_books_cvar_alone(option, moves_shocks, unsaved):
    before, after = (tables("risk", flags) for flags in trial("risk", option))
    changed = {name for name in before if before[name] != after[name]}
    assert changed == ({"models", "stress_shock", "stress_stocks"} if moves_shocks else {"models"})
    assert "the book's CVaR" in entries("risk")[option]
    assert ("shocks" in entries("risk")[option]) == moves_shocks


def test_three_volatilities_are_one_to_a_network(unsaved):
    garch, sample, equal = (tables("network", f"--volatility {name}") for name in ("garch", "sample", "equal"))
    assert garch == sample == equal


def test_a_networks_seed_changes_its_clusters_but_not_its_links():
    close, _ = make_market(days=420, stocks=16)
    one, other = (cvarport.network(close, method="glasso", other_methods=(), seed=seed).tables for seed in (0, 1))
    assert one["edges"].equals(other["edges"])
    assert not one["nodes"]["cluster"].equals(other["nodes"]["cluster"])


@pytest.mark.parametrize("command", COMMANDS)
def test_the_stated_defaults_give_the_settings_that_leaving_them_out_does(command):
    stated = {option: re.search(r"\(default: (.*)\)$", text) for option, text in entries(command).items()}
    flags = " ".join(f"{option} {found[1]}" for option, found in stated.items() if found)
    assert "--min-returns 250" in flags
    assert options_from(command, flags) == options_from(command, "")


# Words in the help, the flags that say the same, and any others that it takes to tell.
UNSET = [
    ("run", "--max-risk-share", "1.5 over the most stocks that may be held", "0.375", "--max-holdings 4"),
    ("risk", "--max-risk-share", "no cap", "1", ""),
    ("risk", "--portfolio-value", "1,000,000", "1000000", "--holdings weights.csv"),
    ("risk", "--shock", "the largest holding falls 10%", "BBB=-10%", ""),
    ("run", "--shock", "the target's largest holding falls 10%", "AAA=-10%", "--holdings book.csv"),
    ("risk", "--half-life", "120", "120", ""),
    ("risk", "--headline", "t_copula_margins", "t_copula_margins", "--models t_copula_margins"),
    ("run", "--headline", "t_copula_margins, or else the first", "sample", "--models ledoit_wolf"),
    ("run", "--trade-model", "the headline", "ledoit_wolf", "--models ledoit_wolf --headline ledoit_wolf --cash 50000"),
    ("screen", "--end", "the last on which most stocks have a price", "2024-06-28", ""),
]


def test_a_backtests_unset_cap_is_what_the_help_says(unsaved):
    """A cap that is set has headroom and another start for the search, so the weights agree only to its tolerance."""
    assert "(unset: 1.5 over the most stocks that may be held" in entries("backtest")["--max-risk-share"]
    unset, given, free = (
        pd.read_csv(io.StringIO(tables("backtest", f"--top 4 --headroom 0 --rebalance 500 {cap}")["backtest_weights"]))
        for cap in ("", "--max-risk-share 0.375", "--max-risk-share 1")
    )
    assert (
        (unset["weight"] - given["weight"]).abs().max() < 1e-6 < 1e-3 < (unset["weight"] - free["weight"]).abs().max()
    )


@pytest.mark.parametrize(("command", "option", "words", "value", "context"), UNSET)
def test_an_unset_option_does_what_the_help_says(command, option, words, value, context, unsaved):
    assert f"(unset: {words}" in entries(command)[option]
    unset, given = tables(command, context), tables(command, f"{context} {option} {value}")
    mark = " (the default)"  # on a cap that was not asked for
    assert [name for name in unset if unset[name].replace(mark, "") != given[name].replace(mark, "")] == []


@pytest.mark.parametrize("command", [name for name in COMMANDS if name != "history"])
def test_an_unset_start_is_where_the_help_says(command, unsaved, tmp_path):
    close, _ = make_market(days=2200, stocks=5)
    close.to_csv(tmp_path / "long.csv")
    starts = {"the first price": close.index[0], "eight years before the last price": pd.Timestamp("2016-06-28")}
    start = starts.pop(re.search(r"\(unset: (.*)\)", entries(command)["--start"])[1])
    flags = f"--prices {(tmp_path / 'long.csv').as_posix()!r} {BASE[command]}" + " --rebalance 2000" * (
        command == "backtest"
    )
    assert outcome(command, flags) == outcome(command, f"{flags} --start {start:%Y-%m-%d}")
    assert outcome(command, flags) != outcome(command, f"{flags} --start {starts.popitem()[1]:%Y-%m-%d}")


@pytest.mark.parametrize("command", COMMANDS)
def test_a_guide_names_only_its_commands_options_and_hides_only_the_unused(command):
    guide = COMMANDS[command].guide
    assert {*guide.leading, *guide.meanings, *guide.unused} <= options_of(command).model_fields.keys()
    assert set(accepted(command)) - entries(command).keys() == set(map(flag, guide.unused))


@pytest.mark.parametrize("command", COMMANDS)
def test_the_first_example_runs_anywhere_and_the_others_are_valid(command, monkeypatch):
    monkeypatch.setattr("cvarport.reports.output.save_and_summarise", lambda study, out, _: (out, ""))
    first, *others = re.findall(rf"^  cvarport {command} (.*)", command_help(command), re.MULTILINE)
    quicker = {"run": "--models sample", "backtest": "--models sample --rebalance 2000"}
    quicker["history"] = "--end 2024-11-04"
    assert outcome(command, f"{first} {quicker.get(command, '')}") != "infeasible"
    assert [options_from(command, flags) for flags in others]


def test_an_option_with_no_effect_is_pointed_out_only_as_a_flag_and_the_outputs_use_the_helps_words(
    inputs, cli, tmp_path
):
    flags = shlex.split(f"{DATA} {BASE['risk']} --cost-weight 2 --no-nearest-feasible")
    typed = cli("risk", *flags, "--out", tmp_path / "typed")
    assert typed.status == 0
    (line,) = [line for line in typed.err.splitlines() if "no effect" in line]
    assert line.endswith("--cost-weight, --nearest-feasible have no effect on cvarport risk.")

    shown = entries("risk")
    sheet = pd.read_excel(tmp_path / "typed/risk.xlsx", "Settings", header=None, engine="calamine").dropna()
    meanings = {flag(name): meaning for name, _, meaning in sheet.to_numpy() if name not in ("Setting", "source")}
    recipe = (tmp_path / "typed/recipe.toml").read_text(encoding="utf-8")
    comments = {flag(name): meaning for name, meaning in re.findall(r"^# (\w+): (.*)", recipe, re.MULTILINE)}
    for described in (meanings, comments):
        assert "no cap" in described["--max-risk-share"]
        assert [option for option, meaning in described.items() if meaning not in shown.get(option, "")] == []

    assert tomllib.loads(recipe)["cost_weight"] == 2
    repeated = cli("risk", tmp_path / "typed/recipe.toml", "--out", tmp_path / "repeated")
    assert repeated.status == 0
    assert "no effect" not in repeated.err


def test_no_help_needs_a_numerical_library():
    code = f"""
import contextlib, sys
from cvarport.cli.main import main
for arguments in [[], *([command] for command in {list(COMMANDS)})]:
    with contextlib.suppress(SystemExit):
        main([*arguments, "--help"])
print(sorted({{"numpy", "pandas"}} & sys.modules.keys()))
"""
    printed = subprocess.check_output([sys.executable, "-c", code], text=True, timeout=300)
    assert printed.count("Start here:") == len(COMMANDS)
    assert printed.endswith("[]\n")
