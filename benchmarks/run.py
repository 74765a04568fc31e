"""Measure everything, or the named parts, and print a Markdown table. Each process gets one thread.

pip install ".[benchmarks]"
CVARPORT_SHARED=FOLDER python benchmarks/run.py [PART ...]
"""

import os
import sys

os.environ.update(
    dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS"), "1")
)
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

import peers
import scale

PARTS = [
    *(peers.study, peers.garch, peers.glasso, peers.capped, peers.historical, peers.scenarios, peers.evolution),
    *(peers.backtest, peers.start_up, scale.wide, scale.thousand, scale.growth, scale.reading),
]

if __name__ == "__main__":
    by_name = {part.__name__: part for part in PARTS}
    if unknown := set(sys.argv[1:]) - set(by_name):
        sys.exit(f"No part called {', '.join(unknown)}; choose from {', '.join(by_name)}.")
    print("| Job | cvarport | Peer | Faster | Quality |\n|---|---|---|---|---|")
    for name in sys.argv[1:] or by_name:
        by_name[name]()
