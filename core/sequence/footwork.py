"""Carry the feet across the joins, so that a footprint only ever moves during a step.

A blend of joint angles would drag a planted foot to the next clip's stance. So each foot is
inertialised in the world, and the jump in its place and heading is taken up in a swing.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..analysis.contacts import FootContacts
from ..anim.foot_pose import FootPose
from ..math import quat, vec
from ..math.inertialise import Seam
from ..math.time_filter import TimeFilter, runs
from ..math.vec import FLAT, UP, Array
from ..rig.sole import Sole

# In seconds.
SWING_REACH = 0.5  # the furthest from a join that a foot in the air is moved
LEAST_LEAD = 0.15  # for which a standing foot is freed, when the other clip has it in mid-swing
STEP_TIME = 0.4  # of a step that is added, or of one from standing
LEAST_SWING = 0.15  # a briefer one cannot hide a change of stance
NEAR = 1.5  # a foot that is far from its stance waits no longer than this for a swing
# How far a standing foot may stay from the clip's own stance. Beyond that it takes a step.
MOST_HELD = 0.13  # leg lengths
MOST_HELD_TURN = np.radians(35)
STEP_LIFT = 0.06  # leg lengths: the most that a step is raised
CLEARANCE = 0.03  # leg lengths under a swinging foot
CLEAR_TIME = 0.04  # seconds: a slow foot needs only as much height as it travels in this time
ARC_ENDS = 0.2  # of its height: nearer to the floor, a step is lifting off or landing
SKID = 0.04  # leg lengths: a foot that is higher between two contacts has hopped


@dataclass(frozen=True, eq=False)
class Footwork:
    """What the feet share. Masks are (frames, legs)."""

    seams: Sequence[Seam]
    windows: Sequence[tuple[int, int]]  # the frames between which the body blends at each seam
    kept: Array  # the laid row of each frame of the result
    swinging: Array  # laid
    fps: float
    size: float  # a leg's length

    def carry(
        self, leg: int, sole: Sole, laid: FootPose, contacts: FootContacts
    ) -> tuple[FootPose, FootContacts]:
        """Return the path and the contacts of a foot over the result, from those that are laid."""
        kept, ball = self.kept, laid.point(sole.ball)
        heading = np.unwrap(quat.twist_angle(laid.foot, UP))
        # The footprint is x, y and heading. The rest may change while the foot stays on it.
        laid_print = np.column_stack([ball[:, :2], heading])
        laid_heights = np.column_stack([ball[:, 2], contacts.heights.T * self.size])
        level = quat.yaw(-heading)[:, None]
        laid_tilts = quat.mul(level, np.stack([laid.foot, laid.toe], axis=1))
        prints, heights, tilts = laid_print[kept], laid_heights[kept], laid_tilts[kept]

        swinging, freed = self.swinging[kept, leg], np.zeros(len(kept), bool)
        bounds = [0, *(seam.frame for seam in self.seams), len(kept) - 1]
        held = np.zeros(3)  # how far the footprint is from the clip's own, as a seam is reached
        for number, (seam, window) in enumerate(zip(self.seams, self.windows, strict=True)):
            room = bounds[number], bounds[number + 2]
            gap, speed = seam.jump(laid_print)
            gap, held = gap - held, np.zeros(3)
            gap[2] = vec.wrap(gap[2])
            if self.swinging[[seam.leave, seam.enter], leg].any():
                window = step = self._swing_across(seam, leg, swinging, room)
                freed[slice(*step)] |= ~swinging[slice(*step)]
            else:
                speed = np.zeros(3)
                ankle_off = vec.norm(gap * FLAT) + abs(gap[2] * sole.ball[1])
                far = ankle_off > MOST_HELD * self.size or abs(gap[2]) > MOST_HELD_TURN
                if nearest := self._nearest_swing(seam, swinging, room, bool(far)):
                    step = nearest
                elif far and (added := self._added_step(seam, leg, room)):
                    step, freed[slice(*added)] = added, True
                elif earlier := self._nearest_swing(seam, swinging, (0, room[1]), True):
                    step = earlier  # the piece before is too short to have one of its own
                else:
                    stop = room[1] + (number == len(self.seams) - 1)
                    step, held = (stop, stop), -gap
            rows, by_gap, by_speed = seam.weights(*step)
            prints[rows] += np.outer(by_gap, gap) + np.outer(by_speed, speed)
            seam.smooth(heights, laid_heights, *window)
            seam.smooth_rotations(tilts, laid_tilts, *window)
            swing = slice(*step)
            heights[swing] += self._lift(prints[swing], heights[swing, 1:].min(axis=1))[:, None]

        turned = quat.mul(quat.yaw(prints[:, 2])[:, None], tilts)
        ankle = np.column_stack([prints[:, :2], heights[:, 0]])
        ankle -= quat.rotate(turned[:, 0], sole.ball)
        contacts = replace(
            contacts,
            heel=contacts.heel[kept] & ~freed,
            ball=contacts.ball[kept] & ~freed,
            raised=contacts.raised[kept] & ~freed,
            heights=heights[:, 1:].T / self.size,
        )
        return FootPose(ankle, turned[:, 0], turned[:, 1]), self._without_skids(contacts)

    def _lift(self, prints: Array, heights: Array) -> Array:
        """Return the arc, (F,), that keeps a foot off the floor in a step that a join has changed.

        A low step would scuff once it is longer, or is blended down towards a standing foot.
        """
        u = np.linspace(0.0, 1.0, len(heights), endpoint=False)
        arc: Array = (4 * u * (1 - u)) ** 2
        speeds = vec.norm(TimeFilter(self.fps).diff(prints * FLAT)) * self.fps
        lacking = vec.soft_limit(CLEAR_TIME * speeds, CLEARANCE * self.size) - heights
        top = np.max(lacking / np.maximum(arc, ARC_ENDS), initial=0.0, where=arc > ARC_ENDS)
        return arc * min(float(top), STEP_LIFT * self.size)

    def _without_skids(self, contacts: FootContacts) -> FootContacts:
        """Close the brief gaps in a stance near a seam, in which a foot would skid."""
        time_filter, near = TimeFilter(self.fps), np.zeros(len(self.kept), bool)
        near[[seam.frame for seam in self.seams]] = True
        return without_skids(contacts, time_filter, time_filter.running_max(near, SWING_REACH) > 0)

    def _frames(self, seconds: float) -> int:
        return max(round(seconds * self.fps), 1)

    def _swing_across(
        self, seam: Seam, leg: int, swinging: Array, room: tuple[int, int]
    ) -> tuple[int, int]:
        """Return the frames on which a foot lifts and lands, if it is in the air at the seam."""
        frame, reach = seam.frame, self._frames(SWING_REACH)
        before = int(np.logical_and.accumulate(swinging[:frame][::-1][:reach]).sum())
        after = int(np.logical_and.accumulate(swinging[frame:][:reach]).sum())
        lead = max(self._frames(LEAST_LEAD), self._frames(STEP_TIME) - before - after)
        if not self.swinging[seam.leave, leg]:
            before = max(before, lead)
        if not self.swinging[seam.enter, leg]:
            after = max(after, lead)
        return max(frame - before, room[0]), min(frame + after, room[1])

    def _nearest_swing(
        self, seam: Seam, swinging: Array, room: tuple[int, int], far: bool
    ) -> tuple[int, int] | None:
        """Return the swing, in either clip, that is nearest to a seam at which the foot stands."""
        swings = room[0] + runs(swinging[slice(*room)])
        swings = swings[swings[:, 1] - swings[:, 0] >= self._frames(LEAST_SWING)]
        waits = np.abs(swings - seam.frame).min(axis=1)
        if not len(swings) or (far and waits.min() > self._frames(NEAR)):
            return None
        first, last = swings[waits.argmin()].tolist()
        return first, last

    def _added_step(self, seam: Seam, leg: int, room: tuple[int, int]) -> tuple[int, int] | None:
        """Return the frames for a step into the next stance. Left and right take turns."""
        length, legs = self._frames(STEP_TIME), self.swinging.shape[1]
        own = (leg + leg // 2 * (legs > 2)) % 2
        for turn in (own, 1 - own):  # the other foot's is free if that steps by itself in ours
            first = seam.frame - length * turn
            first, last = max(first, room[0]), min(first + length, room[1])
            others = np.delete(self.swinging[self.kept[first:last]], leg, axis=1).all(axis=1)
            if last - first < self._frames(LEAST_SWING):
                return None
            if not others.any():
                return first, last
        return None


def without_skids(
    contacts: FootContacts, time_filter: TimeFilter, where: Array | bool = True
) -> FootContacts:
    """Close the brief gaps in a stance in which the foot stays low, on the frames of a mask."""
    low = contacts.heights.min(axis=0) < SKID
    gaps = contacts.stances(time_filter) & ~contacts.planted & low & where
    on_heel = contacts.heights[0] < contacts.heights[1]
    heel, ball = contacts.heel | (gaps & on_heel), contacts.ball | (gaps & ~on_heel)
    return replace(contacts, heel=heel, ball=ball)
