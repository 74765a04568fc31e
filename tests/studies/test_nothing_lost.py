"""Inputs, results and finished work survive reruns, failures and kills; and Windows, by simulation."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
import tomllib
from functools import partial
from pathlib import Path

import psutil
import pytest
from packaging.requirements import Requirement
from support import ROOT, first_line, make_market, run_program, table_bytes

import cvarport
from cvarport.market.cache import cache_folder, write_atomically
from cvarport.reports import output

RUN = ("run", "--models", "c_vine")
SOURCE = ("--prices", "close.csv", "--volumes", "volume.csv")
BACKTEST = ("backtest", *SOURCE, "--models", "c_vine", "--window", 300, "--rebalance", 25, "--jobs", 1)


@pytest.fixture
def cli(cli):
    """These tests are of which files are kept, whatever is in them."""
    return partial(cli, tables_only=True)


@pytest.fixture(autouse=True)
def files(only_loopback):
    for name, table in zip(("close", "volume"), make_market(400, 4), strict=True):
        table.to_csv(f"{name}.csv")


def snapshot(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--prices d/prices.csv --tickers AAA BBB", "prices.csv, which this run read, would be cut down"),
        ("--prices d/prices.csv", "volumes.csv, which may be the only copy of those prices, would be removed"),
        ("d/recipe.toml --tickers AAA BBB", "prices.csv, which this run read"),
    ],
)
def test_a_run_never_cuts_down_what_it_read(cli, flags, message):
    cli(*RUN, *SOURCE, "--out", "d")
    before = snapshot("d")
    result = cli("run", *flags.split(), "--models", "c_vine", "--out", "d")
    assert (result.status, message in result.err) == (2, True)
    assert snapshot("d") == before


def test_nor_does_saving_from_python_or_a_screen_of_its_own_selection(cli):
    cli(*RUN, *SOURCE, "--out", "d")
    with pytest.raises(cvarport.DataError, match="which this run read"):
        cvarport.save(cvarport.compare(cvarport.read_prices("d/prices.csv").select(["AAA", "BBB"])), "d")
    cli("screen", *SOURCE, "--top", 3, "--out", "s")
    assert (
        "universe.csv, which this run read"
        in cli("screen", *SOURCE, "--universe", "s/universe.csv", "--top", 2, "--out", "s").err
    )


def test_stored_prices_give_way_only_while_their_source_is_there(cli):
    fewer = (*RUN, *SOURCE, "--tickers", "AAA", "BBB", "--out", "d")
    cli(*RUN, *SOURCE, "--out", "d")
    assert cli(*fewer).status == 0
    cli(*RUN, *SOURCE, "--out", "d")
    make_market(400, 2)[0].to_csv("close.csv")
    assert "may be the only copy" in cli(*fewer).err


def test_a_folders_own_recipe_repeats_into_it(cli):
    Path("held.csv").write_text("AAA,100\n")
    cli(*RUN, *SOURCE, "--holdings", "held.csv", "--out", "d")
    before = table_bytes("d")
    assert cli("run", "d/recipe.toml", "--out", "d").status == 0
    assert table_bytes("d") == before
    assert cli("run", "d/recipe.toml", "--confidence", 0.9, "--end", "2024-05-31", "--out", "d").status == 0


def test_a_backtest_that_cannot_be_saved_is_not_lost_and_a_damaged_refit_is_done_again(cli, monkeypatch):
    def no_space(*_):
        raise OSError(28, "No space left on device")

    def write_and_note(file, content):
        write_atomically(file, content)
        saved.append(file)

    saved = []
    cli(*BACKTEST, "--out", "whole")
    with monkeypatch.context() as patch:
        patch.setattr(output, "write_inputs", no_space)
        patch.setattr("cvarport.cli.checkpoints.write_atomically", write_and_note)
        assert cli(*BACKTEST, "--out", "out").status == 2
    assert set(saved) == set(cache_folder().glob("checkpoints/*"))
    for file, place in zip(saved[-2:], (-200, 60), strict=True):
        content = bytearray(file.read_bytes())
        content[place] ^= 1
        file.write_bytes(content)
    assert "Resuming: 2 of 4" in cli(*BACKTEST, "--out", "out").err
    assert table_bytes("out") == table_bytes("whole")


def test_a_recipe_cannot_name_a_scheduler(cli):
    Path("shared.toml").write_text('Scheduler = "tcp://127.0.0.1:1"\nprices = "close.csv"\nwindow = 300')
    result = cli("backtest", "shared.toml")
    assert (result.status, "names a scheduler" in result.err) == (2, True)


def test_a_killed_run_leaves_no_workers():
    code = (
        "import time; from cvarport.studies.workers import run_each\n"
        "results = run_each(time.sleep, [(0,), (0,), (600,), (600,)], 2)\n"
        "next(results); print(flush=True); list(results)"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
        first_line(run)
        workers = psutil.Process(run.pid).children(recursive=True)
        run.kill()

    def alive():
        return [one for one in workers if one.is_running() and one.status() != psutil.STATUS_ZOMBIE]

    deadline = time.monotonic() + 60
    while alive() and time.monotonic() < deadline:
        time.sleep(0.1)
    left = alive()
    for worker in left:
        worker.kill()
    assert (len(workers) >= 2, left) == (True, [])


def killed_while_saving(*arguments, after):
    """The command as a process that dies at once after so many of its files have moved."""
    code = f"""
import itertools, os, pathlib, sys
from cvarport.cli.main import main
moves, real = itertools.count(), pathlib.Path.replace
pathlib.Path.replace = lambda *paths: os._exit({signal.SIGTERM}) if next(moves) == {after} else real(*paths)
main(sys.argv[1:])"""
    assert run_program(sys.executable, "-c", code, *arguments).returncode == signal.SIGTERM


@pytest.mark.parametrize("after", [5, 25])
def test_the_next_run_puts_back_what_a_killed_one_was_replacing(cli, after):
    cli(*RUN, *SOURCE, "--out", "d")
    before = snapshot("d")
    killed_while_saving(*RUN, *SOURCE, "--confidence", "0.9", "--out", "d", after=after)
    assert snapshot("d") != before
    assert cli(*RUN, "--prices", "absent.csv", "--out", "d").status == 2
    assert snapshot("d") == before
    assert not list(Path("d").glob(".cvarport-*"))


def test_the_next_run_clears_a_killed_ones_new_folder_but_not_a_live_ones(cli):
    killed_while_saving(*RUN, *SOURCE, after=0)
    (dead,) = Path("results").iterdir()
    computer = next(dead.iterdir()).name.split("-")[1]
    live = Path(f"results/other/.cvarport-{computer}-{os.getpid()}-12345678")
    live.mkdir(parents=True)
    assert cli(*RUN, *SOURCE).status == 0
    assert list(Path("results").glob("*/.cvarport-*")) == [live]
    assert len(list(Path("results").iterdir())) == 2


def test_a_format_1_manifest_and_its_recipe_repeat_into_their_folder(cli):
    Path("d").mkdir()
    shutil.copy(ROOT / "tests/formats/manifest-1.json", "d/.cvarport.json")
    recipe = (ROOT / "tests/formats/release-0.1.0/horizon/recipe.toml").read_text(encoding="utf-8")
    Path("d/recipe.toml").write_text(recipe.replace("../../../../data/", ""), encoding="utf-8")
    for name in ("prices", "volumes", "universe"):
        shutil.copy(ROOT / f"data/{name}.csv", "d")
    Path("d/tables").mkdir()
    Path("d/tables/covariance_glasso.csv").write_text("an earlier result")
    assert cli("run", "d/recipe.toml", "--models", "c_vine", "--out", "d").status == 0
    assert "covariance_glasso.csv" not in table_bytes("d")
    assert "tables/covariance_c_vine.csv" in json.loads(Path("d/.cvarport.json").read_text())["files"]


def test_every_folder_is_made_with_the_usual_access_and_only_tried_once(cli, monkeypatch):
    """On Windows a folder of mode 0o700 is its owner's alone, and so is any file moved out of it."""
    modes, real_mkdir = [], os.mkdir
    monkeypatch.setattr(os, "mkdir", lambda path, mode=0o777: modes.append(mode) or real_mkdir(path, mode))
    assert cli(*RUN, *SOURCE, "--out", "d").status == 0
    assert set(modes) == {0o777}

    def denied(path, mode=0o777):
        modes.append(mode)
        raise PermissionError(13, "Access is denied", str(path))

    modes.clear()
    monkeypatch.setattr(os, "mkdir", denied)
    result = cli(*RUN, *SOURCE, "--out", "d")
    assert (result.status, "Access is denied" in result.err, len(modes)) == (2, True, 1)


def test_an_unmapped_drive_is_named(cli, monkeypatch):
    monkeypatch.setattr(Path, "exists", lambda path: False)
    result = cli(*RUN, *SOURCE, "--out", "results")
    assert (result.status, "its drive or network share is not there" in result.err) == (2, True)


def test_excel_reads_our_csv_files_as_they_were_written(demo_study):
    def as_excel_reads(path):
        content = path.read_bytes()
        return content.decode("utf-8-sig" if content.startswith(b"\xef\xbb\xbf") else "cp1252")

    assert "price ×" in as_excel_reads(cvarport.save(demo_study) / "tables/data_quality.csv")


def test_no_command_in_the_docs_needs_more_than_powershell():
    assert [
        page.name
        for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*/*.md")]
        if "&&" in page.read_text(encoding="utf-8")
    ] == []


@pytest.mark.parametrize(
    ("system", "machine", "vines", "newest_numba"),
    [
        ("win32", "AMD64", True, True),
        ("win32", "ARM64", False, True),
        ("linux", "aarch64", False, True),
        ("darwin", "arm64", True, True),
        ("darwin", "x86_64", True, False),
    ],
)
def test_each_computer_is_asked_only_for_wheels_that_exist(system, machine, vines, newest_numba):
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["dependencies"]
    here = {"sys_platform": system, "platform_machine": machine}
    needed = [one for one in map(Requirement, listed) if not one.marker or one.marker.evaluate(here)]
    assert any(one.name == "pyvinecopulib" for one in needed) == vines
    numba = [one.specifier for one in needed if one.name == "numba"]
    assert all("0.62.1" in versions for versions in numba)
    assert all("0.63.0" in versions for versions in numba) == newest_numba
