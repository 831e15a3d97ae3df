"""The settings of Marks, declared as in core/settings.py."""

from dataclasses import dataclass

from ...settings import Checked, last_lod, setting


@dataclass(frozen=True)
class MarkSettings(Checked):
    """Marks."""

    landing: bool = setting(
        False,
        "Marks",
        "Steer the footsteps so that the body, the hips or a hand lands on each mark",
    )
    landing_lod: int = last_lod(3)
    landing_ease: float = setting(
        0.6,
        "Ease",
        "How many seconds the hips or a hand take to move to a mark's height, and again to move "
        "back",
        0.05,
        5,
    )
