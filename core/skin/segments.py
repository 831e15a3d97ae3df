"""Divide a body into the segments that carry its skin, and tell what only hangs from it."""

from dataclasses import dataclass

import numpy as np

from ..math.vec import Array
from ..rig import names
from ..rig.body.animal import animal_parts
from ..rig.body.appendages import tail_of
from ..rig.body.model import LIMB_ROLES, Body, per_body

# Words for what is worn or carried, in the name of a mesh or a bone.
_ACCESSORIES = frozenset(
    "hair ponytail pigtail twintail braid bang fringe cape cloak skirt scarf ribbon veil hat "  # noqa: SIM905
    "wing backpack bag quiver weapon prop sword shield staff wand gun rifle holster scabbard "
    "sheath スカート 髪".split()
)
# A mesh with such a name may be all the trunk that there is, but a bone swings a part of it.
_LOOSE_BONES = _ACCESSORIES | {"cloth", "coat", "dress", "robe", "sleeve", "slot", "socket"}
_FLESH = frozenset(["breast", "bust", "belly", "butt", "jaw", "face", "facial", "tongue", "lip"])
# Bones in a row. A chain this long that is no part of the body is there to swing.
SWINGING_CHAIN, SWINGING_CHAIN_ON_HEAD = 2, 3


@dataclass(frozen=True, eq=False)
class Segments:
    """Which bones move skin as one piece, and what each piece is."""

    parts: dict[int, str]  # by its bone: "trunk", "head", "tail", or a role such as "shin.L"
    of_bone: Array  # (B,) the segment that each bone is in, or -1 beside the body
    loose: Array  # (B,) bool: it moves hair, cloth or a prop


def is_accessory(name: str) -> bool:
    """Tell whether a mesh is named as hair, loose clothing or a prop."""
    return bool(names.terms(name) & _ACCESSORIES)


@per_body
def trunk_chains(body: Body) -> dict[str, tuple[int, ...]]:
    """Return the "spine", "rump", "neck", "head" and "tail" of any body. Each may be empty."""
    parts = dict(body.parts)
    if len(body.legs) > 2 and "back" not in parts:
        parts = animal_parts(body)
    found = {name: parts.get(name, ()) for name in ("rump", "neck", "head")}
    spine = parts.get("back" if len(body.legs) > 2 else "spine", ())
    taken = {*spine, *found["neck"], *found["head"]}
    return found | {"spine": spine, "tail": tuple(b for b in tail_of(body) if b not in taken)}


@per_body
def segments_of(body: Body) -> Segments:
    """Give each bone to the nearest segment above it."""
    skeleton, chains = body.skeleton, trunk_chains(body)
    clavicles = (body.parts.get(f"clavicle.{arm.side}", ())[-1:] for arm in body.arms)
    trunk = (body.hips, *chains["spine"], *chains["rump"], *chains["neck"], *sum(clavicles, ()))
    parts = dict.fromkeys(trunk, "trunk") | dict.fromkeys(chains["tail"], "tail")
    parts |= dict.fromkeys(chains["head"][-1:], "head")
    for limb in body.limbs.values():
        for role, bone in zip(LIMB_ROLES[limb.kind], limb.bones, strict=False):
            parts[bone] = role + limb.suffix

    row = np.zeros(len(skeleton), int)  # the longest row of deforming bones that each starts
    for bone in reversed(skeleton.order):
        below = max((row[child] for child in skeleton.children[bone]), default=0)
        row[bone] = below + (skeleton.deforms(bone) and not names.parse(skeleton.names[bone]).end)
    own = {*skeleton.with_ancestors([*parts, *(b for part in body.parts.values() for b in part)])}
    of_bone, loose = np.full(len(skeleton), -1), np.zeros(len(skeleton), bool)
    for bone in skeleton.order:
        parent, terms = skeleton.parents[bone], names.terms(skeleton.names[bone])
        of_bone[bone] = bone if bone in parts else of_bone[parent] if parent >= 0 else -1
        if bone in own:
            continue
        longest = {"trunk": SWINGING_CHAIN, "head": SWINGING_CHAIN_ON_HEAD}
        swings = row[bone] >= longest.get(parts.get(of_bone[bone], ""), len(skeleton))
        swings = swings and parent in own and not terms & _FLESH
        loose[bone] = swings or bool(terms & _LOOSE_BONES) or (parent >= 0 and loose[parent])
    # The solver bends a one-bone leg at a stand-in knee, so its skin is not yet where it will be.
    for leg in (limb for limb in body.rigid_limbs if limb.kind == "leg"):
        of_bone[np.isin(of_bone, leg.bones)] = -1
    return Segments(parts, of_bone, loose)
