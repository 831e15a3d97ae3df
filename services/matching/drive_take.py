"""Key a recorded capsule on a new empty, and bake the character along that."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from ...bridge.anim import actions
from ...bridge.anim.actions import Track
from ...bridge.anim.data_paths import subscript
from ...bridge.scene.builders import link
from ...core.errors import PosewrightError
from ...core.matching.capsule_live import CapsuleState
from ...core.matching.course import SLIDE
from ...core.math import vec
from ...core.steps.locomotion.trajectory import SHORTEST_PATH
from ...properties.updates import set_undoably
from ..stack.bake import editable_stack
from ..stack.report import Report
from .drive_mark import RECORDED
from .edit import start_matching

SHOWN_SIZE = 0.4  # leg lengths, of the empty


@dataclass
class Recording:
    """The capsule on each frame from the scene's frame `start`."""

    start: int
    states: list[CapsuleState] = field(default_factory=list)
    strafed: bool = False  # the facing was steered on some frame

    @property
    def end(self) -> int:
        return self.start + len(self.states) - 1


def bake_recording(target: Object, recording: Recording, size: float) -> Report:
    """Make a recording the stack's path and bake it, or else raise with nothing changed.

    `size` is the length of the character's leg.
    """
    stack, places = editable_stack(target), np.array([each.place for each in recording.states])
    if vec.norm(np.diff(places * vec.FLAT, axis=0)).sum() < SHORTEST_PATH * size:
        raise PosewrightError(
            "The character went nowhere, so nothing was recorded. Record again, and steer it with "
            "W, A, S and D."
        )
    facings = np.array([each.facing for each in recording.states])
    tracks = [Track("Object Transforms", "location", places)]
    if recording.strafed or stack.orientation.facing == "OBJECT":
        tracks.append(Track("Object Transforms", "rotation_euler", np.outer(facings, vec.UP)))
    with ExitStack() as undo:
        empty = link(f"{target.name} Capsule", None)
        undo.callback(bpy.data.objects.remove, empty)
        empty.empty_display_type, empty.empty_display_size = "SPHERE", SHOWN_SIZE * size
        empty.location, empty[RECORDED] = places[0], True
        action = actions.new(empty.name, empty)
        undo.callback(bpy.data.actions.remove, action)
        actions.write(action, empty, tracks, recording.start)
        actions.assign(empty, action)
        _key_slides(empty, recording.start, [each.sliding for each in recording.states])
        set_undoably(undo, stack, path=empty)
        set_undoably(undo, stack.matching.settings, shot_frames=0)
        report = start_matching(target)
        undo.pop_all()
    return report


def _key_slides(empty: Object, start: int, sliding: Sequence[bool]) -> None:
    """Key the slide's switch on the first frame, and wherever it changes."""
    empty[SLIDE] = False
    described: Any = empty.id_properties_ui(SLIDE)
    described.update(description="While on, the clips with this tag play")
    for index, on in enumerate(sliding):
        if index == 0 or on != sliding[index - 1]:
            empty[SLIDE] = on
            empty.keyframe_insert(subscript(SLIDE), frame=start + index)
    empty[SLIDE] = sliding[0]
