"""A library's poses in one table, so that playing any node costs the same, and their blending.

B counts the bones that any clip poses, and L the legs.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..anim.clip import Clip, mix, mix_rotations
from ..ik.motion import Motion, widened
from ..ik.rigid_limbs import straighten_limbs
from ..ik.solver import solve
from ..ik.spring import sprung
from ..ik.twist import share_twist
from ..math import quat
from ..math.time_filter import at
from ..math.vec import UP, Array
from ..sequence.take import Take, take_of
from ..settings import FootSettings
from ..steps.locomotion.gait import resampled
from .library import Library
from .track import Track, from_plane

LANDING_TICKS = 2  # of a stance, in which a foot is still landing
_AROUND = np.array([0, 1, 2, -1])  # the ticks through which a pose is interpolated


class Pose(NamedTuple):
    """Each bone from its parent. The pelvis is from the root: on the floor, and facing -Y."""

    rotations: Array  # (B, 4)
    positions: Array  # (B, 3)

    def beyond(self, other: "Pose") -> Array:
        """Return the rotation vector and the move from `other` to this pose, (B, 6)."""
        turns = quat.to_rotvec(quat.mul(self.rotations, quat.inverse(other.rotations)))
        return np.hstack([turns, self.positions - other.positions])

    def offset_by(self, offset: Array) -> "Pose":
        """Undo `beyond`."""
        rotations = quat.mul(quat.from_rotvec(offset[:, :3]), self.rotations)
        return Pose(rotations, self.positions + offset[:, 3:])


@dataclass(frozen=True, eq=False)
class Inertia:
    """What is left of the last jumps (Bollo's inertialisation, on a critically damped spring)."""

    offset: Array  # (B, 6) from the clip that plays to the pose that shows
    rate: Array
    lag: float = 1.0  # seconds

    def faded(self, dt: float) -> "Inertia":
        return Inertia(*sprung(self.offset, self.rate, 0 * self.offset, self.lag, dt), self.lag)

    def across(self, old: list[Pose], new: list[Pose], dt: float, lag: float) -> "Inertia":
        """Keep the shown pose and its velocity over a jump. Each list is now, and `dt` later."""
        shown = old[0].offset_by(self.offset)
        moving = old[1].offset_by(self.offset + self.rate * dt).beyond(shown)
        return Inertia(shown.beyond(new[0]), (moving - new[1].beyond(new[0])) / dt, lag)


class PoseTable:
    """Arrays have a row for each node. `motion` has the body and the soles, and one frame."""

    def __init__(self, library: Library, progress: Callable[[float], object] | None = None) -> None:
        self._library, whole = library, library.clips[0].retargeted.body
        motions = [clip.retargeted.motion for clip in library.clips]
        names = {name for motion in motions for name in motion.body.skeleton.names}
        self._body = body = whole.subset(
            whole.skeleton.with_ancestors(map(whole.skeleton.index, names))
        )
        nodes, bones, legs = int(library.firsts[-1]), len(body.skeleton), len(motions[0].soles)
        self._rotations = np.zeros((nodes, bones, 4), np.float32)
        self._positions = np.zeros((nodes, bones, 3), np.float32)
        self.down = np.zeros((nodes, legs), bool)
        self.lifts = np.zeros((nodes, legs), np.float32)  # of each foot, in leg lengths

        driven: set[int] = set()
        for number, clip in enumerate(library.clips):
            if progress:
                progress(number / len(library.clips))
            take = take_of(clip.retargeted, clip.first, clip.last)  # which the clip would keep
            for side, track in enumerate(clip.tracks):
                rows = slice(*library.firsts[2 * number + side :][:2])
                if library.usable[rows].any():
                    motion = self._fill(rows, take.mirrored if side else take, track)
                    driven |= motion.driven | motion.resting
        # Which feet have been down for a while already.
        self.settled = self.down & self.down[library.after(np.arange(nodes), -LANDING_TICKS)]
        one = motion.mixed(np.zeros((1, 1), int), np.ones((1, 1)))
        self.motion = replace(one, driven=frozenset(driven), floor=motions[0].floor)

        # Forward kinematics by pointer jumping. Row B stands for the world, and is its own parent.
        parents = np.append(body.skeleton.parent_array, -1)
        parents[body.mover] = -1
        self._parents, self._hops = parents[:-1], []
        self._lines = np.eye(bones + 1)
        while (parents >= 0).any():
            self._hops.append(parents)
            self._lines, parents = self._lines + self._lines[parents], parents[parents]
        self._lines = self._lines[:-1, :-1]  # 1 for each bone's ancestors, and for itself
        self.carried = self._lines[:, body.mover] > 0  # (B,) the pelvis and all that hangs from it

    def _fill(self, rows: slice, take: Take, track: Track) -> Motion:
        """Store a track's poses with their goals met, and return them."""
        times, poses = np.arange(len(track)) * track.spacing, take.gait.poses
        motion = solve(resampled(poses, times), FootSettings.soft_reach, in_time=False)
        motion = widened(
            replace(share_twist(straighten_limbs(motion)), goals=(), cues=None), self._body
        )
        root = from_plane(track.places[: len(track)]) * self._library.size
        root += poses.floor * UP - at(take.gait.path, times)
        turn = quat.yaw(-track.headings[: len(track)])
        clip, mover = motion.clip, self._body.mover
        self._rotations[rows], self._positions[rows] = clip.local()
        self._rotations[rows, mover] = quat.mul(turn, clip.rotations[:, mover])
        self._positions[rows, mover] = quat.rotate(turn, clip.positions[:, mover] - root)
        frames = take.rows(times)
        for leg, contacts in enumerate(poses.foot_contacts):
            self.down[rows, leg] = contacts.frames(poses.time_filter)[frames]
            self.lifts[rows, leg] = contacts.heights.min(axis=0)[frames]
        return motion

    def pose(self, node: int, ticks: float) -> Pose:
        """Return the pose so many ticks after a node, on a Catmull-Rom spline."""
        whole, t = divmod(ticks, 1.0)
        nodes = self._library.after(np.full((1, 4), node), _AROUND + int(whole))
        twice = 2 + t * t * (3 * t - 5), t * (1 + t * (4 - 3 * t)), t * t * (t - 1)
        weights = np.array([[*twice, -t * (1 - t) ** 2]]) / 2
        rotations = mix_rotations(self._rotations, nodes, weights)
        return Pose(rotations[0], mix(self._positions, nodes, weights)[0])

    def turned(self, pose: Pose) -> Array:
        """Return each bone's rotation from rest, (B, 4), with the root facing -Y."""
        rotations = np.vstack([pose.rotations, quat.IDENTITY])
        for parents in self._hops:
            rotations = quat.mul(rotations[parents], rotations)
        return rotations[:-1]

    def placed(self, pose: Pose, rotations: Array, pelvis: Array) -> Clip:
        """Make a clip of one frame from world `rotations`, (B, 4), and a place for the pelvis."""
        above = np.vstack([rotations, quat.IDENTITY])[self._parents]
        offsets = quat.rotate(above, pose.positions)
        offsets[self._body.mover] = pelvis
        positions = self._lines @ offsets
        return replace(self.motion.clip, rotations=rotations[None], positions=positions[None])
