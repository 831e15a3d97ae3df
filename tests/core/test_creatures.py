"""Bodies with any number of legs, made by giving one trunk several copies of the walk's legs."""

from math import radians

import numpy as np
import pytest
from terrains import hills, ramp

from posewright.core.anim.clip import Clip
from posewright.core.anim.skeleton import Skeleton
from posewright.core.errors import PosewrightError
from posewright.core.math import quat, vec
from posewright.core.rig.body.creature import find_walker
from support import ACTOR_FIGURE, IN_PLACE, WALK, anonymous, warp

PARTS = ("thigh", "shin", "foot", "toe")


def creature(pairs, named=True, legs=PARTS):
    """In place, facing -Y, with a neck and head in front."""
    source, hips = IN_PLACE, ACTOR_FIGURE.bones["hips"]
    rest, still = source.skeleton, quat.identity(len(source))
    rows = []  # name, parent, head, turns, positions

    def add(name, parent, bone, offset, rotations=None, delay=0):
        frames = (np.arange(len(source)) + delay) % 32
        rotations = source.rotations[frames, bone] if rotations is None else rotations
        rows.append(
            (
                name,
                parent,
                rest.heads[bone] + offset,
                rotations,
                source.positions[frames, bone] + offset,
            )
        )
        return len(rows) - 1

    trunk = -1
    for pair in range(pairs):
        ahead = 0.9 * pair * vec.FORWARD
        trunk = add(f"trunk{pair}", trunk, hips, ahead, still)
        for side in "LR":
            bone = trunk
            for part in legs:
                bone = add(
                    f"{part}{pair}.{side}", bone, ACTOR_FIGURE.bones[f"{part}.{side}"], ahead
                )
    neck = add("neck", trunk, hips, ahead + 0.2 * (vec.UP + vec.FORWARD), still)
    add("head", neck, hips, ahead + 0.4 * (vec.UP + vec.FORWARD), still)
    names, parents, heads, rotations, positions = zip(*rows, strict=True)
    heads = np.array(heads)
    skeleton = Skeleton(
        "Beast",
        names,
        parents,
        heads,
        heads + 0.05 * vec.FORWARD,
        quat.identity(len(rows)),
        np.zeros(3),
    )
    skeleton = skeleton if named else anonymous(skeleton)
    return Clip(skeleton, np.stack(rotations, axis=1), np.stack(positions, axis=1), 30.0)


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("pairs", [1, 2, 3, 4])
def test_every_leg_is_found_and_walks_the_hills(pairs, named):
    clip = creature(pairs, named)
    result = warp(clip, ground=(hills,), frames=120, speed_scale=1.1, angle=radians(20))
    legs, went = result.motion.body.legs, result.motion.clip
    assert len(legs) == 2 * pairs
    assert result.slide < 1
    for leg, foot_contacts in zip(legs, result.motion.foot_contacts, strict=True):
        assert (leg.side == "L") == (clip.skeleton.heads[leg.upper, 0] > 0)
        toe = went.positions[foot_contacts.ball & foot_contacts.heel, leg.toe]
        assert np.median(toe[:, 2] - hills(*toe.T[:2])) == pytest.approx(0.01, abs=0.01)


@pytest.mark.parametrize(("share", "degrees"), [(1.0, 20), (0.0, 0)])
def test_four_legs_tilt_the_body_with_the_ground(share, degrees):
    clip = warp(creature(2), ground=(ramp,), frames=90, body_tilt=share).motion.clip
    ahead = quat.rotate(clip.rotations[45, 0], vec.FORWARD)
    assert np.degrees(np.arcsin(ahead[2])) == pytest.approx(degrees, abs=2.5)


def test_four_legs_turn_the_trunk_and_the_neck_turns_back():
    clip = warp(creature(2), angle=radians(50)).motion.clip
    headings = np.degrees(vec.azimuth(quat.rotate(clip.rotations[0, [0, -2, -1]], vec.FORWARD)))
    assert headings == pytest.approx([50, 25, 0], abs=0.5)


def test_foot_bones_overrule_what_is_found():
    body = find_walker(creature(3), ["foot0.L", "foot0.R", "foot2.R"])
    assert {body.skeleton.names[leg.upper] for leg in body.legs} == {
        "thigh0.L",
        "thigh0.R",
        "thigh2.R",
    }
    assert len(find_walker(WALK, ["LeftFoot", "RightFoot"]).arms) == 2


@pytest.mark.parametrize(
    ("feet", "message"),
    [((), "No legs found in 'Beast'"), (["paw"], "no bone 'paw'"), (["neck"], "no shin and thigh")],
)
def test_no_legs(feet, message):
    with pytest.raises(PosewrightError, match=message):
        find_walker(creature(1, legs=()), feet)
