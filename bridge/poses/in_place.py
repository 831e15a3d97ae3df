"""Move a pose or a snippet over the ground to where a character stands.

Blender plays the pose on a copy of the rig. Each control that is not where the moved pose has it
is put there, after those that it depends on. So whatever does not follow the body comes along,
such as IK feet in the root's space, however the rig is built.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from bpy.types import Object
from mathutils import Matrix, Quaternion

from ...core.anim.skeleton import Skeleton
from ...core.errors import PosewrightError
from ...core.math import affine, quat, rotation_modes, vec
from ...core.math.vec import Array
from ...core.poses import ground
from ...core.poses.model import REST, ROTATIONS, Pose, filled
from ...core.rig.body.animal import find_any_body
from ..anim import pose_state
from ..controls.pose_transfer import stand_in
from ..controls.rig_reader import RigReader
from ..rig import armature
from ..scene.temp_scene import staged
from ..system import bulk
from .applier import PoseApplier
from .assets import resized
from .capture import capture
from .controls import control_bones
from .played import Playback
from .values import Property

# Smaller errors are Blender's rounding.
SAME_PLACE = 5e-5  # share of the rig's size
SAME_AXES = 2e-4  # radians
IK_ROUNDING = 100  # times those, for what rides on an IK chain, as the solver stops early


def placed(rig: Object, pose: Pose, standing: Pose, at_rest: bool) -> tuple[Pose, list[str]]:
    """Move a pose so that its first frame has the hips above where they are, facing as they do.

    The rig stands with the pose `standing` put on it, as it is now or else `at_rest`. A
    root control stays where it is too, and goes on from there. Also returns the bones that a
    constraint keeps from coming along.
    """
    pose = replace(pose, others=_from_own_place(rig, pose, standing))
    with stand_in(rig) as copy, staged([copy]) as scene:
        if at_rest:
            pose_state.clear_pose(copy)
        PoseApplier(copy, Pose(standing.bones, orders=standing.orders), obey_locks=False).show(1.0)
        placer = _Placer(rig, copy, scene.view_layers[0])
        moved = list(placer.frames(replace(pose, others={}, shapes={})))
    bones, orders = dict(pose.bones), dict(pose.orders)
    for name in placer.moved & bones.keys():
        row, mode = placer.rows[name], rig.pose.bones[name].rotation_mode
        path = "." + rotation_modes.channel(mode)
        kept = {p: values for p, values in bones[name].items() if p not in ROTATIONS}
        location, rotation = (np.array([f[p][row] for f in moved]) for p in (".location", path))
        bones[name] = kept | {".location": location, path: _continuous(rotation, mode)}
        orders |= {name: mode} if len(mode) == 3 else {}
    return replace(pose, bones=bones, orders=orders), sorted(placer.stuck & bones.keys())


def _continuous(values: Array, mode: str) -> Array:
    """Take any jumps out of (F, N) values of a rotation channel."""
    if mode == "QUATERNION":
        return quat.continuous(values)
    found = rotation_modes.encode(rotation_modes.decode(values, mode), mode)
    turns = np.round((values[0] - found[0]) / (2 * np.pi)) if len(mode) == 3 else 0.0
    return found + 2 * np.pi * turns


def standing_on(rig: Object, frame: float) -> Pose:
    """Read the bones and the object's own place as the rig plays them on a frame."""
    frames, paths = np.array([frame]), ("location", rotation_modes.channel(rig.rotation_mode))
    playback, found = Playback(rig, frames), (Property.find(rig, path) for path in paths)
    own = {each.path: playback.of(each) for each in found if each}
    return replace(capture(rig, rig.pose.bones.keys(), frames=frames), others=own)


def _from_own_place(rig: Object, pose: Pose, standing: Pose) -> dict[str, Array]:
    """Move any keys that a pose has on the object itself, so that they start where it stands."""
    mode, channel = rig.rotation_mode, rotation_modes.channel(rig.rotation_mode)
    if not {"location", channel} & pose.others.keys():
        return pose.others

    def read(of: Pose, path: str) -> Array:
        now = np.tile(getattr(rig, path), (len(of), 1))
        return filled(resized(of.others.get(path, now), now.shape[1]), now)

    def first_matrix(of: Pose) -> Array:
        rotation = Quaternion(rotation_modes.decode(read(of, channel)[0], mode).tolist())
        return np.array(Matrix.LocRotScale(read(of, "location")[0], rotation, None))

    move = ground.move_between(first_matrix(pose), first_matrix(standing), quat.IDENTITY)
    turned = quat.mul(affine.rotation_of(move), rotation_modes.decode(read(pose, channel), mode))
    location = affine.transform(move, read(pose, "location"))
    return pose.others | {"location": location, channel: rotation_modes.encode(turned, mode)}


class _Placer:
    """Plays poses on `copy`, a stand-in for the rig that is alone in `layer`, and moves them."""

    def __init__(self, rig: Object, copy: Any, layer: Any) -> None:
        self._copy, self._layer, self._world = copy, layer, np.array(rig.matrix_world)
        self._skeleton = armature.read_skeleton(rig)
        self.rows = {name: row for row, name in enumerate(copy.pose.bones.keys())}
        self._order = [self.rows[name] for name in self._skeleton.names]
        self._controls = {self._skeleton.index(name) for name in control_bones(rig)}
        self._near = SAME_PLACE * np.ptp(self._skeleton.heads, axis=0).max()
        # A control that cannot rotate, such as a pole, is right wherever it points.
        self._turns = np.array([not all(b.lock_rotation) for b in copy.pose.bones])[self._order]
        self.moved: set[str] = set()
        self.stuck: set[str] = set()

    def frames(self, pose: Pose) -> Iterator[dict[str, Array]]:
        """Yield the location and rotation channels of all bones, for each frame of a moved pose."""
        now, moves = self._matrices(), None
        for _ in PoseApplier(self._copy, pose, obey_locks=False).show_frames(1.0):
            posed = self._matrices()
            if moves is None:
                moves = self._prepare(posed, now)
            bones, paths = self._copy.pose.bones, (".location", *ROTATIONS)
            before = {p: bulk.read_floats(bones, p[1:], len(REST[p])) for p in paths}
            self._move(moves @ self._unsolved(posed), posed)
            yield {p: bulk.read_floats(bones, p[1:], len(REST[p])) for p in paths}
            for path, values in before.items():
                bones.foreach_set(path[1:], values.astype("f4").reshape(-1))

    def _prepare(self, posed: Array, now: Array) -> Array:
        """Read the rig as the pose's switches set it, and return each bone's move, (B, 4, 4)."""
        skeleton = self._skeleton
        reader = RigReader(self._copy, skeleton, self._world)
        rig = reader.mechanism
        self._behind = cache(lambda bone: rig.behind([bone]))
        # With no pole, the first bone of an IK chain says which way the chain bends.
        self._starts = {each.chain[0] for each in rig.iks} & self._controls
        bones, solved = np.arange(len(skeleton)), rig.ik_of.keys() - self._starts
        self._free = np.isin(bones, [*self._controls - solved])
        riding = [b for b in self._controls if rig.iks and self._behind(b) & solved]
        self._slack = np.where(np.isin(bones, [*{*riding} - self._starts]), IK_ROUNDING, 1)
        body = reader.anatomy.skeleton if skeleton.constrained else skeleton
        hips = skeleton.index(_hips(body))
        moves = np.empty_like(posed)
        moves[:] = ground.move_between(posed[hips], now[hips], skeleton.orientations[hips])
        for bone in ground.root_controls(rig, hips, self._controls):
            moves[bone] = ground.move_between(posed[bone], now[bone], skeleton.orientations[bone])
        return moves

    def _matrices(self) -> Array:
        """Evaluate the copy, and return its bones' world matrices, (B, 4, 4)."""
        self._copy.update_tag()
        self._layer.update()
        self._evaluated = self._copy.evaluated_get(self._layer.depsgraph)
        return self._world @ bulk.read_matrices(self._evaluated.pose.bones, "matrix")[self._order]

    def _unsolved(self, matrices: Array) -> Array:
        """Put the first bone of each IK chain where its own channels have it."""
        matrices = matrices.copy()
        for bone in self._starts:
            seen = self._evaluated.pose.bones[self._skeleton.names[bone]]
            spaces = {"pose_bone": seen, "from_space": "LOCAL", "to_space": "POSE"}
            own = self._evaluated.convert_space(matrix=seen.matrix_basis, **spaces)
            matrices[bone] = self._world @ np.array(own)
        return matrices

    def _move(self, wanted: Array, shown: Array) -> None:
        """Put the controls from their `shown` world matrices to the `wanted` ones."""
        waiting, tried = self._free.copy(), np.zeros(len(shown), bool)
        shown = self._unsolved(shown)
        while len(wrong := np.flatnonzero((off := self._are_off(shown, wanted)) & waiting)):
            ranks = {bone: len(self._behind(bone)) for bone in wrong.tolist()}
            for bone, rank in ranks.items():
                if all(ranks.get(each, rank) >= rank for each in self._behind(bone)):
                    waiting[bone], tried[bone] = False, True
                    self._put(self._skeleton.names[bone], shown[bone], wanted[bone])
            shown = self._unsolved(self._matrices())
        self.stuck |= {self._skeleton.names[bone] for bone in np.flatnonzero(off & tried)}

    def _are_off(self, shown: Array, wanted: Array) -> Array:
        axes = vec.unit(np.stack([shown, wanted])[..., :3, :3].swapaxes(-1, -2))
        turned = vec.norm(axes[0] - axes[1]).max(axis=1) > SAME_AXES * self._slack
        return (turned & self._turns) | (
            vec.norm((shown - wanted)[:, :3, 3]) > self._near * self._slack
        )

    def _put(self, name: str, shown: Array, wanted: Array) -> None:
        """Change a bone's location and rotation so that it goes to the `wanted` world matrix."""
        bone, seen = self._copy.pose.bones[name], self._evaluated.pose.bones[name]
        start, end = (Matrix(np.linalg.solve(self._world, m).tolist()) for m in (shown, wanted))
        if any(each.type in ("CHILD_OF", "ARMATURE") for each in bone.constraints):
            basis = seen.matrix_basis @ start.inverted_safe() @ end
        else:
            spaces = {"pose_bone": seen, "from_space": "POSE", "to_space": "LOCAL"}
            start, end = (self._evaluated.convert_space(matrix=m, **spaces) for m in (start, end))
            # Not `end` itself, which has in it whatever the bone's constraints add.
            basis = end @ start.inverted_safe() @ seen.matrix_basis
        mode, channel = bone.rotation_mode, rotation_modes.channel(bone.rotation_mode)
        had, rotations = np.array(getattr(bone, channel)), np.array([basis, seen.matrix_basis])
        after, before = affine.rotation_of(rotations)
        rotation = quat.mul(quat.mul(after, quat.inverse(before)), rotation_modes.decode(had, mode))
        # A quaternion between two keys is shorter than 1, and must stay so to have the same keys.
        length = vec.norm(had) if mode == "QUATERNION" else 1.0
        if not all(bone.lock_rotation):
            setattr(bone, channel, rotation_modes.encode_near(rotation, mode, had) * length)
        bone.location = basis.translation
        self.moved.add(name)


def _hips(body: Skeleton) -> str:
    """Name the bone that tells where a rig stands: its hips, or else its main root."""
    with suppress(PosewrightError):
        found = find_any_body(body)
        if real := found.skeleton.real_names([found.hips]):
            return real[0]
    bone = max(body.children[-1], key=lambda root: len(body.below(root)))
    return body.names[bone]
