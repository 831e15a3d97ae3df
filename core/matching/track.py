"""What the search knows of one take: its root's way and its poses, on each tick.

Places on the ground are complex numbers in leg lengths. Their angle is the azimuth, so 1 is
straight ahead and 1j is to the left, and a product with exp(1j * yaw) turns them.
"""

from dataclasses import dataclass

import numpy as np

from ..math import vec
from ..math.time_filter import TimeFilter, at, runs, summed
from ..math.vec import FLAT, UP, Array
from ..sequence.take import Take

TICKS = 30  # a second, at which takes and paths are searched, whatever the scene's rate
BEYOND = 48  # ticks for which a root's way is known past the end of its take
ROOT_BLUR = 0.35  # seconds, which take the sway of the steps out of the root's way
VELOCITY_TIME = 0.1  # seconds: a joint's velocity counts as the distance that it makes in this time
FOOT_WEIGHT = 2.0  # feet count more than other joints, as a wrong foot shows most
PHASE_WEIGHT = 0.05  # leg lengths between two poses, for a foot that is down in only one
STEP_BLUR = 0.12  # seconds, which bridge the moment when both feet are down
HABIT_BLUR = 0.4  # seconds, over which a posture is told from the swing of a step
STILL = 0.12  # leg lengths a second: a pose whose joints are all slower can be held
IN_FLIGHT = 0.06  # of the time with no foot down: with more, the body runs
# The columns of `Track.habits`.
HIPS, TILT, HANDS, LOPSIDED, BUSY, AIRBORNE = range(6)


@dataclass(frozen=True, eq=False)
class Track:
    """Arrays have a row for each of N ticks. A loop has none that repeats its first."""

    loops: bool
    spacing: float  # the take's frames in a tick
    frames: Array  # (N,) of its action
    places: Array  # (N + BEYOND,) of the root
    headings: Array  # (N + BEYOND,) radians
    poses: Array  # (N, D) such that the distance between two rows is that of the poses
    stepping: Array  # (N,) 1 while the feet take steps, and 0 in a stand
    still: Array  # (N,) bool: it can be held
    running: Array  # (N,) bool
    step_lengths: Array  # (N,) over the ground, or 0 where it takes none
    habits: Array  # (N, 6) what tells plain walking from a crouch, a fight or a swim

    def __len__(self) -> int:
        return len(self.frames)


def to_plane(points: Array) -> Array:
    """Convert (..., 3) points of the world to places on the ground."""
    places: Array = -points[..., 1] + 1j * points[..., 0]
    return places


def from_plane(places: Array) -> Array:
    """Convert places on the ground to (..., 3) points at height zero."""
    return np.stack([places.imag, -places.real, np.zeros(places.shape)], axis=-1)


def root_way(time_filter: TimeFilter, path: Array) -> Array:
    """Smooth an (F, 3) path with Tukey's twicing, which neither cuts corners nor starts early."""
    trend = time_filter.trend(path, ROOT_BLUR)
    if time_filter.period is not None:
        return trend
    return trend + time_filter.smooth(path - trend, ROOT_BLUR)


def track_of(take: Take) -> Track:
    """Analyse a take for the search."""
    poses, period = take.gait.poses, take.gait.period
    time_filter, size = TimeFilter(take.fps, period), poses.body.leg_length()
    spacing = take.fps / TICKS
    count = max(round(period / spacing), 1) if period else int((len(take) - 1) / spacing + 1e-6) + 1
    spacing = period / count if period else spacing
    times = np.arange(count + BEYOND) * spacing
    rows = take.rows(times[:count])

    way = root_way(time_filter, poses.body.centre(poses.clip) * FLAT + take.gait.path) / size
    heading = np.unwrap(take.heading)
    headings = np.interp(times % period if period else times, np.arange(len(take)), heading)
    swinging, speeds = take.swinging, vec.norm(take.velocities)
    flying = swinging.all(axis=1)
    return Track(
        loops=period is not None,
        spacing=spacing,
        frames=take.action_frames(times[:count]),
        places=to_plane(at(way, times)),
        headings=headings,
        poses=_pose_rows(take, time_filter, times[:count]).astype(np.float32),
        stepping=np.minimum(2 * time_filter.smooth(swinging.any(axis=1), STEP_BLUR), 1.0)[rows],
        still=((speeds.max(axis=1) < STILL) & ~swinging.any(axis=1))[rows],
        running=time_filter.smooth(flying, HABIT_BLUR)[rows] > IN_FLIGHT,
        step_lengths=_step_lengths(time_filter, swinging, vec.norm(time_filter.diff(way)))[rows],
        habits=time_filter.smooth(_habits(take, flying), HABIT_BLUR)[rows],
    )


def _pose_rows(take: Take, time_filter: TimeFilter, times: Array) -> Array:
    roles = sorted(take.gait.poses.body.roles)
    weights = np.array([FOOT_WEIGHT if r.startswith(("foot", "toe")) else 1.0 for r in roles])
    weights = (weights / np.linalg.norm(weights))[:, None]
    parts = (take.joints * weights, take.velocities * VELOCITY_TIME * weights)
    phases = PHASE_WEIGHT * time_filter.smooth(take.swinging, 1 / TICKS)
    return at(np.hstack([*(part.reshape(len(take), -1) for part in parts), phases]), times)


def _step_lengths(time_filter: TimeFilter, swinging: Array, moves: Array) -> Array:
    """Return half the way that the root goes from each footprint to the same foot's next: (F,)."""

    def of_foot(swings: Array, moves: Array) -> Array:
        middles = (runs(~swings).sum(axis=1) - 1) // 2
        if len(middles) < 2:
            return np.zeros(len(moves))
        strides = np.diff(summed(moves)[middles])
        between = (middles[1:] + middles[:-1]) / 2
        steps: Array = np.interp(np.arange(len(moves)), between, strides / 2)
        return steps

    if period := time_filter.period:
        swings = [
            max(len(runs(np.tile(f[:period], 2))) - len(runs(f[:period])), 1) for f in swinging.T
        ]
        return np.full(len(moves), moves[:period].sum() / (2 * np.median(swings)))
    lengths: Array = np.mean([of_foot(swings, moves) for swings in swinging.T], axis=0)
    return lengths


def _habits(take: Take, flying: Array) -> Array:
    """Measure the posture on each frame, in leg lengths, seconds and radians: (F, 6)."""
    poses, found = take.gait.poses, np.zeros((len(take), 6))
    body, clip = poses.body, poses.clip
    found[:, HIPS] = (body.centre(clip)[:, 2] - poses.floor) / body.leg_length()
    found[:, AIRBORNE] = flying
    roles = sorted(body.roles)
    hips = take.velocities[:, roles.index("hips"), None]
    upper = [n for n, role in enumerate(roles) if role.startswith(("head", "hand", "forearm"))]
    if upper:
        found[:, BUSY] = vec.norm(take.velocities[:, upper] - hips).max(axis=1)
    if len(body.arms) == 2:
        found[:, TILT] = vec.angle(body.torso(clip), UP)
        reaches = [
            (arm.joints(clip)[2] - arm.joints(clip)[0]) / arm.length(clip) for arm in body.arms
        ]
        left, right = (to_plane(reach) * np.exp(-1j * take.heading) for reach in reaches)
        found[:, HANDS] = 1 + np.maximum(reaches[0][:, 2], reaches[1][:, 2])
        lopsided = left - right.conj()
        time_filter = TimeFilter(take.fps, take.gait.period)
        mean = (time_filter.smooth(part, HABIT_BLUR) for part in (lopsided.real, lopsided.imag))
        found[:, LOPSIDED] = np.hypot(*mean)
    return found
