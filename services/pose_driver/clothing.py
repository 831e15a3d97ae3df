"""Carry a body's corrective shape keys over to the meshes that it wears."""

from collections.abc import Sequence
from dataclasses import replace

from bpy.types import Object

from ...bridge.pose_driver import rig_pose, shapes
from ...bridge.pose_driver.stand_in import StandIn
from ...bridge.pose_driver.surface_binding import Binding, bind
from ...bridge.rig import skinning
from ...bridge.system import bulk
from ...core.errors import PosewrightError
from ...core.math import vec
from ...core.math.vec import Array
from ...core.pose_driver.model import Target
from ...core.pose_driver.unskin import size_of, unskin
from . import pose_space, sculpting, store
from .fixes import Fix, by_mesh, fixes_of, own_keys
from .pose_space import CorrectiveReport


def _body_fixes(rig: Object, meshes: Sequence[Object], body: Object | None) -> list[Fix]:
    for mesh in meshes:
        if not isinstance(mesh, Object) or mesh.type != "MESH" or not skinning.deforms(rig, mesh):
            raise PosewrightError(
                f"{getattr(mesh, 'name', mesh)!r} is no mesh that '{rig.name}' deforms. "
                "Skin it first."
            )
        if mesh.data.library:
            raise PosewrightError(f"'{mesh.name}' is linked. Give it correctives in its own file.")
    found = by_mesh(each for each in fixes_of(store.list_drivers(rig)) if each.is_shown)
    # Of two with as many keys, the first had them before the other.
    body = body or max(found, key=lambda each: len(found[each]), default=None)
    if not meshes or body is None or body not in found or any(m.data == body.data for m in meshes):
        raise PosewrightError(
            f"The correctives of '{rig.name}' are carried from the body, which must have some. "
            "Select the clothing, and not the body."
        )
    return found[body]


def carry_over(rig: Object, meshes: Sequence[Object], body: Object | None) -> CorrectiveReport:
    """Give each mesh keys that move it, in each target's pose, as the body's keys move the skin."""
    pose_space.require_sound(rig)
    fixes = _body_fixes(rig, meshes, body)
    report = CorrectiveReport([], sculpting.catch_up(rig, fixes[0].mesh))
    found = {mesh: _offsets_for(rig, mesh, fixes) for mesh in dict.fromkeys(meshes)}
    for mesh, offsets in found.items():
        if not (keys := _write_keys(mesh, offsets)):
            report.warnings.append(f"'{mesh.name}' is near no fix of '{fixes[0].mesh.name}'.")
        report.keys.extend(keys.values())
        drivers = dict.fromkeys(each.driver for each in fixes)
        for driver in drivers:
            old = store.definition(driver)
            targets = [_dressed(each, fixes[0].mesh, mesh, keys) for each in old.targets]
            store.commit(driver, replace(old, targets=targets))
        pose_space.approve(
            [f for f in fixes_of(drivers) if f.mesh == mesh and f.key in keys.values()]
        )
    return report


def _offsets_for(rig: Object, mesh: Object, fixes: Sequence[Fix]) -> dict[Fix, Array]:
    """Work out a garment's key for each of the body's, as offsets at rest, (n, 3)."""
    body, shown = fixes[0].mesh, rig_pose.current(rig)
    with pose_space.staged(rig, body) as skin, pose_space.staged(rig, mesh) as cloth:
        binding = bind(mesh, cloth.basis, body, skin.basis)
        found = {}
        for fix in fixes:
            pose_space.pose_of(fix, shown)
            found[fix] = _followed(skin, cloth, binding, shapes.offsets_of(body, fix.key))
    return found


def _followed(skin: StandIn, cloth: StandIn, binding: Binding, offsets: Array) -> Array:
    moves = binding.carried(skin.posed(skin.basis + offsets) - skin.posed(skin.basis))
    points, _ = unskin(cloth.posed, cloth.posed(cloth.basis) + moves, cloth.basis)
    return points - cloth.basis


def _write_keys(mesh: Object, found: dict[Fix, Array]) -> dict[str, str]:
    """Add or overwrite a garment's keys, and return their names by those of the body's."""
    keys, size = {}, size_of(bulk.read_floats(mesh.data.vertices, "co", 3))
    for fix, offsets in found.items():
        name = own_keys(fix.definition.target(fix.target)).get(mesh)
        if name or vec.norm(offsets).max() > pose_space.NOTICEABLE * size:
            keys[fix.key] = name = name or shapes.add_key(mesh, fix.key).name
            shapes.add_offsets(mesh, name, offsets - shapes.offsets_of(mesh, name))
    return keys


def _dressed(target: Target, body: Object, mesh: Object, keys: dict[str, str]) -> Target:
    """Have a target drive a garment's keys as it drives the body's."""
    worn = [
        replace(each, owner=mesh, path=keys[each.path])
        for each in target.outputs
        if each.is_shape_key and each.owner == body and each.path in keys
    ]
    if mesh in own_keys(target) and all(each.borrowed for each in worn):
        return target  # only the garment has been refined here
    places = {each.place for each in worn}
    kept = [
        o
        for o in target.outputs
        if o.place not in places and not (o.borrowed and o.owner == mesh and worn)
    ]
    return replace(target, outputs=[*kept, *worn])
