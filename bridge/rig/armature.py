"""Read an armature object as a skeleton."""

from collections.abc import Sequence

import numpy as np
from bpy.types import Object

from ...core import limits
from ...core.anim.skeleton import Skeleton
from ...core.errors import PosewrightError
from ...core.math import affine, quat
from ...core.math.vec import Array
from ..system import bulk
from . import constrained_bones, humanoid, skinning


def require_armature(obj: Object | None, role: str) -> Object:
    """Return `obj` if it is a usable armature, or raise PosewrightError that names its `role`."""
    if isinstance(obj, str):
        raise PosewrightError(
            f"The {role} {obj!r} is only a name. Give the armature, from bpy.data.objects."
        )
    if not isinstance(obj, Object) or obj.type != "ARMATURE":
        name = getattr(obj, "name", obj)
        raise PosewrightError(f"The {role} {name!r} is not an armature object. Pick one that is.")
    if obj.mode == "EDIT":
        raise PosewrightError(f"'{obj.name}' is in Edit Mode. Leave it first.")
    if not obj.data.bones:
        raise PosewrightError(f"'{obj.name}' has no bones. Pick another armature.")
    return obj


def read_skeleton(obj: Object, world: Array | None = None, skin: bool = True) -> Skeleton:
    """Read the rest pose in world space, with the object at `world` or else where it is."""
    world = np.array(obj.matrix_world) if world is None else world
    if abs(affine.scale_of(world)) < 1e-12:
        raise PosewrightError(f"'{obj.name}' is scaled to nothing. Give it a scale above zero.")
    bones = obj.data.bones
    index = {name: number for number, name in enumerate(bones.keys())}
    parents = tuple(index[bone.parent.name] if bone.parent else -1 for bone in bones)
    limits.check_hierarchy(f"'{obj.name}'", parents)
    rest = bulk.read_matrices(bones, "matrix_local")
    return Skeleton(
        name=obj.name,
        names=tuple(index),
        parents=parents,
        heads=affine.transform(world, rest[:, :3, 3]),
        tails=affine.transform(world, bulk.read_floats(bones, "tail_local", 3)),
        orientations=quat.mul(affine.rotation_of(world), affine.rotation_of(rest)),
        origin=world[:3, 3],
        connected=frozenset(index[b.name] for b in bones if b.use_connect),
        constrained=frozenset(
            index[name] for name in constrained_bones.overruled_bones(obj) if name in index
        ),
        skin=skinning.read_skin(obj, index, world) if skin else None,
        declared=humanoid.declared_roles(obj),
    )


def location_axes(obj: Object, skeleton: Skeleton, world: Array) -> Array:
    """Return (B, 3, 3) matrices that take a world move at rest, as a row vector, to a location.

    A bone without Local Location has its parent's axes.
    """
    spaces = np.concatenate([skeleton.axes, [quat.to_matrix(affine.rotation_of(world))]])
    bones = enumerate(obj.data.bones)
    own = [n if bone.use_local_location else skeleton.parents[n] for n, bone in bones]
    return spaces[own] / affine.scale_of(world)


def hinged_bones(obj: Object) -> frozenset[int]:
    """Return the bones that do not inherit rotation."""
    return frozenset(n for n, bone in enumerate(obj.data.bones) if not bone.use_inherit_rotation)


def renamed_bones(obj: Object, before: Sequence[str]) -> dict[str, str]:
    """Map old bone names to new ones, given all the names that the bones had, in order."""
    now = obj.data.bones.keys()
    pairs = zip(before, now, strict=True) if len(before) == len(now) and before != now else ()
    return {old: new for old, new in pairs if old not in now and new not in before}
