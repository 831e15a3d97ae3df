"""Draw a shape as lines, so that a user can see what counts as the body."""

from collections.abc import Iterator

import numpy as np

from ..math.vec import Array
from .shape import BodyShape

EVERY = {"trunk": 2, "head": 2}  # rows and columns of a solid's map; 4 on a limb
MARK = 0.008  # body sizes, half the width of the cross on a point of skin


def outline(shape: BodyShape) -> Iterator[tuple[int, str, Array]]:
    """Yield a bone, its part, and the lines that go with it: (N, 2, 3) in the world at rest.

    Those are the grids of the solids, or on an animal, which has none, its points of skin.
    """
    mounts, heads = shape.mounts, shape.body.skeleton.heads
    for mount, (bone, part) in enumerate(zip(mounts.bones.tolist(), mounts.parts, strict=True)):
        grid, every = shape.solids.grid(mounts.solids[mount]), EVERY.get(part, 4)
        rings, meridians = grid[1:-1:every], grid[:, :-1:every].swapaxes(0, 1)
        pairs = (np.stack([x[:, :-1], x[:, 1:]], axis=2) for x in (rings, meridians))
        lines = np.concatenate([each.reshape(-1, 2, 3) for each in pairs])
        heights, (low, high) = lines[..., 2].mean(axis=1), mounts.slices[mount]
        lines = lines[(heights >= low) & (heights < high)] @ mounts.axes[mount].T
        yield bone, str(part), lines + mounts.offsets[mount] + heads[bone]
    if not len(mounts.bones):
        patches, cross = shape.patches, np.stack([np.eye(3), -np.eye(3)], axis=1)
        for bone in np.unique(patches.segments).tolist():
            own = patches.segments == bone
            lines = patches.points[own].reshape(-1, 1, 1, 3) + MARK * shape.size * cross
            yield bone, str(patches.parts[own][0]), lines.reshape(-1, 2, 3)
