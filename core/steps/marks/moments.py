"""Find the moments of a motion that could land on a mark: a seat, a grasp, a leap or a stop."""

import numpy as np

from ...errors import PosewrightError
from ...ik.motion import Motion
from ...math import quat, vec
from ...math.time_filter import TimeFilter, runs
from ...math.vec import FLAT, UP, Array
from ...rig.body.model import SIDES

BODY, HIPS = "BODY", "HIPS"
MARK_PARTS = (BODY, HIPS, *SIDES)

JITTER = 0.08  # seconds of blur on a point, so that noise is not taken for speed
AT_REST = 0.15  # leg lengths a second, under which the hips have stopped
UNDER_WAY = 0.5  # leg lengths a second that a body must have had, to come to a stop
SHORTEST_STOP = 0.2  # seconds; a shorter one is the hips turning back
SEATED = 0.9  # leg lengths from the floor, under which hips are not standing
SETTLED = 0.015  # leg lengths above their usual height on a seat, within which they have sat down
LEAP_FLIGHT = 0.15  # seconds in the air; a shorter time is a missed contact
LEAP_RISE = 0.06  # leg lengths above the hips' usual top, which a runner's flight does not reach
USUAL_TOP = 75  # the percentile of the hips' height that is the top of an ordinary step
GRASP = 0.7  # of the furthest still reach, over which a reach is another grasp
GRASP_SPEED = 1.0  # leg lengths a second at which a palm counts half, so that a swing is no grasp


def landing_frame(motion: Motion, part: str) -> int:
    """Return the index of the moment of a whole travelling motion that should land on a mark.

    For HIPS that is when they have sat down, and for "L" or "R" the grasp. For BODY it is the top
    of a leap, or else the stop, or else the last frame.
    """
    return next(iter(moments(motion, part)), len(motion.clip) - 1)


def landing_pose(motion: Motion, part: str, index: int) -> tuple[Array, float]:
    """Return where a part is posed on one frame, (3,) in the world, and the way that it faces.

    That is the body's heading, but for HIPS, which go by their own.
    """
    body, pose = motion.body, motion.clip.take(np.array([index]))
    hips = vec.azimuth(vec.cross(body.across(pose), UP))
    return part_path(motion, part)[index], float((hips if part == HIPS else body.heading(pose))[0])


def part_path(motion: Motion, part: str) -> Array:
    """Return the path, (F, 3), of the floor under the hips, of the hips, or of a palm."""
    body = motion.body
    if part in SIDES:
        if (arm := body.limbs.get(f"arm.{part}")) is None:
            raise PosewrightError(
                f"'{body.skeleton.name}' has no arms, so no hand can land on a mark. Give the "
                "mark the body or the hips as its part."
            )
        return motion.palm(arm)
    centre = body.centre(motion.clip)
    return centre if part == HIPS else centre * FLAT + motion.floor * UP


def moments(motion: Motion, part: str) -> list[int]:
    """List the indices at which a part could land, the likeliest first. BODY may have none."""
    if part == BODY:
        return _leaps(motion) + _stops(motion)
    return _seats(motion) if part == HIPS else _grasps(motion, part)


def _speed(motion: Motion, path: Array) -> Array:
    """Return the speed, (F,), along an (F, 3) path, in leg lengths a second."""
    time_filter = TimeFilter(motion.time_filter.fps)
    velocity = time_filter.smooth(time_filter.diff(path), JITTER) * time_filter.fps
    return vec.norm(velocity) / motion.body.leg_length()


def _hip_height(motion: Motion) -> Array:
    """Return the hips' height over the floor, (F,), in leg lengths."""
    height: Array = (part_path(motion, HIPS)[:, 2] - motion.floor) / motion.body.leg_length()
    return height


def _seats(motion: Motion) -> list[int]:
    """Find where the hips settle in each low stretch. With none, take the lowest frame."""
    height, still = _hip_height(motion), _speed(motion, part_path(motion, HIPS)) < AT_REST
    found = []
    for first, after in runs(height < SEATED).tolist():
        rests = first + np.flatnonzero(still[first:after])
        if len(rests):
            settled = rests[height[rests] <= np.median(height[rests]) + SETTLED]
            found.append((first == 0, -len(rests), int(settled[0])))  # sitting down comes first
    return [index for *_, index in sorted(found)] or [int(height.argmin())]


def _grasps(motion: Motion, side: str) -> list[int]:
    """Find where a palm pauses furthest from where it hangs on a standing body."""
    body, palm = motion.body, part_path(motion, side)
    arm, heading = body.limbs[f"arm.{side}"], quat.yaw(body.heading(motion.clip))
    shoulder = arm.joints(body.rest)[0][0] - body.centre(body.rest)[0]
    hanging = vec.LEFT * vec.dot(shoulder, body.across(body.rest)[0])
    hanging = hanging + body.leg_length() * UP
    away = vec.norm(palm - part_path(motion, BODY) - quat.rotate(heading, hanging))
    score = away / (1 + _speed(motion, palm) / GRASP_SPEED)
    reaches = runs(score >= GRASP * score.max()).tolist()
    peaks = [first + int(score[first:after].argmax()) for first, after in reaches]
    return sorted(peaks, key=lambda index: -score[index])


def _leaps(motion: Motion) -> list[int]:
    """Find the top of each flight that is higher than a step, the highest first."""
    height, fps = _hip_height(motion), motion.time_filter.fps
    flying = ~np.any([contacts.planted for contacts in motion.foot_contacts], axis=0)
    flights = (span for span in runs(flying).tolist() if span[1] - span[0] >= LEAP_FLIGHT * fps)
    tops = [first + int(height[first:after].argmax()) for first, after in flights]
    standing = np.percentile(height[~flying], USUAL_TOP) if not flying.all() else np.inf
    least = max(float(standing), 1.0) + LEAP_RISE
    return sorted((top for top in tops if height[top] > least), key=lambda top: -height[top])


def _stops(motion: Motion) -> list[int]:
    """Find where the body has come to rest after going somewhere, the last first."""
    speed, found, since = _speed(motion, part_path(motion, BODY)), [], 0
    for first, after in runs(speed < AT_REST).tolist():
        shortest = round(SHORTEST_STOP * motion.time_filter.fps)
        lasts = after - first >= shortest or after == len(speed)
        if lasts and speed[since:after].max() > UNDER_WAY:
            found.append(min(first + shortest, after - 1))
            since = after
    return found[::-1]
