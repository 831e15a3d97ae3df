"""Creating and using poses, against Blender's own methods and evaluated poses."""

from math import radians

import bpy
import numpy as np
import pytest
import scenes
from mathutils import Euler, Matrix, Quaternion
from numpy.testing import assert_allclose
from posing import channels, heads, matrices, scramble, select

from posewright import api
from posewright.bridge.anim import actions, pose_state
from posewright.bridge.rig import bone_selection
from posewright.core.math import vec
from posewright.core.rig import names
from posewright.services.demo.character import build_character
from posewright.services.poses.apply import PoseBlend
from posewright.services.poses.fitting import ApplyOptions
from support import ACTOR_FIGURE, BRUTE, LANKY

MODES = ["QUATERNION", "XYZ", "ZYX", "AXIS_ANGLE"]
ops = bpy.ops.posewright


@pytest.fixture
def rig(target):
    select(target)
    return target


def create(rig, name="Pose", **options):
    return api.create_pose(rig, name, preview=False, **options)


def set_modes(rig, mode):
    for bone in rig.pose.bones:
        bone.rotation_mode = mode


@pytest.mark.parametrize("factor", [1.0, 0.3, 0.75])
@pytest.mark.parametrize("selected", [(), ("head", "hand.L")])
def test_it_agrees_with_blender(rig, factor, selected):
    scramble(rig, 1)
    pose = create(rig)
    assert pose.asset_data is not None
    assert rig.animation_data is None
    select(rig, *selected)
    scramble(rig, 2)
    rig.pose.blend_pose_from_action(pose, blend_factor=factor, evaluation_time=1)
    expected = matrices(rig)
    scramble(rig, 2)
    api.apply_pose(rig, pose, factor)
    assert_allclose(matrices(rig), expected, atol=1e-5)


def test_a_pose_that_blender_made_applies(rig):
    import addon_utils

    addon_utils.enable("pose_library", default_set=True)
    scramble(rig, 1)
    expected = matrices(rig)
    bpy.ops.object.mode_set(mode="POSE")
    select(rig, *rig.pose.bones.keys())
    known = bpy.ops.poselib.create_pose_asset.get_rna_type().properties
    options = {"activate_new_action": False, "asset_library_reference": "LOCAL"}
    bpy.ops.poselib.create_pose_asset(
        pose_name="Theirs", **{k: v for k, v in options.items() if k in known}
    )
    scramble(rig, 2)
    api.apply_pose(rig, bpy.data.actions["Theirs"])
    assert_allclose(matrices(rig), expected, atol=1e-6)


@pytest.mark.parametrize("stored", MODES)
@pytest.mark.parametrize("mode", MODES)
def test_any_rotation_mode_onto_any_other(rig, stored, mode):
    set_modes(rig, stored)
    scramble(rig, 1)
    pose, expected = create(rig), matrices(rig)
    goal = rig.pose.bones["head"].matrix_basis.to_quaternion()
    set_modes(rig, mode)
    scramble(rig, 2)
    start = rig.pose.bones["head"].matrix_basis.to_quaternion()
    api.apply_pose(rig, pose, 0.4)
    half = rig.pose.bones["head"].matrix_basis.to_quaternion()
    assert abs(half.dot(start.slerp(goal, 0.4))) == pytest.approx(1, abs=1e-6)
    api.apply_pose(rig, pose)
    assert_allclose(matrices(rig), expected, atol=1e-5)
    assert {bone.rotation_mode for bone in rig.pose.bones} == {mode}


def test_eulers_take_the_shortest_arc_and_keep_their_winding(rig):
    head = rig.pose.bones["head"]
    head.rotation_mode, head.rotation_euler = "XYZ", (radians(-170), 0, 0)
    pose = create(rig, bones=["head"])
    head.rotation_euler = (radians(170), 0, 0)
    api.apply_pose(rig, pose, 0.5)
    assert head.rotation_euler[:] == pytest.approx((np.pi, 0, 0), abs=1e-5)
    head.rotation_euler = (0, radians(400), 0)
    wound = create(rig, bones=["head"])
    api.apply_pose(rig, wound, flip=True)
    assert head.rotation_euler[:] == pytest.approx((0, radians(-400), 0), abs=1e-5)


@pytest.fixture
def dials(rig):
    """A pose with every kind of property, and the rig put back."""
    bone = rig.pose.bones["hand.L"]
    limit = bone.constraints.new("LIMIT_ROTATION")
    limit.name, bone.bone.bbone_segments = 'Say "no"', 3
    key = rig.children[0].shape_key_add(name="Basis") and rig.children[0].shape_key_add(
        name="Smile"
    )

    def put(on):
        bone["ik"], bone["space"], bone["show"], bone['a"b'] = 1.0 * on, 3 * on, on, [4.0 * on, 0.0]
        bone.bbone_curveinx, bone.location.x, key.value = 0.2 * on, 0.1 * on, 0.8 * on
        bone.rotation_quaternion, bone.scale = Quaternion((1, 0, 0), 0.5 * on), [1 + on] * 3
        limit.influence = 1.0 - on

    put(False)
    bone["note"] = "text"
    limit.keyframe_insert("influence")
    put(True)
    pose = create(rig, bones=["hand.L"], shape_keys=True)
    rig.animation_data_clear()
    put(False)

    def read():
        own = bone["ik"], bone["space"], bone["show"], bone['a"b'][0], limit.influence, key.value
        return (
            *own,
            bone.bbone_curveinx,
            bone.location.x,
            bone.rotation_quaternion.to_euler().x,
            bone.scale.x,
        )

    return pose, read


@pytest.mark.parametrize(
    ("factor", "expected"),
    [
        (1.0, (1, 3, True, 4, 0, 0.8, 0.2, 0.1, 0.5, 2)),
        (0.4, (0.4, 0, False, 1.6, 0.6, 0.32, 0.08, 0.04, 0.2, 1.4)),
        (0.6, (0.6, 3, True, 2.4, 0.4, 0.48, 0.12, 0.06, 0.3, 1.6)),
        (1.5, (1, 3, True, 6, 0, 1, 0.3, 0.15, 0.75, 2.5)),
        (-0.5, (0, 0, False, -2, 1, 0, -0.1, -0.05, -0.25, 0.5)),
    ],
)
def test_every_kind_of_property_blends_in_its_own_way(rig, dials, factor, expected):
    pose, read = dials
    assert api.apply_pose(rig, pose, factor).warnings == []
    assert read() == pytest.approx(expected, abs=1e-5)
    assert [type(value) for value in read()[:3]] == [float, int, bool]


def test_adding_repeats_but_never_sums_a_switch(rig, dials):
    pose, read = dials
    for _ in range(2):
        api.apply_pose(rig, pose, additive=True)
    assert read()[1:4] + read()[6:] == pytest.approx((3, True, 8, 0.4, 0.2, 1.0, 4), abs=1e-5)
    before = read()
    api.apply_pose(rig, pose, reference=pose)
    assert read() == pytest.approx(before)


def test_adding_from_a_reference(rig):
    head = rig.pose.bones["head"]
    rotations = [Quaternion(v) for v in ((0.3, 0, 0.1), (0.1, 0.6, 0), (0, 0.2, 0.7))]
    poses = []
    for turn in rotations:
        head.rotation_quaternion = turn
        poses.append(create(rig))
    api.apply_pose(rig, poses[1], reference=poses[0])
    expected = rotations[2] @ rotations[0].inverted() @ rotations[1]
    assert head.rotation_quaternion[:] == pytest.approx(expected[:], abs=1e-6)


def test_a_blend_goes_back_exactly(rig, dials):
    scramble(rig, 3)
    rig.pose.bones["hand.L"].rotation_quaternion *= -1.7
    before = channels(rig), dials[1]()
    blend = PoseBlend(rig, dials[0], ApplyOptions())
    for factor in (0.7, 1.0, 0.0):
        blend.show(factor)
    assert (channels(rig), dials[1]()) == before


@pytest.mark.parametrize("mode", ["QUATERNION", "XYZ"])
def test_locks_hold_and_are_named(rig, mode):
    set_modes(rig, mode)
    scramble(rig, 1)
    pose, head, neck = create(rig), rig.pose.bones["head"], rig.pose.bones["neck"]
    goal = head.matrix_basis.to_euler()
    pose_state.clear_pose(rig)
    head.lock_location[0] = head.lock_rotation[1] = True
    head.lock_rotations_4d, neck.lock_rotation = False, (True,) * 3
    assert api.apply_pose(rig, pose).locked == ["head", "neck"]
    assert head.location.x == 0 != head.location.y
    assert head.matrix_basis.to_euler()[:] == pytest.approx((goal.x, 0, goal.z), abs=1e-5)
    assert neck.matrix_basis.to_quaternion().angle == 0


def test_it_says_what_was_skipped(rig):
    rig.pose.bones["head"]["gone"] = 1.0
    pose = create(rig, bones=["head", "neck", "hips", "hand.L"])
    del rig.pose.bones["head"]["gone"]
    rig.data.bones["neck"].name = "throat"
    select(rig, "head", "hips")
    report = api.apply_pose(rig, pose)
    assert (report.bones, report.unselected) == (["head", "hips"], ["hand.L"])
    assert (report.missing_bones, report.missing_properties) == (["neck"], ['head["gone"]'])
    select(rig, "foot.L")
    assert "None of the selected bones" in api.apply_pose(rig, pose).warnings[-1]
    assert sorted(api.select_pose_bones(rig, pose, flip=True)) == ["hand.R", "head", "hips"]
    api.select_pose_bones(rig, pose, select=False)
    assert sorted(bone_selection.selected_bones(rig)) == ["foot.L", "hand.R"]


def test_the_pose_follows_the_selected_side(rig):
    scramble(rig, 1)
    pose = create(rig, bones=["hand.L"])
    pose_state.clear_pose(rig)
    select(rig, "hand.R")
    ops.pose_apply(pose=pose.name)
    assert rig.pose.bones["hand.R"].rotation_quaternion.angle > 0.1
    assert rig.pose.bones["hand.L"].rotation_quaternion.angle == 0


def test_auto_keying(rig):
    scramble(rig, 1)
    pose, expected = create(rig, bones=["head"]), rig.pose.bones["head"].location[:]
    api.apply_pose(rig, pose)
    assert rig.animation_data is None
    bpy.context.scene.tool_settings.use_keyframe_insert_auto = True
    rig.pose.bones["head"].lock_scale = (True,) * 3
    scenes.go_to(7)
    api.apply_pose(rig, pose)
    keys = scenes.keys(rig)
    assert {path.rpartition(".")[2] for path, _ in keys} == {"location", "rotation_quaternion"}
    assert keys['pose.bones["head"].location', 1] == [(7, expected[1])]


def test_auto_keying_in_a_tweaked_additive_strip_shows_the_pose(rig):
    scramble(rig, 1)
    pose, head = create(rig, bones=["head"]), rig.pose.bones["head"]
    expected, data = head.matrix_basis.copy(), rig.animation_data_create()
    for seed, start, kind in ((2, 1, "REPLACE"), (3, 11, "COMBINE")):
        scramble(rig, seed)
        for name in ("location", "rotation_quaternion", "scale"):
            for frame in (1, 40):
                head.keyframe_insert(name, frame=frame)
        track = data.nla_tracks.new()
        strip = track.strips.new("Layer", start, data.action)
        strip.blend_type, strip.select, data.action = kind, True, None
    data.nla_tracks.active, data.use_tweak_mode = track, True
    assert data.action == strip.action
    bpy.context.scene.tool_settings.use_keyframe_insert_auto = True
    scenes.go_to(25)
    api.apply_pose(rig, pose)
    scenes.go_to(1)
    scenes.go_to(25)
    assert_allclose(head.matrix_basis, expected, atol=1e-5)
    assert [k[0] for k in scenes.keys(rig)['pose.bones["head"].location', 0]] == [1, 15, 40]


def rerolled(rig, seed):
    rng = np.random.default_rng(seed)

    def change(bone):
        bone.tail, bone.roll = (
            np.array(bone.head) + rng.normal(scale=0.1, size=3),
            rng.uniform(-3, 3),
        )
        bone.use_local_location = bool(rng.integers(4))

    scenes.edit_bones(rig, change)


@pytest.mark.parametrize("mode", MODES)
def test_a_flip_is_right_whatever_the_rolls_and_axes(rig, mode):
    rerolled(rig, 0)
    set_modes(rig, mode)
    rest = matrices(rig)
    api.flip_pose(rig)
    assert_allclose(matrices(rig), rest, atol=1e-6)
    scramble(rig, 1)
    before, original, pose = heads(rig), matrices(rig), create(rig)
    api.flip_pose(rig)
    flipped = matrices(rig)
    for name, head in heads(rig).items():
        assert_allclose(head, before[names.opposite(name)] * [-1, 1, 1], atol=1e-4)
    api.flip_pose(rig)
    assert_allclose(matrices(rig), original, atol=1e-5)
    api.apply_pose(rig, pose, flip=True)
    assert_allclose(matrices(rig), flipped, atol=1e-5)


def test_flipping_a_selection_swaps_it_with_its_partners(rig):
    scramble(rig, 1, names=["hand.L", "foot.L"])
    select(rig, "hand.L")
    assert sorted(api.flip_pose(rig).bones) == ["hand.L", "hand.R"]
    turned = [bone.name for bone in rig.pose.bones if bone.rotation_quaternion.angle > 1e-3]
    assert sorted(turned) == ["foot.L", "hand.R"]


@pytest.mark.parametrize("roll", [0.0, 1.0])
def test_bendy_bones_mirror(rig, roll):
    def bend(bone):
        bone.bbone_segments, bone.roll = 4, bone.roll + roll * (bone.name == "forearm.R")

    scenes.edit_bones(rig, bend)
    left, right = (rig.pose.bones[f"forearm.{side}"] for side in "LR")
    left.bbone_curveinx, left.bbone_curveoutz, left.bbone_rollin, left.bbone_easeout = (
        0.1,
        0.2,
        0.7,
        0.5,
    )

    def deformed(bone, point):
        bpy.context.view_layer.update()
        posed, rest = (bone.bbone_segment_matrix(2, rest=at_rest) for at_rest in (False, True))
        return np.array(bone.matrix @ posed @ (bone.bone.matrix_local @ rest).inverted()) @ [
            *point,
            1,
        ]

    point = BRUTE.at("hand.L") + 0.05 * vec.UP
    expected = deformed(left, point) * [-1, 1, 1, 1]
    api.flip_pose(rig)
    assert_allclose(deformed(right, point * [-1, 1, 1]), expected, atol=2e-3)


def test_sided_properties_and_shape_keys_swap(rig):
    mesh, hips = rig.children[0], rig.pose.bones["hips"]
    keys = {name: mesh.shape_key_add(name=name) for name in ("Basis", "blinkLeft", "blinkRight")}
    keys["blinkLeft"].value, keys["blinkRight"].value = 1.0, 0.0
    hips["ik_L"], hips["ik_R"], rig["arm.L"], rig["arm.R"] = 1.0, 0.0, 2, 5
    rig.pose.bones["hand.L"]["grip"], rig.pose.bones["hand.R"]["grip"] = 0.25, 0.5
    api.flip_pose(rig)
    assert (hips["ik_L"], hips["ik_R"], rig["arm.L"], rig.pose.bones["hand.R"]["grip"]) == (
        0,
        1,
        5,
        0.25,
    )
    assert (keys["blinkLeft"].value, keys["blinkRight"].value) == (0, 1)


@pytest.mark.parametrize(
    ("rule", "left", "right"), [("MIRROR", 0, -1), ("COPY", 0, 1), ("SKIP", 1, 0)]
)
def test_a_bone_can_overrule_its_flip(rig, rule, left, right):
    rig.pose.bones["thigh.L"].location.x = 1
    rig.data.bones["thigh.R"].posewright_flip = rule
    api.flip_pose(rig)
    found = [rig.pose.bones[f"thigh.{side}"].location.x for side in "LR"]
    assert found == pytest.approx([left, right], abs=1e-5)


def test_the_mirror_plane_can_be_set_and_newer_settings_are_refused(rig):
    rig.pose.bones["root"].location = (1, 2, 0)
    rig.data.posewright.mirror_axis = "Y"
    api.flip_pose(rig, bones=["root"])
    assert rig.pose.bones["root"].location[:] == pytest.approx((1, -2, 0), abs=1e-5)
    rig.data.posewright.version = 9
    with pytest.raises(api.PosewrightError, match="newer Posewright"):
        api.flip_pose(rig)


def direction(rig, figure, first, last):
    found = heads(rig)
    a, b = (found[figure.skeleton.names[figure.bones[key]]] for key in (first, last))
    return vec.unit(b - a)


@pytest.mark.parametrize("ours", [True, False])
def test_a_pose_goes_to_another_rig_through_the_retargeter(source, ours):
    scenes.go_to(9)
    select(source)
    pose, other = create(source), build_character(LANKY)
    other.matrix_world = Matrix.LocRotScale((3, 0, 0), Euler((0, 0, 2)), (2, 2, 2))
    select(other)
    bpy.context.view_layer.update()
    if not ours:
        del pose["posewright_pose"]
        with pytest.raises(api.PosewrightError, match="Give the rig that it was made on"):
            api.apply_pose(other, pose)
    assert api.apply_pose(other, pose, source=None if ours else source).retargeted
    for ends in (("upper_arm.L", "forearm.L"), ("forearm.R", "hand.R"), ("thigh.R", "shin.R")):
        theirs, got = direction(source, ACTOR_FIGURE, *ends), direction(other, LANKY, *ends)
        assert np.degrees(vec.angle(theirs, got)) < 6
    assert abs(scenes.skin(other, 9)[:, 2].min()) < 0.02


def test_a_hand_pose_retargets_only_fingers_and_flips(source, rig):
    fingers = [bone.name for bone in source.pose.bones["LeftHand"].children_recursive]
    scenes.go_to(1)
    report = api.apply_pose(rig, create(source, bones=fingers), flip=True)
    assert set(report.bones) == {bone.name for bone in rig.pose.bones["hand.R"].children_recursive}
    assert rig.pose.bones["index2.R"].rotation_quaternion.angle == pytest.approx(0.28, abs=0.02)


@pytest.mark.parametrize("mode", ["QUATERNION", "YXZ"])
def test_a_snippet_is_inserted_at_the_playhead(source, mode):
    select(source)
    snippet = api.create_snippet(source, "Steps", 5, 25, preview=False)
    expected, other = scenes.joints(source, range(5, 26)), build_character(ACTOR_FIGURE)
    assert api.list_poses()[0].frames == 21
    select(other)
    set_modes(other, mode)
    for frame in (90, 110, 130):
        other.pose.bones["Head"].keyframe_insert("location", frame=frame)
    scenes.go_to(100)
    api.insert_snippet(other, snippet)
    assert_allclose(scenes.joints(other, range(100, 121)), expected, atol=1e-5)
    assert [k[0] for k in scenes.keys(other)['pose.bones["Head"].location', 0]] == [90, 100, 130]

    api.insert_snippet(other, snippet, flip=True, frame=200)
    order = [source.data.bones.find(names.opposite(name)) for name in source.data.bones.keys()]  # noqa: SIM118
    assert_allclose(
        scenes.joints(other, range(200, 221)), expected[:, order] * [-1, 1, 1], atol=1e-4
    )
    api.insert_snippet(other, snippet, 0.5, frame=200, bones=["Hips"])
    assert_allclose(scenes.joints(other, range(200, 221), ["Hips"])[..., 0], 0, atol=1e-5)


def test_poses_from_frames_markers_and_an_old_library(source):
    select(source)
    scenes.go_to(3)
    source.pose.bones["Head"].location.x = 0.5  # not keyed yet, and must not be lost
    before = channels(source)
    bpy.context.scene.timeline_markers.new("Passing", frame=9)
    made = api.create_poses(source, "Walk", [1, 17], preview=False) + api.create_poses(
        source, preview=False
    )
    assert (channels(source), bpy.context.scene.frame_current) == (before, 3)
    walk = source.animation_data.action
    walk.pose_markers.new("Old").frame = 13
    made += api.convert_pose_markers(walk)
    assert [pose.name for pose in made] == ["Walk 001", "Walk 017", "Passing", "Old"]
    for pose, frame in zip(made, (1, 17, 9, 13), strict=True):
        scenes.go_to(frame)
        expected = matrices(source)
        scenes.go_to(50 if frame != 13 else 40)
        api.apply_pose(source, pose)
        assert_allclose(matrices(source), expected, atol=1e-5)


def test_assigning_offers_a_way_back(source):
    walk = source.animation_data.action
    ops.pose_create(name="From the viewport")
    assert source.animation_data.action == walk
    for name in ("One", "Two"):
        ops.pose_create(name=name, assign=True)
    assert actions.assigned(source)[0].name == "Two"
    assert walk.users == 1
    ops.pose_go_back()
    assert (source.animation_data.action, ops.pose_go_back.poll()) == (walk, False)


def test_keys_in_the_result_of_a_stack_get_a_warning(source, rig):
    pose = create(rig)
    api.retarget(source, rig)
    assert api.apply_pose(rig, pose).warnings == []
    assert "Use Add Layer" in api.insert_snippet(rig, pose).warnings[0]
    bpy.context.scene.tool_settings.use_keyframe_insert_auto = True
    assert "Use Add Layer" in api.flip_pose(rig).warnings[0]
    api.apply_stack(rig)
    assert api.apply_pose(rig, pose).warnings == []


def test_keys_are_not_put_in_a_linked_action(source, tmp_path):
    select(source)
    pose, file = create(source), str(tmp_path / "walk.blend")
    bpy.data.libraries.write(file, {source.animation_data.action})
    with bpy.data.libraries.load(file, link=True) as (_, taken):
        taken.actions = ["Walk"]
    actions.assign(source, taken.actions[0])
    with pytest.raises(api.PosewrightError, match="'Walk', which is linked"):
        api.insert_snippet(source, pose)
    with pytest.raises(api.PosewrightError, match="no pose asset"):
        api.delete_pose(bpy.data.actions["Walk", None])


def test_the_slider_blends_from_where_the_pose_was_applied(rig):
    head = rig.pose.bones["head"]
    head.location.x = 1
    pose, state = create(rig), bpy.context.window_manager.posewright_poses
    head.location.x = 0
    ops.pose_apply(pose=pose.name)
    for amount in (40, 130):
        state.amount = amount
        assert (head.location.x, state.amount) == pytest.approx((amount / 100, amount))
    head.location.x = 3
    assert state.amount == 0
    state.amount = 50
    assert head.location.x == pytest.approx(2)


def test_undo(rig):
    scramble(rig, 1)
    create(rig)
    pose_state.clear_pose(rig)
    rest = channels(rig)
    bpy.ops.ed.undo_push()
    ops.pose_apply("EXEC_DEFAULT", True, pose="Pose")
    assert channels(rig) != rest
    bpy.ops.ed.undo()
    assert channels(bpy.data.objects["Brute"]) == rest


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda rig, pose: api.create_pose(rig, " "), "Give it a name"),
        (lambda rig, pose: api.create_pose(rig, "P", bones=["haed"]), "Did you mean 'head'"),
        (lambda rig, pose: api.create_pose(rig.children[0], "P"), "not an armature"),
        (lambda rig, pose: api.create_snippet(rig, "S", 9, 3), "from frame 9 to 3"),
        (lambda rig, pose: api.create_poses(rig), "no markers"),
        (lambda rig, pose: api.convert_pose_markers(pose), "no pose markers"),
        (lambda rig, pose: api.apply_pose(rig, "Pose"), "give an action"),
        (lambda rig, pose: api.apply_pose(rig, pose, float("nan")), "'factor' is nan"),
        (lambda rig, pose: api.apply_pose(rig, api.PoseAsset("Gone")), "no pose 'Gone'"),
        (lambda rig, pose: api.update_pose(rig, pose, "MERGE"), "'mode' is 'MERGE'"),
        (lambda rig, pose: api.update_pose(rig, pose, "REMOVE"), "would be empty"),
        (lambda rig, pose: api.list_poses("nowhere"), "no library, folder or file"),
    ],
)
def test_bad_input_changes_nothing(rig, call, message):
    scramble(rig, 1)
    pose = create(rig)
    scramble(rig, 2)
    before, keys = scenes.state(), scenes.keys(rig, pose)
    with pytest.raises(api.PosewrightError, match=message):
        call(rig, pose)
    assert (scenes.state(), scenes.keys(rig, pose)) == (before, keys)


@pytest.mark.parametrize(("text", "message"), [('{"version": 3}', "newer"), ("{", "damaged")])
def test_a_pose_from_a_newer_release_is_refused_and_kept(rig, text, message):
    pose = create(rig)
    pose["posewright_pose"] = text
    for call in (api.apply_pose, api.update_pose):
        with pytest.raises(api.PosewrightError, match=message):
            call(rig, pose)
    assert pose["posewright_pose"] == text
