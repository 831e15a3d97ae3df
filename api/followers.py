"""Start, stop and bake live retargeting."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from bpy.types import Collection, Object

from ..core.errors import PosewrightError
from ..core.follow.levels import FollowSettings
from ..core.settings import ONE_CLIP_SETTINGS, specs
from ..core.stack.recipe import group_of, with_settings
from ..services.follow import lifecycle
from ..services.follow.lifecycle import FollowSetup, FollowStatus
from ..services.stack.arguments import BODY_LISTS, check_pins, check_scene_refs, make_recipe
from ..services.stack.report import Report
from ..services.stack.scene_inputs import Pin, SceneRefs

_LIVE_GROUPS = ("retarget", "hands", "control", "body")
_WHOLE_CLIP = ("touches", "body_touches", "body_smoothing", *ONE_CLIP_SETTINGS)
_PLANTING = (
    *("foot_lock", "foot_ik_lod", "contact_speed", "contact_height", "release", "soft_reach"),
    *("pelvis_drop", "ankle_limit", "step_height", "body_tilt"),
)


def follow(
    source: Object,
    target: Object | Sequence[Object],
    lod: float | None = None,
    *,
    bone_map: str | os.PathLike[str] | None = None,
    pins: Sequence[Pin] = (),
    plant_feet: bool = False,
    ground: Object | Collection | None = None,
    **settings: Any,
) -> None:
    """Make one armature, or each of several, follow another as it is posed or played.

    No keys are written, so a follower moves only while Posewright is enabled. The result of a
    follower's stack is unassigned, and stays as an ordinary action.

    Args:
        source: The armature to follow.
        target: The character's armature, or a list of them.
        lod: The level of detail, where 0 is full detail. Without one, the level goes by the
            distance to the scene's camera.
        bone_map: The path of a JSON bone map. Without one, the chains are found.
        pins: Hands to hold to objects.
        plant_feet: Keep planted feet still. Giving a ground switches this on.
        ground: The object or collection to walk on.
        **settings: `lod_distance`, `lod_band`, and the settings of `retarget` that need only one
            frame. With planted feet, also those of Foot IK but for `foothold`, and Slope's
            `step_height` and `body_tilt`. Those that are not given take their defaults.

    Raises:
        PosewrightError: If an argument is wrong, a setting needs a whole clip, or any target
            cannot follow. Then no target starts.
    """
    targets: list[Any] = list(target) if isinstance(target, list | tuple) else [target]
    if lod is not None:
        specs(FollowSettings)["level"].check("lod", lod)
    distances = {n: settings.pop(n) for n in ("lod_distance", "lod_band") if n in settings}
    detail = FollowSettings(lod is None, lod or 0.0, **distances, plant_feet=plant_feet)
    detail = replace(detail, plant_feet=plant_feet or ground is not None)
    planting = {name: settings.pop(name) for name in _PLANTING if name in settings}
    if planting and not detail.plant_feet:
        raise PosewrightError(
            f"'{next(iter(planting))}' needs a whole clip, or planted feet. "
            "Add plant_feet=True, or leave it out."
        )
    recipe = with_settings(make_recipe(bone_map, settings), planting)
    for name in settings:
        if name in _WHOLE_CLIP or not (name in BODY_LISTS or group_of(name) in _LIVE_GROUPS):
            raise PosewrightError(f"'{name}' needs a whole clip. Leave it out, or use retarget.")
    check_pins(pins)
    scene_refs = SceneRefs(ground=ground, pins=tuple(pins))
    check_scene_refs(scene_refs)
    lifecycle.start_following(source, targets, FollowSetup(recipe, scene_refs, detail))


def stop_following(target: Object) -> None:
    """Stop an armature following, and put back the pose that it had.

    Raises:
        PosewrightError: If it is not following.
    """
    lifecycle.stop_following(target)


def bake_follow(target: Object) -> Report:
    """Stop an armature following, and key the same motion over all of the source's frames.

    A level of detail that is keyed or goes by distance is baked in full detail. Body Contact then
    sees the whole clip, so it is smoothed, and rests and touches are added. Planted feet become
    Foot IK, and a ground becomes Slope.

    Returns:
        The new action, which is the result of the armature's stack, with its figures and warnings.

    Raises:
        PosewrightError: If it is not following, or its source is gone or has no motion.
    """
    return lifecycle.bake_follow(target)


def follow_status(target: Object) -> FollowStatus | None:
    """Tell how an armature followed on the last frame or edit.

    Returns:
        Its source, level of detail, time taken and error, or None if it is not following.
    """
    return lifecycle.follow_status(target)
