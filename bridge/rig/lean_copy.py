"""A copy of a rig that poses only some of its bones, and so plays several times as fast."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import bpy
from bpy.types import Action, Object

from ..anim import actions, data_paths, nla

# Enough for a limb. A chain that is switched off may be out of reach, and would use all of its 500.
IK_ITERATIONS = 50
_BONE_FIELDS = ("subtarget", "pole_subtarget", "space_subtarget")


@contextmanager
def lean_copy(rig: Object, needed: Collection[str], dense: Action) -> Iterator[Object]:
    """Give a temporary copy, in no scene, on which the `needed` bones move as on the rig.

    They are as `with_inputs` gives them. Other bones lose their constraints, drivers and
    curves in the NLA's action `dense`. The copy plays the rig's other actions themselves.
    """
    constraints: list[Any] = [each for name in needed for each in rig.pose.bones[name].constraints]
    along = [each for each in constraints if getattr(each, "use_bbone_shape", False)]
    along += [target for each in constraints for target in getattr(each, "targets", ())]
    bendy = {each.subtarget for each in along}  # whose shape matters

    def is_idle(data_path: str) -> bool:
        path = data_paths.split_bone_path(data_path)
        return path is not None and path[0] not in needed

    with ExitStack() as undo:
        thinned: Any = dense.copy()
        undo.callback(bpy.data.actions.remove, thinned)
        actions.remove_curves(thinned, rig, is_idle)
        data: Any = rig.data.copy()
        undo.callback(bpy.data.armatures.remove, data)
        copy: Any = rig.copy()
        undo.callback(bpy.data.objects.remove, copy)
        if copy.override_library:  # whose constraints could not be removed
            copy.make_local(clear_liboverride=True)
        data.animation_data_clear()  # it shapes bendy bones, and would pull in the whole rig
        copy.data = data
        animation = copy.animation_data
        for strip in (strip for track in animation.nla_tracks for strip in track.strips):
            if strip.action == dense:
                nla.set_action(strip, copy, thinned, nla.slot_of(strip))
        for curve in [each for each in animation.drivers if is_idle(each.data_path)]:
            animation.drivers.remove(curve)
        for bone in copy.pose.bones:
            bone.custom_shape = None
            if bone.name not in bendy:
                bone.bone.bbone_segments = 1
            for constraint in list(bone.constraints):
                if bone.name not in needed:
                    bone.constraints.remove(constraint)
                elif constraint.type == "IK":
                    constraint.iterations = min(constraint.iterations, IK_ITERATIONS)
        yield copy


def bone_inputs(rig: Object) -> dict[str, set[str]]:
    """Map each bone to those that its parent, constraints and drivers lead to in one step.

    Under "" are the bones that drivers of the rig's other properties read.
    """
    inputs: dict[str, set[str]] = {name: set() for name in ("", *rig.pose.bones.keys())}
    for bone in rig.pose.bones:
        inputs[bone.name] |= {bone.parent.name} if bone.parent else set()
        for each in bone.constraints:
            for owner in (each, *getattr(each, "targets", ())):
                inputs[bone.name] |= {getattr(owner, field, "") for field in _BONE_FIELDS}
            if (count := getattr(each, "chain_count", None)) is not None:
                for moved in bone.parent_recursive[: count or None]:  # which its IK moves
                    inputs[moved.name].add(bone.name)
    for curve in rig.animation_data.drivers if rig.animation_data else ():
        read = {t.bone_target for variable in curve.driver.variables for t in variable.targets}
        path = data_paths.split_bone_path(curve.data_path)
        inputs[path[0] if path and path[0] in inputs else ""] |= read
    return {name: each - {""} for name, each in inputs.items()}


def with_inputs(rig: Object, bones: Iterable[str]) -> set[str]:
    """Return these bones, and all that their parents, constraints and drivers lead to."""
    inputs = bone_inputs(rig)
    waiting = [*bones, *inputs.pop("")]  # any bone may read a property of the rig
    found: set[str] = set()
    while waiting:
        if (name := waiting.pop()) in inputs and name not in found:
            found.add(name)
            waiting += inputs[name]
    return found
