"""Choose the chains of a part of the body, and put their motion on another motion."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..anim.channels import ObjectMotion
from ..anim.skeleton import Skeleton
from ..errors import PosewrightError, listing, suggestion
from ..ik.motion import Motion
from ..math import quat
from ..math.vec import Array
from ..rig.names import FINGERS
from ..settings import PartSettings, specs
from .solve import Retargeted

_LEFT, _RIGHT = ({f"arm.{side}", f"fingers.{side}"} for side in "LR")
# The regions of the body that each part has; see `_region`.
_REGIONS = {
    "WHOLE_BODY": {"legs", "trunk", "head", *_LEFT, *_RIGHT},
    "UPPER_BODY": {"trunk", "head", *_LEFT, *_RIGHT},
    "ARMS": _LEFT | _RIGHT,
    "LEFT_ARM": _LEFT,
    "RIGHT_ARM": _RIGHT,
    "HEAD": {"head"},
    "HANDS": {"fingers.L", "fingers.R"},
    "LOWER_BODY": {"legs"},
}
_NAMED = {"hips": "legs", "leg": "legs", "toe": "legs", "spine": "trunk", "back": "trunk"}
_NAMED |= {"neck": "head", "head": "head"}


@dataclass(frozen=True)
class PartChoice:
    """The part of a body that the user asks for."""

    settings: PartSettings
    chains: Sequence[str] = ()  # by name, if the part is "CHAINS"


@dataclass(frozen=True, eq=False)
class Share:
    """What of the source shows in a result."""

    source_bones: frozenset[str]
    has_face: bool
    weight: Array  # (F,) from 0, where only the base shows, to 1


def chosen_chains(retargeted: Retargeted, skeleton: Skeleton, choice: PartChoice) -> set[str]:
    """Name the running chains of a part.

    A prop's or a jaw's chain goes with the one that it hangs from in the motion's `skeleton`.
    """
    part, still = choice.settings.part, ("NONE", "NONE")  # as the hips of a legless source are
    links = [k for k in retargeted.links if (k.settings.rotation, k.settings.translation) != still]
    if part == "CHAINS":
        known = [chain.name for chain in retargeted.chains]
        if not choice.chains:
            raise PosewrightError(f"No chain is chosen for the part. Pick from {listing(known)}.")
        for name in (name for name in choice.chains if name not in known):
            hint = suggestion(name, known) or f" Pick from {listing(known)}."
            raise PosewrightError(f"The part has a chain '{name}', and there is none.{hint}")
        chosen = {link.name for link in links if link.name in choice.chains}
    else:
        owners = {bone: link.name for link in links for bone in link.target}
        chosen = set()
        for link in links:
            above = (owners[bone] for bone in skeleton.above(link.target[0]) if bone in owners)
            if next(filter(None, map(_region, (link.name, *above))), "legs") in _REGIONS[part]:
                chosen.add(link.name)
    if not chosen:
        raise PosewrightError(
            f"No chain runs in the part {specs(PartSettings)['part'].choices[part][0]}: one of the "
            "rigs lacks it, or the level of detail leaves it out. Choose another part."
        )
    return chosen


def _region(chain: str) -> str | None:
    """Return the region of the body that a chain's name puts it in, if it is a body part's."""
    part, _, side = chain.partition(".")
    if part in ("clavicle", "arm"):
        return f"arm.{side}"
    return f"fingers.{side}" if part in FINGERS else _NAMED.get(part.rstrip("0123456789"))


def bones_under(
    skeleton: Skeleton, runs: dict[str, Sequence[int]], chosen: Collection[str]
) -> set[int]:
    """Return the bones of the chosen `runs`, and those that hang from them and are in no other."""
    owners = {bone: name in chosen for name, bones in runs.items() for bone in bones}
    owners |= {bone: True for name in chosen for bone in runs[name]}
    for bone in skeleton.order:
        owners.setdefault(bone, owners.get(skeleton.parents[bone], "hips" in chosen))
    return {bone for bone, is_chosen in owners.items() if is_chosen}


def laid_over(
    base: Motion, part: Motion, retargeted: Retargeted, chosen: Collection[str], weight: Array
) -> tuple[Motion, frozenset[int]]:
    """Give the chosen chains of `base` the poses that they have on their parents in `part`.

    The two have the same frames, and `weight`, (F,), blends from one to the other. Chains with the
    hips bring their travel and contacts. Also returns the bones that have moved on their parents.
    """
    skeleton, names = base.body.skeleton, part.body.skeleton.names
    skeleton = skeleton.with_stand_ins_of(part.body.skeleton)
    index, count = [skeleton.index(name) for name in names], len(base.body.skeleton)
    links = [link for link in retargeted.links if link.name in chosen]
    under = bones_under(part.body.skeleton, {k.name: k.target for k in retargeted.links}, chosen)
    taken = {index[bone] for bone in under & part.driven - part.helper_bones.keys()}
    shifted = {index[b] for k in links if k.settings.translation != "NONE" for b in k.target}
    if travels := "hips" in chosen:
        shifted |= {*skeleton.with_ancestors([index[part.body.hips], base.body.hips])}
    taken |= shifted

    # A prop that hangs from the root goes with the hand that holds it.
    real, parents = retargeted.motion.body.skeleton.parents, part.body.skeleton.parents
    held = {index[b]: index[to] for b, to in enumerate(parents) if to != real[b] and b in under}
    skeleton = skeleton.reparented(held)
    clip = base.clip.widened(skeleton)
    rotations, positions = clip.local()
    new_rotations, new_positions = part.clip.widened(skeleton).local()
    turned, moved = sorted(taken), sorted(shifted)
    rotations[:, turned] = quat.slerp(
        rotations[:, turned], new_rotations[:, turned], weight[:, None]
    )
    positions[:, moved] += weight[:, None, None] * (new_positions[:, moved] - positions[:, moved])
    helpers = {
        index[b]: index[to]
        for b, to in part.helper_bones.items()
        if index[to] in taken and index[to] < count
    }
    theirs = {each.leg: each for each in part.foot_contacts if each.leg in chosen}
    contacts = [theirs.get(each.leg, each) for each in base.foot_contacts]
    clip, own = clip.from_local(rotations, positions), {*range(count)}
    motion = replace(
        base,
        clip=replace(
            base.clip, rotations=clip.rotations[:, :count], positions=clip.positions[:, :count]
        ),
        driven=base.driven | (taken & own),
        helper_bones={**base.helper_bones, **helpers},
        foot_contacts=contacts,
    )
    return _travelling_as(part, motion) if travels else motion, frozenset(shifted & own)


def _travelling_as(part: Motion, motion: Motion) -> Motion:
    """Give a motion the floor and the travel of the one that its hips have come from."""
    count = len(motion.clip)
    weights = {
        leg.name: each for leg, each in zip(part.body.legs, part.foot_ik_weights, strict=True)
    }
    still = ObjectMotion(quat.identity(count), np.tile(motion.body.skeleton.origin, (count, 1)))
    return replace(
        motion,
        floor=part.floor,
        ground_velocity=part.ground_velocity,
        foot_ik_weights=[weights.get(leg.name, 0.0) for leg in motion.body.legs],
        root_motion_bone=motion.body.mover,
        root_path=part.root_path,
        object_motion=motion.object_motion and still,
    )
