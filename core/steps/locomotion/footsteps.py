"""Carry each footprint from the clip's path to the new one.

A footprint is moved rigidly, as the body is at the moment it passes over. A planted foot therefore
stays put whatever the course does, and steps lengthen or shorten by themselves.
"""

from functools import partial

import numpy as np

from ...analysis.contacts import FootContacts
from ...ik.motion import FootPose
from ...math import quat, vec
from ...math.time_filter import TimeFilter, at, runs, summed
from ...math.vec import FLAT, Array
from ...rig.sole import Sole

MOST_TWIST = np.radians(50)  # between a planted foot and its leg; past it the foot pivots


def progress(time_filter: TimeFilter, steps: Array, planted: Array, size: float) -> Array:
    """A distance that stays the same through a plant, and grows as the foot swings on."""
    free = 1.0 - time_filter.eased(planted, 0.05)
    return summed(~planted * (vec.norm(steps * FLAT) + 0.2 * size * free / time_filter.fps + 1e-9))


def carry_foot(
    time_filter: TimeFilter,
    sole: Sole,
    foot_contacts: FootContacts,
    foot: FootPose,
    old: Array,
    new: Array,
    turn: Array,
    size: float,
) -> FootPose:
    """`foot` is measured from the `old` path. `turn` is the legs' on the `new` one."""
    middle = foot.point((sole.ball + sole.heel) / 2) * FLAT
    velocity = time_filter.diff(old)
    # Frames until the body is over the foot, were it to keep going as it is.
    slow = (0.2 * size / time_filter.fps) ** 2
    offset = middle - middle.mean(axis=0)
    ahead = vec.dot(offset, velocity) / np.maximum(vec.dot(velocity, velocity), slow)
    ahead = np.clip(ahead, -time_filter.fps, time_filter.fps)
    steps = time_filter.diff(foot.point(sole.ball)) + velocity
    lead = time_filter.unbroken(
        partial(_lead, time_filter.fps, size), foot_contacts.stances(time_filter), steps, ahead
    )

    frames = np.arange(len(old))
    when = frames + lead
    placed = np.interp(when, frames, turn)
    goal = foot.moved(old - at(old, when)).turned(quat.yaw(placed), np.zeros(3))
    goal = goal.moved(at(new, when))
    lag = placed - turn
    pivot = np.sign(lag) * vec.soft_limit(np.abs(lag), MOST_TWIST) - lag
    return goal.turned(quat.yaw(pivot), goal.point(sole.ball))


def _lead(fps: float, size: float, planted: Array, steps: Array, ahead: Array) -> Array:
    """How many frames from now the body passes the place that the foot has reached."""
    frames, spans = np.arange(len(planted)), runs(planted)
    if not len(spans):
        return np.zeros(len(frames))
    along = progress(TimeFilter(fps), steps, planted, size)
    first, last = spans[:, 0], np.minimum(spans[:, 1], frames[-1])
    # The ends of the clip may cut a plant or a swing short, so that its middle is not the moment.
    seen = (first + last) // 2
    cut = (first == 0) | (last == frames[-1])
    knots, moments = along[first], np.where(cut, seen + ahead[seen], (first + last) / 2)
    if first[0] > 0:
        knots, moments = np.append(0.0, knots), np.append(min(ahead[0], moments[0]), moments)
    if last[-1] < frames[-1]:
        end = max(frames[-1] + ahead[-1], moments[-1])
        knots, moments = np.append(knots, along[-1]), np.append(moments, end)
    return np.interp(along, knots, moments) - frames
