"""Run one command: progress to stderr, results to stdout, and an exit status."""

import gc
import io
import logging
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from cvarport.cli.arguments import parse_arguments
from cvarport.cli.commands import options_of, run_and_save
from cvarport.cli.recipes import with_recipe
from cvarport.errors import CvarportError
from cvarport.progress import showing_progress
from cvarport.reports.registry import COMMANDS

# The garbage collector's threshold once the imports are done. Higher spends less time collecting, and more memory.
OBJECTS_BETWEEN_COLLECTIONS = 50_000


def run_process(*first_arguments: str) -> NoReturn:
    """The command line as a process of its own."""
    # Studies do their linear algebra on one thread, so a pool of others would only be started and left idle.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing makes half a million lasting objects, which the collector would search again and again, and at exit.
    gc.disable()
    status = main([*first_arguments, *sys.argv[1:]])
    gc.freeze()
    sys.exit(status)


def main(arguments: Sequence[str]) -> int:
    """Run the command that the arguments name, and return its exit status. An error becomes a line on stderr."""
    try:
        with showing_progress():
            return _execute(list(arguments) or ["--help"])
    except CvarportError as error:
        return _fail(str(error).rstrip(), error.exit_status)
    except KeyboardInterrupt:
        return _fail("Interrupted. Earlier results are untouched.", 1)
    except Exception as error:
        if os.environ.get("CVARPORT_DEBUG"):
            raise
        return _fail(f"Unexpected {type(error).__name__}: {error}. Set CVARPORT_DEBUG=1 for a traceback to report.", 1)


def _execute(arguments: list[str]) -> int:
    name, recipe, flags = parse_arguments(arguments)
    options = options_of(name)(**with_recipe(name, recipe, flags))

    logging.getLogger("cvarport").info("Starting")
    from cvarport.reports.folder import check_folder

    check_folder(options.out, name)
    COMMANDS[name].load()
    if not gc.isenabled():
        gc.freeze()
        gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
        gc.enable()
    study, _, summary = run_and_save(name, options)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a Windows pipe cannot carry every company's name
    print(summary)
    return study.exit_status


def _fail(message: str, status: int) -> int:
    print(f"cvarport: {message}", file=sys.stderr)
    return status
