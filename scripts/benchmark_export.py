"""Measure the size of exported walks, and how far their hands and feet are from the solved ones.

uv run --no-sync python scripts/benchmark_export.py CORPUS
"""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import bpy
import numpy as np

import posewright
from posewright import api
from posewright.bridge.anim import sampling
from posewright.bridge.io import file_import
from posewright.core.math.vec import Array
from posewright.core.rig.body.find import find_body

CASES: dict[str, dict[str, Any]] = {
    "whole, every key": {"key_tolerance": 0},
    "whole": {},
    "animation only, every key": {"animation_only": True, "key_tolerance": 0},
    "animation only": {"animation_only": True},
    "animation only, 1%": {"animation_only": True, "key_tolerance": 1},
}


def limb_ends() -> Array:
    """Return the paths of the open character's wrists and ankles, (F, 4, 3), in % of a leg."""
    clip = sampling.read_clip(next(o for o in bpy.context.scene.objects if o.type == "ARMATURE"))
    body = find_body(clip.skeleton)
    ends = [body.roles[f"{end}.{side}"] for end in ("hand", "foot") for side in "LR"]
    return clip.positions[:, ends] * 100 / body.leg_length()


if __name__ == "__main__":
    posewright.register()
    corpus = Path(sys.argv[1])
    with tempfile.TemporaryDirectory() as folder:
        for rig in (corpus / "rigs/m2m_female.glb", corpus / "rigs/rocketbox.fbx"):
            for case, settings in CASES.items():
                output = Path(folder, f"walk{rig.suffix}")
                clip = corpus / "clips/accad_walk.bvh"
                api.retarget_file(clip, rig, output, root_motion="ROOT", **settings)
                solved = limb_ends()
                file_import.open_file(output)
                apart = np.linalg.norm(limb_ends() - solved, axis=-1).max()
                size = output.stat().st_size / 1000
                print(f"{rig.name}, {case}: {size:,.0f} kB, {apart:.3f}% of a leg", flush=True)
    os._exit(0)  # the bpy module can hang while it shuts down
