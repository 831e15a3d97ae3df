"""Write an animated character to a file."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import bpy
from bpy.types import Action, Object

from ...core.errors import PosewrightError
from ...core.formats import bvh
from ...core.math import quat
from ..anim import actions, sampling
from ..rig import armature, skinning
from ..system.disk import replacing, silenced
from . import idle_channels
from .export_meshes import modifiers_applied

WRITABLE = (".blend", ".glb", ".fbx", ".bvh")
HOLD_SEVERAL = (".blend", ".glb", ".fbx")


def check_writable(path: Path) -> None:
    if path.suffix.lower() not in WRITABLE:
        raise PosewrightError(f"Cannot write '{path}': end its name in {', '.join(WRITABLE)}.")
    if path.is_dir():
        raise PosewrightError(f"'{path}' is a folder. Give a file name.")


@contextmanager
def _writing(path: Path) -> Iterator[Path]:
    """Yield a temporary path, so that a killed process leaves no half-written file."""
    with replacing(path, ".part") as temporary, silenced():
        try:
            yield temporary
        except RuntimeError as error:
            raise OSError(str(error).strip().splitlines()[-1]) from None


def save_session(path: Path) -> None:
    with _writing(path) as temporary:
        bpy.ops.wm.save_as_mainfile(filepath=str(temporary), copy=True)


def export(path: Path, rig: Object) -> list[str]:
    """Write a character in the format that the path ends in, and return warnings.

    A .blend holds the whole session; the others hold the character and its current action.
    """
    suffix = path.suffix.lower()
    if suffix == ".blend":
        save_session(path)
        return []
    if actions.assigned(rig)[0] is None:
        raise PosewrightError(f"'{rig.name}' has no action to write to '{path}'. Assign one.")
    if suffix != ".bvh":
        return _export_with_meshes(path, rig, several=False)
    with _writing(path) as temporary:
        _write_bvh(temporary, rig)
    return []


def export_several(path: Path, rig: Object, wanted: Sequence[Action]) -> list[str]:
    """Write a character with an animation named after each action, and return warnings.

    The rig's NLA is replaced.
    """
    if path.suffix.lower() == ".blend":
        save_session(path)
        return []
    actions.assign(rig, None)
    tracks = rig.animation_data.nla_tracks
    for track in list(tracks):
        tracks.remove(track)
    for action in wanted:
        track = tracks.new()
        strip = track.strips.new(action.name, int(action.frame_range[0]), action)
        track.name = strip.name = action.name
    return _export_with_meshes(path, rig, several=True)


def _export_with_meshes(path: Path, rig: Object, several: bool) -> list[str]:
    _select_character(rig)
    selected = list(bpy.context.view_layer.objects.selected)
    with modifiers_applied(selected) as warnings, _writing(path) as temporary:
        {".glb": _write_glb, ".fbx": _write_fbx}[path.suffix.lower()](temporary, rig, several)
    return warnings


def _select_character(rig: Object) -> None:
    wanted = {rig, *rig.children_recursive, *skinning.meshes_of(rig)}
    parent: Object | None = rig
    while parent := parent.parent:
        wanted.add(parent)
    rig.hide_viewport = False
    for obj in bpy.context.view_layer.objects:
        if obj in wanted:
            obj.hide_select = False
            obj.hide_set(obj != rig and obj.hide_get())
        obj.select_set(obj in wanted)


def _write_glb(path: Path, rig: Object, several: bool) -> None:
    tracks = rig.animation_data.nla_tracks
    for track in [each for each in tracks if each.mute]:
        tracks.remove(track)  # 4.2 would merge their actions into the result
    with tempfile.TemporaryDirectory() as folder:
        written = Path(folder, "character.glb")  # the exporter insists on the suffix
        _run_gltf_exporter(written, rig, several)
        shutil.copyfile(written, path)


def _run_gltf_exporter(path: Path, rig: Object, several: bool) -> None:
    name = "" if several else rig.animation_data.action.name
    with idle_channels.droppable(rig, several) as drop_idle:
        bpy.ops.export_scene.gltf(
            filepath=str(path),
            export_format="GLB",
            use_selection=True,
            export_animation_mode="ACTIONS" if several else "ACTIVE_ACTIONS",
            export_nla_strips_merged_animation_name=name,
            export_anim_single_armature=False,
            export_force_sampling=True,
            export_frame_range=not several,
            export_anim_slide_to_zero=True,
            export_reset_pose_bones=False,  # a bone that no action keys keeps its pose
            export_optimize_animation_keep_anim_armature=not drop_idle,
        )


def _write_fbx(path: Path, rig: Object, several: bool) -> None:
    if not several:
        bpy.context.scene.name = rig.animation_data.action.name  # which names the take
    bpy.ops.export_scene.fbx(
        filepath=str(path),
        use_selection=True,
        object_types={"ARMATURE", "MESH", "EMPTY"},
        add_leaf_bones=False,
        bake_anim_use_all_actions=False,
        bake_anim_use_nla_strips=several,
        bake_anim_simplify_factor=0.0,
        path_mode="COPY",
        embed_textures=True,
    )


def _write_bvh(path: Path, rig: Object) -> None:
    clip = sampling.read_clip(rig, rig.animation_data.action)
    # Rest is where the object stands, even if it goes on to move.
    rest = armature.read_skeleton(rig)
    change = quat.mul(clip.skeleton.orientations, quat.inverse(rest.orientations))
    clip = replace(clip, skeleton=rest, rotations=quat.mul(clip.rotations, change))
    path.write_text(bvh.dumps(clip), encoding="utf-8")
