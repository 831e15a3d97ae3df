"""What steps read from the scene, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..analysis.terrain import Terrain
from ..math import vec
from ..math.vec import Array


@dataclass(frozen=True, eq=False)
class PathInput:
    """A curve as a line of points, or with a `start` frame an object's place on each frame."""

    name: str
    points: Array  # (N, 3) in the world
    start: int | None = None
    facing: Array | None = None  # (N,) the azimuth of the object's -Y
    steered: bool = False  # its rotation is keyed


@dataclass(frozen=True, eq=False)
class HandPin:
    """A palm is held to a point from frame `start` to `end`, and eases in and out beyond them."""

    name: str  # of the object that is held
    side: str
    points: Array  # (N, 3) in the world, on each frame from `first` on, staying at either end
    first: int
    start: int
    end: int
    ease: int  # frames

    def on(self, frames: Array) -> tuple[Array, Array]:
        """Return the pin's weight, (F,), and its point, (F, 3), on these frames."""
        outside = np.maximum(self.start - frames, frames - self.end)
        rows = np.clip(frames - self.first, 0, len(self.points) - 1).astype(int)
        return 1 - vec.smoothstep(outside, 0, self.ease + 1), self.points[rows]


@dataclass(frozen=True)
class SceneInputs:
    """The objects that the running steps were given."""

    path: PathInput | None = None
    look_at: PathInput | None = None
    terrain: Terrain | None = None
    hand_pins: Sequence[HandPin] = ()
