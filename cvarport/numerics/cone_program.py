"""A convex program for Clarabel: linear rows, norms, powers and logarithms."""

from typing import Any

import clarabel
import numpy as np
from scipy import sparse

from cvarport.numerics.arrays import Floats
from cvarport.numerics.blocks import Blocks, Matrix

# On the duality gap and on feasibility. It is a judgement: a smaller one is closer, and takes more iterations.
CLARABEL_TOLERANCE = 1e-10


class ConeProgram(Blocks):
    """A program with cones beside its linear rows.

    In each cone, the rows are an offset plus the sum of each matrix times the variables of its name.
    """

    def __init__(self) -> None:
        super().__init__()
        self._cones: list[Any] = []
        self._cone_rows: list[int] = []

    def require_norm(self, offsets: Floats, **matrices: Matrix) -> None:
        """Add a second-order cone: the first row is at least the norm of the rest."""
        self._in_cones([clarabel.SecondOrderConeT(offsets.size)], offsets, matrices)

    def require_powers(self, name: str, power: float, of: str, origins: Floats) -> None:
        """Each variable of this `name` is at least the power of another's distance from its origin."""
        self._in_threes(clarabel.PowerConeT(1 / power), name, of, origins)

    def require_logs(self, name: str, of: str) -> None:
        """Each variable of this `name` is at most the log of another."""
        self._in_threes(clarabel.ExponentialConeT(), name, of, np.zeros(self._blocks[of].least.size))

    def _in_threes(self, cone: Any, first: str, third: str, origins: Floats) -> None:
        """Add a cone for each pair of variables, on the rows (`first`, 1, `third` less its origin)."""
        size = origins.size
        on_first, _, on_third = (sparse.kron(sparse.eye_array(size), row[:, None]) for row in np.eye(3))
        offsets = np.column_stack([np.zeros(size), np.ones(size), -origins]).ravel()
        self._in_cones([cone] * size, offsets, {first: on_first, third: on_third})

    def _in_cones(self, cones: list[Any], offsets: Floats, matrices: dict[str, Matrix]) -> None:
        self._cones += cones
        self._cone_rows += range(self._rows, self._rows + offsets.size)
        self.require(-offsets, np.inf, **matrices)

    def solve(self) -> dict[str, Floats] | None:
        """The best variables, by block. None if there is no solution, or none was found."""
        variables, matrix, row_bounds = self._assembled()
        matrix = sparse.vstack([matrix, sparse.eye_array(variables.price.size)], format="csr")
        least, most = np.hstack([row_bounds, [variables.least, variables.most]])
        is_linear = ~np.isin(np.arange(least.size), self._cone_rows)
        is_inequality = is_linear & (least < most)
        equal = np.flatnonzero(is_linear & (least == most))
        capped = np.flatnonzero(is_inequality & np.isfinite(most))
        floored = np.flatnonzero(is_inequality & np.isfinite(least))
        above = np.append(floored, self._cone_rows).astype(int)
        settings = clarabel.DefaultSettings()
        settings.verbose = False
        settings.max_threads = 1
        settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = CLARABEL_TOLERANCE
        solution = clarabel.DefaultSolver(
            sparse.csc_matrix((matrix.shape[1], matrix.shape[1])),
            variables.price,
            sparse.csc_matrix(sparse.vstack([matrix[equal], matrix[capped], -matrix[above]])),
            np.concatenate([most[equal], most[capped], -least[above]]),
            [clarabel.ZeroConeT(equal.size), clarabel.NonnegativeConeT(capped.size + floored.size), *self._cones],
            settings,
        ).solve()
        is_solved = solution.status in (clarabel.SolverStatus.Solved, clarabel.SolverStatus.AlmostSolved)
        if not is_solved:
            return None
        return self._by_name(np.array(solution.x))
