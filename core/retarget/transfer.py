"""Carry rotations and translations from a source to a target, chain by chain.

Which bone takes what is worked out once. A pose then costs a few array operations, each over all
the chains of one kind.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..anim.clip import Clip
from ..anim.skeleton import Levers, forward_kinematics
from ..ik.limbs import by_limb
from ..math import quat, vec
from ..math.vec import Array
from ..rig.body.model import Body
from ..rig.reference import limb_axes
from .chains import Link
from .clavicles import Clavicles, match_shoulders

# Rigs put hip and shoulder joints a little forward or back. More than this reads as a lean.
JOINT_PLACEMENT = np.radians(4)
# As a share of a chain's mean bone length. A bone of no length would take no rotation of its own.
SHORTEST_BONE = 0.3
# In leg lengths. A chain of no length would stretch without bound.
SHORTEST_CHAIN = 1e-3


class _Blend(NamedTuple):
    """A target bone's rotation: `share` of the way from one source bone's to another's."""

    first: int
    second: int
    share: float = 0.0


@dataclass(frozen=True, eq=False)
class _SourceMatch:
    """What follows from the source's matching pose. Arrays have one item, or one for each pose."""

    reference: Array
    inverse: Array  # of the source bones that are read
    clavicles: Clavicles | None
    torso_offset: Array | None  # (N, 3) rotation vector, from the source's torso to the target's


class Transfer:
    """Poses the target's `links` as the source's are posed, counting from a matching pose.

    `target_reference` is (B, 4): each bone's rotation from rest to that pose. With `shared_pose`,
    that pose is the T-pose of reference.py.
    """

    def __init__(
        self,
        source: Body,
        target: Body,
        target_reference: Array,
        shared_pose: bool,
        links: Sequence[Link],
    ) -> None:
        self._source, self._target, self._links = source, target, links
        blends = {bone: blend for link in links for bone, blend in self._blends(link).items()}
        self._bones = list(blends)
        columns = {bone: column for column, bone in enumerate(blends)}
        self._target_reference = target_reference[self._bones]
        matched = _trunk_in(target, target_reference[None])

        clavicles = {link.name[-1]: link for link in links if self._carries_shoulder(link)}
        self._source_clavicles = {side: link.source for side, link in clavicles.items()}
        source_clavicles = [bone for link in clavicles.values() for bone in link.source]
        read = {source.chest, *source_clavicles, *(b for each in blends.values() for b in each[:2])}
        self._read = np.array(sorted(read))
        self._chest = int(self._read.searchsorted(source.chest))
        self._first = self._read.searchsorted([each.first for each in blends.values()])
        self._second = self._read.searchsorted([each.second for each in blends.values()])
        self._shares = np.array([each.share for each in blends.values()])
        self._blended = np.flatnonzero(self._shares)

        # Sliding joints and bending twist bones make a bone point away from the next joint.
        limbs = [link.name for link in links if shared_pose and self._is_limb(link)]
        self._aimed_limbs = [source.limbs[name] for name in limbs]
        self._aimed = np.array([columns[b] for n in limbs for b in target.limbs[n].bones[:2]], int)
        self._pointing = np.repeat([limb_axes(limb)[0] for limb in self._aimed_limbs], 2, axis=0)

        runs = {side: link.target for side, link in clavicles.items()}
        self._clavicles = Clavicles(target, matched, runs) if runs else None
        self._clavicle_columns = np.array([columns[b] for run in runs.values() for b in run], int)
        self._clavicle_sources = self._read.searchsorted(source_clavicles)

        modes = {link.name: link.settings.rotation for link in links}
        # With both arms idle, the few degrees that the lean adds are not worth their cost.
        leans = "hips" in modes and any(arm.name in modes for arm in target.arms)
        leans = leans and shared_pose and modes.get("spine") == "INTERPOLATED"
        leans = leans and not any(body.stoops or body.lacks for body in (source, target))
        self._lean = _Lean(target, matched, columns) if leans else None
        self._weights = {
            bone: 0.0 if link.settings.rotation == "NONE" else link.settings.weight
            for link in links
            for bone in link.target
        }
        self._eases = any(weight != 1 for weight in self._weights.values())
        self._match: _SourceMatch | None = None

    def rotations(self, clip: Clip, source_reference: Array) -> dict[int, Array]:
        """Return the world rotation from rest, (N, 4), of each target bone that a link drives.

        `source_reference` is (1 or N, B, 4): the source's rotations to the matching pose.
        """
        match = self._matched(source_reference)
        moved = quat.mul(clip.rotations[:, self._read], match.inverse)
        found, chest = moved[:, self._first], moved[:, self._chest]
        if len(blended := self._blended):
            towards = moved[:, self._second[blended]]
            found[:, blended] = quat.slerp(found[:, blended], towards, self._shares[blended])
        if self._aimed_limbs:
            segments = by_limb([s for limb in self._aimed_limbs for s in limb.segments(clip)])
            copied = found[:, self._aimed]
            swing = quat.between(quat.rotate(copied, self._pointing), segments)
            found[:, self._aimed] = quat.mul(swing, copied)
        if self._clavicles and match.clavicles:
            found[:, self._clavicle_columns] = match_shoulders(
                match.clavicles,
                moved[:, self._clavicle_sources],
                self._clavicles,
                found[:, self._clavicle_columns],
                chest[:, None],
            )
        found = quat.mul(found, self._target_reference)
        if self._lean and match.torso_offset is not None:
            allowance = quat.from_rotvec(quat.rotate(chest, match.torso_offset))
            self._lean.tilt(found, quat.rotate(allowance, self._source.torso(clip)))
        rotations = dict(zip(self._bones, found.swapaxes(0, 1), strict=True))
        return self._weighted(rotations) if self._eases else rotations

    def translations(
        self, clip: Clip, rotations: Mapping[int, Array], scale: Array
    ) -> dict[int, Array]:
        """Return how far bones move from where their parents carry them, (N, 3) in world space.

        `scale` is target units for each of the source's. The hips are placed separately.
        """
        skeleton, found = self._target.skeleton, {}
        for link in self._links:
            mode, weight = link.settings.translation, link.settings.weight
            if mode == "NONE" or link.name == "hips":
                continue
            if mode == "STRETCH":
                growth = self._growth(clip, link.source)[:, None] * weight
                _, posed = forward_kinematics(skeleton, len(clip), rotations, bones=link.target)
                for bone in link.target[1:] or link.target:
                    if (parent := skeleton.parents[bone]) >= 0:
                        found[bone] = (posed[:, bone] - posed[:, parent]) * growth
            else:
                factor = weight * (scale[:, None] if mode == "SCALED" else 1.0)
                for target_bone, source_bone in zip(link.target, link.source, strict=False):
                    found[target_bone] = clip.translation(source_bone) * factor
        return found

    def _growth(self, clip: Clip, bones: tuple[int, ...]) -> Array:
        """Return how much longer than at rest a source chain is, as a share of its length, (N,)."""
        skeleton = self._source.skeleton
        ends = list(bones[1:] or bones)
        starts = [max(skeleton.parents[bone], 0) for bone in ends]
        rest = float(vec.norm(skeleton.heads[ends] - skeleton.heads[starts]).sum())
        now: Array = vec.norm(clip.positions[:, ends] - clip.positions[:, starts]).sum(axis=1)
        return (now - rest) / max(rest, SHORTEST_CHAIN * self._source.leg_length())

    def _matched(self, reference: Array) -> _SourceMatch:
        """Measure the source's matching pose, unless it is the one that was given last time."""
        if self._match is None or self._match.reference is not reference:
            source, clavicles, offset = self._source, None, None
            if self._clavicles:
                clavicles = Clavicles(source, _trunk_in(source, reference), self._source_clavicles)
            if self._lean:
                torso = source.torso(_trunk_in(source, reference))
                offset = quat.to_rotvec(quat.between(torso, self._lean.matched_torso))
                offset *= JOINT_PLACEMENT / np.maximum(vec.norm(offset), JOINT_PLACEMENT)[:, None]
            inverse = quat.inverse(reference[:, self._read])
            self._match = _SourceMatch(reference, inverse, clavicles, offset)
        return self._match

    def _is_limb(self, link: Link) -> bool:
        in_both = link.name in self._target.limbs and link.name in self._source.limbs
        return in_both and link.settings.rotation != "ONE_TO_ONE"

    def _carries_shoulder(self, link: Link) -> bool:
        """Tell whether the link is a clavicle that has an arm below it in both bodies."""
        part, _, side = link.name.partition(".")
        if part != "clavicle" or link.settings.rotation == "ONE_TO_ONE":
            return False
        for body, bones in ((self._source, link.source), (self._target, link.target)):
            arm = body.limbs.get(f"arm.{side}")
            if arm is None or bones[-1] not in body.skeleton.above(arm.upper):
                return False
        return True

    def _blends(self, link: Link) -> dict[int, _Blend]:
        """Choose the source bones that each of the link's target bones takes its rotation from."""
        if link.name == "hips" and link.source == (self._source.hips,):
            link = replace(link, source=(self._source.pelvis,))
        if self._is_limb(link):
            source, target = self._source.limbs[link.name], self._target.limbs[link.name]
            found = _one_to_one(source.bones, target.bones)
            if target.upper not in link.target[1:]:
                return found
            # An animal's leg may start above the two segments that its IK bends.
            spread, above = self._interpolated(link), link.target[: link.target.index(target.upper)]
            return {bone: spread[bone] for bone in above} | found
        if link.settings.rotation != "ONE_TO_ONE" and len(link.source) != len(link.target):
            return self._interpolated(link)
        return _one_to_one(link.source, link.target)

    def _interpolated(self, link: Link) -> dict[int, _Blend]:
        """Give each bone the source's rotation at the same share of the chain's length."""
        parent = self._source.skeleton.parents[link.source[0]]
        if link.name == "spine" and parent == self._source.hips:
            parent = self._source.pelvis
        bones = (parent if parent >= 0 else link.source[0], *link.source)
        knots = np.append(0.0, _shares(self._source, link.source))
        places = np.interp(_shares(self._target, link.target), knots, np.arange(len(knots)))
        before = np.minimum(places.astype(int), len(knots) - 2)
        return {
            bone: _Blend(bones[index], bones[index + 1], place - index)
            for bone, index, place in zip(link.target, before, places, strict=True)
        }

    def _weighted(self, rotations: dict[int, Array]) -> dict[int, Array]:
        """Ease chains towards rest. Bones below them keep their angles to their parents."""
        skeleton = self._target.skeleton
        eased: dict[int, Array] = {}
        for bone in (bone for bone in skeleton.order if bone in rotations):
            above = next((each for each in skeleton.above(bone) if each in rotations), -1)
            local = quat.mul(quat.inverse(rotations.get(above, quat.IDENTITY)), rotations[bone])
            if self._weights[bone] != 1:
                local = quat.slerp(quat.IDENTITY, local, self._weights[bone])
            eased[bone] = quat.mul(eased.get(above, quat.IDENTITY), local)
        return eased


class _Lean:
    """Tilts the spine, so that the line from the hips to the shoulders has a given direction."""

    def __init__(self, body: Body, matched: Clip, columns: Mapping[int, int]) -> None:
        self.matched_torso, spine = body.torso(matched), body.parts["spine"]
        hips, shoulders = ([limb.upper for limb in limbs] for limbs in (body.legs, body.arms))
        self._points = Levers(body.skeleton, list(columns), [hips, spine[:1], shoulders])
        clavicles = (*body.parts.get("clavicle.L", ()), *body.parts.get("clavicle.R", ()))
        self._tilted = np.array([columns[b] for b in {*spine, *clavicles} & columns.keys()], int)

    def tilt(self, rotations: Array, torso: Array) -> None:
        """Change the (N, columns, 4) world `rotations` in place, to lean along (N, 3) `torso`."""
        hips, pivot, shoulders = self._points.positions(rotations).swapaxes(0, 1)
        base, upper, direction = pivot - hips, shoulders - pivot, vec.unit(torso)
        # Where the wanted line meets the sphere that the shoulders sweep about the spine's base.
        along = vec.dot(base, direction)
        extent = np.sqrt(np.maximum(along**2 - vec.dot(base, base) + vec.dot(upper, upper), 0.0))
        tilt = quat.between(upper, direction * (along + extent)[:, None] - base)
        rotations[:, self._tilted] = quat.mul(tilt[:, None], rotations[:, self._tilted])


def _one_to_one(source: Sequence[int], target: Sequence[int]) -> dict[int, _Blend]:
    return {bone: _Blend(other, other) for bone, other in zip(target, source, strict=False)}


def _shares(body: Body, bones: tuple[int, ...]) -> Array:
    """Return how much of the chain's length lies behind the end of each bone, 0 to 1."""
    lengths = vec.norm(np.diff(body.skeleton.heads[list(bones)], axis=0))
    usual = max(float(lengths.mean()), vec.TINY) if len(lengths) else 1.0
    ends: Array = np.cumsum(np.append(np.maximum(lengths, SHORTEST_BONE * usual), usual))
    return ends / float(ends[-1])


def _trunk_in(body: Body, reference: Array) -> Clip:
    """Pose the body with (N, B, 4) rotations, as far as the roots of its limbs."""
    roots = [limb.upper for limb in body.limbs.values()]
    rotations = dict(enumerate(reference.swapaxes(0, 1)))
    pose = forward_kinematics(body.skeleton, len(reference), rotations, bones=roots)
    return Clip(body.skeleton, *pose, 1)
