"""Go to a target, solo it, give it a shape key, and mirror or bake drivers."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from ...bridge.anim import actions, data_paths
from ...bridge.anim.actions import Track
from ...bridge.pose_driver import baked, rig_state, shapes
from ...bridge.pose_driver.plan import Place, solver_for
from ...bridge.poses.values import Property, action_times, shape_key, visiting
from ...core.errors import PosewrightError
from ...core.limits import MOST_MADE_FRAMES
from ...core.math import rotation_modes
from ...core.pose_driver.mirroring import mirrored, other_name
from ...core.pose_driver.model import Driver, Output, Transform
from ...core.rig import names
from ...properties.pose_driver import bones_to_json
from ...services.pose_driver import store
from ...services.pose_driver.store import PoseDriver, commit, definition
from ...services.stack import result_action
from ..poses.use import flipper_of
from .edit import edit_pose_driver, with_target


def go_to_pose_target(driver: PoseDriver, target: str) -> None:
    rig_state.set_channels(driver.rig, _channels_for(driver.rig, definition(driver), target))


def _channels_for(rig: Object, driver: Driver, name: str) -> dict[str, Transform]:
    solver_for(rig, driver)
    target, found = driver.targets[driver.index(name)], {}
    if target.controls:
        return dict(target.controls)
    needed = rig_state.upstream(rig, driver.sources)
    at_rest = all(each == Transform() for each in target.sources)
    if at_rest and any(rig.pose.bones[bone].constraints for bone in needed):
        return dict.fromkeys(needed, Transform())  # controls overrule the sources' own channels
    part = "rotation" if driver.settings.read == "ROTATION" else "location"
    if driver.settings.space == "EVAL":  # the values hold with the bones in between at rest
        shared = rig_state.upstream(rig, driver.sources) & rig_state.upstream(
            rig, [driver.eval_bone]
        )
        found = dict.fromkeys(
            rig_state.upstream(rig, [*driver.sources, driver.eval_bone]) - shared, Transform()
        )
    for bone, values in zip(driver.sources, target.sources, strict=True):
        found[bone] = replace(
            rig_state.channels_of(rig.pose.bones[bone]), **{part: getattr(values, part)}
        )
    return found


def solo_pose_target(driver: PoseDriver, target: str | None, whole_pose: bool = False) -> None:
    """Give one target all the weight, and with `whole_pose` its pose too, until it is None."""
    rig, item, now = driver.rig, store.item_of(driver), definition(driver)
    channels = _channels_for(rig, now, target) if target is not None else {}
    before, item.solo = item.solo, target or ""
    try:
        commit(driver, now)
    except PosewrightError:
        item.solo = before
        raise
    store.restore_pose(driver)
    posed = [name for name in channels if whole_pose and name in rig.pose.bones]
    item.before_solo = bones_to_json(
        {name: rig_state.channels_of(rig.pose.bones[name]) for name in posed}
    )
    rig_state.set_channels(rig, {name: channels[name] for name in posed})


def add_corrective_shape_key(
    driver: PoseDriver, target: str, mesh: Object | None = None
) -> tuple[Object, str]:
    """A new key that the target drives, made active, with the rig in the target's pose."""
    rig, old = driver.rig, definition(driver)
    had = old.targets[old.index(target)]
    had = replace(had, outputs=[each for each in had.outputs if not _is_deleted_key(each)])
    store.plan_for(rig, driver.uid, with_target(old, target, had))
    mesh = mesh or shapes.mesh_around(rig, old.sources[0])
    if not isinstance(mesh, Object) or mesh.type != "MESH" or mesh.data.library:
        raise PosewrightError(
            f"{getattr(mesh, 'name', mesh)!r} is no mesh object of this file. Pick one."
        )
    if old.settings.mute:
        raise PosewrightError(
            f"Pose driver '{old.name}' is muted, so the key would not show. Unmute it first."
        )
    key = shapes.add_key(mesh, f"{old.name} {target}").name
    if store.item_of(driver).solo not in ("", target):
        solo_pose_target(driver, None)
    commit(
        driver, with_target(old, target, replace(had, outputs=[*had.outputs, Output(mesh, key)]))
    )
    shapes.ready_to_sculpt(mesh, key)
    go_to_pose_target(driver, target)
    return mesh, key


def _is_deleted_key(output: Output) -> bool:
    return output.is_shape_key and not (output.owner and shape_key(output.owner, output.path))


def mirror_pose_driver(driver: PoseDriver) -> PoseDriver:
    """Make the other side's driver, or replace it, and its shape keys' shapes with it."""
    rig, old = driver.rig, definition(driver)
    store.plan_for(rig, driver.uid, old)
    mirror, points = flipper_of(rig).mirror, {}

    def output(each: Output) -> Output:
        if each.is_shape_key:
            points[each.owner, other_name(each.path)] = (
                each.path,
                shapes.mirrored_points(rig, each.owner, each.path, mirror),
            )
            return replace(each, path=other_name(each.path))
        path = names.opposite_path(each.path)
        if path == each.path:
            raise PosewrightError(
                f"Pose driver '{old.name}' cannot be mirrored: '{each.path}' has no side in its "
                "name. Give it one, or remove that output."
            )
        return replace(each, path=path)

    new, made = mirrored(old, mirror, output), []
    existing, group = _other_side(driver, new), store.drivers_of(rig)
    new, active = replace(new, name=existing.name if existing else new.name), group.active_driver
    try:
        for mesh, name in points:
            if name not in mesh.data.shape_keys.key_blocks:
                made.append((mesh, shapes.add_key(mesh, name)))
        if existing:
            commit(existing, new)
        result = existing or store.add(rig, new)
    except PosewrightError:
        for mesh, key in made:
            mesh.shape_key_remove(key)
        raise
    for (mesh, name), (key, values) in points.items():
        shapes.copy_key(mesh, key, name, values)
    group.active_driver = active  # or Mirror, pressed again, would overwrite the original
    return result


def _other_side(driver: PoseDriver, new: Driver) -> PoseDriver | None:
    """By its name or, if either was renamed, by what it reads and drives."""

    def driven(each: Driver) -> set[Any]:
        outputs = {(o.owner, o.path, o.index) for t in each.targets for o in t.outputs}
        return {*outputs, *each.bone_changes()}

    others = {each: definition(each) for each in store.pose_drivers(driver.rig) if each != driver}
    named = [each for each, now in others.items() if now.name == new.name]
    alike = [
        each
        for each, now in others.items()
        if now.sources == new.sources != definition(driver).sources and driven(now) & driven(new)
    ]
    return next(iter(named + alike), None)


def bake_pose_drivers(
    rig: Object,
    start: int | None = None,
    end: int | None = None,
    drivers: Sequence[PoseDriver] | None = None,
) -> None:
    """Key what the drivers do on every frame, by default the scene's, and mute them.

    Actions that get keys are copied first, and the originals are kept.
    """
    store.editable(rig)
    scene, live = bpy.context.scene, {d: definition(d) for d in drivers or store.pose_drivers(rig)}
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
    for problem in filter(None, map(store.doubling, live)):
        raise PosewrightError(problem)
    for problem in filter(None, map(store.problem_of, live)):
        raise PosewrightError(f"{problem} Use Check and Rebuild first.")

    frames = np.arange(start, end + 1, dtype=float)
    places = [
        place for each, now in live.items() for place in store.plan_for(rig, each.uid, now).rests
    ]
    bones = {bone for now in live.values() for bone in now.bone_changes()}
    pose = bones_to_json({bone: rig_state.channels_of(rig.pose.bones[bone]) for bone in bones})
    tracks = _sampled(rig, list(live.values()), places, frames)
    for each in live:
        edit_pose_driver(each, mute=True)
    played = (actions.assigned(rig)[0] or rig).name
    for root, own in tracks.items():
        action, slot = actions.assigned(root)
        if action is not None:
            result_action.keep(action)
            copy = action.copy()
            copy.name, copy.use_fake_user = f"{action.name} Baked", False
            copy.pop(result_action.MARK, None)
            actions.assign(root, copy, slot)
        actions.insert(root, own, action_times(root, frames))
        if action is None and (made := actions.assigned(root)[0]):
            made.name = f"{played} Correctives"  # an exporter names an animation after it
        baked.mark(root, [each.uid for each in live], action, slot, pose if root == rig else "")
        root.update_tag()


def _sampled(
    rig: Object, drivers: list[Driver], places: list[Place], frames: Any
) -> dict[Any, list[Track]]:
    outputs: list[Any] = [Property.find(place.root, place.path) for place in places]
    solvers = [
        (solver_for(rig, each), each.bone_changes()) for each in drivers if each.bone_changes()
    ]
    bones = list(dict.fromkeys(bone for _, changes in solvers for bone in changes))
    values, poses = [], []
    with visiting() as visit:
        for frame in frames.tolist():
            visit(int(frame))
            values.append(
                [each.get()[place.index] for each, place in zip(outputs, places, strict=True)]
            )
            pose = {bone: rig_state.channels_of(rig.pose.bones[bone]) for bone in bones}
            for solver, changes in solvers:
                weights = solver.weights(solver.values(rig_state.read_sources(rig, solver.driver)))
                pose |= {bone: pose[bone].then(weights @ each) for bone, each in changes.items()}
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
                np.array([each.turn for each in own]), mode
            ),
            "scale": np.array([each.scale for each in own]),
        }
        tracks.setdefault(rig, []).extend(
            Track(bone, data_paths.bone_path(bone, f".{k}"), v) for k, v in channels.items()
        )
    return tracks
