"""Edits to a stack's steps and lists, for the sidebar. Not public."""

from dataclasses import replace
from typing import Any

import numpy as np
from bpy.types import Object

from ...bridge.anim import actions
from ...bridge.controls.rig_reader import read_body
from ...bridge.scene.dependencies import movers
from ...core.analysis.contacts import Contact
from ...core.errors import PosewrightError, listing
from ...core.math.vec import Array
from ...core.retarget.chains import BoneMap, Chain, default_settings
from ...core.retarget.solve import match_bodies
from ...core.rig.body.model import PARTS, SIDES
from ...core.stack.recipe import STEPS
from ...properties import recipe as stored
from ...properties.follow import is_following
from ...properties.stack import suppress_updates
from ...properties.stack_json import read_report, read_trace
from ...properties.stack_types import Stack
from . import result_action
from .bake import editable_stack, read_source
from .lifecycle import on_setting_changed, remove_stack, update_stack


def add_step(target: Object, step: str) -> None:
    """Slope brings Foot IK with it, as does Travel."""
    stack = editable_stack(target)
    if is_following(target):
        raise PosewrightError(
            f"'{target.name}' is following, and warps need a whole clip. Bake it first."
        )
    before, added = stack.steps, {step, *["feet"] * (step in ("slope", "travel"))} - stack.steps
    stack.steps = before | added
    with suppress_updates():
        for each in added:
            setattr(getattr(stack, each), STEPS[each], True)
    try:
        update_stack(target)
    except PosewrightError:
        for each in added:
            stored.drop_step(stack, each)
        raise


def remove_step(target: Object, step: str) -> None:
    """With its keys. A stack with nothing left in it goes too."""
    stack = editable_stack(target)
    if stack.result is not None and not (stack.retargets or stack.steps - {step}):
        remove_stack(target)
        return
    stored.drop_step(stack, step)
    if stack.result is not None:
        own = f"{actions.SETTINGS_PATH}{step}."
        result = result_action.unshared_result(target, stack)
        actions.remove_curves(result, target, lambda path: path.startswith(own))
    on_setting_changed(target)


def add_bones(target: Object, kind: str, selected: list[str]) -> None:
    """To the "spine" or "foot_bone" list: those that it lacks, or else an empty row."""
    stack = editable_stack(target)
    items = getattr(stack, f"{kind}s")
    with suppress_updates():
        for name in [n for n in selected if all(each.bone != n for each in items)] or [""]:
            items.add().bone = name
    setattr(stack, f"active_{kind}", len(items) - 1)
    on_setting_changed(target)


def moved_since(target: Object, stack: Stack) -> Array:
    """The matrix that takes the trace to where the rig now is."""
    if (report := read_report(stack)) is None:
        return np.eye(4)
    then = np.array(report["world"])
    return result_action.resting_world(target, stack) @ np.linalg.inv(then)


def source_frame(stack: Stack, frame: int) -> int:
    """The frame of the source that shows on this frame of the result."""
    known = read_trace(stack)
    return frame if known is None else round(float(known.source_frames[known.index(frame)]))


def find_chains(target: Object) -> None:
    """Drop any edits and list the chains that are found."""
    stack = editable_stack(target)
    recipe = stored.read_recipe(stack)
    clip = read_source(stack.source, target, stack.source_action)
    rig = read_body(target)
    *_, chains = match_bodies(clip, rig, replace(recipe, bone_map=BoneMap()))
    stack.chains_edited = False
    stored.write_chains(stack, chains)
    on_setting_changed(target)


def add_chain(target: Object) -> None:
    """An empty chain, named after the next part that a body cannot do without."""
    stack = editable_stack(target)
    if not stack.chains and stack.source:
        try:
            find_chains(target)
        except PosewrightError:
            stack.chains_edited = True  # no body was found, so the user is about to name one
    needed = [part for part in PARTS if part.startswith(("hips", "leg", "arm"))]
    numbered = (f"chain {number}" for number in range(1, len(stack.chains) + 2))
    name = next(name for name in (*needed, *numbered) if name not in stack.chains)
    stored.add_chain(stack, Chain(name, ("", ""), ("", ""), default_settings(name)))
    stack.chains_edited, stack.active_chain = True, len(stack.chains) - 1


def add_offset(target: Object) -> None:
    """For the active bone, if there is one and it has none."""
    stack, active = editable_stack(target), target.data.bones.active
    free = active is not None and all(each.bone != active.name for each in stack.offsets)
    with suppress_updates():
        stack.offsets.add().bone = active.name if free else ""
    stack.active_offset = len(stack.offsets) - 1


def add_pin(target: Object, selected: list[Object], frame: int, length: int) -> None:
    """From this frame on. A selected object that the rig does not move gets the nearer hand."""
    stack = editable_stack(target)
    free = (obj for obj in selected if obj.type != "ARMATURE" and target not in movers(obj))
    with suppress_updates():
        pin = stack.pins.add()
        pin.start, pin.end = frame, frame + length
        pin.object = next((obj for obj in free if obj.find_armature() != target), None)
        if pin.object:
            pin.side = _nearer_hand(target, stack, pin.object)
    stack.active_pin = len(stack.pins) - 1
    if pin.object:
        on_setting_changed(target)


def _nearer_hand(target: Object, stack: Stack, obj: Object) -> str:
    gaps = {
        side: (target.matrix_world @ hand.head - obj.matrix_world.translation).length
        for side in SIDES
        if (arm := stack.chains.get(f"arm.{side}"))
        and (hand := target.pose.bones.get(arm.target_last))
    }
    return min(gaps, key=gaps.__getitem__, default="L")


def add_bone_pin(target: Object) -> None:
    """For the active bone, if there is one and it has none."""
    stack, active = editable_stack(target), target.data.bones.active
    free = active is not None and all(each.bone != active.name for each in stack.bone_pins)
    with suppress_updates():
        stack.bone_pins.add().bone = active.name if free else ""
    stack.active_bone_pin = len(stack.bone_pins) - 1


def add_contact(target: Object, leg: str, frame: int, length: int) -> None:
    stack = editable_stack(target)
    if (known := read_trace(stack)) and leg not in known.legs:
        raise PosewrightError(f"There is no leg '{leg}'; use one of {listing(known.legs)}.")
    start = source_frame(stack, frame)
    added = Contact(leg, start, start + length)
    stored.write_contacts(stack, [*stored.read_contacts(stack), added])
    stack.contacts_edited, stack.active_contact = True, stored.read_contacts(stack).index(added)
    on_setting_changed(target)


def detect_contacts(target: Object) -> None:
    editable_stack(target).contacts_edited = False
    on_setting_changed(target)


def active_item(stack: Stack, kind: str) -> Any:
    """The selected row of a list such as "chain", "contact" or "bone_pin", or None."""
    items, index = getattr(stack, f"{kind}s"), getattr(stack, f"active_{kind}")
    return items[index] if 0 <= index < len(items) else None


def remove_item(target: Object, kind: str) -> None:
    stack = editable_stack(target)
    items, index = getattr(stack, f"{kind}s"), getattr(stack, f"active_{kind}")
    items.remove(index)
    setattr(stack, f"active_{kind}", max(min(index, len(items) - 1), 0))
    if kind in ("chain", "contact"):
        setattr(stack, f"{kind}s_edited", True)
    on_setting_changed(target)
