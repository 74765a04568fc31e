"""Time and peak memory of the command line on small files that expand hugely, under a cap on memory. Linux only."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import SCRATCH, SHARED

CAP_BYTES = 2 * 10**9


def cap_memory():
    resource.setrlimit(resource.RLIMIT_AS, (CAP_BYTES, CAP_BYTES))


def measure(file, flags):
    """One row of a Markdown table."""
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "cvarport", "run", "--offline", "--out", out, *flags, file]
        start = time.perf_counter()
        child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, preexec_fn=cap_memory)
        message = child.stderr.read().decode().rpartition(file.name)[2].strip(", \n")
        _, status, usage = os.wait4(child.pid, 0)
    figures = f"{time.perf_counter() - start:.1f} s | {usage.ru_maxrss / 1e3:,.0f} MB"
    print(f"| {file.name} | {flags[-1]} | {os.waitstatus_to_exitcode(status)} | {figures} | {message} |", flush=True)


if __name__ == "__main__":
    subprocess.run([sys.executable, SHARED / "cases/make_oversize.py"], cwd=SCRATCH.name, check=True)
    print("| File | Given as | Exit | Time | Peak memory | Message |\n|---|---|---|---|---|---|")
    for file in sorted(Path(SCRATCH.name).iterdir()):
        for flags in (["--prices"], ["--universe"], ["--universe", "demo", "--holdings"]):
            measure(file, flags)
