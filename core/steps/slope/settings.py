"""The settings of Slope, declared as in core/settings.py."""

from dataclasses import dataclass

from ...settings import Checked, influence, last_lod, setting


@dataclass(frozen=True)
class SlopeSettings(Checked):
    """Slope."""

    slope: bool = setting(False, "Slope", "Raise the pelvis and the feet with the ground")
    slope_influence: float = influence("How much of the ground's height is followed")
    slope_lod: int = last_lod(2)
    step_height: float = setting(
        0.6,
        "Step Height",
        "The largest rise or drop in the ground that the character steps on to, in leg lengths",
        0.05,
        3,
    )
    shorten_steps: float = setting(
        1.0,
        "Shorten Steps",
        "How much the steps along a path shorten and slow down on stairs and steep slopes",
        0,
        1,
        "FACTOR",
    )
    slope_smoothing: float = setting(
        0.2, "Smoothing", "The time over which the pelvis's rise is eased, in seconds", 0, 2
    )
    body_tilt: float = setting(
        1.0,
        "Body Tilt",
        "How far the body leans into a slope. A body with more than two legs tilts to lie along "
        "the slope",
        0,
        1,
        "FACTOR",
        keyable=True,
    )
