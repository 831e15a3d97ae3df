"""Direct a character along a path, by motion matching."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from bpy.types import Action, Collection, Object

from ..bridge.system.disk import as_path
from ..core.export.settings import split_export
from ..core.matching.course import ClipRange
from ..core.matching.library import ClipLabel
from ..properties.matching_store import write_sources
from ..services import files, selection
from ..services.marks.stored import Mark, check_marks, marks_in_file, named_marks
from ..services.matching import requests
from ..services.sequence.requests import open_character
from ..services.stack import arguments
from ..services.stack.bake import bake, editable_stack
from ..services.stack.jobs import matching_job
from ..services.stack.report import Report
from ..services.stack.scene_inputs import Pin, SceneRefs

_Path = str | os.PathLike[str]
_Clips = _Path | Object | Action | tuple[Object, Action]


def move(
    rig: Object,
    clips: _Clips | Sequence[_Clips],
    *,
    path: Object | None = None,
    look_at: Object | None = None,
    ground: Object | Collection | None = None,
    marks: Sequence[Mark] = (),
    labels: Sequence[ClipLabel] = (),
    ranges: Sequence[ClipRange] = (),
    pins: Sequence[Pin] = (),
    bone_map: _Path | None = None,
    spine: Sequence[str] = (),
    **settings: Any,
) -> Report:
    """Take a character along a path with the clips that suit it best, as a new assigned action.

    The library and the path are stored on the rig's stack, where the sidebar shows them. Files are
    read and not kept in the scene. The result of an earlier call stays as an ordinary action.

    Args:
        rig: The character's armature.
        clips: The library. Each item is a folder, a file, an armature with all of its actions, an
            action, or a pair of an armature and an action.
        path: A curve, which is gone along at `speed`, or an animated object to keep under. Without
            one, the character sets off from where it stands for its marks.
        look_at: An object to face, which makes the character step sideways or backwards.
        ground: An object or a collection to walk on.
        marks: Places to land on, in the order in which they are reached.
        labels: Clips, or frames of them, to exclude or to tag.
        ranges: Frames of the shot over which a clip or a tag is forced or forbidden.
        pins: Hands to hold to objects.
        bone_map: The path of a JSON bone map. A clip that lacks its bones has its chains found.
        spine: The bones that turn the chest back from the legs. Without any, they are found.
        **settings: Settings by name, as listed in docs/settings.md, but for those of Time and
            Travel. A keyable setting such as `speed` may be a dict of frames and values.

    Returns:
        The new action, with its quality figures. Its `played` tells which clip plays when, and
        its warnings say what the library lacked.

    Raises:
        PosewrightError: If an argument is wrong, the library is empty or has no clip that travels,
            the path has no length, or the rig cannot be edited. Nothing is changed then.
    """
    editable_stack(rig)
    check_marks(marks)
    arguments.check_pins(pins)
    arguments.check_bone_names("spine", spine)
    refs = SceneRefs(path, look_at, ground, tuple(pins), tuple(marks))
    arguments.check_scene_refs(refs)
    setup, settings = requests.split_settings(settings)
    sources = [requests.source_of(rig, each) for each in requests.listed(clips)]
    setup = replace(requests.with_rules(setup, labels, ranges), sources=sources)
    recipe = replace(requests.recipe_for(bone_map, settings, refs), spine=spine)
    return bake(rig, matching_job(rig, setup, recipe, scene_refs=refs, given=True, fresh=True))


def move_file(
    scene: _Path,
    clips: _Path | Sequence[_Path],
    output: _Path,
    *,
    path: str | None = None,
    look_at: str | None = None,
    ground: _Path | None = None,
    marks: Sequence[Mark] = (),
    armature: str | None = None,
    fps: float | None = None,
    **settings: Any,
) -> Report:
    """Direct the character in a file along a path, and write the result.

    This replaces whatever Blender has open.

    Args:
        scene: The file with the character, and usually with the path too.
        clips: The folders and files of the library. If `scene` is among them, the character's own
            actions are.
        output: The file to write: .blend, .glb, .fbx, .vrm, .vrma or .bvh.
        path: The name of a curve or an animated object, in `scene` or in the ground's file.
        look_at: The name of the object to face, in either file.
        ground: The name of an object or a collection in `scene`, or else another file.
        marks: Places to land on, whose objects are given by name.
        armature: The name of the armature in `scene`, if it has several.
        fps: The frame rate of the result. Without one, it is that of `scene`.
        **settings: `labels`, `ranges`, `bone_map`, `spine` and settings, as `move` takes them,
            and the settings of `export`.

    Returns:
        The action that was written, with its quality figures, warnings and `played`.

    Raises:
        PosewrightError: If an argument is wrong, a file cannot be read or written, the output
            would overwrite an input, or `move` refuses.
    """
    scene, output = as_path(scene, "scene"), as_path(output, "output")
    library = [as_path(each, "clips") for each in requests.listed(clips)]
    named, ground_name = named_marks(marks), None if ground is None else as_path(ground, "ground")
    arguments.check_fps(fps)
    export, settings = split_export(settings)
    files.check_files([scene], output, ground_name, export)
    files.check_distinct(output, library)
    for folder in (each for each in library if each.is_dir()):
        requests.refuse_output_in(folder, output)

    character = open_character(scene, armature, fps)
    rig = character.rig
    surface = files.find_ground(ground_name, scene) if ground_name else None
    with selection.blaming(scene):
        curve, target = (selection.pick_object(name) if name else None for name in (path, look_at))
        found = marks_in_file(named)
    sources = [rig if each.exists() and each.samefile(scene) else each for each in library]
    report = move(rig, sources, path=curve, look_at=target, ground=surface, marks=found, **settings)
    write_sources(editable_stack(rig), [])  # whose paths are this machine's
    return files.write_result(character, report, output, export)
