"""Timing, and where the real prices are."""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

SHARED = Path(os.environ.get("CVARPORT_SHARED", "../shared")).resolve()
SCRATCH = tempfile.TemporaryDirectory()


def scratch(name):
    return Path(SCRATCH.name) / name


def panel(name):
    """The flags that read one of the real panels."""
    volumes = SHARED / f"data/{name}_volume.csv.gz"
    return ["--prices", SHARED / f"data/{name}_close.csv.gz", *(["--volumes", volumes] if volumes.exists() else [])]


def timed(job, repeats=5):
    """The least time of several calls, after one to warm up, and the result. With no repeats, just that one."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
    return min(times), result


class Process(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self):
        return f"{self.seconds:.3g} s, {self.megabytes:,.0f} MB"


def process(*arguments, repeats=1, status=0, **environment):
    """The quickest run of ``python ARGUMENTS``, with the peak memory of it and its workers together."""
    runs = []
    for _ in range(repeats):
        start = time.perf_counter()
        command = [sys.executable, *map(str, arguments)]
        child = subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, env=os.environ | environment
        )
        with ThreadPoolExecutor() as watcher:
            peak = watcher.submit(peak_memory, child)
            errors = child.communicate()[1]
            seconds = time.perf_counter() - start
        if child.returncode != status:
            raise RuntimeError(errors.decode())
        runs.append(Process(seconds, peak.result() / 1e6))
    return min(runs)


def peak_memory(child):
    peak = 0
    while child.returncode is None:
        with suppress(psutil.Error):
            parent = psutil.Process(child.pid)
            peak = max(peak, sum(one.memory_info().rss for one in [parent, *parent.children(recursive=True)]))
        time.sleep(0.2)
    return peak


def report(job, ours, peer=None, quality=""):
    """One row of a Markdown table."""
    mine, theirs = (getattr(value, "seconds", value) for value in (ours, peer))
    shown = [
        value if isinstance(value, Process) else "" if value is None else f"{value:.3g} s" for value in (ours, peer)
    ]
    ratio = "" if not peer else f"{theirs / mine:.1f}× faster" if theirs > mine else f"{mine / theirs:.1f}× its time"
    print(f"| {job} | {shown[0]} | {shown[1]} | {ratio} | {quality} |", flush=True)
