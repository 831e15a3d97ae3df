"""Build an armature and its action from a BVH file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from ...core import limits
from ...core.formats import bvh
from ...core.formats.bvh.reader import Take
from ...core.math import quat
from ..anim import actions, data_paths
from ..scene import builders
from ..system import bulk, disk


def read(path: Path) -> Take:
    name = bpy.path.display_name_from_filepath(str(path))
    return bvh.loads(disk.read_text(path, limits.MOST_BVH_BYTES), name)


def build(take: Take) -> Object:
    """Build the armature and its action, linked, selected and active as Blender's importer does."""
    rig = builders.build_armature(take.skeleton, rolled=True)
    rig.select_set(True)
    bones: Any = rig.pose.bones
    for bone, name in enumerate(take.skeleton.names):
        bones[name].rotation_mode = take.euler_order(bone)
    if len(take.values):
        action = bpy.data.actions.new(take.skeleton.name)
        actions.write(action, rig, _tracks(take, rig), start=1)
        for slot in getattr(action, "slots", ()):
            slot.name_display = "Slot"  # the same for every file, so that their actions swap
        actions.assign(rig, action)
    return rig


def _tracks(take: Take, rig: Object) -> Iterator[actions.Track]:
    # The axes as Blender rounded them, or a long reach from the rest pose would drift.
    matrices = bulk.read_matrices(rig.data.bones, "matrix_local")
    rests = dict(zip(rig.data.bones.keys(), matrices, strict=True))
    for bone, joint in enumerate(take.joints):
        keys, path = (
            take.channels(bone, rests[joint.name][:3, :3]),
            data_paths.bone_path(joint.name),
        )
        if joint.columns("position"):
            yield actions.Track(joint.name, path + ".location", keys.location)
        if joint.columns("rotation"):
            from_rest = np.vstack([quat.IDENTITY, keys.rotation])  # starts on the smallest angles
            angles = quat.to_continuous_euler(from_rest, take.euler_order(bone))[1:]
            yield actions.Track(joint.name, path + ".rotation_euler", angles)
