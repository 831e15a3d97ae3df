"""Take a target's fix from a copy of the mesh that was sculpted in the target's pose."""

import json
from contextlib import suppress
from dataclasses import dataclass
from itertools import product

import bpy
import numpy as np
from bpy.types import Object

from ...bridge.pose_driver import approved_shapes, rig_pose, shapes
from ...bridge.pose_driver.rig_pose import RigPose
from ...bridge.pose_driver.stand_in import StandIn, stand_in_for
from ...core.errors import PosewrightError
from ...core.math import affine, vec
from ...core.math.vec import Array
from ...core.pose_driver.unskin import size_of, unskin
from ...properties.pose_driver import bones_from_json, bones_to_json
from . import pose_space, posing, sculpting
from .capture import current_weights
from .fixes import Fix, own_keys
from .store import PoseDriver, definition

MARK = "posewright_posed_copy"  # on a copy: the mesh, target and pose that it was made from
_LARGE_FIX = 0.1  # of the mesh's size; a larger fix suggests a copy in another pose or order
_CLEARLY_MOVED = 0.02  # of the same, for a vertex to tell the target's pose from rest


def _draft(driver: PoseDriver, target: str, mesh: Object) -> Fix:
    """Describe a target's fix on a mesh, whose key may not be there yet."""
    now = definition(driver)
    return Fix(driver, now, target, mesh, own_keys(now.target(target)).get(mesh, ""))


def make_copy(driver: PoseDriver, target: str, mesh: Object | None = None) -> Object:
    """Add a plain mesh that looks as this one does in a target's pose, to be sculpted anywhere."""
    rig, mesh = driver.rig, sculpting.mesh_for(driver, target, mesh)
    pose_space.require_sound(rig)
    sculpting.catch_up(rig, mesh)
    shown = rig_pose.current(rig)
    with pose_space.staged(rig, mesh) as stand_in:
        pose = pose_space.pose_of(_draft(driver, target, mesh), shown)
        points = stand_in.posed()
    copy = bpy.data.objects.new(f"{driver.name} {target} Sculpt", mesh.data.copy())
    shapes.clear_keys(copy)
    copy.data.vertices.foreach_set("co", points.astype(np.float32).ravel())
    copy.data.update()
    copy.data.name, copy.matrix_world = copy.name, mesh.matrix_world
    bpy.context.scene.collection.objects.link(copy)
    copy[MARK] = {
        "mesh": mesh,
        "uid": driver.uid,
        "target": target,
        "pose": bones_to_json(pose.bones),
        "switches": json.dumps(pose.switches),
    }
    return copy


def original_of(copy: Object) -> Object | None:
    """Return the mesh that `make_copy` made this one from, if it did."""
    mesh: Object | None = copy.get(MARK, {}).get("mesh")
    return mesh


def made_for(copy: Object) -> tuple[PoseDriver, str] | None:
    """Return the driver and target that a copy was made for, if they are still there."""
    if rig := (mesh := original_of(copy)) and mesh.find_armature():
        driver, target = PoseDriver(rig, copy[MARK]["uid"]), copy[MARK]["target"]
        with suppress(PosewrightError):
            return (driver, target) if target in driver.targets else None
    return None


@dataclass(frozen=True, eq=False)
class _Match:
    distance: float
    pose: RigPose
    wanted: Array


def _sculpted_points(copy: Object, mesh: Object) -> list[Array]:
    """Return a copy's vertices in the mesh's space, if it was moved aside and if it was not."""
    if not isinstance(copy, Object) or copy.type != "MESH" or copy.data == mesh.data:
        raise PosewrightError(
            f"{getattr(copy, 'name', copy)!r} is no separate copy of '{mesh.name}'. "
            "Use Make Posed Copy, and sculpt that."
        )
    shapes.require_keys_current(copy)
    if len(copy.data.vertices) != len(mesh.data.vertices):
        raise PosewrightError(
            f"'{copy.name}' has {len(copy.data.vertices):,} vertices, and '{mesh.name}' has "
            f"{len(mesh.data.vertices):,}. Sculpt a copy without adding or removing any."
        )
    with stand_in_for(copy) as stand_in:
        points = stand_in.posed()
    to_mesh = np.array(mesh.matrix_world.inverted_safe() @ copy.matrix_world)
    return [points, affine.transform(to_mesh, points)]


def _best_match(fix: Fix, copy: Object, stand_in: StandIn, sculpted: list[Array]) -> _Match:
    """Find which pose at the target a copy is in, and raise if it is nearer to rest."""
    rig, shown = fix.driver.rig, rig_pose.current(fix.driver.rig)
    poses = [shown, fix.approved_pose]
    if copy.get(MARK):
        poses.insert(
            0, RigPose(bones_from_json(copy[MARK]["pose"]), json.loads(copy[MARK]["switches"]))
        )
    alone, looks = pose_space.put_at_target(fix, shown), []
    for pose in filter(None, (*poses, alone)):
        rig_pose.put(rig, pose)
        if pose is alone or posing.is_at(rig, fix.definition, fix.target):
            looks.append((pose, stand_in.posed()))
    shift = np.median(sculpted[0] - looks[0][1], axis=0)
    if vec.norm(shift) > _LARGE_FIX * size_of(sculpted[0]):  # it was moved aside, and that applied
        sculpted = [*sculpted, sculpted[0] - shift]
    matches = [
        _Match(float(vec.norm(points - look).mean()), pose, points)
        for (pose, look), points in product(looks, sculpted)
    ]
    best = min(matches, key=lambda each: each.distance)
    rig_pose.put(rig, RigPose({}, shown.switches))
    at_rest, look = stand_in.posed(), next(each for pose, each in looks if pose is best.pose)
    telling = vec.norm(look - at_rest) > _CLEARLY_MOVED * size_of(at_rest)
    nearer_rest = vec.norm(best.wanted - at_rest) < vec.norm(best.wanted - look)
    if best.distance > 2 * _LARGE_FIX * size_of(at_rest):
        raise PosewrightError(
            f"'{copy.name}' is far from the shape of '{fix.mesh.name}'. Check its scale, its axes "
            "and its vertex order."
        )
    if telling.any() and nearer_rest[telling].mean() > 0.5:
        raise PosewrightError(
            f"'{copy.name}' is not in the pose of target '{fix.target}'. Pick the target that it "
            "was made for, or use Make Posed Copy."
        )
    return best


def take_sculpt(
    driver: PoseDriver, target: str, copy: Object, mesh: Object | None = None
) -> tuple[Fix, list[str]]:
    """Set a target's key so that the mesh looks as `copy` does, and approve it. Also warn."""
    rig = driver.rig
    mesh = mesh or (original_of(copy) if isinstance(copy, Object) else None)
    mesh = sculpting.mesh_for(driver, target, mesh)
    pose_space.require_sound(rig)
    sculpted = _sculpted_points(copy, mesh)
    with pose_space.staged(rig, mesh) as stand_in:
        match = _best_match(draft := _draft(driver, target, mesh), copy, stand_in, sculpted)
        rig_pose.put(rig, match.pose)
        weight = current_weights(rig, draft.definition)[draft.definition.index(target)]
        if stand_in.values().get(draft.key, weight) < pose_space.MIN_VALUE:
            raise PosewrightError(
                f"The key of target '{target}' is off in that pose. Unmute the key, or pose the "
                "rig and press Update."
            )
    warnings = sculpting.catch_up(rig, mesh)
    fix = sculpting.fix_for(driver, target, mesh)
    with pose_space.staged(rig, mesh) as stand_in:
        rig_pose.put(rig, match.pose)
        mix, value = stand_in.mix(), stand_in.values()[fix.key]
        change = unskin(stand_in.posed, match.wanted, mix)[0] - mix
    shapes.add_offsets(mesh, fix.key, change / value)
    pose_space.approve([fix], match.pose)
    size, posed = size_of(mix), approved_shapes.read(fix.record.shape).posed
    if (miss := float(vec.norm(posed - match.wanted).max())) > pose_space.NOTICEABLE * size:
        warnings += pose_space.missed(fix, miss)
    if (most := float(vec.norm(change).max())) > _LARGE_FIX * size:
        warnings.append(
            f"'{copy.name}' moves a vertex by {pose_space.as_length(mesh, most)}. If that is not "
            "meant, undo, and check the copy's pose, place and vertex order."
        )
    return fix, warnings
