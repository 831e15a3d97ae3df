"""Key a layer with the keyboard, undo and redo it, and use New Action. See window_driver.py."""

import sys
from pathlib import Path

import bpy

sys.path.append(str(Path(__file__).parent))
from window_driver import area_of, drive, module, mouse, photograph, region_of, window


def rig():
    return bpy.data.objects["Brute"]  # undo replaces it


def heights():
    return [rig().pose.bones[name].head.z for name in ("hips", "foot.L")]


def steps():
    area, found = area_of("VIEW_3D"), {}
    mouse.tap("ESC")
    figures, character = module("services.demo.figure"), module("services.demo.character")
    bpy.data.batch_remove(bpy.data.objects)
    actor = figures.make_figure(figures.ACTOR)
    source = module("bridge.scene.builders").build_armature(actor.skeleton)
    walk = module("services.demo.walk").make_walk(actor)
    module("bridge.scene.builders").key_clip(source, walk, "Walk")
    source.hide_set(True)
    target = character.build_character(figures.make_figure(figures.CAST[1]))
    bpy.context.view_layer.objects.active = target
    module("api").retarget(source, target)
    area.spaces.active.show_region_ui = True
    yield
    region_of(area, "UI").active_panel_category = "Posewright"
    view = region_of(area, "WINDOW")
    with bpy.context.temp_override(window=window(), area=area, region=view):
        bpy.ops.object.mode_set(mode="POSE")
        bpy.ops.pose.select_all(action="DESELECT")
        module("bridge.rig.bone_selection").select_bones(target, ["hips"], True)
        bpy.ops.posewright.layer_add("EXEC_DEFAULT", True)
    mouse.move(view.x + 300, view.y + 300)
    yield
    before = heights()

    def lowered():
        return [was - now for was, now in zip(before, heights(), strict=True)]

    for key in ("G", "Z", "MINUS", "ZERO", "PERIOD", "ONE", "FIVE", "RET"):
        typed = {"MINUS": "-", "ZERO": "0", "PERIOD": ".", "ONE": "1", "FIVE": "5"}
        mouse.tap(key, **({"unicode": typed[key]} if key in typed else {}))
    yield
    mouse.tap("I")
    yield from photograph("layer")
    found["keyed"] = lowered()
    for _ in range(2):
        mouse.tap("Z", ctrl=True)
        yield
    yield
    found["undone"] = lowered()
    for _ in range(2):
        mouse.tap("Z", ctrl=True, shift=True)
        yield
    yield
    found["redone"] = lowered()

    # The user's own copy of a result, made as the Action editor makes it, and a moved ground.
    bpy.ops.posewright.layer_remove()
    bpy.ops.mesh.primitive_plane_add(size=20)
    ground = bpy.context.view_layer.objects.active
    bpy.context.view_layer.objects.active = rig()
    module("api").warp(rig(), ground=ground)
    editor = area_of("TIMELINE")
    editor.ui_type, editor.spaces.active.ui_mode = "DOPESHEET", "ACTION"
    yield
    with bpy.context.temp_override(window=window(), area=editor):
        bpy.ops.action.new()
    # Only the editor's button assigns what the operator makes.
    copy = rig().animation_data.action = bpy.data.actions["Walk on Brute.001"]
    rig()["blink"] = 1.0
    rig().keyframe_insert('["blink"]', frame=5)
    keys = [tuple(key.co) for curve in copy.fcurves for key in curve.keyframe_points]
    ground.location.z = 0.2
    yield
    yield
    found["new action"] = rig().animation_data.action == copy != rig().posewright.result and (
        keys == [tuple(key.co) for curve in copy.fcurves for key in curve.keyframe_points]
    )
    found["notice"] = rig().posewright.notice
    rig().posewright.feet.foot_lock = 0.9
    yield from photograph("notice")
    return found


drive(steps())
