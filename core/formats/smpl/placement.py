"""Work out what a NumPy file leaves unsaid: which way is up, the floor, and the body's size."""

import numpy as np

from ...math import quat, vec
from ...math.vec import Array
from .skeleton import ANKLES, KNEES, NECK, PARENTS, PELVIS, TOES

# Which way is up. A body that stands along an axis scores a half, and another if on flat feet.
_FLAT_FOOT = (0.0, 0.72)  # the downward part of the direction from the ankle to the ball
_STEADY, _STEADY_SCORE = 0.12, 0.5  # legs by which the lowest joint rises while on a floor
_AT_ZERO, _AT_ZERO_SCORE = (-0.15, 0.2), 0.4  # legs; its height if that floor is at zero
_USUAL_SCORE = 0.35  # with those two, more than lying along another axis scores
_RARE = {"X": -0.3, "-X": -0.3, "-Z": -0.3}  # files are Y-up, Z-up, or Y-down as a camera is
_NEAR_TIE = 0.15
_ONE_WAY = 0.97  # the length of its mean direction; a body that gets up or lies down has less
_NEAR_AXIS = np.cos(np.radians(42))

# A body that stands or walks with a straight back is upright on average.
_STRAIGHT = np.radians(20)  # between the legs and the torso
_ON_ITS_FEET = np.radians(45)  # from the up axis
_WALKING = 2.2  # legs a second; a runner leans
_LEAST_STANDING = 1.0  # seconds
_POSTURE = np.radians(3)  # a smaller lean is the body's own

_LOW = 10  # percentile of the lowest joint's height that is on the floor
_TOE_HEIGHT = 0.02  # legs from the floor to the lowest joint

# A planted foot moves back under the pelvis as fast as the pelvis moves on.
_PLANTED = 0.03  # legs above the foot's lowest
_OPPOSITE = np.radians(15)
_LEAST_SPEED = 0.25  # legs a second; slower steps are mostly noise
_LEAST_TRAVEL = 0.5  # legs, summed over the frames that count


def leg_length(joints: Array) -> float:
    """Return the usual length of thigh and shin in (F, J, 3) joints."""
    ends = [*KNEES, *ANKLES]
    lengths = vec.norm(joints[:, ends] - joints[:, [PARENTS[each] for each in ends]])
    return float(np.median(lengths, axis=0).sum() / 2)


def standing_up(joints: Array, usual: str, warnings: list[str]) -> Array:
    """Return the rotation, (4,), that makes (F, J, 3) joints Z-up.

    `usual` is the key in `vec.AXES` of the axis that is up in most files of this kind.
    """
    leg = leg_length(joints)
    standing = vec.unit(joints[:, NECK] - joints[:, ANKLES].mean(axis=1))
    feet, scores = vec.unit(joints[:, ANKLES] - joints[:, TOES]), {}
    mean = standing.mean(axis=0)
    mean = vec.unit(mean) * (vec.norm(mean) > _ONE_WAY)

    def stands_along(line: Array) -> float:
        lowest = (joints @ line).min(axis=1) / leg
        flat = _within(feet @ line, _FLAT_FOOT).any(axis=1)
        steady = np.mean(lowest < np.percentile(lowest, _LOW) + _STEADY)
        upright = np.mean(np.maximum(standing @ line, 0) * (1 + flat)) / 2
        return float(upright + _STEADY_SCORE * steady)

    for name, axis in vec.AXES.items():
        # Under a camera that is not level, the body stands along a line that is only near an axis.
        lines = [axis, mean] if mean @ axis > _NEAR_AXIS else [axis]
        scores[name] = (
            max(map(stands_along, lines))
            + _AT_ZERO_SCORE * np.mean(_within((joints @ axis).min(axis=1) / leg, _AT_ZERO))
            + _USUAL_SCORE * (name == usual)
            + _RARE.get(name, 0.0)
        )
    *_, second, best = sorted(scores, key=scores.__getitem__)
    if scores[best] - scores[second] < _NEAR_TIE:
        warnings.append(
            f"does not show well which way is up. Its {best} axis is used, and {second} fits too. "
            "If the result is tipped over, set Source Up."
        )
    return quat.between(vec.AXES[best], vec.UP)


def lean(joints: Array, fps: float) -> Array:
    """Return the rotation, (4,), by which a camera seems to have tilted (F, J, 3) Z-up joints."""
    pelvis = joints[:, PELVIS]
    legs, torso = pelvis - joints[:, ANKLES].mean(axis=1), joints[:, NECK] - pelvis
    speeds = vec.norm(np.diff(pelvis, axis=0, append=pelvis[-1:])) * fps / leg_length(joints)
    standing = (vec.angle(legs, torso) < _STRAIGHT) & (speeds < _WALKING)
    standing &= vec.angle(legs + torso, vec.UP) < _ON_ITS_FEET
    if standing.sum() < _LEAST_STANDING * fps:
        return quat.IDENTITY
    rotation = quat.between(vec.UP, (legs + torso)[standing].mean(axis=0))
    return rotation if quat.angle(rotation) > _POSTURE else quat.IDENTITY


def _within(values: Array, limits: tuple[float, float]) -> Array:
    return (values > limits[0]) & (values < limits[1])


def floor_height(joints: Array) -> float:
    """Return the height of the floor under (F, J, 3) Z-up joints."""
    lowest = np.percentile(joints[..., 2].min(axis=1), _LOW)
    return float(lowest - _TOE_HEIGHT * leg_length(joints))


def travel_per_step(joints: Array, travel: Array, fps: float) -> float | None:
    """Measure how many times further the body travels than its feet carry it.

    `joints` are (F, J, 3) and Z-up with the pelvis held still, and `travel` is the pelvis's (F, 3)
    path. The answer is the performer's size over the skeleton's, in the path's units. It is None
    if the clip has too few steps to tell.
    """
    leg, gap = leg_length(joints), max(round(fps / 30), 1)
    balls = (joints[:, TOES] - joints[:, [PELVIS]])[::gap]
    steps, moves = -np.diff(balls, axis=0) * vec.FLAT, np.diff(travel[::gap], axis=0) * vec.FLAT
    stepped, moved = vec.norm(steps), vec.norm(moves)[:, None]
    carries = (vec.angle(steps, moves[:, None]) < _OPPOSITE) & (moved > 0)
    carries &= stepped > _LEAST_SPEED * leg * gap / fps
    carries &= (balls[..., 2] <= balls[..., 2].min(axis=1, keepdims=True))[1:]
    ratios = moved / np.maximum(stepped, vec.TINY)
    if stepped[carries].sum() < _LEAST_TRAVEL * leg:
        return None
    # A runner's lower foot is often in the air, so heights are tried with this first answer.
    heights = balls[..., 2] + travel[::gap, 2:] / np.median(ratios[carries])
    low = heights < np.percentile(heights.min(axis=1), _LOW) + _PLANTED * leg
    planted = carries & low[1:] & low[:-1]
    enough = stepped[planted].sum() >= _LEAST_TRAVEL * leg
    return float(np.median(ratios[planted if enough else carries]))
