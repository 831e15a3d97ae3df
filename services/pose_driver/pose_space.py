"""Remember how each fix looks in its pose, and solve its key again when the skinning changes.

An approval keeps the vertices before and after the modifiers. If the first no longer give the
second, the skinning has changed, and only that is made up for. No edit of a shape key is undone.
"""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import bpy
import numpy as np
from bpy.types import Object

from ...bridge.pose_driver import approved_shapes, rig_pose, shapes
from ...bridge.pose_driver.approved_shapes import ApprovedShape
from ...bridge.pose_driver.rig_pose import RigPose
from ...bridge.pose_driver.stand_in import StandIn, stand_in_for
from ...core.errors import PosewrightError, listing
from ...core.math import affine, quat, vec
from ...core.math.vec import Array
from ...core.pose_driver.unskin import size_of, unskin
from ...properties.pose_driver import bones_to_json
from . import posing, store
from .fixes import Fix, by_mesh, fixes_of

NOTICEABLE = 4e-5  # of the mesh's size, which on a human is under 0.1 mm
MIN_VALUE = 0.05  # of a key in its own pose; solving for less would blow its shape up
_LEAST_DIFFERENCE = 0.1  # between two keys' values, or telling them apart takes huge shapes
_MOST_DRIFT = 0.2  # of the mesh's size; more is a broken rig, and no change of weights
_MOST_REST_TURN = math.radians(2)  # of a posed bone, past which the approved pose is another


@contextmanager
def staged(rig: Object, mesh: Object) -> Iterator[StandIn]:
    """Give a stand-in for the mesh, and let the block pose the rig."""
    shapes.require_keys_current(mesh)
    if mesh.data.shape_keys and not mesh.data.shape_keys.use_relative:
        raise PosewrightError(f"The shape keys of '{mesh.name}' are absolute. Turn on Relative.")
    with rig_pose.borrowed(rig), stand_in_for(mesh) as stand_in:
        bpy.context.view_layer.update()
        yield stand_in


def as_length(mesh: Object, distance: float) -> str:
    """Write a distance in the mesh's space in the scene's units."""
    units = bpy.context.scene.unit_settings
    length = distance * abs(affine.scale_of(np.array(mesh.matrix_world))) * units.scale_length
    return str(bpy.utils.units.to_string(units.system, "LENGTH", length, precision=2))


def pose_of(fix: Fix, shown: RigPose) -> RigPose:
    """Choose the pose to work on a fix in, and put the rig there.

    That is the `shown` pose if it is at the target, else the approved one, else the target's alone.
    """
    rig = fix.driver.rig
    for pose in filter(None, (shown, fix.approved_pose)):
        rig_pose.put(rig, pose)
        if posing.is_at(rig, fix.definition, fix.target):
            return pose
    return put_at_target(fix, shown)


def put_at_target(fix: Fix, like: RigPose) -> RigPose:
    """Put the rig in the target's pose with all else at rest, and the switches of `like`."""
    rig = fix.driver.rig
    rig_pose.put(rig, RigPose({}, like.switches))
    pose = RigPose(posing.channels_for(rig, fix.definition, fix.target), like.switches)
    rig_pose.put(rig, pose)
    return pose


def _moved_by(fix: Fix, stand_in: StandIn, like: RigPose) -> Array:
    """Tell which vertices the target's pose or its key moves. Only those are held."""
    rig_pose.put(fix.driver.rig, RigPose({}, like.switches))
    at_rest = stand_in.posed()
    put_at_target(fix, like)
    moves = np.maximum(
        *map(vec.norm, (stand_in.posed() - at_rest, shapes.offsets_of(fix.mesh, fix.key)))
    )
    moved: Array = moves > NOTICEABLE * size_of(at_rest) / 10
    return moved


def approve(fixes: Sequence[Fix], pose: RigPose | None = None) -> None:
    """Remember how these fixes look now, each in the `pose_of` it if `pose` is the one shown."""
    for mesh, own in by_mesh(fixes).items():
        rig = own[0].driver.rig
        shown = rig_pose.current(rig) if pose is None else pose
        *_, skin = approved_shapes.skin_digests(rig, mesh)
        with staged(rig, mesh) as stand_in:
            for fix in own:
                _record(fix, stand_in, pose_of(fix, shown), skin)


def _record(
    fix: Fix, stand_in: StandIn, pose: RigPose, skin: str, moved: Array | bool = False
) -> None:
    """Store a fix's approval. The rig is in `pose`, and `moved` are vertices to hold anyway."""
    posed, mix = stand_in.posed(), stand_in.mix()
    rests = approved_shapes.rest_rotations(fix.driver.rig, pose.bones)
    shape = ApprovedShape(posed, mix, stand_in.basis, _moved_by(fix, stand_in, pose) | moved, rests)
    row = store.sculpt_rows(fix.driver).get((fix.mesh, fix.key))
    row = row or store.item_of(fix.driver).sculpts.add()
    store.forget_shape(row)
    row.mesh, row.key, row.shape = fix.mesh, fix.key, approved_shapes.write(fix.key, shape)
    row.pose, row.switches = bones_to_json(pose.bones), json.dumps(pose.switches)
    row.sources, row.skin, row.helpers = json.dumps(fix.sources), skin, fix.helpers


def holds_a_sculpt(fix: Fix) -> bool:
    """Tell whether a fix is approved and live, and has a shape to keep."""
    live = fix.is_shown and fix.record is not None
    return bool(live and shapes.offsets_of(fix.mesh, fix.key).any())


@dataclass(frozen=True, eq=False)
class _Drift:
    """How a fix's approved pose differs now. Vertices are (n, 3), in the mesh's space."""

    pose: RigPose
    held: Array  # (n,), the vertices that are to stay as they were
    mix: Array  # as it was approved
    wanted: Array
    distance: float  # the furthest that a held vertex is from there


def _drift(fix: Fix, stand_in: StandIn) -> _Drift | str:
    """Measure a fix's drift, leaving the rig in its pose, or say why the pose cannot be kept."""
    rig, shape = fix.driver.rig, approved_shapes.read(fix.record.shape)
    pose, mend = fix.approved_pose or RigPose(), "Look at the fixes, and use Approve All."
    for bone, rest in approved_shapes.rest_rotations(rig, shape.rests).items():
        if quat.difference(rest, shape.rests[bone]) > _MOST_REST_TURN:
            return (
                f"The roll or direction of '{bone}' has changed, so its targets point elsewhere. "
                "Change it back, or pose each target anew, press Update, and use Approve All."
            )
    if (same := approved_shapes.same_vertices(shape, stand_in.basis)) is None:
        return (
            f"Most of '{fix.mesh.name}' has been moved or remodelled since it was approved. {mend}"
        )
    held = (same >= 0) & (_moved_by(fix, stand_in, pose) | shape.moved[same])
    rig_pose.put(rig, pose)
    mix = np.where((same >= 0)[:, None], shape.mix[same], stand_in.mix())
    now = stand_in.posed(mix)
    wanted = np.where(held[:, None], shape.posed[same], now)
    if (distance := float(vec.norm(wanted - now).max())) > _MOST_DRIFT * size_of(now):
        return (
            f"Approved poses of '{fix.mesh.name}' have moved too far for a shape key to make up. "
            f"Check its Armature modifier and the rig's constraints. {mend}"
        )
    return _Drift(pose, held, mix, wanted, distance)


def drift_problems(rig: Object) -> list[str]:
    """Say which approved fixes no longer look as they did."""
    drivers, problems = store.list_drivers(rig), list[str]()
    if any(store.item_of(each).solo for each in drivers):
        return []  # which is warned of, and no pose looks right meanwhile
    sound = [d for d in drivers if store.item_of(d).sculpts and not store.problem_of(d)]
    for mesh, own in by_mesh(filter(holds_a_sculpt, fixes_of(sound))).items():
        if mesh.mode == "EDIT":
            continue
        with staged(rig, mesh) as stand_in:
            found = {fix.key: _drift(fix, stand_in) for fix in own}
            noticeable = NOTICEABLE * size_of(stand_in.basis)
        problems += dict.fromkeys(each for each in found.values() if isinstance(each, str))
        moved = {key: each.distance for key, each in found.items() if isinstance(each, _Drift)}
        if off := {key: each for key, each in moved.items() if each > noticeable}:
            problems.append(
                f"On '{mesh.name}', the approved pose of {listing(list(off))} has moved by up to "
                f"{as_length(mesh, max(off.values()))}. Use Solve Keys Again, or Approve All."
            )
    return problems


@dataclass(frozen=True)
class CorrectiveReport:
    """The names of the shape keys that were changed, and sentences on what may look wrong."""

    keys: list[str]
    warnings: list[str]


def require_sound(rig: Object) -> None:
    """Raise unless the rig does what its pose drivers say, and end any solo."""
    store.editable(rig)
    for problem in store.check_drivers(rig):
        raise PosewrightError(f"{problem} Use Check and Rebuild first.")
    posing.end_solos(rig)


def solve_again(rig: Object, only: Object | None = None) -> CorrectiveReport:
    """Change the keys, of all meshes or `only` one, so that each approved pose looks as it did."""
    require_sound(rig)
    meshes = by_mesh(f for f in fixes_of(store.list_drivers(rig)) if only in (None, f.mesh))
    for mesh in meshes:
        shapes.require_keys_current(mesh)
    report = CorrectiveReport([], [])
    for mesh, own in meshes.items():
        if approved := list(filter(holds_a_sculpt, own)):
            _meet(rig, mesh, _aims(rig, mesh, approved, report.warnings), report)
        shaped = [f for f in own if f not in approved and shapes.offsets_of(mesh, f.key).any()]
        for muted, mend in ((True, "its driver is muted"), (False, "it has never been approved")):
            if left := [fix.key for fix in shaped if fix.definition.settings.mute == muted]:
                report.warnings.append(f"On '{mesh.name}', {listing(left)} was left, as {mend}.")
    return report


@dataclass(frozen=True, eq=False)
class _Aim:
    """What a fix is to look like in its pose, with any edits of the keys since it was approved."""

    pose: RigPose
    held: Array
    wanted: Array


def _aims(rig: Object, mesh: Object, fixes: Sequence[Fix], warnings: list[str]) -> dict[Fix, _Aim]:
    """Find the aim of each fix of a mesh, and add to `warnings` for those that can have none."""
    aims = {}
    with staged(rig, mesh) as stand_in:
        for fix in fixes:
            if isinstance(drift := _drift(fix, stand_in), str):
                warnings += [drift] * (drift not in warnings)
            elif stand_in.values()[fix.key] < MIN_VALUE:
                warnings.append(
                    f"'{fix.key}' was left, as it is off in its own pose. "
                    "Unmute it, or check its target."
                )
            else:
                solved = unskin(stand_in.posed, drift.wanted, drift.mix)[0]
                edited = stand_in.posed(stand_in.mix() + solved - drift.mix)
                wanted = drift.wanted + edited - stand_in.posed(solved)
                aims[fix] = _Aim(drift.pose, drift.held, wanted)
    return aims


def _meet(rig: Object, mesh: Object, aims: Mapping[Fix, _Aim], report: CorrectiveReport) -> None:
    """Change a mesh's keys so that each fix looks as its aim says, and approve that."""
    if not aims:
        return
    values, corrections = [], []
    with staged(rig, mesh) as stand_in:
        noticeable = NOTICEABLE * size_of(stand_in.basis)
        for aim in aims.values():
            rig_pose.put(rig, aim.pose)
            mix, now = stand_in.mix(), stand_in.values()
            wanted = np.where(aim.held[:, None], aim.wanted, stand_in.posed())
            corrections.append(unskin(stand_in.posed, wanted, mix)[0] - mix)
            values.append([now[fix.key] for fix in aims])
    # Several keys may be on in one pose, as in a combination's, so all are solved together.
    own = np.diagonal(values)[:, None]
    shares = np.array(values) / own
    inverse = np.linalg.pinv(shares, _LEAST_DIFFERENCE / np.linalg.norm(shares, 2)) / own.T
    changes = np.tensordot(inverse, corrections, 1)
    for fix, change in zip(aims, changes, strict=True):
        if vec.norm(change).max() > noticeable / 10:
            shapes.add_offsets(mesh, fix.key, change)
            report.keys.append(fix.key)
    *_, skin = approved_shapes.skin_digests(rig, mesh)
    with staged(rig, mesh) as stand_in:
        for fix, aim in aims.items():
            rig_pose.put(rig, aim.pose)
            miss = float(vec.norm(stand_in.posed() - aim.wanted)[aim.held].max(initial=0.0))
            report.warnings.extend(missed(fix, miss) if miss > noticeable else [])
            _record(fix, stand_in, aim.pose, skin, aim.held)


@contextmanager
def keeping_looks(rig: Object, fixes: Sequence[Fix]) -> Iterator[CorrectiveReport]:
    """Solve these fixes again after the block, whatever it does to the skinning or other keys."""
    report, meshes = CorrectiveReport([], []), by_mesh(filter(holds_a_sculpt, fixes))
    aims = {mesh: _aims(rig, mesh, own, report.warnings) for mesh, own in meshes.items()}
    yield report
    for mesh, own in aims.items():
        _meet(rig, mesh, own, report)


def missed(fix: Fix, distance: float) -> list[str]:
    return [
        f"'{fix.key}' misses its shape by up to {as_length(fix.mesh, distance)}. Look for a "
        "modifier that smooths, a vertex group on the key, or another fix in nearly the same pose."
    ]


def skin_has_changed(fixes: Sequence[Fix], skin: str) -> bool:
    """Tell cheaply whether approved fixes of one mesh may have moved. `skin` is its digest now."""
    rows = ((fix, row) for fix in fixes if (row := fix.record))
    return any((row.skin, row.helpers) != (skin, fix.helpers) for fix, row in rows)
