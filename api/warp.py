"""Warp an armature's motion in the open file."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from bpy.types import Action, Collection, Object

from ..core.analysis.contacts import Contact
from ..core.errors import PosewrightError
from ..core.math.vec import Array
from ..core.retarget.chains import BoneMap
from ..core.settings import specs
from ..core.stack.recipe import GROUPS, WARP_GROUPS, Recipe, group_of, with_settings
from ..properties.recipe import read_controls
from ..services.stack import result_action
from ..services.stack.bake import Job, bake, editable_stack
from ..services.stack.report import Report
from ..services.stack.scene_inputs import SceneRefs
from .retarget import check_action, check_contacts
from .stack import own_source, stored_job, warp_name


def warp(
    rig: Object,
    *,
    action: Action | None = None,
    path: Object | None = None,
    look_at: Object | None = None,
    ground: Object | Collection | None = None,
    spine: Sequence[str] = (),
    foot_bones: Sequence[str] = (),
    contacts: Sequence[Contact] | None = None,
    **settings: Any,
) -> Report:
    """Warp the rig's action, or the retarget on its stack, and assign the result.

    Giving a setting or an object adds the step that uses it. A keyable setting may be a dict of
    frames and values. Each call replaces the warps of the last, and rewrites the same action.
    """
    stack, scene_refs = editable_stack(rig), SceneRefs(path, look_at, ground)
    check_action(action)
    check_contacts(contacts)
    _check_scene_refs(scene_refs, {"spine": spine, "foot_bones": foot_bones})
    if {"speed", "speed_scale"} <= settings.keys():
        raise PosewrightError("Give 'speed' or 'speed_scale', not both.")
    keys = {name: _keys(name, v) for name, v in settings.items() if isinstance(v, Mapping)}
    settings |= {name: float(points[0, 1]) for name, points in keys.items()}

    if action is None and stack.retargets and result_action.is_playing(rig, stack):
        job = stored_job(rig, stack, retargets=True)
        warps = {step: GROUPS[step]() for step in ("travel", "stride", "orientation", "slope")}
        recipe, scene_refs = (
            replace(job.recipe, **warps),
            replace(scene_refs, pins=job.scene_refs.pins),
        )
    else:
        result_action.follow_renames(rig, stack)
        action = action or own_source(rig, stack)
        if action is not None and action == stack.result:
            raise PosewrightError(f"'{action.name}' is the stack's own result. Apply it first.")
        recipe = Recipe(bone_map=BoneMap(controls=read_controls(stack)))
        job = Job(warp_name(rig, action), recipe, None, action)
        job = replace(job, fresh=stack.retargets)

    implied = {
        **dict.fromkeys(("travel", "stride", "orientation") * (path is not None), True),
        **dict.fromkeys(("orientation",) * bool(look_at or spine), True),
        **dict.fromkeys(("slope", "foot_ik") * (ground is not None), True),
    }
    recipe = replace(
        with_settings(recipe, implied | settings, WARP_GROUPS),
        contacts=recipe.contacts if contacts is None else contacts,
        spine=spine,
        foot_bones=foot_bones,
        keys={name: partial(_between, points) for name, points in keys.items()},
    )
    if recipe.runs("slope") and ground is None:
        raise PosewrightError("Slope has no ground. Give an object or a collection as 'ground'.")
    return bake(rig, replace(job, recipe=recipe, scene_refs=scene_refs, given=True, keys=keys))


def _check_scene_refs(scene_refs: SceneRefs, bones: Mapping[str, object]) -> None:
    for name in ("path", "look_at", "ground"):
        value = getattr(scene_refs, name)
        if not isinstance(value, Object | None) and not (
            name == "ground" and isinstance(value, Collection)
        ):
            also = " or bpy.data.collections" * (name == "ground")
            raise PosewrightError(f"'{name}' is {value!r}; give one of bpy.data.objects{also}.")
    for name, names in bones.items():
        if not (isinstance(names, list | tuple) and all(isinstance(each, str) for each in names)):
            raise PosewrightError(f"'{name}' is {names!r}; give a list of bone names.")


def _between(points: Array, frames: Array) -> Array:
    return np.interp(frames, points[:, 0], points[:, 1])


def _keys(name: str, points: Mapping[Any, Any]) -> Array:
    spec = specs(GROUPS[group_of(name, WARP_GROUPS)])[name]
    if not spec.keyable:
        raise PosewrightError(f"'{name}' cannot be keyed. Give it one value.")
    if not points or not all(isinstance(f, Real) and math.isfinite(f) for f in points):
        raise PosewrightError(f"The keys of '{name}' must be frames and values: {{1: 0, 30: 1}}.")
    for value in points.values():
        spec.check(name, value)
    return np.array(sorted(points.items()), float)
