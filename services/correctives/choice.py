"""Check what Generate Correctives is given, and choose its meshes and their references."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import bpy
from bpy.types import Action, Object

from ...bridge.anim import actions
from ...bridge.correctives.skin_gauge import better_modifiers
from ...bridge.pose_driver import shapes
from ...bridge.rig import skinning
from ...core.errors import PosewrightError, listing
from ...core.limits import MOST_CORRECTED_VERTICES
from ...properties.correctives import generated_of


@dataclass(frozen=True)
class Subject:
    """A mesh, and what it should look like: `other`, or else itself with `modifiers` on.

    With neither, that is itself with a Corrective Smooth added.
    """

    mesh: Object
    modifiers: Sequence[str] = ()
    other: Object | None = None

    @property
    def looks_so_now(self) -> bool:
        """Tell whether the reference is what the mesh shows, under any correctives that it has."""
        now = {each.name for each in better_modifiers(self.mesh)}
        return bool(now) and now == set(self.modifiers)


def check_action(rig: Object, action: Any) -> None:
    if rig.animation_data and rig.animation_data.use_tweak_mode:
        raise PosewrightError(f"'{rig.name}' is in NLA tweak mode. Leave it first.")
    if not isinstance(action, Action | None):
        raise PosewrightError(f"'action' is {action!r}; give one from bpy.data.actions.")
    if action and not actions.bones_keyed(actions.curves(action, rig), rig):
        raise PosewrightError(
            f"Action '{action.name}' has no keys for the bones of '{rig.name}'. Pick another."
        )


def _skinners(rig: Object, mesh: Object) -> list[str]:
    modifiers: Any = mesh.modifiers
    own = (each for each in modifiers if each.type == "ARMATURE" and each.object == rig)
    return [each.name for each in own if each.show_viewport or each.show_render]


def _fault(rig: Object, mesh: Object) -> str:
    """Say why a mesh cannot get generated shapes, and the mend, or return ""."""
    if not _skinners(rig, mesh):
        return f"'{mesh.name}' has no Armature modifier that follows '{rig.name}'. Add one."
    if mesh.library or mesh.data.library or mesh.data.override_library:
        return f"'{mesh.name}' is linked. Generate its correctives in its own file."
    if mesh.data.shape_keys and not mesh.data.shape_keys.use_relative:
        return f"The shape keys of '{mesh.name}' are absolute. Turn on Relative."
    above = mesh.modifiers[: mesh.modifiers.find(_skinners(rig, mesh)[0])]
    for modifier in (each for each in above if each.type in ("MIRROR", "ARRAY")):
        if modifier.show_viewport or modifier.show_render:
            return (
                f"On '{mesh.name}', the modifier '{modifier.name}' would repeat each shape on "
                "other joints. Apply it first."
            )
    return ""


def _meshes(rig: Object, given: Any, other: Object | None, warnings: list[str]) -> list[Object]:
    if given is None:
        found = [m for m in skinning.meshes_of(rig) if skinning.deforms(rig, m) and m != other]
        found = [each for each in found if each.name in bpy.context.scene.objects] or found
    else:
        found = [given] if isinstance(given, Object) else given
        listed = isinstance(found, list | tuple) and found
        if not (listed and all(isinstance(m, Object) and m.type == "MESH" for m in found)):
            raise PosewrightError(f"'meshes' is {given!r}; give a list of mesh objects.")
    found = [mesh for mesh in found if len(mesh.data.vertices)]
    faults = {mesh: fault for mesh in found if (fault := _fault(rig, mesh))}
    if faults and (given is not None or len(faults) == len(found)):
        raise PosewrightError(next(iter(faults.values())))
    if not found:
        raise PosewrightError(f"'{rig.name}' deforms no mesh of this file. Skin one to it first.")
    warnings += [f"A mesh got no shapes. {fault}" for fault in faults.values()]
    return list({mesh.data: mesh for mesh in found if mesh not in faults}.values())


def _copied_by(other: Any, meshes: list[Object]) -> Object:
    """Find the mesh of which `other` is a copy."""
    if not isinstance(other, Object) or other.type != "MESH":
        name = getattr(other, "name", other)
        raise PosewrightError(f"The reference {name!r} is no mesh object. Pick a copy of the mesh.")
    shapes.require_keys_current(other)
    count = len(other.data.vertices)
    alike = [mesh for mesh in meshes if mesh != other and len(mesh.data.vertices) == count]
    if not alike:
        raise PosewrightError(
            f"The reference '{other.name}' has {count:,} vertices, and is no copy of "
            f"{listing([each.name for each in meshes])}. Pick a copy with the same vertices."
        )
    first = other.data.vertices[0].co
    return min(alike, key=lambda mesh: (mesh.data.vertices[0].co - first).length)


def _own_better(mesh: Object) -> list[str]:
    """Name the modifiers that better a mesh's skinning, or did until correctives replaced them."""
    before = [each.name for each in generated_of(mesh).switched_off if each.name in mesh.modifiers]
    return [each.name for each in better_modifiers(mesh)] or before


def subjects_for(
    rig: Object, given: Any, reference: str, other: Object | None, warnings: list[str]
) -> list[Subject]:
    """Choose the meshes, which are the `given` ones or with None all that can be corrected."""
    meshes = _meshes(rig, given, other, warnings)
    if reference == "OBJECT":
        found = [Subject(_copied_by(other, meshes), other=other)]
    elif reference == "AUTO" and any(map(_own_better, meshes)):
        found = [Subject(mesh, own) for mesh in meshes if (own := _own_better(mesh))]
    elif reference == "CORRECTIVE_SMOOTH":
        found = [
            Subject(mesh, [each.name for each in mesh.modifiers if each.type == reference])
            for mesh in meshes
        ]
    else:
        found = [Subject(mesh, _skinners(rig, mesh)) for mesh in meshes]
    for each in found:
        shapes.require_keys_current(each.mesh)
    counts = [len(each.mesh.data.vertices) for each in found]
    if sum(counts) > MOST_CORRECTED_VERTICES:
        raise PosewrightError(
            f"The meshes of '{rig.name}' have more than {MOST_CORRECTED_VERTICES:,} vertices, "
            "which is the limit. Select fewer meshes at a time, or use a lighter one."
        )
    return found
