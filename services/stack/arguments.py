"""Check what a script or the command line gives for a stack, and make a Recipe of it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import bpy
import numpy as np
from bpy.types import Action, Collection, Object

from ...bridge.system.disk import as_path
from ...core.analysis.contacts import Contact
from ...core.errors import PosewrightError
from ...core.math.vec import Array
from ...core.retarget.chains import BoneMap
from ...core.retarget.part import PartChoice
from ...core.settings import LAST_FRAME, PartSettings, Spec, specs
from ...core.skin.touches import Touch, check_touch
from ...core.stack.recipe import (
    GROUPS,
    RETARGET_GROUPS,
    Recipe,
    group_of,
    with_settings,
)
from ...core.steps.context import SettingCurve
from ...core.steps.pins import PIN_SIDES
from ...core.steps.time.settings import CURVE
from .map_files import read_map
from .part import Part
from .scene_inputs import Pin, SceneRefs

MAX_FPS = 1000.0
BODY_LISTS = ("include", "exclude", "touches")  # given along with the settings, for Body Contact


def make_recipe(
    bone_map: str | os.PathLike[str] | None,
    settings: dict[str, Any],
    contacts: Sequence[Contact] | None = None,
) -> Recipe:
    """Make a retarget's recipe from the path of a bone map, settings by name, and contacts."""
    check_contacts(contacts)
    chains = BoneMap() if bone_map is None else read_map(as_path(bone_map, "bone_map"))
    recipe = with_settings(Recipe(bone_map=chains, contacts=contacts), {"body_contact": True})
    return with_arguments(recipe, settings, RETARGET_GROUPS)


def with_arguments(
    recipe: Recipe, settings: Mapping[str, Any], groups: Sequence[str] = tuple(GROUPS)
) -> Recipe:
    """Change a recipe's settings by name. Each is a value, or a mapping from frames to values."""
    if lists := {name: settings[name] for name in BODY_LISTS if settings.get(name) is not None}:
        recipe = _with_body_lists(with_settings(recipe, {"body_contact": True}), **lists)
    settings = {name: value for name, value in settings.items() if name not in BODY_LISTS}
    keyed = (name for name, value in settings.items() if isinstance(value, Mapping))
    keys = {name: SettingCurve(_setting_keys(name, settings[name], groups)) for name in keyed}
    if CURVE in settings:
        _check_time_curve(settings)
    values = {**settings, **{name: float(curve.points[0, 1]) for name, curve in keys.items()}}
    return replace(with_settings(recipe, values, groups), keys={**recipe.keys, **keys})


def _with_body_lists(
    recipe: Recipe, include: Any = None, exclude: Any = None, touches: Any = None
) -> Recipe:
    if include is not None or exclude is not None:
        shape: dict[str, bool] = {}
        for argument, names in (("include", include), ("exclude", exclude)):
            listed = isinstance(names, list | tuple) and all(isinstance(n, str) for n in names)
            if names is not None and not listed:
                raise PosewrightError(
                    f"'{argument}' is {names!r}; give a list of names of meshes or vertex groups."
                )
            for name in (name for name in names or () if argument == "exclude" and shape.get(name)):
                raise PosewrightError(f"'{name}' is both included and excluded. Take one out.")
            shape |= dict.fromkeys(names or (), argument == "include")
        recipe = replace(recipe, shape=shape)
    if touches is None:
        return recipe
    if not (isinstance(touches, list | tuple) and all(isinstance(t, Touch) for t in touches)):
        raise PosewrightError("'touches' must be a list of api.Touch(side, part, start, end).")
    for touch in touches:
        for name in ("start", "end"):
            Spec(0, "", "", -LAST_FRAME, LAST_FRAME).check(name, getattr(touch, name))
        check_touch(touch)
    return replace(recipe, touches=tuple(touches))


def _check_time_curve(settings: Mapping[str, Any]) -> None:
    if not isinstance(settings[CURVE], Mapping):
        raise PosewrightError(
            f"'{CURVE}' is {settings[CURVE]!r}; give frames of the result, each with the source's "
            "frame to show: {1: 1, 60: 30}."
        )
    for name, neutral in (("rate", 1), ("reverse", False)):
        if settings.get(name, neutral) != neutral:
            raise PosewrightError(f"Give '{CURVE}' or '{name}', not both.")


def _setting_keys(name: str, values_by_frame: Mapping[Any, Any], groups: Sequence[str]) -> Array:
    """Check the keys of a setting, and return them as (keys, 2) frames and values in order."""
    spec = specs(GROUPS[group_of(name, groups)])[name]
    if not spec.keyable:
        raise PosewrightError(f"'{name}' cannot be keyed. Give it one value.")
    finite = all(isinstance(f, Real) and abs(float(f)) <= LAST_FRAME for f in values_by_frame)
    if not (values_by_frame and finite):
        raise PosewrightError(f"The keys of '{name}' must be frames and values: {{1: 0, 30: 1}}.")
    for value in values_by_frame.values():
        spec.check(name, value)
    return np.array(sorted(values_by_frame.items()), float)


def split_part(
    settings: Mapping[str, Any], onto: Action | str | None
) -> tuple[Part | None, dict[str, Any]]:
    """Take out the settings of a part of the body. There is no part if all of it is retargeted."""
    own = {name: value for name, value in settings.items() if name in specs(PartSettings)}
    others = {name: value for name, value in settings.items() if name not in own}
    chains: tuple[str, ...] = ()
    if isinstance(named := own.get("part"), list | tuple):
        if not (named and all(isinstance(each, str) for each in named)):
            raise PosewrightError(f"'part' is {named!r}; give the names of one or more chains.")
        chains, own["part"] = tuple(named), "CHAINS"
    choice = PartChoice(PartSettings(**own), chains)
    if onto is not None or choice.settings.part != "WHOLE_BODY":
        return Part(choice, onto), others
    for name in own.keys() - {"part"}:
        raise PosewrightError(f"'{name}' is for a part of the body. Give 'part' too.")
    return None, others


def check_action(action: object, argument: str = "action") -> None:
    if not isinstance(action, Action | None):
        raise PosewrightError(f"'{argument}' is {action!r}; give one of bpy.data.actions.")


def check_switch(argument: str, value: object) -> None:
    Spec(False, "", "").check(argument, value)


def check_contacts(contacts: object) -> None:
    listed = isinstance(contacts, Sequence) and all(isinstance(c, Contact) for c in contacts)
    if contacts is not None and not listed:
        raise PosewrightError("'contacts' must be a list of api.Contact(leg, start, end).")


def check_pins(pins: object) -> None:
    if not (isinstance(pins, list | tuple) and all(isinstance(pin, Pin) for pin in pins)):
        raise PosewrightError("'pins' must be a list of api.Pin(side, object, start, end).")
    for pin in pins:
        if pin.side not in PIN_SIDES:
            raise PosewrightError(
                f"A pin's side is {pin.side!r}; it must be 'L' or 'R' for a hand, or 'HIPS'."
            )
        if not (isinstance(pin.object, Object) and pin.object in bpy.data.objects.values()):
            raise PosewrightError(
                f"A pin's object is {pin.object!r}; give one of bpy.data.objects."
            )
        for name, least in (("start", -LAST_FRAME), ("end", -LAST_FRAME), ("ease", 0)):
            Spec(0, "", "", least, LAST_FRAME).check(name, getattr(pin, name))
        for name in ("reach", "rotation"):
            Spec(False, "", "").check(name, getattr(pin, name))


def check_scene_refs(scene_refs: SceneRefs) -> None:
    for name, value in (("path", scene_refs.path), ("look_at", scene_refs.look_at)):
        if not isinstance(value, Object | None):
            raise PosewrightError(f"'{name}' is {value!r}; give one of bpy.data.objects.")
    if not isinstance(scene_refs.ground, Object | Collection | None):
        raise PosewrightError(
            f"'ground' is {scene_refs.ground!r}; "
            "give one of bpy.data.objects or bpy.data.collections."
        )


def check_bone_names(argument: str, names: object) -> None:
    if not (isinstance(names, list | tuple) and all(isinstance(each, str) for each in names)):
        raise PosewrightError(f"'{argument}' is {names!r}; give a list of bone names.")


def check_one_speed(settings: Mapping[str, object]) -> None:
    if {"speed", "speed_scale"} <= settings.keys():
        raise PosewrightError("Give 'speed' or 'speed_scale', not both.")


def check_fps(fps: object, argument: str = "fps") -> None:
    if fps is not None and not (isinstance(fps, Real) and 1 <= float(fps) <= MAX_FPS):
        raise PosewrightError(f"'{argument}' is {fps!r}; it must be from 1 to {MAX_FPS:g}.")
