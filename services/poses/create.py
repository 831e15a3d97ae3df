"""Make poses, snippets and their previews."""

from collections.abc import Sequence
from dataclasses import dataclass

import bpy
from bpy.types import Action, Object

from ...bridge.anim import markers
from ...bridge.poses import assets
from ...bridge.poses.applier import PoseApplier
from ...bridge.poses.capture import capture
from ...bridge.poses.values import visiting
from ...core.errors import PosewrightError
from .previews import render_thumbnail
from .rigs import bones_to_store, require_posable
from .snippets import read_snippet
from .storage import AnyPose, Destination, Library, check_name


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
    pose = capture(rig, bones_to_store(rig, options.bones), options.shape_keys)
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
    bones = bones_to_store(rig, options.bones)
    pose, picture = read_snippet(rig, bones, start, end, options.shape_keys), None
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
