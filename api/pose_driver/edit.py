"""Add, change and remove pose drivers and their targets."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import bpy
import numpy as np
from bpy.types import ID, Object

from ...bridge.pose_driver import rig_state
from ...bridge.pose_driver.plan import check_bones, solver_for
from ...bridge.poses.applier import PoseApplier
from ...bridge.poses.values import Property
from ...core.errors import PosewrightError, suggestion
from ...core.formats import json_input
from ...core.pose_driver.file_format import read_curve
from ...core.pose_driver.model import Driver, Output, Target, Transform, triple, unused
from ...core.pose_driver.solver import CoincidenceError
from ...core.settings import specs
from ...services.pose_driver import store
from ...services.pose_driver.store import PoseDriver, commit, definition
from ...services.poses.storage import AnyPose, list_poses, load


def add_pose_driver(
    rig: Object,
    source_bones: Sequence[str],
    solver: str = "INTERPOLATIVE",
    function: str = "GAUSSIAN",
    distance: str = "SWING_ANGLE",
    twist_axis: str = "Y",
    radius: float | None = None,
    normalize: str = "ABOVE_ONE",
    threshold: float = 1e-4,
    *,
    name: str | None = None,
    rest_target: bool = False,
    **more: Any,
) -> PoseDriver:
    """A `radius` of None is automatic. A `rest_target` has the weight at the rest pose.

    `more` are as for edit_pose_driver.
    """
    taken = [item.name for item in store.editable(rig).drivers]
    sources = _names(source_bones, "source_bones")
    given = {"solver": solver, "function": function, "distance": distance, "twist_axis": twist_axis}
    given |= more
    driver = Driver(unused(" ".join(sources[:1]) or "Driver", taken), sources)
    driver = _edited(
        driver, name=name, radius=radius, normalize=normalize, threshold=threshold, **given
    )
    rest = [Target("Rest", [Transform()] * len(sources))] * rest_target
    check_bones(rig, driver, driver.listed)
    return store.add(rig, replace(driver, targets=rest))


def edit_pose_driver(driver: PoseDriver, **changes: Any) -> None:
    """Any setting, or `name`, `eval_bone`, `median` (three values) or `only_bones`."""
    new = _edited(definition(driver), **changes)
    if "only_bones" in changes:
        check_bones(driver.rig, new, new.listed)
    try:
        commit(driver, new)
    except PosewrightError as error:
        if changes != {"mute": True}:
            raise
        store.mute_broken(driver, new, error)


def _edited(driver: Driver, name: str | None = None, **changes: Any) -> Driver:
    if "radius" in changes:
        changes.setdefault("automatic_radius", changes["radius"] is None)
        changes["radius"] = (
            driver.settings.radius if changes["radius"] is None else changes["radius"]
        )
    if "eval_bone" in changes:
        driver = replace(
            driver, eval_bone=json_input.text(changes.pop("eval_bone") or "", "'eval_bone'")
        )
        changes.setdefault("space", "EVAL" if driver.eval_bone else "REFERENCE")
    if "only_bones" in changes:
        changes.setdefault("only_listed", changes["only_bones"] is not None)
        driver = replace(driver, listed=_names(changes.pop("only_bones") or (), "only_bones"))
    if "median" in changes:
        values = _triple(changes.pop("median"), "median")
        driver = replace(driver, median=Transform(values, values))
    name = driver.name if name is None else json_input.text(name, "'name'")
    return replace(driver, name=name, settings=_with(driver.settings, changes))


def remove_pose_driver(driver: PoseDriver) -> None:
    """What it drove goes back to rest. Shape keys stay."""
    group, index = store.editable(driver.rig), store.pose_drivers(driver.rig).index(driver)
    store.take_off(driver)
    store.restore_pose(driver)
    group.drivers.remove(index)
    group.active_driver = max(min(index, len(group.drivers) - 1), 0)
    if not group.drivers:
        driver.rig.property_unset("posewright_drivers")


def add_pose_target(
    driver: PoseDriver,
    name: str,
    shape_key: tuple[Object, str] | None = None,
    *,
    bones: Sequence[str] = (),
    pose: AnyPose | None = None,
    **more: Any,
) -> None:
    """At the current pose, or at a pose asset, whose other bones it then drives.

    `bones` are driven to where they are now, and their own channels go back to rest. `more` are as
    for edit_pose_target.
    """
    old, rig, names = definition(driver), driver.rig, _names(bones, "bones")
    name = json_input.text(name, "'name'")
    target = captured(rig, old, name, names) if pose is None else _from_asset(rig, old, name, pose)
    if shape_key is not None:
        more["shape_keys"] = [shape_key, *more.get("shape_keys", ())]
    commit(driver, replace(old, targets=[*old.targets, _edited_target(target, **more)]))
    rig_state.set_channels(rig, dict.fromkeys(names, Transform()))
    store.item_of(driver).active_target = len(old.targets)


def add_pose_targets(driver: PoseDriver, poses: Iterable[AnyPose] | None = None) -> list[str]:
    """A target for each pose asset that moves a source bone: by default, those in the open file."""
    return targets_from(driver, list_poses() if poses is None else poses)


def targets_from(
    driver: PoseDriver, poses: Iterable[AnyPose], skipped: list[str] | None = None
) -> list[str]:
    """Given a list, a pose that is where a target is already goes in that, and is no error."""
    old, rig = definition(driver), driver.rig
    needed, targets = rig_state.upstream(rig, old.sources), list(old.targets)
    near = {
        bone for bone in needed if bone in old.sources or not rig.pose.bones[bone].bone.use_deform
    }
    for pose in poses:
        values = load(pose, rig)
        if len(values) == 1 and near & values.bones.keys():
            more = [each for each in targets if each.name != pose.name]
            more.append(_from_asset(rig, old, pose.name, pose))
            try:
                solver_for(rig, replace(old, targets=more))
                targets = more
            except CoincidenceError:
                if skipped is None:
                    raise
                skipped.append(pose.name)
    if targets == list(old.targets):
        raise PosewrightError(
            f"No pose asset puts a source bone of '{old.name}' somewhere new. Create some."
        )
    commit(driver, replace(old, targets=targets))
    return [each.name for each in targets if each not in old.targets]


def update_pose_target(driver: PoseDriver, target: str, *, bones: Sequence[str] = ()) -> None:
    """Move it to the current pose. Its driven bones, and `bones`, are taken as they are now."""
    old = definition(driver)
    had = old.targets[old.index(target)]
    names = list(dict.fromkeys([*had.bones, *_names(bones, "bones")]))
    now = captured(driver.rig, old, target, names)
    commit(
        driver,
        with_target(
            old, target, replace(had, sources=now.sources, controls=now.controls, bones=now.bones)
        ),
    )
    rig_state.set_channels(driver.rig, dict.fromkeys(names, Transform()))


def edit_pose_target(driver: PoseDriver, target: str, **changes: Any) -> None:
    """Any target setting, or `name`, `curve` (x, y points), or `values` (three for each source).

    `shape_keys` are (mesh, name) pairs, and `properties` are (datablock, data path, value), with
    [index] on the path of an array. Each replaces those that it had.
    """
    old = definition(driver)
    commit(
        driver, with_target(old, target, _edited_target(old.targets[old.index(target)], **changes))
    )


def _edited_target(target: Target, name: str | None = None, **changes: Any) -> Target:
    outputs = list(target.outputs)
    if "shape_keys" in changes:
        keys = [
            Output(mesh, key) for mesh, key in _rows(changes.pop("shape_keys"), "shape_keys", 2)
        ]
        outputs = keys + [each for each in outputs if not each.is_shape_key]
    if "properties" in changes:
        others = [
            property_output(*row) for row in _rows(changes.pop("properties"), "properties", 3)
        ]
        outputs = [each for each in outputs if each.is_shape_key] + others
    if "values" in changes:
        values = [_triple(each, "values") for each in changes.pop("values")]
        target = replace(target, sources=[Transform(each, each) for each in values], controls={})
    if "curve" in changes:
        target = replace(target, curve=read_curve(changes.pop("curve") or (), f"'{target.name}'"))
    name = target.name if name is None else json_input.text(name, "'name'")
    return replace(target, name=name, outputs=outputs, settings=_with(target.settings, changes))


def property_output(owner: ID, path: str, value: float) -> Output:
    """It rests at its default."""
    head, bracket, index = path.rpartition("[")
    path, number = (head, int(index[:-1])) if bracket and index[:-1].isdigit() else (path, 0)
    if owner.is_embedded_data:
        raise PosewrightError(
            f"'{path}' is inside a node tree. Drive a custom property that it follows."
        )
    found = Property.find(owner, path)
    rest = (
        np.nan_to_num(found.described()[0])[number] if found and number < len(found.get()) else 0.0
    )
    return Output(
        owner,
        path,
        False,
        number,
        json_input.numbers([value], "A property's value", 1)[0],
        float(rest),
    )


def remove_pose_target(driver: PoseDriver, target: str) -> None:
    old = definition(driver)
    commit(driver, with_target(old, target, None))


def auto_scale_pose_targets(driver: PoseDriver) -> None:
    """Make each target reach its nearest neighbour."""
    old = definition(driver)
    if len(old.targets) < 2:
        raise PosewrightError(
            f"Pose driver '{old.name}' has no neighbours to scale by. Add targets."
        )
    nearest = np.maximum(solver_for(driver.rig, old).nearest(), 1e-3)
    scales = np.maximum(nearest / nearest.max(), 1e-3).tolist()
    targets = [
        _edited_target(each, scale=scale) for each, scale in zip(old.targets, scales, strict=True)
    ]
    commit(driver, replace(_edited(old, radius=float(nearest.max())), targets=targets))


def pose_driver_weights(driver: PoseDriver) -> dict[str, float]:
    """The solver's, at the current pose, whatever is muted or solo."""
    bpy.context.view_layer.update()
    now = definition(driver)
    return dict(zip(driver.targets, weights_now(driver.rig, now).tolist(), strict=True))


def weights_now(rig: Object, driver: Driver) -> Any:
    solver = solver_for(rig, driver)
    return solver.weights(solver.values(rig_state.read_sources(rig, driver)))


def captured(
    rig: Object, driver: Driver, name: str, bones: Sequence[str], on_top: bool = True
) -> Target:
    """The pose as it is seen, which includes what the driver now adds to `bones`."""
    check_bones(rig, driver, bones)
    bpy.context.view_layer.update()
    added = driver.bone_changes() if bones and on_top and not driver.settings.mute else {}
    weights = weights_now(rig, driver) if added else None
    if solo := next((i.solo for i in store.drivers_of(rig).drivers if i.name == driver.name), ""):
        weights = np.array([float(each.name == solo) for each in driver.targets])
    driven = {bone: rig_state.channels_of(rig.pose.bones[bone]) for bone in bones}
    driven = {
        b: each.then(weights @ added[b]) if b in added else each for b, each in driven.items()
    }
    needed = rig_state.upstream(rig, driver.sources)
    plain = driver.settings.space != "EVAL" and not any(
        rig.pose.bones[b].constraints for b in needed
    )
    controls = (
        {} if plain else {b: rig_state.channels_of(rig.pose.bones[b]) for b in sorted(needed)}
    )
    return Target(name, rig_state.read_sources(rig, driver), bones=driven, controls=controls)


def _from_asset(rig: Object, driver: Driver, name: str, pose: AnyPose) -> Target:
    values = load(pose, rig).first_frame()
    needed = rig_state.upstream(rig, [*driver.sources, driver.eval_bone])
    with PoseApplier(rig, values, obey_locks=False).shown() as applier:
        target = captured(
            rig, driver, name, [b for b in applier.bones if b not in needed], on_top=False
        )
    return replace(
        target, bones={b: v for b, v in target.bones.items() if np.abs(v.change).max() > 1e-5}
    )


def with_target(driver: Driver, name: str, new: Target | None) -> Driver:
    targets, index = list(driver.targets), driver.index(name)
    targets[index : index + 1] = [new] if new else []
    return replace(driver, targets=targets)


def _with(settings: Any, changes: Mapping[str, Any]) -> Any:
    for name in changes.keys() - specs(settings).keys():
        raise PosewrightError(f"There is no setting '{name}'.{suggestion(name, specs(settings))}")
    return replace(settings, **changes)


def _names(names: Any, what: str) -> list[str]:
    names = [names] if isinstance(names, str) else names
    if not (isinstance(names, list | tuple) and all(isinstance(each, str) for each in names)):
        raise PosewrightError(f"'{what}' is {names!r}; give a list of bone names.")
    return list(names)


def _triple(values: Any, what: str) -> Any:
    listed = [float(each) for each in values] if np.shape(values) == (3,) else values
    return triple(json_input.numbers(listed, f"Each of '{what}'", 3))


def _rows(rows: Any, what: str, size: int) -> list[Any]:
    def fits(row: Any) -> bool:
        return (
            isinstance(row, tuple | list)
            and len(row) == size
            and isinstance(row[0], ID)
            and isinstance(row[1], str)
        )

    if not (isinstance(rows, list | tuple) and all(map(fits, rows))):
        example = "(mesh_object, 'Key')" if size == 2 else "(datablock, 'data.path', value)"
        raise PosewrightError(f"'{what}' is {rows!r}; give each as {example}.")
    return list(rows)
