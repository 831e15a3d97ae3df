"""What a step is given besides the motion, and where it leaves what it found."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from ..analysis.terrain import Ground
from ..math.vec import Array
from ..settings import Checked, Settings, find_group, specs
from .scene import SceneInputs

SettingKeys: TypeAlias = Mapping[str, Callable[[Array], Array]]  # by name: values on any frames


@dataclass(frozen=True)
class Speeds:
    """Means over a result. Speeds are in scene units a second, the rest in times the clip's own."""

    speed: float
    authored_speed: float
    play_rate: float
    step_length: float


@dataclass
class Findings:
    """What steps tell later steps and the report. Arrays have the result's frames."""

    warnings: list[str] = field(default_factory=list)
    speeds: Speeds | None = None
    path_heights: Array | None = None  # (F,) of the path that is followed
    ground: Ground | None = None  # None for the level floor
    ground_rise: Array | None = None  # (F,) how far that has lifted the body


@dataclass(frozen=True)
class StepContext:
    """One run of the stack, as a step sees it."""

    groups: Sequence[Checked]  # the settings of every step
    keys: SettingKeys
    start: int  # the result's first frame
    scene: SceneInputs
    spine: Sequence[str]  # the bones that the user has picked as the spine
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
