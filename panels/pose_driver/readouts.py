"""What the interface shows of a pose driver's solve: its weights, its faults and its cones."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np

from ...bridge.pose_driver import rig_state
from ...bridge.pose_driver.plan import solver_for
from ...core.errors import PosewrightError
from ...core.math import affine, quat, vec
from ...core.math.vec import Array
from ...core.pose_driver.model import Transform
from ...core.pose_driver.solver import Solver
from ...operators.pose_driver.drivers_tab import handle, solver_of
from ...properties.pose_driver import drivers_of, referent
from ...services.pose_driver import upkeep
from ...services.pose_driver.capture import current_weights
from ...services.pose_driver.store import definition

_WIDEST_CONE = 1.5  # radians; a wider cone would flatten into a disc
# A translation has no direction or angle, so its targets are marked by small cones of one size.
_TRANSLATION_CONE = 0.4  # radians
_TRANSLATION_AXIS = 0.3  # of the length of the axis
_LONE_CONE = 0.4  # radians, for a directional target that has no neighbour to reach toward
_lacking: dict[object, set[str]] = {}  # the last answer of `lacking`, by what it depends on


def weights(item: Any) -> list[float]:
    """Return each target's weight as last evaluated, and zeros if the driver is broken."""
    if item.solo or item.mute:
        return [float(target.name == item.solo and not item.mute) for target in item.targets]
    with suppress(PosewrightError):
        return list(current_weights(item.id_data, definition(handle(item))))
    return [0.0] * len(item.targets)


def radius_text(item: Any) -> str:
    """Return the radius that is in use as text, or "" if the driver is broken."""
    if (solver := solver_of(item)) is None:
        return ""
    return f"{np.degrees(solver.radius):.0f}°" if solver.reads_rotation else f"{solver.radius:.3g}"


def lacking(item: Any) -> set[str]:
    """Return the uids of the rig's drivers that have lost something that they compiled.

    It looks again only when something has been added or deleted, and closely only at `item`.
    """
    rig = item.id_data
    roots = {rig, *bpy.data.shape_keys, *(referent(row, "root") for row in item.built)}
    played = [root for root in roots if root and root.animation_data]
    counts = sorted((root.session_uid, len(root.animation_data.drivers)) for root in played)
    stacks = [len(bone.constraints) for bone in rig.pose.bones]
    key = rig.session_uid, item.uid, len(rig.keys()), *stacks, *counts
    if key not in _lacking:
        _lacking.clear()
        _lacking[key] = upkeep.lacking_drivers(rig) | upkeep.lacking_parts(handle(item))
    return _lacking[key]


@dataclass(frozen=True, eq=False)
class Cone:
    """A target's reach, in world space. With no `angle` it is the source bone's own axis."""

    apex: Array
    axis: Array  # with its length
    angle: float | None = None
    weight: float = 0.0
    is_active: bool = False


def cones(item: Any) -> list[Cone]:
    """Return, for each source bone of a driver, its axis and a cone for each visible target."""
    if bpy.context.mode == "SCULPT" or item.parents:
        return []  # they would cover the very place that is being sculpted
    rig, found = item.id_data, []
    try:
        solver = solver_for(rig, driver := definition(handle(item)))
    except PosewrightError:
        return []
    now, shares, nearest = rig_state.read_sources(rig, driver), weights(item), solver.nearest()
    for number, frame in enumerate(rig_state.source_frames(rig, driver)):
        world = np.array(rig.matrix_world @ frame)
        length = rig.data.bones[driver.sources[number]].length * drivers_of(rig).axis_length
        found.append(Cone(*_placed_axis(solver, now[number], world, length)))
        for index, target in enumerate(driver.targets):
            if target.settings.hidden:
                continue
            if not solver.reads_rotation:
                angle = _TRANSLATION_CONE
            elif solver.additive:
                angle = min(solver.kernel_of(target)[1], _WIDEST_CONE)
            elif solver.directional:  # halfway to its nearest neighbour, it has half the weight
                angle = (
                    min(nearest[index] / 2, _WIDEST_CONE) if len(solver.targets) > 1 else _LONE_CONE
                )
            else:
                angle = min(nearest[index] / 2, solver.radius, _WIDEST_CONE)
            apex, axis = _placed_axis(solver, target.sources[number], world, length)
            found.append(Cone(apex, axis, angle, shares[index], index == item.active_target))
    return found


def _placed_axis(
    solver: Solver, source: Transform, world: Array, length: float
) -> tuple[Array, Array]:
    """Return the world start and direction of a source bone's axis when it is at `source`."""
    axis = vec.AXES[solver.driver.settings.twist_axis]
    if solver.reads_rotation:
        start, along = np.zeros(3), quat.rotate(source.quaternion, axis)
    else:
        start, along = np.array(source.location), _TRANSLATION_AXIS * axis
    return affine.transform(world, start), world[:3, :3] @ along * length
