"""Measure a finished motion, from its poses alone and not from what the solver aimed at."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..anim.clip import Clip
from ..anim.foot_pose import FootPose
from ..math import quat, vec
from ..math.time_filter import TimeFilter, run_ids, run_means
from ..math.vec import FLAT, UP, Array
from ..rig.body.model import Body, Limb
from ..rig.reference import bearing
from ..rig.sole import Sole
from .contacts import FootContacts, adrift
from .terrain import Ground

TOUCHING = 0.015  # leg lengths: a sole that is this near the ground is seen to be on it
BEARING = 0.1  # leg lengths above its lowest point, within which a point may be a foot's pivot
STANDING = 0.6  # the downward part of a leg that holds the body up, and is not dragged by it
LANDING = 0.07  # seconds between the air and a contact, in which a foot is still coming or going
MOST_SAMPLES = 40  # planted frames of each foot on uneven ground, where each takes many rays

# What a viewer notices, in % of the leg.
BAD_SLIDE = 6.0  # a second, as a mean
BAD_SKID = 6.0  # in one footprint
BAD_GAP = 5.0  # under a planted foot, or the depth of any foot in the ground
BAD_LIMB_ANGLE = 25.0  # degrees, as a mean


@dataclass(frozen=True, eq=False)
class Figure:
    """One measure of a motion. Its value is None if there was nothing to measure."""

    value: float | None
    bad_frames: Array  # (F,) bool: where a viewer would notice it


def measure_feet(
    body: Body,
    clip: Clip,
    feet: Sequence[tuple[Sole, FootPose, FootContacts]],
    ground_move: Array,
    ground: Ground | float,
    holds: Sequence[int] = (),
    sliding: Array | None = None,
) -> tuple[Figure, Figure]:
    """Return the mean slide a second and the mean gap to the ground, in % of the leg.

    A foot counts while it has a contact, and also while the body is seen to stand on it, so a
    contact that was missed cannot hide a slide. `ground_move`, (3,) or (F, 3), is how far the
    ground moves in each frame, and `ground` is uneven or else the height of the floor. Frames
    in `holds` are left out of the mean slide, which they would water down. Feet that hang
    through the floor in the source, as a swimmer's do, neither stand on it nor are in it. Nor
    does a body stand on the frames, (F,), on which it is meant to be `sliding`.
    """
    percent, frames = 100 / body.leg_length(), np.arange(len(clip))
    moves = np.broadcast_to(ground_move, (len(clip), 3))[:-1, None]
    slips, lows, standing, gaps = [], [], [], []
    for sole, foot, contacts in feet:
        points, heights = _pivots(sole, foot)
        above = heights - heights.min(axis=1, keepdims=True)
        down = np.flatnonzero(contacts.planted & ~contacts.raised)
        if isinstance(ground, Ground):
            under = ground.heights(points, frames)
            heights = heights - np.where(np.isnan(under), ground.path[:, 2:], under)
            low, down = heights.min(axis=1), down[:: len(down) // MOST_SAMPLES + 1]
            above = np.minimum(above, heights - low[:, None])  # a heel may overhang a step
            gaps.append((down, ground.gaps(sole, foot, 0.0, down)))
        else:
            low = sole.heights(foot.ankle, foot.foot, foot.toe) - ground
            gaps.append((down, low[down]))
        # A foot that rolls or pivots does not slide, so go by the stillest of its low points.
        bearing_weight = np.minimum(above[:-1], above[1:]) * percent < 100 * BEARING
        distances = vec.norm((np.diff(points, axis=0) - moves) * FLAT)
        slips.append(distances.min(axis=1, where=bearing_weight, initial=np.inf))
        steepness = vec.unit(clip.positions[:, sole.leg.upper] - foot.ankle)[:, 2]
        standing.append((low * percent < 100 * TOUCHING) & (steepness > STANDING))
        lows.append(low)

    marked = np.array([contacts.planted[:-1] for *_, contacts in feet])
    solid = ~adrift([contacts for *_, contacts in feet], TimeFilter(clip.fps))
    stands = np.array(standing) & solid & (True if sliding is None else ~sliding)
    slide = _slide(np.array(slips) * percent, marked, stands, clip.fps, holds)
    bad = (np.min(lows, axis=0) * percent < -BAD_GAP) & (solid | isinstance(ground, Ground))
    for down, gap in gaps:
        bad[down] |= gap * percent > BAD_GAP
    return slide, Figure(_mean(np.concatenate([np.abs(gap) for _, gap in gaps]) * percent), bad)


def _pivots(sole: Sole, foot: FootPose) -> tuple[Array, Array]:
    """Return the points that a foot may turn about, (F, K, 3), and the sole's height at each.

    They are the heel, the ankle, the ball and any toes' tip.
    """
    offsets = np.array([sole.heel, np.zeros(3), sole.ball])
    points = foot.ankle[:, None] + quat.rotate(foot.foot[:, None], offsets)
    heights = points[..., 2] - (offsets[:, 2] + sole.depth) * quat.rotate(foot.foot, UP)[:, 2:]
    if len(sole.toes):
        tip = points[:, 2] + quat.rotate(foot.toe, sole.toes[sole.toes[:, 1].argmin()] - sole.ball)
        points = np.concatenate([points, tip[:, None]], axis=1)
        heights = np.column_stack([heights, tip[:, 2]])
    return points, heights


def _slide(
    slips: Array, marked: Array, standing: Array, fps: float, holds: Sequence[int]
) -> Figure:
    """Sum up how far each foot `slips` from one frame to the next: (legs, F - 1), as is `marked`.

    Where no foot has a contact, the stillest of those `standing`, (legs, F), carries the body,
    unless it is only just landing or lifting.
    """
    stands, supported = standing[:, :-1] & standing[:, 1:], marked.any(axis=0)
    landing = TimeFilter(fps).running_max(np.append(supported, False), LANDING)[:-1]
    skidding = np.array([_never_lifted(*foot) for foot in zip(marked, stands, strict=True)])
    candidates = np.where(stands & ~supported & (skidding | ~landing), slips, np.inf)
    counted = marked | (np.isfinite(candidates) & (candidates == candidates.min(axis=0)))
    playing = ~np.isin(np.arange(marked.shape[1]), holds)
    value, bad = _mean(slips[counted & playing] * fps), np.zeros(standing.shape[1], bool)
    for slip, on_ground in zip(np.where(counted, slips, 0.0), counted, strict=True):
        footprints = run_ids(on_ground)
        skids = np.bincount(footprints, slip)[footprints] > BAD_SKID
        bad[:-1] |= (slip * fps > BAD_SLIDE) & (skids | ((value or 0.0) > BAD_SLIDE))
    return Figure(value, bad)


def _never_lifted(marked: Array, stands: Array) -> Array:
    """Return the gaps between two of a foot's contacts in which it `stands` throughout."""
    between = np.logical_or.accumulate(marked) & np.logical_or.accumulate(marked[::-1])[::-1]
    gaps: Array = between & ~marked & (run_means(~marked, stands) == 1)
    return gaps


def _mean(values: Array) -> float | None:
    return float(values.mean()) if len(values) else None


def limb_error(
    model: Body, model_clip: Clip, body: Body, clip: Clip, limbs: Sequence[Limb]
) -> Figure:
    """Return the mean angle, in degrees, between the segments of these `limbs` and the model's."""
    angles = [
        np.degrees(vec.angle(wanted, posed))
        for limb in limbs
        for wanted, posed in zip(
            _model_segments(model, model_clip, body, limb), limb.segments(clip), strict=True
        )
    ]
    by_frame = np.mean(angles, axis=0) if angles else np.zeros(len(clip))
    value = float(by_frame.mean())
    return Figure(value, (by_frame > BAD_LIMB_ANGLE) & (value > BAD_LIMB_ANGLE))


def limbs_as_model(model: Body, model_clip: Clip, body: Body, clip: Clip) -> dict[int, Array]:
    """Return the rotations, (F, 4) by bone, with which `clip` would have no limb error."""
    return {
        bone: quat.mul(quat.between(posed, wanted), clip.rotations[:, bone])
        for limb in body.limbs.values()
        if limb.name in model.limbs
        for bone, wanted, posed in zip(
            limb.bones,
            _model_segments(model, model_clip, body, limb),
            limb.segments(clip),
            strict=False,
        )
    }


def _model_segments(model: Body, clip: Clip, body: Body, limb: Limb) -> Sequence[Array]:
    """Return the directions, (F, 3) each, that the model gives the two segments of `limb`.

    Two kinds of animal stand with their legs at other angles, so theirs count from rest.
    """
    model_limb = model.limbs[limb.name]
    if body.arms or model is body:
        return model_limb.segments(clip)
    facing = quat.mul(quat.inverse(bearing(model, model.rest)), bearing(body, body.rest))
    return [
        quat.rotate(clip.rotations[:, bone], quat.rotate(facing, segment))
        for bone, segment in zip(model_limb.bones, limb.segments(body.rest), strict=False)
    ]
