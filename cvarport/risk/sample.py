"""VaR and CVaR of a sample of losses. Every sample CVaR in the product comes from here.

Each function works along the last axis, so it takes one series of losses or a stack of them. The losses are
equally likely, unless one series comes with `counts`: how many times each counts, which is once on average.
"""

import math

import numpy as np

from cvarport.numerics.arrays import Floats

# Losses this close to the VaR, relative to the largest loss, count as tied with it.
TIE_TOLERANCE = 1e-9
# A tail's size may miss a whole number by this much through rounding alone.
SIZE_ROUNDING = 1e-9


def tail_size(count: int, confidence: float) -> float:
    """How many of `count` losses make the CVaR; in general not a whole number."""
    return (1 - confidence) * count


def sample_var(losses: Floats, confidence: float, counts: Floats | None = None) -> Floats:
    """The least loss among the worst 1 − confidence."""
    count = losses.shape[-1]
    if counts is not None:
        return loss_at(losses, tail_size(count, confidence), counts)
    place = count - math.ceil(tail_size(count, confidence) - SIZE_ROUNDING)
    return np.partition(losses, place, axis=-1)[..., place]


def loss_at(losses: Floats, size: float, counts: Floats) -> Floats:
    """Of one series: the least of the worst losses whose `counts` add up to `size`."""
    order = np.argsort(-losses)
    rank = int(np.searchsorted(counts[order].cumsum(), size - SIZE_ROUNDING))
    return np.asarray(losses[order[min(rank, order.size - 1)]])


def tail_probabilities(losses: Floats, confidence: float, counts: Floats | None = None) -> Floats:
    """Each loss's weight in the CVaR. Those beyond the VaR count in full; those tied at it share the rest."""
    excess = losses - sample_var(losses, confidence, counts)[..., None]
    tolerance = TIE_TOLERANCE * np.abs(losses).max(axis=-1, keepdims=True)
    each = 1.0 if counts is None else counts
    beyond = (excess > tolerance) * each
    tied = (np.abs(excess) <= tolerance) * each
    tail = tail_size(losses.shape[-1], confidence)
    rest = tail - beyond.sum(axis=-1, keepdims=True)
    probabilities: Floats = (beyond + tied * (rest / tied.sum(axis=-1, keepdims=True))) / tail
    return probabilities


def cvar_terms(losses: Floats, confidence: float) -> Floats:
    """The VaR plus each loss's scaled excess over it. Their mean is the CVaR (Rockafellar and Uryasev 2000)."""
    var = sample_var(losses, confidence)[..., None]
    return np.asarray(var + np.maximum(losses - var, 0) / (1 - confidence))


def sample_cvar(losses: Floats, confidence: float) -> Floats:
    """The mean of the worst 1 − confidence of the losses."""
    return np.asarray(cvar_terms(losses, confidence).mean(axis=-1))
