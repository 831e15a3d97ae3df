"""What a step is given besides the motion, and where it leaves what it found."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from ..analysis.terrain import Ground
from ..ik.motion import Motion
from ..math.vec import Array, smoothstep
from ..settings import Checked, Settings, find_group, specs
from ..skin.shape import BodyShape
from .scene import MarkInput, SceneInputs


@dataclass(frozen=True, eq=False)
class SettingCurve:
    """The keys of a setting. Calling it gives the values on any frames."""

    points: Array  # (keys, 2) frames and values, in order
    stored: Callable[[Array], Array] | None = None  # samples its F-curve; without one it is linear

    def __call__(self, frames: Array) -> Array:
        return self.stored(frames) if self.stored else np.interp(frames, *self.points.T)


SettingKeys: TypeAlias = Mapping[str, SettingCurve]  # by name


@dataclass(frozen=True, eq=False)
class Timing:
    """How Time has changed the source."""

    frames: Array  # (F,) of the source that it shows, counting on as they go round a cycle
    loop: tuple[int, int] | None  # the source's frames that Make Loop has cut
    edit: Callable[[Motion], Motion]  # does the same to another motion with the source's frames


@dataclass(frozen=True)
class Speeds:
    """Means over a result. Speeds are in scene units a second, the rest in times the clip's own."""

    speed: float
    authored_speed: float
    play_rate: float
    step_length: float


@dataclass(frozen=True, eq=False)
class Arrival:
    """When a mark is landed on. Its indices count the result's frames from 0."""

    mark: MarkInput
    index: int
    first: int  # its part rests there from this index to the `last`
    last: int
    beside: Sequence[str] = ()  # the marks that are landed on with no step in between

    def weight(self, count: int, ease: float) -> Array:
        """Return (count,): 1 while the part rests, and 0 from `ease` frames before and after."""
        frames = np.arange(count)
        return 1 - smoothstep(np.maximum(self.first - frames, frames - self.last), 0, ease)


@dataclass(frozen=True)
class Landing:
    """How near the finished motion comes to a mark."""

    mark: str  # the name of its object
    frame: int
    distance: float  # in % of a leg
    angle: float | None  # degrees from the mark's facing, or None if that is free


@dataclass
class Findings:
    """What steps tell later steps and the report. Arrays have the result's frames."""

    warnings: list[str] = field(default_factory=list)
    timing: Timing | None = None  # None if Time has changed nothing
    speeds: Speeds | None = None
    path_heights: Array | None = None  # (F,) of the path that is followed
    steered: bool = False  # the source has brought the body to its marks, along a path of its own
    sliding: Array | None = None  # (F,) bool: the feet are meant to slide over the ground
    ground: Ground | None = None  # None for the level floor
    ground_rise: Array | None = None  # (F,) how far that has lifted the body
    ankles: list[Array] | None = None  # (F, 3) by leg: where they were before the hips were pinned
    arrivals: Sequence[Arrival] = ()  # as Marks has planned them, in order
    landings: list[Landing] = field(default_factory=list)


@dataclass(frozen=True)
class StepContext:
    """One run of the stack, as a step sees it."""

    groups: Sequence[Checked]  # the settings of every step
    keys: SettingKeys
    start: int  # the result's first frame
    scene: SceneInputs
    spine: Sequence[str]  # the bones that the user has picked as the spine
    shape: BodyShape | None = None  # the character's, if Body Contact runs
    findings: Findings = field(default_factory=Findings)

    def settings(self, kind: type[Settings]) -> Settings:
        """Return a step's settings, by their class."""
        return find_group(self.groups, kind)

    def values(self, settings: Checked, name: str, count: int) -> Array:
        """Return a setting, keyed or not, on each of the result's first frames: (count,)."""
        if name not in self.keys:
            return np.full(count, float(getattr(settings, name)))
        spec, frames = specs(settings)[name], self.start + np.arange(count, dtype=float)
        values: Array = np.broadcast_to(self.keys[name](frames), count)
        return values.clip(spec.low, spec.high)

    def warn(self, *warnings: str) -> None:
        """Add sentences to the report's warnings."""
        self.findings.warnings += warnings
