"""Asset libraries on disk: one pose in each file, laid out as Blender's own library does."""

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

SUFFIX = ".asset.blend"
_TEXT: dict[str, Any] = {"encoding": "utf-8", "errors": "surrogateescape"}


def known_libraries() -> dict[str, Path]:
    """Return the folders of the asset libraries in the preferences, by name."""
    entries = bpy.context.preferences.filepaths.asset_libraries
    return {each.name: Path(bpy.path.abspath(each.path)) for each in entries if each.path}


def root_of(file: Path) -> Path:
    """Return the folder whose catalogs a .blend uses."""
    file = file.absolute()
    roots = {root.absolute() for root in known_libraries().values()}
    above = (p for p in file.parents if p in roots or (p / catalogs.FILE_NAME).is_file())
    return next(above, file.parent)


def local_root() -> Path | None:
    """Return the folder whose catalogs the open file uses, or None if it has not been saved."""
    if not bpy.data.filepath:
        return None
    file = Path(bpy.data.filepath)
    roots = (root for root in known_libraries().values() if root.absolute() in file.parents)
    return next(roots, file.parent)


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
    with _loaded(file, name, alone=False) as (_, found):
        yield found


@contextmanager
def _loaded(file: Path, name: str | None, alone: bool) -> Iterator[tuple[Any, list[Action]]]:
    """Do as `loaded`, and give the temporary data too. `alone` refuses a file that has more."""
    require_file(file)
    with temp_data() as data:
        try:
            source = data.libraries.load(str(file.absolute()), assets_only=name is None)
            with silenced(), source as (offered, taken):
                kinds = (kind for kind in dir(offered) if kind != "libraries")
                held = sum(
                    len(each) for k in kinds if isinstance(each := getattr(offered, k), list)
                )
                taken.actions = [each for each in offered.actions if name in (None, each)]
        except (OSError, RuntimeError):
            raise PosewrightError(
                f"Cannot read '{file}': it is damaged, or from a newer Blender."
            ) from None
        found = [action for action in taken.actions if action]
        if name is not None and not found:
            raise PosewrightError(f"'{file}' no longer has a pose '{name}'. Refresh the library.")
        if alone and held > 1:
            raise PosewrightError(
                f"'{file}' holds more than pose '{name}'. Open that file to change it there."
            )
        yield data, found


def add(root: Path, name: str, fill: Callable[[Action], None], catalog: str) -> tuple[Path, str]:
    """Write a new pose file, and return it and the pose's name. `fill` makes the asset.

    It goes into the catalog of that path, if one is given. A new one is added with the pose.
    """
    folder = root / "Saved" / "Actions"
    with locked(root):
        taken = [each.name for each in folder.iterdir()] if folder.is_dir() else []
        numbered = (f"{name}.{number:03}" for number in range(1, len(taken) + 1))
        name = next(each for each in (name, *numbered) if not _has(folder, each))
        file = folder / catalogs.file_name(name, taken, SUFFIX)
        if not catalog:
            return file, write_new(file, name, fill)
        text, key = catalogs.with_catalog(_catalog_text(root), catalog)

        def fill_and_file(action: Action) -> None:
            fill(action)
            action.asset_data.catalog_id = key

        return file, write_new(file, name, fill_and_file, partial(_write_catalogs, root, text))


def _has(folder: Path, name: str) -> bool:
    with suppress(PosewrightError), loaded(folder / catalogs.file_name(name, (), SUFFIX), name):
        return True
    return False


def write_new(
    file: Path, name: str, fill: Callable[[Action], None], first: Callable[[], None] | None = None
) -> str:
    """Write a file of one action that `fill` makes, and return the name that Blender gave it.

    `first` is called once the file is whole, before it takes its place.
    """
    with temp_data() as data:
        action = data.actions.new(name)
        fill(action)
        _write(data, action, file, first)
        return str(action.name)


def change(file: Path, name: str, edit: Callable[[Action], None]) -> None:
    with _rewriting(file, name) as (data, action):
        edit(action)
        _write(data, action, file, partial(_back_up, file))


def rename(file: Path, name: str, new_name: str) -> str:
    """Rename the pose in a file, and return the name that Blender gave it.

    The action is written anew, because a loaded action's name cannot be changed.
    """
    with _rewriting(file, name) as (_, action):
        return write_new(file, new_name, partial(assets.clone, action), partial(_back_up, file))


@contextmanager
def _rewriting(file: Path, name: str) -> Iterator[tuple[Any, Action]]:
    """Lock the library and load a pose that is to be written again."""
    with locked(root_of(file)), _loaded(file, name, alone=True) as (data, (action,)):
        assets.extras(action)  # one from a newer release is left untouched
        yield data, action


def _back_up(file: Path) -> None:
    """Copy a pose's file to .blend1, unless the change that calls for it is bound to fail."""
    disk.require_replaceable(file)
    with replacing(file.with_suffix(".blend1"), ".tmp") as backup:
        patiently(partial(shutil.copyfile, file, backup))


def delete(file: Path, name: str) -> None:
    """Rename a pose's file to .blend1, which Blender does not list."""
    with locked(root_of(file)), _loaded(file, name, alone=True):
        try:
            patiently(partial(file.replace, file.with_suffix(".blend1")))
        except OSError as error:
            cause = explain(error, "Check its permissions.", about=file)
            raise PosewrightError(f"Cannot delete '{file}': {cause}") from None


def _write(data: Any, action: Action, file: Path, first: Callable[[], None] | None) -> None:
    # Not a .blend until it is whole and has been read back, so no library ever lists half a file.
    with replacing(file, ".tmp") as temporary:
        with silenced(), suppress(RuntimeError):
            data.libraries.write(str(temporary), {action}, fake_user=True, compress=True)
        if temporary.exists():
            disk.wait_until_readable(temporary)
        try:
            with loaded(temporary, action.name):
                pass
        except PosewrightError:
            raise RuntimeError("Blender did not write all of it") from None
        if first:
            first()
