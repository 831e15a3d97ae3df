"""Make a VRM Animation: a humanoid's motion from its T-pose, which any VRM avatar can play."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..anim.clip import Clip
from ..anim.skeleton import forward_kinematics
from ..errors import PosewrightError, listing
from ..formats import vrm
from ..math import affine, quat, vec
from ..math.vec import UP, Array
from ..rig.body.model import SIDES, Body
from ..rig.names import FINGERS
from ..rig.reference import find_reference, rest_bearing, stands_at_rest
from ..rig.sole import find_soles
from .gltf_data import GltfData, Json
from .gltf_file import Y_UP, GltfFile
from .nodes import NodeTree, Transforms

_WORDS = {"L": "left", "R": "right"}
_LIMBS = {"arm": ("UpperArm", "LowerArm", "Hand"), "leg": ("UpperLeg", "LowerLeg", "Foot")}
_REQUIRED = (
    *("hips", "spine", "head"),
    *(side + bone for side in _WORDS.values() for bones in _LIMBS.values() for bone in bones),
)
_THUMB, _FINGER = ("Metacarpal", "Proximal", "Distal"), ("Proximal", "Intermediate", "Distal")
_OLD_PRESETS = {
    **{"a": "aa", "i": "ih", "u": "ou", "e": "ee", "o": "oh", "joy": "happy", "angry": "angry"},
    **{"sorrow": "sad", "fun": "relaxed", "neutral": "neutral", "blink": "blink"},
    **{"blink_l": "blinkLeft", "blink_r": "blinkRight"},
}
_UNSEEN = 0.01  # of a morph target's weight
_ABOUT_TURN = np.array([0.0, 0.0, 1.0, 0.0])  # VRM 0 faces the other way


@dataclass(frozen=True, eq=False)
class HumanMotion:
    """The motion of VRM's human bones, Y-up and in metres, with the T-pose facing +Z."""

    names: list[str]  # the hips first
    parents: list[int]
    t_pose: Array  # (H, 3) positions
    rotations: Array  # (F, H, 4) in the world, from the T-pose
    hips: Array  # (F, 3)

    def scaled(self, factor: float) -> "HumanMotion":
        return replace(self, t_pose=self.t_pose * factor, hips=self.hips * factor)

    @property
    def leg(self) -> float:
        joints = self.t_pose[[self.names.index(f"left{bone}") for bone in _LIMBS["leg"]]]
        return float(vec.norm(np.diff(joints, axis=0)).sum())


@dataclass(frozen=True)
class Expression:
    group: str  # "preset" or "custom"
    name: str
    binds: Mapping[tuple[int, int], float]  # the weight of each node's morph target at full


def is_vrm(document: Json) -> bool:
    return not {"VRM", "VRMC_vrm"}.isdisjoint(document.get("extensions", ()))


def from_vrm(document: Json, tree: NodeTree, motion: Transforms) -> HumanMotion:
    """Take the motion of the human bones that a VRM declares, from that of all its nodes."""
    turn = quat.IDENTITY if "VRMC_vrm" in document["extensions"] else _ABOUT_TURN
    # A VRMA turns the eyes by a point to look at, and may not key them.
    nodes = {role: node for role, node in vrm.human_nodes(document).items() if "Eye" not in role}
    names, parents = _hierarchy(nodes, {node: tree.above(node) for node in nodes.values()})
    order = [nodes[name] for name in names]
    world, rest = tree.world(motion.matrices())[:, order], tree.default_world[order]
    rotations = quat.mul(affine.rotation_of(world), quat.inverse(affine.rotation_of(rest)))
    return HumanMotion(
        names,
        parents,
        quat.rotate(turn, rest[:, :3, 3]),
        quat.with_axes(rotations, quat.to_matrix(turn)),
        quat.rotate(turn, world[:, 0, :3, 3]),
    )


def from_body(body: Body, clip: Clip) -> HumanMotion:
    """Take the motion of any humanoid, counted from its skeleton's origin and the way it faces."""
    skeleton, bones = body.skeleton, _human_bones(body)
    names, parents = _hierarchy(bones, {bone: skeleton.above(bone) for bone in bones.values()})
    order, reference = [bones[name] for name in names], find_reference(body).rotations
    t_pose = forward_kinematics(skeleton, 1, dict(enumerate(reference[:, None])))[1][0]
    soles = find_soles(body, reference)
    floor = min(t_pose[sole.leg.bones[-1], 2] - sole.depth for sole in soles)
    t_pose = t_pose[order] - t_pose[order[0]] * vec.FLAT - floor * UP
    turn, origin = quat.IDENTITY, np.zeros(3)
    if stands_at_rest(body):
        soles_at = min(skeleton.heads[sole.leg.bones[-1], 2] - sole.depth for sole in soles)
        turn, origin = rest_bearing(body), skeleton.origin * vec.FLAT + max(soles_at, 0.0) * UP
    rotations = quat.mul(turn, quat.mul(clip.rotations[:, order], quat.inverse(reference[order])))
    hips, axes = quat.rotate(turn, clip.positions[:, order[0]] - origin), Y_UP[:3, :3]
    return HumanMotion(
        names, parents, t_pose @ axes, quat.with_axes(rotations, axes.T), hips @ axes
    )


def _human_bones(body: Body) -> dict[str, int]:
    """Name a body's bones as VRM does."""
    parts, spine = body.parts, body.parts.get("spine", ())
    trunk = spine if len(spine) <= 3 else (spine[0], spine[len(spine) // 2], spine[-1])
    bones = {"hips": body.hips, **dict(zip(("spine", "chest", "upperChest"), trunk, strict=False))}
    bones |= {name: parts[name][end] for name, end in (("neck", 0), ("head", -1)) if name in parts}
    for limb in (each for each in body.limbs.values() if each.rank == 1):
        own = dict(zip(_LIMBS[limb.kind], limb.bones, strict=False))
        own |= {} if limb.toe is None else {"Toes": limb.toe}
        bones |= {_WORDS[limb.side] + name: bone for name, bone in own.items()}
    for side in SIDES:
        if clavicle := parts.get(f"clavicle.{side}"):
            bones[f"{_WORDS[side]}Shoulder"] = clavicle[-1]
        for finger in FINGERS:
            word = _WORDS[side] + ("Little" if finger == "pinky" else finger.title())
            joints = _THUMB if finger == "thumb" else _FINGER
            chain = parts.get(f"{finger}.{side}", ())[-3:]
            bones |= {word + joint: bone for joint, bone in zip(joints, chain, strict=False)}
    return bones


def _hierarchy(bones: Mapping[str, int], above: Mapping[int, Any]) -> tuple[list[str], list[int]]:
    """Order the human bones, and find each one's parent among them from its ancestors `above`."""
    if missing := [name for name in _REQUIRED if name not in bones]:
        raise PosewrightError(
            f"A VRMA needs a humanoid, and this character has no {listing(missing, 3)}. "
            "Write a .glb or an .fbx."
        )
    names = sorted(bones, key=lambda name: (name != "hips", len(above[bones[name]])))
    index = {bones[name]: number for number, name in enumerate(names)}
    parents = [next((index[b] for b in above[bones[name]] if b in index), 0) for name in names]
    return names, [-1, *parents[1:]]


def expressions_of(document: Json) -> list[Expression]:
    """List the expressions that a VRM makes of morph targets, apart from those for its gaze."""
    extensions, found = document["extensions"], []
    for group, table in extensions.get("VRMC_vrm", {}).get("expressions", {}).items():
        for name, each in table.items() if group in ("preset", "custom") else ():
            binds = {(b["node"], b["index"]): b["weight"] for b in each.get("morphTargetBinds", ())}
            found.append(Expression(group, name, binds))
    nodes = {node["mesh"]: n for n, node in enumerate(document["nodes"]) if "mesh" in node}
    for each in extensions.get("VRM", {}).get("blendShapeMaster", {}).get("blendShapeGroups", ()):
        preset, given = each.get("presetName", ""), each.get("binds", ())
        binds = {(nodes.get(b["mesh"], -1), b["index"]): b["weight"] / 100 for b in given}
        if preset in _OLD_PRESETS:
            found.append(Expression("preset", _OLD_PRESETS[preset], binds))
        elif not preset.startswith("look"):
            found.append(Expression("custom", each.get("name", ""), binds))
    gaze = ("lookUp", "lookDown", "lookLeft", "lookRight")
    return [each for each in found if each.name not in gaze and any(each.binds.values())]


def express(
    expressions: list[Expression], weights: Mapping[tuple[int, int], Array]
) -> tuple[list[tuple[Expression, Array]], list[tuple[int, int]]]:
    """Find the (F,) values of expressions that give each morph target its (F,) weights.

    Returns those that are used, and the targets whose weights they cannot give.
    """
    left, used = dict(weights), []
    for each in sorted(expressions, key=lambda each: (-len(each.binds), each.group != "preset")):
        binds = {target: full for target, full in each.binds.items() if full > 0}
        if binds and binds.keys() <= left.keys():
            value = np.min([left[target] / full for target, full in binds.items()], axis=0)
            if (value := np.clip(value, 0.0, 1.0)).max() > _UNSEEN:
                used.append((each, value))
                left |= {target: left[target] - value * full for target, full in binds.items()}
    return used, [target for target, rest in left.items() if np.abs(rest).max() > _UNSEEN]


def vrma_file(
    human: HumanMotion, faces: list[tuple[Expression, Array]]
) -> tuple[GltfFile, Transforms]:
    """Return a file with a node for each bone and expression, and the motion of those nodes."""
    count, frames, parents = len(human.names), len(human.hips), np.array(human.parents)
    offsets = human.t_pose - np.vstack([human.t_pose, np.zeros(3)])[parents]
    nodes: list[Json] = [
        {"name": name, "translation": offset.tolist()}
        for name, offset in zip(human.names, offsets, strict=True)
    ]
    for bone, parent in enumerate(human.parents[1:], 1):
        nodes[parent].setdefault("children", []).append(bone)
    bones = {name: {"node": number} for number, name in enumerate(human.names)}
    extension: Json = {"specVersion": "1.0", "humanoid": {"humanBones": bones}}
    for face, _ in faces:
        groups = extension.setdefault("expressions", {})
        groups.setdefault(face.group, {})[face.name] = {"node": len(nodes)}
        nodes.append({"name": f"expression {face.name}"})

    translation, rotation = np.zeros((frames, len(nodes), 3)), quat.identity(frames, len(nodes))
    translation[:, :count], translation[:, 0] = offsets, human.hips
    for node, (_, values) in enumerate(faces, count):
        translation[:, node, 0] = values
    above = np.concatenate([human.rotations, quat.identity(frames, 1)], axis=1)[:, parents]
    rotation[:, :count] = quat.mul(quat.inverse(above), human.rotations)
    document = {
        "asset": {"version": "2.0", "generator": "Posewright"},
        "extensionsUsed": [vrm.ANIMATION],
        "extensions": {vrm.ANIMATION: extension},
        "scene": 0,
        "scenes": [{"nodes": [0, *range(count, len(nodes))]}],
        "nodes": nodes,
    }
    motion = Transforms(translation, rotation, np.ones(translation.shape))
    return GltfFile(GltfData(document, [])), motion
