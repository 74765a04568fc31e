"""The one way kernels are compiled."""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile `function` on first use and keep the machine code on disk, where there is a place to write it."""
    try:
        compiled = numba.njit(cache=True, nogil=True, **_OPTIONS)(function)
    except RuntimeError:  # neither the package nor the user's cache folder is writable
        compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    return cast(Function, compiled)


def part(function: Function) -> Function:
    """Mark a helper of kernels. It is compiled into its callers, which is much quicker than a kernel of its own."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


@cache
def _say_compiling() -> None:
    logging.getLogger("cvarport").info("Compiling the numerical kernels; later runs skip this")


class _CompileNotice(event.Listener):  # type: ignore[misc]  # numba has no type information
    """Tells the user, once, why a first run is slow."""

    def on_start(self, started: event.Event) -> None:
        # It hears of everyone's functions, and one that was made by exec has no module.
        function = getattr(started.data["dispatcher"], "py_func", None)
        if str(getattr(function, "__module__", "")).startswith("cvarport."):
            _say_compiling()

    def on_end(self, ended: event.Event) -> None:
        """Numba requires this half of the listener; the notice is given at the start."""


event.register("numba:compile", _CompileNotice())
