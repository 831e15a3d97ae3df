"""A skeleton as Maya has it, its solvers as Epic's tool saves them, and what those should do.

Nothing here uses Posewright's maths. Matrices are Maya's: row vectors, in centimetres.
"""

import json
from dataclasses import dataclass, field
from importlib import import_module

import numpy as np
import pytest

Rotation = pytest.importorskip(
    "scipy.spatial.transform", reason="it needs SciPy, which Blender does not ship"
).Rotation


def turn(degrees):
    return Rotation.from_euler("xyz", degrees, degrees=True).as_matrix().T


def compose(translate=(0, 0, 0), rotate=(0, 0, 0), scale=(1, 1, 1), orient=(0, 0, 0)):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[3, :3] = np.diag(scale) @ turn(rotate) @ turn(orient), translate
    return matrix


@dataclass
class Joint:
    parent: str
    translate: tuple
    orient: tuple = (0, 0, 0)
    rotate: tuple = (0, 0, 0)
    grouped: bool = False  # in Maya a group holds its rest, and the exported skeleton lacks that

    def channels(self, change=None):
        move, rotate, scale = change or ((0, 0, 0), (0, 0, 0), (1, 1, 1))
        if self.grouped:
            return move, rotate, scale
        return np.add(self.translate, move), np.add(self.rotate, rotate), scale

    def local(self, change=None):
        if self.grouped:
            group = compose(self.translate, self.rotate, orient=self.orient)
            return compose(*self.channels(change)) @ group
        return compose(*self.channels(change), self.orient)


def body(grouped=False, seed=0):
    """A trunk and two arms. X runs down the left limb and up the right, as after Mirror Joint."""
    random = np.random.default_rng(seed)
    joints = {
        "root": Joint("", (0, 0, 0)),
        "pelvis": Joint("root", (0, 95, 2), (90, -4, 90)),
        "spine": Joint("pelvis", (31, 0, 0), (0, 0, 8)),
        "neck": Joint("spine", (24, 0, 0), (0, 0, -14)),
        "head": Joint("neck", (11, 0, 0)),
    }
    for side, sign in (("l", 1), ("r", -1)):

        def add(name, parent, translate, orient=None, side=side, sign=sign, **more):
            orient = random.uniform(-70, 70, 3) if orient is None else orient
            parent = parent if parent == "spine" else f"{parent}_{side}"
            joints[f"{name}_{side}"] = Joint(parent, sign * np.array(translate), orient, **more)

        add("clavicle", "spine", (sign * 16, sign * 2, -3), (10 + 90 * (1 - sign), 80, 5))
        add("upperarm", "clavicle", (15, 0, 0), (-4, 38, 3), rotate=(5, 0, -6))
        add("lowerarm", "upperarm", (27, 0, 0), (0, 0, -33))
        add("hand", "lowerarm", (25, 0, 0), (-68, 2, -3))
        add("finger", "hand", (9, 0, 0))
        add("deltoid", "upperarm", (5, 1, 4), grouped=grouped)
        add("elbow", "lowerarm", (1, 3.5, 0.5), rotate=(20, -10, 30), grouped=grouped)
        add("bicep", "upperarm", (14, -3, 1), grouped=grouped)
        add("bicep_tip", "bicep", (0.5, 0.2, 4), grouped=grouped)
        add("wrist", "hand", (0.5, 1, 2.5), grouped=grouped)
    return joints


def worlds(joints, changes=None):
    found = {"": np.eye(4)}
    for name, joint in joints.items():
        found[name] = joint.local((changes or {}).get(name)) @ found[joint.parent]
    return found


@dataclass
class Solver:
    """`poses` has, by name, each joint's change of translate, rotate and scale."""

    sources: list
    driven: list
    poses: dict
    keys: dict = field(default_factory=dict)
    pose_keys: dict = field(default_factory=dict)


def solver(sources, driven, turns, seed=0, scaled=True, **keys):
    """Make a pose for each row of `turns`, which has Euler angles for each source."""
    random, poses = np.random.default_rng(seed), {"default": {}}
    for number, row in enumerate(np.reshape(turns, (-1, len(sources), 3))):
        pose = {name: ((0, 0, 0), each, (1, 1, 1)) for name, each in zip(sources, row, strict=True)}
        for name in driven:
            # Blender passes a scale on to children, which Maya does not.
            scale = random.uniform(0.8, 1.3, 3) if scaled and "bicep" not in name else (1, 1, 1)
            pose[name] = random.uniform(-3, 3, 3), random.uniform(-30, 30, 3), scale
        poses[f"{sources[0]}_{number}"] = pose
    return Solver(sources, driven, poses, keys)


def arm_solvers(**keys):
    swings = [(0, 0, 70), (0, 0, -45), (20, 60, 0), (0, -50, 10)]
    rows = (
        ("upperarm", ["deltoid", "bicep", "bicep_tip"], swings, {}),
        ("lowerarm", ["elbow"], [(0, 0, -50), (0, 0, -110)], {"distanceMethod": "Quaternion"}),
        ("hand", ["wrist"], [(70, 0, 0), (-60, 10, 0)], {"distanceMethod": "TwistAngle"}),
    )
    return {
        f"{source}_{side}_UERBFSolver": solver(
            [f"{source}_{side}"], [f"{each}_{side}" for each in driven], turns, seed, **own | keys
        )
        for side in "lr"
        for seed, (source, driven, turns, own) in enumerate(rows)
    }


USUAL = {
    "mode": "Interpolative",
    "radius": 60.0,
    "automaticRadius": False,
    "weightThreshold": 0.001,
    "distanceMethod": "SwingAngle",
    "normalizeMethod": "AlwaysNormalize",
    "functionType": "Gaussian",
    "twistAxis": "X-Axis",
    "inputMode": "Rotation",
}


def document(joints, solvers, version="1.2.0", delta=True, named=str):
    """Save solvers. As in Epic's exporter, the sources' names are sorted and their matrices not."""
    rows = {}
    for name, each in solvers.items():
        poses = {}
        for pose, changes in each.poses.items():
            sources, driven = [], {}
            for joint in each.sources:
                matrix = joints[joint].local(changes.get(joint))
                if delta and poses:
                    matrix = matrix @ np.linalg.inv(joints[joint].local())
                sources.append(matrix.ravel().tolist())
            for joint in each.driven:
                matrix = compose(*joints[joint].channels(changes.get(joint)))
                if delta and poses and version == "1.2.0":
                    matrix = matrix @ np.linalg.inv(compose(*joints[joint].channels()))
                driven[named(joint)] = matrix.ravel().tolist()
            poses[pose] = {
                **{"drivers": sources, "controllers": [], "driven": driven, "scale_factor": 1.0},
                **{"function_type": "DefaultFunctionType", "distance_method": "DefaultMethod"},
                **{"target_enable": True, "blendshape_data": [], **each.pose_keys.get(pose, {})},
            }
        rows[name] = {
            "solver_name": name,
            "drivers": sorted(map(named, each.sources)),
            "driven_transforms": sorted(map(named, each.driven)),
            **{"controllers": [], "poses": poses, "driven_attrs": [[] for _ in poses]},
            **USUAL | each.keys,
        }
    about = {"version": version, "serializer_params": {"delta": delta}}
    return rows if version == "1.0.0" else {"solvers": rows, "metadata": about}


def _distance(first, second, method, axis):
    """Measure between two changes from rest."""
    if method == "Translation":
        return np.linalg.norm(first[3, :3] - second[3, :3])
    turns, parts = [Rotation.from_matrix(each[:3, :3].T) for each in (first, second)], []
    for each in turns:
        swing = Rotation.align_vectors([each.apply(axis)], [axis])[0]
        parts.append((swing, (swing.inv() * each).as_rotvec() @ axis))
    if method == "TwistAngle":
        return abs(parts[0][1] - parts[1][1])
    first, second = turns if method == "Quaternion" else (parts[0][0], parts[1][0])
    return (first.inv() * second).magnitude()


KERNELS = {
    "Gaussian": lambda d, r: np.exp(-d / r**2),
    "Exponential": lambda d, r: np.exp(-2 * d / r),
    "Linear": lambda d, r: np.maximum(1 - d / r, 0),
    "Cubic": lambda d, r: np.maximum(1 - (d / r) ** 3, 0),
    "Quintic": lambda d, r: np.maximum(1 - (d / r) ** 5, 0),
}


def weights(joints, solver, changes):
    """Solve as RigLogic is described to."""
    keys = USUAL | solver.keys
    moving = keys["inputMode"] == "Translation"
    method = "Translation" if moving else keys["distanceMethod"]
    axis = np.eye(3)["XYZ".index(keys["twistAxis"][0])]

    def apart(*poses):
        each = (
            [joints[j].local(pose.get(j)) @ np.linalg.inv(joints[j].local()) for pose in poses]
            for j in solver.sources
        )
        return np.linalg.norm([_distance(*pair, method, axis) for pair in each])

    poses = list(solver.poses.values())
    between = np.array([[apart(a, b) for a in poses] for b in poses])
    radius = keys["radius"] if moving else np.radians(keys["radius"])
    if keys["automaticRadius"]:
        radius = between.sum() / (len(poses) * (len(poses) - 1))
    own = [solver.pose_keys.get(name, {}) for name in solver.poses]
    factors = np.array([each.get("scale_factor", 1) for each in own])
    away, kernel = np.array([apart(changes, each) for each in poses]), KERNELS[keys["functionType"]]
    if keys["mode"] == "Additive":
        kernels = [KERNELS.get(each.get("function_type"), kernel) for each in own]
        found = np.array([k(d, radius * f) for k, d, f in zip(kernels, away, factors, strict=True)])
        factors = 1
    else:
        found = np.clip(np.linalg.solve(kernel(between, radius), kernel(away, radius)), 0, 1)
    total = max(found.sum(), 1e-9)
    by = {"AlwaysNormalize": total, "OnlyNormalizeAboveOne": max(total, 1), "NoNormalization": 1}
    found = found / by[keys["normalizeMethod"]] * factors
    return np.where(found > keys["weightThreshold"], found, 0)


def write_fbx(path, joints):
    """Write the skeleton as Maya does: Y up, in centimetres, with orients as pre-rotations."""
    encoder = import_module("io_scene_fbx.encode_bin")
    adders = {bytes: "add_string", int: "add_int32", float: "add_float64", np.int64: "add_int64"}

    def add(parent, kind, *values):
        parent.elems.append(made := encoder.FBXElem(kind))
        for value in values:
            getattr(made, adders[type(value)])(int(value) if type(value) is np.int64 else value)
        return made

    root = encoder.FBXElem(b"")
    add(add(root, b"FBXHeaderExtension"), b"FBXVersion", 7400)
    add(root, b"FileId").add_bytes(b"0")
    add(root, b"CreationTime", b"0")
    given = add(add(root, b"GlobalSettings"), b"Properties70")
    for name, axis in ((b"UpAxis", 1), (b"FrontAxis", 2), (b"CoordAxis", 0)):
        add(given, b"P", name, b"int", b"Integer", b"", axis)
        add(given, b"P", name + b"Sign", b"int", b"Integer", b"", 1)
    add(given, b"P", b"UnitScaleFactor", b"double", b"Number", b"", 1.0)
    objects, links = add(root, b"Objects"), add(root, b"Connections")
    uids = {name: np.int64(10 * number) for number, name in enumerate(["", *joints])}
    for name, joint in joints.items():
        model = add(objects, b"Model", uids[name], name.encode() + b"\0\1Model", b"LimbNode")
        own = add(model, b"Properties70")
        add(own, b"P", b"RotationActive", b"bool", b"", b"", 1)
        add(own, b"P", b"InheritType", b"enum", b"", b"", 1)
        add(own, b"P", b"PreRotation", b"Vector3D", b"Vector", b"", *map(float, joint.orient))
        for key, values in ((b"Lcl Translation", joint.translate), (b"Lcl Rotation", joint.rotate)):
            add(own, b"P", key, key, b"", b"A", *map(float, values))
        kind = add(objects, b"NodeAttribute", uids[name] + 1, b"\0\1NodeAttribute", b"LimbNode")
        add(kind, b"TypeFlags", b"Skeleton")
        add(links, b"C", b"OO", uids[name], uids[joint.parent])
        add(links, b"C", b"OO", uids[name] + 1, uids[name])
    encoder.write(str(path), root, 7400)
    return path


def write_gltf(path, joints):
    """Write the skeleton in metres."""
    names, nodes = list(joints), []
    for name, joint in joints.items():
        local = joint.local()
        nodes.append({"name": name, "translation": (local[3, :3] / 100).tolist()})
        nodes[-1]["rotation"] = Rotation.from_matrix(local[:3, :3].T).as_quat().tolist()
        if below := [names.index(each) for each in names if joints[each].parent == name]:
            nodes[-1]["children"] = below
    scene = {"scenes": [{"nodes": [0]}], "skins": [{"joints": list(range(len(names)))}]}
    path.write_text(json.dumps({"asset": {"version": "2.0"}, "nodes": nodes, **scene}))
    return path
