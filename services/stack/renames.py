"""Follow the renaming of bones, in all that a stack stores and keeps."""

from dataclasses import replace
from typing import Any

from bpy.types import Object

from ...bridge.anim import actions, data_paths
from ...bridge.rig import armature
from ...properties import stack_json
from ...properties.stack_types import Stack
from ...properties.updates import suppress_updates
from . import ownership
from .result_action import layers_of


def follow_renames(target: Object, stack: Stack) -> None:
    """Apply any renaming of bones to the stack and to the actions that it keeps.

    Blender renames a bone only in the actions in use, and the result has taken their place.
    """
    names = armature.renamed_bones(target, stack_json.read_bone_names(stack))
    if not names:
        return
    clips: list[Any] = [*stack.sequence.clips, *stack.matching.sources]
    own_clips = (clip.action for clip in clips if clip.own)
    for action in {stack.previous_action, stack.own_action, stack.base_action, *own_clips}:
        if action and not action.library:
            actions.rename_bones(action, target, names)
    layers = layers_of(target, stack)
    for action in (stack.result, layers.holding if layers else None):
        if action and not action.library:
            ownership.rename_bones(action, names)

    def current(name: str) -> str:
        return names.get(name, name)

    saved = stack_json.read_previous_pose(stack)
    bones = {current(name): state for name, state in saved.bones.items()}
    switch_values = [each._replace(bone=current(each.bone)) for each in saved.switches]
    others = {data_paths.renamed(path, names): each for path, each in saved.properties.items()}
    saved = replace(saved, bones=bones, switches=switch_values, properties=others)
    stack_json.write_previous_pose(stack, saved)
    controls = stack_json.read_controls(stack)
    stack_json.write_controls(stack, {current(b): current(c) for b, c in controls.items()})
    stack_json.write_bone_names(stack, target.data.bones.keys())
    stack_json.write_limbs(stack, [limb.renamed(current) for limb in stack_json.read_limbs(stack)])
    fields: list[tuple[object, str]] = []
    fields += [(item, "bone") for item in (*stack.offsets, *stack.spines, *stack.foot_bones)]
    fields += [(item, end) for item in stack.chains for end in ("target_first", "target_last")]
    fields += [(item, field) for item in stack.bone_pins for field in ("bone", "leader")]
    with suppress_updates():
        for item, field in fields:
            setattr(item, field, current(getattr(item, field)))
