"""Key a pose that has been put on a rig."""

from collections.abc import Iterable, Iterator
from typing import Any

import bpy

from ...core.errors import PosewrightError
from ..anim import actions
from ..system.disk import silenced
from . import played
from .applier import Change, PoseApplier
from .values import Property, keyed_curves, played_paths


def check_keyable(roots: Iterable[Any]) -> None:
    """Raise if a key would go into a linked action, which is not saved, or would not show."""
    for root in set(roots):
        played.check_keyable(root)
        if (action := actions.assigned(root)[0]) and action.library:
            raise PosewrightError(
                f"'{root.name}' plays '{action.name}', which is linked and cannot take keys. "
                "Make that action local, or assign a new one."
            )


def locked_groups(applier: PoseApplier) -> list[str]:
    """Name the bones, or other groups, of which a locked curve keeps a part of the pose unkeyed."""
    return sorted({change.group for change, locked in _with_locks(applier, 0.0) if locked})


def _with_locks(applier: PoseApplier, factor: float) -> Iterator[tuple[Change, bool]]:
    """Yield the applier's changes, and for each whether its property has a locked curve."""
    locked: dict[Any, set[str]] = {}
    for change in applier.changes(factor):
        if (root := change.root) not in locked:
            curves = actions.curves(own, root) if (own := actions.assigned(root)[0]) else []
            locked[root] = {curve.data_path for curve in curves if actions.is_locked(curve)}
        yield change, change.path in locked[root]


def unlocked(applier: PoseApplier, factor: float) -> list[Change]:
    """List the applier's changes, but for those to a property with a locked curve."""
    return [change for change, locked in _with_locks(applier, factor) if not locked]


def is_auto_keying() -> bool:
    return bool(bpy.context.scene.tool_settings.use_keyframe_insert_auto)


def key_now(applier: PoseApplier, options: set[str], key_type: str = "KEYFRAME") -> None:
    """Key the pose on the current frame with Blender's own keying, which allows for tweak mode."""
    indices = {(c.root, c.path, c.group): c.indices for c in unlocked(applier, 1.0)}
    existing = {root: keyed_curves(root) for root in {root for root, _, _ in indices}}
    under = {root: played_paths(root) if played.is_mixed(root) else set() for root in existing}
    for (root, path, group), own in indices.items():
        # With nothing keyed yet, "only available" and "replace" would lose the pose.
        limited = (
            options & {"INSERTKEY_AVAILABLE", "INSERTKEY_REPLACE"} if existing[root] else set()
        )
        if path in under[root]:  # what plays under a layer is available, though not in the layer
            limited -= {"INSERTKEY_AVAILABLE"}
        if limited and path not in existing[root]:
            continue
        flags = options - {"INSERTKEY_AVAILABLE", "INSERTKEY_REPLACE"} | limited
        single = Property.find(root, path)
        for index in [-1] if single and len(own) == len(single.get()) else own:
            root.keyframe_insert(path, index=index, group=group, options=flags, keytype=key_type)


def auto_key(applier: PoseApplier) -> None:
    """Key the pose if auto-keying is on, with the user's options for it."""
    tools, edit = bpy.context.scene.tool_settings, bpy.context.preferences.edit
    if not is_auto_keying():
        return
    flags = {
        "INSERTKEY_AVAILABLE": edit.use_keyframe_insert_available,
        "INSERTKEY_NEEDED": edit.use_auto_keyframe_insert_needed,
        "INSERTKEY_REPLACE": tools.auto_keying_mode == "REPLACE_KEYS",
        "INSERTKEY_CYCLE_AWARE": tools.use_keyframe_cycle_aware,
    }
    with silenced():  # Blender prints a line for each key that is not needed
        key_now(applier, {flag for flag, on in flags.items() if on}, tools.keyframe_type)
