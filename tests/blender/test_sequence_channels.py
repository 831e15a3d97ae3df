"""The keys that an own action has beside the body's, against what Blender evaluates."""

from dataclasses import replace

import bpy
import numpy as np
import pytest
import scenes

from posewright import api
from posewright.api import SequenceClip
from posewright.bridge.anim import actions
from posewright.bridge.scene import builders
from posewright.core.math import vec
from posewright.services.demo.character import build_character
from posewright.services.demo.walk import make_walk
from posewright.services.stack.source_clip import RECORDED_FPS
from support import ACTOR_FIGURE, BRUTE, IN_PLACE, OPEN_WALK, edited

HEAD = ACTOR_FIGURE.at("head")
EXTRAS = [
    ("Jaw", "Head", HEAD + 0.05 * vec.FORWARD),
    ("Ear.L", "Head", HEAD + 0.07 * vec.LEFT),
    ("Ear.R", "Head", HEAD - 0.07 * vec.LEFT),
]
SMOOTH = ['["glow"]', '["tint"]', 'pose.bones["Head"].scale', 'pose.bones["Jaw"]["open"]']
SMOOTH += ['pose.bones["Jaw"].location', 'pose.bones["Jaw"].rotation_euler']
HELD = ['["costume"]', '["mask"]']


def key(rig, path, values, interpolation="BEZIER"):
    """Key a property of the rig or of a bone, given its value on some frames."""
    above, _, name = path.rpartition('["' if path.endswith("]") else ".")
    owner = rig.path_resolve(above) if above else rig
    for frame, value in values.items():
        if path.endswith("]"):
            owner[name[:-2]] = value
        else:
            setattr(owner, name, value)
        rig.keyframe_insert(path, frame=frame)
    for curve in (each for each in scenes.curves(rig) if each.data_path == path):
        for point in curve.keyframe_points:
            point.interpolation = interpolation


def shown(rig, paths, frames):
    """The values that Blender gives these properties: (frames, components)."""
    rows = []
    for frame in frames:
        scenes.go_to(frame)
        rows.append(np.hstack([np.array(rig.path_resolve(path), float) for path in paths]))
    return np.array(rows)


def played(rig, action, paths, frames):
    """What an action gives them by itself."""
    playing = actions.assigned(rig)
    actions.assign(rig, action)
    values = shown(rig, paths, frames)
    actions.assign(rig, *playing)
    return values


@pytest.fixture
def rig():
    return builders.build_armature(edited(ACTOR_FIGURE.skeleton, add=EXTRAS))


def acted(rig, motion):
    action = builders.key_clip(rig, motion, "Acted")
    last = len(motion)
    scenes.drop_curves(rig, lambda path: any(f'"{each[0]}"' in path for each in EXTRAS))
    scenes.drop_curves(rig, lambda path: path.endswith("scale"))
    rig.pose.bones["Jaw"].rotation_mode = "XYZ"
    key(rig, SMOOTH[0], {1: 0.2, 12: 1.0, last: 0.8})
    key(rig, SMOOTH[1], {1: [0.0, 0.5], last: [1.0, 0.2]})
    key(rig, SMOOTH[2], {1: (1, 1, 1), last: (1.3, 1.1, 1.2)})
    key(rig, SMOOTH[3], {1: 0.1, last: 0.9})
    key(rig, SMOOTH[4], {1: (0, 0, 0), last: (0, 0.02, 0.01)})
    key(rig, SMOOTH[5], {1: (0, 0, 0), 15: (0.5, 0.1, 0), last: (0.4, 0, 0.2)})
    key(rig, HELD[0], {1: 1, 10: 4, 20: 2}, "CONSTANT")
    key(rig, HELD[1], {1: 0.25, 14: 0.75}, "CONSTANT")
    return action


@pytest.mark.parametrize(("speed", "fps"), [(1, 30), (0.5, 30), (1.5, 24)])
def test_every_channel_plays_in_step_with_its_clip(rig, speed, fps):
    own = acted(rig, OPEN_WALK)
    own[RECORDED_FPS] = fps
    before = scenes.keys(rig)
    report = api.sequence(rig, [SequenceClip(start=5, end=45, speed=speed)], frame_start=11)
    assert report.warnings == [] and scenes.keys(rig, own) == before
    frames, last = np.arange(11, report.frame_end + 1), len(OPEN_WALK) - 1
    rate = last / round(last * 30 / fps)  # resampling keeps both ends
    times = 1 + (round(4 / rate) + (frames - 11) * speed) * rate
    expected = played(rig, own, SMOOTH + HELD, times)
    assert shown(rig, SMOOTH + HELD, frames) == pytest.approx(expected, abs=1e-4)


def test_they_repeat_and_follow_time_and_travel(rig):
    own = acted(rig, IN_PLACE)
    api.sequence(rig, [SequenceClip(repeats=3)])
    times = np.arange(1, 96)
    expected = played(rig, own, SMOOTH + HELD, (times - 1) % 32 + 2)
    assert shown(rig, SMOOTH + HELD, times + 1) == pytest.approx(expected, abs=1e-4)

    api.sequence(rig, [SequenceClip(action=own)])
    report = api.warp(rig, rate=0.4, reverse=True)
    frames = np.arange(2, report.frame_end)
    times = 33 - 0.4 * (frames - 1)
    assert shown(rig, SMOOTH, frames) == pytest.approx(played(rig, own, SMOOTH, times), abs=5e-3)
    assert set(shown(rig, HELD, frames).ravel()) == {1, 4, 2, 0.25, 0.75}

    api.sequence(rig, [SequenceClip(action=own, end=30), SequenceClip(action=own, start=3)])
    frames = range(1, 50)
    plain = shown(rig, SMOOTH, frames)
    api.warp(rig, path=builders.build_path("Way", np.array([[0, 0, 0], [2, -1, 0], [3, -3, 0.0]])))
    assert shown(rig, SMOOTH, frames) == pytest.approx(plain, abs=1e-4)


def test_make_loop_closes_them(rig):
    acted(rig, OPEN_WALK)
    api.sequence(rig, [SequenceClip()])
    report = api.warp(rig, loop=True)
    values = shown(rig, SMOOTH, range(report.frame_start, report.frame_end + 1))
    assert values[-1] == pytest.approx(values[0], abs=1e-4) and np.ptp(values[:, 0]) > 0.01


def test_a_join_blends_to_the_value_from_before_and_remove_puts_that_back(rig):
    own = acted(rig, OPEN_WALK)
    plain = builders.key_clip(rig, OPEN_WALK, "Plain")
    scenes.drop_curves(rig, lambda path: "Jaw" in path or path.endswith("scale"))
    jaw, paths = rig.pose.bones["Jaw"], SMOOTH + HELD
    rig["glow"], rig["costume"], jaw["open"], jaw.rotation_euler = 0.1, 7, 0.3, (0, 0, 0)
    rig["mask"], rig.pose.bones["Head"].scale = 0.0, (1, 1, 1)
    before = shown(rig, paths, [1])[0]
    clips = [SequenceClip(action=own, leave=41), SequenceClip(action=plain, enter=9, blend=0.4)]
    cut = api.sequence(rig, clips).spans[1].start
    for _ in range(2):  # the result's own values must not take the place of those from before
        scenes.go_to(20)
        assert api.update_stack(rig).warnings == []
        assert shown(rig, paths, [cut + 6, cut + 30]) == pytest.approx(np.array([before] * 2))
    early = range(1, cut - 5, 3)
    assert shown(rig, paths, early) == pytest.approx(played(rig, own, paths, early), abs=1e-4)
    across = shown(rig, SMOOTH, range(cut - 6, cut + 7))
    own_steps = np.abs(np.diff(played(rig, own, SMOOTH, range(35, 42)), axis=0)).max(axis=0)
    gaps = np.abs(across[-1] - across[0])
    assert (np.abs(np.diff(across, axis=0)) <= 0.2 * gaps + own_steps).all() and gaps.max() > 0.5
    assert shown(rig, HELD, range(cut - 2, cut + 2)).T.tolist() == [
        [2, 2, 7, 7],
        [0.75, 0.75, 0, 0],
    ]

    scenes.go_to(20)
    rig.data.bones["Jaw"].name = "Mouth"
    api.remove_stack(rig)
    assert shown(rig, [each.replace("Jaw", "Mouth") for each in paths], [1])[0] == pytest.approx(
        before
    )


def test_what_was_playing_has_its_default_wherever_the_playhead_is(rig):
    acted(rig, OPEN_WALK)
    rig.id_properties_ui("glow").update(default=0.5)
    scenes.go_to(20)
    report = api.sequence(rig, [SequenceClip(), SequenceClip(scenes.actor())])
    values = shown(rig, [SMOOTH[0], SMOOTH[2], SMOOTH[5]], [report.frame_end])[0]
    assert values == pytest.approx([0.5, 1, 1, 1, 0, 0, 0], abs=1e-6)


@pytest.mark.parametrize("by", ["clip", "time", "both"])
def test_a_mirror_gives_them_to_the_other_side(rig, by):
    builders.key_clip(rig, IN_PLACE, "Own")
    scenes.drop_curves(rig, lambda path: "Ear" in path or path.endswith("scale"))
    rig["wink.R"], rig.pose.bones["Ear.R"]["fold"] = 0.0, 0
    key(rig, 'pose.bones["Ear.L"].rotation_quaternion', {1: (1, 0, 0, 0), 33: (0.9, 0.3, 0.2, 0.1)})
    key(rig, 'pose.bones["Ear.L"].location', {1: (0, 0, 0), 33: (0.02, 0.03, 0.01)})
    key(rig, 'pose.bones["LeftHand"].scale', {1: (1, 1, 1), 33: (1.5, 1.5, 1.5)})
    key(rig, 'pose.bones["Ear.L"]["fold"]', {1: 0, 9: 3}, "CONSTANT")
    key(rig, '["wink.L"]', {1: 0.0, 33: 1.0})
    frames = range(1, 33, 5)

    def side(letter, word):
        paths = [f'["wink.{letter}"]', f'pose.bones["Ear.{letter}"]["fold"]']
        values = shown(rig, [*paths, f'pose.bones["{word}Hand"].scale'], frames)
        ear = scenes.evaluated(rig, frames, [f"Ear.{letter}"])[:, 0]
        ends = np.stack([ear[:, :3, 3], ear[:, :3, 3] + ear[:, :3, 1]], axis=1)
        outwards = ends * [1 if letter == "L" else -1, 1, 1]
        return np.hstack([values, outwards.reshape(len(frames), -1)])

    api.sequence(rig, [SequenceClip()])
    left, right = side("L", "Left"), side("R", "Right")
    assert np.ptp(left[:, :3], axis=0).min() > 0.4
    api.sequence(rig, [SequenceClip(mirror=by != "time")])
    if by != "clip":
        api.warp(rig, mirror=True)
    expected = (left, right) if by == "both" else (right, left)
    assert side("L", "Left") == pytest.approx(expected[0], abs=0.01)
    assert side("R", "Right") == pytest.approx(expected[1], abs=0.01)


def test_a_hinged_bone_turns_with_its_clip(rig):
    own = builders.key_clip(rig, OPEN_WALK, "Own")
    rig.data.bones["Ear.L"].use_inherit_rotation = False
    rig.data.bones["Ear.R"].use_inherit_rotation = False
    key(rig, 'pose.bones["Ear.L"].location', {1: (0, 0, 0), 30: (0, 0.05, 0)})
    api.sequence(rig, [SequenceClip(action=own, mirror=True)])
    left, right, head = scenes.joints(rig, [1, 30], ["Ear.L", "Ear.R", "Head"]).swapaxes(0, 1)
    assert np.ptp(vec.norm(left - head)) < 1e-3 and np.ptp(vec.norm(right - head)) > 0.01


def test_what_cannot_be_carried_is_named_once():
    rig = build_character(BRUTE)
    own = builders.key_clip(rig, make_walk(BRUTE, cycles=1), "Own")
    scenes.drop_curves(rig, lambda path: path.endswith("scale"))
    key(rig, '["gone"]', {1: 0.0, 9: 1.0})
    del rig["gone"]
    key(rig, 'pose.bones["foot.L"].scale', {1: (1, 1, 1), 9: (1.1, 1.1, 1.1)})
    key(rig, "scale", {9: (1.02, 1.02, 1.02), 1: (1, 1, 1)})
    mesh = rig.children[0]
    smile = [mesh.shape_key_add(name=name) for name in ("Basis", "Smile")][1]
    smile.keyframe_insert("value", frame=1)
    face = mesh.data.shape_keys.animation_data.action
    warnings = api.sequence(rig, [SequenceClip(action=own)] * 2).warnings
    for words in (
        "keys on '[\"gone\"]', 'scale'",
        "scales 'foot.L'",
        f"animation, '{face.name}'",
    ):
        assert [each[:12] for each in warnings if words in each] == ["Clip 1 (Own)"], warnings


def test_a_prop_beside_the_body_keeps_its_keys_and_is_warned_of():
    prop = ("Prop", None, np.array([0.5, 0.0, 1.0]))
    rig = builders.build_armature(edited(ACTOR_FIGURE.skeleton, add=[prop]))
    own, paths = builders.key_clip(rig, OPEN_WALK, "Own"), ['pose.bones["Prop"].location']
    key(rig, paths[0], {1: (0, 0, 0), 30: (0, 0.5, 0)})
    (warning,) = api.sequence(rig, [SequenceClip()]).warnings
    assert "The body does not carry 'Prop'" in warning
    assert shown(rig, paths, [10, 30]) == pytest.approx(played(rig, own, paths, [10, 30]))


@pytest.mark.long
def test_rigify_keeps_its_face_its_scale_and_its_properties(rigify_file):
    with bpy.data.libraries.load(str(rigify_file)) as (_, taken):
        taken.collections = ["Character"]
    bpy.context.scene.collection.children.link(taken.collections[0])
    rig = taken.collections[0].objects["rig"]
    api.retarget(scenes.actor(OPEN_WALK), rig)
    own = api.apply_stack(rig)
    keyed = {
        'pose.bones["jaw"].location': ((0, 0, 0), (0, 0.01, 0.02)),
        'pose.bones["hand_fk.L"].scale': ((1, 1, 1), (1.3, 1.3, 1.3)),
        'pose.bones["forearm_tweak.L.001"].location': ((0, 0, 0), (0.03, 0, 0.02)),
        '["glow"]': (0.0, 1.0),
        'pose.bones["f_index.01_master.L"].scale': ((1, 1, 1), (1, 0.7, 1)),  # a driver curls it
    }
    scenes.drop_curves(rig, keyed.__contains__)
    for path, (first, last) in keyed.items():
        key(rig, path, {1: first, 20: last})
    paths, frames = list(keyed)[:-1], [1, 10, 20, 30]

    def joints(side):
        names = [f"DEF-{n}" for n in ("jaw", f"forearm.{side}.001", f"f_index.03.{side}")]
        found = scenes.joints(rig, frames, [*names, f"DEF-hand.{side}"])
        return (found[:, :-1] - found[:, -1:]) * [1 if side == "L" else -1, 1, 1]

    before, places = shown(rig, paths, frames), joints("L")
    clips = [SequenceClip(action=own), SequenceClip(scenes.actor())]
    report = api.sequence(rig, clips)
    assert report.warnings == [] and report.slide < 3
    assert shown(rig, paths, frames) == pytest.approx(before, abs=1e-4)
    assert joints("L") == pytest.approx(places, abs=0.004)
    assert shown(rig, paths, [report.frame_end])[0] == pytest.approx(before[0], abs=1e-4)
    assert api.sequence(rig, [replace(clips[0], mirror=True)]).warnings == []
    assert joints("R") == pytest.approx(places, abs=0.004)
