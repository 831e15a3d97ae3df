"""Measure how thick a humanoid is at its hips, which sets their height when it lies or sits."""

import numpy as np

from ..anim.clip import Clip
from ..math import quat, vec
from ..math.vec import Array
from .body.extras import twist_bones
from .body.model import Body, per_body
from .reference import rest_bearing

# In torso lengths, from the hip joints to the shoulders.
USUAL_DEPTH = 0.2  # from the hip joints to the belly or the buttocks
USUAL_FLANK = 0.14  # from a hip joint out to the side
SLAB = 0.2  # above and below the hip joints, in which the mesh is measured

SEAT = 0.8  # of the depth behind the hip joints: how far under them a body sits
SURFACE_PERCENTILE = 95  # of the vertices; the furthest may be a buckle or a scabbard
PLAUSIBLE = (0.5, 3.0)  # times the usual thickness; beyond that the mesh is a stick or a gown
SAME_GIRTH = 0.02  # the share by which two exports of one mesh may differ
MIN_POINTS = 8  # fewer do not go round the body


def hip_thickness(body: Body, clip: Clip, build: Body | None = None) -> Array:
    """Return how far the body reaches down from between its hip joints, (F,) in leg lengths.

    The pelvis is taken as an ellipsoid, which turns with the torso. With a `build`, it is that
    body which is measured, in the same poses.
    """
    side, front, back = _radii(build or body)
    up, left = vec.unit(body.torso(clip)), body.across(clip)
    facing_up = vec.cross(left, up)[:, 2]
    depth = np.where(facing_up > 0, back, front)
    return vec.norm(vec.pack(side * left[:, 2], depth * facing_up, SEAT * back * up[:, 2]))


def same_girth(a: Body, b: Body) -> bool:
    """Tell whether two bodies are as thick as each other for their legs, as copies of a rig are."""
    return bool(np.allclose(_radii(a), _radii(b), rtol=SAME_GIRTH))


@per_body
def _radii(body: Body) -> Array:
    """Return the reach from between the hip joints to the side, front and back, in leg lengths."""
    rest, skin = body.rest, body.skeleton.skin
    torso, centre = float(vec.norm(body.torso(rest)[0])), body.centre(rest)[0]
    spread = float(vec.norm(body.legs[0].joints(rest)[0][0] - centre))
    radii = np.array([spread + USUAL_FLANK * torso, USUAL_DEPTH * torso, USUAL_DEPTH * torso])
    if skin is not None:
        bones = [*body.parts["hips"], *body.parts.get("spine", ())[:-1]]
        for leg in body.legs:
            bones += [leg.upper, *(each.bone for each in twist_bones(body, leg))]
        points = quat.rotate(rest_bearing(body), skin.points[np.isin(skin.owners, bones)] - centre)
        x, y, _ = points[np.abs(points[:, 2]) < SLAB * torso].T
        if len(x) >= MIN_POINTS:
            measured = np.percentile([np.abs(x), -y, y], SURFACE_PERCENTILE, axis=1)
            radii = np.clip(measured, PLAUSIBLE[0] * radii, PLAUSIBLE[1] * radii)
    in_legs: Array = radii / body.leg_length()
    return in_legs
