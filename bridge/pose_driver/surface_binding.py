"""Tie a garment's vertices to the nearest points of a body's surface."""

from dataclasses import dataclass

import numpy as np
from bpy.types import Object
from mathutils.bvhtree import BVHTree

from ...core.errors import PosewrightError
from ...core.math import affine, vec
from ...core.math.vec import Array
from ...core.pose_driver.unskin import size_of

# Shares of the body's size. Cloth within the first follows the skin fully, and cloth that hangs
# beyond the second, as a skirt does, not at all.
_CLOSE, _LOOSE = 0.02, 0.06


@dataclass(frozen=True, eq=False)
class Binding:
    corners: Array  # (n, 3), the body's vertices under each of the garment's
    shares: Array  # (n, 3), how much it follows each
    to_garment: Array  # (3, 3), from the body's space

    def carried(self, moves: Array) -> Array:
        """Turn moves of the body's vertices into those of the garment's, each in its own space."""
        carried: Array = (self.shares[..., None] * moves[self.corners]).sum(axis=1)
        return carried @ self.to_garment.T


def bind(garment: Object, points: Array, body: Object, body_points: Array) -> Binding:
    """Bind a garment to a body, given the vertices of each at rest, (n, 3) in its own space."""
    if not (count := len(body.data.loop_triangles)):
        raise PosewrightError(f"'{body.name}' has no faces for clothing to follow. Pick the body.")
    triangles = np.empty((count, 3), np.int32)
    body.data.loop_triangles.foreach_get("vertices", triangles.ravel())
    to_body = np.array(body.matrix_world.inverted_safe() @ garment.matrix_world)
    tree = BVHTree.FromPolygons(body_points.tolist(), triangles.tolist(), all_triangles=True)
    found = map(tree.find_nearest, affine.transform(to_body, points).tolist())
    nearest, _, faces, gaps = map(np.array, zip(*found, strict=True))
    corners = triangles[faces]
    arms = body_points[corners] - nearest[:, None]
    # A corner's barycentric share is the area opposite to it.
    areas = vec.norm(vec.cross(np.roll(arms, 1, axis=1), np.roll(arms, 2, axis=1))) + 1e-30
    near = np.interp(gaps / size_of(body_points), (_CLOSE, _LOOSE), (1.0, 0.0))
    shares = areas / areas.sum(axis=1, keepdims=True) * (near**2 * (3 - 2 * near))[:, None]
    return Binding(corners, shares, np.linalg.inv(to_body[:3, :3]))
