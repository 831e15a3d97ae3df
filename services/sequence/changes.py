"""Fingerprint the clips of a sequence, to notice edits to their keys and armatures."""

from collections.abc import Iterable, Mapping
from itertools import accumulate, compress
from numbers import Real
from typing import Any

import numpy as np
from bpy.types import Action, FCurve, Object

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
    curves = actions.unmuted(action, armature)
    digest.add("|".join([curve.data_path for curve in curves]), *_keys(curves))
    digest.add([curve.array_index for curve in curves], [len(curve.modifiers) for curve in curves])
    return str(digest)


def _keys(curves: list[FCurve]) -> list[Array]:
    """Read the keys of all the curves, with as much of their shape as shows on whole frames."""
    points = [curve.keyframe_points for curve in curves]
    sizes = np.array(list(map(len, points)), int)
    points, counts = list(compress(points, sizes)), sizes[sizes > 0]
    keys, lasts = _joined(points, "co", 2, np.float32), np.cumsum(counts) - 1
    sparse = keys[2 * lasts] - keys[2 * (lasts - counts + 1)] > counts - 0.5
    points, between = list(compress(points, sparse)), counts[sparse]
    kinds = _joined(points, "interpolation", 1, np.uint8)
    curved = np.maximum.reduceat(kinds, np.cumsum(between) - between) > actions.LINEAR
    points = list(compress(points, curved))
    handles = [_joined(points, name, 2, np.float32) for name in _HANDLES]
    return [sizes, keys, kinds, *handles, _joined(points, "easing", 1, np.uint8)]


def _joined(points: list[Any], name: str, width: int, kind: type) -> Array:
    """Read a property of the keys of many curves, in the type that Blender copies fastest."""
    ends = list(accumulate((width * len(each) for each in points), initial=0))
    values: Array = np.empty(ends[-1], kind)
    view = values.data  # which is sliced much faster than an array
    for each, start, end in zip(points, ends, ends[1:], strict=False):
        each.foreach_get(name, view[start:end])
    return values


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
