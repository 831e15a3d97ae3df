from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from posewright.core.math import quat, vec
from support import (
    BRUTE,
    OPEN_WALK,
    SPROUT,
    WALK,
    about,
    degrees_between,
    path_of,
    rotation_of_bone,
    solve,
)


@pytest.mark.parametrize("clip", [WALK, OPEN_WALK])
def test_the_root_takes_the_travel_and_the_hips_keep_their_sway(clip):
    kept, rooted = (solve(clip, BRUTE, root_motion=mode).motion.clip for mode in ("KEEP", "ROOT"))
    assert_allclose(rooted.positions[:, 1:], kept.positions[:, 1:])
    root, hips = path_of(rooted, BRUTE, "root"), path_of(rooted, BRUTE, "hips")
    assert_allclose(root[:, 1], hips[:, 1], atol=0.01)
    assert np.ptp(root[:, 2]) == 0
    assert np.ptp(root[16:-16, 0]) < 0.3 * np.ptp(hips[:, 0])


def test_with_no_root_bone_the_object_travels():
    motion = solve(WALK, SPROUT, root_motion="ROOT").motion
    assert_allclose(
        motion.object_motion.position[:, 1], path_of(motion.clip, SPROUT, "hips")[:, 1], atol=0.01
    )


def test_in_place_loops_and_keeps_the_bounce():
    kept, still = (
        solve(WALK, BRUTE, root_motion=mode).motion.clip for mode in ("KEEP", "IN_PLACE")
    )
    assert np.abs(path_of(still, BRUTE, "hips")[:, :2]).max() < 0.03
    assert_allclose(still.positions[0], still.positions[-1], atol=1e-5)
    assert_allclose(still.positions[..., 2], kept.positions[..., 2])


def test_turning_goes_with_the_travel_if_asked():
    curve = about(vec.UP, np.linspace(0, 90, len(WALK)))[:, None]
    clip = replace(
        WALK,
        rotations=quat.mul(curve, WALK.rotations),
        positions=quat.rotate(curve, WALK.positions),
    )
    rooted, still = (
        solve(clip, BRUTE, root_motion=m, root_turns=True).motion.clip for m in ("ROOT", "IN_PLACE")
    )
    assert degrees_between(rotation_of_bone(rooted, BRUTE, "root"), curve[:, 0]).max() < 3
    assert np.degrees(quat.angle(rotation_of_bone(still, BRUTE, "hips"))).max() < 10


def test_a_loop_with_root_motion_that_starts_far_away_is_warned_of():
    def said(clip=OPEN_WALK, **settings):
        looped = {"time": True, "loop": True, "trim_start": 30, "root_motion": "ROOT"}
        return " ".join(solve(clip, BRUTE, **looped | settings).warnings)

    assert "--keep-start" in said() and "--start-at-character" not in said()
    assert "--start-at-character" in said(
        replace(OPEN_WALK, positions=OPEN_WALK.positions + 3 * vec.LEFT)
    )
    for mend in ({"keep_start": True}, {"root_motion": "KEEP"}, {"root_motion": "IN_PLACE"}):
        assert "loop starts" not in said(**mend)
