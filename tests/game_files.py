"""Characters' files as other programs write them, made by editing what Blender's exporters give."""

import json
import struct
from dataclasses import replace
from importlib import import_module

import bpy
import numpy as np
from mathutils import Matrix

from posewright.bridge.export import character_file
from posewright.bridge.io import file_import
from posewright.bridge.system.disk import silenced
from posewright.core.export import vrma
from posewright.core.export.fbx_elements import animatable, element
from posewright.core.math import quat
from posewright.core.rig.body.find import find_body
from posewright.services.demo.character import build_character
from posewright.services.demo.figure import make_figure
from support import BRUTE

ROOTLESS, ROOTED = (make_figure(replace(BRUTE.build, root=root)) for root in (False, True))
T_POSED = make_figure(replace(ROOTLESS.build, arm_drop=0, spine=3))


def hero(figure=ROOTLESS):
    """A character with two shape keys, the first of which makes it taller."""
    file_import.clear_session()
    rig = build_character(figure)
    (body,) = rig.children
    body.shape_key_add(name="Basis")
    top = max(body.data.vertices, key=lambda vertex: vertex.co.z).index
    body.shape_key_add(name="Smile", from_mix=False).data[top].co.z += 0.2
    body.shape_key_add(name="Blink", from_mix=False).data[0].co.y += 0.01
    for key in body.data.shape_keys.key_blocks:
        key.value = 0
    return rig


def read_glb(path):
    data = path.read_bytes()
    end = 20 + struct.unpack_from("<I", data, 12)[0]
    return json.loads(data[20:end]), data[end:]


def write_glb(path, document, rest):
    text = json.dumps(document).encode()
    text += b" " * (-len(text) % 4)
    sizes = struct.pack("<3I", 2, 20 + len(text) + len(rest), len(text))
    path.write_bytes(b"glTF" + sizes + b"JSON" + text + rest)


def glb(path, change=None, figure=ROOTLESS):
    hero(figure)
    with silenced():
        bpy.ops.export_scene.gltf(filepath=str(plain := path.with_suffix(".glb")))
    document, rest = read_glb(plain)
    plain.unlink()
    if change:
        change(document, {node["name"]: node for node in document["nodes"]})
    write_glb(path, document, rest)
    return path


def without_armature_node(document, nodes):
    """The hips are at the top, as in a Mixamo or VRoid file."""
    top = nodes["Brute"]
    document["scenes"][0]["nodes"] += top.pop("children")
    top["name"] = "secondary"


def posed_by_default(document, nodes):
    """The default pose is not the bind pose, and one node has a matrix."""
    for name in ("index1.L", "upper_arm.R", "index3.R"):
        nodes[name]["rotation"] = [0.6, 0, 0, 0.8]
    matrix, head = np.eye(4), nodes["head"]
    matrix[:3, :3] = quat.to_matrix(np.roll(head.pop("rotation", [0, 0, 0, 1]), 1))
    matrix[:3, 3] = head.pop("translation")
    head.pop("scale", None)
    head["matrix"] = matrix.T.ravel().tolist()


def turned_and_scaled(document, nodes):
    nodes["Brute"] |= {"rotation": [0, 0.6, 0, 0.8], "scale": [0.5] * 3, "translation": [1, 0, 2]}


def as_vrm(version):
    def change(document, nodes):
        without_armature_node(document, nodes)
        body = find_body(T_POSED.skeleton)
        index = {node["name"]: number for number, node in enumerate(document["nodes"])}
        bones = {k: index[body.skeleton.names[b]] for k, b in vrma._human_bones(body).items()}
        face = index["Brute Body"]
        if version == 1:
            terms = {
                "name": "Hero",
                "authors": ["Test"],
                "licenseUrl": "https://vrm.dev/licenses/1.0/",
            }
            binds = [{"node": face, "index": 0, "weight": 1.0}]
            name, extension = "VRMC_vrm", {"specVersion": "1.0", "meta": terms}
            extension["humanoid"] = {"humanBones": {k: {"node": n} for k, n in bones.items()}}
            extension["expressions"] = {"preset": {"happy": {"morphTargetBinds": binds}}}
        else:
            turn = {"name": "Turn", "rotation": [0, 1, 0, 0], "children": [index["hips"]]}
            top = document["scenes"][0]["nodes"]
            top[top.index(index["hips"])] = len(document["nodes"])
            document["nodes"].append(turn)
            old = {"ThumbProximal": "ThumbIntermediate", "ThumbMetacarpal": "ThumbProximal"}
            words = (next((k.replace(a, b) for a, b in old.items() if a in k), k) for k in bones)
            listed = [{"bone": k, "node": n} for k, n in zip(words, bones.values(), strict=True)]
            joy = {
                "name": "Joy",
                "presetName": "joy",
                "binds": [{"mesh": 0, "index": 0, "weight": 100}],
            }
            name, extension = "VRM", {"specVersion": "0.0", "meta": {"title": "Hero"}}
            extension |= {"humanoid": {"humanBones": listed}}
            extension |= {"blendShapeMaster": {"blendShapeGroups": [joy]}}
        document.setdefault("extensionsUsed", []).append(name)
        document["extensions"] = {name: extension}

    return change


def fbx(path, change=None, figure=ROOTLESS, **options):
    rig = hero(figure)
    if change is like_mixamo:  # so that the armature's node has no transform to lose
        for obj in (rig, *rig.children):
            obj.data.transform(_CM_Y_UP, **({"shape_keys": True} if obj != rig else {}))
        rig.matrix_world = _CM_Y_UP.inverted()
    with silenced():
        bpy.ops.export_scene.fbx(filepath=str(path), **{"add_leaf_bones": False} | options)
    if change:
        file = character_file.load(path, [])
        change(file)
        encoder = import_module("io_scene_fbx.encode_bin")
        encoder.write(str(path), character_file._encoded(encoder.FBXElem, file.root), 7500)
    return path


_CM_Y_UP = Matrix.Scale(100, 4) @ Matrix.Rotation(-np.pi / 2, 4, "X")


def like_mixamo(file):
    """No node above the hips, and each joint's rest as its pre-rotation, with mixed orders."""
    top = next(model for model in file.models if model.name == "Brute")
    file.remove(file.below(top, b"Null"))
    for link in (each for each in file.links if each.values[2] == top.uid):
        link.values[2] = 0
    file.remove([top])
    for number, model in enumerate(m for m in file.models if m.subclass == b"LimbNode"):
        rest = model.properties().get(b"Lcl Rotation", [0.0] * 3)
        file.replace(
            model.with_properties(
                element(b"P", b"SSSSDDD", b"PreRotation", b"Vector3D", b"Vector", b"", *rest),
                element(b"P", b"SSSSI", b"RotationActive", b"bool", b"", b"", 1),
                element(b"P", b"SSSSI", b"RotationOrder", b"enum", b"", b"", number % 6),
                animatable(b"Lcl Rotation", 0, 0, 0),
            )
        )


def with_pivots(file):
    """A post-rotation and a pivot, as Maya and 3ds Max can leave, with the same default pose."""
    tree, post, pivot = file.tree(), np.array([20.0, -30.0, 45.0]), np.array([0.1, 0.2, -0.1])
    for node, model in enumerate(file.models):
        if model.name in ("hips", "shin.L", "upper_arm.R"):
            rest = tree.default.rotation[node]
            own = quat.to_euler(quat.mul(rest, quat.from_euler(np.radians(post), "XYZ")), "XYZ")
            place = tree.default.translation[node] - pivot + quat.rotate(rest, pivot)
            vector = b"Vector3D", b"Vector", b""
            file.replace(
                model.with_properties(
                    element(b"P", b"SSSSDDD", b"PostRotation", *vector, *post.tolist()),
                    element(b"P", b"SSSSDDD", b"RotationPivot", *vector, *pivot.tolist()),
                    element(b"P", b"SSSSI", b"RotationActive", b"bool", b"", b"", 1),
                    animatable(b"Lcl Rotation", *np.degrees(own)),
                    animatable(b"Lcl Translation", *place),
                )
            )


KINDS = {
    "plain.glb": glb,
    "rooted.glb": lambda path: glb(path, figure=ROOTED),
    "bare.glb": lambda path: glb(path, without_armature_node),
    "posed.glb": lambda path: glb(path, posed_by_default),
    "placed.glb": lambda path: glb(path, turned_and_scaled),
    "old.vrm": lambda path: glb(path, as_vrm(0), T_POSED),
    "new.vrm": lambda path: glb(path, as_vrm(1), T_POSED),
    "plain.fbx": lambda path: fbx(path, add_leaf_bones=True),
    "mixamo.fbx": lambda path: fbx(path, like_mixamo),
    "z_up.fbx": lambda path: fbx(path, figure=ROOTED, axis_up="Z", axis_forward="Y"),
    "pivots.fbx": lambda path: fbx(path, with_pivots),
}
