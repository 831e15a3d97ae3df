"""Work out where a rig's bones are when its controls follow their bindings."""

from collections.abc import Callable, Mapping

import numpy as np

from ..anim.channels import ObjectMotion
from ..anim.clip import Clip, mix, mix_rotations
from ..anim.cycle import Cycle
from ..math import quat
from ..math.vec import Array
from .anatomy import Anatomy
from .bindings import Binding, PositionBinding, RotationBinding
from .mechanism import COPIES_LOCATION, COPIES_ROTATION, FULL_INFLUENCE, Constraint, Kind, Mechanism
from .poles import Leaders
from .rigid_transform import IDENTITY, RigidTransform, bone_transforms, object_transform

TransformLookup = Callable[[int], RigidTransform]  # from a bone, or -1 for the armature object


def channel_space(rig: Mechanism, bone: int, transform_of: TransformLookup) -> RigidTransform:
    """Return the world transform of the space that the bone's channels act in."""
    transform = transform_of(rig.skeleton.parents[bone])
    for each in rig.of(bone):
        if each.kind is Kind.PARENT:
            carried = (
                transform_of(each.target) @ each.offset @ transform_of(-1).inverse() @ transform
            )
            transform = _blended(transform, carried, rig.skeleton.heads[bone], each.influence)
    return transform


def _unkeyed(rig: Mechanism, bone: int, transform_of: TransformLookup) -> RigidTransform:
    """Return the bone's world transform with its channels at rest.

    A constraint that copies in local space is taken to copy a bone at rest, so it adds nothing.
    """
    transform, head = channel_space(rig, bone, transform_of), rig.skeleton.heads[bone]
    if bone in rig.hinged:
        transform = RigidTransform.mapping(head, transform(head), transform_of(-1).rotation)
    for each in rig.of(bone):
        if each.kind is Kind.TURN:
            transform = transform @ _turn(rig, bone, each, transform_of)
        elif not each.local and each.kind in (*COPIES_ROTATION, Kind.LOCATION, Kind.AIM):
            constrained = _constrained(rig, bone, each, transform, transform_of(each.target))
            transform = _blended(transform, constrained, head, each.influence)
    return transform


def _turn(
    rig: Mechanism, bone: int, how: Constraint, transform_of: TransformLookup
) -> RigidTransform:
    """Return what a bone takes of its target's own rotation, as a transform of the rest pose."""
    space = channel_space(rig, how.target, transform_of)
    own = quat.to_rotvec(quat.mul(quat.inverse(space.rotation), transform_of(how.target).rotation))
    turn = quat.from_rotvec(quat.rotate(rig.between(bone, how.target), own) * how.gain)
    head = rig.skeleton.heads[bone]
    return RigidTransform.mapping(head, head, turn)


def _constrained(
    rig: Mechanism, bone: int, how: Constraint, transform: RigidTransform, target: RigidTransform
) -> RigidTransform:
    head, rotation = rig.skeleton.heads[bone], transform.rotation
    placed = how.kind in COPIES_LOCATION and bone not in rig.skeleton.connected
    position = target(how.point) if placed else transform(head)
    if how.kind in COPIES_ROTATION:
        rotation = quat.mul(target.rotation, rig.between(how.target, bone))
    elif how.axis is not None:
        rotation = quat.mul(
            quat.between(quat.rotate(rotation, how.axis), target(how.point) - position), rotation
        )
    return RigidTransform.mapping(head, position, rotation)


def _blended(
    start: RigidTransform, end: RigidTransform, head: Array, share: float
) -> RigidTransform:
    if share > FULL_INFLUENCE:
        return end
    position = start(head) + share * (end(head) - start(head))
    return RigidTransform.mapping(head, position, quat.slerp(start.rotation, end.rotation, share))


class OriginalMotion:
    """The whole rig as Blender evaluated it before the body was changed.

    What the animator did is kept as each bone's difference from where it would otherwise be.
    `at` has, for each new frame, the fractional frame of `clip` that it was made from. If those
    are a `cycle` that was made to loop, so does all that is kept.
    """

    def __init__(
        self,
        clip: Clip,
        object_motion: ObjectMotion | None,
        body: Anatomy,
        at: Array,
        cycle: Cycle | None = None,
        travel: float = np.inf,
    ) -> None:
        transforms = bone_transforms(clip)
        self.leaders = Leaders([transforms[bone] for bone in body.shown_by])
        self.transform_of: TransformLookup = [
            *transforms,
            object_transform(object_motion, clip.skeleton.origin),
        ].__getitem__
        self._at, self._count, self._cycle, self._travel = at, len(clip), cycle, travel
        self._mixture = self._mixture_at(at)

    def _mixture_at(self, at: Array) -> tuple[Array, Array]:
        frames = (at.astype(int)[:, None] + (0, 1)).clip(0, self._count - 1)
        return frames, (at % 1)[:, None] * (-1.0, 1.0) + (1.0, 0.0)

    def rotations(self, rotations: Array) -> Array:
        """Resample rotations from the original frames to the new ones."""
        found = mix_rotations(rotations, *self._mixture)
        if self._cycle is None:
            return found
        turns = self._cycle.closing_turns(
            lambda at: mix_rotations(rotations, *self._mixture_at(at)), self._at
        )
        return quat.mul(turns, found)

    def points(self, points: Array) -> Array:
        """Resample points from the original frames to the new ones."""
        found = mix(points, *self._mixture)
        if self._cycle is not None:
            found += self._cycle.closing(
                lambda at: mix(points, *self._mixture_at(at)), self._at, self._travel
            )
        return found

    def relative(self, bone: int, space: RigidTransform, head: Array) -> RigidTransform:
        """Return the bone's original transform within `space`, on the new frames."""
        own = space.inverse() @ self.transform_of(bone)
        return RigidTransform.mapping(head, self.points(own(head)), self.rotations(own.rotation))

    def kept(self, bone: int, binding: Binding) -> Binding:
        """Change a binding so that the bone keeps its original offset from its leaders."""
        transform, rotation, position = self.transform_of(bone), binding.rotation, binding.position
        if rotation:
            offset = quat.mul(
                quat.inverse(self.leaders[rotation.leader].rotation), transform.rotation
            )
            rotation = RotationBinding(rotation.leader, self.rotations(offset))
        if position:
            point = self.leaders[position.leader].inverse()(transform(position.own))
            position = PositionBinding(position.leader, self.points(point), position.own)
        return Binding(rotation, position)


class Evaluation:
    """The world transforms of a rig's bones, each worked out when it is first asked for.

    Bones keep what the animator did to them in `original`, except those that are `fresh`.
    """

    def __init__(
        self,
        rig: Mechanism,
        bindings: Mapping[int, Binding],
        leaders: Leaders,
        object_motion: RigidTransform,
        original: OriginalMotion | None,
        fresh: frozenset[int],
    ) -> None:
        self._rig, self._bindings, self._leaders = rig, bindings, leaders
        self._original, self._fresh = original, fresh
        self._transforms = {-1: object_motion}

    def transform_of(self, bone: int) -> RigidTransform:
        """Return the world transform from rest of a bone, or of the object for -1."""
        if bone not in self._transforms:
            self._transforms[bone] = IDENTITY  # ends a loop of constraints
            self._transforms[bone] = self._evaluated(bone)
        return self._transforms[bone]

    def _evaluated(self, bone: int) -> RigidTransform:
        original = None if bone in self._fresh else self._original
        binding, head = self._bindings.get(bone), self._rig.skeleton.heads[bone]
        if binding is None or (binding.tweak and original):
            return self._carried(bone, original)
        if binding.tweak:
            return binding.tweak.applied(self._carried(bone, None), self._leaders)
        if original:
            binding = original.kept(bone, binding)
        elif binding.follows is not None:
            return self._leaders[binding.follows]
        carried = (
            IDENTITY if binding.rotation and binding.position else self._carried(bone, original)
        )
        rotation = carried.rotation
        if binding.rotation:
            rotation = quat.mul(
                self._leaders[binding.rotation.leader].rotation, binding.rotation.offset
            )
        if position := binding.position:
            return RigidTransform.mapping(
                position.own, self._leaders[position.leader](position.point), rotation
            )
        return RigidTransform.mapping(head, carried(head), rotation)

    def _carried(self, bone: int, original: OriginalMotion | None) -> RigidTransform:
        rig, transform = self._rig, _unkeyed(self._rig, bone, self.transform_of)
        if original is None:
            return transform
        unkeyed = _unkeyed(rig, bone, original.transform_of)
        return transform @ original.relative(bone, unkeyed, rig.skeleton.heads[bone])
