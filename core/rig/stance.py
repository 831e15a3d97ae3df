"""Find which way is up in a clip, how fast it plays, and how its ground moves."""

from typing import NamedTuple

import numpy as np

from ..anim.clip import Clip, loop_period
from ..math import vec
from ..math.time_filter import TimeFilter, runs
from ..math.vec import Array
from .body.model import Body, Limb

NOISE = 0.015  # seconds of blur: it quiets capture jitter, and keeps the brief contacts of a run
LENGTH_SAMPLES = 8  # frames over which a leg is measured, as bones may stretch
MAX_SAMPLES = 200  # frames that a statistic looks at, so that long clips cost no more
LEGS_UNDER = (0.35, 0.6)  # the downward part of a leg over which it comes to hold the hips up

# Slow motion, in which every swing would otherwise be slow enough to pass for a contact.
USUAL_SWING = 0.4  # seconds that a foot takes over a step
SWING_BLUR = 0.04  # seconds, so that jitter does not cut a swing in two
PEAK_PERCENTILE = 98  # of a foot's speed; the maximum may be a glitch
SWING_SPEED = 0.3  # share of the peak speed above which the foot swings
MIN_STRIDE = 0.4  # leg lengths; a shuffle says nothing about timing
MIN_SLOWDOWN = 2.2  # below this the performer is only slow
MAX_SLOWDOWN = 6.0  # keeps one long glide from stretching every filter

# The up axis. Each cue adds to the cosine between an axis and the standing body.
FLOOR_BAND = (-0.08, 0.25)  # leg lengths from zero within which the lowest joint is on the floor
ON_FLOOR_WEIGHT = 0.7  # tells a body that lies on the floor from one that stands along another axis
Z_UP_WEIGHT = 0.4  # settles a doubtful case as Blender's own convention

# The ground under an in-place cycle.
MIN_CYCLE_FRAMES = 6  # fewer hold no stance
MAX_IN_PLACE_TRAVEL = 0.6  # leg lengths; hips that go further really travel
LOW_PERCENTILE = 5  # of a foot's height; the minimum may be a glitch
LOW_BAND = 0.02  # leg lengths above that in which a foot may be on the ground
AGREEMENT_SPEED = 0.1  # leg lengths a second by which velocities of one stance may differ
AGREEMENT_SHARE = 0.25  # and the share of their speed that is added to that
EVEN_STANCE = 0.5  # the share of low paws that agree, above which an animal's stance is even
MIN_AGREEING = 0.3  # share of the low frames; scattered velocities are a dance, not a gait
MIN_GROUND_SPEED = 0.2  # leg lengths a second; an idle's sway is slower
MIN_FOOT_TRAVEL = 0.25  # leg lengths that each foot covers both ways; a stumble goes one way


class Pace(NamedTuple):
    """How fast a Z-up clip plays and how its ground moves, which several analyses share."""

    time_filter: TimeFilter
    ground_velocity: Array  # (3,) in units a second


def pace_of(body: Body, clip: Clip) -> Pace:
    """Measure both `time_filter_of` and `find_ground_velocity`."""
    time_filter = time_filter_of(body, clip)
    return Pace(time_filter, find_ground_velocity(body, clip, time_filter))


def time_filter_of(body: Body, clip: Clip) -> TimeFilter:
    """Make the filter for a clip's signals, which wraps around if the clip loops.

    Its frame rate counts the frames in a second of real time, so it is above the clip's in slow
    motion.
    """
    leg = body.leg_length(clip.sampled(LENGTH_SAMPLES))
    return TimeFilter(clip.fps * _slowdown(body, clip, leg), loop_of(body, clip))


def loop_of(body: Body, clip: Clip) -> int | None:
    """Count the frames in a cycle of the clip, as `loop_period` does, or return None."""
    leg = body.leg_length(clip.sampled(LENGTH_SAMPLES))
    return loop_period(clip.positions[:, list(body.roles.values())], leg, clip.fps)


def _slowdown(body: Body, clip: Clip, leg: float) -> float:
    """Estimate from its steps how many times slower than real time the clip plays.

    A 120 fps capture imported into a 24 fps scene is the usual case. `leg` is the leg's length.
    """
    time_filter, seconds = TimeFilter(clip.fps), [np.zeros(0)]
    for limb in (limb for limb in body.legs if limb.name not in body.lacks):
        path = ball_path(limb, clip)
        speed = vec.norm(time_filter.smooth(time_filter.diff(path), SWING_BLUR))
        first, after = runs(speed > SWING_SPEED * np.percentile(speed, PEAK_PERCENTILE)).T
        covered = vec.norm(path[np.minimum(after, len(path) - 1)] - path[first])
        strides = covered > MIN_STRIDE * leg
        seconds.append((after - first)[strides] / clip.fps)
    swings = np.concatenate(seconds)
    ratio = float(np.median(swings)) / USUAL_SWING if len(swings) else 1.0
    return min(ratio, MAX_SLOWDOWN) if ratio > MIN_SLOWDOWN else 1.0


def find_up(body: Body, clip: Clip) -> str:
    """Find the world axis along which a humanoid stands, as a key of `vec.AXES`.

    Z is preferred, so that a body that lies down is not stood up.
    """
    clip = clip.sampled(MAX_SAMPLES)
    leg = body.leg_length(clip)
    ankles = np.mean([limb.joints(clip)[2] for limb in body.legs], axis=0)
    standing = vec.unit(body.centre(clip, "arm") - ankles).mean(axis=0)
    joints = clip.positions[:, list(body.roles.values())]

    def score(name: str) -> float:
        axis = vec.AXES[name]
        lowest = (joints @ axis).min(axis=1) / leg
        on_floor = np.mean((lowest > FLOOR_BAND[0]) & (lowest < FLOOR_BAND[1]))
        prior = Z_UP_WEIGHT if name == "Z" else 0.0
        along = max(float(standing @ axis), 0.0)  # a lying body may have its feet in the air
        return float(along + ON_FLOOR_WEIGHT * on_floor + prior)

    return max(vec.AXES, key=score)


def velocity(time_filter: TimeFilter, path: Array) -> Array:
    """Differentiate a (frames, 3) path, with capture jitter smoothed away.

    Returns (frames, 3), in units a second from each frame to the next.
    """
    return time_filter.smooth(time_filter.diff(path), NOISE) * time_filter.fps


def ball_path(leg: Limb, clip: Clip) -> Array:
    """Return the world path, (frames, 3), of the toe joint, or of the ankle if there is none."""
    return leg.joints(clip)[2] if leg.toe is None else clip.positions[:, leg.toe]


def leg_steepness(body: Body, clip: Clip) -> Array:
    """Return the downward part of the direction from each hip to its ankle, (legs, frames)."""
    joints = (leg.joints(clip) for leg in body.legs)
    return np.array([vec.unit(hip - ankle)[:, 2] for hip, _, ankle in joints])


def laid_out(steepness: Array) -> Array:
    """Turn a `leg_steepness` into a weight, (frames,): 1 with no leg under the hips, else 0."""
    return 1 - vec.smoothstep(steepness.max(axis=0), *LEGS_UNDER)


def find_ground_velocity(body: Body, clip: Clip, time_filter: TimeFilter) -> Array:
    """Find how the ground moves under an in-place cycle, as on a treadmill.

    The clip is Z-up. Returns a horizontal world velocity, (3,), in units a second. It is zero for a
    clip that travels or does not walk.
    """
    still = np.zeros(3)
    leg = body.leg_length(clip.sampled(LENGTH_SAMPLES))
    travel = vec.norm(np.ptp(body.centre(clip) * vec.FLAT, axis=0))
    if len(clip) < MIN_CYCLE_FRAMES or travel > MAX_IN_PLACE_TRAVEL * leg:
        return still
    paths = [ball_path(limb, clip) for limb in body.legs]
    velocities = np.concatenate([time_filter.diff(path) for path in paths]) * time_filter.fps
    heights = np.concatenate([np.maximum(p, time_filter.following(p))[:, 2] for p in paths])
    low = velocities[heights < np.percentile(heights, LOW_PERCENTILE) + LOW_BAND * leg] * vec.FLAT
    # A shuffling swing is low too, but only the stance keeps one velocity.
    low = low[:: len(low) // MAX_SAMPLES + 1]
    apart = vec.norm(low[:, None] - low)
    agree = apart < AGREEMENT_SPEED * leg + AGREEMENT_SHARE * vec.norm(low)[:, None]
    best = agree[np.argmax(agree.sum(axis=1))]
    ground_velocity = low[best].mean(axis=0)
    if not body.arms and best.mean() < EVEN_STANCE:
        # Hand-keyed paws go back at several speeds, of which the commonest is a matter of chance.
        ground_velocity = np.median(low[low @ ground_velocity >= 0], axis=0)
    # Both feet stride along it; a stumble or a shove moves them too, but only once.
    along = [np.diff(path @ vec.unit(ground_velocity)) for path in paths]
    strides = min(np.maximum(sign * steps, 0).sum() for steps in along for sign in (1, -1))
    is_gait = (
        vec.norm(ground_velocity) > MIN_GROUND_SPEED * leg
        and best.mean() > MIN_AGREEING
        and strides > MIN_FOOT_TRAVEL * leg
    )
    return ground_velocity if is_gait else still
