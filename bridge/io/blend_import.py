"""Open a .blend or take objects from it, and run none of its scripts."""

import gzip
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import bpy
from bpy.types import ID

from ...core.errors import PosewrightError
from ..scene import session

# BLENDER-v402 until 4.5, and BLENDER17-01v0500 from 5.0 on.
_HEADER = re.compile(rb"BLENDER(?:[-_][vV](\d{3})|\d\d-\d\d[vV](\d{4}))")


def open_whole(path: Path) -> list[str]:
    """Open the file as the session, in Object Mode, and return warnings."""
    with _version_checked(path) as warnings:
        bpy.ops.wm.open_mainfile(filepath=str(path.absolute()), load_ui=False, use_scripts=False)
    if bpy.context.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")
    return warnings


def append(path: Path, *kinds: str) -> tuple[Any, list[str]]:
    """Append all of the file's data of these kinds, such as "objects". Return it, and warnings."""
    if bpy.data.filepath and Path(bpy.data.filepath).resolve() == path.resolve():
        raise PosewrightError("it is the file that is open. Use what is in it directly.")
    before = session.data_blocks()
    libraries: Any = bpy.data.libraries
    with (
        _version_checked(path) as warnings,
        libraries.load(str(path.absolute())) as (offered, taken),
    ):
        for kind in kinds:
            setattr(taken, kind, list(getattr(offered, kind)))
    if muted := _disable_scripts(session.data_blocks() - before):
        warnings.append(f"has drivers that run Python ({muted}), which are muted.")
    return taken, warnings


def append_armatures(path: Path) -> tuple[float, list[str]]:
    """Append a file's objects and actions, and link only its armatures to the scene.

    Returns the frame rate of the armatures' own scene, and warnings.
    """
    taken, warnings = append(path, "scenes", "objects", "actions")
    rigs = [obj for obj in taken.objects if obj and obj.type == "ARMATURE"]
    scenes = [scene for scene in taken.scenes if scene]
    homes = [scene for scene in scenes if set(rigs) & set(scene.objects)]
    render = (*homes, *scenes, bpy.context.scene)[0].render
    fps = render.fps / render.fps_base
    for rig in rigs:
        bpy.context.scene.collection.objects.link(rig)
    bpy.data.batch_remove(scenes)
    return float(fps), warnings


def _disable_scripts(new: Iterable[ID]) -> int:
    """Mute Python drivers and unregister text modules, and return how many drivers were muted.

    Appended data is trusted as the open file is, so its Python would run.
    """
    muted = 0
    for block in new:
        if isinstance(block, bpy.types.Text):
            block.use_module = False
        for owner in (block, getattr(block, "shape_keys", None), getattr(block, "node_tree", None)):
            for curve in getattr(getattr(owner, "animation_data", None), "drivers", ()):
                driver = curve.driver
                if driver.type == "SCRIPTED" and not (driver.is_simple_expression or curve.mute):
                    curve.mute, muted = True, muted + 1
    return muted


@contextmanager
def _version_checked(path: Path) -> Iterator[list[str]]:
    """Yield a warning if a newer Blender saved the file, and blame any failure on that."""
    found = _HEADER.match(_header_bytes(path))
    version = divmod(int(found[1] or found[2]), 100) if found else (0, 0)
    if version <= bpy.app.version[:2]:
        yield []
        return
    saved_by, running = ("{}.{}".format(*each) for each in (version, bpy.app.version))
    newer = f"was saved by Blender {saved_by}, which is newer than this one ({running})."
    try:
        yield [f"{newer} Some of it may be lost."]
    except (RuntimeError, OSError):
        raise PosewrightError(
            f"it {newer} Use Blender {saved_by} or later, or export it from there as GLB or FBX."
        ) from None


def _header_bytes(path: Path) -> bytes:
    """Return the file's first bytes once decompressed, or none if they cannot be read."""
    with path.open("rb") as file:
        start = file.read(32)
        file.seek(0)
        try:
            if start.startswith(b"\x1f\x8b"):
                return gzip.GzipFile(fileobj=file).read(32)
            if start.startswith(b"\x28\xb5\x2f\xfd"):
                import zstandard  # Blender ships it, though a distribution's build may not

                return bytes(zstandard.ZstdDecompressor().stream_reader(file).read(32))
        except Exception:  # each has errors of its own, and Blender will say what is wrong
            return b""
    return start
