"""Remember how each fix looks in its pose, and solve its key again when the skinning changes.

An approval keeps the vertices before and after the modifiers. If the first no longer give the
second, the skinning has changed, and only that is made up for. No edit of a shape key is undone.
"""

import json
from collections.abc import Iterator, Sequence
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
from ...core.math import affine, vec
from ...core.math.vec import Array
from ...core.pose_driver.unskin import size_of, unskin
from ...properties.pose_driver import bones_to_json
from . import posing, store
from .fixes import Fix, by_mesh, fixes_of

NOTICEABLE = 4e-5  # of the mesh's size, which on a human is under 0.1 mm
MIN_VALUE = 0.05  # of a key in its own pose; solving for less would blow its shape up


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
    shape = ApprovedShape(posed, mix, stand_in.basis, _moved_by(fix, stand_in, pose) | moved)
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


def _drift(fix: Fix, stand_in: StandIn) -> _Drift | None:
    """Measure a fix's drift, and leave the rig in its pose. None means the mesh is another now."""
    shape, pose = approved_shapes.read(fix.record.shape), fix.approved_pose
    if pose is None or (same := approved_shapes.same_vertices(shape, stand_in.basis)) is None:
        return None
    held = (same >= 0) & (_moved_by(fix, stand_in, pose) | shape.moved[same])
    rig_pose.put(fix.driver.rig, pose)
    mix = np.where((same >= 0)[:, None], shape.mix[same], stand_in.mix())
    now = stand_in.posed(mix)
    wanted = np.where(held[:, None], shape.posed[same], now)
    return _Drift(pose, held, mix, wanted, float(vec.norm(wanted - now).max()))


def _reshaped(mesh: Object, fixes: Sequence[Fix]) -> str:
    return (
        f"Most of '{mesh.name}' has been moved or remodelled since "
        f"{listing([each.key for each in fixes])} was approved, so that pose cannot be kept. "
        "Look at it, and use Approve All."
    )


def drift_problems(rig: Object) -> list[str]:
    """Say which approved fixes no longer look as they did."""
    drivers, problems = store.list_drivers(rig), []
    if any(store.item_of(each).solo for each in drivers):
        return []  # which is warned of, and no pose looks right meanwhile
    sound = [d for d in drivers if store.item_of(d).sculpts and not store.problem_of(d)]
    for mesh, own in by_mesh(filter(holds_a_sculpt, fixes_of(sound))).items():
        if mesh.mode == "EDIT":
            continue
        with staged(rig, mesh) as stand_in:
            found = {fix: d and d.distance for fix in own for d in [_drift(fix, stand_in)]}
            noticeable = NOTICEABLE * size_of(stand_in.basis)
        if lost := [fix for fix, distance in found.items() if distance is None]:
            problems.append(_reshaped(mesh, lost))
        if off := {fix.key: each for fix, each in found.items() if each and each > noticeable}:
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
        _solve_mesh(rig, mesh, list(filter(holds_a_sculpt, own)), report)
        shaped = [f for f in own if not holds_a_sculpt(f) and shapes.offsets_of(mesh, f.key).any()]
        for muted, mend in ((True, "its driver is muted"), (False, "it has never been approved")):
            if left := [fix.key for fix in shaped if fix.definition.settings.mute == muted]:
                report.warnings.append(f"On '{mesh.name}', {listing(left)} was left, as {mend}.")
    return report


def _solve_mesh(rig: Object, mesh: Object, fixes: Sequence[Fix], report: CorrectiveReport) -> None:
    if not fixes:
        return
    drifts, values, corrections, wanted, lost = {}, {}, {}, {}, []
    with staged(rig, mesh) as stand_in:
        noticeable = NOTICEABLE * size_of(stand_in.basis)
        for fix in fixes:
            if (drift := _drift(fix, stand_in)) is None:
                lost.append(fix)
            elif (now := stand_in.values())[fix.key] < MIN_VALUE:
                report.warnings.append(
                    f"'{fix.key}' was left, as it is off in its own pose. "
                    "Unmute it, or check its target."
                )
            else:
                drifts[fix], values[fix] = drift, now
                solved = unskin(stand_in.posed, drift.wanted, drift.mix)[0]
                corrections[fix] = solved - drift.mix
                edits = stand_in.posed(stand_in.mix() + corrections[fix]) - stand_in.posed(solved)
                wanted[fix] = drift.wanted + edits
    report.warnings.extend([_reshaped(mesh, lost)] if lost else [])
    if not drifts:
        return
    # Several keys may be on in one pose, as in a combination's, so all are solved together.
    matrix = np.array([[values[row][column.key] for column in drifts] for row in drifts])
    changes = np.tensordot(np.linalg.pinv(matrix, MIN_VALUE / 10), list(corrections.values()), 1)
    for fix, change in zip(drifts, changes, strict=True):
        if vec.norm(change).max() > noticeable / 10:
            shapes.add_offsets(mesh, fix.key, change)
            report.keys.append(fix.key)
    *_, skin = approved_shapes.skin_digests(rig, mesh)
    with staged(rig, mesh) as stand_in:
        for fix, drift in drifts.items():
            rig_pose.put(rig, drift.pose)
            miss = float(vec.norm(stand_in.posed() - wanted[fix])[drift.held].max(initial=0.0))
            report.warnings.extend(missed(fix, miss) if miss > noticeable else [])
            _record(fix, stand_in, drift.pose, skin, drift.held)


def missed(fix: Fix, distance: float) -> list[str]:
    return [
        f"'{fix.key}' misses its shape by up to {as_length(fix.mesh, distance)}. A modifier that "
        "smooths, the key's vertex group, or skin that collapses there does not let it come nearer."
    ]


def skin_has_changed(fixes: Sequence[Fix], skin: str) -> bool:
    """Tell cheaply whether approved fixes of one mesh may have moved. `skin` is its digest now."""
    rows = ((fix, row) for fix in fixes if (row := fix.record))
    return any((row.skin, row.helpers) != (skin, fix.helpers) for fix, row in rows)
