"""Find a body on four or more legs, and name its parts."""

from collections.abc import Mapping
from dataclasses import replace

from ...anim.clip import Clip
from ...anim.skeleton import Skeleton
from ...math import quat, vec
from .appendages import neck_of, tail_of, wings_of
from .creature import find_on_all_fours, find_walker
from .evidence import MAX_POSES
from .model import SIDES, Body
from .partial import find_humanoid
from .standing import UPRIGHT_COSINE


def find_animal(
    skeleton: Skeleton,
    given: Mapping[str, tuple[str, str]],
    left: vec.Array | None = None,
    clip: Clip | None = None,
) -> Body | None:
    """Find a body that stands on four or more legs, or return None.

    `given` holds the user's chains as first and last bone. Those named like "leg2.L" say where the
    feet are, and arms settle a doubt.
    `left` is the body's left in world space, if it is known. A `clip` is looked at if the
    rest pose does not stand.
    """
    feet = {
        name: last for name, (_, last) in given.items() if name.rstrip("0123456789.LR") == "leg"
    }
    if len(feet) > 2:
        # An odd number of chains may be all that there are if the other body lacks a leg.
        if len(feet) % 2 and (animal := find_on_all_fours(skeleton, clip, left)):
            own = {leg.name: animal.skeleton.names[leg.bones[-1]] for leg in animal.legs}
            if len(own) == len(feet) + 1 and feet.items() <= own.items():
                return animal
        return find_walker(clip or Clip.at_rest(skeleton), [*feet.values()], left)
    animal = find_on_all_fours(skeleton, clip, left)
    has_arms = any(f"arm.{side}" in given for side in SIDES)
    return None if animal and animal.doubts and has_arms else animal


def find_any_body(skeleton: Skeleton, clip: Clip | None = None) -> Body:
    """Find an animal with all its parts named, or else a humanoid, which may lack some parts."""
    if animal := find_animal(skeleton, {}, clip=clip):
        return replace(animal, parts=animal_parts(animal))
    return find_humanoid(skeleton, clip)


def up_of(animal: Body, clip: Clip) -> str:
    """Name the axis that is up in a clip of an animal's armature.

    It is Z, unless the armature rests tipped and its whole motion is tipped the same way.
    """
    stood = quat.mul(animal.skeleton.orientations[0], quat.inverse(clip.skeleton.orientations[0]))
    at_rest = quat.unrotate(stood, vec.UP)
    ups = quat.rotate(animal.playing(clip.sampled(MAX_POSES)).rotations[:, animal.hips], vec.UP)
    axis = vec.nearest_axis(at_rest)
    return axis if (ups @ vec.AXES[axis]).min() > UPRIGHT_COSINE else "Z"


def as_biped(animal: Body) -> dict[str, tuple[str, str]]:
    """Return the first and last bone of the chains that make an animal's forelegs its arms."""
    fore, parts = max(leg.rank for leg in animal.legs), animal_parts(animal)
    same = ("hips", "neck", "head", "leg.L", "leg.R", "toe.L", "toe.R")
    wanted = {name: name for name in same} | {"spine": "back"}
    for side in SIDES:
        wanted |= {f"arm.{side}": f"leg{fore}.{side}", f"clavicle.{side}": f"girdle{fore}.{side}"}
    names = animal.skeleton.names
    return {
        name: (names[parts[own][0]], names[parts[own][-1]])
        for name, own in wanted.items()
        if own in parts and animal.skeleton.real_names(parts[own])
    }


def animal_parts(body: Body) -> dict[str, tuple[int, ...]]:
    """Return an animal's chains by name.

    The hips carry all the legs. The back runs from there to the forelegs, and the rump to the hind.
    """
    skeleton, neck = body.skeleton, neck_of(body)
    hind, fore = (_girdle(body, rank) for rank in (1, max(leg.rank for leg in body.legs)))
    tail = tuple(bone for bone in tail_of(body) if bone not in neck)
    back, rump = (_trunk(body, girdle, end) for girdle, end in ((fore, neck), (hind, tail)))
    parts = {
        "hips": (body.hips,),
        "back": back,
        "rump": tuple(bone for bone in rump if bone not in back),
        "neck": neck[:-1],
        "head": neck[-1:],
        "tail": tail,
    }
    for leg in body.legs:
        taken = {bone for bones in parts.values() for bone in bones}
        above = skeleton.path(_girdle(body, leg.rank), leg.upper)[1:-1]
        parts[f"girdle{leg.suffix}"] = tuple(bone for bone in above if bone not in taken)
        parts[leg.name] = body.parts[leg.name]
        parts[f"toe{leg.suffix}"] = () if leg.toe is None else (leg.toe,)
    return {name: bones for name, bones in (parts | wings_of(body)).items() if bones}


def _trunk(body: Body, girdle: int, end: tuple[int, ...]) -> tuple[int, ...]:
    """Return the bones from the hips to a girdle, and on to the neck or the tail that is `end`."""
    line = body.skeleton.path(body.hips, end[0])[:-1] if end else ()
    return (line if girdle in line else body.skeleton.path(body.hips, girdle))[1:]


def _girdle(body: Body, rank: int) -> int:
    """Return the lowest bone that carries the legs of one rank."""
    lines = [body.skeleton.above(leg.upper) for leg in body.legs if leg.rank == rank]
    return next(bone for bone in lines[0] if all(bone in line for line in lines))
