"""Clean Up: jitter, dropped frames, spikes and a drifting floor, and the warnings that offer it."""

from dataclasses import replace

import numpy as np
import pytest
from beasts import BADGER, DEER
from numpy.testing import assert_allclose, assert_array_equal
from rough import climbing, contact_error, frozen, jittered, shifted, with_local, zeroed
from scipy.ndimage import gaussian_filter1d

from posewright.core.cleanup.noise import jitter_of
from posewright.core.math import quat, vec
from posewright.core.math.wiener import denoised
from posewright.core.retarget.source import analyse_source
from posewright.core.stack.recipe import Recipe, with_settings
from support import ACTOR_FIGURE, IN_PLACE, LANKY, OPEN_WALK, WALK, about, edited, solve, warp

BONES, LEG = ACTOR_FIGURE.bones, ACTOR_FIGURE.build.leg
MAIN = [BONES[name] for name in ("hips", "head", "hand.L", "hand.R", "foot.L", "foot.R", "shin.L")]


def analysed(clip, **settings):
    return analyse_source(clip, with_settings(Recipe(), settings).retarget_options)


def said(clip, **settings):
    return " ".join(analysed(clip, **settings).body.doubts)


def errors(clip, clean=OPEN_WALK):
    """(frames, joints), in % of a leg."""
    return 100 * vec.norm(clip.positions - clean.positions)[:, MAIN] / LEG


def spiked(clip, bone, rows, degrees):
    def edit(rotations, _):
        rotations[rows, bone] = quat.mul(rotations[rows, bone], about(vec.LEFT, degrees))

    return with_local(clip, edit)


def test_the_filter_keeps_a_bounce_sharper_than_a_blur_that_leaves_more_noise():
    times = np.arange(240) / 60
    bounce = np.where(times < 2, np.abs(np.cos(np.pi * times * 1.25)), 0.0)[:, None, None] * vec.UP
    noisy = bounce + np.random.default_rng(0).normal(0, 0.02, bounce.shape)
    found = denoised(noisy, 60, lambda hertz: np.full((len(hertz), 1), 0.02**2))
    calm, impacts = slice(150, None), [24, 72]
    blurred = gaussian_filter1d(noisy, 4, axis=0)
    assert found[calm].std() < min(0.006, blurred[calm].std())
    assert found[impacts, 0, 2].max() < blurred[impacts, 0, 2].min() / 2
    assert [np.argmin(found[at - 9 : at + 10, 0, 2]) for at in impacts] == [9, 9]  # no lag


def test_noise_is_measured_under_motion():
    swing = np.sin(np.arange(400) / 5)[:, None, None] * np.ones((1, 20, 3))
    noise = np.random.default_rng(1).normal(0, 0.01, swing.shape)
    assert_allclose(jitter_of(swing + noise).mean(), 0.01, rtol=0.06)
    assert jitter_of(swing).max() < 1e-4


@pytest.mark.parametrize("clip", [WALK, OPEN_WALK, IN_PLACE, WALK.take(np.arange(1))], ids=len)
def test_a_clean_clip_is_neither_changed_nor_doubted(clip):
    plain, cleaned = analysed(clip), analysed(clip, clean_up=True, level_floor=True)
    assert_array_equal(cleaned.clip.positions, plain.clip.positions)
    assert not plain.body.doubts


def test_neutral_settings_leave_a_rough_clip_as_it_is():
    rough = zeroed(jittered(OPEN_WALK, 3), [40])
    found = analysed(rough, remove_jitter=0.0, repair_frames=False)
    assert_array_equal(found.clip.positions, rough.positions)


@pytest.mark.parametrize("fps", [30, 120])
@pytest.mark.parametrize("seed", range(3))
def test_a_rough_walk_comes_back_with_its_contacts(seed, fps):
    clean = OPEN_WALK.take(np.arange(7, 76)).resampled(fps)  # with no stub of a contact
    rough = zeroed(climbing(jittered(clean, 3, seed), 0.25), [20, 21, 57])
    wanted = solve(clean, LANKY)
    found = solve(rough, LANKY, clean_up=True, level_floor=True)
    assert contact_error(found.contacts, wanted.contacts) <= 2 * fps / 30
    joints = list(found.motion.body.roles.values())
    off = vec.norm(found.motion.clip.positions - wanted.motion.clip.positions)[:, joints]
    assert off.mean() < 0.03 * LANKY.build.leg


def test_the_smoothing_follows_the_amount_of_noise():
    for degrees in (1, 2, 4):
        rough = jittered(OPEN_WALK, degrees)
        assert errors(analysed(rough, clean_up=True).clip).mean() < 0.55 * errors(rough).mean()


def test_a_shaking_root_is_steadied():
    rough = shifted(OPEN_WALK, np.random.default_rng(0).normal(0, 0.015, (len(OPEN_WALK), 3)))
    assert "jitter in" in said(rough)
    assert errors(analysed(rough, clean_up=True).clip).mean() < 0.5 * errors(rough).mean()


def test_one_noisy_joint_is_smoothed_alone():
    hand = BONES["hand.L"]
    found = analysed(jittered(OPEN_WALK, 4, bones=[hand]), clean_up=True).clip
    off = np.degrees(quat.difference(found.local()[0], OPEN_WALK.local()[0]))
    assert off[:, hand].mean() < 2.5
    assert np.delete(off, hand, axis=1).max() < 1e-3


def test_a_slow_wobble_is_noticed_and_the_feet_are_planted_again():
    rough, wanted = jittered(OPEN_WALK, 2, blur=0.04), solve(OPEN_WALK, LANKY).contacts
    assert "wobble" in said(rough)
    assert errors(analysed(rough, clean_up=True).clip).mean() < 0.8 * errors(rough).mean()
    assert contact_error(solve(rough, LANKY, clean_up=True).contacts, wanted) <= 2


def test_wobble_can_be_asked_for_where_it_is_too_slow_to_measure():
    rough = jittered(OPEN_WALK, 1, blur=0.15)
    wanted = solve(OPEN_WALK, LANKY).contacts
    assert_array_equal(analysed(rough, clean_up=True).clip.positions, rough.positions)
    assert contact_error(solve(rough, LANKY, remove_wobble=np.radians(1)).contacts, wanted) <= 2


def test_a_noisy_loop_still_loops():
    def close(rotations, _):
        rotations[-1] = rotations[0]

    found = analysed(with_local(jittered(WALK, 3), close), clean_up=True)
    assert found.time_filter.period == len(WALK) - 1
    assert quat.difference(found.clip.rotations[0], found.clip.rotations[-1]).max() < 1e-3


GLITCHES = {
    "zeroed row": (lambda c: zeroed(c, [40]), [40], "dropped frame 41"),
    "zeroed run": (lambda c: zeroed(c, [40, 41, 42, 43]), range(40, 44), "frames 41 to 44"),
    "third row": (lambda c: zeroed(c, [2]), [2], "dropped frame 3"),
    "last row": (lambda c: zeroed(c, [84]), [84], "dropped frame 85"),
    "frozen": (lambda c: frozen(c, [30, 31, 32]), range(30, 33), "dropped frames 31 to 33"),
    "spike": (lambda c: spiked(c, BONES["thigh.L"], [50], 40), [50], "on frame 51"),
    "flip": (lambda c: spiked(c, BONES["upper_arm.R"], [9, 10], 180), [9, 10], "frames 10 to 11"),
    "pop": (lambda c: shifted(c, np.outer(np.arange(85) == 60, [0.3, 0, 0])), [60], "frame 61"),
}


@pytest.mark.parametrize("kind", GLITCHES)
def test_a_glitch_is_mended_and_named_and_no_other_frame_moves(kind):
    spoil, rows, words = GLITCHES[kind]
    rough = spoil(OPEN_WALK)
    found = analysed(rough, clean_up=True)
    off = errors(found.clip)
    assert off.max() < 6 < errors(rough).max()
    assert np.delete(off, rows, axis=0).max() < 1e-6
    assert words in " ".join(found.body.doubts)
    assert words.split()[-1] in said(rough) and "Add the Clean Up step" in said(rough)


def test_frames_are_named_as_the_source_has_them_before_it_is_resampled():
    recipe = with_settings(Recipe(fps=60), {"clean_up": True})
    found = analyse_source(replace(zeroed(OPEN_WALK, [40]), start=101), recipe.retarget_options)
    assert "dropped frame 141" in found.body.doubts[0]
    assert errors(found.clip, OPEN_WALK.resampled(60)).max() < 2


def test_holds_snaps_and_a_leading_t_pose_are_not_glitches():
    eased = 20 * vec.smoothstep(np.arange(25), 0, 24)
    held = OPEN_WALK.at(np.concatenate([eased, np.full(12, 20.0), 20 + eased]))
    snapped = spiked(OPEN_WALK, BONES["upper_arm.L"], slice(30, 50), 80)
    for clip in (held, snapped, zeroed(OPEN_WALK, [0])):
        assert said(clip) == said(clip, clean_up=True) == ""
        assert_array_equal(
            analysed(clip, clean_up=True).clip.positions, analysed(clip).clip.positions
        )


def test_a_drift_is_noticed_and_levelled_only_when_asked():
    rough = climbing(OPEN_WALK, 0.3)
    assert "Add the Clean Up step with Level Floor" in said(rough)
    assert "Switch on Level Floor" in said(rough, clean_up=True)
    assert_array_equal(analysed(rough, clean_up=True).clip.positions, rough.positions)
    assert said(rough, level_floor=True) == ""
    assert errors(analysed(rough, level_floor=True).clip).max() < 1.5


def test_a_jump_survives_levelling():
    times = np.arange(120) / 30
    height = np.maximum(0.45 - 9.81 / 2 * (times - 2) ** 2, 0.0)
    jump = shifted(OPEN_WALK.take(np.zeros(120, int)), np.outer(height, vec.UP))
    drift = np.outer(0.25 * np.sin(times / 2.5), vec.UP)
    assert errors(analysed(shifted(jump, drift), level_floor=True).clip, jump).max() < 2.5


def test_a_tilted_capture_is_stood_upright():
    found = analysed(OPEN_WALK.rotated(about(vec.LEFT, 8)), level_floor=True).clip
    assert np.degrees(quat.difference(found.rotations, OPEN_WALK.rotations)).max() < 1
    assert np.ptp((found.positions - OPEN_WALK.positions)[..., 2]) < 0.03 * LEG


def test_an_own_action_and_an_animal_are_cleaned():
    own = warp(zeroed(jittered(OPEN_WALK, 3), [40]), clean_up=True).motion
    assert errors(own.clip, warp(OPEN_WALK).motion.clip).mean() < 3
    assert "dropped frame 41" in own.body.doubts[0]
    trot = DEER.trot(3)
    wanted = solve(trot, BADGER).motion.clip.positions
    raw, mended = (
        vec.norm(
            solve(jittered(trot, 3), BADGER, clean_up=on).motion.clip.positions - wanted
        ).mean()
        for on in (False, True)
    )
    assert mended < 0.6 * raw


def test_a_source_with_no_legs_is_smoothed_and_says_that_it_has_no_floor():
    names = OPEN_WALK.skeleton.names
    upper = edited(OPEN_WALK.skeleton, remove=[names[BONES[f"thigh.{side}"]] for side in "LR"])
    rows = [names.index(name) for name in upper.names]
    poses = {name: getattr(OPEN_WALK, name)[:, rows] for name in ("rotations", "positions")}
    clean = replace(OPEN_WALK, skeleton=upper, **poses)
    rough = jittered(clean, 3)
    found = analysed(rough, level_floor=True)
    raw, mended = (
        vec.norm(clip.positions[:, : len(rows)] - clean.positions).mean()
        for clip in (rough, found.clip)
    )
    assert mended < 0.5 * raw
    assert "cannot level its floor" in " ".join(found.body.doubts)
