"""Find how a capture of a humanoid is tilted, as it is when a camera is not level.

Three cues each measure the direction that is really up: the body's balance over its feet, the plane
of its footprints, and its flat soles. A body may lean and a floor may climb, but only a tilt turns
them all together. Directions are handled as slopes, (2,): their X and Y over their Z.
"""

from typing import NamedTuple

import numpy as np

from ..analysis.contacts import footfall, without_short
from ..anim.clip import Clip
from ..math import quat, vec
from ..math.time_filter import TimeFilter
from ..math.vec import UP, Array
from ..rig import stance
from ..rig.body.model import Body
from ..rig.reference import describe_rest, find_reference, stands_at_rest
from ..rig.sole import Sole, find_soles
from .footprints import STILL_SPEED

LEAST_TILT = np.radians(3.5)  # a smaller one is not told from posture
MOST_TILT = np.radians(42)  # further over, another axis is up
LEAST_GAIN = 4.0  # in chi-square, by which the cues together must fit a tilt better than none
MOST_LOSS = 1.0  # and by which any one of them may fit it worse
MOST_MISFIT = 9.0  # of any one of them; beyond it, they do not tell of one tilt

DEAD_LEVEL = np.radians(1)  # the soles of a tilted capture are hardly ever both within this
LEVEL_SHARE = 0.05  # of the frames; a keyed clip with so many stands level, however it ends

# The frames that count.
ON_ITS_FEET = np.cos(np.radians(55))  # a body that is further over is lying or crawling
MOST_FOLD = np.radians(45)  # between the legs and the torso; a body that folds more may be sitting
LEAST_TIME = 0.2  # seconds with a foot planted
LEAST_STANCE = 0.06  # seconds; a foot is still for less at the top of a jump
RAISED = (0.08, 0.3)  # leg lengths, and share of the gap between the feet: one this much up is held
LEAST_FLAT = 0.15  # seconds for which heel and ball are both still; a runner's foot only rolls

# Balance. Errors are standard deviations, in radians unless they say otherwise.
MASSES = (0.38, 0.40, 0.16, 0.06)  # shares of the body at the shoulders, hips, knees and ankles
ON_BALL = 0.25  # share of a foot's load
GRAVITY = 11.0  # leg lengths a second squared
BALANCE_ERROR = np.radians(1.5)
LOAD_ERROR = 0.2  # share of the gap between two planted feet, as either may bear more
STRAIGHT = 0.96  # of the length from ankle to shoulder, which a body at ease spans
BENT_ERROR = 1.0  # for each share less, since a bent body may be sitting or holding on
SHORT_ERROR = np.radians(8)  # times seconds; a short clip may be keyed, and out of balance
STEP_PER_STANCE = 4  # in time, for a run

# Footprints, in leg lengths.
PRINT_ERROR = 0.008
FEET_DIFFER = 0.03  # between the heights of the left and the right toe joint
USUAL_DRIFT = 0.08  # over the whole clip

SOLE_ERROR = np.radians(2)  # a rest pose's feet are only about flat
SOLES_APART = 0.15  # of the angle between the two, which mostly cancels, as on splayed legs
ONE_SOLE = np.radians(60)  # is taken for that angle if only one is seen


class _Cue(NamedTuple):
    slope: Array  # (2,)
    precision: Array  # (2, 2), the inverse of its covariance

    def misfit(self, slope: Array) -> float:
        return float((slope - self.slope) @ self.precision @ (slope - self.slope))


def stands_upright(body: Body) -> bool:
    """Tell whether the line from a body's ankles to its shoulders shows which way is up."""
    return bool(body.arms) and not body.stoops


def find_tilt(body: Body, clip: Clip, speed: float = STILL_SPEED) -> Array:
    """Return the rotation, (4,), that stands a tilted clip upright, or the identity.

    `speed` is the most that a planted foot may have, in leg lengths a second.
    """
    if not stands_upright(body) or body.is_legless:
        return quat.IDENTITY
    ankles = np.mean([leg.joints(clip)[2] for leg in body.legs], axis=0)
    along = vec.unit(body.centre(clip, "arm") - ankles)
    fold = vec.angle(body.centre(clip) - ankles, body.torso(clip))
    if not (standing := (along[:, 2] > ON_ITS_FEET) & (fold < MOST_FOLD)).any():
        return quat.IDENTITY
    if _stands_level(body, clip, standing):
        return quat.IDENTITY
    # Measured with the body upright, the cues are as good for a large tilt as for a small one.
    guess = quat.between(along[standing].mean(axis=0), UP)
    if not (cues := _cues(body, clip.rotated(guess), standing, speed)):
        return quat.IDENTITY
    precision = sum(cue.precision for cue in cues)
    slope = np.linalg.solve(precision, sum(cue.precision @ cue.slope for cue in cues))
    level = _slope(quat.rotate(guess, UP))
    gains = [cue.misfit(level) - cue.misfit(slope) for cue in cues]
    tilt = quat.between(quat.unrotate(guess, np.append(slope, 1.0)), UP)
    agreed = max(cue.misfit(slope) for cue in cues) < MOST_MISFIT
    # A character's clip may be keyed, with feet that slide anywhere, so those can only object.
    gain = sum(gains if body.skeleton.skin is None else gains[1:])
    borne_out = agreed and gain > LEAST_GAIN and min(gains) > -MOST_LOSS
    return tilt if borne_out and LEAST_TILT < quat.angle(tilt) < MOST_TILT else quat.IDENTITY


def _stands_level(body: Body, clip: Clip, standing: Array) -> bool:
    """Tell whether both feet are often just as level as at rest, on the `standing` frames, (F,)."""
    feet = [leg.end for leg in body.legs if leg.end is not None]
    if not feet or not stands_at_rest(body):
        return False
    ups = quat.rotate(clip.rotations[:, feet][standing], UP)
    return bool((vec.angle(ups, UP) < DEAD_LEVEL).all(axis=1).mean() > LEVEL_SHARE)


def _cues(body: Body, clip: Clip, standing: Array, speed: float) -> list[_Cue]:
    """Measure a nearly upright clip on its `standing` frames, (F,). Footprints are first."""
    pace, soles = stance.pace_of(body, clip), find_soles(body, find_reference(body).rotations)
    fps, size = pace.time_filter.fps, body.leg_length()
    still = footfall(body, clip, soles, *pace, speed).speeds < 1
    balls = np.array([stance.ball_path(leg, clip) for leg in body.legs]) / size
    real = np.array([[leg.name not in body.lacks] for leg in body.legs])
    gaps = (balls - balls[::-1]) * real[::-1, None]
    down = real & standing & (gaps[..., 2] < RAISED[0] + RAISED[1] * vec.norm(gaps * vec.FLAT))
    planted = np.array([without_short(m, LEAST_STANCE * fps) for m in down & still[:, 1]])
    if planted.any(axis=0).sum() < LEAST_TIME * fps:
        return []
    cues = [_footprints(balls, planted), _balance(body, clip, planted, pace.time_filter)]
    if describe_rest(body) not in ("nonsense", "mid-motion"):
        flat = np.array([without_short(m, LEAST_FLAT * fps) for m in planted & still[:, 0]])
        flat &= np.array([[leg.end not in (None, *body.skeleton.stand_ins)] for leg in body.legs])
        if flat.any():
            cues.append(_soles(clip, soles, flat))
    return cues


def _balance(body: Body, clip: Clip, planted: Array, time_filter: TimeFilter) -> _Cue:
    """Measure the mean direction from the `planted` feet, (legs, F), to the centre of mass.

    That is the push of the floor, which is straight up but for what changes the body's velocity.
    """
    size, shoulders = body.leg_length(), body.centre(clip, "arm")
    hips, knees, ankles = np.array([leg.joints(clip) for leg in body.legs]).swapaxes(0, 1)
    mass = np.tensordot(MASSES, [shoulders, *(x.mean(axis=0) for x in (hips, knees, ankles))], 1)
    balls = np.array([stance.ball_path(leg, clip) for leg in body.legs])
    feet, count = ankles + ON_BALL * (balls - ankles), planted.sum(axis=0)
    pushes = mass - (feet * planted[..., None]).sum(axis=0) / np.maximum(count, 1)[:, None]
    spans = vec.norm(shoulders - ankles).max(axis=0) / (size + vec.norm(body.torso(clip)))
    bent = BENT_ERROR * np.maximum(STRAIGHT - spans, 0.0)
    weights = (count > 0) / (BALANCE_ERROR + bent)
    weights /= weights.sum()
    push = weights @ pushes
    # A runner is seldom planted, but if it was captured, each stance stands for a whole step.
    frames = np.count_nonzero(count) * (STEP_PER_STANCE if body.skeleton.skin is None else 1)
    seconds = min(int(frames), len(clip)) / time_filter.fps
    either = LOAD_ERROR * (weights * (count > 1)) @ (feet[0] - feet[1])[:, :2] / push[2]
    velocities = stance.velocity(time_filter, mass)[:, :2] / size
    speeding = (velocities[-1] - velocities[0]) * time_filter.fps / len(clip) / GRAVITY
    error = (
        (BALANCE_ERROR + weights @ bent) ** 2 + (SHORT_ERROR / seconds) ** 2 + speeding @ speeding
    )
    covariance = error * np.eye(2) + np.outer(either, either)
    return _Cue(_slope(push) - speeding, np.linalg.inv(covariance))


def _footprints(balls: Array, planted: Array) -> _Cue:
    """Fit a plane to the `planted` balls of the feet, (legs, F, 3) in leg lengths.

    The fit allows for a drift in time and for feet that differ, so along a line of footprints or
    between two it shows only as much as those cannot explain.
    """
    legs, frames = np.nonzero(planted)
    values = np.column_stack([legs, frames / planted.shape[1], balls[planted]])
    values -= values.mean(axis=0)
    terms, heights = values[:, :-1], values[:, -1]
    moments, products = terms.T @ terms / len(terms), terms.T @ heights / len(terms)
    priors = np.diag([FEET_DIFFER**-2, USUAL_DRIFT**-2, 1.0, 1.0])
    fit = np.linalg.solve(moments + PRINT_ERROR**2 * priors, products)
    variance = PRINT_ERROR**2 + np.mean((heights - terms @ fit) ** 2)
    covariance = np.linalg.inv(moments / variance + priors)
    return _Cue(-(covariance @ products)[2:] / variance, np.linalg.inv(covariance[2:, 2:]))


def _soles(clip: Clip, soles: list[Sole], flat: Array) -> _Cue:
    """Measure the usual normal of the soles on their `flat` frames, (legs, F)."""
    normals = [
        quat.rotate(clip.rotations[frames, sole.leg.bones[-1]], quat.unrotate(sole.flat, UP))
        for sole, frames in zip(soles, flat, strict=True)
        if frames.any()
    ]
    usual = [np.median(each, axis=0) for each in normals]
    # A sole that wanders is on tiptoe or on its edge.
    wander = np.mean([vec.angle(*each).mean() for each in zip(normals, usual, strict=True)])
    apart = vec.angle(*usual) if len(usual) == 2 else ONE_SOLE
    variance = SOLE_ERROR**2 + wander**2 + (SOLES_APART * apart) ** 2
    return _Cue(_slope(np.mean(usual, axis=0)), np.eye(2) / variance)


def _slope(direction: Array) -> Array:
    slope: Array = direction[:2] / max(direction[2], ON_ITS_FEET)
    return slope
