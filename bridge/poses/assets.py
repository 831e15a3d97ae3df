"""A pose to and from an Action, as Blender's own pose library keeps it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from bpy.types import Action, FCurve, Object

from ...core.errors import PosewrightError
from ...core.math.vec import Array
from ...core.poses import extras_format, key_fit
from ...core.poses.keys import Curve, Keys, held_to, without_holds
from ...core.poses.model import REST, Pose, Values
from ..anim import action_copy, actions, data_paths, keyframes
from ..anim.actions import Track
from . import range_keys

EXTRAS = "posewright_pose"
_ABOUT = ("author", "description", "copyright", "license")
# Blender searches all of an action's curves to add one, so their cost grows as their square.
# Past this many bones, one that is at rest is only listed.
MOST_BONES_WITH_CURVES = 800


def extras(action: Action) -> dict[str, Any]:
    """Read what Posewright keeps with a pose beyond its curves, such as its skeleton."""
    return extras_format.read(action.get(EXTRAS), action.name)


def read_pose(action: Action, rig: Object | None, marker: int | None = None) -> Pose:
    """Read an action as a pose, with every frame if it has several.

    With a `marker`, only what is keyed on that frame is read.
    """
    known = extras(action)
    curves = [curve for each in actions.playing(action, rig).values() for curve in each]
    if marker is not None:
        keys = (actions.keys_of(curve)[:, 0] for curve in curves)
        curves = [c for c, at in zip(curves, keys, strict=True) if np.abs(at - marker).min() < 0.01]
    frames = _frames(curves, known) if marker is None else np.array([marker], float)

    bones: dict[str, Values] = {}
    others: Values = {}
    keyed: dict[tuple[str | None, str], dict[int, Curve]] = {}
    for curve in curves:
        bone, path = data_paths.split_bone_path(curve.data_path) or (None, curve.data_path)
        if path == ".rotation_mode" or path.startswith(actions.SETTINGS_PATH):
            continue
        group, index = others if bone is None else bones.setdefault(bone, {}), curve.array_index
        size = len(REST[path]) if path in REST else index + 1
        if index < size:
            group[path] = resized(group.get(path, np.zeros((len(frames), 0))), size, shrink=False)
            group[path][:, index] = actions.sample(curve, frames)
            if len(frames) > 1 and not _is_held(curve):
                played = group[path][:, index].copy()
                if len(own := without_holds(range_keys.of_curve(curve, frames, played))):
                    keyed.setdefault((bone, path), {})[index] = Curve(own, played)
    pose = Pose(bones, others, start=round(frames[0]), curves=keyed)
    return extras_format.completed(pose, known, action.name, len(frames))


def _is_held(curve: FCurve) -> bool:
    """Tell whether a curve is just the one key that stands for a channel that was not keyed."""
    points = curve.keyframe_points
    return len(points) == 1 and points[0].type == "GENERATED" and not curve.modifiers


def _frames(curves: list[FCurve], known: dict[str, Any]) -> Array:
    """Return the whole frames that cover these curves' keys, or the one frame that they are on."""
    if not curves:
        return known.get("start", 1) + np.arange(float(known.get("frames", 1)))
    ranges = np.array([curve.range()[:] for curve in curves])
    first, last = ranges.min(), ranges.max()
    if not round(last - first):
        return np.array([first])
    return np.arange(np.floor(first + actions.SAME_FRAME), np.ceil(last - actions.SAME_FRAME) + 1)


def resized(values: Array, size: int, shrink: bool = True) -> Array:
    """Give (frames, n) values `size` columns, with NaN in any that are added."""
    more = np.full((len(values), max(size - values.shape[1], 0)), np.nan)
    return np.hstack([values[:, :size] if shrink else values, more])


def write_pose(action: Action, rig: Object | None, pose: Pose, catalog: str | None = None) -> None:
    """Replace what the action has for this rig. With no `catalog`, the one that it notes stays."""
    if not (pose.bones or pose.others or pose.shapes):
        raise PosewrightError(f"Pose '{action.name}' would be empty. Keep a bone, or delete it.")
    catalog = extras(action).get("catalog", "") if catalog is None else catalog
    resting = _resting(pose)
    posed = [(bone, values) for bone, values in pose.bones.items() if bone not in resting]
    channels = [
        (bone, path, index, column)
        for bone, values in (*posed, (None, pose.others))
        for path, each in values.items()
        for index, column in enumerate(each.T)
        if not np.isnan(column).any()
    ]
    tracks = [
        Track(bone or "Object", data_paths.bone_path(bone, p) if bone else p, column[:, None], i)
        for bone, p, i, column in channels
    ]
    if (length := len(pose)) == 1:
        actions.write(action, rig, tracks, pose.start)
    else:
        actions.write(action, rig, [], pose.start)
        curve_of = actions.curve_maker(action, rig)
        for track, (bone, path, index, column) in zip(tracks, channels, strict=True):
            keys = _keys(pose.curves.get((bone, path), {}).get(index), column)
            keyframes.write(curve_of(track.group, track.data_path, index), keys.retimed(pose.start))
        _keep_length(action, rig, pose.start, pose.start + length - 1)
    action[EXTRAS] = extras_format.dumps(pose, catalog, resting)


def _resting(pose: Pose) -> dict[str, None]:
    """Name the bones of a very large pose that get no curves, as they are wholly at rest."""
    keyed = {bone for bone, _ in pose.curves}
    return dict.fromkeys(
        name
        for name, own in list(pose.bones.items())[MOST_BONES_WITH_CURVES:]
        if name not in keyed and all(p in REST and (v == REST[p]).all() for p, v in own.items())
    )


def _keys(curve: Curve | None, values: Array) -> Keys:
    """Return a channel's own keys if they play these values, and else one, or one on each frame."""
    if curve and (keys := key_fit.rescaled(curve, values)) is not None:
        return keys
    values = values if np.ptp(values) else values[:1]
    return Keys.at(np.arange(len(values)), values, actions.LINEAR)


def _keep_length(action: Action, rig: Object | None, first: int, last: int) -> None:
    """See that a snippet's keys reach both of its ends, as they are what gives it its length."""
    if curves := [curve for own in actions.playing(action, rig).values() for curve in own]:
        frames, curve = _frames(curves, {}), min(curves, key=lambda c: len(c.keyframe_points))
        ends = first if frames[0] > first else None, last if frames[-1] < last else None
        keyframes.write(curve, held_to(keyframes.read(curve), *ends))


def remove_bones(action: Action, rig: Object | None, pose: Pose) -> None:
    """Take all bones but those of `pose` out of a snippet. The others' curves stay as they are."""

    def is_gone(path: str) -> bool:
        found = data_paths.split_bone_path(path)
        return found is not None and found[0] not in pose.bones

    known = extras(action)
    actions.remove_curves(action, rig, is_gone)
    _keep_length(action, rig, pose.start, pose.start + len(pose) - 1)
    if known:
        resting = {name for names in known.get("resting", {}).values() for name in names}
        kept = [name for name in pose.bones if name in resting]
        action[EXTRAS] = extras_format.dumps(pose, known.get("catalog", ""), kept)


def read_preview(action: Action) -> Array | None:
    """Return a preview as (height, width) packed RGBA, bottom row first, or None."""
    preview: Any = action.preview
    if preview is None or not preview.image_size[0]:
        return None
    pixels = np.empty(tuple(preview.image_size)[::-1], np.int32)
    preview.image_pixels.foreach_get(pixels.reshape(-1))
    return pixels


def write_preview(preview: Any, pixels: Array) -> None:
    preview.image_size = pixels.shape[::-1]
    preview.image_pixels.foreach_set(np.ascontiguousarray(pixels).reshape(-1))
    icon = pixels[:: max(len(pixels) // 32, 1), :: max(len(pixels) // 32, 1)]
    preview.icon_size = icon.shape[::-1]
    preview.icon_pixels.foreach_set(np.ascontiguousarray(icon).reshape(-1))


def description_of(action: Action) -> Callable[[Action], None]:
    """Return a function that gives another asset these texts and tags. It outlives `action`."""
    data = action.asset_data
    texts = {field: getattr(data, field) for field in _ABOUT} if data else {}
    tags = [tag.name for tag in data.tags] if data else []
    own = action_copy.custom_properties(data) if data else {}

    def describe(other: Action) -> None:
        for field, text in texts.items():
            setattr(other.asset_data, field, text)
        for tag in tags:
            other.asset_data.tags.new(tag, skip_if_exists=True)
        for key, value in own.items():
            other.asset_data[key] = value  # type: ignore[index]

    return describe


def contents_of(action: Action) -> Callable[[Action], None]:
    """Return a function that gives another asset this one's curves, markers, custom properties,
    texts and tags. It outlives `action`.
    """
    fill, describe = action_copy.filler(action), description_of(action)
    own = action_copy.custom_properties(action)

    def give(other: Action) -> None:
        fill(other)
        for key, value in own.items():
            if key != EXTRAS or other.get(key) is None:  # a copy notes a catalog of its own
                other[key] = value
        describe(other)

    return give


def can_clone(action: Action) -> bool:
    return action.asset_data is not None and len(getattr(action, "slots", ())) <= 1


def clone(action: Action, other: Action) -> None:
    """Fill the empty action `other` with this asset's keys, properties, catalog and preview."""
    if not can_clone(action):
        raise PosewrightError(
            f"Pose '{action.name}' is of several rigs. Open its file to rename it."
        )
    other.asset_mark()
    other.asset_data.catalog_id = action.asset_data.catalog_id
    contents_of(action)(other)
    if (pixels := read_preview(action)) is not None:
        write_preview(other.preview_ensure(), pixels)
