"""Remember transform channels, so that they can be put back when keys stop driving them."""

from typing import Any, TypeAlias

import numpy as np
from bpy.types import Object
from mathutils import Matrix

from ...core.math.vec import Array

State: TypeAlias = dict[str, list[float]]

_REST: State = {
    "location": [0, 0, 0],
    "rotation_quaternion": [1, 0, 0, 0],
    "rotation_euler": [0, 0, 0],
    "rotation_axis_angle": [0, 0, 1, 0],
    "scale": [1, 1, 1],
}


def capture(owner: Any) -> State:
    """Copy the transform channels of an object or a pose bone."""
    return {name: list(getattr(owner, name)) for name in _REST}


def restore(owner: Any, state: State) -> None:
    for name in _REST:
        setattr(owner, name, state[name])


def clear_pose(obj: Object) -> None:
    for bone in obj.pose.bones:
        restore(bone, _REST)


def basis_of(obj: Object) -> list[list[float]]:
    return np.array(obj.matrix_basis).tolist()


def world_with(obj: Object, basis: list[list[float]] | None) -> Array:
    """Return the object's world matrix with this `matrix_basis`, or with None as it is."""
    if basis is None:
        return np.array(obj.matrix_world)
    return np.array(obj.matrix_world @ obj.matrix_basis.inverted_safe() @ Matrix(basis))
