"""How the roll of a limb and the lean of a trunk are carried over, each shown by its fault."""

from dataclasses import replace

import numpy as np
from poses import TIME, acted, jump, retargeted

from posewright.core.math import quat, vec
from posewright.core.math.vec import FORWARD, LEFT
from support import ACTOR_FIGURE, about, edited, solve

SKELETON = ACTOR_FIGURE.skeleton


def roll(rotations, name, rig=SKELETON):
    """The degrees that a bone of `rig` rolls about the left arm, which is spread."""
    clip = retargeted(acted(rotations), rig, foot_ik=False).motion.clip
    return np.degrees(quat.twist_angle(clip.rotations[:, clip.skeleton.index(name)], LEFT))


def with_twist_bones(part, key):
    """The actor's skeleton with a twist bone beside that part of each arm, from its start."""
    rows = [
        (f"{side}{part}Twist", f"{side}{part}", ACTOR_FIGURE.at(f"{key}.{side[0]}"))
        for side in ("Left", "Right")
    ]
    return edited(SKELETON, rows)


def torso_error(clip, rig):
    """The degrees between the source's line from hips to shoulders and the result's."""
    result = solve(clip, rig, foot_ik=False)
    source, motion = result.retargeted.source, result.motion
    return np.degrees(vec.angle(source.body.torso(clip), motion.body.torso(motion.clip)))


def test_a_shoulder_does_not_collapse_as_its_arm_rolls():
    rig = with_twist_bones("Arm", "upper_arm")
    assert np.abs(roll({"upper_arm.L": about(LEFT, 90)}, "LeftArmTwist", rig)).max() < 25


def test_a_twist_bone_that_starts_at_the_elbow_still_relieves_the_wrist():
    rig = with_twist_bones("ForeArm", "forearm")
    assert roll({"hand.L": about(LEFT, 80)}, "LeftForeArmTwist", rig).min() > 15


def test_an_elbow_is_not_wrung_for_a_roll_that_the_wrist_can_take():
    assert np.abs(roll({"hand.L": about(LEFT, 40)}, "LeftForeArm")).max() < 0.1


def test_a_forearm_does_not_flip_as_the_hand_rolls_right_over():
    assert jump(roll({"hand.L": about(LEFT, 150 + 30 * TIME)}, "LeftForeArm")) < 5


def test_a_trunk_whose_spine_starts_higher_does_not_bow_less():
    heads = SKELETON.heads.copy()
    spine = [ACTOR_FIGURE.bones[f"spine{n}"] for n in (1, 2, 3)]
    heads[spine, 2] = np.linspace(heads[spine[1], 2], heads[spine[2], 2], 3)
    bow = acted({"spine1": about(LEFT, 60)})
    assert torso_error(bow, replace(SKELETON, heads=heads)).max() < 1


def with_shoulders_moved(degrees):
    """The actor's skeleton with its arms set back, as far as that lean would take them."""
    heads, tails = SKELETON.heads.copy(), SKELETON.tails.copy()
    height = (ACTOR_FIGURE.at("upper_arm.L") - ACTOR_FIGURE.at("thigh.L"))[2]
    for side in "LR":
        arm = ACTOR_FIGURE.bones[f"upper_arm.{side}"]
        for points in (heads, tails):
            points[[arm, *SKELETON.below(arm)]] -= height * np.tan(np.radians(degrees)) * FORWARD
    return replace(SKELETON, heads=heads, tails=tails)


def test_a_rig_whose_shoulder_joints_are_set_a_little_back_does_not_stoop():
    clip = solve(acted({}), with_shoulders_moved(3), foot_ik=False).motion.clip
    assert np.degrees(quat.angle(clip.rotations[:, clip.skeleton.index("Spine3")])).max() < 0.5


def test_a_rig_that_leans_back_at_rest_does_not_lean_back_in_every_pose():
    assert torso_error(acted({}), with_shoulders_moved(12)).max() < 4.1
