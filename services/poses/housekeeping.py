"""Tag, describe and file poses, several at once, and search them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bpy.types import Action

from ...bridge.poses import library, metadata
from ...core.errors import PosewrightError
from ...core.poses import catalogs
from . import storage
from .storage import AnyPose, PoseAsset

TAG_BYTES = 63  # all that Blender keeps of a tag


@dataclass(frozen=True)
class Edit:
    """A change to what poses are found by. None leaves that field as it is."""

    add_tags: Sequence[str] = ()
    remove_tags: Sequence[str] = ()
    description: str | None = None
    catalog: str | None = None
    favourite: bool | None = None


def checked_tags(tags: object, name: str = "tags") -> list[str]:
    """Return the tags without spaces round them, or raise if Blender could not keep one whole."""
    if isinstance(tags, str) or not isinstance(tags, Iterable):
        raise PosewrightError(f"'{name}' is {tags!r}; give a list of words.")
    found = list(tags)
    for tag in found:
        if not isinstance(tag, str) or not 0 < len(tag.strip().encode()) <= TAG_BYTES:
            raise PosewrightError(f"{tag!r} cannot be a tag. Give text of 1 to {TAG_BYTES} bytes.")
    return [tag.strip() for tag in found]


def check_text(text: object, name: str) -> None:
    if not isinstance(text, str | None):
        raise PosewrightError(f"'{name}' is {text!r}; give text.")


def edit_poses(poses: Sequence[AnyPose], edit: Edit) -> list[AnyPose]:
    """Make one change to each pose. If any of them cannot be changed, none is.

    Returns the actions that were given, and a PoseAsset as it now is for each of the others.
    """
    add, remove = checked_tags(edit.add_tags, "add_tags"), checked_tags(edit.remove_tags)
    check_text(edit.description, "description")
    check_text(edit.catalog, "catalog")
    if edit.favourite is not None:
        (add if edit.favourite else remove).append(storage.FAVOURITE)
    storage.check_changeable(poses)
    path = None if edit.catalog is None else catalogs.clean(edit.catalog)
    roots = [storage.root_of(pose) for pose in poses]
    keys = {root: storage.catalog_key(root, path) if path else "" for root in set(roots)}
    edited: list[AnyPose] = []

    def change(pose: AnyPose, root: Path | None, action: Action) -> None:
        metadata.retag(action, add, remove)
        if edit.description is not None:
            action.asset_data.description = edit.description
        if path is not None:
            metadata.set_catalog(action, keys[root], path)
        if isinstance(pose, PoseAsset):
            pose = storage.describe(action, pose.file, library.catalog_paths(root))
        edited.append(pose)

    storage.change_each([(p, partial(change, p, r)) for p, r in zip(poses, roots, strict=True)])
    return edited


def matching(poses: Iterable[PoseAsset], search: str) -> list[PoseAsset]:
    """Keep the poses that have every word in their name, catalog, tags or description."""
    check_text(search, "search")
    words = (search or "").casefold().split()

    def text(pose: PoseAsset) -> str:
        return " ".join((pose.name, pose.catalog, *pose.tags, pose.description)).casefold()

    return [pose for pose in poses if all(word in text(pose) for word in words)]
