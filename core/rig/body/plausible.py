"""Tell whether two pairs of branches can be the legs and the arms of one whole body.

A body that lacks a limb still has branches that match in length, such as its head and its one arm.
"""

import numpy as np

from ...math import vec
from ...math.vec import Array
from .. import names
from .evidence import Evidence
from .limbs import LimbPair
from .model import LIMB_ROLES
from .trunk import roots_midpoint

# Each must hold in at least one pose, unless the names vouch for the limbs.
MAX_TWIST = np.radians(35)  # between the line of the hips and that of the shoulders
MAX_LEG_SPREAD = np.radians(70)  # legs that never come closer are arms
MIN_HIP_ANGLE = np.radians(60)  # between legs and torso; "arms" beside the legs are a skirt
MAX_OFF_CENTRE = 0.3  # of the shoulders' width, from the plane between the hips

MAX_ARM_REACH = 1.6  # heights of the shoulders; longer ones are wings, and cannot hang
# One limb is cut short if it ends within this share of the other's next segment,
MAX_STUMP = 0.7
MIN_SEGMENT = 0.3  # and that is this share of the limb, or it is only a helper


def is_plausible(evidence: Evidence, legs: LimbPair, arms: LimbPair) -> bool:
    """Say whether these are placed as legs and arms are, and not named as something else."""
    if any(_named_otherwise(evidence, pair) for pair in (legs, arms)):
        return False
    ends = _at(evidence, legs, 2)
    height = vec.norm(roots_midpoint(evidence, arms) - ends.mean(axis=1)).max()
    beyond = max(evidence.reach[bone] for bone in arms.at(2) or arms.path[-1])
    if not is_named(evidence, arms, "arm") and arms.length + beyond > MAX_ARM_REACH * height:
        return False
    spread = vec.angle(*(ends - _at(evidence, legs, 0)).swapaxes(0, 1)).min()
    if not is_named(evidence, legs, "leg") and spread > MAX_LEG_SPREAD:
        return False
    if is_named(evidence, arms, "arm") and is_named(evidence, legs, "leg"):
        return True
    hips, shoulders = (np.subtract(*_at(evidence, p, 0).swapaxes(0, 1)) for p in (legs, arms))
    twist = vec.angle(hips, shoulders)
    torso = roots_midpoint(evidence, arms) - roots_midpoint(evidence, legs)
    if (vec.angle(torso, ends.mean(axis=1) - roots_midpoint(evidence, legs)) < MIN_HIP_ANGLE).all():
        return False
    centred = np.abs(vec.dot(torso, vec.unit(hips))) < MAX_OFF_CENTRE * vec.norm(shoulders)
    return bool((np.minimum(twist, np.pi - twist) < MAX_TWIST).any() and centred.any())


def is_cut_short(evidence: Evidence, pair: LimbPair) -> bool:
    """Say whether one of two limbs ends where the other goes on, as when it is cut at the elbow."""

    def onward(bone: int) -> tuple[float, float]:
        """Return how far the bone's longest branch goes, and how far its first joint is."""
        children = evidence.skeleton.children[bone]
        own = [b for b in children if evidence.names[b].part != "extra" and not evidence.is_end(b)]
        steps = ((evidence.offsets[b] + evidence.reach[b], evidence.offsets[b]) for b in own)
        return max(steps, default=(0.0, 0.0))

    # What goes on from a hand that is named so is a prop.
    named_end = any(evidence.names[bone].part in ("hand", "foot") for bone in pair.at(2) or ())
    for bones in pair.path[: pair.joints[2] + (not named_end)]:
        (short, _), (_, step) = sorted(map(onward, bones))
        if step > MIN_SEGMENT * pair.length and short < MAX_STUMP * step:
            return True
    return False


def is_named(evidence: Evidence, pair: LimbPair, kind: str) -> bool:
    """Say whether the names on both sides call this an "arm" or a "leg"."""
    joints = [(pair.at(joint), role) for joint, role in enumerate(LIMB_ROLES[kind])]
    return all(
        any(bones and evidence.names[bones[column]].evidence(role) > 0 for bones, role in joints)
        for column in (0, 1)
    )


def _named_otherwise(evidence: Evidence, pair: LimbPair) -> bool:
    """Say whether a side is named as the head, or as hair or the like. Wings can be arms."""
    for bones in zip(*pair.path[pair.joints[0] : pair.joints[2] + 1], strict=True):
        words = [names.terms(evidence.skeleton.names[bone]) for bone in bones]
        parts = {evidence.names[bone].part for bone in bones}
        if parts == {"extra"} and not any("wing" in each for each in words):
            return True
        if parts & {"neck", "head"} and not any(evidence.names[bone].side for bone in bones):
            return True
    return False


def _at(evidence: Evidence, pair: LimbPair, joint: int) -> Array:
    """Return one joint of both limbs, (poses, 2, 3). With no hand or foot, they end at tails."""
    if bones := pair.at(joint):
        return evidence.joints[:, list(bones)]
    return evidence.tips[:, list(pair.path[-1])]
