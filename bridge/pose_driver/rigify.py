"""Tell when Rigify is generating a rig, and which bones are of its making."""

import re
import sys
from collections.abc import Collection
from typing import Any

from bpy.types import Object

from . import rig_state

_NUMBERED = re.compile(r"(.+)\.(\d{3})")
# What Rigify puts around a metarig bone's name, to name the bones that it derives from it.
_AFFIXES = re.compile(r"^(?:DEF-|MCH-|VIS_)|^tweak_|_(?:tweak|fk|ik|parent|master)(?=$|[._])")


def generator() -> Any:
    """Return Rigify's generator while it is at work, or else None. Its `obj` is the rig."""
    module = sys.modules.get("rigify.base_generate")
    return module.BaseGenerator.instance if module else None


def is_generated(rig: Object) -> bool:
    return rig.data.get("rig_id") is not None


def own_bones(rig: Object) -> set[str]:
    """Name the bones that Rigify made: those that move its ORG bones, or are named after them."""
    parents = {bone.name: bone.parent.name if bone.parent else "" for bone in rig.data.bones}
    named = {name for name, parent in parents.items() if is_own_bone(name, parent, parents)}
    return named | rig_state.upstream(rig, [name for name in parents if name.startswith("ORG-")])


def is_own_bone(name: str, parent: str, bones: Collection[str]) -> bool:
    """Tell by its name whether Rigify made a bone, given the names of all the rig's `bones`.

    A numbered bone is Rigify's if it continues a chain, which a user's duplicate does not.
    """
    if name.startswith("ORG-") or f"ORG-{_AFFIXES.sub('', name)}" in bones:
        return True
    if not (numbered := _NUMBERED.fullmatch(name)):
        return False
    stem, number = numbered[1], int(numbered[2])
    follows = parent == (f"{stem}.{number - 1:03}" if number > 1 else stem)
    return follows and is_own_bone(stem, "", bones)
