"""Time motion matching and Drive, against importing the library and against Blender's playback.

uv run --no-sync python scripts/benchmark_move.py [--rig RIG] [--clips FOLDER]

By default the character and the folder of BVH clips come from $POSEWRIGHT_CORPUS.
"""

import argparse
import os
import platform
import re
import statistics
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import bpy
import numpy as np

import posewright
from posewright import api
from posewright.bridge.io import file_import
from posewright.bridge.scene.builders import link
from posewright.bridge.system import disk
from posewright.core.matching.live import Keys
from posewright.services.matching import library
from posewright.services.matching.drive import Drive
from posewright.services.sequence.requests import open_character

RUNS = 5
FPS = 30
SHOT = 16  # seconds
COPIES = 10
# Seconds, the speed in units a second, and the heading in degrees: start, corner, run and stop.
COURSE = (
    *((0, 0, 0), (1, 0, 0), (2, 1, 0), (5, 1, 0), (6, 1, 90), (8, 1, 90)),
    *((9.5, 3.4, 90), (12, 3.4, 40), (14, 0, 40), (SHOT, 0, 0)),
)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def megabytes(work: Callable[[], object]) -> float:
    """Return the most that Python and numpy hold during the work, beyond what they did before."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def capsule(laps: int) -> Any:
    """Make an empty that is keyed along the course, so many times over."""
    times, speeds, headings = np.array(COURSE).T
    at = np.arange(SHOT * FPS * laps + 1) / FPS % SHOT
    way = np.radians(np.interp(at, times, headings))
    steps = np.interp(at, times, speeds)[:, None] * np.column_stack([np.sin(way), -np.cos(way)])
    empty = link("Capsule", None)
    for frame, place in enumerate(np.cumsum(steps, axis=0) / FPS, 1):
        empty.location = *place, 0
        empty.keyframe_insert("location", frame=frame)
    empty.parent = link("Whole Path", None)
    return empty


def import_all(files: list[Path], load: Callable[[Path], object]) -> float:
    file_import.clear_session()
    with disk.silenced():
        return seconds(lambda: [load(file) for file in files])


def solve_again(rig: Any) -> float:
    """Return the median time of an update after the path has been moved and turned."""
    times = []
    for _ in range(RUNS):
        handle = rig.posewright.path.parent
        handle.location.x += 0.3
        handle.scale.y *= 1.01
        times.append(seconds(partial(api.update_stack, rig)))
    return statistics.median(times)


def first_use(rig: Any, clips: Path, path: Any, cache: Path) -> None:
    os.environ["POSEWRIGHT_CACHE"] = str(cache)
    library.forget_libraries()
    api.move(rig, clips, path=path)


def copies_of(files: list[Path], folder: Path) -> Path:
    """Write each clip several times, each a little slower, so that no two are the same."""
    folder.mkdir()
    for number in range(COPIES):
        for file in files:
            text, slower = file.read_text(), 1 + 0.004 * number
            old = re.search(r"Frame Time:\s*(\S+)", text)
            assert old is not None
            text = text.replace(old[0], f"Frame Time: {float(old[1]) * slower:.6f}")
            (folder / f"{file.stem} {number}.bvh").write_text(text)
    return folder


def drive_frames(rig: Any) -> list[float]:
    """Return the time of each frame of a walk, a corner, a run, a strafe and a stop."""
    ahead, left = np.array([0.0, -1.0, 0.0]), np.array([1.0, 0.0, 0.0])
    script = Keys(ahead), Keys(left), Keys(left, run=True), Keys(ahead, strafe=True), Keys(0 * left)
    drive = Drive.start(rig)

    def frame(keys: Keys) -> None:
        drive.step(keys)
        bpy.context.view_layer.update()

    times = [seconds(partial(frame, keys)) for keys in script for _ in range(3 * FPS)]
    drive.cancel()
    return times


def playback(frames: int) -> float:
    return seconds(lambda: [bpy.context.scene.frame_set(frame) for frame in range(1, frames + 1)])


def measure(file: Path, clips: Path, scratch: Path) -> None:
    files = sorted(clips.glob("*.bvh"))
    blender = import_all(files, lambda each: bpy.ops.import_anim.bvh(filepath=str(each)))
    ours = import_all(files, file_import.add_file)
    rig: Any = open_character(file, None, FPS).rig
    path, frames = capsule(1), SHOT * FPS + 1
    print(f"Importing {len(files)} files: {blender:.2f} s by Blender, {ours:.2f} s by Posewright")

    for name, folder in (("1x", clips), (f"{COPIES}x", copies_of(files, scratch / "copies"))):
        use = partial(first_use, rig, folder, path)
        cold, cached = (seconds(partial(use, scratch / name)) for _ in range(2))
        again, memory = solve_again(rig), megabytes(partial(use, scratch / f"{name} memory"))
        print(
            f"Library {name}: first shot {cold:.2f} s and {memory:.0f} MB, from the cache "
            f"{cached:.2f} s, path moved {again:.2f} s"
        )

    first_use(rig, clips, path, scratch / "1x")
    played = statistics.median(playback(frames) for _ in range(3))
    again, driven = solve_again(rig), drive_frames(rig)
    print(f"Playback of {frames} frames {played:.2f} s; path moved {again / played:.1f} times that")
    mean, most = statistics.mean(driven), max(driven)
    print(
        f"A Drive frame: mean {1e3 * mean:.1f} ms, at most {1e3 * most:.1f} ms, which are "
        f"{mean / played * frames:.1f} and {most / played * frames:.1f} frames of playback"
    )
    for laps in (4, 16):
        api.move(rig, clips, path=capsule(laps))
        print(f"A path of {laps * SHOT} s, moved: {solve_again(rig):.2f} s")


def main() -> None:
    corpus = Path(os.environ.get("POSEWRIGHT_CORPUS", "corpus"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rig", type=Path, default=corpus / "rigs/m2m_female.glb")
    parser.add_argument("--clips", type=Path, default=corpus / "locomotion")
    given = parser.parse_args()
    if not (given.rig.is_file() and given.clips.is_dir()):
        parser.error("set POSEWRIGHT_CORPUS, or give a character's file and a folder that exist")
    posewright.register()
    print(f"Blender {bpy.app.version_string}, {platform.machine()}, {os.cpu_count()} cores")
    with tempfile.TemporaryDirectory() as scratch:
        measure(given.rig, given.clips, Path(scratch))
    sys.stdout.flush()
    os._exit(0)  # bpy can hang while it shuts down


if __name__ == "__main__":
    main()
