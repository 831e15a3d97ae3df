"""Set up one tool in a real window, and photograph the viewport. pictures.py runs this.

blender --enable-event-simulate --python pictures_window.py -- FOLDER/TOOL-panel.png

A scene is a generator, and the window is drawn at each `yield`.
"""

import math
import os
import subprocess
import sys
import traceback
from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Euler, Matrix, Quaternion, Vector

PICTURE = Path(sys.argv[sys.argv.index("--") + 1])
context: Any = bpy.context
operators: Any = bpy.ops


def module(name: str) -> Any:
    return import_module(f"bl_ext.user_default.posewright.{name}")


api, building = module("api"), module("bridge.scene.builders")
figures, walks = module("services.demo.figure"), module("services.demo.walk")
ACTOR, (LANKY, BRUTE, SPROUT) = figures.ACTOR, figures.CAST
POSER = replace(ACTOR, colour=(0.75, 0.5, 0.05))  # the gestures start from its T-pose


def window() -> Any:
    return context.window_manager.windows[0]


def viewport() -> Any:
    return next(area for area in window().screen.areas if area.type == "VIEW_3D")


def character(build: Any, x: float = 0.0) -> Any:
    rig = module("services.demo.character").build_character(figures.make_figure(build))
    rig.location.x = x
    return rig


def walker(build: Any, **how: Any) -> Any:
    rig = character(build)
    building.key_clip(rig, walks.make_walk(figures.make_figure(build), **how), "Walk")
    return rig


def hips(rig: Any) -> Vector:
    return rig.matrix_world @ rig.pose.bones[api.inspect(rig)["roles"]["hips"]].head


def select(*rigs: Any) -> None:
    for obj in context.scene.objects:
        obj.select_set(obj in rigs)
    context.view_layer.objects.active = rigs[0]


def look(at: Any, distance: float, turn: float, tilt: float = 80) -> None:
    """In degrees. The middle is moved to that of what the sidebar leaves free."""
    view = viewport().spaces.active.region_3d
    view.view_rotation = Euler((math.radians(tilt), 0, math.radians(turn))).to_quaternion()
    view.view_location = Vector(at) + view.view_rotation @ Vector((0.18 * distance, 0, 0))
    view.view_distance = distance


def sidebar(tab: str, opened: tuple[str, ...] = (), closed: tuple[str, ...] = ()) -> Iterator[None]:
    """Python cannot open or close a panel, so they are registered again before they are shown."""
    panels = [cls for cls in module("registration").CLASSES if issubclass(cls, bpy.types.Panel)]
    for cls in reversed(panels):
        bpy.utils.unregister_class(cls)
    for cls in panels:
        if cls.bl_label in (*opened, *closed):
            cls.bl_options = set() if cls.bl_label in opened else {"DEFAULT_CLOSED"}
        bpy.utils.register_class(cls)
    viewport().spaces.active.show_region_ui = True
    yield
    yield
    next(each for each in viewport().regions if each.type == "UI").active_panel_category = tab


def retarget() -> Iterator[None]:
    source, target = walker(ACTOR, cycles=3), character(BRUTE, 1.4)
    select(target)
    context.scene.frame_end = api.retarget(source, target).frame_end
    context.scene.frame_set(33)
    look((0.7, hips(target).y, 0.8), 4.6, 25)
    yield from sidebar("Posewright", closed=("Warp", "Layers"))


def warp() -> Iterator[None]:
    rig, land = walker(LANKY, cycles=1, in_place=True), module("services.demo.land")
    grid = land.grid(land.hills, np.linspace(-12, 12, 161), np.linspace(-4, 20, 161))
    ground = building.build_ground("Hills", *grid)
    ground.data.shade_smooth()
    ground.data.materials[0].diffuse_color = (0.08, 0.14, 0.07, 1.0)
    points = np.array([[-3, 13, 0], [-2.5, 10, 0], [0, 8.5, 0], [1, 5.5, 0]])
    select(rig)
    report = api.warp(rig, path=building.build_path("Path", points), ground=ground, speed_scale=1.1)
    context.scene.frame_end = report.frame_end
    context.scene.frame_set(report.frame_end // 2)
    viewport().spaces.active.overlay.show_floor = False
    look(hips(rig), 4.6, -20, 60)
    yield from sidebar("Posewright", closed=("Retarget", "Result"))


def sequence() -> Iterator[None]:
    source, rig = walker(ACTOR, cycles=2), character(SPROUT)
    for obj in (source, *source.children):
        obj.hide_set(True)
    source.animation_data.action.copy().name = "Hurry"
    select(rig)
    clips = [
        api.SequenceClip(source, "Walk"),
        api.SequenceClip(source, "Hurry", speed=1.3, mirror=True),
        api.SequenceClip(source, "Walk"),
    ]
    report = api.sequence(rig, clips)
    rig.posewright.sequence.active_clip = 1
    context.scene.frame_set(report.spans[1].start)
    look(hips(rig), 3.6, 55)
    yield from sidebar("Posewright", opened=("Sequence",), closed=("Retarget", "Warp"))


def move() -> Iterator[None]:
    rig = module("services.demo.errand").build_errand((0, 0, 0))
    select(rig)
    context.scene.objects["Route"].hide_set(True)
    context.scene.frame_set(258)
    look(hips(rig) + Vector((1.7, 0.3, -0.3)), 7.6, -48, 66)
    yield from sidebar("Posewright", opened=("Move", "Ranges"), closed=("Retarget", "Warp"))


def layers() -> Iterator[None]:
    source, rig = walker(ACTOR, cycles=3), character(LANKY)
    select(rig)
    context.scene.frame_end = api.retarget(source, rig).frame_end
    for obj in (source, *source.children):
        obj.hide_set(True)
    context.scene.frame_set(33)
    pelvis, head = (rig.pose.bones[api.inspect(rig)["roles"][role]] for role in ("hips", "head"))
    api.add_layer(rig, "Crouch")
    pelvis.matrix = Matrix.Translation((0, 0, -0.2)) @ pelvis.matrix
    pelvis.keyframe_insert("location")
    api.add_layer(rig, "Look Left")
    head.rotation_quaternion @= Quaternion((0, 1, 0), 0.9)
    head.keyframe_insert("rotation_quaternion")
    api.update_stack(rig)
    rig.posewright.show_overlay = False
    look(hips(rig), 4.2, 55)
    yield from sidebar("Posewright", closed=("Retarget", "Sequence", "Warp"))


def clean_up() -> Iterator[None]:
    quat, figure = module("core.math.quat"), figures.make_figure(ACTOR)
    walk = walks.make_walk(figure, cycles=3).take(np.arange(90))
    rotations, positions = walk.local()
    jitter = np.random.default_rng(0).normal(0, math.radians(3), positions.shape)
    rotations = quat.mul(rotations, quat.from_rotvec(jitter))
    rotations[[32, 60]] = quat.IDENTITY
    source, rig = character(ACTOR), character(LANKY, 1.4)
    building.key_clip(source, walk.from_local(rotations, positions), "Video")
    select(rig)
    context.scene.frame_end = api.retarget(source, rig, clean_up=True).frame_end
    context.scene.frame_set(33)
    look((0.7, hips(rig).y, 0.9), 5.2, 25)
    shut = ("Retarget", "Sequence", "Move", "Layers", "Foot IK", "Body Contact")
    yield from sidebar("Posewright", closed=shut)


def store_gesture(rig: Any, path: str, name: str, straight: tuple[str, ...] = ()) -> Any:
    """Store one of the demo's gestures, with these fingers left straight."""
    clip, bones = module("services.demo.gestures").make_gesture(figures.make_figure(POSER), path)
    keys = building.key_clip(rig, clip, "Gesture")
    context.scene.frame_set(1)
    bpy.data.actions.remove(keys)
    for bone in rig.pose.bones:
        if any(finger in bone.name.lower() for finger in straight):
            bone.matrix_basis = Matrix()
    return api.create_pose(rig, name, bones=bones, catalog=path.split("/")[0])


def poser() -> Any:
    rig = character(POSER)
    select(rig)
    for path in module("services.demo.gestures").GESTURES:
        store_gesture(rig, path, path.split("/")[1])
    keys = building.key_clip(rig, walks.make_walk(figures.make_figure(POSER), cycles=1), "Walk")
    api.create_snippet(rig, "Steps", 1, 1 + walks.CYCLE, catalog="Body")
    bpy.data.actions.remove(keys)
    with context.temp_override(window=window(), area=viewport()):
        operators.object.mode_set(mode="POSE")
        operators.pose.select_all(action="DESELECT")
    return rig


def show_pose(rig: Any, *names: str) -> Iterator[None]:
    module("bridge.anim.pose_state").clear_pose(rig)
    with context.temp_override(window=window(), area=viewport()):
        for name in names:
            operators.posewright.pose_apply(pose=name)
    yield from sidebar("Poses")


def poses() -> Iterator[None]:
    look((0, 0, 0.95), 3.9, 20)
    yield from show_pose(poser(), "Wave")


def pose_library() -> Iterator[None]:
    rig, fingers = poser(), ("thumb", "index", "middle", "ring", "pinky")
    hands = {
        "Open": fingers,
        "One Finger": ("index",),
        "Peace": ("index", "middle"),
        "Three": ("index", "middle", "ring"),
        "Horns": ("index", "pinky"),
        "Thumbs Up": ("thumb",),
        "Hang Loose": ("thumb", "pinky"),
        "Finger Gun": ("thumb", "index"),
    }
    made = {name: store_gesture(rig, "Hands/Fist", name, own) for name, own in hands.items()}
    api.edit_poses([made[name] for name in ("One Finger", "Three")], catalog="Hands/Counting")
    api.edit_poses([made["Open"], made["Peace"]], favourite=True)
    module("operators.poses.poses_tab").expanded.add("Hands")
    context.window_manager.posewright_poses.catalog = "Hands"
    look((0.2, 0, 1.5), 2.0, 10, 85)
    yield from show_pose(rig, "Wave", "Peace")


def drivers() -> Iterator[None]:
    rig = character(BRUTE)
    select(rig)
    bone = rig.pose.bones["upper_arm.L"]

    def turn(axis: tuple[float, float, float], degrees: float) -> None:
        own = bone.bone.matrix_local.to_3x3().transposed() @ Vector(axis)
        bone.rotation_quaternion = Quaternion(own, math.radians(degrees))

    usual = module("core.pose_driver.settings").CORRECTIVE_SETTINGS
    driver = api.add_pose_driver(rig, [bone.name], name="Shoulder.L", rest_target=True, **usual)
    for name, axis in (("Forward", (0, 0, -1)), ("Raised", (0, -1, 0))):
        turn(axis, 90)
        api.add_pose_target(driver, name)
        api.add_corrective_shape_key(driver, name)
    turn((0, -1, 0), 68)
    select(rig)
    with context.temp_override(window=window(), area=viewport()):
        operators.object.mode_set(mode="POSE")
        operators.pose.select_all(action="DESELECT")
    module("bridge.rig.bone_selection").select_bones(rig, [bone.name], True)
    look(bone.head + Vector((0.1, 0, -0.05)), 2.6, 20)
    yield from sidebar("Drivers", opened=("Target Drives",))


def follow() -> Iterator[None]:
    source = walker(ACTOR, cycles=3)
    crowd = [
        character(build, 1.25 * place) for place, build in enumerate((BRUTE, LANKY, SPROUT), 1)
    ]
    camera = context.scene.camera = building.link("Camera", bpy.data.cameras.new("Camera"))
    camera.location = (-1.5, -2, 1.2)
    camera.hide_set(True)
    select(*crowd)
    api.follow(source, crowd, lod_distance=4.0)
    context.scene.frame_set(33)
    look((1.8, hips(crowd[1]).y, 0.95), 5.4, 15)
    yield from sidebar("Posewright", opened=("All Followers",), closed=("Warp",))
    for _ in range(4):  # the panel shows the cost of the last frame, so let drawing end first
        yield
    for frame in range(24, 34):
        context.scene.frame_set(frame)


def batch() -> Iterator[None]:
    Path("clips").mkdir()
    for number in range(1, 7):
        figure = figures.make_figure(replace(ACTOR, leg=ACTOR.leg * (0.9 + 0.03 * number)))
        text = module("core.formats.bvh").dumps(walks.make_walk(figure, cycles=2))
        Path("clips", f"walk{number}.bvh").write_text(text)
    rig = character(SPROUT)
    select(rig)
    operators.wm.save_as_mainfile(filepath=str(Path("batch.blend").absolute()))
    chosen, state = (
        context.window_manager.posewright_batch,
        module("operators.batch").state,
    )
    chosen.folder, chosen.output, chosen.results, chosen.jobs = "//clips", "//out", "FILES", 2
    look((0, 0, 0.6), 3.2, 20)
    yield from sidebar("Posewright", opened=("Batch",), closed=("Warp",))
    with context.temp_override(window=window(), area=viewport()):
        operators.posewright.batch("INVOKE_DEFAULT")
    while state.running:
        yield


def export() -> Iterator[None]:
    rig = character(SPROUT)
    operators.export_scene.gltf(filepath=str(Path("hero.glb").absolute()))
    bpy.data.batch_remove([rig, *rig.children])
    source, rig = walker(ACTOR, cycles=2), api.import_character("hero.glb")
    source.animation_data.action.name = "Capture"
    for name, turn in (("Walk Left", 1.0), ("Walk Right", -1.0), ("Walk", 0.0)):
        api.retarget(source, rig, turn=turn)
        api.apply_stack(rig).name = name
    bpy.data.batch_remove([source.animation_data.action, source, *source.children])
    operators.wm.save_as_mainfile(filepath=str(Path("export.blend").absolute()))
    settings = rig.posewright_export
    settings.engine, settings.clips, settings.animation_only = "GODOT", "CHOSEN", True
    settings.original = "//hero.glb"
    select(rig)
    operators.posewright.export_choose(chosen=True)
    context.scene.frame_set(9)
    look(hips(rig), 3.2, 30)
    yield from sidebar("Posewright", opened=("Export",), closed=("Retarget", "Warp", "Layers"))


def photograph() -> Iterator[None]:
    bpy.data.batch_remove(list(bpy.data.objects))
    context.scene.render.fps = 30
    with context.temp_override(window=window(), area=viewport()):
        operators.screen.screen_full_area()
    yield
    space = viewport().spaces.active
    space.show_region_toolbar = space.show_region_tool_header = space.show_gizmo = False
    overlay = space.overlay
    overlay.show_cursor = overlay.show_text = overlay.show_relationship_lines = False
    overlay.show_axis_x = overlay.show_axis_y = overlay.show_bones = False
    tools = (retarget, warp, sequence, move, layers, poses, drivers, follow, batch, export)
    scenes = {each.__name__.replace("_", "-"): each for each in (*tools, clean_up, pose_library)}
    yield from scenes[PICTURE.stem.removesuffix("-panel")]()
    for step in range(5):  # panels slide into place over several redraws
        viewport().tag_redraw()
        window().event_simulate("MOUSEMOVE", "NOTHING", x=100 + step, y=100)
        yield
    # Blender's own screenshot is black on a software display.
    area = viewport()
    box = f"{area.width}x{area.height}+{window().x + area.x}+{window().y + area.y}"
    crop = ["-gravity", "SouthWest", "-crop", box, "+repage"]
    subprocess.run(["import", "-window", "root", *crop, PICTURE], check=True)


def advance(steps: Iterator[None]) -> float:
    try:
        next(steps)
    except StopIteration:
        os._exit(0)
    except Exception:
        traceback.print_exc()
        os._exit(1)
    return 0.4


STEPS = photograph()
bpy.app.timers.register(lambda: advance(STEPS), first_interval=1)
