"""Build a body's shape: solids for what must not be entered, and patches of skin to test."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..anim.clip import Clip
from ..anim.skeleton import forward_kinematics
from ..math import quat, vec
from ..math.vec import FORWARD, UP, Array
from ..rig.body.model import LIMB_ROLES, Body
from ..rig.names import FINGERS
from ..rig.reference import limb_axes
from .patches import Patches, pick_patches
from .samples import Samples, check_names, sample_surface
from .segments import segments_of, trunk_chains
from .solids import Solids, fit_solids
from .standard import standard_samples

# Body sizes between the points of patches: 4 cm on a person, and more on the smooth standard body.
SPACING, STANDARD_SPACING = 0.05, 0.08
FEWEST_SAMPLES = 20  # fewer on a segment are stray weights
CORE_PLAY = 0.2  # of a part's width: how far from its middle the core may lie, to be on the joints
SHORTEST_CORE = 0.05  # of a part's length, so that a place along it has a meaning
TRUNK_SLICES = 12  # each follows the bone that moves most of its skin
AT_JOINT = 0.4  # of a limb's segment: skin this near the knee or elbow rests on the floor as that


@dataclass(frozen=True, eq=False)
class Mounts:
    """Where K solids are on the bones. The trunk's is on several, and each has a slice of it."""

    solids: Array  # (K,) which solid
    parts: Array  # (K,) text, as in Segments
    bones: Array  # (K,)
    axes: Array  # (K, 3, 3) of the solid's own space at rest, as columns
    offsets: Array  # (K, 3) from the bone's head to its origin, at rest
    slices: Array  # (K, 2) the range of its own Z that this mount stands for


@dataclass(frozen=True, eq=False)
class BodyShape:
    """The shape of one character or source, at rest. Bones are those of `body`."""

    body: Body
    pose: Clip  # one frame of the reference pose
    size: float  # half its height, which on a person is about a leg's length
    is_standard: bool  # it has no mesh
    margin: float
    patches: Patches
    solids: Solids
    mounts: Mounts  # none on an animal
    left_out: tuple[str, ...]  # meshes

    def patches_of(self, *parts: str) -> Array:
        """Return the numbers of the patches on these parts."""
        return np.flatnonzero(np.isin(self.patches.parts, parts))

    def mounts_of(self, *parts: str) -> Array:
        """Return the numbers of the mounts of these parts."""
        return np.flatnonzero(np.isin(self.mounts.parts, parts))


class _Core(NamedTuple):
    part: str
    bone: int
    middle: Array  # in the reference pose
    axes: Array  # (3, 3)
    half: float
    rows: Array  # of the samples that are its skin


def build_shape(
    body: Body, reference: Array, chosen: Mapping[str, bool] | None = None, margin: float = 0.0
) -> BodyShape:
    """Build the shape from the body's meshes, or with none from a standard body.

    `reference`, (B, 4), is each bone's rotation to the reference pose. `chosen` includes or
    excludes meshes and vertex groups by name, and `margin` thickens the solids, in world units.
    """
    skeleton, skin, parts = body.skeleton, body.skeleton.skin, segments_of(body).parts
    pose = Clip(skeleton, *forward_kinematics(skeleton, 1, dict(enumerate(reference))), 1.0)
    check_names(body, chosen or {})
    samples = sample_surface(body, skin.surface, chosen or {}) if skin and skin.surface else None
    is_standard = (
        samples is None or np.bincount(samples.segments, minlength=1).max() < FEWEST_SAMPLES
    )
    if samples is None or is_standard:
        left_out = samples.left_out if samples else ()
        samples = replace(standard_samples(body, pose), left_out=left_out)

    posed, rows = vec.empty(len(samples.points), 3), {}
    for bone in parts:
        own = np.flatnonzero(samples.segments == bone)
        offsets = samples.points[own] - skeleton.heads[bone]
        posed[own] = offsets @ quat.to_matrix(reference[bone]).T + pose.positions[0, bone]
        if len(own) >= FEWEST_SAMPLES:
            rows[bone] = own
    extent = np.ptp(np.hstack([posed.T, pose.positions[0, list(parts)].T]), axis=1)
    size = float(extent[2] if body.arms else extent.max()) / 2

    cores = list(_cores(body, pose, samples, posed, rows)) if body.arms else []
    skins = [_in_axes(posed, core.rows, core.middle, core.axes) for core in cores]
    solids = fit_solids([core.half for core in cores], skins, margin)
    mounts = _mounts(body, pose, samples, cores, skins)
    spacing = STANDARD_SPACING if is_standard else SPACING
    patches = _patches(body, pose, samples, posed, rows, spacing * size)
    return BodyShape(
        body, pose, size, bool(is_standard), margin, patches, solids, mounts, samples.left_out
    )


def _cores(
    body: Body, pose: Clip, samples: Samples, posed: Array, rows: Mapping[int, Array]
) -> Iterator[_Core]:
    """Lay a core in each part of a humanoid that has skin."""
    parts = segments_of(body).parts
    if trunk := [own for bone, own in rows.items() if parts[bone] == "trunk"]:
        ends = body.centre(pose)[0], body.centre(pose, "arm")[0]
        yield _between("trunk", body.hips, *ends, posed, np.concatenate(trunk))
    if (head := body.roles.get("head", -1)) in rows:
        yield _within("head", head, UP, posed, rows[head])
    for limb in body.limbs.values():
        joints = [joint[0] for joint in limb.joints(pose)]
        for index, bone in enumerate(limb.bones):
            if bone not in rows:
                continue
            own = rows[bone]
            if index < 2:
                yield _between(parts[bone], bone, joints[index], joints[index + 1], posed, own)
                continue
            # Fingers curl, so the solid of a hand ends at their first joints.
            chains = [body.parts.get(f"{finger}.{limb.side}", ()) for finger in FINGERS]
            curling = [b for chain in chains if chain for b in body.skeleton.below(chain[0])]
            rigid = own[~np.isin(samples.bones[own, 0], curling)]
            axis = limb_axes(limb)[0] if limb.kind == "arm" else FORWARD
            own = rigid if len(rigid) >= FEWEST_SAMPLES else own
            yield _within(parts[bone], bone, axis, posed, own)


def _in_axes(points: Array, rows: Array, origin: Array, axes: Array) -> Array:
    """Return some of the points in other axes, (N, 3), with each axis adjacent in memory."""
    return vec.linear(axes.T, points.T.take(rows, axis=1).T - origin)


def _axes(along: Array) -> Array:
    """Return axes with Z `along`, of which a mirror between left and right reverses only X."""
    y = vec.unit(vec.reject(UP if abs(along[1]) > 0.9 else -FORWARD, along))
    return np.column_stack([np.cross(y, along), y, along])


def _between(part: str, bone: int, start: Array, end: Array, posed: Array, rows: Array) -> _Core:
    """Lay a core from one joint to another, moved as little as keeps it well inside the skin."""
    half = float(vec.norm(end - start)) / 2
    if half < SHORTEST_CORE * np.ptp(posed.T.take(rows, axis=1), axis=1).max():
        return _within(part, bone, UP, posed, rows)
    axes, middle = _axes(vec.unit(end - start)), (start + end) / 2
    local = _in_axes(posed, rows, middle, axes)
    low, high = local.min(axis=0), local.max(axis=0)
    centre, play = (low + high) / 2, CORE_PLAY * (high - low) / 2
    shift = np.clip(0.0, centre - play, centre + play) * vec.FLAT
    return _Core(part, bone, middle + axes @ shift, axes, half, rows)


def _within(part: str, bone: int, along: Array, posed: Array, rows: Array) -> _Core:
    """Lay a core in the middle of the skin, as long as that is longer than it is wide."""
    axes = _axes(along)
    local = _in_axes(posed, rows, np.zeros(3), axes)
    low, high = local.min(axis=0), local.max(axis=0)
    width, depth, length = high - low
    half = max(length - (width + depth) / 2, SHORTEST_CORE * length, vec.TINY) / 2
    return _Core(part, bone, axes @ (low + high) / 2, axes, half, rows)


def _mounts(
    body: Body, pose: Clip, samples: Samples, cores: list[_Core], skins: list[Array]
) -> Mounts:
    found: list[tuple[int, int, float, float]] = []
    for solid, (core, skin) in enumerate(zip(cores, skins, strict=True)):
        if core.part == "trunk":
            slices = _trunk_slices(body, samples.segments[core.rows], skin[:, 2], core.half)
            found += [(solid, *each) for each in slices]
        else:
            found.append((solid, core.bone, -np.inf, np.inf))
    table = np.array(found).reshape(-1, 4)
    solids, bones = table[:, 0].astype(int), table[:, 1].astype(int)
    to_rest = quat.to_matrix(pose.rotations[0, bones]).swapaxes(1, 2)
    middles = np.array([cores[solid].middle for solid in solids]).reshape(-1, 3)
    return Mounts(
        solids=solids,
        parts=np.array([cores[solid].part for solid in solids], str),
        bones=bones,
        axes=to_rest @ np.array([cores[solid].axes for solid in solids]).reshape(-1, 3, 3),
        offsets=(to_rest @ (middles - pose.positions[0, bones])[..., None])[..., 0],
        slices=table[:, 2:],
    )


def _trunk_slices(
    body: Body, segments: Array, heights: Array, half: float
) -> Iterator[tuple[int, float, float]]:
    """Yield each bone that moves most of some slices of the trunk, and the range of those."""
    spine = [body.hips, *trunk_chains(body)["spine"]]
    rank = np.full(len(body.skeleton), len(spine) - 1)
    rank[spine] = np.arange(len(spine))
    edges = np.linspace(-half, half, TRUNK_SLICES + 1)
    edges[[0, -1]] = -np.inf, np.inf
    cells = (np.searchsorted(edges, heights) - 1) * len(spine) + rank[segments]
    votes = np.bincount(cells, minlength=TRUNK_SLICES * len(spine)).reshape(TRUNK_SLICES, -1)
    owners = np.maximum.accumulate(votes.argmax(axis=1))
    for owner in np.unique(owners):
        own = np.flatnonzero(owners == owner)
        yield spine[owner], edges[own[0]], edges[own[-1] + 1]


def _patches(
    body: Body,
    pose: Clip,
    samples: Samples,
    posed: Array,
    rows: Mapping[int, Array],
    spacing: float,
) -> Patches:
    parts = segments_of(body).parts
    by_bone = {b: own[pick_patches(posed[own], parts[b], spacing)] for b, own in rows.items()}
    picked = np.concatenate(list(by_bone.values()))
    segments = np.repeat(list(by_bone), [len(each) for each in by_bone.values()])
    middles, along = posed[picked].mean(axis=1), np.zeros(len(picked))
    names = np.array([parts[bone] for bone in segments])

    fore = body.arms or [leg for leg in body.legs if leg.rank > 1] or body.legs
    hips, shoulders = (
        pose.positions[0, [limb.upper for limb in limbs]].mean(axis=0)
        for limbs in ([leg for leg in body.legs if leg.rank == 1], fore)
    )
    upper_half = (middles - (hips + shoulders) / 2) @ (shoulders - hips) > 0
    supports = np.where(names == "trunk", np.where(upper_half, "chest", "seat"), names).astype(
        object
    )
    for limb in body.limbs.values():
        joints = [joint[0] for joint in limb.joints(pose)]
        is_leg, end = limb.kind == "leg", LIMB_ROLES[limb.kind][2] + limb.suffix
        root = "seat" if is_leg and limb.rank == 1 else "chest"
        middle = ("knee" if is_leg else "elbow") + limb.suffix
        last = end if is_leg or limb.end is None else ""
        for index, (first, second) in enumerate(((root, middle), (middle, last))):
            own, axis = segments == limb.bones[index], joints[index + 1] - joints[index]
            along[own] = (middles[own] - joints[index]) @ axis / max(axis @ axis, vec.TINY)
            beyond = np.where(along[own] > 1 - AT_JOINT, second, "")
            supports[own] = np.where(along[own] < AT_JOINT, first, beyond)
    skin = samples.points[picked], samples.bones[picked], samples.weights[picked]
    return Patches(*skin, segments, names, along, supports.astype(str))
