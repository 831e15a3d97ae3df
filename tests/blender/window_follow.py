"""Drag a source's bone with the mouse, and watch its followers. See window_driver.py."""

import sys
import tempfile
from pathlib import Path

import bpy
import numpy as np

sys.path.append(str(Path(__file__).parent))
from window_driver import area_of, drive, module, mouse, open_panels, photograph, region_of


def hand(name):
    return bpy.data.objects[name].pose.bones["hand.L"].head.copy()


def steps():
    area, drawn = area_of("VIEW_3D"), set()
    sidebar, view = region_of(area, "UI"), region_of(area, "WINDOW")
    mouse.tap("ESC")
    panels = open_panels(drawn)
    expected = {cls.__name__ for cls in panels if cls.__name__.startswith("POSEWRIGHT_PT_follow")}
    for cls in reversed(panels):
        if cls.__name__ not in (*expected, "POSEWRIGHT_PT_retarget"):
            bpy.utils.unregister_class(cls)
    figures, building = module("services.demo.figure"), module("bridge.scene.builders")
    bpy.data.batch_remove([obj for obj in bpy.data.objects if obj.type == "MESH"])
    actor = figures.make_figure(figures.ACTOR)
    source = module("services.demo.character").build_character(actor)
    for place, build in enumerate(figures.CAST[:2], 1):
        target = module("services.demo.character").build_character(figures.make_figure(build))
        target.location.x = 1.6 * place
        target.select_set(True)
    space = area.spaces.active
    space.show_region_ui, space.region_3d.view_distance = True, 7
    space.region_3d.view_location, space.region_3d.view_rotation = (2, 0, 1), (0.75, 0.66, 0, 0)
    yield
    sidebar.active_panel_category = "Posewright"
    target.posewright.source, name = source, target.name
    bpy.ops.ed.undo_push()
    bpy.ops.posewright.follow("EXEC_DEFAULT", True)
    mouse.move(sidebar.x + 5, sidebar.y + 5)
    yield from photograph("follow")

    bpy.context.view_layer.objects.active = source
    bpy.ops.object.select_all(action="DESELECT")
    source.select_set(True)
    bpy.ops.object.mode_set(mode="POSE")
    for bone in source.data.bones:
        bone.select = bone.name == actor.skeleton.names[actor.bones["upper_arm.L"]]
    bpy.ops.ed.undo_push()
    before, found = hand(name), {}
    mouse.move(view.x + 0.55 * view.width, view.y + 0.55 * view.height)
    yield
    mouse.tap("R")
    yield
    mouse.move(mouse.x - 150, mouse.y + 300)
    yield from photograph("drag")
    found["while dragging"] = (hand(name) - before).length > 0.1
    mouse.tap("LEFTMOUSE")
    yield
    mouse.tap("Z", ctrl=True)
    yield
    yield
    found["undone"] = (hand(name) - before).length < 1e-4

    # Once at rest, nothing may keep updating.
    building.key_clip(
        bpy.data.objects[actor.build.name], module("services.demo.walk").make_walk(actor), "Walk"
    )
    yield
    yield
    updates = []
    bpy.app.handlers.depsgraph_update_post.append(lambda *_: updates.append(1))
    yield
    found["idle updates"] = len(updates)

    scene, seen = bpy.context.scene, []
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 1, False
    scene.render.resolution_percentage, scene.frame_end, scene.frame_step = 3, 41, 20
    for frame in (1, 21, 41):
        scene.frame_set(frame)
        seen.append(bpy.data.objects[name].pose.bones["hips"].location[:])
    rendered = []
    bpy.app.handlers.render_post.append(
        lambda *_: rendered.append(bpy.data.objects[name].pose.bones["hips"].location[:])
    )
    with tempfile.TemporaryDirectory() as folder:
        scene.render.filepath = f"{folder}/"
        bpy.context.preferences.view.render_display_type = "NONE"
        bpy.ops.render.render("INVOKE_DEFAULT", animation=True)
        yield
        while bpy.app.is_job_running("RENDER"):
            yield
    found["rendered"] = bool(np.allclose(rendered, seen, atol=1e-5) and np.ptp(seen, 0).max() > 0.5)
    return found | {"undrawn": sorted(expected - drawn)}


drive(steps())
