"""``python -m cvarport`` is the ``cvarport`` command."""

import sys

from cvarport.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
