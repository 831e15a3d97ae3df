"""Put a whole rig in a pose for a while, and then back as it was."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from ...core.pose_driver.model import Transform
from ...core.rig.names import WEIGHT_BONE
from ..anim import pose_state
from ..system import bulk
from . import rig_state


@dataclass(frozen=True)
class RigPose:
    """The bones that are not at rest, and the bones' custom numbers, such as IK/FK switches."""

    bones: Mapping[str, Transform] = field(default_factory=dict)
    switches: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)


def _switches(rig: Object) -> dict[str, dict[str, Any]]:
    found = {
        bone.name: {name: value for name, value in bone.items() if isinstance(value, int | float)}
        for bone in rig.pose.bones
    }
    return {name: each for name, each in found.items() if each}


def _set_switches(rig: Object, switches: Mapping[str, Mapping[str, Any]]) -> None:
    for name, now in _switches(rig).items():
        for key, value in switches.get(name, {}).items():
            if key in now and now[key] != value:
                rig.pose.bones[name][key] = type(now[key])(value)


def current(rig: Object) -> RigPose:
    bones = rig.pose.bones
    moved = np.abs(bulk.read_matrices(bones, "matrix_basis") - np.eye(4)).max(axis=(1, 2)) > 1e-7
    posed = [
        b for b, own in zip(bones, moved, strict=True) if own and not WEIGHT_BONE.search(b.name)
    ]
    return RigPose({bone.name: rig_state.channels_of(bone) for bone in posed}, _switches(rig))


def put(rig: Object, pose: RigPose) -> None:
    """Pose the rig, with all other bones at rest, and evaluate it."""
    for name, rest in pose_state.REST.items():
        rig.pose.bones.foreach_set(name, np.tile(np.array(rest, np.float32), len(rig.pose.bones)))
    rig_state.set_channels(rig, pose.bones)
    _set_switches(rig, pose.switches)
    rig.update_tag()
    bpy.context.view_layer.update()


@contextmanager
def borrowed(rig: Object) -> Iterator[None]:
    """Let the block pose the rig, even if it shows its rest position."""
    bones, switches = rig.pose.bones, _switches(rig)
    channels = {k: bulk.read_floats(bones, k, len(rest)) for k, rest in pose_state.REST.items()}
    try:
        with pose_state.in_pose_position(rig):
            yield
    finally:
        bpy.context.view_layer.update()
        for name, values in channels.items():
            rig.pose.bones.foreach_set(name, values.astype(np.float32).ravel())
        _set_switches(rig, switches)
        rig.update_tag()
        bpy.context.view_layer.update()
