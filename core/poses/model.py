"""A pose, or a snippet of several frames, as the values of properties."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from ..anim.skeleton import Skeleton
from ..math.vec import Array
from .keys import GENERATED, TYPE, Curve, Keys, timing_of

# By the rest of a data path, such as ".location" or '["stretch"]'. Each array is (frames, size),
# with NaN where the pose has no value.
Values: TypeAlias = dict[str, Array]
# By bone, or None for the object, and the rest of a data path; then by index.
Curves: TypeAlias = Mapping[tuple[str | None, str], Mapping[int, Curve]]

ROTATIONS = (".rotation_quaternion", ".rotation_euler", ".rotation_axis_angle")
BENDY = {
    **{f".bbone_{name}{end}": (0.0,) for name in ("roll", "ease") for end in ("in", "out")},
    **{f".bbone_curve{end}{axis}": (0.0,) for end in ("in", "out") for axis in "xz"},
    **{f".bbone_scale{end}": (1.0, 1.0, 1.0) for end in ("in", "out")},
}
REST: dict[str, tuple[float, ...]] = {
    ".location": (0.0, 0.0, 0.0),
    ".rotation_quaternion": (1.0, 0.0, 0.0, 0.0),
    ".rotation_euler": (0.0, 0.0, 0.0),
    ".rotation_axis_angle": (0.0, 0.0, 1.0, 0.0),
    ".scale": (1.0, 1.0, 1.0),
    **BENDY,
}


@dataclass(frozen=True, eq=False)
class Pose:
    """The channel values of some bones, with any shape keys and object properties.

    The values say what a snippet plays. Its curves say how that was keyed, and are used only as far
    as they still agree with the values. A channel with no curve was not keyed.
    """

    bones: Mapping[str, Values]
    others: Values = field(default_factory=dict)  # the object's own, by whole data path
    shapes: Mapping[str, Values] = field(default_factory=dict)  # by mesh and shape key
    orders: Mapping[str, str] = field(default_factory=dict)  # of the bones with Euler angles
    start: int = 1  # the frame that it was made on
    skeleton: Skeleton | None = None  # of the rig that it was made on, in the world
    scale: float = 1.0  # of that rig's object
    curves: Curves = field(default_factory=dict)
    shape_curves: Mapping[tuple[str, str], Curve] = field(default_factory=dict)  # by mesh and key

    def __len__(self) -> int:
        groups = (*self.bones.values(), self.others, *self.shapes.values())
        return max((len(values) for group in groups for values in group.values()), default=1)

    def frame(self, row: int) -> "Pose":
        """Return one frame of a snippet, counted from 0. A value with fewer frames holds."""

        def of(group: Values) -> Values:
            return {name: values[min(row, len(values) - 1)][None] for name, values in group.items()}

        bones, shapes = ({n: of(g) for n, g in each.items()} for each in (self.bones, self.shapes))
        return replace(self, bones=bones, others=of(self.others), shapes=shapes).unkeyed()

    def first_frame(self) -> "Pose":
        return self.frame(0)

    def unkeyed(self) -> "Pose":
        """Keep the values alone."""
        return replace(self, curves={}, shape_curves={})

    @cached_property
    def timing(self) -> Keys | None:
        """Return a key for each frame on which the animator keyed anything."""
        every = (curve.keys for own in self.curves.values() for curve in own.values())
        return timing_of(keys.take(keys.styles[:, TYPE] != GENERATED) for keys in every)

    def only(self, bones: Collection[str]) -> "Pose":
        """Keep only these bones. What belongs to no bone is kept only if every bone is."""
        kept = {name: values for name, values in self.bones.items() if name in bones}
        return (
            self
            if len(kept) == len(self.bones)
            else replace(self, bones=kept, others={}, shapes={})
        )

    def rotation(self, bone: str, mode: str) -> tuple[str, Array] | None:
        """Return the bone's rotation mode in the pose and its values, preferring `mode`."""
        values = self.bones[bone]
        order = self.orders.get(bone, mode if len(mode) == 3 else "XYZ")
        modes = dict(zip(ROTATIONS, ("QUATERNION", order, "AXIS_ANGLE"), strict=True))
        found = [(modes[name], values[name]) for name in ROTATIONS if name in values]
        return min(found, key=lambda each: len(each[0]) != len(mode), default=None)


def filled(values: Array, fallback: Array | tuple[float, ...] | float) -> Array:
    """Replace NaN with `fallback`."""
    return np.where(np.isnan(values), fallback, values)
