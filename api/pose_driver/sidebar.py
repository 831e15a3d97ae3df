"""What the pose drivers' operators and panels need beyond the public verbs. Not public."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from ...bridge.pose_driver import rig_state
from ...bridge.pose_driver.plan import solver_for
from ...bridge.rig import bone_selection, skinning
from ...core.errors import PosewrightError
from ...core.math import affine, quat, vec
from ...core.math.vec import Array
from ...core.pose_driver.model import Output, Transform, unused
from ...properties.pose_driver import drivers_of
from ...properties.stack import suppress_updates
from ...services.pose_driver import store
from ...services.pose_driver.store import PoseDriver, commit, definition
from ...services.selection import character
from ...services.stack.edit import active_item
from ..poses import gallery
from ..poses import sidebar as poses
from .edit import captured, property_output, with_target

__all__ = ["active_item", "character", "drivers_of", "unused"]
TAB = "Drivers"


def active(context: Any) -> tuple[Any, Any, Any]:
    """The character's group of drivers, its active driver, and that one's active target."""
    with suppress(PosewrightError):
        if rig := character(context):
            driver = active_item(group := drivers_of(rig), "driver")
            return group, driver, driver and active_item(driver, "target")
    return None, None, None


def handle(item: Any) -> PoseDriver:
    return PoseDriver(item.id_data, item.uid)


def selected(rig: Object) -> list[str]:
    return bone_selection.selected_bones(rig) if rig.mode == "POSE" else []


def shown_poses(only_chosen: bool) -> list[Any]:
    """Those in the Poses tab."""
    if only_chosen:
        return list(filter(None, [poses.active_pose()]))
    shown = gallery.gallery_of(poses.state().library or poses.LOCAL)
    while shown.read_on(1.0):
        pass
    return list(gallery.shown(poses.state()))


def movable(driver: PoseDriver) -> list[str]:
    """The selected bones, less the sources and the controls that pose them."""
    needed = rig_state.upstream(driver.rig, definition(driver).sources)
    return [name for name in selected(driver.rig) if name not in needed]


def set_sources(driver: PoseDriver, sources: list[str]) -> None:
    """A new source is at rest in every target."""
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


def drive_bones(driver: PoseDriver, target: str) -> None:
    """The selected ones, to where they are. The target stays at its own pose."""
    if not (bones := movable(driver)):
        raise PosewrightError("No bone to drive is selected. Select one that moves no source.")
    old = definition(driver)
    had, now = old.targets[old.index(target)], captured(driver.rig, old, target, bones)
    commit(driver, with_target(old, target, replace(had, bones={**had.bones, **now.bones})))
    rig_state.set_channels(driver.rig, dict.fromkeys(bones, Transform()))


def add_row(driver: Any, owner: Any, kind: str) -> None:
    """A target's "output" or "point", or the selection as its "bone"s or as "listed_bone"s."""
    rig, rows = driver.id_data, getattr(owner, f"{kind}s")
    if kind == "bone":
        drive_bones(handle(driver), owner.name)
        return
    with suppress_updates():
        if kind == "output":
            rows.add().mesh = next(iter(skinning.meshes_of(rig)), None)
        elif kind == "point":
            xs = np.array(sorted(row.x for row in rows))
            widest = int(np.diff(xs).argmax()) if len(xs) > 1 else 0
            for x in [xs[widest : widest + 2].mean()] if len(xs) > 1 else {0.0, 1.0} - {*xs}:
                y = (
                    np.interp(x, *np.array(sorted((r.x, r.y) for r in rows)).T)
                    if len(xs) > 1
                    else x
                )
                row = rows.add()
                row.x, row.y = x, y
        else:
            for name in [n for n in selected(rig) if all(row.bone != n for row in rows)] or [""]:
                rows.add().bone = name
    setattr(owner, f"active_{kind}", len(rows) - 1)
    store.on_edited(rig, driver)


def remove_row(driver: Any, owner: Any, kind: str) -> None:
    rows, index = getattr(owner, f"{kind}s"), getattr(owner, f"active_{kind}")
    if kind == "source":
        set_sources(
            handle(driver),
            [b for i, b in enumerate(definition(handle(driver)).sources) if i != index],
        )
    else:
        rows.remove(index)
        store.on_edited(driver.id_data, driver)
    setattr(owner, f"active_{kind}", max(min(index, len(rows) - 1), 0))


def drive_property(driver: PoseDriver, target: str, root: Any, path: str, index: int) -> None:
    """At its current value, or 1 if that is its default."""
    old = definition(driver)
    had, value = old.targets[old.index(target)], root.path_resolve(path)
    is_array = hasattr(value, "__len__") and not isinstance(value, str)
    if isinstance(root, bpy.types.Key) and path.endswith(".value"):
        mesh = next(obj for obj in bpy.data.objects if obj.data == root.user)
        new = Output(mesh, root.path_resolve(path.removesuffix(".value")).name)
    elif isinstance(value := value[max(index, 0)] if is_array else value, int | float):
        new = property_output(root, path + f"[{max(index, 0)}]" * is_array, float(value))
        new = replace(new, value=new.rest + 1) if new.value == new.rest else new
    else:
        raise PosewrightError(f"'{path}' is not a number. Pick a property that is.")
    commit(driver, with_target(old, target, replace(had, outputs=[*had.outputs, new])))


def weights(item: Any) -> list[float]:
    """As last evaluated, and zero if the driver is broken."""
    if item.solo or item.mute:
        return [float(target.name == item.solo and not item.mute) for target in item.targets]
    with suppress(PosewrightError):
        solver = solver_for(item.id_data, definition(handle(item)))
        return list(
            solver.weights(solver.values(rig_state.read_sources(item.id_data, solver.driver)))
        )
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
