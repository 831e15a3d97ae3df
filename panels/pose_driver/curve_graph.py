"""Show a target's custom curve in Blender's curve widget, and store what is done to it there.

The widget needs a node. Its node group has no user, so it is never saved in the file.
"""

from typing import Any

import bpy
from bpy.types import UILayout

from ...operators.pose_driver import drivers_tab, rows

_GROUP = ".Posewright curve"


def _tree() -> Any:
    return bpy.data.node_groups.get((_GROUP, None))


def _stored(target: Any) -> str:
    """Identify a target's curve, by whose it is and by its points."""
    points = [(each.x, each.y) for each in target.points]
    return repr((target.id_data.session_uid, target.path_from_id(), points))


def _points(tree: Any) -> Any:
    return tree.nodes[0].mapping.curves[0].points


def _drawn(tree: Any) -> str:
    return repr([(each.location[:], each.handle_type) for each in _points(tree)])


def draw(layout: UILayout, target: Any) -> None:
    """Draw the graph. Drawing may not change data, so a timer brings it in step."""
    tree = _tree()
    is_own = tree is not None and tree["stored"] == _stored(target)
    if not (is_own and tree["drawn"] == _drawn(tree)) and not bpy.app.timers.is_registered(sync):
        bpy.app.timers.register(sync)
    if tree is not None:
        column = layout.column()
        column.use_property_split, column.enabled = False, is_own
        column.template_curve_mapping(tree.nodes[0], "mapping")


def sync() -> None:
    """Store the widget's points if they were edited, or else give it the active target's."""
    _, driver, target = drivers_tab.active(bpy.context)
    if target is None or not target.points:
        return
    tree: Any = _tree()
    if tree is None:
        tree = bpy.data.node_groups.new(_GROUP, "ShaderNodeTree")
        tree.nodes.new("ShaderNodeFloatCurve")
        tree["stored"] = ""
    if tree["stored"] != _stored(target):
        _show(_points(tree), sorted((each.x, each.y) for each in target.points))
    elif tree["drawn"] != _drawn(tree):
        rows.set_curve(driver, target, [each.location[:] for each in _points(tree)])
    mapping = tree.nodes[0].mapping
    mapping.extend = "HORIZONTAL"
    for each in _points(tree):
        each.handle_type = "VECTOR"  # the solver goes straight from point to point
    mapping.update()
    tree["stored"], tree["drawn"] = _stored(target), _drawn(tree)
    drivers_tab.redraw()


def _show(shown: Any, points: list[tuple[float, float]]) -> None:
    if len(points) == 1:  # the widget needs two
        points = [(0.0, points[0][1]), (1.0, points[0][1])]
    while len(shown) > len(points):
        shown.remove(shown[1])
    while len(shown) < len(points):
        shown.new(0.5, 0.5)
    for each, point in zip(shown, points, strict=True):
        each.location = point


def detach() -> None:
    if bpy.app.timers.is_registered(sync):
        bpy.app.timers.unregister(sync)
    if (tree := _tree()) is not None:
        bpy.data.node_groups.remove(tree)
