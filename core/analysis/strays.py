"""Find the few frames on which a capture has lost its body, and put that far under the floor."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..math.time_filter import runs
from ..math.vec import Array

SUDDEN = 8.0  # leg lengths a second, beyond the speed nearby; no leap starts and stops so quickly
LEAST_DROP = 0.3  # leg lengths; a smaller jump is jitter at a high frame rate
NEARBY = 0.15  # seconds either side
LONGEST = 1.0  # seconds; a body that stays down for longer has gone there
MOST_SHARE = 0.2  # of the clip; more frames than that are not strays


def stray_frames(heights: Array, fps: float) -> Array:
    """Mark the frames, (F,), between a sudden drop of the hips and their return or the clip's end.

    `heights`, (F,), are those of the hips, in leg lengths.
    """
    found, steps = np.zeros(len(heights), bool), np.diff(heights)
    if not (steps * fps < -SUDDEN).any():
        return found
    reach = max(round(NEARBY * fps), 2)
    nearby = sliding_window_view(np.pad(steps, reach, "reflect"), 2 * reach + 1)
    jumps = steps - np.median(nearby, axis=1)
    rises = np.append(runs(jumps * fps > SUDDEN)[:, 1], len(heights))
    for first, down in runs(jumps * fps < -SUDDEN):
        back = rises[rises > down][0]
        brief = back - down <= min(LONGEST * fps, MOST_SHARE * len(heights))
        found[first + 1 : back] |= brief and jumps[first:down].sum() < -LEAST_DROP
    return found
