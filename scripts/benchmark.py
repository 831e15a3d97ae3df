"""Time Posewright against Blender's own ways, each pair in one run.

uv run --no-sync python scripts/benchmark.py [retarget|warp|blend]
    [--clip CLIP.bvh] [--rig RIG.glb]

With no files it takes them from $POSEWRIGHT_CORPUS.
"""

import argparse
import gc
import os
import platform
import statistics
import sys
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import bpy

import bmesh  # isort: skip (it needs bpy first)
import numpy as np
from bpy.types import Object

import posewright
from posewright import api
from posewright.bridge.anim import sampling
from posewright.bridge.io import file_import
from posewright.bridge.rig import bone_selection, skinning
from posewright.bridge.scene import builders
from posewright.bridge.scene.temp_scene import overridden
from posewright.bridge.system import cache, disk
from posewright.core.anim.skeleton import Skeleton
from posewright.core.math import quat
from posewright.services.demo import land
from posewright.services.poses.apply import PoseBlend
from posewright.services.poses.fitting import ApplyOptions
from posewright.services.stack import shapes

RUNS = 7


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def load(clip: Path, rig: Path) -> tuple[Object, Object]:
    file_import.open_file(clip)
    (source,) = bpy.data.objects
    with disk.silenced():
        bpy.ops.import_scene.gltf(filepath=str(rig))
    return source, next(o for o in bpy.data.objects if o.type == "ARMATURE" and o != source)


def cold_retarget(source: Object, target: Object, body_contact: bool) -> float:
    """The time of one retarget, with the character's shape still to be built."""
    shapes.forget_shapes()
    taken = seconds(lambda: api.retarget(source, target, body_contact=body_contact))
    api.remove_stack(target)
    return taken


def time_retarget(source: Object, target: Object, body_contact: bool) -> tuple[float, float]:
    """The median time, and the peak megabytes that Python and numpy hold."""
    times = [cold_retarget(source, target, body_contact) for _ in range(3)]
    tracemalloc.start()
    cold_retarget(source, target, body_contact)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return statistics.median(times), peak / 1e6


def mesh_data(target: Object) -> list[Any]:
    return [each.data for each in skinning.meshes_of(target)]


def densify(target: Object) -> None:
    """Give each mesh at least ten times its vertices, with the same shape."""
    for mesh in mesh_data(target):
        made = bmesh.new()
        made.from_mesh(mesh)
        bmesh.ops.subdivide_edges(made, edges=made.edges[:], cuts=5, use_grid_fill=True)
        made.to_mesh(mesh)


def bone_pairs(source: Object, target: Object) -> dict[str, str]:
    """For each bone that Posewright drives, a source bone of the same chain."""
    source_chains, target_chains = (api.inspect(rig)["chains"] for rig in (source, target))
    return {
        bone: source_chains[name][min(index, len(source_chains[name]) - 1)]
        for name in source_chains.keys() & target_chains.keys()
        for index, bone in enumerate(target_chains[name])
    }


def time_bake(source: Object, target: Object, pairs: dict[str, str], last: int) -> float:
    bpy.context.view_layer.objects.active = target
    bpy.ops.object.select_all(action="DESELECT")
    target.select_set(True)
    bpy.ops.object.mode_set(mode="POSE")
    for bone in target.pose.bones:
        (bone if hasattr(bone, "select") else bone.bone).select = bone.name in pairs

    def bake() -> None:
        for target_bone, source_bone in pairs.items():
            constraint = target.pose.bones[target_bone].constraints.new("COPY_ROTATION")
            constraint.target, constraint.subtarget = source, source_bone
        bpy.ops.nla.bake(
            frame_start=1,
            frame_end=last,
            only_selected=True,
            visual_keying=True,
            clear_constraints=True,
            bake_types={"POSE"},
            channel_types={"ROTATION"},
        )

    taken = seconds(bake)
    bpy.ops.object.mode_set(mode="OBJECT")
    target.animation_data_clear()
    return taken


def settle(target: Object, hidden: bool) -> None:
    """Show or disable the meshes, and clear up, so that no run pays for the one before it."""
    for mesh in skinning.meshes_of(target):
        mesh.hide_viewport = hidden
    bpy.data.batch_remove([action for action in bpy.data.actions if not action.users])
    bpy.context.view_layer.update()
    gc.collect()


def retarget(clip_file: Path, rig_file: Path) -> None:
    """Both ways start from the imported files, and end with keys on the same bones."""
    source, target = load(clip_file, rig_file)
    clip, pairs = sampling.read_clip(source), bone_pairs(source, target)
    print(f"{clip_file.name} on {rig_file.name}: {len(clip)} frames, {len(pairs)} bones\n")

    cold_retarget(source, target, body_contact=True)  # so that no timed run pays for imports
    ways = {"api.retarget": True, "without Body Contact": False}
    runs: dict[str, list[float]] = {label: [] for label in ways}
    for _ in range(RUNS):  # in turn, so that a machine whose speed drifts favours neither way
        for label, hidden in (("Copy Rotation + nla.bake", False), ("meshes disabled", True)):
            settle(target, hidden=False)
            for way, body_contact in ways.items():
                runs[way] += [cold_retarget(source, target, body_contact) for _ in range(2)]
            settle(target, hidden)
            runs.setdefault(label, []).append(time_bake(source, target, pairs, len(clip)))
    rows = {label: statistics.median(times) for label, times in runs.items()}
    for label, taken in rows.items():
        ratios = "".join(f"{taken / rows[way]:7.1f} x" for way in ways)
        print(f"{label:32}{taken:8.3f} s{len(clip) / taken:9.0f} frames/s{ratios}")

    settle(target, hidden=False)
    print(f"\n{'vertices':>9}{'contact':>8}{'frames':>8}{'s':>8}{'peak MB':>9}{'us/frame':>15}")
    for body_contact, dense in ((False, False), (True, False), (True, True)):
        if dense:
            densify(target)
        vertices, shortest = sum(len(mesh.vertices) for mesh in mesh_data(target)), 0.0
        for times in (1, 3, 10):
            # Back and forth, so that the longer clip has no jumps. The first frame is a T-pose.
            there = np.arange(1, len(clip))
            longer = clip.take(np.resize(np.append(there, there[::-1]), times * len(clip)))
            builders.key_clip(source, longer, "Longer")
            taken, peak = time_retarget(source, target, body_contact)
            shortest = shortest or taken
            more = 1e6 * (taken - shortest) / max(len(longer) - len(clip), 1)
            print(
                f"{vertices:9}{body_contact!s:>8}{len(longer):8}{taken:8.3f}{peak:9.1f}{more:15.1f}"
            )


def warp(clip_file: Path, rig_file: Path) -> None:
    """Every step, on a retarget and then on the rig's own action, against playing the result."""
    source, rig = load(clip_file, rig_file)
    side = np.linspace(-12, 12, 225)
    ground = builders.build_ground("Hills", *land.grid(land.hills, side, side))
    path = builders.build_path("Path", np.array([[0, 8, 0], [2, 3, 0], [-2, -3, 0], [0, -8, 0]]))
    objects: dict[str, Any] = {
        "ground": ground,
        "path": path,
        "look_at": builders.link("Target", None),
    }
    triangles = 2 * len(ground.data.polygons)
    print(f"{clip_file.name} on {rig_file.name}: 250 frames, {triangles} triangles")
    print(f"\n{'source':12}{'first run':>11}{'run again':>11}{'playback':>11}")
    for label in ("retarget", "own action"):
        api.retarget(source, rig, body_contact=False)
        if label == "own action":
            api.apply_stack(rig)
        cache.clear_caches()
        first = seconds(lambda: api.warp(rig, frames=250, speed_scale=1.1, **objects))
        again, played = [], []
        for run in range(RUNS):
            again.append(seconds(partial(drag, rig, 1.1 + 0.01 * (run + 1))))
            played.append(seconds(partial(play, source)))
        times = (first, statistics.median(again), statistics.median(played))
        print(f"{label:12}" + "".join(f"{each:9.3f} s" for each in times))


def drag(rig: Any, value: float) -> None:
    """One move of a slider, up to the rig being evaluated again."""
    rig.posewright.stride.speed_scale = value
    bpy.context.view_layer.update()


def play(source: Object) -> None:
    """The character alone: evaluated, and not drawn."""
    with overridden(source, "hide_viewport", True):
        for frame in range(1, 251):
            bpy.context.scene.frame_set(frame)


def blend() -> None:
    """One step of an interactive blend, with every bone changing."""
    file_import.clear_session()
    rng, count = np.random.default_rng(0), 500
    heads = rng.normal(size=(count, 3))
    names, parents = tuple(map(str, range(count))), tuple((n - 1) // 3 for n in range(count))
    skeleton = Skeleton(
        "Rig", names, parents, heads, heads + 0.1, quat.identity(count), np.zeros(3)
    )
    rig: Any = builders.build_armature(skeleton)
    bone_selection.select_bones(rig, names, False)
    for mode in ("QUATERNION", "XYZ"):
        for bone in rig.pose.bones:
            bone.rotation_mode = mode
        pose: Any = None
        for _ in range(2):  # the pose, and then where the blend starts
            for name, size in (
                ("location", 3),
                ("scale", 3),
                ("rotation_quaternion", 4),
                ("rotation_euler", 3),
            ):
                rig.pose.bones.foreach_set(name, rng.uniform(0.1, 1, count * size))
            pose = pose or api.create_pose(rig, mode, preview=False)
        steps: dict[str, Any] = {
            "Posewright": PoseBlend(rig, pose, ApplyOptions()).show,
            "blend_pose_from_action": lambda f, p=pose: rig.pose.blend_pose_from_action(
                p, blend_factor=f
            ),
        }
        for label, step in steps.items():
            taken = statistics.median(seconds(partial(step, f)) for f in np.linspace(0.1, 0.9, 99))
            print(f"{count} bones, {mode:12}{label:24}{1e3 * taken:6.2f} ms")


def main() -> None:
    corpus = Path(os.environ.get("POSEWRIGHT_CORPUS", "corpus"))
    clips = {"retarget": "cmu_jumps.bvh", "warp": "accad_walk.bvh"}
    jobs: dict[str, Any] = {"retarget": retarget, "warp": warp, "blend": blend}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", nargs="?", choices=jobs)
    parser.add_argument("--clip", type=Path)
    parser.add_argument("--rig", type=Path, default=corpus / "rigs/m2m_female.glb")
    options = parser.parse_args()
    posewright.register()
    print(f"Blender {bpy.app.version_string}, {platform.machine()}, {os.cpu_count()} cores")
    for name in [options.job] if options.job else jobs:
        files = (
            (options.clip or corpus / "clips" / clips[name], options.rig) if name in clips else ()
        )
        if not all(file.is_file() for file in files):
            parser.error("give a BVH clip and a glTF rig, or set POSEWRIGHT_CORPUS")
        print(f"\n== {name}")
        jobs[name](*files)
    sys.stdout.flush()
    os._exit(0)  # bpy can hang while it shuts down


if __name__ == "__main__":
    main()
