"""Tell which generated pose drivers are still as they were made, and so may be replaced."""

from collections.abc import Collection, Sequence

import numpy as np
from bpy.types import Object

from ...bridge.pose_driver import shapes
from ...bridge.system.fingerprint import Fingerprint
from ...core.pose_driver.model import Driver
from ...properties.correctives import generated_of
from ..pose_driver import store
from ..pose_driver.fixes import is_mesh_key
from ..pose_driver.store import PoseDriver

Key = tuple[Object, str]  # a mesh, and the name of one of its shape keys


def keys_of(driver: Driver) -> list[Key]:
    """List the shape keys that a driver drives, and that are still there."""
    outputs = (each for target in driver.targets for each in target.outputs if is_mesh_key(each))
    return list(dict.fromkeys((each.owner, each.path) for each in outputs))


def _digest(driver: Driver) -> str:
    """Sum up a driver and its shapes. Names are left out, so renaming changes nothing."""
    digest = Fingerprint(driver.settings.solver, driver.settings.distance, len(driver.sources))
    for target in driver.targets:
        digest.add(*target.sources, target.settings.gain, len(target.bones))
        digest.add([each.value for each in target.outputs])
    for mesh, key in keys_of(driver):
        digest.add(shapes.offsets_of(mesh, key).astype(np.float32))
    return str(digest)


def remember(rig: Object, made: Sequence[PoseDriver]) -> None:
    """Note these drivers as generated, and forget those that the rig no longer has."""
    rows, uids = generated_of(rig).drivers, {each.uid for each in store.list_drivers(rig)}
    for index in reversed([n for n, row in enumerate(rows) if row.name not in uids]):
        rows.remove(index)
    for driver in made:
        row = rows.add()
        row.name, row.digest = driver.uid, _digest(store.definition(driver))


def sort_out(
    rig: Object, sources: Collection[str] | None, meshes: Collection[Object]
) -> tuple[list[PoseDriver], list[PoseDriver]]:
    """Split the generated drivers of these bones and meshes into the untouched and the rest.

    With None for `sources`, those of any bone count. One that something else relies on is touched.
    """
    rows, untouched, touched = generated_of(rig).drivers, list[PoseDriver](), list[PoseDriver]()
    drivers = {each: store.definition(each) for each in store.list_drivers(rig)}
    keys = {each: keys_of(now) for each, now in drivers.items()}
    uses = [key for own in keys.values() for key in own]
    for mesh in (each for each in meshes if each.data.shape_keys):
        uses += [(mesh, key.relative_key.name) for key in mesh.data.shape_keys.key_blocks]
    for driver, now in drivers.items():
        chosen = sources is None or set(now.sources) <= set(sources)
        if driver.uid in rows and chosen and all(mesh in meshes for mesh, _ in keys[driver]):
            needed = store.combinations_of(driver) or any(uses.count(k) > 1 for k in keys[driver])
            emptied = not keys[driver] and all(
                not target.bones and all(each.is_shape_key for each in target.outputs)
                for target in now.targets
            )
            same = emptied or rows[driver.uid].digest == _digest(now)
            (untouched if same and not needed else touched).append(driver)
    return untouched, touched
