"""Carry each footprint from the clip's path to the new one.

A footprint is moved rigidly, as the body is at the moment it passes over. A planted foot therefore
stays put whatever the trajectory does, and steps lengthen or shorten by themselves.
"""

from functools import partial

import numpy as np

from ...analysis.contacts import FootContacts, without_short
from ...anim.foot_pose import FootPose
from ...math import quat, vec
from ...math.time_filter import TimeFilter, at, runs, summed
from ...math.vec import FLAT, Array
from ...rig.sole import Sole

MOST_TWIST = np.radians(50)  # between a planted foot and its leg; past it the foot pivots
CREEP = 0.2  # leg lengths a second, the least speed to reckon with: a step on the spot still ends
LONGEST_STANCE = 1.0  # seconds: a foot that is down for longer stands, and the body stays over it
LIFT_OFF = 0.05  # seconds over which a foot gets under way, so that it does not snap round
# A foot that is up for less than both of these has only bounced as it landed.
BOUNCE, BOUNCE_SHARE = 0.3, 0.35  # seconds, and a share of its usual swing


def footprints(time_filter: TimeFilter, contacts: FootContacts) -> Array:
    """Return a mask, (F,), with one run for each step: the stances, with any bounces closed."""

    def swings(free: Array) -> Array:
        usual = np.percentile(np.diff(runs(free)), 75) if free.any() else 0.0
        return without_short(free, min(BOUNCE * time_filter.fps, BOUNCE_SHARE * float(usual)))

    return ~time_filter.unbroken(swings, ~contacts.stances(time_filter))


def swing_progress(time_filter: TimeFilter, moves: Array, planted: Array, size: float) -> Array:
    """Return a distance, (F,), that stays the same through a stance and grows in each swing.

    `moves`, (F, 3), are the foot's from each frame to the next, and `size` is the leg's length.
    """
    free = 1.0 - time_filter.eased(planted, LIFT_OFF)
    creep = CREEP * size * free / time_filter.fps
    return summed(~planted * (vec.norm(moves * FLAT) + creep + 1e-9))


def when_passed(
    time_filter: TimeFilter,
    sole: Sole,
    contacts: FootContacts,
    foot: FootPose,
    path: Array,
    size: float,
) -> Array:
    """Return the frame, (F,), on which the body passes over the place that the foot has reached.

    `foot` is measured from the body's `path`, (F, 3).
    """
    middle = foot.point((sole.ball + sole.heel) / 2) * FLAT
    velocity, slowest = time_filter.diff(path), CREEP * size / time_filter.fps
    # Frames until the body is over the foot, were it to keep going as it is.
    ahead = vec.dot(middle - middle.mean(axis=0), velocity)
    ahead /= np.maximum(vec.dot(velocity, velocity), slowest**2)
    ahead = np.clip(ahead, -time_filter.fps, time_filter.fps)
    moves = time_filter.diff(foot.point(sole.ball)) + velocity
    until = partial(_frames_until_passed, time_filter.fps, size)
    when: Array = np.arange(len(path)) + time_filter.unbroken(
        until, footprints(time_filter, contacts), moves, ahead
    )
    return when


def carry_foot(
    time_filter: TimeFilter,
    sole: Sole,
    contacts: FootContacts,
    foot: FootPose,
    old_path: Array,
    new_path: Array,
    yaw: Array,
    size: float,
) -> FootPose:
    """Return the foot in the world, with its footprints along `new_path`.

    `foot` is measured from `old_path`. Both paths are (F, 3), and `yaw`, (F,), is how far the legs
    are turned on the new one.
    """
    frames = np.arange(len(old_path))
    when = when_passed(time_filter, sole, contacts, foot, old_path, size)
    footprint_yaw = np.interp(when, frames, yaw)
    foot = foot.moved(old_path - at(old_path, when)).rotated(quat.yaw(footprint_yaw), np.zeros(3))
    foot = foot.moved(at(new_path, when))
    lag = footprint_yaw - yaw
    pivot = np.sign(lag) * vec.soft_limit(np.abs(lag), MOST_TWIST) - lag
    return foot.rotated(quat.yaw(pivot), foot.point(sole.ball))


def _frames_until_passed(
    fps: float, size: float, planted: Array, moves: Array, ahead: Array
) -> Array:
    """Return in how many frames, (F,), the body passes the place that the foot has reached."""
    frames, spans = np.arange(len(planted)), runs(planted)
    if not len(spans):
        return np.zeros(len(frames))
    along = swing_progress(TimeFilter(fps), moves, planted, size)
    first, last = spans[:, 0], np.minimum(spans[:, 1], frames[-1])
    # The ends of the clip may cut a stance or a swing short, so that its middle is not the moment.
    seen = (first + last) // 2
    cut = ((first == 0) | (last == frames[-1])) & (last - first < LONGEST_STANCE * fps)
    knots, moments = along[first], np.where(cut, seen + ahead[seen], (first + last) / 2)
    if first[0] > 0:
        knots, moments = np.append(0.0, knots), np.append(min(ahead[0], moments[0]), moments)
    if last[-1] < frames[-1]:
        end = max(frames[-1] + ahead[-1], moments[-1])
        knots, moments = np.append(knots, along[-1]), np.append(moments, end)
    until: Array = np.interp(along, knots, moments) - frames
    return until
