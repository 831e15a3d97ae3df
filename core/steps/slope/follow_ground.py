"""Lift a motion from its level floor on to the ground."""

from dataclasses import dataclass, replace

import numpy as np

from ...analysis.terrain import Ground, Terrain, find_ground
from ...ik.motion import Motion
from ...math import quat, vec
from ...math.time_filter import TimeFilter, runs
from ...math.vec import FLAT, FORWARD, UP, Array
from ...settings import FootSettings
from ..keyed import Keyed
from ..locomotion.settings import SlopeSettings
from .foot_placement import Tread

# Square to a slope the legs would bend as on the level, and upright the body would balance.
SQUARENESS = 0.38
LEAN = 0.55  # of the slope's angle; half as much going down


@dataclass(frozen=True, eq=False)
class Sloped:
    motion: Motion
    ground: Ground
    rise: Array  # of the body
    warnings: list[str]


def follow_ground(
    motion: Motion,
    terrain: Terrain,
    settings: SlopeSettings,
    feet: FootSettings,
    keyed: Keyed,
    foot_ik: Array,
    heights: Array | None = None,
) -> Sloped:
    """`foot_ik` is its influence by leg and frame; `heights` say where to look for the ground."""
    body, count, size = motion.body, len(motion.clip), motion.body.leg_length()
    centre = body.centre(motion.clip) * FLAT
    start = centre + np.outer(motion.floor if heights is None else heights, UP)
    ground = find_ground(terrain, start, settings.step_height * size, size)
    if ground.missed.all():
        ground = replace(ground, path=centre + motion.floor * UP)
    travels = vec.norm(np.ptp(centre, axis=0)) > 0.6 * size
    if travels or "slope_influence" in keyed.keys:  # a cycle meets other ground each time round
        motion = replace(motion, time_filter=TimeFilter(motion.time_filter.fps))
    time_filter, share = motion.time_filter, keyed.values(settings, "slope_influence", count)
    placed = [
        Tread(motion, ground, sole, foot_contacts, flat, feet).place(share, weight)
        for sole, foot_contacts, flat, weight in zip(
            motion.soles, motion.foot_contacts, motion.feet(), foot_ik, strict=True
        )
    ]

    places = np.array([place for _, place in placed])
    smooth = time_filter.smooth if time_filter.period else time_filter.trend
    rise = smooth(places[..., 2:].mean(axis=0), settings.slope_smoothing)
    gradient = _gradient(time_filter, places, 2 * settings.slope_smoothing, size)
    move = rise * UP - SQUARENESS * size * gradient / np.hypot(1, vec.norm(gradient))[:, None]
    motion = replace(motion, goals=[goal for goal, _ in placed])
    motion = motion.carried(quat.IDENTITY, np.zeros(3), move)
    motion = _tilted(motion, gradient * keyed.values(settings, "body_tilt", count)[:, None])
    return Sloped(motion, ground, rise[:, 0], _warnings(ground, motion.clip.start))


def _tilted(motion: Motion, gradient: Array) -> Motion:
    """Many legs carry the trunk along the slope. On two, it leans uphill to keep its balance."""
    body, clip = motion.body, motion.clip
    if len(body.legs) > 2:
        middle = body.centre(clip)
        return motion.carried(quat.between(UP, UP - gradient), middle, middle, body.mover)
    ahead = quat.rotate(quat.yaw(motion.time_filter.smooth(body.heading(clip), 0.3)), FORWARD)
    climb = vec.dot(gradient, ahead)
    lean = LEAN * np.arctan(climb) * (0.5 + 0.5 * vec.smoothstep(climb, -0.1, 0.1))
    spine = body.parts.get("spine", ())[:2]
    rotations = {
        bone: quat.mul(
            quat.from_axis_angle(vec.cross(UP, ahead), lean * number / len(spine)),
            clip.rotations[:, bone],
        )
        for number, bone in enumerate(spine, 1)
    }
    return replace(motion, clip=clip.reposed(rotations), driven=motion.driven | set(rotations))


def _gradient(time_filter: TimeFilter, places: Array, seconds: float, size: float) -> Array:
    """Of the plane through the places of the feet, (legs, F, 3), around each frame."""
    offsets = places - places.mean(axis=0)
    moments = np.einsum("lfi,lfj->fij", offsets * FLAT, offsets) / len(places)
    # Two feet show a slope only while they are apart, so two legs look further in time.
    seconds = seconds if len(places) == 2 else seconds / 4
    moments = time_filter.smooth(moments.reshape(-1, 9), seconds).reshape(-1, 3, 3)
    spread = moments * FLAT + (0.12 * size) ** 2 * np.eye(3)
    return np.linalg.solve(spread, moments[..., 2:])[..., 0]


def _warnings(ground: Ground, start: int) -> list[str]:
    name, missed = ground.terrain.name, runs(ground.missed)
    if ground.missed.all():
        return [f"'{name}' is nowhere under the character, so it stays level. Move one of them."]
    if not len(missed):
        return []
    first, after = missed[0] + start
    more = f" and in {len(missed) - 1} more places" * (len(missed) > 1)
    return [
        f"'{name}' is not within Step Height under the character on frames {first} to {after - 1}"
        f"{more}, where it keeps its level."
    ]
