"""The finder on bodies that lack parts, and on what their files declare."""

from collections import Counter
from dataclasses import replace

import pytest
from partial_rigs import random_case

from posewright.core.anim.clip import Clip
from posewright.core.errors import PosewrightError
from posewright.core.math import vec
from posewright.core.retarget.chains import BoneMap, Chain
from posewright.core.rig.body.partial import find_humanoid
from posewright.services.demo.figure import Build, make_figure
from support import (
    BRUTE,
    WALK,
    about,
    anonymous,
    degrees_between,
    edited,
    rotation_of_bone,
    solve,
    with_rest,
)

PLAIN = make_figure(Build("Plain", root=True))


def real_roles(body):
    made_up = body.skeleton.stand_ins
    return {role: bone for role, bone in body.roles.items() if bone not in made_up}


def outcome(case):
    try:
        body = find_humanoid(case.skeleton)
    except PosewrightError:
        return "refused"
    found = {r: bone for r, bone in real_roles(body).items() if not r.startswith(("hips", "toe"))}
    if found == case.roles:
        return "right"
    return "doubted" if any("It has no" not in doubt for doubt in body.doubts) else "wrong"


def test_on_random_rigs_the_finder_is_right_or_says_what_it_doubts():
    cases = [random_case(seed) for seed in range(250)]
    outcomes = [outcome(case) for case in cases]
    assert [case.story for case, o in zip(cases, outcomes, strict=True) if o == "wrong"] == []
    assert {o for case, o in zip(cases, outcomes, strict=True) if case.named} == {"right"}
    whole = Counter(o for c, o in zip(cases, outcomes, strict=True) if c.story.startswith("whole"))
    assert whole["right"] == whole.total() > 10


@pytest.mark.parametrize("cut", ["clavicle.L", "forearm.L"])
def test_the_head_is_never_the_other_arm(cut):
    body = find_humanoid(edited(BRUTE.skeleton, remove=[cut]))
    names = {role: body.skeleton.names[bone] for role, bone in real_roles(body).items()}
    assert all(role == name for role, name in names.items())
    assert {"head", "upper_arm.R", "hand.R"} <= names.keys()


def test_what_is_missing_is_named_with_its_mend():
    (doubt,) = find_humanoid(
        edited(PLAIN.skeleton, remove=["thigh.L", "thigh.R", "clavicle.R"])
    ).doubts
    assert "no right arm and no legs" in doubt
    assert "'leg.L', 'leg.R', 'arm.R'" in doubt


@pytest.mark.parametrize("named", [True, False], ids=["named", "nameless"])
@pytest.mark.parametrize("parent", [None, "root"])
def test_a_spine_that_is_not_under_the_hips_is_hung_from_them(parent, named):
    skeleton = edited(PLAIN.skeleton, parents={"spine1": parent})
    body = find_humanoid(skeleton if named else anonymous(skeleton))
    assert body.roles == find_humanoid(PLAIN.skeleton).roles
    assert body.skeleton.parents[PLAIN.bones["spine1"]] == PLAIN.bones["hips"]


def test_a_declared_map_outweighs_names_and_proportions():
    joints = {"UpperArm": "clavicle", "LowerArm": "upper_arm", "Hand": "forearm"}
    joints |= {"UpperLeg": "thigh", "LowerLeg": "shin", "Foot": "foot"}
    declared = [("hips", "hips"), ("spine", "spine1"), ("chest", "spine3"), ("head", "neck")]
    declared += [
        (word + joint, f"{bone}.{side}")
        for word, side in (("left", "L"), ("right", "R"))
        for joint, bone in joints.items()
    ]
    skeleton = replace(PLAIN.skeleton, declared=tuple(declared))
    body = find_humanoid(skeleton)
    assert body.roles["upper_arm.L"] == PLAIN.bones["clavicle.L"]
    assert body.roles["head"] == PLAIN.bones["neck"]
    assert [skeleton.names[bone] for bone in body.parts["spine"]] == ["spine1", "spine2", "spine3"]
    assert find_humanoid(skeleton, left=-vec.LEFT).roles["foot.L"] == PLAIN.bones["foot.R"]


def test_a_declared_map_that_is_out_of_order_is_passed_over():
    roles = (("hips", "head"), ("leftUpperArm", "hand.L"), ("leftHand", "upper_arm.L"))
    body = find_humanoid(replace(PLAIN.skeleton, declared=roles))
    assert body.roles == find_humanoid(PLAIN.skeleton).roles


@pytest.mark.parametrize("named", [True, False], ids=["named", "nameless"])
def test_the_ankle_is_where_the_shin_ends(named):
    rows, parents = [], {}
    for side in "LR":  # the first is the less clearly named, and the second carries on downward
        rows.append((f"heel_roll.{side}", f"shin.{side}", PLAIN.at(f"foot.{side}")))
        parents[f"foot.{side}"] = f"heel_roll.{side}"
    skeleton = edited(
        PLAIN.skeleton, rows, parents=parents, rename=lambda n: n.replace("heel_roll", "ankle")
    )
    skeleton.heads[[PLAIN.bones["foot.L"], PLAIN.bones["foot.R"]]] -= 0.04 * vec.UP
    body = find_humanoid(skeleton if named else anonymous(skeleton))
    assert skeleton.names[body.roles["foot.L"]] == "ankle.L"


def test_a_map_of_one_arm_is_enough_for_a_rig_in_which_nothing_is_found():
    gone = ["thigh.L", "thigh.R", "clavicle.R", "neck"]
    fingers = [f"{name}1.L" for name in ("thumb", "index", "middle", "ring", "pinky")]
    named = edited(PLAIN.skeleton, remove=gone + fingers)
    rig = anonymous(named)
    with pytest.raises(PosewrightError, match="No body found in 'Plain'"):
        solve(WALK, rig)
    ends = tuple(rig.names[named.index(name)] for name in ("upper_arm.L", "hand.L"))
    result = solve(WALK, rig, BoneMap([Chain("arm.L", ("LeftArm", "LeftHand"), ends)]))
    source, posed = result.retargeted.source, result.motion
    for wanted, found in zip(
        source.body.limbs["arm.L"].segments(source.clip),
        posed.body.limbs["arm.L"].segments(posed.clip),
        strict=True,
    ):
        assert vec.angle(wanted, found).max() < 0.05


def test_a_capture_that_rests_in_a_squat_is_no_creature():
    index, turns = WALK.skeleton.index, {}
    for side in ("Left", "Right"):
        turns |= {
            index(f"{side}UpLeg"): about(vec.LEFT, -45),
            index(f"{side}Leg"): about(vec.LEFT, 45),
        }
    clip = with_rest(WALK, turns | {index("Spine1"): about(vec.LEFT, 40)})
    body = find_humanoid(clip.skeleton, clip)
    assert not body.crouches
    assert not body.stoops


@pytest.mark.parametrize("gone", [["LeftShoulder", "RightShoulder"], ["LeftUpLeg"]])
def test_cutting_limbs_from_a_capture_leaves_the_rest_as_it_was(gone):
    bent = WALK.reposed({WALK.skeleton.index("Spine1"): about(vec.UP, 35)})
    skeleton = edited(bent.skeleton, remove=gone)
    kept = [bent.skeleton.index(name) for name in skeleton.names]
    cut = Clip(skeleton, bent.rotations[:, kept], bent.positions[:, kept], bent.fps)
    results = [solve(clip, BRUTE, foot_ik=False) for clip in (bent, cut)]
    assert results[1].retargeted.source.reference.rest_pose == "T-pose"
    for key in ("hips", "foot.R", "head"):
        whole, partial = (rotation_of_bone(each.motion.clip, BRUTE, key) for each in results)
        assert degrees_between(whole, partial).max() < 3


def test_the_stubs_that_led_to_missing_limbs_are_no_limbs():
    rows = [
        (f"{side}HipJoint", "Hips", WALK.skeleton.heads[0] + [x, 0, 0])
        for side, x in (("L", 0.03), ("R", -0.03))
    ]
    skeleton = edited(WALK.skeleton, rows, remove=["LeftUpLeg", "RightUpLeg", "LeftArm"])
    assert find_humanoid(skeleton).lacks == {"leg.L", "leg.R", "arm.L"}
