"""Join clips into one motion."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

from bpy.types import Action, Object

from ..bridge.system.disk import as_path
from ..core.analysis.contacts import Contact
from ..core.errors import PosewrightError
from ..core.export.settings import split_export
from ..core.limits import check_sequence_clips
from ..core.sequence.settings import ClipSettings
from ..core.settings import LAST_FRAME, ONE_CLIP_SETTINGS, Spec, specs
from ..core.stack.recipe import RETARGET_GROUPS, WARP_GROUPS, group_of
from ..services import files, selection
from ..services.marks.stored import Mark, marks_in_file, named_marks
from ..services.sequence import requests
from ..services.stack import arguments
from ..services.stack.bake import editable_stack
from ..services.stack.report import Report
from ..services.stack.scene_inputs import Pin
from .motion import warp

_NO_SETTINGS = ("spine", "foot_bones", "contacts")  # the arguments of `warp` that are plain data


@dataclass(frozen=True)
class SequenceClip:
    """One clip of a sequence. Its frames are those of its own action.

    Attributes:
        source: The armature that has the motion, or the path of a file. With None, the clip is
            one of the character's own actions.
        action: The action, or its name. Without one, it is the action that the source plays.
        start: The first frame that may be used.
        end: The last frame that may be used.
        repeats: How many times the clip plays.
        speed: How fast it plays, in times its own rate.
        mirror: Whether its left and right are swapped.
        enter: The frame on which it takes over from the clip before. Without one, it is found.
        leave: The frame on which it hands over to the next clip. Without one, it is found.
        blend: The seconds over which the clip before turns into it. Without any, they are found.
        armature: The name of the armature, if the source is a file that has several.
    """

    source: Object | str | os.PathLike[str] | None = None
    action: Action | str | None = None
    _: KW_ONLY
    start: int | None = None
    end: int | None = None
    repeats: int = 1
    speed: float = 1.0
    mirror: bool = False
    enter: int | None = None
    leave: int | None = None
    blend: float | None = None
    armature: str | None = None


def sequence(
    rig: Object,
    clips: Sequence[SequenceClip],
    *,
    frame_start: int = 1,
    bone_map: str | os.PathLike[str] | None = None,
    contacts: Sequence[Contact] | None = None,
    pins: Sequence[Pin] = (),
    **settings: Any,
) -> Report:
    """Play clips one after another on a character, as a new assigned action.

    The clips are stored on the rig's stack, where the sidebar shows them and `warp` adds steps to
    them. They are resampled to the scene's frame rate. Files are imported, and stay hidden in the
    scene. The result of an earlier call stays as an ordinary action.

    Args:
        rig: The character's armature.
        clips: The clips, in the order in which they play.
        frame_start: The frame on which the first clip starts.
        bone_map: The path of a JSON bone map. A clip that lacks its bones has its chains found.
        contacts: Foot contacts, in the sequence's frames, to use in place of the detected ones.
        pins: Hands to hold to objects.
        **settings: Retarget settings by name, as listed in docs/settings.md. Unlike in a
            retarget, `start_at_character` is on unless it is given.

    Returns:
        The new action, with its quality figures and warnings. Its `spans` tell where each clip
        plays, and on which frames it was joined.

    Raises:
        PosewrightError: If an argument is wrong, a clip cannot be read or retargeted, or the rig
            cannot be edited. Nothing is changed or imported then.
    """
    editable_stack(rig)
    arguments.check_pins(pins)
    wanted = _requests(clips, frame_start)
    recipe = arguments.make_recipe(bone_map, _with_defaults(settings), contacts)
    with ExitStack() as undo:
        report, warnings = requests.play(rig, wanted, frame_start, recipe, pins, undo)
        undo.pop_all()
    return replace(report, warnings=warnings + report.warnings)


def sequence_file(
    clips: Sequence[SequenceClip],
    rig: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    armature: str | None = None,
    bone_map: str | os.PathLike[str] | None = None,
    fps: float | None = None,
    frame_start: int = 1,
    path: str | None = None,
    look_at: str | None = None,
    ground: str | os.PathLike[str] | None = None,
    marks: Sequence[Mark] = (),
    **settings: Any,
) -> Report:
    """Join clips from files on the character in another file, and write the result.

    This replaces whatever Blender has open.

    Args:
        clips: The clips in order. Each one's source is a path, or None for the character's file,
            and its action is a name.
        rig: The file with the character: .bvh, .fbx, .glb, .gltf, .vrm or .blend.
        output: The file to write: .blend, .glb, .fbx, .vrm, .vrma or .bvh.
        armature: The name of the armature in `rig`, if it has several.
        bone_map: The path of a JSON bone map. A clip that lacks its bones has its chains found.
        fps: The frame rate of the result. Without one, it is that of the character's file.
        frame_start: The frame on which the first clip starts.
        path: The name of a curve or an animated object, in `rig` or in the ground's file.
        look_at: The name of the object that the chest faces, in either file.
        ground: The name of an object or a collection in `rig`, or else another file.
        marks: Places to land on, each with the name of an object in either file.
        **settings: Settings by name, as `sequence`, `warp` and `export` take them.

    Returns:
        The action that was written, with its quality figures, warnings and `spans`.

    Raises:
        PosewrightError: If an argument is wrong, a file cannot be read or written, the output
            would overwrite an input, or a clip cannot be retargeted.
    """
    rig, output, wanted = (
        as_path(rig, "rig"),
        as_path(output, "output"),
        _requests(clips, frame_start),
    )
    export, settings = split_export(settings)
    warps = {
        name: settings.pop(name)
        for name in list(settings)
        if name in _NO_SETTINGS
        or isinstance(settings[name], Mapping)
        or (name not in arguments.BODY_LISTS and group_of(name) not in RETARGET_GROUPS)
    }
    recipe = arguments.make_recipe(bone_map, _with_defaults(settings))
    arguments.check_fps(fps)
    marks = named_marks(marks)
    ground_name = None if ground is None else as_path(ground, "ground")
    files.check_files([rig, *requests.files_of(wanted)], output, ground_name, export)

    character = requests.open_character(rig, armature, fps)
    surface = files.find_ground(ground_name, rig) if ground_name else None
    with selection.blaming(rig):
        curve, target = (selection.pick_object(name) if name else None for name in (path, look_at))
        marks = marks_in_file(marks)
    with ExitStack() as imported:
        wanted = requests.within(wanted, rig)
        report, warnings = requests.play(character.rig, wanted, frame_start, recipe, (), imported)
        if warps or curve or target or surface or marks:
            warps |= {
                n: v
                for n, v in settings.items()
                if n not in arguments.BODY_LISTS and group_of(n) in WARP_GROUPS
            }
            warps |= {"path": curve, "look_at": target, "ground": surface, "marks": marks}
            report = warp(character.rig, **warps)
        requests.drop_clips(character.rig)
    return files.write_result(
        character, replace(report, warnings=warnings + report.warnings), output, export
    )


def _with_defaults(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Add a sequence's own defaults, and refuse the settings that it would ignore."""
    for name in (name for name in ONE_CLIP_SETTINGS if name in settings):
        raise PosewrightError(f"'{name}' is for a single clip. Leave it out, or use retarget.")
    return {"start_at_character": True, **settings}


def _requests(clips: object, frame_start: object) -> list[requests.Request]:
    Spec(0, "", "", -LAST_FRAME, LAST_FRAME).check("frame_start", frame_start)
    if not (isinstance(clips, list | tuple) and all(isinstance(c, SequenceClip) for c in clips)):
        raise PosewrightError("'clips' must be a list of api.SequenceClip(source, action).")
    if not clips:
        raise PosewrightError("'clips' is empty. Give at least one api.SequenceClip.")
    check_sequence_clips(len(clips))
    found = []
    for number, clip in enumerate(clips, 1):
        try:
            found.append(_request(clip))
        except PosewrightError as error:
            raise PosewrightError(f"Clip {number}: {error}") from None
    return found


def _request(clip: SequenceClip) -> requests.Request:
    known = specs(ClipSettings)
    given = {name: value for name in known if (value := getattr(clip, name, None)) is not None}
    switches = {f"use_{name}": True for name in given if f"use_{name}" in known}
    source = (
        clip.source if isinstance(clip.source, Object | None) else as_path(clip.source, "source")
    )
    if not isinstance(clip.action, str):
        arguments.check_action(clip.action)
    if isinstance(clip.action, Action) and not isinstance(source, Object | None):
        raise PosewrightError("Its source is a file, so give the name of its action.")
    if clip.armature is not None and isinstance(source, Object | None):
        raise PosewrightError("'armature' picks one in a file. Give the armature as its source.")
    return requests.Request(source, clip.action, clip.armature, ClipSettings(**given | switches))
