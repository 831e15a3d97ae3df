"""Cut a seamless cycle out of a clip that does not loop."""

from dataclasses import replace

import numpy as np

from ...errors import PosewrightError
from ...math import quat, vec
from ...math.time_filter import TimeFilter
from ...math.vec import Array
from .gait import Gait, mixed

BLEND = 0.25  # seconds at the end of the cycle that fade into what came before its start
SHORTEST, LONGEST = 0.3, 2.6  # seconds


def as_cycle(gait: Gait) -> Gait:
    if gait.period is not None:
        return gait
    time_filter, origin = gait.poses.time_filter, np.zeros(3)
    straight = quat.yaw(gait.heading[0] - gait.heading)
    poses, velocity = gait.poses.carried(straight, origin, origin), gait.velocity
    velocity = quat.rotate(straight, velocity)
    blend = max(round(BLEND * time_filter.fps), 2)
    first, length = _best_loop(replace(gait, poses=poses), velocity, blend)

    frames = first + np.arange(length)
    fade = vec.smoothstep(np.arange(length), length - min(blend, length) - 1, length)
    pairs = np.stack([frames, np.maximum(frames - length, 0)], axis=-1)
    poses = mixed(poses, pairs, np.stack([1 - fade, fade], axis=-1))
    path = gait.path[0] + np.outer(np.arange(length), velocity[frames].mean(axis=0))
    poses = replace(poses, time_filter=TimeFilter(time_filter.fps, length))
    return Gait(poses, path, np.full(length, gait.heading[0]), gait.in_place)


def _best_loop(gait: Gait, velocity: Array, blend: int) -> tuple[int, int]:
    """The first frame and the length of the steadiest stretch in which every foot takes a step."""
    poses, count = gait.poses, len(gait.path)
    joints = poses.clip.positions[:, list(poses.body.roles.values())] / poses.body.leg_length()
    joints = joints.reshape(count, -1)
    stances = (each.stances(poses.time_filter) for each in poses.foot_contacts)
    landings = [np.cumsum(np.diff(mask.astype(int), prepend=1) > 0) for mask in stances]
    speeds = vec.norm(velocity) * poses.clip.fps / max(gait.speed, vec.TINY)
    # Slowing down or turning would be repeated in every cycle.
    unsteady = np.cumsum(
        np.abs(speeds - 1) + np.abs(poses.time_filter.diff(gait.heading)) * poses.time_filter.fps
    )
    best = (np.inf, 0, 0)
    shortest, longest = (round(each * poses.time_filter.fps) for each in (SHORTEST, LONGEST))
    for length in range(max(shortest, 4), min(longest, count - blend - 1) + 1):
        apart = np.cumsum(vec.norm(joints[length:] - joints[:-length]))
        first = np.arange(blend, count - length)
        cost = (apart[first] - apart[first - blend]) / blend
        cost += (unsteady[first + length] - unsteady[first]) / length
        steps = np.min([each[first + length] - each[first] for each in landings], axis=0)
        cost = np.where(steps > 0, cost, np.inf)
        best = min(best, (float(cost.min()), int(first[cost.argmin()]), length))
    if best[0] > 1.5:
        raise PosewrightError(
            f"The motion of '{poses.clip.skeleton.name}' has no cycle to repeat. "
            "Use a clip that loops, or one with a few steady steps."
        )
    return best[1:]
