"""When each foot is planted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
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


@dataclass(frozen=True)
class Contact:
    """A foot is planted from frame `start` to frame `end`, both included."""

    leg: str  # the name of its chain, such as "leg.L"
    start: int
    end: int


@dataclass(frozen=True, eq=False)
class FootContacts:
    """One foot. Masks say what stays still from each frame to the next."""

    leg: str
    heel: Array
    ball: Array
    heights: Array  # (2, F): heel and ball above the floor, in leg lengths
    raised: Array  # it stands on something above the floor
    length: float  # from ankle to ball, in leg lengths
    jointed: bool  # the ball is a joint that was captured, not a guess from the ankle

    @property
    def planted(self) -> Array:
        return self.heel | self.ball

    def frames(self, time_filter: TimeFilter) -> Array:
        return self.planted | time_filter.previous(self.planted)

    def stances(self, time_filter: TimeFilter) -> Array:
        """One run for each footprint: the steps, less any gap that is too brief for a swing."""
        return ~time_filter.unbroken(
            lambda free: _without_short(free, 0.12 * time_filter.fps), ~self.planted
        )


@dataclass(frozen=True, eq=False)
class Footfall:
    """How feet move, by foot and then heel and ball: (legs, 2, F) arrays."""

    heights: Array  # world z of the sole under each
    speeds: Array  # over the ground, where 1 is the most that a planted foot may have
    size: float  # the leg's length

    @property
    def floor(self) -> float:
        heights, slow = self.heights.min(axis=1), self.speeds.min(axis=1) < 1
        if not slow.any():
            return float(np.percentile(heights, 2))
        resting = heights[slow]
        return float(np.median(resting[resting <= np.percentile(resting, 10) + 0.03 * self.size]))


def footfall(
    body: Body,
    clip: Clip,
    soles: Sequence[Sole],
    time_filter: TimeFilter,
    ground_velocity: Array,
    speed: float,
) -> Footfall:
    size = body.leg_length()
    # The faster the body, the less still a planted foot is in a capture.
    pace = vec.norm(
        time_filter.smooth(stance.velocity(time_filter, body.centre(clip)), 0.1) - ground_velocity
    )
    limit = speed * (size + 0.4 * pace)
    heights, speeds = [], []
    for sole in soles:
        ankle = sole.leg.joints(clip)[2]
        turn = quat.mul(clip.rotations[:, sole.leg.bones[-1]], quat.inverse(sole.flat))
        points = (sole.heel, sole.ball)
        paths = [ankle + quat.rotate(turn, point) for point in points]
        if sole.leg.toe is not None:
            paths[1] = clip.positions[:, sole.leg.toe]
        heights.append([p[:, 2] - q[2] - sole.depth for p, q in zip(paths, points, strict=True)])
        speeds.append(
            [
                vec.norm(stance.velocity(time_filter, path) - ground_velocity) / limit
                for path in paths
            ]
        )
    return Footfall(np.array(heights), np.array(speeds), size)


def hover(
    body: Body, clip: Clip, feet: Footfall, time_filter: TimeFilter, floor: float
) -> Array | None:
    """How far the body floats on each frame, as in capture from video; None if it does not.

    Nobody stays in the air for a second. Someone on a step is as high, but has a foot quite still.
    """
    joints = clip.positions[:, list(body.roles.values()), 2].min(axis=1)
    lowest = np.minimum(feet.heights.min(axis=(0, 1)), joints) - floor
    gap = time_filter.running_max(-time_filter.running_max(-lowest, 0.5), 0.5)
    high = gap > 0.08 * feet.size
    if high.sum() < time_filter.fps or gap.max() > 0.35 * feet.size:
        return None
    standing = feet.speeds.min(axis=(0, 1)) < 0.5
    return time_filter.smooth(gap, 0.04) if standing[high].mean() < 0.2 else None


def find_foot_contacts(
    soles: Sequence[Sole], feet: Footfall, time_filter: TimeFilter, floor: float, height: float
) -> list[FootContacts]:
    """`height` is the most that a planted foot may have, in leg lengths."""
    found = []
    for sole, high, fast in zip(
        soles, (feet.heights - floor) / feet.size, feet.speeds, strict=True
    ):
        # Right on the floor, a foot that skids a little is still meant to be planted.
        still = (fast < np.where(high < 0.1 * height, 1.6, 1.0)) & (high < height)
        # So is one that comes down and leaves again too quickly to be seen at rest.
        touching = high.min(axis=0) < 0.3 * height
        missed = touching & (time_filter.unbroken(run_means, touching, still.any(axis=0)) == 0)
        still |= missed & (high < 0.3 * height) & (fast < 3.0)
        heel, ball = (time_filter.unbroken(partial(_tidy, time_filter), end) for end in still)
        # Still for a good while above the floor: on a step or a box.
        raised = _without_short(
            (fast[1] < 0.5) & (high.min(axis=0) > height), 0.2 * time_filter.fps
        )
        length, jointed = -float(sole.ball[1]) / feet.size, sole.leg.toe is not None
        found.append(
            FootContacts(
                sole.leg.name, heel & ~raised, ball | raised, high, raised, length, jointed
            )
        )
    return found


def _tidy(time_filter: TimeFilter, mask: Array) -> Array:
    """Bridge flickers and drop blips."""
    gaps = ~mask
    gaps[1:-1] = _without_short(gaps, 0.03 * time_filter.fps)[1:-1]
    return _without_short(~gaps, 0.025 * time_filter.fps)


def _without_short(mask: Array, frames: float) -> Array:
    """Runs at either end may be longer than the clip shows, so they stay."""
    if not mask.any():
        return mask
    spans = runs(mask)
    lengths = spans[:, 1] - spans[:, 0]
    keep = (lengths >= frames) | (spans[:, 0] == 0) | (spans[:, 1] == len(mask))
    result = mask.copy()
    result[mask] = np.repeat(keep, lengths)
    return result


def to_contacts(foot_contacts: Sequence[FootContacts], start: int) -> list[Contact]:
    return [
        Contact(foot.leg, start + int(first), start + int(min(after, len(foot.planted) - 1)))
        for foot in foot_contacts
        for first, after in runs(foot.planted)
    ]


def corrected(
    foot_contacts: Sequence[FootContacts], contacts: Sequence[Contact], start: int
) -> list[FootContacts]:
    """Plants that last exactly as `contacts` say. Heel and ball are kept where they were found."""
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
                wanted[first : last + (last == len(wanted) - 1)] = True
        added = wanted & ~foot.planted
        heel_lower = foot.heights[0] < foot.heights[1]
        heel = wanted & foot.heel | added & heel_lower
        ball = wanted & foot.ball | added & ~heel_lower
        raised = wanted & (run_means(wanted, foot.raised) > 0)
        result.append(replace(foot, heel=heel, ball=ball, raised=raised))
    return result
