"""A pose to and from an Action, as Blender's own pose library keeps it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from bpy.types import Action, FCurve, Object

from ...core.errors import PosewrightError
from ...core.math.vec import Array
from ...core.poses import extras_format
from ...core.poses.model import REST, Pose, Values
from ..anim import actions, data_paths
from ..anim.actions import Track

EXTRAS = "posewright_pose"
_ABOUT = ("author", "description", "copyright", "license")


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
    ranges = np.array([curve.range()[:] for curve in curves] or [(known.get("start", 1),) * 2])
    first, last = (ranges.min(), ranges.max()) if marker is None else (marker, marker)
    frames = first + np.arange(round(last - first) + 1 if curves else known.get("frames", 1))

    bones: dict[str, Values] = {}
    others: Values = {}
    for curve in curves:
        bone, path = data_paths.split_bone_path(curve.data_path) or (None, curve.data_path)
        if path == ".rotation_mode" or path.startswith(actions.SETTINGS_PATH):
            continue
        group = others if bone is None else bones.setdefault(bone, {})
        size = len(REST[path]) if path in REST else curve.array_index + 1
        if curve.array_index < size:
            group[path] = resized(group.get(path, np.zeros((len(frames), 0))), size, shrink=False)
            group[path][:, curve.array_index] = actions.sample(curve, frames)
    pose = Pose(bones, others, start=round(first))
    if not curves and known.get("shapes"):
        pose = replace(pose, shapes={"": {"": np.zeros((len(frames), 1))}})  # only for its length
    return extras_format.completed(pose, known, action.name)


def resized(values: Array, size: int, shrink: bool = True) -> Array:
    """Give (frames, n) values `size` columns, with NaN in any that are added."""
    more = np.full((len(values), max(size - values.shape[1], 0)), np.nan)
    return np.hstack([values[:, :size] if shrink else values, more])


def write_pose(action: Action, rig: Object | None, pose: Pose, catalog: str | None = None) -> None:
    """Replace what the action has for this rig. With no `catalog`, the one that it notes stays."""
    if not (pose.bones or pose.others or pose.shapes):
        raise PosewrightError(f"Pose '{action.name}' would be empty. Keep a bone, or delete it.")
    catalog = extras(action).get("catalog", "") if catalog is None else catalog
    groups = [(bone, data_paths.bone_path(bone), values) for bone, values in pose.bones.items()]
    tracks = [
        Track(group, prefix + path, column[:, None], index)
        for group, prefix, values in (*groups, ("Object", "", pose.others))
        for path, each in values.items()
        for index, column in enumerate(each.T)
        if not np.isnan(column).any()
    ]
    actions.write(action, rig, tracks, pose.start)
    action[EXTRAS] = extras_format.dumps(pose, catalog)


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

    def describe(other: Action) -> None:
        for field, text in texts.items():
            setattr(other.asset_data, field, text)
        for tag in tags:
            other.asset_data.tags.new(tag)

    return describe


def _is_plain(curve: FCurve) -> bool:
    """Tell whether a curve is no more than its value on each frame."""
    return actions.keys_every_frame(curve) and not (curve.modifiers or curve.mute)


def clone(action: Action, other: Action) -> None:
    """Fill the empty action `other` with this asset's keys, properties, catalog and preview."""
    if len(getattr(action, "slots", ())) > 1:
        raise PosewrightError(
            f"Pose '{action.name}' is of several rigs. Open its file to rename it."
        )
    if action.pose_markers or not all(map(_is_plain, actions.curves(action, None))):
        raise PosewrightError(
            f"'{action.name}' has curves or markers that would not survive being written anew. "
            "Open its file to rename it."
        )
    for key in action.keys():  # noqa: SIM118
        other[key] = action[key]
    write_pose(other, None, read_pose(action, None))
    other.asset_mark()
    other.asset_data.catalog_id = action.asset_data.catalog_id
    description_of(action)(other)
    if (pixels := read_preview(action)) is not None:
        write_preview(other.preview_ensure(), pixels)
