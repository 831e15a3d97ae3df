"""Pictures of retargeting."""

from dataclasses import replace
from typing import Any

import addon_utils
import beasts
import bpy
import menagerie
import numpy as np
import rigify_human
import rough
from bpy.types import Object
from mathutils import Matrix

from ... import api
from ...bridge.scene import builders
from ...core.math.vec import Array
from ...services.demo import floor_work
from ...services.demo.figure import STOUT
from ...services.demo.walk import make_walk
from . import cast
from .cast import FIGURE, actor, character, track, walker
from .stage import BLUE, GREEN, GREY, INK, ORANGE, RED, YELLOW, Stage


def _blocky_person() -> Object:
    bones = menagerie.Bones()
    bones.chain(["hips", "spine", "head"], None, [(0, 0, z) for z in (0.7, 0.9, 1.35, 1.75)])
    bones.both(["leg"], "hips", [(0.11, 0, 0.7), (0.11, 0, 0)])
    bones.both(["arm"], "spine", [(0.26, 0, 1.28), (0.4, 0, 0.68)])
    skeleton = bones.skeleton()
    radii = {"hips": 0.17, "spine": 0.17, "head": 0.21, "leg": 0.1, "arm": 0.08}
    return cast.blocky(skeleton, cast.boxes_along(skeleton, radii), ORANGE)


def _dinosaur() -> Object:
    bones = menagerie.Bones()
    back = [(0, 0.1, 1.05), (0, -0.25, 1.15), (0, -0.6, 1.3), (0, -0.75, 1.6), (0, -1.15, 1.55)]
    bones.chain(["hips", "spine", "neck", "head"], None, back)
    bones.line("tail", "hips", 3, (0, 0.1, 1.05), (0, 1.1, 0.95))
    bones.both(menagerie.HIND_NAMES, "hips", np.add(menagerie.HIND[4], (0.18, 0, 0)))
    arm = [(0.2, -0.5, 1.2), (0.24, -0.52, 1.0), (0.24, -0.7, 0.92), (0.24, -0.78, 0.86)]
    bones.both(menagerie.FORE_NAMES, "spine", arm)
    skeleton = bones.skeleton()
    radii = dict.fromkeys(["upper_arm", "forearm", "hand", "foot", "toe", "tail2"], 0.04)
    radii |= {"hips": 0.19, "spine": 0.17, "neck": 0.08, "head": 0.11, "thigh": 0.1, "shin": 0.06}
    radii |= {"tail0": 0.13, "tail1": 0.08}
    return cast.blocky(skeleton, cast.boxes_along(skeleton, radii), GREEN)


def bodies(stage: Stage) -> None:
    source, person, dinosaur = walker(), _blocky_person(), _dinosaur()
    for rig in (person, dinosaur):
        api.retarget(source, rig)
    groups = (
        (source, "A human walk", 0, 1.0),
        (person, "Limbs of one bone", 2.6, 1.15),
        (dinosaur, "A creature on two legs", 6.3, 2.3),
    )
    for rig, text, middle, gap in groups:
        for side, frame in ((-0.5, 34), (0.5, 58)):
            stage.at(middle + side * gap, 0, 65).pose(rig, frame, centred=True)
        stage.label(text, middle, -0.4)


def parts(stage: Stage) -> None:
    rig, waver = character(), actor(cast.wave())
    walk = api.retarget(walker(), rig).action
    for column, frame in enumerate((18, 34)):
        stage.at(column, 0, 55).pose(rig, frame, centred=True)
        stage.at(2.6 + 0.9 * column, 0, 55).pose(waver, frame, ORANGE, centred=True)
    api.retarget(waver, rig, onto=walk, part="UPPER_BODY")
    for column, frame in enumerate((10, 18, 34, 42)):
        stage.at(5 + column, 0, 55).pose(rig, frame, centred=True)
    for text, right in (
        ("A walk", 0.5),
        ("A standing wave", 3),
        ("The wave on the walk's upper body", 6.5),
    ):
        stage.label(text, right, -0.4)
    stage.label("+", 1.85, 0.9)
    stage.label("=", 4.2, 0.9)


def clean_up(stage: Stage) -> None:
    stage.tilt = 0
    capture = actor(rough.climbing(rough.jittered(make_walk(FIGURE, 8), 3.0), 0.4))
    rig = character(replace(FIGURE.build, name="Clean", colour=BLUE))
    api.retarget(capture, rig, clean_up=True, level_floor=True)
    for each, text, up in (
        (capture, "A capture that shakes and drifts up", 2.35),
        (rig, "With Clean Up and Level Floor", 0),
    ):
        stage.row(text, up, 10)
        stage.poses(each, range(2, 258, 42))
        for bone in ("RightHand", "RightToeBase"):
            stage.lines([track(each, range(1, 258), bone) - (1, 0, 0)], RED, 0.009)


def body_contact(stage: Stage) -> None:
    stage.tilt = 0
    poses = floor_work.hand_on_head, floor_work.on_hands, floor_work.lying
    clips = [make_walk(FIGURE, 2), *(floor_work.make_move(FIGURE, p(FIGURE)) for p in poses)]
    sources = [actor(clip) for clip in clips]
    shown = (10, 0.2, 0), (60, 1.7, 0), (60, 3.5, 62), (60, 5.5, 62)
    for on, up in ((False, 1.75), (True, 0)):
        stage.row(f"Body Contact {'on' if on else 'off'}", up, 5.9)
        for source, (frame, right, turn) in zip(sources, shown, strict=True):
            rig = character(STOUT)
            api.retarget(source, rig, body_contact=on)
            stage.at(right, up, turn).pose(rig, frame, centred=True)


def _widget(rig: Object, name: str) -> Array:
    """Return the edges of a control's shape as the viewport draws it, (n, 2, 3)."""
    bone: Any = rig.pose.bones[name]
    size = bone.custom_shape_scale_xyz * (
        bone.bone.length if bone.use_custom_shape_bone_size else 1
    )
    own = Matrix.LocRotScale(bone.custom_shape_translation, bone.custom_shape_rotation_euler, size)
    world, mesh = (
        rig.matrix_world @ (bone.custom_shape_transform or bone).matrix @ own,
        bone.custom_shape.data,
    )
    return np.array([[world @ mesh.vertices[n].co for n in edge.vertices] for edge in mesh.edges])


def control_rigs(stage: Stage) -> None:
    addon_utils.enable("rigify", default_set=True)
    operators: Any = bpy.ops
    operators.object.armature_human_metarig_add()
    rigify_human.simplify_face(bpy.context.object)
    operators.pose.rigify_generate()
    operators.object.mode_set(mode="OBJECT")
    rigify_human.add_skin(rig := bpy.data.objects["rig"])
    api.retarget(source := walker(2), rig, controls="IK")
    stage.at(-1.3, 0, 55).pose(source, 2, centred=True)
    controls = {"torso": YELLOW, "chest": YELLOW, "head": YELLOW}
    controls |= {f"{limb}_ik.{side}": RED for limb in ("hand", "foot") for side in "LR"}
    for column, frame in enumerate(range(2, 26, 4)):
        stage.at(0.2 + 1.15 * column, 0, 55).place @= Matrix.Translation(
            (0, -track(rig, [frame], "torso")[0, 1], 0)
        )
        stage.pose(rig, frame, (0.2, 0.4, 0.62))
        for name, colour in controls.items():
            stage.lines(_widget(rig, name), colour, 0.008)
    stage.label("The clip", -1.3, -0.35)
    stage.label("A Rigify rig, keyed on its own controls", 3, -0.35)


def hands_and_animals(stage: Stage) -> None:
    rig, place = character(), (-0.36, -1.45, 1.08)
    api.retarget(walker(), rig, pins=[api.Pin("R", cast.empty("Handle", place), 22, 40)])
    for column, frame in enumerate((24, 32, 40)):
        stage.at(1.3 * column - 1.2).pose(rig, frame)
        stage.lines([[(*place[:2], 0), place]], INK, 0.012)
        stage.lines([[np.subtract(place, (0, 0, 0.07)), np.add(place, (0, 0, 0.07))]], RED, 0.03)
    stage.label("A hand pinned to a handle", 1.35, -0.4)
    hound = beasts.Beast("Hound", height=0.42, length=0.85, width=0.24, back=5, tail=3)
    source = cast.blocky(beasts.DEER.skeleton, beasts.DEER.boxes(), GREY)
    builders.key_clip(source, beasts.DEER.trot(), "Trot")
    api.retarget(source, animal := cast.blocky(hound.skeleton, hound.boxes(), ORANGE))
    for each, right in ((source, 4.8), (animal, 6.8)):
        stage.at(right, 0, 70).pose(each, 27, centred=True)
    stage.label("One animal's trot on another", 5.7, -0.4)
