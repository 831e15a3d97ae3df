"""What a shot asks of the character on each frame."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..math.vec import Array

SLIDE = "slide"  # the tag of the clip that plays in a slide


@dataclass(frozen=True)
class ClipRange:
    """Forces or forbids clips from frame `start` to `end` of the scene."""

    clip: str  # a tag, or a clip's name, which may have the wildcards * and ?
    start: int
    end: int
    forbid: bool = False


@dataclass(frozen=True)
class Visit:
    """A clip that plays at a mark. Frames are the course's, counted from 0."""

    node: int  # of the library, that lands
    landing: int
    first: int  # nothing else may play from this frame to the `last`
    last: int


@dataclass(frozen=True, eq=False)
class Course:
    """Arrays have the shot's F frames."""

    start: int
    fps: float
    points: Array  # (F, 3) in the world, which the hips are to be over
    facing: Array  # (F,) radians, unwrapped
    firmness: Array  # (F,) from 0 to 1: how much the facing matters
    step_limits: Array  # (F,) the longest that a step may be, in the world's units, or inf
    on_stairs: Array  # (F,) bool: a step must be just that long
    running: Array  # (F,) bool: those limits are a run's
    visits: Sequence[Visit] = ()
    ranges: Sequence[ClipRange] = ()
    landings: Sequence[int] = ()  # the frames that are on marks, counted from 0

    def __len__(self) -> int:
        return len(self.points)

    @property
    def sliding(self) -> Array:
        """The mask of the frames on which the body slides over the ground, and takes no steps."""
        frames, found = self.start + np.arange(len(self)), np.zeros(len(self), bool)
        for each in (each for each in self.ranges if each.clip == SLIDE and not each.forbid):
            found |= (frames >= each.start) & (frames <= each.end)
        return found
