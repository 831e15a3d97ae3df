"""Snippets keep the animator's keys. Blender's own curves are the oracle."""

import json
from itertools import product

import bpy
import numpy as np
import pytest
import scenes
from numpy.testing import assert_allclose
from posing import scramble, select

from posewright import api
from posewright.bridge.anim import actions, nla, pose_state
from posewright.core.rig import names
from posewright.services.demo.character import build_character
from posewright.services.poses import manage, storage
from support import LANKY

BONES = ["hips", "neck", "upper_arm.L", "forearm.L", "thigh.R", "head"]
TIMES = (1, 8, 15.5, 22, 31)
HEAD_X = 'pose.bones["head"].location', 0
STYLE = "interpolation easing type handle_left_type handle_right_type back amplitude period".split()  # noqa: SIM905


def block(rig, times=TIMES, seed=0, how="BEZIER"):
    """Key a random pose of a few bones on each frame."""
    for number, frame in enumerate(times):
        scramble(rig, seed + number, names=BONES)
        for bone in map(rig.pose.bones.get, BONES):
            turn = "rotation_euler" if len(bone.rotation_mode) == 3 else "rotation_quaternion"
            for channel in ("location", turn, "scale"):
                bone.keyframe_insert(channel, frame=frame, group=bone.name)
    for key in (key for curve in curves(rig).values() for key in curve.keyframe_points):
        key.interpolation = how


def polish(rig):
    """Give the keys every kind of handle, interpolation and type."""
    rng = np.random.default_rng(1)
    for curve in list(curves(rig).values())[::2]:
        for key in curve.keyframe_points:
            key.interpolation = rng.choice(["BEZIER"] * 4 + ["CONSTANT", "LINEAR", "ELASTIC"])
            key.easing, key.type = (
                rng.choice(["AUTO", "EASE_IN"]),
                rng.choice(["EXTREME", "JITTER"]),
            )
            kind = rng.choice(["FREE", "ALIGNED", "VECTOR", "AUTO", "AUTO_CLAMPED"])
            key.handle_left_type = key.handle_right_type = kind
            key.amplitude, key.period = 0.05, 3
            if kind == "FREE":
                key.handle_right = np.add(key.co, (rng.uniform(1, 9), rng.normal(scale=0.05)))
        curve.update()


def curves(owner, action=None):
    found = actions.curves(action or owner.animation_data.action, owner)
    return {(curve.data_path, curve.array_index): curve for curve in found}


def keys(owner, shift=0, action=None):
    """Every key's places and its settings, by channel."""

    def row(key):
        points = np.array([key.handle_left, key.co, key.handle_right]) - [shift, 0]
        return points, [getattr(key, name) for name in STYLE]

    return {at: [*map(row, c.keyframe_points)] for at, c in curves(owner, action).items()}


def assert_same_keys(found, expected):
    assert found.keys() == expected.keys()
    for at, rows in expected.items():
        assert [row[1] for row in found[at]] == [row[1] for row in rows], at
        assert_allclose([r[0] for r in found[at]], [r[0] for r in rows], atol=3e-5, err_msg=at)


def played(owner, first, last, step=0.25, channels=None):
    own, frames = curves(owner), np.arange(first, last + step / 2, step)
    return np.array([[own[at].evaluate(f) for f in frames] for at in channels or sorted(own)])


def times(owner, at=HEAD_X):
    return [key.co.x for key in curves(owner)[at].keyframe_points]


def clear(rig):
    actions.assign(rig, None)
    pose_state.clear_pose(rig)


def snip(rig, start=1, end=31, **options):
    return api.create_snippet(rig, "Move", start, end, preview=False, **options)


@pytest.fixture
def rig(target):
    select(target)
    target.pose.bones["forearm.L"].rotation_mode = "YXZ"
    target.pose.bones["forearm.R"].rotation_mode = "YXZ"
    block(target)
    return target


@pytest.mark.parametrize(("frame", "in_library"), [(1, False), (101, False), (-40, True)])
def test_a_snippet_gives_back_the_same_keys_and_handles(rig, tmp_path, frame, in_library):
    polish(rig)
    toe = rig.pose.bones["toe.L"]
    toe.lock_location = toe.lock_rotation = (True,) * 3
    for channel, time in product(("location", "rotation_quaternion"), (1, 9)):
        toe.keyframe_insert(channel, frame=time)
    expected, motion = keys(rig), played(rig, 1, 31)
    snippet = snip(rig, library=tmp_path if in_library else None)
    if in_library:
        snippet = api.rename_pose(snippet, "Renamed")
    clear(rig)
    report = api.insert_snippet(rig, snippet, frame=frame)
    assert (report.sampled, report.warnings) == ([], [])
    assert_same_keys(keys(rig, frame - 1), expected)
    assert_allclose(played(rig, frame, frame + 30), motion, atol=3e-5)


@pytest.mark.parametrize(("start", "end"), [(4, 27), (8, 22), (10, 13), (-3, 40)])
def test_a_cut_keeps_the_shape_among_other_keys(rig, start, end):
    polish(rig)
    before, motion = keys(rig), played(rig, start, end, 1)
    smooth = [at for at, rows in before.items() if all(r[1][0] != "ELASTIC" for r in rows)]
    between = played(rig, start, end, channels=smooth)
    snippet = snip(rig, start, end)
    assert api.list_poses()[0].frames == end - start + 1
    api.insert_snippet(rig, snippet, frame=start)
    assert_same_keys(keys(rig), before)

    clear(rig)
    block(rig, (90, 99, 102, 150), seed=9)
    api.insert_snippet(rig, snippet, frame=100)
    for curve in curves(rig).values():
        curve.update()  # as any later edit does
    assert_allclose(played(rig, 100, 100 + end - start, 1), motion, atol=5e-5)
    assert_allclose(played(rig, 100, 100 + end - start, channels=smooth), between, atol=5e-5)
    assert max(len(times(rig, at)) for at in smooth) <= 3 + len(TIMES) + 2


def test_unkeyed_channels_get_keys_only_where_they_need_them(rig):
    bones, count = rig.pose.bones, len(curves(rig))
    bones["hand.L"].location.y = 0.25
    snippet = snip(rig)
    assert sum(map(len, keys(rig, action=snippet).values())) < count * 5 + 10 * len(bones)
    clear(rig)
    for frame, x in ((90, 1.0), (110, 2.0), (150, 3.0)):
        bones["foot.L"].location.x = x
        bones["foot.L"].keyframe_insert("location", index=0, frame=frame)
    api.insert_snippet(rig, snippet, frame=100)
    foot, hand = ('pose.bones["foot.L"].location', 0), ('pose.bones["hand.L"].location', 1)
    assert len(curves(rig)) == count + 2
    assert (times(rig, foot), times(rig, hand)) == ([90, 100, 130, 150], [100])
    assert_allclose(played(rig, 100, 130, channels=[foot, hand]).T - [0, 0.25], 0, atol=1e-6)


def test_shape_keys_and_properties_keep_their_keys(rig, tmp_path):
    mesh, head = rig.children[0], rig.pose.bones["head"]
    _, left, _ = (mesh.shape_key_add(name=name) for name in ("Basis", "blink.L", "blink.R"))
    mesh.data.shape_keys.key_blocks["blink.R"].value = 0.0
    for frame, value in ((1, 0.0), (4, 1.0), (9, 0.9), (31, 0.0)):
        left.value, head["ik"], head["space"], rig["glow"] = value, value, round(3 * value), value
        left.keyframe_insert("value", frame=frame)
        for owner, name in ((head, "ik"), (head, "space"), (rig, "glow")):
            owner.keyframe_insert(f'["{name}"]', frame=frame)
    overshooting = curves(rig)['pose.bones["head"]["ik"]', 0]
    overshooting.keyframe_points[1].handle_right_type = "AUTO"
    overshooting.update()
    shapes = mesh.data.shape_keys
    expected, spaces = (keys(rig), keys(shapes)), played(rig, 1, 31, 1)
    snippet = snip(rig, shape_keys=True, library=tmp_path)
    clear(rig)
    shapes.animation_data_clear()
    api.insert_snippet(rig, snippet, frame=51)
    assert_same_keys(keys(rig, 50), expected[0])
    assert_same_keys(keys(shapes, 50), expected[1])
    assert_allclose(played(rig, 51, 81, 1), spaces, atol=3e-5)
    api.insert_snippet(rig, snippet, flip=True, frame=101)
    assert times(shapes, ('key_blocks["blink.R"].value', 0)) == [101, 104, 109, 131]


def test_cycles_are_unrolled_and_other_modifiers_sampled(rig):
    own = curves(rig)
    cycle = own[HEAD_X].modifiers.new("CYCLES")
    cycle.mode_before = cycle.mode_after = "REPEAT_OFFSET"
    own[HEAD_X].update()
    own[HEAD_X[0], 1].modifiers.new("NOISE")
    motion, between = played(rig, 20, 70, 1), played(rig, 20, 70, channels=[HEAD_X])
    snippet = snip(rig, 20, 70)
    assert "Modifiers on curves of 'head'" in api.insert_snippet(rig, snippet, frame=3).warnings[0]
    clear(rig)
    api.insert_snippet(rig, snippet, frame=20)
    assert_allclose(played(rig, 20, 70, 1), motion, atol=5e-5)
    assert_allclose(played(rig, 20, 70, channels=[HEAD_X]), between, atol=5e-5)
    assert times(rig) == [20, 22, 31, 38, 45.5, 52, 61, 68, 70]


def test_keys_are_read_from_a_strip_and_put_in_a_tweaked_one(rig):
    expected = keys(rig)
    track = nla.push_down(rig)
    strip, data = track.strips[0], rig.animation_data
    strip.frame_start_ui += 10
    snippet = snip(rig, 11, 41)
    with pytest.raises(api.PosewrightError, match="Push would leave behind"):
        api.insert_snippet(rig, snippet, mode="PUSH")
    for curve in curves(rig, strip.action).values():
        curve.keyframe_points[2].co.y += 0.1
    data.nla_tracks.active, strip.select = track, True
    data.use_tweak_mode = True
    assert api.insert_snippet(rig, snippet, frame=11).sampled == []
    assert_same_keys(keys(rig), expected)


def test_a_flip_keeps_the_keys(rig):
    polish(rig)
    expected, order = keys(rig), [rig.pose.bones.find(names.opposite(n)) for n in BONES]
    joints, snippet = scenes.joints(rig, range(1, 32), BONES), snip(rig)
    clear(rig)
    assert api.insert_snippet(rig, snippet, flip=True, frame=1).sampled == []
    assert_allclose(scenes.joints(rig, range(1, 32))[:, order] * [-1, 1, 1], joints, atol=1e-4)
    flipped = snip(rig)
    clear(rig)
    api.insert_snippet(rig, flipped, flip=True, frame=1)
    assert_same_keys(keys(rig), expected)


@pytest.mark.long
@pytest.mark.parametrize("how", ["BEZIER", "CONSTANT"])
@pytest.mark.parametrize("way", ["blend", "add", "mode", "roll"])
def test_changed_values_keep_the_key_times_or_say_that_they_were_sampled(rig, way, how):
    clear(rig)
    block(rig, whole := (1, 8, 15, 22, 31), how=how)
    if way == "roll":
        scenes.edit_bones(rig, lambda bone: setattr(bone, "roll", bone.roll + ("R" in bone.name)))
    poses = api.create_poses(rig, "Frame", range(1, 32, 3), preview=False, bones=BONES)
    snippet = snip(rig, bones=BONES)
    clear(rig)
    for bone in rig.pose.bones if way == "mode" else ():
        bone.rotation_mode = "ZXY"
    options = {
        "factor": 0.6 if way == "blend" else 1,
        "additive": way == "add",
        "flip": way == "roll",
    }
    expected = []
    for pose in poses:
        scramble(rig, 50)
        api.apply_pose(rig, pose, **options)
        expected.append([np.array(bone.matrix_basis) for bone in rig.pose.bones])
    scramble(rig, 50)
    report = api.insert_snippet(rig, snippet, frame=1, **options)
    for frame, matrices in zip(range(1, 32, 3), expected, strict=True):
        scenes.go_to(frame)
        assert_allclose([bone.matrix_basis for bone in rig.pose.bones], matrices, atol=0.01)
    dense = {c.group.name for at, c in curves(rig).items() if tuple(times(rig, at)) != whole}
    assert sorted(dense) == report.sampled
    assert bool(report.notes) == bool(dense)
    if how == "CONSTANT" or way in ("add", "roll"):  # only Euler angles then leave their curves
        assert dense <= ({"forearm.L", "forearm.R"} if how == "BEZIER" else set())


def test_a_retargeted_blocking_stays_stepped(rig):
    clear(rig)
    block(rig, (1, 8, 15), how="CONSTANT")
    snippet, other = snip(rig, 1, 15, bones=["upper_arm.L", "forearm.L"]), build_character(LANKY)
    select(other)
    report = api.insert_snippet(other, snippet, frame=1, retarget=True)
    assert (report.retargeted, report.sampled) == (True, [])
    assert {time for at in curves(other) for time in times(other, at)} == {1, 8, 15}


def test_merge_keeps_the_existing_keys(rig):
    snippet, own = snip(rig), keys(rig)[HEAD_X]
    clear(rig)
    block(rig, (90, 104, 108, 150), seed=9)
    rig.pose.bones["foot.L"].keyframe_insert("location", frame=110)
    had = keys(rig)
    bpy.context.view_layer.objects.active = rig
    scenes.go_to(101)
    bpy.ops.posewright.snippet_insert(pose=snippet.name, mode="MERGE")
    assert times(rig) == [90, 101, 104, 108, 115.5, 122, 131, 150]
    values = [row[0][1, 1] for row in keys(rig)[HEAD_X]]
    assert values[2:4] == [had[HEAD_X][1][0][1, 1], own[1][0][1, 1]]
    assert times(rig, ('pose.bones["foot.L"].location', 0)) == [110]
    with pytest.raises(api.PosewrightError, match="'mode' is 'INSERT'"):
        api.insert_snippet(rig, snippet, mode="INSERT")


@pytest.mark.parametrize("frame", [8, 12])
def test_push_moves_the_whole_character_on(rig, frame):
    polish(rig)
    snippet, mesh = snip(rig, 1, 8, bones=["head"]), rig.children[0]
    smile = mesh.shape_key_add(name="Basis") and mesh.shape_key_add(name="Smile")
    for time, value in ((1, 0.0), (20, 1.0)):
        smile.value = rig.location.x = value
        smile.keyframe_insert("value", frame=time)
        rig.keyframe_insert("location", index=0, frame=time)
    body, shapes = [at for at in curves(rig) if "head" not in at[0]], mesh.data.shape_keys

    def motion(first, last):
        return np.vstack([played(rig, first, last, 1, body), played(shapes, first, last, 1)])

    before, after, head = motion(1, frame), motion(frame, 31), played(rig, 1, 8, channels=[HEAD_X])
    assert api.insert_snippet(rig, snippet, frame=frame, mode="PUSH").warnings == []
    assert_allclose(motion(1, frame), before, atol=5e-5)
    assert_allclose(motion(frame, frame + 8) - after[:, :1], 0, atol=5e-5)
    assert_allclose(motion(frame + 8, 39), after, atol=5e-5)
    assert_allclose(played(rig, frame, frame + 7, channels=[HEAD_X]), head, atol=5e-5)
    assert times(rig)[-3:] == [23.5, 30, 39]
    curves(rig)["location", 0].lock = True
    assert "not pushed" in api.insert_snippet(rig, snippet, frame=2, mode="PUSH").warnings[0]


def test_any_action_inserts_with_its_keys_and_is_copied_whole(rig, tmp_path):
    polish(rig)
    action, expected = rig.animation_data.action, keys(rig)
    action.asset_mark()
    clear(rig)
    api.insert_snippet(rig, action, frame=11)
    assert_same_keys(keys(rig, 10), expected)

    action["film"], action["notes"] = b"\x00\x01", {"takes": [1, 2], "by": "me"}
    action.asset_data.tags.new("Favourite")
    action.asset_data.description, action.pose_markers.new("Hit").frame = "A wave", 8
    noise = curves(rig, action)[HEAD_X].modifiers.new("NOISE")
    noise.use_restricted_range, noise.frame_end, noise.frame_start = True, 20, 5
    motion = [curves(rig, action)[HEAD_X].evaluate(frame) for frame in range(40)]
    copy = api.rename_pose(manage.copy_pose(action, storage.Destination(tmp_path, "")), "Other")
    api.update_pose(rig, copy, "REMOVE", bones=["neck"])
    assigned = api.assign_pose(rig, copy)
    assert_same_keys(keys(rig), {at: rows for at, rows in expected.items() if "neck" not in at[0]})
    assert [curves(rig)[HEAD_X].evaluate(frame) for frame in range(40)] == motion
    assert (assigned["film"], assigned["notes"].to_dict()) == (
        b"\x00\x01",
        action["notes"].to_dict(),
    )
    data = assigned.asset_data
    assert (data.tags.keys(), data.description) == (["Favourite"], "A wave")
    assert [(marker.name, marker.frame) for marker in assigned.pose_markers] == [("Hit", 8)]


def test_removing_the_moving_bones_keeps_the_length_and_the_first_version(rig):
    snippet = snip(rig)
    api.update_pose(rig, snippet, "REMOVE", bones=BONES)
    assert api.list_poses()[0].frames == 31
    assert json.loads(snippet["posewright_pose"])["version"] == 1


@pytest.mark.parametrize("factor", [0.5, 1.2])
def test_a_part_of_a_spin_is_a_smooth_spin(target, factor):
    bone = target.pose.bones["head"]
    bone.rotation_mode = "XYZ"
    for frame in range(1, 17):
        bone.rotation_euler.z = np.radians(30 * (frame - 1))
        bone.keyframe_insert("rotation_euler", frame=frame)
    snippet = api.create_snippet(target, "Spin", 1, 16, bones=["head"], preview=False)
    target.animation_data_clear()
    bone.rotation_euler.z = 0
    api.insert_snippet(target, snippet, factor, frame=1, bones=["head"])
    for frame in range(1, 17):
        bpy.context.scene.frame_set(frame)
        assert np.degrees(bone.rotation_euler.z) == pytest.approx(
            30 * factor * (frame - 1), abs=0.3
        )


def test_push_moves_the_keys_of_the_armatures_data(target):
    target.data["blink"] = 1.0
    target.data.keyframe_insert('["blink"]', frame=20)
    snippet = api.create_snippet(target, "Hold", 1, 5, bones=["head"], preview=False)
    api.insert_snippet(target, snippet, frame=10, mode="PUSH", bones=["head"])
    assert target.data.animation_data.action.curve_frame_range[0] == 25
