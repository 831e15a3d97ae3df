"""Sample an action's channels in step with a retimed motion: looped, and mirrored."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from bpy.types import FCurve, Object

from ...core.anim.cycle import Cycle
from ...core.math import quat, rotation_modes
from ...core.math.vec import Array
from ...core.poses.flip import Flipper
from ...core.poses.model import Pose, Values, filled
from . import actions, data_paths
from .actions import Track

# By data path, (F, N) or (1, N), with NaN for a component that is not keyed.
ChannelValues: TypeAlias = dict[str, Array]
Signal: TypeAlias = Callable[[Array], Array]  # from (F,) times to a channel's values
_SAME_VALUE = 1e-6  # in a channel's own unit; a smaller difference is rounding


@dataclass(frozen=True, eq=False)
class Sampler:
    """Reads curves on the source's frames that a result shows."""

    start: int  # the source's first frame
    times: Array  # (F,) counted from that
    cycle: Cycle | None = None  # if a loop has been cut from the source
    travel: float = np.inf  # a location that changes by more in one cycle is not brought back

    def channels(
        self, owner: Any, keyed: Mapping[str, list[FCurve]], paths: Iterable[str]
    ) -> ChannelValues:
        """Sample these paths of an object or another data-block, which `keyed` has curves for."""
        return {path: self._channel(owner, path, keyed[path]) for path in paths}

    def _channel(self, owner: Any, path: str, curves: list[FCurve]) -> Array:
        stepped = self.cycle is not None and any(map(actions.is_stepped, curves))
        return self.signal(owner, path, partial(self._sample, curves), stepped)

    def signal(self, owner: Any, path: str, sample: Signal, stepped: bool) -> Array:
        """Read one channel, which `sample` gives at any times. A `stepped` one is not closed."""
        values = sample(self.times)
        if self.cycle is None or len(values) == 1 or stepped:
            return values
        bone, name = data_paths.bone_channel(path) or ("", path)
        posed = owner.pose.bones.get(bone) if bone else None
        if posed and name == rotation_modes.channel(posed.rotation_mode):
            return self._closed_rotation(self.cycle, sample, getattr(posed, name), posed)
        travel = self.travel if name == "location" else np.inf
        closed: Array = values + self.cycle.closing(
            lambda times: filled(sample(times), 0.0), self.times, travel
        )
        return closed

    def _closed_rotation(self, cycle: Cycle, sample: Signal, still: Any, bone: Any) -> Array:
        def values(times: Array) -> Array:
            return _completed(sample(times), np.array(still))

        def rotations(times: Array) -> Array:
            return rotation_modes.decode(values(times), bone.rotation_mode)

        closed = quat.mul(cycle.closing_turns(rotations, self.times), rotations(self.times))
        return rotation_modes.encode(closed, bone.rotation_mode)

    def _sample(self, curves: list[FCurve], times: Array) -> Array:
        columns = {curve.array_index: actions.sample(curve, self.start + times) for curve in curves}
        values = np.full((max(map(len, columns.values())), max(columns) + 1), np.nan)
        for index, column in columns.items():
            values[:, index] = column
        return values


def _completed(values: Array, still: Array) -> Array:
    """Fill in a channel's components that are not keyed from its `still` value, (N,)."""
    whole = np.tile(still.astype(float), (len(values), 1))
    count = min(values.shape[1], len(still))
    whole[:, :count] = np.where(np.isnan(values[:, :count]), still[:count], values[:, :count])
    return whole


def as_tracks(channels: ChannelValues, keyed: Mapping[str, list[FCurve]]) -> list[Track]:
    """Make a track of each keyed component, in the group that its curve or its bone has."""
    tracks = []
    for path, values in channels.items():
        group = next((curve.group.name for curve in keyed.get(path, ()) if curve.group), None)
        group = group or (data_paths.split_bone_path(path) or ("Other",))[0]
        for index in np.flatnonzero(~np.isnan(values[0])).tolist():
            column = values[:, index : index + 1]
            tracks.append(Track(group, path, column if np.ptp(column) else column[:1], index))
    return tracks


@dataclass(frozen=True, eq=False)
class RigFlip:
    """Mirrors a rig's channels about its own middle, as pasting a flipped pose does."""

    flipper: Flipper
    # The bones' transforms and numeric properties as they stand. One that only the other side has
    # keys for gets keys too, which is safe for these alone, as Remove can put them back.
    still: ChannelValues

    @classmethod
    def read(cls, obj: Object, flipper: Flipper) -> "RigFlip":
        still = {}
        for bone in obj.pose.bones:
            for name in ("location", rotation_modes.channel(bone.rotation_mode), "scale"):
                still[data_paths.bone_path(bone.name, f".{name}")] = np.array(getattr(bone, name))
            for name, value in bone.items():
                if isinstance(value, int | float):
                    path = data_paths.bone_path(bone.name, data_paths.subscript(name))
                    still[path] = np.array([value], float)
        return cls(flipper, still)

    def flipped(self, channels: ChannelValues) -> ChannelValues:
        """Return every channel that the mirror image needs keyed."""
        known = {path: value[None] for path, value in self.still.items()} | {
            path: _completed(values, self.still[path]) if path in self.still else values
            for path, values in channels.items()
        }
        bones: dict[str, Values] = {}
        others, count = {}, max(map(len, known.values()))
        for path, values in known.items():
            bone, rest = data_paths.split_bone_path(path) or ("", path)
            if rest.startswith(".bbone_"):  # these are mirrored in pairs
                values = np.broadcast_to(values, (count, values.shape[1]))
            if not bone:
                others[path] = values
            elif not rest.startswith(".rotation_") or path in self.still:
                bones.setdefault(bone, {})[rest] = values
        pose = self.flipper.flip(Pose(bones, others))

        images = dict(pose.others)
        for bone, own in pose.bones.items():
            images |= {data_paths.bone_path(bone, rest): values for rest, values in own.items()}
            mode = self.flipper.modes.get(bone)
            if mode and (found := pose.rotation(bone, mode)) and found[0] != mode:
                path = data_paths.bone_path(bone, f".{rotation_modes.channel(mode)}")
                images[path] = rotation_modes.encode(rotation_modes.decode(*found[::-1]), mode)

        def is_needed(path: str) -> bool:
            still = self.still.get(path)
            changes = still is not None and np.abs(images[path] - still).max() > _SAME_VALUE
            return path in channels or bool(changes)

        return channels | {path: images[path] for path in filter(is_needed, images)}
