"""Find the body within a control rig: its joints, with the hierarchy of a body."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import takewhile

import numpy as np

from ..anim.clip import Clip
from ..anim.skeleton import Skeleton, Skin
from ..math import vec
from .joints import find_parents, joints_of
from .mechanism import COPIES_ROTATION, Kind, Mechanism
from .twins import SAME_PLACE, Twin, find_twins


@dataclass(frozen=True, eq=False)
class Anatomy:
    """A body's skeleton, and for each of its bones three bones of the whole rig.

    In most rigs the three are one and the same.
    """

    skeleton: Skeleton
    bones: tuple[int, ...]  # the one of that name
    shown_by: tuple[int, ...]  # the one that rotates as the joint does
    led_by: tuple[int, ...]  # the one whose constraints lead to the controls
    rehung: bool = False  # the rig's own hierarchy is not the body's
    # The other deform bones that lie along a joint, each with that bone of the body.
    segments: Mapping[int, int] = field(default_factory=dict)

    def clip(self, whole: Clip) -> Clip:
        """Take the body's motion out of a clip of the whole rig."""
        shown = list(self.shown_by)
        rotations, positions = (
            np.asfortranarray(x[:, shown]) for x in (whole.rotations, whole.positions)
        )
        return replace(whole, skeleton=self.skeleton, rotations=rotations, positions=positions)


def body_skeleton(
    whole: Skeleton, parents: Mapping[int, int], stand_ins: Mapping[int, int]
) -> Skeleton:
    """Make a skeleton of the bones in `parents`, with those parents.

    The skin of any other bone goes to its stand-in, if it has one.
    """
    bones = list(parents)
    hung = replace(whole, parents=tuple(parents.get(bone, -1) for bone in range(len(whole))))
    body = hung.subset(bones)
    if whole.skin is None:
        return body
    index = {bone: number for number, bone in enumerate(bones)}
    owner = np.array([index.get(stand_ins.get(bone, bone), -1) for bone in range(len(whole))])
    owners = owner[whole.skin.owners]
    used = np.isin(np.arange(len(bones)), owner[whole.skin.used])
    if surface := whole.skin.surface:
        surface = replace(surface, group_bones=np.append(owner, -1)[surface.group_bones])
    skin = Skin(whole.skin.points[owners >= 0], owners[owners >= 0], used, surface)
    return replace(body, skin=skin)


def without_loops(parents: Mapping[int, int], fallback: int = -1) -> dict[int, int]:
    """Return the parents, with `fallback` in place of any that would close a loop."""
    found: dict[int, int] = {}
    for bone, parent in parents.items():
        above = parent
        while above != bone and above in found:
            above = found[above]
        found[bone] = fallback if above == bone else parent
    return found


def find_anatomy(rig: Mechanism) -> Anatomy:
    """Find the body of any rig, from what its constraints do to its deform bones."""
    skinned = skinned_bones(rig)
    plain = _without_steering(rig, skinned)
    if not skinned:
        return plain
    deform = _deform_bones(rig, skinned, plain)
    twins = find_twins(rig, deform)
    return plain if _hangs_together(rig, skinned, twins) else _rehung(rig, twins)


def _deform_bones(rig: Mechanism, skinned: set[int], plain: Anatomy) -> set[int]:
    """Return the skinned bones, and those with no weights that are joints all the same."""
    whole = rig.skeleton
    lengths = vec.norm(whole.tails - whole.heads)

    def is_pivot(bone: int) -> bool:
        children = whole.children[bone]
        gaps = vec.norm(whole.heads[children] - whole.heads[bone])
        return bool((gaps < SAME_PLACE * lengths[children]).any())

    handles = {b for each in rig.iks for b in (each.target, each.pole)}
    cancelling = {b for b in skinned if any(c.kind is Kind.TURN for c in rig.of(b)) and is_pivot(b)}
    if whole.skin is None:
        return skinned - handles - cancelling
    beside = {
        *whole.with_ancestors(skinned),
        *(b for each in skinned for b in whole.children[each]),
    }
    spare = rig.deforming.intersection(plain.bones, beside) - rig.shaped
    spare -= {each.target for bone in skinned for each in rig.of(bone)}
    return skinned | {bone for bone in spare if not is_pivot(bone)}


def _hangs_together(rig: Mechanism, skinned: set[int], twins: Mapping[int, Twin]) -> bool:
    """Tell whether the deform bones only copy their twins, and hang straight from each other."""
    whole = rig.skeleton
    for bone in skinned & twins.keys():
        twin = twins[bone]
        if twin.bone != bone and (twin.copier != bone or twin.bone in twins):
            return False
        above = whole.above(bone)
        between = list(takewhile(lambda each: each not in twins, above))
        if any(c.kind in (Kind.TURN, Kind.PARENT) for each in between for c in rig.of(each)):
            return False
        if between == above and any(each.kind is Kind.AIM for each in rig.of(bone)):
            return False
    return True


def _rehung(rig: Mechanism, twins: Mapping[int, Twin]) -> Anatomy:
    """Make the body of a rig whose deform bones follow their twins by way of other bones."""
    whole, joints = rig.skeleton, joints_of(rig, {b: twin.bone for b, twin in twins.items()})
    leaders = {joint: twins[bone] for bone, joint in joints.items()}
    parents = without_loops(dict(sorted(find_parents(rig, leaders).items())))
    segments = {bone: joint for bone, joint in joints.items() if bone != joint}
    tails = whole.tails.copy()
    for joint in set(segments.values()):
        ends = np.array([whole.heads[leaders[joint].bone], whole.tails[leaders[joint].bone]])
        tails[joint] = ends[vec.norm(ends - whole.heads[joint]).argmax()]
    whole, bones = replace(whole, tails=tails), tuple(parents)
    led_by = tuple(twins[bone].copier if bone in twins else bone for bone in bones)
    # A bone that points at the next has none of its twin's twist, and nor have its children.
    aimed = {bone for bone in twins if any(each.kind is Kind.AIM for each in rig.of(bone))}
    pairs = zip(bones, led_by, strict=True)
    return Anatomy(
        body_skeleton(whole, parents, segments),
        bones,
        tuple(led if aimed & {bone, rig.carrier(bone)} else bone for bone, led in pairs),
        led_by,
        rehung=True,
        segments={bone: bones.index(joint) for bone, joint in segments.items()},
    )


def _without_steering(rig: Mechanism, skinned: set[int]) -> Anatomy:
    """Make a body of the rig's own hierarchy, by leaving out the bones that only steer others."""
    whole = rig.skeleton
    copied = {
        bone: each.target
        for bone in range(len(whole))
        for each in rig.of(bone)
        if each.kind in COPIES_ROTATION and each.full
    }
    handles = {b for each in rig.iks for b in (each.target, each.pole) if b is not None} - skinned
    carrying = set(whole.with_ancestors(skinned or copied.keys() - copied.values()))
    # With no skin to tell, what a bone points at may just be the next joint.
    aims = (each for own in rig.constraints.values() for each in own if each.kind is Kind.AIM)
    aimed_at = {each.target for each in aims if skinned}
    steering = set(whole.with_ancestors({*copied.values(), *handles, *aimed_at})) | rig.shaped
    dropped = set(handles)
    for bone in whole.order:
        if bone not in carrying and (bone in steering or whole.parents[bone] in dropped):
            dropped.add(bone)

    kept = [bone for bone in range(len(whole)) if bone not in dropped]
    copier = {copied[bone]: bone for bone in reversed(kept) if bone in copied}
    parents = {}
    for bone in kept:
        parents[bone] = parent = next((b for b in whole.above(bone) if b not in dropped), -1)
        if bone in copied and (parent < 0 or whole.parents[parent] < 0):
            # Deform bones may lie side by side, and leave the hierarchy to those that they copy.
            above = (copier[b] for b in whole.above(copied[bone]) if b in copier)
            parents[bone] = next(above, parent)
    bones = tuple(kept)
    return Anatomy(body_skeleton(whole, without_loops(parents), {}), bones, bones, bones)


def skinned_bones(rig: Mechanism) -> set[int]:
    """Return the bones that are known to move a mesh, or to be meant to."""
    if skin := rig.skeleton.skin:
        return set(np.flatnonzero(skin.used).tolist())
    return set(rig.deforming) if len(rig.deforming) < len(rig.skeleton) else set()
