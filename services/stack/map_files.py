"""Read and write JSON bone maps."""

import os
from dataclasses import replace

from bpy.types import Object

from ...bridge.system import disk
from ...core.errors import PosewrightError
from ...core.limits import MOST_JSON_BYTES
from ...core.retarget import map_format
from ...core.retarget.chains import BoneMap
from ...properties import recipe as stored
from ...properties.stack import stack_of


def read_map(path: str | os.PathLike[str]) -> BoneMap:
    file = disk.as_path(path, "path")
    disk.require_file(file)
    try:
        return map_format.loads(disk.read_text(file, MOST_JSON_BYTES))
    except PosewrightError as error:
        raise PosewrightError(f"Bone map '{file}': {error}") from None


def save_map(target: Object, path: str | os.PathLike[str]) -> None:
    """Write the bone map on the target's stack, whether its chains were found or edited."""
    stack = stack_of(target)
    if not (chains := stored.read_chains(stack)):
        raise PosewrightError(f"'{target.name}' has no chains to save. Retarget first.")
    bone_map = replace(stored.read_recipe(stack).bone_map, chains=chains)
    with disk.replacing(disk.as_path(path, "path")) as temporary:
        temporary.write_text(map_format.dumps(bone_map), encoding="utf-8")
