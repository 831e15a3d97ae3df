"""Make, read and change corrective shape keys."""

from typing import Any

import bpy
import numpy as np
from bpy.types import Object
from mathutils.kdtree import KDTree

from ...core.errors import PosewrightError
from ...core.math import vec
from ...core.math.vec import Array
from ..rig import skinning
from ..system import bulk

_FAINT_MASK = 0.01  # a key cannot make up for a vertex group with less weight


def mesh_around(rig: Object, bone: str) -> Object:
    """Return the biggest of the rig's meshes, preferring those that the bone deforms."""
    meshes = [mesh for mesh in skinning.meshes_of(rig) if not mesh.data.library]
    if not meshes:
        raise PosewrightError(f"'{rig.name}' deforms no mesh of this file. Skin one to it first.")
    return max(meshes, key=lambda mesh: (bone in mesh.vertex_groups, len(mesh.data.vertices)))


def require_keys_current(mesh: Object) -> None:
    """Raise in Edit Mode, which has its own copy of the keys and writes it over them on leaving."""
    if mesh.mode == "EDIT":
        raise PosewrightError(f"'{mesh.name}' is in Edit Mode. Leave it first.")


def points_of(key: Any) -> Array:
    return bulk.read_floats(key.data, "co", 3)


def basis_of(mesh: Object) -> Array:
    """Return a mesh's vertices with no shape key applied, (n, 3)."""
    keys = mesh.data.shape_keys
    return points_of(keys.reference_key) if keys else bulk.read_floats(mesh.data.vertices, "co", 3)


def nearest_of(among: Array, points: Array) -> tuple[Array, Array]:
    """Find which of `among`, (m, 3), is nearest to each point, (n, 3), and how far it is."""
    tree = KDTree(len(among))
    for index, point in enumerate(among.tolist()):
        tree.insert(point, index)
    tree.balance()
    found = np.array([tree.find(point)[1] for point in points.tolist()])
    return found, vec.norm(among[found] - points)


def offsets_of(mesh: Object, name: str) -> Array:
    """Return how far a key moves each vertex at full value, (n, 3)."""
    key = mesh.data.shape_keys.key_blocks[name]
    return (points_of(key) - points_of(key.relative_key)) * _mask(mesh, key)


def add_offsets(mesh: Object, name: str, offsets: Array) -> None:
    """Make a key move each vertex this much further, (n, 3), where its vertex group lets it."""
    key = mesh.data.shape_keys.key_blocks[name]
    mask = _mask(mesh, key)
    points = points_of(key) + offsets * (mask > _FAINT_MASK) / np.maximum(mask, _FAINT_MASK)
    key.data.foreach_set("co", points.astype(np.float32).ravel())
    mesh.data.shape_keys.update_tag()
    mesh.data.update_tag()


def add_key(mesh: Object, name: str) -> Any:
    require_keys_current(mesh)
    if mesh.data.shape_keys is None:
        mesh.shape_key_add(name="Basis")
    key = mesh.shape_key_add(name=name, from_mix=False)
    key.value = 0.0
    return key


def clear_keys(mesh: Object) -> None:
    """Remove all of a mesh's shape keys.

    On a copied mesh, Blender 4 leaves their datablock behind, and then fails to save the file.
    """
    uid = (keys := mesh.data.shape_keys) and keys.session_uid
    mesh.shape_key_clear()
    bpy.data.batch_remove([each for each in bpy.data.shape_keys if each.session_uid == uid])


def make_active(mesh: Object, name: str) -> None:
    """Make a key the one that strokes go to."""
    keys = mesh.data.shape_keys.key_blocks
    mesh.active_shape_key_index, keys[name].lock_shape = keys.find(name), False


def ready_to_sculpt(mesh: Object, name: str) -> None:
    """Make a key the active one, and have Edit Mode show the pose and the key too."""
    make_active(mesh, name)
    mesh.use_shape_key_edit_mode, mesh.show_only_shape_key = True, False
    for modifier in (each for each in mesh.modifiers if each.type == "ARMATURE"):
        modifier.show_in_editmode = modifier.show_on_cage = True


def _mask(mesh: Object, key: Any) -> Array:
    """Return the weights of the key's vertex group, as a column."""
    if mesh.type != "MESH" or (group := mesh.vertex_groups.get(key.vertex_group)) is None:
        return np.ones((1, 1))
    return np.array(
        [[sum(g.weight for g in v.groups if g.group == group.index)] for v in mesh.data.vertices]
    )
