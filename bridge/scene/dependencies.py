"""Find everything that can move an object."""

from collections.abc import Iterator
from typing import Any, TypeAlias

from bpy.types import Object

from ..anim.data_paths import split_bone_path
from ..anim.sampling import moves_object

_Node: TypeAlias = tuple[Any, str]  # an object, and one of its bones or ""


def movers(obj: Object) -> list[Object]:
    """List the object, then its parents and what its constraints and drivers read, recursively."""
    found: dict[_Node, None] = {}
    waiting: list[_Node] = [(obj, "")]
    for node in waiting:
        if isinstance(node[0], Object) and node not in found:
            found[node] = None
            waiting.extend(_of_bone(*node) if node[1] else _of_object(node[0]))
    return list(dict.fromkeys(each for each, _ in found))


def _of_object(obj: Object) -> Iterator[_Node]:
    yield obj.parent, obj.parent_bone if obj.parent_type == "BONE" else ""
    yield from _targets(obj.constraints)
    for curve in obj.animation_data.drivers if obj.animation_data else ():
        if moves_object(curve) or curve.data_path.startswith("constraints"):
            yield from _variables(curve)


def _of_bone(obj: Object, name: str) -> Iterator[_Node]:
    yield obj, ""
    if not (obj.pose and (bone := obj.pose.bones.get(name))):
        return  # a vertex group is named in the same field
    yield obj, bone.parent.name if bone.parent else ""
    yield from _targets(bone.constraints)
    below = (each for child in bone.children_recursive for each in child.constraints)
    yield from _targets(each for each in below if each.type in ("IK", "SPLINE_IK"))
    for curve in obj.animation_data.drivers if obj.animation_data else ():
        if (split_bone_path(curve.data_path) or ("",))[0] == name:
            yield from _variables(curve)


def _targets(constraints: Any) -> Iterator[_Node]:
    for constraint in constraints:
        for each in (constraint, *getattr(constraint, "targets", ())):
            yield getattr(each, "target", None), getattr(each, "subtarget", "")
        yield getattr(constraint, "pole_target", None), getattr(constraint, "pole_subtarget", "")


def _variables(curve: Any) -> Iterator[_Node]:
    for variable in curve.driver.variables:
        yield from ((each.id, each.bone_target) for each in variable.targets)
