"""Add the deforming bones that pose drivers move, and their partners on the other side."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
from bpy.types import Object

from ...bridge.pose_driver import added_bones, mirrored_shapes
from ...bridge.rig import skinning
from ...core.errors import PosewrightError
from ...core.math import quat
from ...core.math.vec import Array
from ...core.pose_driver.model import Driver, Target, Transform, unused
from ...core.rig import names
from ...core.rig.mirror import Mirror
from ..poses.rigs import flipper_of
from . import store
from .store import PoseDriver, definition

_LONGEST_NAME = 63  # bytes; Blender cuts a bone's name short there
_LENGTH = 0.3  # of the source bone's, so that the helper can be told from it and clicked


def add_helper(driver: PoseDriver, name: str | None, follow: float) -> str:
    """Add a deforming bone at a driver's first source, and return its name.

    At each target it turns by the share `follow` of the source's turn. It has no weights yet.
    """
    rig, old = driver.rig, definition(driver)
    store.plan_for(rig, driver.uid, old)
    source = old.all_sources[0]
    name = unused(f"helper_{source}", rig.data.bones.keys()) if name is None else name
    if not name.strip() or name in rig.data.bones or len(name.encode()) > _LONGEST_NAME:
        raise PosewrightError(f"The bone name '{name}' is empty, taken or too long. Give another.")
    like = added_bones.describe(rig, source)
    added_bones.add_bones(rig, {name: like | {"length": _LENGTH * like["length"], "deform": True}})

    def with_helper(target: Target) -> Target:
        turn = quat.slerp(quat.IDENTITY, target.sources[0].quaternion, follow)
        return replace(target, bones={**target.bones, name: Transform.of((0, 0, 0), turn)})

    if not old.parents:
        listed = [*old.listed, name] if old.settings.only_listed else old.listed
        store.commit(driver, replace(old, listed=listed, targets=[*map(with_helper, old.targets)]))
    for mesh in skinning.meshes_of(rig):
        if skinning.deforms(rig, mesh) and not (mesh.data.library or name in mesh.vertex_groups):
            mesh.vertex_groups.new(name=name)
    return name


def partner_names(mirror: Mirror) -> dict[str, str]:
    own = mirror.skeleton.names
    return {own[bone]: own[other] for bone, other in enumerate(mirror.partners) if other >= 0}


def add_missing_partners(rig: Object, drivers: Sequence[Driver], undo: ExitStack) -> dict[str, str]:
    """Add the other side's bone for each driven bone that has none, until `undo` runs.

    Returns the new bones' names, by the bones that they mirror.
    """
    driven = {bone for each in drivers for target in each.targets for bone in target.bones}
    lone = [
        name
        for name in driven
        if name in rig.data.bones and names.opposite(name) not in rig.data.bones
    ]
    if not lone:
        return {}
    mirror, found, described = flipper_of(rig).mirror, {"": ""}, {}
    skeleton = mirror.skeleton
    partners = partner_names(mirror)
    for name in (each for each in skeleton.names if each in lone and each not in partners):
        own = added_bones.describe(rig, name)
        if (parent := (partners | found).get(own["parent"])) is None:
            continue  # mirroring the driver then says that it has no partner
        found[name] = names.opposite(name)
        above = (
            _rest(rig, parent) if parent in rig.data.bones else _image(rig, own["parent"], mirror)
        )
        matrix = np.linalg.inv(above) @ _image(rig, name, mirror)
        described[found[name]] = own | {"parent": parent, "matrix": matrix.tolist()}
    if described:
        added_bones.add_bones(rig, described)
        undo.callback(added_bones.remove_bones, rig, list(described))
    return {name: other for name, other in found.items() if name}


def _rest(rig: Object, bone: str) -> Array:
    return np.array(rig.data.bones[bone].matrix_local)


def _image(rig: Object, bone: str, mirror: Mirror) -> Array:
    """Return the rest matrix of a bone's mirror image, rolled as Blender's Symmetrize does."""
    matrix = _rest(rig, bone) if bone else np.eye(4)
    if bone:
        matrix[:3, :3] = mirror.matrix @ matrix[:3, :3] * [-1, 1, 1]
        matrix[:3, 3] = mirror.reflect(matrix[:3, 3])
    return matrix


def mirror_weights(rig: Object, helpers: Mapping[str, str], mirror: Mirror) -> None:
    """Give new helper bones their partners' weights, on each mesh that has none for them yet."""
    partners = partner_names(mirror)
    for mesh in skinning.meshes_of(rig) if helpers else ():
        own = [name for name, other in helpers.items() if other not in mesh.vertex_groups]
        if not mesh.data.library and mesh.mode != "EDIT":
            mirrored_shapes.mirror_weights(rig, mesh, own, partners, mirror)
