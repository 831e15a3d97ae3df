"""Bind a character to the file that it was imported from, while its bones are still the same."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from bpy.types import Object

from ...core.errors import PosewrightError, listing
from ...core.export import binding
from ...core.export.binding import SAME_PLACE, Binding, is_imported_name
from ...core.export.nodes import MeshNode, NodeTree
from ...core.formats.gltf import MISSHAPEN
from ...core.math.vec import Array
from ..rig import skinning
from ..system.bulk import read_floats, read_matrices
from . import character_file
from .bound_file import BoundFile, Morphs, has_own_motion, shape_key_names
from .character_file import CharacterFile
from .imported import ImportedRig, MeshState, imported_rigs

_AS_IN_BLENDER = "To write the character as it is in Blender, clear Original in the Export panel."


class Changed(PosewrightError):
    """The file is no longer the character's. The message says how, as a clause."""


def bind_original(
    rig: Object, path: Path, home: Array | None, with_meshes: bool, warnings: list[str]
) -> BoundFile:
    """Load a character's file and bind the rig to it, or raise Changed.

    `home` is the (4, 4) world matrix of the armature at rest, if that is known. Shape keys that the
    file lacks are added to it.
    """
    if not path.is_file():
        raise Changed(f"'{path}' is no longer there")
    own = set(rig.data.bones.keys())
    try:
        fresh = max(
            imported_rigs(path),
            key=lambda each: (len(own & {*each.bones}), is_imported_name(rig.name, each.name)),
            default=None,
        )
    except PosewrightError:
        raise Changed(f"'{path}' cannot be read") from None
    if fresh is None or own.isdisjoint(fresh.bones):
        raise Changed(f"'{path.name}' has none of its bones")
    notes: list[str] = []
    try:
        file = character_file.load(path, notes if with_meshes else [])
        tree, _ = file.tree(), file.meshes()
    except (*MISSHAPEN, OSError):  # in a part that the importer passes over
        raise Changed(f"'{path}' is damaged or cannot be read") from None
    props = {o: node for o in rig.children_recursive if (node := _prop_node(o, tree)) is not None}
    bound = _binding(rig, fresh, file, tree, list(props.values()), home, path.name)
    warnings += notes + (list(_mesh_warnings(rig, fresh, path)) if with_meshes else [])
    return BoundFile(file, bound, list(props), _morphs(rig, file, path, warnings))


def _binding(
    rig: Object,
    fresh: ImportedRig,
    file: CharacterFile,
    tree: NodeTree,
    props: list[int],
    home: Array | None,
    name: str,
) -> Binding:
    if (
        fresh_nodes := binding.match_bones(tree.names, tree.parents, fresh.bones, fresh.parents)
    ) is None:
        raise Changed(f"its bones cannot be found among the nodes of '{name}'")
    parent = tree.parents[fresh_nodes[0]]
    names, rest = rig.data.bones.keys(), read_matrices(rig.data.bones, "matrix_local")
    # Blender's newer FBX importer can make a bone of the node that the older makes the object of.
    top = tree.names[parent] if parent >= 0 and tree.names[parent] not in fresh.bones else None
    _require_same_bones(rig, fresh, top, name)
    index = {bone: number for number, bone in enumerate(fresh.bones)}
    shared = [number for number, bone in enumerate(names) if bone in index]
    theirs = [index[names[bone]] for bone in shared]
    fit, misses = binding.similarity(rest[shared, :3, 3], fresh.rest[theirs, :3, 3])
    if misses.max() > SAME_PLACE:
        raise Changed(f"the bone '{names[shared[misses.argmax()]]}' is not where '{name}' has it")

    inverse, count = np.linalg.inv, len(names) + len(props) + 1
    nodes, offsets = np.full(count, -1), np.tile(inverse(file.object_axes), (count, 1, 1))
    nodes[shared] = np.array(fresh_nodes)[theirs]
    offsets[shared] = inverse(rest[shared]) @ inverse(fit) @ fresh.rest[theirs]
    nodes[len(names) : -1] = props
    offsets[-1] = inverse(fit) @ offsets[-1]
    if top and top in names:
        nodes[names.index(top)] = parent
        offsets[names.index(top)] = inverse(rest[names.index(top)]) @ offsets[-1]
    elif parent >= 0 and tree.is_named_once(parent):
        nodes[-1] = parent
    above = np.eye(4) if parent < 0 else tree.default_world[parent]
    as_imported = file.to_world @ above @ file.object_axes @ fit
    moved = binding.placement(home, np.array(rig.matrix_world), as_imported)
    return Binding(nodes, offsets, inverse(moved @ file.to_world), moved @ as_imported)


def _require_same_bones(rig: Object, fresh: ImportedRig, top: str | None, name: str) -> None:
    """Raise Changed unless the rig differs only by added controls or by dropped leaf bones."""
    bones, known = rig.data.bones, set(fresh.bones)
    if added := [b.name for b in bones if b.use_deform and b.name not in (*known, top)]:
        raise Changed(f"'{name}' lacks {listing(added, 3)}")
    inner = {fresh.bones[parent] for parent in fresh.parents if parent >= 0}
    leaves_may_go = name.lower().endswith(".fbx")  # by the importer's Ignore Leaf Bones
    if lost := [b for b in fresh.bones if b not in bones and (b in inner or not leaves_may_go)]:
        raise Changed(f"it no longer has {listing(lost, 3)}, which '{name}' has")
    for bone, parent in zip(fresh.bones, fresh.parents, strict=True):
        line = bones[bone].parent_recursive if bone in bones else None
        above = line and next((each.name for each in line if each.name in known), None)
        if line is not None and (above or None) != (fresh.bones[parent] if parent >= 0 else None):
            raise Changed(f"the bone '{bone}' has another parent in '{name}'")


def _prop_node(obj: Object, tree: NodeTree) -> int | None:
    """Find the node of an object that has a motion of its own."""
    if not has_own_motion(obj):
        return None
    named = [n for n, name in enumerate(tree.names) if name and is_imported_name(obj.name, name)]
    return named[0] if len(named) == 1 and obj.name != obj.parent_bone else None


def _mesh_warnings(rig: Object, fresh: ImportedRig, path: Path) -> Iterator[str]:
    """Warn of meshes that are not as they were imported, since the file's own are written.

    Raises Changed if new shape keys would be added to other weights than they were made for.
    """
    meshes, changed, new = skinning.body_meshes_of(rig), list[str](), list[str]()
    for obj in meshes:
        now = MeshState.of(obj)
        alike = [m for m in fresh.meshes if binding.linear_map(now.points, m.points) is not None]
        unmoved = [each for each in alike if np.array_equal(each.points, now.points)]
        sculpted = all(any(m.keys.get(k, v) != v for k, v in now.keys.items()) for m in unmoved)
        modified = any(each.type != "ARMATURE" and each.show_viewport for each in obj.modifiers)
        repainted = bool(alike) and all(map(now.is_repainted_from, alike))
        if repainted and all(now.keys.keys() - each.keys.keys() for each in alike):
            raise Changed(
                f"'{obj.name}' has new shape keys, and other weights than in '{path.name}'"
            )
        if len(now.points) and (modified or repainted or not alike or (unmoved and sculpted)):
            known = alike or any(is_imported_name(m.name, obj.name) for m in fresh.meshes)
            (changed if known else new).append(obj.name)
    if new:
        yield f"'{path.name}' has no {listing(new, 3)}, so that is left out. {_AS_IN_BLENDER}"
    if changed:
        yield (
            f"The meshes are written as '{path.name}' has them, without your changes to "
            f"{listing(changed, 3)}. {_AS_IN_BLENDER}"
        )
    elif not new and len(meshes) < len(fresh.meshes):
        yield f"'{path.name}' has meshes that '{rig.name}' lacks, which are kept. {_AS_IN_BLENDER}"


def _morphs(rig: Object, file: CharacterFile, path: Path, warnings: list[str]) -> list[Morphs]:
    """Match shape keys with the file's morph targets, and add those that it lacks."""
    found, added, lost = dict[int, Morphs](), list[str](), list[str]()
    for obj in filter(shape_key_names, skinning.body_meshes_of(rig)):
        meshes = [mesh for mesh in file.meshes() if mesh.node not in found]
        if (mesh := _mesh_of(obj, file, meshes)) is None:
            lost += shape_key_names(obj)
            continue
        morphs = Morphs.match(obj, mesh)
        if new := [name for name in shape_key_names(obj) if name not in morphs.keys.values()]:
            (added if _add_targets(obj, new, file, mesh) else lost).extend(new)
            morphs = Morphs.match(obj, next(m for m in file.meshes() if m.node == mesh.node))
        found[mesh.node] = morphs
    if added:
        warnings.append(
            f"The shape keys {listing(added, 3)} are added, since '{path.name}' lacks them. "
            "They play only on a character that has them, so give the game a file with its meshes."
        )
    if lost:
        warnings.append(
            f"The shape keys {listing(lost, 3)} are left out, since their mesh is not as "
            f"'{path.name}' has it. {_AS_IN_BLENDER}"
        )
    return list(found.values())


def _mesh_of(obj: Object, file: CharacterFile, meshes: list[MeshNode]) -> MeshNode | None:
    """Find an object's mesh by its name and its shape keys, or else by its vertices."""

    keys = set(shape_key_names(obj))

    def likeness(mesh: MeshNode) -> tuple[bool, bool, int]:
        named = any(is_imported_name(obj.name, name) for name in mesh.names)
        return (
            obj.name in mesh.names[:1],
            named,
            sum(not keys.isdisjoint(each) for each in mesh.targets),
        )

    if (best := max(meshes, key=likeness, default=None)) and any(likeness(best)):
        return best
    return next((mesh for mesh in meshes if _to_file(obj, file, mesh) is not None), None)


def _to_file(obj: Object, file: CharacterFile, mesh: MeshNode) -> Array | None:
    """Return the (3, 3) matrix from an object's vertices to those of a mesh, if they are alike."""
    points, own = file.points(mesh), read_floats(obj.data.vertices, "co", 3)
    return None if points is None else binding.linear_map(own, points)


def _add_targets(obj: Object, names: list[str], file: CharacterFile, mesh: MeshNode) -> bool:
    """Add these shape keys to a mesh of the file, and tell whether that could be done."""
    if (matrix := _to_file(obj, file, mesh)) is None:
        return False
    for key in (obj.data.shape_keys.key_blocks[name] for name in names):
        offsets = read_floats(key.data, "co", 3) - read_floats(key.relative_key.data, "co", 3)
        file.add_target(mesh, key.name, offsets @ matrix.T)
    return True
