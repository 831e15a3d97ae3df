"""Measure a result. Lengths are in % of the leg and angles in degrees."""

from collections.abc import Sequence

import numpy as np

from ..anim.clip import Clip
from ..ik.motion import Motion
from ..math import quat, vec
from ..math.vec import Array
from ..rig.body.model import Body, Limb
from ..rig.reference import bearing
from ..steps.foot_ik import slipping
from .terrain import Ground

MOST_SAMPLES = 40  # frames of each foot on uneven ground, where each takes many rays


def foot_errors(motion: Motion, ground: Ground | None) -> tuple[float | None, float | None]:
    """While planted: the mean slide a second, and the mean gap between sole and ground."""
    time_filter, size, slides, gaps = motion.time_filter, motion.body.leg_length(), [], []
    for sole, foot_contacts, foot in zip(
        motion.soles, motion.foot_contacts, motion.feet(), strict=True
    ):
        slip = slipping(
            time_filter, sole, foot_contacts, foot.ankle, foot.foot, motion.ground_velocity
        )
        slides.append(vec.norm(slip)[:-1][foot_contacts.planted[:-1]] * motion.clip.fps)
        down = np.flatnonzero(foot_contacts.planted & ~foot_contacts.raised)
        if ground is None:
            gaps.append(sole.heights(foot.ankle, foot.foot, foot.toe)[down] - motion.floor)
        else:
            gaps.append(ground.gaps(sole, foot, 0.0, down[:: len(down) // MOST_SAMPLES + 1]))
    slide, gap = (
        100 * float(np.abs(values).mean()) / size if len(values) else None
        for values in map(np.concatenate, (slides, gaps))
    )
    return slide, gap


def limb_error(source: Body, source_clip: Clip, motion: Motion) -> float:
    """The mean angle between the source's and the character's segments, of limbs that run."""
    angles = [
        vec.angle(theirs, ours).mean()
        for limb in motion.body.limbs.values()
        if limb.upper not in motion.resting
        for theirs, ours in zip(
            _wanted(source, source_clip, motion.body, limb), limb.segments(motion.clip), strict=True
        )
    ]
    return float(np.degrees(np.mean(angles))) if angles else 0.0


def _wanted(source: Body, clip: Clip, body: Body, limb: Limb) -> Sequence[Array]:
    """Two kinds of animal stand with their legs at other angles, so theirs count from rest."""
    theirs = source.limbs[limb.name]
    if body.arms or source is body:
        return theirs.segments(clip)
    facing = quat.mul(quat.inverse(bearing(source, source.rest)), bearing(body, body.rest))
    return [
        quat.rotate(clip.rotations[:, bone], quat.rotate(facing, segment))
        for bone, segment in zip(theirs.bones, limb.segments(body.rest), strict=False)
    ]
