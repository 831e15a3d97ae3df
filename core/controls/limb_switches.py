"""Tell what a rig's switches do from the constraints that they turn on, whatever their names."""

from collections.abc import Mapping, Sequence

import numpy as np

from .anatomy import Anatomy
from .mechanism import COPIES_ROTATION, Kind, Mechanism, Switch

LOW = 0.25  # share of the body's height; IK that reaches for a point below it is a leg's
TRUNK = 0.4  # share of the joints; the spine carries more, and an arm with its fingers fewer
SETTINGS = (0.0, 1.0)  # of a switch


def choose(
    body: Anatomy, states: Mapping[Switch, Sequence[Mechanism]], mode: str, keep: bool
) -> dict[Switch, float]:
    """Return values for the switches that hand joints from one set of controls to another.

    `states` has the rig with each switch at each of `SETTINGS`. For limbs, `mode` is IK, FK or
    AUTO, which gives IK legs and FK arms, or with `keep` leaves each limb as it is. The trunk
    gets the controls that turn its joints directly. Except with `keep`, so does any other chain,
    and IK is given its poles and no stretch.
    """
    heights, found = body.skeleton.heads[:, 2], {}
    low = heights.min() + LOW * np.ptp(heights)
    for switch, rigs in states.items():
        trails = [[rig.copy_trail(bone) for bone in body.led_by] for rig in rigs]
        tips = [
            [rig.ik_of[trail[-1]].point[2] for trail in own if _in_limb(rig, trail[-1])]
            for rig, own in zip(rigs, trails, strict=True)
        ]
        steered = [_count_steered(rig, body.led_by) for rig in rigs]
        slack = [sum(ik.stretches + (ik.pole is None) for ik in rig.iks) for rig in rigs]
        if len(tips[0]) != len(tips[1]):
            ik = int(len(tips[1]) > len(tips[0]))
            is_leg = sum(tip < low for tip in tips[ik]) > sum(tip < low for tip in tips[1 - ik])
            automatic = round(switch.value) == ik if keep else is_leg
            wants_ik = automatic if mode == "AUTO" else mode == "IK"
            found[switch] = SETTINGS[ik if wants_ik else 1 - ik]
        elif steered[0] != steered[1] and not keep:
            found[switch] = SETTINGS[int(np.argmin(steered))]
        elif slack[0] != slack[1] and len(rigs[0].iks) == len(rigs[1].iks) and not keep:
            found[switch] = SETTINGS[int(np.argmin(slack))]
    return found | for_trunk(body, states)


def for_trunk(body: Anatomy, states: Mapping[Switch, Sequence[Mechanism]]) -> dict[Switch, float]:
    """Return the values of the switches that give the trunk controls which turn it directly."""
    joints = body.skeleton
    carrying = [j for j in joints.order if len(joints.below(j)) > TRUNK * len(joints)]
    trunk, found = [body.led_by[joint] for joint in carrying], {}
    for switch, rigs in states.items():
        steered = [_count_steered(rig, trunk) for rig in rigs]
        if steered[0] != steered[1]:
            found[switch] = SETTINGS[int(np.argmin(steered))]
    return found


def _count_steered(rig: Mechanism, bones: Sequence[int]) -> int:
    return sum(any(_is_steered(rig, each) for each in rig.copy_trail(bone)) for bone in bones)


def _in_limb(rig: Mechanism, bone: int) -> bool:
    return bone in rig.ik_of and len(rig.ik_of[bone].chain) > 1


def _is_steered(rig: Mechanism, bone: int) -> bool:
    """Tell whether a bone aims at something, or blends rotations, so no one control turns it."""
    return bone in rig.ik_of or any(
        each.kind in (Kind.AIM, Kind.TURN) or (each.kind in COPIES_ROTATION and not each.full)
        for each in rig.of(bone)
    )
