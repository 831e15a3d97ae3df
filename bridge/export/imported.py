"""What importing a character's file gives, to compare an armature with and to bind it by."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import bpy
from bpy.types import Object

from ...core.math.vec import Array
from ..io import file_import
from ..rig import skinning
from ..scene.temp_scene import overridden
from ..system.bulk import read_floats, read_matrices
from ..system.cache import Cache
from .bound_file import shape_key_names

_LEAST_REPAINT = 0.1  # of a group's sum; importers round weights differently
_imports: Cache[list["ImportedRig"]] = Cache(4, lasting=True)


@dataclass(frozen=True, eq=False)
class MeshState:
    name: str
    points: Array  # (V, 3) in the object's space
    keys: dict[str, int]  # a checksum of each shape key
    weights: dict[str, float]  # the sum of each vertex group's

    @classmethod
    def of(cls, obj: Object) -> "MeshState":
        blocks = (obj.data.shape_keys.key_blocks[name] for name in shape_key_names(obj))
        keys = {each.name: zlib.crc32(read_floats(each.data, "co", 3).tobytes()) for each in blocks}
        return cls(
            obj.name, read_floats(obj.data.vertices, "co", 3), keys, skinning.weight_sums(obj)
        )

    def is_repainted_from(self, other: "MeshState") -> bool:
        pairs = ((self.weights.get(name, 0.0), had) for name, had in other.weights.items())
        return any(abs(now - had) > _LEAST_REPAINT + 1e-3 * had for now, had in pairs)


@dataclass(frozen=True, eq=False)
class ImportedRig:
    """An armature as Blender's importer makes it by default. Each bone has its node's axes."""

    name: str
    bones: list[str]
    parents: list[int]
    rest: Array  # (B, 4, 4) in the armature's space
    meshes: list[MeshState]

    @classmethod
    def of(cls, rig: Object) -> "ImportedRig":
        bones, meshes = rig.data.bones, skinning.body_meshes_of(rig)
        index = {name: number for number, name in enumerate(bones.keys())}
        return cls(
            rig.name,
            list(index),
            [index[bone.parent.name] if bone.parent else -1 for bone in bones],
            read_matrices(bones, "matrix_local"),
            list(map(MeshState.of, meshes)),
        )


def note_import(path: Path, objects: Iterable[Object]) -> None:
    """Remember the objects that a file has just given, so that it need not be imported again."""
    if bpy.context.scene.unit_settings.scale_length == 1:
        _imports.get(_key(path), lambda: _rigs(objects))


def imported_rigs(path: Path) -> list[ImportedRig]:
    """Return the armatures of a file. It is imported for a moment, unless that has been noted."""

    def read() -> list[ImportedRig]:
        with overridden(bpy.context.scene.unit_settings, "scale_length", 1.0):
            added = file_import.add_file(path)
        try:
            return _rigs(added.objects)
        finally:
            added.remove()

    return _imports.get(_key(path), read)


def _rigs(objects: Iterable[Object]) -> list[ImportedRig]:
    return [ImportedRig.of(obj) for obj in objects if obj.type == "ARMATURE" and obj.data.bones]


def _key(path: Path) -> tuple[object, ...]:
    status = path.stat()
    return path.resolve(), status.st_size, status.st_mtime_ns
