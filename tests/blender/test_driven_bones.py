"""Driven bones and the solver's edges, by what Blender's own drivers and constraints do."""

import json
import subprocess
import sys
from itertools import groupby
from math import degrees, radians

import bpy
import numpy as np
import pytest
import scenes
from corrective_rigs import ARM, HELPER, local, look, sidebar_driver, turn
from mathutils import Euler, Matrix, Quaternion
from numpy.testing import assert_allclose
from posing import scramble, select
from rbf_cases import random_setup

from posewright import api
from posewright.bridge.io import file_export, file_import
from posewright.core.pose_driver.bone_blend import bone_blends
from posewright.services.pose_driver import store

ops = bpy.ops.posewright


@pytest.fixture
def rig(target):
    select(target)
    return target


def keyed_target(driver, name, **more):
    mesh = driver.rig.children[0]
    if not mesh.data.shape_keys:
        mesh.shape_key_add(name="Basis")
    key = mesh.shape_key_add(name=name, from_mix=False)
    key.slider_max, key.value = 10, 0
    api.add_pose_target(driver, name, (mesh, key.name), **more)


def values(rig):
    look(rig.children[0])
    return [key.value for key in rig.children[0].data.shape_keys.key_blocks[1:]]


def apart(first, second):
    angle = degrees(Quaternion(first).rotation_difference(Quaternion(second)).angle)
    return min(angle, 360 - angle)


@pytest.mark.parametrize("seed", range(40))
def test_the_newer_settings_compile_to_what_the_core_solves(rig, seed):
    settings, targets, count = random_setup(seed)
    rng = np.random.default_rng(seed)
    settings |= {
        "solver": ["DIRECTIONAL", "ADDITIVE", "DIRECTIONAL", "INTERPOLATIVE"][
            seed // 2 % 4 - seed // 8 % 4
        ],
        "hold": bool(rng.integers(3)),
        "zero_at_rest": bool(rng.integers(2)),
        "automatic_seam": bool(rng.integers(2)),
        "twist_seam": rng.uniform(1, 5),
    }
    sources = [ARM, "shin.R", "head", "hand.R", "foot.L"][: 5 if seed % 13 == 1 else count]
    made = api.add_pose_driver(rig, sources, eval_bone="spine1", mute=True, **settings)
    for number, own in enumerate(targets[:16]):
        scramble(rig, 100 * seed + number, move=0.4)
        keyed_target(made, str(number), **own)
    api.edit_pose_driver(made, mute=False)
    for sample in (0, *range(50, 56)):
        scramble(rig, 100 * seed + sample, move=0.4)
        solved = list(api.pose_driver_weights(made).values())
        assert_allclose(values(rig), solved, atol=1e-2 if made.warnings else 2e-4)
    for angle, axis in ((0, (1, 0, 0)), *((180, axis) for axis in np.eye(3))):
        for bone in sources:
            turn(rig, angle, axis, bone)
        values(rig)
    assert all(c.driver.is_simple_expression for c in rig.animation_data.drivers)
    assert api.check_pose_drivers(rig) == []


@pytest.mark.parametrize("solver", ["DIRECTIONAL", "INTERPOLATIVE", "ADDITIVE"])
def test_the_sidebars_driver_is_off_at_rest_does_not_leak_and_holds(rig, solver):
    bpy.ops.object.mode_set(mode="POSE")
    select(rig, ARM)
    ops.driver_add()
    (made,) = api.pose_drivers(rig)
    turn(rig, 80)
    keyed_target(made, "Up")
    api.edit_pose_driver(made, solver=solver)
    poses = [
        (0, "X"),
        (40, "Z"),
        (80, "Z"),
        (-80, "Z"),
        (-40, "X"),
        (40, "X"),
        (80, "X"),
        (130, "X"),
    ]
    found = [
        turn(rig, angle, np.eye(3)["XYZ".index(axis)]) or values(rig)[0] for angle, axis in poses
    ]
    assert found == pytest.approx([0, 0, 0, 0, 0, 0.5, 1, 1], abs=1e-4)
    api.edit_pose_driver(made, hold=False)
    assert values(rig) == pytest.approx([3 / 8], abs=1e-4)
    api.remove_pose_target(made, "Rest")
    api.edit_pose_driver(made, function="GAUSSIAN", radius=2.0)
    assert (turn(rig, 0) or values(rig)) == [0]


@pytest.mark.parametrize("mode", ["QUATERNION", "XYZ"])
def test_a_twist_past_a_half_turn_is_kept_and_does_not_pop(rig, mode):
    def twist(angle, bone=ARM):
        rig.pose.bones[bone].rotation_mode = mode
        half = radians(angle) / 2
        rig.pose.bones[bone].rotation_quaternion = (np.cos(half), 0, np.sin(half), 0)
        rig.pose.bones[bone].rotation_euler = (0, radians(angle), 0)
        return values(rig) if rig.children[0].data.shape_keys else None

    made = sidebar_driver(rig, distance="TWIST_ANGLE")
    twist(220)
    keyed_target(made, "Wrung.L")
    angles = (-30, 110, 179, 181, 220, 250)
    assert [twist(each)[0] for each in angles] == pytest.approx(
        np.clip(np.divide(angles, 220), 0, 1), abs=1e-4
    )
    api.go_to_pose_target(made, "Wrung.L")
    api.update_pose_target(made, "Wrung.L")
    assert (twist(110), made.warnings) == (pytest.approx([0.5], abs=1e-4), [])
    api.mirror_pose_driver(made)
    assert twist(-181, "upper_arm.R")[1] == pytest.approx(181 / 220, abs=1e-3)
    api.edit_pose_driver(made, automatic_seam=False)
    assert "twist of 220°, which is past the seam and counts as -140°" in made.warnings[0]
    api.edit_pose_driver(made, twist_seam=radians(300))
    assert (twist(290)[0], made.warnings) == (pytest.approx(1, abs=1e-4), [])


PLAYER = """
import json, os, sys
import bpy
bpy.context.preferences.filepaths.use_scripts_auto_execute = False
bpy.ops.wm.open_mainfile(filepath=sys.argv[-1], use_scripts=False)
rig, rows = bpy.data.objects["Brute"], []
assert not hasattr(rig, "posewright_drivers")
for frame in range(17):
    bpy.context.scene.frame_set(frame)
    spaces = {"from_space": "POSE", "to_space": "LOCAL"}
    rows.append({
        b.name: rig.convert_space(pose_bone=b, matrix=b.matrix, **spaces).to_quaternion()[:]
        for b in rig.pose.bones
    })
print("ROWS", json.dumps(rows), flush=True)
os._exit(0)
"""


@pytest.mark.parametrize("fast", [False, True])
def test_driven_bones_follow_the_shortest_arc_with_no_add_on(rig, tmp_path, fast):
    rng = np.random.default_rng(int(fast))
    bones = [name for name in rig.pose.bones.keys() if name.endswith(".R")]  # noqa: SIM118
    axes = [*np.eye(3), *rng.normal(size=(len(bones) - 3, 3))]
    sizes = [150, 150, 150, *np.linspace(150, 5, len(bones) - 3)]
    firsts = [Quaternion(axis, radians(size)) for axis, size in zip(axes, sizes, strict=True)]
    # For every other bone, the second target goes on about the same axis or stays at rest.
    others = [Quaternion(rng.normal(size=3), each.angle) for each in firsts]
    seconds = [
        (b if a.dot(b) > 0.3 else Quaternion()) if n % 2 else Quaternion(a.axis, a.angle / 3)
        for n, (a, b) in enumerate(zip(firsts, others, strict=True))
    ]
    made = sidebar_driver(rig)
    for name, angle, turns in (("A", 40, firsts), ("B", 80, seconds)):
        turn(rig, angle)
        api.edit_pose_driver(made, mute=True)
        for bone, own in zip(bones, turns, strict=True):
            rig.pose.bones[bone].rotation_quaternion = own
        api.add_pose_target(made, name, bones=bones)
    api.edit_pose_driver(made, mute=False)
    api.set_fast_playback(rig, fast)
    methods = {each.method for each in bone_blends(store.definition(made)).values()}
    assert methods >= {*(("CHAINED", "SPLIT") if fast else ("EULER",)), "ROTVEC", "SLERP"}
    for frame in range(17):
        turn(rig, 5 * frame)
        rig.pose.bones[ARM].keyframe_insert("rotation_quaternion", frame=frame)
    file_export.save_session(file := tmp_path / "rig.blend")
    start = [sys.executable, "-c", PLAYER]
    if bpy.app.binary_path:
        start = [bpy.app.binary_path, "-b", "--factory-startup", "--python-expr", PLAYER, "--"]
    done = subprocess.run([*start, file], capture_output=True, text=True)
    assert "cycle" not in (done.stdout + done.stderr).lower()
    rows, worst = json.loads(done.stdout.split("ROWS")[1].splitlines()[0]), 0.0
    for frame, row in enumerate(rows):
        for bone, first, second in zip(bones, firsts, seconds, strict=True):
            ends = (Quaternion(), first) if frame < 8 else (first, second)
            off = apart(row[bone], ends[0].slerp(ends[1], (frame - 8 * (frame >= 8)) / 8))
            assert off < (1 if frame % 8 else 0.1), (bone, frame)
            worst = max(worst, off)
    print(f"\n{worst:.2f} degrees off the arc")


def test_fast_playback_gives_the_same_poses_and_leaves_no_trace(rig):
    rng, bones = np.random.default_rng(0), [HELPER, "index1.L", "hand.R"]
    made, before = api.add_pose_driver(rig, [ARM], rest_target=True), rig.data.bones.keys()

    def add(name, **more):
        turn(rig, rng.uniform(30, 120), rng.normal(size=3))
        for bone in bones:
            move, angles, scale = rng.normal(0, 0.08, (3, 3))
            rig.pose.bones[bone].matrix_basis = Matrix.LocRotScale(move, Euler(angles), 1 + scale)
        api.add_pose_target(made, name, bones=bones, **more)

    def poses():
        rig.pose.bones[HELPER].matrix_basis = Matrix.Rotation(0.4, 4, "Z")  # the animator's
        found = [
            api.go_to_pose_target(made, t) or [local(rig, b) for b in bones] for t in made.targets
        ]
        rig.pose.bones[HELPER].matrix_basis = Matrix()
        return np.array(found)

    for number in range(9):
        add(str(number), gain=1.0 + (number == 7))
    rig.matrix_world = Matrix.LocRotScale((1, 2, 3), Euler((0.4, 0.1, 2)), (0.5,) * 3)
    bpy.ops.object.mode_set(mode="POSE")
    slow, count = poses(), len(rig.animation_data.drivers)
    ops.drivers_weight_bones()
    assert (len(rig.data.bones) - len(before), rig.mode) == (1, "POSE")
    assert len(rig.animation_data.drivers) < count
    assert_allclose(np.delete(poses(), 8, 0), np.delete(slow, 8, 0), atol=1e-3)
    assert_allclose(poses(), slow, atol=0.1)  # twice a scale is not quite that scale squared
    add("One too many")
    assert len(rig.data.bones) - len(before) == 2
    turn(rig, 50, (1, 0, 1))
    weights = np.array(list(api.pose_driver_weights(made).values()))
    for bone, blend in bone_blends(store.definition(made)).items():
        own = blend.at(weights)
        assert_allclose(
            local(rig, bone),
            Matrix.LocRotScale(own.location, Euler(own.rotation), own.scale),
            atol=1e-3,
        )
    arrays = [path for path, _ in groupby(c.data_path for c in rig.animation_data.drivers)]
    assert (len(arrays), api.check_pose_drivers(rig)) == (len(set(arrays)), [])
    fast = poses()
    scenes.edit_bones(rig, lambda b: b.id_data.edit_bones.remove(b) if "pw_" in b.name else None)
    assert api.check_pose_drivers(rig) != [] == api.check_pose_drivers(rig, rebuild=True)
    assert_allclose(poses(), fast, atol=1e-4)
    api.set_fast_playback(rig, False)
    assert (rig.data.bones.keys(), rig.data.collections.keys()) == (before, [])
    api.set_fast_playback(rig)
    api.remove_pose_driver(made)
    assert (rig.data.bones.keys(), rig.animation_data) == (before, None)


@pytest.mark.parametrize("suffix", [".glb", ".fbx"])
def test_weight_bones_stay_out_of_poses_and_exports(rig, tmp_path, suffix):
    made = sidebar_driver(rig)
    turn(rig, 80)
    rig.pose.bones[HELPER].location.x = 0.1
    api.add_pose_target(made, "Up", bones=[HELPER])
    bones = rig.data.bones.keys()
    api.set_fast_playback(rig)
    assert api.apply_pose(rig, api.create_pose(rig, "Up", preview=False)).bones == bones
    for frame in (1, 5):
        turn(rig, 20 * frame - 20)
        rig.pose.bones[ARM].keyframe_insert("rotation_quaternion", frame=frame)
    joints = scenes.joints(rig, range(1, 6), ["thumb3.L"])
    file = tmp_path / f"out{suffix}"
    assert api.export(rig, file).warnings == []
    file_import.open_file(file)
    (rig,) = (each for each in bpy.data.objects if each.type == "ARMATURE")
    frames = round(rig.animation_data.action.frame_range[0]) + np.arange(5)
    assert set(rig.data.bones.keys()) == set(bones)
    assert_allclose(scenes.joints(rig, frames, ["thumb3.L"]), joints, atol=2e-3)
