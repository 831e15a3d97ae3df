"""Measure how the root follows a set of game clips, and whether clips that met still meet.

uv run --no-sync python scripts/benchmark_root.py [--clips FILE] [--rig RIG] [--start-at-character]

By default the files come from $POSEWRIGHT_CORPUS. Lengths are in % of a leg.
"""

import argparse
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bpy
import numpy as np

import posewright
from posewright import api
from posewright.bridge.anim import actions, sampling
from posewright.bridge.io import file_import
from posewright.bridge.rig import armature
from posewright.core.math import vec
from posewright.core.math.vec import Array
from posewright.core.rig.body.find import find_body
from posewright.services import files, selection

MEET = 0.5  # two poses of the source meet if no main joint is further apart, seen from the root
PARTS = {"hips": ("hips",), "hands": ("hand.L", "hand.R"), "feet": ("foot.L", "foot.R")}


@dataclass(frozen=True)
class Played:
    """What Blender evaluates of one action."""

    root: Array  # (F, 3) of the root bone, or else the object
    joints: dict[str, Array]  # (F, 3) by role, less the root


def played(rig: Any, action: Any) -> Played:
    skeleton = armature.read_skeleton(rig, np.eye(4))
    body, (first, last) = find_body(skeleton), sampling.frame_range(rig, action) or (0, 0)
    actions.assign(rig, action)
    clip = sampling.read_frames(rig, skeleton, np.arange(first, last + 1.0))
    places = 100 * clip.positions / (body.leg_length() * rig.matrix_world.median_scale)
    root = 0 * places[:, 0] if body.root is None else places[:, body.root]
    return Played(root, {role: places[:, bone] - root for role, bone in body.roles.items()})


def gaps(before: Played, after: Played) -> dict[str, float]:
    """Return how far each joint jumps from the end of one clip to the start of the next."""
    return {k: float(vec.norm(path[-1] - after.joints[k][0])) for k, path in before.joints.items()}


def measure(clips: Path, rig: Path, **settings: Any) -> dict[str, Any]:
    """Retarget every action as the file commands do, and return the errors of each clip or pair."""
    file_import.open_file(clips)
    source: Any = selection.pick_armature(None, animated=False)
    library = selection.actions_for(source)
    target = _added(rig)
    theirs, ours = {}, {}
    for action in library:
        theirs[action.name] = played(source, action)
        report = api.retarget(
            source, target, action=action, root_motion="ROOT", body_contact=True, **settings
        )
        ours[action.name] = played(target, report.action)
    pairs = [(a, b) for a in ours for b in ours if max(gaps(theirs[a], theirs[b]).values()) < MEET]
    found: dict[str, Any] = {
        part: {(a, b): max(gaps(ours[a], ours[b])[role] for role in roles) for a, b in pairs}
        for part, roles in PARTS.items()
    }
    if any(each.root.any() for each in theirs.values()):
        found["root"] = {n: float(vec.norm(ours[n].root - theirs[n].root).max()) for n in ours}
    return found


def _added(rig: Path) -> Any:
    before = set(selection.armatures())
    file_import.add_scenery(rig)
    (target,) = set(selection.armatures()) - before
    files.prepare(target, imported=True)
    return target


def main() -> None:
    corpus = Path(os.environ.get("POSEWRIGHT_CORPUS", "corpus"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=Path, default=corpus / "rigs/quaternius.glb")
    parser.add_argument("--rig", type=Path, default=corpus / "rigs/m2m_female.glb")
    parser.add_argument("--start-at-character", action="store_true")
    given = parser.parse_args()
    if not (given.clips.is_file() and given.rig.is_file()):
        parser.error("set POSEWRIGHT_CORPUS, or give files that exist")
    posewright.register()
    print(f"Blender {bpy.app.version_string}")
    found = measure(given.clips, given.rig, start_at_character=given.start_at_character)
    for part, errors in found.items():
        if errors:
            worst, over = max(errors, key=errors.get), sum(each > 1 for each in errors.values())
            print(f"{part:6}worst {errors[worst]:6.2f} {worst}; {over} of {len(errors)} over 1")


if __name__ == "__main__":
    main()
