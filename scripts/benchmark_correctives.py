"""Measure how much of the distance from Preserve Volume 40 generated shapes remove.

uv run --no-sync python scripts/benchmark_correctives.py CORPUS [RIG_FILE...]

Each character is fitted to its joints' ranges, and then to one dance. It is measured on Blender's
evaluated meshes, over all their vertices, on dances that were not fitted.
"""

import os
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import bpy
import numpy as np

import posewright
from posewright import api
from posewright.bridge.anim import actions
from posewright.bridge.io import file_import
from posewright.bridge.pose_driver.stand_in import evaluated_points
from posewright.bridge.rig import skinning
from posewright.services import selection

RIGS = ("m2m_female.glb", "rocketbox.fbx")
DANCES = ("cmu_daz_dance.bvh", "rokoko_dance.bvh")
FRAMES = 60  # of each dance, evenly spread


def retargeted(rig: Any, file: Path) -> Any:
    api.load_clip(rig, file)
    source = rig.posewright.source
    api.apply_stack(rig)
    bpy.data.objects.remove(source)
    rig.animation_data.action.use_fake_user = True
    return rig.animation_data.action


def played(rig: Any, action: Any, preserve_volume: bool = False) -> Any:
    """Return the vertices of the skinned meshes, (frames, vertices, 3), in world units."""
    meshes, found = [m for m in skinning.meshes_of(rig) if skinning.deforms(rig, m)], []
    modifiers: Any = [each for mesh in meshes for each in mesh.modifiers if each.type == "ARMATURE"]
    for each in modifiers:
        each.use_deform_preserve_volume = preserve_volume
    actions.assign(rig, action)
    for frame in np.linspace(action.frame_range[0], action.frame_range[1], FRAMES):
        bpy.context.scene.frame_set(round(frame))
        found.append(np.vstack([evaluated_points(m) * m.matrix_world.median_scale for m in meshes]))
    for each in modifiers:
        each.use_deform_preserve_volume = False
    return np.array(found)


def rms(gaps: Any) -> float:
    return float(np.sqrt(np.mean(np.sum(gaps**2, axis=-1))))


def main(corpus: Path, rigs: Sequence[str]) -> None:
    posewright.register()
    print("| Character | Fitted to | Measured on | Linear | Corrected | Removed | CPU time |")
    for file in rigs:
        file_import.open_file(corpus / "rigs" / file)
        rig = selection.pick_armature(None, animated=False)
        dances = {name: retargeted(rig, corpus / "clips" / name) for name in DANCES}
        wanted = {name: played(rig, each, preserve_volume=True) for name, each in dances.items()}
        before = {name: rms(played(rig, each) - wanted[name]) for name, each in dances.items()}
        for fitted in ("ranges", *DANCES):
            start = time.process_time()
            api.generate_correctives(rig, action=dances.get(fitted))
            seconds = time.process_time() - start
            for name in (each for each in DANCES if each != fitted):
                after = rms(played(rig, dances[name]) - wanted[name])
                print(
                    f"| {file} | {fitted} | {name} | {1000 * before[name]:.2f} mm | "
                    f"{1000 * after:.2f} mm | {1 - after / before[name]:.0%} | {seconds:.0f} s |",
                    flush=True,
                )


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), sys.argv[2:] or RIGS)
    os._exit(0)
