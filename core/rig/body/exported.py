"""Join up the deform bones of a Rigify rig that has lost its constraints to glTF or FBX.

Its limbs, shoulders and face then hang from mechanism bones that no longer follow the spine, or
from nothing.
"""

from dataclasses import replace

import numpy as np

from ...anim.skeleton import Skeleton
from ...math import vec
from .. import names

DEFORM, ORIGINAL = "DEF-", "ORG-"


def rejoined(skeleton: Skeleton) -> tuple[Skeleton, Skeleton] | None:
    """Give an exported Rigify skeleton a body's hierarchy; return None for any other skeleton.

    Returns the joined skeleton, and a copy with the mechanism bones cut loose to search for a body.
    """
    deform = {name: bone for bone, name in enumerate(skeleton.names) if name.startswith(DEFORM)}
    own = set(deform.values())
    loose = {
        bone: names.parse(name)
        for name, bone in deform.items()
        if own.isdisjoint(skeleton.above(bone))
    }
    spines = [b for b, name in loose.items() if name.part in ("spine", "hips") and not name.side]
    if not (spines and any(name.part == "thigh" for name in loose.values())):
        return None
    trunk = _longest_spine(skeleton, spines, own)
    del loose[trunk[0]]
    parents = _parents_by_position(skeleton, trunk, loose)
    for bone in loose:
        above = (skeleton.names[each] for each in skeleton.above(bone))
        twins = (deform.get(name.replace(ORIGINAL, DEFORM, 1), bone) for name in above)
        parents[bone] = next((twin for twin in twins if twin != bone), parents[bone])
    joined = skeleton.reparented(parents)
    body = set(joined.with_ancestors(own))
    cut = tuple(parent if bone in body else -1 for bone, parent in enumerate(joined.parents))
    return joined, replace(joined, parents=cut)


def _longest_spine(skeleton: Skeleton, starts: list[int], among: set[int]) -> tuple[int, ...]:
    def is_spine(bone: int) -> bool:
        part = names.parse(skeleton.names[bone]).part
        return bone in among and part in ("hips", "spine", "neck", "head")

    ends = ((a, b) for a in starts for b in (a, *filter(is_spine, skeleton.below(a))))
    return max((skeleton.path(*each) for each in ends), key=len)


def _parents_by_position(
    skeleton: Skeleton, trunk: tuple[int, ...], loose: dict[int, names.BoneName]
) -> dict[int, int]:
    """Parent each loose bone to the nearest bone of the trunk.

    Arms go to their clavicles, and whatever is above the chest goes to the head.
    """
    starts = skeleton.heads[list(trunk)]
    spans = np.diff([*starts, skeleton.tails[trunk[-1]]], axis=0)
    offsets = skeleton.heads[list(loose), None] - starts
    along = np.clip(vec.dot(offsets, spans) / np.maximum(vec.dot(spans, spans), vec.TINY), 0, 1)
    nearest = vec.norm(offsets - along[..., None] * spans).argmin(axis=1)
    places = dict(zip(loose, nearest.tolist(), strict=True))
    clavicles = {name.side: bone for bone, name in loose.items() if name.part == "shoulder"}
    chest = min((places[bone] for bone in clavicles.values()), default=len(trunk))
    parents = {bone: trunk[place if place <= chest else -1] for bone, place in places.items()}
    for bone, name in loose.items():
        if name.part == "upper_arm" and name.side in clavicles:
            parents[bone] = clavicles[name.side]
    return parents
