from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from posewright.core.analysis.contacts import Contact
from posewright.core.errors import PosewrightError
from posewright.core.math import vec
from posewright.services.demo.figure import ACTOR
from support import (
    BRUTE,
    IN_PLACE,
    LANKY,
    OPEN_WALK,
    SPROUT,
    WALK,
    degrees_between,
    edited,
    path_of,
    solve,
    stance,
)

every_build = pytest.mark.parametrize("figure", [LANKY, BRUTE, SPROUT], ids=lambda f: f.build.name)


def slide(clip, figure, side="L", ground_velocity=0.0):
    """In leg lengths a second, while the walk's ball is down."""
    steps = np.diff(path_of(clip, figure, f"toe.{side}"), axis=0) * clip.fps - ground_velocity
    return vec.norm(steps[:, :2])[stance(len(steps), side)].mean() / figure.build.leg


def bends(clip, figure):
    hip, knee, ankle = (path_of(clip, figure, f"{key}.L") for key in ("thigh", "shin", "foot"))
    return np.degrees(
        vec.angle(knee - hip, ankle - knee) * np.sign(vec.cross(knee - hip, ankle - knee)[:, 0])
    )


def shifted(clip, offsets):
    return replace(clip, positions=clip.positions + offsets[:, None])


def test_contacts_are_the_stance_phases():
    contacts = [c for c in solve(WALK, BRUTE).contacts if c.leg == "leg.R"]
    landings = [c.start for c in contacts if c.start > 1]
    assert_allclose(landings, [17, 49, 81], atol=1)
    assert_allclose([c.end for c in contacts[:3]], [4, 36, 68], atol=1)


@every_build
def test_feet_are_planted_and_knees_stay_calm(figure):
    locked, loose = (solve(OPEN_WALK, figure, foot_ik=on) for on in (True, False))
    assert max(slide(locked.motion.clip, figure, side) for side in "LR") < 0.005
    assert slide(loose.motion.clip, figure) > 0.015
    assert locked.slide < 0.5 < 1.5 < loose.slide
    assert locked.ground_error < 0.5
    ours, theirs = (bends(result.motion.clip, figure) for result in (locked, loose))
    assert ours.min() > 0
    assert np.abs(np.diff(ours, 2)).max() < 1.5 * np.abs(np.diff(theirs, 2)).max()


@every_build
def test_no_bone_changes_length(figure):
    clip = solve(WALK, figure).motion.clip
    moving = [bone for bone in clip.skeleton.order if vec.norm(clip.translation(bone)).max() > 1e-9]
    assert [clip.skeleton.names[b] for b in moving] == [figure.skeleton.names[figure.bones["hips"]]]


def test_influence_is_gradual():
    none, half = (
        slide(solve(OPEN_WALK, BRUTE, foot_lock=w).motion.clip, BRUTE) for w in (0.0, 0.5)
    )
    assert half == pytest.approx(none / 2, rel=0.1)


def test_jitter_does_not_break_contacts():
    noise = np.random.default_rng(0).normal(scale=0.0015, size=(len(OPEN_WALK), 3))
    assert slide(solve(shifted(OPEN_WALK, noise), BRUTE).motion.clip, BRUTE) < 0.01


def test_slow_motion_has_the_same_contacts():
    fast = OPEN_WALK.resampled(120)
    usual, slow = (
        solve(replace(fast, fps=fps), BRUTE).motion.foot_contacts[0].planted for fps in (120, 24)
    )
    assert np.mean(usual == slow) > 0.96


@every_build
@pytest.mark.parametrize("repeated", [True, False])
def test_an_in_place_cycle_stays_in_place_and_loops(figure, repeated):
    clip = solve(IN_PLACE.take(np.arange(32 + repeated)), figure).motion.clip
    assert np.ptp(path_of(clip, figure, "hips")[:, 1]) < 0.01
    ground_velocity = np.array([0, 1.45 * figure.build.leg * 30 / 32, 0])
    assert slide(clip, figure, ground_velocity=ground_velocity) < 0.03
    whole = solve(IN_PLACE, figure).motion.clip
    assert degrees_between(whole.rotations[0], whole.rotations[-1]).max() < 0.01
    assert degrees_between(whole.rotations[:32], clip.rotations[:32]).max() < 1.5


def test_a_wrong_contact_lets_go():
    result = solve(OPEN_WALK, BRUTE, contacts=[Contact("leg.L", 1, 85)], release=0.1)
    loose = solve(OPEN_WALK, BRUTE, foot_ik=False).motion.clip
    pulled = path_of(result.motion.clip, BRUTE, "foot.L") - path_of(loose, BRUTE, "foot.L")
    assert vec.norm(pulled[:, :2]).max() <= 0.101 * BRUTE.build.leg
    assert result.contacts == [Contact("leg.L", 1, 85)]


def test_removing_contacts_frees_that_foot():
    found = solve(OPEN_WALK, BRUTE)
    same = solve(OPEN_WALK, BRUTE, contacts=found.contacts)
    assert_allclose(same.motion.clip.positions, found.motion.clip.positions)
    clip = solve(
        OPEN_WALK, BRUTE, contacts=[c for c in found.contacts if c.leg == "leg.R"]
    ).motion.clip
    assert slide(clip, BRUTE, "R") < 0.005 < 0.015 < slide(clip, BRUTE, "L")


@pytest.mark.parametrize(
    ("contact", "message"),
    [(Contact("tail", 1, 2), "'leg.L'"), (Contact("leg.L", 9, 2), "frame 9")],
)
def test_bad_contacts(contact, message):
    with pytest.raises(PosewrightError, match=message):
        solve(WALK, BRUTE, contacts=[contact])


def test_the_pelvis_drops_for_a_long_stride_but_only_so_far():
    low, high = (
        path_of(solve(WALK, LANKY, scale=1.6, pelvis_drop=drop).motion.clip, LANKY, "hips")[:, 2]
        for drop in (0.03, 0.0)
    )
    assert 0.005 < (high - low).max() / LANKY.build.leg <= 0.03
    assert np.abs(np.diff(high - low, 2)).max() < 0.003


def test_standing_on_a_step_is_kept():
    height = 0.2 * vec.smoothstep(np.arange(len(WALK)), 22.0, 30.0)
    clip = solve(shifted(WALK, np.outer(height, vec.UP)), BRUTE).motion.clip
    toe = path_of(clip, BRUTE, "toe.L")[:, 2]
    assert toe[72] - toe[8] == pytest.approx(0.2 * BRUTE.build.leg / ACTOR.leg, abs=0.01)


def test_a_capture_that_floats_is_grounded():
    time = np.arange(len(WALK)) / 30
    floating = vec.smoothstep(time, 0.6, 0.9)
    drift = np.outer(0.15 * floating, vec.UP) + np.outer(0.4 * np.maximum(time - 0.6, 0), vec.LEFT)
    toe = path_of(solve(shifted(WALK, drift), BRUTE).motion.clip, BRUTE, "toe.L")[:, 2]
    assert toe[72] == pytest.approx(toe[8], abs=0.02)


@pytest.mark.parametrize("missing", ["toe", "foot"])
def test_legs_may_lack_toes_or_feet(missing):
    result = solve(OPEN_WALK, edited(BRUTE.skeleton, remove=[f"{missing}.L", f"{missing}.R"]))
    assert result.ground_error < 1
    assert result.slide < 3
    assert result.limb_error < 5


@pytest.mark.parametrize("frames", [1, 2, 5])
def test_very_short_clips(frames):
    clip = solve(WALK.take(np.arange(6, 6 + frames)), BRUTE, root_motion="ROOT").motion.clip
    assert path_of(clip, BRUTE, "toe.L")[0, 2] == pytest.approx(BRUTE.at("toe.L")[2], abs=0.02)


def test_toes_that_each_have_a_bone_bend_together():
    more = [(f"toe2.{s}", f"foot.{s}", BRUTE.at(f"toe.{s}") + 0.02 * vec.LEFT) for s in "LR"]
    clip = solve(OPEN_WALK, edited(BRUTE.skeleton, add=more)).motion.clip
    first, second, foot = (
        clip.rotations[:, clip.skeleton.index(n)] for n in ("toe.L", "toe2.L", "foot.L")
    )
    assert degrees_between(first, second).max() < 0.01 < 20 < degrees_between(first, foot).max()


def test_a_contact_outside_the_clip_is_named():
    assert "frame 500" in solve(WALK, BRUTE, contacts=[Contact("leg.L", 500, 600)]).warnings[0]
