"""Body Contact, measured on the skin that Blender evaluates. Lengths are metres."""

from dataclasses import replace

import bpy
import gauges
import numpy as np
import pytest
import scenes
import skins
import terrains
from beasts import BADGER, DEER
from held_poses import CLAP, held
from numpy.testing import assert_allclose
from reaching import palm, points
from skins import HAND, HELD, TRUNK, Skin

from posewright import api
from posewright.bridge.scene import builders
from posewright.core.math import quat, vec
from posewright.services.demo.character import build_character
from posewright.services.demo.figure import STOUT as STOUT_BUILD
from posewright.services.demo.figure import make_figure
from posewright.services.demo.floor_work import hand_on_head, hand_on_hip, lying, on_hands
from support import ACTOR_FIGURE, BRUTE, IN_PLACE, LANKY, WALK, about

STOUT = make_figure(STOUT_BUILD)
STRIDE = range(33, 65, 4)


def on_and_off(motion, figure, skinned=True, **settings):
    """The skins of a character with the step on and of one with it off, and the first's report."""
    source, rigs = skins.actor(motion, skinned), [build_character(figure) for _ in range(2)]
    report = api.retarget(source, rigs[0], **settings)
    api.retarget(source, rigs[1], body_contact=False)
    return Skin(rigs[0], figure), Skin(rigs[1], figure), report


def wrists(skin, figure, frames):
    return np.stack([points(skin.body.parent, figure, f"hand.{s}", frames) for s in "LR"], axis=1)


@pytest.mark.both_halves
def test_swinging_arms_stay_out_of_a_belly_smoothly_and_on_their_own_side():
    on, off, report = on_and_off(WALK, STOUT, skinned=False)
    assert max(map(off.depth, STRIDE)) > 0.04
    assert max(map(on.depth, STRIDE)) < 0.015
    assert report.warnings == [] and report.body_depth < 4
    ours, theirs = (wrists(skin, STOUT, range(1, 98)) for skin in (on, off))
    assert (ours[..., 0] * [1, -1] > 0.15).all() and (
        (ours - theirs)[..., 0] * [1, -1]
    ).mean() > 0.01
    sharpest = [vec.norm(np.diff(path, 2, axis=0)).max() for path in (ours, theirs)]
    assert sharpest[0] < 1.5 * sharpest[1]
    assert_allclose(*(np.ptp((p[:, 0] - p[:, 1])[:, 1]) for p in (ours, theirs)), rtol=0.3)


@pytest.mark.parametrize("clip", [WALK, IN_PLACE], ids=["travelling", "in place"])
def test_a_loop_still_loops(clip):
    on, off, report = on_and_off(clip, STOUT, skinned=False)
    frames = range(1, report.frame_end + 1)
    change = wrists(on, STOUT, frames) - wrists(off, STOUT, frames)
    assert vec.norm(change[0]).max() > 0.01
    assert_allclose(change[0], change[-1], atol=1e-4)
    over_the_seam = change[-2] - 2 * change[0] + change[1]
    assert vec.norm(over_the_seam).max() < 1.5 * vec.norm(np.diff(change, 2, axis=0)).max()


@pytest.mark.parametrize("figure", [ACTOR_FIGURE, LANKY, BRUTE], ids=lambda f: f.build.name)
def test_a_clip_that_needs_nothing_is_not_changed(figure):
    on, off, report = on_and_off(WALK, figure)
    ours, theirs = (scenes.joints(skin.body.parent) for skin in (on, off))
    assert vec.norm(ours - theirs).max() < 0.001 * figure.build.leg
    assert report.touches == [] and report.warnings == []


def test_frames_far_from_a_fault_are_not_changed():
    on, off, _ = on_and_off(hand_on_head, LANKY)
    assert_allclose(on.points(3), off.points(3), atol=1e-5)
    assert vec.norm(on.points(HELD) - off.points(HELD)).max() > 0.02


@pytest.mark.parametrize("skinned", [True, False], ids=["skinned", "bare"])
def test_a_big_head_and_the_back_both_rest_on_the_floor(skinned):
    on, off, report = on_and_off(lying, STOUT, skinned)
    assert off.lowest(HELD, ("head",)) < -0.04
    assert min(on.lowest(frame) for frame in range(1, 62, 3)) > -0.015
    assert on.lowest(HELD, ("head",)) < 0.015 and on.lowest(HELD, TRUNK) < 0.015
    assert report.floor_depth < 4


def test_a_thin_body_does_not_hover():
    on, _, _ = on_and_off(lying, LANKY)
    assert abs(on.lowest(HELD, TRUNK)) < 0.015


@pytest.mark.parametrize("figure", [STOUT, LANKY], ids=lambda f: f.build.name)
def test_hands_that_bear_weight_lie_flat_and_do_not_slide(figure):
    swaying = skins.floor_work.make_move(ACTOR_FIGURE, on_hands(ACTOR_FIGURE))
    swaying.positions[40:, :, 1] += 0.002 * np.arange(21)[:, None]
    on, off, _ = on_and_off(swaying, figure, skinned=False)
    assert off.lowest(HELD, HAND) < -0.05
    heights = on.points(HELD, HAND)[:, 2]
    assert -0.01 < heights.min() < 0.01 and heights.max() < 0.4 * figure.build.hand
    slid = [np.ptp(palm(s.body.parent, figure, "L", range(43, 62))[:, 1]) for s in (on, off)]
    assert slid[0] < 0.002 < 0.015 < slid[1]


@pytest.mark.parametrize("ground", ["ramp", "hills"])
def test_a_body_lies_on_the_ground_of_slope(ground):
    on, _, _ = on_and_off(lying, STOUT)
    report = api.warp(on.body.parent, ground=gauges.ground(ground, reach=3))
    skin = on.points(HELD)
    above = skin[:, 2] - getattr(terrains, ground)(*skin.T[:2])
    assert -0.02 < above.min() < 0.015 and report.floor_depth < 5


def test_a_level_slope_changes_nothing():
    on, _, _ = on_and_off(lying, STOUT)
    before = on.points(HELD)
    level = builders.build_ground(
        "Level", np.array([[-9, -9, 0], [9, -9, 0], [0, 9, 0.0]]), np.array([[0, 1, 2]])
    )
    api.warp(on.body.parent, ground=level)
    assert_allclose(on.points(HELD), before, atol=0.001 * STOUT.build.leg)


def test_an_animals_tail_stays_out_of_the_floor():
    trot, tail = DEER.trot(), DEER.skeleton.index("cola0")
    source = scenes.animal(DEER)
    drooping = quat.mul(about(vec.LEFT, -50), trot.rotations[:, tail])
    builders.key_clip(source, trot.reposed({tail: drooping}), "Trot")
    rig = scenes.animal(BADGER)

    mesh = rig.children[0]
    tip = mesh.vertex_groups[f"cola{BADGER.tail - 1}"].index
    for vertex in [v for v in mesh.data.vertices if v.groups[0].group == tip][4:]:
        vertex.co += type(vertex.co)((0, 0.2, -0.08))
    lowest = []
    for on in (False, True):
        api.retarget(source, rig, body_contact=on)
        lowest.append(min(scenes.skin(rig, frame)[:, 2].min() for frame in range(1, 60, 5)))
    assert lowest[0] < -0.05 and lowest[1] > -0.01


@pytest.mark.parametrize("skinned", [True, False], ids=["skinned", "bare"])
@pytest.mark.parametrize("figure", [BRUTE, STOUT], ids=lambda f: f.build.name)
@pytest.mark.parametrize(
    ("pose", "part", "words"), [(hand_on_hip, "trunk", TRUNK), (hand_on_head, "head", ("head",))]
)
def test_a_touch_is_kept_on_the_same_side_with_the_palm_as_it_was(
    pose, part, words, figure, skinned
):
    on, off, report = on_and_off(pose, figure, skinned)
    (touch,) = report.touches
    assert (touch.side, touch.part, touch.end) == ("L", part, 61) and 30 < touch.start < 43
    assert max(off.gap(HELD, words), off.depth(HELD)) > 0.02
    assert on.gap(HELD, words) < 0.015 and on.depth(HELD) < 0.015
    away = on.points(HELD, HAND, "L").mean(axis=0) - on.points(HELD, words).mean(axis=0)
    assert vec.unit(away * vec.FLAT)[0] > 0.75
    hand = [figure.skeleton.names[figure.bones["hand.L"]]]
    turns = (scenes.rotations(scenes.evaluated(s.body.parent, [HELD], hand)) for s in (on, off))
    assert np.degrees(quat.difference(*turns)).max() < 25


def test_hands_that_meet_meet_on_a_broad_character():
    on, off, report = on_and_off(CLAP.take(np.zeros(30, int)), BRUTE, hands_together=0)
    api.retarget(
        on.body.parent.posewright.source, off.body.parent, hands_together=0, body_contact=False
    )
    assert {(touch.side, touch.part) for touch in report.touches} == {("L", "hand"), ("R", "hand")}
    assert on.gap(15, ("hand",), "R") < 0.02 < 0.05 < off.gap(15, ("hand",), "R")


def test_legs_that_cross_are_parted_and_the_planted_one_stays():
    swung = held(
        {
            "thigh.L": quat.mul(about(vec.LEFT, -6), about(vec.FORWARD, -16)),
            "shin.L": about(vec.LEFT, 50),
        },
        frames=30,
    )
    on, off, _ = on_and_off(swung, ACTOR_FIGURE)

    def between_knees(skin):
        left, right = (points(skin.body.parent, ACTOR_FIGURE, f"shin.{s}", [15]) for s in "LR")
        return vec.norm(left - right)[0]

    assert between_knees(off) < 0.08 < between_knees(on)
    assert_allclose(*(s.points(15, ("foot",), "R") for s in (on, off)), atol=0.002)


def test_touches_are_listed_and_can_be_corrected():
    on, _, _ = on_and_off(hand_on_hip, BRUTE)
    rig, stack = on.body.parent, on.body.parent.posewright
    assert [(each.side, each.part) for each in stack.touches] == [("L", "trunk")]
    bpy.context.view_layer.objects.active = rig
    bpy.ops.posewright.touch_remove()
    assert not stack.touches and on.gap(HELD, TRUNK) > 0.02
    scenes.go_to(45)
    bpy.ops.posewright.touch_add(side="L", part="thigh.L", length=15)
    assert on.gap(HELD, ("thigh",), "L") < 0.015
    stack.touches[0].part = "trunk"
    assert on.gap(HELD, TRUNK) < 0.015
    bpy.ops.posewright.touches_detect()
    assert not stack.touches_edited and stack.touches[0].start < 43


def test_a_mirror_gives_a_touch_to_the_other_hand():
    on, _, report = on_and_off(hand_on_head, STOUT)
    before = on.points(HELD, HAND, "L").mean(axis=0)
    report = api.warp(on.body.parent, mirror=True)
    assert [(touch.side, touch.part) for touch in report.touches] == [("R", "head")]
    assert_allclose(on.points(HELD, HAND, "R").mean(axis=0), before * [-1, 1, 1], atol=0.015)


def test_a_corrected_touch_moves_with_its_clip_in_a_sequence():
    clips = [api.SequenceClip(skins.actor(WALK)), api.SequenceClip(skins.actor(hand_on_hip))]
    rig = build_character(BRUTE)
    (found,) = api.sequence(rig, clips).touches
    assert Skin(rig, BRUTE).gap(found.end - 3, TRUNK) < 0.015
    rig.posewright.touches[0].start += 4
    rig.posewright.sequence.start += 10
    moved = replace(found, start=found.start + 14, end=found.end + 10)
    assert api.update_stack(rig).touches == [moved]


def test_what_cannot_be_mended_is_named():
    source, rig = skins.actor(WALK), build_character(STOUT)
    report = api.retarget(source, rig, touches=[api.Touch("L", "shin.R", 40, 50)])
    assert any(
        "cannot reach the part that it should touch on frames 40 to 50" in w
        for w in report.warnings
    )
    heart = builders.link("Heart", None)
    heart.location = (0, 0, 0.7)
    report = api.retarget(skins.actor(IN_PLACE), rig, pins=[api.Pin("L", heart, 10, 20, ease=0)])
    assert report.body_depth > 15
    assert any("still inside the body on frames 10 to 20" in w for w in report.warnings)


def test_influence_switches_and_level_of_detail():
    on, off, _ = on_and_off(WALK, STOUT, body_influence={1: 0.0, 30: 0.0, 50: 1.0})
    rig, source = on.body.parent, on.body.parent.posewright.source

    def change(frame):
        return vec.norm(wrists(on, STOUT, [frame]) - wrists(off, STOUT, [frame])).max()

    assert change(20) < 1e-5 and change(40) == pytest.approx(change(72) / 2, rel=0.2)
    for settings in ({"body_apart": False}, {"body_contact": False}):
        report = api.retarget(source, rig, **settings)
        assert change(72) < 1e-4 and report.warnings == []
    assert report.body_depth is None and "body" not in rig.posewright.steps
    assert api.retarget(source, rig, lod=1).body_depth is None
    assert api.retarget(source, rig, lod=1, body_contact_lod=1).body_depth < 4


def test_the_floor_and_the_touches_can_be_switched_off():
    on, off, _ = on_and_off(lying, STOUT, body_on_floor=False)
    assert on.lowest(HELD, ("head",)) == pytest.approx(off.lowest(HELD, ("head",)), abs=1e-4)
    on, _, _ = on_and_off(hand_on_hip, BRUTE, body_touches=False)
    assert on.gap(HELD, TRUNK) > 0.02


def test_smoothing_spreads_a_correction_in_time():
    def changed_frames(smoothing):
        on, off, _ = on_and_off(hand_on_head, LANKY, body_smoothing=smoothing)
        change = wrists(on, LANKY, range(1, 62)) - wrists(off, LANKY, range(1, 62))
        return (vec.norm(change).max(axis=1) > 0.002).sum()

    assert changed_frames(0.6) > changed_frames(0.03) + 5


def test_a_warp_of_the_rigs_own_action_has_it_only_when_asked():
    _, off, _ = on_and_off(WALK, STOUT)
    api.apply_stack(off.body.parent)
    assert api.warp(off.body.parent, speed_scale=1.0).body_depth is None
    assert max(map(off.depth, STRIDE)) > 0.04
    api.warp(off.body.parent, body_contact=True)
    assert max(map(off.depth, STRIDE)) < 0.015


@pytest.mark.parametrize("motion", [WALK, lying], ids=["walk", "lying"])
def test_a_follower_is_mended_at_full_detail_alone(motion):
    source, rig = skins.actor(motion), build_character(STOUT)
    skin = Skin(rig, STOUT)

    def fault():
        return max(map(skin.depth, STRIDE)) if motion is WALK else -skin.lowest(HELD)

    api.follow(source, rig, 0)
    assert fault() < 0.02
    api.follow(source, rig, 1)
    assert fault() > 0.04
    api.follow(source, rig, 0, body_contact=False)
    assert fault() > 0.04
    bpy.context.view_layer.objects.active = rig
    bpy.ops.posewright.step_add(step="BODY")
    assert fault() < 0.02
    assert api.bake_follow(rig).body_depth is not None and fault() < 0.02


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"exclude": ["Stout Bdy"]}, "no mesh or vertex group 'Stout Bdy'.*'Stout Body'"),
        ({"exclude": "head"}, "give a list of names"),
        ({"include": ["head"], "exclude": ["head"]}, "'head' is both included and excluded"),
        ({"touches": [("L", "head", 1, 2)]}, "list of api.Touch"),
        ({"touches": [api.Touch("L", "nose", 1, 2)]}, "part is 'nose'; use one of 'trunk'"),
        ({"touches": [api.Touch("L", "head", 9, 2)]}, "ends before it starts"),
        ({"touches": [api.Touch("L", "head", 1.5, 2)]}, "'start' is 1.5"),
    ],
)
def test_bad_input_changes_nothing(source, settings, words):
    rig = build_character(STOUT)
    before = scenes.state()
    with pytest.raises(api.PosewrightError, match=words):
        api.retarget(source, rig, **settings)
    assert scenes.state() == before


def test_a_followers_hands_swing_past_its_thighs_without_a_pop():
    rig = build_character(STOUT)
    api.follow(skins.actor(WALK), rig, 0)
    path = wrists(Skin(rig, STOUT), STOUT, range(1, 34))
    assert vec.norm(np.diff(path, 2, axis=0)).max() < 0.08 * STOUT.build.arm


@pytest.mark.parametrize(("part", "words"), [("head", ("head",)), ("trunk", TRUNK)])
def test_an_added_touch_brings_a_swinging_hand_from_far_away(part, words):
    on, off, report = on_and_off(WALK, BRUTE, touches=[api.Touch("L", part, 40, 70)])
    assert off.gap(55, words) > 0.1
    assert max(on.gap(frame, words) for frame in (42, 55, 68)) < 0.025
    assert report.warnings == [] and on.depth(55) < 0.02
    assert_allclose(on.points(3), off.points(3), atol=0.005)
    path = wrists(on, BRUTE, range(1, 98))
    assert vec.norm(np.diff(path, 2, axis=0)).max() < 0.12 * BRUTE.build.arm


def test_a_new_touch_cuts_its_frames_out_of_an_older_one():
    on, _, _ = on_and_off(hand_on_hip, BRUTE, touches=[api.Touch("L", "trunk", 30, 60)])
    bpy.context.view_layer.objects.active = rig = on.body.parent
    scenes.go_to(25)
    bpy.ops.posewright.touch_add(side="L", part="thigh.L", length=15)
    rows = [(each.part, each.start, each.end) for each in rig.posewright.touches]
    assert rows == [("thigh.L", 25, 40), ("trunk", 41, 60)]


def test_the_feet_of_a_lying_body_stay_out_of_the_floor_with_no_foot_ik():
    def prone(figure):
        return {"hips": about(vec.LEFT, 90)}, (0.12 - figure.at("hips")[2]) * vec.UP

    source, rig = skins.actor(prone), build_character(BRUTE)
    skin = Skin(rig, BRUTE)
    api.retarget(source, rig, foot_ik=False, body_contact=False)
    assert skin.lowest(HELD, ("foot", "toe")) < -0.05
    api.follow(source, rig, 0)
    assert skin.lowest(HELD, ("foot", "toe")) > -0.02
    api.bake_follow(rig)
    assert skin.lowest(HELD, ("foot", "toe")) > -0.02
