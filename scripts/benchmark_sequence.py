"""Time an edit of one join in a sequence of 20 clips, against Blender playing that sequence once.

uv run --no-sync python scripts/benchmark_sequence.py [--rig RIG]

The clips, and by default the character, come from $POSEWRIGHT_CORPUS.
"""

import argparse
import os
import platform
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import bpy

import posewright
from posewright import api
from posewright.bridge.rig import skinning
from posewright.services.sequence.requests import open_character

RUNS = 7
FPS = 30
ACTIONS = (
    *("Interact", "Punch_Jab", "Dance_Loop", "Idle_Talking_Loop", "Idle_Loop"),
    *("Walk_Formal_Loop", "Walk_Loop", "Jog_Fwd_Loop", "Sprint_Loop", "Jog_Fwd_Loop"),
)
CAPTURES = (
    *("C03_Run", "C11_RunTurnLeft90", "C04_RunToWalk", "B10_WalkTurnLeft45", "B3_Walk"),
    *("B12_WalkTurnRight90", "B2_WalkToStand", "A2_Sway", "B1_StandToWalk", "C05_WalkToRun"),
)


def seconds(work: Callable[[], object]) -> tuple[float, float]:
    """Return the time that passes, and the processor's time, which other programs affect less."""
    start, used = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - start, time.process_time() - used


def play(last: int) -> None:
    """Have Blender evaluate every frame, and draw none."""
    for frame in range(1, last + 1):
        bpy.context.scene.frame_set(frame)


def main() -> None:
    corpus = Path(os.environ.get("POSEWRIGHT_CORPUS", "corpus"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rig", type=Path, default=corpus / "rigs/m2m_female.glb")
    file, library = parser.parse_args().rig, corpus / "rigs/quaternius.glb"
    if not (file.is_file() and library.is_file()):
        parser.error("set POSEWRIGHT_CORPUS, and give a character's file that exists")
    posewright.register()
    print(f"Blender {bpy.app.version_string}, {platform.machine()}, {os.cpu_count()} cores")
    rig: Any = open_character(file, None, FPS).rig
    clips = [api.SequenceClip(library, name) for name in ACTIONS]
    clips += [api.SequenceClip(corpus / f"locomotion/Male1_{name}.bvh") for name in CAPTURES]
    times = {"import and join them all": seconds(lambda: api.sequence(rig, clips))}
    last = api.update_stack(rig).frame_end

    stack = rig.posewright
    clip, edits = stack.sequence.clips[13], []
    clip.use_enter = True
    for _ in range(RUNS):  # a new frame each time, so that nothing of the join can be reused
        before = stack.trace
        edits.append(seconds(partial(setattr, clip, "enter", clip.enter + 1)))
        if stack.error or stack.trace == before:
            sys.exit(f"The edit did not update the result. {stack.error}")
    passed, used = map(statistics.median, zip(*edits, strict=True))
    times[f"edit one join (median of {RUNS})"] = passed, used

    api.apply_stack(rig)
    for each in {clip.armature for clip in stack.sequence.clips}:
        bpy.data.objects.remove(each)
    times["play the character alone"] = seconds(partial(play, last))
    for mesh in skinning.meshes_of(rig):
        bpy.data.objects.remove(mesh)
    times["play its bones alone"] = seconds(partial(play, last))

    print(f"{len(clips)} clips, {last} frames, {len(rig.data.bones)} bones of '{file.name}'")
    for label, (passed, used) in times.items():
        print(f"{label:32}{passed:7.2f} s{used:7.2f} s of CPU")
    sys.stdout.flush()
    os._exit(0)  # bpy can hang while it shuts down


if __name__ == "__main__":
    main()
