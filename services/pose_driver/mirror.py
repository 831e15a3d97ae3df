"""Make the other side's pose driver, with its shape keys."""

from dataclasses import replace
from typing import Any

from ...bridge.pose_driver import shapes
from ...core.errors import PosewrightError
from ...core.pose_driver.mirror import mirrored, other_name
from ...core.pose_driver.model import Driver, Output
from ...core.rig import names
from ...properties.pose_driver import drivers_of
from ..poses.rigs import flipper_of
from . import store
from .store import PoseDriver, commit, definition


def mirror_driver(driver: PoseDriver) -> PoseDriver:
    """Make or replace the other side's driver, and mirror the shapes of its shape keys."""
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
    existing, group = _other_side(driver, new), drivers_of(rig)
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
    """Find the driver that `new` replaces: by name, or else by what it reads and drives."""

    def driven(each: Driver) -> set[Any]:
        outputs = {(o.owner, o.path, o.index) for t in each.targets for o in t.outputs}
        return {*outputs, *each.driven_bones}

    others = {each: definition(each) for each in store.list_drivers(driver.rig) if each != driver}
    named = [each for each, now in others.items() if now.name == new.name]
    alike = [
        each
        for each, now in others.items()
        if now.sources == new.sources != definition(driver).sources and driven(now) & driven(new)
    ]
    return next(iter(named + alike), None)
