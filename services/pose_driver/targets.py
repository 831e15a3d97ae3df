"""Add, change and preview the targets of a stored pose driver."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from ...bridge.pose_driver import rig_state, shapes
from ...bridge.pose_driver.plan import solver_for
from ...bridge.poses.values import shape_key
from ...core.errors import PosewrightError
from ...core.pose_driver.model import Driver, Output, Target, Transform
from ...core.pose_driver.solver import CoincidenceError
from ...properties.pose_driver import bones_to_json
from ..poses.storage import AnyPose, load
from . import store
from .capture import capture_target, target_from_asset
from .changes import changed_driver, changed_target, property_output, with_target
from .store import PoseDriver, commit, definition


def add_target(
    driver: PoseDriver,
    name: str,
    bones: Sequence[str],
    pose: AnyPose | None,
    changes: Mapping[str, Any],
) -> None:
    """Add a target at `pose`, or at the current pose, where it drives `bones` to where they are."""
    old, rig = definition(driver), driver.rig
    target = (
        capture_target(rig, old, name, bones)
        if pose is None
        else target_from_asset(rig, old, name, pose)
    )
    commit(driver, replace(old, targets=[*old.targets, changed_target(target, **changes)]))
    rig_state.set_channels(rig, dict.fromkeys(bones, Transform()))
    store.item_of(driver).active_target = len(old.targets)


def add_from_assets(
    driver: PoseDriver, poses: Iterable[AnyPose], skipped: list[str] | None = None
) -> list[str]:
    """Add a target for each pose that moves a source bone, and return the targets' names.

    A pose at which there is a target already raises, unless there is a `skipped` list for its name.
    """
    old, rig = definition(driver), driver.rig
    needed, targets = rig_state.upstream(rig, old.sources), list(old.targets)
    near = {
        bone for bone in needed if bone in old.sources or not rig.pose.bones[bone].bone.use_deform
    }
    for pose in poses:
        values = load(pose, rig)
        if len(values) == 1 and near & values.bones.keys():
            more = [each for each in targets if each.name != pose.name]
            more.append(target_from_asset(rig, old, pose.name, pose))
            try:
                solver_for(rig, replace(old, targets=more))
                targets = more
            except CoincidenceError:
                if skipped is None:
                    raise
                skipped.append(pose.name)
    if targets == list(old.targets):
        raise PosewrightError(
            f"No pose asset puts a source bone of '{old.name}' somewhere new. Create some."
        )
    commit(driver, replace(old, targets=targets))
    return [each.name for each in targets if each not in old.targets]


def replace_target(driver: PoseDriver, name: str, new: Target | None) -> None:
    """Put `new` in the place of the named target, or with None remove that target."""
    commit(driver, with_target(definition(driver), name, new))


def change_target(driver: PoseDriver, name: str, changes: Mapping[str, Any]) -> None:
    """Apply the keyword arguments of `api.edit_pose_target` to the named target."""
    old = definition(driver)
    replace_target(driver, name, changed_target(old.targets[old.index(name)], **changes))


def move_to_current_pose(driver: PoseDriver, name: str, more_bones: Sequence[str]) -> None:
    """Capture a target again, with the bones that it drives and `more_bones`."""
    old = definition(driver)
    target = old.targets[old.index(name)]
    bones = list(dict.fromkeys([*target.bones, *more_bones]))
    now = capture_target(driver.rig, old, name, bones)
    moved = replace(target, sources=now.sources, controls=now.controls, bones=now.bones)
    replace_target(driver, name, moved)
    rig_state.set_channels(driver.rig, dict.fromkeys(bones, Transform()))


def set_sources(driver: PoseDriver, sources: list[str]) -> None:
    """Change a driver's source bones. A new source is at rest in every target."""
    old = definition(driver)
    targets = [
        replace(
            t,
            sources=[
                dict(zip(old.sources, t.sources, strict=True)).get(b, Transform()) for b in sources
            ],
        )
        for t in old.targets
    ]
    commit(driver, replace(old, sources=sources, targets=targets))


def drive_property(driver: PoseDriver, target: str, root: Any, path: str, index: int) -> None:
    """Have a target drive a property to its current value, or to 1 more if that is its default."""
    old = definition(driver)
    had, value = old.targets[old.index(target)], root.path_resolve(path)
    is_array = hasattr(value, "__len__") and not isinstance(value, str)
    if isinstance(root, bpy.types.Key) and path.endswith(".value"):
        mesh = next(obj for obj in bpy.data.objects if obj.data == root.user)
        new = Output(mesh, root.path_resolve(path.removesuffix(".value")).name)
    elif isinstance(value := value[max(index, 0)] if is_array else value, int | float):
        new = property_output(root, f"{path}[{max(index, 0)}]" if is_array else path, float(value))
        new = replace(new, value=new.rest + 1) if new.value == new.rest else new
    else:
        raise PosewrightError(f"'{path}' is not a number. Pick a property that is.")
    commit(driver, with_target(old, target, replace(had, outputs=[*had.outputs, new])))


def drive_bones(driver: PoseDriver, name: str, bones: Sequence[str]) -> None:
    """Have a target drive `bones` to where they are now. The target stays at its own pose."""
    old = definition(driver)
    target, now = old.targets[old.index(name)], capture_target(driver.rig, old, name, bones)
    replace_target(driver, name, replace(target, bones={**target.bones, **now.bones}))
    rig_state.set_channels(driver.rig, dict.fromkeys(bones, Transform()))


def scale_to_neighbours(driver: PoseDriver) -> None:
    """Set the radius and the scales so that each target reaches its nearest neighbour."""
    old = definition(driver)
    if len(old.targets) < 2:
        raise PosewrightError(
            f"Pose driver '{old.name}' has no neighbours to scale by. Add targets."
        )
    nearest = np.maximum(solver_for(driver.rig, old).nearest(), 1e-3)
    scales = np.maximum(nearest / nearest.max(), 1e-3).tolist()
    targets = [
        changed_target(each, scale=scale) for each, scale in zip(old.targets, scales, strict=True)
    ]
    commit(driver, replace(changed_driver(old, radius=float(nearest.max())), targets=targets))


def go_to_target(driver: PoseDriver, target: str) -> None:
    rig_state.set_channels(driver.rig, _channels_for(driver.rig, definition(driver), target))


def _channels_for(rig: Object, driver: Driver, name: str) -> dict[str, Transform]:
    """Work out the channels, by bone, that put the source bones in a target's pose."""
    solver_for(rig, driver)
    target, found = driver.targets[driver.index(name)], {}
    if target.controls:
        return dict(target.controls)
    needed = rig_state.upstream(rig, driver.sources)
    at_rest = all(each == Transform() for each in target.sources)
    if at_rest and any(rig.pose.bones[bone].constraints for bone in needed):
        return dict.fromkeys(needed, Transform())  # controls overrule the sources' own channels
    part = "rotation" if driver.settings.read == "ROTATION" else "location"
    if driver.settings.space == "EVAL":  # the values hold with the bones in between at rest
        shared = rig_state.upstream(rig, driver.sources) & rig_state.upstream(
            rig, [driver.eval_bone]
        )
        found = dict.fromkeys(
            rig_state.upstream(rig, [*driver.sources, driver.eval_bone]) - shared, Transform()
        )
    for bone, values in zip(driver.sources, target.sources, strict=True):
        found[bone] = replace(
            rig_state.channels_of(rig.pose.bones[bone]), **{part: getattr(values, part)}
        )
    return found


def solo_target(driver: PoseDriver, target: str | None, whole_pose: bool = False) -> None:
    """Give one target all the weight, and with `whole_pose` its pose too. None ends the solo."""
    rig, item, now = driver.rig, store.item_of(driver), definition(driver)
    channels = _channels_for(rig, now, target) if target is not None else {}
    before, item.solo = item.solo, target or ""
    try:
        commit(driver, now)
    except PosewrightError:
        item.solo = before
        raise
    store.restore_pose(driver)
    posed = [name for name in channels if whole_pose and name in rig.pose.bones]
    item.before_solo = bones_to_json(
        {name: rig_state.channels_of(rig.pose.bones[name]) for name in posed}
    )
    rig_state.set_channels(rig, {name: channels[name] for name in posed})


def add_corrective_key(
    driver: PoseDriver, target: str, mesh: Object | None = None
) -> tuple[Object, str]:
    """Add an active shape key that the target drives, and put the rig in the target's pose."""
    rig, old = driver.rig, definition(driver)
    had = old.targets[old.index(target)]
    had = replace(had, outputs=[each for each in had.outputs if not _is_deleted_key(each)])
    store.plan_for(rig, driver.uid, with_target(old, target, had))
    mesh = mesh or shapes.mesh_around(rig, old.sources[0])
    if not isinstance(mesh, Object) or mesh.type != "MESH" or mesh.data.library:
        raise PosewrightError(
            f"{getattr(mesh, 'name', mesh)!r} is no mesh object of this file. Pick one."
        )
    if old.settings.mute:
        raise PosewrightError(
            f"Pose driver '{old.name}' is muted, so the key would not show. Unmute it first."
        )
    key = shapes.add_key(mesh, f"{old.name} {target}").name
    if store.item_of(driver).solo not in ("", target):
        solo_target(driver, None)
    commit(
        driver, with_target(old, target, replace(had, outputs=[*had.outputs, Output(mesh, key)]))
    )
    shapes.ready_to_sculpt(mesh, key)
    go_to_target(driver, target)
    return mesh, key


def _is_deleted_key(output: Output) -> bool:
    return output.is_shape_key and not (output.owner and shape_key(output.owner, output.path))
