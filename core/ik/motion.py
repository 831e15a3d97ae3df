"""What passes from one step of the motion stack to the next."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..analysis.contacts import FootContacts
from ..anim.channels import ObjectMotion
from ..anim.clip import Clip
from ..anim.skeleton import Skeleton
from ..math import quat, vec
from ..math.time_filter import TimeFilter
from ..math.vec import Array
from ..rig.body.model import Body, Limb
from ..rig.reference import limb_axes
from ..rig.sole import Sole
from .two_bone import TwoBoneIK


@dataclass(frozen=True, eq=False)
class FootPose:
    """Where a foot should be. Rotations are from flat and pointing forward."""

    ankle: Array
    foot: Array
    toe: Array

    def point(self, offset: Array) -> Array:
        """The path of a point of the sole."""
        return self.ankle + quat.rotate(self.foot, offset)

    def moved(self, offset: Array) -> "FootPose":
        return replace(self, ankle=self.ankle + offset)

    def turned(self, turn: Array, pivot: Array) -> "FootPose":
        ankle = pivot + quat.rotate(turn, self.ankle - pivot)
        return FootPose(ankle, quat.mul(turn, self.foot), quat.mul(turn, self.toe))

    def towards(self, other: "FootPose", share: Array) -> "FootPose":
        return FootPose(
            self.ankle + share[:, None] * (other.ankle - self.ankle),
            quat.slerp(self.foot, other.foot, share),
            quat.slerp(self.toe, other.toe, share),
        )


@dataclass(frozen=True, eq=False)
class Motion:
    """A character's clip, with what later steps need to know of it."""

    body: Body
    clip: Clip
    reference: Array  # (B, 4), see reference.py
    time_filter: TimeFilter
    soles: list[Sole]  # these three by leg
    foot_contacts: list[FootContacts]
    leg_ik: list[float]
    floor: float
    ground_velocity: (
        Array  # the ground's velocity under an in-place cycle: one, or one for each frame
    )
    driven: frozenset[int]  # bones to key
    root_motion_bone: int  # the bone that carries the travel, or -1 if the object does
    source_frames: Array  # when in the source each frame is, counted from 0
    object_motion: ObjectMotion | None = None  # motion to key on the object
    resting: frozenset[int] = frozenset()  # bones that a level of detail holds in one pose
    goals: list[FootPose] | None = None  # where steps have moved the feet; the legs are yet to go
    # For hands near the floor: the arms' turns once the pelvis has risen by so much on each frame.
    arms_after: Callable[[Array], dict[int, Array]] | None = None

    def hinge(self, limb: Limb) -> TwoBoneIK:
        at_rest = quat.unrotate(self.reference[limb.upper], limb_axes(limb)[1])
        return TwoBoneIK(
            *limb.segments(self.clip), quat.rotate(self.clip.rotations[:, limb.upper], at_rest)
        )

    def reaching(self, limb: Limb, reach: Array, softness: float) -> dict[int, Array]:
        """New turns that put the limb's end at `reach` from its root, and do not turn that end."""
        hinge = self.hinge(limb)
        spins = (*hinge.aim(hinge.bend_for(vec.norm(reach), softness), reach), quat.IDENTITY)
        bones = zip(limb.bones, spins, strict=False)
        return {bone: quat.mul(spin, self.clip.rotations[:, bone]) for bone, spin in bones}

    def from_reference(self, bone: int) -> Array:
        """The bone's rotation from the shared pose, (F, 4)."""
        return quat.mul(self.clip.rotations[:, bone], quat.inverse(self.reference[bone]))

    def feet(self) -> list[FootPose]:
        """The goals, or with none the feet as the clip has them."""
        if self.goals is not None:
            return self.goals
        found = []
        for leg in self.body.legs:
            foot = self.from_reference(leg.bones[-1])
            toe = foot if leg.toe is None else self.from_reference(leg.toe)
            found.append(FootPose(leg.joints(self.clip)[2], foot, toe))
        return found

    def carried(self, turn: Array, pivot: Array, to: Array, bone: int | None = None) -> "Motion":
        """All that travels, or `bone` and its descendants, turned about `pivot` and taken `to`."""
        bone, clip, object_motion = (
            self.root_motion_bone if bone is None else bone,
            self.clip,
            self.object_motion,
        )
        turn, pivot, to = (np.atleast_2d(each) for each in (turn, pivot, to))
        bones = [bone] * (bone >= 0) + clip.skeleton.below(bone)
        rotations, positions = clip.rotations.copy("K"), clip.positions.copy("K")
        rotations[:, bones] = quat.mul(turn[:, None], rotations[:, bones])
        offsets = positions[:, bones] - pivot[:, None]
        positions[:, bones] = to[:, None] + quat.rotate(turn[:, None], offsets)
        if bone < 0 and object_motion is not None:
            position = to + quat.rotate(turn, object_motion.position - pivot)
            object_motion = ObjectMotion(quat.mul(turn, object_motion.rotation), position)
        driven = self.driven | {bone} if bone >= 0 else self.driven
        clip = replace(clip, rotations=rotations, positions=positions)
        return replace(self, clip=clip, object_motion=object_motion, driven=driven)


def adopted_bones(skeleton: Skeleton, motion: Motion) -> list[str]:
    """Those that the body hangs from another parent than the armature does."""
    own = motion.body.skeleton
    real = skeleton.subset([skeleton.index(name) for name in own.names])
    return [own.names[bone] for bone in real.order if own.parents[bone] != real.parents[bone]]


def keyed_bones(skeleton: Skeleton, motion: Motion) -> list[str]:
    """Driven and resting bones, and all that carry them: a pose left on those would move them."""
    names = [motion.body.skeleton.names[bone] for bone in motion.driven | motion.resting]
    bones = map(skeleton.index, (*names, *adopted_bones(skeleton, motion)))
    return [skeleton.names[bone] for bone in skeleton.with_ancestors(bones)]
