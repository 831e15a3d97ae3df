"""Tell whether a rig, as Blender evaluates it, has come apart."""

from collections.abc import Collection

import numpy as np

from ..anim.clip import Clip
from ..errors import listing
from ..math import quat, vec
from .anatomy import skinned_bones
from .rig import ControlRig

# In leg lengths.
MAX_GAP = 0.25  # between neighbours; stretchy limbs and bendy spines open up to a fifth of this
MAX_STRAY = 2.0  # from the solved place; a limb that is held stiff, but whole, is never so far
TOUCHING = 0.01  # a bone that starts this near another's end is its neighbour


def tear(
    solved: Clip, shown: Clip, rig: ControlRig, bones: Collection[str], hips: str, leg: float
) -> str | None:
    """Return a refusal that names the deform bones that are torn from the body, if any are.

    `shown` is the whole rig as Blender evaluates it, and `bones` are the joints that should be as
    `solved`. Those above the `hips` do not count. `leg` is a leg's length in world units.
    """
    whole, body = shown.skeleton, solved.skeleton
    roots = set(body.above(body.index(hips)))
    joints = [joint for joint in body.order if body.names[joint] in bones and joint not in roots]
    in_rig = {joint: whole.index(body.names[joint]) for joint in joints}
    # Each bone is compared with a neighbouring joint, which carries it unless it is solved itself.
    carried = _neighbours(rig, in_rig, leg)
    checked = [*in_rig.values(), *carried]
    anchors = [body.parents[j] if body.parents[j] in in_rig else j for j in joints]
    holders = list(carried.values())
    levers = whole.heads[list(carried)] - body.heads[holders]
    riding = solved.positions[:, holders] + quat.rotate(solved.rotations[:, holders], levers)
    wanted = np.concatenate([solved.positions[:, joints], riding], axis=1)
    got, anchors = shown.positions[:, checked], anchors + holders
    apart = vec.norm(got - shown.positions[:, [in_rig[joint] for joint in anchors]])
    gaps = np.abs(apart - vec.norm(wanted - solved.positions[:, anchors])).max(axis=0) / leg
    strays = vec.norm(got - wanted).max(axis=0) / leg
    torn, what, by = ~(gaps <= MAX_GAP), "from the rest of the body", gaps
    if not torn.any():
        torn, what, by = strays > MAX_STRAY, "from the motion", strays
    if not torn.any():
        return None
    names = [whole.names[bone] for bone, is_torn in zip(checked, torn, strict=True) if is_torn]
    return (
        f"The controls that were found would tear '{body.name}' apart, so it is left as it was: "
        f"{listing(names, 4)} would be up to {100 * by[torn].max():.0f}% of a leg {what}. Mute the "
        f"constraints or drivers that hold them, {'set Limbs to FK, ' * rig.has_limb_switches}or "
        'name their controls under "controls" in a bone map.'
    )


def _neighbours(rig: ControlRig, joints: dict[int, int], leg: float) -> dict[int, int]:
    """Map the other deform bones that lie along these joints, or go on from them, to the joints.

    `joints` has the bone of the whole rig for each. A bone that no constraint moves is left out,
    as it is where its maker has hung it.
    """
    mechanism, anatomy = rig.mechanism, rig.anatomy
    whole, by_bone = mechanism.skeleton, {bone: joint for joint, bone in joints.items()}
    along = {bone: anatomy.bones[joint] for bone, joint in anatomy.segments.items()}
    found = {bone: by_bone[owner] for bone, owner in along.items() if owner in by_bone}
    ends = whole.tails[list(by_bone)]
    for bone in sorted(skinned_bones(mechanism) - by_bone.keys() - found.keys()) if joints else ():
        gaps = vec.norm(ends - whole.heads[bone])
        if gaps.min() < TOUCHING * leg and any(map(mechanism.of, (bone, *whole.above(bone)))):
            found[bone] = list(joints)[int(gaps.argmin())]
    return found
