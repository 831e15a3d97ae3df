"""Make the stack of a library override editable, and keep it through saving and reopening."""

from operator import attrgetter
from typing import Any

import bpy
from bpy.app.handlers import persistent

from ..core.stack.recipe import GROUPS
from .follow import is_following
from .stack_json import ItemValue, OwnLists, read_own_lists, write_own_lists
from .stack_types import Stack, Stored
from .updates import FORMAT_VERSION, keep_first_look, suppress_updates


def adopt(obj: Any) -> None:
    """Give an override's stack its own copies of the library's list items, before a first write.

    Blender refuses to remove items that came from the library.
    """
    if _is_override(obj) and (obj.posewright.result is None or not obj.posewright.own_lists):
        _make_groups(obj)
        _write_lists(obj.posewright, _shared_lists(obj))


def _is_override(obj: Any) -> bool:
    return bool(obj.override_library and obj.override_library.reference and not obj.library)


def _make_groups(obj: Any) -> None:
    """Make the property groups on the override and its reference, by reading them.

    Blender 5 saves changes only within groups that both objects have.
    """
    for each in (obj, obj.override_library.reference):
        groups = *GROUPS, "part", "sequence", "matching.settings", "matching.capsule"
        attrgetter(*groups)(each.posewright)
        is_following(each)


def _shared_lists(obj: Any) -> OwnLists:
    """Return the items of each of the stack's lists that has items in the library too."""
    stack, linked = obj.posewright, obj.override_library.reference.posewright
    paths = [each.identifier for each in stack.bl_rna.properties if each.type == "COLLECTION"]
    return {
        path: list(map(_values, attrgetter(path)(stack)))
        for path in (
            *paths,
            "sequence.clips",
            "matching.sources",
            "matching.labels",
            "matching.ranges",
        )
        if len(attrgetter(path)(linked))
    }


def _values(item: Stored) -> dict[str, ItemValue]:
    names = (each.identifier for each in item.bl_rna.properties if not each.is_readonly)
    return {name: _plain(getattr(item, name)) for name in names}


def _plain(value: Any) -> ItemValue:
    if isinstance(value, bpy.types.ID):
        return [value.name, value.library.name] if value.library else value.name
    return value if isinstance(value, str | int | float | None) else list(value)


def _write_lists(stack: Stack, lists: OwnLists) -> None:
    write_own_lists(stack, lists)
    with suppress_updates():
        for path, rows in lists.items():
            group, _, name = path.rpartition(".")
            owner = getattr(stack, group) if group else stack
            owner.property_unset(name)
            for row in rows:
                item = getattr(owner, name).add()
                for key, value in row.items():
                    declared = item.bl_rna.properties[key]
                    is_pointer = declared.type == "POINTER"
                    setattr(item, key, _data_named(declared, value) if is_pointer else value)


def _data_named(pointer: Any, value: Any) -> Any:
    """Find what `_plain` has named. A linked one has its library's name too."""
    kind: Any = bpy.data.actions if pointer.fixed_type.identifier == "Action" else bpy.data.objects
    name, library = value if isinstance(value, list) else (value or "", "")
    same = (e for e in kind if e.name == name and (e.library.name if e.library else "") == library)
    return next(same, None) or kind.get(name)


def _adopted_rigs() -> list[Any]:
    rigs: list[Any] = [o for o in bpy.data.objects if o.type == "ARMATURE" and _is_override(o)]
    for obj in rigs:
        _make_groups(obj)
    return [o for o in rigs if o.posewright.own_lists and o.posewright.version <= FORMAT_VERSION]


@persistent
def _before_saving(*_: Any) -> None:
    for obj in _adopted_rigs():
        write_own_lists(obj.posewright, _shared_lists(obj))


@persistent
def _after_loading(*_: Any) -> None:
    """Rewrite the lists, since loading puts the library's items in front of the override's."""
    for obj in _adopted_rigs():
        _write_lists(obj.posewright, read_own_lists(obj.posewright))
    rigs: list[Any] = [o for o in bpy.data.objects if o.type == "ARMATURE" and not o.library]
    for obj in rigs:  # so that the sidebar shows what an update will use
        keep_first_look(obj.posewright)


def attach() -> None:
    bpy.app.handlers.save_pre.append(_before_saving)
    bpy.app.handlers.load_post.append(_after_loading)


def detach() -> None:
    bpy.app.handlers.save_pre.remove(_before_saving)
    bpy.app.handlers.load_post.remove(_after_loading)
