"""The settings of motion matching, declared as in core/settings.py."""

from dataclasses import dataclass

from ..limits import MOST_MADE_FRAMES
from ..settings import LAST_FRAME, Checked, setting


@dataclass(frozen=True)
class MatchSettings(Checked):
    """Motion matching."""

    frame_start: int = setting(
        1,
        "Start Frame",
        "The frame on which the shot starts, unless the path is an object with its own keys",
        -LAST_FRAME,
        LAST_FRAME,
    )
    shot_frames: int = setting(
        0,
        "Frames",
        "How many frames the shot lasts. At 0, it lasts to the end of the path",
        0,
        MOST_MADE_FRAMES,
    )
    rest_at_ends: bool = setting(
        True,
        "Start and Stop",
        "Start from standing at the beginning of a curve, and stop at its end",
    )
    mirror_clips: bool = setting(
        True, "Mirror Clips", "Also use each clip with its left and right swapped"
    )
    responsiveness: float = setting(
        1.0,
        "Responsiveness",
        "Higher values change clips more often to keep to the path. Lower ones let clips play on",
        0.1,
        10,
    )
