"""Find where the skin of a limb is inside another part of the body."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from ..math import vec
from ..math.vec import Array
from ..rig.body.model import LIMB_ROLES, SIDES
from .posed import BoundShape, PosedShape
from .shape import BodyShape

# How far a limb's flesh gives, as a share of its radius. Any less would hold limbs stiffly apart.
HAND_GIVE, FOREARM_GIVE = 0.08, 0.15
ARM_GIVE = 0.25  # between the two arms
ARMPIT_GIVE = 0.9
LEG_GIVE = 0.4
FREE_END = 0.5  # of an upper arm or a thigh: nearer its root it is joined to the trunk
SLICE_OVERLAP = 0.03  # body sizes, so that no gap opens between the trunk's slices as it bends
DEEPEST = 3  # points of each patch that are reported


@dataclass(frozen=True, eq=False)
class Overlaps:
    """R points of skin that are inside a solid, or nearly."""

    poses: Array  # (R,)
    patches: Array  # (R,) that each is in
    mounts: Array  # (R,) that it is in
    points: Array  # (R, 3) in that mount's space, as are the normals
    normals: Array
    depths: Array  # (R,) beyond what the flesh gives, in world units; below zero outside


class OverlapTest:
    """The pairs of a patch and a mount that must keep apart, for the "arm" or the "leg" limbs."""

    def __init__(self, reference: PosedShape, kind: str) -> None:
        """`reference` is the shape in its reference pose."""
        shape = reference.shape
        self._maps, self.kind = shape.solids, kind
        pairs = []
        for own, others, give in _rules(kind, shape.body.crouches):
            patches = shape.patches_of(own)
            give *= shape.solids.girths[shape.mounts.solids[shape.mounts_of(own)]].sum()
            if own.startswith(("upper_arm", "thigh")):
                patches = patches[shape.patches.along[patches] > FREE_END]
            pairs += [(p, mount, give) for mount in shape.mounts_of(*others) for p in patches]
        table = np.array(pairs).reshape(-1, 3)
        self._patches, self._mounts = table[:, 0].astype(int), table[:, 1].astype(int)
        self._solids, self._reach = (
            shape.mounts.solids[self._mounts],
            shape.patches.reach[self._patches],
        )
        patches, columns = np.unique(self._patches, return_inverse=True)
        mounts, rows = np.unique(self._mounts, return_inverse=True)
        self._table, self._pairs = (patches, mounts), np.full((len(mounts), len(patches)), -1)
        self._pairs[rows, columns] = np.arange(len(table))
        self._slices = shape.mounts.slices + np.array([-1, 1]) * SLICE_OVERLAP * shape.size
        boxes = shape.solids.boxes[shape.mounts.solids]
        boxes[..., 2] = boxes[..., 2].clip(self._slices[:, :1], self._slices[:, 1:])
        self._boxes = boxes

        # What overlaps in the reference pose was modelled so, and may stay.
        self._gives, modelled = np.zeros(len(table)), np.zeros(len(table))
        if len(table):
            found, pair = self._find(reference, 0.0)
            np.maximum.at(modelled, pair, found.depths)
        self._gives = table[:, 2] + modelled

    def __len__(self) -> int:
        return len(self._patches)

    def find(self, posed: PosedShape, within: float = 0.0) -> Overlaps:
        """Find the deepest points of each patch, down to `within` outside a solid."""
        return self._find(posed, within)[0]

    def _find(self, posed: PosedShape, within: float) -> tuple[Overlaps, Array]:
        solids = self._maps
        poses, pairs = self._near(posed, within)
        patches, mounts = self._patches[pairs], self._mounts[pairs]
        points = posed.points_on(poses, patches, mounts)
        gaps = solids.gaps(self._solids[pairs, None], points)
        low, high = self._slices[mounts].T[..., None]
        gaps[(points[..., 2] < low) | (points[..., 2] > high)] = np.inf

        limit = within - self._gives[pairs, None]
        close = np.flatnonzero((gaps < limit).any(axis=1))
        deepest = np.argsort(gaps[close], axis=1, kind="stable")[:, :DEEPEST]
        rows, ranks = np.nonzero(np.take_along_axis(gaps[close], deepest, 1) < limit[close])
        rows, columns = close[rows], deepest[rows, ranks]
        pairs, points = pairs[rows], points[rows, columns].astype(float)
        gaps, normals = solids.contacts(self._solids[pairs], points)
        depths = -gaps - self._gives[pairs]
        return Overlaps(poses[rows], patches[rows], mounts[rows], points, normals, depths), pairs

    def _near(self, posed: PosedShape, within: float) -> tuple[Array, Array]:
        """Return the poses and the pairs in which a patch's sphere reaches a solid."""
        room = self._reach + within - self._gives
        (patches, mounts), count = self._table, len(posed)
        origin = posed.centres[:, :1]  # so that single precision serves
        centres = np.ones((count, 4, len(patches)), np.float32)
        centres[:, :3] = (posed.centres[:, patches] - origin).swapaxes(1, 2)
        # To the middle of each mount's box, with all the X rows first, then the Y and the Z.
        middles, halves = self._boxes[mounts].mean(axis=1), np.ptp(self._boxes[mounts], axis=1) / 2
        axes, to_boxes = posed.axes[:, mounts], np.empty((count, 3, len(mounts), 4), np.float32)
        to_boxes[..., :3] = axes.transpose(0, 3, 1, 2)
        shifts = np.einsum("nkji,nkj->nki", axes, origin - posed.origins[:, mounts]) - middles
        to_boxes[..., 3] = shifts.swapaxes(1, 2)
        local = (to_boxes.reshape(count, -1, 4) @ centres).reshape(count, 3, -1)
        limits = halves.T[..., None] + np.maximum(room, 0.0)[self._pairs]
        limits = np.where(self._pairs < 0, -1.0, limits).reshape(3, -1).astype(np.float32)
        near = np.abs(local[:, 0]) < limits[0]
        for axis in (1, 2):
            near &= np.abs(local[:, axis]) < limits[axis]
        poses, cells = np.nonzero(near)
        pairs = self._pairs.ravel()[cells]
        centres = vec.pack(*(local[poses, axis, cells] for axis in range(3)))
        centres = (centres + middles[cells // len(patches)]).astype(np.float32)
        # A ray from the core may meet the skin at a slant, and so overstate the gap.
        gaps = self._maps.gaps(self._solids[pairs], centres)
        near = gaps < room[pairs] + 0.1 * self._reach[pairs]
        return poses[near], pairs[near]


_tests: WeakKeyDictionary[BodyShape, dict[str, OverlapTest]] = WeakKeyDictionary()


def overlap_tests(shape: BodyShape) -> dict[str, OverlapTest]:
    """Return the tests of a shape by their kind. They are made once, and an animal has none."""
    if shape not in _tests:
        reference = BoundShape(shape, shape.body.skeleton).posed(shape.pose)
        tests = (OverlapTest(reference, kind) for kind in ("arm", "leg") if len(shape.mounts.bones))
        _tests[shape] = {test.kind: test for test in tests if len(test)}
    return _tests[shape]


def _rules(kind: str, crouches: bool) -> Iterator[tuple[str, list[str], float]]:
    """Yield a part, the parts that it keeps out of, and how far it gives."""

    def parts(sides: Sequence[str], *roles: str) -> list[str]:
        return [f"{role}.{side}" for role in roles for side in sides]

    for side, other in (SIDES, SIDES[::-1]):
        if kind == "leg":
            # The thighs of a body that crouches, as a bird does, are part of its belly.
            roles = LIMB_ROLES["leg"][1:] if crouches else LIMB_ROLES["leg"]
            for own in parts(side, *roles):
                yield own, parts(other, *roles), LEG_GIVE
            continue
        yield f"upper_arm.{side}", ["trunk", "head", *parts(SIDES, "thigh")], ARMPIT_GIVE
        for own, give in ((f"forearm.{side}", FOREARM_GIVE), (f"hand.{side}", HAND_GIVE)):
            yield own, ["trunk", "head", *parts(SIDES, *LIMB_ROLES["leg"])], give
            yield own, parts(other, *LIMB_ROLES["arm"]), ARM_GIVE
