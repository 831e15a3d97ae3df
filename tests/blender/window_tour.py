"""Use the Posewright tab with every panel open. See window_driver.py."""

import sys
from pathlib import Path

import bpy
import numpy as np

sys.path.append(str(Path(__file__).parent))
from window_driver import area_of, drive, module, mouse, open_panels, photograph, region_of

# These have tours of their own.
ELSEWHERE = ("POSEWRIGHT_PT_follow", "POSEWRIGHT_PT_drive", "POSEWRIGHT_PT_posed_copy")


def steps():
    area, drawn = area_of("VIEW_3D"), set()
    sidebar = region_of(area, "UI")
    mouse.tap("ESC")
    panels = [cls for cls in open_panels(drawn) if ".panels.pose" not in cls.__module__]
    expected = {cls.__name__ for cls in panels if not cls.__name__.startswith(ELSEWHERE)}
    figures, building = module("services.demo.figure"), module("bridge.scene.builders")
    bpy.data.batch_remove(bpy.data.objects)
    actor = figures.make_figure(figures.ACTOR)
    source = module("services.demo.character").build_character(actor)
    building.key_clip(source, module("services.demo.walk").make_walk(actor), "Walk")
    target = module("services.demo.character").build_character(figures.make_figure(figures.CAST[1]))
    target.location.x = 1.5
    target.data["rig_id"] = "tour"  # Rigify's mark, which shows the Control Rig panel
    area.spaces.active.show_region_ui = True
    yield
    sidebar.active_panel_category = "Posewright"
    mouse.move(sidebar.x + 5, sidebar.y + 5)
    yield from photograph("empty")

    stack = target.posewright
    stack.source = source
    bpy.ops.posewright.retarget()
    bpy.ops.posewright.touch_add(part="thigh.L")
    bpy.ops.posewright.shape_part_add(name="head")
    stack.show_shape = True
    bpy.ops.posewright.offset_add()
    bpy.ops.posewright.pin_add()
    bpy.ops.posewright.bone_pin_add()
    stack.retarget.reference, stack.retarget.use_floor = "FRAME", True
    stack.active_chain = stack.chains.find("leg.L")
    stack.chains["neck"].target_first = "missing"
    yield from photograph("retarget")
    bpy.ops.posewright.chains_find()
    for _ in range(2):
        bpy.ops.posewright.sequence_add(armature=source.name, action="Walk")
    bpy.ops.posewright.layer_add()
    yield from photograph("sequence")
    bpy.ops.posewright.layer_remove()
    bpy.ops.posewright.retarget()
    bpy.ops.posewright.stack_apply()
    stack.pins[0].object = building.link("Rail", None)
    yield from photograph("own pins")

    for cls in (
        c for c in reversed(panels) if c.__module__.endswith(("retarget", "chains", "hands"))
    ):
        bpy.utils.unregister_class(cls)  # to make room
    land = module("services.demo.land")
    side = np.linspace(-6, 6, 49)
    ground = building.build_ground("Hills", *land.grid(land.hills, side, side))
    for step in ("CLEANUP", "TIME", "TRAVEL", "STRIDE", "ORIENTATION", "SLOPE", "BODY"):
        bpy.ops.posewright.step_add(step=step)
    stack.path = building.build_path("Path", np.array([[1, 4, 0], [2, 0, 0], [0, -4, 0]]))
    stack.ground_object, stack.stride.speed_scale = ground, 1.3
    stack.stride.use_stride_direction = True
    bpy.ops.posewright.spine_add()
    bpy.context.scene.frame_set(100)
    yield from photograph("warp")

    # No callback tells of a moved object or a new key, so these wait for the timer.
    def hips():
        return target.pose.bones["hips"].matrix.copy()

    before, followed = hips(), []
    ground.location.z = 0.25
    yield
    yield
    followed.append(abs(hips().translation.z - before.translation.z - 0.25) < 0.01)
    stack.orientation.keyframe_insert("angle", frame=1)
    stack.orientation.angle = 1.0
    stack.orientation.keyframe_insert("angle", frame=50)
    yield
    yield
    followed.append(hips().to_quaternion().rotation_difference(before.to_quaternion()).angle > 0.1)

    for step in ("CLEANUP", "TIME", "TRAVEL", "STRIDE", "ORIENTATION", "SLOPE", "BODY"):
        bpy.ops.posewright.step_remove(step=step)
    for place in ((1.7, -1.8, 0), (1.8, -3.6, 0)):
        bpy.context.scene.cursor.location = place
        bpy.ops.posewright.mark_add()
    bpy.context.scene.frame_set(129)
    yield from photograph("marks")
    before = hips()
    stack.marks[1].object.location.x += 0.25
    yield
    yield
    followed.append(abs(hips().translation.x - before.translation.x - 0.25) < 0.01)
    yield from move(source, target, followed)
    return {"undrawn": sorted(expected - drawn), "followed": followed}


def move(source, target, followed):
    operators, stack = bpy.ops.posewright, target.posewright
    operators.stack_remove()
    figures, errand = module("services.demo.figure"), module("services.demo.errand")
    for action in errand.key_gaits(source, figures.make_figure(figures.ACTOR)):
        operators.library_add(armature=source.name, action=action.name)
    operators.mark_add()
    yield from photograph("move set up")
    operators.mark_remove()
    stack.path, stack.stride.speed_scale = bpy.data.objects["Path"], 1.7  # which no clip suits
    operators.move()
    operators.label_add()
    stack.matching.labels[0].tag = "hurry"
    operators.label_pick(clip="Loop Run")
    bpy.context.scene.frame_set(5)
    operators.clip_force(clip="Loop Idle")
    bpy.context.scene.frame_set(110)
    operators.tag_key(tag="hurry")
    yield from photograph("move")
    before = module("properties.matching_store").read_outcome(stack).played
    keys = module("bridge.anim.actions").curves(stack.path.animation_data.action, stack.path)[0]
    for key in keys.keyframe_points:
        key.co.x -= 30
    stack.path.update_tag()
    yield
    yield
    followed.append(module("properties.matching_store").read_outcome(stack).played != before)


drive(steps())
