"""Where the middle of a hand is."""

from ..math import quat, vec
from ..math.vec import Array
from . import names
from .body.model import Body, Limb
from .reference import limb_axes

PALM_AT = 0.9  # of the way from the wrist to the knuckles
BARE_PALM = 0.15  # arm lengths from the wrist, on a hand with no finger bones


def palm_length(body: Body) -> float:
    """Return the distance from the wrist to the middle of the hand, or 0 if there is no hand."""
    if not body.arms or (arm := body.arms[0]).end is None:
        return 0.0
    fingers = (body.parts.get(f"{finger}.{arm.side}") for finger in names.FINGERS[1:])
    if not (knuckles := [bones[0] for bones in fingers if bones]):
        return BARE_PALM * arm.length(body.rest)
    heads = body.skeleton.heads
    return PALM_AT * float(vec.norm(heads[knuckles].mean(axis=0) - heads[arm.end]))


def palm_offset(arm: Limb, reference: Array, length: float) -> Array:
    """Return the vector from the wrist to the palm in the rest pose, (..., 3).

    `reference`, (..., 4), is the rotation of the arm's last bone from rest to the reference pose.
    """
    return quat.unrotate(reference, limb_axes(arm)[0] * length)
