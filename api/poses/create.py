"""Make poses, snippets and their previews."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import bpy
import numpy as np
from bpy.types import Action, Object

from ...bridge.poses import assets
from ...bridge.poses.applier import PoseApplier
from ...bridge.poses.capture import capture
from ...bridge.poses.previews import render_preview
from ...bridge.poses.values import visiting
from ...bridge.rig import armature
from ...core.errors import PosewrightError
from ...core.limits import MOST_SNIPPET_FRAMES
from ...core.math import quat, vec
from ...core.math.vec import Array
from ...core.poses.model import Pose
from ...core.rig.body.find import find_body
from ...core.settings import LAST_FRAME
from ...services.poses.storage import AnyPose, Destination, Library, change, check_name, load
from .use import Blend, Options, chosen_bones, posable


def create_pose(
    rig: Object,
    name: str,
    *,
    bones: Sequence[str] | None = None,
    shape_keys: bool = False,
    catalog: str | None = None,
    library: Library | None = None,
    preview: bool = True,
) -> Any:
    """A pose asset of `bones` as they are now: by default the selected ones, or all if none is.

    Returns the new Action, or in a `library` a PoseAsset. With no `catalog`, it goes in the one
    that the Asset Browser shows.
    """
    check_name(name)
    pose = capture(rig, chosen_bones(armature.require_armature(rig, "rig"), bones), shape_keys)
    picture = picture_of(rig, pose) if preview else None
    return Destination(library, catalog).store(name, pose, rig, picture)


def create_poses(
    rig: Object, name: str = "Pose", frames: Iterable[int] | None = None, **options: Any
) -> list[Any]:
    """One for each frame, or with no `frames` for each marker of the scene, named after it."""
    check_name(name)
    armature.require_armature(rig, "rig")
    if frames is None:
        markers = sorted(bpy.context.scene.timeline_markers, key=lambda marker: marker.frame)
        wanted = [(marker.frame, marker.name.strip() or name) for marker in markers]
    else:
        wanted = [(frame, f"{name} {frame:03}") for frame in _checked(frames)]
    if not wanted:
        what = (
            "The scene has no markers. Add some"
            if frames is None
            else "There are no frames from start to end. Give some"
        )
        raise PosewrightError(f"{what}, to make a pose of each.")
    found = []
    with visiting() as visit:
        for frame, each in wanted:
            visit(frame)
            found.append(create_pose(rig, each, **options))
    return found


def create_snippet(
    rig: Object,
    name: str,
    start: int,
    end: int,
    *,
    bones: Sequence[str] | None = None,
    shape_keys: bool = False,
    catalog: str | None = None,
    library: Library | None = None,
    preview: bool = True,
) -> Any:
    """As create_pose, for every frame of the rig's action from `start` to `end`."""
    check_name(name)
    if _checked([start, end]) and not 0 < end - start < MOST_SNIPPET_FRAMES:
        raise PosewrightError(
            f"A snippet cannot run from frame {start} to {end}. "
            f"Give 2 to {MOST_SNIPPET_FRAMES} frames."
        )
    names = chosen_bones(armature.require_armature(rig, "rig"), bones)
    pose, picture = capture(rig, names, shape_keys, np.arange(start, end + 1.0)), None
    if preview:
        with visiting() as visit:
            visit((start + end) // 2)
            picture = picture_of(rig, pose)
    return Destination(library, catalog).store(name, pose, rig, picture)


def convert_pose_markers(
    action: Action,
    rig: Object | None = None,
    *,
    catalog: str | None = None,
    library: Library | None = None,
) -> list[Any]:
    """A pose asset for each pose marker of an old library. With a `rig`, they get previews."""
    if not isinstance(action, Action) or not action.pose_markers:
        name = getattr(action, "name", action)
        raise PosewrightError(f"Action {name!r} has no pose markers. Pick an old pose library.")
    poses = [
        (m.name or "Pose", assets.read_pose(action, rig, m.frame)) for m in action.pose_markers
    ]
    found = []
    for name, pose in ((name, pose) for name, pose in poses if pose.bones):
        picture = None
        if rig is not None:
            with PoseApplier(posable(rig), pose).shown():
                picture = picture_of(rig, pose)
        found.append(Destination(library, catalog).store(name, pose, rig, picture))
    if not found:
        raise PosewrightError(f"No bone is keyed on a pose marker of '{action.name}'. Key some.")
    return found


def refresh_preview(rig: Object, pose: AnyPose, *, own_frame: bool = True) -> None:
    """Render the pose on the rig, on the frame that it was made on or else on the current one."""
    with visiting() as visit:
        if own_frame:
            visit(load(pose, posable(rig)).start)
        blend = Blend(rig, pose, Options(bones=rig.pose.bones.keys()))
        with blend.applier.shown():
            picture = render_preview(rig, blend.report.bones, _ahead(rig))
    change(pose, lambda action: assets.write_preview(action.preview_ensure(), picture))


def picture_of(rig: Object, pose: Pose) -> Array:
    return render_preview(rig, [name for name in pose.bones if name in rig.pose.bones], _ahead(rig))


def _ahead(rig: Object) -> Array:
    """The way that the rig faces now, if it has a body to tell by."""
    with suppress(PosewrightError):
        body = find_body(armature.read_skeleton(rig, skin=False))
        bpy.context.view_layer.update()
        heads = [(rig.matrix_world @ rig.pose.bones[name].head)[:] for name in body.skeleton.names]
        now = replace(body.rest, positions=np.array([heads]))
        return quat.rotate(quat.yaw(body.heading(now)[0]), vec.FORWARD)
    return vec.FORWARD


def _checked(frames: Iterable[int]) -> list[int]:
    frames = list(frames) if isinstance(frames, Iterable) else [frames]
    for frame in frames:
        if not isinstance(frame, int | np.integer) or abs(frame) > LAST_FRAME:
            raise PosewrightError(
                f"{frame!r} is not a frame. Give a whole number from {-LAST_FRAME} to {LAST_FRAME}."
            )
    return [int(frame) for frame in frames]
