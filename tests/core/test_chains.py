from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from posewright.core.anim.clip import Clip
from posewright.core.anim.skeleton import forward_kinematics
from posewright.core.errors import PosewrightError
from posewright.core.math import quat, vec
from posewright.core.retarget.chains import BoneMap, Chain
from posewright.core.settings import ChainSettings
from support import (
    ACTOR_FIGURE,
    BRUTE,
    LANKY,
    WALK,
    about,
    degrees_between,
    edited,
    path_of,
    rotation_of_bone,
    solve,
)


def posed(skeleton=ACTOR_FIGURE.skeleton, translations=None, **rotations):
    rotations, translations = (
        {skeleton.index(n): v for n, v in x.items()} for x in (rotations, translations or {})
    )
    return Clip(skeleton, *forward_kinematics(skeleton, 1, rotations, translations), 30.0)


def changed(clip, figure, name, **settings):
    chains = [
        replace(chain, settings=replace(chain.settings, **settings))
        if chain.name == name
        else chain
        for chain in solve(clip, figure).retargeted.chains
    ]
    return solve(clip, figure, BoneMap(chains)).motion.clip


TWISTED = posed(Spine1=about(vec.UP, 20), Spine2=about(vec.UP, 40), Spine3=about(vec.UP, 60))


def spine_twists(clip):
    return [
        np.degrees(quat.twist_angle(rotation_of_bone(clip, LANKY, f"spine{n}")[0], vec.UP))
        for n in range(1, 6)
    ]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [12, 24, 36, 48, 60]),
        ({"rotation": "ONE_TO_ONE"}, [20, 40, 60, 60, 60]),
        ({"rotation": "NONE"}, [0] * 5),
        ({"weight": 0.5}, [6, 12, 18, 24, 30]),
    ],
)
def test_three_spine_bones_onto_five(settings, expected):
    assert_allclose(spine_twists(changed(TWISTED, LANKY, "spine", **settings)), expected, atol=0.01)


def test_fingers_point_as_the_sources_do():
    clip = solve(WALK, LANKY).motion.clip
    for a, b in (("index1.L", "index2.L"), ("pinky2.R", "pinky3.R"), ("thumb1.R", "thumb2.R")):
        ours, theirs = (
            path_of(c, f, b) - path_of(c, f, a) for c, f in ((clip, LANKY), (WALK, ACTOR_FIGURE))
        )
        assert np.degrees(vec.angle(ours, theirs)).max() < 0.01


def test_a_finger_that_the_source_lacks_follows_its_neighbour():
    source = posed(edited(ACTOR_FIGURE.skeleton, remove=["LeftPinky1"]))
    chains = {chain.name: chain for chain in solve(source, LANKY).retargeted.chains}
    assert chains["pinky.L"].source == ("LeftRing1", "LeftRing3")


def test_a_twist_bone_takes_its_share_of_the_wrists_roll():
    clip = solve(posed(LeftHand=about(vec.LEFT, 80)), LANKY).motion.clip
    forearm = rotation_of_bone(clip, LANKY, "forearm.L")
    assert degrees_between(
        rotation_of_bone(clip, LANKY, "forearm_twist.L"), forearm
    ) == pytest.approx(48, abs=1)
    assert degrees_between(rotation_of_bone(clip, LANKY, "hand.L"), forearm) == pytest.approx(
        80, abs=1
    )


def test_with_no_twist_bone_the_forearm_relieves_the_wrist():
    clip = solve(posed(LeftHand=about(vec.LEFT, 120)), BRUTE).motion.clip
    assert (
        degrees_between(
            rotation_of_bone(clip, BRUTE, "hand.L"), rotation_of_bone(clip, BRUTE, "forearm.L")
        )
        < 80
    )
    assert (
        degrees_between(
            rotation_of_bone(clip, BRUTE, "hand.L"), rotation_of_bone(clip, BRUTE, "upper_arm.L")
        )
        > 115
    )


def test_twist_bones_within_a_limb_leave_its_joints_in_place():
    middle = (BRUTE.at("upper_arm.L") + BRUTE.at("forearm.L")) / 2
    rows = [("roll.L", "upper_arm.L", middle), ("roll.R", "upper_arm.R", middle * [-1, 1, 1])]
    rig = edited(BRUTE.skeleton, rows, parents={"forearm.L": "roll.L", "forearm.R": "roll.R"})
    source = posed(LeftArm=about(vec.LEFT, 80))
    split, plain = solve(source, rig).motion.clip, solve(source, BRUTE).motion.clip
    assert_allclose(path_of(split, BRUTE, "hand.L"), path_of(plain, BRUTE, "hand.L"), atol=1e-9)
    full = rotation_of_bone(plain, BRUTE, "upper_arm.L")
    lags = [
        degrees_between(split.rotations[:, split.skeleton.index(n)], full)
        for n in ("upper_arm.L", "roll.L")
    ]
    assert_allclose(np.ravel(lags), [40, 20], atol=1)


@pytest.mark.parametrize(
    ("mode", "moved"), [("NONE", 0), ("ABSOLUTE", 0.2), ("SCALED", 0.2 * 0.66 / 0.86)]
)
def test_a_prop_bone_keeps_its_translation(mode, moved):
    source = edited(ACTOR_FIGURE.skeleton, [("prop", "LeftHand", ACTOR_FIGURE.tip("hand.L"))])
    rig = edited(BRUTE.skeleton, [("sword", "hand.L", BRUTE.tip("hand.L"))])
    clip = posed(source, {"prop": 0.2 * vec.UP})
    prop = Chain("prop", ("prop", "prop"), ("sword", "sword"), ChainSettings(translation=mode))
    result = solve(clip, rig, BoneMap([*solve(clip, rig).retargeted.chains, prop])).motion.clip
    assert_allclose(
        result.translation(result.skeleton.index("sword"))[0], moved * vec.UP, atol=1e-4
    )


def test_stretch_lengthens_a_chain_in_the_same_ratio():
    gap = ACTOR_FIGURE.at("spine2") - ACTOR_FIGURE.at("spine1")
    clip = changed(posed(translations={"Spine2": gap}), LANKY, "spine", translation="STRETCH")
    length = vec.norm(path_of(clip, LANKY, "spine5") - path_of(clip, LANKY, "spine1"))
    assert length == pytest.approx(1.5 * vec.norm(LANKY.at("spine5") - LANKY.at("spine1")))


def test_a_hand_goal_brings_a_broad_characters_hand_to_the_centre_line():
    clap = posed(LeftArm=about(vec.UP, -80), LeftForeArm=about(vec.UP, -147))
    assert abs(path_of(clap, ACTOR_FIGURE, "hand.L")[0, 0]) < 0.02
    by_angle, by_goal = (
        path_of(changed(clap, BRUTE, "arm.L", ik=ik), BRUTE, "hand.L")[0, 0] for ik in (0, 1)
    )
    assert abs(by_goal) < 0.03 < 0.1 < by_angle


def test_a_removed_chain_is_not_driven():
    chains = [chain for chain in solve(WALK, BRUTE).retargeted.chains if chain.name != "head"]
    motion = solve(WALK, BRUTE, BoneMap(chains)).motion
    assert motion.clip.skeleton.index("head") not in motion.driven


def test_a_lopsided_body_is_found_with_chains_or_without():
    lopsided = replace(BRUTE.skeleton, heads=BRUTE.skeleton.heads.copy())
    arm = [BRUTE.bones["upper_arm.L"], *lopsided.below(BRUTE.bones["upper_arm.L"])]
    lopsided.heads[arm] += 2 * (lopsided.heads[arm] - BRUTE.at("clavicle.L"))
    plain = solve(WALK, BRUTE)
    assert solve(WALK, lopsided).retargeted.body.roles == plain.retargeted.body.roles
    named = solve(WALK, lopsided, BoneMap(plain.retargeted.chains))
    assert named.retargeted.body.roles == plain.retargeted.body.roles


@pytest.mark.parametrize(
    ("chain", "message"),
    [
        (
            Chain("x", ("Hedd", "Hedd"), ("root", "root")),
            "Chain 'x': 'Actor' has no bone 'Hedd'. Did you mean 'Head'",
        ),
        (Chain("x", ("Head", "Neck"), ("root", "root")), "'Neck' is not below 'Head'"),
        (Chain("x", ("Head", "Head"), ("neck", "neck")), "Chains 'neck' and 'x' both drive 'neck'"),
        (Chain("head", ("Head", "Head"), ("head", "head")), "Two chains are named 'head'"),
    ],
)
def test_bad_chains(chain, message):
    with pytest.raises(PosewrightError, match=message):
        solve(WALK, BRUTE, BoneMap([*solve(WALK, BRUTE).retargeted.chains, chain]))


def with_clavicles(figure, length, sweep=0.0):
    """`length` is a share of half the shoulders' width, and they start `sweep` of it ahead."""
    heads = figure.skeleton.heads.copy()
    left, right = (heads[figure.bones[f"upper_arm.{side}"]].copy() for side in "LR")
    half = (left - right) / 2
    for side, start in (("L", left - length * half), ("R", right + length * half)):
        heads[figure.bones[f"clavicle.{side}"]] = start + sweep * vec.norm(half) * vec.FORWARD
    return replace(figure, skeleton=replace(figure.skeleton, heads=heads))


def shrug(figure, degrees, roll=0.0):
    rotations = {
        figure.bones[f"clavicle.{side}"]: quat.mul(
            about(vec.FORWARD, sign * degrees), about(vec.LEFT, roll)
        )
        for side, sign in (("L", 1), ("R", -1))
    }
    return Clip(figure.skeleton, *forward_kinematics(figure.skeleton, 1, rotations), 30.0)


def shoulders(clip, figure):
    """Their width, and their height above the head's base."""
    left, right, head = (
        path_of(clip, figure, k)[0] for k in ("upper_arm.L", "upper_arm.R", "head")
    )
    return np.array([vec.norm(left - right), left[2] - head[2]])


@pytest.mark.parametrize("sweep", [0.0, 0.8])
def test_a_short_clavicles_shrug_does_not_fold_a_long_one_into_the_neck(sweep):
    short, long = with_clavicles(ACTOR_FIGURE, 0.4), with_clavicles(ACTOR_FIGURE, 0.95, sweep)
    source = shrug(short, 60)
    width, height = shoulders(solve(source, long).motion.clip, long)
    their_width, their_height = shoulders(source, short)
    at_rest = shoulders(shrug(long, 0), long)[1]
    assert width >= their_width
    assert height - at_rest == pytest.approx(their_height - at_rest, rel=0.2)


def test_a_short_clavicle_turns_no_further_than_the_sources():
    short = with_clavicles(ACTOR_FIGURE, 0.3)
    clip = solve(shrug(ACTOR_FIGURE, 25, roll=15), short).motion.clip
    wanted = rotation_of_bone(shrug(short, 25, roll=15), short, "clavicle.L")
    assert degrees_between(rotation_of_bone(clip, short, "clavicle.L"), wanted) < 0.1


def test_one_to_one_copies_a_clavicles_angle():
    source = shrug(with_clavicles(ACTOR_FIGURE, 0.4), 60)
    clip = changed(source, ACTOR_FIGURE, "clavicle.L", rotation="ONE_TO_ONE")
    clavicle, chest = (
        rotation_of_bone(clip, ACTOR_FIGURE, key) for key in ("clavicle.L", "spine3")
    )
    assert degrees_between(clavicle, chest) == pytest.approx(60, abs=0.1)
