"""Find the corrective shape keys of a rig's pose drivers, with what is stored of their approval."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from bpy.types import Object

from ...bridge.pose_driver.rig_pose import RigPose
from ...bridge.poses.values import shape_key
from ...bridge.system.fingerprint import Fingerprint
from ...core.errors import PosewrightError
from ...core.pose_driver.model import Driver, Output, Target
from ...properties.pose_driver import bones_from_json
from . import store
from .renames import renamed_bones
from .store import PoseDriver


@dataclass(frozen=True, eq=False)
class Fix:
    """A shape key of a mesh, and the target whose own it is."""

    driver: PoseDriver
    definition: Driver
    target: str
    mesh: Object
    key: str

    @property
    def sources(self) -> list[float]:
        """Where the target is, as plain numbers."""
        posed = [each for _, own in self.definition.poses_of(self.target) for each in own.sources]
        return [x for each in posed for x in (*each.location, *each.quaternion.tolist())]

    @property
    def helpers(self) -> str:
        """A digest of what the target does to bones, with those that it combines."""
        own = [self.definition.target(self.target)]
        own += [target for _, target in self.definition.poses_of(self.target)]
        rounded = (np.round(v.change, 5) + 0.0 for each in own for v in each.bones.values())
        return str(Fingerprint(sorted(each.tolist() for each in rounded if each.any())))

    @property
    def is_shown(self) -> bool:
        """Whether the key comes in with its target, so that it can be approved."""
        return not self.definition.settings.mute and self.mesh.data.shape_keys.use_relative

    @property
    def record(self) -> Any:
        """The stored approval, or None if there is none or the target has moved since."""
        row = store.sculpt_rows(self.driver).get((self.mesh, self.key))
        if row is None or row.shape is None:
            return None
        then, now = np.abs(json.loads(row.sources)), np.abs(self.sources)
        return row if then.shape == now.shape and np.allclose(then, now, atol=1e-3) else None

    @property
    def approved_pose(self) -> RigPose | None:
        if (row := self.record) is None:
            return None
        renamed = renamed_bones(self.driver.rig)
        parts = bones_from_json(row.pose), json.loads(row.switches)
        bones, switches = ({renamed.get(b, b): v for b, v in each.items()} for each in parts)
        return RigPose(bones, cast(Any, switches))


def is_mesh_key(output: Output) -> bool:
    """Tell whether an output is a shape key that a mesh of this file still has."""
    mesh = output.owner
    usable = output.is_shape_key and mesh and mesh.type == "MESH" and not mesh.data.library
    return bool(usable and mesh.users_collection and shape_key(mesh, output.path))


def own_keys(target: Target) -> dict[Object, str]:
    """Return the key that holds a target's fix on each mesh. Of several, it is the last."""
    return {o.owner: o.path for o in target.outputs if is_mesh_key(o) and not o.borrowed}


def fixes_of(drivers: Iterable[PoseDriver]) -> list[Fix]:
    found: dict[tuple[Any, str], Fix] = {}
    for driver in drivers:
        now = store.definition(driver)
        for target in now.targets:
            for mesh, key in own_keys(target).items():
                found.setdefault((mesh.data, key), Fix(driver, now, target.name, mesh, key))
    return list(found.values())


def active_fix(rig: Object, mesh: Object) -> Fix | None:
    """Return the fix whose key is the mesh's active one."""
    if (key := mesh.active_shape_key) is None:
        return None
    driver = (keys := mesh.data.shape_keys).animation_data and keys.animation_data.drivers.find(
        key.path_from_id("value")
    )
    paths = [each.targets[0].data_path for each in driver.driver.variables] if driver else []
    with suppress(PosewrightError):
        own = [each for each in store.list_drivers(rig) if any(each.uid in path for path in paths)]
        return next((f for f in fixes_of(own) if (f.mesh, f.key) == (mesh, key.name)), None)
    return None


def by_mesh(fixes: Iterable[Fix]) -> dict[Object, list[Fix]]:
    found: dict[Object, list[Fix]] = {}
    for fix in fixes:
        found.setdefault(fix.mesh, []).append(fix)
    return found
