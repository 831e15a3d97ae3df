"""The settings of Body Contact, declared as in core/settings.py."""

from dataclasses import dataclass

from ...settings import Checked, influence, last_lod, setting


@dataclass(frozen=True)
class BodyContactSettings(Checked):
    """Body Contact.

    It is on for a new retarget, sequence or follower, and off for a warp until it is asked for.
    """

    body_contact: bool = setting(
        False,
        "Body Contact",
        "Keep the skin out of the body and the floor, and keep the source's touches",
    )
    body_influence: float = influence("How much of the correction is applied")
    body_contact_lod: int = last_lod(0)
    body_on_floor: bool = setting(
        True, "Floor", "Rest the body on the floor where the source's rests, and never in it"
    )
    body_apart: bool = setting(
        True, "Body", "Keep the arms out of the body and each other, and the legs out of each other"
    )
    body_touches: bool = setting(
        True, "Touches", "Put a hand on the place that the source's hand touches"
    )
    body_margin: float = setting(
        0.0,
        "Margin",
        "Keep the limbs this much further from the body, as for loose clothes, in leg lengths",
        -0.1,
        0.2,
    )
    body_smoothing: float = setting(
        0.15, "Smoothing", "The time in which a correction comes and goes, in seconds", 0.02, 1
    )
