"""Read the keys that play a range of frames."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from bpy.types import FCurve, Object

from ...core.math.vec import Array
from ...core.poses import key_fit
from ...core.poses.keys import Curve, Keys, cut, repeated, timing_of
from ...core.poses.model import Pose
from ..anim import actions, data_paths, keyframes, sampling
from ..rig import skinning
from .values import action_times, keyed_curves, shape_key


def of_curve(curve: FCurve, times: Array, played: Array) -> Keys:
    """Return keys that play as the curve does at evenly rising `times`, which become 0, 1, 2...

    `played` is the curve's value at each. The keys are the curve's own, unless a modifier changes
    what they play.
    """
    keys, modifiers = keyframes.read(curve), [each for each in curve.modifiers if not each.mute]
    if len(modifiers) == 1 and (gain := _gain_per_cycle(modifiers[0], keys)) is not None:
        keys, modifiers = repeated(keys, gain, times[0], times[-1]), []
    step = (times[-1] - times[0]) / (len(times) - 1)
    keys = keys.retimed(-times[0] / step, 1 / step)
    return _sampled(played, keys) if modifiers else cut(keys, played)


def _gain_per_cycle(modifier: Any, keys: Keys) -> float | None:
    """Return what each cycle adds, if the modifier only repeats the keys, for ever with no jump."""
    if modifier.type != "CYCLES" or np.ptp(keys.times) < 1:
        return None
    limited = modifier.cycles_before or modifier.cycles_after or modifier.use_restricted_range
    gain = float(keys.values[-1] - keys.values[0])
    closes = key_fit.are_same(keys.values[:1], keys.values[-1:])
    seamless = {"REPEAT_OFFSET", "REPEAT"} if closes else {"REPEAT_OFFSET"}
    plain = not (limited or modifier.use_influence)
    return gain if plain and {modifier.mode_before, modifier.mode_after} <= seamless else None


def _sampled(played: Array, timing: Keys | None) -> Keys:
    """Key values exactly: on the frames of `timing`, and on every frame where those do not do."""
    return key_fit.fitted(played[:, None], timing, key_fit.rounding(played))[0][0]


def with_curves(pose: Pose, rig: Object, frames: Array) -> Pose:
    """Add the keys that play it to a snippet that was captured from the rig on these frames."""
    found, source = {}, _Animation(rig, frames)
    for bone, values in (*pose.bones.items(), (None, pose.others)):
        for path, each in values.items():
            if own := source.curves(data_paths.bone_path(bone, path) if bone else path, each):
                found[bone, path] = own
    shapes = {}
    for mesh in (mesh for mesh in skinning.meshes_of(rig) if mesh.name in pose.shapes):
        source = _Animation(mesh.data.shape_keys, frames)
        for name, each in pose.shapes[mesh.name].items():
            if (key := shape_key(mesh, name)) and (own := source.curves(key.path, each)):
                shapes[mesh.name, name] = own[0]
    return replace(pose, curves=found, shape_curves=shapes)


class _Animation:
    """The curves that a datablock may play on some frames: its action's, and then its strips'."""

    def __init__(self, root: Any, frames: Array) -> None:
        self._actions = [(keyed_curves(root), action_times(root, frames))]
        for strip in reversed(sampling.nla_strips(root)):
            if strip.action and strip.frame_start <= frames[-1] and strip.frame_end >= frames[0]:
                times = strip.action_frame_start + (frames - strip.frame_start) / strip.scale
                self._actions.append((actions.playing(strip.action, root), times))

    def curves(self, path: str, values: Array) -> dict[int, Curve]:
        """Return the keys of a property that plays these (frames, size) values, by index."""
        found = ((i, self._keys(path, i, column), column) for i, column in enumerate(values.T))
        return {index: Curve(keys, column) for index, keys, column in found if keys}

    def _keys(self, path: str, index: int, played: Array) -> Keys | None:
        """Return the keys of the curve that alone gives these values, or else sample them."""
        timings = []
        for curve, times in self._candidates(path, index):
            own = np.broadcast_to(actions.sample(curve, times), played.shape)
            timings.append(keys := of_curve(curve, times, own))
            if key_fit.are_same(own, played):
                return keys
        return _sampled(played, timing_of(timings)) if np.ptp(played) else None

    def _candidates(self, path: str, index: int) -> Iterator[tuple[FCurve, Array]]:
        for keyed, times in self._actions:
            if times[-1] > times[0]:
                yield from ((c, times) for c in keyed.get(path, ()) if c.array_index == index)
