"""The settings of Clean Up."""

import math
from dataclasses import dataclass

from ..settings import LAST_LOD, Checked, last_lod, setting


@dataclass(frozen=True)
class CleanUpSettings(Checked):
    """Clean Up."""

    clean_up: bool = setting(
        False, "Clean Up", "Mend a rough capture before its floor and its contacts are found"
    )
    clean_up_lod: int = last_lod(LAST_LOD)
    remove_jitter: float = setting(
        1.0,
        "Jitter",
        "How much jitter and wobble to remove, in times the amount that is measured in the clip",
        0,
        4,
    )
    remove_wobble: float = setting(
        0.0,
        "Wobble",
        "The least slow sway to remove from every joint, if the clip has more than is measured",
        0,
        math.radians(15),
        "ANGLE",
    )
    repair_frames: bool = setting(
        True, "Repair Frames", "Replace dropped frames and spikes by the motion around them"
    )
    level_floor: bool = setting(
        False,
        "Level Floor",
        "Stand a tilted capture upright, and put every footstep on one level floor. Leave this off "
        "if the climb is real",
    )
