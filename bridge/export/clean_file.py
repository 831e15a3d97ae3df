"""Make a file for a character that has none: its rest pose, with no scale or turn on the root.

Blender's exporters write copies of the objects, so that none of the user's is touched.
"""

import os
import re
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Mesh, Object
from mathutils import Matrix

from ...core.errors import PosewrightError, listing
from ...core.export.binding import Binding, match_bones
from ...core.export.gltf_file import Y_UP
from ...core.math import affine
from ...core.math.vec import Array
from ...core.rig.names import WEIGHT_BONE
from ..pose_driver import added_bones
from ..rig import skinning
from ..scene import session
from ..system.bulk import read_matrices
from ..system.disk import silenced
from . import character_file
from .bound_file import BoundFile, Morphs, has_own_motion, is_animated, shape_key_names

DROPPED_BY_UNREAL = "Armature"  # Unreal leaves a top node of this name out of the skeleton
_SHAPES = ("MESH", "CURVE", "SURFACE", "FONT")
_KEPT = (*_SHAPES, "EMPTY", "ARMATURE")
_CENTIMETRE = 0.01


@dataclass(frozen=True)
class Style:
    """How a new file is laid out."""

    suffix: str  # ".glb" or ".fbx"
    z_up: bool = False
    bare_root: bool = False  # the armature's node is to be ignored, so nothing may be keyed on it


def bind_clean(
    rig: Object, scratch: Path, style: Style, home: Array, warnings: list[str]
) -> BoundFile:
    """Export the character at rest, standing at the (4, 4) matrix `home`, and bind it to that.

    `scratch` is a name beside the output for a file that is needed meanwhile.
    """
    path, fbx = scratch.with_name(scratch.name + style.suffix), style.suffix == ".fbx"
    # The FBX exporter converts the scene's unit to centimetres, and glTF's takes it for a metre.
    unit, size = (_CENTIMETRE / metres_per_unit(), 1.0) if fbx else (1.0, metres_per_unit())
    axes = Y_UP if fbx and not style.z_up else np.eye(4)
    with ExitStack() as undo:
        undo.callback(path.unlink, missing_ok=True)
        undo.enter_context(session.undisturbed())
        undo.enter_context(bpy.context.temp_override(area=None))  # whose Local View hides objects
        copies = _Copies(rig, home, undo, warnings)
        copies.make(axes, unit, size)
        with _naming_the_cause(rig):
            _run_exporter(path, style)
        file = character_file.load(path, warnings)
        tree, placed = file.tree(), {obj: copy.name for obj, copy in copies.objects.items()}
        names = copies.names(DROPPED_BY_UNREAL if style.bare_root else None)

    bones, index = rig.data.bones, {name: node for node, name in enumerate(tree.names)}
    kept = [name for name in bones.keys() if not WEIGHT_BONE.search(name)]  # noqa: SIM118
    numbers = {name: number for number, name in enumerate(kept)}
    parents = [numbers[above.name] if (above := bones[name].parent) else -1 for name in kept]
    if (found := match_bones(tree.names, tree.parents, kept, parents)) is None:
        raise PosewrightError(f"Blender's exporter lost bones of '{rig.name}'. Please report it.")
    node_of = dict(zip(kept, found, strict=True))
    nodes = [node_of.get(bone.name, -1) for bone in bones]
    props = [obj for obj in placed if obj != rig and has_own_motion(obj) and placed[obj] in index]
    nodes += [index[placed[obj]] for obj in (*props, rig)]
    others = [copies.rest_world(obj) for obj in (*props, rig)]
    rests = np.concatenate([home @ read_matrices(bones, "matrix_local"), others])
    to_file = np.linalg.inv(file.to_world) @ np.diag([*[metres_per_unit()] * 3, 1.0])
    offsets = np.linalg.pinv(to_file @ rests) @ tree.default_world[nodes]
    nodes[-1] = -1 if style.bare_root else nodes[-1]
    meshes = {tree.names[mesh.node]: mesh for mesh in file.meshes() if mesh.targets}
    morphs = [Morphs.match(obj, meshes[name]) for obj, name in placed.items() if name in meshes]
    file.rename(names)
    return BoundFile(file, Binding(np.array(nodes), offsets, to_file, home), props, morphs)


def metres_per_unit() -> float:
    units = bpy.context.scene.unit_settings
    return 1.0 if units.system == "NONE" else float(units.scale_length)


@dataclass
class _Copies:
    """Copies of a character's objects at rest, selected, under names that nothing else has."""

    rig: Object
    home: Array
    undo: ExitStack
    warnings: list[str]
    objects: dict[Object, Object] = field(default_factory=dict)
    _names: dict[str, str] = field(default_factory=dict)

    def make(self, axes: Array, unit: float, size: float) -> None:
        """Make them `size` times as large, and unscaled in a file of these `axes` and `unit`."""
        frame, grown = (np.diag([each, each, each, 1.0]) for each in (unit, size))
        rig, home = self.rig, grown @ self.home
        root = home @ frame @ np.linalg.inv(grown)  # an uneven or mirroring scale has to stay
        if affine.is_uniform(home) and affine.scale_of(home) > 0:
            root = axes @ frame
            root[:3, 3] = home[:3, 3]
        data: Any = self._own(rig.data.copy(), rig.data)
        data.animation_data_clear()
        data.transform(Matrix((np.linalg.inv(root) @ home).tolist()))
        self._add(rig, data).matrix_world = Matrix(root.tolist())
        if hidden := list(filter(WEIGHT_BONE.search, data.bones.keys())):
            bpy.context.view_layer.update()
            added_bones.remove_bones(self.objects[rig], hidden)

        skinned = {obj for obj in skinning.meshes_of(rig) if skinning.deforms(rig, obj)}
        wanted = {*rig.children_recursive, *skinned}
        shown = [
            obj for obj in bpy.context.view_layer.objects if obj in wanted and obj.visible_get()
        ]
        if skinned and skinned.isdisjoint(shown):
            self.warnings.append(
                f"'{rig.name}' is written with no skin, as its meshes are hidden. Show them."
            )
        worlds = {rig: root}
        for obj in sorted((o for o in shown if o.type in _KEPT), key=lambda o: len(_line(o))):
            rest = grown @ self.rest_world(obj)
            if not np.linalg.det(rest):
                rest = rest + np.diag([1e-6, 1e-6, 1e-6, 0])
            place, turn, _ = Matrix(rest.tolist()).decompose()
            unscaled = np.array(Matrix.LocRotScale(place[:], turn, None)) @ frame
            worlds[obj] = root if obj in skinned else unscaled
            mesh = self._mesh(obj, np.linalg.inv(worlds[obj]) @ rest)
            self._attach(obj, self._add(obj, mesh), worlds, obj in skinned)
        bpy.context.view_layer.update()

    def names(self, armature: str | None) -> dict[str, str]:
        """Return the true name for each of theirs. No object keeps a name that a bone has."""
        names, bones = dict(self._names), self.rig.data.bones
        for obj, copy in self.objects.items():
            name = armature if armature and obj == self.rig else obj.name
            names[copy.name] = f"{name} Object" if name in bones else name
        return names

    def rest_world(self, obj: Object) -> Array:
        """Return an object's (4, 4) world matrix while the armature is at home and at rest."""
        if obj == self.rig:
            return self.home
        if self.rig not in _line(obj):
            return np.array(obj.matrix_world)
        if obj.parent_type in ("VERTEX", "VERTEX_3") or (
            obj.parent_bone and obj.parent != self.rig
        ):
            local = obj.parent.matrix_world.inverted_safe() @ obj.matrix_world
        else:
            local = _socket(obj) @ obj.matrix_parent_inverse @ obj.matrix_basis
        return self.rest_world(obj.parent) @ np.array(local)  # type: ignore[arg-type]

    def _attach(self, obj: Object, copy: Any, worlds: dict[Object, Array], skinned: bool) -> None:
        """Hang a copy from that of its nearest parent which has one, at its place in `worlds`."""
        line = [] if skinned else [obj, *_line(obj)]
        child = next((each for each in line if each.parent in self.objects), None)
        parent = child.parent if child else self.rig
        copy.parent = self.objects[parent]  # type: ignore[index]
        if child and child.parent_type == "BONE" and parent == self.rig:
            copy.parent_type, copy.parent_bone = "BONE", child.parent_bone
        above = worlds[parent] @ np.array(_socket(copy))  # type: ignore[index]
        copy.matrix_basis = Matrix((np.linalg.inv(above) @ worlds[obj]).tolist())
        if skinned:
            copy.modifiers.new("Armature", "ARMATURE").object = copy.parent

    def _mesh(self, obj: Object, matrix: Array) -> Mesh | None:
        """Copy an object's mesh with its modifiers but Armature applied, and transform that."""
        if obj.type not in _SHAPES:
            return None
        others = [m.name for m in obj.modifiers if m.show_viewport and m.type != "ARMATURE"]
        if others and shape_key_names(obj):
            self.warnings.append(
                f"'{obj.name}' is written without {listing(others)}, "
                "since applying a modifier would lose its shape keys."
            )
        plain = obj.type == "MESH" and (shape_key_names(obj) or not others)
        mesh: Any = self._own(obj.data.copy() if plain else _evaluated(obj), obj.data)
        for number, slot in enumerate(obj.material_slots):
            mesh.materials[number] = slot.material
        if (keys := mesh.shape_keys) and is_animated(keys):
            keys.animation_data_clear()
            for key in keys.key_blocks:
                key.value = 0.0
        mesh.transform(Matrix(matrix.tolist()), shape_keys=True)
        if np.linalg.det(matrix) < 0:
            mesh.flip_normals()
        return mesh

    def _add(self, obj: Object, data: Any) -> Object:
        copy: Any = self._own(bpy.data.objects.new("", data), obj)
        bpy.context.scene.collection.objects.link(copy)
        copy.select_set(True)
        self.objects[obj] = copy
        return copy

    def _own(self, copy: Any, original: Any) -> Any:
        copy.name = uuid.uuid4().hex
        self._names[copy.name] = original.name
        self.undo.callback(bpy.data.batch_remove, [copy])
        return copy


def _line(obj: Object) -> list[Object]:
    """List an object's ancestors, its parent first."""
    return [obj.parent, *_line(obj.parent)] if obj.parent else []


def _socket(obj: Object) -> Matrix:
    """Return the rest matrix, in its parent, of the bone's tail from which an object hangs."""
    bone = obj.parent.data.bones.get(obj.parent_bone) if obj.parent_type == "BONE" else None
    if bone is None or bone.use_relative_parent:
        return Matrix()
    return bone.matrix_local @ Matrix.Translation((0, bone.length, 0))


def _evaluated(obj: Object) -> Mesh:
    """Make a mesh of an object as the viewport shows it, without its Armature modifiers."""
    copy: Any = obj.copy()
    try:
        for each in [each for each in copy.modifiers if each.type == "ARMATURE"]:
            copy.modifiers.remove(each)
        if copy.parent_type == "ARMATURE":
            copy.parent_type = "OBJECT"
        bpy.context.scene.collection.objects.link(copy)
        graph = bpy.context.evaluated_depsgraph_get()
        return bpy.data.meshes.new_from_object(
            copy.evaluated_get(graph), preserve_all_data_layers=True, depsgraph=graph
        )
    finally:
        bpy.data.objects.remove(copy)


def _run_exporter(path: Path, style: Style) -> None:
    if style.suffix == ".glb":
        bpy.ops.export_scene.gltf(
            filepath=str(path),
            export_format="GLB",
            use_selection=True,
            use_active_scene=True,
            export_animations=False,
            export_current_frame=True,
        )
        return
    bpy.ops.export_scene.fbx(
        filepath=str(path),
        use_selection=True,
        object_types={"ARMATURE", "MESH", "EMPTY"},
        use_mesh_modifiers=False,
        add_leaf_bones=False,
        bake_anim=False,
        axis_up="Z" if style.z_up else "Y",
        axis_forward="Y" if style.z_up else "-Z",
        path_mode="COPY",
        embed_textures=True,
    )


@contextmanager
def _naming_the_cause(rig: Object) -> Iterator[None]:
    """Silence an exporter, and find in its traceback why it failed."""
    try:
        with silenced():
            yield
    except RuntimeError as error:
        if found := re.search(r"\[Errno (\d+)\]", str(error)):
            raise OSError(int(found[1]), os.strerror(int(found[1]))) from None
        cause = re.findall(r"^\w*(?:Error|Exception): (?!Python).*", str(error), re.MULTILINE)
        raise PosewrightError(
            f"Blender's exporter failed on '{rig.name}' ({(cause or [str(error).strip()])[-1]}). "
            "Hide its meshes one by one to find the one at fault."
        ) from None
