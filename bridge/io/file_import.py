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
from ..anim.sampling import scene_fps
from ..scene import session
from ..scene.temp_scene import overridden
from ..system.disk import require_file, silenced
from . import blend_import, bvh_import, gltf_import

READABLE = (".bvh", ".fbx", ".glb", ".gltf", ".vrm", ".vrma", ".blend")
_HEADER_BYTES = 4096
_GLTF = (".glb", ".gltf", ".vrm", ".vrma")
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
    if path.suffix.lower() not in kinds:
        raise PosewrightError(f"'{path}' is not a type that can be read: use {', '.join(kinds)}.")


def clear_session() -> None:
    with silenced():
        bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True, load_ui=False)


def open_file(path: Path, fps: float | None = None) -> list[str]:
    """Replace the session with a file, and return warnings.

    The scene gets the file's own frame rate. glTF is timed in seconds, so it takes `fps` if given.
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

    The FBX importer ignores the scene's `fps_base`, and the glTF importer multiplies by it.
    """
    whole, suffix = max(round(fps), 1), path.suffix.lower()
    if suffix == ".fbx":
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
    importers: dict[str, Any] = {
        ".fbx": ops.import_scene.fbx,
        ".obj": ops.wm.obj_import,
        ".stl": ops.wm.stl_import,
        ".ply": ops.wm.ply_import,
    }
    if suffix == ".fbx":
        _require_fbx(path)
    before = set(bpy.data.objects)
    importers[suffix](filepath=str(path.absolute()))
    for obj in set(bpy.data.objects) - before:
        if obj.type == "ARMATURE" and any(bone.use_connect for bone in obj.data.bones):
            _disconnect_bones(obj)
    return []


def _require_fbx(path: Path) -> None:
    """Refuse a file that is no FBX at all, since Blender takes any text for ASCII FBX."""
    with path.open("rb") as file:
        if b"FBX" not in file.read(_HEADER_BYTES).replace(b"\0", b""):
            raise PosewrightError("it is not an FBX file. Export or copy it again.")


def _disconnect_bones(rig: Object) -> None:
    """Turn off Connected on all of the bones.

    The FBX importer connects a bone that happens to be at its parent's tail, which then cannot
    move as the file says, nor be moved.
    """
    with overridden(bpy.context.view_layer.objects, "active", rig):
        bpy.ops.object.mode_set(mode="EDIT")
        for bone in rig.data.edit_bones:
            bone.use_connect = False
        bpy.ops.object.mode_set(mode="OBJECT")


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
    if "ASCII FBX" in text:
        return "it is ASCII FBX. Export it as binary FBX"
    if "RecursionError" in text:
        return "its hierarchy is too deep. Shorten its longest chain"
    if isinstance(error, MemoryError) or "MemoryError" in text:
        return f"it asks for more memory than there is. {again}, or split it"
    if "Traceback" in text or not text:
        return f"it is cut off or malformed. {again}"
    said = re.sub(r"""^Error: |\s*["'][^"']*[/\\][^"']*["']""", "", text.splitlines()[0])
    return f"{said.rstrip('.')}. {again}"
