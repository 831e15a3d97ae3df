"""The end of the stack: place the pelvis, and solve each leg once for its foot's goal."""

from dataclasses import replace

import numpy as np

from ..math import quat, vec
from ..math.vec import FLAT, UP, Array
from ..rig.body.extras import toes_of
from ..settings import FootSettings
from ..steps.foot_ik import EASE
from .motion import Motion
from .two_bone import TwoBoneIK

PELVIS_EASE = 0.08  # seconds
KNEE_EASE = 0.035
# Leg lengths.
STRICT_DROP = 0.3  # that the pelvis may sink further, for a long or a high step
STRICT_MISS = 0.006  # by which a calm knee may miss its goal
STRICT_SOFTNESS = 0.005  # kept in hand, so that a knee does not lock


def solve_legs(motion: Motion, settings: FootSettings, hold: Array, strict: bool) -> Motion:
    """`hold` is how firmly planted feet must reach their goals, by leg and frame.

    A retarget keeps close to its source's knees. A `strict` solve puts the goals first.
    """
    if motion.goals is None:
        return motion
    time_filter = motion.time_filter
    planted = hold * [
        time_filter.eased(each.frames(time_filter), EASE) for each in motion.foot_contacts
    ]
    if strict:
        surge = _surge(motion, planted, settings.soft_reach + STRICT_SOFTNESS)
        motion = motion.carried(quat.IDENTITY, np.zeros(3), surge, motion.body.mover)
    clip = motion.clip
    move = _pelvis_rise(motion, planted, settings, strict)[:, None] * UP
    # A warp has moved and retimed the poses that those arms were meant for.
    rotations = motion.arms_after(move[:, 2]) if motion.arms_after and not strict else {}
    for sole, goal, weight, down in zip(motion.soles, motion.feet(), hold, planted, strict=True):
        if not weight.any():
            continue
        leg, hinge = sole.leg, motion.hinge(sole.leg)
        reach = goal.ankle - clip.positions[:, leg.upper] - move
        if strict:
            bend = _strict_bend(motion, hinge, reach, down, settings.soft_reach)
        else:
            bend = time_filter.smooth(
                hinge.bend_for(vec.norm(reach), settings.soft_reach), KNEE_EASE
            )
        reach += _against_slide(reach, hinge.span_at(bend)) * (down[:, None] if strict else 1.0)
        spins = hinge.aim(bend, reach)
        for bone, spin in zip(leg.bones, spins, strict=False):
            rotations[bone] = quat.mul(spin, clip.rotations[:, bone])
        if leg.end is not None:
            rotations[leg.end] = quat.mul(goal.foot, sole.flat)
        rotations |= dict.fromkeys(toes_of(motion.body, leg), quat.mul(goal.toe, sole.toe_flat))
    clip = clip.reposed(rotations, {motion.body.mover: move})
    driven = motion.driven | {*rotations, motion.body.mover}
    return replace(motion, clip=clip, driven=driven, goals=None)


def _strict_bend(
    motion: Motion, hinge: TwoBoneIK, reach: Array, planted: Array, softness: float
) -> Array:
    """A calm knee that neither locks nor folds flat, nor leaves its foot in a stair or above it."""
    straightest = np.maximum(hinge.span, hinge.longest * (1 - STRICT_SOFTNESS))
    tightest = np.minimum(hinge.span, 0.3 * hinge.longest)
    # A foot in the air may fall short, so its knee has longer to ease.
    zone = np.minimum((softness + 0.04 * (1 - planted)) * hinge.longest, straightest - hinge.span)
    distance = vec.eased_below(np.maximum(vec.norm(reach), tightest), straightest, zone)
    bend = motion.time_filter.smooth(hinge.bend_for(distance, 0.0), KNEE_EASE)
    miss = hinge.span_at(bend) - distance
    # In the air only a miss downwards matters. On the ground, a leg that lies flat would slide.
    spare = np.where(miss < 0, (1 - planted) * miss, 0.0)
    allowed = STRICT_MISS * hinge.longest * (1 - planted * (1 - _uprightness(reach)))
    wanted = distance + spare + allowed * np.tanh((miss - spare) / np.maximum(allowed, vec.TINY))
    bend = hinge.bend_for(wanted, 0.0)
    return np.maximum(bend, hinge.bend_for(straightest, 0.0))


def _against_slide(reach: Array, span: Array) -> Array:
    """Where the leg's span misses its goal, miss by height: that shows far less than a slide."""
    across = vec.norm(reach * FLAT)
    down = -np.sqrt(np.maximum(span**2 - across**2, 0.0))
    return (_uprightness(reach) * (down - reach[:, 2]))[:, None] * UP


def _uprightness(reach: Array) -> Array:
    return vec.smoothstep(-vec.unit(reach)[:, 2], 0.4, 0.7)


def _surge(motion: Motion, planted: Array, softness: float) -> Array:
    """A runner's leg lies too flat for a lower pelvis to help, so the pelvis goes towards it."""
    time_filter, total = motion.time_filter, np.zeros((len(motion.clip), 3))
    for leg, goal, down in zip(motion.body.legs, motion.feet(), planted, strict=True):
        hinge, reach = motion.hinge(leg), goal.ankle - motion.clip.positions[:, leg.upper]
        longest = np.maximum(hinge.span, hinge.longest * (1 - softness))
        flat = vec.norm(vec.unit(reach) * FLAT)
        short = np.maximum(vec.norm(reach) - longest, 0.0) * down * vec.smoothstep(flat, 0.5, 0.75)
        pull = vec.unit(reach * FLAT) * (short / np.maximum(flat, 0.5))[:, None]
        total += time_filter.cover(np.maximum(pull, 0.0), PELVIS_EASE)
        total -= time_filter.cover(np.maximum(-pull, 0.0), PELVIS_EASE)
    return total


def _pelvis_rise(motion: Motion, planted: Array, settings: FootSettings, strict: bool) -> Array:
    """Follow the feet so that knees keep their bend, then sink until every planted foot reaches."""
    time_filter, size = motion.time_filter, motion.body.leg_length()
    softness = settings.soft_reach + STRICT_SOFTNESS * strict
    wanted, trust, ceilings = [], [], []
    for leg, goal, down in zip(motion.body.legs, motion.feet(), planted, strict=True):
        hip, _, ankle = leg.joints(motion.clip)
        reach, posed = hip - goal.ankle, vec.norm(hip - ankle)
        length = motion.hinge(leg).longest
        steep = vec.unit(reach)[:, 2]
        lift = goal.ankle[:, 2] - ankle[:, 2]
        spare = posed - vec.norm(reach + lift[:, None] * UP)
        wanted.append(lift + spare * vec.smoothstep(steep, 0.4, 0.8) / np.maximum(steep, 0.4))
        # The straighter a knee, the more a change of height bends it.
        trust.append((0.1 + down) * (steep**2 + 0.01) / (1.02 - posed / length))
        longest = np.maximum(posed, length * (1 - softness))
        slack = (longest - vec.norm(reach)) / np.maximum(steep, 0.3)
        free = 0.1 + strict * vec.smoothstep(-steep, -0.8, -0.4)
        ceilings.append(slack + (1.0 - down * (steep > 0)) * free * size)
    follow = np.average(wanted, axis=0, weights=trust)
    rise = time_filter.smooth(follow, PELVIS_EASE * (1 + 2 * strict))
    over = np.maximum(rise - np.min(ceilings, axis=0), 0.0)
    drop = (time_filter.cover if strict else time_filter.envelope)(over, PELVIS_EASE)
    return rise - vec.soft_limit(drop, (settings.pelvis_drop + STRICT_DROP * strict) * size)
