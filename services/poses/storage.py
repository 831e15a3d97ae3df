"""Where poses are kept: in the open file as actions, or in a library's files."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import bpy
from bpy.types import Action, Object

from ...bridge.poses import assets, browser, library
from ...bridge.system.progress import progress_bar
from ...core.errors import PosewrightError, listing, suggestion
from ...core.math.vec import Array
from ...core.poses import catalogs
from ...core.poses.model import Pose

Library: TypeAlias = str | os.PathLike[str]
FAVOURITE = "Favourite"  # a tag, so that it goes with the pose and Blender's search finds it
changes = [0]  # counts writes, so that lists know when to look again
listeners: list[Callable[[], None]] = []  # called after each write; the layer above fills it


@dataclass(frozen=True)
class PoseAsset:
    """A pose or a snippet in a library. Its `file` is None if it is in the open file."""

    name: str
    file: Path | None = None
    catalog: str = ""
    frames: int = 1  # more for a snippet
    tags: tuple[str, ...] = ()
    description: str = ""

    @property
    def favourite(self) -> bool:
        return FAVOURITE.casefold() in map(str.casefold, self.tags)


AnyPose: TypeAlias = Action | PoseAsset


def folder_of(name: Library) -> Path:
    """Return the folder of a library that is given by its name in the preferences, or by path."""
    known = library.known_libraries()
    if isinstance(name, str) and name in known:
        return known[name]
    if not isinstance(name, str | os.PathLike):
        raise PosewrightError(f"'library' is {name!r}; give a folder, or one of {listing(known)}.")
    if isinstance(name, str) and not Path(name).exists() and (hint := suggestion(name, known)):
        raise PosewrightError(f"There is no library '{name}'.{hint}")
    return Path(name)


def find_poses(source: Library | None = None, problems: list[str] | None = None) -> list[PoseAsset]:
    """List the poses in the open file, or in a library, a folder or one .blend.

    A file that cannot be read must not hide the others, so its error goes into `problems`.
    """
    problems = [] if problems is None else problems
    if source is None:
        paths = library.catalog_paths(library.local_root())
        return [
            describe(a, None, paths) for a in bpy.data.actions if a.asset_data and not a.library
        ]
    place = folder_of(source)
    if not place.exists():
        raise PosewrightError(f"There is no library, folder or file '{source}'. Check the path.")
    if place.is_file():
        return poses_in(place, library.catalog_paths(library.root_of(place)))
    found, paths = [], library.catalog_paths(library.root_of(place / "any"))
    for file in library.blend_files(place):
        try:
            found += poses_in(file, paths)
        except PosewrightError as error:
            problems.append(str(error))
    return found


def poses_in(file: Path, paths: dict[str, str]) -> list[PoseAsset]:
    """List the poses in one .blend. `paths` has each catalog's path by its UUID."""
    if library.is_open(file):
        return find_poses()
    with library.loaded(file) as found:
        return [describe(action, file, paths) for action in found]


def describe(action: Action, file: Path | None, paths: dict[str, str]) -> PoseAsset:
    """Make the PoseAsset of an action. `paths` has each catalog's path by its UUID."""
    data, span = action.asset_data, action.curve_frame_range
    catalog = paths.get(data.catalog_id, "") if data else ""
    if not catalog and data and data.catalog_id.strip("0-"):
        # An unsaved file has nowhere to keep its catalogs, so the pose notes its own.
        with suppress(PosewrightError):
            noted = assets.extras(action).get("catalog", "")
            catalog = noted if catalogs.made_up_id(noted) == data.catalog_id else ""
    tags = tuple(tag.name for tag in data.tags) if data else ()
    frames = round(span[1] - span[0]) + 1
    return PoseAsset(action.name, file, catalog, frames, tags, data.description if data else "")


def local_action(pose: AnyPose) -> Action | None:
    """Return the pose's action in the open file, or None if the pose is in another file."""
    if isinstance(pose, Action):
        try:
            pose.name  # noqa: B018
        except ReferenceError:
            raise PosewrightError("That pose has been deleted. Pick another.") from None
        return pose
    if not isinstance(pose, PoseAsset):
        raise PosewrightError(f"The pose is {pose!r}; give an action, or one from list_poses.")
    if pose.file is not None and not library.is_open(pose.file):
        return None
    if (action := bpy.data.actions.get((pose.name, None))) is None:
        raise PosewrightError(f"There is no pose '{pose.name}' in this file. Pick another.")
    return action


@contextmanager
def opened(pose: AnyPose) -> Iterator[Action]:
    """Give the pose's action. One from another file lasts only for the block."""
    if (action := local_action(pose)) is not None:
        yield action
    else:
        with library.loaded(pose.file, pose.name) as (action,):  # type: ignore[arg-type]
            yield action


def current(pose: PoseAsset) -> PoseAsset:
    """Read a pose's catalog, tags and description again."""
    with opened(pose) as action:
        return describe(action, pose.file, library.catalog_paths(root_of(pose)))


def root_of(pose: AnyPose) -> Path | None:
    """Return the folder that has the pose's catalogs, or None if its file has not been saved."""
    if local_action(pose) is None and isinstance(pose, PoseAsset) and pose.file:
        return library.root_of(pose.file)
    return library.local_root()


def load(pose: AnyPose, rig: Object | None) -> Pose:
    """Read a pose's values. `rig` chooses the slot of an action that has several."""
    with opened(pose) as action:
        return assets.read_pose(action, rig)


def change(pose: AnyPose, edit: Callable[[Action], None]) -> AnyPose:
    """Call `edit` on the pose's action, and save that if it is in a library's file."""
    action = local_action(pose)
    change_each([(pose, edit)])
    return action or pose


def change_each(edits: Sequence[tuple[AnyPose, Callable[[Action], None]]]) -> None:
    """Do as `change` for several poses."""
    try:
        with progress_bar() as progress:
            for number, (pose, edit) in enumerate(edits):
                if (action := local_action(pose)) is None:
                    assert isinstance(pose, PoseAsset) and pose.file
                    library.change(pose.file, pose.name, edit)
                else:
                    _check_own(action)
                    edit(action)
                progress(number / len(edits))
    finally:
        notify_changed()


def check_changeable(poses: Sequence[AnyPose]) -> None:
    """Raise if any of these is no asset or cannot be changed, before any of them is."""
    for pose in poses:
        if (action := local_action(pose)) is None:
            assert isinstance(pose, PoseAsset) and pose.file
            library.check_changeable(pose.file, pose.name)
        elif action.asset_data is None:
            raise PosewrightError(f"Action '{action.name}' is no pose asset. Pick one that is.")
        else:
            _check_own(action)


def _check_own(action: Action) -> None:
    if action.library:
        raise PosewrightError(f"Pose '{action.name}' is linked from a library. Change it there.")
    assets.extras(action)  # one from a newer release is left untouched


@dataclass(frozen=True)
class Destination:
    """Where a new asset is stored: in a library, or with None in the open file.

    `catalog` is a path, "" for none, or None for the one that the Asset Browser shows.
    """

    library: Library | None = None
    catalog: str | None = None

    def store(
        self,
        name: str,
        pose: Pose,
        rig: Object | None,
        preview: Array | None,
        about: Callable[[Action], None] | None = None,
    ) -> AnyPose:
        """Store a pose as an asset. `about` may then give its action a description and tags."""
        check_name(name)
        root = library.local_root() if self.library is None else folder_of(self.library)
        path, key = self._catalog(root)

        def fill(action: Action) -> None:
            assets.write_pose(action, rig, pose, path)
            action.asset_mark()
            if key:
                action.asset_data.catalog_id = key
            if preview is not None:
                assets.write_preview(action.preview_ensure(), preview)
            if about:
                about(action)

        if self.library is None or root is None:
            result: AnyPose = bpy.data.actions.new(name)
            try:
                fill(result)  # type: ignore[arg-type]
            except PosewrightError:
                bpy.data.actions.remove(result)  # type: ignore[arg-type]
                raise
        else:
            file = library.add(root, name, fill, path)
            result = poses_in(file, library.catalog_paths(root))[0]
        notify_changed()
        return result

    def _catalog(self, root: Path | None) -> tuple[str, str | None]:
        """Return the catalog's path and UUID, adding it to the open file's `root` if it is new.

        A library's catalog is left to `library.add`, so that a pose that fails adds none.
        """
        if not isinstance(self.catalog, str | None):
            raise PosewrightError(
                f"'catalog' is {self.catalog!r}; give a path such as 'Hands/Left'."
            )
        path = catalogs.clean(self.catalog or "")
        shown = browser.active_place()[1] if self.catalog is None else None
        if shown and not (path := catalog_path(shown)):
            return "", shown  # a catalog that is not saved yet has no path, but its UUID serves
        if not path or self.library is not None:
            return path, None
        return path, catalog_key(root, path)


def catalog_key(root: Path | None, path: str) -> str:
    """Return a catalog's UUID, and add the catalog to `root`. An unsaved file has no root."""
    return library.ensure_catalog(root, path) if root else catalogs.made_up_id(path)


def catalog_path(key: str) -> str:
    """Look a catalog's UUID up in every library, and return its path or ""."""
    roots = (library.local_root(), *library.known_libraries().values())
    return next(filter(None, (library.catalog_paths(root).get(key) for root in roots)), "")


def check_name(name: object) -> None:
    if not isinstance(name, str) or not name.strip():
        raise PosewrightError(f"A pose cannot be named {name!r}. Give it a name.")


def notify_changed() -> None:
    """Tell the Poses tab, the Asset Browsers and linked targets that a pose has changed."""
    changes[0] += 1
    browser.refresh_browsers()
    for listener in listeners:
        listener()
