"""Stand the feet still again, where only what is left of the jitter moves them."""

from functools import partial

import numpy as np

from ..analysis.contacts import MIN_CONTACT, Footfall, without_short
from ..anim.clip import Clip
from ..ik.knees import calm_knees
from ..ik.limbs import by_limb
from ..ik.two_bone import TwoBoneIK
from ..math import quat, vec
from ..math.time_filter import TimeFilter, run_ids
from ..math.vec import Array
from ..rig import stance
from ..rig.body.model import Body
from ..rig.reference import limb_axes
from ..rig.sole import Sole

STILL_SPEED = 0.3  # leg lengths a second, for a planted foot with no jitter

# Other speeds are in times the limit, which has been raised for what is left of the jitter.
STRAY_SPEED = 1.6  # a foot that gets no faster between two stances has not stepped
LONGEST_STRAY = 0.4  # seconds; a longer one is a shuffle
EDGE = 0.07  # seconds at each end of a stance that the raised limit has taken from the swing
EDGE_SPEED = 0.6  # unless the foot is this slow there
LOW = 0.12  # leg lengths above the lowest foot nearby; a slow foot that is higher is held up
NEARBY = 0.5  # seconds
FLAT_PITCH = 0.1  # twice the sine of the pitch over which the weight goes from heel to ball
MEMORY = 0.12  # seconds in which a swinging foot forgets its correction
HOLD = 30.0  # and a planted one
EASE = 0.03  # seconds over which a leg takes its load
SOFT_REACH = 0.01  # of a leg's length, so that a knee does not snap straight


def find_stances(falls: Footfall, time_filter: TimeFilter) -> Array:
    """Return a mask, (legs, F), of the frames from which each foot seems to stay still."""
    heights, found = falls.heights.min(axis=1), []
    low = heights < LOW * falls.size - time_filter.running_max(-heights.min(axis=0), NEARBY)
    debounced = partial(without_short, frames=MIN_CONTACT * time_filter.fps)
    for speeds in np.where(low, falls.speeds.min(axis=1), np.inf):
        gaps = run_ids(speeds >= 1)
        brief = np.bincount(gaps) < LONGEST_STRAY * time_filter.fps
        still = (speeds < 1) | (brief & (np.bincount(gaps, speeds > STRAY_SPEED) == 0))[gaps]
        # A runner's stance is all edge, so its slowest frames are kept.
        slowest = speeds <= -time_filter.running_max(-speeds, EDGE)
        sure = ~time_filter.running_max(~still, EDGE) | slowest | (speeds < EDGE_SPEED)
        found.append(time_filter.unbroken(debounced, _trimmed(still, still & sure)))
    return np.array(found)


def _trimmed(mask: Array, sure: Array) -> Array:
    """Cut each run of a mask down to its first and last `sure` frame."""
    ids = run_ids(mask)
    since = np.maximum.accumulate(ids * sure) == ids
    until = np.minimum.accumulate(np.where(sure, ids, len(ids))[::-1])[::-1] == ids
    kept: Array = mask & since & until
    return kept


def with_still_feet(
    body: Body, clip: Clip, reference: Array, soles: list[Sole], pace: stance.Pace, stances: Array
) -> Clip:
    """Bend the legs so that each foot rolls on the spot through its `stances`, (legs, F).

    `reference`, (B, 4), has each bone's rotation to the reference pose.
    """
    time_filter, legs, reaches = pace.time_filter, body.legs, []
    for sole, still in zip(soles, stances, strict=True):
        hip, _, ankle = sole.leg.joints(clip)
        change = -_slips(sole, clip, pace) * still[:, None]
        stiffness, home = np.where(still, HOLD, MEMORY) ** 2, np.ones(len(clip))
        offset = time_filter.least_squares(change, stiffness, np.zeros_like(change), home)
        reaches.append(ankle + offset - hip)
    uppers, lowers = [leg.upper for leg in legs], [leg.lower for leg in legs]
    hinges = quat.unrotate(reference[uppers], np.array([limb_axes(leg)[1] for leg in legs]))
    upper, lower = (by_limb([leg.segments(clip)[n] for leg in legs]) for n in (0, 1))
    ik = TwoBoneIK(upper, lower, quat.rotate(clip.rotations[:, uppers], hinges))
    load = time_filter.eased(stances.T, EASE)
    turns = ik.aim(*calm_knees(time_filter, ik, by_limb(reaches), load, SOFT_REACH))
    rotations = {leg.end: clip.rotations[:, leg.end] for leg in legs if leg.end is not None}
    for bones, turn in zip((uppers, lowers), turns, strict=True):
        turned = quat.mul(turn, clip.rotations[:, bones])
        rotations |= dict(zip(bones, turned.swapaxes(0, 1), strict=True))
    return clip.reposed(rotations)


def _slips(sole: Sole, clip: Clip, pace: stance.Pace) -> Array:
    """Return each frame's step over the ground, (F, 3), of the lower of a foot's heel and ball.

    Of a foot with no toe joint, only the ankle is trusted.
    """
    time_filter, leg = pace.time_filter, sole.leg
    ankle, ground = leg.joints(clip)[2], pace.ground_velocity / time_filter.fps
    if leg.toe is None:
        return np.asarray(time_filter.diff(ankle) - ground)
    rotation = quat.mul(clip.rotations[:, leg.bones[-1]], quat.inverse(sole.flat))
    dip = quat.rotate(rotation, vec.FORWARD)[:, 2:]
    on_heel = vec.smoothstep(dip + time_filter.following(dip), -FLAT_PITCH, FLAT_PITCH)
    heel, ball = ankle + quat.rotate(rotation, sole.heel), clip.positions[:, leg.toe]
    slips: Array = (
        on_heel * time_filter.diff(heel) + (1 - on_heel) * time_filter.diff(ball) - ground
    )
    return slips
