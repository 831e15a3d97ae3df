"""Sculpt a fix, undo Done, repaint, solve again and make a posed copy. See window_driver.py."""

import sys
from pathlib import Path

import bpy
from mathutils import Quaternion

sys.path.append(str(Path(__file__).parent))
from window_driver import area_of, drive, module, mouse, open_panels, photograph, region_of

ARM, ops = "upper_arm.L", bpy.ops.posewright


def steps():
    area, drawn, found = area_of("VIEW_3D"), set(), {}
    sidebar, watch = region_of(area, "UI"), module("panels.pose_driver.skin_watch")
    mouse.tap("ESC")
    open_panels(drawn)
    figures = module("services.demo.figure")
    bpy.data.batch_remove(bpy.data.objects)
    rig = module("services.demo.character").build_character(figures.make_figure(figures.CAST[1]))
    bpy.ops.object.mode_set(mode="POSE")
    area.spaces.active.show_region_ui = True
    yield
    sidebar.active_panel_category = "Drivers"
    module("bridge.rig.bone_selection").select_bones(rig, rig.pose.bones.keys(), False)
    module("bridge.rig.bone_selection").select_bones(rig, [ARM], True)
    ops.driver_add()
    rig.pose.bones[ARM].rotation_quaternion = Quaternion((1, 0, 0), 1.4)
    ops.target_add()
    ops.target_sculpt("EXEC_DEFAULT", True)
    yield from photograph("sculpting")
    ops.sculpt_done("EXEC_DEFAULT", True)
    found["modes"] = [bpy.context.mode]
    for shift in (False, True):
        mouse.move(area.x + 300, area.y + 300)
        mouse.tap("Z", ctrl=True, shift=shift)
        yield
        found["modes"].append(bpy.context.mode)

    mesh = (rig := bpy.context.view_layer.objects.active).children[0]
    mesh.active_shape_key.data[0].co.z += 0.01
    mesh.vertex_groups[ARM].add([0], 0.5, "ADD")
    found["noticed"] = []
    for _ in range(2):
        yield from photograph("repainted")
        found["noticed"].append(len(watch.changed_meshes(rig)))
        ops.correctives_solve()
    ops.target_posed_copy()
    yield from photograph("posed-copy")
    return found | {"copy's panel": "POSEWRIGHT_PT_posed_copy" in drawn}


drive(steps())
