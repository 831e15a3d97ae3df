"""What the interface shows of a pose driver's solve: its weights, its radius and its cones."""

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
from ...operators.pose_driver.drivers_tab import handle
from ...properties.pose_driver import drivers_of
from ...services.pose_driver.capture import current_weights
from ...services.pose_driver.store import definition


def weights(item: Any) -> list[float]:
    """As last evaluated, and zero if the driver is broken."""
    if item.solo or item.mute:
        return [float(target.name == item.solo and not item.mute) for target in item.targets]
    with suppress(PosewrightError):
        return list(current_weights(item.id_data, definition(handle(item))))
    return [0.0] * len(item.targets)


def radius_text(item: Any) -> str:
    """The one in use, or nothing if the driver is broken."""
    with suppress(PosewrightError):
        solver = solver_for(item.id_data, definition(handle(item)))
        return f"{np.degrees(solver.radius):.0f}°" if solver.turns else f"{solver.radius:.3g}"
    return ""


@dataclass(frozen=True, eq=False)
class Cone:
    """In the world. With no `angle` it is the source's own axis."""

    apex: Array
    axis: Array  # with its length
    angle: float | None = None
    weight: float = 0.0
    is_active: bool = False


def cones(item: Any) -> list[Cone]:
    if bpy.context.mode == "SCULPT":
        return []  # they would cover the very place that is being sculpted
    rig, found = item.id_data, []
    try:
        solver = solver_for(rig, driver := definition(handle(item)))
    except PosewrightError:
        return []
    now, shares, nearest = rig_state.read_sources(rig, driver), weights(item), solver.nearest()
    axis = vec.AXES[driver.settings.twist_axis]
    for number, frame in enumerate(rig_state.source_frames(rig, driver)):
        world = np.array(rig.matrix_world @ frame)
        length = rig.data.bones[driver.sources[number]].length * drivers_of(rig).axis_length

        def placed(
            values: Transform, world: Array = world, length: float = length
        ) -> tuple[Array, Array]:
            along = quat.rotate(values.turn, axis) if solver.turns else 0.3 * axis
            return affine.transform(world, np.array(values.location) * (not solver.turns)), world[
                :3, :3
            ] @ along * length

        found.append(Cone(*placed(now[number])))
        for index, target in enumerate(driver.targets):
            reach = (
                solver.kernel_of(target)[1]
                if solver.additive
                else min(nearest[index] / 2, solver.radius)
            )
            if not target.settings.hidden:
                angle = min(reach, 1.5) if solver.turns else 0.4
                found.append(
                    Cone(
                        *placed(target.sources[number]),
                        angle,
                        shares[index],
                        index == item.active_target,
                    )
                )
    return found
