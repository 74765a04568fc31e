"""VaR and CVaR of equally likely losses. Every sample CVaR in the product comes from here.

Each function works along the last axis, so it takes one series of losses or a stack of them.
"""

import math

import numpy as np

from cvarport.numerics.arrays import Floats

# Losses this close to the VaR, relative to the largest loss, count as tied with it.
TIE_TOLERANCE = 1e-9


def tail_size(count: int, confidence: float) -> float:
    """How many of `count` losses make the CVaR; in general not a whole number."""
    return (1 - confidence) * count


def sample_var(losses: Floats, confidence: float) -> Floats:
    """The least loss among the worst 1 − confidence."""
    count = losses.shape[-1]
    place = count - math.ceil(tail_size(count, confidence) - 1e-9)
    return np.partition(losses, place, axis=-1)[..., place]


def tail_probabilities(losses: Floats, confidence: float) -> Floats:
    """Each loss's weight in the CVaR. Those beyond the VaR count in full; those tied at it share the rest equally."""
    excess = losses - sample_var(losses, confidence)[..., None]
    tolerance = TIE_TOLERANCE * np.abs(losses).max(axis=-1, keepdims=True)
    beyond = excess > tolerance
    tied = ~beyond & (excess >= -tolerance)
    tail = tail_size(losses.shape[-1], confidence)
    rest = tail - np.count_nonzero(beyond, axis=-1, keepdims=True)
    probabilities: Floats = (beyond + tied * (rest / np.count_nonzero(tied, axis=-1, keepdims=True))) / tail
    return probabilities


def cvar_terms(losses: Floats, confidence: float) -> Floats:
    """The VaR plus each loss's scaled excess over it. Their mean is the CVaR (Rockafellar and Uryasev 2000)."""
    var = sample_var(losses, confidence)[..., None]
    return np.asarray(var + np.maximum(losses - var, 0) / (1 - confidence))


def sample_cvar(losses: Floats, confidence: float) -> Floats:
    return np.asarray(cvar_terms(losses, confidence).mean(axis=-1))
