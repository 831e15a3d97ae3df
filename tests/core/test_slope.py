from dataclasses import replace
from math import radians

import numpy as np
import pytest
from numpy.testing import assert_allclose
from terrains import down, flat, hills, ramp, stairs

from posewright.core.anim.skeleton import Skin
from posewright.core.math import quat, vec
from posewright.services.demo.flesh import make_flesh
from support import ACTOR_FIGURE, IN_PLACE, OPEN_WALK, path_of, rotation_of_bone, warp

LEG, FLESH = ACTOR_FIGURE.build.leg, make_flesh(ACTOR_FIGURE)
OWNERS = np.array([bones[0] for bones in FLESH.bones])
SKIN = Skin(np.array(FLESH.vertices), OWNERS, np.ones(len(OPEN_WALK.skeleton), bool))
WALK, CYCLE = (replace(c, skeleton=replace(c.skeleton, skin=SKIN)) for c in (OPEN_WALK, IN_PLACE))


def gaps(result, height):
    """From the ground to the left foot's lowest vertex, in leg lengths."""
    clip, bones = result.motion.clip, [ACTOR_FIGURE.bones[key] for key in ("foot.L", "toe.L")]
    points = np.array([clip.carry(b, p) for b in bones for p in SKIN.points[b == OWNERS]])
    return (points[..., 2] - height(points[..., 0], points[..., 1])).min(axis=0) / LEG


def hips(result):
    return path_of(result.motion.clip, ACTOR_FIGURE, "hips")


def tilt(result, frame):
    turn = rotation_of_bone(result.motion.clip, ACTOR_FIGURE, "foot.L")[frame]
    return np.degrees(vec.angle(quat.rotate(turn, vec.UP), vec.UP))


@pytest.mark.parametrize("height", [ramp, down(ramp), hills, stairs, down(stairs)])
@pytest.mark.parametrize("more", [{}, {"speed_scale": 1.15, "angle": radians(40)}])
def test_feet_stand_on_the_ground_and_never_in_it(height, more):
    result = warp(CYCLE, ground=(height,), frames=150, **more)
    gap, planted = gaps(result, height), result.motion.foot_contacts[0].planted
    assert np.abs(gap[planted]).max() < 0.02
    assert gap.min() > -0.02
    assert (result.slide < 1, result.ground_error < 1, result.warnings) == (True, True, [])
    above = hips(result)[:, 2] - height(*hips(result).T[:2])
    assert 0.7 * LEG < above.min() < above.max() < 1.45 * LEG
    # The pelvis rises and falls once for each step at most.
    rate = np.diff(hips(result)[:, 2], 2)
    assert np.count_nonzero(np.diff(np.sign(rate[np.abs(rate) > 0.002]))) <= 2.4 * len(
        result.contacts
    )


def test_level_ground_only_lifts_the_walk():
    lifted, plain = warp(WALK, ground=(flat(-0.4),), stride=True), warp(WALK, stride=True)
    assert_allclose(
        lifted.motion.clip.positions, plain.motion.clip.positions - 0.4 * vec.UP, atol=0.012
    )


def test_the_sole_tilts_up_to_the_ankle_limit():
    free, limited = (warp(WALK, ground=(ramp,), ankle_limit=radians(d)) for d in (35, 8))
    assert (tilt(free, 38), tilt(limited, 38)) == pytest.approx((20, 8), abs=1)
    assert gaps(limited, ramp).min() > -0.02
    assert tilt(warp(WALK, ground=(stairs,)), 38) < 1
    assert tilt(warp(WALK, ground=(ramp,), foot_ik=False), 38) < 1


def test_the_chest_leans_uphill():
    def lean(height, share=1.0):
        rotations = rotation_of_bone(
            warp(WALK, ground=(height,), body_tilt=share).motion.clip, ACTOR_FIGURE, "spine3"
        )
        return np.degrees(np.arcsin(-quat.rotate(rotations, vec.UP)[:, 1].mean()))

    level = lean(flat(0.0))
    assert lean(ramp, 0.0) == pytest.approx(level, abs=0.1)
    assert (lean(ramp) - level, lean(down(ramp)) - level) == pytest.approx((10, -5), abs=1.5)


def test_footprints_move_off_the_edges_of_stairs():
    def straddling(most):
        result = warp(CYCLE, ground=(stairs,), frames=400, foothold=most, shorten_steps=0)
        toes = path_of(result.motion.clip, ACTOR_FIGURE, "toe.L")[6::32]
        return np.mean(toes[:, 2] - stairs(*toes.T[:2]) > 0.1)

    assert straddling(0.25) == 0 < straddling(0.0)


def test_influence_is_gradual():
    none, half, whole = (
        hips(warp(WALK, ground=(ramp,), slope_influence=w))[-1, 2] for w in (0, 0.5, 1)
    )
    assert none == pytest.approx(path_of(WALK, ACTOR_FIGURE, "hips")[-1, 2], abs=0.01)
    assert half == pytest.approx((none + whole) / 2, abs=0.05)


def test_smoothing_calms_the_pelvis_on_stairs():
    carriers = (
        warp(WALK, ground=(stairs,), slope_smoothing=s, root_motion="OBJECT").motion.object_motion
        for s in (0, 0.2)
    )
    rough, calm = (np.abs(np.diff(each.position[:, 2], 2)).max() for each in carriers)
    assert calm < 0.3 * rough


@pytest.mark.parametrize("over", [flat(2.2), lambda x, y: ramp(x, y) + 1.6])
def test_a_ceiling_changes_nothing(over):
    assert_allclose(hips(warp(WALK, ground=(ramp, over))), hips(warp(WALK, ground=(ramp,))))


def test_a_bridge_is_followed_over_the_floor_beneath():
    assert_allclose(
        hips(warp(CYCLE, ground=(ramp, flat(-0.1)), frames=200))[20:],
        hips(warp(CYCLE, ground=(ramp,), frames=200))[20:],
        atol=0.02,
    )


def test_ground_that_starts_overhead_is_climbed_on_to():
    result = warp(WALK, ground=(lambda x, y: ramp(x, y) + 5,))
    assert_allclose(hips(result), hips(warp(WALK, ground=(ramp,))) + 5 * vec.UP, atol=1e-6)


def test_a_gap_is_bridged_and_named():
    def broken(x, y):
        return np.where((y < -1) & (y > -2), np.nan, ramp(x, y))

    result = warp(WALK, ground=(broken,))
    assert_allclose(hips(result)[:, 2], hips(warp(WALK, ground=(ramp,)))[:, 2], atol=0.15)
    assert "on frames 27 to 52" in result.warnings[0]


def test_a_wall_is_not_climbed_unless_step_height_allows():
    layers = (flat(0.0), lambda x, y: np.where(y < -1.5, 1.0, np.nan))
    low, high = (hips(warp(WALK, ground=layers, step_height=s))[-1, 2] for s in (0.6, 1.3))
    assert (low, high) == pytest.approx((0.93, 1.93), abs=0.06)


def test_no_ground_at_all_leaves_it_level():
    result = warp(WALK, ground=(flat(np.nan),))
    assert_allclose(hips(result), hips(warp(WALK)), atol=0.012)
    assert "nowhere under" in result.warnings[0]


def test_an_in_place_cycle_on_a_ramp_still_loops():
    result = warp(CYCLE, ground=(ramp,))
    assert_allclose(result.motion.clip.positions[0], result.motion.clip.positions[-1], atol=1e-3)
    assert np.abs(gaps(result, ramp)[result.motion.foot_contacts[0].planted]).max() < 0.02


def test_the_root_rises_with_the_ground():
    object_motion = warp(WALK, ground=(ramp,), root_motion="OBJECT").motion.object_motion
    assert_allclose(
        object_motion.position[10:-10, 2], ramp(*object_motion.position[10:-10].T[:2]), atol=0.15
    )
