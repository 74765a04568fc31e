"""Limits that cannot all be met: the closest weights, the order in which limits give way, and why."""
