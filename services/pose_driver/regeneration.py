"""Rebuild a rig's pose drivers and helper bones after Rigify has generated it again."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import bpy
from bpy.app.handlers import persistent
from bpy.types import Object

from ...bridge.pose_driver import added_bones, rig_state, rigify
from ...bridge.pose_driver.bone_setup import BoneSetup
from ...bridge.pose_driver.plan import array_prefix
from ...bridge.rig.constrained_bones import is_corrective
from ...core.errors import PosewrightError
from ...core.pose_driver.bone_blend import weight_bones_needed
from ...core.pose_driver.model import Driver
from ...properties.pose_driver import FORMAT_VERSION, drivers_of, write_driver
from . import store
from .renames import renamed_bones
from .store import PoseDriver, definition


@dataclass(frozen=True)
class Before:
    """What is known of a rig from just before Rigify emptied it."""

    names: list[str] = field(default_factory=list)
    renamed: Mapping[str, str] = field(default_factory=dict)  # since the last edit of a driver
    generated: set[str] = field(default_factory=set)  # the bones that are known to be Rigify's
    rests: dict[str, Any] = field(default_factory=dict)  # of the other bones that drivers need
    setups: dict[str, BoneSetup] = field(default_factory=dict)

    @classmethod
    def of(cls, rig: Object, earlier: "Before") -> "Before":
        """Look at a rig. `earlier` has the helpers that a failed generation has left out."""
        bones, drivers = rig.pose.bones, list(map(definition, store.list_drivers(rig)))
        found = cls(bones.keys(), renamed_bones(rig), rigify.own_bones(rig))
        waiting = [bone for each in drivers for bone in (*each.read_bones, *each.driven_bones)]
        for name in waiting:
            if name in found.generated or name in found.rests:
                continue
            if name in bones:
                rest, setup = added_bones.describe(rig, name), BoneSetup.of(bones[name])
            elif name in earlier.rests:
                rest, setup = earlier.rests[name], earlier.setups[name]
            else:
                continue
            found.rests[name], found.setups[name] = rest, setup
            waiting += [rest["parent"], *setup.subtargets]
        return found


def was_emptied(rig: Object) -> bool:
    """Tell whether the rig's pose drivers have lost every driver and constraint that they had."""
    starts = tuple(array_prefix(item.uid) for item in drivers_of(rig).drivers)
    curves = rig.animation_data.drivers if rig.animation_data else ()
    return any(key.startswith(starts) for key in rig.keys()) and not (  # noqa: SIM118
        any(curve.data_path.removeprefix('["').startswith(starts) for curve in curves)
        or any(is_corrective(each) for bone in rig.pose.bones for each in bone.constraints)
    )


def _note_bones(rig: Object, renamed: Mapping[str, str]) -> None:
    """Note the bones as they are, so that only those `renamed` are taken for renamed ones."""
    group, old_name = drivers_of(rig), {new: old for old, new in renamed.items()}
    group.bone_names = json.dumps([old_name.get(name, name) for name in rig.data.bones.keys()])  # noqa: SIM118
    group.bone_places = json.dumps(rig_state.rest_places(rig).round(5).tolist())


def _lost_helpers(rig: Object, before: Before, renamed: Mapping[str, str]) -> dict[str, Any]:
    """Describe the missing bones that are not Rigify's and can be placed, parents first."""
    known: dict[str, Any] = {}
    group, have = drivers_of(rig), set(rig.data.bones.keys())
    ever = {*have, *before.names, *json.loads(group.bone_names or "[]")}
    # A bone that is back under its old name is Rigify's, whatever the user had renamed it to.
    own = before.generated | {new for old, new in before.renamed.items() if old in have}

    def users(rests: Mapping[str, Any]) -> dict[str, Any]:
        return {
            name: rest
            for name, rest in rests.items()
            if name in have or not (name in own or rigify.is_own_bone(name, rest["parent"], ever))
        }

    for item in group.drivers:
        rests = users(json.loads(item.driven_rests or "{}"))
        item.driven_rests = json.dumps(rests)  # the names that tell Rigify's bones will be gone
        known |= {renamed.get(name, name): rest for name, rest in rests.items()}
    known |= users(before.rests)
    lost: dict[str, Any] = {}
    while ready := {
        name: rest
        for name, rest in known.items()
        if name not in have and (not rest["parent"] or rest["parent"] in have)
    }:
        lost |= ready
        have |= ready.keys()
    return lost


def restore_bones(rig: Object, before: Before | None = None) -> list[str]:
    """Make the helper and weight bones that a Rigify rig has lost, and name the helpers.

    `before` is given if the rig has just been generated, so that no new bone is an old one renamed.
    """
    group = store.editable(rig)
    if before is None:
        before, renamed = Before(), renamed_bones(rig)
    else:
        renamed = {old: new for old, new in before.renamed.items() if old not in rig.data.bones}
    if lost := _lost_helpers(rig, before, renamed):
        added_bones.add_bones(rig, lost)
    for name in lost.keys() & before.setups.keys():
        before.setups[name].give_to(rig.pose.bones[name])
    _note_bones(rig, renamed)
    if group.use_weight_bones:
        counts = {d.uid: weight_bones_needed(definition(d)) for d in store.list_drivers(rig)}
        added_bones.fit_weight_bones(rig, {uid: count for uid, count in counts.items() if count})
        _note_bones(rig, renamed)
    return list(lost)


def _give_up(driver: PoseDriver, now: Driver, error: PosewrightError, before: Before) -> None:
    """Put a driver's outputs at rest, as they would stay stuck, and have the panel say why."""
    write_driver(item := store.item_of(driver), now)
    store.remove_compiled(driver)
    unplaced = {
        name: rest for name, rest in before.rests.items() if name not in driver.rig.pose.bones
    }
    item.driven_rests = json.dumps(json.loads(item.driven_rests) | unplaced)
    item.error = f"Rigify has generated the rig again. {error}"


def rebuild(rig: Object, before: Before) -> list[str]:
    """Bring back all that Rigify has deleted, and name the helper bones that were made again.

    A driver that cannot be brought back gets an error, and becomes the active one.
    """
    helpers = restore_bones(rig, before)
    group = drivers_of(rig)
    for driver in store.list_drivers(rig):
        try:
            store.commit(driver, definition(driver))
        except PosewrightError as error:
            _give_up(driver, definition(driver), error, before)
    for index, item in reversed(list(enumerate(group.drivers))):
        if item.error:
            group.active_driver = index
    return helpers


_waiting: dict[int, Before] = {}  # by the session_uid of a rig that Rigify is at work on
_earlier: dict[int, Before] = {}  # the same, from the last time


@persistent
def _on_update(*_: Any) -> None:
    """Look at a rig as Rigify starts on it, and rebuild once it has finished.

    Rigify's operator updates the scene once more as it ends, so both are one undo step.
    """
    if (generator := rigify.generator()) is not None:
        rig = getattr(generator, "obj", None)
        if rig is not None and rig.session_uid not in _waiting and _has_drivers(rig):
            _waiting[rig.session_uid] = Before.of(rig, _earlier.get(rig.session_uid, Before()))
    elif _waiting:
        _earlier.update(waiting := _waiting.copy())
        _waiting.clear()  # as rebuilding updates the scene too
        for rig in [each for each in bpy.data.objects if each.session_uid in waiting]:
            rebuild(rig, waiting[rig.session_uid])
            for error in filter(None, (item.error for item in drivers_of(rig).drivers)):
                print(f"Posewright: {error}")  # for a script, which has no panel


def _has_drivers(rig: Any) -> bool:
    group = rig.posewright_drivers
    return bool(group.drivers) and group.version <= FORMAT_VERSION and not store.is_linked(rig)


def attach() -> None:
    bpy.app.handlers.depsgraph_update_post.append(_on_update)


def detach() -> None:
    bpy.app.handlers.depsgraph_update_post.remove(_on_update)
    _waiting.clear()
    _earlier.clear()
