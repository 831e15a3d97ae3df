"""Choose the trajectory of a finished motion's root: the source's own, or one from the body."""

from dataclasses import replace

import numpy as np

from ..anim.root_path import RootPath
from ..ik.foot_goals import feet_of
from ..ik.motion import Motion
from ..math import quat, vec
from ..math.time_filter import TimeFilter, run_ids, summed
from ..math.vec import FLAT, LEFT, UP, Array
from ..rig.reference import rest_bearing
from ..settings import RootSettings

# Lengths are in leg lengths.
SURGE = (0.1, 0.2)  # off a cycle's straight line, over which the hips lunge and do not only sway
UNMOVED = 0.01  # and about as many radians: a root that does less has no height or turn of its own
TURNS_ROUND = np.radians(60)  # a body that ends turned by less has only changed its stance
RESTS_ON_FLOOR = 0.15  # a hand, a knee or the trunk that is this low may be what holds the body up
JUMP = 0.12  # hips that rise less while in the air only bounce, as in a run
BOUND = 0.03  # a run's flights are this high at least, though one may be lower than the other


def copied_root(motion: Motion, settings: RootSettings) -> RootPath | None:
    """Return the source's root if it is the one to use."""
    root = motion.root_path
    if root is None or settings.root_source == "BODY":
        return None
    return root if root.authored or settings.root_source == "ROOT" else None


def root_trajectory(motion: Motion, settings: RootSettings, rise: Array) -> RootPath:
    """Return the trajectory that the settings put on the root, or remove from a clip in place.

    `rise`, (F,), is how far the ground has lifted the body, which is always part of it.
    """
    body, count = motion.body, len(motion.clip)
    origin, left = body.skeleton.origin, quat.unrotate(rest_bearing(body), LEFT)
    if (root := copied_root(motion, settings)) is None:
        position = origin + (_path(motion, settings.root_smoothing) - origin) * FLAT
        root = RootPath(quat.identity(count), position + np.outer(rise, UP), left, authored=False)
    else:
        root = replace(root, authored=True)
    rotation, height = root.rotation, root.position[:, 2] - origin[2] - rise

    if settings.root_turns and quat.difference(rotation, rotation[:1]).max() < UNMOVED:
        heading = body.heading(motion.clip)[:, None]
        heading = motion.time_filter.trend(heading, settings.root_smoothing)[:, 0]
        if not root.authored:
            rotation = quat.yaw(heading - np.arctan2(left[1], left[0]))
        elif abs(heading[-1] - heading[0]) > TURNS_ROUND:
            rotation = quat.mul(quat.yaw(heading - heading[0]), rotation)
    if settings.root_height and np.abs(height).max() < UNMOVED * body.leg_length():
        height = _height(motion, rise, settings.root_smoothing)
    if settings.root_motion == "IN_PLACE":  # which keeps all that it is not asked to remove
        rotation = rotation if settings.root_turns else quat.identity(count)
        height = height * settings.root_height
    position = root.position * FLAT + np.outer(origin[2] + rise + height, UP)
    return replace(root, rotation=rotation, position=position)


def _path(motion: Motion, smoothing: float) -> Array:
    """Return the hips' path without their sway, (F, 3). A steady cycle's is a straight line."""
    time_filter, centre = motion.time_filter, motion.body.centre(motion.clip) * FLAT
    path, size = time_filter.trend(centre, smoothing), motion.body.leg_length()
    if time_filter.period is not None and vec.norm(path[-1] - path[0]) > SURGE[1] * size:
        surge = time_filter.smooth(centre - path, smoothing)
        path = path + vec.smoothstep(vec.norm(np.ptp(surge, axis=0)) / size, *SURGE) * surge
    if motion.shares_ends:  # it is under the hips there, as it is in the clips that it meets
        first, last = (centre - path)[[0, 0 if time_filter.period else -1]]
        path = path + np.linspace(first, last, len(path))
    return path


def _height(motion: Motion, rise: Array, smoothing: float) -> Array:
    """Return how far jumps and climbs lift the body over the ground: (F,) in world units.

    That is the height of what the feet stand on, and in the air the arc of the hips above it.
    """
    body, clip, time_filter = motion.body, motion.clip, motion.time_filter
    size, ground, levels, soles = body.leg_length(), motion.floor + rise, [], []
    for sole, contacts, foot in zip(
        motion.soles, motion.foot_contacts, feet_of(motion), strict=True
    ):
        raised = contacts.raised | time_filter.previous(contacts.raised)
        soles.append(sole.heights(foot.ankle, foot.foot) - ground)
        level = np.where(raised, soles[-1], 0.0)
        levels.append(np.where(contacts.frames(time_filter), level, np.inf))
    feet = {bone for leg in body.legs for bone in (leg.end, leg.toe)}
    others = clip.positions[:, [bone for bone in body.roles.values() if bone not in feet], 2]
    levels.append(np.where(others.min(axis=1) - ground < RESTS_ON_FLOOR * size, 0.0, np.inf))
    level = np.min(levels, axis=0)
    if not (held := np.isfinite(level)).any():
        return np.zeros(len(clip))

    frames, hips = np.arange(len(clip)), body.centre(clip)[:, 2] - ground
    level, chord = (
        np.interp(frames, frames[held], each[held], period=time_filter.period)
        for each in (level, hips)
    )
    # Hips that rise out of a crouch are not in the air until the feet are.
    arc = np.minimum(hips - chord, np.maximum(np.min(soles, axis=0) - level, 0.0))

    def with_peaks(free: Array, arc: Array) -> Array:
        ids, peaks = run_ids(free), np.zeros(len(free) + 1)
        np.maximum.at(peaks, ids, arc)
        return peaks[ids]

    peaks = ~held * time_filter.unbroken(with_peaks, ~held, arc) / size
    jumps, bounds = peaks > JUMP, peaks > BOUND
    if time_filter.period is not None:
        take_offs = (bounds & ~time_filter.previous(bounds))[: time_filter.period]
        jumps &= take_offs.sum() < len(body.legs)  # a cycle that leaps off each leg is a run
    # Steps from one tread to the next are smoothed into a slope, and a leap keeps its timing.
    steps = np.diff(level, append=level[-1]) * ~(jumps | time_filter.following(jumps))
    stairs = summed(steps)[:, None]
    level += (TimeFilter(time_filter.fps).trend(stairs, smoothing) - stairs)[:, 0]
    height: Array = np.maximum(level + arc * jumps, 0.0)
    return height
