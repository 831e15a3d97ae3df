"""Edits that the Drivers tab makes straight to a stored driver: its properties and its lists."""

from typing import Any

import numpy as np
from bpy.types import Object

from ...bridge.rig import skinning
from ...core.errors import PosewrightError
from ...properties.updates import suppress_updates
from ...services.pose_driver import links, store, targets
from .drivers_tab import handle, movable, selected
from .held_pose import hold_pose


def on_edited(rig: Object, item: Any) -> None:
    """Compile a driver again after an edit of one of its properties, keeping the rig's pose."""
    hold_pose(rig)
    if not store.is_linked(rig):
        links.end_edited(handle(item))
    store.compile_edited(rig, item)


def add_row(driver: Any, owner: Any, kind: str) -> None:
    """Add an "output" or a "point" to a list, or the selected bones as "bone" or "listed_bone"."""
    rig, rows = driver.id_data, getattr(owner, f"{kind}s")
    if kind == "bone":
        if not (bones := movable(handle(driver))):
            raise PosewrightError("No bone to drive is selected. Select one that moves no source.")
        targets.drive_bones(handle(driver), owner.name, bones)
        return
    with suppress_updates():
        if kind == "output":
            rows.add().mesh = next(iter(skinning.meshes_of(rig)), None)
        elif kind == "point":
            _add_curve_point(rows)
        else:
            for name in [n for n in selected(rig) if all(row.bone != n for row in rows)] or [""]:
                rows.add().bone = name
    setattr(owner, f"active_{kind}", len(rows) - 1)
    on_edited(rig, driver)


def set_curve(driver: Any, target: Any, points: list[tuple[float, float]]) -> None:
    """Replace the points of a stored target's custom curve."""
    with suppress_updates():
        target.points.clear()
        for point in points:
            row = target.points.add()
            row.x, row.y = point
    on_edited(driver.id_data, driver)


def _add_curve_point(rows: Any) -> None:
    """Halve the widest gap between a curve's points. With no gap yet, add the ends of y = x."""
    points = sorted((row.x, row.y) for row in rows)
    if len(points) > 1:
        xs, ys = np.array(points).T
        widest = int(np.diff(xs).argmax())
        middle = xs[widest : widest + 2].mean()
        added = [(middle, np.interp(middle, xs, ys))]
    else:
        added = [(end, end) for end in (0.0, 1.0) if all(x != end for x, _ in points)]
    for x, y in added:
        row = rows.add()
        row.x, row.y = x, y


def remove_row(driver: Any, owner: Any, kind: str) -> None:
    """Remove the active row of one of the lists of `owner`, which is the driver or a target."""
    rows, index = getattr(owner, f"{kind}s"), getattr(owner, f"active_{kind}")
    if kind == "source":
        sources = store.definition(handle(driver)).sources
        targets.set_sources(handle(driver), [b for i, b in enumerate(sources) if i != index])
    else:
        rows.remove(index)
        on_edited(driver.id_data, driver)
    setattr(owner, f"active_{kind}", max(min(index, len(rows) - 1), 0))
