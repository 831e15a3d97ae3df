"""Read and write F-Curves in bulk, on actions with slots (4.4 on) and without."""

import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np
from bpy.types import Action, FCurve, Object

from ...core.math import vec
from ...core.math.vec import Array
from ...core.poses import keys as key_model
from ..system.bulk import read_floats
from .data_paths import bone_channel, bone_path

_SLOTTED = bpy.app.version >= (4, 4)
SETTINGS_PATH = "posewright."  # keyed settings share the result's action with its bones
CONSTANT, LINEAR, BEZIER = key_model.CONSTANT, key_model.LINEAR, key_model.BEZIER
SAME_FRAME = key_model.SAME_FRAME
_HELD = 1e-3  # in a channel's own unit; a smaller change is an exporter's rounding


@dataclass(frozen=True, eq=False)
class Track:
    """A property's values: (F, N) from the first frame on, or (1, N) if it never changes."""

    group: str
    data_path: str
    values: Array
    first_index: int = 0


def assigned(obj: Object) -> tuple[Action | None, str]:
    """Return the object's action, and the identifier of its slot."""
    data = obj.animation_data
    if data is None:
        return None, ""
    return data.action, data.action_slot.identifier if _SLOTTED and data.action_slot else ""


def assign(obj: Object, action: Action | None, slot: str = "") -> None:
    """Make the object play an action, in the slot of this identifier or else the best fitting."""
    data = obj.animation_data or obj.animation_data_create()
    data.action = action
    if _SLOTTED and action:
        data.action_slot = action.slots.get(slot) or slot_for(action, obj)


def is_blended(obj: Object) -> bool:
    """Tell whether the NLA mixes the object's action with what is under it."""
    data = obj.animation_data
    return bool(data and (data.action_influence < 1 or data.action_blend_type != "REPLACE"))


def curves(action: Action, obj: Object | None) -> list[FCurve]:
    """List the action's curves that are meant for this object, or with no object for any."""
    if _SLOTTED:
        return slot_curves(action, slot_for(action, obj))
    return list(action.fcurves)  # type: ignore[attr-defined]


def unmuted(action: Action, obj: Object | None) -> list[FCurve]:
    """List the curves that are not muted, by themselves or by their group."""
    found = [curve for curve in curves(action, obj) if not curve.mute]
    holders = _bags(action, slot_for(action, obj)) if _SLOTTED else [action]
    if not any(True in [group.mute for group in each.groups] for each in holders):
        return found
    return [curve for curve in found if not (curve.group and curve.group.mute)]


def playing(action: Action, obj: Object | None) -> dict[str, list[FCurve]]:
    """Group the curves that have an effect by their data path."""
    found: dict[str, list[FCurve]] = {}
    for curve in unmuted(action, obj):
        if not curve.is_empty:
            found.setdefault(curve.data_path, []).append(curve)
    return found


def values(keyed: Mapping[str, list[FCurve]], owner: Any, name: str, frames: Array) -> Array:
    """Read an array property on these frames, (F, N), or as it is, (N,), if it is not keyed."""
    still = np.array(getattr(owner, name))
    if not (own := keyed.get(owner.path_from_id(name))):
        return still
    result = vec.empty(len(frames), len(still))
    result[:] = still
    for curve in own:
        if curve.array_index < len(still):
            result[:, curve.array_index] = sample(curve, frames)
    return result


def slot_curves(action: Action, slot: Any) -> list[FCurve]:
    return [curve for bag in _bags(action, slot) for curve in bag.fcurves]


def _bags(action: Action, slot: Any) -> list[Any]:
    strips: list[Any] = [strip for layer in action.layers for strip in layer.strips] if slot else []
    return [bag for strip in strips if (bag := strip.channelbag(slot))]


def slot_for(action: Action, obj: Object | None) -> Any:
    """Pick the slot that the object plays, or else the one that keys most of its bones."""
    if obj is None:
        return next(iter(action.slots), None)
    current, identifier = assigned(obj)
    if current == action and identifier:
        return action.slots[identifier]

    def fit(slot: Any) -> tuple[bool, int]:
        found = bones_keyed(slot_curves(action, slot), obj) if getattr(obj, "pose", None) else 0
        return bool(found) and slot.name_display == obj.name, found

    slots = [slot for slot in action.slots if slot.target_id_type in (obj.id_type, "UNSPECIFIED")]
    return slots[0] if len(slots) == 1 else max(slots, key=fit, default=None)


def has_own_slot(action: Action, owner: Any) -> bool:
    """Tell whether the action has a slot that is named for this object or these shape keys."""
    slots: Any = action.slots if _SLOTTED else ()
    return any((s.target_id_type, s.name_display) == (owner.id_type, owner.name) for s in slots)


def bones_keyed(keyed: Iterable[FCurve], obj: Object) -> int:
    """Count the object's bones that these curves key."""
    channels = filter(None, map(bone_channel, {curve.data_path for curve in keyed}))
    return len({bone for bone, _ in channels} & set(obj.data.bones.keys()))


def keys_of(curve: FCurve) -> Array:
    """Read each key's frame and value, (N, 2)."""
    return read_floats(curve.keyframe_points, "co", 2)


def interpolations(curve: FCurve) -> Array:
    """Read each key's interpolation, (N,), such as LINEAR."""
    kinds = np.empty(len(curve.keyframe_points), np.uint8)
    curve.keyframe_points.foreach_get("interpolation", kinds)
    return kinds


def moves(action: Action, obj: Object) -> bool:
    """Tell whether the action is more than a held pose."""
    keyed = (keys_of(curve)[:, 1] for curve in curves(action, obj))
    return any(len(keys) > 1 and np.ptp(keys) > _HELD for keys in keyed)


def sample(curve: FCurve, frames: Array) -> Array:
    """Read the curve's values on these frames, (F,), or just one, (1,), if it never changes."""
    keys = keys_of(curve)
    if len(keys) and not curve.modifiers:
        level = keys[0, 1] == keys[-1, 1] and not np.ptp(keys[:, 1])
        first = bisect_left(keys[:, 0], frames[0] - SAME_FRAME)
        span = keys[first : first + len(frames)]
        if len(span) == len(frames) and np.abs(span[:, 0] - frames).max() < SAME_FRAME:
            return keys[0, 1:] if level else span[:, 1]
        if len(keys) == 1 or (level and _has_level_handles(curve, keys[0, 1])):
            return keys[0, 1:]
    return np.fromiter(map(curve.evaluate, frames.tolist()), float, len(frames))


def is_stepped(curve: FCurve) -> bool:
    """Tell whether the curve jumps from key to key, as that of a switch does."""
    return bool((interpolations(curve) == CONSTANT).all())


def _has_level_handles(curve: FCurve, value: float) -> bool:
    sides = ("handle_left", "handle_right")
    return all(
        np.abs(read_floats(curve.keyframe_points, side, 2)[:, 1] - value).max() <= 1e-7
        for side in sides
    )


def write(
    action: Action,
    obj: Object | None,
    tracks: Iterable[Track],
    start: int,
    cyclic: bool = False,
    spared: Container[tuple[str, int]] = (),
) -> dict[tuple[str, int], int]:
    """Replace the action's curves, except for keyed settings and those that are `spared`.

    Returns the `checksum` of each new curve. Curves are named by their data path and index.
    """
    holder, checksums = _holder(action, obj), {}
    doomed = [c for c in holder.fcurves if (c.data_path, c.array_index) not in spared]
    _remove(holder, [curve for curve in doomed if not curve.data_path.startswith(SETTINGS_PATH)])
    made = [
        (_new_curve(holder, track.group, track.data_path, index), (track.data_path, index), column)
        for track in tracks
        for index, column in enumerate(track.values.T, track.first_index)
    ]
    with _plain_handles(holder):
        for curve, channel, column in made:
            keys = np.empty((len(column), 2), np.float32)
            keys[:, 0], keys[:, 1] = np.arange(start, start + len(keys)), column
            _add_keys(curve, keys)
            curve.keyframe_points.handles_recalc()  # as `update` does, with nothing to sort
            if looped := cyclic and len(keys) > 1:
                repeat = curve.modifiers.new("CYCLES")
                repeat.mode_before = repeat.mode_after = "REPEAT_OFFSET"
            checksums[channel] = zlib.crc32(keys.tobytes(), looped)
    action.update_tag()
    return checksums


def checksum(curve: FCurve) -> int | None:
    """Sum up a curve as `write` does, or return None if `write` makes no curve like it."""
    points, modifiers = curve.keyframe_points, curve.modifiers
    keys, kinds = np.empty(2 * len(points), np.float32), interpolations(curve)
    points.foreach_get("co", keys)
    plain = not curve.mute and curve.extrapolation == "CONSTANT" and (kinds == LINEAR).all()
    if not plain or any(modifier.type != "CYCLES" for modifier in modifiers):
        return None
    return zlib.crc32(keys.tobytes(), len(modifiers))


def is_locked(curve: FCurve) -> bool:
    return bool(curve.lock or (curve.group and curve.group.lock))


def repeats(curve: FCurve) -> bool:
    return any(each.type == "CYCLES" and not each.mute for each in curve.modifiers)


def keys_every_frame(curve: FCurve) -> bool:
    """Tell whether a curve has just one key, or one on each frame from its first to its last."""
    return bool(np.allclose(np.diff(keys_of(curve)[:, 0]), 1.0, atol=SAME_FRAME))


def new(name: str, obj: Any) -> Action:
    """Make an empty action that the object can play."""
    action = bpy.data.actions.new(name)
    if _SLOTTED:
        action.slots.new(obj.id_type, obj.name)
    return action


def write_settings(action: Action, obj: Object, keys: Mapping[str, Array | None]) -> None:
    """Replace the keyed settings by these (N, 2) frames and values, by data path.

    A setting that has None keeps its curve.
    """
    kept = {path for path, points in keys.items() if points is None}
    remove_curves(action, obj, lambda path: path.startswith(SETTINGS_PATH) and path not in kept)
    holder = _holder(action, obj)
    for path, points in keys.items():
        if points is not None:
            curve = _new_curve(holder, "Posewright", path, 0)
            _add_keys(curve, points.astype(np.float32))
            curve.update()


def insert_hold(curve: FCurve, frame: int, length: int) -> None:
    """Keep the curve's value on this frame for `length` frames, and move all that follows later."""
    points, value = curve.keyframe_points, curve.evaluate(frame)
    earlier = [key.interpolation for key in points if key.co.x < frame + SAME_FRAME]
    onward = earlier[-1] if earlier else "LINEAR"
    for key in (key for key in points if key.co.x > frame + SAME_FRAME):
        for point in (key.co, key.handle_left, key.handle_right):
            point.x += length
    for time, kind in ((frame, "LINEAR"), (frame + length, onward)):
        points.insert(time, value).interpolation = kind
    curve.update()


def curve_maker(action: Action, obj: Any) -> Callable[[str, str, int], Any]:
    """Return a function that finds or adds the action's curve of a group, data path and index."""
    holder = _holder(action, obj)
    known = {(curve.data_path, curve.array_index): curve for curve in holder.fcurves}

    def curve_of(group: str, path: str, index: int) -> Any:
        if (path, index) not in known:
            known[path, index] = _new_curve(holder, group, path, index)
        return known[path, index]

    return curve_of


def ensure_assigned(obj: Any) -> Action:
    """Return the object's action, giving it a new action or a slot if it has none."""
    action = assigned(obj)[0]
    if action is None:
        assign(obj, action := new(f"{obj.name}Action", obj))
    if _SLOTTED and not assigned(obj)[1]:
        _holder(action, obj)
        assign(obj, action)
    return action


def insert(obj: Any, tracks: Iterable[Track], times: Array) -> None:
    """Key the assigned action on these times, in place of any keys from the first to the last."""
    action = ensure_assigned(obj)
    curve_of = curve_maker(action, obj)
    for track in tracks:
        for index, column in enumerate(track.values.T, track.first_index):
            curve = curve_of(track.group, track.data_path, index)
            remove_keys(curve, times[0], times[-1])
            for time, value in zip(times.tolist(), column.tolist(), strict=True):
                curve.keyframe_points.insert(time, value, options={"FAST"})
            curve.update()
    action.update_tag()


def remove_keys(curve: FCurve, first: float, last: float) -> None:
    """Remove a curve's keys from one frame to another, both included."""
    points, had = curve.keyframe_points, keys_of(curve)[:, 0]
    for old in np.flatnonzero((had > first - SAME_FRAME) & (had < last + SAME_FRAME))[::-1]:
        points.remove(points[int(old)], fast=True)


def insert_keys(curve: Any, keys: Array) -> None:
    """Add (N, 2) frames and values to a curve. Each is interpolated as the key before it is."""
    for frame, value in keys.tolist():
        before = max(bisect_right(keys_of(curve)[:, 0], frame) - 1, 0)
        how = curve.keyframe_points[before].interpolation
        curve.keyframe_points.insert(frame, value).interpolation = how
    curve.id_data.update_tag()


def _new_curve(holder: Any, group: str, path: str, index: int) -> Any:
    if not _SLOTTED or bpy.app.version >= (5, 0):
        keyword = "group_name" if _SLOTTED else "action_group"
        return holder.fcurves.new(path, index=index, **{keyword: group})
    curve = holder.fcurves.new(path, index=index)
    with suppress(TypeError):  # not allowed in a library's file, which is only loaded for now
        curve.group = (holder.groups.get(group) or holder.groups.new(group)) if group else None
    return curve


def _add_keys(curve: Any, keys: Array) -> None:
    """Fill a new curve with linear keys from (N, 2) frames and values in single precision."""
    points = curve.keyframe_points
    points.add(len(keys))
    points.foreach_set("co", keys.reshape(-1))
    # Blender copies only bytes in bulk. It converts any other type of integer one by one.
    points.foreach_set("interpolation", np.full(len(keys), LINEAR, np.uint8))


@contextmanager
def _plain_handles(holder: Any) -> Iterator[None]:
    """Turn off the smoothing of handles meanwhile. It is slow, and linear keys do not use them."""
    smoothing = np.empty(len(holder.fcurves), np.uint8)
    holder.fcurves.foreach_get("auto_smoothing", smoothing)
    holder.fcurves.foreach_set("auto_smoothing", np.zeros_like(smoothing))
    try:
        yield
    finally:
        holder.fcurves.foreach_set("auto_smoothing", smoothing)


def remove_curves(action: Action, obj: Object | None, unwanted: Callable[[str], bool]) -> None:
    """Remove the curves whose data path is `unwanted`, and any group that this empties."""
    holder = _holder(action, obj)
    _remove(holder, [curve for curve in holder.fcurves if unwanted(curve.data_path)])


def _remove(holder: Any, doomed: list[FCurve]) -> None:
    if len(doomed) == len(holder.fcurves):
        holder.fcurves.clear()
    else:
        for curve in doomed:
            holder.fcurves.remove(curve)
    for name in [group.name for group in holder.groups if not group.channels]:
        holder.groups.remove(holder.groups[name])


def rename_bones(action: Action, obj: Object, names: Mapping[str, str]) -> None:
    """Rename bones in an action that is not in use, which Blender leaves alone."""
    for curve in curves(action, obj):
        for old, new in names.items():
            before, after = bone_path(old), bone_path(new)
            if curve.data_path.startswith(before):
                curve.data_path = after + curve.data_path.removeprefix(before)
                if curve.group and curve.group.name == old:
                    curve.group.name = new


def _holder(action: Action, obj: Object | None) -> Any:
    """Return what holds the curves and groups, making it if need be."""
    if not _SLOTTED:
        return action
    slot = slot_for(action, obj) or action.slots.new("OBJECT", obj.name if obj else "Armature")
    layer = action.layers[0] if action.layers else action.layers.new("Layer")
    strip: Any = layer.strips[0] if layer.strips else layer.strips.new(type="KEYFRAME")
    return strip.channelbag(slot, ensure=True)
