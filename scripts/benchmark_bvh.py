"""Time the BVH reader against Blender's importer, in processor seconds, best of five.

uv run --no-sync python scripts/benchmark_bvh.py FILE...
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import bpy

from posewright.bridge.io import bvh_import, file_import
from posewright.bridge.system import disk

WAYS: dict[str, Callable[[Path], object]] = {
    "Blender": lambda path: bpy.ops.import_anim.bvh(filepath=str(path)),
    "armature": lambda path: bvh_import.build(bvh_import.read(path)),
    "clip": lambda path: bvh_import.read(path).clip(),
}


def seconds(read: Callable[[Path], object], path: Path) -> float:
    file_import.clear_session()
    start = time.process_time()
    with disk.silenced():
        read(path)
    return time.process_time() - start


if __name__ == "__main__":
    for file in map(Path, sys.argv[1:]):
        best = {way: min(seconds(read, file) for _ in range(5)) for way, read in WAYS.items()}
        print(file.name, *(f"{way} {took:.3f}" for way, took in best.items()), sep="  ")
