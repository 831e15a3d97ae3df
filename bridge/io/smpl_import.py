"""Build an armature and its action from SMPL's rotations or joint positions in a NumPy file."""

from pathlib import Path

from bpy.types import Object

from ...core.anim.clip import Clip
from ...core.formats import smpl
from ..rig import humanoid
from ..scene import builders


def read(path: Path, fps: float | None = None) -> tuple[Clip, list[str]]:
    """Return the file's motion and warnings. `fps` overrules the rate that the file states."""
    with path.open("rb") as file:
        return smpl.read_clip(file, path.stem, fps)


def build(clip: Clip) -> Object:
    """Build the armature and its action, linked, selected and active as Blender's importers do."""
    rig = builders.build_armature(clip.skeleton)
    rig.select_set(True)
    humanoid.store_roles(rig, dict(clip.skeleton.declared))
    builders.key_clip(rig, clip, clip.skeleton.name)
    return rig
