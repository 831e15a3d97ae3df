"""Detect when each foot is planted, from the height and speed of its heel and ball.

Clips are Z-up. Speeds are relative: 1 is the most that a planted foot may have.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from ..anim.clip import Clip
from ..errors import PosewrightError, listing
from ..math import quat, vec
from ..math.time_filter import TimeFilter, run_means, runs
from ..math.vec import Array
from ..rig import stance
from ..rig.body.model import Body
from ..rig.sole import Sole
from .strays import stray_frames

# The speed limit.
PACE_ALLOWANCE = 0.4  # share of the body's speed added to a leg a second: a runner's feet creep
PACE_BLUR = 0.1  # seconds, so that one jolt of the hips does not plant a moving foot
STILL_ANKLE = 0.6  # of the limit; a foot with no toe joint is not rolling under so slow an ankle

# The floor.
FLOOR_PERCENTILE = 10  # of resting heights, so that one dip through the floor does not lower it
FLOOR_BAND = 0.03  # leg lengths above that, so that a long stay on a step does not raise it
NO_REST_PERCENTILE = 2  # of all heights, for feet that never rest; the minimum may be a glitch

# Contacts. Heights are shares of the most that a planted foot may have.
SKID_HEIGHT = 0.1  # a foot this low that skids a little is still meant to be planted
SKID_SPEED = 1.6
TOUCH_HEIGHT = 0.3  # a foot that dips this low and is never seen at rest, as in a sprint, did land
TOUCH_SPEED = 3.0  # a faster one is a swing that brushes the floor
MAX_FLICKER = 0.03  # seconds; a shorter gap in a contact is noise, and would release the foot
MIN_CONTACT = 0.025  # seconds; a shorter contact is noise, and would snag a swinging foot
MIN_SWING = 0.12  # seconds; a shorter gap between contacts is not a new footprint
STANDING_SPEED = 0.5  # a foot above the floor must be this still to stand on something
MIN_RAISED_STANCE = 0.2  # seconds; a shorter pause in the air is the top of a kick

# A hand-keyed foot is down while it is low and goes back with the ground, however unevenly.
TREAD_HEIGHT = 1 / 3  # of the Max Height of a contact
TREAD_SPEED = (0.5, 2.5)  # times the ground's
MOSTLY_STILL = 0.7  # if this share of those frames is slow enough already, the foot is left alone

# What tells a foot that stands from one that hangs still.
FLAT_SOLE = np.cos(np.radians(15))  # a foot that hangs tips further than this
TIPPED_SOLE = np.cos(np.radians(60))  # beyond this it lies on its side, its heel or its instep
HANGING_LEG = 0.5  # the downward part of a leg that is under the body, and not laid out beside it
CARRYING_SPEED = 0.5  # leg lengths a second of the hips over a still foot; slower may be a bob
CARRYING_RATIO = 3.0  # times the foot's own speed, as a hanging foot goes along with the hips
OFF_FLOOR = 0.5  # of the Max Height; a hanging foot that is nearer to the floor is on tiptoe
THROUGH_FLOOR = 0.03  # leg lengths; a foot that is less deep only scuffs the floor
SUPPORT_REACH = 0.25  # seconds from a stance, within which a tipped foot is landing or pushing off

# A body that floats, as in capture from video.
MAX_FLIGHT = 1.0  # seconds; a shorter time in the air is a jump, and is kept
MIN_HOVER = 0.08  # leg lengths; a smaller gap is tiptoe, or error in the sole's shape
MAX_HOVER = 0.35  # leg lengths; a higher body is meant to be there, as in swimming or climbing
MIN_HOVER_TIME = 1.0  # seconds in all; less is not a fault of the whole capture
MAX_STANDING_SHARE = 0.2  # of the high frames; with a foot still on more, it stands on a step
HOVER_BLUR = 0.04  # seconds, so that a jump in the gap does not jerk the body


@dataclass(frozen=True)
class Contact:
    """A foot is planted from frame `start` to frame `end`, both included."""

    leg: str  # the name of its chain, such as "leg.L"
    start: int
    end: int


@dataclass(frozen=True, eq=False)
class FootContacts:
    """When one foot is planted. A mask is True where that part stays still until the next frame."""

    leg: str  # the name of its chain, such as "leg.L"
    heel: Array  # (frames,) bool
    ball: Array  # (frames,) bool
    heights: Array  # (2, frames): heel and ball above the floor, in leg lengths
    raised: Array  # (frames,) bool: it stands on something above the floor
    length: float  # from ankle to ball, in leg lengths
    jointed: bool  # the ball is a joint that was captured, not a guess from the ankle

    @property
    def planted(self) -> Array:
        """Return the mask of frames from which the heel or the ball stays still."""
        return self.heel | self.ball

    def frames(self, time_filter: TimeFilter) -> Array:
        """Return the mask of frames on which the foot is down: `planted`, plus each lift-off."""
        return self.planted | time_filter.previous(self.planted)

    def stances(self, time_filter: TimeFilter) -> Array:
        """Return a mask with one run for each footprint: `planted`, with brief gaps closed."""
        return ~time_filter.unbroken(
            lambda free: without_short(free, MIN_SWING * time_filter.fps), ~self.planted
        )


@dataclass(frozen=True, eq=False)
class Footfall:
    """The height and speed of each foot's heel and ball, and the signs that it bears weight."""

    heights: Array  # (legs, 2, frames) world z of the sole under heel and ball
    speeds: Array  # the same, over the ground, where 1 is the most that a planted foot may have
    size: float  # the leg's length, in world units
    # Masks, each (legs, frames) or one value for all.
    flat: Array = field(default_factory=lambda: np.array(True))  # the sole is level
    carrying: Array = field(default_factory=lambda: np.array(False))  # the hips pass a still foot
    hanging: Array = field(default_factory=lambda: np.array(True))  # the foot is under the hips
    stray: Array = field(default_factory=lambda: np.array(False))  # the capture has lost the body

    @property
    def floor(self) -> float:
        """Estimate the floor's world height: the lowest level at which feet often rest."""
        slow = self.speeds.min(axis=1) < 1
        if not slow.any():
            trusted = ~np.broadcast_to(self.stray, slow.shape)
            return float(np.percentile(self.heights.min(axis=1)[trusted], NO_REST_PERCENTILE))
        return self.level(slow)

    def level(self, frames: Array) -> float:
        """Return the lowest world height that the feet often have in a (legs, frames) mask."""
        resting = self.heights.min(axis=1)[frames]
        top = np.percentile(resting, FLOOR_PERCENTILE) + FLOOR_BAND * self.size
        return float(np.median(resting[resting <= top]))


def footfall(
    body: Body,
    clip: Clip,
    soles: Sequence[Sole],
    time_filter: TimeFilter,
    ground_velocity: Array,
    speed: float,
) -> Footfall:
    """Measure the height and speed of each foot's heel and ball.

    `ground_velocity` is a world velocity, (3,), in units a second. `speed` is the most that a
    planted foot may have while the body stands still, in leg lengths a second.
    """
    size = body.leg_length()
    hips_velocity = stance.velocity(time_filter, body.centre(clip))
    pace = vec.norm(time_filter.smooth(hips_velocity, PACE_BLUR) - ground_velocity)
    heights, speeds, upright = [], [], []
    limit = speed * (size + PACE_ALLOWANCE * pace)
    for sole in soles:
        ankle = sole.leg.joints(clip)[2]
        rotation = quat.mul(clip.rotations[:, sole.leg.bones[-1]], quat.inverse(sole.flat))
        points = (sole.heel, sole.ball)
        paths = [ankle + quat.rotate(rotation, point) for point in points]
        if sole.leg.toe is not None:
            paths[1] = clip.positions[:, sole.leg.toe]
        under = np.array([p[:, 2] - q[2] - sole.depth for p, q in zip(paths, points, strict=True)])
        moves = np.array(
            [vec.norm(stance.velocity(time_filter, p) - ground_velocity) for p in paths]
        )
        if sole.leg.toe is None and body.arms:
            # Heel and ball are guessed from the foot's rotation, which may be little but noise.
            own = vec.norm(stance.velocity(time_filter, ankle) - ground_velocity)
            moves = np.where(own < STILL_ANKLE * limit, np.minimum(moves, own), moves)
        # A leg that ends at its shin has no sole to tip.
        level = np.ones(len(clip)) if sole.leg.end is None else quat.rotate(rotation, vec.UP)[:, 2]
        # A thick foot that lies tipped over rests on its side, with its heel and ball in the air.
        if (tipped := (level < TIPPED_SOLE) & (moves[1] < STANDING_SPEED * limit)).any():
            lowest = sole.heights(ankle[tipped], rotation[tipped])
            under[:, tipped] -= np.maximum(under[:, tipped].min(axis=0) - lowest, 0.0)
        heights.append(under)
        speeds.append(moves)
        upright.append(level)
    passing = np.minimum(pace, vec.norm(hips_velocity - ground_velocity))
    stray = stray_frames(body.centre(clip)[:, 2] / size, clip.fps)
    moving = np.where(stray, np.inf, speeds)  # or a lost pose, being still, would seem to stand
    left_behind = moving.min(axis=1) < np.minimum(limit, passing / CARRYING_RATIO)
    return Footfall(
        np.array(heights),
        moving / limit,
        size,
        flat=np.array(upright) > FLAT_SOLE,
        carrying=left_behind & (passing > CARRYING_SPEED * size),
        hanging=stance.leg_steepness(body, clip) > HANGING_LEG,
        stray=stray,
    )


def with_treading(
    body: Body,
    clip: Clip,
    feet: Footfall,
    time_filter: TimeFilter,
    ground: Array,
    floor: float,
    height: float,
) -> Footfall:
    """Count a foot of a cycle in place as still while it is low and goes the way the ground does.

    Hand-keyed feet go back at an uneven speed. `ground` is its velocity, (3,), in units a second.
    `floor` and `height` are as in `find_foot_contacts`.
    """
    if not ground.any():
        return feet
    speeds, top = feet.speeds.copy(), floor + TREAD_HEIGHT * height * feet.size
    for leg, heights, speed in zip(body.legs, feet.heights, speeds, strict=True):
        share = stance.velocity(time_filter, stance.ball_path(leg, clip)) @ ground
        share /= ground @ ground
        low = np.maximum(heights[1], time_filter.following(heights[1])) < top
        treading = low & (share > TREAD_SPEED[0]) & (share < TREAD_SPEED[1])
        if treading.any() and np.mean(speed[1, treading] < 1) < MOSTLY_STILL:
            speed[1, treading] = 0.0
    return replace(feet, speeds=speeds)


def hover(
    body: Body, clip: Clip, feet: Footfall, time_filter: TimeFilter, floor: float
) -> Array | None:
    """Measure how far a body floats above the floor, as it may in capture from video.

    Returns the gap in world units, (frames,), or None if the body does not float. `floor` is a
    world height.
    """
    # Any joint may be what rests on the floor, as in a handstand.
    joints = clip.positions[:, list(body.roles.values()), 2].min(axis=1)
    lowest = np.minimum(feet.heights.min(axis=(0, 1)), joints) - floor
    # A morphological opening, which takes out the peaks that are narrower than a jump.
    reach = MAX_FLIGHT / 2
    gap = time_filter.running_max(-time_filter.running_max(-lowest, reach), reach)
    high = gap > MIN_HOVER * feet.size
    if high.sum() < MIN_HOVER_TIME * time_filter.fps or gap.max() > MAX_HOVER * feet.size:
        return None
    standing = feet.speeds.min(axis=(0, 1)) < STANDING_SPEED
    if standing[high].mean() >= MAX_STANDING_SHARE:
        return None
    return time_filter.smooth(gap, HOVER_BLUR)


def find_foot_contacts(
    soles: Sequence[Sole], feet: Footfall, time_filter: TimeFilter, floor: float, height: float
) -> list[FootContacts]:
    """Detect the contacts of each foot, in the order of `soles`.

    `floor` is a world height. `height` is the most above it that a planted foot may have, in leg
    lengths.
    """
    found = []
    above_floor = (feet.heights - floor) / feet.size
    lowest = above_floor.min(axis=1)
    bearing = np.broadcast_to(feet.flat | feet.carrying, lowest.shape)
    supported = (bearing & (feet.speeds.min(axis=1) < 1) & (lowest < height)).any(axis=0)
    may_dangle = ~bearing & feet.hanging & ~time_filter.running_max(supported, SUPPORT_REACH)
    for index, sole in enumerate(soles):
        heights, speeds = above_floor[index], feet.speeds[index]
        speed_limit = np.where(heights < SKID_HEIGHT * height, SKID_SPEED, 1.0)
        still = (speeds < speed_limit) & (heights < height)

        low = heights < TOUCH_HEIGHT * height
        touching = low.any(axis=0)
        never_still = time_filter.unbroken(run_means, touching, still.any(axis=0)) == 0
        still |= never_still & low & (speeds < TOUCH_SPEED)
        heel, ball = (time_filter.unbroken(partial(_debounced, time_filter), end) for end in still)
        # With nothing else to hold the body up, a tipped foot that misses the floor is in the air.
        off = np.abs(time_filter.unbroken(run_means, heel | ball, lowest[index]))
        dangling = time_filter.unbroken(run_means, heel | ball, may_dangle[index]) == 1
        down = ~(dangling & (off > OFF_FLOOR * height))
        heel, ball = heel & down, ball & down

        paused = (speeds[1] < STANDING_SPEED) & (heights.min(axis=0) > height)
        raised = without_short(paused, MIN_RAISED_STANCE * time_filter.fps)
        raised = raised & (time_filter.unbroken(run_means, raised, bearing[index]) > 0)
        length, jointed = -float(sole.ball[1]) / feet.size, sole.leg.toe is not None
        found.append(
            FootContacts(
                sole.leg.name, heel & ~raised, ball | raised, heights, raised, length, jointed
            )
        )
    return found


def adrift(foot_contacts: Sequence[FootContacts], time_filter: TimeFilter) -> Array:
    """Return the mask of frames, (frames,), in which the floor is not there for the feet.

    Those are the spells with no contact in which a foot hangs through the floor for a while, as it
    does in treading water, or in a jump whose height is left to a game.
    """
    planted = np.any([foot.planted for foot in foot_contacts], axis=0)
    free = ~time_filter.running_max(planted, SUPPORT_REACH)
    under = free & (np.min([foot.heights for foot in foot_contacts], axis=(0, 1)) < -THROUGH_FLOOR)
    if not under.any():
        return under
    hanging = without_short(under, MIN_RAISED_STANCE * time_filter.fps)
    spells: Array = free & (time_filter.unbroken(run_means, free, hanging) > 0)
    return spells


def _debounced(time_filter: TimeFilter, mask: Array) -> Array:
    """Close a mask's brief gaps, then drop its brief runs."""
    gaps = ~mask
    gaps[1:-1] = without_short(gaps, MAX_FLICKER * time_filter.fps)[1:-1]
    return without_short(~gaps, MIN_CONTACT * time_filter.fps)


def without_short(mask: Array, frames: float) -> Array:
    """Drop runs of fewer than `frames`, except at either end, where the clip may cut them short."""
    if not mask.any():
        return mask
    spans = runs(mask)
    lengths = spans[:, 1] - spans[:, 0]
    keep = (lengths >= frames) | (spans[:, 0] == 0) | (spans[:, 1] == len(mask))
    result = mask.copy()
    result[mask] = np.repeat(keep, lengths)
    return result


def to_contacts(foot_contacts: Sequence[FootContacts], start: int) -> list[Contact]:
    """List the contacts as ranges of scene frames, for a clip that begins on frame `start`."""
    return [
        Contact(foot.leg, start + int(first), start + int(min(after, len(foot.planted) - 1)))
        for foot in foot_contacts
        for first, after in runs(foot.planted)
    ]


def corrected(
    foot_contacts: Sequence[FootContacts], contacts: Sequence[Contact], start: int
) -> list[FootContacts]:
    """Make each foot's contacts last exactly as the user's `contacts` say.

    `start` is the clip's first scene frame. Frames that were already planted keep their heel and
    ball, and added ones are planted on whichever is lower.
    """
    legs = [foot.leg for foot in foot_contacts]
    for contact in contacts:
        if contact.leg not in legs:
            raise PosewrightError(f"A contact is on '{contact.leg}'; use one of {listing(legs)}.")
        if contact.end < contact.start:
            raise PosewrightError(
                f"The contact of '{contact.leg}' at frame {contact.start} ends before it starts. "
                "Move its end later."
            )
    result = []
    for foot in foot_contacts:
        wanted = np.zeros_like(foot.planted)
        for contact in contacts:
            if contact.leg == foot.leg:
                first, last = max(contact.start - start, 0), max(contact.end - start, 0)
                # The last frame has no next one, so it is planted if a contact ends on it.
                stop = last + 1 if last == len(wanted) - 1 else last
                wanted[first:stop] = True
        added = wanted & ~foot.planted
        heel_lower = foot.heights[0] < foot.heights[1]
        heel = wanted & foot.heel | added & heel_lower
        ball = wanted & foot.ball | added & ~heel_lower
        raised = wanted & (run_means(wanted, foot.raised) > 0)
        result.append(replace(foot, heel=heel, ball=ball, raised=raised))
    return result
