"""Check, store and read marks."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from typing import Any

import bpy
import numpy as np
from bpy.types import Action, Object

from ...bridge.scene import paths
from ...core.errors import PosewrightError, suggestion
from ...core.math import vec
from ...core.settings import LAST_FRAME, Spec
from ...core.steps.marks.moments import BODY, MARK_PARTS
from ...core.steps.scene import MarkInput
from ...properties.stack_types import MarkItem, Stack
from .. import selection

LEAST_LEVEL = 0.05  # of a mark's -Y that must lie along the ground, for it to face anywhere


@dataclass(frozen=True)
class Mark:
    """Says "be here, facing this way": at an object's origin, facing along its -Y.

    Attributes:
        object: The object, which is usually an empty. The functions that open a file take its name.
        part: What lands. "BODY" is the ground under the hips, with the height left alone. "HIPS"
            is the point between the hip joints, and "L" or "R" a palm, each with its height.
        frame: The frame of the result on which the part is on the mark. Without one, it is found.
        clip: For motion matching, the clip to play there: a name, an action or a file's path.
        clip_frame: The frame of that clip that lands. Without one, it is found.
        facing: Whether the body faces as the object does. If not, it may face any way.
    """

    object: Object | str
    _: KW_ONLY
    part: str = BODY
    frame: int | None = None
    clip: str | os.PathLike[str] | Action | None = None
    clip_frame: int | None = None
    facing: bool = True


def object_of(mark: Mark) -> Object:
    """Return the object of a mark that has been checked."""
    assert isinstance(mark.object, Object)
    return mark.object


def check_marks(marks: object) -> None:
    """Refuse anything but a list of marks whose objects are in the open file."""
    if not (isinstance(marks, list | tuple) and all(isinstance(mark, Mark) for mark in marks)):
        raise PosewrightError("'marks' must be a list of api.Mark(object).")
    for mark in marks:
        if not (isinstance(mark.object, Object) and mark.object in bpy.data.objects.values()):
            raise PosewrightError(
                f"A mark's object is {mark.object!r}; give one of bpy.data.objects."
            )
        _check_options(mark)


def _check_options(mark: Mark) -> None:
    if not (isinstance(mark.part, str) and mark.part in MARK_PARTS):
        raise PosewrightError(
            f"A mark's part is {mark.part!r}; it must be 'BODY', 'HIPS', or 'L' or 'R' for a hand."
        )
    for name in ("frame", "clip_frame"):
        if (frame := getattr(mark, name)) is not None:
            Spec(0, "", "", -LAST_FRAME, LAST_FRAME).check(name, frame)
    Spec(False, "", "").check("facing", mark.facing)
    if not isinstance(mark.clip, str | os.PathLike | Action | None):
        raise PosewrightError(
            f"A mark's clip is {mark.clip!r}; give a name, an action or the path of a file."
        )
    if mark.clip_frame is not None and not mark.clip:
        raise PosewrightError("A mark has a 'clip_frame' but no 'clip'. Give both, or 'frame'.")


def named_marks(marks: object) -> list[Mark]:
    """Check marks for a file that is yet to be opened, so that their objects are names.

    Each is a Mark, or a mapping of its arguments such as the command line gives.
    """
    if not (isinstance(marks, list | tuple) and all(isinstance(m, Mark | Mapping) for m in marks)):
        raise PosewrightError("'marks' must be a list of api.Mark(name).")
    found = [mark if isinstance(mark, Mark) else _from_mapping(mark) for mark in marks]
    for mark in found:
        if not isinstance(mark.object, str) or isinstance(mark.clip, Action):
            raise PosewrightError(
                "Give a mark's object and clip by name, as the open file is about to be replaced."
            )
        _check_options(mark)
    return found


def _from_mapping(arguments: Mapping[str, Any]) -> Mark:
    known = [each.name for each in fields(Mark)]
    for name in (name for name in arguments if name not in known):
        raise PosewrightError(f"A mark has no '{name}'.{suggestion(str(name), known)}")
    if "object" not in arguments:
        raise PosewrightError("A mark has no 'object'. Give the name of one.")
    return Mark(**arguments)


def marks_in_file(marks: Sequence[Mark | Mapping[str, Any]]) -> list[Mark]:
    """Look up in the open file the objects of marks that are as `named_marks` takes them."""
    return [replace(m, object=selection.pick_object(str(m.object))) for m in named_marks(marks)]


def read_marks(stack: Stack) -> tuple[Mark, ...]:
    """Return a stack's marks. Those that have no object yet are left out."""
    return tuple(_stored_mark(item, item.object) for item in stack.marks if item.object)


def _stored_mark(item: MarkItem, obj: Object) -> Mark:
    return Mark(
        obj,
        part=item.part,
        frame=item.frame if item.use_frame else None,
        clip=item.clip or None,
        clip_frame=item.clip_frame if item.use_clip_frame and item.clip else None,
        facing=item.facing,
    )


def write_marks(stack: Stack, marks: Sequence[Mark]) -> None:
    """Replace a stack's marks. The caller suppresses updates."""
    stack.marks.clear()
    for mark in marks:
        item = stack.marks.add()
        item.object, item.part, item.facing = object_of(mark), mark.part, mark.facing
        item.use_frame, item.frame = mark.frame is not None, mark.frame or 0
        item.use_clip_frame, item.clip_frame = mark.clip_frame is not None, mark.clip_frame or 0
        item.clip = _clip_name(mark)


def _clip_name(mark: Mark) -> str:
    return mark.clip.name if isinstance(mark.clip, Action) else os.fspath(mark.clip or "")


def mark_input(mark: Mark) -> MarkInput:
    """Read where a mark is and which way it faces. One that moves is read on its frame."""
    obj = object_of(mark)
    worlds, first = paths.read_worlds(obj)
    if mark.frame is None and not np.allclose(worlds, worlds[0], atol=1e-6):
        raise PosewrightError(
            f"The mark '{obj.name}' moves, so its frame cannot be found. Give the mark a frame."
        )
    world = worlds[np.clip((mark.frame or 0) - first, 0, len(worlds) - 1)]
    ahead = vec.unit(world[:3, :3] @ vec.FORWARD)
    if mark.facing and vec.norm(ahead * vec.FLAT) < LEAST_LEVEL:
        raise PosewrightError(
            f"The mark '{obj.name}' faces no way, as its Y axis is upright or scaled to zero. "
            "Turn its -Y the way to face, or switch off the mark's Facing."
        )
    facing = float(vec.azimuth(ahead)) if mark.facing else None
    timing = mark.frame, _clip_name(mark), mark.clip_frame
    return MarkInput(obj.name, world[:3, 3], facing, mark.part, *timing)
