"""A skeleton of ordinary proportions, with SMPL's joints in SMPL's order.

SMPL's own joints come from body models that may not be redistributed. Its conventions are kept: the
rest is a T-pose with the palms down, and every joint has the world's axes in it.
"""

from itertools import product

import numpy as np

from ...anim.skeleton import Skeleton
from ...math import quat, vec
from ...math.vec import Array

BODY, WITH_FINGERS = 22, 52  # joints
PELVIS, SPINE, NECK, HEAD = 0, (3, 6, 9), 12, 15
# Left, then right.
HIPS, KNEES, ANKLES, TOES = [1, 2], [4, 5], [7, 8], [10, 11]
COLLARS, SHOULDERS, ELBOWS, WRISTS = [13, 14], [16, 17], [18, 19], [20, 21]

Y_UP = quat.from_axis_angle(vec.LEFT, np.pi / 2)  # from SMPL's axes, which face +Z, to the core's

# A name, a VRM role, a parent, and centimetres from it: outward, forward and up. A name that starts
# with "_" is a pair, and its parent is the left one's. The limbs lean by about 3 degrees: the
# body models' lean about twice as far, and those of tools that convert from a T-pose are straight.
_BODY = (
    ("pelvis", "hips", -1, (0, 0, 96)),
    ("_hip", "UpperLeg", 0, (7, -1, -9)),
    ("spine1", "spine", 0, (0, -3, 11)),
    ("_knee", "LowerLeg", 1, (2.2, 0, -39)),
    ("spine2", "chest", 3, (0, 1, 14)),
    ("_ankle", "Foot", 4, (-0.8, -2, -41)),
    ("spine3", "upperChest", 6, (0, 1, 6)),
    ("_foot", "Toes", 7, (1, 12.5, -5.5)),
    ("neck", "neck", 9, (0, -3, 21)),
    ("_collar", "Shoulder", 9, (7, -2, 11)),
    ("head", "head", 12, (0, 3, 10)),
    ("_shoulder", "UpperArm", 13, (11, -1, 4)),
    ("_elbow", "LowerArm", 16, (26, -1.3, -0.8)),
    ("_wrist", "Hand", 18, (26, 0, 0.5)),
)
# A name, a VRM role, the knuckle from the wrist, and the step from each joint to the next.
_FINGERS = (
    ("index", "Index", (9.5, 2, -0.5), (3, 0, 0)),
    ("middle", "Middle", (10, 0, -0.5), (3.2, 0, 0)),
    ("pinky", "Little", (8.5, -4, -1), (2, 0, 0)),
    ("ring", "Ring", (9.5, -2, -0.5), (2.8, 0, 0)),
    ("thumb", "Thumb", (3.5, 2.5, -1.5), (2, 2, -0.5)),
)
_SIDES = (("left", 1), ("right", -1))
_SHORTEST_BONE = 0.05  # of the usual length; Blender drops a bone that has none


def _table() -> list[tuple[str, str, int, tuple[float, ...]]]:
    rows: list[tuple[str, str, int, tuple[float, ...]]] = []
    for name, role, parent, (out, ahead, up) in _BODY:
        if not name.startswith("_"):
            rows.append((name, role, parent, (out, -ahead, up)))
            continue
        for number, (side, sign) in enumerate(_SIDES):
            above = parent + number * rows[parent][0].startswith("left")
            rows.append((side + name, side + role, above, (sign * out, -ahead, up)))
    for (wrist, (side, sign)), finger in product(zip(WRISTS, _SIDES, strict=True), _FINGERS):
        name, role, knuckle, step = finger
        joints = ("Metacarpal", "Proximal") if name == "thumb" else ("Proximal", "Intermediate")
        for number, joint in enumerate((*joints, "Distal")):
            (x, y, z), parent = (step, len(rows) - 1) if number else (knuckle, wrist)
            own = f"{side}_{name}{number + 1}", side + role + joint
            rows.append((*own, parent, (sign * x, -y, z)))
    return rows


_NAMES, _ROLES, PARENTS, _CENTIMETRES = zip(*_table(), strict=True)
OFFSETS: Array = np.array(_CENTIMETRES) / 100  # (52, 3) metres from each joint's parent
LEG = float(vec.norm(OFFSETS[[KNEES[0], ANKLES[0]]]).sum())


def make_skeleton(name: str, offsets: Array) -> Skeleton:
    """Make the skeleton whose joints are these (22 or 52, 3) `offsets` from their parents."""
    count, heads = len(offsets), offsets.copy()
    for joint in range(1, count):
        heads[joint] += heads[PARENTS[joint]]
    size = vec.norm(offsets[[KNEES[0], ANKLES[0]]]).sum() / LEG
    spans, usual = _spans(offsets, size), _spans(OFFSETS[:count], 1.0) * size
    spans = np.where((vec.norm(spans) < _SHORTEST_BONE * vec.norm(usual))[:, None], usual, spans)
    return Skeleton(
        name=name,
        names=_NAMES[:count],
        parents=PARENTS[:count],
        heads=heads,
        tails=heads + spans,
        orientations=quat.between(-vec.FORWARD, spans),
        origin=np.zeros(3),
        declared=tuple(zip(_ROLES[:count], _NAMES, strict=False)),
    )


def _spans(offsets: Array, size: float) -> Array:
    """Return each bone's vector from head to tail, which is to its child where it has one."""
    spans = offsets.copy()
    for joint in range(len(offsets) - 1, 0, -1):  # so that the first child decides
        spans[PARENTS[joint]] = offsets[joint]
    spans[PELVIS], spans[HEAD] = offsets[SPINE[0]], 0.16 * size * vec.UP
    spans[TOES], spans[WRISTS] = 0.06 * size * vec.FORWARD, 0.35 * offsets[WRISTS]
    return spans
