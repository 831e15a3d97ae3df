"""Find the rotations of SMPL's joints from their positions alone.

Positions give each bone's direction but not its roll. A limb's roll is shown by the plane in which
it bends, and a leg's also by its foot. Where a limb is too straight to show it, the roll is carried
over from the frames around, and then eases to that of a relaxed limb.
"""

import numpy as np

from ...anim.clip import Clip
from ...math import quat, vec
from ...math.time_filter import TimeFilter
from ...math.vec import FORWARD, LEFT, UP, Array
from . import skeleton as smpl
from .placement import leg_length
from .skeleton import BODY, COLLARS, HEAD, HIPS, NECK, OFFSETS, PARENTS, PELVIS, SHOULDERS, SPINE

_PARENTS = [0, *PARENTS[1:BODY]]
_LIMB_ENDS = np.array([smpl.KNEES, smpl.ANKLES, smpl.ELBOWS, smpl.WRISTS])
_TRUNK = [*HIPS, *SPINE, NECK, HEAD, *COLLARS, *SHOULDERS]

# Telling SMPL's joints from other numbers, by the segments of the limbs.
_MOST_STRETCH = 0.15  # a segment's usual change of length, as a share of it
_MOST_RATIO = 1.35  # between left and right
_SEGMENT_RANGE = (0.15, 0.8)  # legs
_MOST_HIP_WIDTH = 0.8  # legs

_NO_LENGTH = 0.02  # legs; the direction of a shorter bone is noise
_CLEAR = 0.1  # legs; a shorter line is too unsteady to turn the whole pelvis or chest by
_UPRIGHT = np.radians(15)  # a body that leans this far counts a third as much for its rest shape
_USUAL_SHAPE = 0.01  # share of the clip; with fewer standing frames, the usual shape is taken

# Roll. Each cue has a weight of up to 1.
_ELBOW_BEND = np.radians((10, 45))  # over which a bend comes to show the plane
_KNEE_BEND = np.radians((12, 50))  # later, since a straight knee often leans sideways
_BACKWARD = np.radians((95, 130))  # a slight bend at this roll is a joint pushed past straight
_MOST_BACKWARD = np.radians((25, 45))  # a bend that is too deep to be that
_FOOT_WEIGHT = 0.3
_MOST_TOE_OUT = np.radians(30)
_CARRIED = ((0.08, 0.3), (0.4, 0.02))  # seconds over which a roll is carried, and its weight
_RELAXED_WEIGHT = 0.0005
_CALMED = 0.07  # seconds over which a doubtful roll is smoothed, since a slight bend is noisy
_MID_RANGE = np.radians(25)  # forward of sideways; no arm can point the opposite way

# A foot on the floor stands flat, however its shin leans sideways.
_PLANTED = (0.03, 0.12)  # legs above its lowest
_STANDING = (0.5, 0.8)  # the upward part of the shin's direction


def is_body(joints: Array) -> bool:
    """Tell whether (F, J, 3) numbers can be the positions of SMPL's joints."""
    lengths = vec.norm(joints[:, _LIMB_ENDS] - joints[:, np.array(_PARENTS)[_LIMB_ENDS]])
    usual, leg = np.median(lengths, axis=0), leg_length(joints)
    width = np.median(vec.norm(_across(joints, HIPS)))
    return bool(
        ((usual > _SEGMENT_RANGE[0] * leg) & (usual < _SEGMENT_RANGE[1] * leg)).all()
        and (np.median(np.abs(lengths - usual), axis=0) < _MOST_STRETCH * usual).all()
        and (usual.max(axis=1) < _MOST_RATIO * usual.min(axis=1)).all()
        and _NO_LENGTH * leg < width < _MOST_HIP_WIDTH * leg
    )


def is_mirrored(joints: Array) -> bool:
    """Tell whether (F, J, 3) joints are in left-handed axes, so that the knees bend backward."""
    hips, knees, ankles, toes = (
        joints[:, each] for each in (HIPS, smpl.KNEES, smpl.ANKLES, smpl.TOES)
    )
    thighs, shins, feet = (vec.unit(v) for v in (knees - hips, ankles - knees, toes - ankles))
    hinges = vec.cross(thighs, shins) + vec.cross(feet, shins)
    return bool(vec.dot(hinges, _across(joints, HIPS)[:, None]).mean() < 0)


def clip_of(name: str, joints: Array, fps: float) -> Clip:
    """Make a clip of (F, 22 or 24, 3) Z-up joints, on a skeleton with their own proportions."""
    leg, rotations = leg_length(joints), quat.identity(len(joints), BODY)
    bones = joints[:, :BODY] - joints[:, _PARENTS]  # from each joint's parent
    rest = _rest_offsets(joints, bones, leg)
    long = vec.norm(rest) > _NO_LENGTH * leg

    def aim(joint: int, child: int, base: Array) -> None:
        rotations[:, joint] = _aimed(base, rest[child] * long[child], bones[:, child])

    skeleton = smpl.make_skeleton(name, rest)
    pelvis, chest = _trunk_rotations(skeleton.heads[None], joints, leg)
    rotations[:, PELVIS], rotations[:, SPINE[2]] = pelvis, chest
    aim(SPINE[0], SPINE[1], quat.slerp(pelvis, chest, 1 / 3))
    aim(SPINE[1], SPINE[2], quat.slerp(pelvis, chest, 2 / 3))
    aim(NECK, HEAD, chest)
    rotations[:, HEAD] = rotations[:, NECK]
    for side, out in enumerate((LEFT, -LEFT)):
        aim(COLLARS[side], SHOULDERS[side], chest)
        shoulder, elbow, wrist = SHOULDERS[side], smpl.ELBOWS[side], smpl.WRISTS[side]
        rotations[:, shoulder] = _upper_arm(chest, out, bones[:, elbow], bones[:, wrist], fps)
        aim(elbow, wrist, rotations[:, shoulder])
        hand = joints[:, wrist + 2] - joints[:, wrist] if joints.shape[1] > BODY else 0 * out
        hand = hand * (np.median(vec.norm(hand)) > _NO_LENGTH * leg)
        rotations[:, wrist] = _aimed(rotations[:, elbow], out, hand)

        hip, knee, ankle, toe = (each[side] for each in (HIPS, smpl.KNEES, smpl.ANKLES, smpl.TOES))
        foot = bones[:, toe] * long[toe]
        rotations[:, hip] = _thigh(pelvis, bones[:, knee], bones[:, ankle], foot, fps)
        aim(knee, ankle, rotations[:, hip])
        aim(ankle, toe, rotations[:, knee])
        heights = joints[:, [ankle, toe], 2].min(axis=1) / leg
        flat = _flattened(rotations[:, ankle], bones[:, ankle], foot, heights)
        rotations[:, ankle] = rotations[:, toe] = flat
    return Clip(skeleton, rotations, joints[:, :BODY], fps)


def _across(joints: Array, pair: list[int]) -> Array:
    return joints[:, pair[0]] - joints[:, pair[1]]


def _aimed(rotation: Array, rest: Array, direction: Array) -> Array:
    """Add to `rotation` the least swing that takes a bone from `rest` to `direction`."""
    return quat.mul(quat.between(quat.rotate(rotation, rest), direction), rotation)


def _trunk_rotations(rest: Array, joints: Array, leg: float) -> tuple[Array, Array]:
    """Return the (F, 4) rotations of the pelvis and the chest, from the joints that each carries.

    Joints that some tools put almost together show no direction, so the next ones are used.
    """

    def line(poses: Array, start: list[int], end: list[int]) -> Array:
        vectors: Array = poses[:, end].mean(axis=1) - poses[:, start].mean(axis=1)
        return vectors

    def axes(*choices: list[tuple[list[int], list[int]]]) -> Array:
        chosen = [
            next(
                (e for e in each if np.median(vec.norm(line(joints, *e))) > _CLEAR * leg), each[-1]
            )
            for each in choices
        ]
        return quat.from_axes(*(line(poses, *each) for poses in (rest, joints) for each in chosen))

    hips, collars, shoulders = (([right], [left]) for left, right in (HIPS, COLLARS, SHOULDERS))
    return (
        axes([hips], [(HIPS, [joint]) for joint in (*SPINE, NECK)]),
        axes([([joint], [NECK]) for joint in (*SPINE[::-1], PELVIS)], [collars, shoulders]),
    )


def _rest_offsets(joints: Array, bones: Array, leg: float) -> Array:
    """Return the (22, 3) offsets of a T-pose with these joints' proportions.

    Tools differ in how far forward they put the head and each joint of the spine, so the trunk has
    the shape that it has on average while the body stands.
    """
    lengths, directions = np.median(vec.norm(bones), axis=0), vec.unit(OFFSETS[:BODY])
    torso = joints[:, NECK] - joints[:, HIPS].mean(axis=1)
    thighs = (joints[:, HIPS] - joints[:, smpl.KNEES]).sum(axis=1)
    upright = np.exp(-(vec.angle(torso, UP) ** 2 + vec.angle(thighs, UP) ** 2) / _UPRIGHT**2)
    usual = (OFFSETS[[*SPINE, NECK]].sum(axis=0) - OFFSETS[HIPS].mean(axis=0)) * [0, 1, 1]
    across = vec.unit(_across(joints, HIPS)) + vec.unit(_across(joints, SHOULDERS))
    seen = quat.unrotate(quat.from_axes(usual, LEFT, torso, across)[:, None], bones[:, _TRUNK])
    mean = (vec.unit(seen) * upright[:, None, None]).mean(axis=0)
    directions[_TRUNK] = mean + _USUAL_SHAPE * directions[_TRUNK]
    directions[[*SPINE, NECK, HEAD], 0] = 0.0
    for left, right in (HIPS, COLLARS, SHOULDERS):
        directions[left] += directions[right] * [-1, 1, 1]
        directions[right] = directions[left] * [-1, 1, 1]
    directions[_LIMB_ENDS[:2]], directions[_LIMB_ENDS[2:]] = -UP, [LEFT, -LEFT]
    directions[smpl.TOES, 0] = 0.0
    rest: Array = vec.unit(directions) * lengths[:, None]
    for pair in (HIPS, COLLARS):  # which are rigid, so any frame shows how far apart they are
        half = np.median(vec.norm(_across(joints, pair))) / 2
        remaining = np.sqrt(np.maximum(lengths[pair] ** 2 - half**2, 0.0))[:, None]
        rest[pair] = vec.unit(rest[pair] * [0, 1, 1]) * remaining + half * np.array([LEFT, -LEFT])
    rest[PELVIS] = (leg - rest[[HIPS[0], smpl.TOES[0]], 2].sum() + _NO_LENGTH * leg) * UP
    return rest


def _upper_arm(chest: Array, out: Array, upper: Array, lower: Array, fps: float) -> Array:
    """Return an upper arm's (F, 4) rotations, from its own and the forearm's (F, 3) vectors."""
    middle = np.cos(_MID_RANGE) * out + np.sin(_MID_RANGE) * FORWARD
    hanging = quat.between(out, -UP)
    relaxed = _aimed(quat.mul(chest, quat.mul(quat.between(-UP, middle), hanging)), out, upper)
    cue = _bend_cue(relaxed, FORWARD, upper, lower, _ELBOW_BEND)
    return _rolled(relaxed, upper, cue, fps)


def _thigh(pelvis: Array, upper: Array, lower: Array, foot: Array, fps: float) -> Array:
    """Return a thigh's (F, 4) rotations, from the (F, 3) vectors of the thigh, shin and foot."""
    relaxed = _aimed(quat.mul(pelvis, quat.between(-UP, FORWARD - UP)), -UP, upper)
    knee = _bend_cue(relaxed, -FORWARD, upper, lower, _KNEE_BEND)
    straightened = quat.rotate(quat.between(lower, upper), vec.unit(foot))
    toes = _pointing(relaxed, FORWARD, upper, straightened)
    # A knee that is bent shows the roll itself, and so how far out this foot points.
    toes *= np.abs(toes) * (1 - vec.smoothstep(vec.angle(upper, lower), np.pi / 4, np.pi / 2))
    toe_out = np.clip(np.angle((toes * knee.conj()).sum()), -_MOST_TOE_OUT, _MOST_TOE_OUT)
    return _rolled(relaxed, upper, knee + _FOOT_WEIGHT * toes * np.exp(-1j * toe_out), fps)


def _pointing(rotation: Array, zero: Array, bone: Array, direction: Array) -> Array:
    """Return the part of `direction` across a bone, (F,) complex, with the angle of its roll.

    There is no roll where it lies along `zero`, which is at rest and is carried by `rotation`.
    """
    real = quat.rotate(rotation, zero)
    across: Array = vec.dot(direction, real) + 1j * vec.dot(
        direction, vec.cross(vec.unit(bone), real)
    )
    return across


def _bend_cue(relaxed: Array, toward: Array, upper: Array, lower: Array, bends: Array) -> Array:
    """Return the roll that a limb's bend shows, (F,) complex, with its weight as its size."""
    bend, roll = vec.angle(upper, lower), np.angle(_pointing(relaxed, toward, upper, lower))
    backward = vec.smoothstep(np.abs(roll), *_BACKWARD) * (
        1 - vec.smoothstep(bend, *_MOST_BACKWARD)
    )
    cue: Array = vec.smoothstep(bend, *bends) * (1 - backward) * np.exp(1j * roll)
    return cue


def _rolled(relaxed: Array, bone: Array, cue: Array, fps: float) -> Array:
    """Roll (F, 4) rotations about a bone as far as a cue says, or else the frames around do."""
    parts, smooth = np.stack([cue.real, cue.imag], axis=1), TimeFilter(fps).smooth
    carried = sum(weight * smooth(parts, seconds) for seconds, weight in _CARRIED)
    doubt = 1 - np.minimum(np.abs(cue), 1)[:, None]
    x, y = (parts + doubt * carried).T
    roll = np.unwrap(np.arctan2(y, x + _RELAXED_WEIGHT))
    roll += doubt[:, 0] * (smooth(roll, _CALMED) - roll)
    return quat.mul(quat.from_axis_angle(vec.unit(bone), roll), relaxed)


def _flattened(rotation: Array, shin: Array, foot: Array, heights: Array) -> Array:
    """Roll a foot about its length until it is level, on the frames on which it is stood on."""
    planted = 1 - vec.smoothstep(heights - np.percentile(heights, 10), *_PLANTED)
    weight = planted * vec.smoothstep(-vec.unit(shin)[:, 2], *_STANDING)
    side, along = quat.rotate(rotation, LEFT), vec.unit(foot)
    # A foot that points straight down is level at any roll.
    rising = vec.cross(along, side)[:, 2]
    roll = -side[:, 2] * rising / (rising**2 + side[:, 2] ** 2 + 0.05)
    return quat.mul(quat.from_rotvec(along * (weight * roll)[:, None]), rotation)
