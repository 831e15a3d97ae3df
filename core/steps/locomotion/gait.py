"""A motion taken apart into poses on the spot and the path that carries them."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from ...ik.motion import Motion
from ...math import quat, vec
from ...math.time_filter import at, summed
from ...math.vec import FLAT, Array
from .footsteps import footprints

SWAY = 0.35  # seconds of blur that leave a path without the sway of its steps
STILL = 0.1  # leg lengths a second: a body that is slower only shifts its weight
UNDER_WAY = 0.3  # of the top speed: slower frames are a start or a stop, and would drag the mean
# A run is faster than this, in leg lengths a second, with each foot down for less of the time.
RUN_SPEED, RUN_STANCE = 2.0, 0.5


@dataclass(frozen=True, eq=False)
class Gait:
    poses: Motion  # over the world's origin, facing as they did
    path: Array  # (F, 3) over the ground, at height zero
    heading: Array  # (F,) radians, smoothed
    # (F, 3) where an in-place clip really is, while its path is that over a treadmill.
    treadmill: Array | None = None

    @property
    def period(self) -> int | None:
        """The frames in one cycle, if it loops."""
        return self.poses.time_filter.period

    @property
    def velocity(self) -> Array:
        """Along the path, (F, 3), in units a frame."""
        return _velocity(self.path)

    @cached_property
    def speed(self) -> float:
        """In units a second while it is under way, or zero if it goes nowhere."""
        return usual_speed(self.path, self.poses)

    @cached_property
    def step(self) -> float:
        """The mean length of a step in world units, which is half of what each foot strides."""
        time_filter, frames = self.poses.time_filter, self.period or len(self.path)
        stances = np.array([footprints(time_filter, each) for each in self.poses.foot_contacts])
        landings = (stances & ~time_filter.previous(stances.T).T)[:, :frames].sum(axis=1)
        return self.speed * frames / self.poses.clip.fps / (2 * max(float(np.median(landings)), 1))

    @cached_property
    def running(self) -> bool:
        """Whether it is a run, a trot or a gallop, and not a walk."""
        time_filter = self.poses.time_filter
        stance = np.mean([each.stances(time_filter) for each in self.poses.foot_contacts])
        speed = self.speed * time_filter.fps / self.poses.clip.fps / self.poses.body.leg_length()
        return bool(speed > RUN_SPEED and stance < RUN_STANCE)


def _velocity(path: Array) -> Array:
    return np.gradient(path, axis=0) if len(path) > 1 else np.zeros_like(path)


def usual_speed(path: Array, motion: Motion, still: float = STILL) -> float:
    """Return the speed along `path` while it is under way, in units a second.

    It is zero if that is under `still` leg lengths a second.
    """
    speeds = vec.norm(_velocity(path))
    speed = float(speeds[speeds >= UNDER_WAY * speeds.max()].mean())
    moves = speed > still * motion.body.leg_length() / motion.time_filter.fps
    return speed * motion.clip.fps if moves else 0.0


def find_gait(motion: Motion) -> Gait:
    """Take the travel out of a motion, and leave the sway and bounce in its poses."""
    time_filter, body = motion.time_filter, motion.body
    place = time_filter.trend(body.centre(motion.clip), SWAY) * FLAT
    heading = time_filter.trend(body.heading(motion.clip)[:, None], SWAY)[:, 0]
    if time_filter.period is not None:
        heading = np.full_like(heading, heading.mean())
    ground = summed(np.broadcast_to(motion.ground_velocity / time_filter.fps, place.shape))
    poses = motion.carried(quat.IDENTITY, place, np.zeros(3))
    return Gait(poses, place - ground, heading, place if motion.ground_velocity.any() else None)


def resampled(poses: Motion, times: Array) -> Motion:
    """Return the motion at these frames, (N,), which may be fractions and go round a cycle.

    It follows a Catmull-Rom spline: straight lines would blur every other frame, and so judder.
    """
    period, count = poses.time_filter.period, len(poses.clip)
    frames = partial(poses.time_filter.rows, count=count)
    before = np.floor(times + 1e-9).astype(int)
    t = times - before
    weights = 0.5 * np.stack(
        [2 + t * t * (3 * t - 5), t * (1 + t * (4 - 3 * t)), t * t * (t - 1), -t * (1 - t) ** 2], -1
    )
    if period is None:  # with no frame beyond either end, carry on in a straight line
        for edge, outer, near, far in ((before == 0, 3, 0, 1), (before == count - 2, 2, 1, 0)):
            weights[:, near] += 2 * weights[:, outer] * edge
            weights[:, far] -= weights[:, outer] * edge
            weights[:, outer] *= ~edge
    result = poses.mixed(frames(before[:, None] + [0, 1, 2, -1]), weights)

    # A contact lasts from one frame to the next, so it is read half way between them.
    middles = frames(np.floor(at(times, np.arange(len(times)) + 0.5) + 1e-9).astype(int))
    foot_contacts = [
        replace(new, heel=old.heel[middles], ball=old.ball[middles], raised=old.raised[middles])
        for old, new in zip(poses.foot_contacts, result.foot_contacts, strict=True)
    ]
    # Past a cycle's last frame, which repeats its first, the source's time starts again.
    rows = frames(before) if period is None else np.where(t > 1e-9, before % period, frames(before))
    source_frames = at(poses.source_frames, rows + t)
    return replace(result, foot_contacts=foot_contacts, source_frames=source_frames)


def reversed_gait(gait: Gait) -> Gait:
    """Play a clip that does not loop from its end, but start it where it did."""
    poses = resampled(gait.poses, np.arange(len(gait.path))[::-1].astype(float))
    path = gait.path[::-1] - gait.path[-1] + gait.path[0]
    treadmill = None if gait.treadmill is None else gait.treadmill[::-1]
    return Gait(poses, path, gait.heading[::-1], treadmill)
