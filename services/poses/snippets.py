"""Read a range of a rig's animation as a snippet."""

from collections.abc import Sequence

import numpy as np
from bpy.types import Object

from ...bridge.poses import range_keys
from ...bridge.poses.capture import capture
from ...core.errors import PosewrightError
from ...core.limits import MOST_SNIPPET_FRAMES
from ...core.poses.model import Pose


def read_snippet(rig: Object, bones: Sequence[str], start: int, end: int, shape_keys: bool) -> Pose:
    """Read what the rig plays from frame `start` to `end`, both included, with its keys."""
    if not 0 < end - start < MOST_SNIPPET_FRAMES:
        raise PosewrightError(
            f"A snippet cannot run from frame {start} to {end}. "
            f"Give 2 to {MOST_SNIPPET_FRAMES} frames."
        )
    frames = np.arange(start, end + 1.0)
    return range_keys.with_curves(capture(rig, bones, shape_keys, frames), rig, frames)
