"""Carry rotations and translations across, chain by chain."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..anim.clip import Clip
from ..anim.skeleton import forward_kinematics
from ..math import quat, vec
from ..math.vec import Array
from ..rig.body.model import Body
from ..rig.reference import limb_axes
from .chains import Link
from .clavicles import Clavicle, correction

# Rigs put hip and shoulder joints a little forward or back. More than this reads as a lean.
JOINT_PLACEMENT = np.radians(4)


@dataclass(frozen=True, eq=False)
class Transfer:
    """Two bodies, each with its turns to the pose in which they match."""

    source: Body
    clip: Clip
    source_reference: Array  # (N, B, 4), with one item or one for each pose
    target: Body
    target_reference: Array
    shared_pose: bool  # that pose is the T-pose of reference.py

    def rotations(self, links: Sequence[Link]) -> dict[int, Array]:
        found: dict[int, Array] = {}
        for link in links:
            for bone, rotation in self._with_shoulder(link, self._rotations(link)).items():
                found[bone] = quat.mul(rotation, self.target_reference[bone])
        modes = {link.name: link.settings.rotation for link in links}
        # With both arms idle, the few degrees that the lean adds are not worth their cost.
        leans = "hips" in modes and any(arm.name in modes for arm in self.target.arms)
        if self.shared_pose and modes.get("spine") == "INTERPOLATED" and leans:
            self._match_lean(found)
        return self._weighted(found, links)

    def translations(
        self, links: Sequence[Link], rotations: dict[int, Array], scale: Array
    ) -> dict[int, Array]:
        """Movements of bones away from their parents. The hips are placed separately."""
        skeleton, found = self.target.skeleton, {}
        for link in links:
            mode, weight = link.settings.translation, link.settings.weight
            if mode == "NONE" or link.name == "hips":
                continue
            if mode == "STRETCH":
                growth = self._growth(link.source)[:, None] * weight
                posed = forward_kinematics(skeleton, len(self.clip), rotations, bones=link.target)[
                    1
                ]
                for bone in link.target[1:] or link.target:
                    if (parent := skeleton.parents[bone]) >= 0:
                        found[bone] = (posed[:, bone] - posed[:, parent]) * growth
            else:
                for ours, theirs in zip(link.target, link.source, strict=False):
                    factor = weight * (scale[:, None] if mode == "SCALED" else 1.0)
                    found[ours] = self.clip.translation(theirs) * factor
        return found

    def _growth(self, bones: tuple[int, ...]) -> Array:
        skeleton = self.source.skeleton
        ends = list(bones[1:] or bones)
        starts = [max(skeleton.parents[bone], 0) for bone in ends]
        rest = vec.norm(skeleton.heads[ends] - skeleton.heads[starts]).sum()
        now = vec.norm(self.clip.positions[:, ends] - self.clip.positions[:, starts]).sum(axis=1)
        return (now - rest) / max(rest, 1e-3 * self.source.leg_length())

    def _moved(self, bone: int) -> Array:
        """A source bone's rotation from the matching pose."""
        return quat.mul(self.clip.rotations[:, bone], quat.inverse(self.source_reference[:, bone]))

    def _rotations(self, link: Link) -> dict[int, Array]:
        if link.settings.rotation != "ONE_TO_ONE":
            if link.name in self.target.limbs and link.name in self.source.limbs:
                return self._before_limb(link) | self._limb(link.name)
            if len(link.source) != len(link.target):
                return self._interpolated(link)
        return {a: self._moved(b) for a, b in zip(link.target, link.source, strict=False)}

    @cached_property
    def _matched(self) -> tuple[Clip, Clip]:
        """The source and the character in the matching pose, as far as the limbs' roots."""
        return (
            _trunk_in(self.source, self.source_reference),
            _trunk_in(self.target, self.target_reference[None]),
        )

    def _with_shoulder(self, link: Link, copied: dict[int, Array]) -> dict[int, Array]:
        """A clavicle carries the shoulder as far as the source's goes, not through its angle."""
        part, _, side = link.name.partition(".")
        if part != "clavicle" or link.settings.rotation == "ONE_TO_ONE":
            return copied
        for body, bones in ((self.source, link.source), (self.target, link.target)):
            arm = body.limbs.get(f"arm.{side}")
            if arm is None or bones[-1] not in body.skeleton.above(arm.upper):
                return copied
        chest = self._moved(self.source.chest)
        theirs = Clavicle.of(
            self.source, self._matched[0], side, {b: self._moved(b) for b in link.source}, chest
        )
        ours = Clavicle.of(self.target, self._matched[1], side, copied, chest)
        turn = quat.mul(quat.mul(chest, correction(theirs, ours)), quat.inverse(chest))
        return {bone: quat.mul(turn, rotation) for bone, rotation in copied.items()}

    def _before_limb(self, link: Link) -> dict[int, Array]:
        """An animal's leg may start above the two segments that its IK bends."""
        upper = self.target.limbs[link.name].upper
        if upper not in link.target[1:]:
            return {}
        spread = self._interpolated(link)
        return {bone: spread[bone] for bone in link.target[: link.target.index(upper)]}

    def _limb(self, name: str) -> dict[int, Array]:
        theirs, ours = self.source.limbs[name], self.target.limbs[name]
        rotations = [self._moved(bone) for bone in theirs.bones]
        if self.shared_pose:
            # Sliding joints and bending twist bones make a bone point away from the next joint.
            for index, segment in enumerate(theirs.segments(self.clip)):
                pointing = quat.rotate(rotations[index], limb_axes(theirs)[0])
                rotations[index] = quat.mul(quat.between(pointing, segment), rotations[index])
        return dict(zip(ours.bones, rotations, strict=False))

    def _interpolated(self, link: Link) -> dict[int, Array]:
        """Each bone takes the source's rotation at the same share of the chain's length."""
        parent = self.source.skeleton.parents[link.source[0]]
        rotations = [
            self._moved(b) for b in (parent if parent >= 0 else link.source[0], *link.source)
        ]
        knots = np.append(0.0, _shares(self.source, link.source))
        places = np.interp(_shares(self.target, link.target), knots, np.arange(len(knots)))
        before = np.minimum(places.astype(int), len(knots) - 2)
        return {
            bone: quat.slerp(rotations[index], rotations[index + 1], place - index)
            for bone, index, place in zip(link.target, before, places, strict=True)
        }

    def _match_lean(self, rotations: dict[int, Array]) -> None:
        """Tilt the spine until the shoulders are over the hips as the source's are."""
        theirs, ours = self.source.torso(self._matched[0]), self.target.torso(self._matched[1])
        natural = quat.to_rotvec(quat.between(theirs, ours))
        natural *= JOINT_PLACEMENT / np.maximum(vec.norm(natural), JOINT_PLACEMENT)[:, None]
        allowance = quat.from_rotvec(quat.rotate(self._moved(self.source.chest), natural))
        wanted = quat.rotate(allowance, self.source.torso(self.clip))

        target = self.target
        roots = [limb.upper for limb in target.limbs.values()]
        posed = Clip(
            target.skeleton,
            *forward_kinematics(target.skeleton, len(self.clip), rotations, bones=roots),
            1,
        )
        spine = target.parts["spine"]
        base = posed.positions[:, spine[0]] - target.centre(posed)
        arm = target.centre(posed, "arm") - posed.positions[:, spine[0]]
        # Where the wanted line meets the sphere that the shoulders sweep about the spine's base.
        along = vec.dot(base, wanted := vec.unit(wanted))
        extent = np.sqrt(np.maximum(along**2 - vec.dot(base, base) + vec.dot(arm, arm), 0.0))
        tilt = quat.between(arm, wanted * (along + extent)[:, None] - base)
        clavicles = (*target.parts.get("clavicle.L", ()), *target.parts.get("clavicle.R", ()))
        for bone in rotations.keys() & {*spine, *clavicles}:
            rotations[bone] = quat.mul(tilt, rotations[bone])

    def _weighted(self, rotations: dict[int, Array], links: Sequence[Link]) -> dict[int, Array]:
        """Ease chains towards rest. Bones below them keep their angles to their parents."""
        weights = {
            bone: link.settings.weight * (link.settings.rotation != "NONE")
            for link in links
            for bone in link.target
        }
        if all(weight == 1 for weight in weights.values()):
            return rotations
        skeleton = self.target.skeleton
        eased: dict[int, Array] = {}
        for bone in (bone for bone in skeleton.order if bone in rotations):
            above = next((each for each in skeleton.above(bone) if each in rotations), -1)
            local = quat.mul(quat.inverse(rotations.get(above, quat.IDENTITY)), rotations[bone])
            local = quat.slerp(quat.IDENTITY, local, weights[bone])
            eased[bone] = quat.mul(eased.get(above, quat.IDENTITY), local)
        return eased


def _shares(body: Body, bones: tuple[int, ...]) -> Array:
    """How much of the chain's length lies behind the end of each bone."""
    lengths = vec.norm(np.diff(body.skeleton.heads[list(bones)], axis=0))
    usual = max(float(lengths.mean()), vec.TINY) if len(lengths) else 1.0
    ends = np.cumsum(np.append(np.maximum(lengths, 0.3 * usual), usual))
    return ends / ends[-1]


def _trunk_in(body: Body, reference: Array) -> Clip:
    roots = [limb.upper for limb in body.limbs.values()]
    rotations = dict(enumerate(reference.swapaxes(0, 1)))
    pose = forward_kinematics(body.skeleton, len(reference), rotations, bones=roots)
    return Clip(body.skeleton, *pose, 1)
