"""Asset libraries on disk: each new pose gets a file, where Blender's own library puts it."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import bpy
from bpy.types import Action

from ...core.errors import PosewrightError
from ...core.poses import catalogs
from ..system import disk
from ..system.disk import locked, replacing, require_file, silenced
from ..system.file_errors import explain, patiently
from . import assets
from .temp_data import temp_data

SUFFIX = ".blend"
_MANAGED_SUFFIX = ".asset.blend"  # Blender's own, whose files its Asset Browser will not open
_FOLDER = Path("Saved", "Actions")
# What Blender adds to a file of poses when that is opened and saved, and that holds no work.
_OF_ANY_FILE = {"libraries", "scenes", "screens", "workspaces", "window_managers", "linestyles"}
_TEXT: dict[str, Any] = {"encoding": "utf-8", "errors": "surrogateescape"}


def known_libraries() -> dict[str, Path]:
    """Return the folders of the asset libraries in the preferences, by name."""
    entries = bpy.context.preferences.filepaths.asset_libraries
    return {each.name: Path(bpy.path.abspath(each.path)) for each in entries if each.path}


def listed_libraries() -> dict[str, Path]:
    """Return those of `known_libraries` that are enabled and are no copy of an online library."""
    entries = bpy.context.preferences.filepaths.asset_libraries
    off = {
        each.name
        for each in entries
        if not getattr(each, "enabled", True) or getattr(each, "use_remote_url", False)
    }
    return {name: root for name, root in known_libraries().items() if name not in off}


def is_pose_file(file: Path) -> bool:
    """Tell whether a file is named or placed as one that was written to hold a single pose."""
    return file.name.endswith(_MANAGED_SUFFIX) or _is_in_own_folder(file)


def _is_in_own_folder(file: Path) -> bool:
    return file.parent.parts[-2:] == _FOLDER.parts


def root_of(file: Path) -> Path:
    """Return the folder whose catalogs a .blend uses."""
    file = file.absolute()
    roots = {root.absolute() for root in known_libraries().values()}
    above = (p for p in file.parents if p in roots or (p / catalogs.FILE_NAME).is_file())
    return next(above, file.parents[2] if _is_in_own_folder(file) else file.parent)


def local_root() -> Path | None:
    """Return the folder whose catalogs the open file uses, or None if it has not been saved."""
    if not bpy.data.filepath:
        return None
    file = Path(bpy.data.filepath)
    roots = (root for root in known_libraries().values() if root.absolute() in file.parents)
    return next(roots, root_of(file) if _is_in_own_folder(file) else file.parent)


def is_open(file: Path) -> bool:
    return bool(bpy.data.filepath) and Path(bpy.data.filepath).resolve() == file.resolve()


def blend_files(root: Path) -> list[Path]:
    found = []
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(folder, n) for n in files if n.lower().endswith(".blend") and n[0] != "."]
    return sorted(found)


def _catalog_text(root: Path) -> str:
    path = root / catalogs.FILE_NAME
    with disk.reading(path), suppress(FileNotFoundError, NotADirectoryError):
        return patiently(path.read_bytes).decode(**_TEXT)
    return ""


def catalog_paths(root: Path | None) -> dict[str, str]:
    """Return the path of each of a library's catalogs, by UUID."""
    return catalogs.paths(_catalog_text(root)) if root else {}


def ensure_catalog(root: Path, path: str) -> str:
    """Return a catalog's UUID, adding the catalog if it is new. Other lines are not touched."""
    before = _catalog_text(root)
    if (found := catalogs.with_catalog(before, path))[0] == before:
        return found[1]
    with locked(root):
        text, key = catalogs.with_catalog(_catalog_text(root), path)
        _write_catalogs(root, text)
    return key


def _write_catalogs(root: Path, text: str) -> None:
    if text != _catalog_text(root):
        with replacing(root / catalogs.FILE_NAME) as temporary:
            temporary.write_bytes(text.encode(**_TEXT))


@contextmanager
def loaded(file: Path, name: str | None = None) -> Iterator[list[Action]]:
    """Load a file's action assets, or the one named, apart from the open file and for the block."""
    with _loaded(file, name, whole=False) as (_, found):
        yield found


@contextmanager
def _loaded(file: Path, name: str | None, whole: bool) -> Iterator[tuple[Any, list[Action]]]:
    """Do as `loaded`, and give the temporary data too.

    `whole` loads the file's other actions as well, after the named one, so that it can be written
    again. It refuses a file that has more than poses.
    """
    require_file(file)
    with temp_data() as data:
        try:
            source = data.libraries.load(str(file.absolute()), assets_only=name is None)
            with silenced(), source as (offered, taken):
                kinds = set(dir(offered)) - _OF_ANY_FILE - {"actions"}
                more = any(isinstance(each := getattr(offered, k), list) and each for k in kinds)
                named = [each for each in offered.actions if name in (None, each)]
                others = [each for each in offered.actions if each != name and whole and not more]
                taken.actions = named + others
        except (OSError, RuntimeError):
            raise PosewrightError(
                f"Cannot read '{file}': it is damaged, or from a newer Blender."
            ) from None
        if name is not None and not (named and taken.actions[0]):
            raise PosewrightError(f"'{file}' no longer has a pose '{name}'. Refresh the library.")
        found = [action for action in taken.actions if action]
        if whole and (more or not all(map(assets.can_clone, found if others else ()))):
            raise PosewrightError(
                f"'{file}' holds more than pose '{name}'. Open that file to change it there."
            )
        yield data, found


def add(root: Path, name: str, fill: Callable[[Action], None], catalog: str) -> Path:
    """Write a new pose file, and return it. `fill` makes the asset.

    It goes into the catalog of that path, if one is given. A new one is added with the pose.
    """
    folder = root / _FOLDER
    with locked(root):
        taken = [each.name for each in folder.iterdir()] if folder.is_dir() else []
        numbered = (f"{name}.{number:03}" for number in range(1, len(taken) + 1))
        name = next(each for each in (name, *numbered) if not _has(folder, each))
        file = folder / catalogs.file_name(name, taken, SUFFIX)
        if not catalog:
            write_new(file, name, fill)
            return file
        text, key = catalogs.with_catalog(_catalog_text(root), catalog)

        def fill_and_file(action: Action) -> None:
            fill(action)
            action.asset_data.catalog_id = key

        write_new(file, name, fill_and_file, partial(_write_catalogs, root, text))
        return file


def _has(folder: Path, name: str) -> bool:
    for suffix in (SUFFIX, _MANAGED_SUFFIX):
        with suppress(PosewrightError), loaded(folder / catalogs.file_name(name, (), suffix), name):
            return True
    return False


def write_new(
    file: Path, name: str, fill: Callable[[Action], None], first: Callable[[], None] | None = None
) -> None:
    """Write a file of one action that `fill` makes.

    `first` is called once the file is whole, before it takes its place.
    """
    with temp_data() as data:
        action = data.actions.new(name)
        fill(action)
        _write(data, [action], file, first)


def check_changeable(file: Path, name: str) -> None:
    """Raise if `change` would refuse this pose."""
    with _rewriting(file, name):
        disk.require_replaceable(file)


def change(file: Path, name: str, edit: Callable[[Action], None]) -> None:
    with _rewriting(file, name) as (data, (action, *others)):
        edit(action)
        if others:
            _write_clones(file, [(each, each.name) for each in (action, *others)])
        else:
            _write(data, [action], file, partial(_back_up, file))


def rename(file: Path, name: str, new_name: str) -> str:
    """Rename the pose in a file, and return the name that Blender gave it."""
    with _rewriting(file, name) as (_, (action, *others)):
        return _write_clones(file, [*((each, each.name) for each in others), (action, new_name)])


def _write_clones(file: Path, actions: list[tuple[Action, str]]) -> str:
    """Replace a file with new copies of loaded poses, under these names. Return the last name.

    A loaded action cannot be renamed, and of several loaded actions Blender would write only one.
    """
    with temp_data() as data:
        clones = [data.actions.new(name) for _, name in actions]
        for (action, _), clone in zip(actions, clones, strict=True):
            assets.clone(action, clone)
        _write(data, clones, file, partial(_back_up, file))
        return str(clones[-1].name)


@contextmanager
def _rewriting(file: Path, name: str) -> Iterator[tuple[Any, list[Action]]]:
    """Lock the library, and load a pose that is to be written again and the file's others."""
    with locked(root_of(file)), _loaded(file, name, whole=True) as (data, actions):
        for action in actions:
            assets.extras(action)  # one from a newer release is left untouched
        yield data, actions


def _back_up(file: Path) -> None:
    """Copy a pose's file to .blend1, unless the change that calls for it is bound to fail."""
    disk.require_replaceable(file)
    with replacing(file.with_suffix(".blend1"), ".tmp") as backup:
        patiently(partial(shutil.copyfile, file, backup))


def delete(file: Path, name: str) -> None:
    """Take a pose out of its file. The file as it was becomes a .blend1, which is not listed."""
    with locked(root_of(file)), _loaded(file, name, whole=True) as (_, (_, *others)):
        if others:
            _write_clones(file, [(each, each.name) for each in others])
            return
        try:
            patiently(partial(file.replace, file.with_suffix(".blend1")))
        except OSError as error:
            cause = explain(error, "Check its permissions.", about=file)
            raise PosewrightError(f"Cannot delete '{file}': {cause}") from None


def _write(data: Any, actions: list[Action], file: Path, first: Callable[[], None] | None) -> None:
    # Not a .blend until it is whole and has been read back, so no library ever lists half a file.
    with replacing(file, ".tmp") as temporary:
        with silenced(), suppress(RuntimeError):
            data.libraries.write(str(temporary), set(actions), fake_user=True, compress=True)
        if temporary.exists():
            disk.wait_until_readable(temporary)
        try:
            with _loaded(temporary, actions[0].name, whole=len(actions) > 1) as (_, found):
                written = len(found)
        except PosewrightError:
            written = 0
        if written != len(actions):
            raise RuntimeError("Blender did not write all of it")
        if first:
            first()
