"""Find the stretch of a take that repeats best."""

from dataclasses import dataclass, replace

import numpy as np

from ...anim.cycle import LAP, Cycle
from ...ik.motion import Motion
from ...math import quat, vec
from ...math.time_filter import summed
from ...math.vec import FLAT, Array
from ...rig import stance
from ..locomotion.gait import STILL, find_gait

LONGEST = 10.0  # seconds that are searched, or twice the shortest cycle if that is more
MOST_STARTS = 400  # frames that are tried as the first, so that a long take costs little more
MOST_BLEND = 0.5  # seconds on each side of the seam
LOOK_AHEAD = 0.1  # seconds: a difference in speed counts as the gap that it opens in this time
GOES_SOMEWHERE = 1.5  # leg lengths; a take that covers less only steps about, unless it is DIRECT
DIRECT = 0.8  # of the way that a take covers lies between its start and its end, as in a side step
STILLNESS = 0.002  # leg lengths of motion that count as none, so that a held pose can loop
# Costs are shares of how much the body moves within the cycle.
OTHER_FOOT = 0.15  # for each foot that is down at one end and up at the other
UNSTEADY = 0.5  # for slowing down or turning, which would be repeated in every cycle
LONGER = 0.01  # for each second of strides, so that of two that close as well the shorter is cut
LIFELESS = 1.0  # for a cycle on the spot that has none of the take's motion, as a pause has
BRIEF = 2.0  # seconds: a shorter cycle on the spot is soon seen to repeat, and costs up to 1 more
POOR_GAP = 0.15  # leg lengths between the joints at the two ends, beyond which the blend shows


@dataclass(frozen=True)
class Loop:
    """The best cycle of a take."""

    cycle: Cycle
    strides: bool  # every foot takes a step in it, and it gets somewhere
    fault: str  # why it is a poor one, if it is


def find_loop(motion: Motion, first: int, last: int, shortest: int) -> Loop | None:
    """Find the cycle between these frames whose ends are most alike in pose and speed.

    It is `shortest` frames long or more. In a take that goes somewhere, whole strides at a steady
    pace come before any other cycle. Returns None if there are too few frames.
    """
    fps = motion.time_filter.fps
    if last - first < shortest:
        return None
    take, longest = _Take(motion, first, last), max(round(LONGEST * fps), 2 * shortest)
    spacing, found = (last - shortest - first) // MOST_STARTS + 1, []
    for start in range(first, last - shortest + 1, spacing):
        ends = np.arange(start + shortest, min(start + longest, last) + 1)
        gaps, costs, strides = take.compare(start, ends)
        best = np.lexsort((costs, ~strides))[0]
        found.append((not strides[best], costs[best], start, int(ends[best]), gaps[best]))
    stands, _, start, end, gap = min(found)
    fault = "its two ends are far from alike" if gap > POOR_GAP else ""
    if stands and take.extent > GOES_SOMEWHERE:
        fault = "it has no whole stride, so it stays on the spot"
    return Loop(_cycle(motion, start, end), not stands, fault)


def whole_loop(motion: Motion) -> Loop:
    """Return all of a motion whose last frame repeats its first, if only nearly."""
    cycle = replace(_cycle(motion, 0, len(motion.clip) - 1), matches_speed=False)
    return Loop(cycle, bool(find_gait(motion).speed), "")


def _cycle(motion: Motion, first: int, last: int) -> Cycle:
    blend = min((last - first) // 2, round(MOST_BLEND * motion.time_filter.fps))
    return Cycle(first, last, len(motion.clip), max(blend, 1))


class _Take:
    """What cycles are judged by. Lengths are in legs, and sums are of the frames before each."""

    def __init__(self, motion: Motion, first: int, last: int) -> None:
        body, clip, time_filter = motion.body, motion.clip, motion.time_filter
        count, size, gait = len(clip), body.leg_length(), find_gait(motion)
        self.fps, self.heading = time_filter.fps, body.heading(clip)
        self.place, self.way = body.centre(clip) * FLAT / size, gait.path / size
        way = self.way[first : last + 1]
        direct = vec.norm(way[-1] - way[0]) > DIRECT * vec.norm(np.diff(way, axis=0)).sum()
        self.extent = float(vec.norm(np.ptp(way, axis=0))) if gait.speed else 0.0
        self.travels = self.extent > (LAP if direct else GOES_SOMEWHERE)

        joints = clip.positions[:, list(body.roles.values())] / size
        velocities = stance.velocity(time_filter, joints.reshape(count, -1)).reshape(joints.shape)
        facing = quat.yaw(self.heading)[:, None]
        parts = joints - self.place[:, None], LOOK_AHEAD * velocities
        poses = np.hstack([quat.unrotate(facing, each).reshape(count, -1) for each in parts])
        self.poses = (poses - poses.mean(axis=0)) / np.sqrt(len(body.roles))
        self.sums, self.squares = summed(self.poses), summed((self.poses**2).sum(axis=1))
        self.spread = float(np.sqrt(self.poses[first : last + 1].var(axis=0).sum())) + STILLNESS

        self.down = np.stack([each.stances(time_filter) for each in motion.foot_contacts], axis=1)
        self.landings = np.cumsum(np.diff(self.down.astype(int), axis=0, prepend=1) > 0, axis=0)
        paces = vec.norm(gait.velocity) * clip.fps / max(gait.speed, vec.TINY)
        turning = np.abs(time_filter.diff(gait.heading)) * self.fps
        self.unsteady = summed(np.abs(paces - 1) + turning)

    def compare(self, start: int, ends: Array) -> tuple[Array, Array, Array]:
        """Return for each end the joints' mean gap, the cost, and whether it is whole strides."""
        frames = ends - start

        def mean(sums: Array) -> Array:
            means: Array = ((sums[ends] - sums[start]).T / frames).T
            return means

        apart = self.poses[ends] - self.poses[start]
        if frames[-1] == len(self.poses) - 1:  # the whole take has no two speeds to compare
            apart[-1, apart.shape[1] // 2 :] = apart[-1, : apart.shape[1] // 2]
        gaps = np.linalg.norm(apart, axis=1)
        way = vec.norm(self.way[ends] - self.way[start])
        strides = (self.landings[ends] > self.landings[start]).all(axis=1)
        strides &= self.travels & (way > STILL * frames / self.fps)
        # Any other cycle must come back to where it started, and face the same way.
        turn = vec.wrap(self.heading[ends] - self.heading[start])
        astray = np.hypot(vec.norm(self.place[ends] - self.place[start]), turn / 4)
        gaps = np.hypot(gaps, astray * ~strides)

        variances = np.maximum(mean(self.squares) - (mean(self.sums) ** 2).sum(axis=1), 0.0)
        spreads = np.sqrt(variances) + STILLNESS
        costs = gaps / spreads + OTHER_FOOT * (self.down[ends] != self.down[start]).sum(axis=1)
        on_the_way = UNSTEADY * mean(self.unsteady) + LONGER * frames / self.fps
        on_the_spot = LIFELESS * np.maximum(1 - spreads / self.spread, 0.0)
        on_the_spot += np.maximum(1 - frames / (BRIEF * self.fps), 0.0) + gaps / POOR_GAP / 2
        return gaps, costs + np.where(strides, on_the_way, on_the_spot), strides
