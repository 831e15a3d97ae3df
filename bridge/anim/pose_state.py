"""Remember transform channels, so that they can be put back when keys stop driving them."""

from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix

from ...core.math.vec import Array
from .data_paths import bone_channel

State: TypeAlias = dict[str, list[float]]

REST: State = {
    "location": [0, 0, 0],
    "rotation_quaternion": [1, 0, 0, 0],
    "rotation_euler": [0, 0, 0],
    "rotation_axis_angle": [0, 0, 1, 0],
    "scale": [1, 1, 1],
}


def capture(owner: Any) -> State:
    """Copy the transform channels of an object or a pose bone."""
    return {name: list(getattr(owner, name)) for name in REST}


def restore(owner: Any, state: State) -> None:
    for name in REST:
        setattr(owner, name, state[name])


@contextmanager
def keeping_pose(obj: Object, but_for: Container[str]) -> Iterator[None]:
    """Keep what has been posed and not keyed, although the animation is evaluated again."""
    owners = [obj, *(bone for bone in obj.pose.bones if bone.name not in but_for)]
    states = list(map(capture, owners))
    yield
    bpy.context.view_layer.update()
    for owner, state in zip(owners, states, strict=True):
        if capture(owner) != state:
            restore(owner, state)


@contextmanager
def in_pose_position(rig: Any) -> Iterator[None]:
    """Have a rig show its pose for the block, even if it is in Rest Position."""
    resting = rig.data.pose_position == "REST"
    try:
        if resting:
            rig.data.pose_position = "POSE"
        yield
    finally:
        if resting:
            rig.data.pose_position = "REST"


def clear_pose(obj: Object) -> None:
    for bone in obj.pose.bones:
        restore(bone, REST)


def rest_channels(rig: Object, paths: Iterable[str]) -> list[tuple[Any, str, list[float]]]:
    """Put the bones' transform channels that these paths name at rest, and list what they were."""
    changed = []
    for name, channel in filter(None, map(bone_channel, set(paths))):
        if (bone := rig.pose.bones.get(name)) and channel in REST:
            changed.append((bone, channel, list(getattr(bone, channel))))
            setattr(bone, channel, REST[channel])
    return changed


def basis_of(obj: Object) -> list[list[float]]:
    return np.array(obj.matrix_basis).tolist()


def world_with(obj: Object, basis: list[list[float]] | None) -> Array:
    """Return the object's world matrix with this `matrix_basis`, or with None as it is."""
    if basis is None:
        return np.array(obj.matrix_world)
    return np.array(obj.matrix_world @ obj.matrix_basis.inverted_safe() @ Matrix(basis))
