"""Add and change the targets of a stored pose driver."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from ...bridge.pose_driver import rig_state
from ...bridge.pose_driver.plan import solver_for
from ...bridge.poses.values import shape_key
from ...core.errors import PosewrightError
from ...core.pose_driver.model import Driver, Output, Target, Transform
from ...core.pose_driver.solver import CoincidenceError
from ..poses.storage import AnyPose, load
from . import combinations, store
from .capture import capture_target, target_from_asset
from .changes import changed_driver, changed_target, property_output, with_target
from .in_betweens import extend_combinations, lies_between, with_look_kept, without_orphans
from .store import PoseDriver, commit, definition


def add_target(
    driver: PoseDriver,
    name: str,
    bones: Sequence[str],
    pose: AnyPose | None,
    changes: Mapping[str, Any],
    in_between: bool | None = None,
) -> None:
    """Add a target at `pose`, or at the current pose, where it drives `bones` to where they are.

    An `in_between` also gets all else that the driver does there. With None, a target is one if it
    lies between others and is given no pose asset and no outputs.
    """
    old, rig = _with_sources(driver), driver.rig
    target = (
        capture_target(rig, old, name, bones)
        if pose is None
        else target_from_asset(rig, old, name, pose)
    )
    target = changed_target(target, **changes)
    new = replace(old, targets=[*old.targets, target])
    store.plan_for(rig, driver.uid, new)
    if in_between is None:
        in_between = pose is None and not target.outputs and lies_between(rig, old, target)
    if in_between and old.targets:
        new = with_target(new, name, with_look_kept(rig, old, new, name))
    commit(driver, new)
    if in_between and old.targets:
        extend_combinations(driver, old, name)
    rig_state.set_channels(rig, dict.fromkeys(bones, Transform()))
    store.item_of(driver).active_target = len(old.targets)


def _with_sources(driver: PoseDriver) -> Driver:
    """Return the definition, or raise if it is a combination's, which has no poses of its own."""
    if (found := definition(driver)).parents:
        raise PosewrightError(
            f"'{found.name}' is a combination, so its poses are those of other drivers' targets. "
            "Change those, or use Add Combination."
        )
    return found


def add_from_assets(
    driver: PoseDriver, poses: Iterable[AnyPose], skipped: list[str] | None = None
) -> list[str]:
    """Add a target for each pose that moves a source bone, and return the targets' names.

    A pose at which there is a target already raises, unless there is a `skipped` list for its name.
    """
    old, rig = _with_sources(driver), driver.rig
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
    changed = without_orphans(with_target(definition(driver), name, new))
    if new is None:
        store.plan_for(driver.rig, driver.uid, changed)
        combinations.release(driver, name)
    commit(driver, changed)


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
    if not old.parents and any(each.borrowed for each in target.outputs):
        store.plan_for(driver.rig, driver.uid, new := with_target(old, name, moved))
        moved = with_look_kept(driver.rig, old, new, name)
    replace_target(driver, name, moved)
    rig_state.set_channels(driver.rig, dict.fromkeys(bones, Transform()))


def set_sources(driver: PoseDriver, sources: list[str]) -> None:
    """Change a driver's source bones. A new source is at rest in every target."""
    old = _with_sources(driver)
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
    old = _with_sources(driver)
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


def remove_lost_keys(rig: Object) -> int:
    """Remove every output whose shape key or mesh has been deleted, and return how many."""

    def is_lost(each: Output) -> bool:
        mesh = each.owner
        return each.is_shape_key and not (
            mesh and mesh.users_collection and shape_key(mesh, each.path)
        )

    count, changed = 0, {}
    for driver in store.list_drivers(rig):
        old = definition(driver)
        if lost := sum(is_lost(each) for target in old.targets for each in target.outputs):
            kept = [
                replace(t, outputs=[o for o in t.outputs if not is_lost(o)]) for t in old.targets
            ]
            changed[driver], count = replace(old, targets=kept), count + lost
            store.plan_for(rig, driver.uid, changed[driver])
    for driver, new in changed.items():
        commit(driver, new)
    return count
