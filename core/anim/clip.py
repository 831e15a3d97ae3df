"""Motion as arrays: a pose for each frame."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from .. import limits
from ..math import quat, vec
from ..math.vec import Array
from .skeleton import Skeleton, carried_head

# A calibration pose, such as a T-pose, at the start of a capture.
MAX_LEAD_IN = 3  # frames
LEAD_IN_JUMP = 0.08  # of half the body's extent; a smaller jump is ordinary motion
LEAD_IN_CONTRAST = 5  # times any of the next steps, so that a fast start is not taken for one
LEAD_IN_STEPS = 5  # how many of those steps are compared

# How far a clip's end may be from its start, for the clip to loop.
MIN_LOOP_FRAMES = 6  # fewer are a pose or a twitch
LOOP_GAP_STEPS = 0.35  # of a frame's motion; a wider gap shows as a hitch
# A cycle that was made at another frame rate can end half a frame early or late.
CYCLE_GAP_STEPS = 0.6
LONGEST_CYCLE = 2.0  # seconds
LOOP_GAP_SIZE = 1e-3  # of the body's size, added so that a clip that hardly moves can loop


@dataclass(frozen=True, eq=False)
class Clip:
    """World-space poses of one skeleton, one frame apart. Steps return new clips."""

    skeleton: Skeleton
    rotations: Array  # (F, B, 4), from rest
    positions: Array  # (F, B, 3), of the heads
    fps: float
    start: int = 1
    # If the armature object moves, a clip of it as one bone. The poses include its motion.
    carrier: "Clip | None" = None

    def __len__(self) -> int:
        return len(self.rotations)

    @classmethod
    def at_rest(cls, skeleton: Skeleton) -> "Clip":
        """Make a clip of one frame with the rest pose."""
        return cls(skeleton, quat.identity(1, len(skeleton)), skeleton.heads[None], 1.0)

    def with_carrier(self, rotation: Array, position: Array) -> "Clip":
        """Note that the object moves so, (F, 4) and (F, 3), from where the skeleton was read."""
        head = self.skeleton.origin[None]
        one = Skeleton("Object", ("Object",), (-1,), head, head, quat.identity(1), head[0])
        return replace(self, carrier=Clip(one, rotation[:, None], position[:, None], self.fps))

    def carry(self, bone: int, point: Array) -> Array:
        """Return the world path, (F, 3), of a point that is fixed to `bone` and given at rest."""
        offset = point - self.skeleton.heads[bone]
        return self.positions[:, bone] + quat.rotate(self.rotations[:, bone], offset)

    def translation(self, bone: int) -> Array:
        """Return how far the bone is from where its parent carries it, (F, 3) in world space."""
        carried = carried_head(self.skeleton, self.rotations, self.positions, bone)
        return self.positions[:, bone] - carried

    def parent_rotation(self, bone: int) -> Array:
        """Return the world rotation of the bone's parent, (F, 4); the identity for a root."""
        parent = self.skeleton.parents[bone]
        return self.rotations[:, parent] if parent >= 0 else quat.identity(len(self))

    def take(self, frames: Array) -> "Clip":
        """Make a clip of these frames, which are counted from 0 and may repeat."""
        rotations, positions = _take(self.rotations, frames), _take(self.positions, frames)
        carrier = self.carrier and self.carrier.take(frames)
        return replace(self, rotations=rotations, positions=positions, carrier=carrier)

    def widened(self, skeleton: Skeleton) -> "Clip":
        """Put the clip on a skeleton with more bones, which follow their parents."""
        index = [skeleton.index(name) for name in self.skeleton.names]
        rotations, positions = (vec.empty(len(self), len(skeleton), n) for n in (4, 3))
        rotations[:, index], positions[:, index], known = self.rotations, self.positions, set(index)
        for bone in (bone for bone in skeleton.order if bone not in known):
            parent = skeleton.parents[bone]
            rotations[:, bone] = rotations[:, parent] if parent >= 0 else quat.IDENTITY
            positions[:, bone] = carried_head(skeleton, rotations, positions, bone)
        return replace(self, skeleton=skeleton, rotations=rotations, positions=positions)

    def sampled(self, most: int) -> "Clip":
        """Keep at most this many frames, evenly spread, for statistics."""
        if len(self) <= most:
            return self
        return self.take(np.linspace(0, len(self) - 1, most).round().astype(int))

    def rotated(self, rotation: Array) -> "Clip":
        """Rotate the whole motion about the world's origin by one rotation, (4,)."""
        if quat.angle(rotation) == 0:
            return self
        rotations, positions = (
            quat.mul(rotation, self.rotations),
            quat.rotate(rotation, self.positions),
        )
        carrier = self.carrier and self.carrier.rotated(rotation)
        return replace(self, rotations=rotations, positions=positions, carrier=carrier)

    def reposed(
        self, rotations: Mapping[int, Array], moves: Mapping[int, Array] | None = None
    ) -> "Clip":
        """Give some bones new rotations, and move some. Their descendants come along.

        Both are by bone and in world space: `rotations` are (F, 4) from rest, and `moves` are (F,
        3) offsets.
        """
        new_rotations, new_positions = self.rotations.copy("K"), self.positions.copy("K")
        moves, parents = moves or {}, self.skeleton.parents
        # For each bone that rotates, the row of `changes` that it takes: its own or an ancestor's.
        rows = {bone: row for row, bone in enumerate(rotations)}
        moved: dict[int, None] = {}  # parents first
        for bone in self.skeleton.order:
            parent = parents[bone]
            if parent in rows:
                rows.setdefault(bone, rows[parent])
            if parent in rows or parent in moved or bone in moves:
                moved[bone] = None

        offsets: dict[int, Array] = {}
        if rotations:
            for bone, rotation in rotations.items():
                new_rotations[:, bone] = rotation
            given = list(rotations)
            changes = quat.mul(new_rotations[:, given], quat.inverse(self.rotations[:, given]))
            if carried := list(rows)[len(given) :]:
                inherited = changes[:, [rows[bone] for bone in carried]]
                new_rotations[:, carried] = quat.mul(inherited, self.rotations[:, carried])
            if swung := [bone for bone in moved if parents[bone] in rows]:
                above = [parents[bone] for bone in swung]
                before = self.positions[:, swung] - self.positions[:, above]
                after = quat.rotate(changes[:, [rows[bone] for bone in above]], before)
                offsets = dict(zip(swung, after.swapaxes(0, 1), strict=True))

        old, new = self.positions.swapaxes(0, 1), new_positions.swapaxes(0, 1)
        for bone in moved:
            parent = parents[bone]
            if bone in offsets:
                np.add(new[parent], offsets[bone], out=new[bone])
            elif parent in moved:
                np.add(new[parent], old[bone] - old[parent], out=new[bone])
            if bone in moves:
                new[bone] += moves[bone]
        return replace(self, rotations=new_rotations, positions=new_positions)

    def local(self) -> tuple[Array, Array]:
        """Return each bone's rotation, (F, B, 4), and position, (F, B, 3), from its parent."""
        parents = self.skeleton.parent_array
        above, origins = self.rotations[:, parents], self.positions[:, parents]
        above[:, parents < 0], origins[:, parents < 0] = quat.IDENTITY, 0.0
        undo = quat.inverse(above)
        return quat.mul(undo, self.rotations), quat.rotate(undo, self.positions - origins)

    def from_local(self, rotations: Array, positions: Array) -> "Clip":
        """Undo `local` in these arrays, and return a clip like this one that has them."""
        for bone in self.skeleton.order:
            if (parent := self.skeleton.parents[bone]) >= 0:
                above = rotations[:, parent]
                positions[:, bone] = positions[:, parent] + quat.rotate(above, positions[:, bone])
                rotations[:, bone] = quat.mul(above, rotations[:, bone])
        return replace(self, rotations=rotations, positions=positions)

    def mixed(self, frames: Array, weights: Array) -> "Clip":
        """Make each new frame a weighted mix of poses, in which bones keep their length.

        `frames` and `weights` are (N, K): K poses for each of the N new frames.
        """
        limits.check_result_frames(self.skeleton.name, len(frames), len(self.skeleton))
        rotations = mix_rotations(self.rotations, frames, weights)
        positions = vec.empty(len(frames), len(self.skeleton), 3)
        parents = self.skeleton.parent_array
        offsets = quat.unrotate(
            self.rotations[:, parents], self.positions - self.positions[:, parents]
        )
        offsets[:, parents < 0] = self.positions[:, parents < 0]
        offsets = mix(offsets, frames, weights)
        carried = quat.rotate(rotations[:, parents], offsets)
        for bone in self.skeleton.order:
            if (parent := parents[bone]) < 0:
                positions[:, bone] = offsets[:, bone]
            else:
                positions[:, bone] = positions[:, parent] + carried[:, bone]
        return replace(self, rotations=rotations, positions=positions, carrier=None)

    def resampled(self, fps: float) -> "Clip":
        """Resample the motion at another rate. Both ends are kept, so a cycle still loops."""
        name, bones = f"'{self.skeleton.name}'", len(self.skeleton)
        count = limits.resampled_frames(name, len(self), bones, self.fps, fps)
        return replace(self.at(np.linspace(0, len(self) - 1, count)), fps=fps)

    def at(self, times: Array) -> "Clip":
        """Make a clip of the poses at these fractional frames, (N,), counted from 0."""
        before = np.floor(times).astype(int)
        a, b = self.take(before), self.take(np.minimum(before + 1, len(self) - 1))
        part = (times - before)[:, None]
        positions = a.positions + part[..., None] * (b.positions - a.positions)
        rotations = quat.slerp(a.rotations, b.rotations, part)
        carrier = self.carrier and self.carrier.at(times)
        return replace(self, rotations=rotations, positions=positions, carrier=carrier)


def _take(x: Array, frames: Array) -> Array:
    """Pick frames, and keep them adjacent in memory."""
    if x.flags.f_contiguous and np.asarray(frames).dtype.kind == "i":
        return x.T.take(frames, axis=-1).T
    return np.asfortranarray(x[frames])


def mix(x: Array, frames: Array, weights: Array) -> Array:
    """Sum weighted frames of a signal. `frames` and `weights` are (N, K)."""
    mixed: Array = np.einsum("nk...,nk->n...", x[frames], weights)
    return mixed


def mix_rotations(rotations: Array, frames: Array, weights: Array) -> Array:
    """Do as `mix` does for rotations, by normalised linear interpolation."""
    picked = rotations[frames]
    signs = np.where(vec.dot(picked, picked[:, :1]) < 0, -1.0, 1.0)
    total = np.einsum("nk...i,nk...,nk->n...i", picked, signs, weights)
    return quat.normalize(np.asfortranarray(total))


def without_lead_in(clip: Clip) -> tuple[Clip, int]:
    """Replace a calibration pose at the start of a clip by the frame after it.

    Returns the clip, and how many frames were replaced.
    """
    held = _lead_in(clip.positions, float(vec.norm(np.ptp(clip.positions[-1], axis=0))) / 2)
    if not held:
        return clip, 0
    return clip.take(np.maximum(np.arange(len(clip)), held)), held


def _lead_in(joints: Array, size: float) -> int:
    """Count the frames of (F, J, 3) joints that are a pose which the motion jumps out of."""
    steps = vec.norm(np.diff(joints[: MAX_LEAD_IN + LEAD_IN_STEPS + 1], axis=0)).mean(axis=1)
    for count in range(MAX_LEAD_IN, 0, -1):
        if len(steps) >= count + 3:
            jump, after = steps[count - 1], steps[count : count + LEAD_IN_STEPS].max()
            if jump > LEAD_IN_JUMP * size and jump > LEAD_IN_CONTRAST * after:
                return count
    return 0


def loop_period(joints: Array, size: float, fps: float = 0.0) -> int | None:
    """Count the frames in one cycle if (F, J, 3) joints loop, travel aside; else return None.

    The count is F - 1 if the last frame repeats the first, and F if it leads into it. `size` is the
    body's, in world units. With `fps`, a clip as short as a game's cycle may have a wider gap.
    """
    if len(joints) < MIN_LOOP_FRAMES:
        return None
    ends = joints[[0, 1, -2, -1]]
    first, second, before_last, last = ends - ends.mean(axis=1, keepdims=True) * vec.FLAT
    step = (second - first + last - before_last) / 2
    steps = CYCLE_GAP_STEPS if len(joints) <= LONGEST_CYCLE * fps else LOOP_GAP_STEPS
    allowed = steps * vec.norm(step).mean() + LOOP_GAP_SIZE * size
    repeats, leads = (vec.norm(first - last - gap).mean() for gap in (0.0, step))
    if min(repeats, leads) > allowed:
        return None
    return len(joints) - 1 if repeats <= leads else len(joints)
