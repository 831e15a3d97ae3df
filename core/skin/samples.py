"""Spread points over those of a character's meshes that are its body."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..anim.surface import Surface
from ..errors import PosewrightError, suggestion
from ..math import vec
from ..math.vec import Array
from ..rig.body.model import Body
from .segments import is_accessory, segments_of

SAMPLES = 20_000  # over the whole skin, which on a person is one every centimetre
INFLUENCES = 4  # bones that are kept for each point
IN_GROUP = 0.5  # the weight from which a vertex counts as being in a group that the user names
_R2_SEQUENCE = np.array([0.7548776662466927, 0.5698402909980532])  # even, and needs no seed


@dataclass(frozen=True, eq=False)
class Samples:
    """Points on the skin at rest, spread evenly by area."""

    points: Array  # (N, 3) in the world
    segments: Array  # (N,) the bone of the segment that each is in
    bones: Array  # (N, INFLUENCES) that move it
    weights: Array  # (N, INFLUENCES), which sum to 1
    left_out: tuple[str, ...] = ()  # the meshes that have no point here


def check_names(body: Body, chosen: Mapping[str, bool]) -> None:
    """Refuse a name that is neither one of the character's meshes nor a vertex group of one."""
    skin = body.skeleton.skin
    known = (*skin.surface.meshes, *skin.surface.groups) if skin and skin.surface else ()
    for name in (name for name in chosen if name not in known):
        hint = suggestion(name, known) or " Correct it, or take it out of Body Contact's shape."
        raise PosewrightError(f"'{body.skeleton.name}' has no mesh or vertex group '{name}'.{hint}")


def sample_surface(body: Body, surface: Surface, chosen: Mapping[str, bool]) -> Samples:
    """Sample the body's skin. `chosen` includes or excludes meshes and vertex groups by name."""
    segments = segments_of(body)
    bones, weights = _influences(surface)
    # Each influence counts along with the others of its segment, so that twist bones add up.
    of_bone = segments.of_bone[bones]
    shares = ((of_bone[:, :, None] == of_bone[:, None]) * weights[:, None]).sum(axis=2)
    segment = of_bone[np.arange(len(bones)), shares.argmax(axis=1)]
    moved = (weights[:, 0] > 0) & (segment >= 0) & np.isfinite(surface.points).all(axis=1)

    kept = (segments.loose[bones] * weights).sum(axis=1) < 0.5
    kept &= _is_body(body, surface, segment, moved)[surface.point_meshes]
    for mesh, name in enumerate(surface.meshes):
        if name in chosen:
            kept[surface.point_meshes == mesh] = chosen[name]
    point, group = surface.weights[surface.weights[:, 2] >= IN_GROUP, :2].astype(int).T
    for include in (True, False):
        named = np.array([chosen.get(name) is include for name in surface.groups], bool)
        kept[point[named[group]]] = include
    kept &= moved

    points, rows = _spread(surface, kept)
    present = np.bincount(surface.point_meshes[kept], minlength=len(surface.meshes))
    left_out = tuple(name for name, count in zip(surface.meshes, present, strict=True) if not count)
    return Samples(points, segment[rows], bones[rows], weights[rows], left_out)


def _influences(surface: Surface) -> tuple[Array, Array]:
    """Return each point's strongest bones and their weights, (N, INFLUENCES) each."""
    table = surface.weights[surface.group_bones[surface.weights[:, 1].astype(int)] >= 0]
    table = table[np.argsort(table[:, 0] - table[:, 2] / 2, kind="stable")]
    point = table[:, 0].astype(int)
    rank = np.arange(len(point)) - np.searchsorted(point, point)
    table, cells = table[rank < INFLUENCES], (point[rank < INFLUENCES], rank[rank < INFLUENCES])
    bones = np.zeros((len(surface.points), INFLUENCES), int)
    weights = np.zeros(bones.shape)
    bones[cells], weights[cells] = surface.group_bones[table[:, 1].astype(int)], table[:, 2]
    return bones, weights / np.maximum(weights.sum(axis=1, keepdims=True), vec.TINY)


def _is_body(body: Body, surface: Surface, segment: Array, moved: Array) -> Array:
    """Tell which meshes are of the body, (M,), and are not hidden, worn loosely or carried.

    A rigid mesh on a hand that has a skin of its own is something that the hand holds.
    """
    mesh_of, rigid = surface.point_meshes, surface.rigid[surface.point_meshes]
    hands = {arm.bones[-1] for arm in body.arms} & {*np.unique(segment[moved & ~rigid]).tolist()}
    found = ~surface.hidden if not surface.hidden.all() else np.ones(len(surface.meshes), bool)
    found[mesh_of[rigid & np.isin(segment, list(hands))]] = False
    # A character may be named after what it wears. So a name does not rule out a mesh that has
    # feet, or one without which there would be no chest.
    named = np.array([is_accessory(name) for name in surface.meshes])
    named[mesh_of[moved & np.isin(segment, [leg.bones[-1] for leg in body.legs])]] = False
    chests = np.bincount(mesh_of[moved & (segment == body.chest)], minlength=len(found)) * found
    if chests.any() and not chests[~named].any():
        named[chests.argmax()] = False
    return found if named[found].all() else found & ~named


def _spread(surface: Surface, kept: Array) -> tuple[Array, Array]:
    """Return points spread over the triangles, and the `kept` vertex that each is weighted as.

    The vertices are among them, as they are the extremes of a coarse mesh.
    """
    whole = np.isfinite(surface.triangles.reshape(-1, 9) @ np.ones(9, np.float32))
    faces = np.flatnonzero(whole & (kept[surface.corners].sum(axis=1) >= 2))
    a, b, c = surface.triangles[faces].swapaxes(0, 1)
    areas = np.cumsum(vec.norm(np.cross(b - a, c - a)), dtype=float)
    vertices = np.flatnonzero(kept)
    if not len(faces) or areas[-1] == 0:
        return surface.points[vertices].astype(float), vertices
    picked = np.searchsorted(areas, (np.arange(SAMPLES) + 0.5) * areas[-1] / SAMPLES)
    uv = np.outer(np.arange(SAMPLES), _R2_SEQUENCE) % 1
    uv = np.where(uv[:, :1] + uv[:, 1:] > 1, 1 - uv, uv)
    points = a[picked] + uv[:, :1] * (b - a)[picked] + uv[:, 1:] * (c - a)[picked]
    nearest = np.column_stack([1 - uv[:, 0] - uv[:, 1], uv]).argmax(axis=1)
    rows = surface.corners[faces[picked], nearest]
    points = np.concatenate([points[kept[rows]], surface.points[vertices]])
    return points, np.concatenate([rows[kept[rows]], vertices])
