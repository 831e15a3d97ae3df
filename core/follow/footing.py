"""Plant a crowd's feet, which makes each frame depend on those before it.

A frame is always worked out from an earlier whole frame, so evaluating it again, or on subframes in
any order, gives the same pose. After a jump in time, the frames before it are played first.
"""

import math
from dataclasses import dataclass

import numpy as np

from ..analysis.terrain import Terrain
from ..anim.clip import Clip
from ..ik.foot_lock import RESTART, Contacts
from ..ik.live_ground import LiveGround
from ..ik.planting import Stance
from ..math import quat, vec
from ..math.vec import FLAT, UP, Array
from .crowd import CrowdSolver

LONGEST_STEP = 0.11  # seconds; over a longer gap, a foot could lift and land unseen
RUN_UP = 1.0  # seconds played after a jump, which is longer than a walk's stance
MOST_RUN_UP_POSES = 512  # so that a jump costs a large crowd only a few frames
GROUND_SAMPLES = 64  # along the way so far, to find which storey of the ground a jump lands on
KEPT_FRAMES = 64


@dataclass(frozen=True, eq=False)
class Moment:
    """When and where a crowd of N is evaluated."""

    frame: float
    fps: float
    worlds: Array  # (N, 4, 4) the matrices of the members' objects
    recorded: Array  # (N,) the member's source has the pose that was read
    posed_by_hand: bool  # the other sources are being edited, so no time passes for them


class CrowdFooting:
    """Keeps the stances of a crowd whose pairing plants feet."""

    def __init__(self, solver: CrowdSolver, terrain: Terrain | None) -> None:
        assert solver.pairing.planting
        self._solver, self._terrain, self._planting = solver, terrain, solver.pairing.planting
        self._stances: dict[int, Stance] = {}  # by frame, in order
        self._last: tuple[float, Clip, Array, Stance] | None = None
        self._everyone = np.arange(len(solver.members))
        self._metrics, self._floors = solver.measures()
        self._first = min(source.recorded.start for source in solver.sources)
        drifts = (
            quat.rotate(m.alignment, quat.unrotate(a.turn, a.ground_velocity))
            for m, a in ((each, each.source.analysed) for each in solver.members)
        )
        self._drifts = np.array(list(drifts)) * solver.pairing.full.travel(self._metrics)[:, None]

    def stance(self, clip: Clip, moment: Moment) -> Stance:
        """Return the stance for the sources' poses, as `CrowdSolver.source_poses` gives them."""
        frame = moment.frame
        if self._last and _is_same(self._last, clip, moment):
            return self._last[-1]
        ground = None
        if self._terrain:
            ground = LiveGround(self._terrain, self._solver.to_world(moment.worlds))
        earlier = max((each for each in self._stances if each < frame), default=None)
        longest = max(LONGEST_STEP * moment.fps, 1)
        base, jumped = None, earlier is None or frame - earlier > longest
        if jumped:
            earlier, base = self._run_up(earlier, moment, ground)
        before, dt = None, np.full(len(clip), RESTART)
        if earlier is not None:
            before = self._stances[earlier]
            goes_on = moment.recorded | (not (moment.posed_by_hand or jumped))
            dt[goes_on] = (frame - earlier) / moment.fps
        poses = self._planting.poses(clip, self._metrics, self._floors)
        stance = self._stepped(before, poses, frame, moment.recorded, dt, ground, base)
        if frame.is_integer():
            self._keep(int(frame), stance)
        self._last = frame, clip, moment.worlds, stance
        return stance

    def _run_up(
        self, earlier: int | None, moment: Moment, ground: LiveGround | None
    ) -> tuple[int | None, Array | None]:
        """Play the recorded frames that lead to this one, going on from `earlier` if that is near.

        Returns the last of them or None, and the ground, (N, 3), on which they begin.
        """
        count, end = len(self._everyone), math.ceil(moment.frame)
        if not moment.recorded.any():
            return None, None
        length = min(round(RUN_UP * moment.fps), max(MOST_RUN_UP_POSES // count, 1))
        start, before, base = min(max(end - length, self._first), end), None, None
        if earlier is not None and earlier >= start:
            start, before = earlier + 1, self._stances[earlier]
        elif ground:
            base = self._ground_on(start, ground)
        if start == end:
            return None, base
        frames = np.arange(start, end)
        rows = np.tile(self._everyone, len(frames))
        sources = self._solver.recorded_poses(rows, np.repeat(frames, count))
        poses = self._planting.poses(sources, *self._solver.measures(rows))
        known, dt = np.ones(count, bool), np.full(count, 1 / moment.fps)
        for number, frame in enumerate(frames.tolist()):
            own = poses.take(number * count + self._everyone)
            before = self._stepped(before, own, frame, known, dt, ground, base)
            self._keep(frame, before)
        return end - 1, base

    def _ground_on(self, frame: int, ground: LiveGround) -> Array:
        """Follow the ground from the first frame to this one, and return where it is: (N, 3)."""
        count = len(self._everyone)
        samples = min(GROUND_SAMPLES, max(MOST_RUN_UP_POSES // count, 2))
        frames = np.unique(np.linspace(self._first, frame, samples).astype(int))
        rows = np.tile(self._everyone, len(frames))
        paths = self._solver.paths(
            self._solver.recorded_poses(rows, np.repeat(frames, count)), rows
        )
        paths = paths.reshape(-1, count, 3) * FLAT + self._floors[:, None] * UP
        return self._planting.planter.ground_along(paths, ground)

    def _stepped(
        self,
        before: Stance | None,
        poses: Clip,
        frame: float,
        known: Array,
        dt: Array,
        ground: LiveGround | None,
        base: Array | None,
    ) -> Stance:
        solver, legs = self._solver, self._planting.legs
        found = [source.feet_on(math.ceil(frame), legs) for source in solver.sources]
        down, raised, weight, playing = (
            np.array(each)[solver.source_rows] for each in zip(*found, strict=True)
        )
        mask = known[:, None]
        contacts = Contacts(down, mask, raised & mask, np.where(mask, weight[:, None], 1.0))
        drifts = self._drifts * (playing | ~known)[:, None]
        planter = self._planting.planter
        return planter.step(before, poses, contacts, dt, self._floors, ground, drifts, base)

    def _keep(self, frame: int, stance: Stance) -> None:
        """Store a stance, and forget those that came after it."""
        kept = [item for item in self._stances.items() if item[0] < frame]
        self._stances = dict([*kept[1 - KEPT_FRAMES :], (frame, stance)])


def _is_same(last: tuple[float, Clip, Array, Stance], clip: Clip, moment: Moment) -> bool:
    frame, poses, worlds, _ = last
    pairs = (poses.positions, clip.positions), (poses.rotations, clip.rotations)
    same = all(np.abs(a - b).max() < vec.TINY for a, b in (*pairs, (worlds, moment.worlds)))
    return frame == moment.frame and same
