"""Give a skeleton with no mesh the body of an average adult, scaled to its bones."""

from collections.abc import Iterator

import numpy as np

from ..anim.clip import Clip
from ..math import quat, vec
from ..math.vec import FORWARD, UP, Array
from ..rig.body.model import LIMB_ROLES, Body
from ..rig.reference import limb_axes
from .samples import INFLUENCES, Samples
from .segments import segments_of, trunk_chains

# Metres, for a person whose ankles are this far below the shoulder joints.
ANKLE_TO_SHOULDER = 1.34
# The trunk, from the hip joints at 0 to the shoulder joints at 1: half its width, and its depth.
TRUNK_LEVELS = (0.0, 0.4, 0.75, 1.0)
TRUNK_WIDTHS, TRUNK_DEPTHS = (0.17, 0.145, 0.16, 0.15), (0.11, 0.1, 0.115, 0.08)
TRUNK_CAPS = (0.09, 0.06)  # below and above
HEAD_RADII = (0.078, 0.098, 0.115)
HEAD_ABOVE_SHOULDERS, HEAD_AHEAD = 0.21, 0.02  # of its middle
HAND_LENGTH, HAND_WIDTH, HAND_THICKNESS = 0.18, 0.085, 0.03
FOOT_LENGTH = 0.15  # ahead of the ankle, where there is no toe
RADII = {  # at each end
    "thigh": (0.085, 0.055),
    "shin": (0.055, 0.035),
    "foot": (0.035, 0.01),
    "upper_arm": (0.046, 0.04),
    "forearm": (0.04, 0.026),
}
# An animal's, in leg lengths.
ANIMAL_RADII = {"trunk": 0.2, "head": 0.15, "tail": 0.04, "thigh": 0.08, "shin": 0.05, "foot": 0.03}

_AROUND, _ALONG, _CAP = 32, 24, 8  # points of a tube


def standard_samples(body: Body, pose: Clip) -> Samples:
    """Make the skin of a standard body. `pose` is one frame of the reference pose."""
    pieces = list(_person(body, pose) if body.arms else _animal(body, pose))
    heads, back = body.skeleton.heads, quat.to_matrix(pose.rotations[0])
    by_bone = {
        bone: (points[np.broadcast_to(owners == bone, len(points))] - pose.positions[0, bone])
        @ back[bone]
        for points, owners in pieces
        for bone in np.unique(owners).tolist()
    }
    bones = np.repeat(list(by_bone), [len(points) for points in by_bone.values()])
    weights = np.tile(np.eye(INFLUENCES)[0], (len(bones), 1))
    influences = np.repeat(bones[:, None], INFLUENCES, axis=1)
    return Samples(
        np.concatenate([heads[b] + each for b, each in by_bone.items()]), bones, influences, weights
    )


def _person(body: Body, pose: Clip) -> Iterator[tuple[Array, Array | int]]:
    hips, shoulders = body.centre(pose)[0], body.centre(pose, "arm")[0]
    metre = (body.leg_length() + float(vec.norm(shoulders - hips))) / ANKLE_TO_SHOULDER
    joints, levels = pose.positions[0], np.linspace(0, 1, _ALONG)
    widths, depths = (np.interp(levels, TRUNK_LEVELS, x) for x in (TRUNK_WIDTHS, TRUNK_DEPTHS))
    trunk = _tube(hips, shoulders, widths * metre, depths * metre, np.array(TRUNK_CAPS) * metre)
    spine = np.array([body.hips, *trunk_chains(body)["spine"]])
    yield trunk, spine[np.searchsorted(np.maximum.accumulate(joints[spine[1:], 2]), trunk[:, 2])]

    if (head := body.roles.get("head")) is not None:
        middle = joints[head] + HEAD_AHEAD * metre * FORWARD
        middle[2] = max(middle[2], shoulders[2] + HEAD_ABOVE_SHOULDERS * metre)
        width, depth, height = np.array(HEAD_RADII) * metre
        reach = (height - width) * UP
        yield _tube(middle - reach, middle + reach, width, depth, np.full(2, width)), head
    for limb in body.limbs.values():
        ends = [joint[0] for joint in limb.joints(pose)]
        if limb.kind == "leg":
            ends.append(joints[limb.toe] if limb.toe else ends[2] + FOOT_LENGTH * metre * FORWARD)
        for role, bone, start, end in zip(
            LIMB_ROLES[limb.kind], limb.bones, ends, ends[1:], strict=False
        ):
            radii = np.linspace(*RADII[role], _ALONG) * metre
            yield _tube(start, end, radii, radii, radii[[0, -1]]), bone
        if limb.kind == "arm" and limb.end is not None:
            width, thickness = HAND_WIDTH * metre / 2, HAND_THICKNESS * metre / 2
            out = limb_axes(limb)[0]
            start, end = ends[2] + width * out, ends[2] + (HAND_LENGTH * metre - width) * out
            yield _tube(start, end, thickness, width, np.full(2, width)), limb.end


def _animal(body: Body, pose: Clip) -> Iterator[tuple[Array, Array | int]]:
    """Put a tube round each segment, as far as the next."""
    parts, skeleton, joints = segments_of(body).parts, body.skeleton, pose.positions[0]
    for bone, part in parts.items():
        following = next((b for b in skeleton.below(bone) if b in parts), None)
        end = pose.carry(bone, skeleton.tails[bone])[0] if following is None else joints[following]
        radius = ANIMAL_RADII[part.partition(".")[0].rstrip("0123456789")] * body.leg_length()
        yield _tube(joints[bone], end, radius, radius, np.full(2, radius)), bone


def _tube(
    start: Array, end: Array, widths: Array | float, depths: Array | float, caps: Array
) -> Array:
    """Return points, (N, 3), on a tube with round `caps` of these two lengths.

    `widths` and `depths` are its radii, one or _ALONG of each. Depth is along Y where it can be.
    """
    axis = vec.unit(end - start) if (end != start).any() else UP
    deep = vec.unit(vec.reject(UP if abs(axis[1]) > 0.7 else FORWARD, axis))
    angles = np.linspace(0, np.pi / 2, _CAP + 1)[1:]
    centres = np.concatenate(
        [
            start - np.outer(np.sin(angles[::-1]) * caps[0], axis),
            np.linspace(start, end, _ALONG),
            end + np.outer(np.sin(angles) * caps[1], axis),
        ]
    )
    taper = np.concatenate([np.cos(angles[::-1]), np.ones(_ALONG), np.cos(angles)])
    width, depth = (np.pad(np.broadcast_to(x, _ALONG), _CAP, "edge") for x in (widths, depths))
    around = np.linspace(0, 2 * np.pi, _AROUND, endpoint=False)
    points = centres[:, None] + np.outer(taper * depth, np.sin(around))[..., None] * deep
    points += np.outer(taper * width, np.cos(around))[..., None] * np.cross(deep, axis)
    found: Array = points.reshape(-1, 3)
    return found
