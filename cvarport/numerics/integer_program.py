"""A mixed-integer linear program for HiGHS."""

import highspy
import numpy as np

from cvarport.numerics.arrays import Floats
from cvarport.numerics.blocks import Blocks


class IntegerProgram(Blocks):
    def solve(self, gap: float, most_nodes: int) -> tuple[dict[str, Floats] | None, float]:
        """The best variables found, if any, and a proved floor under the least sum: zero if there is no proof."""
        (least, most, price, is_whole), matrix, (row_least, row_most) = self._assembled()
        # Not through scipy, whose build of HiGHS writes a line of its own to the console now and then.
        highs = highspy.Highs()
        highs.setOptionValue("output_flag", False)
        highs.setOptionValue("mip_max_nodes", most_nodes)
        highs.setOptionValue("mip_rel_gap", gap)
        highs.addRows(row_least.size, row_least, row_most, 0, [], [], [])
        highs.addCols(price.size, price, least, most, matrix.nnz, matrix.indptr, matrix.indices, matrix.data)
        highs.changeColsIntegrality(price.size, np.arange(price.size), is_whole.astype(np.uint8))
        highs.run()
        info = highs.getInfo()
        if info.primal_solution_status != highspy.kSolutionStatusFeasible:
            return None, 0.0
        floor = info.mip_dual_bound if is_whole.any() else info.objective_function_value
        return self._by_name(np.array(highs.getSolution().col_value)), floor
