"""Turn a rig's joints, through its controls if it has them, and read how they are turned."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from bpy.types import Object

from ...core.anim.channels import ObjectMotion, to_local
from ...core.correctives.joints import Joints
from ...core.math import affine, quat, vec
from ...core.math.vec import Array
from ...core.pose_driver.model import Transform
from ...core.rig.mirror import Mirror, find_mirror
from ..controls.rig_reader import RigReader
from ..pose_driver import rig_state
from ..rig import armature
from ..system import bulk

_ON_BONE = 0.02  # of a bone's length, for another bone to lie along it
_SAME_AXIS = 0.999  # cosine between a twist axis and its partner's image, for ramps to mirror


class Puppet:
    """A rig with its joints found. A joint is a bone's number in `joints.skeleton`.

    A pose is the `matrix_basis` of every pose bone, (bones, 4, 4).
    """

    def __init__(self, rig: Object) -> None:
        self.rig, world = rig, np.array(rig.matrix_world)
        self._whole = whole = armature.read_skeleton(rig)
        self._controls = RigReader(rig, whole, world).rig([{}], {}) if whole.constrained else None
        self.joints = Joints(self._controls.skeleton if self._controls else whole)
        self._shown_by = self._controls.anatomy.shown_by if self._controls else range(len(whole))
        self._posed_as = np.array([rig.pose.bones.find(name) for name in whole.names])
        self._rests = bulk.read_matrices(rig.data.bones, "matrix_local")

    def joints_named(self, name: str) -> list[int]:
        """Find the joints that a bone is, or controls, or lies along. There may be none."""
        skeleton, bone = self.joints.skeleton, self._whole.index(name)
        found = [skeleton.index(name)] if name in skeleton.names else []
        if not found and self._controls:
            found = self._along(bone) or list(map(skeleton.index, self._controls.leaders([name])))
        return [joint for joint in found if skeleton.parents[joint] >= 0]

    def _along(self, bone: int) -> list[int]:
        """Find the joint on whose source bone another lies, as an FK control or a segment does."""
        whole, shown = self._whole, list(self._shown_by)
        heads, lines = whole.heads[shown], (whole.tails - whole.heads)[shown]
        ends = np.array([whole.heads[bone], whole.tails[bone]])[:, None] - heads
        shares = np.clip(vec.dot(ends, lines) / vec.dot(lines, lines), 0.0, 1.0)
        off = vec.norm(ends - shares[..., None] * lines).max(axis=0) / vec.norm(lines)
        return [int(off.argmin())] if off.min() < _ON_BONE else []

    def source_of(self, joint: int) -> tuple[str, str]:
        """Name the bone that shows a joint's turn, and its eval-space bone if it needs one."""
        own, above = (self._whole.names[each] for each in self._pair(joint))
        bone = self.rig.data.bones[own]
        plain = bone.parent and bone.parent.name == above and bone.use_inherit_rotation
        return own, "" if plain else above

    def _pair(self, joint: int) -> tuple[int, int]:
        return self._shown_by[joint], self._shown_by[self.joints.skeleton.parents[joint]]

    def axes_of(self, joint: int) -> Array:
        """Return the axes of a joint's source bone in the world at rest, as (3, 3) columns."""
        axes: Array = self._whole.axes[self._shown_by[joint]]
        return axes

    def twist_axis(self, joint: int) -> str:
        return "XYZ"[np.abs(self.joints.range_of(joint).along @ self.axes_of(joint)).argmax()]

    @cached_property
    def _mirror(self) -> Mirror:
        return find_mirror(self.joints.skeleton)

    def mirror_of(self, joint: int) -> tuple[int, Array] | None:
        """Return the joint across the body and the (3, 3) map to its coordinates, if any."""
        other = self._mirror.partners[joint]
        if other in (joint, -1) or self._mirror.partners[other] != joint:
            return None
        change = -self.axes_of(other).T @ self._mirror.matrix @ self.axes_of(joint)
        row, column = ("XYZ".index(self.twist_axis(each)) for each in (other, joint))
        if abs(along := change[row, column]) < _SAME_AXIS:
            return None
        change[row], change[:, column] = 0.0, 0.0  # so that a plain swing stays one
        change[row, column] = np.sign(along)
        left, _, right = np.linalg.svd(change)
        return other, left @ right

    def sample(self, joint: int, within: int, beyond: int, random: np.random.Generator) -> Array:
        """Return rotations within a joint's range and then beyond it, (within + beyond, 4).

        A Limit Rotation on its bone overrules both.
        """
        own, axes = self.joints.range_of(joint), self.axes_of(joint)
        turns = np.vstack([own.sample(within, random), own.sample_beyond(beyond, random)])
        bone: Any = self.rig.pose.bones[self.source_of(joint)[0]]
        for limit in (each for each in bone.constraints if each.type == "LIMIT_ROTATION"):
            if limit.enabled and limit.influence > 0 and limit.owner_space == "LOCAL":
                order = bone.rotation_mode if limit.euler_order == "AUTO" else limit.euler_order
                order = order if len(order) == 3 else "XYZ"
                angles = quat.to_euler(quat.with_axes(turns, axes.T), order)
                for index, axis in enumerate("xyz"):
                    if getattr(limit, f"use_limit_{axis}"):
                        ends = sorted(getattr(limit, f"{end}_{axis}") for end in ("min", "max"))
                        angles[:, index] = random.uniform(ends[0], ends[1], len(turns))
                turns = quat.with_axes(quat.from_euler(angles, order), axes)
        return turns

    def poses(self, turns: Mapping[int, Array], count: int) -> Array:
        """Make `count` poses from joints' world rotations from rest, each (count, 4)."""
        clip, whole = self.joints.posed(turns, count), self._whole
        poses = np.tile(np.eye(4, dtype=np.float32), (count, len(whole), 1, 1))

        def put(bone: int, locations: Array, rotations: Array, scales: Any = 1.0) -> None:
            own = poses[:, self._posed_as[bone]]
            own[:, :3, :3] = quat.to_matrix(rotations) * np.reshape(scales, (-1, 1, 1))
            own[:, :3, 3] = locations

        if controls := self._controls:
            values = controls.values(clip, controls.select(controls.skeleton.names))
            for n, name in enumerate(values.bones):
                scales = values.scales.get(name, 1.0)
                put(whole.index(name), values.locations[:, n], values.rotations[:, n], scales)
            return poses
        still, hinged = ObjectMotion(quat.IDENTITY, whole.origin), armature.hinged_bones(self.rig)
        scale = affine.scale_of(np.array(self.rig.matrix_world))
        followers = self.joints.twist_bones & whole.constrained  # which twist by themselves
        for bone in set(range(len(whole))) - followers:
            channels = to_local(whole, clip, still, bone, bone not in hinged)
            put(bone, channels.location / scale, channels.rotation)
        return poses

    def put(self, pose: Array) -> None:
        self.rig.pose.bones.foreach_set("matrix_basis", pose.swapaxes(1, 2).ravel())
        self.rig.update_tag()

    def rotations(self, matrices: Array, joints: Sequence[int]) -> Array:
        """Return the joints' rotations from rest in their own axes, (poses, joints, 4).

        `matrices` are those of the evaluated pose bones, (poses, bones, 4, 4).
        """
        own, above = np.reshape([self._pair(each) for each in joints], (-1, 2)).astype(int).T
        rests, posed = affine.rotation_of(self._rests), matrices[:, self._posed_as]
        carried = quat.mul(affine.rotation_of(posed[:, above]), quat.inverse(rests[above]))
        frames = quat.mul(carried, rests[own])
        return quat.mul(quat.inverse(frames), affine.rotation_of(posed[:, own]))

    def controls_for(self, joint: int, rotations: Array) -> list[dict[str, Transform]]:
        """Find the channels that give a joint each of these rotations in its own axes, (n, 4).

        There are none if the bone's own rotation is enough.
        """
        source, space = self.source_of(joint)
        needed = sorted(rig_state.upstream(self.rig, filter(None, (source, space))))
        if not (space or any(self.rig.pose.bones[name].constraints for name in needed)):
            return [{} for _ in rotations]
        poses = self.poses({joint: quat.with_axes(rotations, self.axes_of(joint))}, len(rotations))
        poses = poses.take(list(map(self.rig.pose.bones.find, needed)), axis=1).astype(float)
        return [dict(zip(needed, map(_transform, pose), strict=True)) for pose in poses]


def _transform(basis: Array) -> Transform:
    if np.abs(basis - np.eye(4)).max() < 1e-5:
        return Transform()
    scales = np.linalg.norm(basis[:3, :3], axis=0)
    return Transform.of(basis[:3, 3], affine.rotation_of(basis), scales)
