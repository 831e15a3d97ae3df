"""Read a body from the humanoid bone map that its file declares, as a VRM does."""

from ...math import vec
from ...math.vec import Array
from ..names import FINGERS
from .evidence import Evidence
from .model import Parts, other_side

_SIDES = {"L": "left", "R": "right"}
_LIMBS = {"arm": ("UpperArm", "LowerArm", "Hand"), "leg": ("UpperLeg", "LowerLeg", "Foot")}
_FINGERS = dict(zip(FINGERS, ("Thumb", "Index", "Middle", "Ring", "Little"), strict=True))
_PHALANGES = ("Metacarpal", "Proximal", "Intermediate", "Distal")


def declared_parts(evidence: Evidence, left: Array | None) -> Parts:
    """Return the chains of the skeleton's declared roles, or none unless they are a whole body.

    `left` is the body's left in world space, (3,), if the user has given it.
    """
    skeleton = evidence.skeleton
    bones = {role: skeleton.index(n) for role, n in skeleton.declared if n in skeleton.names}

    def run(*roles: str) -> tuple[int, ...]:
        """Return the chain through those of the roles that are declared, if they are in a row."""
        known = [bones[role] for role in roles if role in bones]
        chain = skeleton.path(known[0], known[-1]) if known else ()
        return chain if {*known} <= {*chain} else ()

    parts = {"hips": run("hips"), "head": run("head")}
    for side, word in _SIDES.items():
        for kind, joints in _LIMBS.items():
            parts[f"{kind}.{side}"] = run(*(word + joint for joint in joints))
            if len(parts[f"{kind}.{side}"]) < len(joints):
                return {}
        parts[f"toe.{side}"] = run(f"{word}Toes")
        if f"{word}Shoulder" in bones:
            parts[f"clavicle.{side}"] = run(f"{word}Shoulder", f"{word}UpperArm")[:-1]
        for finger, name in _FINGERS.items():
            parts[f"{finger}.{side}"] = run(*(word + name + each for each in _PHALANGES))
    parts["spine"] = run("hips", "spine", "chest", "upperChest")[1:]
    if not parts["hips"] or not parts["spine"]:
        return {}
    if parts["head"]:
        parts["neck"] = skeleton.path(parts["spine"][-1], bones["head"])[1:-1]
    across = evidence.joints[0, parts["leg.L"][0]] - evidence.joints[0, parts["leg.R"][0]]
    swapped = left is not None and vec.dot(across, left) < 0
    return {other_side(name) if swapped else name: run for name, run in parts.items() if run}
