"""Straighten the limbs that are one bone, which are solved with a stand-in knee or elbow.

But for `with_steady_feet`, each pose stands alone, so the leading axis may be characters too.
"""

from dataclasses import replace

import numpy as np

from ..anim.clip import Clip
from ..math import quat, vec
from ..math.time_filter import run_means
from ..math.vec import FLAT, UP, Array
from ..rig import stance
from ..rig.body.model import Limb
from ..rig.sole import Sole
from .motion import Motion

STEPPING = (0.5, 0.8)  # the downward part of a leg over which it comes to keep its foot's place
CLEARANCE = 0.05  # leg lengths by which a swinging foot passes over the ground
PIVOT = np.radians([8, 16])  # of spread about its mean, over which a wobble is a real turn
LIFTED = 10.0  # how fast a foot stops carrying the hips as it rises, in their height for its own


def prepare_rigid_limbs(motion: Motion) -> Motion:
    """Pose such limbs as the steps must see them: arms straight, and stand-in feet flat.

    A foot that rolled would take the end of its leg along the ground.
    """
    rotations = _straight_arms(motion)
    for foot in (leg.bones[-1] for leg in _driven(motion, "leg")):
        rotations[foot] = quat.mul(quat.yaw(_facing(motion, foot)), motion.reference[foot])
    return motion.reposed(rotations)


def with_steady_feet(motion: Motion) -> Motion:
    """Take the wobble out of such a leg's facing while it is planted, as a block shows that."""
    rotations = {}
    for sole, contacts in zip(motion.soles, motion.foot_contacts, strict=True):
        if sole.leg in _driven(motion, "leg"):
            foot, planted = sole.leg.bones[-1], contacts.frames(motion.time_filter)
            facing = np.unwrap(_facing(motion, foot))
            wobble = (facing - run_means(planted, facing)) * planted
            wobble *= 1 - vec.smoothstep(np.sqrt(run_means(planted, wobble**2)), *PIVOT)
            rotations[foot] = quat.mul(quat.yaw(-wobble), motion.clip.rotations[:, foot])
    return motion.reposed(rotations)


def straighten_limbs(motion: Motion) -> Motion:
    """Point each such limb at its wrist or ankle, and keep the feet on the ground.

    A straight leg is longer than the bent one was, so the hips rise. A leg that would then scuff
    is drawn up into the body, as it has no knee to lift it.
    """
    body, clip, rotations = motion.body, motion.clip, _straight_arms(motion)
    soles = [sole for sole in motion.soles if sole.leg in _driven(motion, "leg")]
    for sole in soles:
        rotations |= dict.fromkeys(sole.leg.bones, _straight_leg(clip, sole))
    straight = motion.reposed(rotations)
    if not soles or body.mover not in motion.driven:
        return straight

    before, after = (np.array([_height(s, c) for s in motion.soles]) for c in (clip, straight.clip))
    risen, clearance = before - before.min(axis=0), CLEARANCE * body.leg_length()
    lacking = before - np.maximum(risen - clearance, 0.0) - after
    let_down = np.maximum(clearance - risen, 0.0)  # how far a foot that is landing may reach out
    lacking *= 1 - stance.laid_out(stance.leg_steepness(body, clip))
    free = [
        sole in soles and sole.leg.upper not in clip.skeleton.connected for sole in motion.soles
    ]
    lift = (lacking + LIFTED * risen).min(axis=0)
    if not all(free):
        lift = np.maximum(lift, (lacking - np.minimum(risen, clearance)).max(0))
    moves = {
        sole.leg.upper: np.outer(np.maximum(own - lift, -most), UP)
        for sole, own, most, slides in zip(motion.soles, lacking, let_down, free, strict=True)
        if slides
    }
    return replace(
        straight, clip=straight.clip.reposed({}, moves | {body.mover: np.outer(lift, UP)})
    )


def pointed_straight(clip: Clip, limb: Limb) -> dict[int, Array]:
    """Return the rotations, (F, 4) by bone, that point both segments of a limb at its end."""
    upper, lower = limb.segments(clip)
    return {
        bone: quat.mul(quat.between(segment, upper + lower), clip.rotations[:, bone])
        for bone, segment in ((limb.upper, upper), (limb.lower, lower))
    }


def _driven(motion: Motion, kind: str) -> list[Limb]:
    limbs = motion.body.rigid_limbs
    return [limb for limb in limbs if limb.kind == kind and limb.upper in motion.driven]


def _facing(motion: Motion, foot: int) -> Array:
    """Return a foot's yaw, (F,), by its sideways axis, which a step does not tilt."""
    left = quat.rotate(motion.from_reference(foot), vec.LEFT)
    yaw: Array = np.arctan2(left[:, 1], left[:, 0])
    return yaw


def _straight_arms(motion: Motion) -> dict[int, Array]:
    rotations: dict[int, Array] = {}
    for arm in _driven(motion, "arm"):
        rotations |= dict.fromkeys(arm.bones, pointed_straight(motion.clip, arm)[arm.upper])
    return rotations


def _straight_leg(clip: Clip, sole: Sole) -> Array:
    """Return the rotation, (F, 4), of a leg that rocks on the edge of its sole without sliding."""
    leg, foot = sole.leg, clip.rotations[:, sole.leg.bones[-1]]
    hip, _, ankle = leg.joints(clip)
    length, aside = leg.length(clip), (ankle - hip) * FLAT
    out = vec.unit(aside)
    flat = quat.mul(foot, quat.inverse(sole.flat))
    edge = np.maximum((quat.unrotate(flat, -out) @ np.array([sole.heel, sole.ball]).T).max(1), 0.0)
    sine = np.minimum((vec.norm(aside) - edge) / np.hypot(length, edge), 1.0)
    tilt = (np.arctan2(edge, length) + np.arcsin(sine))[:, None]
    along, rocked = vec.unit(ankle - hip), np.sin(tilt) * out - np.cos(tilt) * UP
    stepping = vec.smoothstep(-along[:, 2], *STEPPING)
    along += stepping[:, None] * (rocked - along)
    at_rest = clip.skeleton.offsets[leg.lower]
    on_foot = quat.mul(quat.between(quat.rotate(foot, at_rest), along), foot)
    thigh = clip.rotations[:, leg.upper]
    on_thigh = quat.mul(quat.between(quat.rotate(thigh, at_rest), along), thigh)
    return quat.slerp(on_thigh, on_foot, stepping)


def _height(sole: Sole, clip: Clip) -> Array:
    """Return the height of the lowest point of a foot, (F,)."""
    foot = quat.mul(clip.rotations[:, sole.leg.bones[-1]], quat.inverse(sole.flat))
    return sole.heights(sole.leg.joints(clip)[2], foot)
