"""Find the body within a control rig: its joints, with the hierarchy of a body."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..anim.clip import Clip
from ..anim.skeleton import Skeleton, Skin
from .mechanism import COPIES_ROTATION, Kind, Mechanism


@dataclass(frozen=True, eq=False)
class Anatomy:
    """A body's skeleton, and for each of its bones three bones of the whole rig.

    In most rigs the three are one and the same.
    """

    skeleton: Skeleton
    bones: tuple[int, ...]  # the one of that name
    shown_by: tuple[int, ...]  # the one that rotates as the joint does
    led_by: tuple[int, ...]  # the one whose constraints lead to the controls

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
    """Find the body of any rig by leaving out the bones that only steer others."""
    whole, skinned = rig.skeleton, _skinned_bones(rig)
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


def _skinned_bones(rig: Mechanism) -> set[int]:
    """Return the bones that are known to move a mesh, or to be meant to."""
    if skin := rig.skeleton.skin:
        return set(np.flatnonzero(skin.used).tolist())
    return set(rig.deforming) if len(rig.deforming) < len(rig.skeleton) else set()
