"""Mirror a pose: each bone's change from rest is reflected into its partner's own axes."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from itertools import permutations, starmap

import numpy as np

from ..math import quat
from ..math.vec import Array
from ..rig import names
from ..rig.mirror import Mirror
from .keys import Curve
from .model import REST, Pose, Values, filled

_ORDERS = np.array(list(permutations(range(3))))

MIN_NEW_ANGLE = 1e-4  # radians; less is rounding, and must not key an axis that the pose leaves out
MIN_COUPLING = 1e-3  # a smaller entry in a change of axes is rounding, for the same reason


@dataclass(frozen=True, eq=False)
class Flipper:
    """What is needed of a rig to flip its poses."""

    mirror: Mirror
    modes: Mapping[str, str]  # rotation modes
    rules: Mapping[str, str]  # "COPY" or "SKIP", for bones that do not just mirror
    parent_space: Collection[str]  # bones whose location is not in their own axes
    has: Callable[[str | None, str], bool]  # whether a bone, or the object, has a data path
    shape_keys: Collection[str]

    def partner(self, name: str) -> str:
        """Return the name of the bone that gets this bone's values."""
        return self._partner(name)[0]

    def _partner(self, name: str) -> tuple[str, str]:
        skeleton = self.mirror.skeleton
        if name not in self.modes or (other := self.mirror.partners[skeleton.index(name)]) < 0:
            return name, "SKIP"
        rules = {self.rules.get(each) for each in (name, skeleton.names[other])}
        rule = "SKIP" if "SKIP" in rules else "COPY" if "COPY" in rules else "MIRROR"
        return name if rule == "SKIP" else skeleton.names[other], rule

    def flip(self, pose: Pose) -> Pose:
        """Return the mirror image of a pose, with its properties and shape keys swapped too."""
        bones, orders = {}, {}
        for name, values in pose.bones.items():
            other, rule = self._partner(name)
            mode = self.modes.get(name, "XYZ")
            orders[other] = pose.orders.get(name, mode if len(mode) == 3 else "XYZ")
            if rule == "MIRROR":
                values = values | self._mirrored(name, other, values, orders[other])
            bones[other] = values if rule == "SKIP" else self._renamed(other, values)
        keys = names.partners(self.shape_keys)
        shapes = {
            mesh: {keys.get(key, key): values for key, values in group.items()}
            for mesh, group in pose.shapes.items()
        }
        others = self._renamed(None, pose.others)
        return replace(
            pose,
            bones=bones,
            orders=orders,
            others=others,
            shapes=shapes,
            curves=dict(starmap(self._flipped_curves, pose.curves.items())),
            shape_curves={(m, keys.get(k, k)): each for (m, k), each in pose.shape_curves.items()},
        )

    def _flipped_curves(
        self, where: tuple[str | None, str], curves: Mapping[int, Curve]
    ) -> tuple[tuple[str | None, str], Mapping[int, Curve]]:
        """Give a property's curves to the nearest channels of the partner, with their signs."""
        name, path = where
        other, rule = (None, "COPY") if name is None else self._partner(name)
        if name and other and rule == "MIRROR" and path in REST:
            matrix = self._matrices(name, other).get(path, np.eye(len(REST[path])))
            rows = np.abs(matrix).argmax(axis=0).tolist()
            curves = {rows[i]: c.scaled(np.sign(matrix[rows[i], i])) for i, c in curves.items()}
        return (other, path if rule == "SKIP" else self._opposite(other, path)), curves

    def _renamed(self, bone: str | None, values: Values) -> Values:
        """Move properties and constraints with a side in their names to the other side."""
        return {self._opposite(bone, path): each for path, each in values.items()}

    def _opposite(self, bone: str | None, path: str) -> str:
        other = names.opposite_path(path)
        return other if other != path and self.has(bone, other) else path

    def _matrices(self, name: str, other: str) -> dict[str, Array]:
        """Return the matrices that reflect one bone's channels into the axes of `other`."""
        skeleton = self.mirror.skeleton
        bones = skeleton.index(name), skeleton.index(other)
        change = self.mirror.axes_change(*bones)
        spaces = (
            skeleton.parents[b] if skeleton.names[b] in self.parent_space else b for b in bones
        )
        # Scale has no sign and cannot be askew, so it goes to the nearest axes.
        nearest = _ORDERS[np.abs(change)[np.arange(3), _ORDERS].sum(axis=1).argmax()]
        return {
            ".location": self.mirror.axes_change(*spaces),
            ".rotation_quaternion": _on_last_three(
                -change
            ),  # an axis of rotation reflects reversed
            ".rotation_axis_angle": _on_last_three(-change),
            ".rotation_euler": -change,
            **dict.fromkeys((".scale", ".bbone_scalein", ".bbone_scaleout"), np.eye(3)[nearest]),
            **dict.fromkeys((".bbone_rollin", ".bbone_rollout"), -np.sign(change[1:2, 1:2])),
        }

    def _mirrored(self, name: str, other: str, values: Values, order: str) -> Values:
        """Reflect one bone's channels into the axes of the bone `other`."""
        matrices = self._matrices(name, other)
        change = -matrices[".rotation_euler"]
        found = {p: _mapped(values[p], m, REST[p]) for p, m in matrices.items() if p in values}
        if (angles := values.get(".rotation_euler")) is not None:
            # Mapping the angles is exact only between aligned axes, but it keeps their windings.
            hint = found[".rotation_euler"]
            rotation = quat.from_euler(filled(angles, 0.0), order) @ _on_last_three(-change).T
            exact = quat.to_nearest_euler(rotation, order, filled(hint, 0.0))
            found[".rotation_euler"] = np.where(
                np.isnan(hint) & (np.abs(exact) < MIN_NEW_ANGLE), hint, exact
            )
        for end in ("in", "out"):
            paths = [f".bbone_curve{end}{axis}" for axis in "xz"]
            if known := [values[path] for path in paths if path in values]:
                both = np.hstack([values.get(path, known[0] * np.nan) for path in paths])
                both = _mapped(both, change[::2, ::2], (0.0, 0.0))
                found |= dict(zip(paths, np.hsplit(both, 2), strict=True))
        return found


def _on_last_three(matrix: Array) -> Array:
    """Extend a (3, 3) matrix to act on wxyz or on angle and axis, leaving the first as it is."""
    result = np.eye(4)
    result[1:, 1:] = matrix
    return result


def _mapped(values: Array, matrix: Array, rest: tuple[float, ...]) -> Array:
    """Apply a matrix to values that may be NaN. A part that no known value reaches stays NaN."""
    known = ~np.isnan(values) @ np.abs(matrix).T > MIN_COUPLING
    return np.where(known, filled(values, rest) @ matrix.T, np.nan)
