"""Make poses, snippets and their previews."""

from collections.abc import Sequence
from dataclasses import dataclass

import bpy
from bpy.types import Action, Object

from ...bridge.anim import markers
from ...bridge.poses import assets, flipbook, metadata
from ...bridge.poses.capture import capture
from ...bridge.poses.values import visiting
from ...bridge.system.progress import progress_bar
from ...core.errors import PosewrightError
from ...core.poses.model import Pose
from . import housekeeping, previews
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
    view: previews.View = "AUTO"
    tags: Sequence[str] = ()
    description: str = ""

    def __post_init__(self) -> None:
        previews.check_view(self.view)
        housekeeping.check_text(self.description, "description")
        object.__setattr__(self, "tags", housekeeping.checked_tags(self.tags))

    @property
    def destination(self) -> Destination:
        return Destination(self.library, self.catalog)


def store_pose(rig: Object, name: str, options: CreateOptions) -> AnyPose:
    """Store the rig's current pose as an asset."""
    check_name(name)
    pose = capture(rig, bones_to_store(rig, options.bones), options.shape_keys)
    return _store(rig, name, pose, options, None)


def _store(
    rig: Object, name: str, pose: Pose, options: CreateOptions, frame: int | None
) -> AnyPose:
    """Store a pose that has been read, with a preview from this frame or the current one."""
    preview = None
    if options.preview:
        with previews.on_frame(frame):
            preview = previews.render(rig, pose, options.view)

    def about(action: Action) -> None:
        metadata.retag(action, options.tags)
        action.asset_data.description = options.description or ""
        if preview:
            flipbook.write(action, preview)

    return options.destination.store(name, pose, rig, None, about)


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
    with visiting() as visit, progress_bar() as progress:
        for frame, title in wanted:
            visit(frame)
            stored.append(store_pose(rig, title, options))
            progress(len(stored) / len(wanted))
    return stored


def store_snippet(rig: Object, name: str, start: int, end: int, options: CreateOptions) -> AnyPose:
    """Store the frames of the rig's action from `start` to `end` as one asset."""
    check_name(name)
    bones = bones_to_store(rig, options.bones)
    pose = read_snippet(rig, bones, start, end, options.shape_keys)
    return _store(rig, name, pose, options, start + len(pose) // 2)


def store_marked_poses(
    action: Action, rig: Object | None, destination: Destination
) -> list[AnyPose]:
    """Store an asset for each pose marker of an old library. With a `rig`, they get previews."""
    marked = markers.users_markers(action)
    poses = [(m.name or "Pose", assets.read_pose(action, rig, m.frame)) for m in marked]
    stored = []
    for name, pose in ((name, pose) for name, pose in poses if pose.bones):
        picture = None if rig is None else previews.render(require_posable(rig), pose).still
        stored.append(destination.store(name, pose, rig, picture))
    if not stored:
        raise PosewrightError(f"No bone is keyed on a pose marker of '{action.name}'. Key some.")
    return stored
