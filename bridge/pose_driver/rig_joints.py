"""Read a rig's bones, and what its original file or an earlier import says of their joints."""

import json
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Object

from ...core.errors import PosewrightError, listing
from ...core.export import binding
from ...core.formats.gltf import MISSHAPEN
from ...core.math import affine, quat, vec
from ...core.math.vec import Array
from ...core.pose_driver.joints import Bones, Joint, Joints, NameFinder
from ..export import character_file
from ..export.imported import imported_rigs
from ..io import fbx_import
from ..system.bulk import read_floats, read_matrices

_KEY, _VERSION = "posewright_joint", 1
_CENTIMETRE = 0.01
_UNEDITED = 1e-3  # of the numbers of a bone's rotation and direction in its parent


def read_bones(rig: Object) -> Bones:
    bones = rig.data.bones
    index = {name: number for number, name in enumerate(bones.keys())}
    metres = abs(affine.scale_of(np.array(rig.matrix_world))) or 1.0
    return Bones(
        list(index),
        np.array([index[bone.parent.name] if bone.parent else -1 for bone in bones]),
        read_matrices(bones, "matrix_local"),
        read_floats(bones, "length"),
        _CENTIMETRE / (metres * bpy.context.scene.unit_settings.scale_length),
    )


def original_axes(bones: Bones, path: Path) -> Array:
    """Return each `Joint.axes`, (B, 3, 3), by the file that the rig was imported from.

    A bone that the file lacks has its own axes. Raises if the rig no longer rests as the file does.
    """
    fresh = max(imported_rigs(path), key=lambda e: len({*e.bones} & {*bones.names}), default=None)
    finder = NameFinder(fresh.bones if fresh else ())
    matches = {
        n: found[0] for n, name in enumerate(bones.names) if len(found := finder.find(name)) == 1
    }
    if fresh is None or not matches:
        raise PosewrightError(f"'{path.name}' has none of the rig's bones.")
    own, theirs = (
        bones.rest[list(matches)],
        fresh.rest[list(map(fresh.bones.index, matches.values()))],
    )
    turn, misses = binding.similarity(own[:, :3, 3], theirs[:, :3, 3])
    if misses.max() > binding.SAME_PLACE:
        worst = bones.names[list(matches)[misses.argmax()]]
        raise PosewrightError(f"The bone {listing([worst])} is not where '{path.name}' has it.")
    spread = np.linalg.svd(own[:, :3, 3] - own[0, :3, 3], compute_uv=False)
    if (turn != np.eye(4)).any() and spread[1:2].sum() < binding.SAME_PLACE * spread[0]:
        raise PosewrightError(f"The bones are in one line, which may be rolled from '{path.name}'.")
    axes = np.tile(np.eye(3), (len(bones.names), 1, 1))
    axes[list(matches)] = quat.to_matrix(affine.rotation_of(np.linalg.solve(theirs, turn @ own)))
    return axes


def original_orients(bones: Bones, path: Path) -> dict[str, Array] | None:
    """Return the joint orients, (3, 3) by bone, in a rig's original. None means unknown."""
    if path.suffix.lower() != ".fbx":
        return {}
    if fbx_import.is_ascii(path):
        return None
    try:
        tree = character_file.load(path, []).tree()
    except (*MISSHAPEN, OSError):
        raise PosewrightError(f"'{path}' is damaged or cannot be read.") from None
    assert tree.eulers is not None
    orients = dict(zip(tree.names, quat.to_matrix(tree.eulers.after), strict=True))
    finder = NameFinder(orients)
    return {name: orients[found[0]] for name in bones.names if (found := finder.find(name))}


def _posture(bones: Bones) -> Array:
    """Return numbers, (B, 12), that change if a bone is edited, but not if the rig is scaled."""
    local, below = bones.local, bones.parents >= 0
    offsets = local[:, :3, 3] / np.maximum(vec.norm(local[:, :3, 3]), bones.lengths)[:, None]
    posture: Array = np.hstack([local[:, :3, :3].reshape(-1, 9), offsets]) * below[:, None]
    return posture


def remember(rig: Object, joints: Joints) -> None:
    """Note on each bone what is known of its joint, so that an export is the import's inverse."""
    bones, before = joints.bones, recall(rig, joints.bones)[0]
    for name, posture, length in zip(bones.names, _posture(bones), bones.lengths, strict=True):
        row = dict(vars(joints.of[name]))
        if (old := before.get(name)) and np.allclose(old.axes, row["axes"], 0, _UNEDITED):
            if row["source_rest"] is None and row["driven_rest"] is None:
                row["name"] = old.name
            if row["driven_rest"] is None:
                row |= {"driven_rest": old.driven_rest, "zeroed": old.zeroed}
            if row["source_rest"] is None:
                row["source_rest"] = old.source_rest
        named = row["source_rest"] is not None or row["driven_rest"] is not None
        row |= {"name": row["name"] if named else "", "length": length / joints.unit}
        row |= {"version": _VERSION, "posture": posture.round(5)}
        rig.data.bones[name][_KEY] = json.dumps(row, default=np.ndarray.tolist)


def recall(rig: Object, bones: Bones) -> tuple[dict[str, Joint], float | None, list[str]]:
    """Return the joints that were noted, by bone, their unit, and the bones edited since then."""
    joints, units, edited = {}, [], []
    for bone, posture in zip(rig.data.bones, _posture(bones), strict=True):
        if (row := json.loads(bone.get(_KEY, "{}"))).get("version") != _VERSION:
            continue
        units.append(bone.length / row["length"])
        if np.allclose(row["posture"], posture, 0, _UNEDITED):
            source, driven = (
                row[key] and np.array(row[key]) for key in ("source_rest", "driven_rest")
            )
            name, axes = row["name"] or bone.name, np.array(row["axes"])
            joints[bone.name] = Joint(name, axes, row["sure"], source, driven, row["zeroed"])
        else:
            edited.append(bone.name)
            joints[bone.name] = Joint(bone.name, np.array(row["axes"]))
    return joints, float(np.median(units)) if units else None, edited
