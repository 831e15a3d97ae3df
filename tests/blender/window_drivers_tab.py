"""Click bones, hold Solo, drag a curve and edit a linked pose. See window_driver.py."""

import math
import sys
import tempfile
import time
from pathlib import Path

import bpy
from bpy_extras.view3d_utils import location_3d_to_region_2d
from mathutils import Quaternion

sys.path.append(str(Path(__file__).parent))
from window_driver import area_of, drive, module, mouse, open_panels, photograph, region_of, window

ARM, SHIN, ops, api = "upper_arm.L", "shin.R", bpy.ops.posewright, module("api")
area, seen = area_of("VIEW_3D"), {}
sidebar, view = region_of(area, "UI"), region_of(area, "WINDOW")


def rig():
    return bpy.context.object


def item():
    return rig().posewright_drivers.drivers[0]


def weight():
    bpy.context.view_layer.update()
    return round(bpy.data.shape_keys[0].key_blocks[1].value, 1)


def turn(degrees):
    rig().pose.bones[ARM].rotation_quaternion = Quaternion((1, 0, 0), math.radians(degrees))


def wait(seconds=0.3):
    until = time.monotonic() + seconds
    yield from range(2)
    while time.monotonic() < until:
        yield


def undo(**more):
    mouse.tap("Z", ctrl=True, **more)
    yield from wait()


def hover(path, x):
    """Move down the sidebar until the mouse is over the button of this property."""
    for y in range(mouse.y, sidebar.y, -16):
        mouse.move(sidebar.x + x, y)
        yield
        with bpy.context.temp_override(window=window(), area=area, region=sidebar):
            if (bpy.context.property or ("", ""))[1].endswith(path):
                return
    raise LookupError(path)


def set_up():
    figures = module("services.demo.figure")
    bpy.data.batch_remove(bpy.data.objects)
    module("services.demo.character").build_character(figures.make_figure(figures.CAST[1]))
    bpy.ops.object.mode_set(mode="POSE")
    rig().show_in_front, rig().children[0].display_type = True, "BOUNDS"
    rig().pose.bones[ARM].keyframe_insert("rotation_quaternion")  # which nothing must go back to
    area.spaces.active.show_region_ui = True
    area.spaces.active.shading.type, area.spaces.active.overlay.show_ortho_grid = "WIREFRAME", False
    with bpy.context.temp_override(window=window(), area=area, region=view):
        bpy.ops.view3d.view_axis(type="FRONT")
        bpy.ops.view3d.view_all()
    for bone in (ARM, SHIN):
        api.add_pose_driver(rig(), [bone], "ADDITIVE", "LINEAR", rest_target=True)
    turn(80)
    api.add_pose_target(driver := api.pose_drivers(rig())[0], "Up")
    api.add_corrective_shape_key(driver, "Up")
    yield from wait(0.5)
    sidebar.active_panel_category = "Drivers"
    turn(32)
    bpy.ops.ed.undo_push()
    yield from wait()


def click_bones():
    seen["clicked"] = []
    for name in (ARM, SHIN, "head", ARM):
        middle = rig().matrix_world @ rig().pose.bones[name].center
        at = location_3d_to_region_2d(view, area.spaces.active.region_3d, middle)
        mouse.move(view.x + at.x, view.y + at.y)
        yield from wait()
        mouse.tap("LEFTMOUSE")
        yield from wait()
        seen["clicked"].append(rig().posewright_drivers.active_driver)
    seen["pose kept"] = weight()
    for more in ({}, {"shift": True}):
        yield from undo(**more)
        seen["clicked"].append(rig().posewright_drivers.active_driver)
    rig().posewright_drivers.active_driver = 1
    turn(32)
    yield from wait()
    seen["clicked"].append(rig().posewright_drivers.active_driver)
    rig().posewright_drivers.active_driver = 0


def press_solo():
    yield from wait()
    mouse.y = sidebar.y + sidebar.height - 240
    yield from hover("posewright_solo", sidebar.width - 70)
    seen["solo"] = []
    for value in ("PRESS", "RELEASE"):
        mouse.send("LEFTMOUSE", value)
        yield from wait(0.5)
        seen["solo"].append(weight())
    for _ in range(2):
        mouse.move(mouse.x + 1, mouse.y)
        yield
        mouse.tap("LEFTMOUSE")
        yield from wait(0.5)
        seen["solo"].append(weight())
    yield from undo()
    seen["solo undone"] = item().solo
    yield from undo(shift=True)


def drag_curve():
    def points():
        return len(item().targets["Up"].points)

    ops.driver_row("EXEC_DEFAULT", True, kind="point")
    turn(32)
    yield from wait()
    mouse.y -= 540
    yield from hover("distance", sidebar.width - 70)
    mouse.move(sidebar.x + sidebar.width // 2 - 12, mouse.y - 135)
    yield from wait()
    mouse.send("LEFTMOUSE", "PRESS", ctrl=True)  # which adds a point even off the line
    for _ in range(4):
        yield from wait(0.1)
        mouse.move(mouse.x - 8, mouse.y + 4)
    mouse.send("LEFTMOUSE", "RELEASE")
    yield from wait()
    seen["curve"] = [points(), weight() > 0.4]
    yield from photograph("curve")
    for more in ({}, {"shift": True}):
        yield from undo(**more)
        seen["curve"].append(points())
    with tempfile.TemporaryDirectory() as folder:
        bpy.ops.wm.save_as_mainfile(filepath=f"{folder}/saved.blend", copy=True)
        with bpy.data.libraries.load(f"{folder}/saved.blend") as (saved, _):
            seen["stray"] = list(saved.node_groups)


def edit_pose():
    def degrees():
        return round(math.degrees(item().targets["Up"].sources[0].rotation.x))

    turn(60)
    pose = api.create_pose(rig(), "Raised", bones=[ARM], preview=False)
    with bpy.context.temp_override(window=window(), area=area, region=view):
        ops.target_link("INVOKE_DEFAULT", True)
    yield from photograph("choosing")
    mouse.tap("RET")
    yield from wait()
    seen["linked"] = [degrees()]
    turn(20)
    for curve in module("bridge.anim.actions").curves(pose, rig()):
        if curve.data_path.endswith("quaternion"):
            curve.keyframe_points[0].co.y = Quaternion((1, 0, 0), math.pi / 2)[curve.array_index]
    bpy.ops.ed.undo_push()
    yield from wait(1.2)
    seen["linked"] += [
        degrees(),
        round(math.degrees(rig().pose.bones[ARM].matrix_basis.to_euler().x)),
    ]
    yield from photograph("linked")
    for more in ({}, {"shift": True}):
        yield from undo(**more)
        yield from wait(1.2)
        seen["linked"].append(degrees())


def steps():
    mouse.tap("ESC")
    open_panels(set())
    for part in (set_up, click_bones, press_solo, drag_curve, edit_pose):
        yield from part()
    return seen


if __name__ == "__main__":
    drive(steps(), pause=0.02)
