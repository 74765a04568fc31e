"""Run one command: progress to stderr, results to stdout, and an exit status."""

import io
import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from cvarport.cli.arguments import parse_arguments
from cvarport.cli.commands import options_of, run_and_save
from cvarport.cli.recipes import with_recipe
from cvarport.errors import CvarportError


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        with _showing_progress():
            return _execute(list(sys.argv[1:] if arguments is None else arguments) or ["--help"])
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

    from cvarport.reports.folder import check_folder
    from cvarport.reports.output import summary

    check_folder(options.out, name)
    study, folder = run_and_save(name, options)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a Windows pipe cannot carry every company's name
    print(f"{summary(study)}\n\nResults are in {folder}")
    return study.exit_status


def _fail(message: str, status: int) -> int:
    print(f"cvarport: {message}", file=sys.stderr)
    return status


@contextmanager
def _showing_progress() -> Iterator[None]:
    logger, handler = logging.getLogger("cvarport"), logging.StreamHandler(sys.stderr)
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
