"""Seeded random humanoids with parts removed, helper bones added and rests tipped."""

from dataclasses import dataclass, replace

import numpy as np

from posewright.core.anim.skeleton import Skeleton
from posewright.core.math import vec
from posewright.services.demo.figure import Build, make_figure
from support import edited, moved, random_rotations

FINGERS = ("thumb", "index", "middle", "ring", "pinky")
LIMBS = {"arm": ("upper_arm", "forearm", "hand"), "leg": ("thigh", "shin", "foot")}
CUTS = {
    "whole": [],
    "no legs": ["thigh.L", "thigh.R"],
    "no arms": ["clavicle.L", "clavicle.R"],
    "one arm": ["clavicle.?"],
    "one leg": ["thigh.?"],
    "cut at an elbow": ["forearm.?"],
    "cut at a knee": ["shin.?"],
    "one hand": ["hand.?"],
    "no head": ["neck"],
    "one arm and no legs": ["clavicle.?", "thigh.L", "thigh.R"],
    "one bone a limb": ["forearm.L", "forearm.R", "shin.L", "shin.R"],
}


@dataclass(frozen=True)
class Case:
    skeleton: Skeleton
    roles: dict[str, int]  # the right bone for each joint of a limb, and for the head
    named: bool
    story: str


def random_case(seed):
    rng = np.random.default_rng(seed)
    figure = make_figure(_random_build(rng))
    skeleton = replace(figure.skeleton, names=tuple(figure.bones))
    cut, side = rng.choice(list(CUTS)), rng.choice(["L", "R"])
    removed = [name.replace("?", side) for name in CUTS[cut]]
    story = [cut]
    if rng.random() < 0.5:
        skeleton = edited(skeleton, remove=[f"{f}1.{s}" for f in FINGERS for s in "LR"])
    for name, helpers in HELPERS.items():
        if rng.random() < 0.25:
            add, parents = helpers(figure)
            skeleton = edited(skeleton, add=add, parents=parents)
            story.append(name)
    skeleton = edited(skeleton, remove=removed)

    wanted = ["head", *(f"{role}.{s}" for roles in LIMBS.values() for role in roles for s in "LR")]
    roles = {role: skeleton.index(role) for role in wanted if role in skeleton.names}
    spelled = dict(zip(figure.bones, figure.skeleton.names, strict=True))
    named = figure.build.convention != "numbered"
    names = [spelled.get(key, key) if named else f"n{n}" for n, key in enumerate(skeleton.names)]
    skeleton = replace(skeleton, names=tuple(names))
    if rng.random() < 0.4:
        skeleton = moved(skeleton, random_rotations(rng), rng.choice([0.01, 1.0, 100.0]))
        story.append("tipped")
    return Case(skeleton, roles, named, ", ".join(story))


def _random_build(rng):
    leg, torso = rng.uniform(0.45, 1.1), rng.uniform(0.35, 0.65)
    return Build(
        "Random",
        rng.choice(["blender", "capture", "game", "numbered", "numbered"]),
        leg=leg,
        torso=torso,
        arm=rng.uniform(0.35, 0.5) * (leg + torso),
        hip_width=rng.uniform(0.14, 0.28),
        shoulder_width=rng.uniform(0.3, 0.55),
        head=rng.uniform(0.09, 0.18),
        arm_drop=rng.uniform(0, 70),
        spine=int(rng.integers(2, 6)),
        root=bool(rng.integers(2)),
        twist=bool(rng.integers(2)),
    )


def _strands(word, parent, start, step, count):
    return [
        (
            f"{word}{n}.{side}",
            f"{word}{n - 1}.{side}" if n else parent,
            (start + n * step) * [sign, 1, 1],
        )
        for side, sign in (("L", 1), ("R", -1))
        for n in range(count)
    ]


def _skirt(figure):
    start = figure.at("thigh.L") + 0.1 * vec.FORWARD
    return _strands("skirt", "hips", start, -0.12 * figure.build.leg * vec.UP, 3), {}


def _pigtails(figure):
    start = figure.at("head") + figure.build.head * np.array([1.0, 0.4, 1.2])
    return _strands("hair", "head", start, -0.08 * vec.UP, 4), {}


def _tail(figure):
    step = np.array([0.0, 0.12, -0.03])
    return [
        (f"tail{n}", f"tail{n - 1}" if n else "hips", figure.at("hips") + (n + 1) * step)
        for n in range(4)
    ], {}


def _pelvis(figure):
    rows = [("lower_body", "hips", figure.at("hips") + 0.02 * vec.UP)]
    return rows, {"thigh.L": "lower_body", "thigh.R": "lower_body"}


def _ankles(figure):
    rows, parents = [], {}
    for side in "LR":
        below = figure.at(f"foot.{side}") - 0.4 * figure.build.ankle * vec.UP
        rows.append((f"foot2.{side}", f"foot.{side}", below))
        parents[f"toe.{side}"] = f"foot2.{side}"
    return rows, parents


def _thigh_twists(figure):
    middles = {s: (figure.at(f"thigh.{s}") + figure.at(f"shin.{s}")) / 2 for s in "LR"}
    return [(f"thigh_twist.{s}", f"thigh.{s}", middle) for s, middle in middles.items()], {}


def _sword(figure):
    return [("weapon", "hand.R", figure.at("hand.R") + 0.05 * vec.FORWARD)], {}


HELPERS = {
    "skirt": _skirt,
    "pigtails": _pigtails,
    "tail": _tail,
    "pelvis": _pelvis,
    "two ankles": _ankles,
    "twists": _thigh_twists,
    "sword": _sword,
}
