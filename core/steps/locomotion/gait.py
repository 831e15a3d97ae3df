"""A clip taken apart into poses on the spot and the path that carries them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...anim.channels import ObjectMotion
from ...anim.clip import mix, mix_rotations
from ...ik.motion import Motion
from ...math import quat, vec
from ...math.time_filter import at
from ...math.vec import FLAT, Array

SWAY = 0.35  # seconds of blur that leave a path without the sway of its steps
STILL = 0.1  # leg lengths a second


@dataclass(frozen=True, eq=False)
class Gait:
    poses: Motion  # over the world's origin, facing as they did
    path: Array  # (F, 3) over the ground, at height zero
    heading: Array  # (F,) smoothed
    in_place: bool  # the path is a treadmill's: the clip itself stayed where it starts

    @property
    def period(self) -> int | None:
        return self.poses.time_filter.period

    @property
    def velocity(self) -> Array:
        """(F, 3), in units a frame."""
        return _velocity(self.path)

    @cached_property
    def speed(self) -> float:
        return usual_speed(self.path, self.poses)


def _velocity(path: Array) -> Array:
    return np.gradient(path, axis=0) if len(path) > 1 else np.zeros_like(path)


def usual_speed(path: Array, motion: Motion, still: float = STILL) -> float:
    """Units a second while it is under way; zero if it is all but `still`."""
    speeds = vec.norm(_velocity(path))
    speed = float(speeds[speeds >= 0.3 * speeds.max()].mean())
    still *= motion.body.leg_length() / motion.time_filter.fps
    return speed * motion.clip.fps * (speed > still)


def find_gait(motion: Motion) -> Gait:
    time_filter, body = motion.time_filter, motion.body
    home = time_filter.trend(body.centre(motion.clip), SWAY) * FLAT
    heading = time_filter.trend(body.heading(motion.clip)[:, None], SWAY)[:, 0]
    if time_filter.period is not None:
        heading = np.full_like(heading, heading.mean())
    ground_velocity = motion.ground_velocity / time_filter.fps
    poses = motion.carried(quat.IDENTITY, home, np.zeros(3))
    return Gait(
        poses,
        home - np.outer(np.arange(len(home)), ground_velocity),
        heading,
        bool(ground_velocity.any()),
    )


def played(poses: Motion, times: Array) -> Motion:
    """The poses at these frames, which may be fractions and, for a cycle, go round it."""
    period, count = poses.time_filter.period, len(poses.clip)

    def frames(whole: Array) -> Array:
        inside = np.clip(whole, 0, count - 1)
        return inside if period is None else np.where(inside == whole, whole, whole % period)

    before = np.floor(times + 1e-9).astype(int)
    t = times - before
    # A Catmull-Rom curve: straight lines would blur every other frame and make the motion judder.
    weights = 0.5 * np.stack(
        [2 + t * t * (3 * t - 5), t * (1 + t * (4 - 3 * t)), t * t * (t - 1), -t * (1 - t) ** 2], -1
    )
    if period is None:  # with no frame beyond either end, carry on in a straight line
        for edge, outer, near, far in ((before == 0, 3, 0, 1), (before == count - 2, 2, 1, 0)):
            weights[:, near] += 2 * weights[:, outer] * edge
            weights[:, far] -= weights[:, outer] * edge
            weights[:, outer] *= ~edge
    result = mixed(poses, frames(before[:, None] + [0, 1, 2, -1]), weights)

    middles = at(times, np.arange(len(times)) + 0.5)
    steps = frames(np.floor(middles + 1e-9).astype(int))
    foot_contacts = [
        replace(new, heel=old.heel[steps], ball=old.ball[steps], raised=old.raised[steps])
        for old, new in zip(poses.foot_contacts, result.foot_contacts, strict=True)
    ]
    return replace(
        result, foot_contacts=foot_contacts, source_frames=poses.source_frames[frames(before)] + t
    )


def mixed(poses: Motion, frames: Array, weights: Array) -> Motion:
    """See Clip.mixed. Contacts are those of the first frame in each mix."""
    first, object_motion = frames[:, 0], poses.object_motion
    if object_motion is not None:
        turn = mix_rotations(object_motion.rotation, frames, weights)
        object_motion = ObjectMotion(turn, mix(object_motion.position, frames, weights))
    foot_contacts = [
        replace(
            each,
            heel=each.heel[first],
            ball=each.ball[first],
            raised=each.raised[first],
            heights=mix(each.heights.T, frames, weights).T,
        )
        for each in poses.foot_contacts
    ]
    clip, source_frames = poses.clip.mixed(frames, weights), poses.source_frames[first]
    return replace(
        poses,
        clip=clip,
        object_motion=object_motion,
        foot_contacts=foot_contacts,
        source_frames=source_frames,
    )


def backwards(gait: Gait) -> Gait:
    """A clip that does not loop, played from its end but starting where it did."""
    poses = played(gait.poses, np.arange(len(gait.path))[::-1].astype(float))
    path = gait.path[::-1] - gait.path[-1] + gait.path[0]
    return replace(gait, poses=poses, path=path, heading=gait.heading[::-1])
