"""The report's figures come from the finished pose, and a bad one is warned of with its frames."""

import re
from dataclasses import replace

import numpy as np
import pytest

from posewright.core.math import vec
from posewright.core.retarget.chains import BoneMap
from support import ACTOR_FIGURE, BRUTE, OPEN_WALK, WALK, solve, warp

LEG = ACTOR_FIGURE.build.leg
STANDING = WALK.take(np.full(90, 8))


def moved(clip, offsets):
    return replace(clip, positions=clip.positions + offsets[:, None])


def frames_in(warning):
    return [int(each) for each in re.findall(r"\d+", warning.partition(" on ")[2])]


def test_a_sound_result_has_no_warning():
    result = solve(OPEN_WALK, BRUTE)
    assert (result.slide < 0.5, result.ground_error < 0.5, result.warnings) == (True, True, [])


def test_a_slide_is_measured_where_no_contact_was_found():
    """Feet that glide too fast to count as planted, which is where Foot IK does nothing."""
    glide = np.clip(np.arange(90) - 30, 0, 30) / 30
    result = warp(moved(STANDING, np.outer(glide, 0.9 * LEG * vec.LEFT)))
    assert not any(each.start < 45 < each.end for each in result.contacts)
    assert 15 < result.slide < 35  # 90 for a third of the time
    (warning,) = result.warnings
    assert warning.startswith("A foot slides on frames")
    assert frames_in(warning) == pytest.approx([31, 60], abs=3)
    assert warning.endswith("raise Max Speed under Contacts.")


@pytest.mark.parametrize("foot_ik", [True, False])
def test_a_quick_skid_that_splits_a_contact_is_not_taken_for_a_step(foot_ik):
    skid = np.outer(np.clip(np.arange(90) - 40, 0, 3) / 3, 0.2 * LEG * vec.LEFT)
    (warning,) = warp(moved(STANDING, skid), foot_ik=foot_ik).warnings
    assert frames_in(warning) == pytest.approx([41, 43], abs=2)


def test_the_slide_is_the_speed_of_the_feet():
    result = warp(
        moved(STANDING, np.outer(np.arange(90) / 30, 0.1 * LEG * vec.LEFT)), foot_ik=False
    )
    assert result.slide == pytest.approx(10, rel=0.01)
    assert result.warnings == [
        "A foot slides on frames 1 to 89. Switch on Foot IK, at a level of detail that runs it."
    ]


def test_removing_the_contacts_does_not_hide_a_slide():
    kept, removed = (solve(OPEN_WALK, BRUTE, scale=0.75, contacts=c) for c in (None, []))
    assert kept.slide < 1
    assert removed.slide > 6
    assert "slides on frames" in removed.warnings[0]


def test_one_skid_in_a_long_clip_is_named():
    skid = np.outer(np.clip(np.arange(900) - 500, 0, 10) / 10, 0.1 * LEG * vec.LEFT)
    result = warp(moved(WALK.take(np.full(900, 8)), skid), foot_ik=False)
    assert result.slide < 1
    assert frames_in(result.warnings[0]) == pytest.approx([501, 510], abs=2)


def test_a_foot_in_the_floor_is_named():
    dip = np.outer((np.arange(90) >= 50) & (np.arange(90) < 55), -0.12 * LEG * vec.UP)
    (warning,) = warp(moved(STANDING, dip), foot_ik=False).warnings
    assert warning.startswith("A foot is in the ground, or planted above it, on frames 51 to 55.")


def test_limbs_far_from_the_source_are_named():
    offsets = {f"upper_arm.{side}": (1.6, 0.0, 0.0) for side in "LR"}
    result = solve(OPEN_WALK, BRUTE, BoneMap(offsets=offsets), hand_turn=0.0)
    assert result.limb_error > 25
    assert "degrees from the source's on frames 1 to 85" in result.warnings[0]
