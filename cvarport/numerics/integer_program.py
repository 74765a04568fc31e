"""A mixed-integer linear program for HiGHS."""

from scipy import optimize

from cvarport.numerics.arrays import Floats
from cvarport.numerics.blocks import Blocks


class IntegerProgram(Blocks):
    def solve(self, gap: float, most_nodes: int) -> tuple[dict[str, Floats] | None, float]:
        """The best variables found, if any, and a proved floor under the least sum: zero if there is no proof."""
        (least, most, price, is_whole), matrix, row_bounds = self._assembled()
        found = optimize.milp(
            price,
            constraints=optimize.LinearConstraint(matrix, *row_bounds),
            integrality=is_whole,
            bounds=optimize.Bounds(least, most),
            options={"node_limit": most_nodes, "mip_rel_gap": gap},
        )
        floor = found.fun if found.success and not is_whole.any() else found.get("mip_dual_bound") or 0.0
        return None if found.x is None else self._by_name(found.x), floor
