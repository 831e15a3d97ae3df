"""Find the floor of a Z-up clip, from its feet, from a body that lies on it, or from its rig."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..anim.clip import Clip
from ..math import vec
from ..math.time_filter import TimeFilter
from ..math.vec import Array
from ..rig import stance
from ..rig.body.model import Body
from ..rig.girth import hip_thickness
from ..rig.reference import stands_at_rest
from ..rig.sole import Sole, standing_height
from .contacts import FLOOR_BAND, HANGING_LEG, THROUGH_FLOOR, Footfall, footfall

# Lengths are in leg lengths.
NEAR_ORIGIN = 0.1  # a bare skeleton whose soles rest this near its origin was built on its floor
MAX_FROM_RIG = 1.5  # a bare skeleton that plays further from that floor was captured on another
PAW_DEPTH = 0.15  # under the rig's floor; an animal whose paws push lower is not running on it
WALKING_SHARE = 0.75  # of an in-place cycle; a swimmer's feet keep pace with a treadmill for less
WALKING_TRAVEL = 2.0  # a fall or a leap also passes over a still foot, but does not go as far

# A body that rests on something other than its feet.
LYING_SPEED = 0.3  # a second; faster hips are falling, rolling or swimming
LIMB_THICKNESS = 0.02  # under a knee, an elbow or a wrist; on the thin side, as joints may be off
LYING_ERROR = 0.05  # of a lying body's guessed underside; feet that are no higher are on the floor


@dataclass(frozen=True, eq=False)
class Footing:
    """What a clip stands on, and how its feet move over that."""

    time_filter: TimeFilter
    ground_velocity: Array  # (3,) in units a second
    falls: Footfall
    floor: float  # a world height
    from_feet: bool  # the feet alone gave the floor, so a gap under them may be a capture's fault


def rig_floor(body: Body, soles: Sequence[Sole]) -> float | None:
    """Return the world height at which the rig stands at rest, if that may be its floor."""
    standing, skeleton = standing_height(body, list(soles)), body.skeleton
    if skeleton.skin is not None:
        return standing if not body.arms or stands_at_rest(body) else None
    at_origin = abs(standing - skeleton.origin[2]) < NEAR_ORIGIN * body.leg_length()
    return standing if at_origin and body.arms and stands_at_rest(body) else None


def find_footing(
    body: Body,
    clip: Clip,
    pace: stance.Pace,
    soles: Sequence[Sole],
    rig: float | None,
    speed: float,
    height: float,
) -> Footing:
    """Find the floor, the ground's velocity and the footfall of a clip.

    `rig` is the height from `rig_floor`, which is kept unless the clip shows a better one: a jump
    or a swim may never touch it. `speed` and `height` are the most that a planted foot may have,
    in leg lengths a second and leg lengths.
    """
    time_filter, velocity = pace
    falls = footfall(body, clip, soles, time_filter, velocity, speed)
    size, skinned = falls.size, body.skeleton.skin is not None
    stands = _stands(body, clip, falls, velocity)
    if not skinned and rig is not None and abs(falls.floor - rig) > MAX_FROM_RIG * size:
        rig = None

    if stands.any():
        floor = falls.floor
        if rig is not None and floor < (stood := falls.level(stands)) - FLOOR_BAND * size:
            floor = stood  # feet that dangle or lie lower than those that stand are in the floor
        if rig is not None and skinned and floor > rig + height * size:
            floor = rig  # they stand on a box
        return Footing(time_filter, velocity, falls, floor, rig is None or not skinned)

    if (lying := _lying(body, clip, time_filter)).any():
        # A swimmer's hips may be under the rig's floor too, but the feet are then not at rest.
        under = rig is not None and np.median(body.centre(clip)[lying, 2]) < rig
        resting = (falls.speeds[..., lying].min(axis=1) < 1).mean() > 0.5
        if rig is not None and not (under and resting):
            return Footing(time_filter, velocity, falls, rig, False)
        skin = _underside(body, clip.take(np.flatnonzero(lying)))
        # Feet that lie on the floor show it best, and feet that are held up do not show it at all.
        floor = skin if falls.floor > skin + LYING_ERROR * size else falls.floor
        return Footing(time_filter, velocity, falls, floor, False)
    if rig is not None and _hangs_below(falls, rig):
        # Its strokes are not steps, so they show neither a treadmill nor slow motion.
        afloat = replace(falls, speeds=np.full_like(falls.speeds, np.inf))
        return Footing(TimeFilter(clip.fps, time_filter.period), np.zeros(3), afloat, rig, False)
    # A runner's feet are never flat and still, and paws roll well under the floor as they push.
    deepest = FLOOR_BAND if body.arms else PAW_DEPTH
    if rig is None or (falls.carrying.any() and -deepest < (falls.floor - rig) / size < FLOOR_BAND):
        return Footing(time_filter, velocity, falls, falls.floor, not skinned or rig is None)
    return Footing(time_filter, velocity, falls, rig, False)


def _stands(body: Body, clip: Clip, falls: Footfall, ground_velocity: Array) -> Array:
    """Return a mask, (legs, frames), of the feet that surely stand on something.

    Those are flat and still under the hips, or else, as in high heels, carry a body that walks.
    """
    stands: Array = falls.flat & falls.hanging & (falls.speeds.max(axis=1) < 1)
    if stands.any():
        return stands
    if ground_velocity.any():
        walks = bool(falls.carrying.any(axis=0).mean() > WALKING_SHARE)
    else:
        travel = float(vec.norm(np.ptp(body.centre(clip) * vec.FLAT, axis=0)))
        walks = travel > WALKING_TRAVEL * falls.size
    return falls.carrying & falls.hanging if walks else stands


def _hangs_below(falls: Footfall, floor: float) -> bool:
    """Tell whether a foot hangs under the `floor` for most of the clip, as in treading water."""
    under = falls.heights.min(axis=1) < floor - THROUGH_FLOOR * falls.size
    return bool((under & falls.hanging).any(axis=0).mean() > 0.5)


def _lying(body: Body, clip: Clip, time_filter: TimeFilter) -> Array:
    """Return the mask of frames on which a humanoid's hips are at rest, with no leg under them."""
    speed = vec.norm(stance.velocity(time_filter, body.centre(clip))) / body.leg_length()
    laid_out = stance.leg_steepness(body, clip).max(axis=0) < HANGING_LEG
    lying: Array = (speed < LYING_SPEED) & laid_out & bool(body.arms)
    return lying


def _underside(body: Body, poses: Clip) -> float:
    """Estimate the world height of a humanoid's lowest skin, as a median over these poses."""
    size = body.leg_length()
    limbs = poses.positions[:, list(body.roles.values()), 2].min(axis=1) - LIMB_THICKNESS * size
    seat = body.centre(poses)[:, 2] - hip_thickness(body, poses) * size
    return float(np.median(np.minimum(limbs, seat)))
