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
    """A palm or the hips, held to a point from frame `start` to `end` and eased beyond them."""

    name: str  # of the object that is held
    side: str  # "L", "R" or "HIPS"
    points: Array  # (N, 3) in the world, on each frame from `first` on, staying at either end
    first: int
    start: int
    end: int
    ease: int  # frames
    reach: bool = False  # the body helps an arm that is too short
    rotations: Array | None = None  # (N, 4) of the object, like `points`, if the pin takes them

    def on(self, frames: Array) -> tuple[Array, Array]:
        """Return the pin's weight, (F,), and its point, (F, 3), on these frames."""
        outside = np.maximum(self.start - frames, frames - self.end)
        return 1 - vec.smoothstep(outside, 0, self.ease + 1), self.points[self._rows(frames)]

    def rotation_on(self, frames: Array) -> Array | None:
        """Return the object's rotation, (F, 4), on these frames, or None if the pin sets none."""
        return None if self.rotations is None else self.rotations[self._rows(frames)]

    def _rows(self, frames: Array) -> Array:
        rows: Array = np.clip(frames - self.first, 0, len(self.points) - 1).astype(int)
        return rows


@dataclass(frozen=True, eq=False)
class MarkInput:
    """A place for a part of the body to be, and a way for the body to face there."""

    name: str  # of its object
    position: Array  # (3,) in the world
    facing: float | None = None  # an azimuth; None leaves it free
    part: str = "BODY"  # the ground under the hips; or with their height "HIPS", "L" or "R"
    frame: int | None = None  # of the result, on which the part is on the mark; found if None
    clip: str = ""  # for motion matching to play there: a clip's or action's name, or a path
    clip_frame: int | None = None  # the frame of that clip that lands


@dataclass(frozen=True)
class SceneInputs:
    """The objects that the running steps were given."""

    path: PathInput | None = None
    look_at: PathInput | None = None
    terrain: Terrain | None = None
    hand_pins: Sequence[HandPin] = ()
    marks: Sequence[MarkInput] = ()
