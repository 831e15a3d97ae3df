"""Tell what a rig's switches do from the constraints that they turn on, whatever their names."""

from collections.abc import Mapping, Sequence

import numpy as np

from .anatomy import Anatomy
from .mechanism import COPIES_ROTATION, Kind, Mechanism, Switch

LOW = 0.25  # share of the body's height; IK that reaches for a point below it is a leg's
SETTINGS = (0.0, 1.0)  # of a switch


def choose(
    body: Anatomy, states: Mapping[Switch, Sequence[Mechanism]], mode: str, keep: bool
) -> dict[Switch, float]:
    """Return values for the switches that hand joints from one set of controls to another.

    `states` has the rig with each switch at each of `SETTINGS`. For limbs, `mode` is IK, FK or
    AUTO, which gives IK legs and FK arms, or with `keep` leaves each limb as it is. Any other
    chain, such as a spine, gets the controls that turn its joints directly. IK stretch is switched
    off, except with `keep`.
    """
    heights, found = body.skeleton.heads[:, 2], {}
    low = heights.min() + LOW * np.ptp(heights)
    for switch, rigs in states.items():
        trails = [[rig.copy_trail(bone) for bone in body.led_by] for rig in rigs]
        tips = [
            [rig.ik_of[trail[-1]].point[2] for trail in own if _in_limb(rig, trail[-1])]
            for rig, own in zip(rigs, trails, strict=True)
        ]
        steered = [
            sum(any(_is_steered(rig, bone) for bone in trail) for trail in own)
            for rig, own in zip(rigs, trails, strict=True)
        ]
        stretching = [sum(each.stretches for each in rig.iks) for rig in rigs]
        if len(tips[0]) != len(tips[1]):
            ik = int(len(tips[1]) > len(tips[0]))
            is_leg = sum(tip < low for tip in tips[ik]) > sum(tip < low for tip in tips[1 - ik])
            automatic = round(switch.value) == ik if keep else is_leg
            wants_ik = automatic if mode == "AUTO" else mode == "IK"
            found[switch] = SETTINGS[ik if wants_ik else 1 - ik]
        elif steered[0] != steered[1]:
            found[switch] = SETTINGS[int(np.argmin(steered))]
        elif stretching[0] != stretching[1] and not keep:
            found[switch] = SETTINGS[int(np.argmin(stretching))]
    return found


def _in_limb(rig: Mechanism, bone: int) -> bool:
    return bone in rig.ik_of and len(rig.ik_of[bone].chain) > 1


def _is_steered(rig: Mechanism, bone: int) -> bool:
    """Tell whether a bone aims at something, or blends rotations, so no one control turns it."""
    return bone in rig.ik_of or any(
        each.kind in (Kind.AIM, Kind.TURN) or (each.kind in COPIES_ROTATION and not each.full)
        for each in rig.of(bone)
    )
