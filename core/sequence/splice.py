"""Set stretches of takes down one after another, and hide the cuts between them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from ..ik.foot_goals import feet_of, with_feet
from ..ik.goal import Goal
from ..ik.motion import Motion
from ..math import quat, vec
from ..math.inertialise import Seam
from ..math.time_filter import at
from ..math.vec import FLAT, UP, Array
from .concatenate import concatenated
from .footwork import Footwork
from .memo import Memo
from .take import WALKING, Take

# Radians. Two clips that travel this nearly the same way are lined up by that, so that the path
# has no kink. Others, such as a walk and a side step, are lined up by the way that they face.
SAME_COURSE = (0.35, 0.6)


@dataclass(frozen=True, eq=False)
class Cut:
    """A stretch of a take. The next one starts on its last frame."""

    take: Take
    times: Array  # the take's time on each frame, with one more before its start and after its end
    blend: float  # seconds, around its start
    # The frames from the time before its start to that after it, and the same at its end. They
    # are fewer where the take ends.
    entering: float = 2.0
    leaving: float = 2.0
    keeps_course: bool = True  # it may be lined up by the way that it travels

    @property
    def steps(self) -> int:
        return len(self.times) - 3


def splice(
    cuts: Sequence[Cut], start: int, at_character: bool, memo: Memo
) -> tuple[Motion, list[tuple[int, int]]]:
    """Return the cuts as one motion from the frame `start`, and the frames of each blend.

    The first cut stays where its take has it, or goes to the take's start if `at_character`.
    """
    poses = [memo(_poses, cut.take, cut.times.tobytes()) for cut in cuts]
    laid = concatenated(poses, cuts[0].take.retargeted.body, memo)
    swinging = np.concatenate([cut.take.swinging[cut.take.rows(cut.times)] for cut in cuts])
    steps = [cut.steps for cut in cuts]
    firsts, frames = np.cumsum([1, *(len(cut.times) for cut in cuts)]), np.cumsum([0, *steps])
    kept = np.concatenate([first + np.arange(n) for first, n in zip(firsts, steps, strict=False)])
    kept = np.append(kept, kept[-1] + 1)
    seams = [
        Seam(int(frames[n]), int(firsts[n]) - 3, int(firsts[n]), (a.leaving, b.entering))
        for n, (a, b) in enumerate(pairwise(cuts), 1)
    ]
    laid = _placed(laid, cuts, seams, swinging, at_character)

    fps, windows = laid.clip.fps, []
    for seam, (before, after) in zip(seams, pairwise(cuts), strict=True):
        half = round(after.blend * fps / 2)
        windows.append((seam.frame - min(half, before.steps), seam.frame + min(half, after.steps)))
    motion = _blended(laid, Footwork(seams, windows, kept, swinging, fps, laid.body.leg_length()))
    return replace(motion, clip=replace(motion.clip, start=start), is_shot=True), windows


def _poses(take: Take, times: bytes) -> Motion:
    return take.poses_at(np.frombuffer(times))


def _placed(
    laid: Motion, pieces: Sequence[Cut], seams: Sequence[Seam], swings: Array, at_character: bool
) -> Motion:
    """Move each piece from over the origin to where the last one ends, facing on from it."""
    paths = [at(piece.take.gait.path, piece.times) for piece in pieces]
    path, body = np.concatenate(paths), laid.body
    feet = zip(laid.soles, feet_of(laid), strict=True)
    balls = np.stack([foot.point(sole.ball) + path for sole, foot in feet], axis=1)
    centre = body.centre(laid.clip) + path
    raised = np.stack([contacts.raised for contacts in laid.foot_contacts], axis=1)
    yaws, places = [0.0], [np.zeros(3)]
    if at_character and (enter := round(pieces[0].times[1])):
        take = pieces[0].take
        yaws[0] = float(take.heading[0] - take.heading[enter])
        home = take.gait.poses.body.centre(take.gait.poses.clip)[0] + take.gait.path[0]
        places[0] = (home - quat.rotate(quat.yaw(yaws[0]), centre[1])) * FLAT
    for seam, (before, after) in zip(seams, pairwise(pieces), strict=True):
        rows = [seam.leave, seam.enter]
        down = ~swings[rows].any(axis=0)
        end, start = balls[rows][:, down].mean(axis=1) if down.any() else centre[rows]
        end = places[-1] + quat.rotate(quat.yaw(yaws[-1]), end)
        yaws.append(yaws[-1] + _turn(before, after))
        shift = end - quat.rotate(quat.yaw(yaws[-1]), start)
        # A clip that ends on top of something leaves the next one up there.
        on_top = down.any() and raised[rows][:, down].all(axis=1).any()
        places.append(shift * FLAT + (max(shift[2], 0.0) if on_top else places[-1][2]) * UP)

    counts = list(map(len, paths))
    yaw, place = quat.yaw(np.repeat(yaws, counts)), np.repeat(places, counts, axis=0)
    foot_contacts = [
        replace(each, raised=each.raised | (each.planted & (place[:, 2] > 0)))
        for each in laid.foot_contacts
    ]
    placed = laid.carried(yaw, np.zeros(3), place + quat.rotate(yaw, path))
    return replace(placed, foot_contacts=foot_contacts)


def _turn(before: Cut, after: Cut) -> float:
    """Return the yaw that makes a piece face on from the one before it."""
    a, b = before.take, after.take
    leave, enter = a.rows(before.times[-2:-1])[0], b.rows(after.times[1:2])[0]
    facing = a.heading[leave] - b.heading[enter]
    if not after.keeps_course:
        return float(facing)
    courses = [
        take.travel[: take.gait.period].mean(axis=0) if take.is_gait else take.travel[row]
        for take, row in ((a, leave), (b, enter))
    ]
    kink = vec.wrap(vec.azimuth(courses[0]) - vec.azimuth(courses[1]) - facing)
    share = vec.smoothstep(vec.norm(np.array(courses)).min(), *WALKING)
    return float(facing + kink * share * (1 - vec.smoothstep(np.abs(kink), *SAME_COURSE)))


def _blended(laid: Motion, footwork: Footwork) -> Motion:
    """Keep the result's frames, and inertialise the poses, the goals and the feet at each seam."""
    kept, cuts = footwork.kept, list(zip(footwork.seams, footwork.windows, strict=True))

    def smoothed(signal: Array) -> Array:
        values = np.asfortranarray(signal[kept])
        for seam, window in cuts:
            seam.smooth(values, signal, *window)
        return values

    def smoothed_goal(goal: Goal) -> Goal:
        position = None if goal.position is None else smoothed(goal.position)
        return replace(goal, weight=smoothed(goal.weight).clip(0.0, 1.0), position=position)

    laid_turns, laid_offsets = laid.clip.local()
    turns = np.asfortranarray(laid_turns[kept])
    for seam, window in cuts:
        seam.smooth_rotations(turns, laid_turns, *window)
    legs = enumerate(zip(laid.soles, feet_of(laid), laid.foot_contacts, strict=True))
    feet, foot_contacts = zip(*(footwork.carry(index, *leg) for index, leg in legs), strict=True)
    motion = replace(
        laid,
        clip=laid.clip.from_local(turns, smoothed(laid_offsets)),
        goals=tuple(map(smoothed_goal, laid.goals)),
        foot_contacts=list(foot_contacts),
        source_frames=np.arange(len(kept), dtype=float),
        cues=laid.cues and laid.cues.take(kept),
    )
    return with_feet(motion, feet)
