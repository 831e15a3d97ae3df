"""Set up a shoulder corrective in the Drivers tab, with every panel open. See window_driver.py."""

import math
import sys
from pathlib import Path

import bpy
from mathutils import Quaternion

sys.path.append(str(Path(__file__).parent))
from window_driver import area_of, drive, module, mouse, open_panels, photograph, region_of

ARM, ops = "upper_arm.L", bpy.ops.posewright


def steps():
    area, drawn = area_of("VIEW_3D"), set()
    sidebar = region_of(area, "UI")
    mouse.tap("ESC")
    panels = open_panels(drawn)
    expected = {c.__name__ for c in panels if c.__module__.endswith(".pose_driver.sidebar")}
    figures, select = (
        module("services.demo.figure"),
        module("bridge.rig.bone_selection").select_bones,
    )
    bpy.data.batch_remove(bpy.data.objects)
    rig = module("services.demo.character").build_character(figures.make_figure(figures.CAST[1]))
    bpy.ops.object.mode_set(mode="POSE")
    area.spaces.active.show_region_ui = True
    yield
    sidebar.active_panel_category = "Drivers"
    mouse.move(sidebar.x + 15, sidebar.y + sidebar.height - 60)
    yield from photograph("no-driver")

    def weight():
        bpy.context.view_layer.update()
        return round(rig.children[0].data.shape_keys.key_blocks[1].value, 1)

    def turn(degrees):
        rig.pose.bones[ARM].rotation_quaternion = Quaternion((1, 0, 0), math.radians(degrees))

    select(rig, rig.pose.bones.keys(), False)
    select(rig, [ARM], True)
    rig.pose.bones[ARM].keyframe_insert(
        "rotation_quaternion"
    )  # which the edits must not go back to
    ops.driver_add()
    turn(80)
    rig.pose.bones["thumb1.L"].location.x = 0.05
    select(rig, ["thumb1.L"], True)
    ops.target_add()
    ops.target_corrective(sculpt=False)
    item = rig.posewright_drivers.drivers[0]
    item.normalize, item.only_listed = "WITHIN_MEDIAN", True
    ops.driver_row(kind="point")
    turn(32)
    yield from photograph("drivers")
    weights = [weight()]
    for value in ("PRESS", "RELEASE"):
        mouse.send("S", value)
        yield
        weights.append(weight())
    return {"undrawn": sorted(expected - drawn), "solo held": weights}


drive(steps())
