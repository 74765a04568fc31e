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

import fits
import mandates
import reading
import studies

PARTS = [
    *(studies.study, mandates.options, mandates.backtests, mandates.historical),
    *(fits.garch, fits.glasso, fits.t_copula_gaps, fits.r_vine),
    *(reading.layouts, reading.whole_exchange, studies.large, studies.first_run),
]

if __name__ == "__main__":
    by_name = {part.__name__: part for part in PARTS}
    if unknown := set(sys.argv[1:]) - set(by_name):
        sys.exit(f"No part called {', '.join(unknown)}; choose from {', '.join(by_name)}.")
    print("| Job | cvarport | Peer | Ratio | Quality |\n|---|---|---|---|---|")
    for name in sys.argv[1:] or by_name:
        by_name[name]()
