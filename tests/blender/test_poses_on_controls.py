"""What a pose stores of a control rig, hand poses, and poses that go on in place."""

import bpy
import control_rigs
import numpy as np
import pytest
import scenes
from mathutils import Euler, Matrix, Quaternion, Vector
from numpy.testing import assert_allclose
from posing import channels, matrices, scramble, select

from posewright import api
from posewright.bridge.anim import pose_state
from posewright.bridge.io import file_import
from posewright.core.rig import names
from posewright.services.demo.character import build_character
from posewright.services.poses.rigs import bones_to_store
from support import LANKY

ops = bpy.ops.posewright


@pytest.fixture
def rig(target):
    select(target)
    return target


@pytest.fixture
def rigify(rigify_file, empty_scene):
    file_import.open_file(rigify_file)
    select(found := bpy.data.objects["rig"])
    bpy.context.view_layer.objects.active = found
    return found


def create(rig, **options):
    return api.create_pose(rig, "Pose", preview=False, **options)


def test_a_pose_has_the_controls_and_whatever_was_posed_or_keyed(rig):
    body = rig.pose.bones.keys()
    assert bones_to_store(rig, None) == body
    control_rigs.KINDS["copies with IK"](rig)
    select(rig)
    bones = rig.pose.bones
    control_rigs.add_bones(rig, [("MCH-knee", "shin.L", "c_thigh.L", (0, 0, 0))])
    rig.data.collections.new("Fingers").assign(rig.data.bones["c_index1.L"])
    rig.data.collections["Fingers"].is_visible = False
    bones["neck"]["follow"], bones["hand.L"].location.x = 1.0, 0.1
    bones["hand.R"].keyframe_insert("location")
    bones["head"].constraints[0].keyframe_insert("influence")
    select(rig)
    stored = set(bones_to_store(rig, None))
    mechanism = {*body, "MCH-knee"} - {"neck", "hand.L", "hand.R", "head"}
    assert mechanism == set(bones.keys()) - stored
    pose = create(rig, bones=["c_head"])
    for mode in ("ADD", "REPLACE"):
        api.update_pose(rig, pose, mode)
        assert set(api.apply_pose(rig, pose).bones) == stored


@pytest.mark.long
def test_rigify_stores_its_controls_which_give_the_whole_pose(rigify):
    controls = [b.name for b in rigify.pose.bones if b.name[:3] not in ("DEF", "ORG", "MCH", "VIS")]
    assert bones_to_store(rigify, None) == controls
    scramble(rigify, 1, names=["torso", "hand_ik.L", "f_index.01.R", "foot_ik.R", "head"])
    pose, expected = create(rigify), matrices(rigify)
    scramble(rigify, 2, names=["chest", "hand_ik.R"])
    api.apply_pose(rigify, pose)
    assert_allclose(matrices(rigify), expected, atol=1e-4)
    select(other := build_character(LANKY))
    report = api.apply_pose(other, pose)
    assert report.retargeted and {"lowerarm_l", "calf_r", "head"} <= set(report.bones)


def test_a_pose_of_controls_is_retargeted_by_way_of_their_rig(rig):
    control_rigs.KINDS["copies with IK"](rig)
    select(rig)
    rig.pose.bones["c_forearm.L"].rotation_quaternion = Quaternion((1, 0, 0), 1.0)
    pose, other = create(rig), build_character(LANKY)
    select(other)
    assert api.apply_pose(other, pose).retargeted
    assert other.pose.bones["lowerarm_l"].rotation_quaternion.angle > 0.7
    bpy.data.objects.remove(rig)
    with pytest.raises(api.PosewrightError, match="append or link the rig"):
        api.apply_pose(other, pose)


def below(rig, name):
    return [bone.name for bone in rig.pose.bones[name].children_recursive]


@pytest.mark.parametrize("selected", ["hand.L", "hand.R", "grip.L", "ctrl_arm.R"])
def test_a_hand_pose_goes_on_the_fingers_of_the_selected_hand(rig, selected):
    control_rigs.add_bones(rig, [(f"grip.{s}", f"hand.{s}", "root", (0, 0, 0)) for s in "LR"])
    control_rigs.add_bones(rig, [("ctrl_arm.R", "hand.R", "root", (0, 0.05, 0))])
    control_rigs.constrain(rig, "forearm.R", "IK", "ctrl_arm.R", chain_count=2)
    scramble(rig, 1, names=below(rig, "hand.L"))
    pose, fingers = create(rig, bones=below(rig, "hand.L")), below(rig, f"hand.{selected[-1]}")
    pose_state.clear_pose(rig)
    select(rig, selected)
    ops.pose_apply(pose=pose.name)
    assert {b.name for b in rig.pose.bones if b.rotation_quaternion.angle > 1e-3} == set(fingers)
    assert bpy.context.window_manager.posewright_poses.amount == 100
    report = api.apply_pose(rig, pose, flip=selected.endswith("R"))
    assert f"{len(fingers)} bones that go with '{selected}'" in report.notes[0]
    assert api.apply_pose(rig, pose, bones=[selected]).bones == []


def test_only_a_pose_of_that_part_spreads_from_the_selection(rig):
    hands = [f"hand.{side}" for side in "LR"]
    left, right = ([hand, *below(rig, hand)] for hand in hands)
    both, whole, foot = create(rig, bones=left + right), create(rig), create(rig, bones=["toe.L"])
    for selected, pose, posed in (
        ("hand.L", both, left),
        ("hand.L", whole, ["hand.L"]),
        ("index1.L", both, ["index1.L"]),
        ("foot.L", foot, ["toe.L"]),
        ("root", both, []),
        ("foot.L", both, []),
    ):
        select(rig, selected)
        assert sorted(api.apply_pose(rig, pose).bones) == sorted(posed)
    ops.pose_apply(pose=both.name)
    assert bpy.context.window_manager.posewright_poses.amount == 0


@pytest.mark.long
@pytest.mark.parametrize("selected", ["hand_ik.R", "hand_fk.L"])
def test_a_hand_pose_on_rigify(rigify, selected):
    fingers = [n for n in bones_to_store(rigify, None) if n.startswith(("f_", "thumb", "palm"))]
    pose = create(rigify, bones=[name for name in fingers if ".L" in name])
    select(rigify, selected)
    report = api.apply_pose(rigify, pose, flip=selected.endswith("R"))
    assert set(report.bones) == {name for name in fingers if selected[-2:] in name}


def carry(rig, bones, x, y, turn):
    """Move some bones together over the ground."""
    move = Matrix.Translation((x, y, 0)) @ Matrix.Rotation(turn, 4, "Z")
    to_rig = rig.matrix_world.inverted() @ move @ rig.matrix_world
    bpy.context.view_layer.update()
    for bone in map(rig.pose.bones.get, bones):
        if any(each.type == "CHILD_OF" for each in bone.constraints):
            bone.matrix_basis = bone.matrix_basis @ bone.matrix.inverted() @ to_rig @ bone.matrix
        else:
            bone.matrix = to_rig @ bone.matrix
    bpy.context.view_layer.update()


def world(rig, bones):
    bpy.context.view_layer.update()
    return np.array([rig.matrix_world @ rig.pose.bones[name].matrix for name in bones])


def place(rig, name, matrix=None):
    """A bone's place on the ground, as a matrix: its shift, and its twist about Z from rest."""
    matrix = Matrix(world(rig, [name])[0] if matrix is None else matrix)
    rest = (rig.matrix_world @ rig.data.bones[name].matrix_local).to_quaternion()
    twist = (matrix.to_quaternion() @ rest.inverted()).to_swing_twist("Z")[1]
    return np.array(
        Matrix.Translation(matrix.translation * Vector((1, 1, 0))) @ Matrix.Rotation(twist, 4, "Z")
    )


def check_in_place(rig, root, hips, movers, body, atol):
    """Store a pose far from the root, and put it on the character somewhere else."""
    scramble(rig, 1, names=[name for name in movers if "pole" not in name])
    for bone in rig.pose.bones:
        bone.scale = (1, 1, 1)
    rig.pose.bones[movers[0]].location += Vector((-0.05, -0.05, -0.05))
    carry(rig, movers, 2, -3, 0.8)
    carry(rig, [root], 1, 1, -0.4)
    pose, stored, origin = create(rig), world(rig, body), place(rig, hips)
    pose_state.clear_pose(rig)
    carry(rig, movers, -1, 0.5, -2.0)
    carry(rig, [root], 0, 4, 0.3)
    stands, root_was = place(rig, hips), world(rig, [root])
    assert api.apply_pose(rig, pose, in_place=True).warnings == []
    posed = world(rig, body)
    assert_allclose(posed, stands @ np.linalg.inv(origin) @ stored, atol=atol)
    assert_allclose(world(rig, [root]), root_was, atol=atol)

    api.flip_pose(rig, in_place=True)
    assert_allclose(place(rig, hips), stands, atol=atol)
    assert_allclose(world(rig, [root]), root_was, atol=atol)
    was, now = (
        np.linalg.inv(stands) @ each for each in (posed, world(rig, map(names.opposite, body)))
    )
    across = rig.matrix_world.to_quaternion() @ Vector((1, 0, 0))
    mirror = np.array(Matrix.Scale(-1, 3, across))
    assert_allclose(now[:, :3, 3], was[:, :3, 3] @ mirror, atol=atol)


@pytest.mark.parametrize("kind", ["FK", "Euler", "IK", "copies with IK", "Child Of"])
def test_in_place(rig, kind):
    body = [name for name in rig.pose.bones.keys() if name != "root"]  # noqa: SIM118
    prefix = "c_" if "copies" in kind else ""
    movers = [f"{prefix}hips"]
    if kind not in ("FK", "Euler"):
        control_rigs.KINDS[kind.replace("Child Of", "IK")](rig)
        movers += ["goal.L", "goal.R"]
    if kind == "Child Of":
        scenes.edit_bones(rig, lambda b: b.name in movers[1:] and setattr(b, "parent", None))
        for name in movers[1:]:
            inverse = rig.data.bones["root"].matrix_local.inverted()
            control_rigs.constrain(rig, name, "CHILD_OF", "root", inverse_matrix=inverse)
    for bone in rig.pose.bones if kind == "Euler" else ():
        bone.rotation_mode, bone.bone.use_local_location = "ZXY", False
    if kind != "Child Of":  # which goes by the world's axes, so no flip would mirror it
        rig.matrix_world = Matrix.LocRotScale((3, 0, 0), Euler((0, 0, 2)), (2, 2, 2))
    select(rig)
    check_in_place(rig, f"{prefix}root", "hips", movers, body, 5e-3 if movers[1:] else 1e-4)


@pytest.mark.long
def test_in_place_on_rigify(rigify):
    arm = rigify.pose.bones["upper_arm_parent.L"]
    arm["IK_FK"] = arm["FK_limb_follow"] = 1.0  # an FK arm that turns with the root alone
    for side in "LR":
        rigify.pose.bones[f"upper_arm_ik.{side}"].lock_rotation = (False,) * 3
    movers = ["torso", "foot_ik.L", "foot_ik.R", "hand_ik.L", "hand_ik.R"]
    body = [bone.name for bone in rigify.data.bones if bone.use_deform]
    check_in_place(rigify, "root", "DEF-spine", movers, body, 5e-3)


@pytest.mark.parametrize("travels_by", ["root", "hips"])
def test_a_snippet_travels_on_from_where_the_character_stands(rig, travels_by):
    control_rigs.add_leg_ik(rig)
    select(rig)
    movers = ["root"] if travels_by == "root" else ["hips", "goal.L", "goal.R"]
    body = [name for name in rig.pose.bones.keys() if name != "root"]  # noqa: SIM118
    rig.pose.bones["hips"].location.y = -0.05
    for frame in (1, 6, 12):
        carry(rig, movers, 0.1, -0.5, 0.3)
        for name in movers:
            for channel in ("location", "rotation_quaternion"):
                rig.pose.bones[name].keyframe_insert(channel, frame=frame)
    stored = scenes.evaluated(rig, range(1, 13), body)
    snippet = api.create_snippet(rig, "Walk", 1, 12, preview=False)
    origin, end = (place(rig, "hips", stored[row, body.index("hips")]) for row in (0, -1))
    scenes.go_to(3)
    assert api.insert_snippet(rig, snippet, frame=12, in_place=True).sampled == []
    assert_allclose(
        scenes.evaluated(rig, range(12, 24), body), end @ np.linalg.inv(origin) @ stored, atol=0.01
    )
    assert {key[0] for keys in scenes.keys(rig).values() for key in keys} == {1, 6, 12, 17, 23}


def test_in_place_from_the_tab_and_for_blends_adds_and_selections(rig):
    control_rigs.add_leg_ik(rig)
    select(rig)
    movers, tab = ["hips", "goal.L", "goal.R"], bpy.context.window_manager.posewright_poses
    rig.pose.bones["hips"].location.y, rig.pose.bones["goal.L"].location.x = -0.1, 0.1
    near = matrices(rig)
    carry(rig, movers, 2, -3, 0.8)
    pose = create(rig)
    for options in ({"factor": 0.5}, {"additive": True}, {"bones": ["goal.L"]}):
        pose_state.clear_pose(rig)
        stands, rest = place(rig, "hips"), channels(rig)
        api.apply_pose(rig, pose, in_place=True, **options)
        assert_allclose(place(rig, "hips"), stands, atol=0.01)
        assert channels(rig) != rest
        assert rig.pose.bones["goal.L"].location.length < 0.11
    pose_state.clear_pose(rig)
    tab.in_place, tab.active_name = True, pose.name
    try:
        tab.amount = 100
    finally:
        tab.in_place = False
    assert_allclose(matrices(rig), near, atol=0.02)


def test_keys_on_the_object_itself_start_from_its_place(rig):
    for frame, x in ((1, 5.0), (9, 6.0)):
        rig.location.x = x
        rig.keyframe_insert("location", frame=frame)
    scenes.go_to(1)
    api.insert_snippet(rig, rig.animation_data.action.copy(), frame=9, in_place=True)
    scenes.go_to(17)
    assert rig.location[:] == pytest.approx((7, 0, 0))


def test_the_slider_takes_back_a_pose_that_moves_driven_bones(target):
    control, driven = (target.pose.bones[name] for name in ("hand.L", "index1.L"))
    driver = driven.driver_add("scale", 1).driver
    driver.type, source = "SUM", driver.variables.new().targets[0]
    source.id, source.data_path = target, 'pose.bones["hand.L"].scale[1]'
    bpy.context.view_layer.objects.active, control.scale.y = target, 0.6
    api.create_pose(target, "Curl", bones=["hand.L"], preview=False)
    control.scale.y = 1.0
    bpy.context.view_layer.update()
    bpy.ops.posewright.pose_apply(pose="Curl")
    bpy.context.view_layer.update()
    state = bpy.context.window_manager.posewright_poses
    assert (driven.scale.y, state.amount) == pytest.approx((0.6, 100))
    state.amount = 50
    assert control.scale.y == pytest.approx(0.8)
