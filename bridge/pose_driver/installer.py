"""Put a plan on a rig, and check that it is still there. An empty plan takes a driver off."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from string import ascii_letters
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from ...core.errors import PosewrightError
from ...core.pose_driver.expressions import Channel, Node
from ..poses.values import Property
from ..rig.constrained_bones import CORRECTIVE_PREFIX
from . import constraints
from .plan import Place, Plan, array_prefix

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
        Place(root, curve.data_path, curve.array_index): _signature(curve)
        for curve in _drivers(root)
        if not curve.data_path.startswith('["pw_') and _is_compiled_from(curve, rig, uid)
    }


def signature_at(place: Place) -> str:
    return _signature(_find(place))


def _signature(curve: Any) -> str:
    return repr((curve.driver.expression, [v[1:] for v in _variables(curve)]))


def _own_drivers(rig: Object, uid: str) -> dict[Place, Any]:
    """Find the drivers of a pose driver's own arrays, constraints and weight bones."""
    marks = array_prefix(uid), f'.constraints["{CORRECTIVE_PREFIX}{uid} '
    found = ((path, curve) for curve in _drivers(rig) if uid in (path := curve.data_path))
    return {
        Place(rig, path, curve.array_index): curve
        for path, curve in found
        if any(mark in path for mark in marks)
    }


def install(plan: Plan, rests: Mapping[Place, float]) -> None:
    """Make the rig, and what it drives, as the plan says, touching only what differs.

    `rests` are the outputs that it had. Those that it no longer drives are left at these values.
    """
    rig, wanted = plan.rig, plan.drivers()
    constraints.install(rig, plan.uid, plan.constraints)  # first, as removing one takes its drivers
    have = _own_drivers(rig, plan.uid)
    for place in rests.keys() | plan.rests.keys():
        if (curve := _find(place)) and _is_compiled_from(curve, rig, plan.uid):
            have[place] = curve
    # An array's drivers must stay adjacent, so all of them are kept or none.
    replaced = {
        (place.root, place.path)
        for place in have.keys() | wanted.keys()
        if not (place in have and place in wanted and _fits(have[place], plan, wanted[place]))
    }
    for place, curve in have.items():
        if (place.root, place.path) in replaced:
            _drivers(place.root).remove(curve)
        elif curve.driver.expression != wanted[place].expression:
            curve.driver.expression = wanted[place].expression
    for place in have.keys() & rests.keys() - wanted.keys():
        if (found := Property.find(place.root, place.path)) and place.index < len(found.get()):
            values = found.get()
            values[place.index] = rests[place]
            found.set(values)
    _fit_arrays(plan)
    _add_drivers(plan, {p: node for p, node in wanted.items() if (p.root, p.path) in replaced})
    for root in {rig, *(place.root for place in (*rests, *wanted))}:
        data = root.animation_data
        if data and not (data.action or data.drivers or data.nla_tracks):
            root.animation_data_clear()
        root.update_tag()


def _fit_arrays(plan: Plan) -> None:
    rig, sizes = plan.rig, Counter(plan.array(depth) for depth, _ in plan.inner.values())
    for key in rig.keys() - sizes.keys():
        if key.startswith(array_prefix(plan.uid)):
            del rig[key]
    for key, size in sizes.items():
        if np.shape(rig.get(key)) != (size,):
            rig[key] = [0.0] * size


def _add_drivers(plan: Plan, nodes: Mapping[Place, Node]) -> None:
    if not nodes:
        return
    # Setting a driver's properties is slower the more drivers its owner has.
    scratch: Any = bpy.data.objects.new("Posewright scratch", None)
    try:
        drafts = scratch.animation_data_create().drivers
        for place, node in nodes.items():
            draft = drafts.new(place.path, index=place.index)
            _fill(draft, plan, node)
            data = place.root.animation_data or place.root.animation_data_create()
            data.drivers.from_existing(src_driver=draft)
            drafts.remove(draft)
    finally:
        bpy.data.objects.remove(scratch)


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
    wanted = plan.drivers()
    have = _own_drivers(plan.rig, plan.uid) | {p: c for p in plan.rests if (c := _find(p))}
    wrong = [
        place
        for place, node in wanted.items()
        if place in have
        and not (
            _fits(have[place], plan, node)
            and _same_text(have[place].driver.expression, node.expression)
        )
    ]
    arrays = {plan.array(depth) for depth, _ in plan.inner.values()}
    lost = len(arrays - {*plan.rig.keys()}) + constraints.faulty(plan.rig, plan.constraints)
    return _in_words(len(wanted.keys() - have.keys()), len(wrong), lost)


def older_faults(plan: Plan) -> list[str]:
    """List what is missing or invalid of a driver that an older release compiled in another way."""
    rig, own = plan.rig, _own_drivers(plan.rig, plan.uid)
    arrays = [key for key in rig.keys() if key.startswith(array_prefix(plan.uid))]  # noqa: SIM118
    inner = [Place(rig, f'["{key}"]', index) for key in arrays for index in range(len(rig[key]))]
    curves = [*own.values(), *map(_find, plan.rests), *(None for p in inner if p not in own)]
    wrong = [curve for curve in curves if curve and (curve.mute or not curve.driver.is_valid)]
    lost = plan.constraints.keys() - constraints.on_rig(rig, plan.uid).keys()
    return _in_words(curves.count(None), len(wrong), len(lost))


def _in_words(missing: int, wrong: int, lost: int) -> list[str]:
    counts = (
        (missing, "drivers are missing"),
        (wrong, "drivers are invalid, muted or out of date"),
        (lost, "properties or constraints are missing or changed"),
    )
    return [f"{count} of its {what}" for count, what in counts if count]


def _fits(curve: Any, plan: Plan, node: Node) -> bool:
    """Tell whether a Blender driver is sound, and is as a node asks in all but its expression."""
    keys, wanted = [key.co[:] for key in curve.keyframe_points], node.curve
    if wanted is not None and not (len(keys) == len(wanted) and np.allclose(keys, wanted, 0, 1e-4)):
        return False
    plain = (
        curve.driver.type == "SCRIPTED" and not curve.modifiers and (wanted is not None or not keys)
    )
    sound = plain and curve.driver.is_valid and not curve.mute
    return bool(sound and list(_variables(curve)) == list(_wanted_variables(plan, node)))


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
