"""Read from a rig what a pose driver reads, and what its source bones depend on."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
from bpy.types import Object
from mathutils import Matrix

from ...core.math import affine, rotation_modes
from ...core.math.vec import Array
from ...core.pose_driver.model import Driver, Transform
from ...core.rig.names import WEIGHT_BONE
from ..anim import data_paths
from ..rig.constrained_bones import CORRECTIVE_PREFIX
from ..system import bulk

Dependency: TypeAlias = tuple[Collection[str], Collection[str]]  # bones read, and bones moved


def _rest_within(rig: Object, bone: str, other: Any) -> Array:
    own = rig.data.bones[bone].matrix_local
    return np.array(other.matrix_local.inverted() @ own if other else own)


def rest_places(rig: Object) -> Array:
    """Return each bone's head and tail at rest, (bones, 6) in the armature's space."""
    ends = [bulk.read_floats(rig.data.bones, end, 3) for end in ("head_local", "tail_local")]
    return np.hstack(ends).astype(float)


def parent_rests(rig: Object, driver: Driver) -> Array:
    """Return each source bone's rest rotation relative to its parent, (sources, 4)."""
    rests = [_rest_within(rig, name, rig.data.bones[name].parent) for name in driver.sources]
    return affine.rotation_of(np.array(rests).reshape(-1, 4, 4))


def eval_frames(rig: Object, driver: Driver) -> tuple[Array, Array] | None:
    """Return the sources' rest rotations and positions in the eval bone's space, if it is used."""
    if driver.settings.space != "EVAL":
        return None
    space = rig.data.bones[driver.eval_bone]
    rests = np.array([_rest_within(rig, name, space) for name in driver.sources])
    return affine.rotation_of(rests), rests[:, :3, 3]


def source_frames(rig: Object, driver: Driver) -> list[Any]:
    """Return each source bone's matrix with no change of its own, in the armature's space."""
    bones = [rig.pose.bones[name] for name in driver.sources]
    if driver.settings.space == "EVAL":
        space = rig.pose.bones[driver.eval_bone]
        return [
            space.matrix @ space.bone.matrix_local.inverted() @ b.bone.matrix_local for b in bones
        ]
    spaces: dict[str, Any] = {"from_space": "LOCAL", "to_space": "POSE"}
    return [rig.convert_space(pose_bone=bone, matrix=Matrix(), **spaces) for bone in bones]


def read_sources(rig: Object, driver: Driver) -> list[Transform]:
    """Read each source bone's transform after constraints and IK, as last evaluated."""
    bones, spaces = [rig.pose.bones[name] for name in driver.sources], ("POSE", "LOCAL")
    if driver.settings.space == "EVAL":
        frames = source_frames(rig, driver)
        found = [frame.inverted_safe() @ b.matrix for frame, b in zip(frames, bones, strict=True)]
    else:
        given: dict[str, Any] = dict(zip(("from_space", "to_space"), spaces, strict=True))
        found = [rig.convert_space(pose_bone=b, matrix=b.matrix, **given) for b in bones]
    return [Transform.of(m.translation, affine.rotation_of(np.array(m))) for m in found]


def channels_of(bone: Any) -> Transform:
    """Read a pose bone's own location, rotation and scale, before constraints."""
    return Transform.of(bone.location, own_rotation(bone), bone.scale)


def own_rotation(bone: Any) -> Array:
    """Read a pose bone's rotation as a quaternion, whose sign tells how far it has turned."""
    mode = bone.rotation_mode
    return rotation_modes.decode(np.array(getattr(bone, rotation_modes.channel(mode))), mode)


def set_channels(rig: Object, bones: Mapping[str, Transform]) -> None:
    """Set the named bones' own channels, in each bone's rotation mode."""
    for name, values in bones.items():
        if bone := rig.pose.bones.get(name):
            channel = rotation_modes.channel(bone.rotation_mode)
            now = np.array(getattr(bone, channel))
            setattr(
                bone,
                channel,
                rotation_modes.encode_near(values.quaternion, bone.rotation_mode, now),
            )
            bone.location, bone.scale = values.location, values.scale


def upstream(rig: Object, bones: Iterable[str], drivers: Iterable[Dependency] = ()) -> set[str]:
    """Return these bones and all that can move them.

    What pose drivers move counts only if they are among `drivers`.
    """
    needs: dict[str, set[str]] = defaultdict(set)
    for bone in rig.pose.bones:
        stack: Any = bone.constraints
        for constraint in (stack[n] for n in stack.keys() if not n.startswith(CORRECTIVE_PREFIX)):  # noqa: SIM118
            ends = [
                (each, "target", "subtarget")
                for each in (constraint, *getattr(constraint, "targets", ()))
            ]
            ends.append((constraint, "pole_target", "pole_subtarget"))
            targets = {getattr(c, sub, "") for c, obj, sub in ends if getattr(c, obj, None) == rig}
            chain = [bone]
            if constraint.type in ("IK", "SPLINE_IK"):
                chain = chain if getattr(constraint, "use_tail", True) else []
                chain += bone.parent_recursive
                chain = chain[: constraint.chain_count or None]
            for each in chain:
                needs[each.name] |= targets | {other.name for other in chain}
    links = list(drivers)
    for curve in rig.animation_data.drivers if rig.animation_data else ():
        path = curve.data_path
        moves_no_source = (
            CORRECTIVE_PREFIX in path or path.startswith('["') or WEIGHT_BONE.search(path)
        )
        if not moves_no_source and (driven := data_paths.split_bone_path(path)):
            read = [
                t for variable in curve.driver.variables for t in variable.targets if t.id == rig
            ]
            links.append(([each.bone_target for each in read], driven[:1]))
    for sources, moved in links:
        for name in moved:
            needs[name].update(sources)
    found = list(dict.fromkeys(bones))
    for name in found:
        parent = (own := rig.pose.bones.get(name)) and own.parent
        found += (needs[name] | {parent.name if parent else ""}) - {*found, ""}
    return set(found)
