"""Make a pose driver's target from the rig's current pose or from a pose asset."""

from collections.abc import Sequence
from dataclasses import replace

import bpy
import numpy as np
from bpy.types import Object

from ...bridge.pose_driver import rig_state
from ...bridge.pose_driver.plan import check_bones, solver_for
from ...bridge.poses.applier import PoseApplier
from ...core.math.vec import Array
from ...core.pose_driver.model import Driver, Target
from ...properties.pose_driver import drivers_of
from ..poses.storage import AnyPose, load


def current_weights(rig: Object, driver: Driver) -> Array:
    """Solve for each target's weight, (targets,), at the pose that was last evaluated."""
    solver = solver_for(rig, driver)
    return solver.weights(solver.values(rig_state.read_sources(rig, driver)))


def capture_target(
    rig: Object, driver: Driver, name: str, bones: Sequence[str], on_top: bool = True
) -> Target:
    """Make a target at the current pose, which drives `bones` to where they are now.

    With `on_top`, where they are includes what the driver already adds to them.
    """
    check_bones(rig, driver, bones)
    bpy.context.view_layer.update()
    added = driver.bone_changes() if bones and on_top and not driver.settings.mute else {}
    weights = current_weights(rig, driver) if added else None
    if solo := next((i.solo for i in drivers_of(rig).drivers if i.name == driver.name), ""):
        weights = np.array([float(each.name == solo) for each in driver.targets])
    driven = {bone: rig_state.channels_of(rig.pose.bones[bone]) for bone in bones}
    driven = {
        b: each.with_change(weights @ added[b]) if b in added else each
        for b, each in driven.items()
    }
    needed = rig_state.upstream(rig, driver.sources)
    plain = driver.settings.space != "EVAL" and not any(
        rig.pose.bones[b].constraints for b in needed
    )
    controls = (
        {} if plain else {b: rig_state.channels_of(rig.pose.bones[b]) for b in sorted(needed)}
    )
    return Target(name, rig_state.read_sources(rig, driver), bones=driven, controls=controls)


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
