"""Drive and record a character with the keyboard. See window_driver.py."""

import sys
from pathlib import Path

import bpy
import numpy as np

sys.path.append(str(Path(__file__).parent))
from window_driver import area_of, drive, module, mouse, open_panels, photograph, region_of

operators = module("operators.drive")


def build():
    """Make a character with three loops as its library, on a floor with stairs to its left."""
    figures, builders = module("services.demo.figure"), module("bridge.scene.builders")
    store = module("properties.matching_store")
    bpy.data.batch_remove(list(bpy.data.objects))
    figure = figures.make_figure(figures.ACTOR)
    rig = module("services.demo.character").build_character(figure)
    gaits = module("services.demo.gaits").make_gaits(figure)
    made = [builders.key_clip(rig, clip, name) for name, clip in gaits.items()]
    store.write_sources(rig.posewright, [store.LibrarySource("", rig, each) for each in made])
    steps = [(1.5 + 0.3 * n, 0.15 * (n + up)) for n in range(8) for up in (0, 1)]
    profile = [(-60, 0), *steps, (60, 1.2)]
    points = np.array([(x, y, z) for x, z in profile for y in (-60, 60)], float)
    faces = 2 * np.arange(len(profile) - 1)[:, None] + [0, 2, 3, 1]
    with module("properties.updates").suppress_updates():
        rig.posewright.ground_type = "OBJECT"
        rig.posewright.ground_object = builders.build_ground("Stairs", points, faces)
    rig.select_set(True)
    bpy.context.view_layer.objects.active = rig
    return rig.name


def state(name):
    rig = bpy.data.objects[name]
    pose = [np.array(bone.matrix_basis).tolist() for bone in rig.pose.bones]
    data = bpy.data.objects.keys(), bpy.data.actions.keys(), rig.animation_data.action.name
    return pose, data, bpy.context.scene.frame_current


def start(**options):
    area = area_of("VIEW_3D")
    with bpy.context.temp_override(window=bpy.context.window_manager.windows[0], area=area):
        bpy.ops.posewright.drive("INVOKE_DEFAULT", True, **options)


def play(seconds):
    """Wait for so much of the drive's own time, which a slow machine takes longer over."""
    session = operators.running()
    until = session.frames + seconds * session.fps
    while session.frames < until:
        yield


def wait():
    yield from [None] * 8


def steps():
    area, drawn, found, clips = area_of("VIEW_3D"), set(), {}, []
    mouse.tap("ESC")
    for cls in reversed(open_panels(drawn)):
        if cls.__name__ not in ("POSEWRIGHT_PT_move", "POSEWRIGHT_PT_drive"):
            bpy.utils.unregister_class(cls)
    bpy.context.scene.render.fps, name, space = 30, build(), area.spaces.active
    view, region = space.region_3d, region_of(area, "WINDOW")
    space.show_region_ui, view.view_distance = True, 6
    view.view_location, view.view_rotation = (0, 0, 1), (0.77, 0.64, 0, 0)  # looking along +Y
    yield from wait()
    region_of(area, "UI").active_panel_category = "Posewright"
    mouse.move(region.x + 0.4 * region.width, region.y + 0.5 * region.height)
    bpy.ops.ed.undo_push()
    bpy.context.scene["marker"] = 1
    bpy.ops.ed.undo_push()
    yield from photograph("panel")
    before = state(name)

    start()
    live = operators.running().live
    yield from play(0.3)
    clips.append(live.clip_name)
    mouse.send("S", "PRESS")
    yield from play(1.5)
    clips.append(live.clip_name)
    found["towards the view"] = bool(
        live.capsule.place[1] < -1 and abs(live.capsule.place[0]) < 0.01
    )
    found["view follows"] = view.view_location.y < -0.5
    yield from photograph("walk")
    mouse.send("LEFT_SHIFT", "PRESS")
    mouse.send("C", "PRESS")
    yield from play(2)
    clips.append(live.clip_name)
    yield from photograph("run")

    # The keys still work while the view is orbited.
    rotation, distance = view.view_rotation.copy(), view.view_distance
    mouse.tap("WHEELDOWNMOUSE")
    mouse.send("MIDDLEMOUSE", "PRESS")
    yield from play(0.2)
    mouse.move(mouse.x + 60, mouse.y)
    mouse.send("S", "RELEASE")
    yield from play(2.5)
    clips.append(live.clip_name)
    mouse.send("MIDDLEMOUSE", "RELEASE")
    found["orbited"] = view.view_rotation.rotation_difference(rotation).angle > 0.1
    found["zoomed"] = view.view_distance > distance
    mouse.send("UP_ARROW", "PRESS")
    yield from play(0.5)
    mouse.send("WINDOW_DEACTIVATE", "NOTHING")
    yield from play(2)
    found["stops without focus"] = abs(live.capsule.travel) < 0.01
    mouse.tap("ESC")
    yield from wait()
    found["cancelled"] = operators.running() is None and state(name) == before

    view.view_rotation = rotation
    start()
    yield from play(0.2)
    mouse.tap("R")
    mouse.send("D", "PRESS")
    while operators.running().live.capsule.place[0] < 2.2:
        yield
    yield from photograph("stairs")
    while operators.running().live.capsule.place[0] < 4.5:
        yield
    mouse.send("D", "RELEASE")
    yield from play(1)
    mouse.tap("RET")
    yield from wait()
    rig = bpy.data.objects[name]
    found["recorded"] = rig.posewright.path.name == f"{name} Capsule"
    bpy.context.scene.frame_set(round(rig.animation_data.action.frame_range[1]))
    found["baked upstairs"] = (
        1.1 < min(bone.head.z for bone in rig.pose.bones if bone.parent) < 1.35
    )
    bpy.context.scene.frame_set(75)
    yield from photograph("baked")
    mouse.tap("Z", ctrl=True)
    yield from wait()
    found["one undo step"] = state(name)[1] == before[1] and "marker" in bpy.context.scene
    mouse.tap("Z", ctrl=True)
    yield from wait()
    found["no step for Esc"] = "marker" not in bpy.context.scene

    start(record=True)
    yield from play(0.2)
    bpy.data.objects.remove(bpy.data.objects[name])
    yield from wait()
    found["deleted"] = operators.running() is None and bpy.context.scene.frame_current == 1
    build()
    start(record=True)
    yield from play(0.2)
    bpy.ops.wm.read_homefile(use_empty=True)
    found["loaded"] = operators.running() is None
    return found | {"clips": clips}


drive(steps(), pause=0.1)
