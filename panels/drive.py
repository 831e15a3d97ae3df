"""The Drive panel, and the capsule that is drawn while driving."""

from collections.abc import Iterator
from typing import Any

import bpy
import numpy as np
from bpy.types import Context, UILayout

from ..core.matching.live import LiveCharacter
from ..core.math import quat, vec
from ..operators.drive import HELP, running
from ..properties.stack_types import Stack
from .base import StackPanel
from .overlays import draw_lines

RADIUS = 0.4  # leg lengths, of the capsule's ring
AHEAD = np.linspace(0.0, 1.0, 7)  # seconds, at which its way is drawn
_DRIVING, _RECORDING = (0.45, 0.95, 0.4), (1.0, 0.25, 0.2)
_AROUND = np.linspace(0, 2 * np.pi, 33)
_RING = np.stack([np.cos(_AROUND), np.sin(_AROUND), 0 * _AROUND], axis=-1)
_ARROW = np.array([vec.FORWARD + 0.3 * vec.LEFT, 1.4 * vec.FORWARD, vec.FORWARD - 0.3 * vec.LEFT])
_handles: list[Any] = []


def _lines(
    live: LiveCharacter, colour: tuple[float, ...]
) -> Iterator[tuple[Any, tuple[float, ...], float]]:
    """Yield the capsule's ring and facing, and its way with the facings along that."""
    places, facings = live.way_ahead(AHEAD)
    arrows = RADIUS * live.size * quat.rotate(quat.yaw(facings)[:, None], _ARROW)
    yield places[0] + RADIUS * live.size * _RING[None], (*colour, 1.0), 2.5
    yield places[0] + arrows[:1], (*colour, 1.0), 2.5
    yield places[None], (*colour, 0.8), 2.0
    yield places[2::2, None] + (arrows - arrows[:, 1:2])[2::2], (*colour, 0.8), 2.0


def _draw_capsule() -> None:
    context: Any = bpy.context
    if (drive := running()) and context.space_data.overlay.show_overlays:
        draw_lines(_lines(drive.live, _RECORDING if drive.recording else _DRIVING), np.eye(4))


class POSEWRIGHT_PT_drive(StackPanel):
    bl_label = "Drive"
    bl_parent_id = "POSEWRIGHT_PT_move"

    @classmethod
    def register(cls) -> None:
        space: Any = bpy.types.SpaceView3D
        if not bpy.app.background:
            _handles.append(space.draw_handler_add(_draw_capsule, (), "WINDOW", "POST_VIEW"))

    @classmethod
    def unregister(cls) -> None:
        while _handles:
            bpy.types.SpaceView3D.draw_handler_remove(_handles.pop(), "WINDOW")

    def draw_stack(self, context: Context, layout: UILayout, stack: Stack) -> None:
        row = layout.row(align=True)
        row.scale_y = 1.3
        row.operator("posewright.drive", icon="PLAY").record = False
        row.operator("posewright.drive", text="Record", icon="REC").record = True
        keys = layout.column(align=True)
        keys.scale_y = 0.8
        for key, action in HELP:
            split = keys.split(factor=0.6)
            split.label(text=key)
            split.label(text=action)


CLASSES = (POSEWRIGHT_PT_drive,)
