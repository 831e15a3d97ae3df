"""Put a rig in the pose of a target, and hold a target at full weight."""

import math
from dataclasses import replace

import bpy
from bpy.types import Object

from ...bridge.pose_driver import rig_state
from ...bridge.pose_driver.plan import check_solvable, solver_for
from ...core.errors import PosewrightError
from ...core.pose_driver.model import Driver, Target, Transform
from ...properties.pose_driver import bones_to_json
from . import store
from .capture import current_weights
from .store import PoseDriver, commit, definition

_AT_TARGET = {"ROTATION": math.radians(1), "TRANSLATION": 1e-3}  # radians or units
_ALL_BUT_THERE = 0.95  # of a target's weight, as IK may not come back to just the same pose


def is_at(rig: Object, driver: Driver, name: str) -> bool:
    """Tell whether the pose that was last evaluated is the named target's."""

    def reached(own: Driver, target: Target) -> bool:
        solver = solver_for(rig, own)
        now, there = map(solver.values, (rig_state.read_sources(rig, own), target.sources))
        apart = solver.distance(now, there, solver.distance_of(target))
        return bool(apart < _AT_TARGET[own.settings.read])

    return all(reached(*each) for each in driver.poses_of(name))


def channels_for(rig: Object, driver: Driver, name: str) -> dict[str, Transform]:
    """Work out the channels, by bone, that put the source bones in a target's pose."""
    check_solvable(rig, driver)
    found: dict[str, Transform] = {}
    for own, target in driver.poses_of(name):
        # One parent's controls at rest must not undo another's pose.
        posed = {bone: each for bone, each in found.items() if abs(each.change).max() > 1e-6}
        found = found | _channels_of_one(rig, own, target) | posed
    return found


def _channels_of_one(rig: Object, driver: Driver, target: Target) -> dict[str, Transform]:
    found = {}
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
    channels = channels_for(rig, now, target) if target is not None else {}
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


def end_solos(rig: Object) -> None:
    for driver in store.list_drivers(rig):
        if store.item_of(driver).solo:
            solo_target(driver, None)


def unreached(rig: Object, driver: Driver, name: str) -> str:
    """Say why the rig is not at a target that it has been sent to, or return ""."""
    if rig.data.pose_position == "REST":
        return f"'{rig.name}' is in Rest Position. Switch it to Pose Position."
    bpy.context.view_layer.update()
    if (
        is_at(rig, driver, name)
        or current_weights(rig, driver)[driver.index(name)] > _ALL_BUT_THERE
    ):
        return ""
    return (
        f"The rig does not reach target '{name}'. Set its IK/FK switches as they were when the "
        "target was made, or pose it and press Update."
    )
