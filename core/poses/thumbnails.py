"""Compose previews. A picture is (height, width, 4) floats, premultiplied, bottom row first."""

from dataclasses import dataclass

import numpy as np

from ..math.vec import Array

SIZE = 128  # pixels across a preview
FLIPBOOK_FRAMES = 8
GHOST_OPACITY = 0.3
_FILM, _HOLE = (0.03, 0.03, 0.03, 1.0), (0.85, 0.85, 0.85, 1.0)


@dataclass(frozen=True, eq=False)
class Preview:
    """An asset's thumbnail, (height, width) packed RGBA, and a snippet's frames, (n, h, w)."""

    still: Array
    flipbook: Array | None = None


def premultiplied(pixels: Array) -> Array:
    return np.concatenate([pixels[..., :3] * pixels[..., 3:], pixels[..., 3:]], axis=-1)


def srgb(linear: Array) -> Array:
    """Encode linear colour values for display."""
    linear = np.clip(linear, 0.0, 1.0)
    return np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


def packed(pictures: Array) -> Array:
    """Turn the last axis, of four floats, into one 32-bit number, as Blender's previews hold."""
    return (np.clip(pictures, 0, 1) * 255).round().astype(np.uint8).view(np.int32)[..., 0]


def composed(renders: Array, background: Array) -> Preview:
    """Put the render of a pose, or the renders of a snippet, (n, h, w, 4), on an RGBA colour.

    A snippet gets the edges of a film, and its still has ghosts of its first and last frames.
    """
    pictures = _over(renders, background)
    if len(renders) == 1:
        return Preview(packed(pictures[0]))
    ghosts = _over(GHOST_OPACITY * renders[0], GHOST_OPACITY * renders[-1])
    still = _over(renders[len(renders) // 2], _over(ghosts, background))
    return Preview(packed(_on_film(still)), packed(_on_film(pictures)))


def _over(top: Array, under: Array) -> Array:
    return np.asarray(top + (1 - top[..., 3:]) * under)


def _on_film(pictures: Array) -> Array:
    row, column = np.arange(SIZE)[:, None], np.arange(SIZE)
    inward = np.minimum(column, column[::-1])
    hole = (inward >= 2) & (inward < 7) & ((row + 12) % 16 < 8)
    return np.where((inward < 9)[..., None], np.where(hole[..., None], _HOLE, _FILM), pictures)
