"""Key what pose drivers do, so that it plays without them."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from ...bridge.anim import actions, data_paths
from ...bridge.anim.actions import Track
from ...bridge.pose_driver import baked, rig_state
from ...bridge.pose_driver.plan import Place
from ...bridge.poses import played
from ...bridge.poses.values import Property, visiting
from ...core.errors import PosewrightError
from ...core.limits import MOST_MADE_FRAMES
from ...core.math import rotation_modes
from ...core.pose_driver.bone_blend import bone_blends
from ...core.pose_driver.model import Driver
from ...properties.pose_driver import bones_to_json
from ...properties.stack import stack_of
from ..stack import ownership, result_action
from . import store
from .capture import weigher
from .changes import changed_driver
from .store import PoseDriver, definition


def bake_drivers(
    rig: Object,
    start: int | None = None,
    end: int | None = None,
    drivers: Sequence[PoseDriver] | None = None,
) -> None:
    """Key what the drivers do on every frame, by default the scene's, and mute them.

    Actions that get keys are copied first, and the originals are kept.
    """
    store.editable(rig)
    scene, live = bpy.context.scene, {d: definition(d) for d in drivers or store.list_drivers(rig)}
    live = {each: now for each, now in live.items() if not now.settings.mute and now.targets}
    start, end = (
        scene.frame_start if start is None else start,
        scene.frame_end if end is None else end,
    )
    if not live:
        raise PosewrightError(f"'{rig.name}' has no pose driver to bake. Add one, or unmute it.")
    whole = all(isinstance(each, Real) and each % 1 == 0 for each in (start, end))
    if not (whole and 0 <= end - start < MOST_MADE_FRAMES):
        raise PosewrightError(
            f"Cannot bake frames {start!r} to {end!r}. Give 1 to {MOST_MADE_FRAMES} whole frames."
        )
    if rig.animation_data and rig.animation_data.use_tweak_mode:
        raise PosewrightError(f"'{rig.name}' is in NLA tweak mode. Leave it first.")
    for item in (item for item in map(store.item_of, live) if item.solo):
        raise PosewrightError(f"Target '{item.solo}' of '{item.name}' is solo. End that first.")
    for problem in filter(None, map(store.double_bake_warning, live)):
        raise PosewrightError(problem)
    for problem in filter(None, map(store.problem_of, live)):
        raise PosewrightError(f"{problem} Use Check and Rebuild first.")

    frames = np.arange(start, end + 1, dtype=float)
    places = [
        place for each, now in live.items() for place in store.plan_for(rig, each.uid, now).rests
    ]
    bones = {bone for now in live.values() for bone in now.driven_bones}
    for root in {place.root for place in places} | ({rig} if bones else set()):
        _check_keyable(root)
    pose = bones_to_json({bone: rig_state.channels_of(rig.pose.bones[bone]) for bone in bones})
    tracks = _sampled(rig, list(live.values()), places, frames)
    for each in live:
        store.commit_muted(each, changed_driver(definition(each), mute=True))
    name = (actions.assigned(rig)[0] or rig).name
    for root, own in tracks.items():
        action, slot = actions.assigned(root)
        if action is not None:
            ownership.keep(action)
            copy: Any = action.copy()
            copy.name, copy.use_fake_user = f"{action.name} Baked", False
            copy.asset_clear()
            ownership.unmark(copy)
            actions.assign(root, copy, slot)
        played.insert(root, own, frames)
        if action is None and (made := actions.assigned(root)[0]):
            made.name = f"{name} Correctives"  # an exporter names an animation after it
        baked.mark(root, [each.uid for each in live], action, slot, pose if root == rig else "")
        root.update_tag()


def _check_keyable(root: Any) -> None:
    played.check_keyable(root)
    # The bake would be one more layer, and the stack could not tell when it had gone stale.
    if isinstance(root, Object) and result_action.layers_of(root, stack_of(root)):
        raise PosewrightError(
            f"'{root.name}' has layers, so its pose drivers cannot be baked yet. "
            "Press Apply under Result, and merge the layers."
        )


def _sampled(
    rig: Object, drivers: list[Driver], places: list[Place], frames: Any
) -> dict[Any, list[Track]]:
    """Step through the frames, and return tracks of all that is driven, by datablock."""
    outputs: list[Any] = [Property.find(place.root, place.path) for place in places]
    solvers = [(weigher(rig, each), bone_blends(each)) for each in drivers if each.driven_bones]
    bones = list(dict.fromkeys(bone for _, blends in solvers for bone in blends))
    values, poses = [], []
    with visiting() as visit:
        for frame in frames.tolist():
            visit(int(frame))
            values.append(
                [each.get()[place.index] for each, place in zip(outputs, places, strict=True)]
            )
            pose = {bone: rig_state.channels_of(rig.pose.bones[bone]) for bone in bones}
            for weigh, blends in solvers:
                weights = weigh()
                pose |= {b: pose[b].with_added(each.at(weights)) for b, each in blends.items()}
            poses.append(pose)
    tracks: dict[Any, list[Track]] = {}
    for place, column in zip(places, np.array(values).T, strict=True):
        tracks.setdefault(place.root, []).append(
            Track("Pose Drivers", place.path, column[:, None], place.index)
        )
    for bone in bones:
        mode, own = rig.pose.bones[bone].rotation_mode, [pose[bone] for pose in poses]
        channels = {
            "location": np.array([each.location for each in own]),
            rotation_modes.channel(mode): rotation_modes.encode(
                np.array([each.quaternion for each in own]), mode
            ),
            "scale": np.array([each.scale for each in own]),
        }
        tracks.setdefault(rig, []).extend(
            Track(bone, data_paths.bone_path(bone, f".{k}"), v) for k, v in channels.items()
        )
    return tracks
