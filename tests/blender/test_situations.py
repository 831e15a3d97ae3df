"""Situations in which users of retargeting tools report trouble, one test each.

All are measured from what Blender evaluates.
"""

import json
from dataclasses import replace

import bpy
import gauges
import held_poses
import numpy as np
import pytest
import scenes
from gauges import Walk
from numpy.testing import assert_allclose

from posewright import api
from posewright.bridge.anim import actions, data_paths
from posewright.bridge.io import file_import
from posewright.bridge.rig import armature
from posewright.bridge.scene import builders
from posewright.core.anim.clip import Clip
from posewright.core.anim.skeleton import forward_kinematics
from posewright.core.ik.two_bone import TwoBoneIK
from posewright.core.math import quat, vec
from posewright.core.rig.names import FINGERS
from posewright.services.demo.character import build_character
from posewright.services.demo.figure import ACTOR, make_figure
from support import (
    ACTOR_FIGURE,
    BRUTE,
    IN_PLACE,
    LANKY,
    SPROUT,
    WALK,
    about,
    edited,
    moved,
    stance,
    with_rest,
)

pytestmark = pytest.mark.long

FRAMES = range(1, 34, 4)
LIMBS = [
    [f"{part}.{side}" for part in parts]
    for parts in (("thigh", "shin", "foot"), ("upper_arm", "forearm", "hand"))
    for side in "LR"
]
ARMS = LIMBS[2:]
DIGITS = [[f"{finger}{n}.{side}" for n in (1, 2, 3)] for finger in FINGERS for side in "LR"]


def at(rig, figure, keys, frames=FRAMES):
    return scenes.joints(rig, frames, [figure.skeleton.names[figure.bones[key]] for key in keys])


def angles(source, rig, figure, runs, frames=FRAMES):
    """Degrees between the segments of runs of three joints, on the actor and the character."""
    keys = [key for run in runs for key in run]
    theirs, ours = (
        np.diff(at(obj, build, keys, frames).reshape(len(frames), -1, 3, 3), axis=2)
        for obj, build in ((source, ACTOR_FIGURE), (rig, figure))
    )
    return np.degrees(vec.angle(theirs, ours))


def rest_of(rig):
    return [(b.name, np.array(b.matrix_local).tolist(), b.length) for b in rig.data.bones]


def skins(rig):
    return np.array([scenes.skin(rig, frame) for frame in (10, 27)])


def own_action(rig, bone="head"):
    """A nod, in whatever channel the bone's rotation mode uses."""
    pose = rig.pose.bones[bone]
    path = "rotation_quaternion" if pose.rotation_mode == "QUATERNION" else "rotation_euler"
    for frame, value in ((33, 0.6), (1, 0.0)):
        getattr(pose, path)[1] = value
        pose.keyframe_insert(path, frame=frame)
    return rig.animation_data.action


def play_again(rig, action):
    actions.assign(rig, action)
    for bone in rig.pose.bones:
        bone.matrix_basis.identity()


def travelling_object():
    """The walk in place, with its travel and its bounce keyed on the object."""
    hips = IN_PLACE.positions[:, :1] - ACTOR_FIGURE.at("hips")
    source = scenes.actor(replace(IN_PLACE, positions=IN_PLACE.positions - hips))
    for frame, place in enumerate(WALK.positions[:33, 0] - ACTOR_FIGURE.at("hips"), 1):
        source.location = place
        source.keyframe_insert("location", frame=frame)
    return source


@pytest.fixture
def source(empty_scene):
    return scenes.actor(WALK.take(np.arange(33)))


def test_an_arms_down_rest_and_its_clips_survive_a_t_pose_source(source):
    figure = make_figure(replace(BRUTE.build, arm_drop=85))
    rig = build_character(figure)
    clip = own_action(rig, "upper_arm.L")
    rest, before = rest_of(rig), skins(rig)
    api.retarget(source, rig)
    assert angles(source, rig, figure, ARMS).max() < 0.5
    api.apply_stack(rig)
    play_again(rig, clip)
    assert rest_of(rig) == rest
    assert_allclose(skins(rig), before, atol=1e-5)


def test_leg_rolls_45_degrees_apart_do_not_twist_the_mesh(source, target):
    api.retarget(source, target)
    expected = skins(target)
    api.remove_stack(target)
    rolled = builders.build_armature(ACTOR_FIGURE.skeleton)
    for rig, degrees in ((rolled, 45), (target, -45)):

        def roll(bone, degrees=degrees):
            bone.roll += np.radians(degrees) * any(w in bone.name for w in ("Leg", "thigh", "shin"))

        scenes.edit_bones(rig, roll)
    builders.key_clip(rolled, WALK.take(np.arange(33)), "Rolled")
    api.retarget(rolled, target)
    assert_allclose(skins(target), expected, atol=1e-3)


def test_an_a_pose_rig_neither_crosses_its_arms_nor_deforms_its_fingers(source):
    rig = build_character(LANKY)
    api.retarget(source, rig)
    left, right = at(rig, LANKY, ["hand.L", "hand.R"])[..., 0].T
    assert right.max() < 0 < left.min()
    assert angles(source, rig, LANKY, ARMS + DIGITS).max() < 0.5


def test_a_rest_that_is_neither_a_nor_t_keeps_the_fingertips_right(source):
    rotations = {
        "upper_arm.L": about([0.3, 1, -0.5], 55),
        "forearm.L": quat.mul(about([0.3, 1, -0.5], 55), about(vec.UP, -60)),
        "upper_arm.R": about([0, 1, 0.4], 30),
    }
    for finger in FINGERS[1:]:
        for n in (2, 3):
            rotations[f"{finger}{n}.R"] = quat.mul(
                rotations["upper_arm.R"], about(vec.FORWARD, 20 * n - 20)
            )
    by_bone = {ACTOR_FIGURE.bones[key]: turn for key, turn in rotations.items()}
    rig = builders.build_armature(with_rest(WALK, by_bone).skeleton)
    api.retarget(source, rig)
    assert angles(source, rig, ACTOR_FIGURE, ARMS + DIGITS).max() < 1
    tips = [ACTOR_FIGURE.skeleton.names[ACTOR_FIGURE.bones[run[-1]]] for run in DIGITS]
    theirs, ours = (scenes.evaluated(obj, FRAMES, tips)[..., :3, 1] for obj in (source, rig))
    assert np.degrees(vec.angle(theirs, ours)).max() < 5


def test_editing_the_reference_pose_neither_tips_the_rig_nor_gets_lost(source, target):
    target.rotation_euler.x = np.pi / 2  # as a Y-up file arrives
    for data in (target.data, target.children[0].data):
        data.transform(target.matrix_basis.inverted())
    api.retarget(source, target)
    stack, rest, place = target.posewright, rest_of(target), np.array(target.matrix_world)
    plain = scenes.rotations(scenes.evaluated(target, FRAMES, ["head", "hips"]))
    offset = stack.offsets.add()
    offset.bone, offset.rotation = "head", (0.3, 0, 0)
    for reference in ("REST", "FRAME", "AUTO"):
        stack.retarget.reference = reference
        assert vec.unit(np.diff(at(target, BRUTE, ["hips", "head"]), axis=1))[..., 2].min() > 0.95
    api.apply_stack(target)
    api.update_stack(target)
    now = scenes.rotations(scenes.evaluated(target, FRAMES, ["head", "hips"]))
    assert_allclose(quat.difference(now, plain), [[0.3, 0]] * len(FRAMES), atol=2e-3)
    assert rest_of(target) == rest
    assert_allclose(np.array(target.matrix_world), place)


def test_hip_motion_keyed_on_the_object_is_read_and_left_alone(source, target):
    api.retarget(source, target)
    expected, carried = at(target, BRUTE, ["hips", "toe.L"]), travelling_object()
    keys = scenes.keys(carried)
    api.retarget(carried, target)
    assert_allclose(at(target, BRUTE, ["hips", "toe.L"]), expected, atol=0.015)
    assert scenes.keys(carried) == keys
    assert carried.scale[:] == (1, 1, 1)


@pytest.mark.parametrize(
    ("mode", "travelling"),
    [("OBJECT", [True, True, True]), ("ROOT", [False, True, True]), ("KEEP", [False, False, True])],
)
def test_root_motion_on_the_object_goes_to_object_root_or_hips(target, mode, travelling):
    api.retarget(travelling_object(), target, root_motion=mode)
    ends = []
    for frame in (1, 33):
        root, hips = scenes.joints(target, [frame], ["root", "hips"])[0]
        ends.append([target.matrix_world.translation.y, root[1], hips[1]])
    assert_allclose(np.subtract(*ends), 1.45 * BRUTE.build.leg * np.array(travelling), atol=0.01)


def test_a_moving_root_and_the_hips_bounce_both_arrive(source):
    tall, short = (make_figure(replace(ACTOR, root=True, leg=leg)) for leg in (0.95, 0.8))
    rooted, target = build_character(tall), build_character(short)
    api.retarget(source, rooted, root_motion="ROOT")
    api.retarget(rooted, target, root_motion="ROOT")
    theirs, ours = (
        at(rig, figure, ["root", "hips"], range(1, 34)) / figure.build.leg
        for rig, figure in ((rooted, tall), (target, short))
    )
    assert np.ptp(ours[:, 0, 1]) == pytest.approx(np.ptp(theirs[:, 0, 1]), rel=0.02)
    assert np.ptp(ours[:, 0, 2]) < 1e-5
    assert np.ptp(ours[:, 1, 2]) == pytest.approx(np.ptp(theirs[:, 1, 2]), rel=0.25)
    assert np.corrcoef(ours[:, 1, 2], theirs[:, 1, 2])[0, 1] > 0.8


@pytest.mark.parametrize("axis", [vec.UP, vec.LEFT], ids=["turned", "Y-up"])
def test_a_target_rotated_90_degrees_travels_the_same_way(source, axis):
    rig = builders.build_armature(moved(BRUTE.skeleton, about(vec.LEFT, -90 * axis[0])))
    rig.rotation_euler = axis * np.pi / 2
    api.retarget(source, rig)
    first, last = at(rig, BRUTE, ["hips"], [1, 33])[:, 0]
    assert_allclose(last - first, 1.45 * BRUTE.build.leg * vec.FORWARD, atol=0.01)


def test_a_prop_bone_under_the_hand_keeps_its_translation(tmp_path):
    source, rig = (
        builders.build_armature(edited(f.skeleton, [("prop", hand, f.tip("hand.L"))]))
        for f, hand in ((ACTOR_FIGURE, "LeftHand"), (BRUTE, "hand.L"))
    )
    builders.key_clip(source, IN_PLACE, "Walk")
    for frame, height in ((1, 0.0), (33, 0.3)):
        source.pose.bones["prop"].location.y = height
        source.pose.bones["prop"].keyframe_insert("location", frame=frame)
    api.retarget(source, rig)
    api.save_map(rig, path := tmp_path / "map.json")
    data = json.loads(path.read_text())
    data["chains"] += [
        {"name": "prop", "source": "prop", "target": "prop", "translation": "ABSOLUTE"}
    ]
    path.write_text(json.dumps(data))
    api.retarget(source, rig, bone_map=path)
    theirs, ours = (
        np.diff(np.diff(scenes.joints(obj, [1, 33], [hand, "prop"]), axis=1), axis=0)
        for obj, hand in ((source, "LeftHand"), (rig, "hand.L"))
    )
    assert vec.norm(ours) == pytest.approx(0.3, abs=1e-3)
    assert_allclose(ours, theirs, atol=1e-3)


def test_baking_another_clip_does_not_shift_the_alignment(source, target):
    api.retarget(source, target)
    expected = scenes.evaluated(target, FRAMES)
    api.retarget(scenes.actor(held_poses.CROUCH), target, root_motion="OBJECT", turn=1.0)
    scenes.go_to(2)
    api.retarget(source, target)
    assert_allclose(scenes.evaluated(target, FRAMES), expected, atol=1e-4)


def test_other_clips_still_play_since_rotation_modes_are_kept(source, target):
    for number, bone in enumerate(target.pose.bones):
        bone.rotation_mode = ("XYZ", "ZXY", "YZX")[number % 3]
    modes, clip = [bone.rotation_mode for bone in target.pose.bones], own_action(target)
    expected = scenes.evaluated(target, FRAMES)
    api.retarget(source, target)
    assert angles(source, target, BRUTE, ARMS).max() < 0.5
    api.apply_stack(target)
    play_again(target, clip)
    assert [bone.rotation_mode for bone in target.pose.bones] == modes
    assert_allclose(scenes.evaluated(target, FRAMES), expected, atol=1e-5)


def test_the_targets_own_finger_and_quill_animation_is_not_frozen():
    fingers = [f"{side}{name.title()}1" for side in ("Left", "Right") for name in FINGERS]
    source = builders.build_armature(edited(ACTOR_FIGURE.skeleton, remove=fingers))
    skeleton = armature.read_skeleton(source)
    kept = [ACTOR_FIGURE.skeleton.index(name) for name in skeleton.names]
    clip = Clip(skeleton, IN_PLACE.rotations[:, kept], IN_PLACE.positions[:, kept], 30.0)
    builders.key_clip(source, clip, "Walk")
    rig = builders.build_armature(
        edited(BRUTE.skeleton, [("quill", "spine2", BRUTE.at("spine2") + 0.2)])
    )
    own_action(rig, "quill")
    own = own_action(rig, "index1.L")
    rig.animation_data.nla_tracks.new().strips.new("Own", 1, own)
    actions.assign(rig, None)

    def bends():
        posed = scenes.evaluated(rig, FRAMES, ["spine2", "hand.L", "quill", "index1.L"])
        return np.linalg.inv(posed[:, :2]) @ posed[:, 2:]

    expected = bends()
    assert np.ptp(expected, axis=0).max(axis=(1, 2)).min() > 0.5
    api.retarget(source, rig)
    assert_allclose(bends(), expected, atol=1e-4)


def test_a_rigify_type_rig_has_only_its_controls_written(source, target):
    """Deform bones copy original bones, which copy the controls. The names are Rigify's."""

    def layer(bone):
        name, bones = bone.name, target.data.edit_bones
        bone.name = f"DEF-{name}"
        for prefix in ("", "ORG-"):
            new = bones.new(prefix + name)
            new.head, new.tail, new.roll, new.use_deform = bone.head, bone.tail, bone.roll, False
            new.parent = bone.parent and bones[bone.parent.name.replace("DEF-", prefix)]

    scenes.edit_bones(rig := target, layer)
    for name in BRUTE.skeleton.names:
        for owner, leader in (("DEF-", "ORG-"), ("ORG-", "")):
            copy = rig.pose.bones[owner + name].constraints.new("COPY_TRANSFORMS")
            copy.target, copy.subtarget = rig, leader + name
    rig.data.bones["hips"].name = "torso"

    def mechanism():
        return [(b.name, [(c.type, c.mute) for c in b.constraints]) for b in rig.pose.bones]

    before = mechanism(), rest_of(rig)
    api.retarget(source, rig)
    keyed = {data_paths.split_bone_path(curve.data_path)[0] for curve in scenes.curves(rig)}
    assert not [name for name in keyed if name.startswith(("DEF-", "ORG-"))]
    assert (mechanism(), rest_of(rig)) == before
    keys = [key for limb in LIMBS for key in limb]
    theirs, ours = (
        np.diff(joints.reshape(len(FRAMES), -1, 3, 3), axis=2)
        for joints in (
            at(source, ACTOR_FIGURE, keys),
            scenes.joints(rig, FRAMES, [f"DEF-{key}" for key in keys]),
        )
    )
    assert np.degrees(vec.angle(theirs, ours)).mean() < 3


def test_a_linked_target_works_through_a_library_override(source, target, tmp_path):
    api.retarget(source, target)
    expected = scenes.joints(target, FRAMES)
    api.remove_stack(target)
    cast, library = bpy.data.collections.new("Cast"), str(tmp_path / "library.blend")
    for obj in (target, *target.children):
        cast.objects.link(obj)
    bpy.data.libraries.write(library, {cast})
    bpy.data.batch_remove([cast, target, *target.children])
    with bpy.data.libraries.load(library, link=True) as (_, taken):
        taken.collections = ["Cast"]
    (linked,), scene = taken.collections, bpy.context.scene
    scene.collection.children.link(linked)
    with pytest.raises(api.PosewrightError, match="Library Override"):
        api.retarget(source, linked.objects["Brute"])
    linked.override_hierarchy_create(scene, bpy.context.view_layer, do_fully_editable=True)
    api.retarget(source, bpy.data.objects["Brute", None])
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    file_import.open_file(tmp_path / "shot.blend")
    assert_allclose(scenes.joints(bpy.data.objects["Brute", None], FRAMES), expected, atol=1e-4)


def test_slotted_actions_are_read_and_written(source, target):
    """Before slots, the same calls go through the action's own curves."""
    if slotted := hasattr(source.animation_data, "action_slot"):
        # One action for two objects, with the source's slot second.
        ball = builders.link("Ball", None)
        ball.keyframe_insert("location", frame=200)
        walk = ball.animation_data.action
        source.animation_data.action = walk
        source.animation_data.action_slot = walk.slots.new("OBJECT", source.name)
        for frame, angle in ((1, 0.0), (33, 1.0)):
            source.pose.bones["LeftArm"].rotation_quaternion = about(vec.LEFT, 60 * angle)
            source.pose.bones["LeftArm"].keyframe_insert("rotation_quaternion", frame=frame)
    report = api.retarget(source, target)
    assert (report.frame_start, report.frame_end) == (1, 33)
    assert angles(source, target, BRUTE, ARMS).max() < 0.5
    assert np.ptp(at(target, BRUTE, ["hand.L"]), axis=0).max() > 0.2
    assert not slotted or target.animation_data.action_slot in report.action.slots[:]


def swaying():
    """Feet apart and still, while the hips circle and dip."""
    skeleton, bone, wave = ACTOR_FIGURE.skeleton, ACTOR_FIGURE.bones, np.linspace(0, 4 * np.pi, 61)
    sway = vec.pack(0.13 * np.sin(wave), 0.05 * np.cos(wave), 0.04 * np.cos(2 * wave) - 0.12)
    rotations = {bone["hips"]: quat.from_rotvec(np.outer(np.sin(wave), [0, -0.2, 0.35]))}
    hips = forward_kinematics(skeleton, len(wave), rotations, {bone["hips"]: sway})[1]
    for keys, out in zip(LIMBS[:2], (0.12, -0.12), strict=True):
        thigh, shin, foot = (bone[key] for key in keys)
        knee = TwoBoneIK(*np.diff(skeleton.heads[[thigh, shin, foot]], axis=0), vec.LEFT)
        reach = skeleton.heads[foot] + out * vec.LEFT - hips[:, thigh]
        rotations[thigh], rotations[shin] = knee.aim(knee.bend_for(vec.norm(reach), 0.0), reach)
        rotations[foot] = quat.IDENTITY
    return Clip(
        skeleton, *forward_kinematics(skeleton, len(wave), rotations, {bone["hips"]: sway}), 30.0
    )


@pytest.mark.parametrize("figure", [BRUTE, LANKY, SPROUT], ids=lambda figure: figure.build.name)
def test_feet_stay_planted_as_the_hips_sway_in_a_dance(figure):
    rig, leg = build_character(figure), figure.build.leg
    api.retarget(scenes.actor(swaying()), rig)
    hips, *feet = at(rig, figure, ["hips", "toe.L", "toe.R"], range(1, 62, 2)).swapaxes(0, 1)
    assert np.ptp(hips[:, 0]) > 0.25 * leg
    assert np.ptp(feet, axis=1).max() < 0.01 * leg
    assert max(abs(scenes.skin(rig, f)[:, 2].min()) for f in range(1, 31, 6)) < 0.01 * leg


def test_straight_legs_reach_the_floor():
    """The rest's slight bend is taken out, which leaves the legs at their full length."""
    rotations = {}
    for keys in LIMBS[:2]:
        segments = np.diff([ACTOR_FIGURE.at(key) for key in keys], axis=0)
        rotations |= dict(zip(keys, (*quat.between(segments, -vec.UP), quat.IDENTITY), strict=True))
    rig = build_character(LANKY)
    api.retarget(scenes.actor(held_poses.held(rotations, frames=12)), rig)
    hip, knee, ankle = at(rig, LANKY, LIMBS[0], [6])[0]
    assert np.degrees(vec.angle(knee - hip, ankle - knee)) < 1
    assert abs(scenes.skin(rig, 6)[:, 2].min()) < 1e-3 * LANKY.build.leg


def walk_on(name):
    """A character's walk over one of the grounds."""
    figure = make_figure(replace(ACTOR, name="Walker", convention="blender", leg=0.8))
    rig, roles = build_character(figure), [*LIMBS[0], *LIMBS[1], "toe.L", "toe.R"]
    api.retarget(scenes.actor(), rig)
    api.warp(rig, ground=gauges.ground(name, reach=5.0))
    return Walk.of(rig, {role: role for role in roles}, 1, 97)


def test_the_body_does_not_shake_on_stairs():
    walk = walk_on("stairs")
    rise = np.diff(walk.hips[:, 2])
    assert rise.sum() > 1.3
    assert rise.min() > -0.01 * walk.leg
    # It speeds up and slows down about once in each of the six steps.
    assert np.count_nonzero(np.diff(np.sign(np.diff(rise)))) <= 2 * 6 + 3
    assert np.abs(walk.gaps(gauges.GROUNDS["stairs"])[0, :-1][stance(96, "L")]).max() < 2


def test_soles_lie_on_the_ground_going_downhill():
    walk = walk_on("ramp down")
    flat = [4, 5, 6, 36, 37, 38, 68, 69, 70]  # between the left foot's landing and its heel's lift
    skin = walk.skins[0][flat]
    gaps = (skin[..., 2] - gauges.GROUNDS["ramp down"](skin[..., 0], skin[..., 1])) / walk.leg
    back = skin[..., 1] > walk.joints["foot.L"][flat, None, 1]
    front = skin[..., 1] < walk.joints["toe.L"][flat, None, 1]
    for end in (back, front):
        assert np.abs(np.where(end, gaps, np.inf).min(axis=1)).max() < 0.01


@pytest.mark.parametrize("root_motion", ["KEEP", "ROOT", "OBJECT", "IN_PLACE"])
def test_helper_ik_bones_follow_their_hands_and_feet(source, root_motion):
    rows = [("ik_foot_root", "root", np.zeros(3)), ("ik_hand_root", "root", np.zeros(3))]
    ends = [f"{part}_{side}" for part in ("foot", "hand") for side in "lr"]
    skeleton = LANKY.skeleton
    rows += [(f"ik_{e}", f"ik_{e[:4]}_root", skeleton.heads[skeleton.index(e)]) for e in ends]
    rig = builders.build_armature(edited(skeleton, rows))
    api.retarget(source, rig, root_motion=root_motion)
    helpers = scenes.joints(rig, FRAMES, [f"ik_{end}" for end in ends])
    assert_allclose(helpers, scenes.joints(rig, FRAMES, ends), atol=1e-4)
