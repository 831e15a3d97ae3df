"""Watch a source's skin for what rests on the floor and what its hands touch."""

from dataclasses import replace

import numpy as np

from ..analysis.contacts import without_short
from ..anim.clip import Clip
from ..math import quat, vec
from ..math.time_filter import TimeFilter, at, run_ids, run_means
from ..math.vec import FLAT, UP, Array
from ..rig.body.model import SIDES, Body, Limb
from ..rig.reference import limb_axes
from .cues import FAR, NOTHING, TOUCHED, SkinCues, touched_part
from .floor import Floor, low_patches
from .posed import BoundShape, PosedShape, blocks, spaced_frames
from .shape import BodyShape

# Lengths are in body sizes.
UNSEEN_FLESH = 0.03  # by which a standard body may be thinner than the performer was

TOUCH_GAP, RELEASE_GAP = 0.01, 0.03  # a touch starts under the one, and lasts until the other
SHORTEST_TOUCH = 0.2  # seconds; less is a hand that brushes past
FASTEST_TOUCH = 0.7  # a second, over the skin; faster is a swinging arm
HANGING = (0.85, 0.95)  # arm lengths under the shoulder, where a hand is near the thigh by chance
NEAREST_BLEND = 0.01  # points that are within about this of the nearest share in the place

ON_FLOOR = 0.03  # the height of a hand that is on the floor
STILL_HAND = 0.35  # a second; a slower hand on the floor is planted
PACE_ALLOWANCE = 0.4  # of the hips' speed, added to that: a capture's hands creep in a cartwheel
LEANING = 2.5  # times that speed, under which a hand that is landing or leaving stays flat
FINGERS_AT = 0.15  # from the wrist, where a hand pivots as it peels off the floor
SHORTEST_PLANT = 0.12  # seconds
SPEED_BLUR = 0.03  # seconds
PROPPED = 0.3  # arm lengths from the wrist up to the shoulder, for the hand to bear weight
# The downward part of the palm's normal, from which a hand that bears weight is meant to be flat.
# A skinned source shows a fist or a hand on its edge. A capture's wrists are often wrong.
PALM_DOWN, CAPTURED_PALM_DOWN = 0.7, -0.3
SUNK_HAND = 0.05  # and so is one whose fingers are this deep in the floor


def supports_of(body: Body) -> tuple[str, ...]:
    """Name all that a body of this kind can rest on."""
    joints = {"leg": ("knee", "foot"), "arm": ("elbow", "hand")}
    limbs = (name + limb.suffix for limb in body.limbs.values() for name in joints[limb.kind])
    return ("seat", "chest", "head", *sorted(limbs))


def find_cues(
    shape: BodyShape,
    clip: Clip,
    time_filter: TimeFilter,
    floor: float,
    ground_velocity: Array,
    supports: tuple[str, ...],
) -> SkinCues:
    """Find the cues of a Z-up `clip` of the shape's body, over a `floor` at that height.

    `supports` are those of the body that the cues are for.
    """
    bound, frames = BoundShape(shape, clip.skeleton), spaced_frames(len(clip), time_filter.fps)
    seen = []
    for rows, poses in blocks(clip, frames):
        posed = bound.posed(poses)
        heights = _heights(posed, Floor(floor, shape.size), rows, supports)
        seen.append((heights, *_nearest(posed)))
    times = np.interp(np.arange(len(clip)), frames, np.arange(len(frames)))
    heights, gaps, places, anchors = (
        at(np.concatenate(each), times.astype(np.float32)) for each in zip(*seen, strict=True)
    )
    gaps += shape.margin / shape.size
    unseen = UNSEEN_FLESH * shape.is_standard
    planted, flat = np.zeros((2, len(clip), 2))
    cues = SkinCues(
        supports,
        heights - unseen,
        planted,
        flat,
        gaps,
        places,
        anchors,
        np.full(flat.shape, NOTHING),
    )
    for arm in (arm for arm in shape.body.arms if f"hand.{arm.side}" in supports):
        hand = SIDES.index(arm.side)
        height = cues.heights[:, supports.index(f"hand.{arm.side}")]
        if height.min() < ON_FLOOR:
            found = _on_floor(shape, clip, arm, time_filter, ground_velocity, height)
            planted[:, hand], flat[:, hand] = found
        hanging = vec.smoothstep(-np.add(*arm.segments(clip))[:, 2] / arm.length(clip), *HANGING)
        near = gaps[:, hand] - unseen * (1 - 2 * hanging[:, None])
        cues.touching[:, hand] = _touching(
            shape, clip, arm, time_filter, near, planted[:, hand] > 0
        )
    return replace(cues, gaps=gaps - unseen)


def _heights(posed: PosedShape, floor: Floor, frames: Array, supports: tuple[str, ...]) -> Array:
    """Return the height of each support's lowest point, (N, S), up to FAR."""
    shape = posed.shape
    low = low_patches(posed, floor, frames, FAR * shape.size)
    by_patch = np.full(posed.centres.shape[:2], FAR, np.float32)
    by_patch[low.poses, low.patches] = low.heights.min(axis=1) / shape.size
    own = (by_patch[:, shape.patches.supports == name] for name in supports)
    return np.column_stack([each.min(axis=1, initial=FAR) for each in own])


def _nearest(posed: PosedShape) -> tuple[Array, Array, Array]:
    """Return the gaps, places and anchors of SkinCues."""
    shape, count = posed.shape, len(posed)
    gaps = np.full((count, 2, len(TOUCHED)), FAR, np.float32)
    places, anchors = np.zeros((2, *gaps.shape, 3), np.float32)
    everyone = np.arange(count)
    for hand, side in enumerate(SIDES):
        patches, own = shape.patches_of(f"hand.{side}"), shape.mounts_of(f"hand.{side}")
        if not len(own):
            continue
        middle = posed.centres[:, patches].mean(axis=1)
        reach = vec.norm(posed.centres[:, patches] - middle[:, None]) + shape.patches.reach[patches]
        for column in range(len(TOUCHED)):
            if not len(mounts := shape.mounts_of(part := touched_part(column, side))):
                continue
            solid, points = shape.mounts.solids[mounts[:1]], middle.copy()
            mount = np.full(count, mounts[len(mounts) // 2])
            local = posed.to_mount(everyone, mount, points)
            if len(mounts) > 1:
                mount = posed.mount_at(part, shape.solids.places(solid, local))
                local = posed.to_mount(everyone, mount, points)
            gap = shape.solids.gaps(solid, local) - reach.max(axis=1)
            near = np.flatnonzero(gap < 2 * UNSEEN_FLESH * shape.size)
            if len(near):
                gap[near], local[near] = nearest_point(posed, near, patches, mount[near])
                points[near] = posed.from_mount(near, mount[near], local[near])
            gaps[:, hand, column] = np.minimum(gap / shape.size, FAR)
            places[:, hand, column] = shape.solids.places(solid, local)
            on_hand = posed.to_mount(everyone, np.repeat(own, count), points)
            anchors[:, hand, column] = on_hand / hand_size(shape, side)
    return gaps, places, anchors


def hand_size(shape: BodyShape, side: str) -> float:
    """Return the length of a hand's skin, in world units."""
    points = shape.patches.points[shape.patches_of(f"hand.{side}")].reshape(-1, 3)
    return float(np.ptp(points @ shape.mounts.axes[shape.mounts_of(f"hand.{side}")[0], :, 2]))


def nearest_point(
    posed: PosedShape, poses: Array, patches: Array, mounts: Array
) -> tuple[Array, Array]:
    """Return the least gap, (R,), from some patches to a mount, and where that is in its space."""
    shape, count = posed.shape, len(patches)
    rows = np.repeat(poses, count), np.tile(patches, len(poses)), np.repeat(mounts, count)
    points = posed.points_on(*rows).reshape(len(poses), -1, 3)
    gaps = shape.solids.gaps(shape.mounts.solids[mounts, None], points)
    least = gaps.min(axis=1)
    # Any point that is inside touches as much as the deepest.
    shares = np.exp(
        (np.maximum(least, 0)[:, None] - np.maximum(gaps, 0)) / (NEAREST_BLEND * shape.size)
    )
    return least, (shares[:, None] @ points)[:, 0] / shares.sum(axis=1, keepdims=True)


def _on_floor(
    shape: BodyShape, clip: Clip, arm: Limb, time_filter: TimeFilter, ground: Array, height: Array
) -> tuple[Array, Array]:
    """Return the masks of when a hand at this `height` is planted, and of when it is flat."""
    low = height < ON_FLOOR
    (shoulder, _, wrist), hand = arm.joints(clip), arm.bones[-1]
    rotation = quat.mul(clip.rotations[:, hand], quat.inverse(shape.pose.rotations[0, hand]))
    tips = wrist + quat.rotate(rotation, limb_axes(arm)[0] * FINGERS_AT * shape.size)

    def speed(path: Array) -> Array:
        steps = time_filter.smooth(time_filter.diff(path), SPEED_BLUR)
        return vec.norm((steps * time_filter.fps - ground) * FLAT)

    def lasting(mask: Array) -> Array:
        shortest = SHORTEST_PLANT * time_filter.fps
        return time_filter.unbroken(lambda padded: without_short(padded, shortest), mask)

    limit = STILL_HAND * shape.size + PACE_ALLOWANCE * speed(shape.body.centre(clip))
    speeds = np.minimum(speed(wrist), speed(tips)) / limit
    planted, leaning = lasting(low & (speeds < 1)), lasting(low & (speeds < LEANING))
    facing, propped, settles, sunk = (
        time_filter.unbroken(run_means, leaning, each)
        for each in (
            quat.rotate(rotation, UP)[:, 2],
            (shoulder - wrist)[:, 2] > PROPPED * arm.length(shape.pose),
            planted,
            -height,
        )
    )
    least = np.where(shape.is_standard | (sunk > SUNK_HAND), CAPTURED_PALM_DOWN, PALM_DOWN)
    return planted, leaning & (settles > 0) & (propped > 0) & (facing > least)


def _touching(
    shape: BodyShape, clip: Clip, arm: Limb, time_filter: TimeFilter, gaps: Array, busy: Array
) -> Array:
    """Return the part that one hand touches on each frame, (F,), from its (F, T) gaps."""
    found = np.full(gaps.shape, np.inf)
    wrist, shortest = arm.joints(clip)[2], SHORTEST_TOUCH * time_filter.fps

    def lasting(mask: Array) -> Array:
        return time_filter.unbroken(lambda padded: without_short(padded, shortest), mask)

    for column in np.flatnonzero(gaps.min(axis=0) < TOUCH_GAP).tolist():
        bone = shape.mounts.bones[shape.mounts_of(touched_part(column, arm.side))[0]]
        local = quat.unrotate(clip.rotations[:, bone], wrist - clip.positions[:, bone])
        speed = vec.norm(time_filter.smooth(time_filter.diff(local), SPEED_BLUR)) * time_filter.fps
        held = (gaps[:, column] < RELEASE_GAP) & (speed < FASTEST_TOUCH * shape.size) & ~busy
        touches = lasting(held & (gaps[:, column] < TOUCH_GAP))
        # From the first frame of a touch to its last, whatever flickers between.
        ids, frames = run_ids(held), np.arange(len(held))
        before = np.maximum.accumulate(np.where(touches, frames, 0))
        after = np.minimum.accumulate(np.where(touches, frames, frames[-1])[::-1])[::-1]
        touches = touches[before] & touches[after] & (ids[before] == ids[after])
        found[touches, column] = time_filter.smooth(gaps[:, column], SHORTEST_TOUCH)[touches]
    nearest = np.where(np.isfinite(found).any(axis=1), found.argmin(axis=1), NOTHING)
    # A part that is the nearest only briefly gives way to the one before it.
    brief = np.zeros(len(nearest), bool)
    for column in np.unique(nearest[nearest != NOTHING]):
        brief |= (nearest == column) & ~lasting(nearest == column)
    kept: Array = nearest[np.maximum.accumulate(np.where(brief, 0, np.arange(len(nearest))))]
    return kept
