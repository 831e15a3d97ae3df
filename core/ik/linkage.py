"""Small corrections to a body's joints, as one vector of numbers for each pose.

A joint's correction is a rotation vector in the axes of the bone above it, so that one which stays
the same goes along with the body. The bones that a joint moves as one piece are its group.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..anim.clip import Clip
from ..math import quat, vec
from ..math.vec import Array
from ..rig.body.model import Body
from ..rig.reference import limb_axes
from ..skin.segments import trunk_chains

WORLD = -1  # the group of all that no joint moves
RISE = 2  # the number that raises the hips, in body sizes; their translation always comes first

# What it costs to turn a joint by a radian, or to move the hips by a body size. These decide how a
# correction is shared out: an arm moves before its clavicle does, and the hips rise before a back
# bends.
HIPS_ALONG, HIPS_UP, HIPS_TURN = 20.0, 2.0, 5.0
SPINE, NECK, HEAD, TAIL, CLAVICLE = 4.0, 2.5, 2.5, 0.1, 6.0  # each for its whole chain
# From the root down. A shoulder's are for swinging forwards, out to the side, and across: an arm
# that is held further out keeps its swing, and one that is held forward looks like another pose.
LIMBS = {"arm": ((2.0, 0.4, 0.8), 1.5, 0.6), "leg": ((1.5, 1.5, 1.5), 0.8, 0.6)}
MOST_PIVOTS = {"spine": 3, "rump": 1, "neck": 1, "head": 1, "tail": 4}
_NONE = np.zeros(0, int)


@dataclass(frozen=True, eq=False)
class Joint:
    """A ball joint, a hinge, or the translation of the hips."""

    bone: int
    kind: str  # "trunk", "arm" or "leg"
    stiffness: tuple[float, ...]  # for each of its numbers
    hinge: Array | None = None  # (3,) in the reference pose
    slides: bool = False


def joints_of(body: Body, held: frozenset[int]) -> list[Joint]:
    """List the joints that may be corrected, parents first. `held` bones have none."""
    joints = [
        Joint(body.mover, "trunk", (HIPS_ALONG, HIPS_ALONG, HIPS_UP), slides=True),
        Joint(body.hips, "trunk", (HIPS_TURN,) * 3),
    ]
    costs = {"spine": SPINE, "rump": SPINE, "neck": NECK, "head": HEAD, "tail": TAIL}
    for name, chain in trunk_chains(body).items():
        pivots = chain[:: -(-len(chain) // MOST_PIVOTS[name]) or 1]
        joints += [Joint(bone, "trunk", (costs[name] * len(pivots),) * 3) for bone in pivots]
    for limb in (limb for limb in body.limbs.values() if limb.upper not in held):
        clavicle = body.parts.get(f"clavicle.{limb.side}", ())[-1:] if limb.kind == "arm" else ()
        root, middle, end = LIMBS[limb.kind]
        joints += [Joint(bone, limb.kind, (CLAVICLE,) * 3) for bone in clavicle]
        joints.append(Joint(limb.upper, limb.kind, root))
        joints.append(Joint(limb.lower, limb.kind, (middle,), limb_axes(limb)[1]))
        joints += [Joint(bone, limb.kind, (end,) * 3) for bone in limb.bones[2:]]
    place = {bone: number for number, bone in enumerate(body.skeleton.order)}
    return sorted((each for each in joints if each.bone not in held), key=lambda j: place[j.bone])


@dataclass(frozen=True, eq=False)
class Corrected:
    """How corrections have moved each of G groups in N poses. The last group is the WORLD."""

    turns: Array  # (N, G, 3, 3), which apply to world points
    shifts: Array  # (N, G, 3), which are added afterwards
    moving: Array  # the groups that have moved at all
    twists: Array  # (N, 6, some of D) for each number: the angular velocity, and the origin's

    def carry(self, poses: Array, groups: Array | int, points: Array) -> Array:
        """Move world points, (R, 3), as their groups have moved."""
        moved: Array = np.einsum("rij,rj->ri", self.turns[poses, groups], points)
        moved += self.shifts[poses, groups]
        return moved


class Linkage:
    """The joints of a body in the poses of a clip. A correction has D numbers for each pose."""

    def __init__(self, joints: Sequence[Joint], clip: Clip, reference: Array, size: float) -> None:
        self.joints, self.size, self._clip, skeleton = joints, size, clip, clip.skeleton
        self.groups = np.full(len(skeleton) + 1, WORLD)  # of each bone, and of a root's parent
        self._parents = [WORLD] * len(joints)
        by_bone: dict[int, list[int]] = {}
        for number, joint in enumerate(joints):
            by_bone.setdefault(joint.bone, []).append(number)
        for bone in skeleton.order:
            self.groups[bone] = self.groups[skeleton.parents[bone]]
            for number in by_bone.get(bone, ()):
                self._parents[number], self.groups[bone] = self.groups[bone], number

        self.stiffness = np.concatenate([joint.stiffness for joint in joints])
        self.owners = np.repeat(np.arange(len(joints)), [len(j.stiffness) for j in joints])
        self.moves = np.zeros((len(joints) + 1, len(self.owners)))  # (G, D) 1 if it moves that
        self._axes: list[Array] = []  # (N, 3, numbers) for each joint, in the world
        for number, joint in enumerate(joints):
            self.moves[number] = self.moves[self._parents[number]] + (self.owners == number)
            self._axes.append(self._axes_of(joint, reference))

    def _axes_of(self, joint: Joint, reference: Array) -> Array:
        clip, parent = self._clip, self._clip.skeleton.parents[joint.bone]
        if joint.slides:
            return np.broadcast_to(np.eye(3) * self.size, (len(clip), 3, 3))
        above = joint.bone if parent < 0 else parent
        rotation = quat.mul(clip.rotations[:, above], quat.inverse(reference[above]))
        axes = np.ascontiguousarray(quat.to_matrix(rotation))
        return axes if joint.hinge is None else axes @ joint.hinge[:, None]

    def numbers_of(self, *kinds: str) -> Array:
        """Return which of the D numbers belong to joints of these kinds."""
        return np.flatnonzero(np.isin([joint.kind for joint in self.joints], kinds)[self.owners])

    def corrected(self, poses: Array, correction: Array, numbers: Array = _NONE) -> Corrected:
        """Apply a `correction`, (N, D), to these poses, and find the twists of some `numbers`."""
        count, groups = len(poses), len(self.joints) + 1
        turns, shifts = np.empty((groups, count, 3, 3)), np.zeros((groups, count, 3))
        twists, turns[WORLD] = np.zeros((count, 6, len(numbers))), np.eye(3)
        changed = correction.any(axis=0)
        for number, (joint, parent) in enumerate(zip(self.joints, self._parents, strict=True)):
            own = self.owners == number
            columns = slice(*np.searchsorted(self.owners[numbers], [number, number + 1]))
            wanted = columns.stop > columns.start
            turns[number], shifts[number], above = turns[parent], shifts[parent], turns[parent]
            if not (wanted or changed[own].any()):
                continue
            axes = self._axes[number][poses]
            vector = np.einsum("nij,nj->ni", axes, correction[:, own])
            if joint.slides:
                shifts[number] += vector
                if wanted:
                    twists[:, 3:, columns] = axes
                continue
            head = self._clip.positions[poses, joint.bone]
            pivot = np.einsum("nij,nj->ni", above, head) + shifts[parent]
            turns[number] = above @ _rotation_matrices(vector)
            shifts[number] = pivot - np.einsum("nij,nj->ni", turns[number], head)
            if wanted:
                # Half way through the joint's own turn, which is right to the second order.
                twists[:, :3, columns] = axes = (above + turns[number]) @ axes / 2
                twists[:, 3:, columns] = _cross_matrices(pivot) @ axes
        moving = np.flatnonzero(self.moves @ changed)
        return Corrected(turns.swapaxes(0, 1), shifts.swapaxes(0, 1), moving, twists)

    def changes(self, correction: Array) -> tuple[Mapping[int, Array], Mapping[int, Array]]:
        """Return the arguments of `Clip.reposed` that apply a `correction`, (N, D), to all poses.

        Joints that it leaves alone are left out.
        """
        rotations, moves = {}, {}
        turns: dict[int, Array] = {}
        for number, (joint, parent) in enumerate(zip(self.joints, self._parents, strict=True)):
            own = correction[:, self.owners == number]
            turns[number] = turns.get(parent, quat.IDENTITY)
            if not own.any():
                continue
            vector = np.einsum("nij,nj->ni", self._axes[number], own)
            if joint.slides:
                moves[joint.bone] = vector
            else:
                turns[number] = quat.mul(turns[number], quat.from_rotvec(vector))
                rotations[joint.bone] = quat.mul(turns[number], self._clip.rotations[:, joint.bone])
        return rotations, moves


_SKEW = -np.cross(np.eye(3)[:, None], np.eye(3)).reshape(3, 9)


def _cross_matrices(vectors: Array) -> Array:
    """Return the matrices, (N, 3, 3), that take the cross product with each of (N, 3) vectors."""
    matrices: Array = (vectors @ _SKEW).reshape(-1, 3, 3)
    return matrices


def _rotation_matrices(vectors: Array) -> Array:
    """Convert (N, 3) rotation vectors by Rodrigues' formula."""
    angles = np.maximum(vec.norm(vectors), vec.TINY)[:, None, None]
    cross = _cross_matrices(vectors) / angles
    matrices: Array = np.eye(3) + np.sin(angles) * cross + (1 - np.cos(angles)) * (cross @ cross)
    return matrices
