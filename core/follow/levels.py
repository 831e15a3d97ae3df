"""A follower's level of detail. Between two whole levels, both are solved and blended."""

from dataclasses import dataclass

import numpy as np

from ..math import vec
from ..math.vec import Array
from ..settings import LAST_LOD, Checked, setting


@dataclass(frozen=True)
class FollowSettings(Checked):
    """Follow.

    `api.follow` takes `lod` instead of `by_distance` and `level`. Give it a level, or None to
    choose the level by distance.
    """

    by_distance: bool = setting(
        True, "By Distance", "Take the level of detail from the distance to the scene's camera"
    )
    level: float = setting(
        0.0,
        "LOD",
        "The level of detail. By default, 0 moves everything, 1 leaves out the fingers and Body "
        "Contact, and 2 moves only the hips, spine and legs. From 3 on, only the hips are solved",
        0,
        LAST_LOD,
        keyable=True,
    )
    lod_distance: float = setting(
        20.0,
        "Distance",
        "The distance from the camera at which level 1 begins. Each further level begins twice as "
        "far away",
        0.001,
        1e6,
        "DISTANCE",
        keyable=True,
    )
    lod_band: float = setting(
        0.3,
        "Band",
        "How gradually one level of detail blends into the next. At 0.3, the blend takes the last "
        "30 percent of each level",
        0.01,
        1,
        "FACTOR",
    )
    plant_feet: bool = setting(
        False, "Plant Feet", "Keep planted feet still, and stand on the ground if one is picked"
    )


def levels_at(distance: Array, first: Array, band: Array) -> Array:
    """Choose a level for each distance from the camera. All arguments are (N,).

    Level 1 begins at the distance `first`, and each further level twice as far away. The last share
    `band` of a level blends into the next.
    """
    whole, part = np.divmod(np.log2(np.maximum(distance / first, 0.5)) + 1, 1)
    levels: Array = whole + vec.smoothstep((part - 1) / band, -1, 0)
    return np.minimum(levels, LAST_LOD)
