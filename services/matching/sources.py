"""List the files and actions that a library's sources stand for."""

from collections.abc import Sequence
from pathlib import Path

import bpy
from bpy.types import Action, Object

from ...bridge.anim import actions
from ...bridge.io.file_import import READABLE, check_readable
from ...bridge.rig.armature import require_armature
from ...core.errors import PosewrightError
from ...properties.matching_store import LibrarySource
from ...properties.stack import CLIP_FILE
from .. import selection
from ..batch.discovery import files_in
from ..layers.layout import HOLD_MARK
from ..stack.ownership import MARK, SHOT_MARK

_RESULTS = (MARK, SHOT_MARK, HOLD_MARK)
Item = Path | tuple[Object, Action]


def items_of(target: Object, sources: Sequence[LibrarySource]) -> list[Item]:
    """List each file and action once. A folder's files are in the order of their names."""
    if not sources:
        raise PosewrightError(
            f"The library of '{target.name}' is empty. Add a folder, a file or an action."
        )
    found: list[Item] = []
    for source in sources:
        found += _files(resolved(source.path)) if source.path else actions_in(source)
    return list(dict.fromkeys(found))


def resolved(path: str) -> Path:
    """Return the absolute path of one that may start at the open .blend."""
    return Path(bpy.path.abspath(path)).resolve()


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        if not path.exists():
            raise PosewrightError(f"There is no file or folder '{path}'. Check the library's path.")
        check_readable(path)
        return [path]
    opened = Path(bpy.data.filepath).resolve() if bpy.data.filepath else None
    if not (files := [file for file in files_in(path) if file != opened]):
        raise PosewrightError(f"There are no clips in '{path}'. They end in {', '.join(READABLE)}.")
    return files


def actions_in(source: LibrarySource) -> list[tuple[Object, Action]]:
    if source.armature is None:
        raise PosewrightError("An armature of the library has been deleted. Remove its row.")
    armature = require_armature(source.armature, "source")
    if source.action is not None:
        return [(armature, source.action)]
    if not (found := actions_of(armature)):
        raise PosewrightError(f"'{armature.name}' has no actions. Take it out of the library.")
    return [(armature, action) for action in found]


def actions_of(armature: Object) -> list[Action]:
    """List the actions that came with an armature, or else all that fit it, but for results."""
    mark = armature.get(CLIP_FILE)
    own = (a for a in bpy.data.actions if a.get(CLIP_FILE) == mark)
    return [a for a in selection.actions_for(armature, own) if not any(map(a.get, _RESULTS))]


def armature_for(target: Object, action: Action) -> Object:
    """Return the armature of an action's file, or else the one that it fits best."""
    mark, rigs = (
        action.get(CLIP_FILE),
        sorted(selection.armatures(), key=lambda each: each != target),
    )
    if mark and (loaded := [rig for rig in rigs if rig.get(CLIP_FILE) == mark]):
        return loaded[0]
    keyed = [actions.bones_keyed(actions.curves(action, rig), rig) for rig in rigs]
    if not any(keyed):
        raise PosewrightError(
            f"The action '{action.name}' keys the bones of no armature in the scene. Use another."
        )
    return rigs[keyed.index(max(keyed))]


def item_for_mark(target: Object, name: str) -> tuple[Item, str] | None:
    """Find a mark's clip outside the library: an action, a file, or "FILE:ACTION".

    Returns it with the name of the action in the file, if one is given.
    """
    if action := bpy.data.actions.get(name):
        return (armature_for(target, action), action), ""
    for file, inner in ((name, ""), name.rpartition(":")[::2]):
        if Path(file).suffix.lower() in READABLE:
            return _files(resolved(file))[0], inner
    return None
