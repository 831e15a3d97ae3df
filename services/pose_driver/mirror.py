"""Make the other side's pose drivers, with their shape keys and helper bones."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from bpy.types import Object

from ...bridge.pose_driver import shapes
from ...bridge.pose_driver.plan import solver_for
from ...core.errors import PosewrightError
from ...core.math.vec import Array
from ...core.pose_driver.mirror import mirrored, other_name, side_of
from ...core.pose_driver.model import Driver, Output
from ...core.pose_driver.solver import COINCIDENT
from ...core.rig import names
from ...core.rig.mirror import Mirror
from ...properties.pose_driver import drivers_of
from ..poses.rigs import flipper_of
from . import helper_bones, pose_space, sculpting, store
from .fixes import by_mesh, fixes_of
from .store import PoseDriver, commit, definition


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
    for (mesh, name), (key, values) in keys.points.items():
        shapes.copy_key(mesh, key, name, values)
    helper_bones.mirror_weights(rig, helpers, keys.mirror)
    drivers_of(rig).active_driver = active  # or Mirror, pressed again, would overwrite the original
    pose_space.approve([each for each in fixes_of(made.values()) if each.is_shown])
    return [made[each] for each in drivers]


class _MirroredKeys:
    """Finds the other side's outputs, adding the shape keys that are missing until `undo` runs."""

    def __init__(self, rig: Object, mirror: Mirror, undo: ExitStack) -> None:
        self._rig, self.mirror, self._undo = rig, mirror, undo
        # By mesh and key: the key that it mirrors, and its vertices.
        self.points: dict[tuple[Object, str], tuple[str, Array]] = {}

    def finder(self, driver: Driver) -> Callable[[Output], Output]:
        def other(each: Output) -> Output:
            if each.is_shape_key:
                return replace(each, path=self._key(each.owner, each.path))
            if (path := names.opposite_path(each.path)) == each.path:
                raise PosewrightError(
                    f"Pose driver '{driver.name}' cannot be mirrored: '{each.path}' has no side in "
                    "its name. Give it one, or remove that output."
                )
            return replace(each, path=path)

        return other

    def _key(self, mesh: Object, key: str) -> str:
        if (mesh, name := other_name(key)) not in self.points:
            self.points[mesh, name] = key, shapes.mirrored_points(self._rig, mesh, key, self.mirror)
            if name not in mesh.data.shape_keys.key_blocks:
                self._undo.callback(mesh.shape_key_remove, shapes.add_key(mesh, name))
        return name


def _plan_image(
    driver: PoseDriver, old: Driver, keys: _MirroredKeys, images: dict[str, Driver]
) -> PoseDriver | None:
    """Check a driver's mirror image and put it in `images`. Return the driver that it replaces."""
    rig, new = driver.rig, mirrored(old, keys.mirror, keys.finder(old))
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
        bare = replace(parent, targets=[replace(each, bones={}) for each in parent.targets])
        image = mirrored(bare, mirror, lambda each: replace(each, path=other_name(each.path)))
        other = images.get(parent.name)
        if other is None and image.sources == parent.sources:
            other = parent
        elif other is None and (found := _other_side(drivers[parent.name], image)):
            other = definition(found)
        poses = [image.targets[parent.index(each.factors[number])] for each in old.targets]
        if other is None or None in (column := [_target_at(rig, other, each) for each in poses]):
            raise PosewrightError(
                f"Combination '{old.name}' cannot be mirrored, as the other side lacks targets of "
                f"'{parent.name}'. Mirror that first, or use Mirror All."
            )
        parents.append(other)
        columns.append([str(each) for each in column])
    rows = zip(new.targets, zip(*columns, strict=True), strict=True)
    return replace(new, parents=parents, targets=[replace(t, factors=own) for t, own in rows])


def _target_at(rig: Object, driver: Driver, like: Any) -> str | None:
    """Name the driver's target that is at the pose of the target `like`, or else has its name."""
    solver = solver_for(rig, driver)
    if len(like.sources) == len(driver.sources):
        apart = solver.distance(
            solver.values(like.sources), solver.targets, solver.distance_of(None)
        )
        for target, away in zip(driver.targets, apart.tolist(), strict=False):
            if away < 10 * COINCIDENT[driver.settings.read]:
                return target.name
    sided = driver.sources != [names.opposite(each) for each in driver.sources]
    return like.name if sided and like.name in [each.name for each in driver.targets] else None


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
