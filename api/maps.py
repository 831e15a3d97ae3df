"""Save and load a stack's chains and offsets as a JSON bone map."""

import os
from dataclasses import replace

from bpy.types import Object

from ..bridge.controls.rig_reader import read_body
from ..bridge.rig import armature
from ..bridge.system import disk
from ..core.errors import PosewrightError
from ..core.limits import MOST_JSON_BYTES
from ..core.retarget import map_format
from ..core.retarget.chains import BoneMap
from ..properties import overrides
from ..properties import recipe as stored
from ..properties.stack import stack_of
from ..services.stack.bake import editable_stack
from .stack import update_stack


def read_map(path: str | os.PathLike[str]) -> BoneMap:
    file = disk.as_path(path, "path")
    disk.require_file(file)
    try:
        return map_format.loads(disk.read_bytes(file, MOST_JSON_BYTES))
    except PosewrightError as error:
        raise PosewrightError(f"Bone map '{file}': {error}") from None


def save_map(target: Object, path: str | os.PathLike[str]) -> None:
    """Write the chains and offsets on the target's stack, whether found or edited."""
    stack = stack_of(armature.require_armature(target, "character"))
    if not (chains := stored.read_chains(stack)):
        raise PosewrightError(f"'{target.name}' has no chains to save. Retarget first.")
    bone_map = replace(stored.read_recipe(stack).bone_map, chains=chains)
    with disk.replacing(disk.as_path(path, "path")) as temporary:
        temporary.write_text(map_format.dumps(bone_map), encoding="utf-8")


def load_map(target: Object, path: str | os.PathLike[str]) -> None:
    """Replace the chains and offsets on the target's stack, and update its result if it has one."""
    stack, bone_map = editable_stack(target), read_map(path)
    overrides.adopt(target)
    before, shown = stored.read_recipe(stack), stored.read_chains(stack)
    try:
        for side, rig in (("target", target), ("source", stack.source)):
            if rig is not None:
                bone_map.check_names(side, armature.read_skeleton(rig))
        read_body(target, bone_map.controls)  # which refuses wrong ones
        stored.write_map(stack, bone_map)
        if stack.result is not None:
            update_stack(target)
    except PosewrightError as error:
        stored.write_map(stack, before.bone_map)
        stored.write_chains(stack, shown)
        raise PosewrightError(f"Bone map '{path}': {error}") from None


def named_controls(target: Object) -> dict[str, str]:
    """Those that a bone map has given, by deform bone."""
    return stored.read_controls(stack_of(target))


def has_limb_switches(target: Object) -> bool:
    """Rigify marks the rigs that it makes. Cheap enough to ask on every redraw."""
    return target.data.get("rig_id") is not None
