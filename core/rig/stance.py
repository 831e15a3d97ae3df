"""Which way is up in a clip, and how its ground moves."""

import numpy as np

from ..anim.clip import Clip, loop_period
from ..math import vec
from ..math.time_filter import TimeFilter, runs
from ..math.vec import Array
from .body.model import Body, Limb

NOISE = 0.015  # seconds of blur that quiets capture jitter and keeps the plants of a run
USUAL_SWING = 0.4  # seconds that a foot takes over a step


def time_filter_of(body: Body, clip: Clip) -> TimeFilter:
    leg = body.leg_length(clip.sampled(8))
    period = loop_period(clip.positions[:, list(body.roles.values())], leg)
    return TimeFilter(clip.fps * _slowness(body, clip, leg), period)


def _slowness(body: Body, clip: Clip, leg: float) -> float:
    """How many times slower than life the clip plays, going by its steps.

    A 120 fps capture imported into a 24 fps scene is the usual case.
    """
    time_filter, seconds = TimeFilter(clip.fps), []
    for limb in body.legs:
        path = ball_path(limb, clip)
        speed = vec.norm(time_filter.smooth(time_filter.diff(path), 0.04))
        first, after = runs(speed > 0.3 * np.percentile(speed, 98)).T
        strides = vec.norm(path[np.minimum(after, len(path) - 1)] - path[first]) > 0.4 * leg
        seconds.append((after - first)[strides] / clip.fps)
    swings = np.concatenate(seconds)
    ratio = float(np.median(swings)) / USUAL_SWING if len(swings) else 1.0
    return min(ratio, 6.0) if ratio > 2.2 else 1.0


def find_up(body: Body, clip: Clip) -> str:
    """The axis along which the body stands, with Z preferred so that lying down stays so."""
    clip = clip.sampled(200)
    leg = body.leg_length(clip)
    ankles = np.mean([limb.joints(clip)[2] for limb in body.legs], axis=0)
    standing = vec.unit(body.centre(clip, "arm") - ankles).mean(axis=0)
    joints = clip.positions[:, list(body.roles.values())]

    def score(name: str) -> float:
        axis = vec.AXES[name]
        lowest = (joints @ axis).min(axis=1) / leg
        on_floor = np.mean((lowest > -0.08) & (lowest < 0.25))
        return float(standing @ axis + 0.7 * on_floor + 0.4 * (name == "Z"))

    return max(vec.AXES, key=score)


def velocity(time_filter: TimeFilter, path: Array) -> Array:
    """Units a second from each frame to the next, with jitter quieted."""
    return time_filter.smooth(time_filter.diff(path), NOISE) * time_filter.fps


def ball_path(leg: Limb, clip: Clip) -> Array:
    """The toe joint, or the ankle if there is none."""
    return leg.joints(clip)[2] if leg.toe is None else clip.positions[:, leg.toe]


def find_ground_velocity(body: Body, clip: Clip, time_filter: TimeFilter) -> Array:
    """The velocity of the ground under an in-place cycle, as on a treadmill; otherwise zero."""
    still = np.zeros(3)
    leg = body.leg_length(clip.sampled(8))
    if len(clip) < 6 or vec.norm(np.ptp(body.centre(clip) * vec.FLAT, axis=0)) > 0.6 * leg:
        return still
    paths = [ball_path(limb, clip) for limb in body.legs]
    velocities = np.concatenate([time_filter.diff(path) for path in paths]) * time_filter.fps
    heights = np.concatenate([np.maximum(p, time_filter.following(p))[:, 2] for p in paths])
    low = velocities[heights < np.percentile(heights, 5) + 0.02 * leg] * vec.FLAT
    # A shuffling swing is low too, but only the stance keeps one velocity.
    low = low[:: len(low) // 200 + 1]
    apart = vec.norm(low[:, None] - low)
    agree = apart < 0.1 * leg + 0.25 * vec.norm(low)[:, None]
    best = agree[np.argmax(agree.sum(axis=1))]
    ground_velocity = low[best].mean(axis=0)
    # Both feet stride along it; a stumble or a shove moves them too, but only once.
    along = [np.diff(path @ vec.unit(ground_velocity)) for path in paths]
    strides = min(np.maximum(sign * steps, 0).sum() for steps in along for sign in (1, -1))
    return (
        ground_velocity
        if vec.norm(ground_velocity) > 0.2 * leg and best.mean() > 0.3 and strides > 0.25 * leg
        else still
    )
