"""The practice files that the manual's walk-throughs name."""

import logging
from dataclasses import replace
from pathlib import Path

import bpy
import numpy as np

from ...bridge.io import file_import
from ...bridge.system import disk
from ...core.anim.clip import Clip
from ...core.formats import bvh
from ...core.math import quat, vec
from ...core.math.vec import UP
from .character import build_character
from .figure import ACTOR, STOUT, Figure, make_figure
from .floor_work import hand_on_head, make_move
from .gaits import make_idle, make_run
from .walk import make_walk

FOLDER = "practice"
HERO = replace(STOUT, name="Hero", root=True)
_JITTER = np.radians(2.0)  # about each axis of every joint, as from a depth camera
_DRIFT = 0.2  # metres that the floor rises over the capture
_DROPPED = slice(70, 74)  # frames, counted from 0
_HAND_UP, _HAND_DOWN = (90, 112), (150, 175)
_WALK_FRAMES, _RUN_FRAMES = 112, 78  # these end in mid-stride, as raw takes do


def write_practice_files(folder: Path) -> None:
    """Write a stout character, a rough capture and a folder of three gaits.

    It replaces the open file. A file that has been changed since it was written gets a backup.
    """
    clips = {folder / f"{name}.bvh": clip for name, clip in make_clips().items()}
    character = folder / "hero.glb"
    with disk.sparing_changed([character, *clips], folder / ".demo-files") as backups:
        for warning in backups:
            logging.getLogger("posewright").warning(warning)
        for path, clip in clips.items():
            with disk.replacing(path) as temporary:
                temporary.write_text(bvh.dumps(clip), "utf-8")
        file_import.clear_session()
        build_character(make_figure(HERO))
        with disk.replacing(character) as temporary, disk.silenced():
            bpy.ops.export_scene.gltf(filepath=str(temporary))


def make_clips() -> dict[str, Clip]:
    """Make the capture and the gaits, by their files' paths without a suffix."""
    actor = make_figure(ACTOR)
    return {
        "capture": _roughened(_make_take(actor)),
        "clips/idle": make_idle(actor),
        "clips/walk": make_walk(actor).take(np.arange(_WALK_FRAMES)),
        "clips/run": make_run(actor).take(np.arange(_RUN_FRAMES)),
    }


def _make_take(figure: Figure) -> Clip:
    """Make a walk in which the left hand goes up to the head for a while."""
    walk = make_walk(figure, cycles=6)
    arm = [figure.bones[f"{part}.L"] for part in ("upper_arm", "forearm", "hand")]
    raised = make_move(figure, hand_on_head(figure)).local()[0][-1:, arm]
    frames, (rotations, positions) = np.arange(len(walk)), walk.local()
    share = vec.smoothstep(frames, *_HAND_UP) - vec.smoothstep(frames, *_HAND_DOWN)
    rotations[:, arm] = quat.slerp(rotations[:, arm], raised.repeat(len(walk), 0), share[:, None])
    return walk.from_local(rotations, positions)


def _roughened(clip: Clip) -> Clip:
    """Return the clip with jitter, a few frames of zeros and a floor that drifts upwards."""
    rotations, positions = clip.local()
    noise = np.random.default_rng(0).normal(scale=_JITTER, size=positions.shape)
    rotations = quat.mul(rotations, quat.from_rotvec(noise))
    (hips,) = clip.skeleton.children[-1]
    positions[:, hips] += np.outer(np.linspace(0, _DRIFT, len(clip)), UP)
    rotations[_DROPPED], positions[_DROPPED, hips] = quat.IDENTITY, 0.0
    return clip.from_local(rotations, positions)
