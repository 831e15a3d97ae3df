"""Planted feet from a source with no toes, and on a character with very short legs."""

from dataclasses import replace

import numpy as np
from rough import jittered, with_local

from posewright.core.analysis.contacts import Contact
from posewright.core.ik.foot_goals import feet_of
from posewright.core.math import quat, vec
from posewright.services.demo.figure import CAST, make_figure
from support import ACTOR_FIGURE, LANKY, OPEN_WALK, about, edited, path_of, solve, warp

BONES, NAMES = ACTOR_FIGURE.bones, ACTOR_FIGURE.skeleton.names


def chibi():
    """A skeleton whose hips are as wide as its legs are long."""
    figure = make_figure(CAST[1])
    skeleton, hip = figure.skeleton, figure.skeleton.heads[figure.bones["thigh.L"]]
    ankle = skeleton.heads[figure.bones["foot.L"], 2]
    cut = 1 - 2 * hip[0] / (hip[2] - ankle)

    def squashed(points):
        return points - cut * (points[:, 2:].clip(ankle, hip[2]) - ankle) * vec.UP

    ends = {name: squashed(getattr(skeleton, name)) for name in ("heads", "tails")}
    return replace(skeleton, skin=None, **ends)


def test_a_still_ankle_stays_still_under_a_foot_whose_rotation_is_noise():
    skeleton = edited(OPEN_WALK.skeleton, remove=[NAMES[BONES[f"toe.{side}"]] for side in "LR"])
    rough = jittered(OPEN_WALK, 8, blur=0.05, bones=[BONES["foot.L"], BONES["foot.R"]])
    rows = [NAMES.index(name) for name in skeleton.names]
    poses = {name: getattr(rough, name)[:, rows] for name in ("rotations", "positions")}
    result = solve(replace(rough, skeleton=skeleton, **poses), LANKY).motion.clip
    for foot in ("foot.L", "foot.R"):
        still = vec.norm(np.diff(path_of(OPEN_WALK, ACTOR_FIGURE, foot), axis=0)) < 1e-3
        speeds = vec.norm(np.diff(path_of(result, LANKY, foot)[:, :2], axis=0)) * 30
        assert still.sum() > 10 and speeds[still].mean() < 0.02 * LANKY.build.leg


def test_wide_hips_may_twist_over_planted_feet():
    hips, times = BONES["hips"], np.arange(60)

    def twist(rotations, _):
        turns = quat.yaw(np.radians(40) * np.sin(times / 6))
        rotations[:, hips] = quat.mul(turns, rotations[:, hips])

    standing = with_local(OPEN_WALK.take(np.full(60, 3)), twist)
    contacts = [Contact("leg.L", 1, 60), Contact("leg.R", 1, 60)]
    dance = solve(standing, ACTOR_FIGURE, contacts=contacts).motion.clip
    assert solve(dance, chibi(), contacts=contacts).slide < 1


def test_short_legs_stand_on_steps_at_the_height_that_the_source_does():
    def steps(x, y):
        return 0.2 * np.floor(np.maximum(-y, 0) / 0.9)

    def sway(rotations, _):
        rotations[:, BONES["hips"]] = quat.mul(about([0, 1, 0], 12), rotations[:, BONES["hips"]])
        for side in "LR":
            thigh = BONES[f"thigh.{side}"]
            rotations[:, thigh] = quat.mul(about([0, 1, 0], -12), rotations[:, thigh])

    climb = warp(with_local(OPEN_WALK, sway), ground=[steps]).motion.clip
    motion = solve(climb, chibi()).motion
    for sole, foot, contacts in zip(
        motion.soles, feet_of(motion), motion.foot_contacts, strict=True
    ):
        heights = (sole.heights(foot.ankle, foot.foot) - motion.floor) / motion.body.leg_length()
        off = (heights - contacts.heights.min(axis=0))[contacts.raised]
        assert len(off) > 10 and np.abs(off).mean() < 0.02
