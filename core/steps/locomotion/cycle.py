"""Cut a seamless cycle out of a clip that does not loop."""

from dataclasses import replace

import numpy as np

from ...errors import PosewrightError
from ...math import quat, vec
from ...math.time_filter import TimeFilter
from ...math.vec import Array
from .gait import STILL, Gait

CROSSFADE = 0.25  # seconds at the end of the cycle that fade into what came before its start
SHORTEST, LONGEST = 0.3, 2.6  # seconds: a sprint's cycle, and a slow walk's
WORST_LOOP = 1.5  # a cost above this jumps visibly at the seam


def as_cycle(gait: Gait) -> Gait:
    """Return the gait if it loops, or else its steadiest cycle, going straight at one speed."""
    if gait.period is not None:
        return gait
    time_filter, origin = gait.poses.time_filter, np.zeros(3)
    straight = quat.yaw(gait.heading[0] - gait.heading)
    poses = gait.poses.carried(straight, origin, origin)
    velocity = quat.rotate(straight, gait.velocity)
    blend = max(round(CROSSFADE * time_filter.fps), 2)
    first, length = _best_loop(replace(gait, poses=poses), velocity, blend)

    frames = first + np.arange(length)
    fade = vec.smoothstep(np.arange(length), length - min(blend, length) - 1, length)
    pairs = np.stack([frames, np.maximum(frames - length, 0)], axis=-1)
    poses = poses.mixed(pairs, np.stack([1 - fade, fade], axis=-1))
    path = gait.path[0] + np.outer(np.arange(length), velocity[frames].mean(axis=0))
    poses = replace(poses, time_filter=TimeFilter(time_filter.fps, length))
    treadmill = None if gait.treadmill is None else np.tile(gait.treadmill[0], (length, 1))
    return Gait(poses, path, np.full(length, gait.heading[0]), treadmill)


def _best_loop(gait: Gait, velocity: Array, blend: int) -> tuple[int, int]:
    """Return the first frame and the length of the stretch that repeats best.

    Every foot must take a step in it, and a clip that travels must travel in it. `velocity` is
    (F, 3), in units a frame, and `blend` is the length of the crossfade.
    """
    poses, count, size = gait.poses, len(gait.path), gait.poses.body.leg_length()
    time_filter = poses.time_filter
    joints = (poses.clip.positions[:, list(poses.body.roles.values())] / size).reshape(count, -1)
    stances = (each.stances(time_filter) for each in poses.foot_contacts)
    landings = [np.cumsum(np.diff(mask.astype(int), prepend=1) > 0) for mask in stances]
    speeds = vec.norm(velocity) * poses.clip.fps / max(gait.speed, vec.TINY)
    # Slowing down or turning would be repeated in every cycle.
    turning = np.abs(time_filter.diff(gait.heading)) * time_filter.fps
    unsteady, way = np.cumsum(np.abs(speeds - 1) + turning), np.cumsum(velocity, axis=0) - velocity
    least_speed = STILL * size / time_filter.fps if gait.speed else -np.inf
    best = (np.inf, 0, 0)
    shortest, longest = (round(each * time_filter.fps) for each in (SHORTEST, LONGEST))
    for length in range(max(shortest, 4), min(longest, count - blend - 1) + 1):
        apart = np.cumsum(vec.norm(joints[length:] - joints[:-length]))
        first = np.arange(blend, count - length)
        cost = (apart[first] - apart[first - blend]) / blend
        cost += (unsteady[first + length] - unsteady[first]) / length
        steps = np.min([each[first + length] - each[first] for each in landings], axis=0)
        travels = vec.norm(way[first + length] - way[first]) / length > least_speed
        cost = np.where((steps > 0) & travels, cost, np.inf)
        best = min(best, (float(cost.min()), int(first[cost.argmin()]), length))
    if best[0] > WORST_LOOP:
        raise PosewrightError(
            f"The motion of '{poses.clip.skeleton.name}' has no cycle to repeat. "
            "Use a clip that loops, or one with a few steady steps."
        )
    return best[1:]
