"""Make poses, snippets and their previews."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import bpy
import numpy as np
from bpy.types import Action, Object

from ...bridge.anim import markers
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
from .apply import PoseBlend
from .fitting import ApplyOptions
from .rigs import chosen_bones, require_posable
from .storage import AnyPose, Destination, Library, change, check_name, load


@dataclass(frozen=True)
class CreateOptions:
    """What goes into a new asset and where it is stored, as `api.create_pose` describes."""

    bones: Sequence[str] | None = None
    shape_keys: bool = False
    catalog: str | None = None
    library: Library | None = None
    preview: bool = True

    @property
    def destination(self) -> Destination:
        return Destination(self.library, self.catalog)


def store_pose(rig: Object, name: str, options: CreateOptions) -> AnyPose:
    """Store the rig's current pose as an asset."""
    check_name(name)
    pose = capture(rig, chosen_bones(rig, options.bones), options.shape_keys)
    picture = render_thumbnail(rig, pose) if options.preview else None
    return options.destination.store(name, pose, rig, picture)


def store_poses(
    rig: Object, name: str, frames: Sequence[int] | None, options: CreateOptions
) -> list[AnyPose]:
    """Store an asset for each frame, or with no `frames` for each marker of the scene."""
    check_name(name)
    if frames is None:
        markers = sorted(bpy.context.scene.timeline_markers, key=lambda marker: marker.frame)
        wanted = [(marker.frame, marker.name.strip() or name) for marker in markers]
        mend = "The scene has no markers. Add some"
    else:
        wanted = [(frame, f"{name} {frame:03}") for frame in frames]
        mend = "There are no frames from start to end. Give some"
    if not wanted:
        raise PosewrightError(f"{mend}, to make a pose of each.")
    stored = []
    with visiting() as visit:
        for frame, title in wanted:
            visit(frame)
            stored.append(store_pose(rig, title, options))
    return stored


def store_snippet(rig: Object, name: str, start: int, end: int, options: CreateOptions) -> AnyPose:
    """Store the frames of the rig's action from `start` to `end` as one asset."""
    check_name(name)
    if not 0 < end - start < MOST_SNIPPET_FRAMES:
        raise PosewrightError(
            f"A snippet cannot run from frame {start} to {end}. "
            f"Give 2 to {MOST_SNIPPET_FRAMES} frames."
        )
    bones, frames = chosen_bones(rig, options.bones), np.arange(start, end + 1.0)
    pose, picture = capture(rig, bones, options.shape_keys, frames), None
    if options.preview:
        with visiting() as visit:
            visit((start + end) // 2)
            picture = render_thumbnail(rig, pose)
    return options.destination.store(name, pose, rig, picture)


def store_marked_poses(
    action: Action, rig: Object | None, destination: Destination
) -> list[AnyPose]:
    """Store an asset for each pose marker of an old library. With a `rig`, they get previews."""
    marked = markers.users_markers(action)
    poses = [(m.name or "Pose", assets.read_pose(action, rig, m.frame)) for m in marked]
    stored = []
    for name, pose in ((name, pose) for name, pose in poses if pose.bones):
        picture = None
        if rig is not None:
            with PoseApplier(require_posable(rig), pose).shown():
                picture = render_thumbnail(rig, pose)
        stored.append(destination.store(name, pose, rig, picture))
    if not stored:
        raise PosewrightError(f"No bone is keyed on a pose marker of '{action.name}'. Key some.")
    return stored


def render_preview_again(rig: Object, pose: AnyPose, own_frame: bool = True) -> None:
    """Render the pose on the rig, on the frame that it was made on or else on the current one."""
    with visiting() as visit:
        if own_frame:
            visit(load(pose, require_posable(rig)).start)
        blend = PoseBlend(rig, pose, ApplyOptions(bones=rig.pose.bones.keys()))
        with blend.applier.shown():
            picture = render_preview(rig, blend.report.bones, _facing(rig))
    change(pose, lambda action: assets.write_preview(action.preview_ensure(), picture))


def render_thumbnail(rig: Object, pose: Pose) -> Array:
    """Render the rig as it is now, framed on the pose's bones, as packed RGBA pixels."""
    return render_preview(
        rig, [name for name in pose.bones if name in rig.pose.bones], _facing(rig)
    )


def _facing(rig: Object) -> Array:
    """Return the world direction that the rig faces now, or -Y if no body is found in it."""
    with suppress(PosewrightError):
        body = find_body(armature.read_skeleton(rig, skin=False))
        bpy.context.view_layer.update()
        heads = [(rig.matrix_world @ rig.pose.bones[name].head)[:] for name in body.skeleton.names]
        now = replace(body.rest, positions=np.array([heads]))
        return quat.rotate(quat.yaw(body.heading(now)[0]), vec.FORWARD)
    return vec.FORWARD
