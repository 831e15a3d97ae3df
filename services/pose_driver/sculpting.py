"""Give a target its own corrective shape key, and get it ready to be sculpted."""

from dataclasses import replace

import bpy
from bpy.types import Object

from ...bridge.pose_driver import approved_shapes, rig_pose, rig_state, shapes
from ...bridge.poses.values import shape_key
from ...core.errors import PosewrightError
from ...core.pose_driver.model import Output
from . import pose_space, posing, store
from .changes import with_target
from .fixes import Fix, fixes_of, is_mesh_key, own_keys
from .store import PoseDriver, commit, definition


def go_to_target(driver: PoseDriver, name: str) -> None:
    """Put the rig in a target's pose, and keep strokes off the keys of other targets.

    The target's own key becomes the active one. If it has none, an active corrective is locked.
    """
    now = definition(driver)
    rig_state.set_channels(driver.rig, posing.channels_for(driver.rig, now, name))
    own = own_keys(now.target(name))
    for fix in () if store.is_linked(driver.rig) else fixes_of(store.list_drivers(driver.rig)):
        if fix.mesh.mode == "EDIT":
            continue
        if own.get(fix.mesh) == fix.key:
            shapes.make_active(fix.mesh, fix.key)
        elif fix.mesh not in own and fix.mesh.active_shape_key.name == fix.key:
            fix.mesh.active_shape_key.lock_shape = True


def mesh_for(driver: PoseDriver, target: str, mesh: Object | None) -> Object:
    """Check the mesh to sculpt a target on. The default has its fix, or is around its source."""
    now = definition(driver)
    outputs = sorted(now.target(target).outputs, key=lambda each: each.borrowed)
    mesh = mesh or next((each.owner for each in outputs if is_mesh_key(each)), None)
    mesh = mesh or shapes.mesh_around(driver.rig, now.all_sources[0])
    if not isinstance(mesh, Object) or mesh.type != "MESH" or mesh.data.library:
        raise PosewrightError(
            f"{getattr(mesh, 'name', mesh)!r} is no mesh object of this file. Pick one."
        )
    if now.settings.mute:
        raise PosewrightError(
            f"Pose driver '{now.name}' is muted, so the key would not show. Unmute it first."
        )
    shapes.require_keys_current(mesh)
    return mesh


def _is_deleted_key(output: Output) -> bool:
    return output.is_shape_key and not (output.owner and shape_key(output.owner, output.path))


def add_key(driver: PoseDriver, target: str, mesh: Object) -> Fix:
    """Add a key that a target drives. It takes the place and the shape of those it borrowed."""
    old = definition(driver)
    outputs = [each for each in old.target(target).outputs if not _is_deleted_key(each)]
    store.plan_for(
        driver.rig,
        driver.uid,
        with_target(old, target, replace(old.target(target), outputs=outputs)),
    )
    key = shapes.add_key(mesh, f"{old.name} {target}").name
    borrowed = [o for o in outputs if o.borrowed and o.is_shape_key and o.owner == mesh]
    for each in borrowed:
        shapes.add_offsets(mesh, key, (each.value - each.rest) * shapes.offsets_of(mesh, each.path))
    outputs = [*(each for each in outputs if each not in borrowed), Output(mesh, key)]
    commit(driver, with_target(old, target, replace(old.target(target), outputs=outputs)))
    return Fix(driver, definition(driver), target, mesh, key)


def fix_for(driver: PoseDriver, target: str, mesh: Object) -> Fix:
    """Return a target's fix on a mesh, adding its key if it has none."""
    now = definition(driver)
    if key := own_keys(now.target(target)).get(mesh):
        return Fix(driver, now, target, mesh, key)
    return add_key(driver, target, mesh)


def catch_up(rig: Object, mesh: Object) -> list[str]:
    """Solve a mesh's keys again if its skinning has changed, and say so.

    A new sculpt then starts from the approved look, which would otherwise be lost with it.
    """
    fixes = [each for each in fixes_of(store.list_drivers(rig)) if each.mesh == mesh]
    if not (fixes := list(filter(pose_space.holds_a_sculpt, fixes))):
        return []
    *_, skin = approved_shapes.skin_digests(rig, mesh)
    if not pose_space.skin_has_changed(fixes, skin):
        return []
    report = pose_space.solve_again(rig, mesh)
    said = f"The skinning of '{mesh.name}' had changed, so its keys were solved again first."
    return [said, *report.warnings] if report.keys else []


def _require_reachable(driver: PoseDriver, target: str) -> None:
    """Raise unless the rig is at a target or can go there, as its key would not show."""
    rig, now = driver.rig, definition(driver)
    problem = posing.unreached(rig, now, target)
    if problem and rig.data.pose_position == "POSE":
        with rig_pose.borrowed(rig):
            rig_state.set_channels(rig, posing.channels_for(rig, now, target))
            problem = posing.unreached(rig, now, target)
    if problem:
        raise PosewrightError(problem)


def begin(
    driver: PoseDriver, target: str, mesh: Object | None = None, new_key: bool = False
) -> tuple[Fix, list[str]]:
    """Go to a target's pose with its key active, and return its fix and any warnings."""
    rig = driver.rig
    store.editable(rig)
    mesh = mesh_for(driver, target, mesh)
    if not new_key:
        _require_reachable(driver, target)
    warnings = [] if new_key else catch_up(rig, mesh)
    fix = (add_key if new_key else fix_for)(driver, target, mesh)
    posing.end_solos(rig)
    bpy.context.view_layer.update()
    if new_key or not posing.is_at(rig, fix.definition, target):
        go_to_target(driver, target)
    shapes.ready_to_sculpt(mesh, fix.key)
    if fix.is_shown and not pose_space.holds_a_sculpt(fix):
        pose_space.approve([fix])  # so that strokes are kept even if Done is never pressed
    return fix, warnings
