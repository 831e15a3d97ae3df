"""Control rigs, measured on the deform bones as Blender evaluates them."""

import json

import bpy
import control_rigs
import gauges
import numpy as np
import pytest
import scenes
import terrains
from control_rigs import keyed, moving
from linking import load, override, reopen
from numpy.testing import assert_allclose
from posing import select

from posewright import api
from posewright.bridge.anim import actions
from posewright.bridge.io import file_import
from posewright.bridge.scene import builders
from posewright.core.math import quat, vec
from posewright.services import selection
from posewright.services.demo.character import build_character
from posewright.services.demo.gestures import make_gesture
from support import ACTOR_FIGURE, BRUTE, WALK, stance

FRAMES = range(1, 34, 4)
SHORT_WALK = WALK.take(np.arange(33))
LIMBS = {"leg": ("thigh", "shin", "foot", "toe"), "arm": ("upper_arm", "forearm", "hand")}
ROLES = [f"{part}.{side}" for parts in LIMBS.values() for side in "LR" for part in parts]
DEFORM = {role: f"DEF-{role}" for role in ROLES}
ACTOR = {role: ACTOR_FIGURE.skeleton.names[ACTOR_FIGURE.bones[role]] for role in ROLES}
PLAIN = {role: role for role in ROLES}
SWITCHES = [f"{part}_parent.{side}" for part in ("thigh", "upper_arm") for side in "LR"]


@pytest.fixture
def rigify(rigify_file, empty_scene):
    return load(rigify_file).objects["rig"]


@pytest.fixture
def source(empty_scene):
    return scenes.actor(SHORT_WALK)


def assert_only_controls_are_keyed(rig):
    assert not [name for name in keyed(rig) if name.startswith(("DEF-", "ORG-", "MCH-", "VIS_"))]


def switches(rig):
    """Legs and then arms: 1 is FK."""
    return [rig.pose.bones[name]["IK_FK"] for name in SWITCHES]


def limbs(rig, names, frames=FRAMES):
    """The directions of the upper and lower bones: (frames, 8, 3), legs first."""
    at = dict(zip(names, scenes.joints(rig, frames, names.values()).swapaxes(0, 1), strict=True))
    pairs = [(p[n], p[n + 1], s) for p in LIMBS.values() for s in "LR" for n in (0, 1)]
    return np.stack([at[f"{b}.{s}"] - at[f"{a}.{s}"] for a, b, s in pairs], axis=1)


def degrees(a, b):
    return np.degrees(vec.angle(a, b))


def strays(report):
    return [text for text in report.warnings if "solved" in text or "overrule" in text]


def write_map(folder, **entries):
    path = folder / "map.json"
    path.write_text(json.dumps({"format": "posewright-map", "version": 1, **entries}))
    return path


def gesture(name):
    """A pose made on a plain rig, which is left in it."""
    rig, (clip, bones) = builders.build_armature(BRUTE.skeleton), make_gesture(BRUTE, name)
    builders.key_clip(rig, clip, name)
    scenes.go_to(1)
    return rig, api.create_pose(rig, name, bones=bones, preview=False)


@pytest.mark.parametrize(
    ("mode", "sides", "used", "unused"),
    [
        ("FK", [1, 1, 1, 1], {"shin_fk.L", "forearm_fk.R"}, {"foot_ik.L", "hand_ik.R"}),
        ("IK", [0, 0, 0, 0], {"thigh_ik_target.L", "hand_ik.R"}, {"shin_fk.L", "forearm_fk.R"}),
    ],
)
def test_rigify_walks_on_its_controls(source, rigify, mode, sides, used, unused):
    report = api.retarget(source, rigify, controls=mode)
    assert report.warnings == []
    assert_only_controls_are_keyed(rigify)
    assert used | {"torso", "head"} <= moving(rigify)
    assert not {*unused, "jaw"} & keyed(rigify)

    for name, side in zip(SWITCHES, sides, strict=True):  # the action sets them by itself
        rigify.pose.bones[name]["IK_FK"] = 1.0 - side
    walk = gauges.Walk.of(rigify, DEFORM, 1, 33)
    assert switches(rigify) == sides
    planted = np.array([stance(32, side) for side in "LR"])
    assert walk.slide(planted) < 1.5
    assert np.abs(walk.gaps(lambda x, y: 0.0)[:, 1:][planted]).mean() < 1
    assert walk.knees().min() > 0
    ours = limbs(rigify, DEFORM)
    assert degrees(ours, limbs(source, ACTOR)).mean() < 3
    assert np.ptp(vec.norm(ours), axis=0).max() < 0.005  # stretchy IK alone gives 0.015


def test_ik_and_fk_give_one_pose_wherever_the_rig_stands(source, rigify):
    rigify.location, rigify.rotation_euler.z, rigify.scale = (2, 1, 0), 1.0, (0.5, 0.5, 0.5)
    rigify.pose.bones["thigh_fk.L"].rotation_mode = "ZXY"
    bones, found = [bone.name for bone in rigify.data.bones if bone.use_deform], []
    for mode in ("FK", "IK"):
        assert api.retarget(source, rigify, controls=mode).warnings == []
        found.append(scenes.evaluated(rigify, FRAMES, bones))
    assert_allclose(found[0][..., 3], found[1][..., 3], atol=3e-3)
    hinged = np.char.startswith(bones, "DEF-forearm") | np.char.startswith(bones, "DEF-shin")
    turned = np.degrees(quat.difference(*map(scenes.rotations, found)))
    assert turned[:, ~hinged].max() < 5  # IK cannot roll an elbow or a knee


def test_root_motion_and_a_pose_left_on_the_controls_do_not_change_the_walk(source, rigify):
    api.retarget(source, rigify)
    expected = scenes.joints(rigify, FRAMES, DEFORM.values())
    api.remove_stack(rigify)
    assert switches(rigify) == [0, 0, 0, 0]
    for name in ("root", "hips", "chest", "foot_heel_ik.L", "shin_tweak.R", "tweak_spine.002"):
        bone = rigify.pose.bones[name]
        bone.location, bone.rotation_euler = (0.1, 0, 0.1), (0.4, 0, 0)
        bone.rotation_quaternion = 0.8, 0.6, 0, 0
    before = scenes.state()["objects"]
    assert api.retarget(source, rigify, root_motion="ROOT").warnings == []
    assert_allclose(scenes.joints(rigify, FRAMES, DEFORM.values()), expected, atol=1e-3)
    assert np.ptp(scenes.joints(rigify, [1, 33], ["root"])[:, 0, 1]) > 1
    api.remove_stack(rigify)
    scenes.go_to(FRAMES[-1])
    assert scenes.state()["objects"] == before


@pytest.mark.parametrize(("mode", "lod"), [("FK", 2), ("IK", 3)])
def test_chains_that_a_level_leaves_out_are_relaxed(source, rigify, mode, lod):
    finger = ["DEF-hand.L", "DEF-f_index.03.L"]
    rest = quat.difference(*scenes.rotations(scenes.evaluated(rigify, [1], finger)[0]))
    assert strays(api.retarget(source, rigify, controls=mode, lod=lod)) == []
    assert_only_controls_are_keyed(rigify)
    assert "f_index.02.L" in keyed(rigify) - moving(rigify)
    rotations = scenes.rotations(scenes.evaluated(rigify, [9], finger)[0])
    assert abs(quat.difference(*rotations) - rest) > 0.1
    upper_arms = limbs(rigify, DEFORM)[:, [4, 6]]
    assert degrees(upper_arms, -vec.UP).max() < 25


EXPORTS = {
    "all.glb": lambda file: bpy.ops.export_scene.gltf(filepath=file),
    "deform.glb": lambda file: bpy.ops.export_scene.gltf(filepath=file, export_def_bones=True),
    "all.fbx": lambda file: bpy.ops.export_scene.fbx(filepath=file, **ONE_TAKE),
    "deform.fbx": lambda file: bpy.ops.export_scene.fbx(
        filepath=file, use_armature_deform_only=True, **ONE_TAKE
    ),
}
ONE_TAKE = {"bake_anim_use_all_actions": False, "bake_anim_use_nla_strips": False}


@pytest.mark.long
@pytest.mark.parametrize("name", EXPORTS)
def test_rigify_that_has_been_exported_is_a_source_and_a_character(source, rigify, tmp_path, name):
    api.retarget(source, rigify, controls="FK")
    bones = [b.name for b in rigify.data.bones if b.name.startswith("DEF-")]
    wanted, walked = scenes.joints(rigify, FRAMES, bones), limbs(source, ACTOR)
    bpy.context.scene.frame_end = 33
    bpy.data.actions.remove(source.animation_data.action)
    bpy.data.objects.remove(source)
    EXPORTS[name](str(tmp_path / name))
    file_import.open_file(tmp_path / name)
    rig = selection.pick_armature(None, True)
    start = round(rig.animation_data.action.frame_range[0])

    plain = builders.build_armature(BRUTE.skeleton)
    assert api.retarget(rig, plain).warnings == []
    assert degrees(limbs(plain, PLAIN, range(start, start + 33, 4)), walked).mean() < 4

    def assert_in_one_piece(frames):
        for pair in (("jaw", "spine.006"), ("shoulder.L", "spine.003"), ("pelvis.R", "spine")):
            one, other = (rig.data.bones[f"DEF-{each}"] for each in pair)
            at = scenes.joints(rig, frames, [one.name, other.name])
            apart = (one.head_local - other.head_local).length * rig.scale.x
            assert_allclose(vec.norm(at[:, 0] - at[:, 1]), apart, atol=0.01)

    assert api.warp(rig, angle=1.0).slide < 3
    assert_in_one_piece(range(start, start + 33, 4))

    api.remove_stack(rig)
    rig.animation_data_clear()
    actor = scenes.actor(SHORT_WALK)
    assert api.retarget(actor, rig).warnings == []
    assert vec.norm(scenes.joints(rig, FRAMES, bones) - wanted).max() < 0.03
    api.retarget(actor, rig, foot_ik=False)
    baked = scenes.joints(rig, FRAMES, bones)
    api.remove_stack(rig)
    api.follow(actor, rig, 0)
    assert_allclose(scenes.joints(rig, FRAMES, bones), baked, atol=1e-4)
    api.stop_following(rig)
    assert api.apply_pose(rig, api.create_pose(actor, "Step", preview=False)).retargeted
    assert_in_one_piece([1])


def test_rigify_as_a_source(source, rigify, target):
    api.retarget(source, rigify)
    assert switches(rigify) == [0, 0, 1, 1]
    report = api.retarget(rigify, target)
    assert report.warnings == []
    assert degrees(limbs(target, PLAIN), limbs(rigify, DEFORM)).mean() < 4
    assert DEFORM.items() <= api.inspect(rigify)["roles"].items()


@pytest.mark.parametrize(
    ("made", "mode", "sides"), [("FK", "AUTO", [1] * 4), ("FK", "IK", [0] * 4)]
)
def test_warp_of_rigifys_own_action(source, rigify, made, mode, sides):
    api.retarget(source, rigify, controls=made)
    api.apply_stack(rigify)
    jaw = rigify.pose.bones["jaw"]
    jaw.rotation_quaternion = 0.8, 0.6, 0, 0
    jaw.keyframe_insert("rotation_quaternion", frame=1)
    own, before = rigify.animation_data.action, scenes.keys(rigify)
    ground = gauges.ground("ramp")
    report = api.warp(rigify, angle=0.5, ground=ground, controls=mode)
    assert report.warnings == []
    assert_only_controls_are_keyed(rigify)
    assert "jaw" in keyed(rigify)
    assert scenes.keys(rigify, own) == before

    walk = gauges.Walk.of(rigify, DEFORM, report.frame_start, report.frame_end)
    planted = np.array([stance(32, side) for side in "LR"])
    assert switches(rigify) == sides
    assert gauges.azimuth(walk.hips[-1] - walk.hips[0]) == pytest.approx(np.degrees(0.5), abs=2)
    assert walk.slide(planted) < 3
    assert np.abs(walk.gaps(terrains.ramp)[:, 1:][planted]).mean() < 1.5


@pytest.mark.parametrize("from_nla", [False, True])
def test_a_warp_keeps_heel_roll_on_legs_with_no_poles(source, rigify, from_nla):
    api.retarget(source, rigify)
    action = api.apply_stack(rigify)
    scenes.drop_curves(rigify, lambda path: "pole_vector" in path)
    for side in "LR":
        rigify.pose.bones[f"thigh_parent.{side}"]["pole_vector"] = False
        heel = rigify.pose.bones[f"foot_heel_ik.{side}"]
        heel.rotation_euler.x = 0.4
        heel.keyframe_insert("rotation_euler", frame=1)
    if from_nla:
        rigify.animation_data.nla_tracks.new().strips.new("Walk", 1, action)
        actions.assign(rigify, None)
    assert strays(api.warp(rigify, speed_scale=1.2, ground=gauges.ground("stairs"))) == []
    assert_only_controls_are_keyed(rigify)
    scenes.go_to(9)
    assert heel.rotation_euler.x == pytest.approx(0.4, abs=1e-3)


@pytest.mark.parametrize(("mode", "sides"), [("FK", [1] * 4), ("AUTO", [0] * 4)])
def test_another_rigs_pose_goes_on_the_controls_and_back(rigify, target, mode, sides):
    plain, pose = gesture("Body/Kick")
    select(rigify)
    report = api.apply_pose(rigify, pose, controls=mode)
    assert (report.retargeted, report.warnings) == (True, [])
    assert not [name for name in report.bones if name.startswith(("DEF-", "ORG-", "MCH-"))]
    assert switches(rigify) == sides
    assert degrees(limbs(rigify, DEFORM, [1]), limbs(plain, PLAIN, [1])).max() < 8

    select(target)
    api.apply_pose(target, api.create_pose(rigify, "Again", preview=False))
    assert degrees(limbs(target, PLAIN, [1]), limbs(plain, PLAIN, [1])).max() < 8


def test_a_hand_pose_leaves_the_rest_of_rigify_alone(rigify):
    _, pose = gesture("Hands/Fist")
    rigify.pose.bones["hand_ik.L"].location = -0.1, -0.1, 0.1
    select(rigify)
    bones = [*DEFORM.values(), "DEF-f_index.03.L"]
    before = scenes.joints(rigify, [1], bones)[0]
    assert api.apply_pose(rigify, pose, controls="FK").warnings == []
    moved = vec.norm(scenes.joints(rigify, [1], bones)[0] - before)
    assert moved[:-1].max() < 1e-4
    assert moved[-1] > 0.02
    assert switches(rigify) == [0, 0, 0, 0]


def test_a_snippet_keys_the_controls(source, rigify):
    select(source)
    snippet = api.create_snippet(source, "Step", 1, 9, preview=False)
    select(rigify)
    assert api.insert_snippet(rigify, snippet, frame=1, controls="FK").warnings == []
    assert_only_controls_are_keyed(rigify)
    assert degrees(limbs(rigify, DEFORM, [1, 5, 9]), limbs(source, ACTOR, [1, 5, 9])).mean() < 4


@pytest.mark.parametrize("kind", control_rigs.KINDS)
def test_a_constrained_rig_moves_as_it_would_without_its_constraints(source, target, kind):
    plain, bones = build_character(BRUTE), list(BRUTE.skeleton.names)
    control_rigs.KINDS[kind](target)
    constraints = [len(bone.constraints) for bone in target.pose.bones]

    def assert_alike(job):
        assert job(target).warnings == job(plain).warnings
        ours, theirs = (scenes.evaluated(rig, FRAMES, bones) for rig in (target, plain))
        assert_allclose(ours[..., 3], theirs[..., 3], atol=3e-3)
        assert np.degrees(quat.difference(*map(scenes.rotations, (ours, theirs)))).max() < 1.5

    assert_alike(lambda rig: api.retarget(source, rig, lod=2 * (kind == "copies")))
    for rig in (target, plain):
        api.apply_stack(rig)
    assert_alike(lambda rig: api.warp(rig, speed_scale=1.2, angle=0.4))
    assert [len(bone.constraints) for bone in target.pose.bones] == constraints
    assert not (kind.startswith("copies") and keyed(target) & set(bones))


def test_a_rig_that_does_not_obey_is_reported(source, target):
    control_rigs.add_copies(target)
    limit = target.pose.bones["upper_arm.L"].constraints.new("LIMIT_ROTATION")
    limit.owner_space, limit.use_limit_x, limit.use_limit_z = "LOCAL", True, True
    (warning,) = api.retarget(source, target).warnings
    assert "does not do what was solved: 'upper_arm.L'" in warning
    limit.enabled = False
    assert api.retarget(source, target).warnings == []
    assert "No IK/FK switch" in api.retarget(source, target, controls="IK").warnings[0]


def test_a_map_names_a_control_that_cannot_be_found(source, target, tmp_path):
    api.retarget(source, target)
    expected = scenes.joints(target, FRAMES, ROLES)
    api.remove_stack(target)
    control_rigs.add_drivers(target, "upper_arm.L", "handle")
    assert "'upper_arm.L'" in strays(api.retarget(source, target))[0]

    path = write_map(tmp_path, controls={"upper_arm.L": "handle"})
    assert api.retarget(source, target, bone_map=path).warnings == []
    assert_allclose(scenes.joints(target, FRAMES, ROLES), expected, atol=1e-3)
    api.save_map(target, path)
    assert json.loads(path.read_text())["controls"] == {"upper_arm.L": "handle"}


def test_wrong_controls_in_a_map_change_nothing(source, rigify, tmp_path):
    scenes.go_to(1)
    before = scenes.state()
    for controls, message in [
        ({"DEF-hand.L": "hand_fk.X"}, "hand_fk.X"),
        ({"DEF-hand.L": "ORG-hand.L"}, "must not be keyed"),
        ({"hand_fk.L": "hand_ik.L"}, "no joint of the body"),
        ({"DEF-hand.L": "hand_fk.L", "DEF-hand.R": "hand_fk.L"}, "for two bones"),
        (["hand_fk.L"], "a control for each bone"),
    ]:
        path = write_map(tmp_path, controls=controls)
        with pytest.raises(api.PosewrightError, match=message):
            api.retarget(source, rigify, bone_map=path)
        with pytest.raises(api.PosewrightError, match=message):
            api.load_map(rigify, path)
    assert (scenes.state(), rigify.posewright.control_map or "{}") == (before, "{}")


def test_a_library_override_is_retargeted_warped_saved_and_reopened(source, rigify_file, tmp_path):
    linked, name = load(rigify_file, link=True), source.name
    with pytest.raises(api.PosewrightError, match="Library Override"):
        api.retarget(source, linked.objects["rig"])
    rig = override(linked).objects["rig"]
    assert api.retarget(source, rig, controls="FK").warnings == []
    assert api.warp(rig, angle=0.5).warnings == []
    expected, chains = scenes.joints(rig, FRAMES, DEFORM.values()), rig.posewright.chains.keys()

    reopen(tmp_path)
    rig = bpy.data.objects["rig", None]
    assert (rig.posewright.source.name, rig.posewright.chains.keys()) == (name, chains)
    assert_allclose(scenes.joints(rig, FRAMES, DEFORM.values()), expected, atol=1e-5)
    api.update_stack(rig)
    assert_allclose(scenes.joints(rig, FRAMES, DEFORM.values()), expected, atol=1e-4)
    api.remove_stack(rig)
    assert (actions.assigned(rig)[0], switches(rig)) == (None, [0, 0, 0, 0])


def test_an_override_edits_the_chains_that_its_library_has(source, target, tmp_path):
    api.retarget(source, target)
    api.apply_stack(target)
    target.posewright.source, chains = None, target.posewright.chains.keys()
    character = bpy.data.collections.new("Character")
    character.objects.link(target)
    bpy.data.libraries.write(str(tmp_path / "library.blend"), {character})
    file_import.clear_session()

    rig = override(load(tmp_path / "library.blend", link=True)).objects["Brute"]
    api.retarget(scenes.actor(SHORT_WALK), rig)
    rig.posewright.chains["head"].weight = 0.5
    for _ in range(2):  # the second time, nothing has read the stack since it was loaded
        reopen(tmp_path)
    stack = bpy.data.objects["Brute", None].posewright
    assert (stack.chains.keys(), stack.chains["head"].weight) == (chains, 0.5)
    api.update_stack(stack.id_data)


@pytest.mark.parametrize(("controls", "lod"), [("IK", 0), ("FK", 2)])
def test_a_linked_rig_follows_as_it_bakes(source, rigify_file, tmp_path, controls, lod):
    rig = override(load(rigify_file, link=True)).objects["rig"]
    api.retarget(source, rig, controls=controls, foot_ik=False, lod=lod)
    expected = scenes.joints(rig, FRAMES, DEFORM.values())
    api.remove_stack(rig)
    api.follow(source, rig, lod, controls=controls)
    assert_allclose(scenes.joints(rig, FRAMES, DEFORM.values()), expected, atol=1e-4)
    reopen(tmp_path)
    (rig,) = (obj for obj in bpy.data.objects if obj.name == "rig" and not obj.library)
    assert_allclose(scenes.joints(rig, FRAMES, DEFORM.values()), expected, atol=1e-4)


def test_rigify_leads_a_follower(source, rigify, target):
    api.retarget(source, rigify)
    api.retarget(rigify, target, foot_ik=False)
    expected = scenes.joints(target, FRAMES)
    api.follow(rigify, target, 0)
    assert_allclose(scenes.joints(target, FRAMES), expected, atol=1e-4)
