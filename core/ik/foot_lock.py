"""Hold the planted feet of N characters with L legs still, from one frame to the next."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..analysis.contacts import PACE_ALLOWANCE
from ..anim.foot_pose import FootPose
from ..math import quat, vec
from ..math.vec import FLAT, Array
from .spring import Eased

RESTART = 1e3  # a `dt`, in seconds, after which nothing of the last frame is left
LETTING_GO = 0.15  # seconds of lag as a foot returns to its pose, so that a swing is long enough
LANDING = 0.04  # seconds in which a planted foot goes most of its last way down to the ground
REGRIP = 0.02  # leg lengths from its pose, within which a foot that was let go is held again
STILL_GROWTH = 2.0  # times Max Speed that a foot found to be planted must reach to count as lifted


class FootLimits(Protocol):
    """The settings of Foot IK that apply to a single frame."""

    @property
    def foot_lock(self) -> float: ...
    @property
    def contact_speed(self) -> float: ...
    @property
    def contact_height(self) -> float: ...
    @property
    def release(self) -> float: ...
    @property
    def soft_reach(self) -> float: ...
    @property
    def pelvis_drop(self) -> float: ...
    @property
    def ankle_limit(self) -> float: ...


@dataclass(frozen=True, eq=False)
class Contacts:
    """What is known of the feet on one frame. Each is (N, L), or broadcasts to that."""

    down: Array  # the foot is planted
    known: Array | bool = True  # where it is not, a foot is planted while it is low and slow
    raised: Array | bool = False  # it stands on something above the floor, so its height stays
    weight: Array | float = 1.0  # how firmly it is held


@dataclass(frozen=True, eq=False)
class Lock:
    """What holds each foot still, as if the floor were level."""

    down: Array  # (N, L) it is planted
    loose: Array  # (N, L) and has been let go
    offset: Eased  # (N, L, 3) from its pose
    pivots: Array  # (N, L, 2, 3) its heel and ball, without the offset
    clearance: Array  # (N, L) under it, with the offset


def locked(
    points: Array,
    size: float,
    settings: FootLimits,
    before: Lock,
    posed: FootPose,
    feet: FootPose,
    gaps: Array,
    contacts: Contacts,
    dt: Array,
    drift: Array,
    pace: Array,
) -> Lock:
    """Keep the lower of each planted foot's heel and ball where it was, and free the others.

    `points`, (L, 2, 3), are each sole's heel and ball, and `size` is the leg's length.
    `feet` are tilted, and `gaps`, (N, L), are under them as `posed`. The ground has moved by
    `drift`, (N, 3), and the body goes over it at `pace`, (N,).
    """
    seconds = dt[:, None]
    turned = points @ quat.to_matrix(feet.foot).swapaxes(2, 3)
    pivots = feet.ankle[:, :, None] + turned
    moves = (pivots - before.pivots - drift[:, None, None]) * FLAT
    on_ball = quat.rotate(posed.foot, (points[:, 1] - points[:, 0]) * FLAT)[..., 2] < 0
    slip = np.where(on_ball[..., None], moves[:, :, 1], moves[:, :, 0])

    going = seconds < RESTART
    limit = settings.contact_speed * (size + PACE_ALLOWANCE * pace[:, None])
    slow = vec.norm(slip) < limit * np.where(before.down, STILL_GROWTH, 1.0) * seconds
    found = slow & going & (gaps < settings.contact_height * size)
    down = np.where(contacts.known, contacts.down, found)

    free = before.offset.towards(np.zeros(slip.shape), LETTING_GO, dt)
    kept = (before.offset.value - slip) * FLAT
    stays = down & before.down & going
    loose = before.loose & (vec.norm(free.value * FLAT) > REGRIP * size)
    loose = stays & (loose | (vec.norm(kept) > settings.release * size))
    held = (stays & ~loose)[..., None]
    offset = np.where(held, kept, free.value)
    rate = np.where(held, -slip / seconds[..., None], free.rate)

    clearance = np.maximum(gaps + free.value[..., 2], 0.0)
    landing = np.minimum(before.clearance * np.exp(-seconds / LANDING), np.abs(gaps) + clearance)
    clearance = np.where(down & ~np.asarray(contacts.raised), landing, clearance)
    offset[..., 2], rate[..., 2] = clearance - gaps, np.where(down, 0.0, free.rate[..., 2])
    return Lock(down, loose, Eased(offset, rate), pivots, clearance)
