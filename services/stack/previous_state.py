"""Remember the action and the pose from before a result, to solve on and to put back."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager

import numpy as np
from bpy.types import FCurve, Object
from mathutils import Matrix

from ...bridge.anim import actions, data_paths, pose_state, sampling
from ...bridge.controls import switches
from ...bridge.poses.values import Property
from ...core.controls.mechanism import Switch
from ...core.math.vec import Array
from ...properties import overrides, stack_json
from ...properties.stack_json import PreviousPose, SwitchValue
from ...properties.stack_types import Stack
from ..layers import layout
from . import ownership
from .ownership import keep
from .result_action import forget, is_playing, layers_of


def users_object_keys(target: Object, stack: Stack) -> list[FCurve]:
    """List the curves by which the user moves the whole object, in the result or in a layer."""
    result = stack.result  # as it is, since overlays call this and may not write
    layers = layout.layout_of(target, result)
    if result is None or not (layers or actions.assigned(target)[0] == result):
        return []
    own = list(filter(sampling.moves_object, actions.curves(result, target)))
    if own and (record := ownership.record_of(result)):
        own = [curve for curve in own if curve.data_path not in record.curves]
    return own + list(filter(sampling.moves_object, layers.curves() if layers else ()))


def resting_world(target: Object, stack: Stack) -> Array:
    """Return the (4, 4) world matrix that the object would have without the result and its layers.

    The user's keys on the object carry the result along, wherever the playhead is.
    """
    basis = stack_json.read_previous_pose(stack).basis
    keyed = basis is None and users_object_keys(target, stack)
    if keyed and (report := stack_json.read_report(stack)):
        return np.array(report["world"])
    return pose_state.world_with(target, basis)


def place_at_rest(target: Object, stack: Stack) -> None:
    """Put the object where it is without the user's keys on it, until those are next played."""
    if users_object_keys(target, stack):
        to_parent = target.matrix_basis @ target.matrix_world.inverted_safe()
        target.matrix_basis = to_parent @ Matrix(resting_world(target, stack).tolist())
        target.matrix_world = to_parent.inverted_safe() @ target.matrix_basis


def take_over(
    target: Object,
    stack: Stack,
    bones: set[str],
    moves_object: bool,
    set_switches: Sequence[Switch] = (),
    paths: Sequence[str] = (),
) -> None:
    """Remember the channels that the result is about to drive, and give back the rest.

    `set_switches` are the rig's switches that the result needs, and are set to their values.
    `paths` are those of any other properties that it keys.
    """
    overrides.adopt(target)
    saved, before = stack_json.read_previous_pose(stack), previous_values(stack) if paths else {}
    if moves_object and not saved.object:
        place_at_rest(target, stack)
    _put_properties(target, saved.properties)
    for name in saved.bones.keys() - bones:
        if bone := target.pose.bones.get(name):
            pose_state.restore(bone, saved.bones[name])
    if saved.object:
        pose_state.restore(target, saved.object)
    for switch in saved.switches:
        switches.put(target, *switch)

    pose = PreviousPose(
        bones={n: saved.bones.get(n) or pose_state.capture(target.pose.bones[n]) for n in bones},
        switches=[
            SwitchValue(each.bone, each.name, value)
            for each in set_switches
            if (value := switches.get(target, each.bone, each.name)) is not None
        ],
        object=pose_state.capture(target) if moves_object else None,
        basis=pose_state.basis_of(target) if moves_object else None,
        properties=_properties(target, paths) | {p: before[p] for p in paths if p in before},
    )
    for each in set_switches:
        switches.put(target, each.bone, each.name, each.value)
    stack_json.write_previous_pose(stack, pose)
    stack_json.write_bone_names(stack, target.data.bones.keys())


def previous_values(stack: Stack) -> dict[str, list[float]]:
    """Return what the bones' channels and other properties were before the result, by data path."""
    saved = stack_json.read_previous_pose(stack)
    values = {switches.path_of(Switch(*each)): [each.value] for each in saved.switches}
    for bone, state in saved.bones.items():
        values |= {data_paths.bone_path(bone, f".{name}"): each for name, each in state.items()}
    return values | saved.properties


def _properties(target: Object, paths: Iterable[str]) -> dict[str, list[float]]:
    found = filter(None, (Property.find(target, path) for path in paths))
    return {each.path: each.get().tolist() for each in found}


def _put_properties(target: Object, values: Mapping[str, list[float]]) -> None:
    for path, value in values.items():
        found = Property.find(target, path)
        if found and len(now := found.get()) == len(value) and now.tolist() != value:
            found.set(np.array(value))
            target.update_tag()


@contextmanager
def set_aside(target: Object, stack: Stack, unassign: bool) -> Iterator[None]:
    """Pose the rig as it was before the result, whose values must not feed back into a solve."""
    saved = stack_json.read_previous_pose(stack)
    states = [(target.pose.bones.get(name), state) for name, state in saved.bones.items()]
    with ExitStack() as undo:
        if users_object_keys(target, stack):
            undo.callback(pose_state.restore, target, pose_state.capture(target))
            undo.callback(setattr, target, "matrix_world", target.matrix_world.copy())
            place_at_rest(target, stack)
        if layers := layers_of(target, stack):
            undo.enter_context(layout.switched_off(layers))
        if unassign and actions.assigned(target)[0]:
            undo.callback(actions.assign, target, *actions.assigned(target))
            actions.assign(target, None)
        undo.callback(_put_properties, target, _properties(target, saved.properties))
        _put_properties(target, saved.properties)
        for owner, state in [*states, (target, saved.object)]:
            if owner and state:
                undo.callback(pose_state.restore, owner, pose_state.capture(owner))
                pose_state.restore(owner, state)
        for bone, name, value in saved.switches:
            if (now := switches.get(target, bone, name)) is not None:
                undo.callback(switches.put, target, bone, name, now)
                switches.put(target, bone, name, value)
        yield


def put_back(target: Object, stack: Stack) -> None:
    """Return to the action and pose from before the result, unless another action plays by now."""
    if is_playing(target, stack):
        actions.assign(target, stack.previous_action, stack.previous_slot)
        take_over(target, stack, set(), moves_object=False)
    else:
        keep(stack.previous_action)
    forget(stack)
