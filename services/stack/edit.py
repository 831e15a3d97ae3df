"""Edit a stack's steps and lists for the sidebar, and update the result."""

from contextlib import suppress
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
from ...core.rig.body.find import find_body
from ...core.rig.body.model import PARTS, SIDES, other_side
from ...core.stack.table import STEPS
from ...properties import recipe as stored
from ...properties.follow import is_following
from ...properties.matching_store import plays_many_clips
from ...properties.stack_json import read_report, read_trace
from ...properties.stack_types import Stack, Stored
from ...properties.updates import suppress_updates
from . import previous_state, result_action
from .bake import bake, editable_stack
from .jobs import stored_job
from .keyed_settings import drop_layered_settings
from .lifecycle import on_setting_changed, remove_if_idle, update_stack
from .report import Report
from .source_clip import read_source


def add_step(target: Object, step: str) -> None:
    """Add a step and switch it on. Some bring others with them."""
    stack = editable_stack(target)
    if is_following(target) and step != "body":
        raise PosewrightError(
            f"'{target.name}' is following, and warps need a whole clip. Bake it first."
        )
    wanted = {step, *STEPS[step].brings}
    before, added, path = stack.steps, wanted - stack.steps, stack.path
    stack.steps = before | added
    with suppress_updates():
        for each in added:
            setattr(getattr(stack, each), STEPS[each].switch, True)
    if is_following(target):
        on_setting_changed(target)
        return
    try:
        update_stack(target)
    except PosewrightError:
        for each in added:
            stored.drop_step(stack, each)
        with suppress_updates():
            stack.path = path  # which motion matching has without Travel
        raise
    if "time" in added and (trace := read_trace(stack)):
        time: Any = stack.time
        with suppress_updates():  # so that ticking either end trims nothing yet
            time.trim_start = round(float(trace.source_frames.min()))
            time.trim_end = round(float(trace.source_frames.max()))


def remove_step(target: Object, step: str) -> None:
    """Remove a step with its settings and their keys. A stack left empty is removed too."""
    stack = editable_stack(target)
    stored.drop_step(stack, step)
    if remove_if_idle(target, stack):
        return
    if stack.result is not None:
        drop_layered_settings(target, stack, step)
        prefix = f"{actions.SETTINGS_PATH}{step}."
        result = result_action.unshared_result(target, stack)
        actions.remove_curves(result, target, lambda path: path.startswith(prefix))
    on_setting_changed(target)


def add_bones(target: Object, kind: str, selected: list[str]) -> None:
    """Add to the "spine" or "foot_bone" list the selected bones that it lacks, or an empty row."""
    stack = editable_stack(target)
    items = getattr(stack, f"{kind}s")
    with suppress_updates():
        for name in [n for n in selected if all(each.bone != n for each in items)] or [""]:
            items.add().bone = name
    setattr(stack, f"active_{kind}", len(items) - 1)
    on_setting_changed(target)


def moved_since(target: Object, stack: Stack) -> Array:
    """Return the (4, 4) matrix that takes the trace to where the rig now is."""
    if (report := read_report(stack)) is None:
        return np.eye(4)
    then = np.array(report["world"])
    return previous_state.resting_world(target, stack) @ np.linalg.inv(then)


def source_frame(stack: Stack, frame: int) -> int:
    """Return the frame of the source that shows on this frame of the result."""
    trace = read_trace(stack)
    return frame if trace is None else round(float(trace.source_frames[trace.index(frame)]))


def find_chains(target: Object) -> None:
    """Drop any edits and list the chains that are found."""
    stack = editable_stack(target)
    if plays_many_clips(stack):  # whose run finds them for each skeleton
        stack.chains_edited = False
        on_setting_changed(target)
        return
    recipe = stored.read_recipe(stack)
    clip = read_source(stack.source, target, stack.source_action)
    rig = read_body(target)
    *_, chains = match_bodies(clip, rig, replace(recipe, bone_map=BoneMap()).retarget_options)
    stack.chains_edited = False
    stored.write_chains(stack, chains)
    on_setting_changed(target)


def add_chain(target: Object) -> None:
    """Add an empty chain, named after the next of the hips and limbs that has none."""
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
    """Add an offset for the active bone, or an empty row if that bone already has one."""
    stack, active = editable_stack(target), target.data.bones.active
    free = active is not None and all(each.bone != active.name for each in stack.offsets)
    with suppress_updates():
        stack.offsets.add().bone = active.name if free else ""
    stack.active_offset = len(stack.offsets) - 1


def add_pin(target: Object, selected: list[Object], frame: int, length: int) -> None:
    """Add a pin from this frame on, of the nearer hand to a selected object that is free.

    An object is free if the rig does not move it.
    """
    stack = editable_stack(target)
    free = (obj for obj in selected if obj.type != "ARMATURE" and target not in movers(obj))
    with suppress_updates():
        pin = stack.pins.add()
        pin.start, pin.end, pin.reach = frame, frame + length, True
        pin.object = next((obj for obj in free if obj.find_armature() != target), None)
        if pin.object:
            pin.side = _nearer_hand(target, stack, pin.object)
    stack.active_pin = len(stack.pins) - 1
    if pin.object:
        stack.own_pins = True
        on_setting_changed(target)


def pin_own_action(target: Object) -> Report:
    """Make the stack's pins hold on the rig's own action, and start a stack on it if need be."""
    stack = editable_stack(target)
    before, stack.own_pins = stack.own_pins, True
    try:
        return bake(target, stored_job(target, stack, retargets=False))
    except PosewrightError:
        stack.own_pins = before
        raise


def _nearer_hand(target: Object, stack: Stack, obj: Object) -> str:
    hands = {side: arm.target_last for side in SIDES if (arm := stack.chains.get(f"arm.{side}"))}
    if not hands:  # only a retarget lists its chains
        with suppress(PosewrightError):  # the update warns of a rig that has no arms
            body = find_body(read_body(target))
            hands = {arm.side: body.skeleton.names[arm.bones[-1]] for arm in body.arms}
    distances = {
        side: (target.matrix_world @ hand.head - obj.matrix_world.translation).length
        for side, name in hands.items()
        if (hand := target.pose.bones.get(name))
    }
    return min(distances, key=distances.__getitem__, default="L")


def add_bone_pin(target: Object) -> None:
    """Add a pin for the active bone, or an empty row if that bone already has one."""
    stack, active = editable_stack(target), target.data.bones.active
    free = active is not None and all(each.bone != active.name for each in stack.bone_pins)
    with suppress_updates():
        stack.bone_pins.add().bone = active.name if free else ""
    stack.active_bone_pin = len(stack.bone_pins) - 1


def add_contact(target: Object, leg: str, frame: int, length: int) -> None:
    """Add a contact that starts at this frame of the result, and stop detecting contacts."""
    stack = editable_stack(target)
    if (trace := read_trace(stack)) and leg not in trace.legs:
        raise PosewrightError(f"There is no leg '{leg}'; use one of {listing(trace.legs)}.")
    start = source_frame(stack, frame)
    if trace and (steps := np.diff(trace.source_frames[trace.index(frame) :][: length + 1])).size:
        start -= length * bool(np.median(steps) < 0)  # where the source plays backwards
    if stored.read_recipe(stack).mirrors and trace and other_side(leg) in trace.legs:
        leg = other_side(leg)  # the list has the source's legs
    added = Contact(leg, start, start + length)
    stored.write_contacts(stack, [*stored.read_contacts(stack), added])
    stack.contacts_edited, stack.active_contact = True, stored.read_contacts(stack).index(added)
    on_setting_changed(target)


def detect_contacts(target: Object) -> None:
    """Drop any edits to the contacts, and detect them again."""
    editable_stack(target).contacts_edited = False
    on_setting_changed(target)


def plural(kind: str) -> str:
    """Return the name of the stack's list of this kind of item."""
    return f"{kind}es" if kind.endswith("ch") else f"{kind}s"


def active_item(owner: Stored, kind: str) -> Any:
    """Return the selected row of a list such as "chain", "contact" or "bone_pin", or None."""
    items, index = getattr(owner, plural(kind)), getattr(owner, f"active_{kind}")
    return items[index] if 0 <= index < len(items) else None


def remove_item(target: Object, kind: str) -> None:
    """Remove the selected row of a list, which is named as for `active_item`."""
    stack = editable_stack(target)
    items, index = getattr(stack, plural(kind)), getattr(stack, f"active_{kind}")
    items.remove(index)
    stack.error_causes = ""  # they name rows by their place
    setattr(stack, f"active_{kind}", max(min(index, len(items) - 1), 0))
    if kind in ("chain", "contact", "touch"):
        setattr(stack, f"{plural(kind)}_edited", True)
    if not remove_if_idle(target, stack):
        on_setting_changed(target)
