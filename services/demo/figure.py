"""Humanoid skeletons of any build and naming."""

import math
from dataclasses import dataclass

import numpy as np

from ...core.anim.skeleton import Skeleton
from ...core.math import quat, vec
from ...core.math.vec import FORWARD, LEFT, UP, Array

# Bones go by Rigify's words here. A convention is a name pattern and the words that it changes.
_CONVENTIONS: dict[str, tuple[str, dict[str, str]]] = {
    "blender": ("{word}{.side}", {}),
    "capture": (
        "{Side}{word}",
        {
            "hips": "Hips",
            "spine": "Spine",
            "neck": "Neck",
            "head": "Head",
            "clavicle": "Shoulder",
            "upper_arm": "Arm",
            "forearm": "ForeArm",
            "hand": "Hand",
            "thigh": "UpLeg",
            "shin": "Leg",
            "foot": "Foot",
            "toe": "ToeBase",
        },
    ),
    "game": (
        "{word}{_side}",
        {
            "hips": "pelvis",
            "upper_arm": "upperarm",
            "forearm": "lowerarm",
            "shin": "calf",
            "toe": "ball",
        },
    ),
    "numbered": ("joint{number}", {}),
}


@dataclass(frozen=True)
class Build:
    """The proportions and bone names of a figure. Lengths are metres."""

    name: str
    convention: str = "blender"
    leg: float = 0.86
    torso: float = 0.52
    arm: float = 0.56
    hip_width: float = 0.18
    shoulder_width: float = 0.36
    head: float = 0.11  # radius
    foot: float = 0.26
    hand: float = 0.18
    girth: float = 1.0
    arm_drop: float = 0.0  # degrees below level: 0 is a T-pose
    spine: int = 3
    root: bool = False
    twist: bool = False
    colour: tuple[float, float, float] = (0.45, 0.47, 0.5)

    @property
    def ankle(self) -> float:
        return 0.32 * self.foot


@dataclass(frozen=True, eq=False)
class Figure:
    """A skeleton of some build, whose bones can be found whatever they are named."""

    build: Build
    skeleton: Skeleton
    bones: dict[str, int]  # by Rigify's word, such as "forearm.L" or "spine2"

    def at(self, key: str) -> Array:
        return self.skeleton.heads[self.bones[key]]

    def tip(self, key: str) -> Array:
        return self.skeleton.tails[self.bones[key]]


class _Bones:
    def __init__(self) -> None:
        self.rows: dict[str, tuple[str | None, Array, Array]] = {}

    def run(self, parent: str | None, keys: list[str], points: list[Array]) -> str:
        """Add a line of bones through one more point than there are bones."""
        for key, head, tail in zip(keys, points, points[1:], strict=False):
            self.rows[key] = parent, head, tail
            parent = key
        return keys[-1]


def make_figure(build: Build) -> Figure:
    """Make the skeleton of a build, standing at the origin and facing -Y."""
    bones, hips = _Bones(), (build.ankle + build.leg) * UP
    root = bones.run(None, ["root"], [0 * UP, -0.3 * FORWARD]) if build.root else None
    heights = np.linspace(0.18, 1.06, build.spine + 1) * build.torso
    bones.run(root, ["hips"], [hips + 0.04 * build.torso * UP, hips + heights[0] * UP])
    spine = [f"spine{number + 1}" for number in range(build.spine)]
    chest = bones.run("hips", spine, [hips + height * UP for height in heights])
    neck = hips + heights[-1] * UP
    skull = neck + 0.14 * build.torso * UP
    bones.run(chest, ["neck", "head"], [neck, skull, skull + 1.9 * build.head * UP])
    for side, out in (("L", LEFT), ("R", -LEFT)):
        _add_leg(bones, build, side, hips + out * build.hip_width / 2)
        _add_arm(bones, build, side, out, chest, hips + build.torso * UP)

    keys = list(bones.rows)
    heads, tails = (np.array([row[column] for row in bones.rows.values()]) for column in (1, 2))
    skeleton = Skeleton(
        name=build.name,
        names=tuple(_name(build, key, number) for number, key in enumerate(keys)),
        parents=tuple(keys.index(row[0]) if row[0] else -1 for row in bones.rows.values()),
        heads=heads,
        tails=tails,
        orientations=quat.between(-FORWARD, tails - heads),
        origin=np.zeros(3),
    )
    return Figure(build, skeleton, {key: number for number, key in enumerate(keys)})


def _add_leg(bones: _Bones, build: Build, side: str, hip: Array) -> None:
    ankle = hip - build.leg * UP
    knee = 0.49 * hip + 0.51 * ankle + 0.015 * build.leg * FORWARD
    ball = ankle * vec.FLAT + build.foot * (0.52 * FORWARD + 0.08 * UP)
    keys = [f"{word}.{side}" for word in ("thigh", "shin", "foot", "toe")]
    bones.run("hips", keys, [hip, knee, ankle, ball, ball + 0.25 * build.foot * FORWARD])


def _add_arm(bones: _Bones, build: Build, side: str, out: Array, chest: str, top: Array) -> None:
    drop = math.radians(build.arm_drop)
    along, palm = (
        out * math.cos(drop) - UP * math.sin(drop),
        -out * math.sin(drop) - UP * math.cos(drop),
    )
    shoulder = top + out * build.shoulder_width / 2
    elbow = shoulder + build.arm * (0.52 * along - 0.01 * FORWARD)
    wrist = shoulder + build.arm * along
    keys = [f"{word}.{side}" for word in ("clavicle", "upper_arm", "forearm", "hand")]
    points = [
        top + 0.2 * (shoulder - top),
        shoulder,
        elbow,
        wrist,
        wrist + 0.5 * build.hand * along,
    ]
    hand = bones.run(chest, keys, points)
    if build.twist:
        bones.run(keys[2], [f"forearm_twist.{side}"], [0.4 * elbow + 0.6 * wrist, wrist])
    for finger, ahead in (("index", 0.165), ("middle", 0.055), ("ring", -0.055), ("pinky", -0.165)):
        base = wrist + build.hand * (0.52 * along + ahead * FORWARD)
        joints = [base + build.hand * share * along for share in (0, 0.21, 0.35, 0.47)]
        bones.run(hand, [f"{finger}{number}.{side}" for number in (1, 2, 3)], joints)
    base, aim = (
        wrist + build.hand * (0.12 * along + 0.14 * FORWARD),
        vec.unit(along + FORWARD + palm / 2),
    )
    joints = [base + build.hand * share * aim for share in (0, 0.2, 0.36, 0.5)]
    bones.run(hand, [f"thumb{number}.{side}" for number in (1, 2, 3)], joints)


def _name(build: Build, key: str, number: int) -> str:
    pattern, words = _CONVENTIONS[build.convention]
    word, _, side = key.partition(".")
    stem = word.rstrip("0123456789")
    spelled = words.get(stem, stem.title() if build.convention == "capture" else stem)
    fields = {
        "word": spelled + word[len(stem) :],
        "number": f"{number:02}",
        ".side": side and f".{side}",
        "_side": side and f"_{side.lower()}",
        "Side": {"L": "Left", "R": "Right", "": ""}[side],
    }
    for field, value in fields.items():
        pattern = pattern.replace(f"{{{field}}}", value)
    return pattern


ACTOR = Build("Actor", "capture")
CAST = (
    Build(
        "Lanky",
        "game",
        leg=1.12,
        torso=0.55,
        arm=0.72,
        hip_width=0.15,
        shoulder_width=0.32,
        head=0.1,
        foot=0.3,
        girth=0.72,
        arm_drop=45,
        spine=5,
        root=True,
        twist=True,
        colour=(0.08, 0.36, 0.62),
    ),
    Build(
        "Brute",
        leg=0.66,
        torso=0.68,
        arm=0.74,
        hip_width=0.3,
        shoulder_width=0.74,
        foot=0.32,
        hand=0.28,
        girth=1.75,
        arm_drop=20,
        spine=4,
        root=True,
        colour=(0.7, 0.2, 0.07),
    ),
    Build(
        "Sprout",
        "numbered",
        leg=0.36,
        torso=0.3,
        arm=0.28,
        hip_width=0.14,
        shoulder_width=0.27,
        head=0.2,
        foot=0.18,
        hand=0.12,
        girth=0.85,
        arm_drop=60,
        spine=2,
        colour=(0.2, 0.5, 0.12),
    ),
)
# Its arms hang inside its belly, and its head is thicker than its back.
STOUT = Build(
    "Stout",
    leg=0.42,
    torso=0.4,
    arm=0.44,
    hip_width=0.34,
    shoulder_width=0.36,
    head=0.24,
    foot=0.2,
    hand=0.16,
    girth=1.5,
    colour=(0.45, 0.16, 0.55),
)
