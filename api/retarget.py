"""Retarget between two armatures in the open file."""

import os
from collections.abc import Sequence
from typing import Any

import bpy
from bpy.types import Action, Object

from ..bridge.system.disk import as_path
from ..core.analysis.contacts import Contact
from ..core.errors import PosewrightError
from ..core.retarget.chains import BoneMap
from ..core.rig.body.model import SIDES
from ..core.settings import LAST_FRAME, Spec
from ..core.stack.recipe import RETARGET_GROUPS, Recipe, with_settings
from ..properties.stack import suppress_updates
from ..services.stack.bake import Job, bake, editable_stack, read_source
from ..services.stack.report import Report
from ..services.stack.scene_inputs import Pin, SceneRefs
from .maps import read_map
from .stack import retarget_name


def retarget(
    source: Object,
    target: Object,
    *,
    action: Action | None = None,
    bone_map: str | os.PathLike[str] | None = None,
    contacts: Sequence[Contact] | None = None,
    pins: Sequence[Pin] = (),
    **settings: Any,
) -> Report:
    """Put the motion of armature `source` on armature `target`, as a new assigned action.

    `action` is used in place of what the source plays, `bone_map` is the path of a JSON map,
    `contacts` replace the detected ones, and `pins` hold hands to objects. Settings that are not
    given take their defaults, so earlier calls have no effect. All are left on the target's stack.
    """
    stack = editable_stack(target)
    check_action(action)
    check_pins(pins)
    recipe = make_recipe(bone_map, settings, contacts)
    clip, name = read_source(source, target, action), retarget_name(source, action, target)
    scene_refs = SceneRefs(pins=tuple(pins))
    report = bake(target, Job(name, recipe, clip, scene_refs=scene_refs, given=True, fresh=True))
    with suppress_updates():
        stack.source, stack.source_action = source, action
    return report


def make_recipe(
    bone_map: str | os.PathLike[str] | None,
    settings: dict[str, Any],
    contacts: Sequence[Contact] | None = None,
) -> Recipe:
    check_contacts(contacts)
    chains = BoneMap() if bone_map is None else read_map(as_path(bone_map, "bone_map"))
    return with_settings(Recipe(bone_map=chains, contacts=contacts), settings, RETARGET_GROUPS)


def check_action(action: object) -> None:
    if not isinstance(action, Action | None):
        raise PosewrightError(f"'action' is {action!r}; give one of bpy.data.actions.")


def check_contacts(contacts: object) -> None:
    listed = isinstance(contacts, Sequence) and all(isinstance(c, Contact) for c in contacts)
    if contacts is not None and not listed:
        raise PosewrightError("'contacts' must be a list of api.Contact(leg, start, end).")


def check_pins(pins: object) -> None:
    if not (isinstance(pins, list | tuple) and all(isinstance(pin, Pin) for pin in pins)):
        raise PosewrightError("'pins' must be a list of api.Pin(side, object, start, end).")
    for pin in pins:
        if pin.side not in SIDES:
            raise PosewrightError(f"A pin's side is {pin.side!r}; it must be 'L' or 'R'.")
        if not (isinstance(pin.object, Object) and pin.object in bpy.data.objects.values()):
            raise PosewrightError(
                f"A pin's object is {pin.object!r}; give one of bpy.data.objects."
            )
        for name, least in (("start", -LAST_FRAME), ("end", -LAST_FRAME), ("ease", 0)):
            Spec(0, "", "", least, LAST_FRAME).check(name, getattr(pin, name))
