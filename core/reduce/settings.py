"""The settings of Reduce Keys."""

from dataclasses import dataclass

from ..settings import Checked, setting


@dataclass(frozen=True)
class ReduceSettings(Checked):
    """Reduce Keys."""

    tolerance: float = setting(
        0.5,
        "Tolerance",
        "The furthest that a hand, a foot or the head may stray, in percent of a leg's length",
        0.01,
        10,
        "PERCENTAGE",
    )
    shared_frames: bool = setting(
        False, "Shared Frames", "Key every moving channel on the same frames, as whole poses"
    )
    keep_planted: bool = setting(
        True,
        "Keep Feet Planted",
        "Let planted feet stray by only a fifth of the tolerance. This needs more keys",
    )
