"""Time followers against Blender's playback of the same characters, baked.

uv run --no-sync python scripts/benchmark_follow.py [crowd|cast|posed]
    [--clip CLIP.bvh] [--rig RIG.glb]

`crowd` is many copies with the same settings, `cast` is five followers that each differ in one
setting, and `posed` is one follower, then the crowd, of a source that is posed by hand.
With no files it takes them from $POSEWRIGHT_CORPUS. It uses only the public api, so it can time any
version.
"""

import argparse
import os
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import bpy
from bpy.types import Object

import posewright
from posewright import api

FRAMES = range(20, 100)
CAST: list[dict[str, Any]] = [
    {},
    {"arm_spacing": 0.1},
    {"hands_together": 0.5},
    {"turn": 0.3},
    {"scale": 0.9},
]


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def load(clip: Path, rig: Path, count: int) -> tuple[Object, list[Object]]:
    """Start a scene with the source, and with `count` copies of the character in rows."""
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.import_anim.bvh(filepath=str(clip), update_scene_fps=True)
    (source,) = bpy.data.objects
    bpy.ops.import_scene.gltf(filepath=str(rig))
    (first,) = (obj for obj in bpy.data.objects if obj.type == "ARMATURE" and obj != source)
    characters = [first, *(duplicate(first) for _ in range(count - 1))]
    for number, character in enumerate(characters):
        character.location.x, character.location.y = divmod(number, 10)
    return source, characters


def duplicate(rig: Object) -> Object:
    """Copy a character with its meshes, as Alt+D does."""
    copy: Any = rig.copy()
    bpy.context.scene.collection.objects.link(copy)
    for child in rig.children:
        mesh: Any = child.copy()
        bpy.context.scene.collection.objects.link(mesh)
        mesh.parent = copy
        for modifier in mesh.modifiers:
            if modifier.type == "ARMATURE":
                modifier.object = copy
    return copy


def show_meshes(shown: bool) -> None:
    for obj in bpy.data.objects:
        if obj.type == "MESH":
            obj.hide_viewport = not shown
    bpy.context.view_layer.update()


def frame_times() -> list[float]:
    """Play the frames once, and return how long each took."""
    return [seconds(partial(bpy.context.scene.frame_set, frame)) for frame in FRAMES]


def compare_with_baked(characters: Sequence[Object]) -> None:
    """The mean includes the frames on which a follower solves ahead, the first time it plays."""
    runs = {"Meshes disabled, first play": False, "Meshes disabled": False, "With meshes": True}
    live = []
    for shown in runs.values():
        show_meshes(shown)
        live.append(frame_times())
    for character in characters:
        api.bake_follow(character)
    for (label, shown), times in zip(runs.items(), live, strict=True):
        show_meshes(shown)
        following, baked = statistics.mean(times), statistics.mean(frame_times())
        print(
            f"{label}: following {1000 * following:.1f} ms a frame (at most "
            f"{1000 * max(times):.1f}), baked {1000 * baked:.1f} ms, {following / baked:.2f} times"
        )


def crowd(options: argparse.Namespace) -> None:
    source, characters = load(options.clip, options.rig, options.count)
    print(f"Setting up: {seconds(lambda: api.follow(source, characters, 0)):.2f} s")
    compare_with_baked(characters)


def cast(options: argparse.Namespace) -> None:
    source, characters = load(options.clip, options.rig, len(CAST))
    pairs = zip(characters, CAST, strict=True)
    taken = sum(seconds(partial(api.follow, source, each, 0, **own)) for each, own in pairs)
    print(f"Setting up: {taken:.2f} s")
    compare_with_baked(characters)


def posed(options: argparse.Namespace) -> None:
    """The source holds one frame of its clip and has no keys. Each edit rotates one of its arms."""
    for count in sorted({1, options.count}):
        source, characters = load(options.clip, options.rig, count)
        bone = source.pose.bones[api.inspect(source)["chains"]["arm.L"][0]]
        bpy.context.scene.frame_set(FRAMES[0])
        source.animation_data_clear()
        bone.rotation_mode = "XYZ"
        show_meshes(False)
        for level in range(4):
            api.follow(source, characters, level)
            taken = statistics.median(seconds(partial(drag, bone)) for _ in FRAMES)
            print(f"{count} at level {level}: {1000 * taken:.2f} ms for each edit")


def drag(bone: Any) -> None:
    bone.rotation_euler.x += 0.002
    bpy.context.view_layer.update()


def main() -> None:
    corpus = Path(os.environ.get("POSEWRIGHT_CORPUS", "."))
    jobs = {"crowd": crowd, "cast": cast, "posed": posed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", nargs="?", choices=jobs)
    parser.add_argument("--clip", type=Path, default=corpus / "clips/accad_walk.bvh")
    parser.add_argument("--rig", type=Path, default=corpus / "rigs/m2m_female.glb")
    parser.add_argument("--count", type=int, default=100, help="how many are in the crowd")
    options = parser.parse_args()
    posewright.register()
    print(f"Blender {bpy.app.version_string}: {options.clip.name} on {options.rig.name}")
    for name in [options.job] if options.job else jobs:
        print(f"\n== {name}")
        jobs[name](options)


if __name__ == "__main__":
    main()
    sys.stdout.flush()
    os._exit(0)  # the bpy module can hang while it shuts down
