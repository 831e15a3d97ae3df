"""Time a crowd of followers against Blender's playback of the same crowd, baked.

    uv run python scripts/benchmark_follow.py [--clip CLIP.bvh] [--rig RIG.glb] [--count 100]

With no files it takes them from $POSEWRIGHT_CORPUS.
"""

import argparse
import os
import statistics
import sys
from functools import partial
from pathlib import Path

import bpy
import numpy as np
from benchmark import load, seconds
from bpy.types import Object

import posewright
from posewright import api
from posewright.bridge.rig import skinning
from posewright.bridge.scene import builders
from posewright.services.follow import evaluate, handlers

FRAMES = range(20, 60)


def frame_time() -> float:
    scene = bpy.context.scene
    return statistics.median(seconds(partial(scene.frame_set, frame)) for frame in FRAMES)


def frame_times(crowd: list[Object]) -> list[float]:
    """With the meshes, and with them disabled."""
    meshes = [mesh for rig in crowd for mesh in skinning.meshes_of(rig)]
    found: list[float] = []
    for hidden in (True, False):
        for mesh in meshes:
            mesh.hide_viewport = hidden
        found.insert(0, frame_time())
    return found


def solve_times(crowd: list[Object]) -> list[float]:
    """At each level: from the sources' poses to the followers' channels."""
    followers = {rig.session_uid: each for rig in crowd if (each := handlers.follower_of(rig))}
    (group,) = evaluate.groups_of(followers)
    objects = {obj.session_uid: obj for obj in bpy.data.objects}
    clip = group.sources(
        evaluate.FrameContext(bpy.context.evaluated_depsgraph_get(), objects, followers)
    )
    levels = [np.full(len(crowd), float(level)) for level in range(4)]
    runs = [
        [seconds(partial(group.batch.solve, clip, each, 1.0)) for each in levels] for _ in range(60)
    ]
    return list(np.median(runs, axis=0))


def main() -> None:
    corpus = Path(os.environ.get("POSEWRIGHT_CORPUS", "."))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clip", type=Path, default=corpus / "clips/accad_walk.bvh")
    parser.add_argument("--rig", type=Path, default=corpus / "rigs/m2m_female.glb")
    parser.add_argument("--count", type=int, default=100)
    options = parser.parse_args()
    posewright.register()
    source, target = load(options.clip, options.rig)
    crowd = [target, *(builders.duplicate(target) for _ in range(options.count - 1))]
    for number, rig in enumerate(crowd):
        rig.location.x, rig.location.y = divmod(number, 10)
    print(f"Blender {bpy.app.version_string}: {len(crowd)} of {options.rig.name}\n")

    setting_up = seconds(lambda: api.follow(source, crowd, 0))
    live, solves = frame_times(crowd), solve_times(crowd)
    for rig in crowd:
        api.bake_follow(rig)
    for label, ours, baked in zip(
        ("With meshes", "Without"), live, frame_times(crowd), strict=True
    ):
        times = f"following {1000 * ours:.1f} ms a frame, baked {1000 * baked:.1f} ms"
        print(f"{label}: {times}, {ours / baked:.2f} times")
    for level, taken in enumerate(solves):
        print(f"Solve at LOD {level}: {1000 * taken:.2f} ms, {taken / solves[0]:.2f} of LOD 0")
    print(f"Setting up: {setting_up:.2f} s")


if __name__ == "__main__":
    main()
    sys.stdout.flush()
    os._exit(0)  # the bpy module can hang while it shuts down
