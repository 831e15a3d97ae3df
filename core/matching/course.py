"""What a shot asks of the character on each frame."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..math.vec import Array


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
    # The longest that a step may be at a walk and at a run, in the world's units: (F, 2).
    step_limits: Array
    on_stairs: Array  # (F,) bool: a step must be just that long
    visits: Sequence[Visit] = ()
    ranges: Sequence[ClipRange] = ()

    def __len__(self) -> int:
        return len(self.points)
