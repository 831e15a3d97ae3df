"""Make a pose driver's target from the rig's current pose or from a pose asset."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import bpy
import numpy as np
from bpy.types import Object

from ...bridge.pose_driver import rig_state
from ...bridge.pose_driver.plan import check_bones, solver_for
from ...bridge.poses.applier import PoseApplier
from ...core.math import quat
from ...core.math.vec import Array
from ...core.pose_driver.bone_blend import bone_blends
from ...core.pose_driver.combination import combined_weights
from ...core.pose_driver.coordinates import wound_twist
from ...core.pose_driver.model import Driver, Target, Transform
from ...properties.pose_driver import drivers_of
from ..poses.storage import AnyPose, load

_NEAR_TWIST = math.radians(45)  # a twist this near to a target's is on the same turn as that
_MOST_TWIST = math.radians(270)  # more is likelier to be a quaternion whose sign was flipped


def weigher(rig: Object, driver: Driver) -> Callable[[], Array]:
    """Return what solves for each target's weight, (targets,), at the pose last evaluated."""
    solvers = [(each, solver_for(rig, each)) for each in driver.solved]

    def weights() -> Array:
        own = [s.weights(s.values(rig_state.read_sources(rig, each))) for each, s in solvers]
        return combined_weights(driver, own) if driver.parents else own[0]

    return weights


def current_weights(rig: Object, driver: Driver) -> Array:
    return weigher(rig, driver)()


def _sources_now(rig: Object, driver: Driver) -> list[Transform]:
    """Read the source bones, telling a twist of 220° from one of -140° where that matters."""
    found, solver = rig_state.read_sources(rig, driver), solver_for(rig, driver)
    if not solver.sees_twist:
        return found
    axis, known = driver.settings.twist_axis, solver.twists()
    counted = solver.features(solver.values(found), "TWIST_ANGLE")[:, 0]
    for number, (name, now) in enumerate(zip(driver.sources, found, strict=True)):
        turn = now.quaternion
        if abs(solver.stored_twist(solver.values(found))[number] - counted[number]) > math.pi:
            turn = -turn
        own = rig_state.own_rotation(rig.pose.bones[name])
        is_own = quat.difference(quat.normalize(own), turn) < 1e-2
        is_near = (np.abs(known[:, number] - counted[number]) < _NEAR_TWIST).any()
        if is_own and not is_near and abs(wound_twist(own, axis)) <= _MOST_TWIST:
            turn = own
        found[number] = now.wound_like(turn, axis)
    return found


def capture_target(
    rig: Object, driver: Driver, name: str, bones: Sequence[str], on_top: bool = True
) -> Target:
    """Make a target at the current pose, which drives `bones` to where they are now.

    With `on_top`, where they are includes what the driver already adds to them.
    """
    check_bones(rig, driver, bones)
    bpy.context.view_layer.update()
    added = bone_blends(driver) if bones and on_top and not driver.settings.mute else {}
    weights = current_weights(rig, driver) if added else np.zeros(0)
    if solo := next((i.solo for i in drivers_of(rig).drivers if i.name == driver.name), ""):
        weights = np.array([float(each.name == solo) for each in driver.targets])
    driven = {bone: rig_state.channels_of(rig.pose.bones[bone]) for bone in bones}
    driven = {
        b: each.with_added(added[b].at(weights)) if b in added else each
        for b, each in driven.items()
    }
    if driver.parents:
        return Target(name, (), bones=driven)
    needed = rig_state.upstream(rig, driver.sources)
    plain = driver.settings.space != "EVAL" and not any(
        rig.pose.bones[b].constraints for b in needed
    )
    controls = (
        {} if plain else {b: rig_state.channels_of(rig.pose.bones[b]) for b in sorted(needed)}
    )
    return Target(name, _sources_now(rig, driver), bones=driven, controls=controls)


def target_from_asset(rig: Object, driver: Driver, name: str, pose: AnyPose) -> Target:
    """Make a target at a pose asset, which drives the other bones that the asset moves."""
    values = load(pose, rig).first_frame()
    needed = rig_state.upstream(rig, [*driver.sources, driver.eval_bone])
    with PoseApplier(rig, values, obey_locks=False).shown() as applier:
        target = capture_target(
            rig, driver, name, [b for b in applier.bones if b not in needed], on_top=False
        )
    return replace(
        target, bones={b: v for b, v in target.bones.items() if np.abs(v.change).max() > 1e-5}
    )
