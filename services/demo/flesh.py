"""A skinned mesh for a figure, swept from rings."""

from dataclasses import dataclass, field

import numpy as np

from ...core.math import vec
from ...core.math.vec import FORWARD, LEFT, UP, Array
from ...core.rig.names import FINGERS
from .figure import Figure

CLOTH, SKIN, DARK = range(3)
_AROUND = np.linspace(0, 2 * np.pi, 12, endpoint=False)

# A centre, its half width and half depth, and the bones that share it equally.
Ring = tuple[Array, float, float, str]


@dataclass
class Flesh:
    vertices: list[Array] = field(default_factory=list)
    faces: list[tuple[int, ...]] = field(default_factory=list)
    materials: list[int] = field(default_factory=list)  # by face
    bones: list[list[int]] = field(default_factory=list)  # by vertex


def make_flesh(figure: Figure) -> Flesh:
    flesh = Flesh()
    for rings, across, material in (*_trunk(figure), *_side(figure, "L"), *_side(figure, "R")):
        _sweep(flesh, figure, rings, across, material)
    return flesh


def _sweep(flesh: Flesh, figure: Figure, rings: list[Ring], across: Array, material: int) -> None:
    """Add a closed tube through the rings, whose widths lie along `across`."""
    axis = vec.unit(rings[-1][0] - rings[0][0])
    across = vec.unit(vec.reject(across, axis))
    deep, count, first = vec.cross(axis, across), len(_AROUND), len(flesh.vertices)
    for centre, width, depth, keys in rings:
        outline = np.outer(np.cos(_AROUND), width * across) + np.outer(
            np.sin(_AROUND), depth * deep
        )
        points = centre + outline
        points[:, 2] = np.maximum(points[:, 2], 0.0)  # which flattens the soles
        flesh.vertices.extend(points)
        flesh.bones.extend([[figure.bones[key] for key in keys.split()]] * count)
    last = len(flesh.vertices) - count
    faces = [tuple(range(first + count - 1, first - 1, -1)), tuple(range(last, last + count))]
    for ring in range(first, last, count):
        for i in range(count):
            a, b = ring + i, ring + (i + 1) % count
            faces.append((a, b, b + count, a + count))
    flesh.faces.extend(faces)
    flesh.materials.extend([material] * len(faces))


def _ball(centre: Array, radius: float, key: str) -> list[Ring]:
    angles = np.linspace(0.2, np.pi - 0.2, 8)
    sizes = radius * np.sin(angles)
    return [
        (centre - radius * np.cos(a) * UP, r, r, key) for a, r in zip(angles, sizes, strict=True)
    ]


def _trunk(figure: Figure) -> list[tuple[list[Ring], Array, int]]:
    build, at = figure.build, figure.at
    keys = ["hips", *(f"spine{number + 1}" for number in range(build.spine))]
    hips, shoulders = build.hip_width / 2 + 0.07 * build.girth, build.shoulder_width / 2
    depth, chest, neck = 0.1 * build.girth, keys[-1], 0.045 * build.girth**0.5
    rings: list[Ring] = [
        (at("hips") - 0.22 * build.torso * UP, 0.5 * hips, 0.5 * depth, "hips"),
        (at("hips") - 0.04 * build.torso * UP, hips, depth, "hips"),
    ]
    for number in range(1, len(keys)):
        width = float(np.interp(number / len(keys), (0.3, 0.9), (0.85 * hips, 0.92 * shoulders)))
        rings.append((at(keys[number]), width, depth, f"{keys[number - 1]} {keys[number]}"))
    rings += [
        (at("neck") - 0.08 * build.torso * UP, shoulders, 0.95 * depth, chest),
        (at("neck") + 0.03 * build.torso * UP, 0.5 * shoulders, 0.55 * depth, chest),
    ]
    throat: list[Ring] = [
        (at("neck"), neck, neck, "neck"),
        (at("head") + neck * UP, neck, neck, "head"),
    ]
    skull, size = at("head") + 0.85 * build.head * UP, build.head
    parts = [(rings, CLOTH), (throat, SKIN), (_ball(skull, size, "head"), SKIN)]
    parts.append((_ball(skull + size * (FORWARD - 0.12 * UP), 0.17 * size, "head"), SKIN))
    for out in (LEFT, -LEFT):
        eye = skull + size * (0.85 * FORWARD + 0.38 * out + 0.2 * UP)
        parts.append((_ball(eye, 0.12 * size, "head"), DARK))
    return [(each, LEFT, material) for each, material in parts]


def _limb(figure: Figure, keys: list[str], radius: float, last: str) -> list[Ring]:
    upper, lower = keys[:2]
    a, b, c = map(figure.at, keys)
    profile = (
        (a - 0.12 * (b - a), 0.55, upper),
        (a + 0.05 * (b - a), 1.0, upper),
        (a + 0.35 * (b - a), 0.91, upper),
        (a + 0.58 * (b - a), 0.845, upper),
        (a + 0.8 * (b - a), 0.78, upper),
        (b, 0.72, f"{upper} {lower}"),
        (b + 0.25 * (c - b), 0.74, lower),
        (c, 0.5, last),
    )
    return [(centre, radius * size, radius * size, bones) for centre, size, bones in profile]


def _side(figure: Figure, side: str) -> list[tuple[list[Ring], Array, int]]:
    build, at, tip = figure.build, figure.at, figure.tip
    leg = [f"{word}.{side}" for word in ("thigh", "shin", "foot")]
    arm = [f"{word}.{side}" for word in ("upper_arm", "forearm", "hand")]
    foot, toe, hand, size = leg[2], f"toe.{side}", arm[2], build.foot
    shoe: list[Ring] = [
        (at(foot) * vec.FLAT + size * (ahead * FORWARD + high * UP), size * wide, size * tall, keys)
        for ahead, high, wide, tall, keys in (
            (-0.23, 0.08, 0.1, 0.11, foot),
            (-0.12, 0.14, 0.16, 0.22, foot),
            (0.12, 0.14, 0.17, 0.24, foot),
            (0.42, 0.08, 0.19, 0.14, foot),
            (0.56, 0.07, 0.19, 0.12, toe),
            (0.7, 0.06, 0.16, 0.1, toe),
            (0.77, 0.08, 0.08, 0.08, toe),
        )
    ]
    palm: list[Ring] = [
        (at(hand) + share * (tip(hand) - at(hand)), wide * build.hand, 0.08 * build.hand, hand)
        for share, wide in ((-0.1, 0.14), (0.4, 0.23), (1.08, 0.23))
    ]
    inner, outer, girth = at(f"clavicle.{side}"), at(arm[0]), 0.047 * build.girth
    shoulder: list[Ring] = [  # which joins the arm to the chest in a shrug
        (inner + share * (outer - inner), girth, girth, f"clavicle.{side}") for share in (0, 1)
    ]
    wrist = f"forearm_twist.{side}" if build.twist else arm[1]
    parts = [
        (_limb(figure, leg, 0.08 * build.girth, leg[1]), LEFT, CLOTH),
        (_limb(figure, arm, 0.052 * build.girth, wrist), FORWARD, CLOTH),
        (shoulder, FORWARD, CLOTH),
        (shoe, LEFT, DARK),
        (palm, FORWARD, SKIN),
    ]
    for finger in FINGERS:
        a, b, c = (f"{finger}{number}.{side}" for number in (1, 2, 3))
        joints = ((at(a), a), (at(b), f"{a} {b}"), (at(c), f"{b} {c}"), (tip(c), c))
        radius = build.hand * (0.065 if finger == "thumb" else 0.05)
        parts.append(([(centre, radius, radius, keys) for centre, keys in joints], FORWARD, SKIN))
    return parts


def flexed_arm(figure: Figure, points: Array, side: str) -> Array:
    """Return the vertices, (n, 3), with a biceps and with the width that a bent elbow loses."""
    shoulder, elbow = figure.at(f"upper_arm.{side}"), figure.at(f"forearm.{side}")
    axis = elbow - shoulder
    along = (points - shoulder) @ axis / (axis @ axis)
    out = points - shoulder - along[:, None] * axis
    on_arm = vec.norm(out) < 0.055 * figure.build.girth
    biceps = np.exp(-(((along - 0.6) / 0.25) ** 2)) * np.maximum(out @ FORWARD, 0.0)
    joint = (np.abs(along - 1) < 0.05) * (out @ FORWARD)
    return points + (on_arm * (0.9 * biceps + 0.7 * joint))[:, None] * FORWARD
