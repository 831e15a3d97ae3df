"""Hands that meet each other or the floor, measured from Blender's evaluated pose."""

from dataclasses import replace
from functools import partial
from math import radians

import held_poses
import numpy as np
import pytest
import scenes
from held_poses import CLAP, CROSSED, CROUCH
from numpy.testing import assert_allclose
from reaching import arm_angles, palm, span

from posewright import api
from posewright.bridge.io import file_import
from posewright.bridge.scene import builders
from posewright.core.math import vec
from posewright.services import selection
from posewright.services.demo.character import build_character
from posewright.services.demo.figure import ACTOR, make_figure
from support import ACTOR_FIGURE, BRUTE, LANKY, WALK, solve

pytestmark = pytest.mark.long

FREE = radians(90)
STURDY = make_figure(replace(ACTOR, name="Sturdy", shoulder_width=0.42))
BUILDS = pytest.mark.parametrize("figure", [BRUTE, LANKY], ids=["broad", "slim"])


retarget = partial(api.retarget, body_contact=False)  # which would move the arms too


def retargeted(clip, figure, **settings):
    source, rig = scenes.actor(clip), build_character(figure)
    return source, rig, retarget(source, rig, **settings)


def miss(source, rig, figure):
    return vec.norm(span(rig, figure) - span(source, ACTOR_FIGURE))


def test_an_ordinary_characters_hands_meet_with_no_set_up():
    source, rig, report = retargeted(CLAP, STURDY)
    assert miss(source, rig, STURDY) < 0.01
    assert report.warnings == []
    retarget(source, rig, hands_together=0)
    assert miss(source, rig, STURDY) > 0.1


@BUILDS
@pytest.mark.parametrize("clip", [CLAP, CROSSED], ids=["clap", "crossed"])
def test_hands_keep_their_relation_as_far_as_max_turn_allows(clip, figure):
    source, rig, _ = retargeted(clip, figure, hand_turn=0)
    untouched = miss(source, rig, figure)
    assert arm_angles(source, rig, figure).max() < 0.1

    rig.posewright.hands.hand_turn = radians(2)
    assert arm_angles(source, rig, figure).mean() == pytest.approx(2, abs=0.1)
    assert miss(source, rig, figure) < untouched - 0.03

    assert retarget(source, rig, hand_turn=FREE).warnings == []
    assert miss(source, rig, figure) < 0.02


def test_a_miss_that_max_turn_causes_is_warned_of():
    source, rig, report = retargeted(CLAP, BRUTE)
    assert "touch each other, and the character's miss. Raise Max Turn" in report.warnings[0]
    assert retarget(source, rig, hands_together=0).warnings == []


def test_hands_beyond_the_range_are_left_alone():
    source, rig, _ = retargeted(held_poses.held(held_poses.arms(80, 100)), BRUTE)
    assert arm_angles(source, rig, BRUTE).mean() > 3
    rig.posewright.hands.hand_range = 0.2
    assert arm_angles(source, rig, BRUTE).max() < 0.1


def test_the_swinging_arms_of_a_walk_are_left_alone(source, target):
    retarget(source, target)
    assert arm_angles(source, target, BRUTE, range(1, 33, 2)).max() < 0.1


@BUILDS
def test_hands_on_the_floor_stay_on_it(figure):
    source, rig, _ = retargeted(CROUCH, figure, hands_on_floor=0, hands_together=0)
    wanted = palm(source, ACTOR_FIGURE, "L")[0, 2] / ACTOR.arm
    assert 0 < wanted < 0.15

    def off():
        return abs(palm(rig, figure, "L")[0, 2] / figure.build.arm - wanted)

    assert off() > 0.06
    retarget(source, rig, hand_turn=FREE, hands_together=0)
    assert off() < 0.04


def test_arm_spacing_moves_lowered_arms_out_and_no_others(source, target):
    retarget(source, target, arm_spacing=radians(12))
    assert_allclose(arm_angles(source, target, BRUTE)[:, 0], 12, atol=1)
    spaced = span(target, BRUTE)[0]
    target.posewright.hands.arm_spacing = 0
    assert spaced > span(target, BRUTE)[0] + 0.3
    level, rig, _ = retargeted(held_poses.held({}), BRUTE, arm_spacing=radians(12))
    assert arm_angles(level, rig, BRUTE).max() < 0.5


def test_each_pose_is_solved_on_its_own():
    clips = [CLAP, CROUCH, WALK.take(np.array([9])), CROSSED]
    rotations, positions = (
        np.stack([getattr(c, name)[0] for c in clips]) for name in ("rotations", "positions")
    )
    mixed = replace(CLAP, rotations=rotations, positions=positions)
    settings = {"foot_ik": False, "reference": "REST", "source_floor": 0.0, "skip_t_pose": False}
    together = solve(mixed, LANKY, **settings).motion.clip
    hands = [together.skeleton.index(name) for name in ("hand_l", "hand_r", "pelvis")]
    for number in range(len(clips)):
        alone = solve(mixed.take(np.array([number])), LANKY, **settings).motion.clip
        ours, theirs = together.positions[number, hands], alone.positions[0, hands]
        assert_allclose(ours - ours[-1], theirs - theirs[-1], atol=5e-3)


@pytest.mark.parametrize("name", ["pab_crossarms.fbx", "accad_liftbox.bvh"])
def test_captured_hands_on_a_broad_and_a_slim_character(corpus, name):
    """With `-s`, prints the figures of docs/measurements.md."""
    file_import.open_file(corpus / "clips" / name)
    source = selection.pick_armature(None, True)
    first, last = source.animation_data.action.frame_range
    frames = np.linspace(first + 0.2 * (last - first), 0.8 * last, 12).round()

    found = api.inspect(source)

    def hands(rig, found):
        """From the right palm to the left, in arm lengths. Without fingers, from wrist to wrist."""
        bones = [found["roles"][k] for k in ("upper_arm.L", "forearm.L", "hand.L", "hand.R")]
        bones += [found["chains"][f"middle.{side}"][0] for side in "LR"] if fingers else bones[2:]
        at = scenes.joints(rig, frames, bones)
        left, right = (0.1 * at[:, 2:4] + 0.9 * at[:, 4:]).swapaxes(0, 1)
        return (left - right) / vec.norm(np.diff(at[0, :3], axis=0)).sum()

    fingers = "middle.L" in found["chains"]
    wanted = hands(source, found)
    for figure in (BRUTE, LANKY):
        rig, misses = builders.build_armature(figure.skeleton), []
        found = api.inspect(rig)
        for settings in ({"hand_turn": 0}, {}, {"hand_turn": FREE}):
            retarget(source, rig, **settings)
            misses.append(100 * vec.norm(hands(rig, found) - wanted).mean())
        print(f"\n{name} on {rig.name}: off, default, free", np.round(misses), end="")
        assert misses[1] < 0.7 * misses[0]
        assert misses[2] < 4
