"""Fingerprint the clips of a sequence, to notice edits to their keys and armatures."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np
from bpy.types import Action, Object

from ...bridge.anim import actions, sampling
from ...bridge.system import bulk
from ...bridge.system.fingerprint import Fingerprint
from ...core.math.vec import Array
from ...properties.sequence_store import Entry, plays_sequence, read_entries
from ...properties.stack_types import Stack

Pair = tuple[Object, Action]
_HANDLES = ("handle_left", "handle_right")


def pairs_of(entries: Iterable[Entry]) -> list[Pair]:
    """List each armature and action that plays, once."""
    return list(dict.fromkeys((e.armature, e.action) for e in entries if e.armature and e.action))


def digest_of(armature: Object, action: Action) -> str:
    """Hash an action's keys, range and rate, and the rest pose of the armature that plays it."""
    bones = armature.data.bones
    numbers = [value for value in action.values() if isinstance(value, Real)]  # its rate is one
    span = action.use_frame_range and action.frame_range[:]
    digest = Fingerprint(bones.keys(), bulk.read_floats(bones, "matrix_local", 16), numbers, span)
    settings, keys = [], [np.empty(0, np.uint8)]
    for curve in actions.curves(action, armature):
        points, group = curve.keyframe_points, curve.group
        count, muted = len(points), curve.mute or bool(group and group.mute)
        settings.append((curve.data_path, curve.array_index, count, muted, len(curve.modifiers)))
        keys.append(_raw(points, "co", 2 * count, np.float32))
        frames = keys[-1].view(np.float32)[::2]
        if count > 1 and frames[-1] - frames[0] > count - 0.5:  # the frames between keys show
            keys += [_raw(points, name, 2 * count, np.float32) for name in _HANDLES]
            keys += [_raw(points, name, count, np.uint8) for name in ("interpolation", "easing")]
    digest.add(settings, np.concatenate(keys))
    return str(digest)


def _raw(points: Any, name: str, count: int, kind: type) -> Array:
    """Read a property of all the keys as bytes, in the type that Blender copies fastest."""
    values: Array = np.empty(count, kind)
    points.foreach_get(name, values)
    return values.view(np.uint8)


def add_clips(digest: Fingerprint, stack: Stack, known: Mapping[Pair, str] | None = None) -> None:
    """Add the motion of the clips to a fingerprint, if the sequence is the stack's source.

    `known` has the digests that a run has just made.
    """
    if plays_sequence(stack):
        entries = read_entries(stack)
        digest.add([bool(each.armature and each.action) for each in entries], sampling.scene_fps())
        digest.add([known[pair] if known else digest_of(*pair) for pair in pairs_of(entries)])


def clip_inputs(stack: Stack) -> list[object]:
    """List the data whose edits can change the motion of the clips."""
    pairs = pairs_of(read_entries(stack)) if plays_sequence(stack) else []
    return [each for armature, action in pairs for each in (armature.data, action)]
