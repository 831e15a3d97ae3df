"""Ground to walk on."""

from collections.abc import Callable

import numpy as np

from ...core.math.vec import Array


def hills(x: Array, y: Array) -> Array:
    """Return the height in metres of rolling ground, which is up to about 20 degrees steep."""
    return 0.3 * np.sin(0.9 * x + 0.4) * np.cos(0.8 * y) + 0.06 * np.sin(1.9 * y + x)


def grid(height: Callable[[Array, Array], Array], xs: Array, ys: Array) -> tuple[Array, Array]:
    """Return the vertices (n, 3) and upward quads (m, 4) of a height field, for rising axes."""
    x, y = np.meshgrid(xs, ys)
    corner = np.arange(x.size).reshape(x.shape)[:-1, :-1].reshape(-1, 1)
    quads = corner + np.array([0, 1, len(xs) + 1, len(xs)])
    return np.stack([x, y, height(x, y)], axis=-1).reshape(-1, 3), quads
