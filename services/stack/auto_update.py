"""Bring results up to date when keys or objects that steer them are edited."""

from typing import Any

import bpy
from bpy.app.handlers import persistent
from bpy.types import Object

from ...bridge.rig import skinning
from ...bridge.system import cache
from ...core.errors import PosewrightError
from ...properties.stack_types import Stack
from ..follow import handlers
from ..layers import hold
from ..layers.layout import lengthen_strips
from ..matching.changes import library_inputs
from ..sequence.changes import clip_inputs
from . import renames, result_action
from .bake import editable_stack
from .lifecycle import on_setting_changed, update_hold
from .part import base_of
from .scene_inputs import SceneRefs, fingerprint

DELAY = 0.15  # seconds from an edit to the update, so that a burst of edits updates once
# These operators hold on to keys while they run, so the action must not be rewritten under them.
_BUSY: tuple[str, ...] = (
    "TRANSFORM_OT",
    "GRAPH_OT",
    "ACTION_OT",
    "ANIM_OT",
    "NLA_OT",
    "POSE_OT",
    "SCULPT_OT",
)
_BUSY += ("POSEWRIGHT_OT_drive",)  # which poses the rig itself
_edited: set[int] = set()


def refresh(edited: set[int] | None = None) -> None:
    """Update the out-of-date stacks that depend on these session_uids, or all such stacks."""
    for rig in [obj for obj in bpy.context.scene.objects if obj.type == "ARMATURE"]:
        try:
            stack = editable_stack(rig)
        except PosewrightError:
            continue
        if not result_action.is_playing(rig, stack) or (
            edited and not edited & _inputs(rig, stack)
        ):
            continue
        renames.follow_renames(rig, stack)
        if layers := result_action.layers_of(rig, stack):
            lengthen_strips(layers)
        if (now := fingerprint(rig, stack)) != stack.fingerprint:
            stack.fingerprint = now  # so that a failure is not tried again
            on_setting_changed(rig)
        elif hold.is_stale(rig, stack):
            update_hold(rig)


def _inputs(rig: Object, stack: Stack) -> set[int]:
    """Return the session_uids of the data whose edits can change the result."""
    scene_refs = SceneRefs.stored(stack)
    moving, shaped = scene_refs.objects(rig)
    owners = [rig, *moving, *(obj.data for obj in moving if obj.type == "CURVE")]
    keys = [each.animation_data.action for each in owners if each.animation_data]
    keys += (clips := clip_inputs(stack) + library_inputs(stack))
    keys.append(base_of(stack))
    scene = bpy.context.scene if moving or shaped or clips else None  # all that a deletion touches
    if layers := result_action.layers_of(rig, stack):
        keys += [stack.result, *layers.actions(), bpy.context.scene]
    return {
        each.session_uid for each in (*owners, *shaped, *keys, scene_refs.ground, scene) if each
    }


def is_busy() -> bool:
    """Tell whether a render or a drag is going on."""
    windows = bpy.context.window_manager.windows
    modal = (each.bl_idname for window in windows for each in window.modal_operators)
    return bpy.app.is_job_running("RENDER") or any(name.startswith(_BUSY) for name in modal)


def _when_idle() -> float | None:
    """Run the updates as a timer, or wait again while Blender is busy."""
    if is_busy():
        return DELAY
    edited = set(_edited)
    _edited.clear()
    refresh(edited)
    handlers.refresh(edited)
    return None


@persistent
def _on_edit(scene: Any, graph: Any) -> None:
    if scene == bpy.context.scene and bpy.data.armatures:
        _edited.update(update.id.original.session_uid for update in graph.updates)
        if graph.id_type_updated("MESH"):
            skinning.forget_weights()
        if _edited and not bpy.app.timers.is_registered(_when_idle):
            bpy.app.timers.register(_when_idle, first_interval=DELAY)


def attach() -> None:
    if not bpy.app.background:  # timers never run there, and scripts call update_stack
        bpy.app.handlers.depsgraph_update_post.append(_on_edit)


def detach() -> None:
    if _on_edit in bpy.app.handlers.depsgraph_update_post:
        bpy.app.handlers.depsgraph_update_post.remove(_on_edit)
    if bpy.app.timers.is_registered(_when_idle):
        bpy.app.timers.unregister(_when_idle)
    cache.clear_caches()
