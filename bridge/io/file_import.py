"""Open a clip or a character as the whole of Blender's session, or add one to it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bpy
from bpy.types import ID, Action, Collection, Object

from ...core.anim.clip import Clip
from ...core.errors import PosewrightError
from ...core.formats.smpl import PICKLED
from ..anim.sampling import scene_fps
from ..scene import session
from ..system.disk import require_file, silenced
from . import blend_import, bvh_import, fbx_import, gltf_import, smpl_import, usd_import

_GLTF = (".glb", ".gltf", ".vrm", ".vrma")
_USD = (".usd", ".usda", ".usdc", ".usdz")
ARRAYS = (".npz", ".npy")
READABLE = (".bvh", ".fbx", *_GLTF, *_USD, *ARRAYS, ".blend")
PICKLES = (".pkl", ".pickle", ".pt", ".pth")
SCENERY = (".fbx", ".glb", ".gltf", ".blend", ".obj", ".stl", ".ply")


@dataclass(frozen=True)
class Added:
    """What a file brought into the session."""

    objects: list[Object]
    actions: list[Action]
    fps: float  # the file's own: its keys are timed in its frames, not the scene's
    key_fps: float  # the same exactly, as importers time keys 0.1% off at rates such as 29.97
    warnings: list[str]
    data: set[ID]  # all of it, with meshes, materials and the like

    def remove(self) -> None:
        bpy.data.batch_remove(list(self.data & session.data_blocks()))


def check_readable(path: Path, kinds: tuple[str, ...] = READABLE) -> None:
    require_file(path)
    if path.suffix.lower() in PICKLES and kinds == READABLE:
        raise PosewrightError(f"Cannot read '{path}': {PICKLED}")
    if path.suffix.lower() not in kinds:
        raise PosewrightError(f"'{path}' is not a type that can be read: use {', '.join(kinds)}.")


def clear_session() -> None:
    with silenced():
        bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True, load_ui=False)


def open_file(path: Path, fps: float | None = None) -> list[str]:
    """Replace the session with a file, and return warnings.

    The scene gets the file's own frame rate. glTF is timed in seconds, and a NumPy file may state
    no rate, so those take `fps` if it is given.
    """
    check_readable(path)
    with _reading(path):
        if path.suffix.lower() == ".blend":
            warnings = blend_import.open_whole(path)
        else:
            clear_session()
            warnings = _import(path, fps)
        bpy.context.view_layer.update()
    return _with_file_name(path, warnings)


def add_file(path: Path) -> Added:
    """Bring a clip into the open session, whose rate, range, selection and mode stay as they are.

    A .blend gives its armatures and actions. If it fails, nothing is left behind.
    """
    check_readable(path)
    before = session.data_blocks()
    try:
        with session.undisturbed(), _reading(path):
            if path.suffix.lower() == ".blend":
                fps, warnings = blend_import.append_armatures(path)
            else:
                warnings = _import(path)
                fps = scene_fps()
    except BaseException:
        bpy.data.batch_remove(list(session.data_blocks() - before))
        raise
    new = session.data_blocks() - before
    objects = [obj for obj in bpy.context.scene.objects if obj in new]
    actions = [action for action in bpy.data.actions if action in new]
    return Added(objects, actions, fps, _key_fps(path, fps), _with_file_name(path, warnings), new)


def read_bvh(path: Path) -> tuple[Clip, list[str]]:
    """Return a BVH file's motion and warnings, with no change to the session."""
    check_readable(path)
    with _reading(path):
        take = bvh_import.read(path)
        return take.clip(), _with_file_name(path, take.warnings)


def _key_fps(path: Path, fps: float) -> float:
    """Return how many frames of the imported keys make a second, for a file of this rate.

    The binary FBX importer ignores the scene's `fps_base`, and the glTF importer multiplies by it.
    """
    whole, suffix = max(round(fps), 1), path.suffix.lower()
    if suffix == ".fbx" and not fbx_import.is_ascii(path):
        return float(whole)
    return whole**2 / fps if suffix in _GLTF else fps


def add_scenery(path: Path) -> Collection:
    """Import a file's objects into a new collection of the scene, and return the collection."""
    check_readable(path, SCENERY)
    scene, before, rate = bpy.context.scene, set(bpy.data.objects), scene_fps()
    with _reading(path):
        if path.suffix.lower() == ".blend":
            blend_import.append(path, "objects")
        else:
            _import(path, rate, scenery=True)
    set_fps(rate)  # an FBX brings its own
    collection = bpy.data.collections.new(path.stem)
    scene.collection.children.link(collection)
    for obj in set(bpy.data.objects) - before:
        for other in obj.users_collection:
            other.objects.unlink(obj)
        collection.objects.link(obj)
    bpy.context.view_layer.update()
    return collection


def set_fps(fps: float) -> None:
    whole = max(round(fps), 1)
    render = bpy.context.scene.render
    render.fps, render.fps_base = whole, 1.0 if abs(fps - whole) < 5e-4 * whole else whole / fps


def _import(path: Path, fps: float | None = None, scenery: bool = False) -> list[str]:
    """Import any format but .blend, set the scene's frame rate, and return warnings."""
    suffix, ops = path.suffix.lower(), bpy.ops
    if suffix == ".bvh":
        take = bvh_import.read(path)
        set_fps(take.fps)
        bvh_import.build(take)
        return take.warnings
    if suffix in _GLTF:
        file = gltf_import.read(path)
        set_fps(fps or file.fps)
        return gltf_import.build(file if scenery else gltf_import.with_skeletons(file))
    if suffix in ARRAYS:
        clip, warnings = smpl_import.read(path, fps)
        set_fps(clip.fps)
        smpl_import.build(clip)
        return warnings
    if suffix in _USD:
        set_fps(usd_import.build(path))
    elif suffix == ".fbx":
        fbx_import.build(path)
    else:
        meshes: Any = getattr(ops.wm, f"{suffix[1:]}_import")
        meshes(filepath=str(path.absolute()))
    return []


def _with_file_name(path: Path, warnings: list[str]) -> list[str]:
    return [f"'{path}' {warning}" for warning in warnings]


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Silence Blender's importers, and turn their failures into errors that name the file."""
    try:
        with silenced():
            yield
    except PosewrightError as error:
        raise PosewrightError(f"Cannot read '{path}': {error}") from None
    except (RuntimeError, ValueError, OSError, MemoryError) as error:
        raise PosewrightError(f"Cannot read '{path}': {_reason(error)}.") from None


def _reason(error: Exception) -> str:
    """Turn an importer's error into a reason and a mend that a user can act on."""
    text, again = str(error).strip(), "Export or copy it again"
    if "RecursionError" in text:
        return "its hierarchy is too deep. Shorten its longest chain"
    if isinstance(error, MemoryError) or "MemoryError" in text:
        return f"it asks for more memory than there is. {again}, or split it"
    if "Traceback" in text or not text:
        return f"it is cut off or malformed. {again}"
    said = re.sub(r"""^Error: |\s*["'][^"']*[/\\][^"']*["']""", "", text.splitlines()[0])
    return f"{said.rstrip('.')}. {again}"
