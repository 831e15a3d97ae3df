"""A rig's bones as Maya's joints: their names, and their poses as matrices."""

import re
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..errors import listing
from ..math import affine, quat, vec
from ..math.vec import Array
from .model import Driver, Transform
from .solver import Solver

# Changes up to these are the noise that Maya's constraints leave, and each would cost a driver.
_LEAST_MOVE = 2e-4  # centimetres
_LEAST_TURN = 2e-5  # radians
_LEAST_SCALING = 1e-6
_SQUARE = np.cos(np.radians(1.0))  # axes that are within a degree of each other are the same


class Notes:
    """Warnings, each given once for all the names that it concerns."""

    def __init__(self) -> None:
        self._names: dict[str, dict[str, None]] = {}

    def add(self, sentence: str, *names: str) -> None:
        """Note a sentence, in which {} stands for the names. With no names it is not given."""
        self._names.setdefault(sentence, {}).update(dict.fromkeys(names))

    def sentences(self) -> list[str]:
        return [s.replace("{}", listing(names, 4)) for s, names in self._names.items() if names]


def maya_name(name: str) -> str:
    """Return a name with an underscore for each character that Maya does not allow."""
    return re.sub(r"[^A-Za-z0-9_:|]|^(?=\d)", "_", name)


class NameFinder:
    """Finds one of Blender's names from Maya's, whatever its path, namespace and escapes."""

    def __init__(self, names: Iterable[str]) -> None:
        self._by_form: dict[tuple[int, str], list[str]] = {}
        for name in names:
            for form in enumerate(self._forms(name)):
                self._by_form.setdefault(form, []).append(name)

    @staticmethod
    def _forms(name: str) -> list[str]:
        """List a name's forms, from the strictest to the loosest."""
        own = re.sub(r"FBXASC(\d{3})", lambda found: chr(int(found[1])), name.rpartition("|")[2])
        bare = own.rpartition(":")[2]
        return [name, own, bare, re.sub(r"\W", "_", bare).lower()]

    def find(self, name: str) -> list[str]:
        """List the names that match best."""
        matches = (self._by_form.get(form) for form in enumerate(self._forms(name)))
        return next(filter(None, matches), [])


@dataclass(frozen=True, eq=False)
class Bones:
    """A rig's bones at rest, parents first."""

    names: Sequence[str]
    parents: Array  # (B,), -1 at the top
    rest: Array  # (B, 4, 4) in the armature's space
    lengths: Array  # (B,)
    centimetre: float  # in the armature's units, by the scales of its object and of the scene

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.names)}

    @cached_property
    def local(self) -> Array:
        """Return each bone's rest in its parent, (B, 4, 4)."""
        above = np.concatenate([self.rest, np.eye(4)[None]])[self.parents]
        return np.linalg.solve(above, self.rest)

    @property
    def digest(self) -> str:
        """Return a checksum of the rest pose."""
        return f"{zlib.crc32(self.rest.tobytes()):08x}"

    def as_joints(self, axes: Array) -> Array:
        """Return the joints' rests in their parents, (B, 4, 4), given each `Joint.axes`."""
        turns = np.tile(np.eye(4), (len(axes) + 1, 1, 1))
        turns[:-1, :3, :3] = axes
        rests: Array = turns[self.parents] @ self.local @ turns[:-1].swapaxes(1, 2)
        return rests


@dataclass(frozen=True, eq=False)
class Joint:
    """What is known of the joint that a bone stands for."""

    name: str
    axes: Array = field(default_factory=lambda: np.eye(3))  # the bone's, as columns in the joint's
    sure: bool = False  # the axes are no guess
    source_rest: Array | None = None  # as a file has them
    driven_rest: Array | None = None
    zeroed: bool = False  # in Maya it is under a group that the rig lacks, which has its axes


class Joints:
    """Converts between a file's matrices and the bones' transforms.

    `unit` is a centimetre of the file in the armature's units.
    """

    def __init__(self, bones: Bones, joints: Mapping[str, Joint], unit: float) -> None:
        self.bones, self.unit = bones, unit
        self.of = {name: joints.get(name) or Joint(name) for name in bones.names}
        rests = bones.as_joints(np.array([each.axes for each in self.of.values()]))
        rests[:, :3, 3] /= unit
        self.rests = dict(zip(bones.names, rests, strict=True))

    def _move_axes(self, bone: str, rest: Array, driven: bool) -> Array:
        """Return the bone's axes, (3, 3), in the space of its joint's translation."""
        own = self.rests[bone] if driven and not self.of[bone].zeroed else rest
        axes: Array = quat.to_matrix(affine.rotation_of(own)) @ self.of[bone].axes
        return axes

    def transforms(self, bone: str, rest: Array, poses: Array, driven: bool) -> list[Transform]:
        """Convert (P, 4, 4) matrices of a bone's joint, which is at `rest`."""
        axes, both = self.of[bone].axes, np.concatenate([rest[None], poses])
        rotations, scales = affine.rotation_of(both), _scales(both)
        turns = quat.to_rotvec(quat.mul(quat.inverse(rotations[0]), rotations[1:])) @ axes
        moves = (poses[:, :3, 3] - rest[:3, 3]) @ self._move_axes(bone, rest, driven)
        scaling = (scales[1:] / scales[0] - 1) @ axes**2
        for values, least in (
            (moves, _LEAST_MOVE),
            (turns, _LEAST_TURN),
            (scaling, _LEAST_SCALING),
        ):
            values[np.abs(values) < least] = 0.0
        return list(map(Transform.of, moves * self.unit, quat.from_rotvec(turns), 1 + scaling))

    def matrices(self, bone: str, rest: Array, poses: Sequence[Transform], driven: bool) -> Array:
        """Undo `transforms`."""
        axes, found = self.of[bone].axes, np.tile(rest, (len(poses), 1, 1))
        moves, angles, scaling = np.hsplit(np.array([each.change for each in poses]), 3)
        turns = axes @ quat.to_matrix(quat.from_euler(angles, "XYZ")) @ axes.T
        scales = _scales(rest) * (1 + scaling @ axes.T**2)
        found[:, :3, :3] = quat.to_matrix(affine.rotation_of(rest)) @ turns * scales[:, None]
        found[:, :3, 3] += moves @ self._move_axes(bone, rest, driven).T / self.unit
        return found


def _scales(matrices: Array) -> Array:
    linear = matrices[..., :3, :3]
    signs = np.where(np.linalg.det(linear) < 0, -1.0, 1.0)
    scales: Array = vec.norm(linear.swapaxes(-1, -2)) * signs[..., None]
    return scales


def with_twist_axis(driver: Driver, axes: Array, notes: Notes) -> Driver:
    """Change the twist axis to the one that (sources, 3, 3) matrices take it to."""
    along = np.abs(axes[..., "XYZ".index(driver.settings.twist_axis)])
    nearest = int(along.sum(axis=0).argmax())
    solver = Solver(replace(driver, targets=()))
    kinds = {solver.distance_of(each) for each in (None, *driver.targets)}
    if along[:, nearest].min() < _SQUARE and kinds & {"SWING_ANGLE", "TWIST_ANGLE"}:
        notes.add(
            "The twist axis of {} is not one axis of both the bones and the joints. The nearest "
            "is used, so weights between the poses differ.",
            driver.name,
        )
    return replace(driver, settings=replace(driver.settings, twist_axis="XYZ"[nearest]))


def is_square(axes: Array) -> bool:
    """Tell whether each of a bone's axes lies along one of its joint's."""
    return bool(np.abs(axes).max(axis=0).min() >= _SQUARE)


def in_unit(driver: Driver, unit: float, moved: bool) -> Driver:
    """Multiply a translation driver's radii so that its weights stay as they are.

    `unit` is what its distances are multiplied by, which its targets may have been `moved` by
    already. Epic's Gaussian divides a distance by the radius squared.
    """
    if driver.settings.read != "TRANSLATION":
        return driver
    # Only an additive solver can be made whatever its radius.
    trial = Solver(replace(driver, settings=replace(driver.settings, solver="ADDITIVE")))
    radius = trial.radius / (unit if moved and driver.settings.automatic_radius else 1)
    functions = [trial.kernel_of(each)[0] for each in driver.targets]
    own, *factors = (
        unit ** (0.5 if f == "GAUSSIAN" else 1) for f in (driver.settings.function, *functions)
    )
    automatic = driver.settings.automatic_radius and bool(np.isclose(own, unit, 1e-5, 0))
    additive = driver.settings.solver == "ADDITIVE"
    targets = [
        replace(each, settings=replace(each.settings, scale=each.settings.scale * factor / own))
        if additive
        else each
        for each, factor in zip(driver.targets, factors, strict=True)
    ]
    settings = replace(driver.settings, radius=radius * own, automatic_radius=automatic)
    return replace(driver, settings=settings, targets=targets)
