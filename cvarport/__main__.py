"""``python -m cvarport`` is the ``cvarport`` command."""

from cvarport.cli.main import run_process

if __name__ == "__main__":
    run_process()
