"""A mixed-integer linear program for HiGHS, and the one way that HiGHS is run."""

import highspy
import numpy as np

from cvarport.numerics.arrays import Floats
from cvarport.numerics.blocks import Blocks


class IntegerProgram(Blocks):
    """A linear program in which some variables may have to be whole numbers."""

    def solve(self, gap: float, most_nodes: int) -> tuple[dict[str, Floats] | None, float]:
        """The best variables found, if any, and a proved floor under the least sum: zero if there is no proof.

        The search ends within the relative `gap` of that floor, or after `most_nodes` of branch and bound.
        """
        (least, most, price, is_whole), matrix, (row_least, row_most) = self._assembled()
        highs = new_highs(mip_max_nodes=most_nodes, mip_rel_gap=gap)
        highs.addRows(row_least.size, row_least, row_most, 0, [], [], [])
        highs.addCols(price.size, price, least, most, matrix.nnz, matrix.indptr, matrix.indices, matrix.data)
        highs.changeColsIntegrality(price.size, np.arange(price.size), is_whole.astype(np.uint8))
        run_highs(highs)
        info = highs.getInfo()
        if info.primal_solution_status != highspy.kSolutionStatusFeasible:
            return None, 0.0
        floor = info.mip_dual_bound if is_whole.any() else info.objective_function_value
        return self._by_name(np.array(highs.getSolution().col_value)), floor


def new_highs(**options: object) -> highspy.Highs:
    """A silent, single-threaded solver with these options.

    It is not reached through scipy, whose build of HiGHS writes a line of its own to the console now and then.
    """
    highs = highspy.Highs()
    for name, value in {"output_flag": False, "threads": 1, **options}.items():
        highs.setOptionValue(name, value)
    return highs


def run_highs(highs: highspy.Highs) -> None:
    """Solve with no worker threads, as a forked child would wait for ever on those of its parent.

    Each thread's first solve fixes its number of workers, and HiGHS then refuses any other. So that number is forgotten
    before our solve and after it, which leaves a caller's own use of HiGHS free.
    """
    highspy.Highs.resetGlobalScheduler(False)
    try:
        highs.run()
    finally:
        highspy.Highs.resetGlobalScheduler(False)
