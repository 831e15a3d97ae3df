"""Name the frames that a warning is about."""

from ..anim.clip import Clip
from ..math.time_filter import TimeFilter, runs
from ..math.vec import Array

MOST_RANGES = 4  # of frames, in one warning
SAME_RANGE = 0.15  # seconds either side: bad frames that are this near each other are one range


def frame_ranges(mask: Array, clip: Clip, most: int = MOST_RANGES, near: float = SAME_RANGE) -> str:
    """Name the frames of an (F,) mask, such as "frames 3 to 9, 40 and 52 to 60"."""
    names = []
    for first, after in runs(TimeFilter(clip.fps).running_max(mask, near))[: most + 1]:
        frames = clip.start + first + mask[first:after].nonzero()[0]
        names.append(f"{frames[0]} to {frames[-1]}" if len(frames) > 1 else f"{frames[0]}")
    if len(names) > most:
        names[-1] = "later ones"
    listed = f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]
    return f"frames {listed}" if mask.sum() > 1 else f"frame {listed}"
