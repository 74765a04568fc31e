"""``python -m cvarport.pipeline ARGS`` is ``cvarport run ARGS``."""

import sys

from cvarport.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["run", *sys.argv[1:]]))
