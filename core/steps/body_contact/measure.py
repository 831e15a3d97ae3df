"""Measure the skin of a finished motion, from its poses alone."""

from dataclasses import dataclass

import numpy as np

from ...analysis.quality import Figure
from ...ik.motion import Motion
from ...math.vec import Array
from ...rig.body.model import SIDES
from ...skin.cues import NOTHING, SkinCues, touched_part
from ...skin.find_cues import nearest_point
from ...skin.floor import low_patches
from ...skin.overlap import overlap_tests
from ...skin.posed import BoundShape, PosedShape, blocks, spaced_frames
from ..context import StepContext
from .correction import floor_of
from .settings import BodyContactSettings

# What a viewer notices, in body sizes.
BAD_DEPTH, BAD_SINKING, BAD_MISS = 0.035, 0.025, 0.05


@dataclass(frozen=True)
class SkinFigures:
    """The worst of each, in % of the leg. Frames count as bad only where the step was to act."""

    body_depth: Figure  # of a limb in the body, beyond what flesh gives
    floor_depth: Figure
    missed_touch: Figure


def measure_skin(solved: Motion, context: StepContext) -> SkinFigures | None:
    """Measure the solved motion against the character's shape, if the run has one."""
    if (shape := context.shape) is None or solved.cues is None:
        return None
    settings, count = context.settings(BodyContactSettings), len(solved.clip)
    bound, floor = BoundShape(shape, solved.body.skeleton), floor_of(solved, shape, context)
    tests = overlap_tests(shape).values()
    frames, seen = spaced_frames(count, solved.time_filter.fps), []
    on_foot = np.char.startswith(shape.patches.supports, "foot")
    for rows, clip in blocks(solved.clip, frames):
        posed, (inside, under, but_feet) = bound.posed(clip), np.zeros((3, len(rows)))
        for found in (test.find(posed) for test in tests):
            np.maximum.at(inside, found.poses, found.depths - max(shape.margin, 0.0))
        low = low_patches(posed, floor, rows, 0.0)
        np.maximum.at(under, low.poses, depths := -low.heights.min(axis=1))
        np.maximum.at(but_feet, low.poses, depths * ~on_foot[low.patches])
        seen.append((inside, under, but_feet, _misses(posed, solved.cues.take(rows))))
    inside, under, but_feet, missed = map(np.concatenate, zip(*seen, strict=True))
    full = context.values(settings, "body_influence", count) == 1

    def figure(values: Array, blamed: Array, limit: float, on: bool) -> Figure:
        bad = np.interp(np.arange(count), frames, blamed) > limit * shape.size
        return Figure(100 * float(values.max()) / solved.body.leg_length(), bad & full & on)

    return SkinFigures(
        figure(inside, inside, BAD_DEPTH, settings.body_apart),
        figure(under, but_feet, BAD_SINKING, settings.body_on_floor),  # feet have their own warning
        figure(missed, missed, BAD_MISS, settings.body_touches),
    )


def _misses(posed: PosedShape, cues: SkinCues) -> Array:
    """Return how far a hand is from the part that it is to touch, (N,)."""
    shape, found = posed.shape, np.zeros(len(posed))
    for hand, (side, touching) in enumerate(zip(SIDES, cues.touching.T, strict=True)):
        patches = shape.patches_of(f"hand.{side}")
        for column in np.unique(touching[touching != NOTHING]).tolist():
            if len(patches) and len(shape.mounts_of(part := touched_part(column, side))):
                rows = np.flatnonzero(touching == column)
                mounts = posed.mount_at(part, cues.places[rows, hand, column])
                np.maximum.at(found, rows, nearest_point(posed, rows, patches, mounts)[0])
    return found
