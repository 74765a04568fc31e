"""Three of scipy's LAPACK routines, for kernels to call.

Numba's own `cholesky` can fail only by raising, and its `dot` does twice the work on a symmetric product. The routines
are bound by name, as a kernel that holds an address cannot be cached. Every argument is a pointer.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import binding
from numba.extending import get_cython_function_address

from cvarport.numerics.arrays import Floats
from cvarport.numerics.kernels import kernel

# Fortran reads the rows as columns, so its upper triangle is the lower one here.
UPPER, PLAIN, TRANSPOSED = (np.frombuffer(letter, np.uint8) for letter in (b"U", b"N", b"T"))
ONE = np.ones(1)


def _routine(library: str, name: str, arguments: int) -> Any:
    symbol = f"cvarport_{name}"
    binding.add_symbol(symbol, get_cython_function_address(f"scipy.linalg.cython_{library}", name))
    return numba.types.ExternalFunction(symbol, numba.types.void(*[numba.types.voidptr] * arguments))


dsyrk = _routine("blas", "dsyrk", 10)
dpotrf = _routine("lapack", "dpotrf", 5)
dtrsv = _routine("blas", "dtrsv", 8)


@kernel
def _pointer(number: int) -> Any:
    cell = np.empty(1, np.int32)
    cell[0] = number
    return cell.ctypes


@kernel
def add_gram(rows: Floats, matrix: Floats) -> None:
    """Add rows' rows to the lower triangle of the matrix's leading block."""
    count, size = _pointer(rows.shape[0]), _pointer(rows.shape[1])
    stride = _pointer(len(matrix))
    dsyrk(UPPER.ctypes, PLAIN.ctypes, size, count, ONE.ctypes, rows.ctypes, size, ONE.ctypes, matrix.ctypes, stride)


@kernel
def cholesky(matrix: Floats) -> bool:
    """Replace the lower triangle by its factor. False if the matrix is not positive definite."""
    size = _pointer(len(matrix))
    failure = np.empty(1, np.int32)
    dpotrf(UPPER.ctypes, size, matrix.ctypes, size, failure.ctypes)
    return bool(failure[0] == 0)


@kernel
def cholesky_solve(factor: Floats, vector: Floats) -> None:
    """Replace the vector by the inverse of the factorised matrix times it."""
    size, stride = _pointer(vector.size), _pointer(1)
    dtrsv(UPPER.ctypes, TRANSPOSED.ctypes, PLAIN.ctypes, size, factor.ctypes, size, vector.ctypes, stride)
    dtrsv(UPPER.ctypes, PLAIN.ctypes, PLAIN.ctypes, size, factor.ctypes, size, vector.ctypes, stride)
