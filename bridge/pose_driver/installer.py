"""Put a plan on a rig, check that it is still there, and take it off."""

import re
from collections.abc import Iterable, Iterator, Mapping
from string import ascii_letters
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from ...core.errors import PosewrightError
from ...core.pose_driver.network import Channel, Node
from ..poses.values import Property
from .plan import PARTS, Place, Plan, array_prefix, constraint_name

_NUMBER = re.compile(r"[-+]?\d+\.?\d*(?:e[-+]\d+)?")


def _drivers(root: Any) -> Any:
    return root.animation_data.drivers if root.animation_data else ()


def _is_compiled_from(curve: Any, rig: Object, uid: str) -> bool:
    """Tell whether a Blender driver was compiled from the pose driver `uid` of this rig."""
    start = f'["{array_prefix(uid)}'
    return any(
        (each := variable.targets[0]).id == rig and each.data_path.startswith(start)
        for variable in curve.driver.variables
    )


def _find(place: Place) -> Any:
    drivers = _drivers(place.root)
    return drivers.find(place.path, index=place.index) if drivers else None


def check_free(plan: Plan) -> None:
    """Raise if something else already drives one of the plan's outputs."""
    for place in plan.rests:
        if (curve := _find(place)) and not _is_compiled_from(curve, plan.rig, plan.uid):
            raise PosewrightError(
                f"{_label_of(place)} already has a driver, {_origin_of(curve, plan.rig)}. "
                "Remove that first."
            )


def _label_of(place: Place) -> str:
    if isinstance(place.root, bpy.types.Key) and place.path.endswith("].value"):
        key: Any = place.root.path_resolve(place.path.removesuffix(".value"))
        return f"Shape key '{key.name}'"
    return f"'{place.path}' on '{place.root.name}'"


def _origin_of(curve: Any, rig: Object) -> str:
    for owner in (variable.targets[0].id for variable in curve.driver.variables):
        for item in getattr(getattr(owner, "posewright_drivers", None), "drivers", ()):
            if _is_compiled_from(curve, owner, item.uid):
                other_rig = "" if owner == rig else f" of '{owner.name}'"
                return f"from pose driver '{item.name}'{other_rig}"
    return "of your own"


def outputs_of(root: Any, rig: Object, uid: str) -> dict[Place, str]:
    """Find what a pose driver drives on a datablock, each with a signature that renaming keeps."""
    return {
        Place(root, curve.data_path, curve.array_index): repr(
            (curve.driver.expression, [v[1:] for v in _variables(curve)])
        )
        for curve in _drivers(root)
        if not curve.data_path.startswith('["pw_') and _is_compiled_from(curve, rig, uid)
    }


def uninstall(rig: Object, uid: str, rests: Mapping[Place, float]) -> None:
    """Remove a pose driver's drivers, constraints and properties, leaving outputs at `rests`."""
    prefix, names = array_prefix(uid), {constraint_name(uid, part) for part, _ in PARTS}
    for place, rest in rests.items():
        if (curve := _find(place)) and _is_compiled_from(curve, rig, uid):
            _drivers(place.root).remove(curve)
            if (found := Property.find(place.root, place.path)) and place.index < len(found.get()):
                values = found.get()
                values[place.index] = rest
                found.set(values)
    own = (f'["{prefix}', *(f'.constraints["{name}"]' for name in names))
    for curve in [
        c for c in _drivers(rig) if uid in c.data_path and any(x in c.data_path for x in own)
    ]:
        _drivers(rig).remove(curve)
    for bone in rig.pose.bones:
        for constraint in [each for each in bone.constraints if each.name in names]:
            bone.constraints.remove(constraint)
    for key in [key for key in rig.keys() if key.startswith(prefix)]:  # noqa: SIM118
        del rig[key]
    for root in {rig, *(place.root for place in rests)}:
        data = root.animation_data
        if data and not (data.action or data.drivers or data.nla_tracks):
            root.animation_data_clear()
        root.update_tag()


def install(plan: Plan) -> None:
    """Add the plan's properties, constraints and drivers to the rig and to what it drives."""
    rig = plan.rig
    for depth, count in enumerate(
        np.bincount([depth for depth, _ in plan.inner.values()]).tolist()
    ):
        rig[plan.array(depth)] = [0.0] * count
    for bone, part in plan.constraints:
        _add_constraint(plan, bone, part)
    # Setting a driver's properties is slower the more drivers its owner has.
    scratch: Any = bpy.data.objects.new("Posewright scratch", None)
    try:
        drafts = scratch.animation_data_create().drivers
        for place, node in plan.drivers().items():
            draft = drafts.new(place.path, index=place.index)
            _fill(draft, plan, node)
            data = place.root.animation_data or place.root.animation_data_create()
            data.drivers.from_existing(src_driver=draft)
            drafts.remove(draft)
    finally:
        bpy.data.objects.remove(scratch)
    for root in {rig, *(place.root for place in plan.outputs)}:
        root.update_tag()


def _add_constraint(plan: Plan, bone: str, part: str) -> None:
    """Add a Transformation that maps from nothing, and so gives its driven `to_min` values."""
    made: Any = plan.rig.pose.bones[bone].constraints.new("TRANSFORM")
    made.name, made.show_expanded = constraint_name(plan.uid, part), False
    made.target, made.subtarget = plan.rig, plan.source  # unread, but it is invalid without one
    made.owner_space, made.map_to, made.to_euler_order = "LOCAL", part, "XYZ"
    made.mix_mode, made.mix_mode_rot, made.mix_mode_scale = "ADD", "AFTER", "MULTIPLY"


def _wanted_variables(plan: Plan, node: Node) -> Iterator[tuple[Any, ...]]:
    for each in node.inputs:
        if isinstance(each, Channel):
            yield plan.rig, each.bone, each.kind, "WORLD_SPACE" if each.in_world else "LOCAL_SPACE"
        else:
            depth, index = plan.inner[each]
            yield plan.rig, f'["{plan.array(depth)}"][{index}]'


def _variables(curve: Any) -> Iterator[tuple[Any, ...]]:
    for variable in curve.driver.variables:
        each = variable.targets[0]
        if variable.type == "TRANSFORMS":
            yield each.id, each.bone_target, each.transform_type, each.transform_space
        else:
            yield each.id, each.data_path


def _fill(curve: Any, plan: Plan, node: Node) -> None:
    # A new driver comes with keys or a modifier, which would change its result.
    curve.keyframe_points.clear()
    for modifier in list(curve.modifiers):
        curve.modifiers.remove(modifier)
    driver = curve.driver
    driver.type = "SCRIPTED"
    for letter, (rig, *where) in zip(ascii_letters, _wanted_variables(plan, node), strict=False):
        variable = driver.variables.new()
        variable.name, variable.type = letter, "SINGLE_PROP" if len(where) == 1 else "TRANSFORMS"
        each = variable.targets[0]
        each.id = rig
        if len(where) == 1:
            (each.data_path,) = where
        else:
            each.bone_target, each.transform_type, each.transform_space = where
            each.rotation_mode = "QUATERNION"
    driver.expression = node.expression
    if node.curve is not None:
        curve.keyframe_points.add(len(node.curve))
        for key, point in zip(curve.keyframe_points, node.curve.tolist(), strict=True):
            key.co, key.interpolation = point, "LINEAR"
        curve.extrapolation = "CONSTANT"
        curve.update()


def faults(plan: Plan) -> list[str]:
    """List, in words, how what is on the rig differs from the plan."""
    wanted, rig = plan.drivers(), plan.rig
    roots: Iterable[Any] = {place.root for place in wanted}
    have = {Place(r, c.data_path, c.array_index): c for r in roots for c in _drivers(r)}
    missing = [place for place in wanted if place not in have]
    wrong = [p for p, node in wanted.items() if p in have and not _matches(have[p], plan, node)]
    lost = list({plan.array(depth) for depth, _ in plan.inner.values()} - {*rig.keys()})
    for bone, part in plan.constraints:
        constraint = rig.pose.bones[bone].constraints.get(constraint_name(plan.uid, part))
        if constraint is None or not constraint.enabled:
            lost.append(bone)
    counts = (
        (len(missing), "drivers are missing"),
        (len(wrong), "drivers are invalid, muted or out of date"),
        (len(lost), "properties or constraints are missing"),
    )
    return [f"{count} of its {what}" for count, what in counts if count]


def _matches(curve: Any, plan: Plan, node: Node) -> bool:
    driver, keys = curve.driver, 0 if node.curve is None else len(node.curve)
    sound = driver.is_valid and not curve.mute and len(curve.keyframe_points) == keys
    same = list(_variables(curve)) == list(_wanted_variables(plan, node))
    return bool(sound and same and _same_text(driver.expression, node.expression))


def _same_text(first: str, second: str) -> bool:
    """Compare two expressions, whose constants may differ in the last digits between machines."""
    if first == second:
        return True
    a, b = (np.array(_NUMBER.findall(text), float) for text in (first, second))
    return (
        a.shape == b.shape
        and np.allclose(a, b, 1e-6, 1e-6)
        and _NUMBER.sub("", first) == _NUMBER.sub("", second)
    )
