"""What passes from the source through each step of the motion stack to the solver."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from ..analysis.contacts import FootContacts
from ..anim.channels import ObjectMotion
from ..anim.clip import Clip, mix, mix_rotations
from ..anim.cycle import Cycle
from ..anim.root_path import RootPath
from ..anim.skeleton import Skeleton
from ..math import quat
from ..math.time_filter import TimeFilter
from ..math.vec import Array
from ..rig.body.model import Body, Limb
from ..rig.palm import palm_offset
from ..rig.sole import Sole
from ..skin.cues import SkinCues
from .goal import Goal


@dataclass(frozen=True, eq=False)
class Motion:
    """A character's poses, the goals that they are yet to meet, and what steps need to know.

    It says nothing of the kind of source that it came from, so every step works on every kind.
    """

    body: Body
    clip: Clip
    reference: Array  # (B, 4): each bone's rotation from rest to the reference pose
    time_filter: TimeFilter
    soles: list[Sole]  # these three by leg
    foot_contacts: list[FootContacts]
    foot_ik_weights: list[float]
    palm_length: float
    floor: float  # its height
    ground_velocity: Array  # (3,) or (F, 3), in units a second: not zero under an in-place cycle
    driven: frozenset[int]  # the bones to key
    root_motion_bone: int  # the bone that carries the travel, or -1 if the object does
    source_frames: Array  # (F,) when in the source each frame is, counted from 0
    object_motion: ObjectMotion | None = None  # motion to key on the object
    resting: frozenset[int] = frozenset()  # bones that a level of detail holds in one pose
    helper_bones: Mapping[int, int] = field(default_factory=dict)  # and the bone that each follows
    twist_posed: bool = True  # the poses include the twist bones' share of each limb's roll
    goals: tuple[Goal, ...] = ()
    is_shot: bool = False  # all of it is to play, in order, so no step may cut a cycle out of it
    source_cycle: Cycle | None = None  # if one was cut: the source's other channels must loop too
    cues: SkinCues | None = None  # what the source's skin does, if a step will need that
    root_path: RootPath | None = None  # the source's own root, for as long as it suits the motion
    shares_ends: bool = False  # other clips of its rig may start or end in its first or last pose

    @property
    def frames(self) -> Array:
        """The number of each frame in the scene, (F,)."""
        return self.clip.start + np.arange(len(self.clip))

    def from_reference(self, bone: int) -> Array:
        """Return the bone's rotation from the reference pose, (F, 4)."""
        return quat.mul(self.clip.rotations[:, bone], quat.inverse(self.reference[bone]))

    def palm_offset(self, arm: Limb) -> Array:
        """Return the `offset`, (3,), of a goal on this arm's palm."""
        return palm_offset(arm, self.reference[arm.bones[-1]], self.palm_length)

    def palm(self, arm: Limb) -> Array:
        """Return the path of the palm as it is posed, whatever its goals: (F, 3) in the world."""
        hand = self.clip.rotations[:, arm.bones[-1]]
        path: Array = arm.joints(self.clip)[2] + quat.rotate(hand, self.palm_offset(arm))
        return path

    def with_goals(self, *goals: Goal) -> "Motion":
        """Add goals after those that it has."""
        return replace(self, goals=(*self.goals, *goals))

    def reposed(self, rotations: Mapping[int, Array]) -> "Motion":
        """Give bones new world rotations from rest, (F, 4) each, and have them keyed.

        Their descendants come along. Goals in the world stay where they are.
        """
        if not rotations:
            return self
        return replace(self, clip=self.clip.reposed(rotations), driven=self.driven | {*rotations})

    def carried(
        self, rotation: Array, pivot: Array, to: Array, bone: int | None = None
    ) -> "Motion":
        """Rotate the motion about `pivot`, and take that point `to` a new place.

        Each argument is one value or has one for each frame. The goals and the root's path go
        along with the whole motion. With a `bone`, only that and its descendants move.
        """
        rotation, pivot, to = (np.atleast_2d(each) for each in (rotation, pivot, to))
        goals, clip, object_motion = self.goals, self.clip, self.object_motion
        root = self.root_path
        if bone is None:
            root = root and root.carried(rotation, pivot, to)
            bone = self.root_motion_bone
            goals = tuple(goal.carried(rotation, pivot, to) for goal in goals)
        driven, bones = self.driven, clip.skeleton.below(bone)
        if bone >= 0:
            driven, bones = driven | {bone}, [bone, *bones]
        elif object_motion is not None:
            position = to + quat.rotate(rotation, object_motion.position - pivot)
            object_motion = ObjectMotion(quat.mul(rotation, object_motion.rotation), position)
        rotations, positions = clip.rotations.copy("K"), clip.positions.copy("K")
        rotations[:, bones] = quat.mul(rotation[:, None], rotations[:, bones])
        offsets = positions[:, bones] - pivot[:, None]
        positions[:, bones] = to[:, None] + quat.rotate(rotation[:, None], offsets)
        clip = replace(clip, rotations=rotations, positions=positions)
        return replace(
            self, clip=clip, object_motion=object_motion, driven=driven, goals=goals, root_path=root
        )

    def mixed(self, frames: Array, weights: Array) -> "Motion":
        """Retime everything that has frames, as `Clip.mixed` does a clip. Both are (N, K).

        Contacts and source frames cannot be blended, so they are those of each row's first frame.
        """
        first, object_motion, velocity = frames[:, 0], self.object_motion, self.ground_velocity
        if object_motion is not None:
            object_motion = ObjectMotion(
                mix_rotations(object_motion.rotation, frames, weights),
                mix(object_motion.position, frames, weights),
            )
        foot_contacts = [
            replace(
                each,
                heel=each.heel[first],
                ball=each.ball[first],
                raised=each.raised[first],
                heights=mix(each.heights.T, frames, weights).T,
            )
            for each in self.foot_contacts
        ]
        return replace(
            self,
            clip=self.clip.mixed(frames, weights),
            time_filter=replace(self.time_filter, holds=()),
            object_motion=object_motion,
            foot_contacts=foot_contacts,
            ground_velocity=velocity if velocity.ndim == 1 else mix(velocity, frames, weights),
            source_frames=self.source_frames[first],
            goals=tuple(goal.mixed(frames, weights) for goal in self.goals),
            cues=self.cues and self.cues.mixed(frames, weights),
            root_path=self.root_path and self.root_path.mixed(frames, weights),
        )


def widened(motion: Motion, body: Body) -> Motion:
    """Put a motion on a body with more bones, which follow their parents."""
    old, skeleton = motion.body.skeleton, body.skeleton
    index = [skeleton.index(name) for name in old.names]
    reference = quat.identity(len(skeleton))
    reference[index] = motion.reference
    for bone in (bone for bone in skeleton.order if skeleton.names[bone] not in old.names):
        if (parent := skeleton.parents[bone]) >= 0:
            reference[bone] = reference[parent]
    goals = (
        replace(
            goal,
            bone=index[goal.bone],
            relative_to=None if goal.relative_to is None else index[goal.relative_to],
        )
        for goal in motion.goals
    )
    return replace(
        motion,
        body=body,
        clip=motion.clip.widened(skeleton),
        reference=reference,
        soles=[replace(sole, leg=body.limbs[sole.leg.name]) for sole in motion.soles],
        driven=frozenset(index[bone] for bone in motion.driven),
        resting=frozenset(index[bone] for bone in motion.resting),
        root_motion_bone=[*index, -1][motion.root_motion_bone],
        helper_bones={index[a]: index[b] for a, b in motion.helper_bones.items()},
        goals=tuple(goals),
    )


def adopted_bones(skeleton: Skeleton, motion: Motion) -> list[str]:
    """Name the bones that have another parent in the body than in the armature, `skeleton`."""
    own = motion.body.skeleton
    real = skeleton.arranged_as(own)
    return [own.names[bone] for bone in real.order if own.parents[bone] != real.parents[bone]]


def keyed_bones(skeleton: Skeleton, motion: Motion) -> list[str]:
    """Name the bones of the armature, `skeleton`, that a retarget must key.

    They are the driven and resting bones, and their ancestors, whose poses would move them.
    """
    names = motion.body.skeleton.real_names(motion.driven | motion.resting)
    bones = map(skeleton.index, (*names, *adopted_bones(skeleton, motion)))
    return [skeleton.names[bone] for bone in skeleton.with_ancestors(bones)]
