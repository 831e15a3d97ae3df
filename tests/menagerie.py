"""Seeded random animals that know their own parts, with a blocky skin. No need of Blender."""

from dataclasses import dataclass, replace

import numpy as np

from posewright.core.anim.skeleton import Skeleton, Skin
from posewright.core.math import quat, vec

MIRROR = np.array([-1.0, 1.0, 1.0])
# Joints as (out, back, up) in heights from the hip or shoulder, with the end of the last bone.
HIND = {
    3: [(0, 0, 1), (0, -0.1, 0.55), (0, 0.04, 0.1), (0, -0.14, 0.03)],
    4: [(0, 0, 1), (0, -0.16, 0.66), (0, 0.1, 0.34), (0, 0.05, 0.06), (0, -0.08, 0.03)],
    5: [
        (0, 0, 1),
        (0, -0.15, 0.7),
        (0, 0.1, 0.38),
        (0, 0.08, 0.13),
        (0, 0.03, 0.05),
        (0, -0.06, 0.03),
    ],
}
FORE = {
    3: [(0, 0, 1), (0, 0.08, 0.56), (0, 0, 0.1), (0, -0.14, 0.03)],
    4: [(0, 0, 1), (0, 0.1, 0.64), (0, 0.02, 0.22), (0, -0.02, 0.05), (0, -0.13, 0.03)],
    5: [
        (0, 0, 1),
        (0, 0.12, 0.7),
        (0, 0.06, 0.34),
        (0, 0.05, 0.13),
        (0, 0, 0.05),
        (0, -0.09, 0.03),
    ],
}
SPRAWLED = [(0, 0, 1), (1.0, 0, 0.95), (1.3, 0, 0.12), (1.5, -0.25, 0.04), (1.6, -0.5, 0.03)]
HIND_NAMES = ("thigh", "shin", "foot", "toe", "hoof")
FORE_NAMES = ("upper_arm", "forearm", "hand", "finger", "front_hoof")


@dataclass(frozen=True)
class Specimen:
    """An animal, with the bones of its chains, and in words what it has."""

    skeleton: Skeleton
    standing: Skeleton  # as it was before it was tipped
    chains: dict[str, tuple[int, ...]]
    traits: frozenset[str]


class Bones:
    """A skeleton that grows chain by chain, facing -Y."""

    def __init__(self):
        self.rows, self.bare = {}, set()

    def chain(self, names, parent, points):
        for name, head, tail in zip(names, points, points[1:], strict=False):
            self.rows[name], parent = (parent, np.array(head, float), np.array(tail, float)), name
        return list(names[: len(points) - 1])

    def line(self, word, parent, count, start, end):
        names = [f"{word}{n}" for n in range(count)]
        return self.chain(names, parent, np.linspace(start, end, count + 1))

    def both(self, names, parent, points):
        """Add a chain on the left and its image. A parent that ends in "." is on the same side."""
        for side, sign in (("L", 1.0), ("R", MIRROR)):
            above = parent + side if parent and parent.endswith(".") else parent
            self.chain([f"{name}.{side}" for name in names], above, np.array(points) * sign)
        return f"{names[len(points) - 2]}."

    def skeleton(self, girth=None):
        """With a `girth`, each bone that is not `bare` has a box of skin, cut off at the floor."""
        names = list(self.rows)
        heads, tails = (np.array([row[column] for row in self.rows.values()]) for column in (1, 2))
        parents = tuple(names.index(row[0]) if row[0] else -1 for row in self.rows.values())
        axes, skin = quat.between(-vec.FORWARD, tails - heads), None
        if girth:
            used = np.array([name not in self.bare for name in names])
            box = np.array([(x, y, z) for y in (0, 1) for x in (-1, 1) for z in (-1, 1)], float)
            sizes = np.stack([0 * used + girth, vec.norm(tails - heads), 0 * used + girth], axis=1)
            points = heads[:, None] + quat.rotate(axes[:, None], box * sizes[:, None])
            points[..., 2] = np.maximum(points[..., 2], 0.0)
            skin = Skin(points[used].reshape(-1, 3), np.flatnonzero(used).repeat(8), used)
        return Skeleton("Beast", tuple(names), parents, heads, tails, axes, np.zeros(3), skin=skin)


def tipped(skeleton, rotation, shift=0.0):
    """The skeleton with its skin, turned about the origin."""

    def moved(points):
        return quat.rotate(rotation, points) + shift

    return replace(
        skeleton,
        heads=moved(skeleton.heads),
        tails=moved(skeleton.tails),
        orientations=quat.mul(rotation, skeleton.orientations),
        skin=skeleton.skin and replace(skeleton.skin, points=moved(skeleton.skin.points)),
    )


CHANCES = {
    **dict.fromkeys(("nameless", "tipped", "root", "ears", "jaw"), 0.5),
    **dict.fromkeys(("wings", "horns", "collars", "blades", "bare", "end bones", "belly"), 0.3),
    **dict.fromkeys(("sprawling", "long neck", "trunk", "toes", "twist", "IK bones"), 0.15),
    **dict.fromkeys(("loose feet", "no tail", "rooted mid-back", "legs on one bone"), 0.15),
}


def quadruped(seed, traits=None):
    """Its hips are 1 high. Unless its `traits` are given, those are random too."""
    rng = np.random.default_rng(seed)
    drawn = {trait for trait, chance in CHANCES.items() if rng.random() < chance}
    traits = frozenset(drawn if traits is None else traits)
    bones, chains, low = Bones(), {}, "sprawling" in traits
    length = rng.uniform(2.5, 5) if low else rng.uniform(0.8, 2.2)
    width, front = rng.uniform(0.3, 0.5) if low else rng.uniform(0.1, 0.3), rng.uniform(0.8, 1.2)
    rump, withers = np.array([0, length / 2, 1.08]), np.array([0, -length / 2, 1.08 * front])
    root = None
    if "root" in traits:
        (root,) = bones.chain(["root"], None, [(0, 0, 0), (0, 0.3, 0)])
        bones.bare.add(root)
    if traits & {"rooted mid-back", "legs on one bone"}:
        middle = (rump + withers) / 2
        (body,) = bones.chain(["body"], root, [middle, middle + 0.2 * vec.UP])
        pelvis = bones.line("rump", body, 2, middle, rump)[-1]
        chest = bones.line("back", body, 2, middle, withers)[-1]
    else:
        loin = rump + 0.2 * (withers - rump)
        (body,) = (pelvis,) = bones.chain(["hips"], root, [rump, loin])
        chest = bones.line("back", body, rng.integers(1, 6), loin, withers)[-1]
    chains["hips"] = [body]
    _add_ends(bones, chains, rng, traits, (pelvis, rump), (chest, withers))
    for rank, parent, place, height in (("", pelvis, rump, 1.0), ("2", chest, withers, front)):
        parent = body if "legs on one bone" in traits else parent
        _add_legs(bones, chains, rng, traits, rank, (parent, root), place, (width, height))
    if "wings" in traits:
        count, lift = rng.integers(3, 6), rng.uniform(-0.1, 0.8)
        span = np.linspace(0, rng.uniform(1.5, 4) * (1 + low), count + 1)
        points = withers + np.array([0.6 * width, 0.2, 0.1]) + np.outer(span, (1, 0.1, lift))
        points[1:] += rng.normal(0, 0.08, (count, 3))
        names = [f"wing{n}" for n in range(count)]
        bones.both(names, chest, points)
        bones.both(["feather"], "wing1.", [points[1], points[1] + (0, 0.5, 0)])
        chains |= {f"wing.{side}": [f"{name}.{side}" for name in names] for side in "LR"}
    if "belly" in traits:
        middle = (rump + withers) / 2
        bones.line("belly", "back0", 2, middle, middle - 0.4 * vec.UP)

    standing = bones.skeleton(None if "bare" in traits else 0.04)
    found = {name: tuple(map(standing.index, chain)) for name, chain in chains.items()}
    if "nameless" in traits:
        standing = replace(standing, names=tuple(f"b{n}" for n in rng.permutation(len(standing))))
    turn, shift = quat.yaw(rng.uniform(-np.pi, np.pi)), 0.0
    if "tipped" in traits:
        square = quat.from_axis_angle(np.eye(3)[rng.integers(2)], rng.integers(1, 4) * np.pi / 2)
        turn = square if rng.random() < 0.5 else quat.normalize(rng.normal(size=4))
        shift = rng.normal(size=3) * rng.integers(2)
    return Specimen(tipped(standing, turn, shift), standing, found, traits)


def _add_ends(bones, chains, rng, traits, hind, fore):
    (pelvis, rump), (chest, withers) = hind, fore
    long = "long neck" in traits
    reach, rise = (
        (rng.uniform(1.2, 2), rng.uniform(0.6, 1.4)) if long else rng.uniform((0.3, 0), 0.8)
    )
    poll = withers + reach * np.array([0, -np.cos(rise), np.sin(rise)])
    neck = bones.line("neck", chest, rng.integers(1, 4) + 3 * long, withers, poll)
    nose = poll + np.array([0, -0.35, -0.1])
    chains["head"] = bones.chain(["head"], neck[-1], [poll, nose])
    if "ears" in traits:
        bones.both(
            ["ear0", "ear1"], "head", poll + np.linspace((0.08, 0, 0.05), (0.25, 0, 0.25), 3)
        )
    if "horns" in traits:
        tip = np.array([0.3, 0.3, 0.6]) * rng.uniform(0.5, 1.6)
        bones.both(["horn0", "horn1", "horn2"], "head", poll + np.linspace((0.05, 0, 0.1), tip, 4))
    if traits & {"jaw", "trunk"}:
        bones.chain(
            ["jaw"], "head", [poll + np.array([0, -0.08, -0.1]), nose + np.array([0, 0.03, -0.08])]
        )
    if "trunk" in traits:
        bones.line("trunk", "head", 5, nose, (nose + np.array([0, -0.2, 0])) * (1, 1, 0.08))
    if "no tail" not in traits:
        tip = rump + np.array([0, rng.uniform(0.3, 2.5), rng.uniform(-1.03, 0.6)])
        chains["tail"] = bones.line(
            "tail", pelvis, rng.integers(1, 8), rump + np.array([0, 0.1, 0]), tip
        )


def _add_legs(bones, chains, rng, traits, rank, parents, place, size):
    (parent, root), (width, height), count = parents, size, int(rng.integers(3, 6))
    shape = np.array(SPRAWLED if "sprawling" in traits else (FORE if rank else HIND)[count], float)
    shape[1:3] += rng.normal(0, 0.02, (2, 3))
    points = shape * height + (width, place[1], 0)
    names = list((FORE_NAMES if rank else HIND_NAMES)[: len(points) - 1])
    chains |= {f"leg{rank}.{side}": [f"{name}.{side}" for name in names[:3]] for side in "LR"}
    if "collars" in traits:
        keel = points[0] * (0.2, 1, rng.uniform(0.65, 1))
        parent = bones.both([f"strut{rank}", f"collar{rank}"], parent, [place, keel, points[0]])
    elif "blades" in traits and rank:
        top = points[0] * (0.7, 1, 1) + height * np.array([0, 0.12, rng.uniform(0.1, 0.22)])
        parent = bones.both(["shoulder"], parent, [top, points[0]])
    if "twist" in traits:
        halves = [points[0], (points[0] + points[1]) / 2, points[1]]
        parent = bones.both([names[0], f"{names[0]}_twist"], parent, halves)
    else:
        parent = bones.both(names[:1], parent, points[:2])
    parent = bones.both(names[1:2], parent, points[1:3])
    if "loose feet" in traits:
        last = bones.both(names[2:-1], parent, points[2:-1]) if len(names) > 3 else parent
        last = bones.both(names[-1:], root, points[-2:])
    else:
        last = bones.both(names[2:], parent, points[2:])
    if "toes" in traits:
        for n, out in enumerate((-0.05, 0.05)):
            bones.both([f"claw{rank}{n}"], last, points[-1] + [(out, 0, 0), (out, -0.05, 0)])
    elif "end bones" in traits:
        bones.both([f"paw{rank}_end"], last, [points[-1], points[-1] + 0.05 * vec.FORWARD])
        bones.bare |= {f"paw{rank}_end.L", f"paw{rank}_end.R"}
    if "IK bones" in traits:
        for word, point in ((f"ik{rank}", points[2]), (f"pole{rank}", points[1] + vec.FORWARD)):
            bones.both([word], root, [point, point + np.array([0, 0.1, 0])])
            bones.bare |= {f"{word}.L", f"{word}.R"}


def biped(seed):
    """A dinosaur, a bird or a long-armed ape, standing on two legs 1 long."""
    rng, bones = np.random.default_rng(seed), Bones()
    kind = ("dinosaur", "bird", "ape")[seed % 3]
    stoop = rng.uniform(0, 0.5) if kind == "ape" else rng.uniform(0.7, 1.57)
    along, hips = np.array([0, -np.sin(stoop), np.cos(stoop)]), np.array([0, 0, 1.05])
    withers = hips + rng.uniform(0.6, 1.1) * along
    chest = bones.line("spine", None, 4, hips, withers)[-1]
    poll = withers + 0.25 * (along + vec.UP)
    bones.chain(["neck", "head"], chest, [withers, poll, poll + np.array([0, -0.25, 0])])
    bones.both(HIND_NAMES, "spine0", np.array(HIND[int(rng.integers(3, 6))]) + 0.15 * vec.LEFT)
    if kind != "ape":
        bones.line(
            "tail",
            "spine0",
            4,
            hips + np.array([0, 0.1, 0]),
            hips + np.array([0, rng.uniform(0.6, 2), -0.2]),
        )
    reach = {
        "dinosaur": rng.uniform(0.25, 0.7) * vec.unit(rng.uniform((0, -1, -1), (0.6, 0, -0.3))),
        "bird": rng.uniform(1.5, 3) * np.array([1, 0.1, rng.uniform(-0.3, 0.5)]),
        "ape": np.array([0.15, -0.05, -rng.uniform(0.7, 0.98) * withers[2]]),
    }[kind]
    arm = withers + np.array([0.22, 0, 0]) + np.outer([0, 0.45, 0.85, 1], reach)
    arm[1, 1] += 0.03
    bones.both(FORE_NAMES, chest, arm)
    skeleton = bones.skeleton(0.04 if rng.random() < 0.7 else None)
    if rng.random() < 0.5:
        skeleton = replace(skeleton, names=tuple(f"b{n}" for n in range(len(skeleton))))
    return tipped(skeleton, quat.yaw(rng.uniform(-np.pi, np.pi)))
