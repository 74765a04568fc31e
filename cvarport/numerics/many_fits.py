"""Many small maximum-likelihood fits in step, so that each array operation serves them all.

It is a quasi-Newton (BFGS) ascent within bounds. The first curvature is the scores' outer product (Berndt, Hall, Hall
and Hausman 1974), which is nearly right when the model is.
"""

from collections.abc import Callable, Sequence

import numpy as np

from cvarport.numerics.arrays import Floats, Ints

TOLERANCE = 1e-9
LONGEST_STEP = 1.0
MOST_STEPS = 200
# From some rows' numbers and their points: the log densities, (rows, observations), and their derivative by each
# parameter, each of that shape.
Likelihood = Callable[[Ints, Floats], tuple[Floats, Sequence[Floats]]]


def maximise_each(likelihood: Likelihood, weights: Floats, starts: Floats, bounds: Floats) -> tuple[Floats, Floats]:
    """Each row's best point and its weighted log-likelihood.

    `weights` is (rows, observations), `starts` is (rows, parameters), and `bounds` has the least values, then the most.
    """
    rows = np.arange(len(weights))
    points = np.clip(starts, *bounds)
    densities, scores = likelihood(rows, points)
    values = np.vecdot(densities, weights)
    if not starts.size:
        return points, values
    stacked = np.stack(scores, axis=1)
    gradients = np.vecdot(stacked, weights[:, None])
    curvatures = (stacked * weights[:, None]) @ stacked.mT + 1e-10 * np.eye(points.shape[1])
    reach = np.ones(rows.size)
    for _ in range(MOST_STEPS):
        steps = reach[rows, None] * _newton_steps(points[rows], gradients[rows], curvatures[rows], bounds)
        unfinished = np.vecdot(steps, gradients[rows]) > TOLERANCE
        rows = rows[unfinished]
        if not rows.size:
            break
        trials = np.clip(points[rows] + steps[unfinished], *bounds)
        densities, scores = likelihood(rows, trials)
        counted = weights[rows]
        found = np.vecdot(densities, counted)
        slopes = np.column_stack([np.vecdot(score, counted) for score in scores])

        better = found > values[rows]
        reach[rows] = np.where(better, np.minimum(1.0, 4 * reach[rows]), reach[rows] / 4)
        moved = rows[better]
        change = gradients[moved] - slopes[better]
        curvatures[moved] = _updated(curvatures[moved], trials[better] - points[moved], change)
        points[moved] = trials[better]
        values[moved] = found[better]
        gradients[moved] = slopes[better]
    return points, values


def _newton_steps(points: Floats, gradients: Floats, curvatures: Floats, bounds: Floats) -> Floats:
    """A parameter that presses against its bound stays there."""
    free = np.where(gradients > 0, points < bounds[1], points > bounds[0])
    reduced = np.where(free[:, :, None] & free[:, None, :], curvatures, np.eye(free.shape[1]))
    steps = np.linalg.solve(reduced, (gradients * free)[..., None])[..., 0]
    return np.asarray(steps / np.maximum(1.0, np.abs(steps).max(axis=1, keepdims=True) / LONGEST_STEP))


def _updated(curvatures: Floats, steps: Floats, changes: Floats) -> Floats:
    """Powell's (1978) damping keeps each matrix positive definite where the likelihood is not concave."""
    expected = np.vecdot(curvatures, steps[:, None])
    assumed = np.vecdot(steps, expected)[:, None]
    seen = np.vecdot(steps, changes)[:, None]
    share = 0.8 * assumed / np.maximum(assumed - seen, 0.8 * assumed)
    changes = share * changes + (1 - share) * expected
    gained = changes[:, :, None] * (changes / np.vecdot(steps, changes)[:, None])[:, None]
    return np.asarray(curvatures + gained - expected[:, :, None] * (expected / assumed)[:, None])
