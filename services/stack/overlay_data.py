"""The little of a result that overlays draw, packed as text to be stored with it."""

import base64
import json
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ...core.ik.motion import Motion
from ...core.math.vec import FLAT, UP, Array


@dataclass(frozen=True, eq=False)
class Trace:
    """Arrays have the result's frames first."""

    start: int
    legs: list[str]
    size: float  # the leg's length
    source_frames: Array
    path: Array  # under the body
    velocity: Array  # over the ground, in units a second
    feet: Array  # (F, legs, 3) the middle of each sole
    planted: Array  # (F, legs), from each frame to the next

    def index(self, frame: int) -> int:
        return min(max(frame - self.start, 0), len(self.path) - 1)


def dumps(motion: Motion, source_start: int) -> str:
    time_filter, clip, size = motion.time_filter, motion.clip, motion.body.leg_length()
    feet = [
        foot.point((sole.heel + sole.ball) / 2 * FLAT - sole.depth * UP)
        for sole, foot in zip(motion.soles, motion.feet(), strict=True)
    ]
    lowest = np.min([foot[:, 2] for foot in feet], axis=0)
    path = motion.body.centre(clip) * FLAT + lowest[:, None] * UP
    path = time_filter.trend(path, 0.2)
    velocity = (time_filter.diff(path) - motion.ground_velocity / time_filter.fps) * clip.fps
    planted = [each.planted for each in motion.foot_contacts]
    table = np.column_stack([source_start + motion.source_frames, path, velocity, *feet, *planted])
    head = {"start": clip.start, "legs": [leg.name for leg in motion.body.legs], "size": size}
    return json.dumps(head | {"table": base64.b64encode(table.astype("<f4").tobytes()).decode()})


@lru_cache(maxsize=4)
def loads(text: str) -> Trace:
    data = json.loads(text)
    legs = len(data["legs"])
    table = np.frombuffer(base64.b64decode(data.pop("table")), "<f4").reshape(-1, 7 + 4 * legs)
    frames, path, velocity, feet, planted = np.split(table, [1, 4, 7, 7 + 3 * legs], axis=1)
    return Trace(
        **data,
        source_frames=frames[:, 0],
        path=path,
        velocity=velocity,
        feet=feet.reshape(-1, legs, 3),
        planted=planted > 0,
    )
