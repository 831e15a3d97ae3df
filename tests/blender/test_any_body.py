"""Partial bodies and two-legged creatures, measured from Blender's evaluated pose and skin."""

import json
from dataclasses import replace

import bpy
import driving
import moving
import numpy as np
import pytest
import scenes
from beasts import FACES
from numpy.testing import assert_allclose

from posewright import api
from posewright.bridge.io import file_import
from posewright.bridge.scene import builders
from posewright.core.anim.clip import Clip
from posewright.core.formats import bvh
from posewright.core.math import quat, vec
from posewright.services.demo.figure import Build, make_figure
from posewright.services.matching import library
from posewright.services.matching.drive import Drive
from posewright.services.stack import shapes
from support import ACTOR_FIGURE, WALK, about, edited, moved, stance

PLAIN = make_figure(Build("Plain"))
FRAMES = range(1, 66, 2)
FINGERS = [f"{f}1.{s}" for f in ("thumb", "index", "middle", "ring", "pinky") for s in "LR"]
BARE = edited(PLAIN.skeleton, remove=FINGERS)
SOURCE_NAMES = dict(zip(ACTOR_FIGURE.bones, ACTOR_FIGURE.skeleton.names, strict=True))
CORNERS = np.array([[x, y, z] for x in (-1, 1) for y in (0, 1) for z in (-1, 1)])


def boxed(skeleton, girth=0.02):
    """A rig with a rigid box of skin along each bone."""
    rig = builders.build_armature(skeleton)
    bones = [bone for bone in rig.data.bones if bone.name != "root"]
    sizes = [(girth, bone.length, girth) for bone in bones]
    points = [
        np.array(bone.matrix_local) @ [*corner, 1]
        for bone, size in zip(bones, sizes, strict=True)
        for corner in CORNERS * size
    ]
    mesh = bpy.data.meshes.new("Boxes")
    faces = [[8 * n + each for each in face] for n in range(len(bones)) for face in FACES]
    mesh.from_pydata([point[:3] for point in points], [], faces)
    body = builders.link(mesh.name, mesh)
    for n, bone in enumerate(bones):
        body.vertex_groups.new(name=bone.name).add(range(8 * n, 8 * n + 8), 1.0, "REPLACE")
    body.parent = rig
    body.modifiers.new("Armature", "ARMATURE").object = rig
    return rig


def reshaped(skeleton, **places):
    """Give bones, on both sides, a new (head, tail)."""
    heads, tails = skeleton.heads.copy(), skeleton.tails.copy()
    for word, (head, tail) in places.items():
        for suffix, sign in (("", 1), (".L", 1), (".R", -1)):
            if word + suffix in skeleton.names:
                bone = skeleton.index(word + suffix)
                heads[bone], tails[bone] = np.multiply([head, tail], [sign, 1, 1])
    return edited(replace(skeleton, heads=heads, tails=tails))


def source_without(*keys):
    skeleton = edited(WALK.skeleton, remove=[SOURCE_NAMES[key] for key in keys])
    kept = [WALK.skeleton.index(name) for name in skeleton.names]
    rig = builders.build_armature(skeleton)
    clip = Clip(skeleton, WALK.rotations[:, kept], WALK.positions[:, kept], WALK.fps)
    builders.key_clip(rig, clip, "Walk")
    return rig


def line(rig, first, last):
    start, end = scenes.joints(rig, FRAMES, [first, last]).swapaxes(0, 1)
    return end - start


def degrees_off(source, rig, first, last):
    wanted = line(source, SOURCE_NAMES[first], SOURCE_NAMES[last])
    return np.degrees(vec.angle(wanted, line(rig, first, last))).max()


def is_at_rest(rig, bone):
    posed = scenes.evaluated(rig, FRAMES, [bone])[:, 0]
    return np.allclose(posed, np.array(rig.data.bones[bone].matrix_local), atol=2e-3)


def lowest_skin(rig):
    return np.array([scenes.skin(rig, frame)[:, 2].min() for frame in FRAMES])


def assert_planted(rig, bone="toe.L"):
    path = scenes.joints(rig, range(1, 66), [bone])[:, 0]
    assert (vec.norm(np.diff(path, axis=0))[stance(64, "L")] * 30).mean() < 0.02
    assert np.ptp(path[:, 1]) > 1
    assert np.abs(lowest_skin(rig)).max() < 0.015


def blocks():
    """One bone to a limb, with the legs and the torso on a root."""
    gone = ["forearm.L", "forearm.R", "shin.L", "shin.R", "spine2"]
    skeleton = edited(
        BARE, parents={"clavicle.L": "spine1", "clavicle.R": "spine1", "neck": "spine1"}
    )
    skeleton = edited(
        skeleton, parents={f"upper_arm.{s}": "spine1" for s in "LR"} | {"head": "spine1"}
    )
    skeleton = edited(skeleton, remove=[*gone, "clavicle.L", "clavicle.R", "neck"])
    skeleton = reshaped(
        skeleton,
        hips=([0, 0, 0], [0, 0, 0.1]),
        spine1=([0, 0, 0.6], [0, 0, 1.2]),
        head=([0, 0, 1.2], [0, 0, 1.5]),
        upper_arm=([0.3, 0, 1.15], [0.8, 0, 1.15]),
        thigh=([0.12, 0, 0.6], [0.12, 0, 0]),
    )
    names = {"hips": "root", "spine1": "torso"}
    return edited(
        skeleton, rename=lambda n: names.get(n, n.replace("upper_", "").replace("thigh", "leg"))
    )


def hocked():
    return reshaped(
        BARE,
        thigh=([0.09, 0, 0.94], [0.09, -0.22, 0.66]),
        shin=([0.09, -0.22, 0.66], [0.09, 0.1, 0.36]),
        foot=([0.09, 0.1, 0.36], [0.09, -0.02, 0.02]),
        toe=([0.09, -0.02, 0.02], [0.09, -0.17, 0.02]),
    )


def raptor():
    """Its spine is nearly level, with the arms still out to the sides and a long tail."""
    pivot, above = PLAIN.at("hips"), [BARE.index("spine1"), *BARE.below(BARE.index("spine1"))]
    heads, tails = BARE.heads.copy(), BARE.tails.copy()
    for points in (heads, tails):
        points[above] = pivot + quat.rotate(about(vec.LEFT, 75), points[above] - pivot)
    step = np.array([0, 0.45, -0.02])
    tail = [
        (f"tail{n}", f"tail{n - 1}" if n else "hips", pivot + (n + 0.3) * step) for n in range(4)
    ]
    return edited(replace(BARE, heads=heads, tails=tails), add=tail)


def test_a_pelvis_beside_the_spine_turns_the_hips():
    rows = [("pelvis", "hips", PLAIN.at("hips") + 0.05 * vec.UP)]
    skeleton = edited(BARE, rows, parents={"thigh.L": "pelvis", "thigh.R": "pelvis"})
    turn = 35 * np.sin(np.linspace(0, 2 * np.pi, 65))
    still = replace(Clip.at_rest(skeleton).take(np.zeros(65, int)), fps=30)
    source, rig = builders.build_armature(skeleton), boxed(BARE)
    builders.key_clip(
        source, still.reposed({skeleton.index("pelvis"): about(vec.UP, turn)}), "Twist"
    )
    api.retarget(source, rig)
    hips, shoulders = (line(rig, f"{bone}.R", f"{bone}.L") for bone in ("thigh", "upper_arm"))
    assert_allclose(np.degrees(np.arctan2(hips[:, 1], hips[:, 0])), turn[::2], atol=1)
    assert np.degrees(vec.angle(shoulders, vec.LEFT)).max() < 1


@pytest.mark.parametrize("mapped", [False, True], ids=["found", "with a map"])
def test_an_upper_body_moves_a_character_that_stays_standing(mapped, tmp_path):
    source, rig = source_without("thigh.L", "thigh.R"), boxed(BARE)
    report = api.retarget(source, rig, body_contact=False)
    if mapped:
        api.save_map(rig, tmp_path / "map.json")
        report = api.retarget(source, rig, bone_map=tmp_path / "map.json", body_contact=False)
    assert degrees_off(source, rig, "upper_arm.L", "forearm.L") < 10
    assert all(is_at_rest(rig, bone) for bone in ("hips", "thigh.L", "foot.R"))
    assert not is_at_rest(rig, "head")
    assert all("It has no legs" in warning for warning in report.warnings)


def test_a_character_with_no_legs_is_carried_along(source):
    rig = boxed(edited(BARE, remove=["thigh.L", "thigh.R"]))
    report = api.retarget(source, rig, body_contact=False)
    assert degrees_off(source, rig, "forearm.R", "hand.R") < 3
    hips = scenes.joints(rig, FRAMES, ["hips"])[:, 0]
    assert np.ptp(hips[:, 1]) > 1
    assert_allclose(hips[:, 2], PLAIN.at("hips")[2], atol=0.08)
    assert (report.slide, report.ground_error, report.contacts) == (None, None, [])


def test_a_source_with_no_arms_leaves_the_arms_at_rest():
    source, rig = source_without("clavicle.L", "clavicle.R"), boxed(BARE)
    api.retarget(source, rig)
    assert_planted(rig)
    scenes.go_to(20)
    for bone in ("clavicle.L", "upper_arm.L", "forearm.R"):
        assert rig.pose.bones[bone].matrix_basis.to_quaternion().angle < 1e-3


def test_limbs_of_one_bone_point_at_the_wrist_and_the_ankle(source):
    rig = boxed(blocks(), girth=0.08)
    assert api.retarget(source, rig, body_contact=False).warnings == []
    for bone, ends in (("arm.L", ("upper_arm.L", "hand.L")), ("leg.R", ("thigh.R", "foot.R"))):
        pointing = scenes.evaluated(rig, FRAMES, [bone])[:, 0, :3, 1]
        wanted = line(source, *map(SOURCE_NAMES.get, ends))
        assert np.degrees(vec.angle(pointing, wanted)).mean() < 3
    assert np.abs(lowest_skin(rig)).max() < 0.01


def test_a_spine_that_is_its_own_root_moves_as_any_other(source):
    whole, split = boxed(BARE), boxed(edited(BARE, parents={"spine1": None}))
    for rig in (whole, split):
        assert api.retarget(source, rig).warnings == []
    bones = BARE.names
    assert_allclose(*(scenes.joints(rig, FRAMES, bones) for rig in (split, whole)), atol=1e-4)


def test_names_outweigh_two_millimetres_of_foot(source):
    skeleton = reshaped(
        edited(BARE, remove=["toe.L", "toe.R"]),
        thigh=([0.1, 0, 0.9], [0.1, 0, 0.46]),
        shin=([0.1, 0, 0.46], [0.1, 0, 0.03]),
        foot=([0.1, 0, 0.03], [0.1, 0.004, 0.02]),
    )
    rig = boxed(skeleton)
    assert api.retarget(source, rig).warnings == []
    assert degrees_off(source, rig, "upper_arm.L", "forearm.L") < 15
    assert line(rig, "thigh.R", "thigh.L")[:, 0].min() > 0.19


def test_a_level_spine_stays_level_with_its_tail_off_the_floor(source):
    rig = boxed(raptor())
    report = api.retarget(source, rig)
    assert (report.warnings, report.target_rest_pose) == ([], "stooped T-pose")
    assert_allclose(np.degrees(vec.angle(line(rig, "spine1", "neck"), vec.UP)), 75, atol=10)
    assert scenes.joints(rig, FRAMES, ["tail3"])[..., 2].min() > 0.6
    assert_planted(rig)


def knee_and_hock(rig):
    thigh, shin, foot = (
        line(rig, f"{a}.L", f"{b}.L")
        for a, b in (("thigh", "shin"), ("shin", "foot"), ("foot", "toe"))
    )
    return np.degrees([vec.angle(thigh, shin), vec.angle(shin, foot)])


def test_digitigrade_legs_bend_about_their_rest(source):
    rig = boxed(hocked())
    at_rest = knee_and_hock(rig)
    assert api.retarget(source, rig).warnings == []
    change = knee_and_hock(rig) - at_rest
    assert np.abs(change.mean(axis=1)).max() < 20
    assert np.ptp(change, axis=1).min() > 15
    assert_planted(rig)


def test_a_human_does_not_crouch_under_a_digitigrade_walk(source):
    creature, direct, relayed = boxed(hocked()), boxed(BARE), boxed(BARE)
    for leader, rig in ((source, creature), (source, direct), (creature, relayed)):
        api.retarget(leader, rig)
    assert abs((knee_and_hock(relayed) - knee_and_hock(direct))[0].mean()) < 8


ODD = {
    "blocks": blocks,
    "no legs": lambda: edited(BARE, remove=["thigh.L", "thigh.R"]),
    "one arm": lambda: edited(BARE, remove=["clavicle.L"]),
    "arms alone": lambda: edited(
        edited(BARE, parents={"clavicle.L": None, "clavicle.R": None}), remove=["hips"]
    ),
    "hocked": hocked,
}


@pytest.mark.parametrize("kind", ODD)
def test_follow_gives_what_a_bake_does(source, kind):
    live, baked = boxed(ODD[kind]()), boxed(ODD[kind]())
    api.retarget(source, baked, foot_ik=False, body_contact=False)
    api.follow(source, live, body_contact=False)
    assert_allclose(scenes.evaluated(live, FRAMES), scenes.evaluated(baked, FRAMES), atol=2e-3)


def test_a_partial_source_can_be_followed():
    source, live, baked = source_without("thigh.L", "thigh.R"), boxed(BARE), boxed(BARE)
    api.retarget(source, baked, foot_ik=False, body_contact=False)
    api.follow(source, live, body_contact=False)
    assert_allclose(scenes.joints(live, FRAMES), scenes.joints(baked, FRAMES), atol=2e-3)


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "rest"),
    [("trex", "stooped T-pose"), ("eagle", "stooped T-pose"), ("kenney_mini", "T-pose")],
)
def test_real_creatures_walk_on_the_floor(corpus, tmp_path, name, rest):
    out = tmp_path / "out.blend"
    report = api.retarget_file(corpus / "clips/accad_walk.bvh", corpus / f"wild/{name}.glb", out)
    assert report.target_rest_pose == rest
    assert report.slide < 1
    assert all("It has no arms" in warning for warning in report.warnings)
    file_import.open_file(out)
    rig = next(obj for obj in bpy.data.objects if obj.type == "ARMATURE")
    heights = np.array([scenes.skin(rig, frame)[:, 2] for frame in range(20, 160, 7)])
    assert np.abs(heights.min(axis=1)).max() < 0.02 * heights.max()


def test_what_is_reported_of_a_partial_body_names_only_its_own_bones(source):
    rig = boxed(blocks())
    report, found = api.retarget(source, rig), api.inspect(rig)
    assert found["chains"]["leg.L"] == ["leg.L"]
    named = {*found["roles"].values(), *report.unmapped_target}
    assert named <= {*rig.data.bones.keys()}
    assert {name for name, *_ in shapes.shown_shape(rig, rig.posewright).lines} >= {"arm.L", "head"}


def test_motion_matching_reads_a_partial_body_from_its_cache(tmp_path):
    for name in ("Walk", "Idle"):
        (tmp_path / f"{name}.bvh").write_text(bvh.dumps(moving.GAITS[name]))
    rig, way, found = boxed(blocks()), moving.curve((0, 0), (0, -2)), []
    for place in ((0, 0, 0), (3, -7, 0)):
        library.forget_libraries()
        rig.location = place
        api.move(rig, tmp_path, path=way)
        found.append(scenes.joints(rig, FRAMES, ["head", "leg.L"]))
        api.remove_stack(rig)
    assert_allclose(*found, atol=2e-3)


@pytest.mark.parametrize("kind", ["blocks", "no legs"])
def test_a_partial_body_can_be_driven(kind):
    rig = driving.give_library(boxed(ODD[kind]()))
    drive = Drive.start(rig)
    driving.hold(drive, driving.WALK, 1.5)
    bpy.context.view_layer.update()
    assert (rig.matrix_world @ rig.pose.bones["head"].head).y < -0.5
    drive.cancel()


def test_the_wings_of_two_bipeds_are_chains():
    start, step = PLAIN.at("spine3") - 0.15 * vec.FORWARD, np.array([0.3, 0.1, 0.1])
    rows = [
        (
            f"wing{n}.{s}",
            f"wing{n - 1}.{s}" if n else "spine3",
            (start + (n + 0.2) * step) * [x, 1, 1],
        )
        for s, x in (("L", 1), ("R", -1))
        for n in range(3)
    ]
    angel = edited(BARE, rows)
    beat = about(vec.FORWARD, 30 * np.sin(np.linspace(0, 2 * np.pi, 65)))
    still = replace(Clip.at_rest(angel).take(np.zeros(65, int)), fps=30)
    source, rig = builders.build_armature(angel), boxed(angel)
    builders.key_clip(source, still.reposed({angel.index("wing0.L"): beat}), "Beat")
    api.retarget(source, rig)
    wanted, posed = (line(each, "wing0.L", "wing2.L") for each in (source, rig))
    assert np.ptp(wanted[:, 2]) > 0.3
    assert_allclose(posed, wanted, atol=0.01)


def turned_walk(degrees):
    return scenes.actor(WALK.rotated(about(vec.UP, degrees)))


def test_a_map_with_no_hips_does_not_wring_the_spine(tmp_path):
    source, rig, path = turned_walk(135), boxed(BARE), tmp_path / "map.json"
    api.retarget(source, rig)
    api.save_map(rig, path)
    data = json.loads(path.read_text())
    data["chains"] = [c for c in data["chains"] if not c["name"].startswith(("hips", "leg", "toe"))]
    path.write_text(json.dumps(data))
    report = api.retarget(source, rig, bone_map=path)
    shoulders = line(rig, "upper_arm.R", "upper_arm.L")
    assert np.degrees(vec.angle(shoulders, vec.LEFT)).max() < 20
    assert np.ptp(line(rig, "upper_arm.L", "hand.L")[:, 1]) > 0.2
    assert is_at_rest(rig, "foot.L")
    assert report.warnings == []


def test_an_upper_body_stands_a_tipped_character_up():
    source = source_without("thigh.L", "thigh.R")
    tipped, upright = boxed(moved(BARE, about(vec.LEFT, -40))), boxed(BARE)
    for rig in (tipped, upright):
        assert len(api.retarget(source, rig).warnings) == 1
    assert_allclose(*(scenes.joints(rig, FRAMES) for rig in (tipped, upright)), atol=0.03)


@pytest.mark.parametrize(("cut", "stump"), [("shin.L", "thigh.L"), ("forearm.L", "upper_arm.L")])
def test_a_limb_that_ends_at_its_middle_joint_moves_as_the_whole_one_would(source, cut, stump):
    whole, short = boxed(BARE), boxed(edited(BARE, remove=[cut]))
    for rig in (whole, short):
        api.retarget(source, rig, body_contact=False)
    posed = [scenes.evaluated(rig, FRAMES, [stump, "hips", "shin.R"]) for rig in (short, whole)]
    assert_allclose(posed[0][..., :3, 3], posed[1][..., :3, 3], atol=0.02)
    assert np.degrees(vec.angle(*(each[..., :3, 1] for each in posed))).mean() < 3


def test_a_vrm_animation_of_a_blocky_character_is_refused_for_its_hands(source, tmp_path):
    rig = boxed(blocks())
    api.retarget(source, rig)
    with pytest.raises(api.PosewrightError, match=r"no 'leftHand', 'rightHand'. Write a .glb"):
        api.export(rig, tmp_path / "walk.vrma")


def test_scale_and_shape_keys_are_refused_where_they_would_do_nothing(source, target):
    for call in (
        lambda: api.sequence(target, [api.SequenceClip(source)], bone_scale="ALL"),
        lambda: api.move(target, source, path=moving.curve((0, 0), (0, -2)), bone_scale="ALL"),
        lambda: api.follow(source, target, bone_scale="ALL"),
    ):
        with pytest.raises(api.PosewrightError, match="'bone_scale'"):
            call()
