"""The settings of Clean Up."""

import math
from dataclasses import dataclass

from ..settings import LAST_LOD, Checked, last_lod, setting


@dataclass(frozen=True)
class CleanUpSettings(Checked):
    """Clean Up."""

    clean_up: bool = setting(
        False, "Clean Up", "Mend a capture that shakes, loses frames or drifts off the floor"
    )
    clean_up_lod: int = last_lod(LAST_LOD)
    remove_jitter: float = setting(
        1.0,
        "Jitter",
        "How strongly to remove shaking. At 1, the amount that is measured in the clip is "
        "removed. Higher values give a calmer result, and 0 leaves the shaking in",
        0,
        4,
    )
    remove_wobble: float = setting(
        0.0,
        "Wobble",
        "Remove at least this much slow sway from every joint, even if less is measured. Try 2 or "
        "3 degrees if planted feet still swim",
        0,
        math.radians(15),
        "ANGLE",
    )
    repair_frames: bool = setting(
        True,
        "Repair Frames",
        "Replace dropped frames and spikes with a smooth curve between the good frames",
    )
    level_floor: bool = setting(
        False,
        "Level Floor",
        "Stand a tilted capture upright, and put every footstep on one level floor. Leave this "
        "off if the performer really climbs stairs or a slope",
    )
