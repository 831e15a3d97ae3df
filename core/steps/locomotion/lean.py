"""Lean into corners, by the sideways acceleration that a warp adds to the clip's own."""

from dataclasses import dataclass

import numpy as np

from ...analysis.contacts import FootContacts
from ...anim.foot_pose import FootPose
from ...ik.motion import Motion
from ...math import quat, vec
from ...math.time_filter import TimeFilter
from ...math.vec import UP, Array
from ...rig.body.model import Body
from .gait import STILL, Gait

GRAVITY = 9.81  # metres a second squared
# A leg outside these lengths is not in metres, and is taken to be as long as a usual one.
METRIC_LEG = (0.1, 3.0)
USUAL_LEG, USUAL_ANIMAL_LEG = 0.9, 0.4  # metres
LEAN_EASE = 0.2  # seconds of blur, so that the body leans before a corner and not with each step
MOST_LEAN = np.radians(40)  # past it the feet would slip
UNSEEN = 1e-4  # radians: only rounding
FOOT_EASE = 0.06  # seconds over which a lifted foot starts to lean with the body


@dataclass(frozen=True, eq=False)
class Lean:
    """A tilt over the feet. The hips keep to the path, so the feet step outside it."""

    tilt: Array  # (F, 3) level, towards the lean, and as long as its angle in radians
    height: float  # of the hips above the floor

    @property
    def outward(self) -> Array:
        """How far the ground under the body is from the path, (F, 3)."""
        moved: Array = -vec.unit(self.tilt) * self.height * np.sin(vec.norm(self.tilt))[:, None]
        return moved

    def of_body(self, motion: Motion, path: Array) -> Motion:
        """Tilt a motion that is upright over `path`, (F, 3). Its root stays upright."""
        pivot, rotation = path + motion.floor * UP, quat.from_rotvec(vec.cross(UP, self.tilt))
        return motion.carried(rotation, pivot, pivot + self.outward, motion.body.mover)

    def of_foot(self, motion: Motion, contacts: FootContacts, foot: FootPose) -> FootPose:
        """Keep a lifted foot under the leaning body."""
        free = 1 - motion.time_filter.eased(contacts.stances(motion.time_filter), FOOT_EASE)
        lift = np.maximum(contacts.heights.min(axis=0), 0.0) * motion.body.leg_length()
        return foot.moved(self.tilt * (free * lift)[:, None])


def find_lean(gait: Gait, path: Array, times: Array, share: Array) -> Lean | None:
    """Return the lean of a gait whose frames `times` are put on `path`, or None if there is none.

    At a `share`, (F,), of 1 it is the angle that balances the added acceleration against gravity.
    """
    if len(path) < 3 or not share.any():
        return None
    poses, size = gait.poses, gait.poses.body.leg_length()
    time_filter = TimeFilter(poses.time_filter.fps)
    sideways, left = _sideways(time_filter, path, size)
    if gait.period is None and len(gait.path) > 2:
        own, _ = _sideways(time_filter, gait.path, size)
        sideways = sideways - np.interp(times, np.arange(len(own)), own)
    pull = time_filter.smooth(sideways[:, None] * left, LEAN_EASE)
    angle = vec.soft_limit(np.arctan(vec.norm(pull) / gravity(poses.body)) * share, MOST_LEAN)
    if angle.max() < UNSEEN:
        return None
    height = float(poses.body.centre(poses.clip)[:, 2].mean()) - poses.floor
    return Lean(vec.unit(pull) * angle[:, None], height)


def gravity(body: Body) -> float:
    """Return gravity in world units a second squared, which the body's size tells."""
    size = body.leg_length()
    if METRIC_LEG[0] <= size <= METRIC_LEG[1]:
        return GRAVITY
    return GRAVITY * size / (USUAL_LEG if len(body.legs) == 2 else USUAL_ANIMAL_LEG)


def _sideways(time_filter: TimeFilter, path: Array, size: float) -> tuple[Array, Array]:
    """Return a path's acceleration to its left, (F,), and that direction, (F, 3).

    Both fade to nothing where the path stands still, and so has no left.
    """
    velocity = np.gradient(path, axis=0) * time_filter.fps
    change = np.pad(np.diff(path, 2, axis=0), ((1, 1), (0, 0)), "edge") * time_filter.fps**2
    left = vec.cross(UP, velocity) / np.hypot(vec.norm(velocity), STILL * size)[:, None]
    return vec.dot(change, left), left
