"""Animals that rest on their forelegs, and animals that lack a leg."""

from dataclasses import replace

import numpy as np
import pytest
from beasts import DEER
from menagerie import Bones, biped, quadruped, tipped
from numpy.testing import assert_allclose

from posewright.core.math import quat, vec
from posewright.core.rig.body.animal import find_animal
from posewright.core.stack.recipe import Recipe
from posewright.core.stack.run import run
from posewright.core.stack.sources import from_retarget
from support import anonymous

TROT = DEER.trot(1)


def retargeted(clip, rig):
    return run(from_retarget(clip, rig, Recipe()), Recipe())


def kept_without(skeleton, first):
    return [b for b in range(len(skeleton)) if b != first and first not in skeleton.above(b)]


def without(skeleton, first):
    """The skeleton with a branch and its skin cut off."""
    kept = kept_without(skeleton, first)
    if skin := skeleton.skin:
        own = np.isin(skin.owners, kept)
        owners = np.searchsorted(kept, skin.owners[own])
        skin = replace(skin, points=skin.points[own], owners=owners, used=skin.used[kept])
    return replace(skeleton.subset(kept), skin=skin)


def braced():
    """A winged animal whose legs all slant forward, so that they are upright when it is tipped."""
    bones = Bones()
    chest = bones.line("spine", None, 4, (0, 0.6, 1.05), (0, -0.7, 1.05))[-1]
    bones.chain(["neck", "head"], chest, [(0, -0.7, 1.05), (0, -1, 1.4), (0, -1.4, 1.4)])
    bones.line("tail", "spine0", 3, (0, 0.7, 1.05), (0, 1.6, 1))
    for word, parent, y, knee in (("hind", "spine0", 0.6, -0.2), ("fore", chest, -0.6, 0.02)):
        leg = np.array([(0, 0, 1), (0, knee, 0.55), (0, -0.15, 0.1), (0, -0.32, 0.04)])
        bones.both([f"{word}{n}" for n in range(3)], parent, leg + np.array([0.2, y, 0]))
    wing = np.linspace((0.1, -0.4, 1.2), (2.6, -0.9, 1.3), 4)
    bones.both([f"wing{n}" for n in range(3)], chest, wing)
    return bones.skeleton(0.04)


@pytest.mark.parametrize("named", [True, False])
def test_an_animal_that_is_tipped_on_to_its_forelegs_is_no_biped(named):
    skeleton = braced() if named else anonymous(braced())
    expected = find_animal(skeleton, {}).limbs
    for degrees in range(10, 90, 10):
        turn = quat.from_axis_angle(vec.LEFT, np.radians(degrees))
        body = find_animal(tipped(skeleton, turn), {})
        assert body is not None, degrees
        assert (body.limbs, body.doubts) == (expected, ())


def test_a_tipped_biped_is_never_a_quadruped_without_a_doubt():
    for seed in range(18):
        for pitch in (-0.5, 0.3, 1.5):
            body = find_animal(tipped(biped(seed), quat.from_axis_angle(vec.LEFT, pitch)), {})
            assert body is None or body.doubts, (seed, pitch)


@pytest.mark.parametrize("leg", ["leg.R", "leg2.L"])
@pytest.mark.parametrize("traits", [{"root"}, {"tipped", "nameless", "wings"}])
def test_three_legs_step_as_they_would_with_the_fourth(leg, traits):
    specimen = quadruped(3, traits)
    rig = without(specimen.skeleton, specimen.chains[leg][0])
    whole, result = (retargeted(TROT, each) for each in (specimen.skeleton, rig))
    assert f"3 legs and lacks '{leg}'" in " ".join(result.motion.body.doubts)
    names = [name for name in whole.motion.clip.skeleton.names if name in rig.names]
    ours, theirs = (
        clip.positions[:, [*map(clip.skeleton.index, names)]]
        for clip in (result.motion.clip, whole.motion.clip)
    )
    assert_allclose(ours, theirs, atol=0.02)


def test_a_leg_that_the_source_lacks_steps_with_the_one_opposite():
    kept = kept_without(TROT.skeleton, TROT.skeleton.index(DEER.legs["leg2.L"][0]))
    clip = replace(
        TROT,
        skeleton=TROT.skeleton.subset(kept),
        rotations=TROT.rotations[:, kept],
        positions=TROT.positions[:, kept],
    )
    result = retargeted(clip, quadruped(3, {"root"}).standing)
    body, posed = result.motion.body, result.motion.clip
    left, right = (body.limbs[name].joints(posed)[2][:, 1:] for name in ("leg2.L", "leg2.R"))
    assert_allclose(left, right, atol=0.05)
    assert result.slide < 1


def test_a_biped_that_lacks_a_limb_is_no_animal():
    for seed in range(30):
        skeleton = biped(seed)
        for leaf in (b for b in skeleton.order if not skeleton.children[b]):
            assert find_animal(without(skeleton, skeleton.above(leaf)[1]), {}) is None, seed
