"""Put a pose on a rig, by any amount and as often as a drag asks."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from bpy.types import Object

from ...core.math import quat, rotation_modes, vec
from ...core.math.vec import Array
from ...core.poses import mix
from ...core.poses.key_fit import are_same
from ...core.poses.keys import Curve
from ...core.poses.model import REST, ROTATIONS, Pose, filled
from ..anim import data_paths
from ..rig import skinning
from ..system import bulk
from .assets import resized
from .played import Playback
from .values import Property, shape_key


@dataclass(frozen=True, eq=False)
class _Channel:
    """One property of several bones. Arrays are (frames, bones, size)."""

    path: str
    bones: list[Any]
    rows: Array
    mix: mix.Mix
    touched: Array  # (bones, size)


@dataclass(frozen=True, eq=False)
class Change:
    """What a blend does to one property. Arrays are (frames, size)."""

    root: Any  # the datablock that it is keyed on
    group: str
    path: str
    indices: list[int]  # of the values that the pose sets
    before: Array
    after: Array
    curves: Mapping[int, Curve]  # how the pose keyed it, by index


class PoseApplier:
    """Blends a rig from the pose that it has now toward another, and keeps to its locks.

    With a `reference`, even an empty one, the pose's difference from it is added. With `frames`,
    the blend starts from what the rig plays on those scene frames, and is for `changes`.
    """

    def __init__(
        self,
        rig: Object,
        pose: Pose,
        reference: Pose | None = None,
        frames: Array | None = None,
        obey_locks: bool = True,
    ) -> None:
        self._obey = obey_locks
        self.rig, self._pose, self._reference, self._frames = rig, pose, reference, frames
        self._rows = {name: row for row, name in enumerate(rig.pose.bones.keys())}
        self._playbacks: dict[Any, Playback] = {}
        self.bones = [name for name in pose.bones if name in self._rows]
        self.missing_bones = [name for name in pose.bones if name not in self._rows]
        self.missing_properties: list[str] = []
        self.locked: set[str] = set()
        self._channels = [*self._plain_channels(), *self._rotation_channels()]
        self._singles = list(self._single_properties())
        self._whole = {each.path: self._current(each.path) for each in self._channels}

    @property
    def is_empty(self) -> bool:
        """Tell whether the pose sets nothing at all on this rig."""
        return not (self._singles or any(each.touched.any() for each in self._channels))

    def show(self, factor: float) -> None:
        """Pose the rig at this amount. A factor of 0 puts back exactly what was there."""
        next(self.show_frames(factor))

    def show_frames(self, factor: float) -> Iterator[int]:
        """Pose the rig as each frame of a snippet in turn, and yield that frame's number."""
        channels = [(channel, channel.mix.at(factor)) for channel in self._channels]
        singles = [(s, each.at(factor) if factor else each.start) for s, each, *_ in self._singles]
        for frame in range(len(self._pose)):
            for channel, values in channels:
                self._whole[channel.path][channel.rows] = values[min(frame, len(values) - 1)]
            for path, values in self._whole.items():
                self.rig.pose.bones.foreach_set(path[1:], values.reshape(-1))
            for single, values in singles:
                single.set(values[min(frame, len(values) - 1)])
            self.rig.update_tag()
            yield frame

    @contextmanager
    def shown(self) -> Iterator["PoseApplier"]:
        """Show the whole pose for the length of the block."""
        self.show(1.0)
        try:
            yield self
        finally:
            self.show(0.0)

    def changes(self, factor: float) -> Iterator[Change]:
        """Yield what the blend does to each property that the pose sets."""
        for channel in self._channels:
            values = channel.mix.at(factor).swapaxes(0, 1)
            for row, bone in enumerate(channel.bones):
                after, own = values[row], self._pose.curves.get((bone.name, channel.path), {})
                if factor and own:
                    after = self._as_keyed(bone.name, channel.path, after, factor)
                keyed = channel.touched[row].copy()
                for index, curve in own.items():  # a locked channel takes keys that do not move it
                    keyed[index] |= are_same(curve.played, after[:, index])
                if indices := np.flatnonzero(keyed).tolist():
                    path = data_paths.bone_path(bone.name, channel.path)
                    curves = self._curves(bone.name, channel.path)
                    ends = channel.mix.start[:, row], after
                    yield Change(self.rig, bone.name, path, indices, *ends, curves)
        for single, each, goal, curves in self._singles:
            if indices := np.flatnonzero(~np.isnan(goal[0])).tolist():
                group = (data_paths.split_bone_path(single.path) or ("Other", ""))[0]
                # A curve may overshoot a property's limits, to which Blender holds it as it plays.
                whole = factor == 1 and self._reference is None and bool(curves)
                after = filled(goal, each.start) if whole else each.at(factor)
                yield Change(single.root, group, single.path, indices, each.start, after, curves)

    def _as_keyed(self, bone: str, path: str, values: Array, factor: float) -> Array:
        """Shorten quaternions as the pose's are between its keys, so that as few keys give them."""
        stored = self._pose.bones[bone][path]
        if path != ".rotation_quaternion" or np.isnan(stored).any():
            return values
        lengths = 1 + (vec.norm(stored) - 1) * min(factor**2, 1.0)
        return quat.normalize(values) * lengths[:, None]

    def _curves(self, bone: str, path: str) -> Mapping[int, Curve]:
        """Return a channel's curves. Those of another rotation mode tell when it was keyed."""
        paths = (path, *ROTATIONS) if path in ROTATIONS else (path,)
        return next(filter(None, (self._pose.curves.get((bone, each)) for each in paths)), {})

    def _current(self, path: str) -> Array:
        return bulk.read_floats(self.rig.pose.bones, path[1:], len(REST[path])).astype("f4")

    def _over(self, single: Property) -> Array:
        """Return a property's values before the blend, (frames, size)."""
        if self._frames is None:
            return single.get()[None]
        if single.root not in self._playbacks:
            self._playbacks[single.root] = Playback(single.root, self._frames)
        return self._playbacks[single.root].of(single)

    def _start(self, path: str, names: list[str]) -> Array:
        """Return one channel of the named bones before the blend, (frames, bones, size)."""
        if self._frames is None:
            return self._current(path)[None, [self._rows[name] for name in names]].astype(float)
        found = (Property.find(self.rig, data_paths.bone_path(name, path)) for name in names)
        return np.stack([self._over(each) for each in found if each], axis=1)

    def _channel(self, path: str, bones: list[Any], each: mix.Mix, touched: Array) -> _Channel:
        return _Channel(path, bones, np.array([self._rows[b.name] for b in bones]), each, touched)

    def _plain_channels(self) -> Iterator[_Channel]:
        for path in (path for path in REST if path not in ROTATIONS):
            if not (names := [name for name in self.bones if path in self._pose.bones[name]]):
                continue
            bones = [self.rig.pose.bones[name] for name in names]
            goal = np.stack([self._pose.bones[name][path] for name in names], axis=1)
            start, reference = self._start(path, names), None
            if path in (".location", ".scale"):
                locks = (
                    np.array([getattr(bone, f"lock_{path[1:]}")[:] for bone in bones]) & self._obey
                )
                self._note_locks(names, locks & (np.abs(goal - start) > 1e-6).any(axis=0))
                goal = np.where(locks, np.nan, goal)
            if self._reference is not None:
                given = (
                    self._reference.bones.get(name, {}).get(path, [REST[path]]) for name in names
                )
                reference = filled(np.array([each[0] for each in given]), REST[path])
            each = (mix.scale_mix if "scale" in path else mix.LinearMix)(start, goal, reference)
            yield self._channel(path, bones, each, ~np.isnan(goal[0]))

    def _rotation_channels(self) -> Iterator[_Channel]:
        groups: dict[tuple[str, str], list[tuple[Any, Array]]] = {}
        for bone in map(self.rig.pose.bones.__getitem__, self.bones):
            if found := self._pose.rotation(bone.name, bone.rotation_mode):
                groups.setdefault((bone.rotation_mode, found[0]), []).append((bone, found[1]))
        for (mode, stored), rows in groups.items():
            bones, values = [bone for bone, _ in rows], np.stack([v for _, v in rows], axis=1)
            names, path = [bone.name for bone in bones], "." + rotation_modes.channel(mode)
            start, same = self._start(path, names), mode == stored
            rest = REST["." + rotation_modes.channel(stored)]
            values = filled(values, start if same and self._reference is None else rest)
            goal, exact = rotation_modes.decode(values, stored), values if same else start * np.nan
            by_euler = np.array([len(mode) == 3 or not bone.lock_rotations_4d for bone in bones])
            locks = (
                np.array([(bone.lock_rotation_w, *bone.lock_rotation) for bone in bones])
                & self._obey
            )
            locks[:, 0] &= ~by_euler
            # Locking X, Y and Z is how a rigger stops a bone from turning, whatever W says.
            locks[:, 0] |= locks[:, 1:].all(axis=1)
            reference = None
            if self._reference is not None:
                reference = np.array([_rotation_of(self._reference, name, mode) for name in names])
            each = mix.RotationMix(mode, start, goal, exact, reference, locks, by_euler)
            if reference is None:
                missed = quat.difference(rotation_modes.decode(each.at(1.0), mode), goal) > 1e-3
                self._note_locks(names, missed.T)
            free = ~locks[:, 1:] if len(mode) == 3 else ~locks.all(axis=1)[:, None].repeat(4, 1)
            yield self._channel(path, bones, each, free)

    def _note_locks(self, names: list[str], held: Array) -> None:
        self.locked |= {name for name, row in zip(names, held, strict=True) if row.any()}

    def _single_properties(self) -> Iterator[tuple[Property, mix.Mix, Array, Mapping[int, Curve]]]:
        for label, single, goal, given, curves in self._wanted():
            if single is None:
                self.missing_properties.append(label)
                continue
            start = self._over(single)
            goal, (default, low, high) = resized(goal, start.shape[1]), single.described()
            reference = None
            if self._reference is not None:
                reference = (
                    default if given is None else filled(resized(given, len(default))[0], default)
                )
            each: mix.Mix = mix.StepMix(start, goal, reference)
            if single.kind is float:
                each = mix.slider_mix(start, goal, reference, low, high)
            yield single, each, goal, curves

    def _wanted(
        self,
    ) -> Iterator[tuple[str, Property | None, Array, Array | None, Mapping[int, Curve]]]:
        """Yield each other property's name for messages, itself, its goal, reference and curves."""
        pose, base = self._pose, Pose({}) if self._reference is None else self._reference
        for bone in self.bones:
            for path, goal in pose.bones[bone].items():
                if path not in REST:
                    single = Property.find(self.rig, data_paths.bone_path(bone, path))
                    given = base.bones.get(bone, {}).get(path)
                    yield bone + path, single, goal, given, self._curves(bone, path)
        for path, goal in pose.others.items():
            curves = pose.curves.get((None, path), {})
            yield path, Property.find(self.rig, path), goal, base.others.get(path), curves
        meshes = skinning.meshes_of(self.rig) if pose.shapes else []
        for name, keys in pose.shapes.items():
            # On another character the mesh has another name, so any with the key will do.
            owners = [mesh for mesh in meshes if mesh.name == name] or meshes
            for key, goal in keys.items():
                found: list[Any] = [each for mesh in owners if (each := shape_key(mesh, key))]
                curves = {0: curve} if (curve := pose.shape_curves.get((name, key))) else {}
                for single in found or [None]:
                    yield key, single, goal, base.shapes.get(name, {}).get(key), curves


def _rotation_of(pose: Pose, bone: str, mode: str) -> Array:
    if bone not in pose.bones or (found := pose.rotation(bone, mode)) is None:
        return quat.IDENTITY
    rest = REST["." + rotation_modes.channel(found[0])]
    return rotation_modes.decode(filled(found[1][0], rest), found[0])
