"""Measure the joins of a sequence from what Blender evaluates, and not by its own figures."""

from dataclasses import dataclass, replace

import bpy
import numpy as np
from gauges import Walk, length

from posewright import api

REACH = 0.5  # seconds each side of a join that are measured, which hold its whole blend
TOUCHING = 0.005  # leg lengths from the floor


@dataclass(frozen=True)
class JoinFigures:
    frame: int
    slide: float  # % of a leg a second, of the worse foot
    touching: int  # frames on which a foot is on the floor
    jolt: float  # the worst joint's change of speed, in times its own sharpest in the two clips
    joint: str


def played(rig, roles, report):
    return Walk.of(rig, roles, report.frame_start, report.frame_end)


def jolts(walk):
    """(F - 2, J): each joint's change of velocity from frame to frame."""
    return length(np.diff(np.stack(list(walk.joints.values()), axis=1), 2, axis=0))


def slips(walk, floor=0.0):
    """(2, F - 1): the speed of the stillest point of each sole that is on the floor, or NaN.

    The toe joint is one of those points, as a foot may pivot on its ball.
    """
    found = []
    for skin, toe in zip(walk.skins, length(walk.toe_steps()) * 100 / walk.leg, strict=True):
        low = skin[..., 2] < floor + TOUCHING * walk.leg
        speeds = length(np.diff(skin[..., :2], axis=0)) * walk.fps * 100 / walk.leg
        stillest = np.where(low[1:] & low[:-1], speeds, np.inf).min(axis=1)
        found.append(np.where(np.isfinite(stillest), np.minimum(stillest, toe), np.nan))
    return np.array(found)


def measure(rig, roles, clips, **settings):
    """Play each clip alone and then all in a row. Return that report, and each join's figures."""
    sharpest = []
    for clip in clips:
        alone = replace(clip, repeats=1, enter=None, leave=None)
        sharpest.append(
            jolts(played(rig, roles, api.sequence(rig, [alone], **settings))).max(axis=0)
        )
    report = api.sequence(rig, clips, **settings)
    walk, figures = played(rig, roles, report), []
    slip, jolt = slips(walk, report.floor), jolts(walk)
    reach = round(REACH * bpy.context.scene.render.fps)
    for before, after in zip(report.spans, report.spans[1:], strict=False):
        middle = after.start - report.frame_start
        near = slice(max(middle - reach, before.start - report.frame_start), middle + reach)
        near = slice(near.start, min(near.stop, after.end - report.frame_start - 1))
        feet = [each[np.isfinite(each)] for each in slip[:, near]]
        ratios = jolt[near].max(axis=0) / np.maximum(sharpest[before.clip], sharpest[after.clip])
        slide = max((each.mean() for each in feet if len(each)), default=0.0)
        worst = list(roles)[ratios.argmax()]
        figures.append(JoinFigures(after.start, slide, sum(map(len, feet)), ratios.max(), worst))
    return report, figures
