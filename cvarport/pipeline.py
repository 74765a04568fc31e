"""``python -m cvarport.pipeline ARGS`` is ``cvarport run ARGS``."""

from cvarport.cli.main import run_process

if __name__ == "__main__":
    run_process("run")
