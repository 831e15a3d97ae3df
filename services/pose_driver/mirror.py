"""Make the other side's pose drivers, with their shape keys and helper bones."""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from typing import Any

from bpy.types import Object

from ...bridge.pose_driver import mirrored_shapes, shapes
from ...bridge.pose_driver.plan import solver_for
from ...core.errors import PosewrightError
from ...core.math.vec import Array
from ...core.pose_driver.mirror import mirrored, other_name, side_of
from ...core.pose_driver.model import Driver, Output, Target
from ...core.rig import names
from ...core.rig.mirror import Mirror
from ...properties.pose_driver import drivers_of
from ..poses.rigs import flipper_of
from . import helper_bones, pose_space, sculpting, store
from .fixes import by_mesh, fixes_of
from .in_betweens import without_orphans
from .store import PoseDriver, commit, definition

_SAME_POSE = {"ROTATION": math.radians(3), "TRANSLATION": 1e-3}  # for a target posed by hand


def drivers_on(rig: Object, side: str) -> list[PoseDriver]:
    """List the drivers and combinations that read bones of one side, "L" or "R", and no other."""
    mirror = flipper_of(rig).mirror
    return [each for each in store.list_drivers(rig) if side_of(definition(each), mirror) == side]


def mirror_driver(driver: PoseDriver) -> PoseDriver:
    store.item_of(driver)
    return mirror_drivers(driver.rig, [driver])[0]


def mirror_drivers(rig: Object, drivers: Sequence[PoseDriver]) -> list[PoseDriver]:
    """Make or replace the other side's drivers, all or none, and mirror their shape keys."""
    for each in drivers:
        store.plan_for(rig, each.uid, definition(each))
    for mesh in by_mesh(fixes_of(drivers)):
        sculpting.catch_up(rig, mesh)
    olds = {each: definition(each) for each in drivers}
    order, active = (
        sorted(olds, key=lambda each: bool(olds[each].parents)),
        drivers_of(rig).active_driver,
    )
    images: dict[str, Driver] = {}
    with ExitStack() as undo:
        helpers = helper_bones.add_missing_partners(rig, list(olds.values()), undo)
        keys = _MirroredKeys(rig, flipper_of(rig).mirror, undo)
        replaced = {each: _plan_image(each, olds[each], keys, images) for each in order}
        undo.pop_all()
    made = {}
    for each, existing in replaced.items():
        if existing:
            commit(existing, images[olds[each].name])
        made[each] = existing or store.add(rig, images[olds[each].name])
    for (mesh, name), (owner, key, values) in keys.points.items():
        mirrored_shapes.copy_key(owner.data.shape_keys.key_blocks[key], mesh, name, values)
    helper_bones.mirror_weights(rig, helpers, keys.mirror)
    for each in made.values():
        _warn_of_weights(each, keys)
    drivers_of(rig).active_driver = active  # or Mirror, pressed again, would overwrite the original
    pose_space.approve([each for each in fixes_of(made.values()) if each.is_shown])
    return [made[each] for each in drivers]


class _MirroredKeys:
    """Finds the other side's outputs, adding the shape keys that are missing until `undo` runs."""

    def __init__(self, rig: Object, mirror: Mirror, undo: ExitStack) -> None:
        self._rig, self.mirror, self._undo = rig, mirror, undo
        # By mesh and key: the mesh and key that it mirrors, and its vertices.
        self.points: dict[tuple[Object, str], tuple[Object, str, Array]] = {}
        self._across = cache(self._add_key)

    def finder(self, driver: Driver) -> Callable[[Output], Output]:
        def other(each: Output) -> Output:
            if each.is_shape_key:
                return replace(
                    each, owner=self._across(each.owner, each.path), path=other_name(each.path)
                )
            if (path := names.opposite_path(each.path)) == each.path:
                raise PosewrightError(
                    f"Pose driver '{driver.name}' cannot be mirrored: '{each.path}' has no side in "
                    "its name. Give it one, or remove that output."
                )
            return replace(each, path=path)

        return other

    def _add_key(self, mesh: Object, key: str) -> Object:
        """Mirror a key, and return the mesh that its image is on."""
        other, points = mirrored_shapes.mirrored_points(self._rig, mesh, key, self.mirror)
        self.points[other, name := other_name(key)] = mesh, key, points
        if other.data.shape_keys is None:
            self._undo.callback(shapes.clear_keys, other)
        if other.data.shape_keys is None or name not in other.data.shape_keys.key_blocks:
            self._undo.callback(other.shape_key_remove, shapes.add_key(other, name))
        return other


def _warn_of_weights(driver: PoseDriver, keys: _MirroredKeys) -> None:
    """Note on a mirrored driver that its fixes look otherwise, as the weights there differ."""
    opposite, item = helper_bones.partner_names(keys.mirror), store.item_of(driver)
    for fix in (each for each in fixes_of([driver]) if (each.mesh, each.key) in keys.points):
        mesh, key, _ = keys.points[fix.mesh, fix.key]
        if not mirrored_shapes.has_mirrored_weights(
            driver.rig, mesh, key, fix.mesh, opposite, keys.mirror
        ):
            item.warning = (
                f"{item.warning} The two sides have different weights at '{fix.key}', so it looks "
                f"different from '{key}'. Mirror the weights, and then the driver again."
            ).strip()
            return


def _poses_mirrored(driver: Driver, mirror: Mirror) -> Driver:
    """Mirror a driver for its poses and names alone, which needs no bone or key to be there."""
    bare = replace(driver, targets=[replace(each, bones={}) for each in driver.targets])
    return mirrored(bare, mirror, lambda each: replace(each, path=other_name(each.path)))


def _centre_image(driver: PoseDriver, old: Driver, keys: _MirroredKeys) -> Driver:
    """Mirror a driver of centre bones, leaving out what it does at the mirrored poses already.

    Those targets stay, so that both drivers weigh alike, and keep what they have on the other.
    """
    rig, poses = driver.rig, _poses_mirrored(old, keys.mirror)
    shared = [_target_at(rig, old, each) is not None for each in poses.targets]
    own = [
        replace(t, outputs=(), bones={}) if s else t
        for t, s in zip(old.targets, shared, strict=True)
    ]
    if old.targets != own and not any(each.outputs or each.bones for each in own):
        raise PosewrightError(
            f"Pose driver '{old.name}' reads centre bones, and has targets for both sides already. "
            "Sculpt those, or remove one side's first."
        )
    new = without_orphans(mirrored(replace(old, targets=own), keys.mirror, keys.finder(old)))
    if (existing := _other_side(driver, new)) is None:
        return new
    had, targets = definition(existing), list(new.targets)
    for index in (n for n, is_shared in enumerate(shared) if is_shared):
        if name := _target_at(rig, had, targets[index]):
            targets[index] = had.target(name)
    return replace(new, targets=targets)


def _plan_image(
    driver: PoseDriver, old: Driver, keys: _MirroredKeys, images: dict[str, Driver]
) -> PoseDriver | None:
    """Check a driver's mirror image and put it in `images`. Return the driver that it replaces."""
    rig = driver.rig
    if old.sources and _poses_mirrored(old, keys.mirror).sources == old.sources:
        new = _centre_image(driver, old, keys)
    else:
        new = mirrored(old, keys.mirror, keys.finder(old))
    if old.parents:
        new = _with_other_parents(rig, old, new, keys.mirror, images)
    existing = _other_side(driver, new)
    new = replace(new, name=existing.name if existing else new.name)
    store.plan_for(rig, existing.uid if existing else "new", new, list(images.values()))
    if existing:
        store.check_combinations(existing, new)
    images[old.name] = new
    return existing


def _with_other_parents(
    rig: Object, old: Driver, new: Driver, mirror: Mirror, images: dict[str, Driver]
) -> Driver:
    """Give a combination's mirror image the drivers and targets that are at the mirrored poses."""
    drivers = {each.name: each for each in store.list_drivers(rig)}
    parents, columns = [], []
    for number, parent in enumerate(old.parents):
        image = _poses_mirrored(parent, mirror)
        found = _other_side(drivers[parent.name], image)
        other = images.get(parent.name) or (definition(found) if found else None)
        poses = [image.targets[parent.index(each.factors[number])] for each in old.targets]
        is_centre = image.sources == parent.sources
        for each in filter(None, (parent if is_centre else None, other)):
            named = {} if is_centre else {t.name: t.name for t in each.targets}
            if all(column := [_target_at(rig, each, p) or named.get(p.name, "") for p in poses]):
                parents.append(each)
                columns.append(column)
                break
        else:
            raise PosewrightError(
                f"Combination '{old.name}' cannot be mirrored, as the other side lacks targets of "
                f"'{parent.name}'. Mirror that first{'' if is_centre else ', or use Mirror All'}."
            )
    targets = []
    for had, target, own in zip(old.targets, new.targets, zip(*columns, strict=True), strict=True):
        name = " + ".join(own) if had.name == " + ".join(had.factors) else target.name
        targets.append(replace(target, name=name, factors=own))
    return replace(new, parents=parents, targets=targets)


def _target_at(rig: Object, driver: Driver, like: Target) -> str | None:
    """Name the driver's target that is at the pose of the target `like`."""
    if len(like.sources) != len(driver.sources) or not driver.targets:
        return None
    solver = solver_for(rig, driver)
    there, kind = solver.values(like.sources), solver.distance_of(None)
    apart = solver.distance(there, solver.targets[: solver.count], kind)
    is_near = apart.min() < _SAME_POSE[driver.settings.read]
    return driver.targets[int(apart.argmin())].name if is_near else None


def _other_side(driver: PoseDriver, new: Driver) -> PoseDriver | None:
    """Find the driver that `new` replaces: by name, or else by what it reads and drives."""

    def driven(each: Driver) -> set[Any]:
        return {*(o.place for t in each.targets for o in t.outputs), *each.driven_bones}

    own = definition(driver).all_sources
    others = [each for each in store.list_drivers(driver.rig) if each != driver]
    named = (each for each in others if each.name == new.name)
    alike = (
        each
        for each, now in zip(others, map(definition, others), strict=True)
        if now.all_sources == new.all_sources != own and driven(now) & driven(new)
    )
    return next(named, None) or next(alike, None)
