"""The maths of Body Contact, against closed forms, dense algebra and finite differences."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from posewright.core.ik.curves import Spline
from posewright.core.ik.linkage import Linkage, joints_of
from posewright.core.math import quat, vec
from posewright.core.math.block_tridiagonal import solve_block_tridiagonal
from posewright.core.skin.patches import PATCH, _split, sphere
from posewright.core.skin.solids import fit_solids
from posewright.core.steps.body_contact import timeline
from posewright.services.demo import floor_work
from support import ACTOR_FIGURE, BRUTE, OPEN_WALK, WALK, solve

TUCKED = {"body_contact": True, "arm_spacing": np.radians(-25)}


@pytest.mark.parametrize("count", [1, 2, 3, 8, 13])
def test_block_tridiagonal_systems(count):
    rng, width = np.random.default_rng(count), 4
    upper = rng.normal(size=(count - 1, width, width))
    roots = rng.normal(size=(count, width, width))
    diagonal, right = roots @ roots.swapaxes(1, 2) + 9 * np.eye(width), rng.normal(size=(count, 4))
    dense = np.zeros((count, width, count, width))
    for row in range(count):
        dense[row, :, row] = diagonal[row]
        if row:
            dense[row - 1, :, row], dense[row, :, row - 1] = upper[row - 1], upper[row - 1].T
    wanted = np.linalg.solve(dense.reshape(count * width, -1), right.ravel())
    assert_allclose(solve_block_tridiagonal(diagonal, upper, right).ravel(), wanted, atol=1e-10)


def test_level_points_are_split_in_their_own_order_on_any_machine():
    heights = np.random.default_rng(0).integers(0, 3, 8 * PATCH)
    rows = np.concatenate(_split(np.outer(heights, vec.UP), np.arange(len(heights))))
    assert rows.tolist() == sorted(range(len(heights)), key=heights.__getitem__)


def test_a_solid_is_the_outer_layer_of_an_open_skin():
    radii, dense = np.array([0.2, 0.12, 0.4]), sphere(20_000).astype(float)
    holed = dense[vec.norm(dense - [0.8, 0, 0.6]) > 0.2]
    solids = fit_solids([0.24], [np.concatenate([holed * radii, 0.6 * dense * radii])], 0.0)
    away, first = sphere(500).astype(float), np.zeros(500, int)
    gaps, normals = solids.contacts(first, away * radii)
    assert np.abs(gaps).max() < 0.012 and np.abs(gaps).mean() < 0.002
    assert np.degrees(vec.angle(normals, away / radii)).mean() < 5
    assert (solids.gaps(first, 0.85 * away * radii) < 0).all()
    assert_allclose(
        solids.points(first, solids.places(first, away * radii)), away * radii, atol=0.02
    )


def test_a_linkage_moves_as_its_twists_and_its_clip_say():
    motion, rng = solve(OPEN_WALK, BRUTE).motion, np.random.default_rng(0)
    clip, rows = motion.clip.take(np.arange(4)), np.arange(4)
    linkage = Linkage(joints_of(motion.body, frozenset()), clip, motion.reference, 0.9)
    numbers, hand = np.arange(len(linkage.owners)), motion.body.roles["hand.L"]
    correction, group = rng.normal(size=(4, len(numbers))) * 0.1, linkage.groups[hand]
    tip = clip.skeleton.tails[hand]

    def fingertip(values):
        return clip.reposed(*linkage.changes(values)).carry(hand, tip)

    state = linkage.corrected(rows, correction, numbers)
    assert_allclose(
        state.carry(rows, group, clip.carry(hand, tip)), fingertip(correction), atol=1e-9
    )
    for number in numbers:
        nudged = correction + 1e-6 * (numbers == number)
        turning, sliding = state.twists[:, :3, number], state.twists[:, 3:, number]
        speed = (np.cross(turning, fingertip(correction)) + sliding) * linkage.moves[group, number]
        assert_allclose(speed, (fingertip(nudged) - fingertip(correction)) / 1e-6, atol=0.02)


@pytest.mark.parametrize("count", [1, 2, 50, 91])
def test_a_spline_meets_stiff_springs_and_is_zero_far_from_them(count):
    curve, pulled = Spline(count, np.ones(2), 4.0, 9), np.arange(count) < 20
    poses = curve.free_near(pulled)
    for _ in range(5):
        stiffness = 1e4 * pulled[poses, None]
        forces = stiffness * ([0.3, -0.2] - curve.values[poses])
        curve.improve(poses, np.arange(2), stiffness[..., None] * np.eye(2), forces, 0.0 * poses)
    assert np.abs(curve.values[pulled] - [0.3, -0.2]).max() < 0.01
    assert not curve.values[40:].any()
    assert np.abs(np.diff(curve.values, 2, axis=0)).max(initial=0) < 0.02


def changes(clip, **settings):
    on, off = (solve(clip, ACTOR_FIGURE, **settings | {"body_contact": x}) for x in (True, False))
    return on.motion.clip.positions - off.motion.clip.positions


def test_a_long_clip_has_no_seam_between_its_blocks(monkeypatch):
    whole = changes(OPEN_WALK, **TUCKED)
    monkeypatch.setattr(timeline, "BLOCK", 48)
    assert vec.norm(whole).max() > 0.1
    assert vec.norm(changes(OPEN_WALK, **TUCKED) - whole).max() < 0.03


def test_a_fast_capture_is_corrected_as_a_slow_one():
    fast = changes(OPEN_WALK.resampled(120), **TUCKED)[::4]
    slow = changes(OPEN_WALK, **TUCKED)
    assert vec.norm(fast - slow).mean() < 0.15 * vec.norm(slow).mean()


@pytest.mark.parametrize("count", [1, 2, 5])
def test_very_short_clips(count):
    assert 0.02 < vec.norm(changes(WALK.take(np.arange(count)), **TUCKED)).max() < 0.4


def test_a_swimmer_is_left_under_the_floor():
    clip = floor_work.make_move(ACTOR_FIGURE, floor_work.lying(ACTOR_FIGURE)).take(np.full(40, 50))
    clip = replace(clip, positions=clip.positions - 0.8 * vec.UP)
    settings = {"source_floor": 0.0, "source_up": "Z", "foot_ik": False}
    assert vec.norm(changes(clip, **settings)).max() < 1e-6


def test_a_mirror_of_the_cues_is_the_cues_of_the_mirror():
    clip = floor_work.make_move(ACTOR_FIGURE, floor_work.hand_on_hip(ACTOR_FIGURE))
    plain, mirror = (solve(clip, BRUTE, body_contact=True, mirror=m).motion for m in (False, True))
    left, right = (m.body.roles[f"hand.{s}"] for m, s in ((plain, "L"), (mirror, "R")))
    image = plain.clip.positions[:, left] * [-1, 1, 1]
    assert_allclose(mirror.clip.positions[:, right], image, atol=0.015)
    assert (
        quat.difference(*(m.clip.rotations[:, m.body.hips] for m in (plain, mirror))).max() < 0.01
    )
