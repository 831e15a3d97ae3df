"""The finder of animals, on seeded random bodies that know their own parts."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from beasts import DEER
from menagerie import HIND, HIND_NAMES, Bones, biped, quadruped, tipped
from numpy.testing import assert_allclose

from posewright.core.anim.clip import Clip
from posewright.core.anim.skeleton import forward_kinematics
from posewright.core.math import quat, vec
from posewright.core.rig.body.animal import (
    animal_parts,
    find_animal,
    find_any_body,
    tail_of,
    wings_of,
)
from posewright.core.rig.body.creature import find_walker
from posewright.core.rig.body.partial import find_humanoid
from posewright.core.stack.recipe import Recipe
from posewright.core.stack.run import run
from posewright.core.stack.sources import from_retarget
from support import WALK, anonymous

TROT = DEER.trot(1)


def retargeted(clip, rig):
    return run(from_retarget(clip, rig, Recipe()), Recipe())


def verdict(specimen):
    if (body := find_animal(specimen.skeleton, {})) is None:
        return "not found"
    parts = animal_parts(body) | {leg.name: leg.bones for leg in body.legs}
    named = {
        *specimen.chains,
        *(name for name in parts if name.startswith(("leg", "wing", "tail"))),
    }
    wrong = {name for name in named if parts.get(name) != specimen.chains.get(name)}
    turn = quat.mul(body.skeleton.orientations[0], quat.inverse(specimen.standing.orientations[0]))
    # With no skin, a tip of a few degrees cannot be told from paws of other lengths.
    tilted = np.degrees(vec.angle(quat.rotate(turn, vec.UP), vec.UP)) > (
        3 if body.skeleton.skin else 12
    )
    if body.doubts:
        return "doubted"
    return (
        "wrong legs"
        if tilted or any("leg" in name for name in wrong)
        else "wrong part"
        if wrong
        else "right"
    )


def test_random_quadrupeds_are_right_or_doubted():
    counts = Counter(verdict(quadruped(seed)) for seed in range(150))
    print(dict(counts))
    assert counts["wrong legs"] == counts["wrong part"] == 0
    assert counts["right"] >= 145


def test_dinosaurs_birds_and_apes_are_no_quadrupeds():
    assert [seed for seed in range(150) if find_animal(biped(seed), {})] == []
    assert {len(find_walker(Clip.at_rest(biped(seed))).legs) for seed in range(12)} == {2}


@pytest.mark.parametrize("seed", range(6))
def test_a_warp_finds_the_same_legs(seed):
    skeleton = quadruped(seed).skeleton
    assert find_walker(Clip.at_rest(skeleton)).limbs == find_animal(skeleton, {}).limbs


def test_a_level_biped_has_its_tail_with_no_names():
    for seed in range(0, 18, 3):
        skeleton = biped(seed)
        tail = tail_of(find_humanoid(anonymous(skeleton)))
        assert len(tail) == 4
        assert skeleton.children[tail[-1]] == []
        assert skeleton.parents[tail[0]] == 0


def person():
    bones = Bones()
    chest = bones.line("spine", None, 4, (0, 0, 1.05), (0, 0, 1.6))[-1]
    bones.chain(["neck", "head"], chest, [(0, 0, 1.6), (0, 0, 1.72), (0, 0, 1.95)])
    bones.both(HIND_NAMES, "spine0", np.array(HIND[3]) + 0.1 * vec.LEFT)
    arm = [(0.2, 0, 1.55), (0.5, 0.02, 1.55), (0.78, 0, 1.55), (0.9, 0, 1.55)]
    bones.both(["upper_arm", "forearm", "hand"], chest, arm)
    return bones


@pytest.mark.parametrize("word", ["Wing", "ala"])
def test_a_winged_person_has_wings_and_a_cape_is_none(word):
    bones = person()
    wing = [(0.06, 0.12, 1.45), (0.4, 0.3, 1.7), (0.8, 0.35, 1.8), (1.2, 0.4, 1.6)]
    bones.both([f"{word}{n}" for n in range(3)], "spine3", wing)
    bones.both(["a", "b", "c"], "spine3", np.linspace((0.15, 0.15, 1.5), (0.3, 0.3, 0.3), 4))
    body = find_any_body(bones.skeleton(0.04))
    found = {name: [body.skeleton.names[b] for b in run] for name, run in wings_of(body).items()}
    assert found == {f"wing.{side}": [f"{word}{n}.{side}" for n in range(3)] for side in "LR"}
    assert tail_of(body) == ()


def test_a_coat_to_the_floor_is_no_pair_of_legs():
    bones = person()
    for word, y in (("a", -0.3), ("b", 0.3)):
        panel = np.linspace((0.12, y / 3, 1), (0.25, y, 0), 5)
        bones.both([f"{word}{n}" for n in range(4)], "spine0", panel)
    assert find_animal(anonymous(bones.skeleton(0.04)), {}) is None


def test_a_spider_has_eight_legs_with_their_knees_up():
    bones = Bones()
    bones.chain(["thorax", "head"], None, [(0, 0.2, 0.4), (0, -0.3, 0.4), (0, -0.5, 0.45)])
    for n, angle in enumerate((0.9, 0.3, -0.3, -0.9)):
        out = np.array([np.cos(angle), np.sin(angle), 0])
        joints = [(0.15, 0.4), (0.3, 0.4), (0.8, 0.8), (1.25, 0.25), (1.35, 0)]
        names = [f"{word}{n}" for word in ("a", "b", "c", "d")]
        bones.both(names, "thorax", [far * out + high * vec.UP for far, high in joints])
    for turn in (quat.IDENTITY, quat.from_axis_angle(vec.LEFT, 1.2)):
        body = find_animal(tipped(bones.skeleton(0.02), turn), {})
        found = {leg.name: [body.skeleton.names[b] for b in leg.bones] for leg in body.legs}
        assert found == {
            f"leg{n + 1 if n else ''}.{side}": [f"{word}{n}.{side}" for word in "bcd"]
            for n in range(4)
            for side in "LR"
        }


def test_hooves_under_ik_targets_with_no_parent_are_its_feet():
    bones = Bones()
    bones.chain(["Body"], None, [(0, 0, 0.6), (0, 0, 0.9)])
    bones.chain(["Back", "Torso", "Chest"], "Body", [(0, y, 1.1) for y in (0.6, 0.3, -0.2, -0.6)])
    bones.chain(["Neck", "Head"], "Chest", [(0, -0.7, 1.1), (0, -1, 1.5), (0, -1.3, 1.3)])
    fore = [(0.02, -0.6, 1.1), (0.2, -0.6, 0.9), (0.2, -0.63, 0.5), (0.2, -0.6, 0.12)]
    hind = [(0.02, 0.6, 1.1), (0.2, 0.6, 1), (0.2, 0.5, 0.7), (0.2, 0.72, 0.45), (0.2, 0.68, 0.12)]
    bones.both(["FrontShoulder", "FrontUpperLeg", "FrontLowerLeg"], "Chest", fore)
    bones.both(["BackShoulder", "BackLeg", "BackUpperLeg", "BackLowerLeg"], "Back", hind)
    for word, ankle in (("Front", fore[-1]), ("Back", hind[-1])):
        hoof = np.array(ankle) - [(0, 0, 0), (0, 0.04, 0.08), (0, 0.14, 0.1)]
        bones.both([f"IK{word}Leg", f"{word}Hoof"], None, hoof)
        bones.both([f"Pole{word}"], "Body", [(0.2, ankle[1] - 1, 0.5), (0.2, ankle[1] - 1, 0.6)])
        bones.bare |= {f"Pole{word}.L", f"Pole{word}.R"}
    result = retargeted(TROT, bones.skeleton(0.04))
    chains = {chain.name: chain.target for chain in result.retargeted.chains}
    assert chains["leg2.L"] == ("FrontUpperLeg.L", "IKFrontLeg.L")
    assert chains["leg.R"] == ("BackLeg.R", "BackLowerLeg.R")
    clip = result.motion.clip
    for word, ankle in (("Front", fore[-1]), ("Back", hind[-1])):
        shin, foot = (clip.skeleton.index(name) for name in (f"{word}LowerLeg.L", f"IK{word}Leg.L"))
        assert_allclose(clip.carry(shin, np.array(ankle)), clip.positions[:, foot], atol=1e-6)
    assert result.slide < 1
    assert result.warnings == []


def rested_otherwise(clip, turns):
    """The same motion, on a skeleton that rests with each bone turned by (B, 4) `turns`."""
    old = clip.skeleton
    heads = forward_kinematics(old, 1, dict(enumerate(turns[:, None])))[1][0]
    tails = heads + quat.rotate(turns, old.tails - old.heads)
    new = replace(old, heads=heads, tails=tails, orientations=quat.mul(turns, old.orientations))
    return replace(clip, skeleton=new, rotations=quat.mul(clip.rotations, quat.inverse(turns)))


def joints(clip):
    return retargeted(clip, quadruped(3, {"root"}).standing).motion.clip.positions


@pytest.mark.parametrize("motion_too", [False, True])
def test_a_source_may_rest_tipped(motion_too):
    turn = quat.from_axis_angle(vec.LEFT, -np.pi / 2)
    clip = rested_otherwise(TROT, np.tile(turn, (len(TROT.skeleton), 1)))
    assert_allclose(joints(clip.rotated(turn) if motion_too else clip), joints(TROT), atol=1e-3)


def test_a_source_whose_rest_is_only_offsets_is_found_from_its_motion():
    skeleton = TROT.skeleton
    clip = rested_otherwise(TROT, quat.between(skeleton.tails - skeleton.heads, vec.LEFT))
    assert find_animal(clip.skeleton, {}) is None
    assert find_animal(clip.skeleton, {}, clip=clip).limbs == find_animal(skeleton, {}).limbs
    result = retargeted(clip, quadruped(3, {"root"}).standing)
    assert max(result.slide, result.ground_error) < 1
    assert vec.norm(result.motion.clip.positions - joints(TROT)).mean() < 0.05


def test_wings_that_the_source_lacks_are_keyed_and_stay_out_of_the_floor():
    rig = quadruped(1, {"wings"}).standing
    wings = [bone for bone, name in enumerate(rig.names) if name.startswith(("wing", "feather"))]
    heads = rig.heads.copy()
    heads[wings] = heads[wings] * (3, 1, 0) + 1.1 * vec.UP
    rig, hips = replace(rig, heads=heads, skin=None), TROT.skeleton.index("grupa")
    roll = quat.from_axis_angle(vec.FORWARD, np.full(len(TROT), 0.3))
    motion = retargeted(TROT.reposed({hips: roll}), rig).motion
    clip, own = motion.clip, [motion.clip.skeleton.index(rig.names[bone]) for bone in wings]
    assert set(own) <= motion.driven
    assert min(clip.carry(motion.body.hips, heads[bone])[:, 2].min() for bone in wings) < -0.3
    assert -0.05 < clip.positions[:, own, 2].min() < 0.2


def test_a_level_tail_stays_low_when_the_source_lifts_its_hanging_one():
    bones = [TROT.skeleton.index(f"cola{n}") for n in range(DEER.tail)]
    level = quat.from_axis_angle(vec.LEFT, np.full(len(TROT), np.arctan2(0.3, 0.7)))
    clip = TROT.reposed(dict.fromkeys(bones, level))
    rig = clip.skeleton
    heads, tails = rig.heads.copy(), rig.tails.copy()
    heads[bones, 2] = tails[bones, 2] = heads[bones[0], 2]
    posed = retargeted(clip, replace(rig, heads=heads, tails=tails)).motion.clip
    first, last = (posed.positions[:, posed.skeleton.index(rig.names[bones[n]])] for n in (0, -1))
    assert 0 < np.degrees(np.arcsin(vec.unit(last - first)[:, 2])).mean() < 10  # and not 23


@pytest.mark.parametrize("traits", [{"horns", "wings"}, {"tipped", "collars", "nameless"}])
def test_a_person_on_an_animal_has_its_forelegs_for_arms_and_a_doubt(traits):
    specimen = quadruped(2, traits)
    body = retargeted(WALK.take(np.arange(8)), specimen.skeleton).retargeted.body
    assert body.limbs["arm.L"].bones == specimen.chains["leg2.L"]
    assert "stands on 4 legs, but its source on two" in " ".join(body.doubts)


@pytest.mark.parametrize("seed", range(3))
def test_an_animal_on_a_biped_is_doubted(seed):
    body = retargeted(TROT, biped(seed)).retargeted.body
    assert "its source stands on 4 legs" in " ".join(body.doubts)
