"""No worker that dies or stops can hang a study, and no test can hang the suite."""

import logging
import os
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import psutil
import pytest
from distributed import LocalCluster
from support import ROOT, first_line

from cvarport import DataError
from cvarport.studies import workers
from cvarport.studies.workers import run_each, share_between_threads

TASKS = [(number,) for number in range(6)]
SQUARES = [number**2 for (number,) in TASKS]


def wait_until(condition):
    while not condition():
        time.sleep(0.01)


def square_with(mishap):
    """A function that calls `mishap` in a helper. The parent does no task before a helper has begun one."""
    parent, began = os.getpid(), Path("began").resolve()

    def square(number):
        if os.getpid() == parent:
            while not began.exists():
                time.sleep(0.01)
        else:
            began.with_suffix(".part").write_text(str(os.getpid()))
            began.with_suffix(".part").replace(began)
            mishap()
        return number**2

    return square


def helper_is_gone():
    return not psutil.pid_exists(int(Path("began").read_text()))


def test_results_come_in_order_and_helpers_give_some_of_them():
    parent, marks = os.getpid(), Path.cwd()

    def task(number):
        if os.getpid() != parent:
            (marks / f"{number}.mark").touch()
        # A helper begins its second task only when its first result is in.
        while os.getpid() == parent and len(list(marks.glob("*.mark"))) < 2:
            time.sleep(0.01)
        return number, os.getpid()

    numbers, processes = zip(*run_each(task, TASKS, 2), strict=True)
    assert numbers == tuple(range(6))
    assert len(set(processes)) == 2


@pytest.mark.parametrize(
    "mishap",
    [lambda: psutil.Process().kill(), lambda: psutil.Process().suspend(), lambda: time.sleep(3600), lambda: 1 / 0],
    ids=["killed", "stopped", "stuck", "failing"],
)
def test_the_work_of_a_lost_helper_is_done_here(mishap):
    results = run_each(square_with(mishap), TASKS, 2)
    assert [next(results) for _ in TASKS] == SQUARES
    assert helper_is_gone()


def test_a_helper_that_dies_halfway_through_sending_is_reported(caplog):
    def send_half():
        from multiprocessing.connection import Connection

        def die(connection, data):
            os.write(connection.fileno(), (10**6).to_bytes(4) + b"half")
            os._exit(1)

        Connection.send_bytes = die

    if sys.platform == "win32":
        pytest.skip("Windows' pipes carry whole messages")
    with caplog.at_level(logging.INFO, "cvarport"):
        results = run_each(square_with(send_half), TASKS, 2)
        first = next(results)
        wait_until(lambda: caplog.messages)
    assert caplog.messages == ["Going on without a helper: its process ended"]
    assert [first, *results] == SQUARES


def test_a_task_that_fails_raises_its_own_error_and_leaves_no_helper():
    square = square_with(lambda: None)

    def task(number):
        if square(number) == 9:
            raise DataError("Three is bad.")

    with pytest.raises(DataError, match="Three is bad"):
        list(run_each(task, TASKS, 2))
    assert helper_is_gone()


def test_results_that_are_abandoned_do_not_keep_python_from_ending():
    Path("script.py").write_text(
        "import psutil\n"
        "from test_workers import TASKS, run_each, square_with\n"
        "results = run_each(square_with(lambda: psutil.Process().suspend()), TASKS, 2)\n"
        "print(next(results))"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "tests")])}
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, env=environment, timeout=300)
    assert (done.returncode, done.stdout, done.stderr) == (0, "0\n", "")
    assert helper_is_gone()


def test_threads_pass_on_an_error():
    assert list(share_between_threads(lambda number: number**2, TASKS, 2, workers.PARALLEL_STOCKS)) == SQUARES
    with pytest.raises(ZeroDivisionError):
        list(share_between_threads(lambda number: 1 / number, TASKS, 2, workers.PARALLEL_STOCKS))


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("cvarport.studies.cluster.CLUSTER_WAIT_SECONDS", 3)
    monkeypatch.setattr("cvarport.studies.cluster.CLUSTER_SILENCE_SECONDS", 3)


@pytest.fixture
def cluster(impatient):
    with LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        yield cluster


def test_a_cluster_may_be_slow_but_not_without_workers(cluster):
    results = run_each(time.sleep, [(4,), (3600,)], None, cluster.scheduler_address)
    assert next(results) is None
    cluster.scale(0)
    with pytest.raises(DataError, match="has no workers"):
        next(results)


def test_a_task_on_a_cluster_raises_its_own_time_out(cluster):
    def task():
        raise TimeoutError("its own")

    with pytest.raises(TimeoutError, match="its own"):
        list(run_each(task, [()], None, cluster.scheduler_address))


SCHEDULER = """
import time
from distributed import LocalCluster
cluster = LocalCluster(n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None)
print(cluster.scheduler_address, flush=True)
time.sleep(3600)
"""


@pytest.mark.parametrize("mishap", ["kill", "suspend"])
def test_a_scheduler_that_is_lost_is_reported(impatient, mishap):
    with subprocess.Popen([sys.executable, "-c", SCHEDULER], stdout=subprocess.PIPE, text=True) as scheduler:
        try:
            results = run_each(time.sleep, [(0,), (3600,)], None, first_line(scheduler).strip())
            next(results)
            getattr(psutil.Process(scheduler.pid), mishap)()
            with pytest.raises(DataError, match="stopped answering|lost a task"):
                next(results)
        finally:
            scheduler.kill()


HANGING = """
import threading

def wait_in_another_thread():
    threading.Event().wait()

def test_that_hangs():
    threading.Thread(target=wait_in_another_thread).start()
    threading.Event().wait()
"""


@pytest.mark.parametrize("processes", ["0", "2"])
def test_a_test_that_hangs_is_ended_with_the_stack_of_every_thread(processes):
    options = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["pytest"]["ini_options"]
    assert 0 < options["faulthandler_timeout"] < options["timeout"]
    Path("test_hanging.py").write_text(HANGING)
    sooner = ["-o", "faulthandler_timeout=3", "-o", "timeout=5", "-p", "no:cacheprovider", "-n", processes]
    command = [sys.executable, "-m", "pytest", "-c", ROOT / "pyproject.toml", "--rootdir=.", *sooner, "test_hanging.py"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 1
    assert "in test_that_hangs" in done.stderr
    assert "in wait_in_another_thread" in done.stderr
