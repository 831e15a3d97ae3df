"""Solve for a vector on each frame, where each is tied to its neighbours in time."""

import numpy as np

from .vec import Array


def solve_block_tridiagonal(diagonal: Array, upper: Array, right: Array) -> Array:
    """Solve a symmetric positive definite system by cyclic reduction, and return (F, N).

    `diagonal` is (F, N, N) and `right` is (F, N). `upper`, (F - 1, N, N), ties each to the next.
    """
    return _reduced(diagonal, upper, right[..., None])[..., 0]


def _reduced(diagonal: Array, upper: Array, right: Array) -> Array:
    """Eliminate the odd frames, solve for the even ones, and put the odd ones back."""
    if len(diagonal) == 1:
        only: Array = np.linalg.solve(diagonal, right)
        return only
    into, out = upper[::2], upper[1::2]  # from an even frame to an odd one, and on to the next
    odd, paired = len(into), len(out)
    inverse = np.linalg.inv(diagonal[1::2])
    back, on, own = inverse @ into.swapaxes(1, 2), inverse[:paired] @ out, inverse @ right[1::2]
    even, even_right = diagonal[::2].copy(), right[::2].copy()
    even[:odd] -= into @ back
    even_right[:odd] -= into @ own
    even[1:] -= out.swapaxes(1, 2) @ on
    even_right[1:] -= out.swapaxes(1, 2) @ own[:paired]
    found = np.empty_like(right)
    found[::2] = solved = _reduced(even, -into[:paired] @ on, even_right)
    own -= back @ solved[:odd]
    own[:paired] -= on @ solved[1:]
    found[1::2] = own
    return found
