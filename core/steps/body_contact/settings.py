"""The settings of Body Contact, declared as in core/settings.py."""

from dataclasses import dataclass

from ...settings import Checked, influence, last_lod, setting


@dataclass(frozen=True)
class BodyContactSettings(Checked):
    """Body Contact.

    This step is on by default for a new retarget, sequence or follower. It is off by default for a
    warp of the character's own action.
    """

    body_contact: bool = setting(
        False,
        "Body Contact",
        "Keep the skin out of the body and the floor, and put the hands on what the source's "
        "hands touch",
    )
    body_influence: float = influence("How much of the correction is applied")
    body_contact_lod: int = last_lod(0)
    body_on_floor: bool = setting(
        True,
        "Floor",
        "Keep the skin out of the floor, and rest the body on the floor where the source does",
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
        "Extra room between the limbs and the body, in leg lengths. Raise it for loose clothes, "
        "or make it negative for fur",
        -0.1,
        0.2,
    )
    body_smoothing: float = setting(
        0.15,
        "Smoothing",
        "How many seconds a correction takes to fade in, and to fade out",
        0.02,
        1,
    )
