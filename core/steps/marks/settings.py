"""The settings of Marks, declared as in core/settings.py."""

from dataclasses import dataclass

from ...settings import Checked, last_lod, setting


@dataclass(frozen=True)
class MarkSettings(Checked):
    """Marks."""

    landing: bool = setting(
        False, "Marks", "Steer the steps so that the body, the hips or a hand lands on each mark"
    )
    landing_lod: int = last_lod(3)
    landing_ease: float = setting(
        0.6,
        "Ease",
        "The time in which the hips or a hand take on a mark's height and give it up, in seconds",
        0.05,
        5,
    )
