"""Create, list, change and delete the poses and snippets in a file or an asset library."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from bpy.types import Action, Object

from ..bridge.anim.markers import users_markers
from ..bridge.rig.armature import require_armature
from ..bridge.system.disk import as_path
from ..core.errors import PosewrightError, listing
from ..core.settings import LAST_FRAME
from ..services.poses import create, housekeeping, manage, previews, storage
from ..services.poses.create import CreateOptions
from ..services.poses.previews import View
from ..services.poses.storage import AnyPose, Destination, Library, PoseAsset


def create_pose(
    rig: Object,
    name: str,
    *,
    bones: Sequence[str] | None = None,
    shape_keys: bool = False,
    catalog: str | None = None,
    library: Library | None = None,
    preview: bool = True,
    view: View = "AUTO",
    tags: Sequence[str] = (),
    description: str = "",
) -> Any:
    """Store the rig's current pose as a pose asset.

    Args:
        rig: The armature to read.
        name: The name of the asset. It gets a number if the name is taken.
        bones: The names of the bones to store. The default is the selected bones, or all bones if
            none is selected.
        shape_keys: Also store the shape key values of the rig's meshes.
        catalog: A path such as "Hands/Left", or "" for no catalog. The default is the catalog that
            the Asset Browser shows.
        library: A folder, or the name of a library in the preferences. The default is the open
            file.
        preview: Render a thumbnail, with the scene's Workbench settings and background colour.
        view: Where the thumbnail is seen from. "PART" frames the posed part, "CAMERA" uses the
            scene's camera and "VIEWPORT" the 3D viewport. "AUTO" uses the scene's camera if the
            posed part fills its picture, and else frames that part. A camera object serves too.
        tags: Words to find the pose by.
        description: A note that the pose's tooltip shows.

    Returns:
        The new action, or a `PoseAsset` if it was written to a library.

    Raises:
        PosewrightError: The name is empty, a bone name is unknown, there is no such view, or the
            library cannot be written.
    """
    options = CreateOptions(bones, shape_keys, catalog, library, preview, view, tags, description)
    return create.store_pose(require_armature(rig, "rig"), name, options)


def create_poses(
    rig: Object, name: str = "Pose", frames: Iterable[int] | None = None, **options: Any
) -> list[Any]:
    """Store a pose asset for each of several frames. The scene stays on its current frame.

    Args:
        rig: The armature to read.
        name: The start of each name, which the frame number follows.
        frames: Whole frame numbers. By default there is a pose at each marker of the scene, named
            after the marker.
        **options: The keyword arguments of `create_pose`.

    Returns:
        What `create_pose` returns, for each frame.

    Raises:
        PosewrightError: There are no frames or markers, a frame is not a whole number, or
            `create_pose` would refuse the options.
    """
    require_armature(rig, "rig")
    checked = None if frames is None else _checked_frames(frames)
    return create.store_poses(rig, name, checked, CreateOptions(**options))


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
    view: View = "AUTO",
    tags: Sequence[str] = (),
    description: str = "",
) -> Any:
    """Store the frames of the rig's action from `start` to `end`, both included, as one asset.

    The other arguments are those of `create_pose`. The thumbnail shows the middle frame, and in
    the Poses tab it moves.

    Returns:
        The new action, or a `PoseAsset` if it was written to a library.

    Raises:
        PosewrightError: The range has fewer than two frames or too many, or `create_pose` would
            refuse the options.
    """
    _checked_frames([start, end])
    options = CreateOptions(bones, shape_keys, catalog, library, preview, view, tags, description)
    return create.store_snippet(require_armature(rig, "rig"), name, start, end, options)


def convert_pose_markers(
    action: Action,
    rig: Object | None = None,
    *,
    catalog: str | None = None,
    library: Library | None = None,
) -> list[Any]:
    """Store a pose asset for each pose marker of a pose library from before Blender 3.0.

    Args:
        action: The old library. It is not changed.
        rig: The armature to render previews on. Without one, the poses have no preview.
        catalog: As for `create_pose`.
        library: As for `create_pose`.

    Returns:
        What `create_pose` returns, for each marker on which a bone is keyed.

    Raises:
        PosewrightError: The action has no pose marker on which a bone is keyed.
    """
    if not isinstance(action, Action) or not users_markers(action):
        name = getattr(action, "name", action)
        raise PosewrightError(f"Action {name!r} has no pose markers. Pick an old pose library.")
    return create.store_marked_poses(action, rig, Destination(library, catalog))


def refresh_preview(
    rig: Object, pose: AnyPose, *, own_frame: bool = True, view: View = "AUTO"
) -> None:
    """Render a pose's thumbnail again. The rig's own pose and the current frame are kept.

    Args:
        rig: The armature to show the pose on.
        pose: An action, or a `PoseAsset` from `list_poses`.
        own_frame: Render on the frame that the pose was made on. False uses the current frame.
        view: As for `create_pose`.

    Raises:
        PosewrightError: The pose does not fit the rig, or it is linked and cannot be changed.
    """
    previews.render_again(rig, pose, own_frame, view)


def load_preview(pose: AnyPose, picture: str | os.PathLike[str]) -> None:
    """Make the square in the middle of a picture file the pose's thumbnail.

    Raises:
        PosewrightError: Blender cannot read the picture, or the pose cannot be changed.
    """
    previews.load_picture(pose, as_path(picture, "picture"))


def list_poses(source: Library | None = None, *, search: str = "") -> list[PoseAsset]:
    """List the pose assets and snippets in the open file or in a library.

    Args:
        source: A folder, one .blend, or the name of a library in the preferences. The default is
            the open file. A file in a folder that cannot be read is left out.
        search: Words that must each be in a pose's name, catalog, tags or description.

    Returns:
        A `PoseAsset` for each, which the other functions take as their `pose`.

    Raises:
        PosewrightError: `source` does not exist, or it is one file and that cannot be read.
    """
    return housekeeping.matching(storage.find_poses(source), search)


def edit_poses(
    poses: Iterable[AnyPose],
    *,
    add_tags: Sequence[str] = (),
    remove_tags: Sequence[str] = (),
    description: str | None = None,
    catalog: str | None = None,
    favourite: bool | None = None,
) -> list[Any]:
    """Tag, describe or move poses, or mark them as favourites. What is not given stays.

    Args:
        poses: Actions, or `PoseAsset`s from `list_poses`, of any libraries.
        add_tags: Tags that each pose gets.
        remove_tags: Tags that each pose loses.
        description: The description of each.
        catalog: The catalog to move each to, in its own library. "" is no catalog.
        favourite: Whether each is a favourite, which is a tag named "Favourite".

    Returns:
        The poses. Each `PoseAsset` is a new one, with the new values.

    Raises:
        PosewrightError: A pose is linked, or its file holds more than poses or cannot be written.
            Every pose is checked before the first is changed.
    """
    if not isinstance(poses, Iterable) or isinstance(poses, str):
        raise PosewrightError(f"'poses' is {poses!r}; give a list of poses.")
    edit = housekeeping.Edit(add_tags, remove_tags, description, catalog, favourite)
    return housekeeping.edit_poses(list(poses), edit)


def update_pose(
    rig: Object, pose: AnyPose, mode: str = "ADJUST", *, bones: Sequence[str] | None = None
) -> None:
    """Change a stored pose from the rig's current one, keeping its name, catalog and preview.

    Args:
        rig: The armature to read.
        pose: An action, or a `PoseAsset` from `list_poses`.
        mode: "ADJUST" takes the current values of the bones that the pose has. "REPLACE" makes it
            a pose of `bones`, "ADD" adds or adjusts `bones`, and "REMOVE" takes `bones` out.
        bones: Bone names. The default is the selected bones, or all bones if none is selected.

    Raises:
        PosewrightError: The mode is unknown, or the pose is linked or would be left empty. A
            snippet takes only "REMOVE".
    """
    if mode not in manage.UPDATE_MODES:
        modes = listing(manage.UPDATE_MODES)
        raise PosewrightError(f"'mode' is {mode!r}; it must be one of {modes}.")
    manage.update_pose(require_armature(rig, "rig"), pose, mode, bones)


def rename_pose(pose: AnyPose, name: str) -> Any:
    """Give a pose another name, in the open file or in its library.

    Returns:
        The action, or for a pose in a library a new `PoseAsset` to use in place of `pose`.

    Raises:
        PosewrightError: The name is empty, the pose is linked, or its file holds other data too.
    """
    storage.check_name(name)
    return manage.rename_pose(pose, name)


def delete_pose(pose: AnyPose) -> None:
    """Delete a pose asset.

    An action that is still in use only stops being an asset. A pose in a library leaves its file
    behind as a .blend1.

    Raises:
        PosewrightError: The pose is linked or is no asset, or its file holds other data too.
    """
    manage.delete_pose(pose)


def copy_pose(pose: AnyPose, *, catalog: str | None = None, library: Library | None = None) -> Any:
    """Store a copy of a pose, with the same keys, preview, description and tags.

    `catalog` and `library` say where the copy goes, as for `create_pose`.

    Returns:
        The new action, or a `PoseAsset` if it was written to a library.

    Raises:
        PosewrightError: The pose cannot be read, or the library cannot be written.
    """
    return manage.copy_pose(pose, Destination(library, catalog))


def assign_pose(rig: Object, pose: AnyPose) -> Action:
    """Make a pose the rig's action, so that its keys can be edited.

    A pose in a library is first copied into the open file. The rig remembers its earlier action
    for Back to Previous Action.

    Returns:
        The action that was assigned.

    Raises:
        PosewrightError: The rig is linked or in NLA tweak mode.
    """
    return manage.assign_pose(rig, pose)


def _checked_frames(frames: Iterable[int]) -> list[int]:
    frames = list(frames) if isinstance(frames, Iterable) else [frames]
    for frame in frames:
        if not isinstance(frame, int | np.integer) or abs(frame) > LAST_FRAME:
            raise PosewrightError(
                f"{frame!r} is not a frame. Give a whole number from {-LAST_FRAME} to {LAST_FRAME}."
            )
    return [int(frame) for frame in frames]
