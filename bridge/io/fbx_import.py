"""Run the one of Blender's FBX importers that reads a file."""

from pathlib import Path
from typing import Any

import bpy
from bpy.types import Object

from ...core.errors import PosewrightError
from ..scene.temp_scene import overridden

_HEADER_BYTES = 4096
_BINARY = b"Kaydara FBX Binary"
_READS_ASCII = (4, 5)  # the first Blender with the importer that is built on ufbx


def is_ascii(path: Path) -> bool:
    """Tell whether a file is an FBX that was saved as text."""
    with path.open("rb") as file:
        start = file.read(_HEADER_BYTES)
    return not start.startswith(_BINARY) and b"FBX" in start.replace(b"\0", b"")


def build(path: Path) -> None:
    """Import an FBX, and set the scene's frame rate to the file's."""
    ops: Any = bpy.ops
    before, importer = set(bpy.data.objects), ops.import_scene.fbx
    if is_ascii(path):
        if bpy.app.version < _READS_ASCII:
            raise PosewrightError(
                f"it is ASCII FBX, which this Blender ({bpy.app.version_string}) cannot read. "
                "Use Blender 4.5 or later, or export it as binary FBX."
            )
        if not _is_whole(path.read_bytes()):
            raise PosewrightError("it is cut off, or is not an FBX file. Export or copy it again.")
        importer = ops.wm.fbx_import
    else:
        with path.open("rb") as file:
            if file.read(len(_BINARY)) != _BINARY:
                raise PosewrightError("it is not an FBX file. Export or copy it again.")
    importer(filepath=str(path.absolute()))
    for obj in set(bpy.data.objects) - before:
        if obj.type == "ARMATURE" and any(bone.use_connect for bone in obj.data.bones):
            _disconnect_bones(obj)


def _is_whole(text: bytes) -> bool:
    """Tell whether the block that ties keys to bones is there and closed, and so is the last.

    The importer reads as much as there is of a file that ends between two lines.
    """
    lines = (line.rstrip() for line in text[-_HEADER_BYTES:].splitlines())
    last = [line for line in lines if line and not line.lstrip().startswith(b";")][-1:]
    return b"Connections:" in text and last == [b"}"]


def _disconnect_bones(rig: Object) -> None:
    """Turn off Connected on all of the bones.

    The FBX importer connects a bone that happens to be at its parent's tail, which then cannot
    move as the file says, nor be moved.
    """
    with overridden(bpy.context.view_layer.objects, "active", rig):
        bpy.ops.object.mode_set(mode="EDIT")
        for bone in rig.data.edit_bones:
            bone.use_connect = False
        bpy.ops.object.mode_set(mode="OBJECT")
